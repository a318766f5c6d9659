"""The verdict on a motion: its limits, its waypoints, and then its distances."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from riem_planner.arrays import Array, Mask
from riem_planner.curves.spline import Spline
from riem_planner.task import Task
from riem_planner.verification.collisions.check import TooClose, check_motion
from riem_planner.verification.ends import missed_waypoint
from riem_planner.verification.limits import Breach, check_limits
from riem_planner.worlds import Worlds


@dataclass(frozen=True)
class Verdict:
    """How a spline stands to its limits and, if it keeps them, to the obstacles.

    Attributes:
        margins, unsafe, breach: as in `LimitCheck`.
        clearance: the least distance between checked bodies; None if there are none.
        miss: which of the request's waypoints it misses, in words.
        step: the index of the job's step in which the breach or the collision is.
    """

    margins: dict[str, Array]
    unsafe: Mask
    breach: Breach | None
    collision: TooClose | None = None
    clearance: float | None = None
    miss: str | None = None
    step: int | None = None

    @property
    def safe(self) -> bool:
        """Whether the motion may be given to a user."""
        return self.breach is None and self.collision is None and self.miss is None

    def describe(self, task: Task) -> str:
        """What is wrong with the motion, to follow its name in a message."""
        where = "" if self.step is None else f" in step {self.step + 1}"
        if self.collision is not None:
            return f"is unsafe{where}: {str(self.collision).partition('. ')[0]}"
        if self.breach is not None:
            return self.breach.describe(task.robot) + where
        return self.miss or "is safe, but is no minimum"


def verify(task: Task, spline: Spline, worlds: Worlds | None, watch: Callable[[], None]) -> Verdict:
    """Bound every limited quantity, check the waypoints, and then bound every distance.

    `worlds` is None if collisions are ignored.
    """
    verdict = Verdict(*check_limits(task, spline), miss=missed_waypoint(task, spline))
    if verdict.breach is not None:
        return replace(verdict, step=_step_at(task, spline, verdict.breach.time))
    if worlds is None or not verdict.safe:
        return verdict
    clearances = []
    for world, part, first in worlds.along(spline):
        if not (world.pair_count or world.distant.solids):
            continue
        try:
            found = check_motion(world, part, part.duration, watch, began=spline.times[first])
        except TooClose as collision:
            return replace(
                verdict, collision=collision, step=_step_at(task, spline, collision.time)
            )
        if found.clearance is not None:
            clearances.append(found.clearance)
    return replace(verdict, clearance=min(clearances, default=None))


def _step_at(task: Task, spline: Spline, time: float) -> int | None:
    phase = int(spline.times[spline.waypoints[1:-1]].searchsorted(time))
    return task.phases[min(phase, len(task.phases) - 1)].step
