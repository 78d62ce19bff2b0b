"""Where `custom_call` is building, and the attributes that it has already made there."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable

from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.cache import context_cache
from stablehlo_ext.core.context import require_dialect, resolve_insertion_point
from stablehlo_ext.core.lifetime import record_of


class Defaults(dict[str | bytes, dict[str, ir.Attribute]]):
    """For each target, the attributes of a call with no options."""

    def __init__(self, context: ir.Context) -> None:
        self._context = context

    def __missing__(self, target: str | bytes) -> dict[str, ir.Attribute]:
        name = arguments.text_bytes(target, "call_target_name")
        if not name:
            raise ValueError("call_target_name must not be empty")
        attributes = self[target] = {
            "call_target_name": ir.StringAttr.get(name, self._context),
            "backend_config": ir.StringAttr.get("", self._context),
            "api_version": api_version_attribute(2, self._context),
        }
        return attributes


class Site:
    def __init__(self, ip: ir.InsertionPoint) -> None:
        owner = ip.block.owner.operation
        self.ip, self.context, self.record = ip, owner.context, record_of(owner)
        cache = context_cache(self.context)
        if Defaults not in cache:
            require_dialect(self.context)
            cache[Defaults] = Defaults(self.context)
        self.defaults: Defaults = cache[Defaults]
        cache[Site] = self  # The only owner, so that a site keeps no context alive.


class _Latest(threading.local):
    site: Callable[[], Site | None] = staticmethod(lambda: None)


_latest = _Latest()


def site_at(ip: ir.InsertionPoint | None) -> Site:
    try:
        place = ir.InsertionPoint.current if ip is None else ip
    except ValueError:
        place = None
    site = _latest.site()
    if site is None or site.ip is not place:
        site = Site(resolve_insertion_point(ip))
        _latest.site = weakref.ref(site)
    return site


def api_version_attribute(version: int, context: ir.Context) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(32, context), version)
