"""`stablehlo-ext-opt`: read, verify, transform and print, in the manner of `mlir-opt`."""

from __future__ import annotations

import argparse
import functools
import sys
from collections.abc import Sequence
from typing import Any, BinaryIO

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.context import make_context, make_ir_context
from stablehlo_ext.core.diagnostics import (
    Diagnostic,
    capture,
    error_at,
    has_errors,
    mlir_diagnostics,
    place_of,
)
from stablehlo_ext.core.operations import CUSTOM_CALL, Root, find_ops, target_of
from stablehlo_ext.core.progress import announced
from stablehlo_ext.core.text import harmless
from stablehlo_ext.dynamic import DYNAMIC_OPS
from stablehlo_ext.formats.output import Writer
from stablehlo_ext.rewrites.declared import by_target
from stablehlo_ext.rewrites.weights import weight_bytes
from stablehlo_ext.tools import command, npz, pipelines
from stablehlo_ext.tools.command import Chunk, writing
from stablehlo_ext.tools.opt_flags import COMMAND_LINE, PIPELINE, PROGRAM, TRANSFORMS
from stablehlo_ext.tools.pipelines import MODULE, Pass
from stablehlo_ext.tools.summary import summary
from stablehlo_ext.tools.timing import Timer
from stablehlo_ext.transforms.save import serialize, write_bytecode
from stablehlo_ext.transforms.verify import diagnose_calls

