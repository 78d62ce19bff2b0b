"""Waiting for C++ in this process, in a way that Ctrl-C can end."""

from __future__ import annotations

import concurrent.futures
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def interruptibly(work: Callable[[], T]) -> T:
    """`work()`, in a thread of its own. After Ctrl-C that goes on, for nothing can stop it."""
    if threading.current_thread() is not threading.main_thread():
        return work()  # Only the main thread gets the signal.
    outcome = concurrent.futures.Future[T]()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result()
