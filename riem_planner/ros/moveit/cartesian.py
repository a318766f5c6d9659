"""compute_cartesian_path: the straight lines through some poses, as far as they can be followed."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pinocchio as pin

from riem_planner.control.reference import Reference, whole_nanoseconds
from riem_planner.errors import PlannerError, Status
from riem_planner.request.scene.frames import pose_keys
from riem_planner.ros.moveit.choice import NodeParts
from riem_planner.ros.moveit.codes import Codes, refusing
from riem_planner.ros.moveit.describing import to_state
from riem_planner.ros.moveit.motion_request import Keywords
from riem_planner.ros.moveit.motions import Motions
from riem_planner.ros.moveit.poses import goes_nowhere, placement_of
from riem_planner.ros.moveit.serving import MoveItJob, served
from riem_planner.ros.moveit.situation import Situations, require_scene
from riem_planner.ros.moveit.trajectories import MOST_POINTS, to_robot_trajectory
from riem_planner.ros.planner.asked import Asked
from riem_planner.ros.planner.plans import Planned

PATH_TOLERANCE = {"position": 5e-4, "tilt": 5e-3, "spin": 5e-3}
"""Half of what MoveIt allows between its points, in m and rad. Corners are rounded within it."""
TIME_BUDGET = 60.0
"""Seconds for all attempts together. The request has no field for that."""
_HALVINGS = 7
"""How often the stretch is halved in which a path that cannot be followed ends."""
_BLOCKED = (Status.COLLISION, Status.GOAL_IN_COLLISION, Status.START_IN_COLLISION)
_OF_THE_WAY = (
    *(Status.COLLISION, Status.GOAL_IN_COLLISION, Status.NO_ROUTE, Status.NOT_CONVERGED),
    *(Status.GOAL_OUT_OF_REACH, Status.GOAL_OUT_OF_RANGE, Status.CANNOT_HOLD),
)
"""The failures after which a shorter part of the path may succeed."""


class CartesianPaths:
    """Serves compute_cartesian_path."""

    def __init__(self, parts: NodeParts, situations: Situations, motions: Motions) -> None:
        self._parts, self._situations, self._motions = parts, situations, motions

    async def serve(self, request: Any, response: Any) -> Any:
        response.error_code = await served(self._parts, partial(self._compute, request, response))
        return response

    async def _compute(self, request: Any, response: Any, job: MoveItJob) -> None:
        situation = await self._situations.read(job, request.group_name, request.start_state)
        require_scene(situation.snapshot.objects)
        if not request.max_step > 0 or not request.waypoints:
            raise PlannerError("give at least one waypoint, and a max_step above 0.")
        keywords = Keywords(situation, TIME_BUDGET)
        link = request.link_name or self._situations.tip(request.group_name)
        frame = keywords.frame(link)
        keywords.add_speeds(request, link)
        keywords.add_path_constraints(request.path_constraints)
        job.notes += keywords.reader.notes
        with refusing(Codes.INVALID_GOAL_CONSTRAINTS, "waypoints"):
            poses = _poses(request, link, situation.snapshot.stance.pose)
        may_collide = not (request.avoid_collisions or situation.snapshot.objects.fixed.objects)
        attempts = _Attempts(self._parts, job, keywords, frame, poses, may_collide)
        planned, fraction = await attempts.longest()
        response.start_state = to_state(situation.snapshot)
        if planned is None:
            still = np.tile(situation.start, (2, 1))
            at_rest = Reference(np.array([0.0, 0.1]), still, 0 * still, 0 * still)
            response.solution = to_robot_trajectory(situation.robot, at_rest)
            del response.solution.joint_trajectory.points[1:]
            return
        describe = partial(_in_steps, planned, frame, request)
        response.solution = await self._parts.waiter.in_thread(describe)
        response.fraction = fraction
        self._motions.show(situation, planned, response.solution)
        job.notes += planned.warnings


class _Attempts:
    """Plans a path, or else ever nearer to where it cannot be followed."""

    def __init__(
        self,
        parts: NodeParts,
        job: MoveItJob,
        keywords: Keywords,
        frame: str,
        poses: Sequence[pin.SE3],
        may_collide: bool,
    ) -> None:
        self._parts, self._job, self._keywords = parts, job, keywords
        self._frame, self._poses, self._may_collide = frame, poses, may_collide
        self._deadline = time.monotonic() + TIME_BUDGET

    async def longest(self) -> tuple[Planned | None, float]:
        """The plan, and MoveIt's `fraction`, in which each waypoint counts the same."""
        count = len(self._poses) - 1
        try:
            return await self._plan(count), 1.0
        except PlannerError as error:
            if error.status not in _OF_THE_WAY:
                raise
            cause = error
        best, reached, failed = None, 0.0, float(count)
        for _ in range(_HALVINGS + math.ceil(math.log2(count))):
            try:
                best = await self._plan(middle := (reached + failed) / 2)
                reached = middle
            except PlannerError as error:
                if error.status == Status.TIME_BUDGET_SPENT:
                    break
                if error.status not in _OF_THE_WAY:
                    raise
                failed = middle
        self._job.notes.append(f"only {reached / count:.1%} of the path is planned: {cause}")
        return best, reached / count

    async def _plan(self, until: float) -> Planned:
        """The path up to a place, which counts the waypoints."""
        whole, poses = math.floor(until), list(self._poses[1 : math.floor(until) + 1])
        if until > whole:
            poses.append(_between(self._poses[whole], self._poses[whole + 1], until - whole))
        *through, goal = map(pose_keys, poses)
        path = {"type": "line", "through": through, "tolerance": PATH_TOLERANCE}
        given = self._keywords.given | {"goal": {"frame": self._frame, **goal}, "path": path}
        if goes_nowhere(self._poses[0], *poses):
            del given["path"]
        given["time_budget"] = max(self._deadline - time.monotonic(), 1e-3)

        async def read() -> Asked:
            return self._keywords.situation.asked(given)

        try:
            return await self._parts.requests.plan(self._job, read, lambda _: None)
        except PlannerError as error:
            if error.status not in _BLOCKED or not self._may_collide:
                raise
            self._job.notes.append(
                "avoid_collisions is off, and the path is not free, so execute_trajectory will "
                f"refuse it: {error}"
            )
        self._keywords.given["ignore"], self._may_collide = "collisions", False
        return await self._plan(until)


