"""Finding the user's Python line, which is the location of an op that is built without one."""

from __future__ import annotations

import itertools
import sys
from types import FrameType

from stablehlo_ext._bindings import ir, module_being_lowered
from stablehlo_ext.core.cache import context_cache

_FOLDERS = "core types attributes ops tensor declarations dynamic kernels".split()
_BUILDERS = ("contextlib", *[f"stablehlo_ext.{folder}." for folder in _FOLDERS])


def unknown_location(context: ir.Context) -> ir.Location:
    """Returns the unknown location of `context`, from the cache."""
    cache = context_cache(context)
    if (location := cache.get(unknown_location)) is None:
        location = cache[unknown_location] = ir.Location.unknown(context)
    return location


def caller_location(context: ir.Context) -> ir.Location:
    """Returns the line that called a builder. It is unknown if the library itself called it."""
    frame = sys._getframe(1)
    while (name := frame.f_globals.get("__name__", "")).startswith(_BUILDERS) and frame.f_back:
        frame = frame.f_back
    cache, key = context_cache(context), (frame.f_code.co_filename, frame.f_lineno, frame.f_lasti)
    if (location := cache.get(key)) is None:
        location = cache[key] = _locate(frame, name, context)
    return location


def _locate(frame: FrameType, module: str, context: ir.Context) -> ir.Location:
    # JAX gives the ops of a lowering rule the line of the user's model.
    if module.startswith("stablehlo_ext.") or module_being_lowered(context) is not None:
        return unknown_location(context)
    line, _, column, _ = next(
        itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None)
    )
    name = frame.f_code.co_filename.encode(errors="replace").decode()
    return ir.Location.file(name, line or 0, column or 0, context)
