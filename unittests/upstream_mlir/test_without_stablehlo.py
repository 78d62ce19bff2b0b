"""For the upstream `mlir` package with neither StableHLO nor jaxlib; `.ci/run` sets that up."""

import importlib.util

import numpy as np
import pytest

import stablehlo_ext as sx


def test_the_provider_is_upstream():
    assert sx.ir.__name__ == "mlir.ir"
    assert importlib.util.find_spec("jaxlib") is None


def test_modules_without_stablehlo_work(m):
    sx.function("main", [np.zeros(2)])(lambda x: x)
    assert sx.diagnose(m) == []
    assert str(sx.parse(str(m), filename="a.mlir")) == str(m)
    with pytest.raises(sx.ParseError, match="a.mlir:1:"):
        sx.parse("func.func", filename="a.mlir")


@pytest.mark.parametrize(
    "call",
    [
        lambda m: sx.stablehlo.add,
        lambda m: sx.custom_call("k", result_types=[], operands=[]),
        lambda m: sx.dynamic_top_k(None, 1),
        lambda m: sx.pack_tuple([], sx.TupleShape([])),
        lambda m: sx.aval_to_ir_type(sx.TokenShape()),
        lambda m: sx.aval_to_ir_type(sx.ShapedArray([sx.Bounded(1)], bool)),
        lambda m: sx.parse_shape("f32[2]"),
        lambda m: sx.parse("stablehlo.custom_call @k() : () -> ()"),
        lambda m: sx.serialize(m),
        lambda m: sx.specialize(m, []),
        lambda m: sx.expand(m),
        lambda m: sx.evaluate(m),
    ],
)
def test_the_error_says_what_to_install(m, call):
    with pytest.raises(ImportError, match="pip install jaxlib"):
        call(m)


def test_every_public_name_can_be_imported():
    names = {}
    exec("from stablehlo_ext import *", names)
    assert set(sx.__all__) <= names.keys()
