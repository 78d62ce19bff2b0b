"""A module's entry function: what a caller passes to it, and what JAX adds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stablehlo_ext._bindings import Value, func, ir
from stablehlo_ext.attributes.values import attributes_of, from_attribute
from stablehlo_ext.core import arguments
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.ops.sizes import constant
from stablehlo_ext.ops.symbols import (
    Symbols,
    callee_names,
    is_public,
    set_signature,
    signature_of,
    symbol_of,
)
from stablehlo_ext.rewrites.driver import remove_attributes
from stablehlo_ext.types.avals import is_token


def functions_of(module: ir.Module) -> list[ir.Operation]:
    ops = (op.operation for op in module.body.operations)
    return [op for op in ops if op.name == "func.func"]


def entry_function(module: ir.Module) -> ir.Operation:
    """`main`, or else the only public function."""
    defined = [function for function in functions_of(module) if blocks(function)]
    found = [function for function in defined if symbol_of(function) == "main"]
    found = found or [function for function in defined if is_public(function)]
    if len(found) != 1:
        names = ", ".join(f"@{symbol_of(function)}" for function in found[:10]) or "none"
        raise ValueError(f"module needs a function @main, or only one public one; it has {names}")
    return found[0]


def _notes(function: ir.Operation, key: str, count: int) -> list[ir.DictAttr]:
    """The attributes of each argument or result."""
    if key not in function.attributes:
        return [ir.DictAttr.get({}, function.context)] * count
    return [ir.DictAttr(entry) for entry in ir.ArrayAttr(function.attributes[key])]


def _roles(function: ir.Operation, key: str, types: Sequence[ir.Type]) -> list[str]:
    roles = []
    for type, notes in zip(types, _notes(function, key, len(types)), strict=True):
        # Before calling convention 9, JAX passed a token as an empty tensor.
        if is_token(type) or "jax.token" in notes:
            roles.append("token")
        elif any(
            name in notes and from_attribute(notes[name]) in ("_platform_index", True)
            for name in ("jax.global_constant", "jax.platform_index")
        ):
            roles.append("platform")
        else:
            roles.append("data")
    return roles


def argument_roles(function: ir.Operation) -> list[str]:
    """For each argument, `platform`, `token` or `data`."""
    return _roles(function, "arg_attrs", list(signature_of(function).inputs))


def data_types(function: ir.Operation) -> list[ir.Type]:
    """The types of the arguments that a caller passes."""
    pairs = zip(signature_of(function).inputs, argument_roles(function), strict=True)
    return [type for type, role in pairs if role == "data"]


def check_platform_index(module: ir.Module, platform_index: int | None) -> None:
    is_multi_platform = "platform" in argument_roles(entry_function(module))
    if platform_index is None:
        if is_multi_platform:
            raise ValueError(
                "this export is for several platforms: choose one with platform_index "
                "(--platform-index), its position in `Exported.platforms`"
            )
        return
    index = arguments.integer(platform_index, "platform_index", minimum=0)
    count = _platform_count(module) if is_multi_platform else 1
    if count is not None and index >= count:
        raise ValueError(
            f"platform_index must be below {count}, the number of platforms, got {index}"
        )


def _platform_count(module: ir.Module) -> int | None:
    """A module does not list its platforms, but a `case` on the index has a branch for each."""
    main, symbols = entry_function(module), Symbols()
    pending: list[Value] = [blocks(main)[0].arguments[argument_roles(main).index("platform")]]
    seen = set(pending)
    while pending:
        for use in pending.pop().uses:
            user, onward = use.owner.operation, list[Value]()
            if user.name == "stablehlo.case":
                return len(user.regions)
            if user.name == "stablehlo.convert":
                onward = [user.result]
            elif user.name == "func.call" and (callee := symbols.lookup(user, *callee_names(user))):
                onward = [block.arguments[use.operand_number] for block in blocks(callee)[:1]]
            pending += [value for value in onward if value not in seen]
            seen.update(onward)
    return None


def choose_platform(module: ir.Module, platform_index: int) -> None:
    """Makes the platform index a constant in every function, and no argument of the entry."""
    check_platform_index(module, platform_index)
    bind_implicit_arguments(entry_function(module), platform_index, keep_tokens=True)
    for function in functions_of(module):
        for block in blocks(function)[:1]:
            with function.location, ir.InsertionPoint.at_block_begin(block):
                for argument, role in zip(block.arguments, argument_roles(function), strict=True):
                    if role == "platform":
                        argument.replace_all_uses_with(_stand_in(argument.type, platform_index))


def bind_implicit_arguments(
    function: ir.Operation, platform_index: int | None, *, keep_tokens: bool = False
) -> None:
    """Takes the platform index and the effect tokens out of the signature."""
    block, signature = blocks(function)[0], signature_of(function)
    roles = argument_roles(function)
    result_roles = _roles(function, "res_attrs", list(signature.results))
    if keep_tokens:
        roles, result_roles = (
            [r.replace("token", "data") for r in x] for x in (roles, result_roles)
        )
    if {*roles, *result_roles} <= {"data"}:
        return
    argument_notes = _notes(function, "arg_attrs", len(roles))
    result_notes = _notes(function, "res_attrs", len(result_roles))
    with function.location, ir.InsertionPoint.at_block_begin(block):
        for i in reversed([i for i, role in enumerate(roles) if role != "data"]):
            argument = block.arguments[i]
            argument.replace_all_uses_with(_stand_in(argument.type, platform_index or 0))
            block.erase_argument(i)
    set_returned(function, _data(list(terminator(block).operands), result_roles))
    if "token" in result_roles:  # Donations name results by numbers, which have just changed.
        argument_notes = [without(notes, ["tf.aliasing_output"]) for notes in argument_notes]
    function.attributes["arg_attrs"] = ir.ArrayAttr.get(_data(argument_notes, roles))
    function.attributes["res_attrs"] = ir.ArrayAttr.get(_data(result_notes, result_roles))


def set_returned(function: ir.Operation, values: list[Value]) -> None:
    """Makes `function` return `values`, and brings its signature up to date."""
    last = terminator(blocks(function)[-1])
    func.ReturnOp(values, loc=last.location, ip=ir.InsertionPoint(last))
    last.erase()
    inputs = [argument.type for argument in blocks(function)[0].arguments]
    set_signature(function, inputs, [value.type for value in values])
    remove_attributes(function, ["res_attrs"])


def _data(items: list[Any], roles: list[str]) -> list[Any]:
    return [item for item, role in zip(items, roles, strict=True) if role == "data"]


def _stand_in(type: ir.Type, platform_index: int) -> Value:
    if is_token(type):
        return ir.Operation.create("stablehlo.after_all", [type]).result
    tensor = ir.ShapedType(type)
    return constant(platform_index if tensor.rank == 0 else [], tensor.element_type)


def without(notes: ir.DictAttr, names: Sequence[str]) -> ir.DictAttr:
    kept = {name: entry for name, entry in attributes_of(notes).items() if name not in names}
    return ir.DictAttr.get(kept, notes.context)
