"""Fitting a robot's inertias, friction, rotor inertia or payload to measured torques."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pinocchio as pin
from scipy.optimize import approx_fprime, least_squares

from riem_planner.analysis.identification.parameters import (
    JOINT_TERMS,
    LIGHTEST,
    FitVector,
    WeldedLinks,
    as_link,
)
from riem_planner.analysis.motions.estimation import Estimate, RateFilter
from riem_planner.analysis.motions.figures import plain, rms
from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.model.description import Link
from riem_planner.model.robot import Robot

PARTS = ("inertia", "friction", "armature")
MOST_PIECES, LONGEST_PIECE = 200, 2.0
LEAST_WINDOW = 0.2
"""Seconds of smoothing, which pass about 9 Hz. Above that, real gears flex and rattle, and what
that adds to the accelerations would make every inertia come out too small."""
MEMORY = 0.1
"""Seconds. Errors of a model change slowly, so closer samples tell nothing new."""
LEFT_OUT = 4
"""Without a bag to check on, every fourth piece is kept out of the fit."""
RESTING_WEIGHT = 0.3
"""At rest, friction holds an unknown part of the load."""
LEAST_NOISE = 1e-3
"""The share of the largest joint's torque below which no model is trusted."""


@dataclass(frozen=True)
class Fit:
    """The new values for a URDF.

    Attributes:
        dynamics: joint → attribute of its <dynamics> → value.
        payload: its frame, and its body in that frame.
        parameters: for each, its owner, name, values and whether the data determine it.
    """

    links: list[Link]
    dynamics: dict[str, dict[str, float]]
    payload: tuple[str, Link] | None
    parameters: list[dict[str, Any]]


@dataclass(frozen=True)
class Excerpts:
    """The pieces of recordings that a fit is made to, or scored on."""

    pieces: list[Estimate]

    @property
    def seconds(self) -> float:
        return sum(float(np.ptp(piece.times)) for piece in self.pieces)

    @cached_property
    def rows(self) -> Estimate:
        columns = zip(*(vars(piece).values() for piece in self.pieces), strict=True)
        return Estimate(*map(np.concatenate, columns))

    def errors(self, robot: Robot) -> Array:
        """Each joint's RMS torque error."""
        return rms(self.rows.effort - robot.inverse_dynamics(*self.rows.state))


def split(fitted: Sequence[RateFilter], checked: Sequence[RateFilter]) -> tuple[Excerpts, Excerpts]:
    """The samples to fit, and others to score the fit on."""
    total = sum(end - start for each in fitted for start, end in each.stretches)
    pieces = _pieces(fitted, float(np.clip(total / (4 * LEFT_OUT), 5 * MEMORY, LONGEST_PIECE)))
    others = _pieces(checked, LONGEST_PIECE) if checked else pieces[1::LEFT_OUT]
    if not checked:
        del pieces[1::LEFT_OUT]
    if len(pieces) < 2 or not others:
        raise PlannerError("the bags are too short to fit and to score. Record a few seconds.")
    return Excerpts(pieces), Excerpts(others)


