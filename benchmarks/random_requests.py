"""Seeded random requests that combine the planner's features, each feasible by construction.

A request is made from a *witness*: a motion through its waypoints that keeps every limit and stays
clear of everything, with room to spare. The planner sees the request alone.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pinocchio as pin
from arms import ALL_ARMS, joint_names, limits_file, scratch_folder, urdf_path
from reference_model import ReferenceModel, srdf_text
from witnesses import Witness, random_path, within_limits

from riem_planner import Robot

COSTS = [None] * 3 + ["time"] * 3 + ["acceleration", "covariant", "torque", "jerk", "traded"]
RATES = [  # the limits that are added to the URDF's
    *[{}] * 4,
    {"acceleration": 10.0},
    {"acceleration": 8.0, "jerk": 100.0},
    {"acceleration": 15.0, "jerk": 5000.0},
    {"effort_rate": 1000.0},
]
_SPARE_ROOM = 0.015
"""How far a witness stays from obstacles beyond the clearance, in metres. From itself, half."""


@dataclass(frozen=True)
class Case:
    """One request, as `plan(case.robot, **case.request)`, and the proof that it is feasible."""

    arm: str
    rates: dict
    request: dict
    witness: Witness

    @property
    def urdf(self):
        return urdf_path(self.arm)

    @property
    def joints(self):
        return tuple(joint_names(self.arm))

    @property
    def robot(self):
        return _robot(self.arm, tuple(self.rates.items()))

    @property
    def features(self):
        """The names of the features that it uses."""
        request = self.request
        poses = [isinstance(via, dict) for via in request.get("via", ())]
        used = {
            "obstacles": "scene" in request,
            "goal as a pose": isinstance(request["goal"], dict),
            "via points as joints": not all(poses),
            "via points as poses": any(poses),
            "moving start": "start_velocity" in request,
            "tool speed": "tool_speed" in request,
            "jerk limits": "jerk" in self.rates,
            "torque rate limits": "effort_rate" in self.rates,
            "carried object": "attached" in request,
            "slow scaling": "velocity_scaling" in request,
            "fixed duration": "duration" in request,
        }
        return [name for name, present in used.items() if present]


def draw(seed):
    """The Case of a seed. Each feature is drawn independently of the others."""
    random = np.random.default_rng(seed)
    name = list(ALL_ARMS)[seed % len(ALL_ARMS)]
    rates = RATES[random.integers(len(RATES))]
    request = _load(random, ALL_ARMS[name]) | _slowings(random, ALL_ARMS[name], rates)
    via_count = random.integers(1, 4) if random.random() < 0.4 else 0
    moving, cluttered = random.random() < 0.35, random.random() < 0.4
    if cluttered and random.random() < 0.5:
        request["clearance"] = float(random.choice([0.005, 0.01, 0.02]))
    model = ReferenceModel(urdf_path(name), tuple(joint_names(name)), request)
    witness = _witness(random, name, model, rates, request, via_count, moving)
    request |= _cost(random, witness)
    if "duration" in request:
        witness = witness.slowed(request["duration"] / witness.times[-1])
    request |= _waypoints(random, model, ALL_ARMS[name].tool, witness)
    if moving:
        request["start_velocity"] = witness.states[0, 1].tolist()
        request["start_acceleration"] = witness.states[0, 2].tolist()
    if cluttered and (scene := _scene(random, name, model, request, witness)):
        request["scene"] = scene
    return Case(name, rates, request, witness)


@cache
def _robot(name, rates):
    joints, srdf = tuple(joint_names(name)), Path(scratch_folder().name, f"{name}.srdf")
    if not srdf.exists():
        srdf.write_text(srdf_text(urdf_path(name), joints))
    limits = limits_file(name, dict(rates))
    return Robot.from_urdf(urdf_path(name), srdf=srdf, joints=joints, limits=limits)


def _load(random, arm):
    """A payload, a carried box, or nothing."""
    kind, mass = random.random(), random.uniform(0.05, 1) * arm.heaviest
    if kind < 0.25:
        centre = random.uniform(-0.05, 0.05, 3).tolist()
        return {"payload": {"frame": arm.tool, "mass": mass, "com": centre}}
    if kind < 0.5:
        box = _object("part", "box", random.uniform(0.03, 0.09, 3), arm.grip)
        return {"attached": [{"link_name": arm.tool, "object": box, "mass": mass / 2}]}
    return {}


def _slowings(random, arm, rates):
    """Scalings of the limits, and a limit on the tool's speed."""
    request = {}
    if random.random() < 0.25:
        request["velocity_scaling"] = float(random.choice([0.02, 0.1, 0.3, 0.5]))
        if "acceleration" in rates:
            request["acceleration_scaling"] = float(random.choice([0.05, 0.1, 0.5, 1.0]))
    if random.random() < 0.3:
        limit = float(random.choice([0.05, 0.25, 1.0]))
        request["tool_speed"] = {"frame": arm.tool, "limit": limit}
    return request


