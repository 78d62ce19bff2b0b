"""A thin, typed layer over the MLIR and StableHLO Python bindings."""

from stablehlo_ext._bindings import func, ir, stablehlo
from stablehlo_ext.attributes.collectives import verify_source_target_pairs
from stablehlo_ext.attributes.literals import constant_integers, dense, dense_ints, to_numpy
from stablehlo_ext.attributes.values import has_custom_layout, layout_attributes
from stablehlo_ext.attributes.window import Window
from stablehlo_ext.core.context import make_ir_context, module
from stablehlo_ext.core.diagnostics import Diagnostic, ParseError, VerificationError
from stablehlo_ext.core.isolation import CrashError
from stablehlo_ext.dynamic import DYNAMIC_OPS
from stablehlo_ext.dynamic.approx_top_k import DynamicApproxTopKOpAdaptor, dynamic_approx_top_k
from stablehlo_ext.dynamic.reduce_window import DynamicReduceWindowOpAdaptor, dynamic_reduce_window
from stablehlo_ext.dynamic.rng_bit_generator import (
    DynamicRngBitGeneratorOpAdaptor,
    dynamic_rng_bit_generator,
)
from stablehlo_ext.dynamic.top_k import DynamicTopKOpAdaptor, dynamic_top_k
from stablehlo_ext.formats.files import load, parse
from stablehlo_ext.kernels import KERNELS
from stablehlo_ext.ops.adaptor import CustomCallAdaptor
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.declarations import (
    Attr,
    Callee,
    Element,
    Operand,
    Operands,
    Result,
    Results,
    column_major,
    constraint,
)
from stablehlo_ext.ops.functions import function
from stablehlo_ext.ops.kernel import Kernel
from stablehlo_ext.ops.kinds import BOOL, COMPLEX, FLOAT, I32, INTEGER, UI64, TensorOf
from stablehlo_ext.ops.pseudo_op import PseudoOpAdaptor
from stablehlo_ext.ops.tensor import Tensor
from stablehlo_ext.ops.tuples import (
    flatten_tuple,
    is_empty_tuple,
    pack_tuple,
    tuple_from_results,
    untuple,
    wrap_results_in_tuple,
)
from stablehlo_ext.tools.diff import Diff, diff
from stablehlo_ext.tools.notebook import load_ipython_extension, unload_ipython_extension
from stablehlo_ext.tools.summary import Summary, summary
from stablehlo_ext.transforms.decompose import decompose, expand
from stablehlo_ext.transforms.evaluate import compile, evaluate
from stablehlo_ext.transforms.save import save, serialize
from stablehlo_ext.transforms.specialize import specialize
from stablehlo_ext.transforms.verify import diagnose, verify
from stablehlo_ext.types.avals import ShapedArray, aval_to_ir_type
from stablehlo_ext.types.conversion import shape_to_type, type_to_shape
from stablehlo_ext.types.dims import Bounded, compatible, element_type, shape
from stablehlo_ext.types.dtypes import dtype_to_ir_type, ir_type_to_dtype
from stablehlo_ext.types.hlo_shapes import ArrayShape, Layout, TokenShape, TupleShape, parse_shape
from stablehlo_ext.types.shaped import (
    NamedTensorType,
    TensorView,
    TypeBuilder,
    clone,
    strided_layout,
)

__all__ = [
    "BOOL", "COMPLEX", "DYNAMIC_OPS", "FLOAT", "I32", "INTEGER", "KERNELS", "UI64", "ArrayShape",
    "Attr", "Bounded", "Callee", "CrashError", "CustomCallAdaptor", "Diagnostic", "Diff",
    "DynamicApproxTopKOpAdaptor", "DynamicReduceWindowOpAdaptor", "DynamicRngBitGeneratorOpAdaptor",
    "DynamicTopKOpAdaptor", "Element", "Kernel", "Layout", "NamedTensorType", "Operand", "Operands",
    "ParseError", "PseudoOpAdaptor", "Result", "Results", "ShapedArray", "Summary", "Tensor",
    "TensorOf", "TensorView", "TokenShape", "TupleShape", "TypeBuilder", "VerificationError",
    "Window", "aval_to_ir_type", "clone", "column_major", "compatible", "compile",
    "constant_integers", "constraint", "custom_call", "decompose", "dense", "dense_ints",
    "diagnose", "diff", "dtype_to_ir_type", "dynamic_approx_top_k", "dynamic_reduce_window",
    "dynamic_rng_bit_generator", "dynamic_top_k", "element_type", "evaluate", "expand",
    "flatten_tuple", "func", "function", "has_custom_layout", "ir", "ir_type_to_dtype",
    "is_empty_tuple", "layout_attributes", "load", "load_ipython_extension", "make_ir_context",
    "module", "pack_tuple", "parse", "parse_shape", "save", "serialize", "shape", "shape_to_type",
    "specialize", "stablehlo", "strided_layout", "summary", "to_numpy", "tuple_from_results",
    "type_to_shape", "unload_ipython_extension", "untuple", "verify", "verify_source_target_pairs",
    "wrap_results_in_tuple",
]  # fmt: skip
