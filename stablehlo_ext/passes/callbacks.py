"""JAX's host callbacks: custom calls to a Python function, which is not part of the module."""

from __future__ import annotations

import re

import numpy as np

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, key_of
from stablehlo_ext.ops.shape_operands import shape_operand_indices
from stablehlo_ext.ops.tuples import pack_tuple
from stablehlo_ext.passes.base import Level, PassOptions, RewritePass
from stablehlo_ext.passes.driver import Rewrites
from stablehlo_ext.tensor.tensor import full
from stablehlo_ext.types.avals import is_token, leaf_types
from stablehlo_ext.types.dims import is_dynamic
from stablehlo_ext.types.dtypes import element_info

_CALLBACK = re.compile(r"@xla_(ffi_)?(partitioned_|buffer_)?python_\w*callback")


def is_callback(key: str) -> bool:
    """Whether `key`, which is an op's name or a call's `@target`, is that of a host callback."""
    return _CALLBACK.fullmatch(key) is not None


def _nan_or_zero(type: ir.Type) -> Value:
    """A scalar for a tensor of `type`: NaN if its element type has one, and otherwise 0."""
    element = element_info(ir.ShapedType(type).element_type)
    has_nan = element.kind in "fc" and np.isnan(np.array(np.nan).astype(element.dtype))
    return full((), np.nan if has_nan else 0, element.dtype).value


def _drop_callback(op: ir.Operation) -> list[Value] | None:
    """Returns None if the call does not say what shape a dynamic result has."""
    shapes = [op.operands[i] for i in shape_operand_indices(op) or ()]
    types = [leaf for result in op.results for leaf in leaf_types(result.type)]
    if any(map(is_dynamic, types)) and len(shapes) != len(types):
        return None
    tokens = [value for value in op.operands if is_token(value.type)]

    def replacement(position: int, type: ir.Type) -> Value:
        if is_token(type):
            return tokens[0] if len(tokens) == 1 else stablehlo.after_all(tokens)
        if is_dynamic(type):
            scalar = _nan_or_zero(type)
            return stablehlo.dynamic_broadcast_in_dim(type, scalar, shapes[position], [])
        return stablehlo.broadcast_in_dim(type, _nan_or_zero(type), [])

    leaves = (replacement(position, type) for position, type in enumerate(types))
    return [pack_tuple([next(leaves) for _ in leaf_types(t)], t) for t in op.results.types]


def _rewrites(module: ir.Module, options: PassOptions) -> Rewrites:
    targets = map(key_of, find_ops(module.operation, {CUSTOM_CALL}))
    return dict.fromkeys(filter(is_callback, targets), _drop_callback)


DROP_CALLBACKS = RewritePass(
    "drop-callbacks",
    "Removes host callbacks. Their results become NaN, or 0 in a type without NaN.",
    _rewrites,
    Level.CONSUMER,
)
