"""What a recorded motion had to keep to, so that the plans that it is compared with do too."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import record, sequence
from riem_planner.model.robot import Robot
from riem_planner.planner import plan
from riem_planner.request.keys import PLAN_KEYWORDS
from riem_planner.request.keywords import make_task
from riem_planner.results.trajectory import Trajectory

RECORDED_KEYS = (
    *("start", "goal", "via", "duration", "terminal_cost", "shortest_way"),
    *("start_velocity", "start_acceleration", "goal_velocity"),
)
"""The keys of a request that each recorded motion replaces with its own."""
_LIMIT_KEYS = (
    "tool_speed",
    *(f"{k}_scaling" for k in ("velocity", "acceleration", "jerk", "effort")),
)
_SEARCH_KEYS = ("cost", "starts", "time_budget", "method", "units", "frames", "id", "notes")
_COLLISION_KEYS = ("scene", "clearance", "allowed_contacts")
STARTS = 8


class JobConditions:
    """A robot, and the keys of a request that hold for every motion, such as `scene` and `keep`.

    Attributes:
        names: the keys that bear on what a motion may do. A scene that is empty or ignored is none.
        loaded: the robot as it moves, with what the request has it carry.
        starts: from how many seeds the least effort is searched for.
    """

    def __init__(self, robot: Robot, request: Mapping[str, Any], first: Array) -> None:
        """`first` is the posture in which carried objects are picked up."""
        given = record(request, "request", (), (*RECORDED_KEYS, *PLAN_KEYWORDS))
        if "steps" in given:
            raise PlannerError(
                "a job's steps cannot be matched to the recorded motions. Give a request without "
                "'steps', with the scene and the constraints that hold throughout."
            )
        self.robot = robot
        self._keys = {k: v for k, v in given.items() if k not in (*RECORDED_KEYS, "cost")}
        if "path" in given:
            self._keys["path"] = _with_frame(given["path"], given.get("goal"))
        ignored = self._keys.pop("ignore", ())
        self._ignored = [ignored] if isinstance(ignored, str) else sequence(ignored, "ignore")
        self._degrees = np.where(
            robot.angular & (given.get("units") == "degrees"), 180 / np.pi, 1.0
        )
        if "scene" not in given:  # the arm's own meshes may well be missing
            self._ignored.append("collisions")
        posture = first.clip(robot.limits.lower, robot.limits.upper) * self._degrees
        task = make_task(robot, posture, posture, ignore=self._ignored, **self._keys)
        unused: tuple[str, ...] = () if task.check_collisions else _COLLISION_KEYS
        if not any(solid.body == 0 for solid in task.scene.solids):
            unused = (*unused, "scene")
        self.names = sorted(self._keys.keys() - {*_SEARCH_KEYS, *unused})
        self.loaded, self.warnings = task.robot, list(task.warnings)
        self.starts = task.starts if self._keys.pop("starts", None) else STARTS

    @property
    def prescribes_path(self) -> bool:
        """Whether the request itself says where a motion goes between its ends."""
        return "path" in self._keys

    def plan(
        self, postures: Array, velocities: Array, *, limits: bool = True, **request: Any
    ) -> Trajectory:
        """Plan through postures [point, joint], with velocities [2, joint] at the ends."""
        keys, ignored = request | self._keys, self._ignored
        if not limits:
            keys = {key: value for key, value in keys.items() if key not in _LIMIT_KEYS}
            ignored = [*ignored, "limits"]
        via = postures[1:-1] * self._degrees
        return self._plan(
            postures, velocities, via=via if len(via) else None, ignore=ignored, **keys
        )

    def retime(
        self, path: Array, velocities: Array, tolerance: float, **request: Any
    ) -> Trajectory:
        """Plan along a recorded path [point, joint]. The arm has been there, so it is free."""
        through = (path[1:-1] * self._degrees).tolist() or None
        along = {"type": "joints", "through": through, "tolerance": {"joints": f"{tolerance} rad"}}
        keys = request | self._keys | {"path": along}
        return self._plan(path, velocities, ignore=[*self._ignored, "collisions"], **keys)

    def _plan(self, postures: Array, velocities: Array, **keys: Any) -> Trajectory:
        (start, goal), (first, last) = postures[[0, -1]] * self._degrees, velocities * self._degrees
        keys |= {"start_velocity": first, "goal_velocity": last, "shortest_way": False}
        return plan(self.robot, start, goal, **keys)


def _with_frame(path: Any, goal: Any) -> Any:
    """A path that names no frame has its goal's, and the recording replaces that goal."""
    keys = {"type": path} if isinstance(path, str) else path
    frame = goal.get("frame") if isinstance(goal, Mapping) else getattr(goal, "frame", None)
    if frame and isinstance(keys, Mapping) and keys.get("type") != "joints":
        return {**keys, "frame": keys.get("frame") or frame}
    return path
