"""Reading the op names, rewrites and element types with which a user describes a consumer."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeAlias

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.consumers.user_rewrites import guarded, run_rewrite
from stablehlo_ext.core import arguments
from stablehlo_ext.declarations.registry import by_target
from stablehlo_ext.dynamic import DYNAMIC_OPS
from stablehlo_ext.passes.driver import Predicate, Rewrite, Rewrites, composite_key, keys_of
from stablehlo_ext.types.dtypes import ELEMENT_TYPES, element_info

Names: TypeAlias = Iterable[str] | Mapping[str, bool | Callable[[ir.Operation], Any]]
# For each key of the driver, which of those ops are meant.
Selection: TypeAlias = Mapping[str, Predicate]


def always(op: ir.Operation) -> bool:
    return True


def never(op: ir.Operation) -> bool:
    return False


def selecting_key(selection: Selection, op: ir.Operation) -> int | None:
    """Where in `keys_of(op)` the key is that selects `op`, or None if it is not selected.

    Only the most specific key that `selection` has is asked.
    """
    for position, key in enumerate(keys_of(op)):
        if key in selection:
            return position if selection[key](op) else None
    return None


def union(a: Selection, b: Selection) -> Selection:
    """The ops that either selects."""

    def either(key: str) -> Predicate:
        return lambda op: a[key](op) or b[key](op)

    return {**a, **b} | {key: either(key) for key in a.keys() & b.keys()}


def difference(a: Selection, b: Selection) -> Selection:
    """The ops that `a` selects and `b` does not."""

    def only_first(key: str) -> Predicate:
        return lambda op: a[key](op) and not b[key](op)

    return {**a} | {key: only_first(key) for key in a.keys() & b.keys()}


def keys_for(name: str) -> list[str]:
    """The driver's keys for what a user calls `name`. An op's name covers such composites too."""
    return [name] if name.startswith("@") else [name, composite_key(name)]


def misspelling(name: str, targets: Collection[str] = ()) -> str | None:
    """Says what is wrong with a name in the `stablehlo` or `chlo` dialect that does not exist."""
    dialect = name.partition(".")[0]
    is_listed = _bindings.HAS_STABLEHLO and dialect in ("stablehlo", "chlo")
    known = [*_bindings.op_names(dialect), *targets] if is_listed else [name]
    if name in known:
        return None
    close = difflib.get_close_matches(name, known, 1, 0.85)
    return f"there is no op {name}" + (f"; did you mean {close[0]}?" if close else "")


def _checked_keys(name: Any, argument: str) -> list[str]:
    name = arguments.symbol_name(name, f"a name in {argument}")
    if name in by_target(DYNAMIC_OPS):
        raise ValueError(f"{argument}: {name} is a custom call, so write @{name}")
    if not name.startswith("@") and "." not in name:
        is_op = misspelling(f"stablehlo.{name}") is None
        forms = f"stablehlo.{name} for an op" if is_op else "an op's name with its dialect"
        raise ValueError(f"{argument}: {name} has no prefix; write {forms}, or @{name} for a call")
    if error := misspelling(name):
        raise ValueError(f"{argument}: {error}")
    return keys_for(name)


def read_names(names: Any, argument: str) -> Selection:
    """Checks `supported` or `unsupported`, and gives a predicate for each key."""
    if isinstance(names, (str, bytes)) or not isinstance(names, Iterable):
        raise arguments.wrong_type(argument, "a list of names, or a mapping", names)
    pairs = names.items() if isinstance(names, Mapping) else [(name, True) for name in names]
    found: dict[str, Predicate] = {}
    for name, selects in pairs:
        keys = _checked_keys(name, argument)
        if callable(selects):
            found |= dict.fromkeys(keys, guarded(selects, f"{argument}[{name!r}]"))
        else:
            is_selected = arguments.boolean(selects, f"{argument}[{name!r}]")
            found |= dict.fromkeys(keys, always if is_selected else never)
    return found


def read_rewrites(rewrites: Any) -> Rewrites:
    """Checks a user's `rewrites`, and gives the driver's table of them."""
    if not isinstance(rewrites, Mapping):
        raise arguments.wrong_type("rewrites", "a mapping from names to functions", rewrites)
    table: dict[str, Rewrite] = {}
    for name, function in rewrites.items():
        keys, label = _checked_keys(name, "rewrites"), f"rewrites[{name!r}]"
        if not callable(function):
            raise arguments.wrong_type(label, "a function of the op", function)
        table |= dict.fromkeys(keys, functools.partial(run_rewrite, function, label))
    return table


def read_types(types: Any) -> frozenset[str]:
    """Checks `types`, and returns MLIR's name for each. An item is such a name, or a dtype."""
    # NumPy's short names are not read, since its `i8` and `u8` have 64 bits.
    known = {name: row.mlir for row in ELEMENT_TYPES for name in (row.mlir, row.dtype.name)}
    found = set[str]()
    for item in arguments.sequence(types, "types"):
        if not isinstance(item, str):
            found.add(element_info(item, "types").mlir)
        elif item in known:
            found.add(known[item])
        else:
            raise ValueError(
                f"types: {item!r} is no element type; write one as in MLIR, such as "
                "'f32', 'ui8', 'i1' or 'complex<f32>'"
            )
    return frozenset(found)
