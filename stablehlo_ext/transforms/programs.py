"""From a module with one entry function to a program that an engine can run."""

from __future__ import annotations

from typing import cast

from stablehlo_ext._bindings import attribute_names, ir
from stablehlo_ext.consumers.engine import BinaryProgram, Engine, Program, with_stand_ins
from stablehlo_ext.consumers.fitting import build, options_for
from stablehlo_ext.consumers.quantization import stored
from stablehlo_ext.core.operations import blocks, copy_module, find_ops, terminator
from stablehlo_ext.core.rollback import erase_unused
from stablehlo_ext.declarations.registry import Declarations
from stablehlo_ext.ops.symbols import signature_of
from stablehlo_ext.passes.base import PassOptions, run_together
from stablehlo_ext.passes.branches import FOLD_BRANCHES
from stablehlo_ext.passes.catalog import GENERAL_PASSES
from stablehlo_ext.passes.constants import CONSTANT, read_resource
from stablehlo_ext.passes.decompose.custom_calls import DECOMPOSE_DECLARED_CALLS
from stablehlo_ext.passes.editing import remove_attributes
from stablehlo_ext.passes.entry_function import data_types, entry_function, rename, set_returned
from stablehlo_ext.passes.refine.prepare import DECOMPOSE_SET_DIMENSION_SIZE, STRIP_BOUNDS
from stablehlo_ext.passes.shape_assertions import DROP_SHAPE_ASSERTIONS
from stablehlo_ext.passes.sharding.one_device import DEVICE_COUNTS
from stablehlo_ext.passes.tuples import FOLD_TUPLES
from stablehlo_ext.passes.upstream import run_mlir_passes
from stablehlo_ext.refiner.placeholders import hide_vendor_attributes
from stablehlo_ext.transforms.refinement import make_static
from stablehlo_ext.types.avals import is_token
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def static_program(module: ir.Module, engine: Engine, kernels: Declarations) -> Program:
    """Compiles a static module. It may modify `module`."""
    module = decompose_statically(module, engine, kernels)
    prepare_entry(module)
    if engine._types is None:
        return build(module, engine, kernels)
    results = signature_of(entry_function(module)).results
    dtypes = [ir_type_to_dtype(stored(type).element_type) for type in results]
    return with_stand_ins(
        cast(BinaryProgram, build(module, engine, kernels)), dtypes, engine._types
    )


def decompose_statically(module: ir.Module, engine: Engine, kernels: Declarations) -> ir.Module:
    """Rewrites what `engine` lacks in a static module, and keeps it static. It discards `module`.

    A decomposition may create dynamic shapes, so the module is refined again after any.
    """
    options = options_for(engine, PassOptions(kernels, assumes_one_device=True))
    # Where types are emulated, the general passes must take turns with the emulation.
    general = GENERAL_PASSES if engine._types is None else ()
    if run_together(module, [DECOMPOSE_DECLARED_CALLS, *general], options):
        module = make_static(module, data_types(entry_function(module)), {}, PassOptions(kernels))
    return module


def dynamic_program(module: ir.Module, engine: Engine, kernels: Declarations) -> Program:
    """Compiles one program for every size, without its shape assertions. It modifies `module`."""
    passes = [DROP_SHAPE_ASSERTIONS, FOLD_BRANCHES, FOLD_TUPLES, DECOMPOSE_SET_DIMENSION_SIZE]
    run_together(module, passes, PassOptions())
    STRIP_BOUNDS.run(module, PassOptions())
    run_mlir_passes(module, "symbol-dce")
    prepare_entry(module)
    return build(module, engine, kernels, DROP_SHAPE_ASSERTIONS)


def shape_checks(module: ir.Module) -> ir.Module:
    """A module that can be made static for the same arguments as `module`, and often faster."""
    if "jax.uses_shape_polymorphism" not in module.operation.attributes:
        return module
    # JAX states every constraint as an assertion, so the computation itself can go.
    copy = copy_module(module)
    set_returned(entry_function(copy), [])
    erase_unused(copy.operation)
    return copy


def prepare_entry(module: ir.Module, entry: str | None = None) -> None:
    """Gives `module` the calling convention of the engines, in place.

    The entry becomes `main` and loses its token results and argument attributes. Resources become
    dense constants, and the attributes that an engine could not parse are removed.
    """
    hide_vendor_attributes(module)
    names = set(attribute_names(module.operation))
    remove_attributes(module.operation, names - set(DEVICE_COUNTS))
    for op in find_ops(module.operation, {CONSTANT}):
        read_resource(op)
    rename(module, main := entry_function(module, entry), "main")
    returned = [v for v in terminator(blocks(main)[-1]).operands if not is_token(v.type)]
    for value in returned:
        try:
            ir_type_to_dtype(getattr(stored(value.type), "element_type", value.type))
        except TypeError:
            raise ValueError(f"no NumPy array can hold the result {value.type}") from None
    set_returned(main, returned)
    remove_attributes(main, ["arg_attrs"])
