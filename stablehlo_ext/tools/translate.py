"""`stablehlo-ext-translate`: serialize, deserialize or interpret, as `stablehlo-translate` does."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.context import make_ir_context
from stablehlo_ext.core.diagnostics import Diagnostic, has_errors
from stablehlo_ext.core.text import harmless
from stablehlo_ext.formats.artifacts import check_target_version, is_vhlo, to_artifact
from stablehlo_ext.formats.output import Writer
from stablehlo_ext.rewrites.driver import run_passes
from stablehlo_ext.tools import command
from stablehlo_ext.tools.command import Chunk, writing
from stablehlo_ext.tools.flags import COMMON, CommandLine, Flag, count, engine_flag
from stablehlo_ext.tools.interpret import interpret, read_arguments, save_probes
from stablehlo_ext.transforms.save import without_mhlo

PROGRAM = "stablehlo-ext-translate"

_DESCRIPTION = """\
Writes a StableHLO module as a portable artifact, reads one back, or runs a module and its checks.
Flags take one dash or two."""

_EXAMPLES = f"""\
  {PROGRAM} in.mlir --serialize --target=1.0.0 -o out.bc
  {PROGRAM} out.bc --deserialize
  {PROGRAM} in.mlir --interpret --args='[dense<[1, 2]> : tensor<2xi32>]'
  {PROGRAM} test.mlir --interpret --split-input-file --load=kernels.py --engine=iree"""

# fmt: off
_FLAGS = [
    Flag("--serialize", "write a portable artifact"),
    Flag("--deserialize", "print a portable artifact as StableHLO"),
    Flag("--interpret", "run the module and its checks, and print its results"),
    Flag("--target", "the version to write for; by default, current", "X.Y.Z",
         lambda version: check_target_version(version, "--target"), needs="--serialize"),
    Flag("--strip-debuginfo", "leave locations out of the artifact", needs="--serialize"),
    Flag("--allow-other-dialects", "keep ops that are not StableHLO's", needs="--serialize"),
    Flag("--print-stablehlo-version", "first print the artifact's version", needs="--deserialize"),
    Flag("--args", "the arguments, as '[dense<1> : tensor<2xi32>, ...]'", "LITERALS",
         needs="--interpret"),
    engine_flag(needs="--interpret"),
    Flag("--entry", "the function to run, in place of @main", "NAME", needs="--interpret"),
    Flag("--platform-index", "the platform to run", "N", count, needs="--interpret"),
    Flag("--interpreter-print-dense", "print results as dense literals", needs="--interpret"),
    Flag("--probe-output-dir", "save what interpreter.probe sees", "FOLDER", needs="--interpret"),
    *COMMON,
]
COMMAND_LINE = CommandLine(
    PROGRAM, "(--serialize | --deserialize | --interpret) [FILE] [-o FILE] [FLAG ...]",
    _DESCRIPTION, _EXAMPLES, _FLAGS,
    exclusive=["--serialize", "--deserialize", "--interpret", "--version"],
    needs_one_exclusive=True,
)
# fmt: on


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the tool. Returns 0 when all is good, 1 on errors, and 2 on bad usage."""
    return command.exit_status(PROGRAM, lambda: _run(sys.argv[1:] if argv is None else argv))


def console_main() -> None:
    command.run_as_command(main)


def _run(argv: Sequence[str]) -> int:
    flags = COMMAND_LINE.parse(argv)
    command.check_streams(flags, is_binary=flags.serialize)
    if flags.version:
        return command.say(command.version_text(PROGRAM))
    flags.arrays = read_arguments(flags.args, make_ir_context()) if flags.args else []
    process = _serialize if flags.serialize else _deserialize if flags.deserialize else _interpret
    flags.probes = []
    status = command.process_input(
        PROGRAM, flags, process, is_binary=flags.serialize, separator=b""
    )
    if flags.probe_output_dir is not None:
        save_probes(flags.probe_output_dir, flags.probes)
    return status


def _serialize(
    chunk: Chunk, flags: argparse.Namespace, context: ir.Context, found: list[Diagnostic]
) -> Writer:
    module = without_mhlo(chunk.read(context, found))
    if flags.strip_debuginfo:
        run_passes(module, "strip-debuginfo")
    version = check_target_version(flags.target)
    return writing(to_artifact(module, version, allows_others=flags.allow_other_dialects))


def _read_stablehlo(chunk: Chunk, context: ir.Context, found: list[Diagnostic]) -> ir.Module:
    """VHLO may also come as text, or as plain bytecode."""
    module = chunk.read(context, found)
    if is_vhlo(module):
        current = check_target_version(None)
        run_passes(module, f"vhlo-to-version{{target={current}}},vhlo-legalize-to-stablehlo")
    return module


def _deserialize(
    chunk: Chunk, flags: argparse.Namespace, context: ir.Context, found: list[Diagnostic]
) -> Writer:
    module = _read_stablehlo(chunk, context, found)
    version = chunk.content.version
    heading = f"// Reading portable artifact with StableHLO version: {version}\n"
    if version is None:
        heading = "// Failed parsing StableHLO version from portable artifact\n"
    heading *= flags.print_stablehlo_version
    return lambda file: (
        file.write(harmless(heading).encode()),
        command.printing(module, flags)(file),
    )


def _interpret(
    chunk: Chunk, flags: argparse.Namespace, context: ir.Context, found: list[Diagnostic]
) -> Writer | None:
    printed = interpret(_read_stablehlo(chunk, context, found), flags, found)
    return None if has_errors(found) else writing(printed.encode())


if __name__ == "__main__":
    console_main()
