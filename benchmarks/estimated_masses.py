"""How much the default motion changes when an arm's masses are estimated from its shapes.

python benchmarks/estimated_masses.py
"""

import re

import numpy as np
from arms import joint_names, urdf_path

from riem_planner import Robot, plan

MOVES = 20
LIMIT = {"has_acceleration_limits": True, "max_acceleration": 10.0}


def duration_ratios(name):
    """For random moves, the duration with no <inertial> over that with the real ones."""
    joints, text = joint_names(name), urdf_path(name).read_text()
    real, estimated = (
        Robot.from_urdf(source, joints=joints, limits=dict.fromkeys(joints, LIMIT))
        for source in (text, re.sub("<inertial>.*?</inertial>", "", text, flags=re.S))
    )
    lower, upper = real.limits.lower.clip(-2), real.limits.upper.clip(None, 2)
    for ends in np.random.default_rng(0).uniform(lower, upper, (MOVES, 2, len(joints))):
        guessed, true = (plan(robot, *ends, ignore="collisions") for robot in (estimated, real))
        yield guessed.duration / true.duration


if __name__ == "__main__":
    for arm in ("ur5", "panda", "xarm7"):
        ratios = list(duration_ratios(arm))
        print(f"{arm}: from {min(ratios):.3f} to {max(ratios):.3f} times as long")
