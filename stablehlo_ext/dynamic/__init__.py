"""The pseudo-ops: XLA's four dynamic ops that are written as custom calls, one file each."""

from stablehlo_ext.declarations.pseudo_op import PseudoOpAdaptor
from stablehlo_ext.dynamic.approx_top_k import DynamicApproxTopKOpAdaptor
from stablehlo_ext.dynamic.reduce_window import DynamicReduceWindowOpAdaptor
from stablehlo_ext.dynamic.rng_bit_generator import DynamicRngBitGeneratorOpAdaptor
from stablehlo_ext.dynamic.top_k import DynamicTopKOpAdaptor

DYNAMIC_OPS: tuple[type[PseudoOpAdaptor], ...] = (
    DynamicReduceWindowOpAdaptor,
    DynamicRngBitGeneratorOpAdaptor,
    DynamicTopKOpAdaptor,
    DynamicApproxTopKOpAdaptor,
)
