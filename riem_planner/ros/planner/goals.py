"""A goal or a service request → keywords for `plan`, and how a goal that is under way reports."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from sensor_msgs.msg import JointState

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError, Status
from riem_planner.inputs.values import blaming, in_degrees
from riem_planner.inputs.yaml_text import parse_yaml
from riem_planner.model.robot import Robot
from riem_planner.request.files import MAX_OPTIONS_LENGTH, parse_options
from riem_planner.ros.statuses import Feedback, Result

FEEDBACK_PERIOD = 0.1
MAX_JOINTS = 1000


class Job:
    """A goal under way. A service call is one that has no handle: no feedback and no cancel."""

    def __init__(self, handle: Any, closing: Callable[[], bool]) -> None:
        self._handle, self._closing = handle, closing
        self._phase, self._reported_at = "", -math.inf
        self._stopped = ""

    @property
    def cancelled(self) -> bool:
        asked = self._handle is not None and self._handle.is_cancel_requested
        return bool(self._closing() or self._stopped or asked)

    def stop(self, why: str) -> None:
        """End it as a cancel does, for a reason that is not its client's."""
        self._stopped = why

    def check_cancelled(self) -> None:
        if self.cancelled:
            raise PlannerError(f"{self.why_cancelled}, and nothing more is sent.", Status.CANCELLED)

    @property
    def why_cancelled(self) -> str:
        if self._closing():
            return "the planner is shutting down"
        return self._stopped or "the goal was cancelled"

    def report(self, phase: str, **fields: float) -> None:
        """Publish feedback, if the phase is new or the last is old."""
        due = phase != self._phase or time.monotonic() - self._reported_at > FEEDBACK_PERIOD
        if self._handle is not None and due:
            self._phase, self._reported_at = phase, time.monotonic()
            self._handle.publish_feedback(self._feedback(phase, **fields))

    def _feedback(self, phase: str, **fields: float) -> Any:
        return Feedback(phase=phase, **fields)


def end_goal(handle: Any, status: str) -> None:
    """Give an action's goal the state that its result's status means."""
    if status == Result.OK:
        handle.succeed()
    elif status == Result.CANCELLED and handle.is_cancel_requested:
        handle.canceled()
    else:
        handle.abort()


def request_keywords(request: Any, robot: Robot) -> dict[str, Any]:
    """The message's fields and its options together, with `start` only if it is given."""
    keywords = parse_options(request.options)
    units = _Units(robot, keywords)
    fields = {
        # A start is often a whole /joint_states message, with joints that are not planned.
        **_state_keywords(request.start, "start", units, only=robot.joint_names),
        **_state_keywords(request.goal, "goal", units),
    }
    if request.duration != 0:
        fields["duration"] = request.duration
    if len(request.cost) > MAX_OPTIONS_LENGTH:
        raise PlannerError(f"cost is longer than {MAX_OPTIONS_LENGTH} characters.")
    if request.cost.strip():
        with blaming("cost"):
            fields["cost"] = parse_yaml(request.cost)
    if twice := sorted(fields.keys() & keywords.keys()):
        raise PlannerError(f"{', '.join(twice)}: given both as a field and in options. Keep one.")
    keywords |= fields
    if keywords.keys().isdisjoint(("goal", "steps")):
        raise PlannerError("there is no goal. Give goal.position, or 'goal' or 'steps' in options.")
    return keywords


def unnamed_vectors(request: Any, keywords: dict[str, Any]) -> list[str]:
    """The fields and keywords of a request that list joints' values without their names."""
    fields = [name for name in ("start", "goal") if _is_unnamed(getattr(request, name))]
    keys = ("start", "goal", "start_velocity", "start_acceleration", "goal_velocity")
    listed = [key for key in keys if isinstance(keywords.get(key), list)]
    via = keywords.get("via")
    if isinstance(via, list) and any(isinstance(point, list) for point in via):
        listed.append("via")
    steps = keywords.get("steps")
    if isinstance(steps, list) and any(
        isinstance(step, dict) and isinstance(step.get("goal"), list) for step in steps
    ):
        listed.append("steps")
    return [*fields, *listed]


def _is_unnamed(state: JointState) -> bool:
    return not state.name and bool(state.position or state.velocity)


def named_positions(state: JointState) -> dict[str, float]:
    """The positions that a message gives by name."""
    pairs = zip(state.name, state.position, strict=False)
    return {name: position for name, position in pairs if math.isfinite(position)}


def starting(keywords: dict[str, Any], robot: Robot, *state: Array) -> dict[str, Any]:
    """The keywords for a start's position, velocity and perhaps acceleration, in their units."""
    units, keys = _Units(robot, keywords), ("start", "start_velocity", "start_acceleration")
    values = zip(keys, state, strict=False)
    return {key: units.si(robot.joint_names, vector.tolist()) for key, vector in values}


class _Units:
    """Puts a message's values, which are in radians, beside options that may be in degrees."""

    def __init__(self, robot: Robot, keywords: dict[str, Any]) -> None:
        self.joint_names = robot.joint_names
        angular = [name for name, joint in robot.description.movable.items() if joint.angular]
        self._marked = angular if in_degrees(keywords.get("units")) else []

    def si(self, names: Sequence[str], values: Sequence[float]) -> dict[str, float | str]:
        pairs = zip(names, values, strict=True)
        return {name: f"{x!r} rad" if name in self._marked else x for name, x in pairs}


def _state_keywords(
    state: JointState, what: str, units: _Units, only: Sequence[str] | None = None
) -> dict[str, Any]:
    if max(len(state.name), len(state.position), len(state.velocity)) > MAX_JOINTS:
        raise PlannerError(f"{what} has more than {MAX_JOINTS} joints.")
    names = list(state.name) or units.joint_names
    if len(set(names)) < len(names):
        raise PlannerError(f"{what}.name has a joint twice.")
    if state.name and not state.position and not state.velocity:
        raise PlannerError(f"{what} has names but no positions.")
    keywords = {}
    for field, key in (("position", what), ("velocity", f"{what}_velocity")):
        values = list(getattr(state, field))
        if not values or (field == "velocity" and all(map(math.isnan, values))):
            continue
        if len(values) != len(names):
            raise PlannerError(
                f"{what}.{field} has {len(values)} values, and needs {len(names)}: one for each "
                f"of {', '.join(names[:40])}."
            )
        given = units.si(names, values)
        keywords[key] = {name: x for name, x in given.items() if only is None or name in only}
    return keywords
