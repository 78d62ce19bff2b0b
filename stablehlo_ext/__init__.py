"""A thin, typed layer over the MLIR and StableHLO Python bindings."""

import importlib
from typing import TYPE_CHECKING

from stablehlo_ext._bindings import func as func, ir as ir, stablehlo as stablehlo

# The public names of each module, which is imported when one of them is first used.
_NAMES = {
    "attributes.collectives": "verify_source_target_pairs",
    "attributes.literals": "constant_integers dense dense_ints to_numpy",
    "attributes.values": "has_custom_layout layout_attributes",
    "attributes.window": "Window",
    "consumers.built_in": "CONSUMERS",
    "consumers.consumer": "Consumer",
    "core.context": "make_ir_context module",
    "core.diagnostics": "Diagnostic ParseError VerificationError",
    "core.isolation": "CrashError",
    "declarations.cpp.header": "cpp_header",
    "declarations.fields": (
        "Attr Callee Element Operand Operands Result Results Scratch Size column_major constraint"
    ),
    "declarations.kernel": "Kernel",
    "declarations.pseudo_op": "PseudoOpAdaptor",
    "declarations.targets": "ByPlatform",
    "dynamic": "DYNAMIC_OPS",
    "dynamic.approx_top_k": "DynamicApproxTopKOpAdaptor dynamic_approx_top_k",
    "dynamic.reduce_window": "DynamicReduceWindowOpAdaptor dynamic_reduce_window",
    "dynamic.rng_bit_generator": "DynamicRngBitGeneratorOpAdaptor dynamic_rng_bit_generator",
    "dynamic.top_k": "DynamicTopKOpAdaptor dynamic_top_k",
    "formats.files": "load parse",
    "kernels": "KERNELS",
    "notebook.extension": "load_ipython_extension unload_ipython_extension",
    "ops.adaptor": "CustomCallAdaptor",
    "ops.custom_call": "custom_call",
    "ops.functions": "function",
    "ops.tuples": (
        "flatten_tuple is_empty_tuple pack_tuple tuple_from_results wrap_results_in_tuple"
    ),
    "reports.diff": "Diff diff",
    "reports.summary": "Summary summary",
    "tensor.functions": (
        "arange argmax argsort asarray concatenate dynamic_index_in_dim dynamic_slice_in_dim "
        "dynamic_update_slice_in_dim full gather max_dim min_dim take take_along_axis"
    ),
    "tensor.loops": "fori_loop while_loop",
    "tensor.tensor": "Tensor",
    "transforms.decompose": "decompose expand",
    "transforms.evaluate": "CompiledFunction compile evaluate",
    "transforms.save": "save serialize",
    "transforms.specialize": "specialize",
    "transforms.verify": "diagnose verify",
    "types.avals": "ShapedArray aval_to_ir_type untuple",
    "types.conversion": "shape_to_type type_to_shape",
    "types.dims": "Bounded compatible element_type shape",
    "types.dtypes": "dtype_to_ir_type ir_type_to_dtype",
    "types.hlo_shapes": "ArrayShape Layout TokenShape TupleShape parse_shape",
    "types.kinds": "BOOL COMPLEX FLOAT I32 INTEGER UI64 TensorOf",
    "types.shaped": "NamedTensorType TensorView TypeBuilder clone strided_layout",
}

