"""A plan's sensitivities against differences of re-solved problems on the same grid."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from robots import cartesian, joint, link, urdf

from riem_planner import Robot, plan
from riem_planner.planning.formulation import formulate
from riem_planner.request.keywords import make_task
from riem_planner.results.sensitivities import polish
from riem_planner.solver import weak_form

JOINTS = ["waist", "shoulder", "elbow", "wrist"]
MODEL = {
    "mass": 1.4,
    "com": [0.2, 0.03, -0.02],
    "ixx": 0.01,
    "ixz": 0.001,
    "damping": 0.3,
    "friction": 0.2,
    "armature": 0.05,
    "effort": 40.0,
    "velocity": 6.0,
    "lower": -3.0,
}
REQUEST = {
    "start": [0.0, -0.6, 0.5, 0.1],
    "goal": [1.1, 0.1, 0.9, -0.4],
    "start_velocity": [0.2, -0.1, 0.3, 0.0],
    "goal_velocity": [0.1, 0.0, -0.1, 0.0],
    "payload": {"frame": "tool", "mass": 0.8, "com": [0.02, 0.0, 0.04]},
}


def build(model):
    fore = link("fore", model["mass"], model["com"], (model["ixx"], 0.03, 0.03))
    rubbing = f'<dynamics damping="{model["damping"]}" friction="{model["friction"]}"/>'
    limits = {key: model[key] for key in ("effort", "lower")}
    text = urdf(
        link("base"),
        link("turret", 2.0, inertia=(0.05, 0.05, 0.05)),
        link("upper", 2.0, (0.25, 0, 0), (0.005, 0.05, 0.05)),
        link("socket"),
        fore.replace('ixz="0"', f'ixz="{model["ixz"]}"'),
        link("tool", 0.3, (0.05, 0, 0)),
        joint("waist", "base", "turret", axis=(0, 0, 1), velocity=model["velocity"], effort=30),
        joint("shoulder", "turret", "upper", xyz=(0, 0, 0.3), extra=rubbing, **limits),
        joint("elbow", "upper", "socket", xyz=(0.5, 0, 0), effort=20),
        joint("weld", "socket", "fore", "fixed", (0.02, 0.01, 0), (0.4, 0.1, -0.2)),
        joint("wrist", "fore", "tool", xyz=(0.4, 0, 0), axis=(0, 0, 1), effort=5),
    )
    return Robot.from_urdf(text, armature={"shoulder": model["armature"]})


PATHS = {
    ("start", "shoulder"): ("request", "start", 1),
    ("start_velocity", "elbow"): ("request", "start_velocity", 2),
    ("goal", "waist"): ("request", "goal", 0),
    ("goal_velocity", "waist"): ("request", "goal_velocity", 0),
    ("goal_pose", "z"): ("request", "goal", "position", 2),
    ("via_1", "elbow"): ("request", "via", 0, 2),
    ("duration", ""): ("request", "duration"),
    ("payload_mass", "tool"): ("request", "payload", "mass"),
    ("payload_com_z", "tool"): ("request", "payload", "com", 2),
    ("tool_speed_limit", "tool"): ("request", "tool_speed", "limit"),
    ("mass", "fore"): ("model", "mass"),
    ("com_x", "fore"): ("model", "com", 0),
    ("ixx", "fore"): ("model", "ixx"),
    ("ixz", "fore"): ("model", "ixz"),
    ("damping", "shoulder"): ("model", "damping"),
    ("friction", "shoulder"): ("model", "friction"),
    ("armature", "shoulder"): ("model", "armature"),
    ("effort_limit", "shoulder"): ("model", "effort"),
    ("velocity_limit", "waist"): ("model", "velocity"),
    ("lower_limit", "shoulder"): ("model", "lower"),
}
MIXED = {
    "covariant": 0.1,
    "acceleration": 1,
    "kinetic": 2,
    "torque": 0.05,
    "covariant_power": {"weight": 1e-5, "exponent": 2},
    (lambda q, v, u: (u @ v) ** 2): 0.01,
}
CASES = {
    "no limit active": ({}, {"cost": MIXED, "duration": 0.8}, []),
    "limits active": (
        {"effort": 24.0, "velocity": 1.3, "lower": -0.62},
        {"cost": "covariant", "duration": 1.1},
        ["effort_limit", "velocity_limit", "lower_limit"],
    ),
    "minimum time": ({"velocity": 4.0}, {"cost": "time"}, ["effort_limit"]),
    "via point and position goal": (
        {},
        {
            "cost": "acceleration",
            "duration": 1.45,
            "via": [[0.5, -0.2, 1.1, 0.0]],
            "goal": {"frame": "tool", "position": [0.3, 0.6, 0.6]},
            "tool_speed": {"frame": "tool", "limit": 1.0},
        },
        ["tool_speed_limit"],
    ),
}


def resolved(own, data, path, step):
    """The optimal cost on a solution's grid, with one number of the data changed.

    It starts from that solution: where a joint is undecided, other minima lie within 1e-6 of it.
    """
    holder = data = copy.deepcopy(data)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] += step
    task = make_task(build(data["model"]), **data["request"])
    spline, problem = own.spline, own.program.problem
    given = [*task.waypoints[:-1], spline.knots[-1, :, 0] if problem.goals else task.waypoints[-1]]
    changed = formulate(task, np.array(given), task.objective, task.duration)
    seed = spline.retimed(task.duration or spline.duration)
    changed, schedule = replace(changed, smoothing=problem.smoothing), own.solver.schedule
    schedule = replace(schedule, barrier=schedule.final_barrier)
    solution = weak_form.solve(changed, seed, schedule, lambda *_: None, own.solver.duals)
    assert solution.converged
    return solution.cost


@pytest.mark.parametrize("case", CASES)
def test_sensitivities_match_differences_on_the_same_grid(case):
    model, request, active = CASES[case]
    data = {"model": MODEL | model, "request": REQUEST | request}
    trajectory = plan(build(data["model"]), **data["request"])
    found = {item[:2]: item for item in trajectory.sensitivities()}
    limits = {name for name, subject in found if name.endswith("_limit")}
    assert limits >= set(active) and bool(limits) == bool(active)
    checked = PATHS.keys() & found.keys()
    assert len(checked) >= 13 + len(active)
    own = polish(trajectory._memory.problem, trajectory._spline)
    for key in sorted(checked):
        step = 1e-4
        above, below = (resolved(own, data, PATHS[key], s) for s in (step, -step))
        expected = pytest.approx((above - below) / (2 * step), rel=1e-3, abs=2e-6 * trajectory.cost)
        assert found[key].derivative == expected, key


def test_closed_forms_of_a_slide_lie_within_the_estimated_error():
    """T = 2 √(m d / F)."""
    cart = Robot.from_urdf(cartesian([2.0], effort=8.0, velocity=50.0))
    trajectory = plan(cart, [-1], [2], cost="time")
    found, time = {item[:2]: item for item in trajectory.sensitivities()}, np.sqrt(3)
    exact = {("goal", "x"): 1 / 3, ("mass", "x_carriage"): 1 / 2, ("effort_limit", "x"): -1 / 8}
    for key, share in exact.items():
        assert 0 < found[key].error < 1e-2 * abs(share)
        assert abs(found[key].derivative - time / 2 * share) < 3 * found[key].error + 2e-4 * abs(
            share
        )
    assert "10% more x torque saves 87 ms" in trajectory.advice()


def test_advice_on_effort_is_in_percent():
    """J = 6 m d² / T³."""
    advice = plan(
        Robot.from_urdf(cartesian([2.0])), [0], [1], duration=2, cost="acceleration"
    ).advice()
    assert advice == [
        "10% more time saves 30% of the cost",
        "10% more mass in x_carriage adds 10% of the cost",
    ]
