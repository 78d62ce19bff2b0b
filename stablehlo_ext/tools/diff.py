"""What changed between two modules, whatever numbers their values have."""

from __future__ import annotations

import dataclasses
import difflib
import importlib
import itertools
import operator
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.text import STRING, harmless
from stablehlo_ext.formats.exports import ModuleLike
from stablehlo_ext.formats.files import as_module
from stablehlo_ext.rewrites.weights import DIGEST, without_weights

# One of difflib's: a tag, and the span of lines before and after.
Change: TypeAlias = tuple[str, int, int, int, int]
# A value's line, and its position among the names on that line.
_Definition: TypeAlias = tuple[int, int]

_MAX_EDITS = 400  # The search is quadratic in them.
_VALUE = re.compile(rf"{STRING}|(%[\w$.-]+)")
_RESULTS = re.compile(r" *%[^=(]* = ")
# A loop's argument comes before `=`, and any other before a colon with no space between.
_AFTER_AN_ARGUMENT = (" = ", ": ")
_WEIGHT = re.compile(rf'\{{{DIGEST} = "(\w+)"\}} dense<[^>]*>')


@dataclasses.dataclass(frozen=True, repr=False)
class Diff:
    """What `diff` found. It is false if nothing changed.

    Its `str()` is a unified diff, and a notebook shows it side by side.
    """

    _before: Sequence[str]
    _after: Sequence[str]
    _hunks: Sequence[Sequence[Change]]

    def __bool__(self) -> bool:
        return bool(self._hunks)

    def __str__(self) -> str:
        lines = ["--- before", "+++ after"] * bool(self)
        for hunk in self._hunks:
            (_, a, _, b, _), (_, _, a_end, _, b_end) = hunk[0], hunk[-1]
            lines.append(f"@@ -{a + 1},{a_end - a} +{b + 1},{b_end - b} @@")
            for tag, a, a_end, b, b_end in hunk:
                lines += [f"{' ' if tag == 'equal' else '-'}{x}" for x in self._before[a:a_end]]
                lines += [f"+{line}" for line in self._after[b:b_end] if tag != "equal"]
        return harmless("".join(f"{line}\n" for line in lines))

    def __repr__(self) -> str:
        return str(self) or "<no difference>"

    def _repr_html_(self) -> str:
        return str(importlib.import_module("stablehlo_ext.tools.display.diffs").html(self))


def diff(before: ModuleLike, after: ModuleLike) -> Diff:
    """The lines of IR that differ. Locations do not count, nor do the numbers of values.

    Each value of `after` is shown under the name that it had in `before`, or as `%newN`. A large
    constant is shown as a digest of its bytes.
    """
    old, new = _Text(as_module(before)), _Text(as_module(after))
    pairs = _align(old.skeletons, new.skeletons)
    renamed = new.renamed(_carried_names(old, new, pairs))
    same = [(a, b) for a, b in pairs if old.lines[a] == renamed[b]]
    hunks = _Matched(same, len(old.lines), len(renamed)).get_grouped_opcodes()
    return Diff(old.lines, renamed, list(hunks))


class _Text:
    """A module's lines, with each name in them resolved to its definition."""

    def __init__(self, module: ir.Module) -> None:
        with entered(module.context):
            copy = without_weights(module, with_digests=True)
            printed: Any = copy.operation.get_asm(binary=True)
        text = _WEIGHT.sub(r"dense<digest \1>", printed.decode(errors="replace"))
        self.lines = text.rstrip("\n").split("\n")
        self.skeletons = [_VALUE.sub(lambda m: "%" if m[1] else m[0], x) for x in self.lines]
        self.names: dict[_Definition, str] = {}
        self.mentions: list[list[_Definition]] = []
        # A name is used again only where the last value of that name is out of scope.
        latest: dict[str, _Definition] = {}
        for number, line in enumerate(self.lines):
            self.mentions.append([])
            results_end = results.end() if (results := _RESULTS.match(line)) else 0
            for i, found in enumerate(m for m in _VALUE.finditer(line) if m[1]):
                is_new = found.end() < results_end or line.startswith(
                    _AFTER_AN_ARGUMENT, found.end()
                )
                if is_new or found[1] not in latest:
                    latest[found[1]], self.names[number, i] = (number, i), found[1]
                self.mentions[-1].append(latest[found[1]])

    def defined(self, lines: range) -> dict[tuple[str, ...], _Definition]:
        """The values that those lines define, by their names and their ops'."""
        return {
            (self.names[value], *re.findall(r"[a-z][\w.]*", self.skeletons[line])[:1]): value
            for line in lines
            for value in self.mentions[line]
            if value[0] == line
        }

    def renamed(self, names: dict[_Definition, str]) -> list[str]:
        def rename(line: str, mentions: list[_Definition]) -> str:
            rest = iter(mentions)
            return _VALUE.sub(lambda m: names[next(rest)] if m[1] else m[0], line)

        return list(map(rename, self.lines, self.mentions))


