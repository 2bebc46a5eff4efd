"""The twin of examples/release.nyash."""

import argparse
import hashlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def git(*args):
    return subprocess.run(["git", *args], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def write(path, text):
    draft = path.with_name(path.name + ".new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


parser = argparse.ArgumentParser(description="Tests, tags and packs the git repository here.")
parser.add_argument(
    "-n", "--dry-run", action="store_true", help="Test and show the notes, but change nothing"
)
parser.add_argument("--out", type=Path, default="dist", help="The folder for the archive")
parser.add_argument("--timeout", type=int, default=600, help="The seconds that the tests may take")
parser.add_argument("version", help="Such as 1.2.0")
parser.add_argument("test", nargs="*", help="After --, a command that must succeed")
args = parser.parse_args()
tag = "v" + args.version
if not re.fullmatch(r"v\d+\.\d+\.\d+", tag):
    sys.exit(f"error: {args.version} is no version like 1.2.0")
if git("status", "--porcelain", "--untracked-files=no"):
    sys.exit("error: commit your changes first")
if git("tag", "--list", tag):
    sys.exit(f"error: {tag} exists already")

if args.test:
    with tempfile.TemporaryDirectory() as clone:
        git("clone", "--quiet", ".", clone)
        subprocess.run(args.test, cwd=clone, timeout=args.timeout, check=True)

tags = git("tag", "--merged", "HEAD", "--list", "v*", "--sort=version:refname").splitlines()
notes = f"## {tag}\n\n" + git("log", "--format=- %s", tags[-1] + "..HEAD" if tags else "HEAD", "--")
print(notes)
if args.dry_run:
    sys.exit()

changelog = Path("CHANGELOG.md")
older = changelog.read_text(encoding="utf-8-sig") if changelog.exists() else ""
args.out.mkdir(parents=True, exist_ok=True)
write(changelog, f"{notes}\n\n{older}".strip() + "\n")
git("add", "CHANGELOG.md")
git("commit", "--quiet", "--message", "Release " + tag)
git("tag", "--annotate", "--message", "Release " + tag, tag)

archive = args.out / f"{Path.cwd().name}-{args.version}.tar.gz"
git("archive", f"--output={archive}", tag)
write(Path(f"{archive}.sha256"), f"{hashlib.sha256(archive.read_bytes()).hexdigest()}  {archive.name}\n")
print("wrote", archive)
