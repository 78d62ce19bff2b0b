"""The names that a declared call goes by, for each platform and dtype."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from stablehlo_ext.core import arguments
from stablehlo_ext.types.dtypes import ElementType, element_info

# Each name, with the element types that it is for. An empty list stands for all of them.
Targets: TypeAlias = dict[str, list[ElementType]]

GPU_PLATFORMS = ("cuda", "rocm")  # What JAX means by "gpu".


class ByPlatform:
    """A `target` that depends on the platform, as in `ByPlatform(cpu="f", cuda="f_cuda")`.

    Each value is a name, a tuple of names, or a mapping from dtypes to either. `Kernel.build`
    takes the first platform's.
    """

    def __init__(self, **targets: str | Iterable[str] | Mapping[Any, Any]) -> None:
        if not targets:
            raise ValueError("ByPlatform needs at least one platform, as in ByPlatform(cpu='name')")
        self._given = targets
        self._targets = {
            platform.lower(): _parse(target, f"ByPlatform({platform}=)")
            for platform, target in targets.items()
        }

    def __repr__(self) -> str:
        listed = ", ".join(f"{platform}={target!r}" for platform, target in self._given.items())
        return f"ByPlatform({listed})"


def platforms_of(cls: Any) -> list[str] | None:
    """Returns the platforms for which a declaration has a target, or None if it is for all."""
    return list(cls.target._targets) if isinstance(cls.target, ByPlatform) else None


def targets_of(cls: Any, platform: str | None = None) -> Targets:
    """Returns a declaration's targets on `platform`, or by default on all platforms."""
    target = getattr(cls, "target", None)
    if isinstance(target, str):
        return {target: []}
    if not isinstance(target, ByPlatform):
        if not (isinstance(target, tuple | list | Mapping) and target):
            raise TypeError(f"{cls.__name__} must set `target` to the name of its custom call")
        return _parse(target, f"{cls.__name__}.target")
    tables = target._targets
    if platform is None:
        return _merge(tables.values())
    if platform in tables:
        return tables[platform]
    if platform == "gpu":
        return _merge(tables.get(name, {}) for name in GPU_PLATFORMS)
    return tables.get("gpu", {}) if platform in GPU_PLATFORMS else {}


def select_target(targets: Targets, element: object) -> str | None:
    """Returns the first of `targets` that is for the element type `element`, if there is one."""
    for name, rows in targets.items():
        if not rows or any(row.mlir == str(element) for row in rows):
            return name
    return None


def _parse(target: Any, name: str) -> Targets:
    if not (isinstance(target, str | tuple | list | Mapping) and target):
        raise arguments.wrong_type(name, "a name, a tuple of names, or a mapping by dtype", target)
    found: Targets = {}
    for dtype, names in target.items() if isinstance(target, Mapping) else [(None, target)]:
        rows = [element_info(dtype, name)] if isinstance(target, Mapping) else []
        for entry in names if isinstance(names, tuple | list) else [names]:
            found.setdefault(arguments.symbol_name(entry, name), []).extend(rows)
    return found


def _merge(tables: Iterable[Targets]) -> Targets:
    merged: Targets = {}
    for table in tables:
        for name, rows in table.items():
            is_for_all = not rows or merged.get(name) == []
            merged[name] = [] if is_for_all else merged.get(name, []) + rows
    return merged
