"""A demo's three nodes, and a fourth that gives the goals and records."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rcl_interfaces.srv import SetParameters
from rclpy.action import ActionClient
from rclpy.parameter import Parameter
from rclpy.serialization import deserialize_message, serialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from riem_planner.analysis.bags.writing import write_bag
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate
from riem_planner.ros.messages import seconds
from riem_planner.ros.processes import NodeProcesses
from riem_planner_interfaces.action import PlanTrajectory, RunJob
from riem_planner_interfaces.srv import ChangeScene, ConfirmGrip

EXECUTABLES = ("planner_node", "controller_node", "simulator_node")
COMPILE_TIME = 600.0
STATES, TRAJECTORY = "/joint_states", "/riem_planner/executed_trajectory"
_CONTROLLER = "/tracking_controller/joint_trajectory"
"""Is subscribed to once the controller holds the robot."""
_TOPICS = {
    "/clock": Clock,
    STATES: JointState,
    "/effort_command": JointState,
    TRAJECTORY: JointTrajectory,
}


class Run:
    """Drives a demo's nodes. Whatever is asked of it has succeeded when the call returns."""

    def __init__(self, nodes: NodeProcesses, description: str) -> None:
        self._nodes, node = nodes, nodes.node
        self.messages: list[tuple[str, str, int, bytes]] = []
        self._latest: dict[str, bytes] = {}
        self.planner = ActionClient(node, PlanTrajectory, "riem_planner/plan_trajectory")
        self.jobs = ActionClient(node, RunJob, "riem_planner/run_job")
        self._grip = node.create_client(ConfirmGrip, "riem_planner/confirm_grip")
        self._scene = node.create_client(ChangeScene, "riem_planner/change_scene")
        self._carriers = [
            node.create_client(SetParameters, f"{name}/set_parameters")
            for name in ("simulator", "tracking_controller")
        ]
        nodes.wait(self.planner.server_is_ready, "the planner", COMPILE_TIME)
        nodes.wait(lambda: node.count_subscribers(_CONTROLLER), "the controller and the simulator")
        self._keep("/robot_description", String, serialize_message(String(data=description)))
        for topic, kind in _TOPICS.items():
            node.create_subscription(kind, topic, partial(self._keep, topic, kind), 5000, raw=True)
        nodes.wait(lambda: self._latest.keys() >= _TOPICS.keys() - {TRAJECTORY}, "the first states")

    def move(self, **keywords: Any) -> Any:
        """Execute a request, and return the action's result."""
        goal = PlanTrajectory.Goal(options=json.dumps(keywords), execute=True)
        handle = self._nodes.result(self.planner.send_goal_async(goal), "the goal's acceptance")
        return _succeeded(self._nodes.result(handle.get_result_async(), "the motion", 300.0).result)

    def run_job(self, gripper: Callable[[str], None], **keywords: Any) -> Any:
        """Execute a job. At each pick or place, `gripper` gets the id to take, or nothing."""
        goal = RunJob.Goal(
            options=json.dumps(keywords), wait_for_gripper=True, gripper_timeout=300.0
        )
        grips: dict[int, str] = {}
        done: set[int] = set()

        def listen(message: Any) -> None:
            if message.feedback.phase == RunJob.Feedback.GRIPPING:
                grips[message.feedback.step] = message.feedback.pick

        self._nodes.wait(self.jobs.server_is_ready, "the action for jobs")
        handle = self._nodes.result(self.jobs.send_goal_async(goal, listen), "the job's acceptance")
        outcome = handle.get_result_async()
        while not outcome.done():
            self._nodes.wait(lambda: outcome.done() or grips.keys() - done, "the job", 300.0)
            for step in grips.keys() - done:
                done.add(step)
                gripper(grips[step])
                _succeeded(self._call(self._grip, ConfirmGrip.Request(step=step)))
        return _succeeded(outcome.result().result)

    def change_scene(self, **add: Any) -> None:
        _succeeded(self._call(self._scene, ChangeScene.Request(add=json.dumps(add))))

    def load(self, payload: Mapping[str, Any] | None) -> None:
        """Change the payload, so that the controller's is never heavier than Gazebo's."""
        setting = Parameter("payload", value=json.dumps(payload)).to_parameter_msg()
        for client in self._carriers if payload else self._carriers[::-1]:
            (result,) = self._call(client, SetParameters.Request(parameters=[setting])).results
            if not result.successful:
                raise PlannerError(f"{client.srv_name} refused the payload: {result.reason}")

    def simulate(self, duration: float) -> None:
        """Let simulated time pass."""

        def now() -> float:
            return seconds(deserialize_message(self._latest[STATES], JointState).header.stamp)

        end = now() + duration
        self._nodes.wait(lambda: now() >= end, "simulated time")

    def _call(self, client: Any, request: Any) -> Any:
        self._nodes.wait(client.service_is_ready, client.srv_name)
        return self._nodes.result(client.call_async(request), client.srv_name)

    def _keep(self, topic: str, kind: type, data: bytes) -> None:
        self._latest[topic] = data
        name = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
        self.messages.append((topic, name, time.time_ns(), data))


@contextmanager
def recorded_run(
    bag: Path,
    parameter_file: str,
    description: str,
    overrides: Mapping[str, Mapping[str, Any]] | None = None,
) -> Iterator[Run]:
    """Start a demo's nodes, and record what they publish.

    `overrides` maps an executable to parameters that replace those of the parameter file.
    """
    with NodeProcesses("demo") as nodes:
        for executable in EXECUTABLES:
            nodes.start(executable, locate(parameter_file), (overrides or {}).get(executable))
        run = Run(nodes, description)
        yield run
        run.planner.destroy()
        run.jobs.destroy()
    write_bag(bag, run.messages)


def _succeeded(result: Any) -> Any:
    if result.status != PlanTrajectory.Result.OK:
        raise PlannerError(f"the request ended as {result.status}: {result.message}")
    return result
