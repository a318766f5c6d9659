"""Optimal, verified motions for robot arms, planned on the geometry of their mass matrix."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from riem_planner.errors import PlannerError, Status

if TYPE_CHECKING:
    from riem_planner.analysis.excitation.planning import excite
    from riem_planner.batch.planning import plan_batch
    from riem_planner.checking.checker import check
    from riem_planner.constraints.users import Keep
    from riem_planner.planner import plan
    from riem_planner.queries import Robot
    from riem_planner.results.trajectory import Trajectory
    from riem_planner.signals.state import State

__all__ = [
    "Keep",
    "PlannerError",
    "Robot",
    "State",
    "Status",
    "Trajectory",
    "check",
    "excite",
    "plan",
    "plan_batch",
]

# Imported when first used: Pinocchio and Numba take a second to load, and --help needs neither.
_MODULES = {
    "Robot": "queries",
    "Keep": "constraints.users",
    "State": "signals.state",
    "plan": "planner",
    "check": "checking.checker",
    "excite": "analysis.excitation.planning",
    "Trajectory": "results.trajectory",
    "plan_batch": "batch.planning",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
