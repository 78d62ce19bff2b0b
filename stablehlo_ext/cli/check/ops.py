"""Reads the check ops of a module, and compares the values that they receive."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.cli.check.syntax import FORMS, TARGET
from stablehlo_ext.core.diagnostics import error_at
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.operations import CUSTOM_CALL, Root, find_ops, target_of
from stablehlo_ext.types.dims import compatible, dims_of
from stablehlo_ext.types.dtypes import element_info

Array = NDArray[Any]

_DEFAULTS = {"tolerance": 1e-4, "max_ulp_difference": 1, "min_ulp_difference": 0, "iteration": 0}
# StableHLO's test data writes its checks as custom calls, with fixed tolerances.
_CALLS: dict[str, dict[str, Any]] = {
    "check.eq": {},
    "check.expect_eq": {},
    "check.expect_almost_eq": {"tolerance": 1e-3},
    "check.expect_close": {"max_ulp_difference": 3},
}
_OPS = {TARGET + name for name in FORMS}
_ALL_ULPS = np.iinfo(np.uint64).max


@dataclasses.dataclass(frozen=True)
class Check:
    """The name, location and attributes of one check op."""

    name: str
    location: ir.Location
    tolerance: float
    max_ulp_difference: int
    min_ulp_difference: int
    iteration: int
    value: ir.Attribute | None = None
    probe_id: str | None = None

    def failure(self, actual: Array, expected: Array) -> str | None:
        """Returns a message about the first difference, or None if the check passes."""
        if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
            got, wanted = (f"{x.dtype}{list(x.shape)}" for x in (actual, expected))
            return f"{self.name} failed: got {got}, expected {wanted}"
        pairs = list(zip(_parts(actual), _parts(expected), strict=True))
        is_float, note = element_info(actual.dtype).kind in "fc", ""
        with np.errstate(all="ignore"):
            if self.name.endswith("close"):
                ulps = np.max([_ulps(a, b) for a, b in pairs], axis=0)
                wrong = (ulps > self.max_ulp_difference) | (ulps < self.min_ulp_difference)
                apart = ulps[wrong.argmax()] if wrong.any() else _ALL_ULPS
                note = f", which are {apart} ULPs apart" * int(apart != _ALL_ULPS)
                note += f"; allowed are {self.min_ulp_difference} to {self.max_ulp_difference} ULPs"
            elif "almost" in self.name or (self.name == "check.eq" and is_float):
                wrong = ~np.all([_is_within(a, b, self.tolerance) for a, b in pairs], axis=0)
                note = f"; the tolerance is {self.tolerance:g}"
            else:
                wrong = np.any([a != b for a, b in pairs], axis=0)
        if not wrong.any():
            return None
        index = tuple(map(int, np.unravel_index(wrong.argmax(), actual.shape)))
        return (
            f"{self.name} failed at index {list(index)}: got {_in_full(actual[index])}, expected "
            f"{_in_full(expected[index])}{note} ({wrong.sum()} of {wrong.size} elements differ)"
        )


def _in_full(number: Any) -> str:
    """Formats `number` in full. ml_dtypes prints six digits, which may hide a difference."""
    is_narrow = element_info(number.dtype).kind == "f" and number.dtype.itemsize < 4
    return str(number.astype(np.float32) if is_narrow else number).lower()


def _parts(array: Array) -> list[Array]:
    flat = array.reshape(-1)
    return [flat.real, flat.imag] if array.dtype.kind == "c" else [flat]


def _is_same(a: Array, b: Array) -> Any:
    return (a == b) | ((a != a) & (b != b))


def _is_within(a: Array, b: Array, tolerance: float) -> Any:
    a, b = a.astype(np.float64), b.astype(np.float64)
    return _is_same(a, b) | (np.isfinite(a) & np.isfinite(b) & (np.abs(a - b) <= tolerance))


def _ulps(a: Array, b: Array) -> Array:
    """Returns the distance in ULPs. The bits of a magnitude are its distance from zero."""
    m, n = (np.abs(x).view(f"u{x.itemsize}").astype(np.uint64) for x in (a, b))
    a, b = a.astype(np.float64), b.astype(np.float64)
    apart = np.where(np.signbit(a) == np.signbit(b), np.maximum(m, n) - np.minimum(m, n), m + n)
    return np.where(_is_same(a, b), 0, np.where(np.isfinite(a) & np.isfinite(b), apart, _ALL_ULPS))


def find_checks(root: Root) -> list[tuple[ir.Operation, Check]]:
    """Returns each `check` dialect op with its Check. Raises VerificationError on a bad one."""
    calls = [(call, target_of(call)) for call in find_ops(root.operation, {CUSTOM_CALL})]
    return [(call, _read_op(call, t)) for call, t in calls if t in _OPS]


def find_check_calls(root: Root) -> list[tuple[ir.Operation, Check]]:
    """Like `find_checks`, for the `@check.*` custom calls of StableHLO's test data."""
    found = []
    for call in find_ops(root.operation, {CUSTOM_CALL}):
        if (name := target_of(call)).startswith("check.expect_") and name not in _CALLS:
            known = ", ".join(f"@{target}" for target in _CALLS)
            raise error_at(call, "check", f"@{printable(name)} is unknown: the calls are {known}")
        if name in _CALLS:
            _check_operands(call, name, 2)
            if [str(t) for t in call.results.types] not in ([], ["tensor<i1>"]):
                raise error_at(call, "check", f"{name} gives no result, or one tensor<i1>")
            found.append((call, Check(name, call.location, **(_DEFAULTS | _CALLS[name]))))  # type: ignore[arg-type]
    return found


