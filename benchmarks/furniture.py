"""Seeded requests among obstacles, for a Panda and for a UR5 with a mesh gripper.

A piece of furniture stands at a random place before the arm, and the hand has to reach an object
in it. The goal's posture is found and checked by the judge's model, with no code of the planner.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pinocchio as pin
from arms import ARMS, joint_names, scratch_folder, urdf_path
from judge import Cell
from reference_model import srdf_text

GAP = 0.003
"""The least distance at the start and at the goal, in m."""
_PANDA = "package://example-robot-data/robots/panda_description"
_REACH = 0.125
"""From the hand's origin to the centre of the object that it is about to grip, in m."""
_FORWARD, _DOWN = (0, np.pi / 2, 0), (0, np.pi, 0)


def panda():
    """The robot's keys of a request, with its start and the name of its hand."""
    return {
        "urdf": ARMS["panda"].urdf,
        "srdf": f"{_PANDA}/srdf/panda.srdf",
        "joints": list(joint_names("panda")),
        "locked": {"panda_finger_joint1": 0.04, "panda_finger_joint2": 0.04},
        "payload": {"frame": "panda_hand", "mass": 2.0},
        "start": [0, -0.785, 0, -2.356, 0, 1.571, 0.785],
    }


@cache
def ur5():
    """The same for a UR5 that has the meshes of the Panda's hand as its gripper."""
    meshes = (
        ("collision/hand.stl", "0 0 0", "0 0 0"),
        ("visual/finger.dae", "0 0.04 0.0584", "0 0 0"),
        ("visual/finger.dae", "0 -0.04 0.0584", "0 0 3.14159"),
    )
    shapes = "".join(
        f'<collision><origin xyz="{xyz}" rpy="{rpy}"/>'
        f'<geometry><mesh filename="{_PANDA}/meshes/{name}"/></geometry></collision>'
        for name, xyz, rpy in meshes
    )
    gripper = (
        '<link name="gripper"><inertial><origin xyz="0 0 0.04"/><mass value="0.8"/>'
        '<inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0"/></inertial>'
        f'{shapes}</link><joint name="mount" type="fixed"><parent link="tool0"/>'
        '<child link="gripper"/><origin xyz="0 0 0.026"/></joint></robot>'
    )
    urdf = Path(scratch_folder().name, "ur5_gripper.urdf")
    urdf.write_text(urdf_path("ur5").read_text().replace("</robot>", gripper))
    srdf = urdf.with_suffix(".srdf")
    srdf.write_text(srdf_text(urdf, tuple(joint_names("ur5"))))
    return {
        "urdf": str(urdf),
        "srdf": str(srdf),
        "joints": list(joint_names("ur5")),
        "payload": {"frame": "gripper", "mass": 2.0},
        "start": [0, -1.9, 1.2, -1.0, -1.57, 0],
    }


def _box(size, centre):
    return "box", size, centre


def _can(x, y, floor):
    return "cylinder", (0.12, 0.028), (x, y, floor + 0.06)


# Each gives its shapes, the centre of the object to reach, and the hand's direction, in a frame
# on the floor under the furniture's front edge whose x axis points away from the arm.


def _shelf(random):
    low, gap = random.uniform(0.0, 0.2), random.uniform(0.28, 0.36)
    floors = low + gap * np.arange(3)
    shapes = [_box((0.4, 1.0, 0.03), (0.2, 0, z - 0.015)) for z in floors]
    shapes += [_box((0.4, 0.03, 2 * gap), (0.2, y, low + gap)) for y in (-0.5, 0.5)]
    floor, side = random.choice(floors[:2]), random.uniform(-0.3, 0.3)
    target = _can(random.uniform(0.1, 0.25), side, floor)
    others = [_can(random.uniform(0.05, 0.3), side + y, floor) for y in (-0.17, 0.17)]
    return [*shapes, target, *others], np.add(target[2], (0, 0, 0.03)), _FORWARD


def _bin(random):
    floor, height = random.uniform(-0.25, 0.0), random.uniform(0.25, 0.35)
    middle = floor + height / 2
    shapes = [_box((0.4, 0.5, 0.02), (0.1, 0, floor - 0.01))]
    shapes += [_box((0.02, 0.5, height), (x, 0, middle)) for x in (-0.1, 0.3)]
    shapes += [_box((0.4, 0.02, height), (0.1, y, middle)) for y in (-0.25, 0.25)]
    target = _can(random.uniform(0.0, 0.2), random.uniform(-0.12, 0.12), floor)
    return [*shapes, target], np.add(target[2], (0, 0, 0.03)), _DOWN


