"""A job as one goal: its picks, places and waits, and the ways in which it ends early."""

import json
import time

import numpy as np
import pytest
from mock_rig import LOW, URDF, mock_rig
from rclpy.action import ActionClient
from ros_client import Result, box

from riem_planner import PlannerError, Robot
from riem_planner.ros.client import Client
from riem_planner_interfaces.action import RunJob
from riem_planner_interfaces.srv import ConfirmGrip

ROBOT = Robot.from_urdf(URDF)
TAKE, LEAVE, AWAY = [-0.6, 0.0], [0.6, 0.0], [0.2, 0.8]
BEYOND = np.array([0.1, 0, 0])
"""Where the part is in the tool's frame: further out than the arm itself reaches."""
PICK = {"link_name": "tool", "object": {"id": "part"}, "mass": 0.2}
STEPS = [
    {"goal": [-0.8, 0.2]},
    {"goal": TAKE, "pick": PICK},
    {"goal": LEAVE, "place": "part", "wait": 0.5},
    {"goal": AWAY},
]


def at(q):
    return ROBOT.frame_pose(q, "tool").act(BEYOND).tolist()


PART = box("part", at(TAKE), (0.06, 0.06, 0.06))


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with mock_rig(tmp_path_factory.mktemp("rig")) as rig:
        node = rig.nodes.node
        rig.jobs = ActionClient(node, RunJob, "riem_planner/run_job")
        rig.grips = node.create_client(ConfirmGrip, "riem_planner/confirm_grip")
        rig.nodes.wait(lambda: rig.jobs.server_is_ready() and rig.grips.service_is_ready(), "jobs")
        yield rig


@pytest.fixture
def rig(nodes):
    kept = nodes.change()
    nodes.change(remove=[*kept.objects, *kept.attached])
    nodes.place()
    nodes.change(scene=[PART])
    nodes.heard = []
    return nodes


def answer(rig, future):
    rig.nodes.wait(future.done, "an answer")
    return future.result()


def begin(rig, options=None, **fields):
    goal = RunJob.Goal(options=json.dumps(options or {"steps": STEPS}), **fields)
    return answer(rig, rig.jobs.send_goal_async(goal, lambda m: rig.heard.append(m.feedback)))


def end(rig, handle):
    result = answer(rig, handle.get_result_async()).result
    rig.catch_up()
    return result


def until(rig, phase, step):
    rig.nodes.wait(lambda: any((f.phase, f.step) == (phase, step) for f in rig.heard), phase)
    rig.catch_up()


def confirm(rig, step, **fields):
    return answer(rig, rig.grips.call_async(ConfirmGrip.Request(step=step, **fields))).status


def test_a_job_waits_for_the_gripper_and_keeps_the_scene_up_to_date(rig):
    handle = begin(rig, wait_for_gripper=True)
    until(rig, "gripping", 2)
    assert (rig.heard[-1].pick, rig.heard[-1].place) == ("part", "")
    rig.simulate(0.3)
    assert rig.position == pytest.approx(TAKE, abs=0.01) and not rig.change().attached
    assert rig.ask(LOW, execute=True).status == Result.BUSY
    assert (confirm(rig, 3), confirm(rig, 2)) == (Result.INVALID_INPUT, Result.OK)
    until(rig, "gripping", 3)
    assert rig.position == pytest.approx(LEAVE, abs=0.01) and rig.change().attached == ["part"]
    assert (rig.heard[-1].pick, rig.heard[-1].place) == ("", "part")
    confirm(rig, 3)
    result = end(rig, handle)
    assert (result.status, result.steps_done, len(result.end_times)) == (Result.OK, 4, 4)
    assert rig.position == pytest.approx(AWAY, abs=0.01)
    rod = {"link_name": "tool", "object": box("rod", BEYOND.tolist(), (0.02, 0.02, 0.02))}
    options = json.dumps({"attached": [rod]})
    assert rig.call(LEAVE, options=options).status == Result.GOAL_IN_COLLISION
    assert rig.call(TAKE, options=options).status != Result.GOAL_IN_COLLISION


def test_without_that_it_tells_of_each_grip_and_stays_for_the_wait(rig):
    assert end(rig, begin(rig)).status == Result.OK
    told = {(one.step, one.place, one.pick) for one in rig.heard if one.phase == "gripping"}
    assert told == {(2, "", "part"), (3, "part", "")}
    times, q = rig.commands()
    assert np.ptp(times[abs(q - LEAVE).max(axis=1) < 1e-7]) >= 0.49


def test_an_obstacle_that_only_the_load_would_hit_stops_the_job(rig):
    handle = begin(rig)
    until(rig, "executing", 3)
    rig.change(scene=[box("post", at([0.45, 0]), (0.1, 0.1, 0.1))])
    result = end(rig, handle)
    assert (result.status, result.steps_done) == (Result.COLLISION, 2), result.message
    assert "'part'" in result.message and "step 3" in result.message
    assert rig.position[0] < 0.35 and rig.change().attached == ["part"]


def test_a_cancel_brakes_and_leaves_the_load_in_the_hand(rig):
    handle = begin(rig)
    until(rig, "executing", 3)
    handle.cancel_goal_async()
    result = end(rig, handle)
    assert (result.status, result.steps_done) == (Result.CANCELLED, 2)
    rig.assert_rests()
    assert rig.position[0] < 0.5 and rig.change().attached == ["part"]


