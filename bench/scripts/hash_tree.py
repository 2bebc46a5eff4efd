"""The twin of hash_tree.nyash."""

import hashlib
import os
import sys

lines = []
for folder, _, names in os.walk(sys.argv[1]):
    for name in names:
        path = f"{folder}/{name}"
        with open(path, "rb", buffering=0) as file:
            lines.append(f"{hashlib.sha256(file.read()).hexdigest()}  {path}\n")
print(len(lines), hashlib.sha256("".join(sorted(lines)).encode()).hexdigest())
