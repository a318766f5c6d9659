"""ALI3-P against closed forms, conservation laws and an independent integration."""

import math

import numpy as np
import pytest
from linkages import changed, example, load, part, slider_crank
from scipy.integrate import solve_ivp

from riem_planner.errors import PlannerError, Status
from riem_planner.mechanisms import simulate

PULL = -3.5 * 9.81 / 3
"""As a parallelogram, the double four-bar is a pendulum with θ̈ = PULL cos θ."""
PIN = "closures: {pin: {type: point, from: {link: rod, at: [%s, 0, 0]}, to: piston}}\n"


def piston(angle):
    """Where the slider-crank's piston is, and its first two derivatives by the crank's angle."""
    sine, cosine = np.sin(angle), np.cos(angle)
    root = np.sqrt(4 - sine**2)
    second = -cosine - np.cos(2 * angle) / root - (sine * cosine) ** 2 / root**3
    return cosine + root, -sine - sine * cosine / root, second


def test_the_double_four_bar_keeps_its_energy_through_its_singular_positions():
    run = simulate(example("double_four_bar"), step=0.01)
    assert abs(run.energy - run.energy[0]).max() < 0.1
    assert run.positions[-1, 0] < -9 * math.pi  # flat ten times


def test_the_double_four_bar_ends_where_its_single_equation_does():
    run = simulate(example("double_four_bar"), step=0.001)
    angle = solve_ivp(
        lambda _, y: [y[1], PULL * np.cos(y[0])],
        (0, 10),
        [np.pi / 2, -1],
        "DOP853",
        rtol=1e-12,
        atol=1e-12,
    ).y[0, -1]
    tip = run.point("crank_1", [1, 0, 0])[-1]
    assert tip == pytest.approx([np.cos(angle), np.sin(angle), 0], abs=1e-5)
    assert tip[:2] == pytest.approx([0.3284581, 0.9445185], abs=1e-5)


@pytest.mark.parametrize("step", [0.01, 0.001, 0.0001])
@pytest.mark.parametrize("miss", [0, 1e-8, 1e-6, -1e-5, 3e-5, 1e-4, -1e-3])
def test_a_step_aimed_at_a_singular_position_stays_on_its_branch(tmp_path, step, miss):
    guess = {"pivot_2": "x", "pivot_3": "x", "tip_1": "-x", "tip_2": "-x"}
    initial = {"position": {"pivot_1": "x"}, "guess": guess, "velocity": {"pivot_1": -5}}
    start = angle = 25 * step
    for _ in range(10):  # aim the fifth step, by the trapezoidal rule on the single equation
        angle, speed = start, -5
        for _ in range(5):
            gain = mean = PULL * np.cos(angle)
            for _ in range(5):
                mean = (gain + PULL * np.cos(angle + step * speed + step**2 / 2 * mean)) / 2
            angle, speed = angle + step * speed + step**2 / 2 * mean, speed + step * mean
        start -= angle - miss
    mechanism = changed(tmp_path, "double_four_bar", parameters={"x": start}, initial=initial)
    run = simulate(mechanism, duration=15 * step, step=step)
    assert abs(run.energy - run.energy[0]).max() < 1e-5 + 100 * step**2
    assert run.positions[-1] == pytest.approx(run.positions[-1, 0] * np.array([1, -1, 1, -1, 1]))


@pytest.mark.parametrize(("start", "ends"), [(90, []), (0, ["starts", "ends"])])
def test_a_crank_that_lies_flat_exactly_on_its_steps(tmp_path, start, ends):
    angle, speed = math.radians(start), 2 * math.pi
    signs = {"pivot_2": 1, "pivot_3": 1, "tip_1": -1, "tip_2": -1}
    mechanism = changed(
        tmp_path,
        "double_four_bar",
        actuators={"motor": {"joint": "pivot_1", "motion": {"start": angle, "speed": speed}}},
        initial={
            "guess": {joint: sign * angle for joint, sign in signs.items()},
            "velocity": {joint: sign * speed for joint, sign in signs.items()},
        },
    )
    run = simulate(mechanism, duration=1)
    angles = angle + speed * run.times
    assert run.positions[:-1, -1] == pytest.approx(angles[:-1], abs=1e-8)
    assert run.effort("motor")[1:-1] == pytest.approx(-3 * PULL * np.cos(angles[1:-1]), abs=1e-3)
    assert [warning.split()[2] for warning in run.warnings] == ends


