import functools

import jax
import numpy as np
import pytest
from extension_kernels import Count, Repeat
from jax_support import W, X, targets, variant

from stablehlo_ext import jax as sx_jax

pytestmark = pytest.mark.usefixtures("library")


def counts(x):
    count = sx_jax.primitive(Count)
    first = count(jax.numpy.sort(x), x, reset=True)  # Its operand is ready last.
    return first, jax.vmap(count)(x * X[0, :2, :1]), count(x[:1])


def test_ordered_calls_keep_their_order_under_vmap_and_grad():
    assert [n.tolist() for n in jax.jit(counts)(W)] == [6, [9, 12], 13]
    assert jax.jit(jax.grad(lambda x: counts(x)[2] * x[0]))(W).tolist() == [13, 0, 0]


def test_ordered_calls_in_a_saved_export():
    saved = sx_jax.export(jax.jit(counts))(W[:2]).serialize()
    assert [n.tolist() for n in jax.export.deserialize(saved).call(W[:2])] == [4, [6, 8], 9]


def test_an_ordered_call_may_have_symbolic_operands_but_not_symbolic_scratch():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32)
    count = sx_jax.primitive(Count)
    exported = sx_jax.export(jax.jit(lambda more: count(W, more, reset=True)))(spec)
    assert exported.call(W[:2]) == 5
    with pytest.raises(ValueError, match="Count returns a token, and XLA cannot refine"):
        sx_jax.export(jax.jit(count))(spec)


def test_only_an_ordered_kernel_may_have_ordered_calls_in_its_decomposition():
    def reference(x, *, times):
        return x[:, None] * sx_jax.primitive(Count)(x, reset=True)

    def tangent(kernel):
        function = functools.partial(sx_jax.primitive(kernel), times=1)
        return jax.jit(lambda x: jax.jvp(function, [x], [x])[1]).lower(W).as_text()

    rule = sx_jax.vjp(lambda call, dy: 3 * dy[:, 0])
    kernel = variant(Repeat, decompose=sx_jax.traced(reference), rule=rule)
    assert targets(tangent(variant(kernel, effectful="ordered"))) == ["t_count", "t_repeat"]
    with pytest.raises(ValueError, match="Repeat's decomposition or jvp rule has the ordered"):
        tangent(kernel)
