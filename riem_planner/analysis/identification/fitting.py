"""Fitting a robot's inertias, friction, rotor inertia, payload and torque constants together."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from riem_planner.analysis.identification.doubts import Doubts
from riem_planner.analysis.identification.equations import torque_equations
from riem_planner.analysis.identification.excerpts import Excerpts
from riem_planner.analysis.identification.parameters import (
    JOINT_TERMS,
    FitVector,
    WeldedLinks,
    as_link,
    joint_scales,
)
from riem_planner.analysis.identification.problem import GAIN_SPREAD, FitProblem
from riem_planner.analysis.motions.figures import plain, rms
from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.model.description import Link
from riem_planner.model.robot import Robot

PARTS = ("inertia", "friction", "armature")
CONSTANT = "torque constant"
ROOMY = 4.0
"""The spread of rotor inertia, which a URDF seldom gives, and which may exceed a link's."""
ANY_SIZE = 30.0
"""The spread of a gain that is fitted, and then also of friction and rotor inertia: their priors
would pull on it, so that only the URDF's masses may set its scale."""
_INERTIA, _PAYLOAD = ("mass", "shape"), ("load", "load shape")


@dataclass(frozen=True)
class Fit:
    """The new values for a URDF.

    Attributes:
        dynamics: joint → attribute of its <dynamics> → value.
        payload: its frame, and its body in that frame.
        gains: [joint]: the factor by which the effort is best multiplied; 1 if it is not fitted.
        parameters: for each, its owner, name, values and whether the data determine it.
        unasked: the owner and the name of each joint's parameter that was not to be fitted, and
            that the data contradict.
    """

    links: list[Link]
    dynamics: dict[str, dict[str, float]]
    payload: tuple[str, Link] | None
    gains: Array
    parameters: list[dict[str, Any]]
    unasked: list[tuple[str, str]]


def identify(
    robot: Robot, samples: Excerpts, parts: Collection[str], frame: str | None, gains: bool = False
) -> Fit:
    """The most probable robot, given the samples and that the URDF is roughly right.

    That is least squares on the efforts, each joint weighted by its own noise, plus the distance
    from the URDF. All parts take part, so that one that is asked for does not absorb the error of
    another. Only those in `parts` are changed in the result.

    Args:
        frame: carries an unknown payload.
        gains: whether the torque constants are fitted too.
    """
    rows = samples.rows
    if np.isnan(rows.effort).all():
        raise PlannerError("effort is not measured, so nothing can be fitted. Record it.")
    torque = np.nan_to_num(rms(rows.effort))
    scales = joint_scales(torque, rms(rows.velocities), rms(rows.accelerations))
    vector = FitVector(robot, None if frame is None else _payload(robot, frame), scales)
    problem = FitProblem(vector, torque_equations(robot, samples))

    spreads = np.where(problem.among(["armature"]), ROOMY, 1.0)
    if gains:
        spreads[problem.among(["friction", "armature", "gain"])] = ANY_SIZE
    # A URDF that is written has to do without flaws and gains. A payload alone is better with them.
    used = ~problem.among(() if not parts else ["flaw"] if gains else ["flaw", "gain"])
    # Masses and gains can stand in for each other, so they are set free only near the answer.
    x = np.zeros(len(spreads))
    for held in ([*_INERTIA, "gain", "load shape"], []):
        x = problem.solve(np.where(used & ~problem.among(held), spreads, 0.0), x)
    trusted = [*(() if "inertia" in parts else _INERTIA), *(() if gains else ["gain"])]
    spreads = Doubts(problem, x).learnt(spreads, trusted)
    if "inertia" not in parts:
        x = problem.solve(np.where(used, spreads, 0.0), x)

    asked = problem.among([*parts, *_PAYLOAD, *(_INERTIA if "inertia" in parts else ())])
    kept = problem.model(np.where(asked, x, 0.0))
    links = [
        as_link(name, moments, body.links[name][0])
        for body, own in vector.by_body(kept)
        if "inertia" in parts or body is vector.payload
        for name, moments in body.moments(own).items()
    ]
    dynamics = {
        name: dict(zip(JOINT_TERMS, values.tolist(), strict=True))
        for name, values in zip(robot.joint_names, vector.dynamics(kept).T, strict=True)
    }
    load = None if frame is None else (frame, links.pop())
    entries = _parameters(robot, problem, x, spreads)
    shown = [*problem.model(asked), *(gains & (torque > 0))]
    # What is lacking matters if it is certain, and takes a tenth of the joint's torque.
    sizes = abs(problem.model(x)) * problem.model(problem.among(["friction", "armature"]) & ~asked)
    unasked = [
        (one["of"], one["name"])
        for one, size in zip(entries, sizes, strict=False)
        if size > 0.2 and abs(one["fitted"] - one["given"]) > 3 * one["deviation"]
    ]
    parameters = [entry for entry, show in zip(entries, shown, strict=True) if show]
    factors = problem.gains(x) if gains else np.ones(len(torque))
    return Fit(links, dynamics, load, factors, parameters, unasked)


def _payload(robot: Robot, frame: str) -> WeldedLinks:
    robot.with_payload({"frame": frame, "mass": 0})  # refuses a frame that cannot carry one
    taken = {*robot.description.links, *robot.description.joints}
    name = next(n for i in range(len(taken) + 1) if (n := f"payload{i or ''}") not in taken)
    return WeldedLinks.payload(robot, frame, name)


def _parameters(
    robot: Robot, problem: FitProblem, x: Array, spreads: Array
) -> list[dict[str, Any]]:
    """Report each parameter and then each gain, with its deviation, and if it is identified.

    It is if the fit halves the doubt about it. A link's has to be so by the data alone, since its
    other parameters are as much in doubt. A payload has to be distinct from none.
    """
    vector, doubts, gains = problem.vector, Doubts(problem, x), problem.gains(x)
    names = [*vector.names, *((joint, CONSTANT) for joint in robot.joint_names)]
    count, model = len(vector.names), problem.model(x)
    slopes = np.zeros((len(names), len(x)))
    slopes[:count, :count] = vector.value_slopes(model)
    slopes[count:, -len(gains) :] = np.diag(GAIN_SPREAD * gains)
    given, fitted = np.r_[vector.values(0 * model), gains**0], np.r_[vector.values(model), gains]
    groups = np.array([*vector.groups, *["gain"] * len(gains)])
    deviations, load = (
        np.hypot(*doubts.deviations(slopes, spreads)),
        np.flatnonzero(np.isin(groups, _PAYLOAD)),
    )
    for _ in range(3) if load.size else ():
        # A centre acts in proportion to the mass, which may be more than the fitted one.
        wider = spreads.copy()
        wider[load[1:]] *= 1 + deviations[load[0]] / fitted[load[0]]
        deviations[load[0]] = np.hypot(*doubts.deviations(slopes[load[:1]], wider))[0]

    before = np.r_[np.linalg.norm(slopes[:count], axis=1), gains]
    alone, _ = doubts.deviations(slopes, np.where(problem.among(["gain", "flaw"]), 0.0, 30.0))
    identified = np.maximum(deviations, alone * np.isin(groups, _INERTIA)) < before / 2
    if load.size:
        identified[load[0]] = True
        identified[load] &= deviations[load[0]] < fitted[load[0]] / 2
    return [
        {
            "of": owner,
            "name": name,
            "given": None if groups[index] in (*_PAYLOAD, "gain") else plain(given[index]),
            "fitted": plain(fitted[index]),
            "deviation": plain(deviations[index]),
            "identified": bool(identified[index]),
        }
        for index, (owner, name) in enumerate(names)
    ]
