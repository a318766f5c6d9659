"""`check`, for a robot with joints that have no motor."""

import numpy as np
import pytest
from swinging import CRANE, crane

from riem_planner import Robot, check, plan
from riem_planner.results.export import write_samples

ROBOT = crane()
DRIVEN = Robot.from_urdf(CRANE.replace('effort="0"', 'effort="1000"'))
ENDS = {"start": [0, 0], "goal": [5, 0]}


def forms(trajectory, folder):
    """The plan, its set points, and those with positions alone."""
    with (folder / "all.csv").open("w") as stream:
        write_samples(trajectory, 250, stream)
    lines = (folder / "all.csv").read_text().splitlines()
    (folder / "bare.csv").write_text("\n".join(",".join(one.split(",")[:3]) for one in lines))
    return trajectory, folder / "all.csv", folder / "bare.csv"


@pytest.mark.parametrize("keys", [{}, {"duration": 6, "cost": "torque"}, {"cost": "time"}])
def test_its_own_plans_pass(tmp_path, keys):
    for form in forms(plan(ROBOT, **ENDS, **keys), tmp_path)[
        : 2 if keys.get("cost") == "time" else 3
    ]:
        report = check(ROBOT, form, **ENDS)
        assert report.safe, report


@pytest.mark.parametrize("ignore", [[], ["limits"]])
def test_a_plan_for_a_motor_on_the_rope_fails(tmp_path, ignore):
    trajectory = plan(DRIVEN, **ENDS, duration=8)
    peak = abs(trajectory.sample(np.linspace(0, 8, 999)).effort[:, 1]).max()
    for form in forms(trajectory, tmp_path):
        (fault,) = check(ROBOT, form, ignore=ignore).faults
        assert (fault.kind, fault.subjects) == ("passive_torque", ("sway",))
        assert fault.excess == pytest.approx(peak, rel=0.03)


def test_another_load_makes_the_same_motion_impossible():
    lower = {"frame": "load", "mass": 30, "com": [0, 0, -1]}
    report = check(ROBOT, plan(ROBOT, **ENDS, duration=8), payload=lower)
    assert [fault.kind for fault in report.faults] == ["passive_torque"]


def test_an_end_at_the_top_of_a_swing_is_no_rest():
    trajectory = plan(ROBOT, [0, 0], [5, 0.1], goal_velocity=[1e-9, 0])
    (fault,) = check(ROBOT, trajectory).faults
    assert fault.kind == "equilibrium" and "'sway'" in fault.message
