"""`stablehlo-ext-opt`: read, verify, transform and print, in the manner of `mlir-opt`."""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

from numpy.typing import NDArray

from stablehlo_ext._bindings import ir
from stablehlo_ext.cli import command, npz, pipelines
from stablehlo_ext.cli.command import Chunk
from stablehlo_ext.cli.loading import load_files
from stablehlo_ext.cli.opt_flags import COMMAND_LINE, PROGRAM, OptOptions
from stablehlo_ext.cli.pipelines import PassStep
from stablehlo_ext.cli.steps import OwnSteps, run_pass
from stablehlo_ext.cli.timing import Timer
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.context import make_context, make_ir_context
from stablehlo_ext.core.diagnostics import (
    Diagnostic,
    capture,
    error_at,
    file_line_col,
    has_errors,
    mlir_diagnostics,
)
from stablehlo_ext.core.operations import CUSTOM_CALL, Root, find_ops, target_of
from stablehlo_ext.core.progress import show_progress
from stablehlo_ext.declarations.call import DeclaredCall
from stablehlo_ext.declarations.registry import by_target
from stablehlo_ext.dynamic import DYNAMIC_OPS
from stablehlo_ext.formats.output import Writer, write_bytecode, writing
from stablehlo_ext.passes.constants import weight_bytes
from stablehlo_ext.transforms.save import serialize
from stablehlo_ext.transforms.verify import diagnose_calls

