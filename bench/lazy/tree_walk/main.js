"use strict";

class Node {
  constructor(key) {
    this.left = null;
    this.right = null;
    this.key = key;
  }
}

function inserted(node, key) {
  if (node === null) return new Node(key);
  if (key < node.key) node.left = inserted(node.left, key);
  else node.right = inserted(node.right, key);
  return node;
}

function* inOrder(node) {
  if (node.left !== null) yield* inOrder(node.left);
  yield node.key;
  if (node.right !== null) yield* inOrder(node.right);
}

function main(size) {
  let root = null, state = 12345;
  for (let i = 0; i < 10000; i++) {
    state = (state * 16807) % 2147483647;
    root = inserted(root, state % 1000000);
  }
  let checksum = 0;
  for (let round = 0; round < size; round++) {
    for (const key of inOrder(root)) checksum = (checksum * 31 + key) % 1000000007;
  }
  console.log(`checksum ${checksum}`);
}
main(Number(process.argv[2]));
