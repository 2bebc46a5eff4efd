"use strict";

function* readings(count) {
  let state = 12345;
  for (let i = 0; i < count; i++) {
    state = (state * 16807) % 2147483647;
    yield state % 1000;
  }
}

function* within(values, low, high) {
  for (const value of values) {
    if (value >= low && value < high) yield value;
  }
}

function* smoothed(values) {
  let previous = 0;
  for (const value of values) {
    yield Math.floor((previous + value) / 2);
    previous = value;
  }
}

function* peaks(values) {
  let before = 0, middle = 0;
  for (const value of values) {
    if (middle > before && middle > value) yield middle;
    before = middle;
    middle = value;
  }
}

function main(size) {
  let count = 0, total = 0;
  for (const peak of peaks(smoothed(within(readings(size), 50, 950)))) {
    count += 1;
    total += peak;
  }
  console.log(`peaks ${count} total ${total}`);
}
main(Number(process.argv[2]));
