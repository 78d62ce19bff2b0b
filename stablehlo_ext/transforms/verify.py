"""Checking a whole module, or any op in it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import entered, require_dialect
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
from stablehlo_ext.ops.adaptor import CustomCallAdaptor, call_diagnostics
from stablehlo_ext.ops.pseudo_op import PseudoOpAdaptor, required_target
from stablehlo_ext.ops.symbols import Symbols


def diagnose(
    root: Root, *, adaptors: Iterable[type[PseudoOpAdaptor]] = DYNAMIC_OPS
) -> list[Diagnostic]:
    """Every error and warning at and below `root`.

    MLIR's verifier comes first. Then each custom call is held to the rules of the adaptors with
    its target, or else checked for its callees and shape operands.
    """
    op = as_operation(root, "root")
    found = mlir_diagnostics(op) + diagnose_calls(find_ops(op, {CUSTOM_CALL}), adaptors)
    return with_source(found, op)


def verify(root: Root, *, adaptors: Iterable[type[PseudoOpAdaptor]] = DYNAMIC_OPS) -> None:
    """Raises a VerificationError if `diagnose` finds an error. Warnings do not raise."""
    raise_on_errors(diagnose(root, adaptors=adaptors))


@contextlib.contextmanager
def working_copy(module: ir.Module) -> Iterator[ir.Module]:
    """How a transform starts: with a copy of its verified input, and that context entered."""
    require_dialect(arguments.instance(module, ir.Module, "module").context)
    verify(module)
    with entered(module.context):
        yield copy_module(module)


def checked(module: ir.Module) -> ir.Module:
    """How a transform ends."""
    raise_on_errors(mlir_diagnostics(module.operation))
    return module


def diagnose_calls(
    calls: Iterable[ir.Operation], adaptors: Iterable[type[PseudoOpAdaptor]] = DYNAMIC_OPS
) -> list[Diagnostic]:
    by_target: dict[str, list[type[CustomCallAdaptor]]] = {}
    for i, cls in enumerate(dict.fromkeys(arguments.sequence(adaptors, "adaptors"))):
        if not (isinstance(cls, type) and issubclass(cls, PseudoOpAdaptor)):
            raise arguments.wrong_type(f"adaptors[{i}]", "a subclass of PseudoOpAdaptor", cls)
        by_target.setdefault(required_target(cls), []).append(cls)
    symbols, plain = Symbols(), [CustomCallAdaptor]
    adapted = (cls(call) for call in calls for cls in by_target.get(target_of(call), plain))
    return [found for adaptor in adapted for found in call_diagnostics(adaptor, symbols)]
