"""Whether plans are ever worse than the obvious: python benchmarks/laws.py [COUNT] [FIRST_SEED]

Each law takes a request of `random_requests.draw`, with whatever obstacles, loads and limits that
has. It gives the cost of a plan as a multiple of the cost of an obvious alternative, or None if
the request has no such alternative. A refusal counts as an infinite cost.
"""

import argparse
import math

import numpy as np
import pinocchio as pin
from arms import ALL_ARMS
from random_requests import draw

from riem_planner import PlannerError, plan
from riem_planner.request.keywords import make_task

ALLOWED = 1.05
TIME_BUDGET = 20
MOVING_START = ("start_velocity", "start_acceleration")


def cost(robot, request):
    try:
        return plan(robot, **request, time_budget=TIME_BUDGET).cost
    except PlannerError:
        return math.inf


def ratio(planned, obvious):
    return planned / obvious if 0 < obvious < math.inf else None


def without(request, *keys):
    return {key: value for key, value in request.items() if key not in keys}


def as_joints(case):
    """The request with the witness's postures as its waypoints, and a cost that can be compared."""
    _, *via, goal = case.witness.waypoints.tolist()
    request = case.request | {"via": via, "goal": goal}
    if request.get("cost") in ("acceleration", "covariant", "torque", "jerk"):
        request.setdefault("duration", float(case.witness.times[-1]))
    return request


def pose_against_joints(case):
    """A pose is no worse than a joint solution of it."""
    robot, tool, joints = case.robot, ALL_ARMS[case.arm].tool, as_joints(case)

    def pose(position):
        placed = pin.SE3ToXYZQUAT(robot.frame_pose(position, tool)).tolist()
        return {"frame": tool, "position": placed[:3], "orientation": placed[3:]}

    poses = joints | {"via": list(map(pose, joints["via"])), "goal": pose(joints["goal"])}
    return ratio(cost(robot, poses), cost(robot, joints))


def time_against_default(case):
    """`time` is no slower than the default motion."""
    request = without(case.request, "cost", "duration")
    try:
        default = plan(case.robot, **request, time_budget=TIME_BUDGET)
    except PlannerError:
        return None
    return ratio(cost(case.robot, request | {"cost": "time"}), default.duration)


def longer_against_waiting(case):
    """From rest, a longer duration is no worse than waiting first."""
    short = without(as_joints(case), *MOVING_START) | {"duration": float(case.witness.times[-1])}
    if short.get("cost") not in ("acceleration", "covariant", "jerk"):
        short["cost"] = "torque"
    wait = min(short["duration"], 3.0) * (0.3, 1.0, 3.0)[round(1e3 * short["duration"]) % 3]
    loaded = make_task(case.robot, **short).robot
    gravity, mass = loaded.gravity_torque(short["start"]), loaded.mass_matrix(short["start"])
    rates = {"torque": gravity @ gravity, "covariant": gravity @ np.linalg.solve(mass, gravity)}
    waiting = cost(case.robot, short) + wait * rates.get(short["cost"], 0.0) / 2
    return ratio(cost(case.robot, short | {"duration": short["duration"] + wait}), waiting)


def whole_against_halves(case):
    """What can be planned in two halves can be planned whole, at no more than their cost."""
    whole = as_joints(case)
    if not whole["via"]:
        return None
    split = len(whole["via"]) // 2
    before, middle, after = whole["via"][:split], whole["via"][split], whole["via"][split + 1 :]
    first = whole | {"via": before, "goal": middle}
    second = without(whole, *MOVING_START) | {"start": middle, "via": after}
    if "duration" in whole:
        whole = whole | {"duration": 2 * whole["duration"]}
    return ratio(cost(case.robot, whole), cost(case.robot, first) + cost(case.robot, second))


LAWS = [pose_against_joints, time_against_default, longer_against_waiting, whole_against_halves]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("count", type=int, nargs="?", default=200)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("--law", type=int, choices=range(1, 5), help="try this law alone")
    arguments = parser.parse_args()
    ratios = {law: [] for law in (LAWS[arguments.law - 1 :][:1] if arguments.law else LAWS)}
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
        case = draw(seed)
        for law, found in ratios.items():
            if (value := law(case)) is not None:
                found.append(value)
                if value > ALLOWED:
                    features = ", ".join([case.arm, str(case.request.get("cost")), *case.features])
                    print(f"seed {seed} ({features}): {law.__name__} {value:.3f}", flush=True)
    print("\n| Law | Requests | Within 5% | Worst |\n| --- | --- | --- | --- |")
    for law, found in ratios.items():
        kept = sum(value <= ALLOWED for value in found)
        print(f"| {law.__doc__} | {len(found)} | {kept} | {max(found, default=math.nan):.2f} |")


if __name__ == "__main__":
    main()
