"""Writes text and bytecode, and replaces files atomically."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Callable
from typing import Any, BinaryIO, TypeAlias

from stablehlo_ext._bindings import WITHOUT_RESOURCES, ir
from stablehlo_ext.core.bytecode import PROPERTIES_VERSION
from stablehlo_ext.core.operations import Root, find_ops

Writer: TypeAlias = Callable[[BinaryIO], object]

# Every property of these dialects' ops is an attribute, which any bytecode version can hold.
_ONLY_ATTRIBUTES = tuple(
    f"{dialect}."
    for dialect in "builtin func stablehlo chlo mhlo vhlo sdy arith math shape tensor".split()
)
# In the generic form: an op's name, operands and successors, and the `<` before its properties.
_OP_WITH_PROPERTIES = re.compile(r'"([^"\s]+)"\([^()]*\)(?:\[[^]]*\])? <')


def write_output(path: str, write: Writer) -> None:
    """Calls `write` with the open output. `-` is standard output.

    A regular file is replaced atomically, so a failure leaves it as it was.
    """
    if path == "-":
        _write_stdout(write)
    elif _is_stream(path):
        with open(path, "wb") as device:
            write(device)
    else:
        _replace(os.path.realpath(path), write)


def _is_stream(path: str) -> bool:
    """Whether `path` must be opened directly, because it is a pipe, a device or a folder."""
    if path.startswith(("/dev/std", "/dev/fd/", "/proc/")) or path.endswith(os.sep):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


def is_terminal(path: str) -> bool:
    """Whether output to `path`, which may be `-`, would go to a terminal."""
    if path == "-":
        return sys.stdout.isatty()
    if not path.startswith("/dev/") or not _is_stream(path) or not os.access(path, os.W_OK):
        return False
    with open(path, "ab") as device:
        return device.isatty()


def _write_stdout(write: Writer) -> None:
    try:
        write(_CompleteWrites(sys.stdout.buffer))  # type: ignore[arg-type]
        sys.stdout.buffer.flush()
    except OSError as error:
        # Otherwise Python would fail again when it flushes the stream at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise


class _CompleteWrites:
    """Repeats a write until all is written, since an unbuffered stream may take only a part."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._stream.write(rest) :]


def _replace(path: str, write: Writer) -> None:
    exists = os.path.exists(path)
    if exists and not os.access(path, os.W_OK):
        raise PermissionError(f"{path} is read-only")
    temporary = os.path.join(os.path.dirname(path), f"{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            can_replace = not exists or _copy_permissions(temporary, path)
            write(file)
        (os.replace if can_replace else shutil.copyfile)(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(temporary)


def _copy_permissions(new: str, old: str) -> bool:
    """Gives `new` the mode and owner of `old`. Returns False if changing the owner is denied."""
    shutil.copymode(old, new)
    current, wanted = os.stat(new), os.stat(old)
    try:
        if (current.st_uid, current.st_gid) != (wanted.st_uid, wanted.st_gid):
            os.chown(new, wanted.st_uid, wanted.st_gid)
    except PermissionError:
        return False
    return True


def print_module(module: Root, file: BinaryIO, **options: Any) -> None:
    """Prints a verified module to `file`. `options` are those of `Operation.print`."""
    with _DeferredErrors(file) as sink:
        module.operation.print(file=sink, binary=True, assume_verified=True, **options)
    file.write(b"\n")


def write_bytecode(module: Root, file: BinaryIO) -> None:
    """Writes bytecode that other versions of MLIR can read.

    It uses the last format version that stores attributes by name, so that a reader whose ops have
    gained an attribute still understands it. Only a module that this would lose data from is
    written in the current version.
    """
    version = None if _has_native_properties(module.operation) else PROPERTIES_VERSION - 1
    with _DeferredErrors(file) as sink:
        module.operation.write_bytecode(sink, version)


def _has_native_properties(root: ir.Operation) -> bool:
    """Whether an op may have a property that is not an attribute, as LLVM's and vendors' can."""
    names = {op.name for op in find_ops(root) if not op.name.startswith(_ONLY_ATTRIBUTES)}
    if not names:
        return False
    # The bindings show properties only in print.
    text: Any = root.get_asm(
        print_generic_op_form=True, large_elements_limit=1, binary=True, **WITHOUT_RESOURCES
    )
    return not names.isdisjoint(_OP_WITH_PROPERTIES.findall(text.decode(errors="replace")))


class _DeferredErrors:
    """A file wrapper that raises a write error on exit. Raising inside MLIR's writer aborts."""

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


def writing(data: bytes) -> Writer:
    """Returns a writer that writes `data`."""
    return lambda file: file.write(data)
