"""Joint states as drivers publish them."""

from math import inf, nan, pi

import numpy as np
import pytest
from numpy.testing import assert_allclose
from refusals import refused, warned

from riem_planner.model.joint_states import JointStateAccumulator

NAMES = ["pan", "lift"]


@pytest.fixture
def states():
    return JointStateAccumulator(NAMES)


def test_any_order_and_other_joints(states):
    states.update(5.0, ["wheel", "lift", "pan"], [nan, 13.0, 0.4], [inf, 2, 1], [nan, 6, 7])
    state = states.state()
    assert_allclose([state.positions, state.velocities, state.efforts], [[0.4, 13], [1, 2], [7, 6]])
    assert (state.stamp, state.warnings) == (5.0, ())


@pytest.mark.parametrize("absent", [[], [nan, nan], np.array([])])
def test_missing_velocity_is_assumed_then_estimated(states, absent):
    states.update(5.0, NAMES, [0.4, pi - 0.01], absent, absent)
    state = states.state()
    assert state.velocities.tolist() == [0, 0]
    assert warned(state.warnings, "pan, lift", "rest is assumed")
    assert np.isnan(state.efforts).all()
    states.update(5.1, NAMES, [0.5, -pi + 0.01], absent, absent)
    assert_allclose(states.state().velocities, [1.0, 0.2])
    assert warned(states.state().warnings, "estimated")


@pytest.mark.parametrize("stamp", [1.0, 60.0])
def test_nothing_is_estimated_or_kept_across_a_jump_in_time(states, stamp):
    states.update(5.0, NAMES, [0, 0], [1, 1], [2, 2])
    states.update(5.1, NAMES, [0.1, 0.1])
    states.update(stamp, NAMES, [1, 1])
    state = states.state()
    assert (state.stamp, state.velocities.tolist()) == (stamp, [0, 0])
    assert np.isnan(state.efforts).all()


def test_split_publishers(states):
    states.update(5.0, ["pan"], [0.4], [1.0])
    states.update(5.1, ["finger"], [0.01, 0.02])
    assert states.missing == ["lift"]
    with refused("lift"):
        states.state()
    states.update(5.2, ["lift"], [0.5], [2.0])
    state = states.state()
    assert_allclose([state.positions, state.velocities], [[0.4, 0.5], [1, 2]])
    assert state.stamp == 5.0


@pytest.mark.parametrize("position", [[], [nan, inf]])
def test_a_missing_position_keeps_its_older_value_and_stamp(states, position):
    states.update(5.0, NAMES, [0.4, 0.5], [0, 0])
    states.update(5.1, NAMES, position, [1, 2])
    state = states.state()
    assert_allclose([state.positions, state.velocities], [[0.4, 0.5], [1, 2]])
    assert state.stamp == 5.0


@pytest.mark.parametrize(
    "message",
    [(6.0, NAMES, [1, 1], [1]), (6.0, ["pan", "pan"], [1, 2]), (nan, NAMES, [1, 1])],
)
def test_a_malformed_message_changes_nothing(states, message):
    states.update(5.0, NAMES, [0.4, 0.5])
    with refused("joint state"):
        states.update(*message)
    assert states.state().positions.tolist() == [0.4, 0.5]
