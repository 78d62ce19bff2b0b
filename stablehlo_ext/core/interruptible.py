"""Running C++ code in this process so that Ctrl-C can interrupt the wait."""

from __future__ import annotations

import concurrent.futures
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def interruptibly(work: Callable[[], T]) -> T:
    """Runs `work()` in a new thread and waits for it. Ctrl-C ends the wait, but not the thread."""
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
