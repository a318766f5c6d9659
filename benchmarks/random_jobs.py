"""Seeded random jobs: the requests of `random_requests` with steps, paths and things to keep.

Paths and constraints are made from the request's witness, so the job stays feasible. It may have
to be slower, since it can rest between steps; so a job has no fixed duration.
"""

from dataclasses import dataclass

import numpy as np
import pinocchio as pin
from arms import ALL_ARMS
from judge.geometry import farthest
from plan_checker import quintics
from random_requests import Case, draw
from reference_model import ReferenceModel

_DENSE = 400
_SPARE = 4.0
"""A path's tolerance is at least this multiple of the witness's distance from it."""
_WIDEST_TILT = 2.0
_NUDGE = 1e-6
_SINGULAR = 0.02
"""The least singular value of the tool's Jacobian, below which a posture counts as singular."""


@dataclass(frozen=True)
class Job(Case):
    """A Case whose request has `steps`, or a `path` or `keep` of its own."""

    @property
    def steps(self):
        return self.request.get("steps", [self.request])

    @property
    def features(self):
        kinds = {f"path: {step['path']['type']}" for step in self.steps if "path" in step}
        kinds |= {f"keep: {name}" for step in self.steps for [name] in step.get("keep", ())}
        kinds |= {key for step in self.steps for key in ("stop", "wait") if key in step}
        plain = Case(self.arm, self.rates, {"goal": None} | self.request, self.witness)
        return [*plain.features, *sorted(kinds), *(["steps"] if "steps" in self.request else [])]


def draw_job(seed):
    """The Job of a seed."""
    case, random = draw(seed), np.random.default_rng([seed, 1])
    request = {key: value for key, value in case.request.items() if key != "duration"}
    goals = [*request.pop("via", ()), request.pop("goal")]
    model, tool = ReferenceModel(case.urdf, case.joints, request), ALL_ARMS[case.arm].tool
    curve, stops = quintics(case.witness.times, case.witness.states), case.witness.times[::2]
    while True:
        steps = []
        for index, goal in enumerate(goals):
            postures = curve(np.linspace(*stops[index : index + 2], _DENSE + 1))
            steps.append({"goal": goal} | _manner(random, model, tool, postures))
        if len(steps) > 1 or len(steps[0]) > 1:
            break
    for index, step in enumerate(steps):
        if "path" in step:  # a path is only known to be feasible from the witness's own posture
            for end in range(max(index - 1, 0), index + 1):
                steps[end]["goal"] = case.witness.waypoints[end + 1].tolist()
        if index + 1 < len(steps) and (kind := random.random()) < 0.4:
            step |= {"stop": True} if kind < 0.2 else {"wait": 0.2}
    request |= {"steps": steps} if len(steps) > 1 else steps[0]
    return Job(case.arm, case.rates, request, case.witness)


def _manner(random, model, tool, postures):
    """A path or something to keep, or neither, which a step's postures satisfy."""
    kind, poses = random.random(), [model.pose(q, tool) for q in postures]
    if kind < 0.2:
        return {"path": _joint_path(random, postures)}
    if kind < 0.45 and not _nears_a_singularity(model, tool, postures):
        return {"path": _tool_path(random, tool, poses)}
    if kind < 0.6:
        points, room = np.array([pose.translation for pose in poses]), random.uniform(0.005, 0.05)
        box = {
            "min": (points.min(axis=0) - room).tolist(),
            "max": (points.max(axis=0) + room).tolist(),
        }
        return {"keep": [{"inside": {"frame": tool, **box}}]}
    ups = np.array([pose.rotation[2] for pose in poses])
    axis = ups.mean(axis=0) / np.linalg.norm(ups.mean(axis=0))
    within = float(np.arccos((ups @ axis).clip(-1, 1)).max() + random.uniform(0.02, 0.1))
    if kind < 0.8 and within < _WIDEST_TILT:
        return {"keep": [{"upright": {"frame": tool, "axis": axis.tolist(), "within": within}}]}
    return {}


def _nears_a_singularity(model, tool, postures):
    """A tool path that meets one is refused, whether or not some motion could follow it."""
    nudges = _NUDGE * np.eye(postures.shape[1])
    for q in postures[::4]:
        here = model.pose(q, tool)
        jacobian = [pin.log6(here.actInv(model.pose(q + nudge, tool))).vector for nudge in nudges]
        if np.linalg.svd(jacobian, compute_uv=False)[-1] < _SINGULAR * _NUDGE:
            return True
    return False


def _joint_path(random, postures):
    corners = postures[:: random.choice([2, 4, 8])]
    least = _SPARE * farthest(postures, corners)
    tolerance = {"joints": float(max(least, random.choice([1e-3, 1e-2])))}
    return {"type": "joints", "through": corners[1:-1].tolist(), "tolerance": tolerance}


def _tool_path(random, tool, poses):
    step = random.choice([2, 4])
    rows = np.array([pin.SE3ToXYZQUAT(pose) for pose in poses])
    halfway = zip(poses[::step], poses[step // 2 :: step], poses[step::step], strict=False)
    turn = max(
        np.linalg.norm(pin.log3(pin.SE3.Interpolate(a, c, 0.5).rotation.T @ b.rotation))
        for a, b, c in halfway
    )
    sag = farthest(rows[:, :3], rows[::step, :3])
    angle = float(max(_SPARE * turn, random.choice([2e-3, 2e-2])))
    tolerance = {"position": float(max(_SPARE * sag, random.choice([2e-4, 2e-3]))), "tilt": angle}
    tolerance["spin"] = "free" if random.random() < 0.3 else angle
    through = [{"position": row[:3], "orientation": row[3:]} for row in rows[step:-1:step].tolist()]
    return {"type": "line", "frame": tool, "through": through, "tolerance": tolerance}
