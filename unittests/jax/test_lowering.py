import jax
import jax.extend
import numpy as np
import pytest
from jax.interpreters import mlir
from support import constant

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax


def export(rule, abstract_eval, times=1):
    """Exports `times` uses of a new primitive, for vectors of any even size."""
    primitive = jax.extend.core.Primitive("under_test")
    primitive.def_abstract_eval(abstract_eval)
    mlir.register_lowering(primitive, rule)

    def function(x):
        for _ in range(times):
            x = primitive.bind(x)
        return x

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("2*h"), np.float32)
    allowed = [jax.export.DisabledSafetyCheck.custom_call("keys")]
    return jax.export.export(jax.jit(function), disabled_checks=allowed)(spec)


def test_a_python_body_and_a_symbolic_window_in_a_rule():
    def rule(ctx, x):
        size = ctx.avals_in[0].shape[0]
        op = sx.dynamic_reduce_window(
            [x],
            [constant(np.float32(0))],
            sx.stablehlo.add,
            window_dimensions=sx_jax.shape_value(ctx, [size]),
            padding=[(sx_jax.size_value(ctx, size - 1), 1)],
            result_types=sx_jax.result_types(ctx),
        )
        assert op.diagnose() == []
        return op.results

    exported = export(rule, lambda x: x.update(shape=(x.shape[0] + 1,)), times=2)
    x = np.float32([1, 2])
    assert (
        exported.call(x).tolist() == sx.evaluate(sx.parse(exported), x)[0].tolist() == [1, 4, 6, 5]
    )


def test_result_shapes_cover_the_storage_of_keys():
    key = jax.eval_shape(lambda: jax.random.key(0))

    def rule(ctx, x):
        options = {
            "result_types": sx_jax.result_types(ctx),
            "result_shapes": sx_jax.result_shapes(ctx),
        }
        return sx.custom_call("keys", operands=[], **options).results

    exported = export(rule, lambda x: x.update(dtype=key.dtype))
    static = sx.specialize(sx.parse(exported), "f32[6]")
    assert "() -> tensor<6x2xui32>" in str(static)


def test_a_symbolic_size_as_a_literal_says_what_to_do():
    with pytest.raises(TypeError, match="size_value"):
        export(lambda ctx, x: sx.dynamic_top_k(x, ctx.avals_in[0].shape[0]), lambda x: x)
    with pytest.raises(TypeError, match="ctx"):
        sx_jax.result_types(None)
