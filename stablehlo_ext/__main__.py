"""`python -m stablehlo_ext` is `stablehlo-ext-opt`."""

from stablehlo_ext.cli.opt import console_main

if __name__ == "__main__":
    console_main()
