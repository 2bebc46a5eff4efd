"use strict";

function* patrol(id) {
  let position = id % 100;
  for (;;) {
    for (let i = 0; i < 3 + (id % 5); i++) {
      position += 2;
      yield position;
    }
    for (let i = 0; i < id % 3; i++) yield 0;
    while (position > id % 100) {
      position -= 3;
      yield position;
    }
  }
}

function main(size) {
  const agents = [];
  for (let id = 0; id < 10000; id++) agents.push(patrol(id));
  let total = 0;
  for (let tick = 0; tick < size; tick++) {
    for (const agent of agents) total += agent.next().value;
  }
  console.log(`total ${total}`);
}
main(Number(process.argv[2]));
