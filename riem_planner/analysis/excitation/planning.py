"""excite(): from a robot and its cell to a verified motion that shows the robot's parameters."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from riem_planner.analysis.excitation.curves import RoundTrips
from riem_planner.analysis.excitation.envelope import ASSUMED_ACCELERATIONS, Envelope
from riem_planner.analysis.excitation.information import Information
from riem_planner.analysis.excitation.rooms import RoomGauge
from riem_planner.analysis.excitation.search import INFORMATION_SAMPLES, ExcitationSearch
from riem_planner.arrays import Array
from riem_planner.budget import clock, watched_by
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.inputs.values import number, positive, quote, record
from riem_planner.model.robot import Robot
from riem_planner.model.units import joint_names
from riem_planner.planning.checks import check_task
from riem_planner.planning.start_state import admit_start
from riem_planner.planning.warm_up import warm_up
from riem_planner.planning.watch import Progress, Watch
from riem_planner.request.keys import PLAN_KEYWORDS
from riem_planner.request.keywords import make_task
from riem_planner.results.cautions import of_soft_limits
from riem_planner.results.trajectory import Trajectory
from riem_planner.task import Task
from riem_planner.verification.verdict import Verdict, verify
from riem_planner.worlds import Worlds

KEYS = (
    *("scene", "attached", "allowed_contacts", "clearance", "payload", "frames", "units"),
    *("velocity_scaling", "acceleration_scaling", "jerk_scaling", "effort_scaling"),
    *("keep", "tool_speed", "configuration", "ignore", "time_budget"),
)
"""The keys of a request that `excite` takes."""
DURATIONS = (2.0, 120.0)
LEAST_TRAVEL = 0.02
"""In rad or m. A joint that moves less than this shows nothing."""


class Excitation(Trajectory):
    """What `excite` gives: a verified motion that is no optimum of a running cost."""

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def _not_an_optimum(self) -> NoReturn:
        raise PlannerError("a motion of excite has no costates, sensitivities or warm start.")

    _memory = _adjoint = property(_not_an_optimum)  # type: ignore[assignment]


def excite(
    robot: Robot,
    start: Any,
    *,
    duration: float | str | None = 20.0,
    progress: Callable[[Progress], None] | None = None,
    **request: Any,
) -> Trajectory:
    """Plan a motion from whose recording `identify` learns the most about the robot.

    It begins and ends at rest at `start`, and in between sweeps all the room that it is given.

    Args:
        robot: From `Robot.from_urdf`. It has n planned joints, and masses that are roughly right.
        start: Joint positions in rad or m: n values, joint → value, or an SRDF state's name.
        duration: From 2 to 120, in s.
        progress: Called at every iteration. It may raise to cancel.
        **request: The keys of a request that hold all along a motion: `scene`, `attached`,
            `clearance`, `keep`, `tool_speed`, the scalings and so on; and `time_budget`.

    Returns:
        The motion, verified like any plan. Its `cost` is the torque error that is expected of the
        fitted model, as a share of the URDF's.

    Raises:
        PlannerError: For bad input, or when the arm has no room to move.
    """
    began = clock()
    watch = Watch(positive(request.get("time_budget") or Task.time_budget, "time_budget"), progress)
    watch.stage = "preparing"
    with watched_by(watch):
        task = _task(robot, start, duration, request)
        warm_up(task.check_collisions)
        worlds = Worlds(task) if task.check_collisions else None
    assert task.duration is not None
    trips, envelope = RoundTrips(task.start, task.duration), Envelope.of(task)
    information = Information(task.robot, envelope, trips.times[1] / INFORMATION_SAMPLES)
    gauge = RoomGauge(task, envelope, None if worlds is None else worlds.of(0))
    search = ExcitationSearch(trips, envelope, information, gauge)

    watch.stage, motions = "exciting", list[Array]()
    try:
        motions.extend(search.motions(watch))
    except PlannerError:
        if watch.cancelled or not watch.spent or not motions:
            raise
    unhurried = Watch(np.inf, progress)  # the verdict has no budget, but can be cancelled
    unhurried.stage, unhurried.iterations = "verifying", watch.iterations
    points, spline, verdict = _last_safe(task, trips, motions, worlds, unhurried)
    determined, count = information.determined(states := search.states(points))
    certificate = {
        "margins": {
            kind: [value if value < np.inf else None for value in values.tolist()]
            for kind, values in verdict.margins.items()
        },
        "clearance": verdict.clearance,
        "parameters": count,
        "determined": determined,
        "iterations": watch.iterations,
    }
    warnings = [*task.robot.warnings, *task.warnings, *(worlds.warnings if worlds else ())]
    warnings += _cautions(task, spline, count - determined, watch)
    return Excitation(
        cost=information.error(states),
        solve_time=clock() - began,
        certificate=certificate,
        warnings=tuple(warnings),
        _task=task,
        _spline=spline,
        _leeway=worlds and worlds.of(0).leeway,
    )


def _task(robot: Robot, start: Any, duration: object, request: Mapping[str, Any]) -> Task:
    seconds = number(20.0 if duration is None else duration, "duration")
    if not DURATIONS[0] <= seconds <= DURATIONS[1]:
        raise PlannerError(
            f"the duration must be from {DURATIONS[0]:g} to {DURATIONS[1]:g} s, not {seconds:g}. "
            "For more data, run the motion several times."
        )
    given = record(request, "request", (), ("goal", *PLAN_KEYWORDS))
    if others := [key for key in given if key not in KEYS]:
        raise PlannerError(
            f"excite chooses its own motion, and cannot keep to {quote(others[0])}. Leave it out."
        )
    task = make_task(robot, start, start, duration=seconds, **given)
    if not task.check_limits:
        raise PlannerError("excite goes as far as the limits allow, so it cannot ignore them.")
    if task.robot.has_passive:
        raise PlannerError(
            f"excite needs a motor at every joint, and {joint_names(robot, robot.passive)} is "
            "passive. Record some planned motions instead, and identify from those."
        )
    task.robot.require_masses("excite")
    task = admit_start(replace(task, start_acceleration=0 * task.start))
    check_task(task)
    return task


def _last_safe(
    task: Task, trips: RoundTrips, motions: list[Array], worlds: Worlds | None, watch: Watch
) -> tuple[Array, Spline, Verdict]:
    """The best motion that passes the verdict. The search has looked only at samples."""
    backs = dict.fromkeys(min(2**power, len(motions)) for power in range(7))
    candidates = [motions[-back] for back in backs]
    candidates += [motions[0] * share for share in (0.7, 0.5, 0.25)]
    reason = "the arm has no room to move"
    for points in candidates:
        if np.ptp(points, axis=0).max() < LEAST_TRAVEL:
            break
        watch()
        spline = trips.spline(points)
        try:
            verdict = verify(task, spline, worlds, watch)
        except PlannerError as error:
            if watch.cancelled:
                raise
            reason = str(error).rstrip(".")
            continue
        if verdict.safe:
            return points, spline, verdict
        reason = f"the smallest motion {verdict.describe(task)}"
    raise PlannerError(
        f"no exciting motion was found: {reason}. Choose a start that is further from the "
        "obstacles and from the edges of the constraints.",
        Status.NOT_CONVERGED,
    )


def _cautions(task: Task, spline: Spline, undetermined: int, watch: Watch) -> list[str]:
    robot, found = task.robot, list(of_soft_limits(task, spline))
    if not task.check_collisions:
        found.append(
            "collisions are ignored, and this motion sweeps all that the arm can reach. It may "
            "well hit the arm itself, the floor and all else around it."
        )
    elif not any(solid.body == 0 for solid in task.scene.solids):
        found.append(
            "there is no scene, and this motion sweeps all that the arm can reach. Give the floor, "
            "the table and all else around the arm as a scene before you run it."
        )
    if (free := np.isinf(task.limits.acceleration)).any():
        turning, sliding = ASSUMED_ACCELERATIONS
        found.append(
            f"there is no acceleration limit for {joint_names(robot, free)}, so at most "
            f"{turning:g} rad/s² or {sliding:g} m/s² is used."
        )
    if (still := np.ptp(spline.knots[..., 0], axis=0) < LEAST_TRAVEL).any():
        found.append(f"there is no room to move {joint_names(robot, still)}.")
    if undetermined:
        found.append(
            f"{undetermined} combination(s) of parameters stay in doubt. A longer motion, or one "
            "with more room or speed, would show more."
        )
    if watch.spent:
        found.append("the time budget ended the search early. The motion is verified all the same.")
    return found
