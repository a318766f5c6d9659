"""`check` holds a trajectory to its request's paths, waypoints, rests and times.

The trajectories are written in closed form, for a gantry whose joints are its tool's position.
"""

import numpy as np
import pytest
from refusals import warned
from robots import joint, link, two_link, urdf
from scenes import gantry

from riem_planner import Robot, check

GANTRY, TOOL = gantry(), "z_carriage"
WRIST = Robot.from_urdf(
    urdf(
        *(link(name, 1.0) for name in ("base", "slide", "tilted", "hand")),
        joint("x", "base", "slide", "prismatic", axis=(1, 0, 0), lower=-1, upper=1),
        joint("tilt", "slide", "tilted", axis=(0, 1, 0), lower=-4, upper=4),
        joint("spin", "tilted", "hand", axis=(0, 0, 1), lower=-4, upper=4),
    )
)
SQUARE = [[0, 0, 0], [0.2, 0, 0], [0.2, 0.2, 0], [0, 0.2, 0], [0, 0, 0]]
RISE = np.polynomial.Polynomial([0, 0, 0, 10, -15, 6])


def at(position, frame=TOOL, **keys):
    return {"frame": frame, "position": position, **keys}


def along(shape, seconds=1.0, rate=100):
    """Times and positions along a function of the share of the way, from rest to rest."""
    times = np.arange(round(seconds * rate) + 1) / rate
    return times, np.column_stack(np.broadcast_arrays(*shape(RISE(times / seconds))))


def through(*points, rate=100):
    """Straight from each point to the next in a second, with a stop at each."""
    times = np.arange((len(points) - 1) * rate + 1) / rate
    shares = np.floor(times) + RISE(times % 1)
    return times, np.column_stack([np.interp(shares, range(len(x)), x) for x in np.array(points).T])


@pytest.fixture(params=["set-points", "splines"])
def judged(request, tmp_path):
    """Checks times and positions as CSV. `ends` are the times at which the steps end."""

    def judge(times, positions, robot=GANTRY, ends=None, digits="%.9f", **keys):
        names, columns = ["t", *robot.joint_names], [times, positions]
        if request.param == "splines":
            names += [f"{name}_vel" for name in robot.joint_names]
            columns.append(np.gradient(positions, times, axis=0))
            columns[-1][[0, -1]] = 0
        if ends:
            names, columns = [*names, "step"], [*columns, 1 + np.searchsorted(ends, times - 1e-9)]
        np.savetxt(tmp_path / "m.csv", np.column_stack(columns), digits, header=" ".join(names))
        keys.setdefault("ignore", "collisions")
        return check(robot, tmp_path / "m.csv", curve=request.param, **keys)

    judge.set_points = request.param == "set-points"
    return judge


def only(report, kind):
    (fault,) = report.faults
    assert fault.kind == kind
    return fault


@pytest.mark.parametrize(("path", "entry"), [("line", "position"), ("joints", "joints")])
def test_a_bulge_is_measured_against_the_tolerance(judged, path, entry):
    bowed = along(lambda s: (0.4 * s, 0.003 * np.sin(np.pi * s), 0))

    def within(most):
        keys = {"type": path, "tolerance": {entry: most}}
        return judged(*bowed, goal=at([0.4, 0, 0]), path=keys)

    assert within(0.00301).safe
    fault = only(within(0.00295), "path")
    assert (fault.subjects, fault.time) == ((entry,), pytest.approx(0.5, abs=0.01))
    assert fault.excess == pytest.approx(5e-5, rel=0.01)


def test_an_arc_is_not_its_chord_nor_its_other_side(judged):
    def arc(side):
        return along(lambda s: (0.1 - 0.1 * np.cos(np.pi * s), side * np.sin(np.pi * s), 0))

    keys = {"goal": at([0.2, 0, 0]), "path": {"type": "arc", "through": [0.04, 0.08, 0]}}
    assert judged(*arc(0.1), **keys).safe
    for side, off in ((0.101, 0.001), (0, 0.1), (-0.1, 0.02**0.5)):
        assert only(judged(*arc(side), **keys), "path").excess == pytest.approx(off - 1e-4, 1e-3)


@pytest.mark.parametrize(("column", "entry"), [(1, "tilt"), (2, "spin")])
def test_the_orientation_turns_in_step_with_the_distance(judged, column, entry):
    end = [0.4, 0.5 * (column == 1), 0.5 * (column == 2)]
    times, even = along(lambda s: np.outer(end, s))
    early = even + np.outer(0.02 * np.sin(np.pi * even[:, 0] / 0.4), np.eye(3)[column])

    def report(positions, **tolerance):
        path = {"type": "line", "frame": "hand", "tolerance": tolerance}
        return judged(times, positions, WRIST, goal=end, path=path, ignore="limits")

    assert report(even).safe
    only(report(early), "path")
    assert report(early, **{entry: 0.021}).safe
    assert report(early, **{entry: "free"}).safe
    # Any place within the position's tolerance may supply the orientation: 1.25 rad for each metre.
    assert report(early, position=0.0155).safe
    assert not report(early, position=0.0149).safe


