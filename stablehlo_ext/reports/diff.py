"""Compares two modules line by line, ignoring how their SSA values are numbered."""

from __future__ import annotations

import dataclasses
import difflib
import itertools
import operator
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.escaping import STRING, escape_controls
from stablehlo_ext.formats.exports import ModuleLike
from stablehlo_ext.formats.files import as_module
from stablehlo_ext.passes.constants import DIGEST, without_weights
from stablehlo_ext.reports import diff_html

# A difflib opcode: a tag, then the ranges of lines before and after.
Change: TypeAlias = tuple[str, int, int, int, int]
# The line that defines a value, and the value's position among the names on that line.
_Definition: TypeAlias = tuple[int, int]

_MAX_EDITS = 400  # Myers' search takes time quadratic in the number of edits.
_VALUE = re.compile(rf"{STRING}|(%[\w$.-]+)")
_RESULTS = re.compile(r" *%[^=(]* = ")
# What follows a block argument's name where it is defined: in a loop's header, and elsewhere.
_AFTER_AN_ARGUMENT = (" = ", ": ")
_WEIGHT = re.compile(rf'\{{{DIGEST} = "(\w+)"\}} dense<[^>]*>')


@dataclasses.dataclass(frozen=True, repr=False)
class Diff:
    """The result of `diff`. It is false if nothing changed.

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
        return escape_controls("".join(f"{line}\n" for line in lines))

    def __repr__(self) -> str:
        return str(self) or "<no difference>"

    def _repr_html_(self) -> str:
        return diff_html.html(self)


def diff(before: ModuleLike, after: ModuleLike) -> Diff:
    """Returns the lines of IR that differ, ignoring locations and the numbering of values.

    Each value of `after` is shown under the name that it had in `before`, or as `%newN`. A large
    constant is shown as a digest of its bytes.
    """
    old, new = _Text(as_module(before)), _Text(as_module(after))
    pairs = _align(old.skeletons, new.skeletons)
    renamed = new.renamed(_match_names(old, new, pairs))
    same = [(a, b) for a, b in pairs if old.lines[a] == renamed[b]]
    hunks = _Matched(same, len(old.lines), len(renamed)).get_grouped_opcodes()
    return Diff(old.lines, renamed, list(hunks))


class _Text:
    """A module's printed lines, with each value name resolved to its definition."""

    def __init__(self, module: ir.Module) -> None:
        with entered(module.context):
            copy = without_weights(module, with_digests=True)
            printed: Any = copy.operation.get_asm(binary=True)
        text = _WEIGHT.sub(r"dense<digest \1>", printed.decode(errors="replace"))
        self.lines = text.rstrip("\n").split("\n")
        # The lines without their value names, on which two texts are aligned.
        self.skeletons = [_VALUE.sub(lambda m: "%" if m[1] else m[0], x) for x in self.lines]
        self.names: dict[_Definition, str] = {}
        self.mentions: list[list[_Definition]] = []
        # The printer reuses a name only after the last value of that name has gone out of scope.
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
        """Returns the values that `lines` define, keyed by the value's name and the op's name."""
        return {
            (self.names[value], *re.findall(r"[a-z][\w.]*", self.skeletons[line])[:1]): value
            for line in lines
            for value in self.mentions[line]
            if value[0] == line
        }

    def renamed(self, names: dict[_Definition, str]) -> list[str]:
        """Returns the lines, with each value under its name in `names`."""

        def rename(line: str, mentions: list[_Definition]) -> str:
            rest = iter(mentions)
            return _VALUE.sub(lambda m: names[next(rest)] if m[1] else m[0], line)

        return list(map(rename, self.lines, self.mentions))


def _match_names(old: _Text, new: _Text, pairs: list[tuple[int, int]]) -> dict[_Definition, str]:
    """Names each value of `new` after the value of `old` that it matches, or else `%newN`.

    Values match one to one: first by their defining lines, then by their users, then by name.
    """
    mentions = [
        (a, x, y) for a, b in pairs for x, y in zip(old.mentions[a], new.mentions[b], strict=True)
    ]
    candidates = [(x, y) for a, x, y in mentions if x[0] == a] + [(x, y) for _, x, y in mentions]
    # Equal names match only for the same kind of op, between the same two aligned lines.
    for (a, b), (a_end, b_end) in itertools.pairwise([(-1, -1), *pairs]):
        removed, added = old.defined(range(a + 1, a_end)), new.defined(range(b + 1, b_end))
        candidates += [(removed[key], y) for key, y in added.items() if key in removed]
    names, taken, fresh = dict[_Definition, str](), set[_Definition](), itertools.count()
    for x, y in candidates:
        if x not in taken and y not in names:
            names[y] = old.names[x]
            taken.add(x)
    return {y: names.get(y) or f"%new{next(fresh)}" for y in new.names}


def _align(a: Sequence[str], b: Sequence[str]) -> list[tuple[int, int]]:
    """Returns the pairs of line numbers that match, by Myers' algorithm.

    difflib starts from the longest match, which often pairs one layer of a model with another.
    """
    shared = set(a) & set(b)
    left, right = ([i for i, line in enumerate(side) if line in shared] for side in (a, b))
    x, y = [a[i] for i in left], [b[i] for i in right]
    # Removing the common suffix first lets the search find a single edit of any size.
    end = sum(itertools.takewhile(bool, map(operator.eq, reversed(x), reversed(y))))
    x, y, path = x[: len(x) - end], y[: len(y) - end], _Path(0, 0, 0, None)
    while path.x < len(x) and path.y < len(y):
        path = _myers_search(path, x, y)
    pairs = [(left[-n], right[-n]) for n in range(1, end + 1)]
    while path.previous is not None:
        pairs += [(left[path.x - n], right[path.y - n]) for n in range(1, path.matched + 1)]
        path = path.previous
    return pairs[::-1]


class _Path(NamedTuple):
    """The end of an edit path: a position in each text, and the matching lines before it."""

    x: int
    y: int
    matched: int
    previous: _Path | None


def _myers_search(start: _Path, a: Sequence[str], b: Sequence[str]) -> _Path:
    """Extends `start` by the fewest edits. After `_MAX_EDITS`, returns the furthest path."""

    def slide(x: int, y: int, previous: _Path) -> _Path:
        n = 0
        while x + n < len(a) and y + n < len(b) and a[x + n] == b[y + n]:
            n += 1
        return _Path(
            x + n,
            y + n,
            n,
            previous if previous.matched or not previous.previous else previous.previous,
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
    """Makes difflib group hunks from pairs of lines that are already matched."""

    def __init__(self, pairs: list[tuple[int, int]], before: int, after: int) -> None:
        super().__init__()
        runs = itertools.groupby(enumerate(pairs), lambda p: (p[1][0] - p[0], p[1][1] - p[0]))
        groups = ([pair for _, pair in run] for _, run in runs)
        self._blocks = [difflib.Match(*group[0], len(group)) for group in groups]
        self._blocks.append(difflib.Match(before, after, 0))

    def get_matching_blocks(self) -> list[difflib.Match]:
        return self._blocks
