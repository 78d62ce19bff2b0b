"""Portable artifacts, and the StableHLO versions that they are written for."""

from __future__ import annotations

import bisect
import io
import re

from stablehlo_ext._bindings import ir, passmanager, register_passes, stablehlo, version_tuple
from stablehlo_ext.core import arguments, bytecode
from stablehlo_ext.core.diagnostics import Diagnostic, capture, error_at
from stablehlo_ext.core.operations import copy_module, find_ops
from stablehlo_ext.formats.output import write_bytecode

_VERSION = re.compile(r"[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}")
# Dialects that keep their own encoding compatible.
_STABLE_DIALECTS = ("vhlo.", "sdy.", "builtin.")
_LAST_MINOR_BEFORE_1_0 = 20  # StableHLO 0.20.0 was followed by 1.0.0.


def is_newer(version: str) -> bool:
    """Whether `version` is a later StableHLO version than that of the bindings."""
    current = version_tuple(stablehlo.get_current_version())
    return bool(_VERSION.fullmatch(version)) and version_tuple(version) > current


def is_vhlo(module: ir.Module) -> bool:
    """Whether `module` is in VHLO, the versioned dialect that portable artifacts hold."""
    return any(op.operation.name.startswith("vhlo.") for op in module.body.operations)


def vhlo_to_stablehlo(module: ir.Module) -> None:
    """Upgrades a VHLO module and converts it to StableHLO, in place, as deserializing does."""
    register_passes()
    upgrade = f"vhlo-to-version{{target={stablehlo.get_current_version()}}}"
    pipeline = f"builtin.module({upgrade},vhlo-legalize-to-stablehlo)"
    passmanager.PassManager.parse(pipeline, module.context).run(module.operation)


def check_target_version(version: object, name: str = "target_version") -> str:
    """Returns `version` as `X.Y.Z`, or raises if the bindings cannot write that version.

    None and `"current"` mean the version of the bindings. `name` is the argument's name in errors.
    """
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
    """Serializes `module` for StableHLO `version`, without changing it.

    Ops of other dialects are written as they are if `allows_others`, and are an error otherwise.
    If `version` is too old for an op, the error names the op and the version that it needs.
    """
    for op in [] if allows_others else find_ops(module.operation):
        if not op.name.startswith(("stablehlo.", "vhlo.", "func.", "builtin.module")):
            cause = f"{op.name} has no portable form: lower it, or pass --allow-other-dialects"
            raise error_at(op, "serialize", cause)
    artifact, diagnostics = _try_serialize(module, version)
    if artifact is not None:
        return artifact
    if (needed := needed_version(module)) is None:
        causes = "\n".join(map(str, diagnostics))
        raise ValueError(f"the module cannot be written for StableHLO {version}:\n{causes}")
    versions = _versions()
    # One version earlier, the only ops that fail are those that need `needed`.
    _, (first, *_) = _try_serialize(module, versions[versions.index(needed) - 1])
    named = re.search(r"'vhlo\.(\w+)_v[0-9]+'", first.message)
    dialect = "func" if named and named[1] in ("func", "call") else "stablehlo"
    what = f"this {dialect}.{named[1]}" if named else first.message
    raise ValueError(
        f"{first.place or 'the module'}: {what} needs StableHLO {needed}, "
        f"and cannot be written for {version}"
    )


def needed_version(module: ir.Module) -> str | None:
    """Returns the oldest StableHLO version that `module` can be serialized for, or None."""
    versions = _versions()
    index = bisect.bisect(versions, False, key=lambda v: _try_serialize(module, v)[0] is not None)
    return versions[index] if index < len(versions) else None


def _versions() -> list[str]:
    """Lists the versions `X.Y.0` that the bindings write, oldest first. Patches add no ops."""
    oldest, newest = stablehlo.get_minimum_version(), stablehlo.get_current_version()
    early = [f"0.{n}.0" for n in range(version_tuple(oldest)[1], _LAST_MINOR_BEFORE_1_0 + 1)]
    return early + [f"1.{n}.0" for n in range(version_tuple(newest)[1] + 1)]


def _try_serialize(module: ir.Module, version: str) -> tuple[bytes | None, list[Diagnostic]]:
    """Returns the artifact, or None and the diagnostics of the failure."""
    copy = copy_module(module)  # The bindings convert their argument to VHLO, even when they fail.
    with capture(module.context) as diagnostics:
        try:
            artifact = stablehlo.serialize_portable_artifact(copy, version, True)
        except ValueError:
            return None, diagnostics
        return _with_named_attributes(artifact, copy), []
    return None, diagnostics


def _with_named_attributes(artifact: bytes, vhlo: ir.Module) -> bytes:
    """Writes the artifact again from its module `vhlo`, if it has ops of an unversioned dialect.

    StableHLO stores their attributes by position, which fails once such an op gains an attribute,
    as `chlo.top_k` has.
    """
    format_version, producer, _ = bytecode.read_header(artifact)
    if (
        format_version < bytecode.PROPERTIES_VERSION
        or all(op.name.startswith(_STABLE_DIALECTS) for op in find_ops(vhlo.operation))
        or bytecode.has_resources(io.BytesIO(artifact))
    ):
        return artifact
    write_bytecode(vhlo, buffer := io.BytesIO())
    return bytecode.with_producer(buffer.getvalue(), producer)
