import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import ROOT, build, constant

import stablehlo_ext as sx


def model(x):
    y = jax.jit(jnp.tanh)(x @ np.arange(400, dtype=np.float32).reshape(20, 20))
    return jnp.linalg.cholesky(y)


def exported(*platforms):
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("2*b, 20, 20"), np.float32)
    return jax.export.export(jax.jit(model), platforms=platforms)(spec)


def test_what_an_export_holds():
    found = sx.summary(exported("cpu"))
    assert (found.entry, found.arguments, found.sizes) == ("main", ("f32[2*b, 20, 20]",), ("b",))
    assert (found.platforms, found.ops["stablehlo.dot_general"]) == (("cpu",), 1)
    assert 1600 <= found.weight_bytes < 1700
    assert found.call_graph["main"]["_wrapped_jax_export_main"] == 1
    call = found.custom_calls[0]
    assert (call.target, call.uses, call.removed_by) == ("lapack_spotrf_ffi", 1, ("--decompose",))
    assert f"test_summary.py:{model.__code__.co_firstlineno + 2}:" in call.first_place
    assert re.search("<svg.*@cholesky.*</svg>", found._repr_html_())


def test_following_the_verdict_clears_it():
    module = sx.parse(exported("cpu", "cuda"))
    several, *steps = sx.summary(module).obstacles
    assert (several.is_automatic, "platform_index=N" in several.fix) == (False, True)
    specializing, decomposing = steps
    assert 'sx.specialize(module, sizes={"b": N}' in specializing.fix
    assert "sx.decompose(module" in decomposing.fix
    module = sx.decompose(sx.specialize(module, sizes={"b": 3}, platform_index=0))
    assert sx.summary(module).platforms == ("cpu",)
    assert str(sx.summary(module)).endswith("every op and type in it; it was not compiled\n")


def test_the_version_is_the_oldest_that_can_be_written():
    module = build([np.float32(0)], sx.stablehlo.tan)
    assert sx.summary(module).version == "1.4.0"
    with pytest.raises(ValueError, match="needs StableHLO 1.4.0"):
        sx.serialize(module, target_version="1.3.0")


class Mine(sx.Kernel):
    target = "mine"
    y = sx.Result(type="f32[]")

    def decompose(self):
        return constant(np.float32(1))


def test_a_call_stands_in_the_way_until_it_is_declared():
    module = build([], Mine.build)
    [unknown], [declared] = (sx.summary(module, kernels=k).obstacles for k in ([], [Mine]))
    assert (unknown.what, unknown.is_automatic) == ("@mine, which has no decomposition", False)
    assert (declared.what, declared.is_automatic) == ("@mine", True)


@pytest.mark.parametrize(
    ("text", "what"),
    [
        ((ROOT / "examples" / "broken.mlir").read_text(), "(C2)"),
        ("", "no entry function"),
        (
            "func.func private @f() func.func @main() { call @f() : () -> () return }",
            "no body for @f",
        ),
        (
            "func.func @main() { %0 = stablehlo.constant dense_resource<__elided__> : tensor<9xf32> return }",
            "elided",
        ),
        (
            "func.func @main() { stablehlo.custom_call @lapack_spotrf_ffi() : () -> () return }",
            "lapack_spotrf_ffi (",
        ),
        (
            "module attributes {mhlo.num_replicas = 2} { func.func @main() -> tensor<ui32> { %0 = stablehlo.replica_id : tensor<ui32> return %0 : tensor<ui32> } }",
            "several devices",
        ),
        ("func.func @main(%x: tensor<2xi4>) { return }", "on i4"),
    ],
)
def test_what_no_transform_removes(text, what):
    [obstacle] = sx.summary(sx.parse(text)).obstacles
    assert (what in obstacle.what, obstacle.is_automatic) == (True, False)


def test_recursion_is_drawn_and_the_module_is_left_alone():
    module = sx.parse("""
        func.func @main() { call @other() : () -> () return }
        func.func private @other() { call @main() : () -> () call @other() : () -> () return }""")
    before = str(module)
    assert sx.summary(module)._repr_html_().count("<path") == 3
    assert sx.summary(module).obstacles[0].what == "a recursive call"
    assert str(module) == before


def test_what_the_entry_does_not_reach_is_no_obstacle():
    unused = (
        "func.func private @f(%x: tensor<?xf32>) { stablehlo.custom_call @g() : () -> () return }"
    )
    assert sx.summary(sx.parse(unused + "func.func @main() { return }")).obstacles == ()


def test_a_resource_is_a_weight():
    text = "func.func @main() { %0 = stablehlo.constant dense_resource<w> : tensor<1xf32> return }"
    found = sx.summary(
        sx.parse(text + '{-# dialect_resources: {builtin: {w: "0x040000000000803F"}} #-}')
    )
    assert (found.weight_bytes, found.obstacles) == (4, ())
