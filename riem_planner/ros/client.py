"""Calling the planner node from Python."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import rclpy
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from riem_planner.inputs.values import positive
from riem_planner.ros.statuses import GoalError, Result
from riem_planner_interfaces.action import PlanTrajectory, RunJob
from riem_planner_interfaces.srv import ChangeScene, ConfirmGrip

__all__ = ["Client", "Goal"]
_NO_PLANNER = "no_planner"
_ANSWER_TIME = 30.0
_ASK_AGAIN = 5.0


class Client:
    """A connection to a running planner node, to plan and execute motions from Python.

    It has a ROS node of its own, so its calls may block inside any callback. Use it from one thread
    at a time, and best in a `with` block.

    A motion starts from the measured state, unless `start` is given. Any status but "ok" raises a
    `PlannerError` that has it. A result's warnings are logged.
    """

    def __init__(self, planner: str = "/riem_planner", timeout: float = 120.0) -> None:
        """Connect to a planner node, and wait until it is there.

        Args:
            planner: The node's name, with its namespace.
            timeout: How long to wait, in s. A planner compiles its kernels when it first starts.
        """
        self._context, self._planner = rclpy.Context(), planner
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        name = f"riem_planner_client_{time.time_ns()}"
        self._node = rclpy.create_node(name, context=self._context, start_parameter_services=False)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self._node)
        self._goals: list[Goal] = []
        self._warned = ""
        self._action = ActionClient(self._node, PlanTrajectory, f"{planner}/plan_trajectory")
        self._scene = self._node.create_client(ChangeScene, f"{planner}/change_scene")
        self._job = ActionClient(self._node, RunJob, f"{planner}/run_job")
        self._grip = self._node.create_client(ConfirmGrip, f"{planner}/confirm_grip")
        try:
            self._spin(self._is_there, timeout)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        """Close the client. After an exception or Ctrl-C, first cancel the goals under way."""
        try:
            for goal in self._goals if kind and self._context.ok() else ():
                with suppress(GoalError):
                    goal.cancel()
        finally:
            self.close()

    def close(self) -> None:
        """Disconnect from the planner. A motion that is under way goes on."""
        if self._context.ok():
            self._executor.shutdown()
            self._action.destroy()
            self._job.destroy()
            self._node.destroy_node()
            self._context.shutdown()

    def joint_positions(self) -> dict[str, float]:
        """Get the measured position of each planned joint by name, in rad or m. Nothing moves."""
        staying = self.plan("free", duration=1.0, cost="acceleration").trajectory
        return dict(zip(staying.joint_names, staying.points[0].positions, strict=True))

    def plan(self, goal: Any, **keywords: Any) -> Any:
        """Plan a motion, and wait for the plan. Nothing moves.

        Args:
            goal: Joint positions in rad or m, as a list of one for each planned joint or by name;
                an SRDF state's name; or a pose, such as {"frame": "tool0", "position": [x, y, z]}.
            **keywords: Other keys of a request (docs/requests.md). They can hold no function and
                name no file.

        Returns:
            The PlanTrajectory action's result, with `trajectory` (a JointTrajectory), `cost` and
            `plan_id`. `execute` takes it.
        """
        return self._send(options=_text({"goal": goal, **keywords})).result()

    def move(self, goal: Any, **keywords: Any) -> "Goal":
        """Plan and execute a motion, in place of any that is under way.

        Args:
            goal: As for `plan`.
            **keywords: As for `plan`.

        Returns:
            The goal, as soon as the planner has taken it. Its `result()` waits for the end.
        """
        return self._send(options=_text({"goal": goal, **keywords}), execute=True)

    def execute(self, plan: Any) -> "Goal":
        """Execute a motion that was planned earlier.

        Args:
            plan: What the method `plan` returned.

        Returns:
            The goal, as soon as the planner has taken it. Its `result()` waits for the end.
        """
        return self._send(plan_id=plan.plan_id, execute=True)

    def run_job(
        self,
        steps: Sequence[Any],
        gripper: Callable[[str, str], object],
        *,
        gripper_timeout: float = 30.0,
        **keywords: Any,
    ) -> Any:
        """Plan and carry out a job, and wait for its end.

        Args:
            steps: As in a request (docs/jobs.md).
            gripper: Called at each pick and place while the arm rests, with the ids of the objects
                to let go and to take. Either may be empty. The arm goes on when it returns. If
                it raises, the job is cancelled.
            gripper_timeout: The seconds within which `gripper` has to return.
            **keywords: As for `plan`. `scene` and `attached` are added to the planner's objects.

        Returns:
            The RunJob action's result.

        Raises:
            PlannerError: If the job did not finish. Its `result` has `steps_done`.
        """
        self._spin(
            lambda: self._job.server_is_ready() and self._grip.service_is_ready(), _ANSWER_TIME
        )
        options = _text({"steps": steps, **keywords})
        seconds = positive(gripper_timeout, "gripper_timeout")
        asked = RunJob.Goal(options=options, wait_for_gripper=True, gripper_timeout=seconds)
        goal, done = self._begin(self._job, asked), 0
        try:
            while not goal.wait(0.0):
                feedback = goal.feedback
                if feedback.phase == RunJob.Feedback.GRIPPING and feedback.step > done:
                    gripper(feedback.place, feedback.pick)
                    done = feedback.step
                    self._answer(self._grip.call_async(ConfirmGrip.Request(step=done)))
        except BaseException:
            with suppress(GoalError):
                goal.cancel()
                goal.wait(_ANSWER_TIME)  # so that the caller's next goal finds the arm free
            raise
        return goal.result()

    def change_scene(
        self, *, remove: Sequence[str] = (), detach: Sequence[str] = (), **add: Any
    ) -> Any:
        """Change the objects that the planner keeps for all later plans.

        Args:
            remove: The ids of objects to forget.
            detach: The ids of carried objects to put down where they now are.
            **add: `scene`, `attached` and `allowed_contacts`, as in a request (docs/obstacles.md).

        Returns:
            The ChangeScene service's response.
        """
        ids = ([names] if isinstance(names, str) else list(names) for names in (remove, detach))
        request = ChangeScene.Request(remove=next(ids), detach=next(ids), add=_text(add))
        return self._checked(self._answer(self._scene.call_async(request)))

    def _send(self, **fields: Any) -> "Goal":
        return self._begin(self._action, PlanTrajectory.Goal(**fields))

    def _begin(self, action: ActionClient, message: Any) -> "Goal":
        goal = Goal(self, action, message)
        self._goals = [*(other for other in self._goals if not other._outcome), goal]
        goal._accepted()
        return goal

    def _checked(self, result: Any) -> Any:
        if result.status != Result.OK:
            raise GoalError(result.message, result.status, result)
        if result.message and result.message != self._warned:
            self._warned = result.message
            logging.getLogger("riem_planner").warning("%s", result.message)
        return result

    def _is_there(self) -> bool:
        return bool(self._action.server_is_ready() and self._scene.service_is_ready())

    def _answer(self, future: Any) -> Any:
        self._spin(future.done, _ANSWER_TIME)
        return future.result()

    def _spin(self, done: Callable[[], object], timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not done():
            if time.monotonic() > deadline:
                raise GoalError(
                    f"the planner {self._planner} has not answered in {timeout:g} s. Start it, or "
                    "give its name with its namespace.",
                    _NO_PLANNER,
                )
            self._executor.spin_once(timeout_sec=0.05)


class Goal:
    """A motion that the planner has taken on, to wait for or to cancel.

    Attributes:
        feedback: The action's latest feedback, as of the last call that waited.
    """

    def __init__(self, client: Client, action: ActionClient, message: Any) -> None:
        self._client, self.feedback = client, PlanTrajectory.Feedback()
        self._sent = action.send_goal_async(message, self._take_feedback)
        self._outcome: Any = None
        self._heard_at = 0.0

    def wait(self, seconds: float) -> bool:
        """Wait at most `seconds`, and tell whether the goal has ended. Ctrl-C cancels it."""
        client, deadline = self._client, time.monotonic() + seconds
        try:
            while not self._outcome:
                client._executor.spin_once(timeout_sec=0.02)
                client._spin(lambda: self._outcome or client._is_there(), 2.0)
                if time.monotonic() > self._heard_at + _ASK_AGAIN:  # a restarted planner tells
                    self._ask_for_result()
                if time.monotonic() > deadline:
                    break
        except KeyboardInterrupt:
            self.cancel()
            raise
        return bool(self._outcome)

    def result(self) -> Any:
        """Wait for the end, and return the PlanTrajectory action's result.

        Raises:
            PlannerError: If there was no plan, or the motion did not finish.
        """
        self.wait(float("inf"))
        if self._outcome.status == GoalStatus.STATUS_UNKNOWN:
            raise GoalError("the planner no longer knows the goal. Was it restarted?", _NO_PLANNER)
        return self._client._checked(self._outcome.result)

    def cancel(self) -> None:
        """Make the robot brake. This returns at once, and `wait` tells when the robot rests."""
        client = self._client
        if not self._outcome and client._is_there():
            client._answer(client._answer(self._sent).cancel_goal_async())

    def _accepted(self) -> None:
        self._client._answer(self._sent)
        self._ask_for_result()

    def _ask_for_result(self) -> None:
        self._heard_at = time.monotonic()
        self._sent.result().get_result_async().add_done_callback(self._take_outcome)

    def _take_outcome(self, answer: Any) -> None:
        self._outcome = self._outcome or answer.result()

    def _take_feedback(self, message: Any) -> None:
        self.feedback, self._heard_at = message.feedback, time.monotonic()


def _text(keywords: dict[str, Any]) -> str:
    def listed(value: Any) -> Any:
        if not hasattr(value, "tolist"):
            raise GoalError(f"{value!r} cannot be sent to the planner.", Result.INVALID_INPUT)
        return value.tolist()

    return json.dumps(keywords, default=listed, ensure_ascii=False)
