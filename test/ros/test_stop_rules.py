"""A stop has the load, the scene and the rules of the step that it is in, or says what it breaks.

The controller is a stand-in, so no node runs. Stops are judged by sampling them densely.
"""

import asyncio
from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import pytest
from scenes import box, gantry
from swinging import URDFS

from riem_planner import Robot
from riem_planner.control.objects import Objects
from riem_planner.ros.planner import passive_braking
from riem_planner.ros.planner.braking import brake
from riem_planner.ros.planner.course import RuledCourse
from riem_planner.ros.planner.execution import Execution
from riem_planner.ros.planner.legs import make_job
from riem_planner.ros.planner.lookout import Lookout
from riem_planner.ros.planner.motion import Astray, Blind, Motion, Unheeded
from riem_planner.ros.planner.passive_stop import StopFinding, _Stops
from riem_planner.ros.planner.plans import make_plan, read_task
from riem_planner.ros.planner.stop_check import StopCheck

CRANE = Robot.from_urdf(URDFS / "crane.urdf", passive=["sway"])
FIRST, END = {"goal": [1, 0], "stop": True}, [7.5, 0]
PATIENT = 30.0
CRATE = box("crate", (0.6, -0.2, 0.4), (1.4, 0.2, 0.87))
PICK = {"link_name": "load", "object": {"id": "crate"}, "mass": 150}


def upright(within):
    return [{"upright": {"frame": "load", "within": within}}]


def wall(x):
    return box("wall", (x, -1, 0), (x + 0.5, 1, 2))


def among(*items, objects=None, robot=CRANE):
    q = np.zeros(len(robot.joint_names))
    return (objects or Objects()).changed(robot, q, (), (), {"scene": list(items)})


def planned(make=make_plan, objects=None, robot=CRANE, **keywords):
    keywords, objects = {"start": [0, 0], **keywords}, objects or Objects()
    return make(robot, keywords, objects, read_task(robot, keywords, objects)[1], lambda _: None)


class Cell:
    """Stands in for the commander and the waiter. Each doubled try begins 0.3 s later."""

    building = 0.0

    def __init__(self, plan, x, objects=None, reference=None, **fields):
        reference = reference or plan.reference
        times = np.linspace(0, reference.end, 2000)
        self.join = float(times[np.argmax(reference.at(times)[:, 0] >= x)])
        playhead = SimpleNamespace(reference=reference, time=self.join - 0.3, rate=1, rate_bound=1)
        self.motion = Motion(None, plan, playhead, cleared=plan.objects, **fields)
        self.objects, self.tries = objects or plan.objects, 0
        self.timing = SimpleNamespace(preparation=0.0, prepared=lambda _: None)
        self.reports = SimpleNamespace(now=lambda: 0.0)

    async def await_following(self, *_):
        pass

    def begin(self, work):
        self.tries += getattr(work, "func", None) is passive_braking.planned_stop
        (outcome := Future()).set_result(work())
        return outcome

    async def tick(self):
        pass

    def earliest(self, _, seconds):
        if seconds < PATIENT:
            return self.join - 0.2 * self.motion.robot.has_passive
        return self.join + 0.3 * round(np.log2(seconds / PATIENT))

    async def splice(self, _, playhead, reference, *__):
        playhead.reference = reference
        return True

    def finish(self):
        pass

    def abandon(self, *_):
        return True

    def brake(self, watch=lambda: None):
        return asyncio.run(brake(self.motion, self, self, lambda: self.objects, watch))

    def execution(self):
        execution = Execution.__new__(Execution)
        execution.commander = execution._waiter = self
        execution._objects = lambda: self.objects
        return execution

    def fail(self, error):
        return str(asyncio.run(self.execution()._fail(self.motion, error)))

    def states(self):
        reference = self.motion.reference
        return reference.state(np.linspace(self.join, reference.end, 2000))

    def sway(self):
        return abs(self.states()[0][:, 1]).max()

    def reach(self, ahead=0.125, below=0.125):
        """The greatest x of a box on the hook."""
        x, sway = self.states()[0].T
        corners = [x + (3 + z) * np.sin(sway) + ahead * np.cos(sway) for z in (-0.125, below)]
        return np.max(corners)


