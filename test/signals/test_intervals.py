"""Interval arithmetic holds every value, and subdivision finds peaks that samples miss."""

import numpy as np
import pytest
from robots import cartesian

from riem_planner import Keep, Robot
from riem_planner.curves.spline import Spline
from riem_planner.signals.enclosures import Enclosures
from riem_planner.signals.intervals import Interval, Trend
from riem_planner.signals.numbers import FUNCTIONS

FORMULAS = {name: getattr(np, name) for name in (*FUNCTIONS, "sqrt")}
FORMULAS |= {f"x^{p}": lambda x, p=p: x**p for p in (-3, -2, -1, -0.5, 2, 3, 4, 2.5)}
FORMULAS["product"] = lambda x: (x - 1) * (2 - x * x) / 3


@pytest.mark.parametrize("name", FORMULAS)
def test_a_trend_holds_every_value_and_rate(name):
    formula, random = FORMULAS[name], np.random.default_rng(0)
    low = random.uniform(-8, 8, 400)
    high = low + 10 ** random.uniform(-3, 1, 400)
    inside, ones = np.linspace(low, high, 200), np.ones(400)
    with np.errstate(all="ignore"):
        found = formula(Trend(Interval(low, high), Interval(ones, ones)))
        values, rates = formula(inside), formula(inside + 1e-30j).imag / 1e-30
    defined = np.isfinite(values).all(axis=0)
    assert defined.sum() > 100
    for bounds, true in ((found.value, values), (found.rate, rates)):
        slack = 1e-9 * (1 + abs(true))
        assert ((bounds.low <= true + slack) & (true - slack <= bounds.high))[:, defined].all()
    tight = abs(found.value.high - values.max(axis=0)) < 1e-2 * (1 + abs(values).max(axis=0))
    assert tight[defined & (high - low < 1e-2)].mean() > 0.9


def excess(constraint):
    """Along one quintic from x = 0 to 1."""
    knots = np.array([[[0.0, 0, 0]], [[1, 0, 0]]])
    motion = Enclosures(
        Robot.from_urdf(cartesian([1])), Spline(np.arange(2.0), knots, np.arange(2))
    )
    return constraint.measure(motion).amounts.max()


@pytest.mark.parametrize("width", [1e-1, 1e-3, 1e-5])
@pytest.mark.parametrize("place", [0.02, 0.3141, 0.77])
def test_a_narrow_peak_is_found(width, place):
    def spike(state):
        return np.exp(-(((state.position[0] - place) / width) ** 2))

    assert excess(Keep(spike, most=0.999)) > 0
    assert excess(Keep(lambda state: -spike(state), least=-0.999)) > 0
    assert -0.0101 < excess(Keep(spike, most=1.01)) < 0


def test_a_kink_is_bounded_and_an_undefined_stretch_is_not():
    speed = Keep(lambda state: np.sqrt(state.velocity @ state.velocity), most=2)
    assert excess(speed) == pytest.approx(1.875 - 2, abs=3e-3)
    assert not excess(Keep(lambda state: np.sqrt(state.position[0] - 0.3), most=9)) <= 0
    assert not excess(Keep(lambda state: 1 / (state.position[0] - 0.3141), most=1e6)) <= 0
