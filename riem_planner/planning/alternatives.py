"""The postures that would do at a waypoint whose goal is `any_of`."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from riem_planner.arrays import Array
from riem_planner.collision.world import World
from riem_planner.errors import PlannerError, Status
from riem_planner.goals.any_of import AnyOf
from riem_planner.goals.pose import PoseGoal
from riem_planner.planning.checks import check_hold, check_range
from riem_planner.planning.estimates import Estimator
from riem_planner.planning.inverse_kinematics import position_range
from riem_planner.planning.kept import check_waypoints_keep, keep_constraints
from riem_planner.planning.options import GUESSES, MOST_GUESSES, OptionFinder
from riem_planner.planning.ranking import Options
from riem_planner.planning.screening_poses import Screened, screen
from riem_planner.planning.turns import periodic_joints, wrapped
from riem_planner.task import Task

_FEW = 4
"""Up to this many entries are each searched as a goal of its own would be."""
_ROUNDS = (6, 40)
"""The random guesses for each pose: at first, and if that finds nothing."""
_ENOUGH = 16
"""How many postures are taken from the screening."""
_SAME = 0.05
_OF_ONE_ENTRY = (
    *(Status.GOAL_OUT_OF_REACH, Status.GOAL_OUT_OF_RANGE),
    *(Status.GOAL_IN_COLLISION, Status.CANNOT_HOLD),
)


class AlternativeFinder:
    """Stands in for an `OptionFinder`, and gathers the options of the most promising entries.

    Many poses are screened together and ranked by the estimated cost of getting there. Only the
    best get an `OptionFinder` of their own, which has the last word on each posture.
    """

    rounded = False
    """`AnyOf` forgives each entry's rounding by itself."""

    def __init__(
        self, task: Task, index: int, worlds: list[World], watch: Callable[[], None]
    ) -> None:
        self._task, self._index, self._worlds, self._watch = task, index, worlds, watch
        self._phase = task.phases[index - 1]
        assert isinstance(self._phase.goal, AnyOf)
        self._entries = self._phase.goal.any_of
        self._random = np.random.default_rng(0)
        self._found: list[Options] = []
        self._refusals: dict[int, PlannerError] = {}

    def find(self, near: Array, guesses: int) -> Options:
        """The options, from the postures `near` [row, joint] and from some random `guesses`.

        Raises:
            PlannerError: if no entry has any.
        """
        entries = dict(enumerate(self._entries))
        poses = {key: one for key, one in entries.items() if isinstance(one, PoseGoal)}
        if len(poses) <= _FEW:
            poses = {}
        others = [key for key in entries if key not in poses]
        for key in others:
            self._search(key, near, guesses, MOST_GUESSES if len(others) <= _FEW else 1)
        doubtful = others if len(others) > _FEW else []
        if poses:
            doubtful = [*self._screened(poses, near), *doubtful]
        for key in doubtful:
            if not self._found:
                self._search(key, near, GUESSES, MOST_GUESSES)
        if not self._found:
            raise self._refusal()
        postures, turning, either_way = zip(*self._found, strict=True)
        return Options(np.vstack(postures), np.all(turning, axis=0), np.all(either_way, axis=0))

    def _screened(self, poses: dict[int, PoseGoal], near: Array) -> list[int]:
        """Take the best of many poses. Gives those that deserve a full search if all else fails."""
        known = len(self._found)
        for count in _ROUNDS:
            draws = self._random.uniform(*position_range(self._task), (count, near.shape[1]))
            draws[::2] = (draws[::2] + near[0]) / 2
            guesses = np.vstack([near[:2], draws])
            rows = screen(self._task, self._phase.robot, poses, guesses, self._watch)
            self._take_best(rows, near)
            if len(self._found) > known:
                break
        order = rows.misses.argsort(kind="stable")
        return list(dict.fromkeys(rows.entry[[order[0], *order[rows.reached[order]]]].tolist()))

    def _take_best(self, rows: Screened, near: Array) -> None:
        taken = 0
        for key, posture in self._ranked(rows, near):
            self._watch()
            touches = (world.touching(posture, resting=False) for world in self._worlds)
            if not any(touches) and (taken := taken + self._search(key, posture[None])) == _ENOUGH:
                return

    def _ranked(self, rows: Screened, near: Array) -> Iterator[tuple[int, Array]]:
        """The distinct postures with their entries, alternately the quickest and the lightest."""
        task, estimate, turning = self._task, Estimator(self._task), periodic_joints(self._task)
        keys, postures = rows.entry[rows.reached], rows.postures[rows.reached]
        if not len(keys):
            return
        later = task.waypoints[self._index + 1 :]
        following = later[~np.isnan(later).any(axis=1)][:1]
        previous = near[: max(len(near) - len(following), 1)]
        moves = postures - previous[:, None]
        costs = estimate(wrapped(moves, turning) if self._index > 1 else moves).min(axis=0)
        costs += estimate(wrapped(postures - following[:, None], turning)).sum(axis=0)
        costs[~keep_constraints(task, self._index, postures)] += costs.max()
        seen: dict[int, list[Array]] = {}
        for row in costs.argsort(axis=0, kind="stable").ravel():
            earlier = seen.setdefault(int(keys[row]), [])
            if all(abs(postures[row] - other).max() > _SAME for other in earlier):
                earlier.append(postures[row])
                yield int(keys[row]), postures[row]

    def _search(self, key: int, near: Array, guesses: int = 0, most: int = 1) -> bool:
        """Add one entry's options, or note why it has none."""
        task, index = self._task, self._index
        phase = replace(self._phase, goal=self._entries[key])
        task = replace(task, phases=(*task.phases[: index - 1], phase, *task.phases[index:]))
        try:
            found = OptionFinder(task, index, self._worlds, self._watch, most).find(near, guesses)
            if not np.isnan(task.waypoints[index]).all():
                self._check_given(task, found.postures[0])
        except PlannerError as error:
            if error.status not in _OF_ONE_ENTRY:
                raise
            self._refusals[key] = error
            return False
        self._found.append(found)
        return True

    def _check_given(self, task: Task, posture: Array) -> None:
        """Refuse joint positions for what they would have been refused as the only goal."""
        name = task.waypoint_name(self._index)
        check_waypoints_keep(task)
        if task.check_limits:
            check_range(task, posture, name, Status.GOAL_OUT_OF_RANGE)
            if self._index == len(task.phases) and not task.goal_velocity.any():
                check_hold(task, posture, "goal")
        for world in self._worlds:
            if world.touching(posture, resting=False):
                world.require_free(posture, name)

    def _refusal(self) -> PlannerError:
        """An entry that is within reach tells more than one that is not."""
        key = min(self._refusals, key=lambda k: self._refusals[k].status is _OF_ONE_ENTRY[0])
        return PlannerError(
            f"none of the {len(self._entries)} entries of any_of will do. Of any_of[{key}]: "
            f"{self._refusals[key]}",
            self._refusals[key].status,
            self._refusals[key].exhibit,
        )
