"""Lets slow work anywhere in a request be stopped by its time budget, or by a cancel.

`plan()` runs inside `watched_by(watch)`. Code that has no watch of its own, such as a mesh reader,
calls `checkpoint()` between short steps. Outside a plan, that call does nothing.

A checkpoint may raise, so a cache is written only once its entry is complete.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_WATCH: ContextVar[Callable[[], None] | None] = ContextVar("watch", default=None)
_EXEMPT_SECONDS = ContextVar("exempt_seconds", default=0.0)


class _Stopped(BaseException):
    """Carries a watch's error out, past handlers that would blame a file for it."""

    def __init__(self, error: Exception) -> None:
        self.error = error


@contextmanager
def watched_by(watch: Callable[[], None]) -> Iterator[None]:
    """Call `watch` at every checkpoint in the block. What it raises leaves the block unchanged."""
    token = _WATCH.set(watch)
    try:
        yield
    except _Stopped as stopped:
        raise stopped.error from stopped.error.__cause__
    finally:
        _WATCH.reset(token)


def checkpoint() -> None:
    """Stop here if this thread's request has spent its budget, or is cancelled."""
    if (watch := _WATCH.get()) is None:
        return
    token = _WATCH.set(None)  # a progress function may itself call the library
    try:
        watch()
    except Exception as error:
        raise _Stopped(error) from None
    finally:
        _WATCH.reset(token)


def clock() -> float:
    """Seconds on the clock that budgets use. It stands still in `off_the_clock` blocks."""
    return time.perf_counter() - _EXEMPT_SECONDS.get()


@contextmanager
def off_the_clock() -> Iterator[None]:
    """Run a block that no budget pays for and no checkpoint stops: compiling the kernels."""
    began, exempt, token = time.perf_counter(), _EXEMPT_SECONDS.get(), _WATCH.set(None)
    try:
        yield
    finally:
        _WATCH.reset(token)
        _EXEMPT_SECONDS.set(exempt + time.perf_counter() - began)
