"""Stopping a robot with passive joints, by a new plan.

Slowing the clock on its path, as other arms stop, would need torque at the passive joints.
"""

import math
from dataclasses import replace
from threading import Event
from typing import NamedTuple

import numpy as np

from riem_planner.budget import clock, watched_by
from riem_planner.collision.scene import Scene
from riem_planner.constraints.constraint import Constraint
from riem_planner.constraints.joint_limits import JointLimit
from riem_planner.control.objects import Objects
from riem_planner.control.reference import Reference, whole_nanoseconds
from riem_planner.errors import PlannerError, Status
from riem_planner.goals.joints import JointGoal
from riem_planner.planning.default_motion import default_objective
from riem_planner.planning.passive.balancing import balanced
from riem_planner.planning.postures import find_branches
from riem_planner.planning.search import Search
from riem_planner.planning.timing import duration_of
from riem_planner.planning.watch import Progress, Watch
from riem_planner.ros.planner.course import RuledCourse
from riem_planner.ros.planner.plans import Planned
from riem_planner.ros.planner.rules import Rules
from riem_planner.ros.planner.stop_check import Broken, Harm, StopCheck, exceeded, harm_of
from riem_planner.task import Phase, Task

_WORTH_IT = 0.9
"""A stop has to take less than this share of the time that the motion has left."""
_NEXT_TRY = 3.0
"""A second search could begin its stop later by about this multiple of the first one's seconds."""
_MOMENT = 1e-3
_Constraints = tuple[Constraint | JointLimit, ...]


class Way(NamedTuple):
    """What the robot has still to follow if it does not stop, and the objects as they are now.

    Attributes:
        end: the time at which `rest` next comes to rest. The robot need not go further.
        cleared: objects that the rest is known to avoid.
        is_unwatched: whether nothing would notice an obstacle that came later.
    """

    planned: Planned
    rest: Reference
    end: float
    objects: Objects
    cleared: Objects | None = None
    is_unwatched: bool = False

    @property
    def is_unknown(self) -> bool:
        """Whether it counts as blocked everywhere, because anything may be in it."""
        return self.is_unwatched or bool(self.objects.unknown)

    def obstruction(self, until: float = math.inf, clearance: float | None = None) -> str | None:
        """What is in the way until a time, if anything."""
        if self.is_unwatched and clearance is None:
            return "the way is no longer watched"
        until = min(until, self.end)
        return self.planned.obstruction(self.rest, self.objects, self.cleared, clearance, until)


class StopFinding(NamedTuple):
    """What one search for a stop has come to.

    Attributes:
        stop: the one to make, from the time of joining; None if there is none yet.
        broken: what it does not keep, in words. With no stop, what the best that was found broke.
        better_from: a time before which another search is in vain.
        is_needless: whether the motion itself is free, and comes to rest about as soon.
        collision: what is hit with or without a stop.
    """

    stop: Reference | None = None
    broken: str = ""
    better_from: float = 0.0
    is_needless: bool = False
    collision: str | None = None


def planned_stop(
    course: RuledCourse, way: Way, join: float, seconds: float, insist: bool, dropped: Event
) -> StopFinding:
    """Seek the default motion to whichever equilibrium is best, from a time of a course.

    It is verified like any plan, by the rules of each step that it is in, among the present
    objects. While the way is free, the robot had better go on than give up its clearance, or a
    constraint on postures or speeds. Before an obstacle, any stop that hits nothing will do.

    Args:
        join: a time at which `way.rest` can be cut.
        seconds: how long the search may take.
        insist: whether, on a free way, constraints on accelerations and torques have to hold too.
        dropped: ends the search once it is set.
    """
    deadline, blocked = clock() + seconds, way.obstruction()
    passed = blocked and not way.is_unknown and way.obstruction(join)
    if passed and (hit := way.obstruction(join, 0.0)):
        return StopFinding(collision=hit)
    search = _Stops(course, way, join, dropped)
    # With no rule to keep, a stop is quickly found. It shows which steps the robot brakes in.
    if (stop := search.solved((), None, deadline - clock())) is None:
        return StopFinding()

    def is_needless(stop: Reference) -> bool:
        if stop.end - join <= _WORTH_IT * (way.end - join):
            return False
        return not (way.obstruction(clearance=0.0) if way.is_unknown else blocked)

    if is_needless(stop):
        return StopFinding(is_needless=True)
    steps, broken = [rules for rules, _ in course.portions(stop)], search.check.broken(stop)
    bearable = Harm.NONE if insist else Harm.SMOOTHNESS
    if broken and blocked and way.obstruction(stop.end + _NEXT_TRY * seconds):
        bearable = Harm.CONSTRAINT
    hindrance = _words(broken)
    stop, broken = search.improved(stop, broken, steps, bearable, deadline)
    if passed and _harm(broken) <= bearable:
        broken.append(Broken(Harm.CLEARANCE, f"the clearance before it brakes ({passed})"))
        bearable = Harm.CONSTRAINT
    words = _words(broken)
    if _harm(broken) <= bearable:
        needless = is_needless(stop)
        return (
            StopFinding(broken=hindrance, is_needless=True)
            if needless
            else StopFinding(stop, words)
        )
    if bearable == Harm.CONSTRAINT and (hit := way.obstruction(clearance=0.0)):
        return StopFinding(collision=hit)
    waits = len(steps) > 1 and not blocked  # the next step may need a state that the plan leads to
    return StopFinding(broken=words, better_from=steps[0].end + _MOMENT if waits else 0.0)


