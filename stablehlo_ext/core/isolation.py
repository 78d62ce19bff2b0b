"""Runs calls that can abort or segfault in a child process, which is started once and reused."""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import IO, Any, TypeVar, cast

from stablehlo_ext import _bindings

T = TypeVar("T")

# The child is a new interpreter, because a fork is unsafe with JAX's threads and `multiprocessing`
# would import the user's script again. It gets our `sys.path`, so that it finds the same packages.
_START = (
    "import sys; sys.path[:] = sys.argv[2:]; from {module} import serve; serve(int(sys.argv[1]))"
)
_NO_LIFELINE = -1


class CrashError(ValueError):
    """C++ code crashed in the child process. The next call starts a new process."""


class _Child:
    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        read_end, self._lifeline = os.pipe()
        lifeline = read_end if sys.platform == "linux" else _NO_LIFELINE
        command = [sys.executable, "-c", _START.format(module=__name__), str(lifeline)]
        try:
            self.process = subprocess.Popen(
                command + [path for path in sys.path if isinstance(path, str)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env={**os.environ, _bindings.PROVIDER_VARIABLE: _bindings.PROVIDER},
                pass_fds=[] if lifeline == _NO_LIFELINE else [lifeline],
                start_new_session=True,  # Ctrl-C is for the parent to handle.
            )
        finally:
            os.close(read_end)
        self._requests: Any = self.process.stdin
        self._replies: Any = self.process.stdout

    def exchange(self, request: bytes, what: str) -> tuple[bool, Any]:
        self._log.seek(0)
        self._log.truncate()
        try:
            self._requests.write(request)
            self._requests.flush()
            reply: tuple[bool, Any] = pickle.load(self._replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise CrashError(f"{what} crashed ({self._cause_of_death()})") from None
        return reply

    def _cause_of_death(self) -> str:
        status = self.process.wait()
        cause = f"exit status {status}"
        if status < 0:
            cause = f"{signal.Signals(-status).name}, {signal.strsignal(-status)}"
        self._log.seek(0)
        output = self._log.read()[-2000:].decode(errors="replace").strip()
        return f"{cause}: {output}" if output else cause

    def close_files(self) -> None:
        os.close(self._lifeline)
        # This closes the raw files. A buffered file would flush under its lock, which a fork may
        # have copied in the locked state.
        for file in (self._requests, self._replies, self._log):
            with contextlib.suppress(OSError):
                getattr(file, "raw", file).close()


_lock = threading.Lock()
_child: _Child | None = None


def start_child() -> None:
    """Starts the child process if there is none, without waiting for it to be ready."""
    global _child
    if _child is None and _lock.acquire(blocking=False):
        try:
            _child = _child or _Child()
        finally:
            _lock.release()


def run_isolated(what: str, function: Callable[..., T], *args: object) -> T:
    """Runs `function(*args)` in the child process. `what` names the work in a CrashError."""
    global _child
    request = pickle.dumps((function, args))
    with _lock:
        if _child is not None and _child.process.poll() is not None:
            _stop()
        if _child is None:
            _child = _Child()
        try:
            succeeded, outcome = _child.exchange(request, what)
        except BaseException:
            # After Ctrl-C the child is still busy, and the next call would get its reply.
            _stop()
            raise
    if not succeeded:
        raise outcome
    return cast(T, outcome)


@atexit.register
def _stop() -> None:
    global _child
    child, _child = _child, None
    if child is not None:
        child.process.kill()
        child.process.wait()
        child.close_files()


def _forget_after_fork() -> None:
    """Drops the child in a forked process, which must neither use it nor keep it alive."""
    global _child, _lock
    child, _child, _lock = _child, None, threading.Lock()
    if child is not None:
        child.close_files()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)


def serve(lifeline: int) -> None:
    """The child's main loop. It ends when the parent closes standard input."""
    if lifeline != _NO_LIFELINE:
        _end_with_parent(lifeline)
    replies: IO[bytes] = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What C++ prints must not mix with the replies.
    while True:
        try:
            function, args = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            reply = pickle.dumps((True, function(*args)))
        except Exception as error:
            # A class from an extension module may not survive pickling.
            is_builtin = type(error).__module__ == "builtins"
            reply = pickle.dumps((False, error if is_builtin else ValueError(str(error))))
        replies.write(reply)
        replies.flush()


def _end_with_parent(lifeline: int) -> None:
    """Makes Linux end this process when the pipe closes, even while C++ code holds the GIL."""
    import fcntl
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Crashes are expected; core files are not.
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        os.read(lifeline, 1)  # It returns only if the parent has already gone.
        sys.exit()
