"""An arm and its scene in Pinocchio and Coal alone, read without any code of the planner."""

import os
from functools import cache
from itertools import combinations

import numpy as np
import pinocchio as pin
from judge.geometry import SHARES, shapes_of

_BUILT_CLOSE = 0.025
"""Links that are nearer than this in nearly every posture are allowed to touch, as in an SRDF."""
_STEP = 0.01
"""The most that a joint moves between two postures that are checked, in rad or m."""


class ReferenceModel:
    """The planned joints of a URDF, with a request's load and obstacles.

    Attributes:
        lower, upper, continuous: per joint. A continuous joint's range is infinite.
    """

    def __init__(self, urdf, joints, request):
        model, shapes = _read(urdf, joints)
        self.model, self._shapes = model.copy(), shapes.copy()
        self.continuous = np.array(model.nqs[1:]) == 2
        self._slots = np.array(model.idx_qs[1:])
        self.lower = np.where(self.continuous, -np.inf, model.lowerPositionLimit[self._slots])
        self.upper = np.where(self.continuous, np.inf, model.upperPositionLimit[self._slots])
        for pair in _link_pairs(urdf, joints)[0]:
            self._shapes.addCollisionPair(pin.CollisionPair(*pair))
        if payload := request.get("payload"):
            point = pin.Inertia(payload["mass"], np.array(payload["com"]), np.zeros((3, 3)))
            self._load(payload["frame"], point)
        for carried in request.get("attached", ()):
            self._carry(carried)
        self._own_pairs = len(self._shapes.collisionPairs)
        for entry in request.get("scene", ()):
            self._add_shape(entry, 0, pin.SE3.Identity())
        self._data = self.model.createData()

    def configurations(self, positions):
        """[sample, joint] as Pinocchio has it: a continuous joint is a cosine and a sine."""
        rows = np.empty((len(positions), self.model.nq))
        rows[:, self._slots] = np.where(self.continuous, np.cos(positions), positions)
        rows[:, self._slots[self.continuous] + 1] = np.sin(positions[:, self.continuous])
        return rows

    def torques(self, q, v, a):
        """[sample, joint], with viscous and without Coulomb friction."""
        states = zip(self.configurations(q), v, a, strict=True)
        rigid = np.array([pin.rnea(self.model, self._data, *state) for state in states])
        return rigid + self.model.damping * v

    def pose(self, position, frame):
        """Where a link is in one posture."""
        pin.framesForwardKinematics(self.model, self._data, self.configurations(position[None])[0])
        return self._data.oMf[self._frame(frame)].copy()

    def speeds(self, q, v, frame):
        """[sample]: the speed of a link's origin."""
        index, velocities = self._frame(frame), []
        for state in zip(self.configurations(q), v, strict=True):
            pin.forwardKinematics(self.model, self._data, *state)
            velocities.append(pin.getFrameVelocity(self.model, self._data, index).linear)
        return np.linalg.norm(velocities, axis=1)

    def too_close(self, positions, from_itself, from_obstacles):
        """What comes within these distances along a densely sampled path. None skips that check.

        Returns a set of the obstacles' ids, with "itself" for the arm and what it carries.
        """
        shapes, found = self._shapes, set()
        state = shapes.createData()
        names = [shapes.geometryObjects[pair.second].name for pair in shapes.collisionPairs]
        names[: self._own_pairs] = ["itself"] * self._own_pairs
        for index, query in enumerate(state.collisionRequests):
            distance = from_itself if index < self._own_pairs else from_obstacles
            if distance is None:
                state.deactivateCollisionPair(index)
            else:
                query.security_margin, query.distance_upper_bound = distance, distance + 1e-3
                query.enable_contact = False
        active = [index for index, checked in enumerate(state.activeCollisionPairs) if checked]
        for q in self.configurations(_thinned(positions)):
            while pin.computeCollisions(self.model, self._data, shapes, state, q, True):
                first = next(i for i in active if state.collisionResults[i].isCollision())
                found.add(hit := names[first])
                active = [index for index in active if names[index] != hit]
                for index, name in enumerate(names):
                    if name == hit:
                        state.deactivateCollisionPair(index)
            if not active:
                break
        return found

    def _frame(self, link):
        return self.model.getFrameId(link, pin.BODY)

    def _load(self, link, inertia):
        frame = self.model.frames[self._frame(link)]
        self.model.appendBodyToJoint(frame.parentJoint, inertia, frame.placement)

    def _carry(self, carried):
        """A box that a link holds."""
        box, frame = carried["object"], self.model.frames[self._frame(carried["link_name"])]
        inertia = pin.Inertia.FromBox(carried["mass"], *box["primitives"][0]["dimensions"])
        [(place, _)] = shapes_of(box)
        self._load(carried["link_name"], place.act(inertia))
        self._add_shape(box, frame.parentJoint, frame.placement)

    def _add_shape(self, entry, joint, origin):
        """Add an object of one primitive, paired with all that can move against it."""
        [(place, shape)] = shapes_of(entry)
        added = pin.GeometryObject(entry["id"], joint, origin * place, shape)
        index = self._shapes.addGeometryObject(added)
        for other in range(index):
            if self._shapes.geometryObjects[other].parentJoint != joint:
                self._shapes.addCollisionPair(pin.CollisionPair(other, index))


