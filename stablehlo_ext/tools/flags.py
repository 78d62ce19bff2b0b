"""The command line of `stablehlo-ext-opt`, where any registered pass is a flag too."""

from __future__ import annotations

import argparse
import difflib
import importlib.metadata
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir, passmanager, stablehlo
from stablehlo_ext.formats.artifacts import check_target_version
from stablehlo_ext.transforms.decompose import decompose, expand
from stablehlo_ext.transforms.programs import ENGINES
from stablehlo_ext.transforms.specialize import specialize

PROGRAM = "stablehlo-ext-opt"

_DESCRIPTION = """\
Reads a StableHLO module in any form, verifies it, runs passes and prints it.
Flags take one dash or two. Any registered pass is a flag, --NAME or --NAME='OPTIONS';
passes, --specialize, --decompose and --expand run in the order given."""

_EXAMPLES = f"""\
examples:
  {PROGRAM} export.bin                      verify a saved JAX export, and print it
  {PROGRAM} export.bin --summary            see what another compiler would meet
  {PROGRAM} export.bin --specialize='f32[2,11], i32[3]' -o static.mlir
  {PROGRAM} export.bin --decompose --drop-shape-assertions
  {PROGRAM} export.bin --evaluate=inputs.npz --engine=iree -o results.npz
  {PROGRAM} in.mlir --load=kernels.py       check the calls that kernels.py declares
  {PROGRAM} in.mlir --canonicalize --cse --target-version=1.0.0 -o out.bc
  {PROGRAM} test.mlir --split-input-file --verify-diagnostics

exit status: 0 when all is good, 1 on errors, 2 on bad usage"""

_PASS_PREFIXES = tuple("stablehlo- chlo- vhlo- hlo- tosa- shape- interpreter- test-".split())

# From a module, the flag's value and all flags to the next module.
Transform: TypeAlias = Callable[[ir.Module, Any, argparse.Namespace], ir.Module]


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ValueError(f"expected a number from 0 up, got {text!r}")
    return int(text)


def _engine(name: str) -> str:
    if name not in ENGINES:
        raise ValueError(f"--engine must be one of {', '.join(ENGINES)}, got {name!r}")
    return name


def _parses(pipeline: str) -> bool:
    try:
        return passmanager.PassManager.parse(pipeline) is not None
    except ValueError:
        return False


def _pipeline(text: str) -> str:
    if not re.match(r"\s*(builtin\.module|any)\s*\(", text):
        raise ValueError(f"a pipeline must have the form builtin.module(...), got {text!r}")
    for name in re.findall(r"([\w.-]+)\s*[,)]", re.sub(r"\{.*\}", "", text, flags=re.DOTALL)):
        if not _parses(f"any({name})"):
            raise ValueError(f"these bindings lack the pass '{name}'")
    passmanager.PassManager.parse(text)
    return text


def _platform(flags: argparse.Namespace) -> Any:
    """The platform index is for the first step that takes it. Later ones find it bound."""
    index, flags.platform_index = flags.platform_index, None
    return index


class Flag(NamedTuple):
    name: str
    help: str
    metavar: str | None = None  # A switch has none.
    type: Callable[[str], Any] = str
    step: Transform | None = None
    needs: str = ""  # Flags of which one must be given too.
    repeats: bool = False  # Its values are lists, which add up.


_FORMS = ("--emit-bytecode", "--target-version", "--summary", "--evaluate")
# fmt: off
FLAGS = {flag.name: flag for flag in [
    Flag("--output", "left untouched on any failure", "FILE"),
    Flag("--version", "print the versions of this tool and its bindings"),
    Flag("--split-input-file", "treat each part between '// -----' lines on its own"),
    Flag("--verify-diagnostics", "hold diagnostics to the expected-* comments"),
    Flag("--allow-unregistered-dialect", "allow ops of unknown dialects"),
    Flag("--pass-pipeline", "such as 'builtin.module(func.func(cse))'", "PIPELINE", _pipeline),
    Flag("--specialize", "make it static, for 'f32[2,3], tensor<4xi32>'", "TYPES",
         step=lambda m, types, f: specialize(
             m, types, platform_index=_platform(f), kernels=f.kernels, entry=f.entry)),
    Flag("--platform-index", "the platform to keep", "N", _count,
         needs="--specialize or --decompose or --evaluate"),
    Flag("--entry", "the function to start from, in place of @main", "NAME",
         needs="--specialize or --decompose or --evaluate or --summary"),
    Flag("--expand", "rewrite top-k into ordinary ops, with shapes left dynamic",
         step=lambda m, _, f: expand(m, drop_shape_assertions=f.drop_shape_assertions)),
    Flag("--decompose", "rewrite what other compilers lack, with shapes left dynamic",
         step=lambda m, _, f: decompose(
             m, keep=f.keep, kernels=f.kernels, platform_index=_platform(f),
             drop_shape_assertions=f.drop_shape_assertions, entry=f.entry)),
    Flag("--keep", "targets and ops to leave, with commas between; repeatable", "NAMES",
         lambda names: names.replace(",", " ").split(), needs="--decompose", repeats=True),
    Flag("--load", "run a Python file, and use the calls that it declares; repeatable", "FILE",
         lambda path: [path], repeats=True),
    Flag("--drop-shape-assertions", "also remove @shape_assertion",
         needs="--expand or --decompose"),
    Flag("--mlir-print-op-generic", "print ops in the generic form"),
    Flag("--mlir-print-debuginfo", "print locations"),
    Flag("--mlir-print-local-scope", "print no aliases"),
    Flag("--mlir-elide-elementsattrs-if-larger", "elide big literals", "N", _count),
    Flag("--mlir-disable-threading", argparse.SUPPRESS),
    Flag("--emit-bytecode", "write MLIR bytecode"),
    Flag("--target-version", "write a portable artifact", "X.Y.Z", check_target_version),
    Flag("--summary", "list the entry signature, the dialects and the custom calls"),
    Flag("--evaluate", "run it on these arrays; -o gets the results as .npz", "INPUTS.npz"),
    Flag("--engine", "interpreter (the default), xla or iree", "NAME", _engine, needs="--evaluate"),
]}
# fmt: on


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=PROGRAM,
        usage="%(prog)s [FILE] [-o FILE] [FLAG ...] [--PASS ...]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("input", nargs="?", default="-", metavar="FILE", help="by default, stdin")
    forms = parser.add_mutually_exclusive_group()
    for name, flag in FLAGS.items():
        how: Any = {"metavar": flag.metavar} if flag.metavar else {"action": "store_true"}
        names = ["-o", name] if name == "--output" else [name]
        (forms if name in _FORMS else parser).add_argument(*names, help=flag.help, **how)
    parser.set_defaults(output="-")
    return parser


