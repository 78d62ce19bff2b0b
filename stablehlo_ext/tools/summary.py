"""`--summary`: what stands between a module and another compiler."""

from __future__ import annotations

import collections
from collections.abc import Container

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import CUSTOM_CALL, find_ops, target_of
from stablehlo_ext.core.text import harmless, printable
from stablehlo_ext.ops.symbols import signature_of, symbol_of
from stablehlo_ext.rewrites import entry, sharding
from stablehlo_ext.rewrites.declared import Kernels
from stablehlo_ext.rewrites.normalize import DROP_ASSERTIONS, FOR_THE_REFINER
from stablehlo_ext.rewrites.shard_map import MARKERS
from stablehlo_ext.rewrites.top_k import TOP_K
from stablehlo_ext.transforms.decompose import all_rules


def summarize(module: ir.Module, kernels: Kernels = (), name: str | None = None) -> str:
    shard_map = dict.fromkeys(MARKERS)
    removers: dict[str, Container[str]] = {
        "--specialize": {**FOR_THE_REFINER, **sharding.HINTS, **TOP_K, **shard_map},
        "--expand": TOP_K,
        "--drop-shape-assertions": DROP_ASSERTIONS,
        "--decompose": {**all_rules(kernels), **shard_map},
    }
    ops = find_ops(module.operation)
    dialects = collections.Counter(op.name.partition(".")[0] for op in ops)
    targets = collections.Counter(target_of(op) for op in ops if op.name == CUSTOM_CALL)
    lines = _entry_lines(module, name)
    lines.append("dialects: " + ", ".join(f"{name} ({n})" for name, n in sorted(dialects.items())))
    lines.append("custom calls:" if targets else "custom calls: none")
    shown = {target: printable(target) for target in targets}
    width = max(map(len, shown.values()), default=0)
    for target, count in sorted(targets.items()):
        lines.append(f"  @{shown[target]:{width}}  {count:4}  {_remedy(target, removers)}")
    return harmless("\n".join(lines)) + "\n"


def _entry_lines(module: ir.Module, name: str | None) -> list[str]:
    try:
        main = entry.entry_function(module, name)
    except ValueError as error:
        if name is not None:
            raise
        return [f"entry: none ({error})"]
    lines = [f"entry: @{printable(symbol_of(main))}{signature_of(main)}"]
    roles = entry.argument_roles(main)
    if "platform" in roles:
        lines.append(f"  argument {roles.index('platform')} is set by --platform-index")
    if "token" in roles:
        lines.append("  tokens take no entry in --specialize")
    return lines


def _remedy(target: str, removers: dict[str, Container[str]]) -> str:
    flags = " or ".join(flag for flag, rules in removers.items() if f"@{target}" in rules)
    return f"removed by {flags}" if flags else "stays: the runtime must provide it"
