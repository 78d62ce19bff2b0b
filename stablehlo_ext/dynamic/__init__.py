"""XLA's four dynamic pseudo-ops, one file each."""

from stablehlo_ext.dynamic.approx_top_k import DynamicApproxTopKOpAdaptor
from stablehlo_ext.dynamic.reduce_window import DynamicReduceWindowOpAdaptor
from stablehlo_ext.dynamic.rng_bit_generator import DynamicRngBitGeneratorOpAdaptor
from stablehlo_ext.dynamic.top_k import DynamicTopKOpAdaptor
from stablehlo_ext.ops.pseudo_op import PseudoOpAdaptor

DYNAMIC_OPS: tuple[type[PseudoOpAdaptor], ...] = (
    DynamicReduceWindowOpAdaptor,
    DynamicRngBitGeneratorOpAdaptor,
    DynamicTopKOpAdaptor,
    DynamicApproxTopKOpAdaptor,
)
