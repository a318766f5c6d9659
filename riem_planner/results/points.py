"""The timed points of a plan file or of a JointTrajectory message, read into arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import read_text
from riem_planner.inputs.tables import MAX_TABLE_BYTES
from riem_planner.inputs.values import blaming, mapping, number, quote, record, sequence
from riem_planner.inputs.yaml_text import parse_yaml
from riem_planner.results.records import FORMAT

MOST_POINTS = 1_000_000
_FIELDS = ("positions", "velocities", "accelerations", "effort")
_WRAPPERS = ("trajectory", "joint_trajectory")


@dataclass(frozen=True)
class TimedPoints:
    """The points of a trajectory, in SI units. It says nothing of what lies between them.

    Attributes:
        source: the kind of file that they come from.
        times: [point], increasing.
        states: [point, joint, derivative]: positions, and perhaps velocities and accelerations.
        effort: [point, joint], if it is given.
        step_ends: when each step of a job ends, if the file says so.
    """

    source: Literal["plan", "message", "table"]
    joint_names: list[str]
    times: Array
    states: Array
    effort: Array | None = None
    step_ends: tuple[float, ...] = ()

    def rows(self, first: int, last: int) -> "TimedPoints":
        """The points from one to another, both included, without their effort."""
        kept = slice(first, last + 1)
        return replace(self, times=self.times[kept], states=self.states[kept], effort=None)


def read_document(path: Path) -> Any:
    """Parse a plan file or a message's YAML, either of which may be larger than a request."""
    return parse_yaml(read_text(path, MAX_TABLE_BYTES))


def read_points(document: object) -> TimedPoints:
    """Read a parsed plan file or JointTrajectory, which may be in a goal or a RobotTrajectory."""
    if document is None:
        raise PlannerError("the trajectory is empty.")
    given = _unwrapped(mapping(document, "a trajectory"))
    if given.get("status", "ok") != "ok":
        raise PlannerError(f"it holds no motion, since its status is {quote(given['status'])}.")
    if given.get("format", FORMAT) != FORMAT:
        raise PlannerError(f"its format is {quote(given['format'])}. Only {FORMAT} can be read.")
    if not given.get("joint_names") or not given.get("points"):
        raise PlannerError(
            "a trajectory needs 'joint_names' and 'points', as in a plan file or a JointTrajectory."
        )
    names = [str(name) for name in sequence(given["joint_names"], "joint_names")]
    if twice := [name for name in names if names.count(name) > 1]:
        raise PlannerError(f"joint_names has {quote(twice[0])} twice. Keep one.")
    times: list[float] = []
    rows = []
    for index, point in enumerate(sequence(given["points"], "points", MOST_POINTS), 1):
        if isinstance(point, str) and point == "...":
            raise PlannerError(
                f"it is cut off after {index - 1} points. Use ros2 topic echo --full-length."
            )
        with blaming(f"point {index}"):
            fields = record(point, "a point", ("time_from_start", "positions"), _FIELDS[1:])
            times.append(_seconds(fields["time_from_start"]))
            if index > 1 and times[-1] <= times[-2]:
                raise PlannerError(f"its time is {times[-1]:g} s. Times have to increase.")
            rows.append(_vectors(fields, len(names)))
            if odd := (rows[0].keys() ^ rows[-1].keys()) - {"effort"}:
                raise PlannerError(f"give {min(odd)} for every point, or for none.")
    columns = {key: np.array([r[key] for r in rows]) for key in _FIELDS if _in_all(key, rows)}
    effort = columns.pop("effort", None)
    if "accelerations" in columns and "velocities" not in columns:
        raise PlannerError("it has accelerations but no velocities. Give both, or neither.")
    steps = sequence(given.get("steps") or (), "steps")
    ends = tuple(number(mapping(step, "a step").get("end_time"), "end_time") for step in steps)
    states = np.stack(list(columns.values()), axis=2)
    source: Any = "plan" if "format" in given else "message"
    return TimedPoints(source, names, np.array(times), states, effort, ends)


def _unwrapped(given: Mapping[Any, Any]) -> Mapping[Any, Any]:
    for key in _WRAPPERS:
        others = given.get("multi_dof_joint_trajectory") or given.get("multi_dof_trajectory") or {}
        if mapping(others, "multi_dof_joint_trajectory").get("points"):
            raise PlannerError("it also moves a floating or planar joint, which cannot be read.")
        if key in given:
            given = mapping(given[key], key)
    return given


def _in_all(key: str, rows: list[dict[str, list[float]]]) -> bool:
    return all(key in row for row in rows)


def _seconds(value: object) -> float:
    if not isinstance(value, Mapping):
        return number(value, "time_from_start")
    scales = {"sec": 1.0, "nanosec": 1e9, "secs": 1.0, "nsecs": 1e9}
    record(value, "time_from_start", (), scales)
    return sum(number(part, key) / scales[key] for key, part in value.items())


def _vectors(fields: Mapping[str, Any], count: int) -> dict[str, list[float]]:
    """A point's vectors, without the optional ones that are empty."""
    vectors = {}
    for key in _FIELDS:
        items = sequence(fields.get(key, ()), key)
        if items or key == "positions":
            if len(items) != count:
                raise PlannerError(f"{key} has {len(items)} values for {count} joints.")
            vectors[key] = [number(item, key) for item in items]
    return vectors
