"""Custom calls that stand for an op of their own, and carry nothing else."""

from __future__ import annotations

from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext.attributes.values import TYPED_CONFIG
from stablehlo_ext.core.diagnostics import Diagnostic
from stablehlo_ext.ops.declarations import Rule
from stablehlo_ext.ops.declared import DeclaredCall
from stablehlo_ext.ops.sizes import SHAPE_INDICES

# Valid, but XLA's refiner leaves an op that has one of them in place.
ANNOTATIONS = frozenset({"mhlo.frontend_attributes", "mhlo.sharding", "sdy.sharding"})


class PseudoOpAdaptor(DeclaredCall):
    """A custom call with named operands and results, and rules of its own.

    A subclass sets `target`, declares `Operand`, `Operands`, `Result`, `Results` and `Callee`
    attributes in the op's order, and adds `@constraint` methods. It lists in
    `allowed_attributes` what the op may carry beyond a custom call's defaults. For a call with a
    config, layouts or aliases, subclass `Kernel`.
    """

    _attribute_rule = Rule(
        "attribute", "no side effect, config, layout, alias or unknown attribute"
    )

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls._schema.patterned:
            cls._schema.check()
        if cls._schema.attrs:
            cls.allowed_attributes = tuple(dict.fromkeys([*cls.allowed_attributes, TYPED_CONFIG]))

    def _attribute_findings(self) -> list[Diagnostic]:
        found = []
        for name in _bindings.attribute_names(self._op):
            if name in ("call_target_name", SHAPE_INDICES) or name in self.allowed_attributes:
                continue
            if name in ANNOTATIONS:
                cause = f"XLA's refiner skips an op with {name}, so JAX cannot call this module"
                found.append(self._report("attribute", cause, "warning"))
            elif fault := self._attribute_fault(name):
                found.append(self._report("attribute", f"expects {fault}"))
        return found

    def _attribute_fault(self, name: str) -> str | None:
        if name == "api_version":
            version = self.api_version
            return None if version in (1, 2) else f"api_version 1 or 2, got {version}"
        if name == "backend_config":
            return None if self._has_empty_config() else "an empty backend_config"
        if name == "has_side_effect":
            return "no side effect (has_side_effect)" if self.has_side_effect else None
        if name == "called_computations" and self._schema.callees:
            return None
        if name in ("called_computations", "output_operand_aliases"):
            return f"no {name}" if len(self._attribute(name)) else None
        return f"no attribute named {name}"