@pytest.fixture(autouse=True)
def no_hurry(monkeypatch):
    monkeypatch.setattr(passive_braking, "_FIRST_BUDGET", PATIENT)


@pytest.fixture
def no_stricter_stop(monkeypatch):
    """The solver finds no stop with constraints or a clearance, and does not take long for that."""
    solved = _Stops.solved

    def loose(self, constraints, scene, seconds):
        strict = constraints or (scene and scene.clearance)
        return None if strict else solved(self, constraints, scene, seconds)

    monkeypatch.setattr(_Stops, "solved", loose)


@pytest.fixture(scope="module")
def calm():
    return planned(steps=[FIRST, {"goal": END, "keep": upright(0.05), "clearance": 0.2}])


@pytest.mark.parametrize(("x", "calmly"), [(0.2, False), (2.0, True)])
def test_a_steps_constraint_holds_in_its_stops_and_in_no_others(calm, x, calmly):
    cell = Cell(calm, x)
    assert cell.brake() == "at an equilibrium on the way"
    assert (cell.sway() <= 0.05) == calmly and cell.states()[0][-1, 0] < x + 3


def test_a_leg_stops_with_its_load_its_shapes_and_the_jobs_constraint():
    steps = [{"goal": [1, 0], "pick": PICK}, {"goal": END}]
    leg = planned(make_job, among(CRATE), steps=steps, keep=upright(0.04)).legs[1].planned
    cell = Cell(leg, 2.0)
    assert cell.brake() == "at an equilibrium on the way" and cell.sway() <= 0.04
    empty, loaded = (
        abs(robot.inverse_dynamics(*cell.states())[:-1, 1]).max()
        for robot in (CRANE, leg.task.robot)
    )
    assert loaded < 0.2 and empty > 2
    near = cell.reach(0.4, 0.6) - 0.05  # only the crate would hit a wall there
    cell = Cell(leg, 2.0, among(wall(near), objects=leg.objects))
    assert cell.brake() == "at an equilibrium on the way"
    assert cell.reach(0.4, 0.6) < near and cell.sway() <= 0.04


def test_a_new_obstacle_is_kept_at_the_steps_clearance(calm):
    (free := Cell(calm, 2.0)).brake()
    cell = Cell(calm, 2.0, among(wall(free.reach() + 0.1)))
    assert cell.brake() == "at an equilibrium on the way"
    assert cell.reach() <= free.reach() - 0.1 and cell.sway() <= 0.05


def test_each_step_has_its_own_contacts_and_its_plans_leeway():
    """The hand comes down on a part, and so nearer to its table than the clearance."""
    robot, part = gantry(), box("part", (0.45, -0.05, -0.15), (0.55, 0.05, -0.05))
    objects = among(part, box("table", (0.3, -0.3, -0.2), (0.7, 0.3, -0.15)), robot=robot)
    pick = {"link_name": "z_carriage", "object": {"id": "part"}, "mass": 4}
    above = {"goal": [0.5, 0, 0.2], "stop": True}
    steps = [above, {"goal": [0.5, 0, 0], "pick": pick}, above]
    keywords = {"steps": steps, "allowed_contacts": [["part", "table"]], "clearance": 0.12}
    job = planned(make_job, objects, robot, start=[0.4, 0, 0.3], **keywords)
    for leg in (job.legs[1].planned, job.legs[0].planned):
        check = StopCheck(
            RuledCourse.of(leg), among(wall(20), objects=leg.objects, robot=robot), robot
        )
        assert check.broken(leg.reference) == []
    away, there = (check.scene([rules]) for rules in leg.rules)
    grip = frozenset(("z_carriage", "part"))
    assert grip not in away.allowed and grip in there.allowed & there.grips


def test_a_stop_avoids_a_later_object_that_the_plan_itself_is_clear_of():
    boom = {"link_name": "load", "object": box("boom", (0.13, -0.01, 0), (2, 0.01, 0.01))}
    plan = planned(goal=END, duration=12, cost="acceleration", attached=[boom])
    overhead = {
        "scene": [box("beam", (0, -1, 1.14), (10, 1, 1.2))],
        "allowed_contacts": [["beam", "rope"], ["beam", "load"]],
    }
    beam = Objects().changed(CRANE, np.zeros(2), (), (), overhead)

    def tip(cell):
        sway = cell.states()[0][:, 1]
        return (4 - 2.99 * np.cos(sway) + 2 * np.sin(sway)).max()

    (free := Cell(plan, 2.0)).brake()
    assert tip(free) > 1.14
    assert plan.obstruction(plan.reference, beam) is None
    cell = Cell(plan, 2.0, beam)
    cell.motion.cleared = beam
    assert cell.brake() == "at an equilibrium on the way"
    assert tip(cell) < 1.14
    assert cell.motion.checked is None and cell.motion.cleared is None


