"""Rests, waits and changes of load, for robots with joints that have no motor."""

import numpy as np
import pytest
from refusals import refused
from scenes import box
from scipy.integrate import solve_ivp
from swinging import CRANE, ball_and_beam, crane

from riem_planner import Robot, check, plan
from riem_planner.control.passive_tracking import PassiveTracker
from riem_planner.control.reference import Reference
from riem_planner.errors import Status
from riem_planner.verification.verdict import verify

ROBOT = crane()


@pytest.mark.parametrize(
    ("sway", "speed", "goal", "end"),
    [
        (1e-3, 0, [0, 1e-3], [0, 1e-3]),
        (1e-3, 0, {"frame": "load", "by": [0, 0, 0]}, [0, 1e-3]),
        (5e-3, 0, ["free", "free"], [0, 0]),
        (5e-3, 0, [0, "free"], [0, 0]),
        (0, 0.1, [0.01, "free"], [0.01, 0]),
    ],
)
def test_a_crane_that_is_not_quite_still_can_stay_in_place(sway, speed, goal, end):
    trajectory = plan(ROBOT, [0, sway], goal, start_velocity=[0, speed])

    def rate(t, state):
        q, v = state[:2], state[2:]
        net = [trajectory.sample(t).effort[0], 0] - ROBOT.inverse_dynamics(q, v, 0 * v)
        return np.r_[v, np.linalg.solve(ROBOT.mass_matrix(q), net)]

    found = solve_ivp(rate, (0, trajectory.duration), [0, sway, 0, speed], rtol=1e-7, atol=1e-9)
    assert found.y[:, -1] == pytest.approx([*end, 0, 0], abs=1e-5)


def test_a_ball_cannot_rest_on_a_beam_that_is_nearly_level():
    robot = ball_and_beam()
    assert check(robot, plan(robot, [1e-3, 0], [0, 0.3])).safe
    with refused("the goal is no equilibrium", "'roll'", status=Status.CANNOT_HOLD):
        plan(robot, [0, 0], [1e-3, 0.3])
    rolling = plan(robot, [0, 0], [1e-3, 0.3], goal_velocity=[1e-12, 0])
    assert [fault.kind for fault in check(robot, rolling).faults] == ["equilibrium"]


def test_a_long_wait_leaves_the_tolerance_as_it_is():
    def steps(wait):
        return [{"goal": [1, 0], "wait": wait}, {"goal": [2, 0]}]

    short, long = (plan(ROBOT, [0, 0], steps=steps(wait)) for wait in (1, 3000))
    tolerance = long.certificate["passive_tolerance"]
    assert tolerance == pytest.approx(short.certificate["passive_tolerance"])
    assert long.certificate["passive_torque"]["sway"] < tolerance["sway"]
    assert check(ROBOT, long, start=[0, 0], steps=steps(3000)).safe


def test_a_heavy_load_hides_no_torque_on_the_empty_hook():
    text = CRANE.replace('"100"', '"1"').replace('effort="200"', 'effort="5000"')
    robot, other = (
        Robot.from_urdf(text.replace('iyy="1"', f'iyy="{inertia}"'), passive=["sway"])
        for inertia in (1, 1.1)
    )
    pick = {"link_name": "load", "object": {"id": "crate"}, "mass": 2000}
    job = {
        "start": [0, 0],
        "steps": [{"goal": [3, 0], "pick": pick}, {"goal": [6, 0]}],
        "scene": [box("crate", (2.9, -0.1, 0.5), (3.1, 0.1, 0.8))],
    }
    right, wrong = plan(robot, **job), plan(other, **job)
    assert check(robot, right, **job).safe
    assert [fault.kind for fault in check(robot, wrong, **job).faults] == ["passive_torque"]
    verdict = verify(right._task, wrong._spline, None, lambda: None)
    assert "passive joint 'sway'" in verdict.describe(right._task) and verdict.step == 0


def test_a_start_in_mid_swing_does_not_excuse_a_motor_on_the_rope():
    driven = Robot.from_urdf(CRANE.replace('effort="0"', 'effort="1000"'))
    plans = (
        plan(robot, [0, 0.1], [2, 0], start_velocity=[0.5, 0], duration=5)
        for robot in (ROBOT, driven)
    )
    right, wrong = (Reference(one.times, *one.sample(one.times)[:3]) for one in plans)
    tracker = PassiveTracker(ROBOT, 500)
    tracker.command(0.0, np.zeros(2), np.zeros(2))
    tracker.check(right)
    with refused("needs a motor", "'sway'"):
        tracker.check(wrong)