@pytest.mark.parametrize("how", ["failed", "silent", "cancelled"])
def test_a_pick_that_goes_wrong_ends_the_job_where_it_is(rig, how):
    handle = begin(rig, wait_for_gripper=True, gripper_timeout=0.3 if how == "silent" else 0.0)
    until(rig, "gripping", 2)
    if how == "failed":
        confirm(rig, 2, failed=True)
    if how == "cancelled":
        handle.cancel_goal_async()
    result = end(rig, handle)
    status = Result.CANCELLED if how == "cancelled" else RunJob.Result.GRIPPER_FAILED
    assert (result.status, result.steps_done) == (status, 1)
    assert rig.position == pytest.approx(TAKE, abs=0.01) and not rig.change().attached
    assert confirm(rig, 2) == Result.INVALID_INPUT


def test_a_part_that_is_gripped_is_carried_although_a_camera_has_lost_it(rig):
    handle = begin(rig, wait_for_gripper=True)
    until(rig, "gripping", 2)
    assert end(rig, begin(rig)).status == Result.BUSY
    rig.change(remove=["part"])
    confirm(rig, 2)
    result = end(rig, handle)
    assert (result.status, result.steps_done) == (Result.INVALID_INPUT, 2)
    assert rig.position == pytest.approx(TAKE, abs=0.01) and rig.change().attached == ["part"]


def test_a_cancel_in_the_wait_after_a_pick_counts_that_pick(rig):
    """The first step stands still, and the job has a frame and objects of its own."""
    rig.change(remove=["part"])
    frames = {"cup": {"parent": "tool", "position": [0.1, 0, 0]}}
    frames["bench"] = {"parent": "base", "position": at(LOW)}
    part = box("part", (0, 0, 0), (0.06, 0.06, 0.06)) | {"header": {"frame_id": "bench"}}
    tag = {"link_name": "cup", "object": box("tag", (0, 0.1, 0), (0.01, 0.01, 0.01)), "mass": 0}
    steps = [{"goal": {"frame": "cup", "by": [0, 0, 0]}, "pick": PICK | {"link_name": "cup"}}]
    steps[0]["wait"] = 60
    options = {"frames": frames, "scene": [part], "attached": [tag], "steps": steps}
    handle = begin(rig, options | {"payload": {"frame": "cup", "mass": 0.1}})
    until(rig, "dwelling", 1)
    handle.cancel_goal_async()
    result = end(rig, handle)
    assert (result.status, result.steps_done) == (Result.CANCELLED, 1), result.message
    assert rig.change().attached == ["part", "tag"]
    for height, status in ((0.05, Result.OK), (0.03, Result.GOAL_IN_COLLISION)):
        post = box("post", np.add(at(TAKE), (0, -height, 0)).tolist(), (0.02, 0.02, 0.02))
        assert rig.call(TAKE, options=json.dumps({"scene": [post]})).status == status


@pytest.mark.parametrize(("action", "beside"), [("job", -0.7), ("job", 0.45), ("move", 0.45)])
def test_a_new_obstacle_is_held_to_the_clearance_of_the_step_that_passes_it(rig, action, beside):
    rig.change(remove=["part"])
    options = {"steps": [{"goal": [0, 0]}, {"goal": LEAVE, "clearance": 0.1}]}
    options["velocity_scaling"] = 0.5
    if action == "job":
        handle = begin(rig, options)
    else:
        handle = rig.send(execute=True, options=json.dumps(options))
    rig.nodes.wait(lambda: rig.position[0] > LOW[0] + 0.001, "the motion")
    rig.change(scene=[box("post", at([beside, 0]), (0.02, 0.02, 0.02))])
    result = end(rig, handle)
    assert result.status == (Result.COLLISION if beside > 0 else Result.OK), result.message


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"goal": TAKE}, "needs 'steps'"),
        ({"steps": STEPS, "scene": [{"id": "ghost"}]}, "'ghost' has no 'primitives'"),
        ({"steps": [{"goal": TAKE, "clearance": -1}]}, "step 1: clearance"),
        ({"steps": [*STEPS, {"goal": [0, 3]}], "scene": [box("far", (3, 3, 3))]}, "step 5"),
    ],
)
def test_a_job_that_cannot_be_done_whole_moves_nothing(rig, options, words):
    result = end(rig, begin(rig, options))
    assert result.status != Result.OK and words in result.message
    assert rig.position == pytest.approx(LOW, abs=1e-3) and rig.change().objects == ["part"]


def test_the_python_client_works_the_gripper(rig):
    calls = []
    rig.change(remove=["part"])
    with Client("/mock/riem_planner") as planner:
        result = planner.run_job(STEPS, lambda *ids: calls.append(ids), scene=[PART])
        assert (result.steps_done, calls) == (4, [("", "part"), ("part", "")])
        again = [{"goal": LEAVE, "pick": PICK}]
        with pytest.raises(PlannerError, match="gripper_timeout") as failure:
            planner.run_job(again, lambda *_: time.sleep(0.3), gripper_timeout=0.1)
        assert failure.value.result.steps_done == 0
        with pytest.raises(ZeroDivisionError):
            planner.run_job(again, lambda *_: 1 / 0)
        assert planner.run_job(again, lambda *_: None).steps_done == 1
