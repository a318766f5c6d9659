"""How a request ended, in words and as a drawing. The page and the viewer both show this."""

from dataclasses import dataclass, field

import numpy as np

from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot
from riem_planner.pages.clearance import Clearances, ClosestPair
from riem_planner.pages.limited import Limited, limited_quantities, limits_reached
from riem_planner.pages.scenery.drawing import Drawing
from riem_planner.pages.scenery.plans import plan_drawing, refusal_drawing
from riem_planner.pages.timeline import step_rows
from riem_planner.results.trajectory import Trajectory
from riem_planner.task import Task

_LIMIT_SAMPLES = 1201
_NAMED_LIMITS = 3


@dataclass(frozen=True, eq=False)
class Portrait:
    """A plan or a refusal, ready to be shown.

    Attributes:
        headline, detail: the verdict, and a sentence or two on what lies behind it.
        steps: see `step_rows`.
        quantities: at evenly spaced times, from the start to the end.
    """

    planned: bool
    headline: str
    detail: str
    warnings: list[str]
    drawing: Drawing
    closest: ClosestPair | None = None
    clearances: Clearances | None = None
    steps: list[tuple[float, float, str]] = field(default_factory=list)
    quantities: list[Limited] = field(default_factory=list)


def plan_portrait(trajectory: Trajectory, distances: int = 300) -> Portrait:
    """Measure and draw a plan. Its clearance is measured at this many `distances` in time."""
    task, duration = trajectory._task, trajectory.duration
    quantities = limited_quantities(trajectory, np.linspace(0, duration, _LIMIT_SAMPLES))
    clearances = Clearances(trajectory, np.linspace(0, duration, distances))
    closest, reached = clearances.closest(), limits_reached(quantities)
    drawing, notes = plan_drawing(trajectory, closest)
    checks = {
        "limits": task.check_limits,
        "friction": not _lacks_friction(task.robot),
        "collisions": task.check_collisions,
    }
    ignored = " and ".join(name for name, checked in checks.items() if not checked)
    verdict = f"Planned with {ignored} ignored" if ignored else "Verified"
    if task.duration is not None or (task.steps and all(step.duration for step in task.steps)):
        pace = "as asked"
    elif reached:
        pace = f"held back by {reached[0][0]}"
    else:
        pace = "at the pace that its cost sets"
    shares = [f"{max(share, 0.01):.0%} at {name}" for name, share in reached[:_NAMED_LIMITS]]
    detail = "It reaches no limit on a speed, an acceleration or an effort."
    if shares:
        detail = f"Of its time, it spends {', '.join(shares)}."
    headline = f"{verdict}: {duration:.3f} s, {pace}"
    warnings = list(dict.fromkeys([*trajectory.warnings, *notes]))
    steps = step_rows(trajectory)
    return Portrait(
        True, headline, detail, warnings, drawing, closest, clearances, steps, quantities
    )


def _lacks_friction(robot: Robot) -> bool:
    """Whether the URDF gives the planned joints friction, and this robot has none."""
    joints = (robot.description.joints[name] for name in robot.joint_names)
    stated = any(joint.damping or joint.friction for joint in joints)
    return stated and not (robot.damping.any() or robot.friction.any())


def refusal_portrait(task: Task, error: PlannerError) -> Portrait:
    """Draw a request that has no plan."""
    drawing, notes = refusal_drawing(task, error.exhibit)
    headline, message = f"No plan: {error.status.replace('_', ' ')}", str(error)
    warnings = list(dict.fromkeys([*task.robot.warnings, *task.warnings, *notes]))
    return Portrait(False, headline, message[:1].upper() + message[1:], warnings, drawing)
