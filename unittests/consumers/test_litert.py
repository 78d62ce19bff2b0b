"""The tests that are not slow need no LiteRT: they run what it would get on the interpreter."""

import importlib.util
import os
import re

import differential_litert
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from reproducing import CONSUMERS
from support import op_names

import stablehlo_ext as sx
from stablehlo_ext.cli.check.interpret import read_arguments
from stablehlo_ext.consumers.litert import converter
from stablehlo_ext.core.isolation import run_isolated

X = np.float32([2, np.nan, -0.0, 2, 0, -np.inf, 7])


def lowered(fn, *args):
    return sx.parse(jax.jit(fn).lower(*args))


@pytest.mark.parametrize(
    "path", sorted(CONSUMERS.glob("litert/reproducers/*")), ids=lambda p: p.stem
)
def test_a_workaround_keeps_the_meaning_and_leaves_only_what_litert_has(path):
    module = sx.parse(text := path.read_text())
    args, [wanted] = (
        read_arguments(re.search(f"// {key}: (.*)", text)[1], module.context)
        for key in ("args", "results")
    )
    fitted = sx.decompose(module, consumer="litert")
    assert "stablehlo_ext." not in str(fitted)
    np.testing.assert_allclose(sx.evaluate(fitted, *args)[0], wanted, 1e-5, strict=True)


def test_a_dynamic_shape_is_refused_with_the_cure():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32)
    export = jax.export.export(jax.jit(jnp.exp))(spec)
    with pytest.raises(ValueError, match="litert needs static shapes.*specialize"):
        sx.decompose(export, consumer="litert", drop_shape_assertions=True)
    [obstacle] = sx.summary(export, consumer="litert").obstacles
    assert "static shapes" in obstacle.what
    assert "specialize" in obstacle.fix


def test_what_cannot_be_made_to_fit_is_listed():
    call = jax.ffi.ffi_call("mine", jax.ShapeDtypeStruct(X.shape, X.dtype))
    module = lowered(lambda x: jnp.cbrt(call(x)), X)
    with pytest.raises(ValueError, match=r"litert does not support @mine \(1 op\)"):
        sx.decompose(module, consumer="litert")
    obstacles = sx.summary(module, consumer="litert").obstacles
    assert {o.what: o.is_automatic for o in obstacles} == {"stablehlo.cbrt": True, "@mine": False}


def test_a_sort_by_one_key_is_one_top_k_of_the_elements_that_are_used():
    fitted = sx.decompose(lowered(lambda x: jnp.argsort(x)[:3], X), consumer="litert")
    assert "stablehlo.while" not in op_names(fitted)
    assert sx.evaluate(fitted, X)[0].tolist() == [5, 2, 4]
    top = sx.specialize(lowered(lambda x: lax.top_k(x, 3), X), [X], consumer="litert")
    assert "stablehlo.sort" not in op_names(top) or "stablehlo.composite" in op_names(top)
    assert re.search(r"chlo.top_k.*tensor<1x3xi32>", str(sx.decompose(top, consumer="litert")))


def test_a_comparator_that_treats_its_sides_differently_is_not_taken_for_a_key():
    module = sx.parse("""
    func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
      %r = "stablehlo.sort"(%x) <{dimension = 0 : i64, is_stable = true}> ({
      ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %less = stablehlo.compare LT, %b, %a : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %less : tensor<i1>
      }) : (tensor<4xi32>) -> tensor<4xi32>
      return %r : tensor<4xi32>
    }""")
    assert sx.evaluate(sx.decompose(module, consumer="litert"), [1, 4, 2, 3])[0].tolist() == [
        4,
        3,
        2,
        1,
    ]


def test_without_the_packages_the_error_names_the_extra(monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *rest: None if "litert" in name else find_spec(name, *rest),
    )
    with pytest.raises(ImportError, match="the `litert` extra"):
        sx.evaluate(lowered(jnp.abs, X), X, engine="litert")


@pytest.mark.slow
def test_it_takes_and_returns_the_callers_dtypes_and_saves_stand_ins(tmp_path):
    from ai_edge_litert.interpreter import Interpreter

    def fn(bits, z, narrow):
        return bits // 3, z * z, narrow + narrow, narrow[:0]

    args = np.uint32([7, 2**32 - 1]), np.complex64([1 + 2j]), np.float32([1.5]).astype(jnp.bfloat16)
    function = sx.compile(lowered(fn, *args), engine="litert")
    for got, wanted in zip(function(*args), fn(*args), strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
    function.save(tmp_path / "model.tflite")
    run = Interpreter(model_path=str(tmp_path / "model.tflite")).get_signature_runner("main")
    got = run(input_0=np.int32([7, -1]), input_1=np.float32([[1, 2]]), input_2=np.float32([1.5]))
    assert [got[f"output_{i}"].tolist() for i in range(3)] == [[2, 0x55555555], [[-3, 4]], [3]]


@pytest.mark.slow
def test_random_bits_are_jaxs_and_a_fitted_module_can_be_fitted_again():
    def fn(seed):
        return jax.random.bits(jax.random.key(seed), (5,)).astype(np.int32)

    fitted = sx.decompose(lowered(fn, np.int32(7)), consumer="litert")
    np.testing.assert_array_equal(sx.evaluate(fitted, 7, engine="litert")[0], fn(7))


@pytest.mark.slow
def test_a_function_outlives_the_child_that_converted_it():
    function = sx.compile(lowered(jnp.abs, X), engine="litert")
    function(X)
    with pytest.raises(sx.CrashError):
        run_isolated("the test", os.abort)
    np.testing.assert_array_equal(function(-X)[0], abs(X))


@pytest.mark.slow
def test_a_failure_of_the_converter_is_a_value_error():
    with pytest.raises(ValueError, match="LiteRT cannot convert the module: .*round_nearest_afz"):
        converter.compile_to_program(lowered(lax.round, X))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", differential_litert.NATIVE)
def test_each_op_agrees_with_jax(dtype):
    assert list(differential_litert.differences(0, dtype)) == []
