"""The passes that emulate element types, in the order in which they run."""

from __future__ import annotations

import functools
import re
import warnings
from collections.abc import Callable, Collection, Sequence

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.diagnostics import error_at
from stablehlo_ext.core.operations import blocks, find_ops
from stablehlo_ext.ops.functions import unused_name
from stablehlo_ext.ops.symbols import CALLERS, callee_names, is_public, set_symbol, symbol_of
from stablehlo_ext.passes.base import ModulePass, PassOptions, opaque_functions
from stablehlo_ext.passes.driver import Candidate, Driver, Lookup
from stablehlo_ext.passes.emulate.complex_numbers import ComplexNumbers
from stablehlo_ext.passes.emulate.conversion import Converter, can_convert
from stablehlo_ext.passes.emulate.elements import element_names
from stablehlo_ext.passes.emulate.emulation import Emulation
from stablehlo_ext.passes.emulate.floats import Floats
from stablehlo_ext.passes.emulate.narrow_integers import NarrowIntegers
from stablehlo_ext.passes.emulate.signature import convert_to_stand_ins
from stablehlo_ext.passes.emulate.unsigned import Unsigned
from stablehlo_ext.passes.emulate.wide_integers import WideIntegers
from stablehlo_ext.passes.entry_function import functions_of

_NewEmulation = Callable[[Collection[str]], Emulation]
# Each creates only the types of those after it.
_EMULATIONS: list[tuple[str, str, _NewEmulation]] = [
    ("complex", "Holds complex numbers as their real and imaginary parts.", ComplexNumbers),
    ("floats", "Holds other floats in f32, and rounds each result.", Floats),
    ("wide-integers", "Holds 64-bit integers as pairs of 32-bit words.", WideIntegers),
    ("narrow-integers", "Holds narrow integers in i32, and wraps each result.", NarrowIntegers),
    ("unsigned", "Holds ui32 and ui64 in signed integers with the same bits.", Unsigned),
]


@functools.cache
def _emulations(supported: frozenset[str]) -> list[Emulation]:
    return [new(supported) for *_, new in _EMULATIONS]


def can_emulate(op: ir.Operation, options: PassOptions) -> bool:
    """Whether `op` has missing element types, and these passes can take them out of it."""
    touching = [e for e in _emulations(options.element_types) if e.touches(op)]
    return bool(touching) and options.may_emulate(op) and all(can_convert(op, e) for e in touching)


def _visible_functions(module: ir.Module, options: PassOptions) -> list[ir.Operation]:
    opaque = opaque_functions(module, options)
    return [f for f in functions_of(module) if len(blocks(f)) == 1 and symbol_of(f) not in opaque]


def _pinned_functions(module: ir.Module, options: PassOptions) -> set[str]:
    """The functions whose signatures are seen by more than the calls that these passes convert."""
    visible = set(_visible_functions(module, options))
    pinned = {symbol_of(f) for f in functions_of(module) if is_public(f) or f not in visible}
    for function in functions_of(module):
        for op in find_ops(function, CALLERS):
            if op.name != "func.call" or function not in visible:
                pinned.update(callee_names(op))
    return pinned


def _emulate_signatures(module: ir.Module, options: PassOptions) -> ir.Module:
    table, copies = ir.SymbolTable(module.operation), dict[str, str]()
    pinned, pending = _pinned_functions(module, options), _visible_functions(module, options)
    while pending:  # Calls go to private copies of pinned functions, whose signatures can change.
        for call in find_ops(pending.pop(), {"func.call"}):
            [name] = callee_names(call)
            if name in pinned and element_names(call) - options.element_types:
                if name not in copies:
                    pending.append(copy := table[name].operation.clone(ip=False).operation)
                    copies[name] = unused_name(module.operation, name)
                    set_symbol(copy, copies[name])
                    copy.attributes["sym_visibility"] = ir.StringAttr.get("private")
                    module.body.append(copy)
                call.attributes["callee"] = ir.FlatSymbolRefAttr.get(copies[name])
    referenced = {name for op in find_ops(module.operation, CALLERS) for name in callee_names(op)}
    for function in _visible_functions(module, options):
        if is_public(function) and symbol_of(function) not in referenced:
            convert_to_stand_ins(function, options.element_types, options.signature_types)
    return module


def _check_narrowing(ops: Sequence[ir.Operation]) -> None:
    """Warns that these ops on f64 will run in f32, and refuses those known to go wrong there."""
    for op in ops:
        # JAX exports erfc as a polynomial, whose terms of 1e9 cancel. Only its location tells.
        if op.name == "stablehlo.constant" and re.match(r'loc\("([^"]*/)?erfc"', str(op.location)):
            cause = "erfc of f64 loses all its digits in f32; convert its argument to f32 first"
            raise error_at(op, "decompose", cause)
    if ops:
        message = "the consumer has no f64, so it is computed in f32, with f32's digits and range"
        warnings.warn(message, UserWarning, stacklevel=1)


def _emulate(new: _NewEmulation, module: ir.Module, options: PassOptions) -> ir.Module | None:
    emulation = new(options.element_types)
    touched = {
        function: ops
        for function in _visible_functions(module, options)
        if (ops := list(filter(emulation.touches, find_ops(function))))
    }
    if not touched:
        return None
    if "f64" in emulation.part_dtypes:
        _check_narrowing(
            [op for ops in touched.values() for op in ops if "f64" in element_names(op)]
        )

    def may_convert(op: ir.Operation) -> bool:
        return not options.is_kept(op) and options.may_emulate(op)

    def may_expand(op: ir.Operation) -> bool:
        return emulation.touches(op) and may_convert(op)

    lookup = Lookup(
        (key, Candidate(rewrite, applies=may_expand, is_recursive=True))
        for key, rewrite in emulation.expansions.items()
    )
    driver = Driver(lookup)
    converter = Converter(emulation, _pinned_functions(module, options), may_convert)
    for function in touched:
        for op in find_ops(function, lookup.op_names):
            driver.rewrite(op)
        converter.convert(function)
    return module


EMULATE_TYPES = (
    ModulePass(
        "emulate-signature",
        "Gives public functions stand-ins for the element types that the consumer lacks.",
        _emulate_signatures,
    ),
    *[
        ModulePass(f"emulate-{name}", description, functools.partial(_emulate, new))
        for name, description, new in _EMULATIONS
    ],
)
