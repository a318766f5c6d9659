"""A plan that is read back from its file."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from riem_planner.curves.spline import Spline
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import FileName, locate
from riem_planner.inputs.values import blaming, mapping, number, sequence
from riem_planner.results.points import TimedPoints, read_document, read_points
from riem_planner.results.trajectory import Sample, StepResult, Trajectory


class SavedTrajectory(Trajectory):
    """What `Trajectory.load` gives: a plan's motion and figures, without its robot and request."""

    _points: TimedPoints
    _document: Mapping[str, Any]

    def __init__(self, path: FileName) -> None:
        file = locate(path)
        with blaming(file):
            document = read_document(file)
            points = read_points(document)
            whole = points.states.shape[2] == 3 and points.effort is not None
            if points.source != "plan" or not whole or points.times[0] or len(points.times) < 2:
                raise PlannerError("this is not a plan file, as riem-planner plan writes it.")
            vars(self).update(
                cost=number(document.get("cost"), "cost"),
                solve_time=number(document.get("solve_time"), "solve_time"),
                certificate=dict(mapping(document.get("certificate"), "certificate")),
                warnings=tuple(sequence(document.get("warnings", ()), "warnings")),
                _spline=Spline(points.times, points.states, np.array([0, len(points.times) - 1])),
                steps=tuple(
                    StepResult(end, step.get("chosen"))
                    for end, step in zip(points.step_ends, document.get("steps") or (), strict=True)
                ),
                _points=points,
                _document=document,
            )

    @property
    def joint_names(self) -> list[str]:
        """The joints, in the order of all vectors."""
        return list(self._points.joint_names)

    @property
    def chosen(self) -> int | None:
        """The index of the entry of the goal's `any_of` that it reaches; None for other goals."""
        return self._document.get("chosen")

    def sample(self, t: ArrayLike) -> Sample:
        """The motion at a time or at several. `effort` is linear between the file's points."""
        times, shape = self._times(t)
        q, v, a = self._spline.states(times).transpose(2, 0, 1).copy()
        assert self._points.effort is not None
        effort = np.column_stack([np.interp(times, self.times, u) for u in self._points.effort.T])
        return Sample(*(rows.reshape(*shape, q.shape[1]) for rows in (q, v, a, effort)))

    def to_dict(self) -> dict[str, Any]:
        """The file's content."""
        return deepcopy(dict(self._document))

    def _not_saved(self) -> NoReturn:
        raise PlannerError(
            "a plan file holds only the motion. For costates, sensitivities or a warm start, plan "
            "its request again."
        )

    _task = _memory = _adjoint = property(_not_saved)  # type: ignore[assignment]
