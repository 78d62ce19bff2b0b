"""Saves a module as text, bytecode or a portable artifact."""

from __future__ import annotations

import os
from typing import BinaryIO

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.operations import copy_module, find_ops
from stablehlo_ext.core.progress import show_progress
from stablehlo_ext.formats.artifacts import check_target_version, to_artifact
from stablehlo_ext.formats.exports import ModuleLike
from stablehlo_ext.formats.files import as_module, display_name
from stablehlo_ext.formats.output import print_module, write_bytecode, write_output
from stablehlo_ext.passes.constants import weight_bytes
from stablehlo_ext.passes.legalize.mhlo import convert_mhlo, mhlo_ops
from stablehlo_ext.transforms.verify import verified


def serialize(module: ModuleLike, *, target_version: str | None = None) -> bytes:
    """Returns `module` as a portable artifact, without changing it.

    `target_version` is the oldest StableHLO that must read it, by default that of the bindings.
    """
    module = as_module(module)
    return to_artifact(without_mhlo(verified(module)), check_target_version(target_version))


def without_mhlo(module: ir.Module) -> ir.Module:
    """Returns a copy with MHLO ops converted to StableHLO, or `module` itself if it has none."""
    if not mhlo_ops(find_ops(module.operation)):
        return module
    with entered(module.context):
        convert_mhlo(copy := copy_module(module))
    return copy


def save(
    module: ModuleLike, path: str | os.PathLike[str], *, target_version: str | None = None
) -> None:
    """Writes `module` with its locations: as text if `path` ends in `.mlir`, else as bytecode.

    With `target_version`, which may be `"current"`, it writes a portable artifact. That is the
    format with a compatibility guarantee, so use it for a file that you keep or hand on. The file
    is replaced atomically, so a failure leaves it as it was.
    """
    name, module = display_name(path, "path"), verified(as_module(module))
    is_text = name.lower().endswith(".mlir")
    if is_text and target_version is not None:
        raise ValueError(f"target_version needs a binary file, and {name} would be text")

    def write(file: BinaryIO) -> None:
        if target_version is not None:
            file.write(serialize(module, target_version=target_version))
        elif is_text:
            print_module(module, file, enable_debug_info=True)
        else:
            write_bytecode(module, file)

    with show_progress(f"writing {name}", weight_bytes(module)):
        write_output(os.path.join(os.curdir, os.fsdecode(path)), write)
