"""The robot that a node's parameters describe. No node is started."""

from types import SimpleNamespace

import pytest
from rclpy.parameter import Parameter
from robots import two_link

from riem_planner.ros.parameters import ROBOT_KEYS, ROBOT_SOURCES, declare, when_described

NESTED = {"frames.tcp.parent": "tool", "frames.tcp.position": [0.1, 0.0, 0.0]}
AS_TEXT = {"frames": "{tcp: {parent: tool, position: [0.1, 0, 0]}}"}


@pytest.mark.parametrize("frames", [NESTED, AS_TEXT])
def test_frames_and_gravity_reach_the_robot(frames):
    values = {"robot_description": two_link(), "gravity": [0.0, 0.0, 9.81], **frames}
    given = {name: Parameter(name, value=value) for name, value in values.items()}
    node = SimpleNamespace(
        _parameter_overrides=given,
        declare_parameter=lambda name, default, _: given.get(name, Parameter(name, value=default)),
    )
    robots = []
    declared = declare(node, (*ROBOT_SOURCES, *ROBOT_KEYS))
    when_described(node, declared, lambda load: robots.append(load()))
    assert robots[0].frame_pose([0, 0], "tcp").translation == pytest.approx([1.1, 0, 0])
    assert robots[0].gravity_torque([0, 0])[1] == pytest.approx(-9.81 * 1.5 * 0.2)
