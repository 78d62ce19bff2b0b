"""`stablehlo-ext-opt`: read, verify, transform and print, in the manner of `mlir-opt`."""

from __future__ import annotations

import argparse
import copy
import functools
import sys
from collections.abc import Sequence
from typing import BinaryIO

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.context import make_ir_context
from stablehlo_ext.core.diagnostics import Diagnostic, has_errors, quote_source
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, target_of
from stablehlo_ext.core.progress import announced
from stablehlo_ext.dynamic import DYNAMIC_OPS
from stablehlo_ext.formats.output import Writer, write_output
from stablehlo_ext.rewrites.declared import by_target
from stablehlo_ext.rewrites.weights import weight_bytes
from stablehlo_ext.tools import command, npz
from stablehlo_ext.tools.command import Chunk, writing
from stablehlo_ext.tools.expected import check_expectations
from stablehlo_ext.tools.flags import PROGRAM, parse_flags, version_text
from stablehlo_ext.tools.loading import load_declarations
from stablehlo_ext.tools.pipelines import run_pipeline, steps_of
from stablehlo_ext.tools.summary import summarize
from stablehlo_ext.transforms.save import print_module, serialize, write_bytecode
from stablehlo_ext.transforms.verify import diagnose_calls


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the tool. Returns 0 when all is good, 1 on errors, and 2 on bad usage."""
    return command.exit_status(PROGRAM, lambda: _run(sys.argv[1:] if argv is None else argv))


def console_main() -> None:
    command.run_as_command(main)


def _run(argv: Sequence[str]) -> int:
    context = make_ir_context()
    flags = parse_flags(argv, context)
    is_binary = flags.emit_bytecode or flags.target_version is not None
    is_binary |= flags.evaluate is not None and flags.output != "-"
    command.check_streams(flags.input, flags.output, is_binary=is_binary)
    if flags.version:
        write_output("-", writing(version_text().encode()))
        return 0
    flags.kernels = [cls for path in flags.load for cls in load_declarations(path)]
    flags.arrays = [] if flags.evaluate is None else npz.read_arrays(flags.evaluate)
    chunks = command.read_chunks(PROGRAM, flags.input, split=flags.split_input_file)
    process = functools.partial(_process, flags)
    return command.process_chunks(chunks, process, context, flags.output, is_binary=is_binary)


def _process(
    flags: argparse.Namespace, chunk: Chunk, context: ir.Context
) -> tuple[Writer | None, list[Diagnostic]]:
    """A chunk's output, of which there is none after an error, and what is to be reported."""
    context.allow_unregistered_dialects = flags.allow_unregistered_dialect
    flags, output, found = copy.copy(flags), None, list[Diagnostic]()
    try:
        module = _transform(chunk, flags, context, found)
        if not has_errors(found):
            output = _emit(module, flags)
    except ValueError as error:
        found += command.as_diagnostics(error, chunk.source, context)
    found = quote_source(found, chunk.source)
    if flags.verify_diagnostics:
        found = check_expectations(found, chunk.source, context, only_expected=flags.only_expected)
    return output, found


def _transform(
    chunk: Chunk, flags: argparse.Namespace, context: ir.Context, found: list[Diagnostic]
) -> ir.Module:
    """The module after the steps, which stop as soon as `found` has gained an error."""
    first = [step for kind, value in flags.steps[:1] if kind is None for step in steps_of(value)]
    if chunk.content.form == "artifact" and first and first[0].startswith("vhlo-"):
        chunk = chunk._replace(content=chunk.content._replace(form="bytecode"))
    module, warnings = chunk.read(context)
    found += warnings
    # Other calls are checked last, so that a pass that reports on them itself comes first.
    found += _diagnose(module, flags, declared=True if flags.steps else None)
    for transform, value in flags.steps:
        if has_errors(found):
            break
        if transform is None:
            found += run_pipeline(value, module)
        else:
            module = transform(module, value, flags)
    if flags.steps and not has_errors(found):
        found += _diagnose(module, flags, declared=False)
    return module


def _diagnose(
    module: ir.Module, flags: argparse.Namespace, *, declared: bool | None
) -> list[Diagnostic]:
    targets = by_target([*DYNAMIC_OPS, *flags.kernels])
    calls = find_ops(module.operation, {CUSTOM_CALL})
    chosen = [call for call in calls if declared in (None, target_of(call) in targets)]
    return diagnose_calls(chosen, kernels=flags.kernels)


def _emit(module: ir.Module, flags: argparse.Namespace) -> Writer:
    if flags.summary:
        return writing(summarize(module, flags.kernels, flags.entry).encode())
    if flags.evaluate is not None:
        return writing(npz.evaluated(module, flags))
    size = weight_bytes(module)
    if flags.target_version is not None:
        with announced("serializing", size):
            return writing(serialize(module, target_version=flags.target_version))

    def write(file: BinaryIO) -> None:
        with announced(f"writing {flags.output}", size):
            if flags.emit_bytecode:
                write_bytecode(module, file)
            else:
                print_module(
                    module,
                    file,
                    large_elements_limit=flags.mlir_elide_elementsattrs_if_larger,
                    enable_debug_info=flags.mlir_print_debuginfo,
                    print_generic_op_form=flags.mlir_print_op_generic,
                    use_local_scope=flags.mlir_print_local_scope,
                )

    return write
