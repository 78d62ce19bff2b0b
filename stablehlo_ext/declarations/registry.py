"""Finding the declaration for a call's target."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.declarations.call import DeclaredCall
from stablehlo_ext.declarations.targets import targets_of
from stablehlo_ext.types.avals import untuple

Kernels: TypeAlias = Iterable[type[DeclaredCall]]
Declarations: TypeAlias = Mapping[str, type[DeclaredCall]]


def as_declarations(classes: Any, name: str) -> list[type[DeclaredCall]]:
    """Checks that the argument `name` is a sequence of declarations, and returns it as a list."""
    if isinstance(classes, type):
        raise TypeError(f"{name} must be a sequence of classes: write [{classes.__name__}]")
    found = arguments.sequence(classes, name)
    for i, cls in enumerate(found):
        if not (isinstance(cls, type) and issubclass(cls, DeclaredCall)):
            raise arguments.wrong_type(
                f"{name}[{i}]", "a subclass of Kernel or PseudoOpAdaptor", cls
            )
    return found


def by_target(kernels: Kernels) -> dict[str, type[DeclaredCall]]:
    """Returns the declaration for each target. If two share a target, the later one is used."""
    return {
        target: cls for cls in as_declarations(kernels, "kernels") for target in targets_of(cls)
    }


def has_tuple_result(cls: type[DeclaredCall], op: ir.Operation) -> bool:
    """Returns whether `op` packs several results into one tuple, as HLO and older exports do."""
    is_tuple = len(op.results) == 1 and isinstance(op.result.type, ir.TupleType)
    count = len(cls._schema.results) + cls._schema.is_ordered
    return is_tuple and count == len(untuple(op.result.type)) > 1
