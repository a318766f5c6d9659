"""A line to a position keeps the tool's orientation, whatever is built on that goal."""

import numpy as np
import pinocchio as pin
import pytest
from following import UR_START, ur5
from scenes import primitive

from riem_planner import plan

UR = ur5()
BEGIN = UR.frame_pose(UR_START, "tool0")
SETTINGS = {"ignore": "collisions", "cost": "time"}
LINE = {"type": "line", "frame": "tool0"}
LIFT = {"goal": {"frame": "tool0", "by": [0, 0, 0.1]}}
PICK = {"link_name": "tool0", "object": primitive("part", "sphere", [0.02]), "mass": 1}


def at(*shift):
    return {"frame": "tool0", "position": BEGIN.translation + shift}


def line(goal, **keys):
    return {"goal": goal, "path": LINE, **keys}


def rotations(trajectory, since=0.0):
    postures = trajectory.sample(np.linspace(since, trajectory.duration, 200)).positions
    return np.array([UR.frame_pose(q, "tool0").rotation for q in postures])


def largest_turn(trajectory, since=0.0):
    first, *others = rotations(trajectory, since)
    return max(np.linalg.norm(pin.log3(first.T @ other)) for other in others)


NEAR, FAR = at(0.1, 0.2, 0), at(0.1, 0.3, 0)
TCP = {"tcp": {"parent": "tool0", "position": [0, 0, 0.1], "rpy": [0.3, 0, 0]}}
REQUESTS = {
    "any_of": line({"any_of": [at(3, 0, 0), NEAR]}),
    "all_of": line({"all_of": [NEAR]}),
    "another frame": {"goal": NEAR, "path": LINE | {"frame": "tcp"}, "frames": TCP},
    "a shift": {"steps": [line(NEAR), LIFT | {"path": "line"}]},
    "a pick": {"steps": [line(NEAR), line(FAR, pick=PICK)]},
    "a pick on the spot": {"steps": [line(NEAR), {"goal": NEAR, "pick": PICK}]},
    "a wait after a pick": {"steps": [line(NEAR, pick=PICK), {"goal": NEAR, "wait": 0.1}]},
}


@pytest.mark.parametrize("name", REQUESTS)
def test_the_tool_does_not_turn(name):
    assert largest_turn(plan(UR, UR_START, **REQUESTS[name], **SETTINGS)) <= 1.5e-3


def test_it_keeps_the_orientation_that_a_free_move_leaves():
    trajectory = plan(UR, UR_START, steps=[{"goal": NEAR}, line(FAR, pick=PICK)], **SETTINGS)
    assert largest_turn(trajectory, trajectory.steps[0].end_time) <= 1.5e-3


def test_a_free_spin_keeps_the_tilt():
    path = LINE | {"tolerance": {"spin": "free"}}
    trajectory = plan(UR, UR_START, steps=[line(NEAR, path=path, pick=PICK)], **SETTINGS)
    assert np.linalg.norm(rotations(trajectory)[..., 2] - BEGIN.rotation[:, 2], axis=1).max() < 1e-3
