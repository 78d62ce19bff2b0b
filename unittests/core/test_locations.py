import inspect

import jax
import jax.extend
import numpy as np
import pytest
from jax.interpreters import mlir
from support import build

import stablehlo_ext as sx
from stablehlo_ext import ir
from stablehlo_ext.core.diagnostics import file_line_col, source_line
from stablehlo_ext.core.operations import find_ops, key_of

X = np.float32([1, 2])


def lines(module):
    places = {key_of(op): file_line_col(op.location) for op in find_ops(module.operation)}
    return {key: place and source_line(place).strip() for key, place in places.items()}


def test_each_builder_gets_its_own_line():
    with sx.module() as module:

        @sx.function("main", [X])
        def _(x):
            y = sx.custom_call("mine", result_types=[x.type], operands=[x])
            z = sx.Tensor(sx.stablehlo.negate(y.result)).exp()
            return sx.dynamic_top_k(z, 1).values

    found = lines(module)
    assert found["@mine"].startswith("y = ")
    assert found["stablehlo.exponential"].startswith("z = ")
    assert found["@stablehlo.dynamic_top_k"].startswith("return ")
    assert found["stablehlo.negate"] == found["func.func"] == '@sx.function("main", [X])'
    assert lines(sx.expand(module))["stablehlo.sort"].startswith("return ")


def test_a_diagnostic_points_there():
    with pytest.raises(sx.VerificationError) as caught:
        build([X], lambda x: sx.dynamic_top_k(x, 3))
    place = caught.value.diagnostics[0].place
    assert (place.filename, place.line) == (__file__, inspect.currentframe().f_lineno - 2)
    assert source_line(place)[place.column :].startswith("sx.dynamic_top_k")


def test_a_location_that_is_given_wins(m):
    given, options = ir.Location.file("given", 1, 2), {"result_types": [], "operands": []}
    with given:
        assert sx.custom_call("a", **options).location == given
    unknown = ir.Location.unknown()
    assert sx.custom_call("b", **options, loc=unknown).location == unknown


def test_a_lowering_rule_keeps_the_models_line():
    primitive = jax.extend.core.Primitive("placed")
    primitive.def_abstract_eval(lambda x: x)
    mlir.register_lowering(
        primitive, lambda _, x: sx.custom_call("mine", result_types=[x.type], operands=[x]).results
    )
    lowered = jax.jit(lambda x: primitive.bind(x)).lower(X)
    assert lines(sx.parse(lowered))["@mine"].startswith("lowered = ")