def _carried_names(old: _Text, new: _Text, pairs: list[tuple[int, int]]) -> dict[_Definition, str]:
    """Matches values one to one: by their own lines, then by their users, and then by name."""
    mentions = [
        (a, x, y) for a, b in pairs for x, y in zip(old.mentions[a], new.mentions[b], strict=True)
    ]
    candidates = [(x, y) for a, x, y in mentions if x[0] == a] + [(x, y) for _, x, y in mentions]
    # A name counts only for the same kind of op, between the same two matching lines.
    for (a, b), (a_end, b_end) in itertools.pairwise([(-1, -1), *pairs]):
        gone, came = old.defined(range(a + 1, a_end)), new.defined(range(b + 1, b_end))
        candidates += [(gone[key], y) for key, y in came.items() if key in gone]
    names, taken, fresh = dict[_Definition, str](), set[_Definition](), itertools.count()
    for x, y in candidates:
        if x not in taken and y not in names:
            names[y] = old.names[x]
            taken.add(x)
    return {y: names.get(y) or f"%new{next(fresh)}" for y in new.names}


def _align(a: Sequence[str], b: Sequence[str]) -> list[tuple[int, int]]:
    """The numbers of matching lines.

    difflib starts from the longest match, which in a model is often off by whole layers.
    """
    shared = set(a) & set(b)
    left, right = ([i for i, line in enumerate(side) if line in shared] for side in (a, b))
    x, y = [a[i] for i in left], [b[i] for i in right]
    # With the common end set aside, a single edit of any size is found whole.
    end = sum(itertools.takewhile(bool, map(operator.eq, reversed(x), reversed(y))))
    x, y, path = x[: len(x) - end], y[: len(y) - end], _Path(0, 0, 0, None)
    while path.x < len(x) and path.y < len(y):
        path = _advance(path, x, y)
    pairs = [(left[-n], right[-n]) for n in range(1, end + 1)]
    while path.earlier is not None:
        pairs += [(left[path.x - n], right[path.y - n]) for n in range(1, path.matched + 1)]
        path = path.earlier
    return pairs[::-1]


class _Path(NamedTuple):
    """How far it has come in each text, and how many lines match just before that."""

    x: int
    y: int
    matched: int
    earlier: _Path | None


def _advance(start: _Path, a: Sequence[str], b: Sequence[str]) -> _Path:
    """Myers' search for the fewest edits, which gives its furthest path after `_MAX_EDITS`."""

    def slide(x: int, y: int, earlier: _Path) -> _Path:
        n = 0
        while x + n < len(a) and y + n < len(b) and a[x + n] == b[y + n]:
            n += 1
        return _Path(
            x + n, y + n, n, earlier if earlier.matched or not earlier.earlier else earlier.earlier
        )

    front = [slide(start.x, start.y, start)]
    for _ in range(_MAX_EDITS):
        if any(path.x >= len(a) and path.y >= len(b) for path in front):
            break
        inner = [
            slide(p.x + 1, p.y, p) if p.x >= q.x else slide(q.x, q.y + 1, q)
            for p, q in itertools.pairwise(front)
        ]
        first, last = front[0], front[-1]
        front = [slide(first.x, first.y + 1, first), *inner, slide(last.x + 1, last.y, last)]
    return max(front, key=lambda path: min(path.x, len(a)) + min(path.y, len(b)))


class _Matched(difflib.SequenceMatcher):  # type: ignore[type-arg]
    """Has difflib make hunks from lines that are known to match."""

    def __init__(self, pairs: list[tuple[int, int]], before: int, after: int) -> None:
        super().__init__()
        runs = itertools.groupby(enumerate(pairs), lambda p: (p[1][0] - p[0], p[1][1] - p[0]))
        groups = ([pair for _, pair in run] for _, run in runs)
        self._blocks = [difflib.Match(*group[0], len(group)) for group in groups]
        self._blocks.append(difflib.Match(before, after, 0))

    def get_matching_blocks(self) -> list[difflib.Match]:
        return self._blocks
