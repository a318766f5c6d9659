"""How far a run is from the true motion, estimated from runs with other steps.

The scheme is of second order. So two runs whose steps are in the ratio r differ by r² − 1 times the
error of the finer one (Richardson's estimate), once both are near the truth.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.mechanisms.parts import Drive, Motor

if TYPE_CHECKING:
    from riem_planner.mechanisms.simulation import Simulation

TOLERANCE = 0.01
"""The error that is allowed: in rad, as a share of the mechanism's size or of the longest travel of
a joint, whichever is least; and as a share of each objective that is an integral."""
AIM = 0.5
"""The share of the tolerance within which a step has to stay, for it to be recommended."""
ROUNDING_ERROR = 1e-8
UNSEEN = 0.05
"""The share of its range by which an actuator's curve may peak between two steps."""
FEWEST_STEPS, MOST_STEPS = 16, 20_000
"""Of a run that is made for comparison. The first finer one is made whatever its length."""

Rerun = Callable[[float], "Simulation"]
"""Simulates the same mechanism with another step."""


@dataclass(frozen=True)
class StepAccuracy:
    """An estimate of the error that a run has from the length of its step.

    Attributes:
        positions: Joint → its largest error at any time, in rad or m. None if it is unknown.
        objectives: Name → its error. None if it is unknown.
        step: A step that will do, in s: the run's own if it does. None if none was found.
        warning: Why the run's own step does not do; None if it does.
    """

    positions: dict[str, float] | None
    objectives: dict[str, float] | None
    step: float | None
    warning: str | None = None


class _Errors(NamedTuple):
    """`excess` is the largest error over its tolerance, and `worst` that error in words."""

    positions: dict[str, float]
    objectives: dict[str, float]
    excess: float
    worst: str


def estimate_accuracy(run: "Simulation", rerun: Rerun) -> StepAccuracy:
    """Compare a run with one of twice the step. If that leaves doubt, try ever shorter steps."""
    coarse = _tried(rerun, 2 * run.step) if len(run.times) > 2 * FEWEST_STEPS else None
    if (
        coarse is not None
        and not _missed_peak(coarse)
        and (own := _errors(run, coarse)).excess <= AIM
    ):
        return StepAccuracy(own.positions, own.objectives, run.step)

    duration, finest, enough = float(run.times[-1]), run, None
    earlier, step = run.step, _rounded_down(min(run.step / 2, duration / FEWEST_STEPS))
    while enough is None and (finest is run or duration / step <= MOST_STEPS):
        if (finer := _tried(rerun, step)) is None:
            break
        excess = _errors(finer, finest).excess
        # Runs that are far apart in their steps, or have few of them, may agree by chance.
        comparable = finest.step <= 2.6 * finer.step and len(finest.times) > FEWEST_STEPS
        if comparable and excess <= AIM and not _missed_peak(finest):
            enough = earlier if _errors(finest, finer).excess <= AIM else step
        finest, earlier = finer, step
        step = _rounded_down(step / float(np.clip(math.sqrt(excess / AIM) / 2, 2, 4)))
    if finest is run:
        warning = f"the error of this run is unknown, since one with a step of {step:g} s fails."
        return StepAccuracy(None, None, None, warning)
    if peak := _missed_peak(finest):
        warning = (
            f"the error of this run is unknown: {peak} falls between steps even of "
            f"{finest.step:.3g} s. Take a step that is shorter than that peak."
        )
        return StepAccuracy(None, None, None, warning)
    own = _errors(run, finest)
    if own.excess <= 1:
        return StepAccuracy(own.positions, own.objectives, run.step)
    cure = f"A step of {enough:g} s will do." if enough else _without_a_step(finest)
    warning = f"the step of {run.step:.3g} s is too long: {own.worst}. {cure}"
    return StepAccuracy(own.positions, own.objectives, enough, warning)


def _missed_peak(run: "Simulation") -> str | None:
    """Name a peak of an actuator's table that no step meets. Runs that miss it agree, wrongly."""
    parts, times = run._linkage.parts, run.times
    actuators: list[Motor | Drive] = [*parts.motors, *parts.drives]
    for actuator in actuators:
        curve = actuator.curve
        if not len(breaks := curve.breaks[(curve.breaks > 0) & (curve.breaks < times[-1])]):
            continue
        given, sampled, after = (
            curve.values(breaks),
            curve.values(times),
            times.searchsorted(breaks),
        )
        sides = sampled[[after - 1, after]]
        beyond = abs(given - given.clip(sides.min(axis=0), sides.max(axis=0)))
        if beyond.max() > UNSEEN * np.ptp(np.r_[given, sampled]) + ROUNDING_ERROR:
            joint = run.joint_names[actuator.joint]
            return f"the peak of the actuator of {joint!r} at {breaks[beyond.argmax()]:g} s"
    return None


def _without_a_step(finest: "Simulation") -> str:
    return (
        f"Steps down to {finest.step:.3g} s were tried, and none could be shown to do. Take a "
        "shorter one, or a shorter duration: if the motion is chaotic, no step will do."
    )


def _tried(rerun: Rerun, step: float) -> "Simulation | None":
    try:
        return rerun(step)
    except PlannerError:
        return None


def _errors(run: "Simulation", other: "Simulation") -> _Errors:
    """The errors of `run`, from how it differs from a run with another step."""
    factor = 1 / abs(1 - (other.step / run.step) ** 2)
    coarse, fine = sorted((run, other), key=lambda one: len(one.times))
    between = CubicHermiteSpline(fine.times, fine.positions, fine.velocities)(coarse.times)
    apart: Array = factor * abs(coarse.positions - between).max(axis=0)
    linkage = run._linkage
    travel = (np.ptp(fine.positions, axis=0) / linkage.units).max()
    allowed = (TOLERANCE * min(travel, 1.0) + ROUNDING_ERROR) * linkage.units
    found = [
        (
            error / most,
            f"joint {name!r} is off by about {error:.2g} {'rad' if one.angular else 'm'}",
        )
        for (name, one), error, most in zip(
            linkage.parts.description.movable.items(), apart, allowed, strict=True
        )
    ]
    objectives = {n: factor * abs(x - other.objectives[n]) for n, x in run.objectives.items()}
    if max(found)[0] <= 1:  # or else a joint's error is the plainer thing to report
        # An objective that is all but 0, as at an optimum, would never be within a share of itself.
        least = 1e-4 * sum(map(abs, fine.objectives.values())) + ROUNDING_ERROR
        found += [
            (
                error / (TOLERANCE * max(abs(fine.objectives[name]), least)),
                f"the objective {name!r} is off by about {error:.2g}",
            )
            for name, error in objectives.items()
            if not linkage.parts.objectives[name].final
        ]
    return _Errors(dict(zip(run.joint_names, apart.tolist(), strict=True)), objectives, *max(found))


def _rounded_down(step: float) -> float:
    """The next of 1, 2, 2.5 and 5 times a power of ten."""
    power = math.floor(math.log10(step) + 1e-9)
    steps = (float(f"{digits}e{power}") for digits in (5, 2.5, 2, 1))
    return next(one for one in steps if one <= step * (1 + 1e-6))
