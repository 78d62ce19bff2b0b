"""Creating and verifying one StableHLO op, from plain values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.context import context_at, resolve_location
from stablehlo_ext.core.diagnostics import mlir_diagnostics


def emit_op(
    name: str, result_type: ir.Type, operands: Sequence[Value], attributes: Mapping[str, Any]
) -> Value:
    """Emits `stablehlo.NAME` and returns its one result. An invalid op is a ValueError.

    An attribute that is an int becomes an `i64`, and a list of ints an `array<i64>`.
    """
    op = ir.Operation.create(
        f"stablehlo.{name}",
        [result_type],
        list(operands),
        {key: _as_attribute(value) for key, value in attributes.items()},
        loc=resolve_location(None, context_at(None)),
    )
    try:
        op.verify()
    except ir.MLIRError:
        cause = mlir_diagnostics(op)[0].message
        op.erase()
        types = ", ".join(str(value.type) for value in operands)
        raise ValueError(f"cannot {name} {types}: {cause}") from None
    return op.result


def _as_attribute(value: Any) -> Any:
    if isinstance(value, list):
        return ir.DenseI64ArrayAttr.get(value)
    if isinstance(value, int):
        return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)
    return value
