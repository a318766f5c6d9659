"""A plan is never much worse than the obvious alternative. benchmarks/laws.py tries more seeds."""

import laws
import numpy as np
import pytest
from random_requests import draw
from robots import joint, link, urdf

from riem_planner import Robot, plan

SEEDS = (200, 204, 206, 211, 215, 220, 226, 303)


@pytest.fixture(scope="module")
def cases():
    return [draw(seed) for seed in SEEDS]


def test_the_cases_combine_features(cases):
    wanted = {"obstacles", "via points as poses", "moving start", "carried object", "jerk limits"}
    assert wanted <= {feature for case in cases for feature in case.features}


@pytest.mark.parametrize("law", laws.LAWS, ids=lambda law: law.__name__)
def test_a_law_holds(law, cases):
    ratios = [ratio for ratio in map(law, cases) if ratio is not None]
    assert len(ratios) > 1
    assert max(ratios) <= laws.ALLOWED


@pytest.mark.parametrize("duration", [6, 10])
def test_a_long_swing_is_no_worse_than_hanging_still_first(duration):
    """Hanging still costs nothing, so the short motion's cost is a bound."""
    hinge = {"kind": "continuous", "axis": (0, 1, 0), "effort": 10, "velocity": 30}
    inertia = (0.003, 0.003, 0.0005)
    robot = Robot.from_urdf(
        urdf(
            link("base"),
            link("upper", 0.5, (0, 0, -0.3), inertia),
            link("fore", 0.6, (0, 0, -0.2), inertia),
            joint("shoulder", "base", "upper", **hinge),
            joint("elbow", "upper", "fore", xyz=(0, 0, -0.3), **hinge),
        )
    )
    request = {"goal_velocity": [-2, 3], "cost": "covariant", "shortest_way": False}
    short, long = (
        plan(robot, np.zeros(2), [0.5, -0.4], duration=d, **request) for d in (2, duration)
    )
    assert long.cost < short.cost < 0.6
    assert not any("optim" in warning for warning in long.warnings)
