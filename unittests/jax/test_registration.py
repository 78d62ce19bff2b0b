import ctypes

import jax
import numpy as np
import pytest
from extension_kernels import KERNELS, Echo, Mode, Plan, Repeat, ScaleEach, Softmax, Tile
from jax_support import variant

import stablehlo_ext as sx
from stablehlo_ext import jax as sx_jax


def test_every_kind_of_attribute_reaches_the_handler(library):
    echo = sx_jax.primitive(Echo)
    assert echo().tolist() == [4, 0, 0.5, 0, 3, 0]
    got = echo(plan=Plan(Tile(200, Mode.EXACT), -1), function=b"\xff\0", table=[[7], [8], [9]])
    assert got.tolist() == [200, 1, -1, 2, 9, 4]
    with jax.enable_x64(True):
        assert sx_jax.primitive(ScaleEach)([np.int64(1)], by=2**60 + 1)[0].item() == 2**60 + 1


def test_a_stale_library_shows_both_signatures(library):
    sx_jax.register(library, *KERNELS, variant(Softmax, w=sx.Operand(type="f32[ d ]")))
    with pytest.raises(ImportError, match=r"built for: \(x: f32\[\*batch\]\).*\n.*\(x: f32\[n\]\)"):
        sx_jax.register(library, variant(Repeat, x=sx.Operand(type="f32[n]")))


@pytest.mark.parametrize("target", ["t_missing", "send", "erf"])
def test_a_missing_handler_is_not_found_in_the_c_library(library, target):
    with pytest.raises(ImportError, match=f"has no handler {target}"):
        sx_jax.register(library, variant(Repeat, target=target))


def test_a_failure_registers_nothing(library):
    repeat, echo = (
        jax.ffi.pycapsule(ctypes.CDLL(library)[name]) for name in ("t_repeat", "t_echo")
    )
    again = variant(Repeat, target=("t_again", "t_an_older_name"))
    with pytest.raises(ImportError, match="already registered as t_repeat"):
        sx_jax.register({"t_again": echo, "t_repeat": echo}, again, Repeat)
    with pytest.raises(TypeError, match="the handler of t_again must be a capsule"):
        sx_jax.register({"t_again": print}, again)
    with pytest.raises(ImportError, match="cannot load the library"):
        sx_jax.register(library.with_name("absent.so"), again)
    sx_jax.register({"t_again": repeat}, again)
    assert sx_jax.primitive(again)(1.0, times=2).tolist() == [1, 1]


def test_an_exception_in_a_handler_is_an_error_in_python(library):
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="thrown by Echo"):
        sx_jax.primitive(Echo)(function=b"throw").block_until_ready()
