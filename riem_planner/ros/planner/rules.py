"""What holds in each step of a plan, kept so that a stop knows the rules of the place it is in."""

from typing import NamedTuple

from riem_planner.constraints.constraint import Limit
from riem_planner.results.trajectory import Trajectory
from riem_planner.task import Phase


class Rules(NamedTuple):
    """One step's load, scene and constraints. A plan without steps counts as one step.

    Attributes:
        end: the time until which they hold, in seconds.
        phase: the step's first, as it was solved.
    """

    end: float
    phase: Phase

    def named(self, what: str) -> str:
        """Some words on a rule, with the step's number if it has one."""
        return what if self.phase.step is None else f"{what} in step {self.phase.step + 1}"

    def name_of(self, limit: Limit, entry: int = 0) -> str:
        """What to call one of its constraints in a message."""
        return self.named(limit.describe(self.phase.robot, entry))


def rules_of(trajectory: Trajectory, phases: range) -> tuple[Rules, ...]:
    """Those of the steps that some phases of a trajectory make up, timed from the first."""
    task, spline = trajectory._task, trajectory._spline
    times = spline.times[spline.waypoints]
    return tuple(
        Rules(float(times[run.stop] - times[phases.start]), task.phases[run.start])
        for run in task.runs(lambda phase: phase.step)
        if run.start in phases
    )
