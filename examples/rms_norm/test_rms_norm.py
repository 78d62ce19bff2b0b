from rms_norm import RmsNorm

from stablehlo_ext import jax as sx_jax


def test_rms_norm():
    sx_jax.opcheck(RmsNorm)
