"""What a module holds, and what stands between it and another compiler."""

from __future__ import annotations

import collections
import dataclasses
import importlib
from collections.abc import Container
from typing import NamedTuple

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.diagnostics import Place, mlir_diagnostics, place_of
from stablehlo_ext.core.lifetime import remember
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, key_of
from stablehlo_ext.core.text import harmless, printable
from stablehlo_ext.formats.artifacts import needed_version
from stablehlo_ext.formats.exports import ModuleLike
from stablehlo_ext.formats.files import as_module
from stablehlo_ext.ops.symbols import CALLERS, callee_names, signature_of, symbol_of
from stablehlo_ext.rewrites import sharding
from stablehlo_ext.rewrites.declared import Kernels, as_declarations
from stablehlo_ext.rewrites.entry import argument_roles, data_types, entry_function, functions_of
from stablehlo_ext.rewrites.normalize import DROP_ASSERTIONS, FOR_THE_REFINER
from stablehlo_ext.rewrites.shard_map import MARKERS
from stablehlo_ext.rewrites.top_k import TOP_K
from stablehlo_ext.rewrites.weights import weight_bytes, without_weights
from stablehlo_ext.transforms.decompose import all_rules
from stablehlo_ext.transforms.named_sizes import named_shapes, size_names
from stablehlo_ext.transforms.obstacles import Obstacle, find_obstacles, listing
from stablehlo_ext.transforms.save import without_mhlo

_MAX_CALLERS = 40


class Call(NamedTuple):
    """The custom calls to one target."""

    target: str
    uses: int
    first_place: str | None
    removed_by: tuple[str, ...]

    @property
    def remedy(self) -> str:
        flags = " or ".join(self.removed_by)
        return f"removed by {flags}" if flags else "stays: the runtime must provide it"


@dataclasses.dataclass(frozen=True, repr=False)
class Summary:
    """What `summary` found. It is text in a terminal, and tables and a picture in a notebook.

    Attributes:
      entry: The entry function's name, if there is one.
      arguments: The types that a caller passes, with an export's names for their sizes.
      results: The types of the entry's results.
      sizes: The names to give `specialize` in `sizes=`.
      platforms: Those of an export. Other modules do not say.
      version: The oldest StableHLO version that it can be written for, if it can be written.
      weight_bytes: The bytes of all constants.
      ops: The count of each op, the commonest first.
      call_graph: For each function, how often it refers to each other.
      custom_calls: For each `target`: its `uses`, its `first_place`, and the flags `removed_by`.
      obstacles: Each has `what` it is, the engines that it `stops`, and the `fix`.
    """

    entry: str | None
    arguments: tuple[str, ...]
    results: tuple[str, ...]
    sizes: tuple[str, ...]
    platforms: tuple[str, ...]
    version: str | None
    weight_bytes: int
    ops: dict[str, int]
    call_graph: dict[str, dict[str, int]]
    custom_calls: tuple[Call, ...]
    obstacles: tuple[Obstacle, ...]
    _entry_lines: tuple[str, ...]

    @property
    def verdict(self) -> str:
        """How far the module is from running, in a sentence."""
        if not self.obstacles:
            return "nothing stands between this module and the interpreter or IREE"
        if all(obstacle.is_automatic for obstacle in self.obstacles):
            return "it needs these steps, which sx.evaluate and sx.compile take by themselves"
        return "it needs these steps before it runs"

    def __str__(self) -> str:
        dialects = collections.Counter[str]()
        for name, count in self.ops.items():
            dialects[name.partition(".")[0]] += count
        calls, lines = self.custom_calls, list(self._entry_lines)
        lines.append(f"dialects: {_counted(dict(sorted(dialects.items())))}")
        lines.append("custom calls:" if calls else "custom calls: none")
        width = max((len(printable(call.target)) for call in calls), default=0)
        lines += [f"  @{printable(c.target):{width}}  {c.uses:4}  {c.remedy}" for c in calls]
        lines += ["first places:"] * any(call.first_place for call in calls)
        lines += [f"  {c.first_place}  {printable(c.target)}" for c in calls if c.first_place]
        if self.sizes:
            lines.append(f"sizes: {', '.join(self.sizes)}")
            lines += [f"  arg_types[{i}]: {t}" for i, t in enumerate(self.arguments) if "[" in t]
        lines += [f"{name}: {fact}" for name, fact in self._facts().items()]
        lines.append(f"ops: {_counted(self.ops)}")
        callers = [(name, callees) for name, callees in self.call_graph.items() if callees]
        lines.append("call graph:" if callers else "call graph: no calls")
        for name, callees in callers[:_MAX_CALLERS]:
            named = [f"{callee} ({count})" for callee, count in callees.items()]
            lines.append(f"  {printable(name)} -> {listing(named, _MAX_CALLERS)}")
        lines += [f"  and {len(callers) - _MAX_CALLERS} more"] * (len(callers) > _MAX_CALLERS)
        lines.append(f"verdict: {self.verdict}")
        for obstacle in self.obstacles:
            lines += [f"  for {obstacle.stops}: {obstacle.what}", f"    {obstacle.fix}"]
        return harmless("\n".join(lines)) + "\n"

    __repr__ = __str__

    def _facts(self) -> dict[str, str]:
        size = self.weight_bytes
        return {
            "platforms": ", ".join(map(printable, self.platforms)) or "not recorded",
            "StableHLO version": f"{self.version} or later" if self.version else "none can hold it",
            "weights": f"{size:,} bytes" + f" ({size / 1e6:,.1f} MB)" * (size >= 1e6),
        }

    def _repr_html_(self) -> str:
        return str(importlib.import_module("stablehlo_ext.tools.display.summaries").html(self))


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{printable(name)} ({count})" for name, count in counts.items())


