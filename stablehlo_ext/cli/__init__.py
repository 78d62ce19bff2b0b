"""The commands `stablehlo-ext-opt` and `stablehlo-ext-translate`."""
