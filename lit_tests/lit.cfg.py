from stablehlo_ext.lit.config import configure

configure(config)
