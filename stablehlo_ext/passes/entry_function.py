"""Finding a module's entry function, and changing its signature."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from stablehlo_ext._bindings import Value, func, ir
from stablehlo_ext.attributes.values import attributes_of, from_attribute
from stablehlo_ext.core import arguments
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.lifetime import module_state
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.ops.functions import unused_name
from stablehlo_ext.ops.shape_operands import cast, constant
from stablehlo_ext.ops.symbols import (
    Symbols,
    callee_names,
    is_public,
    set_signature,
    set_symbol,
    signature_of,
    symbol_of,
)
from stablehlo_ext.ops.tuples import flatten_tuple, pack_tuple
from stablehlo_ext.passes.editing import remove_attributes
from stablehlo_ext.types.avals import is_token, leaf_types

_DONATION = ["tf.aliasing_output"]


def functions_of(module: ir.Module) -> list[ir.Operation]:
    ops = (op.operation for op in module.body.operations)
    return [op for op in ops if op.name == "func.func"]


def entry_function(module: ir.Module, name: str | None = None) -> ir.Operation:
    """Finds the function `name`. By default, that is `main`, or else the only public one."""
    defined = [function for function in functions_of(module) if blocks(function)]
    wanted = "main" if name is None else arguments.instance(name, str, "entry").removeprefix("@")
    named = [function for function in defined if symbol_of(function) == wanted]
    public = [function for function in defined if is_public(function)]
    if named or (name is None and len(public) == 1):
        return (named or public)[0]
    names = ", ".join(f"@{printable(symbol_of(function))}" for function in public[:10]) or "none"
    if name is not None:
        raise ValueError(
            f"entry: there is no function @{printable(wanted)}; the public functions are {names}"
        )
    hint = ". Choose with entry (--entry)" * bool(defined)
    raise ValueError(f"module needs a function @main, or only one public one; it has {names}{hint}")


def make_only_public(module: ir.Module, main: ir.Operation) -> None:
    """Makes `main` public, and every other function private."""
    for function in functions_of(module):
        visibility = "public" if function == main else "private"
        function.attributes["sym_visibility"] = ir.StringAttr.get(visibility)


def rename(module: ir.Module, function: ir.Operation, name: str) -> None:
    """Renames a function that nothing calls. Any other function of that name is renamed first."""
    for other in functions_of(module):
        if other != function and symbol_of(other) == name:
            spare = unused_name(module.operation, name)
            ir.SymbolTable.replace_all_symbol_uses(name, spare, module.operation)
            set_symbol(other, spare)
    set_symbol(function, name)


def attr_dicts(function: ir.Operation, key: str, count: int) -> list[ir.DictAttr]:
    """The attribute dictionary of each argument or result. `key` is `arg_attrs` or `res_attrs`."""
    if key not in function.attributes:
        return [ir.DictAttr.get({}, function.context)] * count
    return [ir.DictAttr(entry) for entry in ir.ArrayAttr(function.attributes[key])]


def _roles(function: ir.Operation, key: str, types: Sequence[ir.Type]) -> list[str]:
    roles = []
    for type, attrs in zip(types, attr_dicts(function, key, len(types)), strict=True):
        # Before calling convention 9, JAX passed a token as an empty tensor.
        if is_token(type) or "jax.token" in attrs:
            roles.append("token")
        elif any(
            name in attrs and from_attribute(attrs[name]) in ("_platform_index", True)
            for name in ("jax.global_constant", "jax.platform_index")
        ):
            roles.append("platform")
        else:
            roles.append("data")
    return roles


def argument_roles(function: ir.Operation) -> list[str]:
    """Classifies each argument as the `platform` index, an effect `token`, or `data`."""
    return _roles(function, "arg_attrs", list(signature_of(function).inputs))


def data_types(function: ir.Operation) -> list[ir.Type]:
    """The types of the arguments that a caller passes."""
    pairs = zip(signature_of(function).inputs, argument_roles(function), strict=True)
    return [type for type, role in pairs if role == "data"]


def check_platform_index(module: ir.Module, main: ir.Operation, platform_index: int | None) -> None:
    """Raises a ValueError if `platform_index` is missing or out of range for this module."""
    is_multi_platform = "platform" in argument_roles(main)
    if platform_index is None:
        if is_multi_platform:
            raise ValueError(
                "this export is for several platforms: choose one with platform_index "
                "(--platform-index), its position in `Exported.platforms`"
            )
        return
    index = arguments.integer(platform_index, "platform_index", minimum=0)
    count = _platform_count(module, main) if is_multi_platform else 1
    if count is not None and index >= count:
        raise ValueError(
            f"platform_index must be below {count}, the number of platforms, got {index}"
        )


def _platform_count(module: ir.Module, main: ir.Operation) -> int | None:
    """Counts an export's platforms, or else the branches of a `case` on the platform index."""
    if (export := module_state(module).origin.export) is not None:
        return len(export.platforms)
    symbols = Symbols()
    pending: list[Value] = [blocks(main)[0].arguments[argument_roles(main).index("platform")]]
    seen = set(pending)
    while pending:
        for use in pending.pop().uses:
            user, derived = use.owner.operation, list[Value]()
            if user.name == "stablehlo.case":
                return len(user.regions)
            if user.name == "stablehlo.convert":
                derived = [user.result]
            elif user.name == "func.call" and (callee := symbols.lookup(user, *callee_names(user))):
                derived = [block.arguments[use.operand_number] for block in blocks(callee)[:1]]
            pending += [value for value in derived if value not in seen]
            seen.update(derived)
    return None


