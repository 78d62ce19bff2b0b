"""The same names as `stablehlo_ext.jax`."""

from stablehlo_ext.jax import *  # noqa: F403
from stablehlo_ext.jax import __all__ as __all__
