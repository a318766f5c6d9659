"""A robot → the SDF text of a Gazebo world that holds nothing else."""

import math
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pinocchio as pin

from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot

LEAST_MASS, LEAST_MOMENT = 1e-6, 1e-9


def world_sdf(robot: Robot, step: float) -> tuple[str, list[str]]:
    """The world, whose model `robot` has `joint_i` for the i-th planned joint; and warnings.

    It is written from the checked robot, with one link for each rigid body, and so has none of what
    keeps Gazebo from loading users' files: meshes, plugins, odd names, or a root that is not fixed.
    It has no contact either.
    """
    for name, rule in robot.tree.selection.moving.items():
        if rule.leader != name:
            raise PlannerError(
                f"joint {name!r} mimics {rule.leader!r}, and Gazebo's physics ignores <mimic>. "
                f"Leave {rule.leader!r} out of 'joints' to hold both still."
            )
    root = Element("sdf", version="1.11")
    world = SubElement(root, "world", name="default")
    _fill(SubElement(world, "physics", type="ignored"), max_step_size=step, real_time_factor=0)
    SubElement(world, "plugin", filename="gz-sim-physics-system", name="gz::sim::systems::Physics")
    _fill(world, gravity=robot.model.gravity.linear)
    model = SubElement(world, "model", name="robot")
    # Gazebo's engines want the tree to hang from one link that is welded to the world.
    SubElement(model, "link", name="link_0")
    _fill(SubElement(model, "joint", name="mount", type="fixed"), parent="world", child="link_0")
    warnings = []
    for body, name in enumerate(robot.tree.selection.moving, start=1):
        _add_joint(model, robot, body, name)
        if not _add_link(model, robot.model, body):
            warnings.append(
                f"the body that {name!r} moves has no mass, or an inertia that no real body has; "
                "Gazebo simulates the nearest one that is possible."
            )
    return tostring(root, encoding="unicode"), warnings


def _add_joint(model: Element, robot: Robot, body: int, name: str) -> None:
    source, index = robot.description.joints[name], robot.joint_names.index(name)
    kind = "revolute" if source.angular else "prismatic"
    joint = SubElement(model, "joint", name=f"joint_{index}", type=kind)
    _fill(joint, parent=f"link_{robot.model.parents[body]}", child=f"link_{body}")
    axis = SubElement(joint, "axis")
    _fill(axis, xyz=source.axis)
    _fill(
        SubElement(axis, "dynamics"), damping=robot.damping[index], friction=robot.friction[index]
    )
    limits = {
        "lower": source.lower,
        "upper": source.upper,
        "velocity": source.velocity,
        "effort": robot.limits.effort[index],
    }
    _fill(SubElement(axis, "limit"), **{k: v for k, v in limits.items() if math.isfinite(v)})


def _add_link(model: Element, tree: pin.Model, body: int) -> bool:
    """Add a body, and tell whether Gazebo can take its inertia as it stands."""
    link = SubElement(model, "link", name=f"link_{body}")
    parent = f"link_{tree.parents[body]}"
    pose = SubElement(link, "pose", relative_to=parent, rotation_format="quat_xyzw")
    pose.text = _text(pin.SE3ToXYZQUAT(tree.jointPlacements[body]))

    given = tree.inertias[body]
    moments, axes = np.linalg.eigh(given.inertia)
    possible = np.maximum(moments, LEAST_MOMENT)
    possible[:2] += max(0.0, possible[2] * (1 + 1e-12) - possible[0] - possible[1]) / 2
    tensor = axes * possible @ axes.T
    inertial = SubElement(link, "inertial")
    _fill(inertial, mass=max(given.mass, LEAST_MASS), pose=[*given.lever, 0, 0, 0])
    entries = {f"i{'xyz'[i]}{'xyz'[j]}": tensor[i, j] for i in range(3) for j in range(i, 3)}
    _fill(SubElement(inertial, "inertia"), **entries)
    return given.mass >= LEAST_MASS and np.allclose(possible, moments, 1e-3, 2 * LEAST_MOMENT)


def _fill(parent: Element, /, **children: str | float | Iterable[float]) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = _text(value)


def _text(value: str | float | Iterable[float]) -> str:
    if isinstance(value, str):
        return value
    return " ".join(repr(float(number)) for number in np.atleast_1d(np.asarray(value)))
