"""What a check found."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from riem_planner.constraints.constraint import Constraint, Limit
from riem_planner.model.robot import Robot
from riem_planner.verification.limits import Breach

TOLERANCE = 1e-4
"""The share of a limit by which it may be exceeded: a message holds only whole nanoseconds."""
POSITION_TOLERANCE = 1e-6
"""The same for a joint's range, in rad or m."""
UNSEEN = 0.05
"""Set points vouch for a limit if they rule out an excess of more than this share of it."""


@dataclass(frozen=True)
class Fault:
    """One way in which a trajectory is unsafe, at its worst.

    Attributes:
        kind: A limit's name, such as "velocity", "effort" or "upright"; or another of those
            in docs/checking.md, such as "collision", "path" or "rest".
        subjects: The joint, the frame or the step, or the two bodies.
        time: When, in s, on the trajectory's own clock.
        excess: By how much, in SI units. None if it has no bound, or cannot be measured.
        message: All of this in words.
    """

    kind: str
    subjects: tuple[str, ...]
    time: float
    excess: float | None
    message: str


@dataclass(frozen=True)
class CheckReport:
    """The result of `check`.

    Attributes:
        faults: The worst fault of each limit, joint and pair of bodies, in the order of time.
        curve: In words, the motion that was taken to lie between the points.
        undecided: What the request asks and the points can neither confirm nor refute.
        unchecked: What the request does not ask, or is too small to see. `safe` says nothing of it.
        warnings: What else is doubtful about the robot, the request or the trajectory.
    """

    faults: tuple[Fault, ...]
    curve: str
    undecided: tuple[str, ...]
    unchecked: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def safe(self) -> bool:
        """Whether no fault was found, and nothing is undecided."""
        return not (self.faults or self.undecided)

    def __bool__(self) -> bool:
        return self.safe

    def to_dict(self) -> dict[str, Any]:
        """The report, ready for JSON."""
        return {"safe": self.safe, **asdict(self)}


def tolerance_of(limit: Limit) -> float:
    """By what share of its size a limit may be exceeded."""
    return POSITION_TOLERANCE if limit.name == "position" else TOLERANCE


def limit_fault(robot: Robot, breach: Breach, hedge: str = "") -> Fault:
    """Put a breach of a limit into words. `hedge` goes before the amount."""
    limit, entry, time, excess = breach
    subject = limit.subject if isinstance(limit, Constraint) else robot.joint_names[entry]
    what, finite = limit.describe(robot, entry), math.isfinite(excess)
    message = (
        f"{what} is exceeded by {hedge}{limit.amount(excess, robot, entry)} at t = {time:.3f} s"
        if finite
        else f"{what} cannot be shown to hold: it is not finite near t = {time:.3f} s"
    )
    return Fault(
        limit.name, (subject,) if subject else (), time, excess if finite else None, message
    )


def worst_of_each(faults: Iterable[Fault]) -> tuple[Fault, ...]:
    """Keep the worst of the faults that have the same kind and subjects, in the order of time."""
    by_size = sorted(faults, key=lambda one: math.inf if one.excess is None else one.excess)
    worst = {(fault.kind, fault.subjects): fault for fault in by_size}
    return tuple(sorted(worst.values(), key=lambda fault: fault.time))
