"""Writing a result so that a failure loses nothing."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile


def write_output(path: str, data: bytes) -> None:
    """Writes to standard output for `-`, and otherwise replaces the file in one step."""
    if path == "-":
        _write_stdout(data)
    elif _is_stream(path):
        with open(path, "wb") as device:
            device.write(data)
    else:
        _replace(os.path.realpath(path), data)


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


def _write_stdout(data: bytes) -> None:
    try:
        rest = memoryview(data)
        while rest:  # An unbuffered stream may take only a part.
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python would otherwise fail again, flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise


def _replace(path: str, data: bytes) -> None:
    exists = os.path.exists(path)
    if exists and not os.access(path, os.W_OK):
        raise PermissionError(f"{path} is read-only")
    descriptor, temporary = tempfile.mkstemp(dir=os.path.dirname(path), suffix=".tmp")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
        if exists:
            shutil.copymode(path, temporary)
        else:
            umask = os.umask(0)
            os.umask(umask)
            os.chmod(temporary, 0o666 & ~umask)
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(temporary)
