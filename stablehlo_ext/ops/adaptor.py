"""Reading the arguments of `custom_call` back from an existing op."""

from __future__ import annotations

from typing import Any, Self

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.attributes.values import TYPED_CONFIG, attributes_of, from_attribute
from stablehlo_ext.core.diagnostics import (
    Diagnostic,
    Severity,
    mlir_diagnostics,
    raise_on_errors,
    with_source,
)
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.lifetime import keep_alive, owner_state
from stablehlo_ext.core.operations import CUSTOM_CALL, Op, as_operation, target_of
from stablehlo_ext.ops.custom_call import OWN_ATTRIBUTES
from stablehlo_ext.ops.shape_operands import (
    SHAPE_INDICES,
    shape_operand_error,
    shape_operand_indices,
)
from stablehlo_ext.ops.symbols import Symbols, callee_names


class CustomCallAdaptor:
    """Reads a custom call. Each argument of `custom_call` is a property of the same name.

    The adaptor, and each op and value that it returns, keeps the op's module alive.
    """

    def __init__(self, op: Op | CustomCallAdaptor) -> None:
        operation = as_operation(op, "op")
        if operation.name != CUSTOM_CALL:
            raise TypeError(f"op must be a {CUSTOM_CALL}, got {operation.name}")
        self._op = operation
        self._module_state = owner_state(operation)
        keep_alive(operation, self._module_state)

    @classmethod
    def _borrow(cls, call: ir.Operation) -> Self:
        """Makes an adaptor that does not keep the module alive. A user's `__init__` still runs."""
        if not cls.__init__.__module__.startswith("stablehlo_ext."):
            return cls(call)
        adaptor = cls.__new__(cls)
        adaptor._op, adaptor._module_state = call, None
        return adaptor

    @property
    def operation(self) -> ir.Operation:
        """The custom call."""
        return self._op

    @property
    def results(self) -> list[Value]:
        """The op's results."""
        return list(self.operation.results)

    @property
    def call_target_name(self) -> str:
        """The kernel's name."""
        return target_of(self._op)

    @property
    def result_types(self) -> list[ir.Type]:
        """The type of each result."""
        return list(self._op.results.types)

    @property
    def operands(self) -> list[Value]:
        """The operands, without the shape operands."""
        return [
            keep_alive(value, self._module_state)
            for value in self._without_shapes(self._op.operands)
        ]

    @property
    def result_shapes(self) -> list[Value] | None:
        """The shape operand of each result, if there are any."""
        indices = shape_operand_indices(self._op)
        if indices is None:
            return None
        return [keep_alive(self._op.operands[index], self._module_state) for index in indices]

    @property
    def backend_config(self) -> bytes | dict[str, Any]:
        """An opaque config as bytes, or a typed one as a dict of Python and NumPy values."""
        config = self._attribute(TYPED_CONFIG if self._has_mhlo_config() else "backend_config")
        if isinstance(config, ir.DictAttr):
            return dict(from_attribute(config))
        return config.value_bytes if isinstance(config, ir.StringAttr) else b""

    @property
    def has_side_effect(self) -> bool:
        """Whether the call must run even when its results are unused."""
        flag = self._attribute("has_side_effect")
        return flag is not None and bool(flag.value)

    @property
    def called_computations(self) -> list[str]:
        """The names of the functions that the call refers to."""
        return callee_names(self._op)

    @property
    def api_version(self) -> int:
        """The version of the calling convention."""
        version = self._attribute("api_version")
        return 1 if version is None else int(version.value)

    @property
    def operand_output_aliases(self) -> dict[int | tuple[int, ...], int | tuple[int, ...]]:
        """A map from operands to results. Each is a number, or a path if it is inside a tuple."""
        aliases: dict[int | tuple[int, ...], int | tuple[int, ...]] = {}
        is_single = len(self._op.results) == 1
        for attribute in self._attribute("output_operand_aliases") or ():
            alias = stablehlo.OutputOperandAlias(attribute)
            inner, output = alias.operand_tuple_indices, tuple(alias.output_tuple_indices)
            key = (alias.operand_index, *inner) if inner else alias.operand_index
            if key in aliases:
                raise ValueError(f"operand_output_aliases: operand {key} is aliased more than once")
            in_results = (0, *output) if is_single else output
            aliases[key] = in_results[0] if len(in_results) == 1 else output
        return aliases

    @property
    def operand_layouts(self) -> list[tuple[int, ...]] | None:
        """The minor-to-major order of each of `operands`, if the call has layouts."""
        layouts = self._attribute("operand_layouts")
        return None if layouts is None else self._without_shapes(_vectors(layouts))

    @property
    def result_layouts(self) -> list[tuple[int, ...]] | None:
        """The minor-to-major order of each result, if the call has layouts."""
        layouts = self._attribute("result_layouts")
        return None if layouts is None else _vectors(layouts)

    @property
    def result_tilings(self) -> list[tuple[tuple[int, ...], ...]] | None:
        """The tiles of each result, if the call has tilings."""
        tilings = self._attribute("result_tilings")
        return None if tilings is None else [tuple(_vectors(tiles)) for tiles in tilings]

    @property
    def extra_attributes(self) -> dict[str, Any]:
        """All other attributes, as Python and NumPy values where those exist."""
        known = {*OWN_ATTRIBUTES, SHAPE_INDICES, *[TYPED_CONFIG] * self._has_mhlo_config()}
        return {k: from_attribute(v) for k, v in attributes_of(self._op).items() if k not in known}

    def diagnose(self) -> list[Diagnostic]:
        """Returns every diagnostic for this op, starting with those of MLIR's verifier."""
        found = mlir_diagnostics(self._op) + call_diagnostics(self, Symbols())
        return with_source(found, self._op)

    def verify(self) -> None:
        """Raises a VerificationError if `diagnose` finds an error."""
        raise_on_errors(self.diagnose())

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._op == self._op

    def __hash__(self) -> int:
        return hash(self._op)

    def __repr__(self) -> str:
        inputs = ", ".join(str(value.type) for value in self._op.operands)
        outputs = ", ".join(map(str, self.result_types))
        return (
            f"<{type(self).__name__} @{printable(self.call_target_name)}({inputs}) -> ({outputs})>"
        )

    def _attribute(self, name: str) -> Any:
        return named_attribute(self._op, name)

    def _has_mhlo_config(self) -> bool:
        is_typed = isinstance(self._attribute(TYPED_CONFIG), ir.DictAttr)
        return is_typed and self.api_version == 1 and self._has_empty_config()

    def _has_empty_config(self) -> bool:
        config = self._attribute("backend_config")
        return config is None or (isinstance(config, ir.StringAttr) and not config.value_bytes)

    def _without_shapes(self, items: Any) -> list[Any]:
        skipped = set(shape_operand_indices(self._op) or ())
        return [item for i, item in enumerate(items) if i not in skipped]

    def _report(self, label: str, cause: str, severity: Severity = "error") -> Diagnostic:
        message = f"{printable(self.call_target_name)} ({label}): {cause}"
        return Diagnostic(severity, label, message, self._op.location)

    def _findings(self, symbols: Symbols) -> list[Diagnostic]:
        errors = (symbols.callee_error(self._op, name) for name in self.called_computations)
        causes = [f"in called_computations, {error}" for error in errors if error]
        if error := self._shape_operands_error():
            causes.append(error)
        return [self._report("attribute", cause) for cause in causes]

    def _shape_operands_error(self) -> str | None:
        try:
            shapes = self.result_shapes
        except ValueError as error:
            return str(error)
        expected = None if shapes is None else shape_operand_error(shapes, self.result_types)
        return expected and f"in {SHAPE_INDICES}, expects {expected}"


def _vectors(array: ir.ArrayAttr) -> list[tuple[int, ...]]:
    return [tuple(to_numpy(vector).tolist()) for vector in array]


def call_diagnostics(adaptor: CustomCallAdaptor, symbols: Symbols) -> list[Diagnostic]:
    """Returns the diagnostics of the adaptor's own checks, without running MLIR's verifier."""
    try:
        return adaptor._findings(symbols)
    except (UnicodeDecodeError, RuntimeError) as error:
        if not _bindings.is_encoding_error(error):
            raise
        return [adaptor._report("attribute", "a callee's or an attribute's name is not UTF-8")]
