"use strict";

class Random {
  constructor(seed) { this.seed = seed; }
  below(n) {
    this.seed = this.seed * 48271 % 2147483647;
    return (this.seed | 0) % n;
  }
}

const TEMPLATE = `<h1>{{shop.name|escape}}</h1>
{{#each orders}}<section id="order-{{id}}">
  <h2>{{customer.name|escape}} ({{customer.city|upper}})</h2>
  {{#if urgent}}<p>Urgent: ask {{shop.owner}}</p>{{/if}}
  <ul>{{#each items}}
    <li>{{count}} x {{title|escape}} at {{cents|money}} {{shop.currency}}{{#if gift}}, a gift from {{customer.name|upper|escape}}{{/if}}</li>{{/each}}
  </ul>
</section>
{{/each}}`;

const FILTERS = {
  escape: (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"),
  upper: (text) => text.toUpperCase(),
  money: (cents) => `${Math.floor(cents / 100)}.${Math.floor(cents % 100 / 10)}${cents % 10}`,
};

class Scope {
  constructor(values, parent) {
    this.values = values;
    this.parent = parent;
  }
  lookup(path) {
    let scope = this, value;
    while (value === undefined && scope !== null) {
      value = scope.values[path[0]];
      scope = scope.parent;
    }
    for (let i = 1; i < path.length; i++) value = value[path[i]];
    return value;
  }
}

class Output {
  constructor() { this.text = ""; }
  write(piece) { this.text += piece; }
}

class Text {
  constructor(text) { this.text = text; }
  render(scope, out) { out.write(this.text); }
}

class Variable {
  constructor(path, filters) {
    this.path = path;
    this.filters = filters;
  }
  render(scope, out) {
    let value = scope.lookup(this.path);
    for (const filter of this.filters) value = filter(value);
    out.write(String(value));
  }
}

class If {
  constructor(path, body) {
    this.path = path;
    this.body = body;
  }
  render(scope, out) {
    if (scope.lookup(this.path) === true) renderAll(this.body, scope, out);
  }
}

class Each {
  constructor(path, body) {
    this.path = path;
    this.body = body;
  }
  render(scope, out) {
    for (const item of scope.lookup(this.path)) renderAll(this.body, new Scope(item, scope), out);
  }
}

function renderAll(nodes, scope, out) {
  for (const node of nodes) node.render(scope, out);
}

class Parser {
  constructor(source) {
    this.source = source;
    this.at = 0;
  }
  nodes() {
    const nodes = [];
    for (;;) {
      const open = this.source.indexOf("{{", this.at);
      if (open < 0) {
        nodes.push(new Text(this.source.substring(this.at)));
        return nodes;
      }
      if (open > this.at) nodes.push(new Text(this.source.substring(this.at, open)));
      const close = this.source.indexOf("}}", open);
      const tag = this.source.substring(open + 2, close);
      this.at = close + 2;
      if (tag.startsWith("/")) return nodes;
      if (tag.startsWith("#each ")) {
        nodes.push(new Each(tag.substring(6).split("."), this.nodes()));
      } else if (tag.startsWith("#if ")) {
        nodes.push(new If(tag.substring(4).split("."), this.nodes()));
      } else {
        const parts = tag.split("|");
        nodes.push(new Variable(parts[0].split("."), parts.slice(1).map((name) => FILTERS[name])));
      }
    }
  }
}

const NAMES = ["Ada", "Brook & Sons", "Chen", "Dara <dara>", "Emeka", "Farah"];
const CITIES = ["Osaka", "Lagos", "Quito", "Tartu", "Perth"];
const TITLES = ["Tea", "Salt & pepper", "Cable <2m>", "Notebook", "Lamp", "Blanket", "Radio"];

function makePage(random) {
  const orders = [];
  for (let i = 0; i < 20; i++) {
    const items = [];
    for (let left = 1 + random.below(6); left > 0; left--) {
      items.push({
        title: TITLES[random.below(7)],
        count: 1 + random.below(9),
        cents: random.below(20000),
        gift: random.below(5) === 0,
      });
    }
    orders.push({
      id: random.below(100000),
      urgent: random.below(4) === 0,
      customer: { name: NAMES[random.below(6)], city: CITIES[random.below(5)] },
      items,
    });
  }
  return { shop: { name: "Odds & Ends", owner: "Noor", currency: "EUR" }, orders };
}

function main(rounds) {
  const random = new Random(42);
  let characters = 0, checksum = 0;
  for (let round = 0; round < rounds; round++) {
    const out = new Output();
    renderAll(new Parser(TEMPLATE).nodes(), new Scope(makePage(random), null), out);
    const page = out.text;
    characters += page.length;
    for (let at = 0; at < page.length; at += 61) checksum = (checksum * 31 + page.charCodeAt(at)) % 1000003;
  }
  console.log(`characters ${characters}\nchecksum ${checksum}`);
}

main(parseInt(process.argv[2], 10));
