"""Portable artifacts, and the StableHLO versions that they are written for."""

from __future__ import annotations

import bisect
import re

from stablehlo_ext._bindings import ir, stablehlo, version_tuple
from stablehlo_ext.core import arguments
from stablehlo_ext.core.diagnostics import Diagnostic, capture, error_at
from stablehlo_ext.core.operations import copy_module, find_ops

_VERSION = re.compile(r"[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}")
_LAST_BEFORE_1_0 = 20


def is_newer(version: str) -> bool:
    current = version_tuple(stablehlo.get_current_version())
    return bool(_VERSION.fullmatch(version)) and version_tuple(version) > current


def is_vhlo(module: ir.Module) -> bool:
    return any(op.operation.name.startswith("vhlo.") for op in module.body.operations)


def check_target_version(version: object, name: str = "target_version") -> str:
    oldest, newest = stablehlo.get_minimum_version(), stablehlo.get_current_version()
    if version is None or version == "current":
        return str(newest)
    text = arguments.instance(version, str, name)
    if not (
        _VERSION.fullmatch(text)
        and version_tuple(text) >= version_tuple(oldest)
        and not is_newer(text)
    ):
        raise ValueError(f"{name} must be from {oldest} to {newest}, got {text!r}")
    return text


def to_artifact(module: ir.Module, version: str, *, allows_others: bool = True) -> bytes:
    """`allows_others` keeps the ops of dialects that are not StableHLO's."""
    for op in [] if allows_others else find_ops(module.operation):
        if not op.name.startswith(("stablehlo.", "vhlo.", "func.", "builtin.module")):
            cause = f"{op.name} has no portable form: lower it, or pass --allow-other-dialects"
            raise error_at(op, "serialize", cause)
    artifact, found = _attempt(module, version)
    if artifact is not None:
        return artifact
    if (needed := needed_version(module)) is None:
        causes = "\n".join(map(str, found))
        raise ValueError(f"the module cannot be written for StableHLO {version}:\n{causes}")
    versions = _versions()
    first = _attempt(module, versions[versions.index(needed) - 1])[1][0]
    named = re.search(r"'vhlo\.(\w+)_v[0-9]+'", first.message)
    dialect = "func" if named and named[1] in ("func", "call") else "stablehlo"
    what = f"this {dialect}.{named[1]}" if named else first.message
    raise ValueError(
        f"{first.place or 'the module'}: {what} needs StableHLO {needed}, "
        f"and cannot be written for {version}"
    )


def needed_version(module: ir.Module) -> str | None:
    """The oldest version that `module` can be written for, if there is one."""
    versions = _versions()
    index = bisect.bisect(versions, False, key=lambda v: _attempt(module, v)[0] is not None)
    return versions[index] if index < len(versions) else None


def _versions() -> list[str]:
    """Those that may have added something, oldest first."""
    oldest, newest = stablehlo.get_minimum_version(), stablehlo.get_current_version()
    early = [f"0.{n}.0" for n in range(version_tuple(oldest)[1], _LAST_BEFORE_1_0 + 1)]
    return early + [f"1.{n}.0" for n in range(version_tuple(newest)[1] + 1)]


def _attempt(module: ir.Module, version: str) -> tuple[bytes | None, list[Diagnostic]]:
    with capture(module.context) as found:
        try:
            # The bindings rewrite their argument to VHLO, even when they fail.
            return stablehlo.serialize_portable_artifact(copy_module(module), version, True), []
        except ValueError:
            pass
    return None, found