def _pieces(estimators: Sequence[RateFilter], length: float) -> list[Estimate]:
    """Take pieces that are spread evenly over each recording.

    They are thinned, since samples much closer than the smoothing window add nothing.
    """
    return [
        estimator(*span)[:: max(int(estimator.window / estimator.step / 10), 1)]
        for estimator in estimators
        for span in estimator.spread(MOST_PIECES // len(estimators) + 1, length)
        if span[1] - span[0] > 2 * MEMORY
    ]


def identify(robot: Robot, samples: Excerpts, parts: Collection[str], frame: str | None) -> Fit:
    """The most probable robot, given the samples and that the URDF is roughly right.

    That is least squares on the torques, each joint weighted by its own noise, plus |x|² for the
    `FitVector` x. `frame` carries an unknown payload.
    """
    rows = samples.rows
    if np.isnan(rows.effort).all():
        raise PlannerError("effort is not measured, so nothing can be fitted. Record it.")
    torque = np.nan_to_num(rms(rows.effort))
    matrix, target = _equations(robot, samples, LEAST_NOISE * torque.max())
    # Friction or rotor inertia may plausibly take half of a joint's torque.
    rates = [rms(rows.velocities), np.ones_like(torque), rms(rows.accelerations)]
    scales = torque / 2 / np.maximum(rates, 0.1)

    payload = None
    if frame is not None:
        robot.with_payload({"frame": frame, "mass": 0})  # refuses a frame that cannot carry one
        taken = {*robot.description.links, *robot.description.joints}
        name = next(n for i in range(len(taken) + 1) if (n := f"payload{i or ''}") not in taken)
        bare = FitVector(robot, (), None, scales).linear(np.empty(0))
        unit = FitVector(robot, (), WeldedLinks.payload(robot, frame, name, 1.0), scales)
        effect = matrix @ (unit.linear(np.zeros(10)) - bare)
        guess = effect @ (target - matrix @ bare) / (effect @ effect + 1)
        payload = WeldedLinks.payload(robot, frame, name, max(float(guess), 10 * LIGHTEST))
    unknowns = FitVector(robot, parts, payload, scales)

    def misfit(x: Array) -> Array:
        return matrix @ unknowns.linear(x) - target

    start = np.zeros(len(unknowns.lower))
    x = least_squares(
        lambda x: np.r_[misfit(x), x],
        np.maximum(start, unknowns.lower + 1e-2),
        bounds=(unknowns.lower, np.inf),
        max_nfev=100,
        ftol=1e-6,
    ).x
    links = [
        as_link(name, moments, body.links[name][0])
        for body, own in unknowns.by_body(x)
        for name, moments in body.moments(own).items()
    ]
    dynamics = {
        name: dict(zip(JOINT_TERMS, values.tolist(), strict=True))
        for name, values in zip(robot.joint_names, unknowns.dynamics(x).T, strict=True)
    }
    load = None if frame is None else (frame, links.pop())
    return Fit(links, dynamics, load, _parameters(unknowns, x, misfit, payload))


def _equations(robot: Robot, samples: Excerpts, least_noise: float) -> tuple[Array, Array]:
    """Weighted equations in the linear parameters, reduced to as many as there are parameters."""
    model, data, count = robot.model, robot.model.createData(), len(robot.joint_names)
    width = 10 * model.nv + len(JOINT_TERMS) * count
    factors, known = np.zeros((count, width + 1, width + 1)), np.zeros(count)
    for piece in samples.pieces:
        q, v, a = (values @ robot.coupling.T for values in piece.state)
        rigid = [
            robot.coupling.T @ pin.computeJointTorqueRegressor(model, data, *state)
            for state in zip(q + robot.offset, v, a, strict=True)
        ]
        own = (piece.velocities, np.sign(piece.velocities), piece.accelerations)
        diagonals = [values[:, :, None] * np.eye(count) for values in own]
        table = np.concatenate([rigid, *diagonals, piece.effort[:, :, None]], axis=2)
        table[np.isnan(piece.effort)] = 0.0
        table[piece.velocities == 0] *= RESTING_WEIGHT
        factors = _triangle(np.concatenate([factors, table.swapaxes(0, 1)], axis=1))
        known += np.count_nonzero(~np.isnan(piece.effort), axis=0)
    independent = min(samples.seconds / MEMORY / len(samples.rows.times), 1.0)
    for factor, number in zip(factors, known, strict=True):
        best, _, rank, _ = np.linalg.lstsq(factor[:, :-1], factor[:, -1], rcond=1e-6)
        noise = np.linalg.norm(factor @ np.append(best, -1)) / np.sqrt(max(number - rank, 1))
        factor *= np.sqrt(independent) / max(noise, least_noise, 1e-12)
    reduced = _triangle(factors.reshape(-1, width + 1))
    return reduced[:, :-1], reduced[:, -1]


def _triangle(equations: Array) -> Array:
    """Reduce equations to as many as there are columns, with the same squared error everywhere."""
    return np.asarray(np.linalg.qr(equations, mode="r"))


def _parameters(
    unknowns: FitVector, x: Array, misfit: Callable[[Array], Array], payload: WeldedLinks | None
) -> list[dict[str, Any]]:
    """Report each parameter, and whether it is identified.

    It is if the data alone halve the doubt that the URDF leaves.
    """
    slopes, sensitivity = (approx_fprime(x, f, 1e-6) for f in (unknowns.values, misfit))
    strengths, directions = np.linalg.eigh(sensitivity.T @ sensitivity)
    shares = (slopes @ directions) ** 2
    before, after, alone = (
        np.sqrt(shares @ (1 / (weight * np.maximum(strengths, 0) + prior)))
        for weight, prior in ((0, 1), (1, 1), (1, 1e-3))
    )
    given, fitted = unknowns.values(0 * x), unknowns.values(x)
    return [
        {
            "of": owner,
            "name": name,
            "given": None if payload and owner == payload.name else plain(given[index]),
            "fitted": plain(fitted[index]),
            "deviation": plain(after[index]),
            "identified": bool(alone[index] < before[index] / 2),
        }
        for index, (owner, name) in enumerate(unknowns.names)
    ]