def test_a_goal_without_an_orientation_keeps_that_of_the_start(judged):
    turning = along(lambda s: (0.4 * s, 0, 0.1 * s))
    report = judged(*turning, WRIST, goal=at([0.4, 0, 0], "hand"), path="line", ignore="limits")
    fault = only(report, "path")
    assert (fault.subjects, fault.excess) == (("spin",), pytest.approx(0.099, abs=1e-4))


def test_a_closed_path_has_to_be_run_whole_and_forwards(judged):
    keys = {"goal": at(SQUARE[0]), "path": {"type": "line", "through": SQUARE[1:-1]}}
    assert judged(*through(*SQUARE), **keys).safe
    for points in (SQUARE[::-1], [*SQUARE[:3], *SQUARE[1::-1]], SQUARE[:1] * 2):
        assert "does not get to" in only(judged(*through(*points), **keys), "path").message
    diagonal = only(judged(*through(*SQUARE[:3], SQUARE[0]), **keys), "path")
    assert diagonal.excess == pytest.approx(0.1, abs=1e-3)


def test_a_path_that_doubles_back_is_followed_to_its_tip(judged):
    keys = {"goal": [0.1, 0, 0], "path": {"type": "joints", "through": [[0.3, 0, 0]]}}
    assert judged(*through([0, 0, 0], [0.3, 0, 0], [0.1, 0, 0]), **keys).safe
    only(judged(*through([0, 0, 0], [0.29, 0, 0], [0.1, 0, 0]), **keys), "path")


def test_few_digits_do_not_vouch_for_a_narrow_tube(judged):
    slanted = along(lambda s: (0.4 * s, 0.13 * s, 0))
    report = judged(*slanted, digits="%.3f", goal=at([0.4, 0.13, 0]), path="line", ignore="limits")
    assert not report.safe
    assert not judged.set_points or (not report.faults and warned(report.undecided, "the path"))


def test_a_steady_speed_holds_between_the_run_up_and_the_run_out(judged):
    def report(ramp=0.1, dip=0.0):
        times = np.arange(401) / 200
        speeds = 0.1 * RISE((times / ramp).clip(0, 1)) * RISE(((2 - times) / ramp).clip(0, 1))
        speeds *= 1 - dip * np.exp(-(((times - 1) / 0.1) ** 2))
        x = np.r_[0, np.cumsum(speeds[1:] + speeds[:-1])] / 400
        steady = {"frame": TOOL, "limit": 0.1005, "steady": True}
        goal = at([x[-1], 0, 0])
        return judged(times, np.outer(x, [1, 0, 0]), goal=goal, path="line", tool_speed=steady)

    assert report().safe
    fault = only(report(dip=0.1), "steady_speed")
    assert (fault.time, fault.excess) == pytest.approx((1, 0.98 * 0.1005 - 0.09), rel=0.06)
    only(report(ramp=0.8), "steady_speed")


def test_via_points_are_passed_in_order_also_between_points(judged):
    straight = along(lambda s: (0.4 * s, 0, 0), rate=25)
    first, second = at([0.1234, 0, 0]), [0.3, 0.0005, 0]
    assert judged(*straight, via=[first, second]).safe
    assert only(judged(*straight, via=[second, first]), "via").subjects == ("via point 2",)
    beside = only(judged(*straight, via=[at([0.2, 0.02, 0])]), "via")
    assert (beside.time, beside.excess) == pytest.approx((0.5, 0.02), abs=1e-4)
    assert judged(*straight, via=[at([0.2, 0.02, 0], tolerance={"position": 0.02})]).safe


def test_a_shift_may_start_anywhere_in_a_via_point_s_region(judged):
    straight, region = (
        along(lambda s: (0.4 * s, 0, 0)),
        at([0.2, 0, 0], tolerance={"position": 0.05}),
    )
    assert judged(*straight, via=[region], goal={"frame": TOOL, "by": [0.17, 0, 0]}).safe
    assert judged(*straight, via=[region], goal={"frame": TOOL, "by": [0.1, 0, 0]}).faults


def test_a_missed_start_or_goal_is_a_fault(judged):
    straight = along(lambda s: (0.4 * s, 0, 0))
    assert judged(*straight, start=[0.0009, 0, 0], goal=at([0.4, 0, 0.0009])).safe
    assert only(judged(*straight, start=[0.002, 0, 0]), "start").excess == pytest.approx(0.002)
    for goal in ([0.4, 0.002, 0], at([0.4, 0.002, 0]), {"any_of": [[0, 0, 0], [0.402, 0, 0]]}):
        assert only(judged(*straight, goal=goal), "goal").excess == pytest.approx(0.002)
    upside_down = only(judged(*straight, goal=at([0.4, 0, 0], orientation=[1, 0, 0, 0])), "goal")
    assert upside_down.excess == pytest.approx(np.pi)


def test_whole_turns_count_only_if_the_request_says_so(judged):
    arm, short = (
        Robot.from_urdf(two_link(shoulder={"kind": "continuous"})),
        along(lambda s: (-s, 0)),
    )
    keys = {"start": [0, 0], "goal": [2 * np.pi - 1, 0], "ignore": "limits"}
    assert judged(*short, arm, **keys).safe
    assert "1 × 360°" in only(judged(*short, arm, **keys, shortest_way=False), "goal").message


