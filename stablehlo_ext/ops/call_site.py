"""What `custom_call` has already checked and built in a context, and where it builds now."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.cache import context_cache
from stablehlo_ext.core.context import require_dialect, resolve_insertion_point
from stablehlo_ext.core.diagnostics import mlir_diagnostics
from stablehlo_ext.core.lifetime import owning_module
from stablehlo_ext.core.operations import CUSTOM_CALL, as_values
from stablehlo_ext.types.avals import as_types

# Exact classes, because `isinstance` is slow on those of the bindings.
_SEQUENCES = frozenset({list, tuple})
_VALUES = frozenset({ir.Value, ir.OpResult, ir.BlockArgument})


class Site:
    def __init__(self, context: ir.Context) -> None:
        require_dialect(context)
        self.context = context
        self.ip: ir.InsertionPoint | None = None
        self.module: Callable[[], ir.Module | None] = _no_module
        self._defaults: dict[str | bytes, dict[str, ir.Attribute]] = {}
        self._carried: set[ir.Type] = set()

    def move_to(self, ip: ir.InsertionPoint) -> None:
        module = owning_module(ip.block.owner.operation)
        self.ip, self.module = ip, _no_module if module is None else weakref.ref(module)

    def checked(
        self, operands: Any, result_types: Any
    ) -> tuple[Sequence[Value], Sequence[ir.Type]]:
        """Values and types of this context that a custom call can carry.

        A type is checked once. One of another context equals none that has passed.
        """
        carried = self._carried
        if type(operands) in _SEQUENCES and type(result_types) in _SEQUENCES:
            for value in operands:
                if type(value) not in _VALUES or value.type not in carried:
                    break
            else:
                try:
                    if carried.issuperset(result_types):
                        return operands, result_types
                except TypeError:  # An array as an aval, which has no hash.
                    pass
        values = as_values(operands, "operands", self.context)
        types = as_types(result_types, self.context, "result_types")
        self._admit([value.type for value in values], "operands")
        self._admit(types, "result_types")
        return values, types

    def _admit(self, types: Sequence[ir.Type], name: str) -> None:
        for i, type in enumerate(types):
            if type not in self._carried:
                # MLIR's verifier decides, on an op that is never inserted.
                location, attributes = ir.Location.unknown(self.context), self.defaults("probe")
                probe = ir.Operation.create(
                    CUSTOM_CALL, [type], [], attributes, loc=location, ip=False
                )
                if mlir_diagnostics(probe):
                    raise TypeError(
                        f"{name}[{i}] must be a tensor, token or tuple of StableHLO, got {type}"
                    )
                self._carried.add(type)

    def defaults(self, target: object) -> dict[str, ir.Attribute]:
        """The attributes of a call to `target` with no options. The caller must not change them."""
        name = target if type(target) is str else arguments.text_bytes(target, "call_target_name")
        attributes = self._defaults.get(name)
        if attributes is None:
            if not name:
                raise ValueError("call_target_name must not be empty")
            spelled = arguments.text_bytes(name, "call_target_name")
            attributes = self._defaults[name] = {
                "call_target_name": ir.StringAttr.get(spelled, self.context),
                "backend_config": ir.StringAttr.get("", self.context),
                "api_version": api_version_attribute(2, self.context),
            }
        return attributes


def site_at(ip: ir.InsertionPoint | None) -> Site:
    place = resolve_insertion_point(ip)
    # Entering an insertion point enters its context too.
    context: Any = ir.Context.current if ip is None else ip.block.owner.context
    cache = context_cache(context)
    site: Site | None = cache.get(Site)
    if site is None:
        site = cache[Site] = Site(context)
    if site.ip is not place:
        site.move_to(place)
    return site


def api_version_attribute(version: int, context: ir.Context) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(32, context), version)


def _no_module() -> None:
    return None
