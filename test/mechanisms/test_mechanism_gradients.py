"""The adjoint, the direct method and finite differences, against each other and the reference."""

import json
import runpy
import sys

import numpy as np
import pytest
from linkages import EXAMPLES, changed, differences, example, load, part, slider_crank
from scipy.integrate import trapezoid

from riem_planner.errors import PlannerError
from riem_planner.mechanisms import optimize, simulate

# Values, then derivatives by Ls1, Ls2, m, xG and L: the index-1 equations by DOP853 at 1e-13,
# and central differences.
FIVE_BAR = np.array(
    [
        [0.726877, -4.228811, 3.211604, 0.318657, 0.442351, 3.359810],
        [7.342288, -15.45207, 50.30879, 0.970124, 0.745602, -27.35924],
        [304.9207, 221.6401, 2436.607, -32.49752, -85.65672, -2546.590],
    ]
)


def table(run):
    return np.column_stack([list(run.objectives.values()), run.gradients()])


def assert_all_methods_agree(mechanism, **keywords):
    run = simulate(mechanism, **keywords)
    adjoint = run.gradients()
    assert abs(adjoint).max(axis=0).min() > 1e-7  # every parameter matters
    # An entry that should be 0 is held to its objective's change over a parameter's size.
    sizes = np.maximum(abs(np.array(list(run.parameters.values()))), 0.1)
    floor = 1e-3 * abs(adjoint * sizes).max(axis=1, keepdims=True) / sizes
    scale = np.maximum(abs(adjoint), floor)
    assert (abs(run.gradients("direct") - adjoint) / scale).max() < 1e-8
    assert (abs(differences(mechanism, **keywords) - adjoint) / scale).max() < 1e-5


def test_the_five_bar_example_gives_the_reference(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["five_bar.py", "--json"])
    runpy.run_path(str(EXAMPLES / "five_bar.py"), run_name="__main__")
    printed = json.loads(capsys.readouterr().out)
    found = np.column_stack([printed["objectives"], printed["gradients"]])
    assert found == pytest.approx(FIVE_BAR, rel=1e-3)


def test_objectives_and_gradients_converge_at_second_order():
    mechanism = example("five_bar")
    a, b, c = (table(simulate(mechanism, duration=1, step=h)) for h in (0.008, 0.004, 0.002))
    assert np.log2((a - b) / (b - c)) == pytest.approx(np.full((3, 6), 2), abs=0.1)


def test_the_five_bar():
    assert_all_methods_agree(example("five_bar"), duration=1, step=0.02)


def test_the_delta_on_its_cycle():
    assert_all_methods_agree(example("delta"), duration=0.8, step=0.02)


def test_the_delta_under_torques_with_forces_that_redundancy_leaves_open(tmp_path):
    mechanism = changed(
        tmp_path,
        "delta",
        parameters={"k1": 300, "k2": 100, "k3": 200, "slack": 0.15, "post": 0.12}
        | {"arm": 0.3, "load": 2, "torque": -4, "angle": 0.7, "speed": 1},
        links={"platform": {"mass": "load"}},
        joints={"elbow_2": {"origin": ["arm", 0, 0]}},
        actuators={"motor": {"joint": "shoulder_2", "effort": "torque"}},
        initial={
            "position": {"shoulder_1": "angle", "shoulder_2": 0.3, "shoulder_3": 0.4},
            "guess": {"wrist_1": -0.7},
            "velocity": {"shoulder_3": "speed"},
        },
        objectives={
            "end": {"position": {"link": "tool"}, "when": "final"},
            "shaking": {"acceleration": {"link": "tool"}},
            "force": {"force": ["wrist_2", "parallelogram_1"]},
            "moment": {"moment": "wrist_3"},
        },
    )
    assert_all_methods_agree(mechanism, duration=0.2, step=0.02)


