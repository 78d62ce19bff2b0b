"""Checking a whole module, or any op in it."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator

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
from stablehlo_ext.declarations.registry import (
    Kernels,
    as_declarations,
    by_target,
    has_tuple_result,
)
from stablehlo_ext.declarations.targets import targets_of
from stablehlo_ext.dynamic import DYNAMIC_OPS
from stablehlo_ext.formats.exports import ModuleLike, is_jax_program
from stablehlo_ext.formats.files import as_module
from stablehlo_ext.kernels import KERNELS
from stablehlo_ext.ops.adaptor import CustomCallAdaptor, call_diagnostics
from stablehlo_ext.ops.symbols import Symbols

_BUILT_IN = by_target(KERNELS)


def diagnose(
    root: Root | ModuleLike, *, adaptors: Kernels = DYNAMIC_OPS, kernels: Kernels = ()
) -> list[Diagnostic]:
    """Returns every error and warning at and below `root`.

    MLIR's verifier comes first. Then each custom call is checked against its declaration in
    `kernels`, or else in `adaptors`. Of any other, the callees and shape operands are checked.
    A call that does not fit its declaration in `KERNELS` gets warnings.
    """
    root = as_module(root) if is_jax_program(root) else root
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
    """Verifies a transform's input, and yields a copy of it with its context entered."""
    module = as_module(module)
    verify(module, kernels=kernels)
    with entered(module.context):
        yield copy_module(module)


def verified(module: ir.Module) -> ir.Module:
    """Runs MLIR's verifier, and returns `module`."""
    raise_on_errors(mlir_diagnostics(module.operation))
    return module


def diagnose_calls(
    calls: Iterable[ir.Operation], adaptors: Kernels = DYNAMIC_OPS, kernels: Kernels = ()
) -> list[Diagnostic]:
    """Checks custom calls as `diagnose` does, without running MLIR's verifier."""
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
        built_in = _BUILT_IN.get(target)
        if built_in and target not in classes and not has_tuple_result(built_in, call):
            # A later JAX may change what it emits, so most of these are only warnings.
            strict = getattr(built_in, "strict_labels", ())
            found += [
                d if d.label in strict else dataclasses.replace(d, severity="warning")
                for d in call_diagnostics(built_in._borrow(call), symbols)
            ]
    return found
