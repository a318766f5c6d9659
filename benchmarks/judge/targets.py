"""Whether a motion reaches its goal and stays on its path."""

from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from judge.geometry import farthest, project, tilt_and_spin

SLACK = 1.01
"""The factor on a tolerance."""
EXACT = 1e-6
"""What is allowed where there is no tolerance, in m or rad."""
_PATH_TOLERANCE = {"position": 1e-4, "tilt": 1e-3, "spin": 1e-3, "joints": 1e-3}
_RUN_UP = 0.02
"""The stretch at each end of a steady path on which the tool may be slower, in m."""


def angle(first, second):
    """The angle between two vectors, or between the rows of two arrays."""
    across = np.linalg.norm(np.cross(first, second), axis=-1)
    return np.arctan2(across, np.sum(first * second, axis=-1))


def allowance(tolerance, kind):
    value = tolerance.get(kind, 0.0)
    return np.inf if value == "free" else SLACK * np.asarray(value) + EXACT


def reaches(cell, q, goal):
    if not isinstance(goal, dict):
        return abs(q - goal).max() < EXACT
    if "any_of" in goal:
        return any(reaches(cell, q, one) for one in goal["any_of"])
    pose, tolerance = cell.pose(q, goal["frame"]), goal.get("tolerance", {})
    wanted = Rotation.from_quat(goal.get("orientation", [0, 0, 0, 1]))
    miss = abs(wanted.inv().apply(pose.translation - goal["position"]))
    tilt, spin = tilt_and_spin(wanted, Rotation.from_matrix(pose.rotation))
    turned = tilt <= allowance(tolerance, "tilt") and spin <= allowance(tolerance, "spin")
    near = (miss <= allowance(tolerance, "position")).all()
    return near and (turned or "orientation" not in goal)


def path_faults(cell, step, q, v, a):
    """How the samples of one step leave its `path`, or its steady speed."""
    path = step["path"] if isinstance(step["path"], dict) else {"type": step["path"]}
    tolerance = _PATH_TOLERANCE | path.get("tolerance", {})
    if path["type"] == "joints":
        errors = {"joints": farthest(q, np.array([q[0], *path["through"], q[-1]]))}
        slow = False
    else:
        frame = path.get("frame") or step["goal"]["frame"]
        errors, inside = _tool_errors([cell.pose(row, frame) for row in q], path, tolerance)
        speed = step.get("tool_speed", {})
        slow = speed.get("steady") and any(
            np.linalg.norm(cell.rates(q[i], v[i], a[i], frame)[0]) < 0.979 * speed["limit"]
            for i in inside
        )
    faults = [
        f"leaves its path: {kind} {error:.1e}"
        for kind, error in errors.items()
        if error > allowance(tolerance, kind)
    ]
    return [*faults, "does not hold its speed"] if slow else faults


def _tool_errors(poses, path, tolerance):
    """The worst errors of a tool's poses, and the samples that are past the run-up."""
    points = np.array([pose.translation for pose in poses])
    turns, through = (
        Rotation.from_matrix([pose.rotation for pose in poses]),
        path.get("through", []),
    )
    if path["type"] == "arc":
        distance, along, stations = project(points, _arc(points[0], np.array(through), points[-1]))
        stations, keys = stations[[0, -1]], turns[[0, -1]]
    else:
        corners = np.array([points[0], *(one["position"] for one in through), points[-1]])
        distance, along, stations = project(points, corners)
        given = [one["orientation"] for one in through]
        keys = Rotation.from_quat([turns[0].as_quat(), *given, turns[-1].as_quat()])
    if tolerance["spin"] == "free":
        keys = _without_spin(keys)
    tilt, spin = tilt_and_spin(Slerp(stations, keys)(along), turns)
    # Any place on the path that is within the position's tolerance may supply the orientation.
    twist = ((keys[:-1].inv() * keys[1:]).magnitude() / np.diff(stations)).max()
    lag = 2 * tolerance["position"] * twist
    errors = {"position": distance.max(), "tilt": tilt.max() - lag, "spin": spin.max() - lag}
    return errors, np.flatnonzero((along > _RUN_UP) & (along < stations[-1] - _RUN_UP))


def _without_spin(keys):
    """Rotations with the same z axes, each reached from the one before by the shortest turn."""
    chain = [keys[0]]
    for before, after in pairwise(keys.apply([0, 0, 1])):
        normal = np.cross(before, after)
        turn = normal * angle(before, after) / (np.linalg.norm(normal) or 1)
        chain.append(Rotation.from_rotvec(turn) * chain[-1])
    return Rotation.concatenate(chain)


def _arc(first, middle, last, count=400):
    """Points on the circle through three, from the first to the last."""
    a, b = middle - first, last - first
    normal = np.cross(a, b)
    centre = first + np.cross(a @ a * b - b @ b * a, normal) / (2 * normal @ normal)
    x = first - centre
    y = np.cross(normal / np.linalg.norm(normal), x)
    whole = np.arctan2((last - centre) @ y, (last - centre) @ x) % (2 * np.pi)
    turns = np.linspace(0, whole, count)
    return centre + np.outer(np.cos(turns), x) + np.outer(np.sin(turns), y)
