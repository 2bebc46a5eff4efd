"use strict";

async function work(number) {
  await null;
  return number * 2;
}

async function main(size) {
  let total = 0;
  for (let first = 0; first < size; first += 100) {
    const futures = [];
    for (let number = first; number < first + 100; number++) futures.push(work(number));
    for (const future of futures) total += await future;
  }
  console.log(`total ${total}`);
}
main(Number(process.argv[2]));
