"use strict";

class Random {
  constructor(seed) { this.seed = seed; }
  below(n) {
    this.seed = this.seed * 48271 % 2147483647;
    return (this.seed | 0) % n;
  }
}

const SLOTS = 64, STATIONS = 8, READINGS = 32;

const stats = { events: 0, finished: 0, busy: 0, late: 0, gaps: 0, revenue: 0, measured: 0 };

// Not an Error, which would capture a stack trace.
class Refusal {
  constructor(reason) { this.reason = reason; }
}

class Job {
  constructor(size, rate, deadline) {
    this.size = size;
    this.rate = rate;
    this.deadline = deadline;
    this.price = null;
    this.steps = 3;
  }
}

class Station {
  constructor() {
    this.free = 9;
    this.readings = new Array(READINGS).fill(null);
    this.cursor = 0;
  }
  record(reading) {
    this.readings[this.cursor] = reading;
    this.cursor = (this.cursor + 1) % READINGS;
  }
}

class Lease {
  constructor(station) {
    if (station.free === 0) throw new Refusal("busy");
    station.free--;
    this.station = station;
  }
  close() { this.station.free++; }
}

class Event {
  constructor(job) { this.job = job; }
  close() { stats.events++; }
}

class Arrival extends Event {
  run(shop) {
    const random = shop.random, size = 1 + random.below(12);
    const rate = random.below(3) === 0 ? 1.25 : 2;
    const deadline = random.below(4) === 0 ? shop.now + 30 : null;
    shop.schedule(new Start(new Job(size, rate, deadline)), 1);
    shop.schedule(new Arrival(null), 1 + random.below(3));
  }
}

class Start extends Event {
  run(shop) {
    const job = this.job;
    if (job.deadline !== null && shop.now > job.deadline) throw new Refusal("late");
    const lease = new Lease(shop.stations[shop.random.below(STATIONS)]);
    shop.schedule(new Finish(job, lease), job.size);
  }
}

class Finish extends Event {
  constructor(job, lease) {
    super(job);
    this.lease = lease;
  }
  run(shop) {
    const job = this.job, cost = job.size * job.rate;
    this.lease.station.record(shop.random.below(8) === 0 ? null : cost);
    job.price = (job.price ?? 5) + cost;
    job.steps--;
    if (job.steps > 0) {
      shop.schedule(new Start(job), 2);
    } else {
      stats.finished++;
      stats.revenue += job.price;
    }
  }
  close() {
    super.close();
    this.lease.close();
  }
}

class Audit extends Event {
  run(shop) {
    for (const station of shop.stations) {
      for (const reading of station.readings) {
        if (reading === null) stats.gaps++;
        else stats.measured += reading;
      }
    }
    shop.schedule(new Audit(null), 16);
  }
}

class Shop {
  constructor() {
    this.now = 0;
    this.random = new Random(42);
    this.wheel = Array.from({ length: SLOTS }, () => []);
    this.stations = Array.from({ length: STATIONS }, () => new Station());
  }
  schedule(event, delay) { this.wheel[(this.now + delay) % SLOTS].push(event); }
  tick() {
    this.now++;
    const due = this.wheel[this.now % SLOTS];
    while (due.length > 0) {
      const event = due.pop();
      try {
        event.run(this);
      } catch (refusal) {
        if (!(refusal instanceof Refusal)) throw refusal;
        if (refusal.reason === "busy") {
          stats.busy++;
          this.schedule(new Start(event.job), 3);
        } else {
          stats.late++;
        }
      } finally {
        event.close();
      }
    }
  }
}

function main(ticks) {
  const shop = new Shop();
  for (let i = 0; i < 4; i++) shop.schedule(new Arrival(null), 1);
  shop.schedule(new Audit(null), 16);
  for (let i = 0; i < ticks; i++) shop.tick();
  console.log(`events ${stats.events} finished ${stats.finished}`);
  console.log(`busy ${stats.busy} late ${stats.late} gaps ${stats.gaps}`);
  console.log(`revenue ${stats.revenue.toFixed(2)} measured ${stats.measured.toFixed(2)}`);
}

main(parseInt(process.argv[2], 10));
