"""A plan: the motion, its costates and its certificate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from riem_planner.arrays import Array, Mask
from riem_planner.collision.world import Leeway
from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError, Status
from riem_planner.inputs.files import FileName
from riem_planner.model.robot import Robot
from riem_planner.planning.warm_start import Memory
from riem_planner.results.advice import advise
from riem_planner.results.sensitivities import Sensitivity
from riem_planner.results.waits import sensitivities_with_waits
from riem_planner.signals.measured import Measurements
from riem_planner.task import Task

FORMAT = 1


class Sample(NamedTuple):
    """One row per time, or one vector for one time. `effort` includes all friction."""

    positions: Array
    velocities: Array
    accelerations: Array
    effort: Array


class StepResult(NamedTuple):
    """How one step of a job ends.

    Attributes:
        end_time: in seconds from the start, after the step's wait.
        chosen: the index of the goal that it reaches, if its goal is `any_of`; otherwise None.
    """

    end_time: float
    chosen: int | None


class Costates(NamedTuple):
    """The covectors ρ and ξ, and H, with δJ = [ρ·δq + ξ·δζ] from 0 to T − H δT."""

    rho: Array
    xi: Array
    hamiltonian: Array


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A verified motion, as `plan` returns it.

    Attributes:
        cost: The value of the cost that was minimised, including any `terminal_cost`.
        solve_time: The wall time from the request to the verified plan, in seconds.
        certificate: The margins to the limits, the clearance, and measures of accuracy.
        warnings: What the user should know about the robot, the request or the plan.
    """

    cost: float
    solve_time: float
    certificate: dict[str, Any]
    warnings: tuple[str, ...]
    _task: Task = field(repr=False)
    _memory: Memory = field(repr=False)
    _spline: Spline = field(repr=False)
    _adjoint: Callable[[Array], Array] = field(repr=False)
    """From times to [time, joint, 3]: the derivatives of the cost so far by (q, v, a)."""
    _leeway: Leeway | None = field(default=None, repr=False)
    """None if collisions were ignored."""

    @staticmethod
    def load(path: FileName) -> "Trajectory":
        """Read a plan file back. It has the motion and its figures, but not the robot.

        So it gives no costates, sensitivities or warm start, and its `effort` is linear between
        the file's points. Nothing is verified again: `check` does that.
        """
        from riem_planner.results.saved import SavedTrajectory

        return SavedTrajectory(path)

    @property
    def joint_names(self) -> list[str]:
        """The planned joints, in the order of every vector."""
        return self._task.robot.joint_names

    @property
    def duration(self) -> float:
        """How long the motion takes, in seconds."""
        return self._spline.duration

    @property
    def times(self) -> Array:
        """The knots. The quintics through the samples at these times are the motion, exactly."""
        return self._spline.times.copy()

    @cached_property
    def steps(self) -> tuple[StepResult, ...]:
        """One entry for each of the request's `steps`; none if it has a `goal` instead."""
        task, spline, results = self._task, self._spline, []
        for step, phases in task.step_phases():
            knot = spline.waypoints[phases.stop]
            chosen = step.goal.chosen(task.robot, spline.knots[knot, :, 0])
            results.append(StepResult(float(spline.times[knot]), chosen))
        return tuple(results)

    @property
    def chosen(self) -> int | None:
        """The index of the entry of the goal's `any_of` that it reaches; None for other goals."""
        goal = self._task.steps[-1].goal if self._task.steps else self._task.goal
        return goal.chosen(self._task.robot, self._spline.knots[-1, :, 0])

    def sample(self, t: ArrayLike) -> Sample:
        """Compute the joints' state at one time or at several.

        Args:
            t: In seconds, from 0 to the duration: a number, or an array of shape (T,).

        Returns:
            `positions`, `velocities`, `accelerations` and `effort`, each of shape (n,) or (T, n).
        """
        times, shape = self._times(t)
        q, v, a = self._spline.states(times).transpose(2, 0, 1).copy()
        effort = np.empty_like(q)
        for robot, rows in self._loads(times):
            effort[rows] = robot.inverse_dynamics(q[rows], v[rows], a[rows])
        return Sample(*(rows.reshape(*shape, q.shape[1]) for rows in (q, v, a, effort)))

    def costates(self, t: ArrayLike) -> Costates:
        """Compute the costates and the Hamiltonian, as docs/mathematics.md defines them.

        Args:
            t: As for `sample`.

        Returns:
            `rho` and `xi`, each of shape (n,) or (T, n), and `hamiltonian`.
        """
        times, shape = self._times(t)
        task, terms = self._task, self._memory.problem.objective
        q, v, a, jerk = self._spline.states(times, 4).transpose(2, 0, 1).copy()
        by_q, xi, by_a = np.moveaxis(self._adjoint(times), 2, 0)
        rho, hamiltonian = by_q.copy(), (by_q * v + xi * a).sum(axis=1)
        for robot, rows in self._loads(times):
            measured = Measurements(robot, q[rows], v[rows], a[rows], jerk=jerk[rows])
            hamiltonian[rows] -= measured.evaluate(terms.rate)
            for i in np.flatnonzero(rows):
                rho[i] -= xi[i] @ (robot.christoffel(q[i]) @ v[i])
        if terms.jerk is not None or np.isfinite([task.limits.jerk, task.limits.effort_rate]).any():
            hamiltonian += (by_a * jerk).sum(axis=1)
        vectors = (rows.reshape(*shape, q.shape[1]) for rows in (rho, xi))
        return Costates(*vectors, hamiltonian.reshape(shape)[()])  # type: ignore[call-arg]

    def sensitivities(self) -> list[Sensitivity]:
        """Compute how the optimal cost changes with the ends, the duration, the model and limits.

        Returns:
            One item for each, with `parameter`, `subject`, `value`, `derivative` and `error`.
        """
        return list(self._sensitivities)

    def advice(self) -> list[str]:
        """The largest sensitivities in words, such as "10% more elbow torque saves 41 ms"."""
        problem = self._memory.problem
        only_time = abs(self.cost - problem.objective.time * self.duration) < 1e-9 * self.cost
        seconds_per_cost = self.duration / self.cost if only_time else None
        constraints = (constraint for constraint, _ in problem.terms.owners)
        return advise(self._sensitivities, constraints, self.cost, seconds_per_cost)

    @cached_property
    def _sensitivities(self) -> list[Sensitivity]:
        return sensitivities_with_waits(self._task, self._memory, self._spline)

    def to_dict(self) -> dict[str, Any]:
        """The plan as it is written to a file, ready for JSON."""
        columns = {"time_from_start": self.times, **self.sample(self.times)._asdict()}
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return {
            "format": FORMAT,
            "status": Status.OK.value,
            "joint_names": self.joint_names,
            "points": [dict(zip(columns, row, strict=True)) for row in rows],
            **({} if self.chosen is None else {"chosen": self.chosen}),
            "cost": self.cost,
            "solve_time": self.solve_time,
            "certificate": self.certificate,
            "warnings": list(self.warnings),
            **({"steps": [step._asdict() for step in self.steps]} if self.steps else {}),
        }

    def _loads(self, times: Array) -> Iterator[tuple[Robot, Mask]]:
        """Each robot that moves at some of these times, with its load, and at which of them."""
        task, spline = self._task, self._spline
        phase = np.searchsorted(spline.times[spline.waypoints[1:-1]], times, "right")
        for run in task.runs(lambda phase: phase.robot):
            if (rows := (run.start <= phase) & (phase < run.stop)).any():
                yield task.phases[run.start].robot, rows

    def _times(self, t: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        try:
            times = np.asarray(t, float)
        except (TypeError, ValueError):
            raise PlannerError(f"a time must be a number of seconds, not {t!r}.") from None
        inside = np.clip(times, 0.0, self.duration)
        if (outside := ~(abs(times - inside) <= 1e-6)).any():
            raise PlannerError(
                f"the time {times[outside].flat[0]:g} s is outside the motion, which runs from "
                f"0 to {self.duration:g} s. Clip it to that range."
            )
        return inside.ravel(), times.shape
