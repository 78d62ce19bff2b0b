"""`stablehlo-ext-translate`: serialize, deserialize or interpret, as `stablehlo-translate` does."""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Sequence

from stablehlo_ext._bindings import ir
from stablehlo_ext.cli import command
from stablehlo_ext.cli.command import Chunk
from stablehlo_ext.cli.flags import CommandLine, Options, count, engine_flag, flag
from stablehlo_ext.cli.loading import load_declarations
from stablehlo_ext.core.context import make_ir_context
from stablehlo_ext.core.diagnostics import Diagnostic, has_errors
from stablehlo_ext.core.escaping import escape_controls
from stablehlo_ext.formats.artifacts import check_target_version, is_vhlo, to_artifact
from stablehlo_ext.formats.output import Writer, writing
from stablehlo_ext.passes.upstream import run_mlir_passes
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
@dataclasses.dataclass(frozen=True)
class TranslateOptions(Options):
    """The flags of `stablehlo-ext-translate`."""

    serialize: bool = flag("write a portable artifact")
    deserialize: bool = flag("print a portable artifact as StableHLO")
    interpret: bool = flag("run the module and its checks, and print its results")
    target: str | None = flag(
        "the StableHLO version to write; by default, the current one", "X.Y.Z",
        lambda version: check_target_version(version, "--target"), needs="--serialize")
    strip_debuginfo: bool = flag("leave locations out of the artifact", needs="--serialize")
    allow_other_dialects: bool = flag("keep ops that are not StableHLO's", needs="--serialize")
    print_stablehlo_version: bool = flag(
        "first print the artifact's version", needs="--deserialize")
    args: str | None = flag(
        "the arguments, as '[dense<1> : tensor<2xi32>, ...]'", "LITERALS", needs="--interpret")
    engine: str = engine_flag(needs="--interpret")
    entry: str | None = flag("the function to run, in place of @main", "NAME", needs="--interpret")
    platform_index: int | None = flag("the platform to run", "N", count, needs="--interpret")
    interpreter_print_dense: bool = flag("print results as dense literals", needs="--interpret")
    probe_output_dir: str | None = flag(
        "save the operand of each interpreter.probe here", "FOLDER", needs="--interpret")


COMMAND_LINE = CommandLine(
    PROGRAM, "(--serialize | --deserialize | --interpret) [FILE] [-o FILE] [FLAG ...]",
    _DESCRIPTION, _EXAMPLES, TranslateOptions,
    exclusive=["--serialize", "--deserialize", "--interpret", "--version"],
    needs_one_exclusive=True,
)
# fmt: on


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the tool. Returns 0 on success, 1 on errors, and 2 on bad usage."""
    return command.exit_status(PROGRAM, lambda: _run(sys.argv[1:] if argv is None else argv))


def console_main() -> None:
    command.run_as_command(main)


def _run(argv: Sequence[str]) -> int:
    options = COMMAND_LINE.parse(argv)
    command.check_streams(options, is_binary=options.serialize)
    if options.version:
        return command.print_text(command.version_text(PROGRAM))
    if options.interpret:
        return _interpret(options)
    load_declarations(options.load)  # They are not used here, but a bad file is still an error.
    process = functools.partial(_serialize if options.serialize else _deserialize, options)
    return command.process_input(
        PROGRAM, options, process, is_binary=options.serialize, separator=b""
    )


def _serialize(
    options: TranslateOptions, chunk: Chunk, context: ir.Context, found: list[Diagnostic]
) -> Writer:
    module = without_mhlo(chunk.read(context, found))
    if options.strip_debuginfo:
        run_mlir_passes(module, "strip-debuginfo")
    version = check_target_version(options.target)
    return writing(to_artifact(module, version, allows_others=options.allow_other_dialects))


def _read_stablehlo(chunk: Chunk, context: ir.Context, found: list[Diagnostic]) -> ir.Module:
    """Reads the chunk. VHLO that came as text or ordinary bytecode is converted to StableHLO."""
    module = chunk.read(context, found)
    if is_vhlo(module):
        current = check_target_version(None)
        run_mlir_passes(module, f"vhlo-to-version{{target={current}}},vhlo-legalize-to-stablehlo")
    return module


def _deserialize(
    options: TranslateOptions, chunk: Chunk, context: ir.Context, found: list[Diagnostic]
) -> Writer:
    module = _read_stablehlo(chunk, context, found)
    version = chunk.content.version
    heading = f"// Reading portable artifact with StableHLO version: {version}\n"
    if version is None:
        heading = "// Failed parsing StableHLO version from portable artifact\n"
    heading *= options.print_stablehlo_version
    return lambda file: (
        file.write(escape_controls(heading).encode()),
        command.printer(module, options)(file),
    )


def _interpret(options: TranslateOptions) -> int:
    from stablehlo_ext.cli.check.interpret import Interpreter, read_arguments

    interpreter = Interpreter(
        arguments=read_arguments(options.args, make_ir_context()) if options.args else [],
        kernels=load_declarations(options.load),
        engine=options.engine,
        entry=options.entry,
        platform_index=options.platform_index,
        prints_dense=options.interpreter_print_dense,
    )

    def process(chunk: Chunk, context: ir.Context, found: list[Diagnostic]) -> Writer | None:
        printed = interpreter.run(_read_stablehlo(chunk, context, found), found)
        return None if has_errors(found) else writing(printed.encode())

    status = command.process_input(PROGRAM, options, process, is_binary=False, separator=b"")
    if options.probe_output_dir is not None:
        interpreter.save_probes(options.probe_output_dir)
    return status


if __name__ == "__main__":
    console_main()
