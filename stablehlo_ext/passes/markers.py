"""The `stablehlo_ext.*` attributes, with which the library marks its own changes."""

from __future__ import annotations

from stablehlo_ext._bindings import attribute_names, ir
from stablehlo_ext.core.operations import find_ops
from stablehlo_ext.passes.base import ModulePass, PassOptions
from stablehlo_ext.passes.editing import remove_attributes
from stablehlo_ext.passes.entry_function import attr_dicts, without_keys


def _markers(owner: ir.Operation | ir.DictAttr) -> list[str]:
    return [name for name in attribute_names(owner) if name.startswith("stablehlo_ext.")]


def _drop_markers(module: ir.Module, options: PassOptions) -> ir.Module:
    for op in find_ops(module.operation):
        remove_attributes(op, _markers(op))
        if op.name == "func.func" and "arg_attrs" in op.attributes:
            dicts = attr_dicts(op, "arg_attrs", 0)
            kept = [without_keys(attrs, _markers(attrs)) for attrs in dicts]
            op.attributes["arg_attrs"] = ir.ArrayAttr.get(list(kept))
    return module


DROP_MARKERS = ModulePass(
    "drop-markers", "Removes the `stablehlo_ext.*` attributes.", _drop_markers
)