if TYPE_CHECKING:
    from stablehlo_ext.consumers.consumer import Consumer


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the tool. Returns 0 on success, 1 on errors, and 2 on bad usage."""
    return command.exit_status(PROGRAM, lambda: _run(sys.argv[1:] if argv is None else argv))


def console_main() -> None:
    command.run_as_command(main)


def _run(argv: Sequence[str]) -> int:
    with make_ir_context():  # Making a context registers the passes.
        options = COMMAND_LINE.parse(argv)
        is_binary = options.emit_bytecode or options.target_version is not None
        is_binary |= options.evaluate is not None and options.output != "-"
        command.check_streams(options, is_binary=is_binary)
        if options.version or options.list_passes:
            text = command.version_text(PROGRAM) if options.version else pipelines.list_passes()
            return command.print_text(text)
    arrays = [] if options.evaluate is None else npz.read_arrays(options.evaluate)
    loaded = load_files(options.load)
    consumer = None if options.consumer is None else loaded.consumer(options.consumer)
    tool = _Tool(options, arrays, Timer(), loaded.kernels, consumer)
    new_context = functools.partial(make_context, with_sdy=not options.like_upstream)
    status = command.process_input(
        PROGRAM, options, tool.process, is_binary=is_binary, new_context=new_context
    )
    if options.mlir_timing:
        print(tool.timer.report(), file=sys.stderr)
    return status


@dataclasses.dataclass(frozen=True)
class _Tool:
    """The options of one run, and what all chunks of its input share."""

    options: OptOptions
    arrays: list[NDArray[Any]]
    timer: Timer
    kernels: list[type[DeclaredCall]]
    consumer: Consumer | None

    def process(self, chunk: Chunk, context: ir.Context, found: list[Diagnostic]) -> Writer | None:
        """Runs the steps on one chunk. At the first error in `found`, stops and returns None."""
        options, steps = self.options, self.options.steps
        stays_vhlo = options.like_upstream or (steps and steps[0].name.startswith("vhlo-"))
        if chunk.content.form == "artifact" and stays_vhlo:
            chunk = chunk._replace(content=chunk.content._replace(form="bytecode"))
        with self.timer.measuring("Parser"):
            module = chunk.read(context, found, allows_vendors=not options.like_upstream)
        is_implicit = options.no_implicit_module and _check_single_op(module, chunk, options)
        if options.verify_roundtrip:
            _check_round_trip(module)
        # Undeclared calls are checked after the steps, so that a pass's own errors come first.
        found += self._diagnose_calls(module, declared=True if steps else None)
        for step in steps:
            if has_errors(found):
                break
            if isinstance(step, PassStep) and not step.name.startswith(pipelines.OWN_PREFIX):
                with self.timer.measuring(step.name):
                    found += run_pass(step, module, options)
            else:
                module = OwnSteps(options, self.timer, self.kernels, self.consumer).run(
                    step, module
                )
            if step.name in ("specialize", "decompose"):  # The module has one platform from here.
                options = dataclasses.replace(options, platform_index=None)
        if steps and not has_errors(found):
            # The printer and the writers need valid IR.
            found += [] if options.verify_each else mlir_diagnostics(module.operation)
            found += self._diagnose_calls(module, declared=False)
        if has_errors(found):
            if options.like_upstream and options.verify_diagnostics and found[-1].location is None:
                # A pass failed silently. Upstream's tool then checks only the expectations.
                print(f"{PROGRAM}: note: {found.pop().message}", file=sys.stderr)
            return None
        with self.timer.measuring("Output"):
            return self._emit(module, options, is_implicit and len(module.body.operations) == 1)

    def _diagnose_calls(self, module: ir.Module, *, declared: bool | None) -> list[Diagnostic]:
        """Checks the declared custom calls (True), the undeclared ones (False), or all (None)."""
        like_upstream = self.options.like_upstream
        targets = by_target([*([] if like_upstream else DYNAMIC_OPS), *self.kernels])
        calls = find_ops(module.operation, {CUSTOM_CALL})
        calls = [call for call in calls if target_of(call) in targets or not like_upstream]
        chosen = [call for call in calls if declared in (None, target_of(call) in targets)]
        return diagnose_calls(chosen, kernels=self.kernels)

    def _emit(self, module: ir.Module, options: OptOptions, omits_module: bool) -> Writer:
        """Returns a writer of the output that `options` ask for."""
        if options.summary:
            from stablehlo_ext.reports.summary import summary

            found = summary(
                module,
                consumer=self.consumer,
                kernels=self.kernels,
                platform_index=options.platform_index,
                entry=options.entry,
            )
            return writing(str(found).encode())
        if options.evaluate is not None:
            return writing(npz.evaluate_to_bytes(module, self.arrays, options, self.kernels))
        size = weight_bytes(module)
        if options.target_version is not None:
            with show_progress("serializing", size):
                return writing(serialize(module, target_version=options.target_version))

        def write(file: BinaryIO) -> None:
            root: Root = module
            if omits_module:  # Only an op with no parent prints its aliases.
                root = module.body.operations[0].operation.clone(ip=False)
            with show_progress(f"writing {options.output}", size), self.timer.measuring("Output"):
                if options.emit_bytecode:
                    write_bytecode(root, file)
                else:
                    command.printer(root, options)(file)

        return write


def _check_single_op(module: ir.Module, chunk: Chunk, options: OptOptions) -> bool:
    """Checks the input for `--no-implicit-module`. Returns whether the parser added the module."""
    loc, ops = file_line_col(module.operation.location), module.body.operations
    is_added = loc is not None and loc.line == 0 and loc.filename == chunk.source.name
    if is_added and len(ops) != 1:
        raise ValueError(f"--no-implicit-module needs a single top-level op, got {len(ops)}")
    top = ops[0].operation if is_added else module.operation
    for anchor in options.anchors - {top.name}:
        raise error_at(top, "opt", f"a pipeline for {anchor} cannot run on {top.name}")
    return is_added


def _check_round_trip(module: ir.Module) -> None:
    def generic(module: ir.Module) -> str:
        return str(module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True))

    text: Any = module.operation.get_asm(enable_debug_info=True, binary=True)
    for form, saved in (("text", text), ("bytecode", to_bytecode(module.operation))):
        context = make_context(with_sdy=module.context.is_registered_operation("sdy.mesh"))
        context.allow_unregistered_dialects = True
        with capture(context) as found:
            reparsed = ir.Module.parse(saved, context)
        if has_errors(found) or generic(reparsed) != generic(module):
            cause = found[0].message if found else "it reads back as other IR"
            raise ValueError(f"--verify-roundtrip: the module does not survive {form}: {cause}")
