"""A check of a plan that shares nothing with the planner but the robot's model."""

import numpy as np
from scipy.interpolate import BPoly


def executed(trajectory):
    """The quintics through a plan's points, as a trajectory controller runs them."""
    points = trajectory.to_dict()["points"]
    states = [[p["positions"], p["velocities"], p["accelerations"]] for p in points]
    return BPoly.from_derivatives([p["time_from_start"] for p in points], states)


def dense_times(trajectory, per_segment=23):
    knots = trajectory.times
    return np.unique(np.linspace(knots[:-1], knots[1:], per_segment))


def shares_of_limits(robot, trajectory):
    """Kind of limit → the largest share of it in use; for positions, 1 plus the overshoot."""
    curve, times, limits = executed(trajectory), dense_times(trajectory), robot.limits
    q, v, a, jerk = (curve(times, order) for order in range(4))
    effort = robot.inverse_dynamics(q, v, a)
    rate = np.diff(effort - robot.friction * np.sign(v), axis=0) / np.diff(times)[:, None]
    values = {"velocity": v, "acceleration": a, "jerk": jerk, "effort": effort, "effort_rate": rate}
    shares = {kind: (abs(x) / getattr(limits, kind)).max() for kind, x in values.items()}
    return shares | {"position": 1 + np.maximum(q - limits.upper, limits.lower - q).max()}


def assert_safe(robot, trajectory):
    shares = shares_of_limits(robot, trajectory)
    assert max(shares.values()) <= 1 + 1e-6, shares
    return shares


def integral(trajectory, function):
    """Of function(q, v, a, jerk) over the executed curve, by Gauss's rule."""
    curve, knots = executed(trajectory), trajectory.times
    nodes, weights = np.polynomial.legendre.leggauss(10)
    steps = np.diff(knots)[:, None]
    times = (knots[:-1, None] + steps * (nodes + 1) / 2).ravel()
    states = zip(*(curve(times, order) for order in range(4)), strict=True)
    return (steps * weights / 2).ravel() @ [function(*state) for state in states]
