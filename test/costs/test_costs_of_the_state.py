"""Users' costs that take the whole state, against named costs and closed forms."""

import numpy as np
import pytest
from refusals import refused
from robots import cartesian, two_link

from riem_planner import Robot, plan

MOVE = {"start": [-1.2, 0.4], "goal": [-0.5, 1.1], "duration": 0.9}


@pytest.mark.parametrize(
    ("own", "named"),
    [
        (lambda state: state.covariant_norm / 2, "covariant"),
        (lambda state: state.jerk @ ([1, 3] * state.jerk) / 2, {"jerk": [1, 3]}),
        (
            lambda state: (state.acceleration_norm + 9 * state.kinetic_norm) / 2,
            {"acceleration": 1, "kinetic": 9},
        ),
    ],
)
def test_it_equals_the_named_cost_that_it_spells_out(own, named):
    arm = Robot.from_urdf(two_link())
    mine, theirs = plan(arm, **MOVE, cost=own), plan(arm, **MOVE, cost=named)
    assert mine.cost == pytest.approx(theirs.cost, rel=1e-6)
    assert mine.costates(0.4).xi == pytest.approx(theirs.costates(0.4).xi, rel=1e-3)


def test_the_least_acceleration_of_a_tool_is_a_straight_cubic():
    """J = 12 d² / T³, whatever the joints have to do for it."""
    arm = Robot.from_urdf(two_link())

    def shaking(state):
        acceleration = state.frame("tool").acceleration
        return acceleration @ acceleration

    trajectory = plan(arm, **MOVE, cost=shaking)
    first, middle, last = (
        arm.frame_pose(q, "tool").translation for q in trajectory.sample([0, 0.45, 0.9]).positions
    )
    assert trajectory.cost == pytest.approx(12 * np.sum((last - first) ** 2) / 0.9**3, rel=1e-3)
    assert middle == pytest.approx((first + last) / 2, abs=1e-3)


def test_a_terminal_cost_on_a_frame_balances_the_effort():
    """6 m x² / T³ + w (x − 1)² is least at x = w / (w + 6 m / T³)."""

    def miss(state):
        return 4 * (state.frame("x_carriage").position[0] - 1) ** 2

    slide = Robot.from_urdf(cartesian([2]))
    trajectory = plan(slide, [0], "free", duration=1, cost="acceleration", terminal_cost=miss)
    assert trajectory.sample(1).positions == pytest.approx([0.25], abs=1e-4)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"cost": lambda state: state.jerk[0] ** 4}, "sum of its squares"),
        ({"cost": lambda state: state.frame("tol").position[2]}, "Did you mean 'tool'"),
        ({"cost": "torque", "terminal_cost": lambda state: state.torque[0]}, "torques"),
        ({"cost": lambda s: sum(np.sin(k * s.torque[0]) for k in range(9000))}, "at most 20000"),
    ],
)
def test_what_the_solver_cannot_take_is_refused(keys, words):
    with refused(words):
        plan(Robot.from_urdf(two_link()), **MOVE, **keys)


def test_default_values_do_not_hide_what_a_function_takes():
    """6 m x² / T³ + w (x − 1)² is least at x = w / (w + 6 m / T³), with u² = m² a²."""
    slide = Robot.from_urdf(cartesian([2]))
    for cost, terminal in (
        (
            lambda state, a=1, b=4: a * state.torque[0] ** 2 / b,
            lambda s, w=4: w * (s.position[0] - 1) ** 2,
        ),
        (lambda q, v=None, u=None: u[0] ** 2 / 4, lambda q, v=None: 4 * (q[0] - 1) ** 2),
    ):
        trajectory = plan(slide, [0], "free", duration=1, cost=cost, terminal_cost=terminal)
        assert trajectory.sample(1).positions == pytest.approx([0.25], abs=1e-4)


def halves_many_times(q, v, u):
    total = u @ u
    for _ in range(15):
        total = total / 2 + total / 2
    return total


@pytest.mark.parametrize(
    "spelling", [halves_many_times, lambda q, v, u: u[0] ** 2 + np.asarray(u[1] ** 2)]
)
def test_the_spelling_of_a_sum_does_not_matter(spelling):
    arm = Robot.from_urdf(two_link())
    expected = plan(arm, **MOVE, cost=lambda q, v, u: u @ u).cost
    assert plan(arm, **MOVE, cost=spelling).cost == pytest.approx(expected, rel=1e-9)
