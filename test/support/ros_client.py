"""A client of the planner node, for tests."""

import json
import time

import numpy as np
from control_msgs.msg import JointTrajectoryControllerState
from rcl_interfaces.srv import SetParameters
from rclpy.action import ActionClient
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from riem_planner.ros.messages import seconds, subscribe
from riem_planner_interfaces.action import PlanTrajectory
from riem_planner_interfaces.srv import ChangeScene, Plan

Result, Feedback = PlanTrajectory.Result, PlanTrajectory.Feedback
COMPILE_TIME = 600
EVERYTHING = QoSProfile(depth=2000)


def joint_state(value):
    return (
        value
        if isinstance(value, JointState)
        else JointState(position=np.array(value, float).tolist())
    )


def rows(trajectory, field):
    return np.array([getattr(point, field) for point in trajectory.points])


class Client:
    def __init__(self, nodes):
        self.nodes, self.node = nodes, nodes.node
        self._action = ActionClient(self.node, PlanTrajectory, "riem_planner/plan_trajectory")
        self._service = self.node.create_client(Plan, "riem_planner/plan")
        self._scene = self.node.create_client(ChangeScene, "riem_planner/change_scene")
        self._setters, self._readers = {}, []
        self.connect()

    def connect(self):
        self.nodes.wait(self._action.server_is_ready, "the action", COMPILE_TIME)
        self.nodes.wait(self._service.service_is_ready, "the service")
        self.nodes.wait(self._scene.service_is_ready, "the scene's service")

    def send(self, goal=(), start=(), **fields):
        """The accepted goal's handle, with its `feedback` so far."""
        feedback = []
        message = PlanTrajectory.Goal(start=joint_state(start), goal=joint_state(goal), **fields)
        sent = self._action.send_goal_async(message, lambda item: feedback.append(item.feedback))
        handle = self.nodes.result(sent, "the goal's acceptance")
        assert handle.accepted
        handle.feedback, handle.outcome = feedback, handle.get_result_async()
        return handle

    def finish(self, handle):
        """The action's status and its result."""
        outcome = self.nodes.result(handle.outcome, "the result", 120)
        self.catch_up()
        return outcome.status, outcome.result

    def ask(self, *arguments, **fields):
        return self.finish(self.send(*arguments, **fields))[1]

    def call(self, goal=(), start=(), **fields):
        request = Plan.Request(start=joint_state(start), goal=joint_state(goal), **fields)
        return self.nodes.result(self._service.call_async(request), "the service's answer")

    def change(self, remove=(), detach=(), **add):
        request = ChangeScene.Request(remove=list(remove), detach=list(detach), add=json.dumps(add))
        return self.nodes.result(self._scene.call_async(request), "the scene's change")

    def set(self, node, **values):
        if node not in self._setters:
            self._setters[node] = self.node.create_client(SetParameters, f"{node}/set_parameters")
        self.nodes.wait(self._setters[node].service_is_ready, node)
        parameters = [Parameter(k, value=v).to_parameter_msg() for k, v in values.items()]
        answer = self._setters[node].call_async(SetParameters.Request(parameters=parameters))
        for result in self.nodes.result(answer, node).results:
            assert result.successful, result.reason

    def listen(self, kind, topic, qos=EVERYTHING):
        """The list into which a topic's messages will come."""
        messages = []
        self._readers.append(subscribe(self.node, kind, topic, messages.append, qos))
        return messages

    def catch_up(self):
        """Read the messages that have piled up while this process did something else."""
        for read in self._readers:
            read()

    def spin(self, seconds):
        end = time.monotonic() + seconds
        self.nodes.wait(lambda: time.monotonic() > end, "time to pass")


def box(name, position, size=(0.1, 0.1, 0.1)):
    shape = {"type": "box", "dimensions": list(size)}
    return {"id": name, "primitives": [shape], "pose": {"position": list(position)}}


class Rig(Client):
    """A client that also watches the arm, its controller, and what the planner sends."""

    def __init__(self, nodes, controller, truth="joint_states", probe=True):
        super().__init__(nodes)
        self.controller = controller
        self.sent = self.listen(JointTrajectory, "riem_planner/executed_trajectory")
        self.states = self.listen(JointState, truth)
        self.reports = self.listen(JointTrajectoryControllerState, f"{controller}/controller_state")
        if probe:
            self.wait_for_control()

    def wait_for_control(self):
        """Until the planner itself says that it could move the arm."""

        def is_ready():
            self.spin(0.05)
            status = self.ask(start=self.position + 1, goal=self.position, execute=True).status
            return status == Result.START_MISMATCH

        self.states.clear()
        self.reports.clear()
        self.nodes.wait(lambda: self.states and self.reports, "the arm and its controller")
        self.nodes.wait(is_ready, "the planner to find them")

    @property
    def position(self):
        return np.array(self.states[-1].position)

    def forget(self):
        del self.sent[:], self.states[:-1], self.reports[:-1]

    def simulate(self, duration):
        self.catch_up()
        end = seconds(self.states[-1].header.stamp) + duration
        self.nodes.wait(lambda: seconds(self.states[-1].header.stamp) >= end, "simulated time")

    def under_way(self, handle, condition):
        """Wait for a condition, during which the goal must not end."""

        def holds():
            assert not handle.outcome.done(), handle.outcome.result().result.message
            return condition()

        self.nodes.wait(holds, "the motion")
        return handle

    def measured(self, field="position"):
        """Times, and a row of the true state for each."""
        states = {seconds(state.header.stamp): getattr(state, field) for state in self.states}
        return np.array(list(states)), np.array(list(states.values()))

    def commanded(self):
        """Times, and the controller's set points: positions, velocities and accelerations."""
        points = {seconds(item.header.stamp): item.reference for item in self.reports}
        fields = ("positions", "velocities", "accelerations")
        values = (np.array([getattr(p, field) for p in points.values()]) for field in fields)
        return np.array(list(points)), *values

    def assert_rests(self, settling=0.0):
        self.simulate(settling)
        before = self.position
        self.simulate(0.3)
        np.testing.assert_allclose(self.position, before, rtol=0, atol=3e-3)
