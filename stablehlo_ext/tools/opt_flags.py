"""The command line of `stablehlo-ext-opt`, where any registered pass is a flag too."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from typing import Any

from stablehlo_ext._bindings import ir
from stablehlo_ext.formats.artifacts import check_target_version
from stablehlo_ext.tools import pipelines
from stablehlo_ext.tools.flags import COMMON, CommandLine, Flag, count, engine_flag, one_of
from stablehlo_ext.transforms.decompose import decompose, expand
from stablehlo_ext.transforms.specialize import specialize

PROGRAM = "stablehlo-ext-opt"

_DESCRIPTION = """\
Reads a StableHLO module in any form, verifies it, runs passes and prints it.
Flags take one dash or two. Any registered pass is a flag, --NAME or --NAME='OPTIONS';
passes, --specialize, --decompose and --expand run in the order given."""

_EXAMPLES = f"""\
  {PROGRAM} export.bin                      verify a saved JAX export, and print it
  {PROGRAM} export.bin --summary            see what another compiler would meet
  {PROGRAM} export.bin --specialize='f32[2,11], i32[3]' -o static.mlir
  {PROGRAM} export.bin --sizes=b=2,v=11,k=3 -o static.mlir
  {PROGRAM} export.bin --decompose --drop-shape-assertions
  {PROGRAM} export.bin --evaluate=inputs.npz --engine=iree -o results.npz
  {PROGRAM} in.mlir --load=kernels.py       check the calls that kernels.py declares
  {PROGRAM} in.mlir --canonicalize --cse --target-version=1.0.0 -o out.bc
  {PROGRAM} test.mlir --split-input-file --verify-diagnostics"""

_PASS_PREFIXES = tuple("stablehlo- chlo- vhlo- hlo- tosa- shape- interpreter- test-".split())


def _platform(flags: argparse.Namespace) -> Any:
    """The platform index is for the first step that takes it. Later ones find it bound."""
    index, flags.platform_index = flags.platform_index, None
    return index


def _sizes(text: str) -> list[tuple[str, int]]:
    entries = [
        re.fullmatch(r"\s*(\w+)\s*=\s*([0-9]{1,18})\s*", x) for x in text.rstrip(", ").split(",")
    ]
    if not all(entries):
        raise ValueError(f"--sizes takes NAME=SIZE,..., such as b=2,t=16, got {text!r}")
    return [(entry[1], int(entry[2])) for entry in entries if entry]


def _pass_flag(name: str, options: str) -> tuple[Flag, Any] | None:
    if re.fullmatch(r"--[A-Za-z][\w.-]*", name, re.ASCII) and pipelines.exists(name[2:]):
        try:
            return PIPELINE, pipelines.single_pass(name[2:], options)
        except ValueError as error:
            raise ValueError(f"bad options for {name}: {error}") from None
    if name[2:].startswith(_PASS_PREFIXES):
        raise ValueError(f"these bindings lack the pass '{name[2:]}', or it is misspelled")
    return None


# fmt: off
# Each goes from a module, the flag's value and all flags to the next module.
TRANSFORMS: dict[str, Callable[[ir.Module, Any, argparse.Namespace], ir.Module]] = {
    "--specialize": lambda m, types, f: specialize(
        m, types, sizes=dict(f.sizes) or None, platform_index=_platform(f), kernels=f.kernels,
        entry=f.entry),
    "--expand": lambda m, _, f: expand(m, drop_shape_assertions=f.drop_shape_assertions),
    "--decompose": lambda m, _, f: decompose(
        m, keep=f.keep, kernels=f.kernels, platform_index=_platform(f),
        drop_shape_assertions=f.drop_shape_assertions, entry=f.entry),
}
PIPELINE = Flag("--pass-pipeline", "such as 'builtin.module(func.func(cse))'", "PIPELINE",
                pipelines.parse_pipeline, short="-p")
_FLAGS = [
    *COMMON,
    PIPELINE,
    Flag("--list-passes", "print the passes that these bindings have, with their options"),
    Flag("--like-upstream", "behave as stablehlo-opt where the two differ"),
    Flag("--specialize", "make it static, for 'f32[2,3], tensor<4xi32>'", "TYPES"),
    Flag("--sizes", "make an export static, for 'b=2,t=16'; repeatable", "SIZES", _sizes,
         repeats=True),
    Flag("--platform-index", "the platform to keep", "N", count,
         needs="--specialize or --sizes or --decompose or --evaluate"),
    Flag("--entry", "the function to start from, in place of @main", "NAME",
         needs="--specialize or --sizes or --decompose or --evaluate or --summary"),
    Flag("--expand", "rewrite top-k into ordinary ops, with shapes left dynamic"),
    Flag("--decompose", "rewrite what other compilers lack, with shapes left dynamic"),
    Flag("--keep", "targets and ops to leave, with commas between; repeatable", "NAMES",
         lambda names: names.replace(",", " ").split(), needs="--decompose", repeats=True),
    Flag("--drop-shape-assertions", "also remove @shape_assertion",
         needs="--expand or --decompose"),
    Flag("--verify-each", "verify after each pass, which is the default", "[=false]", default=True,
         type=one_of("--verify-each", ["true", "false"])),
    Flag("--verify-roundtrip", "check that the input survives printing, and bytecode"),
    Flag("--no-implicit-module", "take and print one op, with no module around it"),
    Flag("--mlir-print-ir-before-all", "print the IR to stderr before each step"),
    Flag("--mlir-print-ir-after-all", "print the IR to stderr after each step"),
    Flag("--mlir-timing", "print the time of each step to stderr"),
    Flag("--emit-bytecode", "write MLIR bytecode"),
    Flag("--target-version", "write a portable artifact", "X.Y.Z",
         lambda version: check_target_version(version, "--target-version")),
    Flag("--summary", "say what it holds, and what keeps it from running elsewhere"),
    Flag("--evaluate", "run it on these arrays; -o gets the results as .npz", "INPUTS.npz"),
    engine_flag(needs="--evaluate"),
]
COMMAND_LINE = CommandLine(
    PROGRAM, "[FILE] [-o FILE] [FLAG ...] [--PASS ...]", _DESCRIPTION, _EXAMPLES, _FLAGS,
    exclusive=["--emit-bytecode", "--target-version", "--summary", "--evaluate"], other=_pass_flag,
)
# fmt: on
