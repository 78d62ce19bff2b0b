"""Writing a result so that a failure loses nothing."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from collections.abc import Callable
from typing import BinaryIO, TypeAlias

Writer: TypeAlias = Callable[[BinaryIO], object]


def write_output(path: str, write: Writer) -> None:
    """Writes to standard output for `-`, and otherwise replaces the file in one step."""
    if path == "-":
        _write_stdout(write)
    elif _is_stream(path):
        with open(path, "wb") as device:
            write(device)
    else:
        _replace(os.path.realpath(path), write)


def _is_stream(path: str) -> bool:
    """Whether `path` is anything but a file that can be replaced: a pipe, a device, a folder."""
    if path.startswith(("/dev/std", "/dev/fd/", "/proc/")) or path.endswith(os.sep):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


def is_terminal(path: str) -> bool:
    if path == "-":
        return sys.stdout.isatty()
    if not path.startswith("/dev/") or not _is_stream(path) or not os.access(path, os.W_OK):
        return False
    with open(path, "ab") as device:
        return device.isatty()


def _write_stdout(write: Writer) -> None:
    try:
        write(_Whole(sys.stdout.buffer))  # type: ignore[arg-type]
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python would otherwise fail again, flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise


class _Whole:
    """An unbuffered stream may take only a part of what it is given."""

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
            can_replace = not exists or _inherit(temporary, path)
            write(file)
        (os.replace if can_replace else shutil.copyfile)(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(temporary)


def _inherit(new: str, old: str) -> bool:
    """Gives `new` the mode and the owner of `old`. Only root can give a file away."""
    shutil.copymode(old, new)
    ours, theirs = os.stat(new), os.stat(old)
    try:
        if (ours.st_uid, ours.st_gid) != (theirs.st_uid, theirs.st_gid):
            os.chown(new, theirs.st_uid, theirs.st_gid)
    except PermissionError:
        return False
    return True
