"""`no_spill`, `inside` and `acceleration`, against motions whose optimum is known."""

import numpy as np
import pytest
from refusals import refused, warned
from robots import cartesian, joint, link, urdf
from scenes import box, gantry

from riem_planner import Robot, plan
from riem_planner.control.stop_warnings import stop_warnings
from riem_planner.errors import Status
from riem_planner.request.keywords import make_task

G, TOOL = 9.81, "y_carriage"
FAST = {"effort": 1e4, "velocity": 100.0}
TABLE = Robot.from_urdf(cartesian((3.0, 2.0), **FAST))
WAITER = Robot.from_urdf(
    urdf(
        *(link("base"), link("cart", 2.0), link("tray", 0.5)),
        joint("x", "base", "cart", "prismatic", axis=(1, 0, 0), effort=100.0, velocity=100.0),
        joint("bank", "cart", "tray", axis=(0, 1, 0), effort=2.0, velocity=20.0),
    )
)
"""A tray on a slide. At the bank b and the acceleration a, a liquid leans by atan(a / g) − b."""
LEVEL = {"no_spill": {"frame": "tray", "within": 0.1}}


def price(motion, parameter):
    (found,) = (one for one in motion.sensitivities() if one.parameter == parameter)
    return found


def test_the_acceleration_limit_is_on_the_size_and_has_its_price():
    keep = [{"acceleration": {"frame": TOOL, "limit": 4}}]
    motion = plan(TABLE, [0, 0], [0.6, 0.8], cost="time", keep=keep)
    assert 1.0 <= motion.duration < 1.005  # 2 √(distance / limit)
    assert price(motion, "tool_acceleration_limit").derivative == pytest.approx(-1 / 8, rel=0.01)
    assert motion.advice() == ["10% more tool acceleration saves 50 ms"]


def test_a_tray_that_cannot_bank_accelerates_at_g_tan_within():
    keep = [{"no_spill": {"frame": TOOL, "within": 0.2}}]
    motion = plan(TABLE, [0, 0], [0.6, 0.8], cost="time", keep=keep)
    least = 2 / np.sqrt(G * np.tan(0.2))
    assert least <= motion.duration < 1.005 * least
    slope = -least / np.sin(0.4)
    assert price(motion, "no_spill_limit").derivative == pytest.approx(slope, rel=0.01)
    assert motion.advice() == [f"1° more tilt saves {-1e3 * np.radians(slope):.0f} ms"]


@pytest.mark.parametrize("goal", [[1, 0], {"frame": "tray", "position": [1, 0, 0]}, [1, "free"]])
def test_a_tray_banks_and_is_level_again_when_it_rests(goal):
    motion = plan(WAITER, [0, 0], goal, cost="time", keep=[LEVEL])
    q, _, a, _ = motion.sample(np.linspace(0, motion.duration, 4001))
    assert abs(np.arctan(a[:, 0] / G) - q[:, 1]).max() <= 0.1
    assert abs(q[-1, 1]) <= 0.1
    assert motion.duration < 0.5 * 2 / np.sqrt(G * np.tan(0.1))


def test_the_price_of_tilt_while_banking_is_that_of_planning_again():
    def planned(within):
        keep = [{"no_spill": {"frame": "tray", "within": within}}]
        return plan(WAITER, [0, 0], [1, 0], cost="time", keep=keep)

    slope = (planned(0.33).cost - planned(0.27).cost) / 0.06
    assert price(planned(0.3), "no_spill_limit").derivative == pytest.approx(slope, rel=0.05)


@pytest.mark.parametrize("then", [[], [{"goal": {"frame": "z_carriage", "by": [0.1, 0, 0]}}]])
def test_a_ceiling_sends_the_route_round_a_wall_and_not_over_it(then):
    wall = box("wall", [-0.02, -0.7, -9], [0.02, 0.7, 0.1])
    ceiling = {"frame": "z_carriage", "min": ["free"] * 3, "max": ["free", "free", 0.12]}
    steps = [{"goal": [0.3, 0, 0]}, *(step | {"path": "line"} for step in then)]
    request = {"start": [-0.3, 0, 0], "steps": steps, "scene": [wall], "cost": "time"}
    over, motion = plan(gantry(), **request), plan(gantry(), **request, keep=[{"inside": ceiling}])
    assert over.sample(over.times).positions[:, 2].max() > 0.12
    q = motion.sample(np.linspace(0, motion.duration, 2001)).positions
    assert q[:, 2].max() <= 0.12 and abs(q[:, 1]).max() > 0.7


