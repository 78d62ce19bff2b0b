"""Checking a whole module, or any op in it."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Container, Iterable, Iterator

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.diagnostics import (
    Diagnostic,
    mlir_diagnostics,
    raise_on_errors,
    with_source,
)
from stablehlo_ext.core.operations import (
    CUSTOM_CALL,
    Root,
    as_operation,
    copy_module,
    find_ops,
    target_of,
)
from stablehlo_ext.dynamic import DYNAMIC_OPS
from stablehlo_ext.dynamic.approx_top_k import has_usable_recall
from stablehlo_ext.formats.exports import ModuleLike, is_staged
from stablehlo_ext.formats.files import as_module
from stablehlo_ext.kernels import KERNELS
from stablehlo_ext.ops.adaptor import CustomCallAdaptor, call_diagnostics
from stablehlo_ext.ops.schema import targets_of
from stablehlo_ext.ops.symbols import Symbols
from stablehlo_ext.rewrites.declared import Kernels, as_declarations, by_target, has_tuple_result
from stablehlo_ext.rewrites.producers import convert_to_stablehlo

_BUILT_IN = by_target(KERNELS)


def diagnose(
    root: Root | ModuleLike, *, adaptors: Kernels = DYNAMIC_OPS, kernels: Kernels = ()
) -> list[Diagnostic]:
    """Every error and warning at and below `root`.

    MLIR's verifier comes first. Then each custom call is held to the declaration for its target in
    `kernels`, or else to those in `adaptors`, or else checked for its callees and shape operands.
    A call that does not fit its declaration in `KERNELS` gets warnings.
    """
    root = as_module(root) if is_staged(root) else root
    op = as_operation(root, "root")
    found = mlir_diagnostics(op) + diagnose_calls(find_ops(op, {CUSTOM_CALL}), adaptors, kernels)
    return with_source(found, op)


def verify(
    root: Root | ModuleLike, *, adaptors: Kernels = DYNAMIC_OPS, kernels: Kernels = ()
) -> None:
    """Raises a VerificationError if `diagnose` finds an error. Warnings do not raise."""
    raise_on_errors(diagnose(root, adaptors=adaptors, kernels=kernels))


@contextlib.contextmanager
def working_copy(module: ModuleLike, kernels: Kernels = ()) -> Iterator[ir.Module]:
    """How a transform starts: with a copy of its verified input, and that context entered."""
    module = as_module(module)
    verify(module, kernels=kernels)
    with entered(module.context):
        yield copy_module(module)


def in_stablehlo(
    module: ir.Module, kernels: Kernels, keep: Container[str] = ()
) -> list[ir.Operation]:
    """Converts other producers' ops, and gives those that stay."""
    was_changed, left = convert_to_stablehlo(module, keep)
    if was_changed:  # MHLO's custom calls have only now become StableHLO's.
        verify(module, kernels=kernels)
    return left


def checked(module: ir.Module) -> ir.Module:
    """How a transform ends."""
    raise_on_errors(mlir_diagnostics(module.operation))
    return module


def diagnose_calls(
    calls: Iterable[ir.Operation], adaptors: Kernels = DYNAMIC_OPS, kernels: Kernels = ()
) -> list[Diagnostic]:
    classes: dict[str, list[type[CustomCallAdaptor]]] = {}
    for cls in dict.fromkeys(as_declarations(adaptors, "adaptors")):
        for target in targets_of(cls):
            classes.setdefault(target, []).append(cls)
    classes |= {target: [cls] for target, cls in by_target(kernels).items()}
    symbols, found = Symbols(), list[Diagnostic]()
    for call in calls:
        target = target_of(call)
        for adaptor in classes.get(target, [CustomCallAdaptor]):
            found += call_diagnostics(adaptor._borrow(call), symbols)
        if target == "ApproxTopK" and not has_usable_recall(call):
            cause = "expects recall_target to be an f32 in the backend_config, if present"
            found.append(CustomCallAdaptor._borrow(call)._report("attribute", cause))
        built_in = _BUILT_IN.get(target)
        if built_in and target not in classes and not has_tuple_result(built_in, call):
            # Only warnings, since a later JAX may change what it emits.
            misfits = call_diagnostics(built_in._borrow(call), symbols)
            found += [dataclasses.replace(d, severity="warning") for d in misfits]
    return found
