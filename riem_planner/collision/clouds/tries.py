"""Two tries among clouds: first with a few boxes round the cubes, and then with closer ones."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import TypeVar

from riem_planner.collision.shapes.solids import Solid
from riem_planner.errors import PlannerError, Status

Result = TypeVar("Result")
_TRY = ContextVar("try_among_clouds", default=0)
"""1 or 2 during a search among clouds."""


def with_second_try(
    solids: Iterable[Solid], search: Callable[[], Result], is_stopped: Callable[[], bool]
) -> Result:
    """The result of a search. If it finds no way among clouds, it runs again with closer boxes."""
    if not any(solid.voxels for solid in solids):
        return search()
    token = _TRY.set(1)
    try:
        return search()
    except PlannerError as error:
        if is_stopped() or error.status not in (Status.NO_ROUTE, Status.COLLISION):
            raise
        _TRY.set(2)
        return search()
    finally:
        _TRY.reset(token)


def is_first_try() -> bool:
    """Whether a second try will follow if this thread's search fails."""
    return _TRY.get() == 1


def is_second_try() -> bool:
    """Whether this thread's search has failed once."""
    return _TRY.get() == 2
