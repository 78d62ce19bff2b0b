"""The same names as `stablehlo_ext.lit`."""

from stablehlo_ext.lit import configure

__all__ = ["configure"]
