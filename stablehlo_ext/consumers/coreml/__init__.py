"""Core ML, by way of the stablehlo-coreml converter."""
