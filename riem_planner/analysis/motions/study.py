"""A whole recording, motion by motion, as the result of `analyze` and `replay`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from riem_planner.analysis.bags.recording import Recording
from riem_planner.analysis.bags.storage import Progress
from riem_planner.analysis.motions.efforts import Constants, calibrate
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
    """

    robot: Robot
    result: dict[str, Any]
    sample: dict[int, RecordedMotion]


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
    spans = find_motions(estimator, lambda done: progress(0.25 * done))
    chosen, sample, motions, warnings = set(evenly(len(spans), most)), {}, [], []
    for index, span in enumerate(spans):
        motion = measure(estimator, span)
        if index in chosen:
            warnings += compare(estimator, motion)
            sample[index] = motion
        motions.append(motion.figures)
        progress(0.25 + 0.45 * (index + 1) / len(spans) + 0.3 * len(sample) / max(len(chosen), 1))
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
    return Study(robot, result, sample)


def analyze(recording: Recording, cost: Any = DEFAULT_COST, **options: Any) -> Study:
    """A study that compares motions with the optimum of `cost`, as in a request."""
    from riem_planner.analysis.motions.optimality import add_gap  # loads the planner

    robot, still = recording.robot, 0 * recording.robot.armature
    running_cost(robot, cost, still, still, still)  # refuse a bad cost before the work
    found = study(recording, lambda _, motion: add_gap(robot, cost, motion), **options)
    found.result["cost"] = cost
    return found
