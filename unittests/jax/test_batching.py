import jax
import numpy as np
import pytest
from extension_kernels import Pick, Repeat, pick
from jax_support import COLUMNS, A, X, Z, assert_close, assert_same, variant

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax

pytestmark = pytest.mark.usefixtures("library")
AT_MOST_8 = sx.constraint("C1", "rows <= 8")(lambda self: self.rows <= 8)


@pytest.mark.parametrize(
    ("kernel", "axes", "arrays", "loops"),
    [
        (Pick, (None, 0, None), (COLUMNS, A, Z[0]), False),
        (Pick, (0, 0, 0), (np.stack([COLUMNS, COLUMNS // 2] * 2), A, Z), True),
        (variant(Pick, small=AT_MOST_8), (None, 0, 0), (COLUMNS, A, Z), True),
    ],
    ids=["repeats an operand", "maps the indices", "folding would break a constraint"],
)
def test_vmap_folds_where_it_can(kernel, axes, arrays, loops):
    function = sx_jax.primitive(kernel)
    assert_same(lambda f: jax.vmap(f, axes), function, pick, *arrays)
    assert ("scan" in str(jax.make_jaxpr(jax.vmap(function, axes))(*arrays))) == loops


def test_result_types_grow_with_the_batch():
    function = sx_jax.primitive(variant(Repeat, times=None, decompose=None))
    types = [jax.ShapeDtypeStruct((3, 2), np.float32)]
    got = jax.vmap(jax.vmap(lambda x: function(x, result_types=types)))(X)
    assert_close(got, np.stack([X, X], -1))


def test_a_loop_passes_a_token_from_call_to_call():
    class Send(sx.Kernel):
        target, effectful = "t_send", True
        x, before = sx.Operand(type="f32[n]"), sx.Operand()
        y, after = sx.Result(type="f32[n]"), sx.Result(aliases="before")
        decompose = sx_jax.traced(lambda x, before: (2 * x, before))

    def send(xs):
        function = sx_jax.primitive(Send, [])
        return jax.vmap(function, (0, None), (0, None))(xs, jax.lax.create_token())[0]

    def real(x):
        return sx_jax.primitive(Send)(x, jax.lax.create_token())[0]

    for xs in (X[0], X[0, :0]):
        assert_close(jax.jit(send)(xs), 2 * xs)
    # Either a loop carries the token, or each call takes that of the call before it.
    calls = Send.find(sx.parse(jax.jit(jax.vmap(real)).lower(X[0]).as_text()))
    if len(calls) == 1:
        assert isinstance(calls[0].before.owner, sx.ir.Block)
        assert len(list(calls[0].after.uses)) == 1
    else:
        assert [call.before for call in calls[1:]] == [call.after for call in calls[:7]]
