"""Other forms of the benchmarks' sources: with an entry point that must be called, and in many copies."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path


def renamed(source: str, suffix: str) -> tuple[str, str]:
    """The source with a suffix on each top-level name and no `main`, and what to call in its place."""
    source = source.replace(" main(", " benchmark(")
    names = re.findall(r"^(?:static box|box|function|enum|interface|global) (\w+)", source, re.MULTILINE)
    text = re.sub(rf"(?<!\w)(?<![^.]\.)({'|'.join(names)})\b", rf"\g<1>{suffix}", source)
    return text, f"Main{suffix}.benchmark" if "Main" in names else f"benchmark{suffix}"


def copies() -> Iterator[tuple[str, str]]:
    """The benchmarks of this folder without end, each `renamed` in its own way."""
    sources = [path.read_text() for path in sorted(Path(__file__).parent.glob("*/main.nyash"))]
    for number, source in enumerate(itertools.cycle(sources)):
        yield renamed(source, f"_{number}")


def for_host(source: str, _size: str) -> str:
    """It takes its size from the host's function."""
    text, entry = renamed(source, "")
    return f"{text}\n{entry}([benchmarkSize()])\n"


def for_prompt(source: str, size: str) -> str:
    """The last entry runs it, and shows no value."""
    text, entry = renamed(source, "")
    return f'{text}\nlocal benchmarkStatus = {entry}(["{size}"])\n'


def with_other_code(source: str, _size: str) -> str:
    """It is followed by 2 MB of declarations that it never uses."""
    others = copies()
    text = ""
    while len(text) < 2 << 20:
        text += next(others)[0]
    return source + text
