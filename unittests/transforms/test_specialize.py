import math

import jax
import jax.numpy as jnp
import numpy as np
import programs
import pytest
import scipy.special
from support import EXPORT, T, build, constant, op_names

import stablehlo_ext as sx
from stablehlo_ext.core.operations import find_ops
from stablehlo_ext.passes.decompose.wrapped_chlo import WRAPPED_OPS


def example(name, **dims):
    """A program's module, the arguments and keywords that it needs, and JAX's own results."""
    program, exported = programs.PROGRAMS[name], programs.export(name)
    arguments = program.example_args(**dims)
    expected = jax.tree.leaves(jax.jit(program.reference or program.fn)(*arguments))
    keywords = {"platform_index": 1} if len(exported.platforms) > 1 else {}
    kept = [arguments[i] for i in exported.module_kept_var_idx]
    return sx.parse(exported), kept, keywords, [np.asarray(x) for x in expected]


def assert_close(results, expected):
    assert [(r.shape, r.dtype) for r in results] == [(e.shape, e.dtype) for e in expected]
    for got, want in zip(results, expected, strict=True):
        tolerance = 0 if want.dtype.kind in "biu" else 1e-5
        np.testing.assert_allclose(
            got.astype(complex), want.astype(complex), 10 * tolerance, tolerance
        )


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_an_export_becomes_plain_and_computes_what_jax_does(name):
    module, arguments, keywords, expected = example(name)
    before = str(module)
    static = sx.specialize(module, arguments, **keywords)
    assert (str(module), static.context) == (before, module.context)
    assert {name.partition(".")[0] for name in op_names(static)} == {"builtin", "func", "stablehlo"}
    assert not any(word in str(static) for word in ("custom_call", "chlo.", "sdy", "?x"))
    assert_close(sx.evaluate(static, *arguments, engine="xla"), expected)
    assert_close(sx.evaluate(module, *arguments, **keywords), expected)


@pytest.mark.parametrize("name", [n for n in programs.PROGRAMS if n.startswith(("topk", "approx"))])
def test_an_expanded_export_serves_every_size(name):
    expanded = sx.expand(example(name)[0])
    assert not any(
        word in str(expanded) for word in ("top_k(", "ApproxTopK", "mhlo.topk", "chlo.top_k")
    )
    for more in (0, 1):
        dims = {key: size + more for key, size in programs.PROGRAMS[name].dims.items()}
        _, arguments, keywords, expected = example(name, **dims)
        assert_close(sx.evaluate(expanded, *arguments, **keywords), expected)


def test_every_spelling_of_the_argument_types(m):
    module = sx.load(EXPORT)
    spellings = [
        "f32[2,5], tensor<2x3xf32>",
        ["f32[2, 5]{0,1}", T("tensor<2x3xf32>")],
        (np.zeros((2, 5), "f"), jax.ShapeDtypeStruct((2, 3), "f")),
        iter([sx.ShapedArray((2, 5), "f"), sx.parse_shape("f32[2,3]")]),
    ]
    [text] = {str(sx.specialize(module, types)) for types in spellings}
    assert "@main(%arg0: tensor<2x5xf32>, %arg1: tensor<2x3xf32>) -> (tensor<2x1xi32>" in text


@pytest.mark.parametrize(
    ("types", "cause"),
    [
        ("f32[2,5], s32[2,3]", "argument 1 of @main has the wrong dtype"),
        ("f32[5], f32[2,3]", "argument 0 of @main has the wrong rank"),
        ("f32[<=4,5], f32[2,3]", "argument 0 of @main must be a tensor with a static shape"),
        ("f32[2,5]", r"@main\(tensor<\?x\?xf32>, tensor<\?x\?xf32>\) takes 2 arguments, got 1$"),
        ("f32[2,5], f32[2,5], f32[]", "got 3. JAX drops unused"),
        ("f32[2,5], float[2]", "argument 1: cannot read"),
        ("f32[2,5], tensor<2xf>", "argument 1: cannot read"),
        ("f32[2,4294967300], f32[2,3]", "argument 0 of @main is too large in dimension 1"),
        ("f32[2,5], i32[2,3]", "wrong dtype.*got tensor<2x3xi32>"),
        ("f32[2,3], f32[2,5]", "^Input shapes do not match the symbolic shape constraint v >= k"),
        ("f32[2,5], f32[3,3]", "^Input shapes do not match.*inconsistency"),
        ("f32[0,5], f32[0,3]", "^Input shapes do not match.*>= 1 for dimension variable 'b'"),
    ],
)
def test_wrong_arguments(types, cause):
    with pytest.raises(ValueError, match=cause):
        sx.specialize(sx.load(EXPORT), types)


def test_an_assertion_comes_before_the_crash_that_it_would_prevent():
    module = sx.parse(programs.export("pool_avg_window_stride"))
    with pytest.raises(ValueError, match=">= 1 for dimension variable 's'"):
        sx.specialize(module, "f32[2,12], s32[4], s32[0]")


@pytest.mark.parametrize(
    ("name", "index", "cause"),
    [
        ("nucleus_multi_platform", None, "several platforms.*platform_index"),
        ("noise_multi_platform", 3, "below 3"),
        ("nucleus_multi_platform", -1, "at least 0"),
        ("topk_sampling", 1, "below 1"),
    ],
)
def test_wrong_platform_index(name, index, cause):
    module, arguments, _, _ = example(name)
    with pytest.raises(ValueError, match=cause):
        sx.specialize(module, arguments, platform_index=index)


