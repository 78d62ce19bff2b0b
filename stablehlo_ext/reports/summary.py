"""`summary`: what a module holds, and what a consumer lacks in it."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Container
from typing import NamedTuple

from stablehlo_ext._bindings import ir
from stablehlo_ext.consumers.built_in import as_consumer
from stablehlo_ext.consumers.consumer import Consumer
from stablehlo_ext.consumers.fitting import lowerings_for
from stablehlo_ext.consumers.iree.run import DEFAULT_CONSUMER
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.diagnostics import FileLineCol, file_line_col, mlir_diagnostics
from stablehlo_ext.core.escaping import escape_controls, printable
from stablehlo_ext.core.lifetime import module_state
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, key_of
from stablehlo_ext.declarations.call import has_decomposition
from stablehlo_ext.declarations.registry import Declarations, Kernels, by_target
from stablehlo_ext.formats.artifacts import needed_version
from stablehlo_ext.formats.exports import ModuleLike
from stablehlo_ext.formats.files import as_module
from stablehlo_ext.ops.symbols import CALLERS, callee_names, signature_of, symbol_of
from stablehlo_ext.passes.base import PassOptions
from stablehlo_ext.passes.callbacks import DROP_CALLBACKS
from stablehlo_ext.passes.constants import weight_bytes, without_weights
from stablehlo_ext.passes.decompose.top_k import TOP_K
from stablehlo_ext.passes.entry_function import (
    argument_roles,
    data_types,
    entry_function,
    functions_of,
)
from stablehlo_ext.passes.shape_assertions import SHAPE_ASSERTION
from stablehlo_ext.passes.sharding.shard_map import MARKERS
from stablehlo_ext.reports import summary_html
from stablehlo_ext.reports.obstacles import Obstacle, find_obstacles, listing
from stablehlo_ext.transforms.dimension_variables import named_shapes, size_names
from stablehlo_ext.transforms.refinement import removed_calls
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
      obstacles: What is unsupported. Each has `what` it is, whom it `stops`, and the `fix`.
      consumer: The name of the consumer that was asked, if one was given.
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
    consumer: str | None = None
    _has_workarounds: bool = False

    @property
    def verdict(self) -> str:
        """Whether every op and element type is supported, or can be rewritten, in a sentence.

        Nothing is compiled or run to find this out, so a compiler may still fail on the module.
        """
        if self.consumer is not None:
            if not self.obstacles:
                text = f"{self.consumer} supports every op and element type in this module"
                return text + "; sx.decompose also avoids its bugs" * self._has_workarounds
            if all(obstacle.is_automatic for obstacle in self.obstacles):
                return f"sx.decompose rewrites all that {self.consumer} lacks"
            return f"{self.consumer} lacks something that no rewrite removes"
        if not self.obstacles:
            return "the interpreter and IREE support every op and type in it; it was not compiled"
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
        return escape_controls("\n".join(lines)) + "\n"

    __repr__ = __str__

    def _facts(self) -> dict[str, str]:
        size = self.weight_bytes
        return {
            "platforms": ", ".join(map(printable, self.platforms)) or "not recorded",
            "StableHLO version": f"{self.version} or later" if self.version else "none can hold it",
            "weights": f"{size:,} bytes" + f" ({size / 1e6:,.1f} MB)" * (size >= 1e6),
        }

    def _repr_html_(self) -> str:
        return summary_html.html(self)


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{printable(name)} ({count})" for name, count in counts.items())


def summary(
    module: ModuleLike,
    *,
    consumer: Consumer | str | None = None,
    kernels: Kernels = (),
    platform_index: int | None = None,
    entry: str | None = None,
) -> Summary:
    """Describes `module`, and lists what `consumer` lacks in it.

    With no consumer, it lists what the interpreter or IREE lacks. It takes an invalid module too,
    and neither copies nor reads a weight. The other arguments are as for `decompose`.
    """
    module, declarations = as_module(module), by_target(kernels)
    chosen = None if consumer is None else as_consumer(consumer)
    with entered(module.context):
        copy, main = without_weights(module), None
        try:
            main = entry_function(copy, entry)
            entry_lines = _entry_lines(main)
        except ValueError as error:
            if entry is not None:
                raise
            entry_lines = [f"entry: none ({error})"]
        ops, export = find_ops(module.operation), module_state(module).origin.export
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
            custom_calls=_calls(module, declarations),
            obstacles=tuple(
                find_obstacles(
                    copy, main, names, declarations, chosen, entry is not None, platform_index
                )
            ),
            _entry_lines=tuple(entry_lines),
            consumer=chosen.name if chosen else None,
            _has_workarounds=bool(chosen and (chosen._passes or chosen._lowerings)),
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


def _first_locations(module: ir.Module) -> dict[str, FileLineCol]:
    """The first source location of each function's name and each call's `@target`.

    JAX gives no line to the ops of its own functions, so those take the line of the call.
    """
    locations: dict[str, FileLineCol] = {}
    for top in (op.operation for op in module.body.operations):
        outer = locations.get(symbol_of(top)) if top.name == "func.func" else None
        for op in find_ops(top, CALLERS):
            name = key_of(op) if op.name == CUSTOM_CALL else "".join(callee_names(op))
            if name not in locations and (found := file_line_col(op.location) or outer):
                locations[name] = found
    return locations


def _calls(module: ir.Module, kernels: Declarations) -> tuple[Call, ...]:
    # A user's declaration decides whether a call goes, wherever the library would remove it.
    stays = {f"@{target}" for target, cls in kernels.items() if not has_decomposition(cls)}
    tables = [step.table(module, PassOptions(kernels)) for step in lowerings_for(DEFAULT_CONSUMER)]
    removed_by: dict[str, Container[str]] = {
        "--specialize": removed_calls(module) - stays,
        "--expand": TOP_K,
        "--drop-shape-assertions": {SHAPE_ASSERTION},
        "--drop-callbacks": DROP_CALLBACKS.table(module, PassOptions()),
        "--decompose": set(MARKERS).union(*tables) - stays,
    }
    counts = collections.Counter(map(key_of, find_ops(module.operation, {CUSTOM_CALL})))
    locations = _first_locations(module)
    return tuple(
        Call(
            key[1:],
            count,
            str(locations[key]) if key in locations else None,
            tuple(flag for flag, keys in removed_by.items() if key in keys),
        )
        for key, count in sorted(counts.items())
    )