def test_every_kind_of_parameter_and_objective_in_space(tmp_path):
    """Long steps, so that the projections do real work."""
    parts = [
        part("a", "ground", "0 0 0.1", "0 0 1", com="0.1 0 0"),
        part("b", "a", "0.4 0 0.1", "0 1 0.2", rpy="0.2 0.1 0.3", com="0.2 0.1 0"),
        part("mount", "b", "0.2 0.1 0", kind="fixed", rpy="0.5 -0.4 0.3", com="0 0.1 0"),
        part("c", "mount", "0.3 0 0", "1 0.3 0", kind="prismatic", mass=0, inertia=0),
        part("d", "c", "0 0.2 0", "1 0 0.5", com="0 0.1 0.1"),
        part("e", "ground", "1 0.5 0", "1 0 0", com="0 0 0.2"),
        part("f", "e", "0 0 0.4", "0 1 0", com="0.1 0 0"),
        part("g", "f", "0 0.1 0", extra='<mimic joint="b" multiplier="0.5"/>', com="0.1 0 0"),
    ]
    text = """
duration: 0.3
step: 0.03
parameters: {m: 1.5, cx: 0.1, izz: 0.12, ixy: 0.01, lb: 0.4, lm: 0.2, tip: 0.15, eye: 0.3,
  k: 40, l0: 0.5, c: 3, kj: 5, rest: 0.2, cj: 0.4, q0: 0.1, v0: 1.5, u0: 1, u1: -2,
  stroke: 0.3, aim: 0.8}
links:
  mount: {mass: m, com: [cx, 0.1, m / 20], inertia: {izz: izz, ixy: ixy}}
  g: {mass: m^2 * cos(cx)}
joints:
  b: {origin: [lb, 0, 0.1], stiffness: kj, rest: rest, damping: cj}
  mount: {origin: [lm, sqrt(lm) - 0.3, -lm / 4]}
closures:
  ball: {type: point, from: {link: d, at: [0, tip, 0.1]}, to: {link: f, at: [-0.2, 0, tip - 0.1]}}
springs:
  s: {from: {link: g, at: [eye, 0, 0]}, to: {link: a, at: [0, eye, 0]},
      stiffness: k, length: l0, damping: c}
actuators:
  push: {joint: a, effort: {times: [0, 0.1, 0.25], values: [u0, u1, u0 * u1]}}
  lead: {joint: e, motion: {times: [0, 0.2, 0.5], values: [stroke / 3, stroke / 2, stroke]}}
initial: {position: {a: q0}, velocity: {a: v0}}
objectives:
  place: {position: {link: g, at: [eye, 0, 0]}, target: [aim, 0, 0], when: final}
  speed: {velocity: {link: d, at: [0, tip, 0]}, weight: 3}
  gain: {acceleration: {link: mount, at: [eye, 0, 0]}, when: final}
  angles: {position: [b, c], target: [0, aim]}
  rates: {velocity: f, when: final}
  gains: {acceleration: d}
  force: {force: ball, target: [1, 2, 3]}
  efforts: {effort: [push, lead]}
"""
    assert_all_methods_agree(load(tmp_path, parts, text))


def test_through_singular_positions(tmp_path):
    mechanism = changed(
        tmp_path,
        "double_four_bar",
        parameters={"m": 1.2, "v": -3},
        links={"coupler_2": {"mass": "m"}},
        initial={
            "position": {"pivot_1": 0.5},
            "guess": {"pivot_2": 0.5, "pivot_3": 0.5, "tip_1": -0.5, "tip_2": -0.5},
            "velocity": {"pivot_1": "v"},
        },
        objectives={"end": {"position": "pivot_3", "when": "final"}, "v": {"velocity": "tip_1"}},
    )
    assert_all_methods_agree(mechanism, duration=1)