def parse_flags(argv: Sequence[str], context: ir.Context) -> argparse.Namespace:
    """The flags, and `steps`: each pass and transform with its value. Bad usage exits with 2."""
    parser = make_parser()
    _bindings.register_passes()
    try:
        given, rest = _split_words(argv)
        with context:
            typed = [_typed(name, value) for name, value in given]
    except ValueError as error:
        parser.error(str(error).strip().replace("target_version", "--target-version"))
    # argparse sees only our own flags, so that it can report what is left and what conflicts.
    own = [(name, value) for name, value in given if name in FLAGS]
    flags = parser.parse_args([f"{n}={v}" if FLAGS[n].metavar else n for n, v in own] + rest)
    for flag, value in typed:
        if flag.needs and not {name for name, _ in own} & set(flag.needs.split(" or ")):
            parser.error(f"{flag.name} needs {flag.needs}")
        if flag.metavar:
            setattr(flags, flag.name[2:].replace("-", "_"), value)
    for flag in (flag for flag in FLAGS.values() if flag.repeats):
        setattr(flags, flag.name[2:], [item for f, value in typed if f is flag for item in value])
    flags.steps = [(f.step, value) for f, value in typed if f.step or f.type is _pipeline]
    flags.only_expected = dict(own).get("--verify-diagnostics") == "only-expected"
    return flags


def _split_words(argv: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """Each flag with its value, read as LLVM's tools spell them, and the other words."""
    given, rest, words = list[tuple[str, str]](), list[str](), iter(argv)
    for word in words:
        name, equals, value = word.removeprefix("-").removeprefix("-").partition("=")
        name = "--output" if name == "o" else f"--{name}"
        if word == "--":
            rest += [word, *words]
        elif not word.startswith("-") or word == "-" or name in ("--h", "--help"):
            rest.append("--help" if word == "-help" else word)
        elif name not in FLAGS or FLAGS[name].metavar:
            if name in FLAGS and not equals and (value := next(words, "\0")) == "\0":
                raise ValueError(f"{word} needs a value")
            given.append((name, value))
        elif value.lower() in ("false", "0"):
            given = [earlier for earlier in given if earlier[0] != name]
        elif value.lower() in ("", "true", "1") or (
            name == "--verify-diagnostics" and value in ("all", "only-expected")
        ):
            given.append((name, value))
        else:
            raise ValueError(f"{name} takes true or false, got {value!r}")
    return given, rest


def _typed(name: str, value: str) -> tuple[Flag, Any]:
    """A flag's row and value. A pass becomes a pipeline, nested where the pass must be."""
    if name in FLAGS:
        return FLAGS[name], FLAGS[name].type(value)
    if not (re.fullmatch(r"--[A-Za-z][\w.-]*", name, re.ASCII) and _parses(f"any({name[2:]})")):
        if name[2:].startswith(_PASS_PREFIXES):
            raise ValueError(f"these bindings lack the pass '{name[2:]}', or it is misspelled")
        close = difflib.get_close_matches(name, FLAGS, 1, 0.75)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise ValueError(f"unknown flag {name}, and these bindings have no such pass{hint}")
    nested = "{}" if _parses(f"builtin.module({name[2:]})") else "func.func({})"
    call = nested.format(f"{name[2:]}{{{value}}}" if value else name[2:])
    try:
        return FLAGS["--pass-pipeline"], _pipeline(f"builtin.module({call})")
    except ValueError as error:
        raise ValueError(f"bad options for {name}: {error}") from None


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
