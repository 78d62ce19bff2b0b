"""Checks the rewrites of StableHLO's deprecated ops, and of `mhlo.bitcast`, against NumPy."""

import re

import numpy as np
import pytest
from support import slow

import stablehlo_ext as sx

ELEMENTS = {"float32": "f32", "int8": "i8", "int32": "i32", "int64": "i64", "uint8": "ui8"}


def ramp(*shape, dtype=np.float32):
    """Small whole numbers, whose sums and products are exact."""
    return (np.arange(np.prod(shape, dtype=int)) * 5 % 13 - 4).reshape(shape).astype(dtype)


def dot(a, b, attributes="", dtype=np.float32):
    return "stablehlo.dot", attributes, [a, b], np.dot(a.astype(dtype), b.astype(dtype))


def einsum(formula, *shapes):
    operands = [ramp(*shape) for shape in shapes]
    op = "stablehlo.einsum" if len(shapes) == 2 else "stablehlo.unary_einsum"
    return op, f'einsum_config = "{formula}"', operands, np.einsum(formula, *operands)


def index_select(x, index, dim, batch_dims, expected):
    attributes = f"dim = {dim} : i64, batch_dims = {batch_dims} : i64"
    return "stablehlo.torch_index_select", attributes, [x, index], expected


def broadcast(x, *sizes):
    attributes = f"broadcast_sizes = array<i64: {', '.join(map(str, sizes))}>"
    return "stablehlo.broadcast", attributes, [x], np.broadcast_to(x, sizes + x.shape)


def bitcast(x, expected, **layouts):
    attributes = (f"{k}_layout = dense<{v}> : tensor<{len(v)}xindex>" for k, v in layouts.items())
    return "mhlo.bitcast", ", ".join(attributes), [x], expected


X, INDEX = ramp(2, 3, 4), np.int32([[2, 0], [1, 1]])
HIGHEST = "precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]"
CASES = [
    dot(ramp(3), ramp(3)),
    dot(ramp(2, 3), ramp(3)),
    dot(ramp(3), ramp(3, 4)),
    dot(ramp(2, 3), ramp(3, 4), HIGHEST),
    dot(np.int8([[100, 100]]), np.int8([[100], [-3]]), dtype=np.int32),
    einsum("ij,jk->ki", (2, 3), (3, 4)),
    einsum("bij,kjb->bik", (2, 3, 4), (5, 4, 2)),
    einsum("kj,ji", (2, 3), (3, 4)),
    einsum("i,j->ji", (2,), (3,)),
    einsum("ij,k->", (2, 3), (4,)),
    einsum("iij,j->i", (3, 3, 2), (2,)),
    einsum("...ij,...j->...i", (5, 2, 3, 4), (2, 4)),
    einsum("ijk->ki", (2, 3, 4)),
    einsum("ii", (3, 3)),
    einsum("i...->...", (2, 3, 4)),
    index_select(X, INDEX, 1, 0, np.take(X, INDEX, 1)),
    index_select(X, np.int64([3, 0, 3]), -1, 0, np.take(X, [3, 0, 3], -1)),
    index_select(X, np.array(1, np.uint8), 0, 0, X[1]),
    index_select(X, INDEX, 1, 1, np.stack([X[0][INDEX[0]], X[1][INDEX[1]]])),
    index_select(X, INDEX, 2, -1, np.stack([X[0][:, INDEX[0]], X[1][:, INDEX[1]]])),
    index_select(X, np.int64([-1, 2**32]), 1, 0, np.take(X, [-1, 2**32], 1, mode="clip")),
    broadcast(ramp(2, 3), 4, 1),
    broadcast(ramp(), 2),
]
# A layout lists the dimensions from minor to major.
BITCASTS = [
    bitcast(X, X.reshape(4, 6)),
    bitcast(X, X.view(np.int32)),
    bitcast(X, X.reshape(4, 6, order="F"), source=[0, 1, 2], result=[0, 1]),
    bitcast(X, X.transpose(1, 2, 0), source=[2, 1, 0], result=[1, 0, 2]),
    bitcast(X, X.transpose(2, 0, 1).ravel(), source=[1, 0, 2], result=[0]),
]


def module_of(cases, *, dynamic=False):
    """One function that returns the result of each case."""

    def type_of(x):
        sizes = ["?" if dynamic else str(size) for size in x.shape]
        return f"tensor<{'x'.join([*sizes, ELEMENTS[x.dtype.name]])}>"

    parameters, lines = [], []
    for i, (op, attributes, operands, expected) in enumerate(cases):
        names, types = [f"%x{i}_{j}" for j in range(len(operands))], list(map(type_of, operands))
        parameters += map("{}: {}".format, names, types)
        result = type_of(expected)
        if op == "stablehlo.broadcast":  # The new sizes are always static.
            for size in expected.shape[: expected.ndim - operands[0].ndim]:
                result = result.replace("?", str(size), 1)
        signature = f"({', '.join(types)}) -> {result}"
        lines.append(f'%r{i} = "{op}"({", ".join(names)}) {{{attributes}}} : {signature}')
    results = ", ".join(f"%r{i}" for i in range(len(cases)))
    types = ", ".join(line.rpartition("-> ")[2] for line in lines)
    lines = [f"func.func @main({', '.join(parameters)}) -> ({types}) {{", *lines]
    return sx.parse("\n".join([*lines, f"return {results} : {types}", "}"]))


def assert_right(module, cases, engine):
    results = sx.evaluate(module, *[x for case in cases for x in case[2]], engine=engine)
    for (op, attributes, _, expected), got in zip(cases, results, strict=True):
        np.testing.assert_array_equal(got, expected, f"{op} {attributes}", strict=True)


every_engine = pytest.mark.parametrize("engine", ["interpreter", slow("xla")])


@every_engine
@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_deprecated_ops(engine, dynamic):
    module = module_of(CASES, dynamic=dynamic)
    assert_right(module, CASES, engine)
    decomposed = sx.decompose(module)
    assert {case[0] for case in CASES}.isdisjoint(re.findall(r"stablehlo\.\w+", str(decomposed)))
    assert_right(decomposed, CASES, engine)


@every_engine
def test_bitcast_reads_the_same_bytes_in_another_layout(engine):
    assert_right(module_of(BITCASTS), BITCASTS, engine)


def test_a_bitcast_to_another_width_is_an_error():
    with pytest.raises(ValueError, match=r"mhlo\.bitcast.*width"):
        sx.evaluate(module_of([bitcast(X, X.view(np.int8))]), X)


@every_engine
def test_create_token(engine):
    module = sx.parse("""func.func @main(%x: tensor<f32>) -> (!stablehlo.token, tensor<f32>) {
      %token = stablehlo.create_token : !stablehlo.token
      return %token, %x : !stablehlo.token, tensor<f32>
    }""")
    text = str(sx.decompose(module))
    assert ("create_token" in text, "stablehlo.after_all" in text) == (False, True)
    assert sx.evaluate(module, 3, engine=engine) == [3]