def test_over_a_step_that_was_shortened_before_a_singular_position(tmp_path):
    mechanism = changed(
        tmp_path,
        "double_four_bar",
        parameters={"m": 1.2, "speed": -1},
        links={"coupler_2": {"mass": "m"}},
        actuators={"motor": {"joint": "pivot_1", "motion": {"start": 0.1, "speed": "speed"}}},
        initial={"guess": {"pivot_2": 0.1, "pivot_3": 0.1, "tip_1": -0.1, "tip_2": -0.1}},
        objectives={"effort": {"effort": "motor"}, "v": {"velocity": "tip_2"}},
    )
    run = simulate(mechanism, duration=0.2)
    t, angle = run.times, 0.1 - run.times
    assert t[9:12] == pytest.approx([0.09, 0.0975, 0.11])
    torque = 9.81 * (2.5 + 1.2) * np.cos(angle)
    slopes = [9.81 * np.cos(angle), -torque * np.tan(angle) * t]
    expected = np.array([trapezoid(2 * torque * slopes, t), [0, -0.4]])
    for method in ("adjoint", "direct"):
        assert run.gradients(method) == pytest.approx(expected, rel=1e-5, abs=1e-8)


def test_a_length_that_would_make_redundant_constraints_bind_has_no_derivative(tmp_path):
    mechanism = changed(
        tmp_path, "five_bar", parameters={"Ls1": 2, "Ls2": 2, "m": 1, "xG": 0.7, "z": 0},
        joints={"p2": {"origin": [1.8, 0, "z"]}},
    )  # fmt: skip
    with pytest.raises(PlannerError, match=r"by parameter 'z'.*closure 'b' at t = 0 s"):
        simulate(mechanism, duration=0.01).gradients()


BALANCER = """
duration: 0.5
step: 0.02
gravity: [0, -9.81, 0]
parameters: {k: {value: 10, min: 0, max: %s}, fixed: 0.2}
springs:
  s: {from: {link: ground, at: [0, fixed, 0]}, to: {link: arm, at: [0.3, 0, 0]},
      stiffness: k, length: 0}
initial: {position: {arm: 0.3}}
objectives: {drift: {acceleration: arm}}
"""
ARM = [part("arm", "ground", com="0.5 0 0", mass=2)]


def test_optimize_finds_the_spring_that_balances_an_arm(tmp_path):
    """A spring of no natural length balances in every position if k a b = m g r."""
    seen = []
    optimum = optimize(load(tmp_path, ARM, BALANCER % 400), progress=lambda *a: seen.append(a))
    assert optimum.converged
    assert optimum.best.parameters == pytest.approx({"k": 9.81 / 0.06, "fixed": 0.2}, rel=1e-4)
    assert [cost for _, cost in seen] == sorted(optimum.costs[1:], reverse=True)


def test_optimize_stops_at_a_bound(tmp_path):
    optimum = optimize(load(tmp_path, ARM, BALANCER % 100))
    assert optimum.converged
    assert optimum.best.parameters["k"] == 100


def test_optimize_steps_back_from_designs_that_cannot_be_assembled(tmp_path):
    """The rod reaches the piston's line only if it is longer than the crank."""
    text = """
duration: 0.01
step: 0.01
parameters: {rod: {value: 2, min: 0.1, max: 2.5}}
closures: {pin: {type: point, from: {link: rod, at: [rod, 0, 0]}, to: piston}}
initial: {position: {crank: 90 deg}, guess: {rod: -2, piston: 1.5}}
objectives: {reach: {position: piston, target: 0.75}}
"""
    optimum = optimize(load(tmp_path, slider_crank(), text))
    assert optimum.converged
    assert optimum.best.parameters["rod"] == pytest.approx(1.25, rel=1e-4)


def test_springs_cut_the_deltas_effort():
    mechanism, short = example("delta"), {"duration": 0.8, "step": 0.04}
    bare = simulate(mechanism, parameters={"k1": 0, "k2": 0, "k3": 0}, **short)
    optimum = optimize(mechanism, iterations=4, **short)
    assert optimum.best.objectives["effort"] < bare.objectives["effort"] / 4
    assert not optimum.converged
    assert "after 4 iterations" in optimum.message
