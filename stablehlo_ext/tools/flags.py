"""The command line of `stablehlo-ext-opt`, where any registered pass is a flag too."""

from __future__ import annotations

import argparse
import dataclasses
import difflib
import importlib.metadata
import re
from collections.abc import Sequence
from typing import Literal

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir, passmanager, stablehlo
from stablehlo_ext.core.files import check_target_version

PROGRAM = "stablehlo-ext-opt"

_DESCRIPTION = """\
Reads a StableHLO module in any form, verifies it, runs passes and prints it.
Flags take one dash or two. Any registered pass is a flag, --NAME or --NAME='OPTIONS';
passes, --specialize and --expand run in the order given."""

_EXAMPLES = f"""\
examples:
  {PROGRAM} export.bin                      verify a saved JAX export, and print it
  {PROGRAM} export.bin --summary            see what another compiler would meet
  {PROGRAM} export.bin --specialize='f32[2,11], i32[3]' -o static.mlir
  {PROGRAM} export.bin --expand --drop-shape-assertions
  {PROGRAM} in.mlir --canonicalize --cse --target-version=1.0.0 -o out.bc
  {PROGRAM} test.mlir --split-input-file --verify-diagnostics

exit status: 0 when all is good, 1 on errors, 2 on bad usage"""

_PASS_PREFIXES = (
    "stablehlo-",
    "chlo-",
    "vhlo-",
    "hlo-",
    "tosa-",
    "shape-",
    "interpreter-",
    "test-",
)


@dataclasses.dataclass(frozen=True)
class Step:
    kind: Literal["pipeline", "specialize", "expand"]
    argument: str = ""


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"expected a number from 0 up, got {text!r}")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=PROGRAM,
        usage="%(prog)s [FILE] [-o FILE] [FLAG ...] [--PASS ...]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )

    def switch(name: str, help: str, group: argparse._ActionsContainer = parser) -> None:
        group.add_argument(name, action="store_true", help=help)

    add = parser.add_argument
    add("input", nargs="?", default="-", metavar="FILE", help="by default, standard input")
    add("-o", "--output", default="-", metavar="FILE", help="left untouched on any failure")
    switch("--version", "print the versions of this tool and its bindings")
    switch("--split-input-file", "treat each part between '// -----' lines on its own")
    switch("--verify-diagnostics", "hold diagnostics to the expected-* comments")
    switch("--allow-unregistered-dialect", "allow ops of unknown dialects")
    add("--pass-pipeline", metavar="PIPELINE", help="such as 'builtin.module(func.func(cse))'")
    add("--specialize", metavar="TYPES", help="make it static, for 'f32[2,3], tensor<4xi32>'")
    add("--platform-index", type=_count, metavar="N", help="the platform for --specialize")
    switch("--expand", "rewrite top-k into ordinary ops, with shapes left dynamic")
    switch("--drop-shape-assertions", "with --expand, also remove @shape_assertion")
    switch("--mlir-print-op-generic", "print ops in the generic form")
    switch("--mlir-print-debuginfo", "print locations")
    switch("--mlir-print-local-scope", "print no aliases")
    add("--mlir-elide-elementsattrs-if-larger", type=_count, metavar="N", help="elide big literals")
    form = parser.add_mutually_exclusive_group()
    switch("--emit-bytecode", "write MLIR bytecode", form)
    form.add_argument("--target-version", metavar="X.Y.Z", help="write a portable artifact")
    switch("--summary", "list the entry signature, the dialects and the custom calls", form)
    return parser


