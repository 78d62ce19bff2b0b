"""The same plugin as `stablehlo_ext.lit.pytest_plugin`."""

from stablehlo_ext.lit.pytest_plugin import pytest_collect_file

__all__ = ["pytest_collect_file"]
