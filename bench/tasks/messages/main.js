"use strict";

// For one sender and one receiver, which is all that this program has.
class Channel {
  items = [];
  closed = false;
  waiter = null;

  wake() {
    this.waiter?.();
    this.waiter = null;
  }

  wait() {
    return new Promise((resolve) => (this.waiter = resolve));
  }

  async send(item) {
    while (this.items.length === 64) await this.wait();
    this.items.push(item);
    this.wake();
  }

  async receive() {
    while (this.items.length === 0 && !this.closed) await this.wait();
    this.wake();
    return this.items.shift();
  }

  close() {
    this.closed = true;
    this.wake();
  }
}

async function produce(channel, count) {
  for (let i = 0; i < count; i++) await channel.send(i);
  channel.close();
}

async function consume(channel) {
  let total = 0;
  for (let number; (number = await channel.receive()) !== undefined; ) total += number;
  return total;
}

async function main(size) {
  const channel = new Channel();
  const [, total] = await Promise.all([produce(channel, size), consume(channel)]);
  console.log(`total ${total}`);
}
main(Number(process.argv[2]));
