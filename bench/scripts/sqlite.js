// The twin of sqlite.nyash, on `bun:sqlite` or `node:sqlite`.
"use strict";

const Database = process.versions.bun ? require("bun:sqlite").Database : require("node:sqlite").DatabaseSync;
const count = Number(process.argv[2]), db = new Database(":memory:");
db.exec("create table users (id integer primary key, name text, email text, score real)");
const insert = db.prepare("insert into users values (?, ?, ?, ?)");
db.exec("begin");
for (let id = 0; id < count; id++) insert.run(id, `user ${id}`, `user${id}@example.com`, id * 0.5);
db.exec("commit");
const select = db.prepare("select name, email, score from users where id = ?");
let letters = 0, score = 0;
for (let i = 0; i < count; i++) {
  const user = select.all(i * 7919 % count)[0];
  letters += user.name.length + user.email.length;
  score += user.score;
}
console.log(`${letters} ${score.toFixed(1)}`);
