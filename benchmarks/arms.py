"""The arms that the benchmarks plan for: six real ones, and five that are generated."""

import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from generated_arms import urdf_text

from riem_planner import Robot
from riem_planner.inputs.files import locate


class Arm(NamedTuple):
    """What a benchmark has to know about an arm."""

    urdf: str | None
    """None for a generated arm."""
    joints: int
    """The first so many joints are planned. The rest are fingers."""
    tool: str
    heaviest: float
    """The heaviest payload, in kg."""
    grip: tuple = (0, 0, 0.07)
    """Where the centre of a carried object is, in the tool's frame."""


_ROBOTS = "package://example-robot-data/robots"
ARMS = {
    "ur5": Arm(f"{_ROBOTS}/ur_description/urdf/ur5_robot.urdf", 6, "tool0", 5.0),
    "ur10": Arm(f"{_ROBOTS}/ur_description/urdf/ur10_robot.urdf", 6, "tool0", 10.0),
    "panda": Arm(
        f"{_ROBOTS}/panda_description/urdf/panda.urdf", 7, "panda_hand", 2.0, (0, 0, 0.12)
    ),
    "xarm7": Arm(f"{_ROBOTS}/xarm_description/urdf/xarm7.urdf", 7, "link_eef", 2.0),
    "kinova": Arm(
        f"{_ROBOTS}/kinova_description/robots/kinova.urdf", 6, "j2s6s200_end_effector", 1.0
    ),
    "z1": Arm(f"{_ROBOTS}/z1_description/urdf/z1.urdf", 6, "link06", 1.5, (0.2, 0, 0)),
}
ALL_ARMS = ARMS | {
    "scara": Arm(None, 4, "tool", 3.0, (0, 0, -0.06)),
    "palletiser": Arm(None, 4, "tool", 60.0, (0, 0, -0.08)),
    "gantry": Arm(None, 5, "tool", 4.0, (0, 0, -0.06)),
    "rail": Arm(None, 8, "tool", 3.0),
    "dual": Arm(None, 14, "tool", 3.0),
}


@cache
def scratch_folder():
    """Holds generated files until the process ends."""
    return tempfile.TemporaryDirectory(prefix="riem_planner_arms_")


@cache
def urdf_path(name):
    """The URDF file of one of ALL_ARMS."""
    if ALL_ARMS[name].urdf:
        return locate(ALL_ARMS[name].urdf, Path())
    path = Path(scratch_folder().name, f"{name}.urdf")
    path.write_text(urdf_text(name))
    return path


@cache
def joint_names(name):
    """The planned joints of one of ALL_ARMS."""
    return Robot.from_urdf(urdf_path(name)).joint_names[: ALL_ARMS[name].joints]


def limits_file(name, rates):
    """The content of a limits file that gives every joint the same `rates`, such as {"jerk": 9}."""
    entry = {f"has_{kind}_limits": True for kind in rates}
    entry |= {f"max_{kind}": limit for kind, limit in rates.items()}
    return {"joint_limits": dict.fromkeys(joint_names(name), entry)} if rates else None


@cache
def arm(name, smooth=False):
    """One of ALL_ARMS as a Robot; if `smooth`, with acceleration and jerk limits too."""
    limits = limits_file(name, {"acceleration": 8.0, "jerk": 200.0} if smooth else {})
    return Robot.from_urdf(urdf_path(name), joints=joint_names(name), limits=limits)
