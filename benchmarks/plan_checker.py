"""Finds what is wrong with a plan, on dense samples of the quintics through its points.

It shares no code with the planner or its verifier.
"""

import numpy as np
import pinocchio as pin
from reference_model import ReferenceModel
from scipy.interpolate import PPoly

TOLERANCE = 1e-6
"""As a fraction of a limit, or in m, rad and s."""
_SAMPLES = 1000
_LEAST_PER_SEGMENT = 8


def quintics(times, states):
    """The curve through `states` [point, derivative up to the second, joint], as a PPoly."""
    h = np.diff(times)[:, None]
    (q, v, a), (q1, v1, a1) = states[:-1].transpose(1, 0, 2), states[1:].transpose(1, 0, 2)
    misses = [(q1 - q) - v * h - a * h**2 / 2, (v1 - v - a * h) * h, (a1 - a) * h**2]
    highest = np.tensordot([[6, -3, 0.5], [-15, 7, -1], [10, -4, 0.5]], misses, 1)
    highest /= h ** np.array([5, 4, 3])[:, None, None]
    return PPoly(np.array([*highest, a / 2, v, q]), times)


def states_of(points):
    """The times of a plan's points, and their states as `quintics` takes them."""
    times = np.array([point["time_from_start"] for point in points])
    return times, np.array([[p["positions"], p["velocities"], p["accelerations"]] for p in points])


def sample_times(knots, count=_SAMPLES):
    """Times at even distances, and some in every segment, however short."""
    within = np.linspace(knots[:-1], knots[1:], _LEAST_PER_SEGMENT, endpoint=False)
    return np.union1d(within, np.linspace(0, knots[-1], count))


def limit_shares(model, rates, request, curve, times):
    """Per kind of limit, the largest share of it that a curve uses.

    `rates` are the limits that the URDF lacks, such as {"jerk": 200}.
    """
    q, v, a, jerk = (curve(times, order) for order in range(4))
    torques = model.torques(q, v, a)
    values = {"velocity": v, "acceleration": a, "jerk": jerk}
    values["effort"] = abs(torques) + model.model.friction
    if "effort_rate" in rates:
        apart = np.diff(times) > 1e-7  # closer samples would show only rounding
        values["effort_rate"] = np.diff(torques, axis=0)[apart] / np.diff(times)[apart, None]
    limits = {"velocity": model.model.velocityLimit, "effort": model.model.effortLimit} | rates
    shares = {
        kind: (abs(values[kind]) / (limit * request.get(f"{kind}_scaling", 1.0))).max()
        for kind, limit in limits.items()
    }
    if tool := request.get("tool_speed"):
        shares["tool_speed"] = model.speeds(q, v, tool["frame"]).max() / tool["limit"]
    return shares


def faults(case, points):
    """The names of all that a motion breaks. `points` are those of `Trajectory.to_dict()`."""
    request = case.request
    model = ReferenceModel(case.urdf, case.joints, request)
    knots, states = states_of(points)
    curve, times = quintics(knots, states), sample_times(knots)
    shares = limit_shares(model, case.rates, request, curve, times)
    misses = {kind: share - 1 for kind, share in shares.items()}
    q, rest = curve(times), np.zeros(len(case.joints))
    misses["position"] = np.maximum(model.lower - q, q - model.upper)
    misses["start"] = abs(states[0, :2] - [request["start"], request.get("start_velocity", rest)])
    if "start_acceleration" in request:
        misses["start_acceleration"] = abs(states[0, 2] - request["start_acceleration"])
    misses["goal"] = distance_from(model, states[-1, 0], request["goal"])
    misses["rest"] = abs(states[-1, 1])
    misses["duration"] = abs(knots[-1] - request.get("duration", knots[-1]))
    found = [kind for kind, miss in misses.items() if not np.max(miss) <= TOLERANCE]
    remaining = iter(states[:, 0])
    for via in request.get("via", ()):
        if not any(distance_from(model, position, via) <= TOLERANCE for position in remaining):
            found.append("via")
    clearance = max(request.get("clearance", 0.0) - TOLERANCE, 0.0)
    return found + [f"too close to {name}" for name in sorted(model.too_close(q, 0.0, clearance))]


def distance_from(model, position, target):
    """How far a posture is from joint positions or from a pose."""
    if not isinstance(target, dict):
        gap = position - target
        return abs(np.where(model.continuous, (gap + np.pi) % (2 * np.pi) - np.pi, gap)).max()
    pose = model.pose(position, target["frame"])
    miss = abs(pose.translation - target["position"]).max()
    if "orientation" in target:
        wanted = pin.Quaternion(np.array(target["orientation"])).matrix()
        miss = max(miss, abs(pose.rotation - wanted).max())
    return miss
