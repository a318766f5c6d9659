"""Compiles the kernels with Numba, once, and keeps them in the user's cache folder."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeVar, cast

import numba

from riem_planner.budget import off_the_clock
from riem_planner.kernel_cache import keep_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])

# Not "nnan" or "ninf": a trial step that overflows has to come back as one.
_OPTIONS = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy", "nogil": True}
_HIDDEN = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class Kernel:
    """A compiled function that Python calls. It releases the GIL, and is cached on disk.

    Numba takes longer to type a tuple of arrays than most kernels take to run, so only the first
    call is typed. Later ones have to pass the same types, arrays being writable and contiguous.
    """

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.options = options
        self.typed = numba.njit(**options, **_OPTIONS)(function)
        keep_on_disk(self.typed)
        self.run: Callable[..., Any] = self._first

    __call__ = property(attrgetter("run"))
    """Calls `run`, with no Python function between: a plan makes thousands of such calls."""

    def _first(self, *arguments: Any) -> Any:
        with off_the_clock():
            self.run = self.typed.compile(tuple(map(numba.typeof, arguments)))
        return self.run(*arguments)


def within_kernels(kernel: Function) -> Function:
    """A copy of a `Kernel` that other compiled functions can call."""
    own = cast(Kernel, kernel)
    return cast(Function, numba.njit(**own.options, **_HIDDEN, **_OPTIONS)(own.typed.py_func))


def compiled(function: Function) -> Function:
    """Make a function a `Kernel`."""
    return cast(Function, Kernel(function))


def direct(function: Function) -> Function:
    """As `compiled`, for a function that makes no array. Its calls are several times quicker."""
    return cast(Function, Kernel(function, _nrt=False))


def borrowing(function: Function) -> Function:
    """Compile a function that only compiled functions call, and that makes no array."""
    return cast(Function, numba.njit(_nrt=False, **_HIDDEN, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """As `borrowing`, and always copied into its callers."""
    return cast(Function, numba.njit(_nrt=False, forceinline=True, **_HIDDEN, **_OPTIONS)(function))