def test_a_stop_keeps_its_steps_share_of_the_torque():
    cell = Cell(planned(steps=[FIRST, {"goal": END, "effort_scaling": 0.3}]), 1.5)
    assert cell.brake() == "at an equilibrium on the way"
    assert abs(CRANE.inverse_dynamics(*cell.states())[:, 0]).max() <= 60


def test_a_stop_that_gets_into_the_next_step_keeps_its_speed_limit_there():
    plan = planned(steps=[{"goal": [4, "free"]}, {"goal": END, "velocity_scaling": 0.2}])
    assert (early := Cell(plan, 1.7)).brake() == "at an equilibrium on the way"
    assert early.states()[0][-1, 0] < 4
    said = (cell := Cell(plan, 3.4)).brake()
    q, v, _ = cell.states()
    assert abs(v[q[:, 0] > 4.01, 0]).max() <= 0.4 + 1e-6 and q[-1, 0] < 5.5
    assert "later than usual" in said and "velocity limit of 'travel' in step 2" in said


def test_until_a_new_goal_takes_over_the_old_ones_rules_hold(calm):
    join = calm.reference.snapped(0.75 * calm.reference.end)
    q, v, a = calm.reference.state(join)
    new = planned(start=q, start_velocity=v, start_acceleration=a, goal=[0, 0])
    whole = calm.reference.then(new.reference.shifted(join))
    cell = Cell(new, 2.0, reference=whole, begins=join, earlier=(RuledCourse.of(calm),))
    assert cell.brake() == "at an equilibrium on the way" and cell.sway() <= 0.05
    assert cell.motion.courses(join + 1, join + 1) == (cell.motion.detour,)


def test_before_an_obstacle_it_stops_all_the_same_and_names_what_it_breaks(calm, no_stricter_stop):
    cell = Cell(calm, 2.0, among(wall(3.3)))
    said = cell.brake()
    assert cell.reach() < 3.3 and cell.sway() > 0.05
    assert "does not keep the upright limit of 'load' in step 2" in said
    assert ("the clearance in step 2" in said) == (cell.reach() > 3.1)


def test_on_a_free_way_no_posture_is_given_up_and_the_result_says_so(calm, no_stricter_stop):
    said = (cell := Cell(calm, 5.0)).brake()
    assert cell.motion.reference is calm.reference
    assert said.startswith("at its goal") and "upright limit of 'load' in step 2" in said


def test_on_a_free_way_only_smoothness_is_given_up_at_the_second_try(no_stricter_stop):
    cell = Cell(planned(steps=[FIRST, {"goal": END, "effort_scaling": 0.3}]), 2.5)
    assert "does not keep the effort limit of 'travel' in step 2" in cell.brake()
    assert cell.tries == 2


@pytest.mark.parametrize("pause", [{"stop": True}, {"wait": 3}])
def test_with_no_stop_found_it_goes_no_further_than_its_plans_next_rest(pause, monkeypatch):
    plan = planned(steps=[{"goal": [1, 0], **pause}, {"goal": END}])
    monkeypatch.setattr(_Stops, "solved", lambda *_: None)
    cells = [Cell(plan, 0.05), Cell(plan, 0.9)]
    if "wait" in pause:
        cells.append(waiting := Cell(plan, 0.9))
        waiting.join = plan.rules[0].end - 2
    for cell in cells:
        assert cell.brake() == "at an equilibrium on the way"
        times = np.linspace(0, cell.motion.reference.end - 0.1, 500)
        assert np.allclose(cell.motion.reference.at(times), plan.reference.at(times), atol=1e-7)
        assert np.allclose(cell.motion.reference.positions[-1], [1, 0], atol=1e-6)
    assert "wait" not in pause or waiting.motion.reference.end < waiting.join + 0.2


