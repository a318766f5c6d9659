"""A whole recording, motion by motion, as the result of `analyze` and `replay`."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from riem_planner.analysis.bags.recording import Recording
from riem_planner.analysis.bags.storage import Progress
from riem_planner.analysis.motions.efforts import LEAST_CONSTANT, Constants, calibrate
from riem_planner.analysis.motions.estimation import RateFilter, evenly
from riem_planner.analysis.motions.figures import RecordedMotion, measure
from riem_planner.analysis.motions.segmentation import find_motions
from riem_planner.model.robot import Robot
from riem_planner.results.evaluate import running_cost

FORMAT = 1
DEFAULT_COST = "covariant"
Comparison = Callable[[RateFilter, RecordedMotion], list[str]]
"""Adds its figures and curves to a motion, and returns warnings."""


@dataclass(frozen=True)
class Study:
    """The outcome of studying a recording.

    `result` is ready for JSON. `sample` has the motions that were compared, by their index.
    `mixed` says that the joint states come from two sources, so that none of it can be trusted.
    """

    robot: Robot
    result: dict[str, Any]
    sample: dict[int, RecordedMotion]
    mixed: bool = False


def study(
    recording: Recording,
    compare: Comparison,
    *,
    most: int = 10,
    smoothing: float | None = None,
    torque_constants: Constants = None,
    progress: Progress = lambda done: None,
) -> Study:
    """Measure every motion, and compare up to `most` of them, spread evenly."""
    estimator, robot = RateFilter(recording, smoothing), recording.robot
    efforts = calibrate(estimator, torque_constants)
    most *= not recording.states.mixed
    spans = find_motions(estimator, lambda done: progress(0.25 * done))
    chosen, sample, motions, warnings = set(evenly(len(spans), most)), {}, [], []
    for index, span in enumerate(spans):
        motion = measure(estimator, span)
        if index in chosen:
            warnings += compare(estimator, motion)
            sample[index] = motion
        motions.append(motion.figures)
        progress(0.25 + 0.45 * (index + 1) / len(spans) + 0.3 * len(sample) / max(len(chosen), 1))
    warnings += _doubtful_overloads(estimator, efforts, motions)
    keys = dict.fromkeys(key for figures in motions for key in figures)
    result = {
        "format": FORMAT,
        "bag": str(recording.path),
        "robot": robot.description.name,
        "joint_names": robot.joint_names,
        "topics": {
            "joint_states": recording.states.topic.name,
            "reference": recording.plan and recording.plan.topic,
            "commands": recording.commands and recording.commands[0].topic.name,
        },
        "samples": recording.samples,
        "duration": recording.duration,
        "smoothing": estimator.window,
        "effort": efforts,
        "compared": sorted(sample),
        "motions": [keys | figures for figures in motions],
        "warnings": list(dict.fromkeys([*robot.warnings, *recording.warnings, *warnings])),
    }
    return Study(robot, result, sample, recording.states.mixed)


def analyze(
    recording: Recording,
    cost: Any = DEFAULT_COST,
    request: Mapping[str, Any] | None = None,
    **options: Any,
) -> Study:
    """A study that compares motions with the optimum of `cost`, as in a request.

    `request` has the keys that the motions had to keep to, such as `scene` and `keep`.
    """
    from riem_planner.analysis.motions.conditions import JobConditions  # loads the planner
    from riem_planner.analysis.motions.optimality import add_gap

    robot, still = recording.robot, 0 * recording.robot.armature
    running_cost(robot, cost, still, still, still)  # refuse a bad cost before the work
    firsts = recording.states.first_positions(recording.joints)
    conditions = JobConditions(
        robot, request or {}, np.array([firsts.get(n, 0.0) for n in recording.joints])
    )
    recording.warnings += conditions.warnings
    loaded = copy(recording)
    loaded.robot = conditions.loaded
    found = study(loaded, partial(add_gap, conditions, cost), **options)
    found.result.update(cost=cost, conditions=conditions.names)
    return found


def _doubtful_overloads(
    estimator: RateFilter, efforts: list[dict[str, Any]], motions: list[dict[str, Any]]
) -> list[str]:
    """An effort that is not known to be torque is held against no limit, but nor is it hidden."""
    robot = estimator.recording.robot
    if any(abs(joint["fitted_constant"] or 1.0) < LEAST_CONSTANT for joint in efforts):
        return []  # no error of the model explains that
    peaks = np.array([motion["peak_effort"] for motion in motions] or [robot.armature * 0], float)
    shares = np.fmax.reduce(peaks) / robot.limits.effort
    return [
        f"{robot.joint_names[joint]}: the effort reaches {shares[joint]:.3g} times the limit, if "
        "it is torque. If you know that it is, give --torque-constants 1."
        for joint in np.flatnonzero((shares > 1) & ~estimator.is_certain)
    ]
