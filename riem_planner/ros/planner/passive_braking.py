"""Searching for the stop of a robot with passive joints until one is sent, while it moves on."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from threading import Event

import numpy as np

from riem_planner.control.objects import Objects
from riem_planner.control.reference import Reference, standstill
from riem_planner.ros.planner.commander import Commander
from riem_planner.ros.planner.course import RuledCourse
from riem_planner.ros.planner.lookout import no_room
from riem_planner.ros.planner.motion import Motion
from riem_planner.ros.planner.passive_stop import StopFinding, Way, planned_stop
from riem_planner.ros.planner.waiting import Waiter

_FIRST_BUDGET, _SENDING = 0.25, 0.1
"""Seconds for the first search for a stop, and for sending it. Each further try gets twice that."""
_STILL = 1e-6
"""The speed and the acceleration below which a plan's point is at rest."""
_ON_THE_WAY = "at an equilibrium on the way"


class PassiveBraking:
    """Replaces a motion's trajectory by one that leads to an equilibrium nearby.

    Args:
        watch: is called during each search, and raises if the robot does not follow. It is None
            after a fault. Nothing watches the robot then, so it is not left to run on.
    """

    def __init__(
        self,
        motion: Motion,
        commander: Commander,
        waiter: Waiter,
        objects: Callable[[], Objects],
        watch: Callable[[], object] | None,
    ) -> None:
        self._motion, self._commander, self._waiter = motion, commander, waiter
        self._objects, self._watch = objects, watch
        self._lacking = ""
        """The rules for whose sake it has not stopped yet."""

    async def run(self) -> str:
        """Brake, and say where the robot will rest.

        Raises:
            Unheeded: if both the plan and every stop that was found collide.
        """
        motion, playhead = self._motion, self._motion.playhead
        patience, not_before, begun_anew = 1.0, 0.0, False
        while motion.detour is None:
            await self._commander.await_following(playhead, motion.planned.robot)
            running, rests = motion.reference, _next_rest(motion.reference, self._ahead(_SENDING))
            budget, sending = patience * _FIRST_BUDGET, patience * _SENDING
            join = running.snapped(max(self._ahead(budget + sending), not_before))
            way = self._way(running.end if rests is None else rests)
            if join + (0.0 if rests is None else sending) >= way.end:
                found, obstacle = StopFinding(is_needless=True), False
            else:
                # A camera's obstacle is ever new, and must not keep every search short.
                horizon = join if begun_anew else way.end
                found, obstacle = await self._search(way, join, budget, horizon)
            if found.collision:
                raise no_room(found.collision)
            if found.stop is not None:
                await self._send(found.stop, found.broken)
            else:
                self._lacking, not_before = found.broken or self._lacking, found.better_from
            if obstacle:
                patience, not_before, begun_anew = 1.0, 0.0, True
            elif not found.is_needless:
                patience *= 2
            elif rests is None:
                break
            elif not await self._send(standstill(running.at(rests), rests)):
                await self._waiter.tick()
        lack = f"that keeps {self._lacking}" if self._lacking else "for its passive joints"
        return motion.stops or f"at its goal, since no earlier stop was found {lack}"

    def _ahead(self, seconds: float) -> float:
        return self._commander.earliest(self._motion.playhead, seconds)

    def _course(self, time: float) -> RuledCourse:
        return self._motion.courses(time, time)[0]

    def _way(self, end: float) -> Way:
        motion = self._motion
        return Way(
            replace(motion.planned, robot=motion.robot),
            motion.reference.after(motion.playhead.time),
            end,
            self._objects(),
            None if motion.remeasured else motion.cleared,
            is_unwatched=self._watch is None and bool(self._lacking),
        )

    async def _search(
        self, way: Way, join: float, budget: float, horizon: float
    ) -> tuple[StopFinding, bool]:
        """Search once. Also tells whether something has come into the way before a time.

        That ends the search, if a short one could begin its stop sooner.
        """
        waiter, dropped, insist = self._waiter, Event(), not self._lacking
        search = waiter.begin(
            partial(planned_stop, self._course(join), way, join, budget, insist, dropped)
        )
        seen, obstacle, is_last = way.objects, False, False
        look: Future[str | None] | None = None
        try:
            while True:
                if look is not None and look.done():
                    obstacle, look = bool(look.result()), None
                if obstacle and self._ahead(_FIRST_BUDGET + _SENDING) < join:
                    return StopFinding(), True
                if search.done() and (search.result().stop or search.result().collision):
                    return search.result(), obstacle
                if look is None and not (obstacle or is_last) and self._objects() is not seen:
                    news = way._replace(objects=self._objects(), cleared=seen, is_unwatched=False)
                    seen, look = news.objects, waiter.begin(partial(news.obstruction, horizon))
                    is_last = search.done()  # a camera's changes may never cease
                elif search.done() and look is None:
                    return search.result(), obstacle
                if self._watch is not None:
                    self._watch()
                await waiter.tick()
        finally:
            dropped.set()

    async def _send(self, stop: Reference, broken: str = "") -> bool:
        """Have the robot leave its plan by a stop. Returns False if it is too late for that."""
        motion, join = self._motion, float(stop.times[0])
        whole = motion.reference.then(stop)
        if not await self._commander.splice(motion.planned, motion.playhead, whole, join):
            return False
        motion.detour = self._course(join).leaving_by(stop)
        motion.checked = motion.cleared = None
        motion.stops = _ON_THE_WAY
        if broken:
            motion.stops += f", by a stop that does not keep {broken}"
        elif self._lacking:
            motion.stops += (
                f", later than usual: no earlier stop was found that keeps {self._lacking}"
            )
        return True


def _next_rest(reference: Reference, earliest: float) -> float | None:
    """The first time from `earliest` on at which a plan rests before its end, as between steps."""
    assert reference.accelerations is not None
    times = reference.times
    still = abs(np.hstack([reference.velocities, reference.accelerations])).max(axis=1) < _STILL
    index = int(np.searchsorted(times, earliest))
    around = slice(max(index - 1, 0), index + 1)
    if still[around].sum() == 2 and np.ptp(reference.positions[around], axis=0).max() < _STILL:
        return reference.snapped(min(earliest + _SENDING, times[index]))  # in a wait
    return next(iter(times[index:-1][still[index:-1]].tolist()), None)
