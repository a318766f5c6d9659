"""The planner with `mock_arm.py`, under our controller or under `mock_controller.py`."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import yaml
from action_msgs.msg import GoalStatus
from robots import collision, joint, link, two_link
from ros_client import Result, Rig

from riem_planner.ros.messages import seconds
from riem_planner.ros.processes import NodeProcesses

NAMES = ["shoulder", "elbow"]
ARM, MOCK = (str(Path(__file__).with_name(name)) for name in ("mock_arm.py", "mock_controller.py"))
SHAPES = {
    "shoulder": {"kind": "continuous", "velocity": 1.0},
    "elbow": {"lower": -2.5, "upper": 2.5, "velocity": 3.0},
    "upper": collision('<box size="0.6 0.04 0.04"/>', (0.3, 0, 0)),
    "fore": collision('<box size="0.4 0.04 0.04"/>', (0.2, 0, 0)),
}
URDF = two_link(**SHAPES)
WITH_GRIPPER = two_link(
    link("claw", 0.1, extra=collision('<box size="0.04 0.04 0.04"/>', (0.03, 0, 0))),
    joint("finger", "tool", "claw", "prismatic", axis=(1, 0, 0), lower=0, upper=0.2),
    **SHAPES,
)
ACCELERATION, JERK = 6.0, 80.0
BUSY_MARGIN = 0.1
"""Seconds by which a busy machine may delay a stop, since the arm does not wait for the planner."""
LOW, HIGH = np.array([-1.0, 0.0]), np.array([1.2, 0.3])
"""From one to the other takes over 2 s, most of it on the shoulder's speed limit."""


class MockRig(Rig):
    def __init__(
        self,
        nodes,
        folder,
        ours=False,
        planner=(),
        arm=(),
        controller=(),
        urdf=URDF,
        program="planner_node",
        probe=True,
    ):
        """`planner`, `arm` and `controller` are the nodes' parameters; `program` is the planner."""
        planner, arm, controller = dict(planner), dict(arm), dict(controller)
        self.ours, self.nodes, self.program = ours, nodes, program
        self.executable = "controller_node" if ours else MOCK
        name = "tracking_controller" if ours else "arm_controller"
        each = {"has_acceleration_limits": True, "max_acceleration": ACCELERATION}
        each |= {"has_jerk_limits": True, "max_jerk": JERK}
        (folder / "arm.urdf").write_text(urdf)
        (folder / "limits.yaml").write_text(yaml.dump({"joint_limits": dict.fromkeys(NAMES, each)}))
        robot = {"urdf": str(folder / "arm.urdf"), "limits": str(folder / "limits.yaml")}
        self._controller = robot | {"rate": 100.0} if ours else controller
        self._planner = robot | {"controller": name, "use_sim_time": True, "state_timeout": 2.0}
        self._planner |= {"pause_timeout": 2.5, "delivery_margin": BUSY_MARGIN} | planner
        self.start_planner()
        self.start_controller()
        nodes.start(ARM, parameters=arm)
        super().__init__(nodes, name, "hardware", probe)

    def start_planner(self):
        self.nodes.start(self.program, parameters=self._planner)

    def start_controller(self, **changes):
        self.nodes.start(self.executable, parameters=self._controller | changes)

    def place(self, q=LOW, style="plain"):
        """Begin anew, with the arm at rest."""
        if not self.ours:
            self.set("arm_controller", scaling=1.0, active=True, rejects=False)
        place = np.array(q, float).tolist()
        self.set("arm", style=style, jammed=False, skew=0.0, pace=1, place=place)
        self.nodes.wait(lambda: abs(self.position - q).max() < 1e-3, "the arm to be placed")
        self.simulate(0.15)
        self.forget()

    def move(self, past=-0.6, **fields):
        """Send the arm from LOW to HIGH, and return when its shoulder has passed an angle."""
        handle = self.send(HIGH, execute=True, **fields)
        return self.under_way(handle, lambda: self.position[0] > past)

    @contextmanager
    def slow_motion(self, pace=5):
        """Gives each control cycle 10 ms times `pace`, so that a busy machine keeps up."""
        self.set("arm", pace=pace)
        self.simulate(0.03)
        yield
        self.set("arm", pace=1)

    def commands(self):
        """Times, and the positions that the controller gave the arm."""
        given = {seconds(item.header.stamp): item.output.positions for item in self.reports}
        return np.array(list(given)), np.array(list(given.values()))

    def assert_ends(self, handle, status, words=""):
        action, result = self.finish(handle)
        assert (result.status, words in result.message) == (status, True), result.message
        assert (action == GoalStatus.STATUS_SUCCEEDED) == (status == Result.OK)
        return result


@contextmanager
def mock_rig(folder, **settings):
    with NodeProcesses("client", "/mock") as nodes:
        yield MockRig(nodes, folder, **settings)
