"""Sets up a lit suite. A whole `lit.cfg.py` is:

from stablehlo_ext.lit import configure
configure(config)
"""

from stablehlo_ext.lit.config import configure

__all__ = ["configure"]