def long_search(cell, number):
    """Makes one of a cell's searches last for ever, and the earlier ones fail."""
    begin = cell.begin

    def hindered(work):
        if work.func is not passive_braking.planned_stop or cell.tries >= number:
            return begin(work)
        cell.tries, cell.dropped, outcome = cell.tries + 1, work.args[-1], Future()
        if cell.tries < number:
            outcome.set_result(StopFinding())
        return outcome

    cell.begin = hindered


def test_an_obstacle_ends_a_long_search_and_the_next_one_is_short(calm):
    long_search(cell := Cell(calm, 2.0), 5)
    changes = iter([among(wall(20)), among(wall(3.9)), *[None] * 5])

    def watch():
        cell.objects = next(changes) or cell.objects

    assert cell.brake(watch).startswith("at an equilibrium on the way")
    assert cell.motion.detour.begins == pytest.approx(cell.join, abs=1e-3) and cell.reach() < 3.9
    assert cell.dropped.is_set() and cell.tries == 6


def test_a_fault_ends_a_search(calm):
    long_search(cell := Cell(calm, 2.0), 1)

    def watch():
        raise Astray("off.", "execution_failed")

    with pytest.raises(Astray):
        cell.brake(watch)
    assert cell.dropped.is_set()


def test_a_cancelled_robot_that_runs_on_still_stops_for_an_obstacle(calm, no_stricter_stop):
    cell = Cell(calm, 5.0)
    motion, execution = cell.motion, cell.execution()
    motion.job = SimpleNamespace(cancelled=True, why_cancelled="cancelled")
    motion.playhead.following, motion.playhead.steady_rate = True, 1.0
    watcher = SimpleNamespace(has_arrived=lambda: False, paused_for=0.0)
    live = SimpleNamespace(differs_from=lambda _: False)
    lookout = Lookout(motion, live, cell, lambda: cell.objects)
    asyncio.run(execution._step(motion, watcher, lookout))
    assert "rests at its goal" in str(motion.ending)
    cell.objects = among(wall(6.5))
    for _ in range(4):
        asyncio.run(execution._step(motion, watcher, lookout))
    assert "then the scene changed" in str(motion.ending) and cell.reach() < 6.5


def test_after_a_fault_it_is_not_left_to_run_on_unwatched(calm, no_stricter_stop):
    said = (cell := Cell(calm, 2.0)).fail(Blind("stale.", "no_joint_state"))
    assert "does not keep the upright limit" in said and cell.tries == 2 and cell.reach() < 4


def test_with_no_room_it_is_halted_at_once(calm):
    cell = Cell(calm, 2.0, among(wall(2.05)))
    with pytest.raises(Unheeded, match=r"no room to brake.*wall"):
        cell.brake()
    assert cell.tries == 1


def test_a_fault_says_how_a_passive_robot_stops(calm):
    cell = Cell(calm, 2.0)
    for _ in range(2):  # the second finds it braking
        assert cell.fail(Blind("stale.", "no_joint_state")).endswith(
            "at an equilibrium on the way."
        )
    assert cell.tries == 1
    assert "not checked for collisions" in cell.fail(Astray("off.", "execution_failed"))


def test_an_arm_brakes_with_its_legs_load_and_says_which_scaling_it_leaves():
    robot = gantry()
    part = box("part", (-0.55, -0.05, -0.16), (-0.45, 0.05, -0.06))
    pick = {"link_name": "z_carriage", "object": {"id": "part"}, "mass": 2}
    steps = [
        {"goal": [-0.5, 0, 0], "pick": pick},
        {"goal": [0, 0, 0], "stop": True},
        {"goal": [0.5, 0, 0], "effort_scaling": 0.9},
    ]
    job = planned(make_job, among(part, robot=robot), robot, start=[-0.6, 0, 0], steps=steps)
    for x, remark in ((-0.4, ""), (0.1, "effort_scaling in step 3")):
        said = (cell := Cell(job.legs[1].planned, x)).brake()
        assert said.startswith("on its path") and said.partition("may break ")[2] == remark
        states = cell.states()
        force = robot.inverse_dynamics(*states)[:, 0] + 2 * states[2][:, 0]
        assert 0.99 < abs(force).max() / robot.limits.effort[0] <= 1
