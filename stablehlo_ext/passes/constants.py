"""A model's large constants, which are dense literals or resources."""

from __future__ import annotations

import contextlib
import hashlib
import math

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import MAX_SIZES, make_dense, named_attribute, to_numpy
from stablehlo_ext.core.diagnostics import error_at
from stablehlo_ext.core.operations import copy_module, find_ops
from stablehlo_ext.types.dtypes import element_info

CONSTANT = "stablehlo.constant"
DIGEST = "stablehlo_ext.digest"
_CONSTANTS = (CONSTANT, "mhlo.constant", "arith.constant")
_MAX_SHOWN = 100  # MLIR prints a longer literal in hex.


def is_dense(constant: ir.Operation) -> bool:
    """Whether a constant holds a literal, and not a resource."""
    try:
        ir.DenseElementsAttr(constant.attributes["value"])
    except TypeError:  # The bindings cannot wrap a complex literal.
        pass
    except ValueError:
        return False
    return True


def is_large(constant: ir.Operation) -> bool:
    """Whether it is too large to be a list of sizes."""
    return math.prod(ir.ShapedType(constant.result.type).shape) > MAX_SIZES


def read_resource(constant: ir.Operation) -> None:
    """Replaces a constant's `dense_resource` with a literal, as no engine reads one correctly."""
    if not is_dense(constant):
        try:
            array = to_numpy(constant.attributes["value"])
            constant.attributes["value"] = make_dense(array, None, constant.context)
        except (ValueError, TypeError) as error:
            raise error_at(constant, "weights", f"cannot read this {CONSTANT}: {error}") from None


def bytes_of(type: ir.Type) -> int:
    """The bytes that a static tensor takes, where a narrower element takes a whole byte."""
    if not isinstance(type, ir.RankedTensorType) or not type.has_static_shape:
        return 0
    try:
        return math.prod(type.shape) * element_info(type.element_type).dtype.itemsize
    except TypeError:
        return math.prod(type.shape)


def weight_bytes(module: ir.Module) -> int:
    return sum(bytes_of(op.result.type) for op in find_ops(module.operation, _CONSTANTS))


def without_weights(module: ir.Module, *, with_digests: bool = False) -> ir.Module:
    """Returns a copy whose large constants are zeros, optionally with a digest of the original."""
    copy = copy_module(module)
    for op in find_ops(copy.operation, _CONSTANTS):
        value = named_attribute(op, "value")
        type = getattr(value, "type", None)
        if not isinstance(type, ir.RankedTensorType) or getattr(value, "is_splat", False):
            continue
        if math.prod(type.shape) > _MAX_SHOWN if is_dense(op) else "__elided__" not in str(value):
            with contextlib.suppress(TypeError, ValueError):  # An odd type, or a missing resource.
                if with_digests:
                    digest = hashlib.sha256(to_numpy(value).reshape(-1).view(np.uint8).data)
                    op.attributes[DIGEST] = ir.StringAttr.get(digest.hexdigest()[:16])
                zero = np.zeros((), element_info(type.element_type).dtype)
                zeros = make_dense(np.broadcast_to(zero, type.shape), None, op.context)
                op.attributes["value"] = zeros if zeros.type == type else value
    return copy