def _words(broken: list[Broken]) -> str:
    return " and ".join(dict.fromkeys(one.words for one in broken))


def _harm(broken: list[Broken]) -> Harm:
    return max((one.harm for one in broken), default=Harm.NONE)


class _Stops:
    """Solves for stops from one state, with the load of its step and the plan's joint limits."""

    def __init__(self, course: RuledCourse, way: Way, join: float, dropped: Event) -> None:
        self._dropped = dropped
        self.check = StopCheck(course, way.objects, way.planned.robot)
        self._task, self._rest, self._join = course.planned.task, way.rest, join
        self._robot = course.ahead(join)[0].phase.robot

    def improved(
        self,
        stop: Reference,
        broken: list[Broken],
        steps: list[Rules],
        bearable: Harm,
        deadline: float,
    ) -> tuple[Reference, list[Broken]]:
        """The least harmful stop that is found by a deadline, beginning with one in hand."""
        settings = self._settings(steps, bearable) if broken else {}
        order = list(settings)
        if bearable == Harm.CONSTRAINT and _harm(broken) == Harm.COLLISION:
            order.insert(0, order.pop())  # first of all, one that hits nothing
        for harm in order:
            if _harm(broken) <= harm:
                continue
            # A search that is bound to fail takes all its time, so only a vital one gets all.
            vital = _harm(broken) > bearable and harm == max(order)
            seconds = (deadline - clock()) * (1.0 if vital else 0.5)
            if other := self.solved(*settings[harm], seconds):
                its = self.check.broken(other)
                if (_harm(its), len(its)) < (_harm(broken), len(broken)):
                    stop, broken = other, its
        return stop, broken

    def _settings(
        self, steps: list[Rules], bearable: Harm
    ) -> dict[Harm, tuple[_Constraints, Scene]]:
        """The constraints and the scene with which a stop does no more than each harm, in order.

        A later step's constraint is left out if it does not hold yet. The check still asks for it.
        """
        moment = self._rest.between(self._join, self._join + _MOMENT) or self._rest
        unmet = {limit for rules in steps[1:] for limit, _ in exceeded(rules, moment)}
        unmet -= set(steps[0].phase.constraints)
        asked = dict.fromkeys(one for rules in steps for one in rules.phase.constraints)
        every = tuple(one for one in asked if one not in unmet)
        firm = tuple(one for one in every if harm_of(one, self._robot) > Harm.SMOOTHNESS)
        clear, near = (self.check.scene(steps, clear) for clear in (True, False))
        found = {Harm.NONE: (every, clear)}
        if bearable >= Harm.SMOOTHNESS and firm != every:
            found[Harm.SMOOTHNESS] = firm, clear
        if bearable >= Harm.CLEARANCE and clear.clearance:
            found[Harm.CLEARANCE] = firm, near
        if bearable >= Harm.CONSTRAINT and firm:
            found[Harm.CONSTRAINT] = (), near
        return found

    def _check_wanted(self, _: Progress) -> None:
        if self._dropped.is_set():
            raise PlannerError("the search was dropped.", Status.CANCELLED)

    def solved(
        self, constraints: _Constraints, scene: Scene | None, seconds: float
    ) -> Reference | None:
        """A verified stop, if one is found in time. With no scene, it may collide."""
        (q, v, a), planned = self._rest.state(self._join), self._task
        anywhere, limits = JointGoal(np.full(len(q), np.nan)), planned.limits
        for one in constraints:
            if isinstance(one, JointLimit):  # the seeds are sized by the task's limits alone
                limits = replace(limits, **{one.kind: one.most.clip(max=getattr(limits, one.kind))})
        constraints = tuple(one for one in constraints if not isinstance(one, JointLimit))
        task = Task(
            (Phase(self._robot, anywhere, scene or Scene(), constraints),),
            limits,
            q,
            v,
            a,
            0 * v,
            stops=planned.stops,
            check_collisions=planned.check_collisions and scene is not None,
        )
        watch = Watch(seconds, self._check_wanted)
        try:
            with watched_by(watch):
                task, branches = balanced(*find_branches(task, watch))
                task, objective = replace(task, starts=1), default_objective(task)
                duration = duration_of(task, branches, watch)[0]
                found = Search(task, branches, objective, duration, watch).best()
        except PlannerError:
            return None
        spline = found.result.solution.spline
        times = np.unique(whole_nanoseconds(spline.times))
        states = spline.states(times.clip(max=spline.duration))
        states[-1, :, 1:] = 0.0
        return Reference(times, *states.transpose(2, 0, 1)).shifted(self._join)
