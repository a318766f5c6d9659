"""Requests as people type them."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from refusals import refused, warned
from robots import joint, link, two_link, urdf

from riem_planner.collision.scene import Scene
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot
from riem_planner.request.keys import PLAN_KEYWORDS
from riem_planner.request.keywords import make_task
from riem_planner.signals.measured import Measurements

SRDF = urdf(
    '<group_state name="folded" group="arm"><joint name="elbow" value="2"/>'
    '<joint name="shoulder" value="0.5"/><joint name="finger" value="0.04"/></group_state>',
    '<group_state name="bent" group="lower"><joint name="elbow" value="1"/></group_state>',
    '<group_state name="home" group="a"><joint name="elbow" value="1"/></group_state>',
    '<group_state name="home" group="b"><joint name="elbow" value="2"/></group_state>',
)
URDF = two_link(
    link("table"),
    joint("stand", "base", "table", "fixed", (1, 0, 0), (0, 0, np.pi / 2)),
    link("jaw", 0.1),
    joint("finger", "tool", "jaw", "prismatic"),
    elbow={"extra": '<dynamics damping="0.5"/>'},
)
ROBOT = Robot.from_urdf(URDF, srdf=SRDF, joints=["shoulder", "elbow"])
POSE = {"frame": "tool", "position": [0.5, 0, 0.2]}


def task(start=(0.1, 0.2), goal=(1, 2), **keywords):
    return make_task(ROBOT, start, goal, **keywords)


def test_defaults():
    made = task(duration=None, cost=None, id="a", notes={"any": "thing"}, scene=[])
    assert (made.robot, made.limits) == (ROBOT, ROBOT.limits)
    assert made.start_velocity.tolist() == made.goal_velocity.tolist() == [0, 0]
    assert made.start_acceleration is made.duration is made.objective is None
    assert made.check_limits and made.check_collisions and made.shortest_way
    assert made.warnings == () and len(made.phases) == 1


@pytest.mark.parametrize(
    "goal",
    [
        [0.5, 2],
        (0.5, 2.0),
        np.array([0.5, 2], np.float32),
        [np.float64(0.5), np.int64(2)],
        ["5e-1", " 2 "],
        [f"{np.degrees(0.5)} deg", "2rad"],
        {"elbow": 2, "shoulder": 0.5},
        {"elbow": 2, "shoulder": 0.5, "finger": 0},
        "folded",
    ],
    ids=str,
)
def test_forms_of_joint_positions(goal):
    made = task(start=goal, goal=goal, via=[goal])
    assert_allclose(made.waypoints, [[0.5, 2]] * 3)
    assert made.goal.positions.dtype == np.float64


def test_the_callers_arrays_are_copied():
    start = np.zeros(2)
    assert not np.shares_memory(task(start).start, start)


def test_degrees_apply_to_angles_alone():
    robot = Robot.from_urdf(URDF, srdf=SRDF)
    start = [90.0, "1 rad", 0.02]
    made = make_task(robot, start, "folded", start_velocity=start, units="degrees")
    assert_allclose([made.start, made.start_velocity], [[np.pi / 2, 1, 0.02]] * 2)
    assert_allclose(made.goal.positions, [0.5, 2, 0.04])
    with refused("finger", "prismatic"):
        make_task(robot, [0, 0, "1 deg"], "folded")


def test_named_states_that_cover_other_joints_say_so():
    made = task(goal="bent", via=["folded"])
    assert made.goal.positions.tolist() == [0.1, 1]
    assert warned(made.warnings, "bent", "shoulder")
    assert warned(made.warnings, "folded", "finger")


def test_free_ends():
    made = task(goal=["free", 1], goal_velocity="free", start_velocity={"elbow": 3})
    assert_array_equal(made.goal.positions, [np.nan, 1])
    assert np.isnan(made.goal_velocity).all()
    assert made.start_velocity.tolist() == [0, 3]


def test_poses_are_put_in_the_root_frame():
    about_x = {"x": 0.707, "y": 0, "z": 0, "w": 0.707}
    made = task(goal=POSE | {"orientation": about_x, "relative_to": "table"}, via=[POSE])
    assert_allclose(made.goal.position, [1, 0.5, 0.2])
    assert_allclose(made.goal.rotation, [[0, 0, 1], [1, 0, 0], [0, 1, 0]], atol=1e-15)
    assert (made.phases[0].goal.frame, made.phases[0].goal.rotation) == ("tool", None)


def test_costs():
    def own(q, v, u):
        return u[0] ** 4

    weights = {
        "time": "1e3",
        "torque": {"elbow": 2, "shoulder": 0},
        "jerk": 3,
        "kinetic": 0,
        own: 4,
    }
    objective = task(cost=weights | {"covariant_power": {"exponent": 2}}).objective
    time, torque, jerk, users, power = objective.costs
    assert (time.weight, objective.time, power.weight, power.exponent) == (1000, 1000, 1, 2)
    assert (torque.weight.tolist(), jerk.weight.tolist()) == ([0, 2], [3, 3])
    assert (users.weight, users.function) == (4, own)
    for cost in (own, "covariant"):
        assert [one.weight for one in task(cost=cost).objective.costs] == [1]


def test_a_terminal_cost_is_half_the_weighted_squares():
    terminal = {"position": {"target": [1, 2], "weight": [4, 6]}, "velocity": {"weight": 10}}
    phi = task(goal="free", cost="torque", terminal_cost=terminal).objective.terminal
    final = Measurements(ROBOT, np.array([[2.0, 4]]), np.array([[1.0, 0]]))
    assert final.evaluate(phi) == [2 + 12 + 5]


def test_scaling_payload_and_ignoring():
    made = task(velocity_scaling=0.5, jerk_scaling=0.5, payload={"frame": "tool", "mass": 1})
    assert made.limits.velocity.tolist() == [1.5, 2.5]
    assert warned(made.warnings, "jerk_scaling", "no effect")
    assert_allclose(made.robot.gravity_torque([0, 0]) - ROBOT.gravity_torque([0, 0]), [9.81, 3.924])
    ball = {"id": "ball", "primitives": [{"type": "sphere", "dimensions": [0.1]}]}
    made = task(ignore=["limits", "friction", "collisions"], scene=[ball], clearance=0.1)
    assert made.scene == Scene()
    assert not (made.check_limits or made.check_collisions or made.robot.damping.any())
    assert all(np.isinf(values).all() for values in vars(made.limits).values())
    assert not task(ignore="limits").check_limits


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"duraton": 1}, ["duraton", "Did you mean 'duration'"]),
        ({"limits": "a.yaml"}, ["Robot.from_urdf"]),
        ({"goal": None}, ["needs 'goal'"]),
        ({"goal": [1]}, ["1 values", "shoulder, elbow"]),
        ({"goal": 1.0}, ["list"]),
        ({"goal": {0.0, 1.0}}, ["list"]),
        ({"goal": [1.0, np.nan]}, ["elbow", "finite"]),
        ({"goal": [1.0, np.inf]}, ["elbow", "finite"]),
        ({"goal": [1.0, 10**5000]}, ["elbow", "finite"]),
        ({"goal": [1.0, True]}, ["elbow", "True"]),
        ({"goal": np.array([True, False])}, ["shoulder", "True"]),
        ({"goal": [1.0, "1,5"]}, ["'1,5'", "decimal point"]),
        ({"goal": [1.0, 1j]}, ["elbow"]),
        ({"goal": np.zeros((2, 2))}, ["shoulder"]),
        ({"goal": {"shoulder": 1}}, ["no value for elbow"]),
        ({"goal": {"shoulder": 1, "elbo": 1}}, ["Did you mean 'elbow'"]),
        ({"goal": {"shoulder": 1, "elbow": 1, "finger": 0.005}}, ["finger", "not planned"]),
        ({"goal": "foldd"}, ["Did you mean 'folded'"]),
        ({"goal": "home"}, ["disagree"]),
        ({"start": "bent"}, ["shoulder", "group: lower"]),
        ({"start": ["free", 0]}, ["start", "'free'"]),
        ({"via": [["free", 0]]}, ["via point 1"]),
        ({"via": [0.5, 0.5]}, ["via point 1", "list"]),
        ({"via": [[0, 0]] * 201}, ["200"]),
        ({"goal": POSE | {"frame": "tol"}}, ["Did you mean 'tool'"]),
        ({"goal": POSE | {"frame": "table"}}, ["no planned joint moves"]),
        ({"goal": POSE | {"relative_to": "map"}}, ["unknown frame 'map'"]),
        ({"goal": POSE | {"relative_to": "fore"}}, ["moves with the arm"]),
        ({"goal": POSE | {"orientation": [0, 0, 0, 0]}}, ["unit quaternion"]),
        ({"goal": POSE | {"orientation": [0, 0, 1]}}, ["quaternion", "4 numbers"]),
        ({"goal": {"position": [0, 0, 1]}}, ["needs 'frame'"]),
        ({"duration": 0}, ["duration"]),
        ({"duration": 1e6}, ["3600"]),
        ({"duration": True}, ["duration"]),
        ({"cost": "covarient"}, ["Did you mean 'covariant'"]),
        ({"cost": ["time"]}, ["mapping"]),
        ({"cost": {}}, ["above 0"]),
        ({"cost": {"time": -1}}, ["0 or more"]),
        ({"cost": {"time": [1, 1]}}, ["number"]),
        ({"cost": {"torque": [1, 1, 1]}}, ["3 values"]),
        ({"cost": "covariant_power"}, ["exponent"]),
        ({"cost": {"covariant_power": {"exponent": 0.5}}}, ["from 1"]),
        ({"cost": lambda q, v: 0}, ["(q, v, u)"]),
        ({"terminal_cost": {"velocity": {}}}, ["needs a 'cost'"]),
        ({"cost": "time", "terminal_cost": {"position": {}}}, ["needs 'target'"]),
        ({"velocity_scaling": 50}, ["at most 1"]),
        ({"effort_scaling": 0}, ["above 0"]),
        ({"tool_speed": {"frame": "tool", "limit": 0}}, ["tool_speed", "above 0"]),
        ({"tool_speed": {"frame": "tool", "limit": 1}, "ignore": ["limits"]}, ["ignored"]),
        ({"ignore": ["collision"]}, ["Did you mean 'collisions'"]),
        ({"scene": [{"id": "box"}]}, ["'box'", "no 'primitives'"]),
        ({"starts": 1.5}, ["whole"]),
        ({"starts": 10**6}, ["1000"]),
        ({"shortest_way": 2}, ["true or false"]),
        ({"method": "shooting"}, ["weak, strong"]),
        ({"units": "deg"}, ["degrees"]),
        ({"time_budget": -1}, ["time_budget"]),
    ],
    ids=lambda value: " ".join(value),
)
def test_bad_requests_are_refused(keywords, words):
    with refused(*words):
        task(**keywords)


VOCABULARY = (
    "free tool elbow finger folded frame position orientation mass com inertia limit target weight "
    "velocity torque covariant_power exponent 1e999 90deg"
)
WORDS = st.sampled_from(VOCABULARY.split())
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=60)
@given(JUNK)
def test_junk_is_refused_or_gives_finite_values(value):
    for key in ("start", "goal", *PLAN_KEYWORDS):
        with suppress(PlannerError):
            made = task(**{"cost": "time", key: value})
            assert np.isfinite([made.start, made.start_velocity]).all()
