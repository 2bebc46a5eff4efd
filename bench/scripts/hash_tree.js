// The twin of hash_tree.nyash.
"use strict";

const crypto = require("crypto"), fs = require("fs");
const lines = [];
for (const entry of fs.readdirSync(process.argv[2], { recursive: true, withFileTypes: true })) {
  if (!entry.isFile()) continue;
  const path = `${entry.parentPath}/${entry.name}`;
  lines.push(`${crypto.hash("sha256", fs.readFileSync(path))}  ${path}\n`);
}
console.log(`${lines.length} ${crypto.hash("sha256", lines.sort().join(""))}`);
