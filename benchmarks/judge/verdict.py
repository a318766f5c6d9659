"""A plan's faults and its true cost, on the quintics that a controller runs through its points."""

import numpy as np
from scipy.interpolate import BPoly

from judge.cell import Cell
from judge.targets import EXACT, allowance, angle, path_faults, reaches

_LIMIT_SLACK = 1e-4
_END_SLACK = 1e-8
_COST_SLACK = 1e-4
_PASSIVE_SHARE = 1e-3
"""The torque that a joint without a motor may seem to need, as a share of the motors' peak."""
_SAMPLES = 2000
_COLLISION_STEP = 2e-3
"""Between postures that are checked, in rad of the fastest joint."""
_ROBOT_KEYS = {"urdf", "srdf", "limits", "joints", "locked", "armature", "passive", "gravity"}
_KEYS = _ROBOT_KEYS | {"id", "notes", "frames", "payload", "scene", "allowed_contacts", "ignore"}
_KEYS |= {"start", "start_velocity", "start_acceleration", "goal_velocity", "duration", "cost"}
_MOVE_KEYS = {"goal", "path", "keep", "tool_speed"}
_STEP_KEYS = _MOVE_KEYS | {"stop", "wait", "pick", "place"}


def score(request, plan):
    """The true cost of a plan (None if the request names no cost), and a list of its faults.

    `plan` is as from `Trajectory.to_dict()`. A request with a key that the judge cannot check
    raises a ValueError.
    """
    _require_known_keys(request)
    cell = Cell(request)
    order = [plan["joint_names"].index(name) for name in request["joints"]]
    times = np.array([point["time_from_start"] for point in plan["points"]])
    fields = ("positions", "velocities", "accelerations")
    knots = np.array([[point[f] for f in fields] for point in plan["points"]], float)[..., order]
    if times[0] != 0 or (np.diff(times) <= 0).any() or not np.isfinite(knots).all():
        return None, ["times or values are malformed"]
    curve, steps = BPoly.from_derivatives(times, knots), request.get("steps", [request])
    ends = [step["end_time"] for step in plan["steps"]] if "steps" in request else times[-1:]
    if len(ends) != len(steps) or abs(ends[-1] - times[-1]) > _END_SLACK:
        return None, ["its steps are not the request's"]
    faults = _end_faults(cell, times[-1], knots)
    grid = np.linspace(times[:-1], times[1:], 17).ravel()
    for number, (step, begin, end) in enumerate(zip(steps, [0, *ends], ends, strict=False), 1):
        dense = np.union1d(np.linspace(begin, end, _SAMPLES), grid[(grid > begin) & (grid < end)])
        faults += [f"step {number}: {fault}" for fault in _step_faults(cell, step, curve, dense)]
        if "pick" in step:
            cell.pick(curve(end), step["pick"])
        if "place" in step:
            cell.place(curve(end), step["place"])
    if "cost" not in request:
        return None, faults
    cost = _cost(cell, curve, times)
    if "cost" in plan and not abs(plan["cost"] - cost) <= _COST_SLACK * abs(cost) + 1e-12:
        faults.append(f"reports the cost {plan['cost']:.6g}, which is {cost:.6g}")
    return cost, faults


def _require_known_keys(request):
    unknown = request.keys() - _KEYS - ({"steps"} if "steps" in request else _MOVE_KEYS)
    for step in request.get("steps", ()):
        unknown |= step.keys() - _STEP_KEYS
    if unknown:
        raise ValueError(f"the judge cannot check {', '.join(sorted(unknown))}")


def _cost(cell, curve, times):
    nodes, weights = np.polynomial.legendre.leggauss(10)
    spans = np.diff(times)[:, None]
    at = (times[:-1, None] + spans * (nodes + 1) / 2).ravel()
    states = zip(*(curve(at, order) for order in range(3)), strict=True)
    return (spans * weights / 2).ravel() @ [cell.running_cost(*state) for state in states]


