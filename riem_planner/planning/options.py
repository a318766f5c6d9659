"""The postures that would do at one waypoint: they meet its goal, are free, and can be held."""

from collections.abc import Callable

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.collision.distances import CONTACT
from riem_planner.collision.pairing import DEEPEST
from riem_planner.collision.world import World
from riem_planner.errors import Exhibit, PlannerError, Status
from riem_planner.model.units import joint_names
from riem_planner.planning.checks import check_hold, usable_effort
from riem_planner.planning.inverse_kinematics import REACHED, InverseKinematics, position_range
from riem_planner.planning.kept import broken_constraints, keep_constraints
from riem_planner.planning.posture_rules import within_constraints
from riem_planner.planning.ranking import Options
from riem_planner.planning.rests import restful
from riem_planner.planning.turns import nearest_turn, wrapped
from riem_planner.solver.conditions import goal_formulas
from riem_planner.task import Task

GUESSES = 48
"""How many random guesses make a batch."""
MOST_GUESSES = 400
"""Further batches are tried up to about this many, while no posture will do."""
_SAME = 0.05
"""Postures count as one if no joint differs by more, in rad or m."""
_NEARLY = 1e-2
"""A posture that misses by less is looked at again, in case its goal was rounded."""
_SUNK_BY_CHOICE = 8e-3
"""How deep a posture that the planner chose may press a part into its support, in metres."""
_SUNK_POSTURES = 16
_LIGHTENED = 6
_POSE_ENTRIES = 6
"""A goal with this many equations dictates where a carried part is."""


