"""The attributes of a custom call that describe its buffers: layouts, tilings and aliases."""

from __future__ import annotations

import itertools
import pickle
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.values import index_vectors
from stablehlo_ext.core import arguments
from stablehlo_ext.core.cache import context_cache
from stablehlo_ext.types.avals import untuple
from stablehlo_ext.types.hlo_shapes import Layout, as_permutation, as_tiles

Order: TypeAlias = tuple[int, ...]
Path: TypeAlias = tuple[int, ...]
Layouts: TypeAlias = Iterable[Layout | Iterable[int] | None]
Aliases: TypeAlias = Mapping[int, int] | Mapping[Any, int | Sequence[int]]

_ALIASES = "operand_output_aliases"


def buffer_attributes(
    context: ir.Context, operands: Sequence[Value], results: Sequence[ir.Type], *options: Any
) -> Any:
    """Checks the layouts, tilings and aliases of a call, and returns them as attributes.

    The result is cached, because these checks take longer than building the rest of the call.
    """
    types, cache = (tuple([v.type for v in operands]), tuple(results)), context_cache(context)
    try:
        key = types, pickle.dumps(options)  # Unlike a tuple, a pickle tells 1 from 1.0.
    except (AttributeError, TypeError, pickle.PicklingError):  # Such as a generator.
        return _checked_attributes(context, *types, *options)
    return cache.get(key) or cache.setdefault(key, _checked_attributes(context, *types, *options))


def _checked_attributes(
    context: ir.Context,
    operand_types: Sequence[ir.Type],
    result_types: Sequence[ir.Type],
    shape_operand_count: int,
    operand_layouts: Any,
    result_layouts: Any,
    result_tilings: Any,
    aliases: Any,
) -> dict[str, ir.Attribute]:
    attributes: dict[str, ir.Attribute] = {}
    orders = None
    if operand_layouts is not None or result_layouts is not None:
        laid_out = untuple(result_types[0]) if len(result_types) == 1 else result_types
        orders = (
            _orders(operand_layouts, operand_types, "operand_layouts"),
            _orders(result_layouts, laid_out, "result_layouts"),
        )
        all_operands = orders[0] + [(0,)] * shape_operand_count
        attributes["operand_layouts"] = index_vectors(all_operands, context)
        attributes["result_layouts"] = index_vectors(orders[1], context)
    if result_tilings is not None:
        attributes["result_tilings"] = _tilings(result_tilings, result_types, context)
    if aliases is not None and (
        pairs := _alias_paths(aliases, operand_types, result_types, orders)
    ):
        alias = stablehlo.OutputOperandAlias.get
        entries = [alias(list(output), index, path, context) for (index, *path), output in pairs]
        attributes["output_operand_aliases"] = ir.ArrayAttr.get(entries, context)
    return attributes


def _entries(given: Any, count: int, name: str) -> list[Any]:
    entries = [None] * count if given is None else arguments.sequence(given, name)
    if len(entries) != count:
        raise ValueError(f"{name} must have {count} entries, got {len(entries)}")
    return entries


def _orders(layouts: Any, types: Sequence[ir.Type], name: str) -> list[Order]:
    entries = enumerate(zip(_entries(layouts, len(types), name), types, strict=True))
    return [_order(entry, type, f"{name}[{i}]") for i, (entry, type) in entries]


def _order(layout: Any, type: ir.Type, name: str) -> Order:
    rank = 0
    if isinstance(type, (ir.RankedTensorType, ir.MemRefType)):
        rank = type.rank
    elif isinstance(type, ir.TupleType):
        raise ValueError(
            f"{name}: MLIR allows no layouts on a call with a tuple operand or nested result"
        )
    elif isinstance(type, ir.ShapedType):
        raise ValueError(f"{name}: the unranked {type} can have no layout")
    if isinstance(layout, Layout):
        if layout != Layout(layout.minor_to_major):
            raise ValueError(
                f"{name} can hold only an order, got {layout}: pass its minor_to_major, "
                "and a result's tiles in result_tilings"
            )
        layout = layout.minor_to_major
    return tuple(range(rank))[::-1] if layout is None else as_permutation(layout, name, rank)


def _tilings(tilings: Any, result_types: Sequence[ir.Type], context: ir.Context) -> ir.ArrayAttr:
    entries = _entries(tilings, len(result_types), "result_tilings")
    tiles = [
        as_tiles(() if entry is None else entry, f"result_tilings[{i}]")
        for i, entry in enumerate(entries)
    ]
    if not _bindings.has_result_tilings():
        raise ValueError(
            "result_tilings needs StableHLO 1.18 or later, and these bindings have "
            f"{stablehlo.get_current_version()}: upgrade jaxlib"
        )
    return ir.ArrayAttr.get([index_vectors(entry, context) for entry in tiles], context)


def _alias_paths(
    aliases: Any,
    operand_types: Sequence[ir.Type],
    result_types: Sequence[ir.Type],
    orders: tuple[list[Order], list[Order]] | None,
) -> list[tuple[Path, Path]]:
    """Checks the aliases, and returns each as an operand's path and an output's tuple indices."""
    if not isinstance(aliases, Mapping):
        raise arguments.wrong_type(_ALIASES, "a mapping from operands to results", aliases)
    is_single = len(result_types) == 1
    pairs: list[tuple[Path, Path]] = []
    for key, value in aliases.items():
        source, target = _path(key), _path(value)
        # With one result, MLIR's path omits the result's number. A bare int is that number.
        in_results = (0, *target) if is_single and isinstance(value, Iterable) else target
        output = in_results[1:] if is_single else in_results
        operand_type = _follow(source, operand_types, f"operand {key}")
        result_type = _follow(in_results, result_types, f"result {value}")
        if operand_type != result_type:
            raise ValueError(
                f"{_ALIASES}: operand {key} and result {value} must have the same type, "
                f"got {operand_type} and {result_type}"
            )
        if orders is not None:
            operand_order, result_order = (
                orders[0][source[0]],
                orders[1][output[0] if output else 0],
            )
            if operand_order != result_order:
                raise ValueError(
                    f"{_ALIASES}: operand {key} and result {value} must have the same layout, "
                    f"got {list(operand_order)} and {list(result_order)}"
                )
        pairs.append((source, output))
    for role, paths in zip(("operand", "result"), zip(*pairs, strict=True), strict=False):
        for first, second in itertools.pairwise(sorted(paths)):
            if second[: len(first)] == first:
                raise ValueError(
                    f"{_ALIASES}: {role} {list(first or [0])} is aliased more than once"
                )
    return pairs


def _path(entry: object) -> Path:
    if hasattr(entry, "__iter__"):
        return arguments.integers(entry, f"a path in {_ALIASES}")
    return (arguments.integer(entry, f"an entry of {_ALIASES}"),)


def _follow(path: Path, types: Sequence[ir.Type], what: str) -> ir.Type:
    """Returns the type at `path`: an index into `types`, and then indices into tuples."""
    found = None
    for index in path:
        if not 0 <= index < len(types):
            found = None
            break
        found = types[index]
        types = untuple(found) if isinstance(found, ir.TupleType) else []
    if found is None:
        raise ValueError(f"{_ALIASES}: {what} is out of range for this call")
    return found