@pytest.mark.parametrize("scale", [1e-3, 1, 100])
def test_a_massless_rod_and_second_order_in_motion_and_force(tmp_path, scale):
    mechanism = load(
        tmp_path,
        slider_crank(scale, rod_mass=0),
        PIN % (2 * scale) + f"gravity: [0, {-9.81 * scale}, 0]\nduration: 1\n"
        f"initial: {{position: {{crank: 1}}, guess: {{rod: -1.4, piston: {2 * scale}}}}}",
    )

    def rates(_, state):
        _, first, second = piston(state[0])
        torque = -0.5 * 9.81 * np.cos(state[0]) - 3 * first * second * state[1] ** 2
        return [state[1], torque / (0.35 + 3 * first**2)]

    angle, speed = solve_ivp(rates, (0, 1), [1, 0], "DOP853", rtol=1e-12, atol=1e-12).y[:, -1]
    gain = rates(0, (angle, speed))[1]
    push = 3 * (piston(angle)[1] * gain + piston(angle)[2] * speed**2)
    errors = []
    for step in (0.004, 0.002):
        run = simulate(mechanism, step=step)
        crank = run.joint_names.index("crank")
        found = [rows[-1, crank] for rows in (run.positions, run.velocities, run.accelerations)]
        found.append(-run.reaction("pin")[-1, 0] / scale)
        errors.append(np.subtract(found, [angle, speed, gain, push]))
    assert np.log2(errors[0] / errors[1]) == pytest.approx([2] * 4, abs=0.05)


def test_a_steady_crank_takes_the_torque_of_virtual_work(tmp_path):
    mechanism = load(
        tmp_path,
        slider_crank(rod_mass=0),
        PIN % 2 + "duration: 1\nstep: 0.005\ninitial: {guess: {piston: 2}}\n"
        "actuators: {motor: {joint: crank, motion: {start: 30 deg, speed: 7}}}",
    )
    run = simulate(mechanism)
    place, first, second = piston(np.pi / 6 + 7 * run.times)
    assert run.point("piston")[:, 0] == pytest.approx(place, abs=1e-10)
    assert run.effort("motor") == pytest.approx(3 * first * second * 49, abs=0.1)


def test_the_delta_keeps_its_platform_level_and_its_motors_supply_its_energy():
    run = simulate(example("delta"), duration=0.6, step=0.002)
    tool = run.point("tool")
    for axis in np.eye(3):
        assert run.point("tool", axis) - tool == pytest.approx(np.tile(axis, (301, 1)), abs=1e-9)
    assert tool[200] == pytest.approx([0, 0.05, -0.64], abs=1e-4)
    power = sum(
        run.effort(f"motor_{leg}") * run.velocities[:, run.joint_names.index(f"shoulder_{leg}")]
        for leg in (1, 2, 3)
    )
    work = np.cumsum(power[1:] + power[:-1]) * 0.001
    assert run.energy[1:] - run.energy[0] == pytest.approx(work, abs=1e-3 * work.max())


def test_the_delta_falls_freely_on_its_redundant_constraints(tmp_path):
    position = {"shoulder_1": 0.7, "shoulder_2": 0.3, "shoulder_3": 0.4}
    initial = {"position": position, "guess": {"wrist_1": -0.7}}
    mechanism = changed(tmp_path, "delta", actuators=None, objectives=None, initial=initial)
    runs = [simulate(mechanism, duration=0.3, step=step) for step in (0.01, 0.005)]
    coarse, fine = (abs(run.energy - run.energy[0]).max() for run in runs)
    assert np.ptp(runs[0].point("tool")[:, 2]) > 0.1
    assert coarse / fine == pytest.approx(4, rel=0.1)