class OptionFinder:
    """Finds the options for the waypoint at the end of one phase.

    `worlds` are those of the phases that meet there; there are none if collisions are ignored.

    Attributes:
        rounded: whether the postures that were found meet the goal only to within its rounding.
    """

    def __init__(
        self,
        task: Task,
        index: int,
        worlds: list[World],
        watch: Callable[[], None],
        most_guesses: int = MOST_GUESSES,
    ) -> None:
        self._most_guesses = most_guesses
        self._task, self._worlds, self._watch = task, worlds, watch
        self._phase, self._given = task.phases[index - 1], task.waypoints[index]
        self._name, self._is_last = task.waypoint_name(index), index == len(task.phases)
        self._index = index
        self._random = np.random.default_rng(0)
        self._colliding: list[Array] = []
        self._breaking: list[Array] = []
        self.rounded = False

    def find(self, near: Array, guesses: int) -> Options:
        """The options, from the postures `near` [row, joint] and from some random `guesses`.

        Raises:
            PlannerError: if there is none.
        """
        task, phase = self._task, self._phase
        wrapping = task.robot.continuous & task.shortest_way
        if goal_formulas(phase.robot, phase.goal) is None:
            return Options(self._completed(near), wrapping, np.zeros_like(wrapping))
        solver = InverseKinematics(task, phase.robot, phase.goal, self._watch)
        postures = self._solved(solver, near, guesses)
        if phase.rest:
            postures = restful(task, self._index, postures)
        elif self._is_last and task.check_limits and not task.goal_velocity.any():
            postures = self._holdable(solver, postures)
        turning = solver.periodic | (wrapping & ~np.isnan(self._given))
        return Options(self._roomy(postures), turning, solver.periodic)

    def _completed(self, near: Array) -> Array:
        """For a goal of joint positions. A free joint stays where it was, if that will do."""
        free = np.isnan(self._given)
        if not free.any():
            return self._given[None]
        still = np.zeros_like(free)
        staying = _distinct(np.where(free, near, self._given), still)
        for batch in range(MOST_GUESSES // GUESSES):
            postures = np.where(free, self._draws(GUESSES), self._given) if batch else staying
            if len(found := self._admitted(self._within_constraints(postures), still)):
                return found
        return staying[:1]  # it is refused where its world is made, or by the verifier

    def _solved(self, solver: InverseKinematics, near: Array, guesses: int) -> Array:
        """Distinct postures that meet the goal exactly, or failing that within its rounding."""
        missed: list[tuple[Array, Array]] = []
        batch, tried = np.vstack([near, self._first_guesses(solver, near[0], guesses)]), 0
        dictated = solver.conditions.exact.sum() >= _POSE_ENTRIES
        while tried < self._most_guesses:
            postures, misses = solver.descend(batch)
            postures = nearest_turn(self._task, postures, near[0], solver.periodic)
            reached = abs(misses).max(axis=1) < REACHED
            found = self._admitted(self._within_constraints(postures[reached]), solver.periodic)
            if len(found) or (dictated and len(found := self._least_sunk(DEEPEST))):
                return found
            missed.append((postures[~reached], misses[~reached]))
            tried += len(batch)
            batch = self._centred(self._draws(min(2 * GUESSES, self._most_guesses - tried)))
        postures, misses = (np.vstack(part) for part in zip(*missed, strict=True))
        if not (self._colliding or self._breaking):
            found = self._within_rounding(solver, postures[abs(misses).max(axis=1) < _NEARLY])
            self.rounded = True
        if len(found) or len(found := self._least_sunk(DEEPEST if dictated else _SUNK_BY_CHOICE)):
            return found
        raise self._refusal(postures[np.argsort((misses**2).sum(axis=1))[:1]], tried)

    def _first_guesses(self, solver: InverseKinematics, previous: Array, count: int) -> Array:
        """Half are nearer the previous posture. Joints that the goal does not involve stay."""
        if not count:
            return np.zeros((0, len(previous)))
        draws = self._draws(count)
        draws[::2] = (draws[::2] + previous) / 2
        return np.where(solver.conditions(draws)[1].any(axis=(0, 1)), draws, previous)

    def _centred(self, guesses: Array) -> Array:
        """Half of them moved to the middle of a region. From outside, a descent ends on its rim."""
        if (centre := self._phase.goal.without_tolerance) is not None and len(guesses):
            solver = InverseKinematics(self._task, self._phase.robot, centre, self._watch)
            guesses[::2] = solver.descend(guesses[::2])[0]
        return guesses

    def _draws(self, count: int) -> Array:
        lower, upper = position_range(self._task)
        return self._random.uniform(lower, upper, (max(count, 0), len(lower)))

    def _within_constraints(self, postures: Array) -> Array:
        """The postures, with those that break a constraint moved within the goal to keep it."""
        task, index = self._task, self._index
        if not len(postures) or (kept := keep_constraints(task, index, postures, True)).all():
            return postures
        if (
            goal := within_constraints(self._phase.goal, task.phases[index - 1 : index + 1])
        ) is None:
            return postures
        solver = InverseKinematics(task, self._phase.robot, goal, self._watch)
        moved, misses = solver.descend(postures[~kept])
        postures = postures.copy()
        postures[~kept] = np.where(
            abs(misses).max(axis=1)[:, None] < REACHED, moved, postures[~kept]
        )
        return postures

    def _within_rounding(self, solver: InverseKinematics, postures: Array) -> Array:
        """The postures next to these that miss the goal by no more than its rounding."""
        robot, goal = self._phase.robot, self._phase.goal
        if (rounding := goal.rounding()) is None or not len(postures):
            return postures[:0]
        postures = solver.descend(_distinct(postures, solver.periodic), rounding.min() / rounding)[
            0
        ]
        close = [goal.miss_beyond_rounding(robot, posture) is None for posture in postures]
        return self._admitted(postures[close], solver.periodic)

    def _admitted(self, postures: Array, periodic: Mask) -> Array:
        """The distinct ones that keep the constraints and are free. The others are noted."""
        if len(postures):
            kept = keep_constraints(self._task, self._index, postures)
            self._breaking += list(postures[~kept][:1])
            postures = postures[kept]
        known = len(self._colliding)
        free: list[Array] = []
        for posture in _distinct(np.vstack([*self._colliding, postures]), periodic)[known:]:
            self._watch()
            (free if self._is_free(posture) else self._colliding).append(posture)
        return np.reshape(free, (-1, len(self._given)))

    def _is_free(self, posture: Array) -> bool:
        return all(world.is_free(posture) for world in self._worlds)

    def _least_sunk(self, most: float) -> Array:
        """Of postures whose only fault is to press a part into its support, those that do so least.

        The user answers for an overlap that the goal dictates, but not for one that the planner
        chose. `most` is the deepest that is accepted, in metres.
        """
        depths: list[tuple[float, Array]] = []
        for posture in self._colliding:
            self._watch()
            if len(depths) == _SUNK_POSTURES:
                break
            if not any(world.touching(posture, resting=False) for world in self._worlds):
                depth = max(world.sinking(posture, most) for world in self._worlds)
                depths.append((depth, posture))
                most = min(most, depth + CONTACT)
        return np.reshape([q for depth, q in depths if depth <= most], (-1, len(self._given)))

    def _holdable(self, solver: InverseKinematics, postures: Array) -> Array:
        """Those in which the arm can rest. A redundant arm is folded, if that is what it takes."""
        task, robot = self._task, self._phase.robot
        strength = usable_effort(task)
        loads = (abs(robot.gravity_torque(postures)) / strength).max(axis=1)
        if loads.min() >= 1:
            lighter = [
                solver.lightened(q, strength) for q in postures[loads.argsort()[:_LIGHTENED]]
            ]
            postures = np.vstack([postures, self._admitted(np.array(lighter), solver.periodic)])
            loads = (abs(robot.gravity_torque(postures)) / strength).max(axis=1)
        try:
            check_hold(task, postures[loads.argmin()], "goal")
        except PlannerError as error:
            raise PlannerError(
                f"{error} That is the lightest of the {len(postures)} postures found for the pose.",
                error.status,
            ) from None
        return np.asarray(postures[loads < 1])

    def _roomy(self, postures: Array) -> Array:
        """Those that keep the whole clearance, if any does."""
        if not self._phase.scene.clearance:
            return postures
        tight = np.zeros(len(postures), bool)
        for world in self._worlds:
            near = world.rooms(postures, 0.0)
            tight[near.sample[near.distance <= 0]] = True
        return postures if tight.all() else np.asarray(postures[~tight])

    def _refusal(self, closest: Array, guesses: int) -> PlannerError:
        """Why no posture will do. `closest` holds the one that missed the goal least, if any."""
        name, task, phase = self._name, self._task, self._phase
        for world in self._worlds if self._colliding else ():
            count = len(self._colliding)
            which = "its only posture" if count == 1 else f"each of its {count} postures"
            world.require_free(self._colliding[0], f"{name}, and {which} collides")
        if self._breaking:
            broken = " and ".join(broken_constraints(task, self._index, self._breaking[0]))
            return PlannerError(
                f"{name} is out of reach: each posture that was found for it breaks "
                f"{broken}. Choose another, or loosen that limit.",
                Status.GOAL_OUT_OF_REACH,
                Exhibit(self._breaking[0], phase.scene),
            )
        held = (closest[0] <= task.limits.lower) | (closest[0] >= task.limits.upper)
        at_limit = f", with {joint_names(task.robot, held)} at a limit" if held.any() else ""
        shortfall, advice = phase.goal.shortfall(phase.robot, closest[0])
        return PlannerError(
            f"{name} is out of reach: from {guesses} guesses, {shortfall}{at_limit}. {advice}",
            Status.GOAL_OUT_OF_REACH,
            Exhibit(closest[0], phase.scene, goal=phase.goal),
        )


def _distinct(postures: Array, periodic: Mask) -> Array:
    """Without those that repeat an earlier one, give or take whole turns."""
    same = abs(wrapped(postures - postures[:, None], periodic)).max(axis=2, initial=0.0) <= _SAME
    return np.asarray(postures[~np.tril(same, -1).any(axis=1)])
