"""LLVM's `count` and `split-file`, for lit suites. It runs as a script, to start quickly."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path


def count(words: list[str]) -> str | None:
    """Checks the number of lines on standard input. Returns an error message, or None."""
    parser = argparse.ArgumentParser("count", description="Checks the number of lines of stdin.")
    parser.add_argument("lines", type=int)
    wanted = parser.parse_args(words).lines
    found = sum(line.endswith(b"\n") for line in sys.stdin.buffer)
    return None if found == wanted else f"count: expected {wanted} lines, got {found}"


def split_file(words: list[str]) -> str | None:
    """Writes each `//--- NAME` part of a file into a folder. Returns an error message, or None."""
    parser = argparse.ArgumentParser("split-file", description="Splits at each `//--- NAME` line.")
    parser.add_argument("file")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--leading-lines", action=argparse.BooleanOptionalAction)
    options = parser.parse_args(words)
    text = sys.stdin.buffer.read() if options.file == "-" else Path(options.file).read_bytes()
    parts: dict[str, list[bytes]] = {}
    current: list[bytes] = []
    for number, line in enumerate(text.splitlines(keepends=True), 1):
        if not (marker := re.match(rb"(?://|.)--- (.*)", line)):
            current.append(line)
            continue
        name = marker[1].strip().decode(errors="surrogateescape")
        if not name or name in parts or Path(name).is_absolute() or ".." in Path(name).parts:
            cause = f"a part needs a new name inside the folder, got {name!r}"
            return f"{options.file}:{number}: error: {cause}"
        current = parts[name] = [b"\n" * number] if options.leading_lines else []
    if not parts:
        return f"{options.file}: error: there is no `//--- NAME` line"
    if options.folder.is_file():  # An earlier RUN line may have used %t.
        options.folder.unlink()
    for name, lines in parts.items():
        (path := options.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(lines))
    return None


if __name__ == "__main__":
    try:
        sys.exit({"count": count, "split-file": split_file}[sys.argv[1]](sys.argv[2:]))
    except OSError as error:
        sys.exit(f"{sys.argv[1]}: error: {error}")
