"""`check` follows a job's steps: its loads, scenes and limits change when they end."""

import json
from copy import deepcopy

import numpy as np
import pytest
from refusals import refused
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
    assert check(ROBOT, path, **JOB).safe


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
    assert (fault.kind, fault.excess) == ("goal", pytest.approx(0.05, abs=1e-3))
    job = deepcopy(JOB)
    job["steps"][1]["place"] = job["steps"][2].pop("place")
    assert any(
        f.kind == "rest" and "2 places" in f.message for f in check(ROBOT, path, **job).faults
    )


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


@pytest.mark.parametrize("cost", [None, "time", "torque"])
def test_a_timed_step_that_stands_and_picks_is_still_and_on_time(cost):
    def job(**keys):
        steps = [{"goal": [0.5, 0, 0]}, {"goal": [0.5, 0, 0], "pick": PICK, **keys}]
        return JOB | {"steps": [*steps, {"goal": [0, 0.3, 0]}], "cost": cost}

    motion = plan(ROBOT, **job(duration=2))
    begin, end = (step.end_time for step in motion.steps[:2])
    assert end - begin == pytest.approx(2)
    assert abs(motion.sample(np.linspace(begin, end)).positions - [0.5, 0, 0]).max() < 1e-4
    assert check(ROBOT, motion, **job(duration=2)).safe
    assert check(ROBOT, motion, **job()).safe
    for other in (1, 3):
        assert "duration" in [
            one.kind for one in check(ROBOT, motion, **job(duration=other)).faults
        ]


def test_steps_in_an_array_lose_nothing(folder):
    part = {"link_name": "z_carriage", "object": box("part", (0, 0, 0), (0.1, 0.1, 0.1))}
    steps = np.array([{"goal": [0.5, 0, 0], "pick": part | {"mass": 50}}, {"goal": [0, 0, 0]}])
    with refused("step 1", status=Status.CANNOT_HOLD):
        plan(ROBOT, [0, 0, 0], steps=steps)
    assert check(ROBOT, folder / "plan.json", **JOB | {"steps": np.array(JOB["steps"])}).safe


@pytest.mark.parametrize("rate", [20, 50, 333])
def test_our_own_exports_pass_where_steps_end_between_rows(tmp_path, rate):
    """A shift starts from a region that is passed at speed, and a part is set down on a table."""
    steps = [
        {"goal": {"frame": "z_carriage", "position": [0.5, 0, 0], "tolerance": {"position": 0.02}}},
        {"goal": {"frame": "z_carriage", "by": [0.1, 0.1, 0]}, "path": "line"},
        {"goal": [0.5, 0.3, 0.1]},
        {"goal": [0.5, 0.3, 0], "path": {"type": "joints"}, "place": "part", "wait": 0.2},
        {"goal": [0.5, 0.3, 0.1], "stop": True},
        {"goal": [0.4, 0.3, 0.1], "duration": 0.7},
    ]
    job = {
        "start": [0.3, 0, 0.1],
        "steps": steps,
        "cost": "time",
        "scene": [box("table", (0.45, 0.25, -0.3), (0.55, 0.35, -0.16))],
        "attached": [PICK | {"object": box("part", (-0.03, -0.03, -0.16), (0.03, 0.03, -0.06))}],
        "allowed_contacts": [["part", "table"]],
    }
    each = {"has_acceleration_limits": True, "max_acceleration": 4.0}
    robot = gantry(limits={"joint_limits": dict.fromkeys("xyz", each)})
    with (tmp_path / "motion.csv").open("w") as stream:
        write_samples(plan(robot, **job), rate, stream)
    report = check(robot, tmp_path / "motion.csv", **job)
    assert (report.faults, report.undecided) == ((), ())