def _witness(random, name, model, rates, request, via_count, moving):
    limits = _robot(name, ()).limits  # the planner also keeps a URDF's soft limits
    lower, upper = np.maximum(model.lower, limits.lower), np.minimum(model.upper, limits.upper)
    room = request.get("clearance", 0.0) + _SPARE_ROOM / 2
    for _ in range(10_000):
        path = random_path(random, lower, upper, via_count, moving)
        if path is None or model.too_close(path.states[:, 0], room, 0.0):
            continue
        witness = within_limits(path, model, rates, request)
        if witness and not model.too_close(path.positions(), room, 0.0):
            return witness
    raise RuntimeError(f"found no motion of the {name} for {request}")


def _cost(random, witness):
    """A cost. Most of those that do not weigh time get a duration that the witness can keep."""
    cost = COSTS[random.integers(len(COSTS))]
    if cost is None:
        return {}
    if cost == "traded":
        return {"cost": {"acceleration": 1.0, "time": 10 ** random.uniform(0, 3)}}
    if cost == "time" or random.random() < 0.25:
        return {"cost": cost}
    return {"cost": cost, "duration": float(witness.times[-1] * random.uniform(1, 1.3))}


def _waypoints(random, model, tool, witness):
    """The start, the via points and the goal; some of them as poses of the tool."""

    def target(position, as_pose):
        if not as_pose:
            return position.tolist()
        placed = pin.SE3ToXYZQUAT(model.pose(position, tool)).tolist()
        pose = {"frame": tool, "position": placed[:3]}
        return pose | {"orientation": placed[3:]} if random.random() < 0.75 else pose

    start, *via, goal = witness.waypoints
    request = {"start": start.tolist(), "goal": target(goal, random.random() < 0.4)}
    if via:
        as_poses = random.random() < 0.5
        request["via"] = [target(position, as_poses) for position in via]
    return request


def _scene(random, name, model, request, witness):
    """Objects about the tool's straight way, less those that the witness comes close to."""
    waypoints, objects = witness.waypoints, []
    for number in range(10):
        leg, share = random.integers(len(waypoints) - 1), random.uniform(0.2, 0.8)
        posture = (1 - share) * waypoints[leg] + share * waypoints[leg + 1]
        centre = model.pose(posture, ALL_ARMS[name].tool).translation
        centre = centre + random.normal(0, 0.02 + 0.025 * number, 3)
        kind = str(random.choice(["box", "sphere", "cylinder"]))
        sizes = {
            "box": random.uniform(0.04, 0.3, 3),
            "sphere": random.uniform(0.04, 0.12, 1),
            "cylinder": random.uniform([0.1, 0.02], [0.6, 0.08]),
        }
        turn = random.normal(size=4)
        turn /= np.linalg.norm(turn)
        objects.append(_object(f"object{number}", kind, sizes[kind], centre, turn))
    cluttered = ReferenceModel(
        urdf_path(name), tuple(joint_names(name)), request | {"scene": objects}
    )
    room = request.get("clearance", 0.0) + _SPARE_ROOM
    in_the_way = cluttered.too_close(witness.positions(), None, room)
    return [entry for entry in objects if entry["id"] not in in_the_way]


def _object(name, kind, sizes, position, orientation=(0, 0, 0, 1)):
    pose = {"position": list(map(float, position)), "orientation": list(map(float, orientation))}
    primitive = {"type": kind, "dimensions": sizes.tolist()}
    return {"id": name, "primitives": [primitive], "primitive_poses": [pose]}
