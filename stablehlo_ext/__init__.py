"""A thin, typed layer over the MLIR and StableHLO Python bindings."""

import importlib as _importlib
import typing as _typing

from stablehlo_ext._bindings import func as func, ir as ir, stablehlo as stablehlo

# Each name is imported when it is first used: a lowering rule never needs the interpreter.
_NAMES = {
    "attributes.collectives": "verify_source_target_pairs",
    "attributes.layouts": "has_custom_layout layout_attributes",
    "attributes.literals": "constant_integers dense dense_ints to_numpy",
    "attributes.window": "Window",
    "core.context": "make_ir_context module",
    "core.diagnostics": "Diagnostic ParseError VerificationError",
    "core.files": "load parse serialize",
    "dynamic": "DYNAMIC_OPS",
    "dynamic.approx_top_k": "DynamicApproxTopKOpAdaptor dynamic_approx_top_k",
    "dynamic.reduce_window": "DynamicReduceWindowOpAdaptor dynamic_reduce_window",
    "dynamic.rng_bit_generator": "DynamicRngBitGeneratorOpAdaptor dynamic_rng_bit_generator",
    "dynamic.top_k": "DynamicTopKOpAdaptor dynamic_top_k",
    "ops.adaptor": "CustomCallAdaptor",
    "ops.custom_call": "custom_call",
    "ops.declarations": "Callee Operand Operands Result Results constraint",
    "ops.functions": "function",
    "ops.kinds": "BOOL COMPLEX FLOAT I32 INTEGER UI64 TensorOf",
    "ops.pseudo_op": "PseudoOpAdaptor",
    "ops.tuples": (
        "flatten_tuple is_empty_tuple pack_tuple tuple_from_results untuple wrap_results_in_tuple"
    ),
    "tools.notebook": "load_ipython_extension unload_ipython_extension",
    "transforms.evaluate": "evaluate",
    "transforms.expand": "expand",
    "transforms.isolation": "CrashError",
    "transforms.specialize": "specialize",
    "transforms.verify": "diagnose verify",
    "types.avals": "ShapedArray aval_to_ir_type",
    "types.conversion": "shape_to_type type_to_shape",
    "types.dims": "Bounded compatible element_type shape",
    "types.dtypes": "dtype_to_ir_type ir_type_to_dtype",
    "types.hlo_shapes": "ArrayShape Layout TokenShape TupleShape parse_shape",
    "types.shaped": "TypeBuilder clone strided_layout",
    "types.views": "NamedTensorType TensorView",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}

if _typing.TYPE_CHECKING:
    from stablehlo_ext.attributes.collectives import (
        verify_source_target_pairs as verify_source_target_pairs,
    )
    from stablehlo_ext.attributes.layouts import (
        has_custom_layout as has_custom_layout,
        layout_attributes as layout_attributes,
    )
    from stablehlo_ext.attributes.literals import (
        constant_integers as constant_integers,
        dense as dense,
        dense_ints as dense_ints,
        to_numpy as to_numpy,
    )
    from stablehlo_ext.attributes.window import Window as Window
    from stablehlo_ext.core.context import make_ir_context as make_ir_context, module as module
    from stablehlo_ext.core.diagnostics import (
        Diagnostic as Diagnostic,
        ParseError as ParseError,
        VerificationError as VerificationError,
    )
    from stablehlo_ext.core.files import load as load, parse as parse, serialize as serialize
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
    from stablehlo_ext.ops.adaptor import CustomCallAdaptor as CustomCallAdaptor
    from stablehlo_ext.ops.custom_call import custom_call as custom_call
    from stablehlo_ext.ops.declarations import (
        Callee as Callee,
        Operand as Operand,
        Operands as Operands,
        Result as Result,
        Results as Results,
        constraint as constraint,
    )
    from stablehlo_ext.ops.functions import function as function
    from stablehlo_ext.ops.kinds import (
        BOOL as BOOL,
        COMPLEX as COMPLEX,
        FLOAT as FLOAT,
        I32 as I32,
        INTEGER as INTEGER,
        UI64 as UI64,
        TensorOf as TensorOf,
    )
    from stablehlo_ext.ops.pseudo_op import PseudoOpAdaptor as PseudoOpAdaptor
    from stablehlo_ext.ops.tuples import (
        flatten_tuple as flatten_tuple,
        is_empty_tuple as is_empty_tuple,
        pack_tuple as pack_tuple,
        tuple_from_results as tuple_from_results,
        untuple as untuple,
        wrap_results_in_tuple as wrap_results_in_tuple,
    )
    from stablehlo_ext.tools.notebook import (
        load_ipython_extension as load_ipython_extension,
        unload_ipython_extension as unload_ipython_extension,
    )
    from stablehlo_ext.transforms.evaluate import evaluate as evaluate
    from stablehlo_ext.transforms.expand import expand as expand
    from stablehlo_ext.transforms.isolation import CrashError as CrashError
    from stablehlo_ext.transforms.specialize import specialize as specialize
    from stablehlo_ext.transforms.verify import diagnose as diagnose, verify as verify
    from stablehlo_ext.types.avals import (
        ShapedArray as ShapedArray,
        aval_to_ir_type as aval_to_ir_type,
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
    from stablehlo_ext.types.shaped import (
        TypeBuilder as TypeBuilder,
        clone as clone,
        strided_layout as strided_layout,
    )
    from stablehlo_ext.types.views import (
        NamedTensorType as NamedTensorType,
        TensorView as TensorView,
    )
else:
    __all__ = sorted(["func", "ir", "stablehlo", *_HOMES])

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        found = getattr(_importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        globals()[name] = found
        return found

    def __dir__() -> list[str]:
        return __all__