def test_a_bricard_linkage_moves_although_its_count_of_freedoms_is_zero(tmp_path):
    corners = ["0 0 0", "0 1 0", "0 0 1", "1 0 0", "0 -1 0", "0 0 -1"]
    axes = ["0 0 1", "1 0 0", "0 1 0"] * 2
    parts = [
        part(f"l{i}", f"l{i - 1}" if i else "ground", corners[i], axes[i], com=corners[i + 1])
        for i in range(5)
    ]
    mechanism = load(
        tmp_path,
        parts,
        "duration: 2\nclosures:\n  last: {type: revolute, axis: [0, 1, 0],"
        " from: {link: l4, at: [0, 0, -1]}, to: {link: ground, at: [1, 0, 0]}}",
    )
    runs = [simulate(mechanism, step=step) for step in (0.01, 0.005)]
    coarse, fine = (abs(run.energy - run.energy[0]).max() for run in runs)
    assert np.ptp(runs[0].positions, axis=0).min() > 1
    assert coarse / fine == pytest.approx(4, rel=0.1)


def test_a_stiff_spring_of_no_length_acts_as_a_closure(tmp_path):
    ends = "from: {link: rod, at: [2, 0, 0]}, to: {link: piston, at: [3, 0, 0]}"
    rest = "duration: 0.3\nstep: 0.005\ngravity: [0, -9.81, 0]\n"
    sprung, closed = (
        simulate(load(tmp_path, slider_crank(), rest + text)).positions
        for text in (
            f"springs: {{s: {{{ends}, stiffness: 1e8, length: 0}}}}",
            f"closures: {{c: {{{ends}, type: point}}}}",
        )
    )
    assert sprung == pytest.approx(closed, abs=1e-3)


def test_a_rounded_angle_in_a_flat_loop_is_pointed_out(tmp_path):
    crank, _, slider = slider_crank()
    parts = [crank, part("rod", "crank", "1 0 0", rpy="4e-6 0 0"), slider]
    text = PIN % 2 + "duration: 0.01\ninitial: {position: {crank: %s}, guess: {piston: 2.5}}"
    (warning,) = simulate(load(tmp_path, parts, text % 0)).warnings
    assert "closure 'pin' is nearly redundant" in warning
    with pytest.raises(PlannerError, match=r"closure 'pin'.*not a right angle"):
        simulate(load(tmp_path, parts, text % 1))


def test_a_weld_carries_a_cantilever(tmp_path):
    free = [
        part(name, parent, axis=axis, kind=kind, mass=0, inertia=0)
        for name, parent, axis, kind in [
            ("x", "ground", "1 0 0", "prismatic"),
            ("z", "x", "0 0 1", "prismatic"),
            ("roll", "z", "1 0 0", "continuous"),
        ]
    ]
    mechanism = load(
        tmp_path,
        [*free, part("beam", "roll", axis="0 1 0", mass=2, com="0.5 0.25 0")],
        "duration: 0.01\nclosures:\n  wall: {type: weld, from: beam,"
        " to: {link: ground, at: [1, 0, 2], rpy: [0, 60 deg, 0]}}",
    )
    run = simulate(mechanism)
    assert run.positions[-1] == pytest.approx([1, 2, 0, np.pi / 3])
    assert run.reaction("wall")[-1] == pytest.approx(
        2 * 9.81 * np.array([0, 0, 1, 0.25, -0.25, 0]), abs=1e-8
    )


def test_a_repeated_closure_takes_half_the_load(tmp_path):
    hinge = "{type: revolute, axis: [0, 0, 1], from: {link: rod, at: [2, 0, 0]}, to: piston}"
    rest = "duration: 0.1\ngravity: [0, -9.81, 0]\ninitial: {position: {crank: 1}}"
    once = simulate(load(tmp_path, slider_crank(), PIN % 2 + rest))
    twice = simulate(
        load(tmp_path, slider_crank(), f"closures: {{a: {hinge}, b: {hinge}}}\n{rest}")
    )
    assert twice.positions == pytest.approx(once.positions, abs=1e-10)
    assert twice.reaction("b") == pytest.approx(once.reaction("pin") / 2, abs=1e-7)


