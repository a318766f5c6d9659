"""`check` follows a job's steps: its loads, scenes and limits change when they end."""

import json
from copy import deepcopy

import numpy as np
import pytest
from refusals import refused, warned
from scenes import box, gantry

from riem_planner import Status, Trajectory, check, plan
from riem_planner.results.export import write_samples

ROBOT = gantry()
PICK = {"link_name": "z_carriage", "object": {"id": "part"}, "mass": 4}
JOB = {
    "start": [0, 0, 0],
    "cost": "time",
    "scene": [box("part", (0.45, -0.05, -0.16), (0.55, 0.05, -0.06))],
    "steps": [
        {"goal": [0.5, 0, 0], "pick": PICK, "wait": 0.1},
        {"goal": [0.5, 0.3, 0]},
        {"goal": [0.5, 0.6, 0], "place": "part", "velocity_scaling": 0.5},
        {"goal": [0, 0.6, 0]},
    ],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, motion = tmp_path_factory.mktemp("job"), plan(ROBOT, **JOB)
    (folder / "plan.json").write_text(json.dumps(motion.to_dict()))
    assert Trajectory.load(folder / "plan.json").steps == motion.steps
    with (folder / "motion.csv").open("w") as stream:
        write_samples(motion, 250, stream)
    return folder


@pytest.fixture(params=["plan.json", "motion.csv"])
def path(folder, request):
    return folder / request.param


def faults(path, step, **changes):
    job = deepcopy(JOB)
    job["steps"][step - 1] |= changes
    return check(ROBOT, path, **job).faults


def test_our_own_job_passes(path):
    report = check(ROBOT, path, **JOB)
    assert report.faults == ()
    assert not warned(report.warnings, "trajectory")
    assert warned(report.unchecked, "'wait'")


def test_each_step_has_its_own_limits_and_load(path, folder):
    ends = [step.end_time for step in Trajectory.load(folder / "plan.json").steps]
    (fault,) = faults(path, 3, velocity_scaling=0.4)
    assert (fault.kind, fault.excess) == ("velocity", pytest.approx(0.1, abs=2e-3))
    assert ends[1] <= fault.time <= ends[2]
    heavy = faults(path, 1, pick=PICK | {"mass": 30})
    (lift,) = (fault for fault in heavy if fault.subjects == ("z",))
    assert lift.excess >= 31 * 9.81 - 200 - 1
    assert all(ends[0] <= fault.time <= ends[2] for fault in heavy)


def test_only_a_carried_part_meets_a_low_post(path):
    post = box("post", (0.4, 0.28, -0.5), (0.6, 0.32, -0.14))
    (fault,) = check(ROBOT, path, **JOB | {"scene": [*JOB["scene"], post]}).faults
    assert fault.subjects == ("part", "post")


def test_a_pick_or_place_has_to_be_at_rest_at_its_goal(path):
    (fault,) = faults(path, 3, goal=[0.5, 0.65, 0])
    assert (fault.kind, fault.excess) == ("step", pytest.approx(0.05, abs=1e-3))
    job = deepcopy(JOB)
    job["steps"][1]["place"] = job["steps"][2].pop("place")
    assert any("while a joint moves" in f.message for f in check(ROBOT, path, **job).faults)


def test_the_ends_of_the_steps_have_to_be_known(folder, tmp_path):
    rows = np.loadtxt(folder / "motion.csv", delimiter=",", skiprows=1)
    np.savetxt(tmp_path / "bare.csv", rows[:, :4], header="t x y z")
    with refused("4 steps", "column 'step'"):
        check(ROBOT, tmp_path / "bare.csv", **JOB)
    with refused("3 steps", "has 4"):
        check(ROBOT, folder / "plan.json", **JOB | {"steps": JOB["steps"][:3]})


def test_the_last_step_holds_what_it_picks_within_its_own_limits():
    steps = [{"goal": [0.2, 0, 0], "effort_scaling": 1}, {"goal": [0.5, 0, 0], "pick": PICK}]
    job = JOB | {"steps": steps, "effort_scaling": 0.5}
    motion = plan(ROBOT, **job)
    steps[1]["pick"] = PICK | {"mass": 12}
    with refused("step 2", "100 N", status=Status.CANNOT_HOLD):
        plan(ROBOT, **job)
    (fault,) = check(ROBOT, motion, **job).faults
    assert (fault.kind, fault.excess) == ("effort", pytest.approx(13 * 9.81 - 100))


def test_steps_in_an_array_lose_nothing(folder):
    part = {"link_name": "z_carriage", "object": box("part", (0, 0, 0), (0.1, 0.1, 0.1))}
    steps = np.array([{"goal": [0.5, 0, 0], "pick": part | {"mass": 50}}, {"goal": [0, 0, 0]}])
    with refused("step 1", status=Status.CANNOT_HOLD):
        plan(ROBOT, [0, 0, 0], steps=steps)
    report = check(ROBOT, folder / "plan.json", **JOB | {"steps": np.array(JOB["steps"])})
    assert warned(report.unchecked, "'wait'")


def test_a_step_between_two_points_is_owned_up_to(tmp_path):
    rows = [[0.05 * row, 0, 0, 0, 1 if row < 5 else 3] for row in range(10)]
    np.savetxt(tmp_path / "still.csv", rows, header="t x y z step")
    frames = {"tcp": {"parent": "z_carriage"}}
    report = check(ROBOT, tmp_path / "still.csv", steps=[{"goal": [0, 0, 0]}] * 3, frames=frames)
    assert warned(report.unchecked, "step 2", "too few points")
    assert not any(warned(report.unchecked, word) for word in ("step 1", "step 3", "'frames'"))
