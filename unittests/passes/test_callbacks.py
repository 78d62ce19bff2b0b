"""Host callbacks are refused, and go on request."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback

import stablehlo_ext as sx

ONE = np.float32(1)


@pytest.fixture(scope="module")
def lowered():
    def checked_root(x):
        jax.debug.print("{}", x, ordered=True)
        x = lax.cond(x < 0, lambda: jax.pure_callback(np.abs, ONE, x), lambda: x)
        others = np.ones(2, np.int32), np.True_, np.complex64(1)
        return jnp.sqrt(jnp.abs(x)), io_callback(lambda _: others, others, x)

    return jax.jit(checked_root).lower(ONE)


def test_results_become_nan_or_zero(lowered):
    run = sx.compile(sx.decompose(lowered, drop_callbacks=True))
    root, integers, boolean, complex_number = run(np.float32(4))
    assert (root, integers.tolist(), boolean) == (2, [0, 0], False)
    assert np.isnan(complex_number)
    assert np.isnan(run(np.float32(-4))[0])


def test_each_refusal_names_the_option(lowered):
    with pytest.raises(ValueError, match=r"drop_callbacks=True.*NaN"):
        sx.evaluate(lowered, ONE)
    with pytest.raises(ValueError, match=r"drop_callbacks=True.*NaN"):
        sx.decompose(lowered, consumer="stablehlo")
    for consumer in (None, "stablehlo"):
        found = sx.summary(lowered, consumer=consumer)
        [obstacle] = [o for o in found.obstacles if "callback" in o.what]
        assert "drop_callbacks=True" in obstacle.fix
        assert not obstacle.is_automatic
    assert ("--drop-callbacks",) in [call.removed_by for call in found.custom_calls]
