"""A goal that is given as a shift from where a frame was before."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import pinocchio as pin

from riem_planner.errors import PlannerError
from riem_planner.goals.goal import Goal
from riem_planner.goals.pose import PoseGoal
from riem_planner.inputs.fields import TEXT, Position
from riem_planner.model.fields import MovingFrame
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State


@dataclass(frozen=True, eq=False)
class ShiftGoal(Goal):
    """A frame moves by an offset from the previous waypoint, and keeps its orientation.

    It becomes a `PoseGoal` once that pose is known, in request/staging.py.
    """

    frame: MovingFrame
    """A link or a joint of the arm."""
    by: Position
    """The offset x, y, z."""
    relative_to: Annotated[str | None, TEXT] = None
    """The frame whose axes `by` uses, which may be `frame` itself. Without it, the root link."""

    def after(self, pose_of: Callable[[str], pin.SE3]) -> PoseGoal:
        """The pose that it means. `pose_of` gives any frame's pose at the waypoint before."""
        before, shift = pose_of(self.frame), self.by
        if self.relative_to is not None:
            shift = pose_of(self.relative_to).rotation @ shift
        return PoseGoal(self.frame, before.translation + shift, before.rotation.copy())

    def bound(self, state: State) -> Bound:
        raise PlannerError(
            "a goal with 'by' cannot be part of another goal. Give its position instead."
        )