def record_platform(module: ir.Module, platform_index: int | None) -> None:
    """Records in the module's state that only this one of its platforms remains."""
    record = module_state(module)
    if (export := record.origin.export) and platform_index is not None:
        chosen = export.platforms[platform_index : platform_index + 1]
        export = dataclasses.replace(export, platforms=chosen)
        record.origin = dataclasses.replace(record.origin, export=export)


def choose_platform(module: ir.Module, main: ir.Operation, platform_index: int) -> None:
    """Makes the platform index a constant in every function, and removes it from the entry."""
    check_platform_index(module, main, platform_index)
    bind_implicit_arguments(main, platform_index, keep_tokens=True)
    record_platform(module, platform_index)
    for function in functions_of(module):
        for block in blocks(function)[:1]:
            with function.location, ir.InsertionPoint.at_block_begin(block):
                for argument, role in zip(block.arguments, argument_roles(function), strict=True):
                    if role == "platform":
                        argument.replace_all_uses_with(
                            _implicit_value(argument.type, platform_index)
                        )


def bind_implicit_arguments(
    function: ir.Operation, platform_index: int | None, *, keep_tokens: bool = False
) -> None:
    """Removes the platform index and the effect tokens from the signature, in place."""
    block, signature = blocks(function)[0], signature_of(function)
    roles = argument_roles(function)
    result_roles = _roles(function, "res_attrs", list(signature.results))
    if keep_tokens:
        roles, result_roles = (
            [r.replace("token", "data") for r in x] for x in (roles, result_roles)
        )
    if {*roles, *result_roles} <= {"data"}:
        return
    arg_attrs = attr_dicts(function, "arg_attrs", len(roles))
    res_attrs = attr_dicts(function, "res_attrs", len(result_roles))
    with function.location, ir.InsertionPoint.at_block_begin(block):
        for i in reversed([i for i, role in enumerate(roles) if role != "data"]):
            argument = block.arguments[i]
            argument.replace_all_uses_with(_implicit_value(argument.type, platform_index or 0))
            block.erase_argument(i)
    set_returned(function, _data(list(terminator(block).operands), result_roles))
    if "token" in result_roles:  # A donation refers to a result by its position, which has changed.
        arg_attrs = [without_keys(attrs, _DONATION) for attrs in arg_attrs]
    function.attributes["arg_attrs"] = ir.ArrayAttr.get(_data(arg_attrs, roles))
    function.attributes["res_attrs"] = ir.ArrayAttr.get(_data(res_attrs, result_roles))


def flatten_signature(function: ir.Operation) -> None:
    """Makes each leaf of a tuple an argument or a result of its own."""
    block, signature = blocks(function)[0], signature_of(function)
    if not any(isinstance(t, ir.TupleType) for t in (*signature.inputs, *signature.results)):
        return
    old, attrs = list(block.arguments), []
    with function.location, ir.InsertionPoint.at_block_begin(block):
        for argument, own in zip(old, attr_dicts(function, "arg_attrs", len(old)), strict=True):
            leaves = [block.add_argument(t, function.location) for t in leaf_types(argument.type)]
            argument.replace_all_uses_with(pack_tuple(leaves, argument.type))
            is_tuple = isinstance(argument.type, ir.TupleType)
            # A donation refers to a result by its position, which is about to change.
            attrs += [ir.DictAttr.get({}) if is_tuple else without_keys(own, _DONATION)] * len(
                leaves
            )
    for i in reversed(range(len(old))):
        block.erase_argument(i)
    function.attributes["arg_attrs"] = ir.ArrayAttr.get(attrs)
    with (last := terminator(block)).location, ir.InsertionPoint(last):
        returned = [leaf for value in last.operands for leaf in flatten_tuple(value)]
    set_returned(function, returned)


def set_returned(function: ir.Operation, values: list[Value]) -> None:
    """Makes `function` return `values`, and brings its signature up to date."""
    last = terminator(blocks(function)[-1])
    func.ReturnOp(values, loc=last.location, ip=ir.InsertionPoint(last))
    last.erase()
    inputs = [argument.type for argument in blocks(function)[0].arguments]
    set_signature(function, inputs, [value.type for value in values])
    remove_attributes(function, ["res_attrs"])


def convert_signature(
    function: ir.Operation, inputs: Sequence[ir.Type], results: Sequence[ir.Type]
) -> None:
    """Gives `function` other argument and result element types, and converts at its boundary."""
    block, last = blocks(function)[0], terminator(blocks(function)[-1])
    with function.location, ir.InsertionPoint.at_block_begin(block):
        for argument, type in zip(block.arguments, inputs, strict=True):
            if (old := argument.type) != type:
                argument.set_type(type)
                converted = ir.Operation.create("stablehlo.convert", [old], [argument])
                argument.replace_all_uses_except(converted.result, converted)
    with last.location, ir.InsertionPoint(last):
        returned = [cast(value, type) for value, type in zip(last.operands, results, strict=True)]
    set_returned(function, returned)


def _data(items: list[Any], roles: list[str]) -> list[Any]:
    return [item for item, role in zip(items, roles, strict=True) if role == "data"]


def _implicit_value(type: ir.Type, platform_index: int) -> Value:
    if is_token(type):
        return ir.Operation.create("stablehlo.after_all", [type]).result
    tensor = ir.ShapedType(type)
    return constant(platform_index if tensor.rank == 0 else [], tensor.element_type)


def without_keys(attrs: ir.DictAttr, names: Sequence[str]) -> ir.DictAttr:
    kept = {name: entry for name, entry in attributes_of(attrs).items() if name not in names}
    return ir.DictAttr.get(kept, attrs.context)