def _table(random):
    top = random.uniform(0.0, 0.25)
    shapes = [_box((0.7, 1.2, 0.04), (0.25, 0, top - 0.02))]
    for _ in range(8):
        size = (*random.uniform(0.03, 0.12, 2), random.uniform(0.1, 0.45))
        centre = random.uniform(-0.05, 0.5), random.uniform(-0.5, 0.5), top + size[2] / 2
        shapes.append(_box(size, centre))
    target = _can(random.uniform(0.1, 0.3), random.uniform(-0.3, 0.3), top)
    return [*shapes, target], np.add(target[2], (0, 0, 0.03)), _FORWARD


def _machine(random):
    """A closed housing with a window."""
    floor, half = random.uniform(0.1, 0.3), random.uniform(0.16, 0.22)
    shapes = [_box((0.5, 0.8, 0.03), (0.25, 0, floor + z)) for z in (-0.015, 0.6)]
    shapes += [_box((0.5, 0.03, 0.6), (0.25, y, floor + 0.3)) for y in (-0.4, 0.4)]
    for side in (-1, 1):
        shapes.append(_box((0.03, 0.4 - half, 0.6), (0, side * (0.2 + half / 2), floor + 0.3)))
    shapes.append(_box((0.03, 0.8, 0.25), (0, 0, floor + 0.475)))
    target = _can(random.uniform(0.2, 0.3), random.uniform(-0.1, 0.1), floor)
    return [*shapes, target], np.add(target[2], (0, 0, 0.03)), _FORWARD


FURNITURE = {"shelf": _shelf, "bin": _bin, "table": _table, "machine": _machine}


def draw(arm, seed):
    """One request for the default motion. `arm` is `panda()` or `ur5()`."""
    random, kind = np.random.default_rng(seed), [*FURNITURE][seed % len(FURNITURE)]
    while True:
        shapes, centre, direction = FURNITURE[kind](random)
        turned = pin.SE3(pin.rpy.rpyToMatrix(0, 0, random.uniform(-1.5, 1.5)), np.zeros(3))
        place = turned * pin.SE3(np.eye(3), np.array([random.uniform(0.48, 0.62), 0, 0]))
        request = arm | {"id": f"{kind}-{seed}", "notes": {"group": kind}}
        request["scene"] = [_entry(number, *shape, place) for number, shape in enumerate(shapes)]
        hand = pin.SE3(pin.rpy.rpyToMatrix(*direction), centre)
        hand = place * hand * pin.SE3(np.eye(3), np.array([0, 0, -_REACH]))
        cell = Cell(request)
        for _ in range(0 if cell.collides([arm["start"]], GAP) else 5):
            goal = _posture(cell, hand, arm["start"] + random.normal(0, 1, len(arm["start"])))
            if goal is not None and not cell.collides([goal], GAP):
                return request | {"goal": goal.tolist()}


def generated(arm, count):
    return [draw(arm, seed) for seed in range(count)]


def with_pose_goal(request):
    """The request with the hand's pose as its goal, in place of the posture."""
    hand = request["payload"]["frame"]
    pose = pin.SE3ToXYZQUAT(Cell(request).pose(request["goal"], hand)).tolist()
    return request | {"goal": {"frame": hand, "position": pose[:3], "orientation": pose[3:]}}


def _entry(number, kind, size, centre, place):
    pose = pin.SE3ToXYZQUAT(place * pin.SE3(np.eye(3), np.array(centre, float))).tolist()
    return {
        "id": f"{kind}_{number}",
        "primitives": [{"type": kind, "dimensions": [float(length) for length in size]}],
        "primitive_poses": [{"position": pose[:3], "orientation": pose[3:]}],
    }


def _posture(cell, target, q):
    """Damped least squares from q to the hand's pose, or None."""
    hand = cell.request["payload"]["frame"]
    lower, upper = np.maximum(cell.lower + 0.02, -np.pi), np.minimum(cell.upper - 0.02, np.pi)
    for _ in range(60):
        q = q.clip(lower, upper)
        miss = pin.log6(cell.pose(q, hand).actInv(target)).vector
        if abs(miss).max() < 1e-6:
            return q
        where = cell.configuration(q), cell.model.getFrameId(hand)
        jacobian = pin.computeFrameJacobian(cell.model, cell.data, *where)[:, cell.index]
        step = jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + 1e-4 * np.eye(6), miss)
        q = q + step / max(1.0, 2 * abs(step).max())
    return None