def _check_operands(op: ir.Operation, name: str, count: int, *more: ir.Type) -> None:
    types: list[Any] = [*(value.type for value in op.operands), *more]
    got = ", ".join(map(str, types)) or "nothing"
    if len(op.operands) != count or not all(isinstance(type, ir.ShapedType) for type in types):
        raise error_at(op, "check", f"{name} takes {count} tensor{'s' * (count - 1)}, got {got}")
    first, last = types[0], types[-1]
    if first.element_type != last.element_type or not compatible(dims_of(first), dims_of(last)):
        raise error_at(op, "check", f"{name} compares tensors of one type, got {got}")
    is_float = isinstance(first.element_type, (ir.FloatType, ir.ComplexType))
    if ("almost" in name or "close" in name) and not is_float:
        raise error_at(op, "check", f"{name} is for floats and complex numbers, got {first}")


def _read_op(op: ir.Operation, target: str) -> Check:
    form, name = FORMS[target.removeprefix(TARGET)], f"check.{target.removeprefix(TARGET)}"

    def attribute(key: str, cls: Any, what: str) -> Any:
        if not isinstance(found := named_attribute(op, key), cls):
            raise error_at(op, "check", f"{name} needs {what} as its {printable(key)}")
        return found

    fields: dict[str, Any] = dict(_DEFAULTS)
    for key in [key for key in _DEFAULTS if key in op.attributes]:
        kind = (ir.FloatAttr, "a float") if key == "tolerance" else (ir.IntegerAttr, "an integer")
        fields[key] = attribute(key, *kind).value
    literals = []
    if "probe_id" in form:
        text = attribute("probe_id", ir.StringAttr, "a string").value_bytes
        fields["probe_id"] = text.decode(errors="surrogateescape")
    if "dense" in form:
        kinds = (ir.DenseElementsAttr, ir.DenseResourceElementsAttr)
        literals = [attribute("value", kinds, "a dense literal")]
    _check_operands(op, name, 1 + ("%b" in form), *[literal.type for literal in literals])
    if len(op.results):
        raise error_at(op, "check", f"{name} gives no result")
    return Check(name, op.location, value=literals[0] if literals else None, **fields)