def test_durations_rests_and_waits(judged):
    here, there = [0.2, 0, 0], [0.4, 0, 0]
    pausing = through([0, 0, 0], here, here, there)

    def report(motion=pausing, end=2.0, duration=None, **first):
        steps = [{"goal": here, **first}, {"goal": there}]
        return judged(*motion, ends=[end], steps=steps, duration=duration)

    assert report(wait=1.0, duration=3).safe
    assert report(wait=0.5, stop=True).safe
    assert only(report(wait=1.3), "wait").excess == pytest.approx(0.3, abs=0.03)
    assert only(report(end=1.5, wait=0.6), "wait").subjects == ("step 1",)
    assert only(report(duration=2.9), "duration").excess == pytest.approx(0.1)
    steps = [{"goal": here, "wait": 1.0, "duration": 1.0}, {"goal": there, "duration": 1.1}]
    assert only(judged(*pausing, ends=[2.0], steps=steps), "duration").subjects == ("step 2",)
    assert report(through([0, 0, 0], here, there), 1.0, stop=True).safe
    blended = through([0, 0, 0], there)
    assert report(blended, 0.5).safe
    fault = only(report(blended, 0.5, stop=True), "rest")
    assert fault.excess == pytest.approx(0.4 * 15 / 8, rel=0.01)


def test_a_wait_does_not_count_for_two_steps(judged):
    here = [0.2, 0, 0]
    steps = [{"goal": here, "wait": 0.6}, {"goal": here, "wait": 0.6}]
    report = judged(*through([0, 0, 0], here, here), ends=[1.6], steps=steps)
    assert only(report, "wait").subjects == ("step 2",)


def test_a_step_with_no_point_of_its_own(judged):
    """One that stands still is checked at rest. One passed at speed may be undecided."""
    here, there = [0.2, 0, 0], [0.4, 0, 0]
    weak = [{"goal": here}, {"goal": here, "effort_scaling": 0.04}, {"goal": there}]
    fault = only(judged(*through([0, 0, 0], here, there), ends=[1, 1], steps=weak), "effort")
    assert (fault.time, fault.excess) == pytest.approx((1, 9.81 - 8), abs=1e-3)
    blended, brief = through([0, 0, 0], there), {"goal": [0.202, 0, 0]}
    for scaling in (0.8, 0.5):
        steps = [{"goal": here}, brief | {"velocity_scaling": scaling}, {"goal": there}]
        report = judged(*blended, ends=[0.5, 0.5], steps=steps)
        assert report.safe == (scaling > 0.75)
    assert report.faults or warned(report.undecided, "velocity", "too few points")


def test_a_change_of_branch(judged):
    arm, straightening = Robot.from_urdf(two_link()), along(lambda s: (0, 0.5 - s))
    assert judged(*straightening, arm).safe
    only(judged(*straightening, arm, configuration="keep"), "configuration")
    assert judged(*along(lambda s: (0, 0.5 + s)), arm, configuration="keep").safe


@pytest.mark.parametrize("digits", ["%.3f", "%.4f", "%.6f"])
@pytest.mark.parametrize("rate", [20, 100, 500])
def test_a_tenth_too_much_is_found_or_the_file_is_called_too_coarse(tmp_path, rate, digits):
    peak = 0.1 * 10 / 3**0.5 / 0.4**2
    times, positions = along(lambda s: (0.1 * s, 0, 0), 0.4, rate)
    np.savetxt(tmp_path / "m.csv", np.c_[times, positions], digits, header="t x y z")
    for name, rule in {
        "tool_acceleration": {"acceleration": {"frame": TOOL, "limit": peak / 1.1}},
        "no_spill": {"no_spill": {"frame": TOOL, "within": np.arctan(peak / 9.81) / 1.1}},
    }.items():
        report = check(GANTRY, tmp_path / "m.csv", keep=[rule], ignore=["limits", "collisions"])
        found = name in {fault.kind for fault in report.faults}
        assert found or warned(report.undecided, name.replace("_", " "), "too coarse")
        assert found or digits != "%.6f" or rate == 20


@pytest.mark.parametrize("factor", [1.0, 0.9, 0.0])
def test_given_accelerations_vouch_only_if_they_are_those_of_the_motion(tmp_path, factor):
    times, states = np.arange(21) / 50, np.zeros((21, 3, 3))
    for order in range(3):
        states[:, order, 0] = 0.1 * RISE.deriv(order)(times / 0.4) / 0.4**order
    states[:, 2] *= factor
    header = " ".join(["t", *(f"{word}_{name}" for word in "qva" for name in "xyz")])
    np.savetxt(tmp_path / "m.csv", np.c_[times, states.reshape(21, -1)], "%.4f", header=header)
    keep = [{"acceleration": {"frame": TOOL, "limit": 3.61}}]
    assert check(GANTRY, tmp_path / "m.csv", keep=keep, ignore="collisions").safe == (factor == 1)
