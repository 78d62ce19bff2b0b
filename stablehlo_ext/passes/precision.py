"""Computing an op in another element type than its own."""

from __future__ import annotations

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import blocks
from stablehlo_ext.ops.shape_operands import cast
from stablehlo_ext.passes.editing import retype
from stablehlo_ext.tensor.tensor import Tensor
from stablehlo_ext.types.dims import element_type, with_element
from stablehlo_ext.types.dtypes import element_info


def convert_operand(op: ir.Operation, index: int, element: ir.Type) -> None:
    """Converts one operand of `op` to another element type."""
    op.operands[index] = cast(op.operands[index], with_element(op.operands[index], element))


def compute_in(op: ir.Operation, element: ir.Type, operand_count: int) -> None:
    """Converts the first operands to `element`, and the result back from it."""
    for i in range(operand_count):
        convert_operand(op, i, element)
    retype(op.result, with_element(op.result, element))


def is_narrow_float(element: ir.Type) -> bool:
    """Whether `element` is a float of fewer than 32 bits."""
    return isinstance(element, ir.FloatType) and element.width < 32


def accumulate_widely(product: ir.Operation, *_: Tensor) -> None:
    """Makes a product compute in its widest element type, and in at least f32. In place."""
    result = element_type(product.result)
    alike = [element_type(v) for v in (product.result, *product.operands[:2])]
    alike = [e for e in alike if element_info(e).kind == element_info(result).kind]
    widest = max(alike, key=lambda element: element_info(element).bits)
    widest = ir.F32Type.get() if is_narrow_float(widest) else widest
    compute_in(product, widest, 2)


def reduce_in_f32(op: ir.Operation) -> None:
    """Makes a reduction compute in f32, if it is a plain sum or product of narrow floats."""
    body = blocks(op)[-1]
    steps = [step.operation for step in body.operations][:-1]
    is_plain = len(steps) == 1 and set(steps[0].operands) == set(body.arguments)
    if not is_plain or steps[0].name not in ("stablehlo.add", "stablehlo.multiply"):
        return
    if is_narrow_float(element_type(op.result)):
        for value in (*body.arguments, steps[0].result):
            value.set_type(with_element(value, ir.F32Type.get()))
        compute_in(op, ir.F32Type.get(), 2)


def body_operands(op: ir.Operation) -> list[tuple[int, int]]:
    """The index of each operand that a reduction's or scatter's body gets, and of its result."""
    count = len(op.results)
    positions = {
        "stablehlo.scatter": [*range(count), *range(count + 1, 2 * count + 1)],
        "stablehlo.select_and_scatter": [1, 2],
    }.get(op.name, range(2 * count))
    return list(zip(positions, [*range(count)] * 2, strict=True))


def convert_to_the_body(op: ir.Operation) -> None:
    """Converts the operands of a reduction or a scatter to the element types of its body."""
    for operand, result in body_operands(op):
        convert_operand(op, operand, element_type(op.results[result]))


def repeat_on(op: ir.Operation, *operands: Tensor) -> Tensor:
    """Emits a copy of `op` on other operands. Its one result takes their element type."""
    copy = op.clone().operation
    for i, operand in enumerate(operands):
        copy.operands[i] = operand.value
    copy.result.set_type(with_element(op.result, element_type(operands[0].value)))
    return Tensor(copy.result)