def srdf_text(urdf, joints):
    """An SRDF that allows the contacts between links that a ReferenceModel does not check."""
    lines = [
        f'<disable_collisions link1="{first}" link2="{second}" reason="Adjacent"/>'
        for first, second in sorted(_link_pairs(urdf, joints)[1])
    ]
    return f'<robot name="{_read(urdf, joints)[0].name}">\n' + "\n".join(lines) + "\n</robot>\n"


@cache
def _read(urdf, joints):
    """The model and its shapes, with the other joints locked at 0 or their nearest limit."""
    model = pin.buildModelFromUrdf(os.fspath(urdf))
    shapes = pin.buildGeomFromUrdf(model, os.fspath(urdf), pin.COLLISION, package_dirs=SHARES)
    rest = np.clip(pin.neutral(model), model.lowerPositionLimit, model.upperPositionLimit)
    locked = [index for index, name in enumerate(model.names) if index and name not in joints]
    model, shapes = pin.buildReducedModel(model, shapes, locked, rest)
    assert tuple(model.names[1:]) == tuple(joints)
    return model, shapes


@cache
def _link_pairs(urdf, joints):
    """The pairs of shapes to keep apart, and the names of the pairs of links that may touch."""
    model, shapes = _read(urdf, joints)
    shapes, data, objects = shapes.copy(), model.createData(), shapes.geometryObjects
    pairs = [
        (i, j)
        for i, j in combinations(range(len(objects)), 2)
        if objects[i].parentJoint != objects[j].parentJoint
    ]
    for pair in pairs:
        shapes.addCollisionPair(pin.CollisionPair(*pair))
    state, random, close = shapes.createData(), np.random.default_rng(0), []
    for query in state.collisionRequests:
        query.security_margin = _BUILT_CLOSE
    for _ in range(20):
        q = pin.normalize(model, random.uniform(model.lowerPositionLimit, model.upperPositionLimit))
        pin.computeCollisions(model, data, shapes, state, q, False)
        close.append([result.isCollision() for result in state.collisionResults])
    links, allowed = {}, set()
    for pair, share in zip(pairs, np.mean(close, axis=0), strict=True):
        links[pair] = tuple(sorted(model.frames[objects[i].parentFrame].name for i in pair))
        first, second = sorted(objects[i].parentJoint for i in pair)
        if share >= 0.9 or model.parents[second] == first:
            allowed.add(links[pair])
    return [pair for pair in pairs if links[pair] not in allowed], allowed


def _thinned(positions):
    """The first and last of the samples, and one for each step of the way between them."""
    travelled = np.cumsum(abs(np.diff(positions, axis=0, prepend=positions[:1])).max(axis=1))
    return positions[np.r_[np.unique(travelled // _STEP, return_index=True)[1], -1]]
