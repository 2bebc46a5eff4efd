"use strict";

class Random {
  constructor(seed) { this.seed = seed; }
  below(n) {
    this.seed = this.seed * 48271 % 2147483647;
    return (this.seed | 0) % n;
  }
}

const SIDE = 60;

class Road {
  constructor(to, cost) {
    this.to = to;
    this.cost = cost;
  }
}

class Heap {
  constructor() { this.items = []; }
  isEmpty() { return this.items.length === 0; }
  push(item) {
    const items = this.items;
    let at = items.length;
    items.push(item);
    while (at > 0) {
      const parent = (at - 1) >> 1;
      if (items[parent].cost <= item.cost) break;
      items[at] = items[parent];
      at = parent;
    }
    items[at] = item;
  }
  pop() {
    const items = this.items, top = items[0], item = items.pop(), size = items.length;
    if (size === 0) return top;
    let at = 0;
    while (at * 2 + 1 < size) {
      let child = at * 2 + 1;
      if (child + 1 < size && items[child + 1].cost < items[child].cost) child++;
      if (item.cost <= items[child].cost) break;
      items[at] = items[child];
      at = child;
    }
    items[at] = item;
    return top;
  }
}

function townAt(index) { return index * 7919 % 1000003 + 1; }

function makeGraph(random) {
  const graph = new Map();
  for (let i = 0; i < SIDE * SIDE; i++) graph.set(townAt(i), []);
  const connect = (a, b, cost) => {
    graph.get(townAt(a)).push(new Road(townAt(b), cost));
    graph.get(townAt(b)).push(new Road(townAt(a), cost));
  };
  for (let i = 0; i < SIDE * SIDE; i++) {
    if (i % SIDE > 0) connect(i, i - 1, 1 + random.below(20));
    if (i >= SIDE) connect(i, i - SIDE, 1 + random.below(20));
    if (i % 50 === 0) connect(i, random.below(SIDE * SIDE), 60);
  }
  return graph;
}

function cheapestCosts(graph, start) {
  const costs = new Map([[start, 0]]), heap = new Heap();
  heap.push(new Road(start, 0));
  while (!heap.isEmpty()) {
    const here = heap.pop();
    if (here.cost > costs.get(here.to)) continue;
    for (const road of graph.get(here.to)) {
      const cost = here.cost + road.cost, known = costs.get(road.to);
      if (known === undefined || cost < known) {
        costs.set(road.to, cost);
        heap.push(new Road(road.to, cost));
      }
    }
  }
  return costs;
}

function nearby(graph, start, limit) {
  const hops = new Map([[start, 0]]), queue = [start];
  for (let head = 0; head < queue.length; head++) {
    const town = queue[head], next = hops.get(town) + 1;
    if (next > limit) break;
    for (const road of graph.get(town)) {
      if (!hops.has(road.to)) {
        hops.set(road.to, next);
        queue.push(road.to);
      }
    }
  }
  return queue;
}

function main(rounds) {
  const random = new Random(42), graph = makeGraph(random);
  let total = 0, reached = 0, checksum = 0;
  for (let round = 0; round < rounds; round++) {
    const start = townAt(random.below(SIDE * SIDE));
    const costs = cheapestCosts(graph, start);
    for (const cost of costs.values()) total += cost;
    const towns = nearby(graph, start, 12);
    towns.sort((a, b) => costs.get(a) - costs.get(b) || a - b);
    reached += towns.length;
    for (const town of towns) checksum = (checksum * 31 + town) % 1000003;
  }
  console.log(`cost ${total}\nnearby ${reached}\nchecksum ${checksum}`);
}

main(parseInt(process.argv[2], 10));
