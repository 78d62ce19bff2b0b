"""What the engines lack, as evaluate and summary both report it."""

import numpy as np
import pytest
from exporting import exported, on_iree
from jax import lax
from support import build

import stablehlo_ext as sx
from stablehlo_ext.consumers.iree.angles import reduce_angle

X = np.float32([1, 9, 3, 7])
T = "tensor<4xf32>"
BODIES = {
    "stablehlo.async_start": f"""
      %f = "stablehlo.async_start"(%x) ({{ ^bb0(%b: {T}):
        %s = stablehlo.slice %b [0:4] : ({T}) -> {T}
        stablehlo.return %s : {T} }}) : ({T}) -> !stablehlo.future<{T}>
      %y = "stablehlo.async_done"(%f) : (!stablehlo.future<{T}>) -> {T}""",
    **{
        f"on {element}": f"""%n = stablehlo.convert %x : ({T}) -> tensor<4x{element}>
          %y = stablehlo.convert %n : (tensor<4x{element}>) -> {T}"""
        for element in ("f8E5M3FNU", "tf32")
    },
    "stablehlo.rng": f"""%a = stablehlo.constant dense<0.0> : tensor<f32>
      %s = stablehlo.constant dense<4> : tensor<1xi64>
      %y = stablehlo.rng %a, %a, %s, distribution = UNIFORM
        : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> {T}""",
    "@xla_python_cpu_callback": f"%y = stablehlo.custom_call @xla_python_cpu_callback(%x) : ({T}) -> {T}",
    "stablehlo.cross-replica-sum": f"""%y = "stablehlo.cross-replica-sum"(%x)
      {{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}} : ({T}) -> {T}""",
}


def module_with(body):
    """None, where this jaxlib lacks the op or the type."""
    try:
        return sx.parse(f"func.func @main(%x: {T}) -> {T} {{ {body}\n return %y : {T} }}")
    except sx.ParseError:
        return None


@pytest.mark.parametrize("name", [name for name, body in BODIES.items() if module_with(body)])
def test_the_summary_lists_what_evaluate_rejects(name):
    module = module_with(BODIES[name])
    with pytest.raises(ValueError, match=f"the interpreter cannot run .*{name}"):
        sx.evaluate(module, X)
    for consumer in (None, "interpreter"):
        obstacles = sx.summary(module, consumer=consumer).obstacles
        assert any(name in o.what and not o.is_automatic for o in obstacles)


def test_a_sum_over_one_replica_is_its_operand():
    module = module_with(
        BODIES["stablehlo.cross-replica-sum"].replace("[[0, 1]]> : tensor<1x2", "0> : tensor<1x1")
    )
    assert sx.evaluate(module, X)[0].tolist() == X.tolist()


def test_an_angle_of_any_size_is_reduced():
    rng = np.random.default_rng(0)
    x = (rng.uniform(-2, 2, 500) * 2.0 ** rng.integers(-3, 127, 500)).astype(np.float32)
    x = np.append(x, np.float32([0, 1e-30, np.pi, -np.pi, np.finfo(np.float32).max]))
    quarters, rest = sx.evaluate(build([x], lambda x: reduce_angle(sx.Tensor(x))), x)
    assert abs(rest).max() < 1
    turned = 1j ** (quarters % 4) * np.exp(1j * rest.astype(float))
    np.testing.assert_allclose(turned, np.exp(1j * x.astype(float)), 0, 2e-7)
    odd = np.float32([np.inf, -np.inf, np.nan])
    assert np.isnan(sx.evaluate(build([odd], lambda x: reduce_angle(sx.Tensor(x))[1]), odd)).all()


@pytest.mark.slow
@pytest.mark.parametrize("shapes", [None, "n"])
def test_the_users_own_iree_gets_the_corrections(shapes):
    x = np.float32([-2, 0, 1000, -1e6, 3e20])
    module = exported(lambda x: (lax.sin(x), lax.pow(x, 0 * x + 1)), [x], shapes)
    sine, power = on_iree(sx.decompose(module, consumer="iree", drop_shape_assertions=True))(x)
    np.testing.assert_allclose(sine, np.sin(x.astype(float)), 0, 1e-6)
    np.testing.assert_allclose(power, x, 1e-5)