def _end_faults(cell, duration, knots):
    request = cell.request
    misses = {
        "start": knots[0, 0] - request["start"],
        "start_velocity": knots[0, 1] - request.get("start_velocity", 0.0),
        "goal_velocity": knots[-1, 1] - request.get("goal_velocity", 0.0),
        "duration": duration - request.get("duration", duration),
    }
    if "cost" not in request or np.isfinite(cell.stated_limit("jerk")).any():
        misses["start_acceleration"] = knots[0, 2] - request.get("start_acceleration", 0.0)
        misses["goal_acceleration"] = knots[-1, 2]
    return [f"misses {name}" for name, miss in misses.items() if np.max(abs(miss)) > _END_SLACK]


def _step_faults(cell, step, curve, times):
    q, v, a, jerk = (curve(times, order) for order in range(4))
    faults = _keep_faults(cell, step, q, v, a)
    if "limits" not in cell.ignore:
        faults += _limit_faults(cell, q, v, a, jerk)
    if "path" in step:
        faults += path_faults(cell, step, q, v, a)
    if not reaches(cell, q[-1], step["goal"]):
        faults.append("misses its goal")
    resting = v[times >= times[-1] - step.get("wait", 0)]
    if {"stop", "wait", "pick", "place"} & set(step) and abs(resting).max() > EXACT:
        faults.append("does not rest")
    if "collisions" not in cell.ignore:
        travelled = np.r_[0, np.cumsum(abs(np.diff(q, axis=0)).max(axis=1))]
        checked = np.interp(np.arange(0, travelled[-1], _COLLISION_STEP), travelled, times)
        if cell.collides(curve(np.r_[checked, times[-1]])):
            faults.append("collides")
    return faults


def _limit_faults(cell, q, v, a, jerk):
    passive = np.isin(cell.request["joints"], cell.request.get("passive", []))
    torque = abs(np.array([cell.torque(*state) for state in zip(q, v, a, strict=True)]))
    middle, half = (cell.upper + cell.lower) / 2, (cell.upper - cell.lower) / 2
    shares = {
        "position": abs(q - middle)[:, cell.bounded] / half[cell.bounded],
        "velocity": abs(v) / cell.model.velocityLimit[cell.index],
        "acceleration": abs(a) / cell.stated_limit("acceleration"),
        "jerk": abs(jerk) / cell.stated_limit("jerk"),
        "effort": torque[:, ~passive] / cell.model.effortLimit[cell.index[~passive]],
        "passive torque": torque[:, passive] / (_PASSIVE_SHARE * torque[:, ~passive].max()),
    }
    return [
        f"{name} limit +{share.max() - 1:.1e}"
        for name, share in shares.items()
        if not share.max(initial=0) <= 1 + _LIMIT_SLACK
    ]


def _keep_faults(cell, step, q, v, a):
    rules = [item for entry in step.get("keep", ()) for item in entry.items()]
    if "tool_speed" in step:
        rules.append(("tool_speed", step["tool_speed"]))
    return [f"breaks {kind}" for kind, rule in rules if _breaks(cell, kind, rule, q, v, a)]


def _breaks(cell, kind, rule, q, v, a):
    poses = [cell.pose(row, rule["frame"]) for row in q]
    if kind == "inside":
        points = np.array([pose.translation for pose in poses])
        return np.maximum(rule["min"] - points, points - rule["max"]).max() > EXACT
    rates = np.array([cell.rates(*state, rule["frame"]) for state in zip(q, v, a, strict=True)])
    velocity, acceleration = rates[:, 0], rates[:, 1]
    if kind in ("upright", "no_spill"):
        axes = np.array([pose.rotation @ rule.get("axis", [0, 0, 1]) for pose in poses])
        up = (acceleration if kind == "no_spill" else 0) - cell.model.gravity.linear
        return angle(axes, up).max() > allowance(rule, "within")
    limited = {"tool_speed": velocity, "acceleration": acceleration}[kind]
    return np.linalg.norm(limited, axis=1).max() > rule["limit"] * (1 + _LIMIT_SLACK)
