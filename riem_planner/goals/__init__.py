"""Where a phase has to end, one file each.

A goal or via point that is a mapping is read as the one of GOALS that has most of its keys.
Anything else is joint positions.
"""

from riem_planner.goals.all_of import AllOf
from riem_planner.goals.any_of import AnyOf
from riem_planner.goals.goal import Goal
from riem_planner.goals.pose import PoseGoal
from riem_planner.goals.shift import ShiftGoal

GOALS: dict[str, type[Goal]] = {
    "pose": PoseGoal,
    "shift": ShiftGoal,
    "all_of": AllOf,
    "any_of": AnyOf,
}
