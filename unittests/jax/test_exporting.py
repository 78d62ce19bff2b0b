import jax
import numpy as np
import pytest
from extension_kernels import KERNELS, Pick, Repeat, ScaleEach, Softmax, softmax
from jax_support import COLUMNS, A, B, W, X, Z, assert_close, grad, targets
from support import slow

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax

pytestmark = pytest.mark.usefixtures("library")


def symbolic(shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), dtype)


@pytest.mark.parametrize("portable", [False, slow(True)])
def test_a_saved_vjp_at_symbolic_shapes(portable):
    function = jax.jit(jax.vmap(sx_jax.primitive(Softmax), (0, None, None)))
    exported = sx_jax.export(function, portable=portable)(symbolic("a, b, 3"), W, B)
    loaded = jax.export.deserialize(exported.serialize(vjp_order=1))
    assert ("t_softmax_backward" in targets(loaded.vjp().mlir_module())) != portable
    assert_close(jax.jit(grad(loaded.call))(X, W, B), jax.jit(grad(softmax))(X, W, B))
    assert_close(sx.evaluate(exported, X, W, B, kernels=KERNELS), softmax(X, W, B))


def test_a_portable_vjp_decomposes_the_calls_of_a_custom_vjp():
    def double(x):
        return sx_jax.primitive(ScaleEach)([x])[0]

    wrapped = jax.custom_vjp(double)
    wrapped.defvjp(lambda x: (double(x), None), lambda _, dy: (double(dy),))
    exported = sx_jax.export(jax.jit(wrapped), portable=True)(W)
    assert targets(exported.mlir_module() + exported.vjp().mlir_module()) == []
    assert_close(exported.vjp().call(W, B), 2 * B)
    with pytest.raises(ValueError, match="Pick has no decomposition"):
        sx_jax.export(jax.jit(sx_jax.primitive(Pick)), portable=True)(COLUMNS, A[0], Z[0])


def test_the_caller_passes_a_symbolic_size():
    function = jax.jit(lambda x: sx_jax.primitive(Repeat)(x, times=2 * x.shape[0]))
    exported, wanted = sx_jax.export(function)(symbolic("n")), np.stack([W] * 6, -1)
    assert_close(exported.call(W), wanted)
    assert_close(sx.evaluate(sx.decompose(exported, kernels=[Repeat]), W), wanted)


@pytest.mark.slow
def test_vmap_folds_a_symbolic_axis():
    function = jax.jit(jax.vmap(sx_jax.primitive(Pick), (None, 0, 0)))
    specs = jax.export.symbolic_args_specs([A, Z], ["b, r, 2", "b, r, n"])
    assert_close(sx_jax.export(function)(COLUMNS, *specs).call(COLUMNS, A, Z), Z[..., COLUMNS] * A)
