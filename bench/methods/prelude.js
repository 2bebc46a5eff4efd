// What the rows of table.txt use, and their timer. `run` adds a function for each row.
/* eslint-disable no-unused-vars */
"use strict";

const assert = require("assert"), fs = require("fs"), paths = require("path");
const { spawnSync } = require("child_process"), { isDeepStrictEqual, parseArgs } = require("util");
const os = require("os"), tty = require("tty");
const { Buffer } = require("buffer"), { performance } = require("perf_hooks");
const crypto = require("crypto"), zlib = require("zlib");

const kept = [0];
const numbers = (n, k) => Array.from({ length: n }, (_, at) => (at * at * 7919 + k * 31) % 100003);
const names = (n, k) => numbers(n, k).map(v => flat("name" + v));
const records = (n, k) => numbers(n, k).map(v => ({ id: v, name: "name" + v, price: v + 0.25, tags: ["new", "sale"] }));

// An engine may put off joining a string until it is read.
function flat(text) {
  kept[0] = text.charCodeAt(text.length >> 1);
  return text;
}

function written(name, text) {
  fs.writeFileSync(name, text);
  return name;
}

function planted(folder, n) {
  for (let at = 0; at < n; at++) {
    fs.mkdirSync(`${folder}/${at % 20}`, { recursive: true });
    written(`${folder}/${at % 20}/${at}.txt`, "Lorem ipsum");
  }
  return folder;
}

const shiftJis = new (require("util").TextDecoder)("shift_jis");
const connect = () => new (process.versions.bun ? require("bun:sqlite").Database : require("node:sqlite").DatabaseSync)(":memory:");

function database(names) {
  const db = connect();
  db.exec("create table t (id integer primary key, name)");
  const insert = db.prepare("insert into t (name) values (?)");
  for (const name of names) insert.run(name);
  const [update, select] = ["update t set name = ? where id = 1", "select * from t"].map(sql => db.prepare(sql));
  return { db, update, select, begin: db.prepare("begin immediate"), commit: db.prepare("commit") };
}

function shuffled(items) {
  const all = items.slice();
  for (let at = all.length - 1; at > 0; at--) {
    const other = Math.floor(Math.random() * (at + 1)), item = all[at];
    all[at] = all[other];
    all[other] = item;
  }
  return all;
}

// `row(n, passes)` gives the milliseconds that it took. The passes grow again as the engine's tiers make it faster.
function measure(number, row, n, rounds) {
  let passes = 4, best = Infinity;
  for (let round = 0; round < rounds; round++) {
    let took;
    while ((took = row(n, passes)) < 0.5) passes *= 2;
    best = Math.min(best, took / passes);
  }
  console.log(`\n@ ${number} ${n} ${best * 1e6}`);
}

function bisect(items, sought) {
  let start = 0, end = items.length;
  while (start < end) {
    const middle = (start + end) >> 1;
    if (items[middle] < sought) start = middle + 1;
    else end = middle;
  }
  return start;
}

function heapPush(heap, item) {
  let at = heap.length;
  for (; at > 0 && item < heap[(at - 1) >> 1]; at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1];
  heap[at] = item;
}

function heapPop(heap) {
  const least = heap[0], last = heap.pop();
  let at = 0;
  for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
    if (child + 1 < heap.length && heap[child + 1] < heap[child]) child++;
    if (last <= heap[child]) break;
    heap[at] = heap[child];
  }
  if (heap.length > 0) heap[at] = last;
  return least;
}

const segmenter = new Intl.Segmenter();
const paris = new Intl.DateTimeFormat("en-GB", { timeZone: "Europe/Paris", hour: "numeric" });
