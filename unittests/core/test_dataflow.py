import pytest

import stablehlo_ext as sx
from stablehlo_ext import ir
from stablehlo_ext.core.dataflow import backward_slice, captured_values, clone
from stablehlo_ext.ops.functions import inline_block

TEXT = """func.func @main(%p: tensor<i1>, %x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
  %a = stablehlo.negate %x : tensor<f32>
  %b = "stablehlo.if"(%p) ({
    %c = stablehlo.add %a, %a : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }, {
    stablehlo.return %a : tensor<f32>
  }) : (tensor<i1>) -> tensor<f32>
  return %b : tensor<f32>
}"""


@pytest.fixture
def body():
    module = sx.parse(TEXT)
    yield module.body.operations[0].body.blocks[0]
    assert module.operation.verify()


def test_slices_follow_captured_values(body):
    (p, x, y), (negate, branch, _) = body.arguments, [op.operation for op in body.operations]
    a, b = negate.result, branch.result
    assert (captured_values(branch), captured_values(negate)) == ([a], [])
    assert backward_slice([b]) == {b, p, a, x}
    assert backward_slice([b], lambda op: op == negate) == {b, p, a}
    assert backward_slice([a], sources={x: [y]}) == {a, x, y}


def test_clones_use_earlier_clones(body):
    (_, x, y), (negate, branch, end) = body.arguments, [op.operation for op in body.operations]
    mapping = {x: y}
    with ir.InsertionPoint(end):
        first, second = clone(negate, mapping), clone(branch, mapping)
    assert (first.operands[0], captured_values(second)) == (y, [first.result])
    assert (negate.operands[0], captured_values(branch)) == (x, [negate.result])
    assert mapping[branch.result] == second.result


def test_inline_block(body):
    function, end = body.owner.operation.clone(ip=False), body.operations[2]
    p, _, y = body.arguments
    with ir.InsertionPoint(end), end.location:
        [end.operands[0]] = inline_block(function.regions[0].blocks[0], [p, y, y])
    assert backward_slice(end.operands) & set(body.arguments) == {p, y}
