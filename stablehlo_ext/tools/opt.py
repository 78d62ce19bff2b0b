"""The entry points of `stablehlo-ext-opt`."""

from stablehlo_ext.cli.opt import console_main, main

__all__ = ["console_main", "main"]

if __name__ == "__main__":
    console_main()