def test_an_end_that_would_spill_at_rest_is_refused():
    """An acceleration could keep the liquid in, but only while the motion lasts."""
    with refused("the start", "no spill", "0.2 rad", status=Status.START_OUT_OF_RANGE):
        plan(WAITER, [0, 0.3], [1, 0], cost="time", keep=[LEVEL])
    with refused("the goal", "no spill", "0.2 rad", status=Status.GOAL_OUT_OF_RANGE):
        plan(WAITER, [0, 0], [1, -0.3], cost="time", keep=[LEVEL])
    with refused("gravity is zero"):
        weightless = Robot.from_urdf(cartesian(), gravity=[0, 0, 0])
        plan(weightless, [0] * 3, [1] * 3, keep=[{"no_spill": {"frame": TOOL, "within": 0.1}}])


@pytest.mark.parametrize("far", ["free", 1e6])
def test_a_wall_in_a_turned_frame_gives_the_optimum_of_bryson_and_denham(far):
    """A unit mass meets a wall at the distance l at unit speed. In unit time it costs 4 / (9 l)."""
    even = Robot.from_urdf(
        cartesian((1e-9, 1.0), **FAST),
        frames={"lane": {"parent": "base", "position": [0.1, 0.1, 0], "rpy": [0, 0, "45 deg"]}},
    )
    wall = {"frame": TOOL, "relative_to": "lane", "max": [0.125, far, far]}
    wall["min"] = ["free" if far == "free" else -far] * 3
    along = np.sqrt([0.5, 0.5])
    rates = {"start_velocity": along, "goal_velocity": -along}
    keys = {"cost": "acceleration", "duration": 1, "keep": [{"inside": wall}], **rates}
    motion = plan(even, [0.1, 0.1], [0.1, 0.1], **keys)
    assert ((motion.sample(np.linspace(0, 1, 2001)).positions - 0.1) @ along).max() <= 0.125
    assert motion.cost == pytest.approx(4 / (9 * 0.125), rel=3e-3)
    found = price(motion, "inside_limit")
    assert found.subject == f"{TOOL} x"
    assert found.derivative == pytest.approx(-4 / (9 * 0.125**2), rel=0.01)
    assert any(f"10 mm more room for {TOOL} x saves 8%" in line for line in motion.advice())


@pytest.mark.parametrize("cost", ["time", None])
def test_a_motion_may_begin_and_end_on_a_face_of_its_box(cost):
    box = {"frame": TOOL, "min": [0, 0, -1], "max": [1, 0.5, 1]}
    motion = plan(TABLE, [0, 0], [1, 0.5], cost=cost, keep=[{"inside": box}])
    q = motion.sample(np.linspace(0, motion.duration, 2001)).positions
    assert (q >= -1e-8).all() and (q <= np.array([1, 0.5]) + 1e-8).all()
    assert motion.cost == pytest.approx(plan(TABLE, [0, 0], [1, 0.5], cost=cost).cost, rel=0.02)


def test_bad_boxes_are_refused():
    def keep(**box):
        return [{"inside": {"frame": TOOL, "min": [-1, -1, -1], "max": [1, 1, 1]} | box}]

    with refused("along y", "above the min"):
        plan(TABLE, [0, 0], [0.5, 0], keep=keep(min=[0, 2, 0]))
    with refused("moves with the arm"):
        plan(TABLE, [0, 0], [0.5, 0], keep=keep(relative_to="x_carriage"))
    with refused("the goal", "along y", "0.5 m", status=Status.GOAL_OUT_OF_RANGE):
        plan(TABLE, [0, 0], [0, 1.5], keep=keep())


def test_only_constraints_that_a_stop_may_break_are_warned_of():
    keep = [
        *(LEVEL, {"acceleration": {"frame": "cart", "limit": 4}}),
        {"upright": {"frame": "tray", "within": 0.5}},
        {"inside": {"frame": "tray", "min": [-1, -1, -1], "max": [2, 1, 1]}},
    ]
    task = make_task(WAITER, [0, 0], [1, 0], keep=keep, tool_speed={"frame": "tray", "limit": 1})
    warnings = stop_warnings(task)
    assert len(warnings) == 2
    assert warned(warnings, "no spill", "'tray'") and warned(warnings, "acceleration", "'cart'")
