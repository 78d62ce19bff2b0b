"""The command line of `stablehlo-ext-opt`, where any registered pass is a flag too."""

from __future__ import annotations

import dataclasses
import re
from typing import Literal, NamedTuple

from stablehlo_ext.cli import pipelines
from stablehlo_ext.cli.flags import CommandLine, Options, count, engine_flag, flag, one_of
from stablehlo_ext.cli.pipelines import MODULE, PassStep, Pipeline
from stablehlo_ext.formats.artifacts import check_target_version

PROGRAM = "stablehlo-ext-opt"

_DESCRIPTION = """\
Reads a StableHLO module in any form, verifies it, runs passes and prints it.
Flags take one dash or two. Any registered pass is a flag, --NAME or --NAME='OPTIONS';
passes, --specialize, --decompose and --expand run in the order given."""

_EXAMPLES = f"""\
  {PROGRAM} export.bin                      verify a saved JAX export, and print it
  {PROGRAM} export.bin --summary            list its custom calls and unsupported ops
  {PROGRAM} export.bin --specialize='f32[2,11], i32[3]' -o static.mlir
  {PROGRAM} export.bin --sizes=b=2,v=11,k=3 -o static.mlir
  {PROGRAM} export.bin --decompose --drop-shape-assertions
  {PROGRAM} export.bin --sizes=b=2,v=11,k=3 --decompose --consumer=iree
  {PROGRAM} export.bin --evaluate=inputs.npz --engine=iree -o results.npz
  {PROGRAM} in.mlir --load=kernels.py       check the calls that kernels.py declares
  {PROGRAM} in.mlir --canonicalize --cse --target-version=1.0.0 -o out.bc
  {PROGRAM} test.mlir --split-input-file --verify-diagnostics"""

_PASS_PREFIXES = tuple("stablehlo- chlo- vhlo- hlo- tosa- shape- interpreter- test-".split())


class Transform(NamedTuple):
    """One use of `--specialize`, `--expand` or `--decompose`."""

    name: str  # Without the dashes.
    arg_types: str | None = None


def _parse_sizes(text: str) -> tuple[tuple[str, int | None], ...]:
    items = text.rstrip(", ").split(",")
    matches = [re.fullmatch(r"\s*(\w+)\s*=\s*([0-9]{1,18}|\?)\s*", item) for item in items]
    if not all(matches):
        raise ValueError(f"--sizes takes NAME=SIZE,..., such as b=2,t=16 or b=2,t=?, got {text!r}")
    return tuple((m[1], None if m[2] == "?" else int(m[2])) for m in matches if m)


def _pass_flag(name: str, options: str) -> tuple[str, Pipeline] | None:
    """Reads `--PASS=OPTIONS` as a pipeline of one pass. Returns None if it names no pass."""
    if re.fullmatch(r"--[A-Za-z][\w.-]*", name, re.ASCII) and pipelines.exists(name[2:]):
        try:
            return "--pass-pipeline", pipelines.single_pass(name[2:], options)
        except ValueError as error:
            raise ValueError(f"bad options for {name}: {error}") from None
    if name[2:].startswith(_PASS_PREFIXES):
        raise ValueError(f"these bindings lack the pass '{name[2:]}', or it is misspelled")
    return None


