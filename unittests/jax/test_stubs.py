import inspect

import jax
import pytest
from extension_kernels import Repeat, ScaleEach, Softmax, SoftmaxBackward
from jax_support import W, variant

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax


def test_the_signature_of_a_primitive():
    kernels = SoftmaxBackward, Repeat, variant(Repeat, times=None)
    assert [str(inspect.signature(sx_jax.primitive(kernel))) for kernel in kernels] == [
        "(x, w, total, dy, bias=None)",
        "(x, *, times)",
        "(x, *, result_types=None)",
    ]


def test_a_stub_may_take_a_size_by_position():
    @sx_jax.function(Repeat)
    def repeat(x, /, times):
        """Repeats."""

    assert (repeat.__doc__, jax.eval_shape(lambda: repeat(W, 5)).shape) == ("Repeats.", (3, 5))
    with pytest.raises(TypeError, match=r"repeat\(\): missing .* 'times'"):
        repeat(W)
    sx_jax.function(ScaleEach)(lambda xs, *, by=2.0: None)


@pytest.mark.parametrize(
    ("kernel", "stub", "cause"),
    [
        (Softmax, lambda x, w, bias: None, "default of bias must be None, got none"),
        (Softmax, lambda w, x, bias=None: None, "operands in order"),
        (Softmax, lambda *operands: None, "must name each parameter"),
        (Repeat, lambda x: None, "lacks times"),
        (Repeat, lambda x, *, times=2: None, "default of times must be none"),
        (ScaleEach, lambda xs, *, by=3: None, "default of by"),
        (SoftmaxBackward, lambda x, w, total, dy, bias=None, *, nbytes: None, "nbytes is not"),
    ],
)
def test_a_stub_that_disagrees(kernel, stub, cause):
    with pytest.raises(TypeError, match=cause):
        sx_jax.function(kernel)(stub)


def test_a_prng_key_matches_a_pattern_as_its_integers():
    kernel = variant(Repeat, x=sx.Operand(type="u32[*batch, 2]"))
    keys = jax.random.split(jax.random.key(0), 5)
    assert jax.eval_shape(lambda k: sx_jax.primitive(kernel)(k, times=3), keys).shape == (5, 3)


def test_an_operand_that_jax_has_narrowed_says_so():
    kernel = variant(Repeat, x=sx.Operand(type="f64[*batch]"))
    with pytest.raises(ValueError, match="x needs jax_enable_x64"):
        sx_jax.primitive(kernel)(W.astype(float), times=1)