def summary(module: ModuleLike, *, kernels: Kernels = (), entry: str | None = None) -> Summary:
    """What `module` holds, and what stands between it and the interpreter or IREE.

    It takes a broken module too, and neither copies nor reads a weight. `kernels` and `entry` are
    as for `decompose`.
    """
    module, kernels = as_module(module), as_declarations(kernels, "kernels")
    with entered(module.context):
        copy, main = without_weights(module), None
        try:
            main = entry_function(copy, entry)
            entry_lines = _entry_lines(main)
        except ValueError as error:
            if entry is not None:
                raise
            entry_lines = [f"entry: none ({error})"]
        ops, export = find_ops(module.operation), remember(module).origin.export
        shapes = named_shapes(copy, main) if main else {}
        names = size_names(shapes.values())
        return Summary(
            entry=symbol_of(main) if main else None,
            arguments=tuple(
                _with_names(type, shapes.get(i))
                for i, type in enumerate(data_types(main) if main else ())
            ),
            results=tuple(map(str, signature_of(main).results if main else ())),
            sizes=tuple(names),
            platforms=export.platforms if export else (),
            version=_version(copy),
            weight_bytes=weight_bytes(module),
            ops=dict(collections.Counter(op.name for op in ops).most_common()),
            call_graph={symbol_of(f): _callees(f) for f in functions_of(module)},
            custom_calls=_calls(module, kernels),
            obstacles=tuple(find_obstacles(copy, main, names, kernels)),
            _entry_lines=tuple(entry_lines),
        )


def _with_names(type: ir.Type, names: tuple[str, ...] | None) -> str:
    if names is None:
        return str(type)
    tensor = ir.ShapedType(type)
    return f"{tensor.element_type}[{', '.join([*names, *map(str, tensor.shape[len(names) :])])}]"


def _entry_lines(main: ir.Operation) -> list[str]:
    lines = [f"entry: @{printable(symbol_of(main))}{signature_of(main)}"]
    roles = argument_roles(main)
    if "platform" in roles:
        lines.append(f"  argument {roles.index('platform')} is set by --platform-index")
    if "token" in roles:
        lines.append("  tokens take no entry in --specialize")
    return lines


def _version(module: ir.Module) -> str | None:
    try:
        return None if mlir_diagnostics(module.operation) else needed_version(without_mhlo(module))
    except ValueError:  # Some of MHLO has no form in StableHLO.
        return None


def _callees(function: ir.Operation) -> dict[str, int]:
    names = (name for call in find_ops(function, CALLERS) for name in callee_names(call))
    return dict(collections.Counter(names))


def _first_places(module: ir.Module) -> dict[str, Place]:
    """By the name of a function or the `@target` of a call.

    JAX gives no line to the ops of its own functions, so those take the line of the call.
    """
    places: dict[str, Place] = {}
    for top in (op.operation for op in module.body.operations):
        outer = places.get(symbol_of(top)) if top.name == "func.func" else None
        for op in find_ops(top, CALLERS):
            name = key_of(op) if op.name == CUSTOM_CALL else "".join(callee_names(op))
            if name not in places and (place := place_of(op.location) or outer):
                places[name] = place
    return places


def _calls(module: ir.Module, kernels: Kernels) -> tuple[Call, ...]:
    shard_map = dict.fromkeys(MARKERS)
    removers: dict[str, Container[str]] = {
        "--specialize": {**FOR_THE_REFINER, **sharding.HINTS, **TOP_K, **shard_map},
        "--expand": TOP_K,
        "--drop-shape-assertions": DROP_ASSERTIONS,
        "--decompose": {**all_rules(kernels), **shard_map},
    }
    counts = collections.Counter(map(key_of, find_ops(module.operation, {CUSTOM_CALL})))
    places = _first_places(module)
    return tuple(
        Call(
            key[1:],
            count,
            str(places[key]) if key in places else None,
            tuple(flag for flag, rules in removers.items() if key in rules),
        )
        for key, count in sorted(counts.items())
    )
