"""What holds for every cost, constraint and goal. A new one needs only an entry in EXAMPLES."""

from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest
from differences import assert_exact_derivatives
from robots import random_tree

from riem_planner import Keep, Robot
from riem_planner.constraints import CONSTRAINTS
from riem_planner.constraints.constraint import Constraint
from riem_planner.constraints.tool_speed import ToolSpeed
from riem_planner.costs import COSTS
from riem_planner.costs.cost import Cost
from riem_planner.costs.default import FrictionlessAcceleration
from riem_planner.costs.objective import Objective
from riem_planner.costs.users import UserCost
from riem_planner.curves.spline import Spline
from riem_planner.goals import GOALS
from riem_planner.goals.goal import Goal
from riem_planner.goals.tolerance import PoseTolerance
from riem_planner.request.keywords import make_task
from riem_planner.signals.measured import Measurements
from riem_planner.signals.symbols import symbolic_state
from riem_planner.solver.evaluator import Evaluator
from riem_planner.solver.formulas import Formulas
from riem_planner.verification.verdict import verify

ROBOT = Robot.from_urdf(random_tree(5, 4, mimic=True))
END, WEIGHTS = np.array([0.4, -0.3, 0.2, 0.5]), np.array([0.5, 1.0, 0.0, 2.0])
POSE = ROBOT.frame_pose(END, "tool")
BOX = pin.SE3(pin.exp3(np.array([0.1, 0.2, 0.3])), POSE.translation - [0.3, 0, 0])


def power(state):
    return np.tanh(state.torque @ state.velocity / 50) + state.frame("tool").acceleration[2]


def region(widths, tilt, spin, turn):
    tolerance = PoseTolerance(np.ones(3) * widths, tilt, spin)
    rotation = POSE.rotation @ pin.exp3(np.array(turn, float))
    return GOALS["pose"]("tool", POSE.translation, rotation, tolerance=tolerance)


# For a constraint, a function of its limit. For a goal, one of its error at END.
EXAMPLES = {
    "covariant": COSTS["covariant"](0.7),
    "acceleration": COSTS["acceleration"](0.7),
    "kinetic": COSTS["kinetic"](0.7),
    "torque": COSTS["torque"](WEIGHTS),
    "time": COSTS["time"](0.7),
    "jerk": COSTS["jerk"](WEIGHTS),
    "covariant_power": COSTS["covariant_power"](exponent=1.5, weight=0.7),
    "default": FrictionlessAcceleration(0.7),
    "own cost": UserCost(power, 0.7),
    "upright": lambda limit: CONSTRAINTS["upright"](frame="tool", within=limit, axis=(1, 2, 2)),
    "no_spill": lambda limit: CONSTRAINTS["no_spill"](frame="tool", within=limit, axis=(1, 2, 2)),
    "inside": lambda limit: CONSTRAINTS["inside"]("tool", [-9, -9, -np.inf], [limit, 9, 9], BOX),
    "tool_acceleration": lambda limit: CONSTRAINTS["acceleration"](frame="tool", limit=limit),
    "tool_speed": lambda limit: ToolSpeed(frame="tool", limit=limit),
    "own constraint": lambda limit: Keep(power, most=limit),
    "pose": lambda error: GOALS["pose"](
        "tool", POSE.translation, POSE.rotation @ pin.exp3(np.array([0, error, 0]))
    ),
    "tilt and spin": lambda error: region(0.01, 0.3, 0.5, [0.3 + error, 0, 0]),
    "spin alone": lambda error: region([0, 0.1, np.inf], 0.0, 0.5, [0, 0, -0.5 - error]),
    "all_of": lambda error: GOALS["all_of"]((EXAMPLES["position"](0), EXAMPLES["pose"](error))),
    "position": lambda error: GOALS["pose"]("tool", POSE.translation + error),
    "shift": lambda error: GOALS["shift"]("tool", error + np.zeros(3)).after(lambda _: POSE),
}


def example(name):
    return EXAMPLES[name] if isinstance(EXAMPLES[name], Cost) else EXAMPLES[name](1.0)


def named(kind):
    return [name for name in EXAMPLES if isinstance(example(name), kind)]


def motion():
    """From 0 to END, with a swerve."""
    knots = np.zeros((3, 4, 3))
    knots[1], knots[2, :, 0] = np.random.default_rng(0).uniform(-0.6, 0.6, (4, 3)), END
    return Spline(np.array([0, 0.8, 2]), knots, np.array([0, 2])).divided(np.linspace(0, 1, 5))


def verdict(**phase):
    task = make_task(ROBOT, 0 * END, END, ignore=["limits", "collisions"])
    task = replace(task, phases=(replace(task.phases[0], **phase),))
    return verify(task, motion(), None, lambda: None)


def test_every_registered_term_has_an_example():
    assert {*COSTS, *(kind.name for kind in CONSTRAINTS.values()), *GOALS} - {
        "any_of"  # it has no formula of its own
    } <= EXAMPLES.keys()


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_kernel_equals_pinocchio_and_its_derivatives_equal_differences(name):
    term, random = example(name), np.random.default_rng(1)
    states, jerk = random.uniform(-1, 1, (5, 4, 3)), random.uniform(-9, 9, 4)
    if isinstance(term, Cost):
        objective = Objective(ROBOT, (term,))
        formulas = Formulas(ROBOT, objective.formula)
        of_jerk = 0.0 if objective.jerk is None else objective.jerk @ jerk**2 / 2
    else:
        formulas, of_jerk = Formulas(ROBOT, 0.0, term.bound(symbolic_state(ROBOT)).entries), 0.0

    def measure(state):
        measured = Measurements(ROBOT, *state.T[:, None].copy(), jerk=jerk[None])
        if isinstance(term, Cost):
            return measured.evaluate(term.rate) - of_jerk
        return np.r_[0, measured.evaluate(lambda at: term.bound(at).entries)[0]]

    evaluator = Evaluator(ROBOT, formulas)
    values = np.column_stack(evaluator.values(states))
    np.testing.assert_allclose(values, [measure(one) for one in states], rtol=1e-11, atol=1e-11)
    multipliers = random.normal(size=values.shape[1] - 1)
    assert_exact_derivatives(evaluator, states[0], multipliers, measure, 5e-4)


@pytest.mark.parametrize("name", named(Constraint))
def test_a_motion_just_beyond_a_constraint_is_refused(name):
    loose, times = example(name).plain, np.linspace(0, 2, 4001)
    measured = Measurements(ROBOT, *motion().states(times).transpose(2, 0, 1).copy())
    readings = loose.reading(measured.evaluate(lambda state: loose.bound(state).entries))[:, 0]
    peak = readings.max()
    breach = verdict(constraints=(EXAMPLES[name](peak - 1e-5),)).breach
    assert breach.excess == pytest.approx(1e-5, abs=2e-3 * peak)
    assert breach.time == pytest.approx(times[readings.argmax()], abs=0.03)
    kept = verdict(constraints=(EXAMPLES[name](1.01 * peak),))
    assert kept.safe and 0.008 * peak < kept.margins[loose.name][0] <= 0.01 * peak


@pytest.mark.parametrize("name", named(Goal))
def test_a_motion_that_just_misses_a_goal_is_refused(name):
    assert verdict(goal=EXAMPLES[name](0.0)).safe
    assert "misses the goal by" in verdict(goal=EXAMPLES[name](1e-5)).miss
