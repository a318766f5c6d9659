"""The tracking controller's FollowJointTrajectory action."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from riem_planner.arrays import Array
from riem_planner.control.reference import Reference
from riem_planner.control.tracking import Tracker
from riem_planner.errors import PlannerError
from riem_planner.model.joint_states import MeasuredState
from riem_planner.ros.messages import seconds, to_reference
from riem_planner.ros.running import ClosableNode

Result = FollowJointTrajectory.Result
FEEDBACK_PERIOD = 0.1


@dataclass
class _Goal:
    """A goal that is being followed. Its tolerances are [position or velocity, joint]."""

    handle: Any
    reference: Reference | None
    path_tolerance: Array
    goal_tolerance: Array
    patience: float
    result: Future


class FollowServer:
    """Serves the action, for at most one goal at a time.

    Any other trajectory ends that goal, and a goal that fails brakes the robot.
    """

    def __init__(
        self,
        node: ClosableNode,
        tracker: Tracker,
        joint_names: list[str],
        follow: Callable[[Reference, float], None],
    ) -> None:
        self._node, self._tracker, self._names, self._follow = node, tracker, joint_names, follow
        self._goal: _Goal | None = None
        self._state: MeasuredState | None = None
        self._reported_at = -math.inf
        self._server = ActionServer(
            node,
            FollowJointTrajectory,
            "~/follow_joint_trajectory",
            self._serve,
            callback_group=ReentrantCallbackGroup(),
            goal_callback=self._judge,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            result_timeout=10,
        )

    @property
    def busy(self) -> bool:
        return self._goal is not None

    def abort(self, why: str, code: int = Result.INVALID_GOAL) -> None:
        """Brake from the measured state, and end the goal if there is one."""
        if self._state is not None:
            self._tracker.brake(self._state.positions, self._state.velocities)
        self._end(code, why)

    def watch(self, state: MeasuredState) -> None:
        """Check a measured state against the goal's tolerances."""
        self._state, goal = state, self._goal
        if goal is None:
            return
        if goal.reference is None or goal.reference is not self._tracker.reference:
            why = "another trajectory came, or the joint states broke off or jumped back in time"
            return self._end(Result.INVALID_GOAL, why)
        if goal.handle.is_cancel_requested:
            return self.abort("the goal was cancelled", Result.SUCCESSFUL)
        t, reference = state.stamp - self._tracker.start, goal.reference
        wanted = np.array([reference.at(t), reference.at(t, 1)])
        errors = abs(wanted - [state.positions, state.velocities])
        beyond = errors > (goal.path_tolerance if t < reference.end else goal.goal_tolerance)
        if not beyond.any():
            return self._end(Result.SUCCESSFUL, "") if t >= reference.end else None
        kind, joint = np.argwhere(beyond)[0]
        why = f"the {('position', 'velocity')[kind]} of {self._names[joint]!r} is "
        why += f"{errors[kind, joint]:.3g} off"
        if t < reference.end:
            self.abort(f"{why} (path_tolerance)", Result.PATH_TOLERANCE_VIOLATED)
        elif t > reference.end + goal.patience:
            self.abort(f"{why} (goal_tolerance)", Result.GOAL_TOLERANCE_VIOLATED)

    def report(self, state: Any) -> None:
        """Pass the controller's state on as feedback."""
        stamp = seconds(state.header.stamp)
        if self._goal is not None and not 0 <= stamp - self._reported_at < FEEDBACK_PERIOD:
            self._reported_at = stamp
            feedback = FollowJointTrajectory.Feedback(header=state.header, joint_names=self._names)
            feedback.desired, feedback.actual = state.reference, state.feedback
            feedback.error = state.error
            self._goal.handle.publish_feedback(feedback)

    def _judge(self, request: Any) -> Any:
        try:
            if self._node.closing:
                raise PlannerError("the controller is shutting down")
            if request.multi_dof_trajectory.points:
                raise PlannerError("it has a multi_dof_trajectory")
            self._tolerances([*request.path_tolerance, *request.goal_tolerance])
            if request.component_path_tolerance or request.component_goal_tolerance:
                self._node.get_logger().warning("a goal's component tolerances are not checked")
            if any(t.acceleration > 0 for t in (*request.path_tolerance, *request.goal_tolerance)):
                self._node.get_logger().warning("tolerances on acceleration are not checked")
            stamp = seconds(request.trajectory.header.stamp) or None
            self._tracker.check(to_reference(request.trajectory, self._names), stamp)
        except PlannerError as error:
            self._node.get_logger().error(f"a trajectory is rejected: {error}")
            return GoalResponse.REJECT
        return GoalResponse.ACCEPT

    async def _serve(self, handle: Any) -> Any:
        request, message = handle.request, handle.request.trajectory
        try:
            self._follow(to_reference(message, self._names), seconds(message.header.stamp))
        except PlannerError as error:  # a state has come since it was accepted
            handle.abort()
            return Result(error_code=Result.INVALID_GOAL, error_string=str(error))
        self._end(Result.INVALID_GOAL, "a new goal has taken over")
        self._goal = goal = _Goal(
            handle,
            self._tracker.reference,
            self._tolerances(request.path_tolerance),
            self._tolerances(request.goal_tolerance),
            seconds(request.goal_time_tolerance) or math.inf,
            Future(executor=self._node.executor),
        )
        result = await goal.result
        if result.error_code:
            handle.abort()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.succeed()
        return result

    def _end(self, code: int, why: str) -> None:
        goal, self._goal = self._goal, None
        if goal is not None:
            goal.result.set_result(Result(error_code=code, error_string=why))

    def _tolerances(self, given: list[Any]) -> Array:
        """Read a goal's tolerances as [position or velocity, joint]. One ≤ 0 sets no bound."""
        bounds = np.full((2, len(self._names)), np.inf)
        for item in given:
            if item.name not in self._names:
                raise PlannerError(f"a tolerance names the unknown joint {item.name!r}")
            values = np.array([item.position, item.velocity])
            bounds[:, self._names.index(item.name)] = np.where(values > 0, values, np.inf)
        return bounds
