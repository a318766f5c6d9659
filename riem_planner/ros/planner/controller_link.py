"""The planner's line to a joint trajectory controller: its action, or its topic."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from action_msgs.msg import GoalStatus
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionClient
from trajectory_msgs.msg import JointTrajectory

from riem_planner.inputs.values import choice
from riem_planner.ros.planner.tolerances import Tolerances
from riem_planner.ros.planner.waiting import Waiter
from riem_planner.ros.running import ClosableNode
from riem_planner.ros.statuses import GoalError, Result


@dataclass
class _Sent:
    """One goal of the controller's."""

    handle: Any = None
    outcome: Any = None
    given_up: bool = False


class ControllerLink:
    """Sends trajectories, and tells what has become of the latest."""

    def __init__(self, node: ClosableNode, values: dict[str, Any], waiter: Waiter) -> None:
        self._node, self._values, self._waiter = node, values, waiter
        name = values["controller"]
        self._action = self._topic = None
        if choice(values["interface"], ("action", "topic"), "interface") == "action":
            self.address = node.resolve_topic_name(f"{name}/follow_joint_trajectory")
            self._action = ActionClient(node, FollowJointTrajectory, self.address)
            self._tolerances = Tolerances(node, values, waiter)
        else:
            self.address = node.resolve_topic_name(f"{name}/joint_trajectory")
            self._topic = node.create_publisher(JointTrajectory, self.address, 10)
        self._sent, self.sending = _Sent(), False
        self._goal: Any = None

    @property
    def is_topic(self) -> bool:
        """Whether trajectories go over the topic, which has no answer and no cancel."""
        return self._topic is not None

    def is_present(self) -> bool:
        if self._topic is None:
            return bool(self._action and self._action.server_is_ready())
        subscribers = self._node.get_subscriptions_info_by_topic(self.address)
        named = self.address.split("/")[-2] in [item.node_name for item in subscribers]
        return named and self._topic.get_subscription_count() > 0  # a recorder does not count

    def require(self) -> None:
        if not self.is_present():
            raise GoalError(
                f"no controller is at {self.address}. Start it, or give its name in the "
                f"parameter 'controller'.{self.others()}",
                Result.NO_CONTROLLER,
            )

    def others(self) -> str:
        """A sentence that names the other trajectory controllers, if there are any."""
        ours = self.address.rpartition("/")[0]
        names = [
            topic.rpartition("/")[0]
            for topic, kinds in self._node.get_topic_names_and_types()
            if "control_msgs/msg/JointTrajectoryControllerState" in kinds
        ]
        others = sorted(name for name in names if name != ours)
        return f" Other controllers: {', '.join(others)}." if others else ""

    async def begin(self, joint_names: list[str]) -> None:
        """Forget the last motion, and settle the tolerances of the next."""
        self._sent = _Sent()
        if self._action is not None:
            await self._tolerances.ask(joint_names)
            self._goal = FollowJointTrajectory.Goal(**self._tolerances.fields(joint_names))

    @property
    def succeeded(self) -> bool:
        outcome = self._sent.outcome
        return not self.sending and outcome is not None and self.failure is None

    @property
    def failure(self) -> str | None:
        """Why the controller has given the trajectory up. Our own replacement is no failure."""
        outcome = self._sent.outcome
        if self.sending or outcome is None:
            return None
        code, words = outcome.result.error_code, outcome.result.error_string.strip().rstrip(".")
        if outcome.status == GoalStatus.STATUS_CANCELED:
            return "another client cancelled the controller's goal"
        if outcome.status != GoalStatus.STATUS_SUCCEEDED or code:
            return (
                f"the controller aborted the trajectory with error {code}: {words or 'no reason'}"
            )
        return None

    async def send(self, message: JointTrajectory) -> None:
        """Send at once, and return when the controller has the trajectory.

        If it refuses, the last one runs on.
        """
        if self.failure:  # it holds, or obeys another: the new trajectory would begin with a jump
            raise GoalError(f"{self.failure}.", Result.EXECUTION_FAILED)
        if self._action is None:
            return self.publish(message)
        self._goal.trajectory, sent = message, _Sent()
        self._action.send_goal_async(self._goal).add_done_callback(partial(self._answered, sent))
        self.sending = True
        try:
            await self._waiter.until(lambda: sent.handle is not None, self._values["state_timeout"])
        finally:
            self.sending = False
        if sent.handle is None:
            sent.given_up = True
            raise GoalError(
                f"the controller at {self.address} does not answer.", Result.NO_CONTROLLER
            )
        if not sent.handle.accepted:
            raise GoalError(
                "the controller rejected the trajectory; its log says why. It has to be active, "
                "to have just the planned joints, and to command effort unless 'effort' is none.",
                Result.EXECUTION_FAILED,
            )
        self._sent = sent

    def publish(self, message: JointTrajectory) -> None:
        """Send over the topic."""
        assert self._topic is not None
        self._topic.publish(message)

    def cancel(self) -> None:
        """Cancel the action's goal, if it is under way. The controller then holds at once."""
        if self._sent.handle is not None and self._sent.outcome is None:
            self._sent.handle.cancel_goal_async()

    def _answered(self, sent: _Sent, answer: Any) -> None:
        sent.handle = answer.result()
        if sent.handle.accepted and sent.given_up:  # its goal has ended, so nothing may move
            sent.handle.cancel_goal_async()
        elif sent.handle.accepted:
            result = sent.handle.get_result_async()
            result.add_done_callback(lambda done: setattr(sent, "outcome", done.result()))
        self._waiter.wake()
