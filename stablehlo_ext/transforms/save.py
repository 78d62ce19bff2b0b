"""Writing a module out."""

from __future__ import annotations

import os
from typing import Any, BinaryIO

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.context import entered
from stablehlo_ext.core.operations import Root, copy_module, find_ops
from stablehlo_ext.core.progress import announced
from stablehlo_ext.formats.artifacts import check_target_version, to_artifact
from stablehlo_ext.formats.exports import ModuleLike
from stablehlo_ext.formats.files import as_module, display_name
from stablehlo_ext.formats.output import write_output
from stablehlo_ext.rewrites.mhlo import convert_mhlo, mhlo_ops
from stablehlo_ext.rewrites.weights import weight_bytes
from stablehlo_ext.transforms.verify import checked


def serialize(module: ModuleLike, *, target_version: str | None = None) -> bytes:
    """A portable artifact for StableHLO `target_version`, by default that of the bindings."""
    module = as_module(module)
    return to_artifact(without_mhlo(checked(module)), check_target_version(target_version))


def without_mhlo(module: ir.Module) -> ir.Module:
    """`module` itself, or a copy in StableHLO."""
    if not mhlo_ops(find_ops(module.operation)):
        return module
    with entered(module.context):
        convert_mhlo(copy := copy_module(module))
    return copy


def save(
    module: ModuleLike, path: str | os.PathLike[str], *, target_version: str | None = None
) -> None:
    """Writes text if `path` ends in `.mlir`, and otherwise bytecode. Locations are kept.

    With `target_version`, which may be `"current"`, it writes a portable artifact. The file is
    replaced in one step, so a failure leaves it as it was.
    """
    name, module = display_name(path, "path"), checked(as_module(module))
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

    with announced(f"writing {name}", weight_bytes(module)):
        write_output(os.path.join(os.curdir, os.fsdecode(path)), write)


def print_module(module: Root, file: BinaryIO, **options: Any) -> None:
    with _Sink(file) as sink:
        module.operation.print(file=sink, binary=True, assume_verified=True, **options)
    file.write(b"\n")


def write_bytecode(module: Root, file: BinaryIO) -> None:
    with _Sink(file) as sink:
        module.operation.write_bytecode(sink)


class _Sink:
    """Holds an error back until MLIR is done. One that passes through its printer aborts."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._errors = file, list[BaseException]()

    def write(self, data: bytes) -> None:
        try:
            if not self._errors:
                self._file.write(data)
        except BaseException as error:
            self._errors.append(error)

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        if self._errors:
            raise self._errors[0]
