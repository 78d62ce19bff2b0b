"""Pseudo-ops: custom calls that represent an op, and so have no layout, alias or side effect."""

from __future__ import annotations

from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext.attributes.values import TYPED_CONFIG
from stablehlo_ext.core.diagnostics import Diagnostic
from stablehlo_ext.declarations.call import DeclaredCall
from stablehlo_ext.declarations.fields import Rule
from stablehlo_ext.declarations.validation import validate_declaration
from stablehlo_ext.ops.shape_operands import SHAPE_INDICES

# These attributes are valid, but XLA's refiner skips an op that has one of them.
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
        if cls._schema.patterned or cls._schema.sizes:
            validate_declaration(cls, cls._schema)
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
            elif expected := self._unmet_expectation(name):
                found.append(self._report("attribute", f"expects {expected}"))
        return found

    def _unmet_expectation(self, name: str) -> str | None:
        """Returns what the op should have in place of the attribute `name`, if that is wrong."""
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
