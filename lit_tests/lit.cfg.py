from stablehlo_ext.tools.lit import configure

configure(config)