@pytest.mark.parametrize(
    "spring",
    [
        "joints: {block: {stiffness: 50, rest: 1, damping: 4}}",
        "springs: {s: {from: ground, to: block, stiffness: 50, length: 1, damping: 4}}",
    ],
)
def test_a_damped_oscillator_under_a_steady_force(tmp_path, spring):
    mechanism = load(
        tmp_path,
        [part("block", "ground", axis="1 0 0", kind="prismatic", mass=2)],
        f"{spring}\nduration: 1\ninitial: {{position: {{block: 1}}}}\n"
        "actuators: {push: {joint: block, effort: 10}}",
    )
    run = simulate(mechanism)
    t, rate = run.times, math.sqrt(24)
    expected = 1.2 - 0.2 * np.exp(-t) * (np.cos(rate * t) + np.sin(rate * t) / rate)
    assert run.positions[:, 0] == pytest.approx(expected, abs=2e-6)


def test_a_mimic_joint_is_a_gear_and_a_torque_curve_is_held_at_its_end(tmp_path):
    gear = '<mimic joint="a" multiplier="-2" offset="0.3"/>'
    mechanism = load(
        tmp_path,
        [part("a", "ground"), part("b", "ground", "1 0 0", extra=gear)],
        "duration: 2\nstep: 0.01\n"
        "actuators: {motor: {joint: a, effort: {times: [0, 1], values: [0, 2]}}}",
    )
    run = simulate(mechanism)
    assert run.positions[:, 1] == pytest.approx(0.3 - 2 * run.positions[:, 0])
    assert run.velocities[-1] == pytest.approx([3 / 0.5, -6 / 0.5])


@pytest.mark.parametrize("sign", [1, -1])
def test_the_guess_chooses_the_branch(tmp_path, sign):
    initial = (
        f"initial: {{position: {{crank: 90 deg}}, guess: {{piston: {sign}, rod: {sign - 3}}}}}"
    )
    run = simulate(load(tmp_path, slider_crank(), PIN % 2 + f"duration: 0.001\n{initial}"))
    assert run.point("piston")[0, 0] == pytest.approx(sign * math.sqrt(3))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            PIN % 0.5 + "initial: {position: {crank: 90 deg}}",
            r"assembled at t = 0 s: closure 'pin' is off by 0\.5 m",
        ),
        (
            PIN % 0.5 + "initial: {guess: {crank: 1, piston: 1}}",
            r"closure 'pin' is off by 0\.341 m.*Try 'position' with crank: 0\.",
        ),
        (
            PIN % 2 + "initial: {guess: {piston: 3}, velocity: {crank: 1, piston: 1}}",
            "velocities contradict closure 'pin' by 1 m/s at t = 0 s",
        ),
        (
            PIN % 0.5 + "initial: {guess: {piston: 1.5}}\n"
            "actuators: {motor: {joint: crank, motion: {start: 0, speed: 1}}}",
            r"step to t = 0\.524 s does not converge: closure 'pin'",  # sin 0.5236 = 0.5
        ),
        (
            PIN % 0.5 + "initial: {guess: {piston: 1}}\n"
            "actuators: {motor: {joint: crank, motion: {start: 90 deg, speed: 1}}}",
            r"t = 0 s: .*closure 'pin'",
        ),
        (
            PIN % 2 + "actuators: {ram: {joint: piston, motion: {start: 4, speed: 0}}}\n"
            "initial: {position: {piston: 3.1}}",
            r"t = 0 s: the motion of actuator 'ram', against closure 'pin', is off by 0\.9 m",
        ),
    ],
)
def test_failures_name_the_closure_and_the_time(tmp_path, text, message):
    with pytest.raises(PlannerError, match=message) as raised:
        simulate(load(tmp_path, slider_crank(), f"duration: 1\n{text}"))
    assert raised.value.status is Status.NOT_CONVERGED


def test_a_massless_link_that_nothing_holds_is_refused(tmp_path):
    with pytest.raises(PlannerError, match="'rod' can move without moving any mass"):
        simulate(load(tmp_path, slider_crank(rod_mass=0), "duration: 1"))


def test_what_is_not_simulated_is_warned_of(tmp_path):
    block = part("block", "ground", kind="prismatic", extra='<dynamics friction="1"/>')
    mechanism = load(tmp_path, [block], "duration: 2\nstep: 0.01\nparameters: {idle: 1}")
    assert "'idle' is used nowhere" in mechanism.warnings[0]
    assert "Coulomb friction" in mechanism.warnings[1]
    assert "outside its range [-9, 9] at t = 1.36 s" in simulate(mechanism).warnings[0]
