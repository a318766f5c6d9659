"""Reading MoveIt's MotionPlanRequest into the keywords of `plan`."""

import math
from typing import Any

from riem_planner.errors import PlannerError
from riem_planner.goals.any_of import AnyOf
from riem_planner.model.description import NamedFrame
from riem_planner.request.scene.frames import pose_keys
from riem_planner.ros.moveit.codes import SOURCE, Codes, refusing
from riem_planner.ros.moveit.constraints import MOST_ALTERNATIVES, ConstraintReader, is_blank
from riem_planner.ros.moveit.regions import as_constraints, as_goal
from riem_planner.ros.moveit.situation import Situation

PILZ = "pilz_industrial_motion_planner"
COMMANDS = ("PTP", "LIN", "CIRC")
DEFAULT, FASTEST = "default", "time"
_FREE_PIPELINES = ("", SOURCE, "move_group", "ompl", "chomp", "stomp", "ompl-chomp")
"""Those that promise no shape of path, so that any motion which meets the request will do."""


def planner_of(request: Any, notes: list[str]) -> str:
    """One of COMMANDS, DEFAULT or FASTEST."""
    pipeline, name = request.pipeline_id, request.planner_id
    if name in COMMANDS:
        return str(name)
    if pipeline == PILZ and not name:
        return COMMANDS[0]
    if pipeline == PILZ or name.strip().upper() in COMMANDS:
        raise PlannerError(f"planner_id {name!r} is not served. Give {', '.join(COMMANDS)}.")
    if pipeline not in _FREE_PIPELINES:
        raise PlannerError(f"pipeline_id {pipeline!r} is unknown. Leave it empty, or give {PILZ}.")
    if name not in ("", DEFAULT, FASTEST):
        notes.append(f"{SOURCE}'s default motion is planned in place of {name}'s.")
    return FASTEST if name == FASTEST else DEFAULT


def check_supported(request: Any) -> None:
    """Refuse the fields that no planner id of ours honours."""
    if not all(map(is_blank, request.trajectory_constraints.constraints)):
        raise PlannerError("trajectory_constraints are not supported. Use path_constraints.")
    if request.reference_trajectories:
        raise PlannerError("reference_trajectories are not supported. Remove them.")


class Keywords:
    """Gathers the keywords of `plan` for one request.

    Attributes:
        given: those so far.
    """

    def __init__(self, situation: Situation, time_budget: float) -> None:
        self.situation, self.robot = situation, situation.robot
        self.reader = ConstraintReader(situation.robot, situation.snapshot.stance)
        self.given: dict[str, Any] = {"time_budget": time_budget, "keep": [], "frames": {}}

    def frame(self, name: str) -> str:
        """A name by which `plan` knows a link, a carried object or a subframe."""
        return self.named(self.reader.link(name), name)

    def named(self, frame: NamedFrame, name: str) -> str:
        """The same for any frame on a link, which a message calls `name`."""
        if frame.placement.isIdentity(0):
            return frame.link
        own = f"{name} (as the request has it)"
        self.given["frames"][own] = {"parent": frame.link, **pose_keys(frame.placement)}
        return own

    def add_speeds(self, request: Any, link: str = "") -> None:
        """The scaling factors and the Cartesian speed of a plan's or a Cartesian path's request."""
        for kind in ("velocity", "acceleration"):
            factor = getattr(request, field := f"max_{kind}_scaling_factor")
            if not factor >= 0:
                raise PlannerError(f"{field} must be above 0, or 0 for full speed, not {factor}.")
            if 0 < factor < 1:
                self.given[f"{kind}_scaling"] = factor
        if math.isnan(speed := request.max_cartesian_speed):
            raise PlannerError("max_cartesian_speed is not a number.")
        if 0 < speed < math.inf:
            with refusing(Codes.INVALID_LINK_NAME, "cartesian_speed_limited_link"):
                frame = self.frame(request.cartesian_speed_limited_link or link)
            self.given["tool_speed"] = {"frame": frame, "limit": speed}

    def add_path_constraints(self, message: Any) -> None:
        with refusing(Codes.FAILURE, "path_constraints"):
            conditions = map(self.reader.as_the_start_has_it, self.reader.along_path(message))
            self.given["keep"] += as_constraints(self.robot, list(conditions))

    def add_goal(self, messages: list[Any]) -> None:
        """`goal_constraints`, of which any one will do."""
        goals = []
        with refusing(Codes.INVALID_GOAL_CONSTRAINTS, "goal_constraints"):
            if not messages or any(map(is_blank, messages)):
                raise PlannerError("give at least one, and a constraint in each.")
            for message in messages:
                goals += [as_goal(self.robot, one) for one in self.reader.alternatives(message)]
                if len(goals) > MOST_ALTERNATIVES:
                    raise PlannerError(f"there are more than {MOST_ALTERNATIVES} alternatives.")
        self.given["goal"] = goals[0] if len(goals) == 1 else AnyOf(tuple(goals))