_BY_SIZES = ("--specialize", None)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the tool. Returns 0 when all is good, 1 on errors, and 2 on bad usage."""
    return command.exit_status(PROGRAM, lambda: _run(sys.argv[1:] if argv is None else argv))


def console_main() -> None:
    command.run_as_command(main)


def _run(argv: Sequence[str]) -> int:
    with make_ir_context():  # Making it registers the passes.
        flags = _parse(argv)
        is_binary = flags.emit_bytecode or flags.target_version is not None
        is_binary |= flags.evaluate is not None and flags.output != "-"
        command.check_streams(flags, is_binary=is_binary)
        if flags.version or flags.list_passes:
            text = command.version_text(PROGRAM) if flags.version else pipelines.list_passes()
            return command.say(text)
    flags.arrays = [] if flags.evaluate is None else npz.read_arrays(flags.evaluate)
    flags.timer = Timer()
    new_context = functools.partial(make_context, with_sdy=not flags.like_upstream)
    status = command.process_input(
        PROGRAM, flags, _process, is_binary=is_binary, new_context=new_context
    )
    if flags.mlir_timing:
        print(flags.timer.report(), file=sys.stderr)
    return status


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    """The flags, with `steps`: each pass and transform, as its name and its value."""
    flags = COMMAND_LINE.parse(argv)
    flags.steps, flags.anchors = [], set()
    for flag, value in flags.given:
        if flag is PIPELINE:
            flags.steps += [(step.name, step) for step in value.passes]
            flags.anchors |= {value.anchor} - {"any"}
        elif flag.name in TRANSFORMS and value is not False:
            flags.steps.append((flag.name, value))
        elif flag.name == "--sizes" and flags.specialize is None and _BY_SIZES not in flags.steps:
            flags.steps.append(_BY_SIZES)
    for name in [name for name, size in flags.sizes if dict(flags.sizes)[name] != size]:
        COMMAND_LINE.parser().error(f"--sizes gives {name} two values")
    if flags.anchors - {MODULE} and not flags.no_implicit_module:
        COMMAND_LINE.parser().error(
            f"a pipeline must have the form {MODULE}(...), except with --no-implicit-module"
        )
    return flags


def _process(
    chunk: Chunk, flags: argparse.Namespace, context: ir.Context, found: list[Diagnostic]
) -> Writer | None:
    """The steps stop as soon as `found` has gained an error, and there is then no output."""
    stays_vhlo = flags.like_upstream or any(n.startswith("vhlo-") for n, _ in flags.steps[:1])
    if chunk.content.form == "artifact" and stays_vhlo:
        chunk = chunk._replace(content=chunk.content._replace(form="bytecode"))
    with flags.timer.measuring("Parser"):
        module = chunk.read(context, found, allows_vendors=not flags.like_upstream)
    is_bare = flags.no_implicit_module and _check_single_op(module, chunk, flags)
    if flags.verify_roundtrip:
        _check_round_trip(module)
    # Other calls are checked last, so that a pass that reports on them itself comes first.
    found += _diagnose(module, flags, declared=True if flags.steps else None)
    for name, value in flags.steps:
        if not has_errors(found):
            with flags.timer.measuring(name.lstrip("-")):
                module = _run_step(name, value, module, flags, found)
    if flags.steps and not has_errors(found):
        # The printer and the writers need valid IR.
        found += [] if flags.verify_each else mlir_diagnostics(module.operation)
        found += _diagnose(module, flags, declared=False)
    if has_errors(found):
        if flags.like_upstream and flags.verify_diagnostics and found[-1].location is None:
            # A pass failed silently, and upstream's tool then looks only at the expectations.
            print(f"{PROGRAM}: note: {found.pop().message}", file=sys.stderr)
        return None
    with flags.timer.measuring("Output"):
        return _emit(module, flags, is_bare and len(module.body.operations) == 1)


def _check_single_op(module: ir.Module, chunk: Chunk, flags: argparse.Namespace) -> bool:
    """For `--no-implicit-module`. Tells whether the parser added the module, at line 0."""
    place, ops = place_of(module.operation.location), module.body.operations
    is_added = place is not None and place.line == 0 and place.filename == chunk.source.name
    if is_added and len(ops) != 1:
        raise ValueError(f"--no-implicit-module needs a single top-level op, got {len(ops)}")
    top = ops[0].operation if is_added else module.operation
    for anchor in flags.anchors - {top.name}:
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
            again = ir.Module.parse(saved, context)
        if has_errors(found) or generic(again) != generic(module):
            cause = found[0].message if found else "it reads back as other IR"
            raise ValueError(f"--verify-roundtrip: the module does not survive {form}: {cause}")


def _run_step(
    name: str, value: Any, module: ir.Module, flags: argparse.Namespace, found: list[Diagnostic]
) -> ir.Module:
    if isinstance(value, Pass):
        found += pipelines.run_pass(value, module, flags)
        return module
    if flags.mlir_print_ir_before_all:
        _dump(f"Before {name[2:]}", module, flags)
    module = TRANSFORMS[name](module, value, flags)
    if flags.mlir_print_ir_after_all:
        _dump(f"After {name[2:]}", module, flags)
    return module


def _dump(title: str, module: ir.Module, flags: argparse.Namespace) -> None:
    print(f"// -----// IR Dump {harmless(title)} //----- //", file=sys.stderr, flush=True)
    command.printing(module, flags)(sys.stderr.buffer)
    sys.stderr.buffer.flush()


def _diagnose(
    module: ir.Module, flags: argparse.Namespace, *, declared: bool | None
) -> list[Diagnostic]:
    """Checks the calls that are `declared`, or the others, or all."""
    targets = by_target([*([] if flags.like_upstream else DYNAMIC_OPS), *flags.kernels])
    calls = find_ops(module.operation, {CUSTOM_CALL})
    calls = [call for call in calls if target_of(call) in targets or not flags.like_upstream]
    chosen = [call for call in calls if declared in (None, target_of(call) in targets)]
    return diagnose_calls(chosen, kernels=flags.kernels)


def _emit(module: ir.Module, flags: argparse.Namespace, is_bare: bool) -> Writer:
    if flags.summary:
        return writing(str(summary(module, kernels=flags.kernels, entry=flags.entry)).encode())
    if flags.evaluate is not None:
        return writing(npz.evaluated(module, flags))
    size = weight_bytes(module)
    if flags.target_version is not None:
        with announced("serializing", size):
            return writing(serialize(module, target_version=flags.target_version))

    def write(file: BinaryIO) -> None:
        # Only an op with no parent prints its aliases.
        root: Root = module.body.operations[0].operation.clone(ip=False) if is_bare else module
        with announced(f"writing {flags.output}", size), flags.timer.measuring("Output"):
            if flags.emit_bytecode:
                write_bytecode(root, file)
            else:
                command.printing(root, flags)(file)

    return write
