"""From a module with a single entry to a program that an engine can run."""

from __future__ import annotations

from collections.abc import Callable

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import attribute_names, ir
from stablehlo_ext.core.operations import blocks, copy_module, find_ops, key_of, terminator
from stablehlo_ext.core.rollback import erase_unused
from stablehlo_ext.engines.interpreter import prepare_interpreter
from stablehlo_ext.engines.iree import prepare_iree
from stablehlo_ext.engines.limits import Program
from stablehlo_ext.engines.quantized import without_quantization
from stablehlo_ext.engines.stand_ins import hide_vendor_attributes
from stablehlo_ext.engines.xla import prepare_xla
from stablehlo_ext.rewrites.declared import Kernels
from stablehlo_ext.rewrites.deprecated import DEPRECATED
from stablehlo_ext.rewrites.driver import Rewrites, remove_attributes, rewrite, run_passes
from stablehlo_ext.rewrites.dynamic_shapes import DYNAMIC_SHAPES
from stablehlo_ext.rewrites.entry import UNPACK, data_types, entry_function, rename, set_returned
from stablehlo_ext.rewrites.normalize import DROP_ASSERTIONS, SET_SIZE, strip_bounds, taken_branch
from stablehlo_ext.rewrites.one_device import ONE_DEVICE, device_counts
from stablehlo_ext.rewrites.weights import CONSTANT, read_resource
from stablehlo_ext.transforms.decompose import all_rules, make_plain
from stablehlo_ext.transforms.specialize import make_static
from stablehlo_ext.transforms.verify import checked
from stablehlo_ext.types.avals import is_token
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import ir_type_to_dtype

ENGINES: dict[str, Callable[[ir.Module], Program]] = {
    "interpreter": prepare_interpreter,
    "xla": prepare_xla,
    "iree": prepare_iree,
}
# With a start that depends on data, the refiner leaves it in place.
_SLICE = "stablehlo.real_dynamic_slice"


def static_program(module: ir.Module, engine: str, kernels: Kernels) -> Program:
    return prepare(bare(decomposed_for(module, engine, kernels)), engine, kernels)


def decomposed_for(module: ir.Module, engine: str, kernels: Kernels) -> ir.Module:
    rules = {**all_rules(kernels), _SLICE: DYNAMIC_SHAPES[_SLICE], **collectives(module)}
    if engine == "xla":
        rules = {key: rule for key, rule in rules.items() if not _runs_on_xla(key)}
    if not rules.keys().isdisjoint(map(key_of, find_ops(module.operation))):
        rewrite(module, rules, nested=True)
        # A decomposition may use CHLO or a dynamic op.
        module = make_static(module, data_types(entry_function(module)), {}, kernels)
    return module


def prepare(module: ir.Module, engine: str, kernels: Kernels) -> Program:
    if engine == "iree":
        make_plain(module, kernels, {})
    return ENGINES[engine](checked(module))


def _runs_on_xla(key: str) -> bool:
    if key.startswith("@"):
        return _bindings.has_cpu_kernel(key[1:])
    return key not in (*DEPRECATED, *ONE_DEVICE, _SLICE)


def dynamic_program(module: ir.Module, kernels: Kernels) -> Program:
    rewrite(module, {"stablehlo.case": taken_branch, **UNPACK, **SET_SIZE})
    strip_bounds(find_ops(module.operation))
    run_passes(module, "symbol-dce")
    make_plain(module, kernels, {**DROP_ASSERTIONS, **collectives(module)})
    return prepare_iree(checked(bare(module)))


def shape_checks(module: ir.Module) -> ir.Module:
    """A module that can be made static just if `module` is valid for the same arguments."""
    if "jax.uses_shape_polymorphism" not in module.operation.attributes:
        return module
    # JAX states every constraint as an assertion, so the computation itself can go.
    copy = copy_module(module)
    set_returned(entry_function(copy), [])
    erase_unused(copy.operation)
    return copy


def collectives(module: ir.Module) -> Rewrites:
    """An engine has one device, so a module that does not ask for more is for one."""
    return ONE_DEVICE if set(device_counts(module)) <= {1, None} else {}


def bare(module: ir.Module, entry: str | None = None) -> ir.Module:
    """With a `main` of plain arrays, and nothing that says where they live."""
    hide_vendor_attributes(module)
    remove_attributes(module.operation, attribute_names(module.operation))
    for op in find_ops(module.operation, {CONSTANT}):
        read_resource(op)
    rename(module, entry_function(module, entry), "main")
    module = without_quantization(module)
    main = entry_function(module)
    returned = [v for v in terminator(blocks(main)[-1]).operands if not is_token(v.type)]
    for value in returned:
        try:
            ir_type_to_dtype(element_type(value))
        except TypeError:
            raise ValueError(f"no NumPy array can hold the result {value.type}") from None
    set_returned(main, returned)
    remove_attributes(main, ["arg_attrs"])
    return module