@dataclasses.dataclass(frozen=True)
class OptOptions(Options):
    """The flags of `stablehlo-ext-opt`. `steps` has the passes and transforms among them."""

    # fmt: off
    pass_pipeline: Pipeline | None = flag(  # noqa: RUF009 (`flag` returns a dataclass field.)
        "run a pipeline, such as 'builtin.module(func.func(cse))'", "PIPELINE",
        pipelines.parse_pipeline, short="-p")
    list_passes: bool = flag("print the passes that these bindings have, with their options")
    like_upstream: bool = flag("behave as stablehlo-opt where the two differ")
    specialize: str | None = flag(
        "make shapes static for argument types such as 'f32[2,3], tensor<4xi32>'", "TYPES")
    sizes: tuple[tuple[str, int | None], ...] = flag(
        "fix an export's sizes, as in 'b=2,t=16'; 't=?' leaves t dynamic; repeatable", "SIZES",
        _parse_sizes, repeats=True)
    platform_index: int | None = flag(
        "the platform to keep, in a multi-platform export", "N", count,
        needs="--specialize or --sizes or --decompose or --evaluate or --summary")
    entry: str | None = flag(
        "the entry function, in place of @main", "NAME",
        needs="--specialize or --sizes or --decompose or --evaluate or --summary")
    expand: bool = flag("rewrite top-k into ordinary ops, with shapes left dynamic")
    decompose: bool = flag("rewrite what other compilers lack, with shapes left dynamic")
    keep: tuple[str, ...] = flag(
        "comma-separated targets and ops not to decompose; repeatable", "NAMES",
        lambda names: tuple(names.replace(",", " ").split()), repeats=True)
    consumer: str | None = flag(
        "what to rewrite for: a built-in consumer such as iree, or one from --load", "NAME")
    drop_shape_assertions: bool = flag(
        "also remove @shape_assertion", needs="--expand or --decompose")
    drop_callbacks: bool = flag(
        "also remove host callbacks; their results become NaN or 0", needs="--decompose")
    verify_each: bool = flag(
        "verify after each pass, which is the default", "[=false]",
        one_of("--verify-each", ["true", "false"]), default=True)
    verify_roundtrip: bool = flag("check that the input reads back the same from text and bytecode")
    no_implicit_module: bool = flag("read and print one op, with no module around it")
    mlir_print_ir_before_all: bool = flag("print the IR to stderr before each step")
    mlir_print_ir_after_all: bool = flag("print the IR to stderr after each step")
    mlir_timing: bool = flag("print the time of each step to stderr")
    emit_bytecode: bool = flag("write MLIR bytecode")
    target_version: str | None = flag(
        "write a portable artifact", "X.Y.Z",
        lambda version: check_target_version(version, "--target-version"))
    summary: bool = flag("list the module's contents, and the ops that an engine does not support")
    evaluate: str | None = flag(
        "run the module on these arrays; with -o, save the results as .npz", "INPUTS.npz")
    engine: Literal["interpreter", "xla", "iree"] = engine_flag(needs="--evaluate")
    # fmt: on

    def __post_init__(self) -> None:
        for name, size in self.sizes:
            if dict(self.sizes)[name] != size:
                raise ValueError(f"--sizes gives {name} two values")
        names = {step.name for step in self.steps}
        rewrites = "decompose" in names or any(n.startswith(pipelines.OWN_PREFIX) for n in names)
        if self.keep and not rewrites:
            raise ValueError("--keep needs --decompose, or one of the --sx- passes")
        if self.consumer is not None and not (rewrites or self.summary or "specialize" in names):
            raise ValueError(
                "--consumer needs --decompose, --specialize, --sizes, --summary, "
                "or one of the --sx- passes"
            )
        if self.anchors - {MODULE} and not self.no_implicit_module:
            raise ValueError(
                f"a pipeline must have the form {MODULE}(...), except with --no-implicit-module"
            )

    @property
    def anchors(self) -> set[str]:
        """The names of the ops at which the pipelines start."""
        return {value.anchor for _, value in self.given if isinstance(value, Pipeline)} - {"any"}

    @property
    def steps(self) -> list[PassStep | Transform]:
        """The passes and transforms to run, in the order given."""
        steps: list[PassStep | Transform] = []
        by_sizes = Transform("specialize")
        for name, value in self.given:
            if name == "--pass-pipeline":
                steps += value.passes
            elif name == "--specialize":
                steps.append(Transform("specialize", value))
            elif name == "--sizes" and self.specialize is None and by_sizes not in steps:
                steps.append(by_sizes)
            elif name in ("--expand", "--decompose") and value:
                steps.append(Transform(name[2:]))
        return steps


COMMAND_LINE = CommandLine(
    PROGRAM,
    "[FILE] [-o FILE] [FLAG ...] [--PASS ...]",
    _DESCRIPTION,
    _EXAMPLES,
    OptOptions,
    exclusive=["--emit-bytecode", "--target-version", "--summary", "--evaluate"],
    pass_flag=_pass_flag,
    listed_passes=lambda: {
        f"--{n}": step.description for n, step in pipelines.own_passes().items()
    },
)
