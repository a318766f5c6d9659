"""Checking the rest of a motion for collisions, whenever what it was checked against changes."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace

from riem_planner.control.objects import Objects
from riem_planner.errors import PlannerError, Status
from riem_planner.ros.planner.live_robot import LiveRobot
from riem_planner.ros.planner.motion import Motion, Unheeded
from riem_planner.ros.planner.waiting import Waiter


class Lookout:
    """Watches the objects, the robot's description, and the joints that are not planned.

    The checks run in a thread that nothing waits for, so a slow one does not hold up a cancel.
    """

    def __init__(
        self, motion: Motion, live: LiveRobot, waiter: Waiter, objects: Callable[[], Objects]
    ) -> None:
        self._motion, self._live, self._waiter, self._objects = motion, live, waiter, objects
        self._check: Future[str | None] | None = None
        self._of_a_stop = False

    @property
    def is_busy(self) -> bool:
        """Whether a check is under way, or due for a stop."""
        return self._check is not None or (self._motion.checked is None and not self._motion.held)

    def obstruction(self) -> str | None:
        """What a check that has just ended found in the way, if anything.

        Raises:
            Unheeded: if the robot is braking, and will hit it all the same.
        """
        if self._check is None or not self._check.done():
            return None
        cause, self._check = self._check.result(), None
        if cause and self._of_a_stop and not self._motion.held:
            raise no_room(cause)
        if cause:
            self._motion.checked = None  # the stop that follows has to be checked as well
        return cause

    def look(self) -> None:
        """Begin a check, if one is due and none is under way."""
        motion, objects = self._motion, self._objects()
        if self._check is not None or motion.held:
            return
        moved = self._live.differs_from(motion.robot)
        if motion.checked is objects and not moved:
            return
        load = self._live.as_measured() if moved else None
        rest = motion.reference.after(motion.playhead.time)
        stopping, detour = motion.ending is not None and not motion.runs_on, motion.detour
        motion.checked, self._of_a_stop = objects, stopping

        def check() -> str | None:
            try:
                motion.remeasured = load() if load else motion.remeasured
            except PlannerError as error:
                if not stopping:  # that is a reason to brake, but none to give the braking up
                    return str(error).removesuffix(".")
            same = motion.robot is motion.planned.robot
            cause = replace(motion.planned, robot=motion.robot).obstruction(
                rest, objects, motion.cleared if same else None, 0.0 if stopping else None
            )
            if same and not cause and motion.detour is detour:
                motion.cleared = objects
            return cause

        self._check = self._waiter.begin(check)


def no_room(cause: str) -> Unheeded:
    """The error for a stop that would collide. A harsh stop is better than that."""
    return Unheeded(f"there is no room to brake: {cause}.", Status.COLLISION)