def test_a_real_kernel_stays_with_its_shapes_resolved():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, n"), np.float32)
    exported = jax.export.export(jax.jit(jnp.linalg.cholesky), platforms=["tpu", "cpu"])(spec)
    a = np.float32([[4, 2], [2, 10]])
    static = sx.specialize(sx.parse(exported), [a], platform_index=1)
    [call] = map(sx.CustomCallAdaptor, find_ops(static.operation, {"stablehlo.custom_call"}))
    assert (call.call_target_name, call.result_shapes) == ("lapack_spotrf_ffi", None)
    assert sx.evaluate(static, a, engine="xla")[0].tolist() == [[2, 0], [1, 3]]


def test_effect_tokens_take_no_argument():
    def body(token, x):
        call = sx.custom_call(
            "log", result_types=[token.type], operands=[token], has_side_effect=True
        )
        return call, x

    module = build([sx.TokenShape(), sx.ShapedArray([None], "f")], body)
    static = sx.specialize(module, "f32[2]")
    assert str(static.body.operations[0].type) == "(tensor<2xf32>) -> tensor<2xf32>"
    assert "custom_call @log" in str(static)


def test_the_only_public_function_is_the_entry(m):
    sx.function("predict", [sx.ShapedArray([None], "f")])(sx.stablehlo.abs)
    assert "@predict(%arg0: tensor<2xf32>)" in str(sx.specialize(m, "f32[2]"))
    assert sx.evaluate(m, [-1.0], engine="xla")[0].tolist() == [1]
    sx.function("other", [])(lambda: None)
    with pytest.raises(ValueError, match="@main.*@predict, @other"):
        sx.specialize(m, "f32[2]")


def test_a_size_that_depends_on_data_is_refused():
    module = build([np.zeros(4), np.int32(0)], sx.dynamic_top_k)
    with pytest.raises(ValueError, match="dynamic_top_k.*do not follow from the argument types"):
        sx.specialize(module, "f64[4], s32[]")


def test_a_bitcast_that_changes_the_width():
    def function(x):
        halves = jax.lax.bitcast_convert_type(x, np.uint16)
        return jax.lax.bitcast_convert_type(halves[..., ::-1], np.uint32)

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b"), np.uint32)
    module = sx.parse(jax.export.export(jax.jit(function))(spec))
    assert sx.evaluate(module, [1, 2**16])[0].tolist() == [2**16, 1]


@pytest.mark.parametrize("target", [name for name in WRAPPED_OPS if name != "mhlo.mulhi"])
def test_ops_that_older_exports_wrap_in_a_custom_call(target):
    def body(*operands):
        wrapping = {"mhlo.attributes": {}, "mhlo.version": 1}
        return sx.custom_call(
            target,
            result_types=[operands[0].type],
            operands=operands,
            api_version=1,
            extra_attributes=wrapping,
        )

    name = target.removeprefix("mhlo.")
    function, values = {
        "acosh": (math.acosh, [1.5]),
        "bessel_i1e": (scipy.special.i1e, [0.5]),
        "digamma": (scipy.special.digamma, [0.5]),
        "erf_inv": (scipy.special.erfinv, [0.5]),
        "next_after": (np.nextafter, [np.float32(0.5), np.float32(1)]),
        "polygamma": (scipy.special.polygamma, [1, 0.5]),
        "zeta": (scipy.special.zeta, [2, 0.5]),
    }.get(name) or (getattr(math, name), [0.5])
    module = build([sx.ShapedArray([None], "f")] * len(values), body)
    [got] = sx.evaluate(module, *([x] for x in values))
    assert got.tolist() == pytest.approx([float(function(*values))], 1e-5)


def test_a_dynamic_composite():
    module = sx.parse("""
        func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
          %y = stablehlo.composite "my.abs" %x {decomposition = @f} : (tensor<?xf32>) -> tensor<?xf32>
          return %y : tensor<?xf32>
        }
        func.func private @f(%x: tensor<?xf32>) -> tensor<?xf32> {
          %y = stablehlo.abs %x : tensor<?xf32>
          return %y : tensor<?xf32>
        }""")
    assert sx.evaluate(module, [-1.0, 2.0])[0].tolist() == [1, 2]


def test_a_quantized_module():
    def body(x):
        size = sx.stablehlo.get_dimension_size(x, 0)
        enough = sx.stablehlo.compare(
            size, constant(np.int32(2)), sx.stablehlo.ComparisonDirectionAttr.get("GE")
        )
        sx.custom_call(
            "shape_assertion",
            result_types=[],
            operands=[enough],
            has_side_effect=True,
            extra_attributes={"error_message": "too short"},
        )
        coarse = sx.stablehlo.uniform_quantize(T("tensor<?x!quant.uniform<i8:f32, 0.5>>"), x)
        return sx.dynamic_top_k(sx.stablehlo.uniform_dequantize(coarse), 2).values

    module = build([sx.ShapedArray([None], "f")], body)
    assert sx.evaluate(module, [0.1, 2.4, 1.1])[0].tolist() == [2.5, 1]
    with pytest.raises(ValueError, match="^too short"):
        sx.specialize(module, "f32[1]")


def test_recursion_is_refused():
    with pytest.raises(ValueError, match="recursive"):
        sx.evaluate(
            sx.parse("func.func @main() { call @main() : () -> ()\n return }"), engine="xla"
        )


def test_a_wrapped_high_product():
    def body(x):
        return sx.custom_call("mhlo.mulhi", result_types=[x.type], operands=[x, x], api_version=1)

    module = build([sx.ShapedArray([None], np.uint32)], body)
    if module.context.is_registered_operation("chlo.mulhi"):
        assert sx.evaluate(module, [3, 2**31])[0].tolist() == [0, 2**30]
    else:
        with pytest.raises(ValueError, match="cannot specialize mhlo.mulhi"):
            sx.evaluate(module, [3, 2**31])