if TYPE_CHECKING:  # The same names, for type checkers and editors.
    from stablehlo_ext.attributes.collectives import (
        verify_source_target_pairs as verify_source_target_pairs,
    )
    from stablehlo_ext.attributes.literals import (
        constant_integers as constant_integers,
        dense as dense,
        dense_ints as dense_ints,
        to_numpy as to_numpy,
    )
    from stablehlo_ext.attributes.values import (
        has_custom_layout as has_custom_layout,
        layout_attributes as layout_attributes,
    )
    from stablehlo_ext.attributes.window import Window as Window
    from stablehlo_ext.consumers.built_in import CONSUMERS as CONSUMERS
    from stablehlo_ext.consumers.consumer import Consumer as Consumer
    from stablehlo_ext.core.context import make_ir_context as make_ir_context, module as module
    from stablehlo_ext.core.diagnostics import (
        Diagnostic as Diagnostic,
        ParseError as ParseError,
        VerificationError as VerificationError,
    )
    from stablehlo_ext.core.isolation import CrashError as CrashError
    from stablehlo_ext.declarations.cpp.header import cpp_header as cpp_header
    from stablehlo_ext.declarations.fields import (
        Attr as Attr,
        Callee as Callee,
        Element as Element,
        Operand as Operand,
        Operands as Operands,
        Result as Result,
        Results as Results,
        Scratch as Scratch,
        Size as Size,
        column_major as column_major,
        constraint as constraint,
    )
    from stablehlo_ext.declarations.kernel import Kernel as Kernel
    from stablehlo_ext.declarations.pseudo_op import PseudoOpAdaptor as PseudoOpAdaptor
    from stablehlo_ext.declarations.targets import ByPlatform as ByPlatform
    from stablehlo_ext.dynamic import DYNAMIC_OPS as DYNAMIC_OPS
    from stablehlo_ext.dynamic.approx_top_k import (
        DynamicApproxTopKOpAdaptor as DynamicApproxTopKOpAdaptor,
        dynamic_approx_top_k as dynamic_approx_top_k,
    )
    from stablehlo_ext.dynamic.reduce_window import (
        DynamicReduceWindowOpAdaptor as DynamicReduceWindowOpAdaptor,
        dynamic_reduce_window as dynamic_reduce_window,
    )
    from stablehlo_ext.dynamic.rng_bit_generator import (
        DynamicRngBitGeneratorOpAdaptor as DynamicRngBitGeneratorOpAdaptor,
        dynamic_rng_bit_generator as dynamic_rng_bit_generator,
    )
    from stablehlo_ext.dynamic.top_k import (
        DynamicTopKOpAdaptor as DynamicTopKOpAdaptor,
        dynamic_top_k as dynamic_top_k,
    )
    from stablehlo_ext.formats.files import load as load, parse as parse
    from stablehlo_ext.kernels import KERNELS as KERNELS
    from stablehlo_ext.notebook.extension import (
        load_ipython_extension as load_ipython_extension,
        unload_ipython_extension as unload_ipython_extension,
    )
    from stablehlo_ext.ops.adaptor import CustomCallAdaptor as CustomCallAdaptor
    from stablehlo_ext.ops.custom_call import custom_call as custom_call
    from stablehlo_ext.ops.functions import function as function
    from stablehlo_ext.ops.tuples import (
        flatten_tuple as flatten_tuple,
        is_empty_tuple as is_empty_tuple,
        pack_tuple as pack_tuple,
        tuple_from_results as tuple_from_results,
        wrap_results_in_tuple as wrap_results_in_tuple,
    )
    from stablehlo_ext.reports.diff import Diff as Diff, diff as diff
    from stablehlo_ext.reports.summary import Summary as Summary, summary as summary
    from stablehlo_ext.tensor.functions import (
        arange as arange,
        argmax as argmax,
        argsort as argsort,
        asarray as asarray,
        concatenate as concatenate,
        dynamic_index_in_dim as dynamic_index_in_dim,
        dynamic_slice_in_dim as dynamic_slice_in_dim,
        dynamic_update_slice_in_dim as dynamic_update_slice_in_dim,
        full as full,
        gather as gather,
        max_dim as max_dim,
        min_dim as min_dim,
        take as take,
        take_along_axis as take_along_axis,
    )
    from stablehlo_ext.tensor.loops import fori_loop as fori_loop, while_loop as while_loop
    from stablehlo_ext.tensor.tensor import Tensor as Tensor
    from stablehlo_ext.transforms.decompose import decompose as decompose, expand as expand
    from stablehlo_ext.transforms.evaluate import (
        CompiledFunction as CompiledFunction,
        compile as compile,
        evaluate as evaluate,
    )
    from stablehlo_ext.transforms.save import save as save, serialize as serialize
    from stablehlo_ext.transforms.specialize import specialize as specialize
    from stablehlo_ext.transforms.verify import diagnose as diagnose, verify as verify
    from stablehlo_ext.types.avals import (
        ShapedArray as ShapedArray,
        aval_to_ir_type as aval_to_ir_type,
        untuple as untuple,
    )
    from stablehlo_ext.types.conversion import (
        shape_to_type as shape_to_type,
        type_to_shape as type_to_shape,
    )
    from stablehlo_ext.types.dims import (
        Bounded as Bounded,
        compatible as compatible,
        element_type as element_type,
        shape as shape,
    )
    from stablehlo_ext.types.dtypes import (
        dtype_to_ir_type as dtype_to_ir_type,
        ir_type_to_dtype as ir_type_to_dtype,
    )
    from stablehlo_ext.types.hlo_shapes import (
        ArrayShape as ArrayShape,
        Layout as Layout,
        TokenShape as TokenShape,
        TupleShape as TupleShape,
        parse_shape as parse_shape,
    )
    from stablehlo_ext.types.kinds import (
        BOOL as BOOL,
        COMPLEX as COMPLEX,
        FLOAT as FLOAT,
        I32 as I32,
        INTEGER as INTEGER,
        UI64 as UI64,
        TensorOf as TensorOf,
    )
    from stablehlo_ext.types.shaped import (
        NamedTensorType as NamedTensorType,
        TensorView as TensorView,
        TypeBuilder as TypeBuilder,
        clone as clone,
        strided_layout as strided_layout,
    )
else:
    _MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
    __all__ = sorted([*_MODULES, "func", "ir", "stablehlo"])

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        found = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
        globals()[name] = found
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
