"""What can be refused before solving, each with a proof."""

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.joint_limits import usable_limits
from riem_planner.errors import PlannerError, Status
from riem_planner.model.limits import Limits
from riem_planner.model.units import amount, joint_names, limit_name
from riem_planner.planning.kept import check_waypoints_keep
from riem_planner.task import Task

STOP_SPEED_MARGIN = 1e-3
"""In rad/s or m/s, below a speed limit near a stop. Franka's rate limiter leaves as much."""
ROUNDING = 1e-9


def check_task(task: Task) -> None:
    """Refuse what cannot be planned."""
    _check_cost(task)
    check_waypoints_keep(task)
    if not task.check_limits:
        return
    _check_limits_given(task)
    for index, position in enumerate(task.waypoints[1:], 1):
        check_range(task, position, task.waypoint_name(index), Status.GOAL_OUT_OF_RANGE)
    goal = task.waypoints[-1]
    check_rate(task, task.goal_velocity, "velocity", "goal", 0.0)
    _check_braking(task, task.start, task.start_velocity, "start")
    _check_braking(task, goal, -task.goal_velocity, "goal")
    if not np.count_nonzero(task.start_velocity):
        check_hold(task, task.start, "start")
    if not (task.chosen[-1] or np.count_nonzero(task.goal_velocity)):
        check_hold(task, goal, "goal")


def usable_effort(task: Task) -> Array:
    """The torque that is left for the motion, after Coulomb friction and the solver's margin."""
    return usable_limits(task.limits, task.robot).effort


def check_hold(task: Task, position: Array, end: str) -> None:
    """Refuse a "start" or a "goal" at which the arm cannot stay at rest."""
    robot, limit = task.phases[0 if end == "start" else -1].robot, task.limits.effort
    needed = abs(robot.gravity_torque(position))
    if np.count_nonzero(short := needed >= usable_effort(task)):
        joint = int(np.argmax(short * (needed + robot.friction) / limit))
        torque = needed[joint] + robot.friction[joint]
        raise PlannerError(
            f"the {end} cannot be held against gravity: {robot.joint_names[joint]!r} needs "
            f"{amount(torque, 'effort', robot, joint)} there (t = {_time(task, end)})"
            f"{', friction included' * bool(robot.friction[joint])}, and its limit is "
            f"{amount(limit[joint], 'effort', robot, joint)}. Choose a less extended pose or a "
            "lighter payload, or raise the limit: override_limits can, as where a spring helps.",
            Status.CANNOT_HOLD,
        )


def _time(task: Task, end: str) -> str:
    return "0 s" if end == "start" else f"{task.duration:g} s" if task.duration else "the end"


def _status(end: str) -> Status:
    return Status.START_OUT_OF_RANGE if end == "start" else Status.GOAL_OUT_OF_RANGE


def _check_cost(task: Task) -> None:
    """A user's own cost gets the benefit of the doubt."""
    if (objective := task.objective) is None or objective.bounded or objective.custom:
        return
    limits = task.limits
    least = np.minimum(np.minimum(limits.effort, limits.acceleration), limits.jerk)
    bounded = objective.bounds_acceleration | np.isfinite(least) | task.robot.passive
    if not bounded.all():
        give = "Give effort or acceleration limits" if task.check_limits else "Do not ignore limits"
        if task.check_limits and (task.robot.estimated & ~bounded).any():
            give = "Without the arm's real masses torque cannot, so give acceleration limits"
        raise PlannerError(
            "this cost has no minimum: nothing bounds the acceleration of "
            f"{joint_names(task.robot, ~bounded)}. {give}, or add a term such as 'acceleration' "
            "to the cost."
        )


def _check_limits_given(task: Task) -> None:
    """Refuse limits that are missing by oversight, in one message that names all of them."""
    robot, limits = task.robot, task.limits
    if (limits.velocity + limits.effort).max() < np.inf:
        return
    joints = [robot.description.joints[name] for name in robot.joint_names]

    def missing(kind: str) -> np.ndarray:
        removed = np.array([kind in joint.overridden for joint in joints])
        needless = robot.continuous | robot.passive | removed
        return np.asarray(np.isinf(getattr(limits, kind)) & ~needless)

    unbounded = missing("effort") & np.isinf(limits.acceleration)
    lacking = {"velocity": missing("velocity"), "effort": unbounded & ~robot.estimated}
    if kinds := [kind for kind, mask in lacking.items() if mask.any()]:
        gaps = [f"no {k} limit is given for {joint_names(robot, lacking[k])}" for k in kinds]
        kinds += ["acceleration"] * bool((unbounded & robot.estimated).any())
        keys = ", ".join(f"has_{kind}_limits: true, max_{kind}: ..." for kind in kinds)
        raise PlannerError(
            f"{', and '.join(gaps)} (0 in a URDF means none). In a limits file, give each of them "
            f"{{{keys}}} from the arm's data sheet; or ignore: [limits]."
        )


def check_range(
    task: Task, position: Array, what: str, status: Status, margin: float = ROUNDING
) -> None:
    limits, robot = task.limits, task.robot
    excess = np.fmax(limits.lower - position, position - limits.upper)
    if np.count_nonzero(excess > margin):
        joint = int(np.nanargmax(excess))
        raise PlannerError(
            f"{what} is out of range: {robot.joint_names[joint]!r} at {position[joint]:.6g} is "
            f"{amount(excess[joint], 'position', robot, joint)} outside "
            f"[{limits.lower[joint]:.6g}, {limits.upper[joint]:.6g}]. Bring it inside, and check "
            "that it is not in degrees.",
            status,
        )


def check_rate(task: Task, values: Array, kind: str, end: str, margin: float) -> None:
    limit, robot = getattr(task.limits, kind), task.robot
    if np.count_nonzero(over := abs(values) > limit * (1 + margin)):
        joint = int(over.argmax())
        raise PlannerError(
            f"{end}_{kind} exceeds {limit_name(kind, robot, joint)} at t = {_time(task, end)}: "
            f"{amount(abs(values[joint]), kind, robot, joint)} against "
            f"{amount(limit[joint], kind, robot, joint)}. Lower it, or scale the limit less.",
            _status(end),
        )


def _check_braking(task: Task, position: Array, velocity: Array, end: str) -> None:
    """Refuse an end from which, forward or back in time, a joint has to leave its range."""
    if not np.count_nonzero(velocity):
        return
    limits: Limits = task.limits
    room = np.where(velocity > 0, limits.upper - position, position - limits.lower)
    needed = np.maximum(velocity**2 / (2 * limits.acceleration), ROUNDING * (velocity != 0))
    other = task.waypoints[-1 if end == "start" else 0]
    if not np.isnan(other).all():  # the motion may end before the joint has turned round
        ending = task.goal_velocity if end == "start" else -task.start_velocity
        needed[~(ending * velocity <= 0) & ~((other - position) * velocity < 0)] = 0.0
    if (short := needed > np.maximum(room, 0)).any():
        joint, robot = int(short.argmax()), task.robot
        speed = amount(abs(velocity[joint]), "velocity", robot, joint)
        raise PlannerError(
            f"{robot.joint_names[joint]!r} cannot stay in range: at the {end} (t = "
            f"{_time(task, end)}) it moves at {speed}, "
            f"which takes {amount(needed[joint], 'position', robot, joint)} of room, and it has "
            f"{amount(max(room[joint], 0), 'position', robot, joint)}. Lower {end}_velocity.",
            _status(end),
        )
