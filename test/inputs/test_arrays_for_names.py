"""A NumPy array where a name or a mapping belongs gets a message, and no bare ValueError."""

import numpy as np
from refusals import refused, warned
from robots import two_link
from scenes import box, gantry

from riem_planner import Robot, plan

ARRAY = np.array([1.0, 2.0])


def test_as_a_frame():
    post = {**box("post", (0.5, 0.5, 0), (0.6, 0.6, 1)), "header": {"frame_id": ARRAY}}
    with refused("'post'", "frame"):
        plan(gantry(), [0, 0, 0], [0.1, 0, 0], scene=[post])


def test_as_joint_limits():
    with refused("joint_limits must be a mapping"):
        Robot.from_urdf(two_link(), limits={"joint_limits": ARRAY})


def test_as_xacro_arguments():
    assert warned(Robot.from_urdf(two_link(), xacro_args=ARRAY).warnings, "xacro_args")