def _poses(request: Any, link: str, pose_of: Any) -> list[pin.SE3]:
    """The link's poses from its start on. As in MoveIt, those in its own frame add up."""
    poses, header = [pose_of(link)], request.header.frame_id
    base = None if header.removeprefix("/") == link else pose_of(header)
    for waypoint in request.waypoints:
        poses.append((poses[-1] if base is None else base) * placement_of(waypoint))
    return poses


def _between(first: pin.SE3, second: pin.SE3, share: float) -> pin.SE3:
    turn = pin.exp3(share * pin.log3(first.rotation.T @ second.rotation))
    shift = share * (second.translation - first.translation)
    return pin.SE3(first.rotation @ turn, first.translation + shift)


def _in_steps(planned: Planned, frame: str, request: Any) -> Any:
    """The RobotTrajectory, with points that are no farther apart than the request allows."""
    robot, reference = planned.task.robot, planned.reference
    thresholds = np.where(
        robot.angular, request.revolute_jump_threshold, request.prismatic_jump_threshold
    )
    thresholds = np.where(thresholds > 0, thresholds, np.inf)
    while True:
        times, q = reference.times, reference.positions
        places = np.array([robot.frame_pose(row, frame).translation for row in q])
        steps = np.linalg.norm(np.diff(places, axis=0), axis=1) / request.max_step
        pieces = np.ceil(np.maximum(steps, (abs(np.diff(q, axis=0)) / thresholds).max(axis=1)))
        if pieces.max() <= 1:
            return to_robot_trajectory(planned.robot, reference)
        if pieces.sum() > MOST_POINTS:
            raise PlannerError(f"it would have over {MOST_POINTS:,} points. Raise max_step.")
        marks = np.r_[0, np.cumsum(pieces.clip(1))]
        finer = whole_nanoseconds(np.interp(np.arange(marks[-1] + 1), marks, times))
        finer[marks.astype(int)] = times
        reference = reference.sampled(finer)
