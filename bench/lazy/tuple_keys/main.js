"use strict";

// The game of life on an endless board. A pair is no key here, so it is written as a string.
function next(alive) {
  const neighbours = new Map();
  for (const key of alive.keys()) {
    const [x, y] = key.split(",").map(Number);
    for (let dx = -1; dx <= 1; dx++) {
      for (let dy = -1; dy <= 1; dy++) {
        if (dx !== 0 || dy !== 0) {
          const cell = `${x + dx},${y + dy}`;
          neighbours.set(cell, (neighbours.get(cell) ?? 0) + 1);
        }
      }
    }
  }
  const born = new Map();
  for (const [cell, count] of neighbours) {
    if (count === 3 || (count === 2 && alive.has(cell))) born.set(cell, true);
  }
  return born;
}

function main(size) {
  let alive = new Map(["1,0", "3,1", "0,2", "1,2", "4,2", "5,2", "6,2"].map((cell) => [cell, true]));
  for (let round = 0; round < size; round++) alive = next(alive);
  console.log(`alive ${alive.size}`);
}
main(Number(process.argv[2]));
