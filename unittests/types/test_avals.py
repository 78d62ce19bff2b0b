import jax
import numpy as np
import pytest
from jax.interpreters import mlir
from support import DTYPES, T, run_python

import stablehlo_ext as sx

pytestmark = pytest.mark.usefixtures("m")


@pytest.mark.parametrize(
    ("aval", "text"),
    [
        (np.zeros((2, 0), np.uint8), "tensor<2x0xui8>"),
        (np.float16(1), "tensor<f16>"),
        (sx.ShapedArray([None, sx.Bounded(3)], bool), "tensor<?x?xi1, #stablehlo.bounds<?, 3>>"),
        (jax.ShapeDtypeStruct(jax.export.symbolic_shape("b + 1, 4"), np.int8), "tensor<?x4xi8>"),
        (jax.ShapeDtypeStruct((3,), jax.dtypes.float0), "tensor<3xi1>"),
        (jax.eval_shape(lambda: jax.random.key(0)), "tensor<2xui32>"),
        (
            jax.eval_shape(lambda: jax.random.split(jax.random.key(0, impl="rbg"))),
            "tensor<2x4xui32>",
        ),
        (jax.make_jaxpr(jax.lax.create_token)().out_avals[0], "!stablehlo.token"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_aval(aval, text):
    assert sx.aval_to_ir_type(aval) == T(text)


def test_we_agree_with_jax_on_every_dtype_it_has():
    agreed = 0
    for dtype in DTYPES:
        try:
            theirs = mlir.dtype_to_ir_type(dtype)
        except TypeError:
            continue
        assert sx.dtype_to_ir_type(dtype) == theirs
        agreed += 1
    assert agreed >= 28


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ([-1], "dynamic size is None"),
        ([1.5], "integer"),
        ([True], "integer"),
        (3, "sequence"),
        ("23", "sequence"),
        ([2**70], "64 bits"),
    ],
)
def test_bad_shape(shape, cause):
    with pytest.raises((TypeError, ValueError), match=f"shape.*{cause}"):
        sx.ShapedArray(shape, np.float32)


@pytest.mark.parametrize("aval", [3, "f32", np.float32, None])
def test_not_an_aval(aval):
    with pytest.raises(TypeError, match="aval must be"):
        sx.aval_to_ir_type(aval)


def test_no_name_imports_jax():
    code = "import sys; [getattr(sx, name) for name in sx.__all__]; print('jax' in sys.modules)"
    assert run_python(code) == "False"


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ([(None,), (4,), (5,)], False),
        ([(None,), (4,), None], True),
        ([(sx.Bounded(4),), (4,)], True),
        ([(sx.Bounded(9),), (sx.Bounded(4),), (5,)], False),
        ([(sx.Bounded(4),), (sx.Bounded(9),), (5,)], False),
        ([(4,), (sx.Bounded(9),), (5,)], False),
        ([(1,), (1, 1)], False),
        ([None, None], True),
    ],
)
def test_compatible_compares_the_whole_group(shapes, expected):
    assert sx.compatible(*shapes) is expected
