"""Finds what is wrong with the plan of a job: its steps, its paths and what it has to keep.

Like `plan_checker`, it works on dense samples and shares no code with the planner.
"""

from dataclasses import replace

import numpy as np
import plan_checker
from judge.geometry import farthest, tilt_and_spin
from plan_checker import TOLERANCE, distance_from, quintics, sample_times, states_of
from reference_model import ReferenceModel
from scipy.spatial.transform import Rotation, Slerp

_PER_EDGE = 12


def faults(job, plan):
    """The names of all that a plan breaks. `plan` is as from `Trajectory.to_dict()`."""
    *via, goal = (step["goal"] for step in job.steps)
    plain = replace(job, request=job.request | {"via": via, "goal": goal})
    found = plan_checker.faults(plain, plan["points"])
    knots, states = states_of(plan["points"])
    curve = quintics(knots, states)
    ends = [step["end_time"] for step in plan["steps"]] if len(job.steps) > 1 else knots[-1:]
    if len(ends) != len(job.steps) or abs(ends[-1] - knots[-1]) > TOLERANCE:
        return [*found, "steps"]
    model, times = ReferenceModel(job.urdf, job.joints, job.request), sample_times(knots)
    for step, begin, end in zip(job.steps, [0, *ends], ends, strict=False):
        q = curve(np.r_[begin, times[(begin < times) & (times < end)], end])
        if not distance_from(model, q[-1], step["goal"]) <= TOLERANCE:
            found.append("end of a step")
        resting = curve(np.linspace(end - step.get("wait", 0), end, 5), 1)
        if {"stop", "wait"} & step.keys() and abs(resting).max() > TOLERANCE:
            found.append("rest between steps")
        if "path" in step and not _follows(model, step["path"], q):
            found.append("path")
        for [(name, rule)] in (entry.items() for entry in step.get("keep", ())):
            if not _keeps(name, rule, [model.pose(row, rule["frame"]) for row in q]):
                found.append(name)
    return found


def _keeps(name, rule, poses):
    if name == "inside":
        points = np.array([pose.translation for pose in poses])
        return np.maximum(rule["min"] - points, points - rule["max"]).max() <= TOLERANCE
    lowest = min(pose.rotation[2] @ rule["axis"] for pose in poses)
    return np.arccos(min(lowest, 1.0)) <= rule["within"] + TOLERANCE


def _follows(model, path, q):
    tolerance = path["tolerance"]
    if path["type"] == "joints":
        corners = np.array([q[0], *path["through"], q[-1]])
        return _passes(q, corners, tolerance["joints"])
    poses = [model.pose(row, path["frame"]) for row in q]
    points = np.array([pose.translation for pose in poses])
    turns = Rotation.from_matrix([pose.rotation for pose in poses])
    corners = np.array([points[0], *(one["position"] for one in path["through"]), points[-1]])
    given = [turns[0].as_quat(), *(one["orientation"] for one in path["through"])]
    keys = Rotation.from_quat([*given, turns[-1].as_quat()])
    return _passes(points, corners, tolerance["position"]) and _turns_with(
        points, turns, corners, keys, tolerance
    )


def _passes(points, corners, tolerance):
    """Whether the points stay on the polyline, and leave out no part of it."""
    on_it = farthest(points, corners) <= tolerance + TOLERANCE
    step = np.linalg.norm(np.diff(points, axis=0), axis=1).max()
    return on_it and farthest(corners, points) <= 3 * tolerance + step / 4


def _turns_with(points, turns, corners, keys, tolerance):
    """Whether some place on the path near each point has that point's orientation."""
    places = np.linspace(0, len(corners) - 1, _PER_EDGE * (len(corners) - 1) + 1)
    along = np.column_stack([np.interp(places, range(len(corners)), x) for x in corners.T])
    wanted = Slerp(range(len(corners)), keys)(places)
    gap, twist = (
        np.linalg.norm(np.diff(along, axis=0), axis=1),
        (wanted[:-1].inv() * wanted[1:]).magnitude(),
    )
    spin_limit = np.inf if tolerance["spin"] == "free" else tolerance["spin"]
    for point, turn in zip(points, turns, strict=True):
        near = np.linalg.norm(along[:-1] - point, axis=1) <= tolerance["position"] + gap
        tilt, spin = tilt_and_spin(wanted[:-1][near], turn)
        if not (
            (tilt <= tolerance["tilt"] + twist[near]) & (spin <= spin_limit + twist[near])
        ).any():
            return False
    return True