def parse_flags(argv: Sequence[str], context: ir.Context) -> argparse.Namespace:
    """The flags, with the passes and transforms in order as `steps`. Bad usage exits with 2."""
    parser = make_parser()
    defaults = {f"--{name.replace('_', '-')}": d for name, d in vars(parser.parse_args([])).items()}
    del defaults["--input"]
    known: list[str] = []
    steps: list[Step] = []
    only_expected = False
    words = iter(argv)
    for word in words:
        if word == "--":
            known += [word, *words]
            break
        if not word.startswith("-") or word in ("-", "-h"):
            known.append(word)
            continue
        name, equals, value = word.removeprefix("-").removeprefix("-").partition("=")
        flag = "--output" if name == "o" else f"--{name}"
        if flag == "--verify-diagnostics" and value in ("all", "only-expected"):
            only_expected, equals = value == "only-expected", ""
        if flag == "--help" or defaults.get(flag) is False:
            if equals and value.lower() in ("false", "0"):
                known = [earlier for earlier in known if earlier != flag]
                steps = [step for step in steps if f"--{step.kind}" != flag]
                continue
            known.append(
                flag if not equals or value.lower() in ("true", "1") else f"{flag}={value}"
            )
        elif flag in defaults:
            if not equals and (value := next(words, "\0")) == "\0":
                parser.error(f"{word} needs a value")
            known.append(f"{flag}={value}")
        try:
            if flag in ("--specialize", "--expand"):
                steps.append(Step("specialize" if flag == "--specialize" else "expand", value))
            elif flag == "--pass-pipeline":
                steps.append(Step("pipeline", _checked_pipeline(value, context)))
            elif flag not in defaults and flag not in ("--help", "--mlir-disable-threading"):
                steps.append(Step("pipeline", _pass_pipeline(name, value, context, list(defaults))))
        except ValueError as error:
            parser.error(str(error).strip())

    flags = parser.parse_args(known)
    flags.steps, flags.only_expected = steps, only_expected
    if flags.platform_index is not None and flags.specialize is None:
        parser.error("--platform-index needs --specialize")
    if flags.drop_shape_assertions and not flags.expand:
        parser.error("--drop-shape-assertions needs --expand")
    if flags.target_version is not None:
        try:
            flags.target_version = check_target_version(flags.target_version)
        except ValueError as error:
            parser.error(str(error).replace("target_version", "--target-version"))
    return flags


def _checked_pipeline(pipeline: str, context: ir.Context) -> str:
    _bindings.register_passes()
    if not re.match(r"\s*(builtin\.module|any)\s*\(", pipeline):
        raise ValueError(f"a pipeline must have the form builtin.module(...), got {pipeline!r}")
    try:
        passmanager.PassManager.parse(pipeline, context)
    except ValueError as error:
        if missing := re.search(r"'([^']*)' does not refer to a registered pass", str(error)):
            raise ValueError(f"these bindings lack the pass '{missing[1]}'") from None
        raise
    return pipeline


def _pass_pipeline(name: str, options: str, context: ir.Context, flags: list[str]) -> str:
    """The pipeline for one pass, nested in the op that the pass is restricted to."""
    if not re.fullmatch(r"[A-Za-z][\w.-]*", name, re.ASCII):
        raise ValueError(f"unknown flag --{name}")
    call = f"{name}{{{options}}}" if options else name
    try:
        return _checked_pipeline(f"builtin.module({call})", context)
    except ValueError as error:
        if anchor := re.search(r"restricted to '([\w.]+)'", str(error)):
            return _checked_pipeline(f"builtin.module({anchor[1]}({call}))", context)
        if "lack the pass" not in str(error):
            raise ValueError(f"bad options for --{name}: {error}") from None
        if name.startswith(_PASS_PREFIXES):
            raise ValueError(f"--{name}: {error}, or its name is misspelled") from None
    close = difflib.get_close_matches(f"--{name}", flags, 1, 0.75)
    hint = f"; did you mean {close[0]}?" if close else ""
    raise ValueError(f"unknown flag --{name}, and these bindings have no such pass{hint}")


def version_text() -> str:
    def installed(name: str) -> str:
        try:
            return importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            return "(version unknown)"

    dialect = "absent"
    if _bindings.HAS_STABLEHLO:
        dialect = (
            f"{stablehlo.get_current_version()}, reading {stablehlo.get_minimum_version()} and up"
        )
    provider = f"{_bindings.PROVIDER} {installed(_bindings.PROVIDER)}"
    return f"{PROGRAM} {installed('stablehlo-ext')}\nbindings: {provider}\nStableHLO: {dialect}\n"
