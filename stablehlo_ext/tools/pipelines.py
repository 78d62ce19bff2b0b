"""The passes that a command line names: reading a pipeline, and running it a pass at a time."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator
from typing import NamedTuple

from stablehlo_ext._bindings import defining_op, ir, passmanager, stablehlo
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.diagnostics import Diagnostic, capture
from stablehlo_ext.core.operations import find_ops, is_unused
from stablehlo_ext.formats.nesting import nesting_depth
from stablehlo_ext.rewrites.inlining import inline_calls
from stablehlo_ext.rewrites.mhlo import convert_mhlo, mhlo_ops
from stablehlo_ext.tools.pass_names import KNOWN_PASSES
from stablehlo_ext.transforms.arg_types import split_types

MODULE = "builtin.module"
_RECONCILE = "reconcile-unrealized-casts"
_MAX_NESTING = 100
# StableHLO's named pipelines, which the bindings do not register.
_NAMED = {
    "stablehlo-deserialize": ["vhlo-to-version=target={current}", "vhlo-legalize-to-stablehlo"],
    "chlo-pre-serialization-pipeline": [
        "chlo-legalize-to-stablehlo",
        "shape-legalize-to-stablehlo",
        _RECONCILE,
    ],
}
_QUOTED = r""""[^"]*"|'[^']*'"""
# After `=`, a space before the next option's name means an empty value.
_SPARE_SPACE = re.compile(rf"({_QUOTED})|\s+(?=[(){{}},=])|(?<=[({{,])\s+|(?<==)\s++(?![\w-]+\s*=)")


class Pass(NamedTuple):
    name: str
    options: str = ""  # With their braces.
    nests: tuple[str, ...] = ()  # The ops that lead from the module to where it runs.

    @property
    def pipeline(self) -> str:
        anchors = [MODULE, *self.nests]
        return "(".join([*anchors, self.name + self.options]) + ")" * len(anchors)


class Pipeline(NamedTuple):
    anchor: str
    passes: list[Pass]


def _parses(pipeline: str) -> bool:
    try:
        return passmanager.PassManager.parse(pipeline) is not None
    except ValueError:
        return False


def exists(name: str) -> bool:
    return name in (*_NAMED, _RECONCILE) or _parses(f"any({name})")


def list_passes() -> str:
    """A line for each pass, with the defaults of its options."""
    lines = []
    for name in sorted(filter(exists, [*KNOWN_PASSES, *_NAMED, _RECONCILE])):
        spelled = (
            str(passmanager.PassManager.parse(f"any({name})")) if _parses(f"any({name})") else ""
        )
        options = re.fullmatch(rf"any\({name}\{{(.*)\}}\)", spelled)
        lines.append(f"--{name}" + (f"='{' '.join(options[1].split())}'" if options else "") + "\n")
    return "".join(lines)


def _tidy(text: str) -> str:
    text = _SPARE_SPACE.sub(lambda found: found[1] or "", text.strip())
    return re.sub(rf"({_QUOTED})|\s+", lambda found: found[1] or " ", text)


def parse_pipeline(text: str) -> Pipeline:
    outermost = re.fullmatch(r"(any|\w+\.[\w.]+)\((.*)\)", _tidy(text), re.DOTALL)
    if outermost is None or nesting_depth(text.encode(errors="replace")) > _MAX_NESTING:
        raise ValueError(f"a pipeline must have the form {MODULE}(...), got {text[:200]!r}")
    anchor = outermost[1]
    return Pipeline(
        anchor, list(_passes(outermost[2], (anchor,) * (anchor not in (MODULE, "any"))))
    )


def single_pass(name: str, options: str) -> Pipeline:
    """The pipeline for a pass's own flag, nested where the pass must be."""
    is_nested = _parses(f"any({name})") and not _parses(f"{MODULE}({name})")
    text = _tidy(f"{name}{{{options}}}") if options else name
    return Pipeline("any", list(_passes(text, ("func.func",) * is_nested)))


def _passes(text: str, nests: tuple[str, ...]) -> Iterator[Pass]:
    for item in split_types(text):
        name, brace, options = item.partition("{")
        if nested := re.fullmatch(r"([\w.]+)\((.*)\)", item, re.DOTALL):
            yield from _passes(nested[2], (*nests, nested[1]))
        elif re.fullmatch(r"[\w.-]+", name) and not exists(name):
            raise ValueError(f"these bindings lack the pass '{name}'")
        elif name not in (*_NAMED, _RECONCILE):
            passmanager.PassManager.parse((found := Pass(name, brace + options, nests)).pipeline)
            yield found
        elif nests or options.strip("}"):
            raise ValueError(f"'{name}' runs on the whole module, and has no options")
        elif name == _RECONCILE:
            yield Pass(name)
        else:
            for step in _NAMED[name]:
                inner, _, options = step.format(current=stablehlo.get_current_version()).partition(
                    "="
                )
                yield from single_pass(inner, options).passes


def run_pass(step: Pass, module: ir.Module, flags: argparse.Namespace) -> list[Diagnostic]:
    with entered(module.context):
        if step.name == _RECONCILE:
            _reconcile_casts(module)
            return []
        if step.name.startswith("stablehlo-") and mhlo_ops(find_ops(module.operation)):
            convert_mhlo(module)
        if step.name == "inline" and not step.nests:
            inline_calls(module)  # MLIR's pass then tidies up.
    manager = passmanager.PassManager.parse(step.pipeline, module.context)
    manager.enable_verifier(flags.verify_each)
    if flags.mlir_print_ir_before_all or flags.mlir_print_ir_after_all:
        manager.enable_ir_printing(
            print_before_all=flags.mlir_print_ir_before_all,
            print_after_all=flags.mlir_print_ir_after_all,
            large_elements_limit=flags.mlir_elide_elementsattrs_if_larger,
            enable_debug_info=flags.mlir_print_debuginfo,
            print_generic_op_form=flags.mlir_print_op_generic,
        )
    with capture(module.context, f"the pass '{step.name}' failed, and gave no reason") as found:
        manager.run(module.operation)
    return found


def _reconcile_casts(module: ir.Module) -> None:
    """MLIR's pass of that name, which jaxlib lacks: casts that end where they began go."""
    casts = find_ops(module.operation, {name := "builtin.unrealized_conversion_cast"})
    for last in casts:
        cast: ir.Operation | None = last
        for _ in casts:  # A bound, as casts at module level may form a cycle.
            if cast is None or cast.name != name or not len(inputs := list(cast.operands)):
                break
            if [value.type for value in inputs] == last.results.types:
                for result, value in zip(last.results, inputs, strict=True):
                    result.replace_all_uses_with(value)
                break
            cast = defining_op(inputs[0])
            cast = cast if cast is not None and list(cast.results) == inputs else None
    for cast in reversed(casts):
        if is_unused(cast):
            cast.erase()
