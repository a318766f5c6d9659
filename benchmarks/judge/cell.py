"""A request's arm, with its named frames and its objects where they stand or are held."""

from functools import cache
from pathlib import Path

import coal
import numpy as np
import pinocchio as pin
import yaml

from judge.geometry import SHARES, locate, placement, shapes_of

SINK = 2e-3
"""How far a carried box may enter what it is allowed to touch, in m."""


def cost_weights(request):
    """The request's cost as a mapping from each term's name to its weight."""
    cost = request["cost"]
    return {cost: 1.0} if isinstance(cost, str) else cost


class Cell:
    """The robot of a request. Arrays are in the order of the request's `joints`.

    Attributes:
        index: where each of those joints is in Pinocchio's velocity.
        bounded, lower, upper: per joint, whether it has stops, and where.
    """

    def __init__(self, request):
        self.request, self.ignore = request, set(request.get("ignore", ()))
        self.model = model = pin.buildModelFromUrdf(locate(request["urdf"]))
        joints = [model.joints[model.getJointId(name)] for name in request["joints"]]
        self.index = np.array([joint.idx_v for joint in joints])
        self.bounded = np.array([joint.nq == 1 for joint in joints])
        self.lower = model.lowerPositionLimit[[joint.idx_q for joint in joints]]
        self.upper = model.upperPositionLimit[[joint.idx_q for joint in joints]]
        self._rest = np.zeros(model.nv)
        self._equip(request)
        self.data = model.createData()
        self._unloaded = [inertia.copy() for inertia in model.inertias]
        self._objects = {
            entry["id"]: [(0, place, shape) for place, shape in shapes_of(entry)]
            for entry in request.get("scene", ())
        }
        """Each object's shapes, each with the joint that holds it and its place on that."""

    def _equip(self, request):
        model = self.model
        model.gravity.linear = np.array(request.get("gravity", (0, 0, -9.81)), float)
        for name, value in request.get("locked", {}).items():
            self._rest[model.joints[model.getJointId(name)].idx_v] = value
        for name, value in request.get("armature", {}).items():
            model.armature[model.joints[model.getJointId(name)].idx_v] = value
        for name, given in request.get("frames", {}).items():
            parent = model.frames[model.getFrameId(given["parent"])]
            place = parent.placement * placement(given)
            model.addFrame(pin.Frame(name, parent.parentJoint, place, pin.OP_FRAME))
        if payload := request.get("payload"):
            frame = model.frames[model.getFrameId(payload["frame"])]
            centre = np.array(payload.get("com", (0, 0, 0)), float)
            body = pin.Inertia(payload["mass"], centre, np.zeros((3, 3)))
            model.appendBodyToJoint(frame.parentJoint, body, frame.placement)

    def _spread(self, values, rest=0.0):
        full = np.zeros(self.model.nv) + rest
        full[self.index] = values
        return full

    def configuration(self, q):
        """Joint positions as Pinocchio has them, with the locked joints."""
        return pin.integrate(self.model, pin.neutral(self.model), self._spread(q, self._rest))

    def pose(self, q, frame):
        pin.framesForwardKinematics(self.model, self.data, self.configuration(q))
        return self.data.oMf[self.model.getFrameId(frame)].copy()

    def rates(self, q, v, a, frame):
        """The velocity and the acceleration of a frame's origin, along the root's axes."""
        state = self.configuration(q), self._spread(v), self._spread(a)
        pin.forwardKinematics(self.model, self.data, *state)
        where = self.model, self.data, self.model.getFrameId(frame), pin.LOCAL_WORLD_ALIGNED
        velocity = pin.getFrameVelocity(*where).linear.copy()
        return velocity, pin.getFrameClassicalAcceleration(*where).linear.copy()

    def torque(self, q, v, a, coulomb=True):
        model, v = self.model, self._spread(v)
        torque = pin.rnea(model, self.data, self.configuration(q), v, self._spread(a))
        if "friction" not in self.ignore:
            torque = torque + model.damping * v + coulomb * model.friction * np.sign(v)
        return torque[self.index]

    def running_cost(self, q, v, a):
        mass = pin.crba(self.model, self.data, self.configuration(q))
        mass = mass[np.ix_(self.index, self.index)]
        torque = self.torque(q, v, a, coulomb=False)
        moving = torque - self.torque(q, 0 * v, 0 * a)
        terms = {
            "covariant": lambda weight: weight * torque @ np.linalg.solve(mass, torque) / 2,
            "acceleration": lambda weight: weight * moving @ np.linalg.solve(mass, moving) / 2,
            "torque": lambda weight: (np.asarray(weight) * torque) @ torque / 2,
            "time": lambda weight: weight,
        }
        return sum(terms[name](weight) for name, weight in cost_weights(self.request).items())

    def stated_limit(self, kind):
        """Each joint's "acceleration" or "jerk" limit in the request's limits file."""
        stated = {}
        if name := self.request.get("limits"):
            stated = yaml.safe_load(Path(locate(name)).read_text())["joint_limits"]
        entries = [stated.get(joint, {}) for joint in self.request["joints"]]
        return np.array(
            [float(e[f"max_{kind}"]) if e.get(f"has_{kind}_limits") else np.inf for e in entries]
        )

    def pick(self, q, entry):
        """Take up the object of a step's `pick`, which is one primitive."""
        name, mass = entry["object"]["id"], entry["mass"]
        joint = self.model.frames[self.model.getFrameId(entry["link_name"])].parentJoint
        pin.forwardKinematics(self.model, self.data, self.configuration(q))
        [(_, place, shape)] = self._objects[name]
        place = self.data.oMi[joint].inverse() * place
        self._objects[name] = [(joint, place, shape)]
        inertia = shape.computeMomentofInertia() * mass / shape.computeVolume()
        self.model.appendBodyToJoint(joint, pin.Inertia(mass, np.zeros(3), inertia), place)

    def place(self, q, name):
        [(joint, place, shape)] = self._objects[name]
        pin.forwardKinematics(self.model, self.data, self.configuration(q))
        self._objects[name] = [(0, self.data.oMi[joint] * place, shape)]
        self.model.inertias[joint] = self._unloaded[joint].copy()

    def collides(self, postures, margin=0.0):
        """Whether any posture comes within `margin` of a collision.

        Links are checked against each other only where the request has an SRDF.
        """
        shapes = self._shapes()
        state = shapes.createData()
        for query in state.collisionRequests:
            query.security_margin = margin
        return any(
            pin.computeCollisions(self.model, self.data, shapes, state, self.configuration(q), True)
            for q in postures
        )

    def _shapes(self):
        shapes = _links(self.request["urdf"], self.request.get("srdf")).copy()
        allowed = [set(pair) for pair in self.request.get("allowed_contacts", ())]
        parts = [(name, *part) for name, own in self._objects.items() for part in own]
        for name, joint, place, shape in sorted(parts, key=lambda part: part[1]):  # carried last
            others = [
                (index, other.name)
                for index, other in enumerate(shapes.geometryObjects)
                if other.parentJoint != joint
            ]
            added = shapes.addGeometryObject(pin.GeometryObject(name, joint, place, shape))
            for index, other in others:
                if {name, other} not in allowed:
                    shapes.addCollisionPair(pin.CollisionPair(index, added))
                elif joint and isinstance(shape, coal.Box):
                    box = coal.Box(*(2 * (shape.halfSide - SINK)))
                    core = shapes.addGeometryObject(pin.GeometryObject(name, joint, place, box))
                    shapes.addCollisionPair(pin.CollisionPair(index, core))
        return shapes


@cache
def _links(urdf, srdf):
    model = pin.buildModelFromUrdf(locate(urdf))
    shapes = pin.buildGeomFromUrdf(model, locate(urdf), pin.COLLISION, package_dirs=SHARES)
    if srdf:
        shapes.addAllCollisionPairs()
        pin.removeCollisionPairs(model, shapes, locate(srdf))
    return shapes
