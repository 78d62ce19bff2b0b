"""Parses the pipelines on a command line into single passes, which run one at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from stablehlo_ext._bindings import passmanager, stablehlo
from stablehlo_ext.cli.pass_names import KNOWN_PASSES
from stablehlo_ext.core.brackets import split_types
from stablehlo_ext.formats.nesting import nesting_depth

if TYPE_CHECKING:
    from stablehlo_ext.passes.base import Pass

MODULE = "builtin.module"
RECONCILE_CASTS = "reconcile-unrealized-casts"
OWN_PREFIX = "sx-"  # Of the library's passes.
_MAX_NESTING = 100
# StableHLO's named pipelines, which the bindings do not register.
_NAMED_PIPELINES = {
    "stablehlo-deserialize": ["vhlo-to-version=target={current}", "vhlo-legalize-to-stablehlo"],
    "chlo-pre-serialization-pipeline": [
        "chlo-legalize-to-stablehlo",
        "shape-legalize-to-stablehlo",
        RECONCILE_CASTS,
    ],
}
_QUOTED = r""""[^"]*"|'[^']*'"""
# After `=`, a space before the next option's name means an empty value.
_SPARE_SPACE = re.compile(rf"({_QUOTED})|\s+(?=[(){{}},=])|(?<=[({{,])\s+|(?<==)\s++(?![\w-]+\s*=)")


class PassStep(NamedTuple):
    """One pass of a pipeline."""

    name: str
    options: str = ""  # With their braces.
    nests: tuple[str, ...] = ()  # The ops that it is nested under, outermost first.

    @property
    def pipeline(self) -> str:
        anchors = [MODULE, *self.nests]
        return "(".join([*anchors, self.name + self.options]) + ")" * len(anchors)


class Pipeline(NamedTuple):
    anchor: str
    passes: list[PassStep]


def _parses(pipeline: str) -> bool:
    try:
        return passmanager.PassManager.parse(pipeline) is not None
    except ValueError:
        return False


def exists(name: str) -> bool:
    """Returns whether `name` is a registered pass, or one that this tool supplies."""
    return _is_supplied(name) or _parses(f"any({name})")


def _is_supplied(name: str) -> bool:
    is_own = name.startswith(OWN_PREFIX) and name in own_passes()
    return is_own or name in (*_NAMED_PIPELINES, RECONCILE_CASTS)


def own_passes() -> dict[str, Pass]:
    """Returns the library's passes, by the names of their flags."""
    from stablehlo_ext.transforms.catalog import PASSES

    return {OWN_PREFIX + name: step for name, step in PASSES.items()}


def list_passes() -> str:
    """Returns a line for each pass, with the defaults of its options."""
    lines, names = [], [*KNOWN_PASSES, *_NAMED_PIPELINES, RECONCILE_CASTS, *own_passes()]
    for name in sorted(filter(exists, names)):
        pipeline = f"any({name})"
        printed = str(passmanager.PassManager.parse(pipeline)) if _parses(pipeline) else ""
        options = re.fullmatch(rf"any\({name}\{{(.*)\}}\)", printed)
        lines.append(f"--{name}" + (f"='{' '.join(options[1].split())}'" if options else "") + "\n")
    return "".join(lines)


def _normalize_spaces(text: str) -> str:
    text = _SPARE_SPACE.sub(lambda found: found[1] or "", text.strip())
    return re.sub(rf"({_QUOTED})|\s+", lambda found: found[1] or " ", text)


def parse_pipeline(text: str) -> Pipeline:
    """Parses the value of `--pass-pipeline`. Raises ValueError if it is malformed."""
    outermost = re.fullmatch(r"(any|\w+\.[\w.]+)\((.*)\)", _normalize_spaces(text), re.DOTALL)
    if outermost is None or nesting_depth(text.encode(errors="replace")) > _MAX_NESTING:
        raise ValueError(f"a pipeline must have the form {MODULE}(...), got {text[:200]!r}")
    anchor = outermost[1]
    nests = () if anchor in (MODULE, "any") else (anchor,)
    return Pipeline(anchor, list(_passes(outermost[2], nests)))


def single_pass(name: str, options: str) -> Pipeline:
    """Returns the pipeline for `--NAME=OPTIONS`, nested under `func.func` if the pass needs it."""
    is_nested = _parses(f"any({name})") and not _parses(f"{MODULE}({name})")
    text = _normalize_spaces(f"{name}{{{options}}}") if options else name
    return Pipeline("any", list(_passes(text, ("func.func",) if is_nested else ())))


def _passes(text: str, nests: tuple[str, ...]) -> Iterator[PassStep]:
    for item in split_types(text):
        name, brace, options = item.partition("{")
        if nested := re.fullmatch(r"([\w.]+)\((.*)\)", item, re.DOTALL):
            yield from _passes(nested[2], (*nests, nested[1]))
        elif re.fullmatch(r"[\w.-]+", name) and not exists(name):
            raise ValueError(f"these bindings lack the pass '{name}'")
        elif not _is_supplied(name):
            found = PassStep(name, brace + options, nests)
            passmanager.PassManager.parse(found.pipeline)  # Raises on bad options.
            yield found
        elif nests or options.strip("}"):
            raise ValueError(f"'{name}' runs on the whole module, and has no options")
        elif name not in _NAMED_PIPELINES:
            yield PassStep(name)
        else:
            for step in _NAMED_PIPELINES[name]:
                inner, _, options = step.partition("=")
                options = options.format(current=stablehlo.get_current_version())
                yield from single_pass(inner, options).passes
