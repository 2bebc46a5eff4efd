"""The twin of examples/duplicates.nyash."""

import argparse
import hashlib
import json
import os
import sys
from collections import defaultdict
from pathlib import Path


def digest(path):
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


parser = argparse.ArgumentParser(description="Lists the files that have the same contents.")
parser.add_argument("-m", "--min-size", type=int, default=1, help="Pass over files of fewer bytes")
parser.add_argument("--json", action="store_true", help="Print the groups as JSON")
parser.add_argument("folders", nargs="*", default=["."], help="Where to look; by default, here")
args = parser.parse_args()

by_size = defaultdict(set)
for folder in args.folders:
    for path in Path(folder).resolve(strict=True).rglob("*"):
        if not path.is_symlink() and path.is_file() and (size := path.stat().st_size) >= args.min_size:
            by_size[size].add(os.path.relpath(path))

groups = []
for size in sorted((size for size in by_size if len(by_size[size]) > 1), reverse=True):
    by_digest = defaultdict(list)
    for name in sorted(by_size[size]):
        by_digest[digest(name)].append(name)
    groups += [{"size": size, "paths": paths} for paths in by_digest.values() if len(paths) > 1]

if args.json:
    print(json.dumps(groups, separators=(",", ":"), ensure_ascii=False))
    sys.exit()
for group in groups:
    print(f"{group['size']:,} bytes each:", *group["paths"], sep="\n  ")
print(f"{sum(group['size'] * (len(group['paths']) - 1) for group in groups):,} bytes could be freed")
