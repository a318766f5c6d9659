"""Recorded torques as a few linear equations for each joint, with how far each can be trusted."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lstsq, qr

from riem_planner.analysis.identification.excerpts import Excerpt, Excerpts
from riem_planner.analysis.identification.regressor import by_joint, regressor
from riem_planner.analysis.motions.figures import rms
from riem_planner.arrays import Array
from riem_planner.model.robot import Robot

FLAWS = 6
"""How many columns each joint has for what no URDF can describe; see `_flaws`."""
MEMORY = 0.1
"""Seconds. Errors of a model change slowly, so closer samples tell nothing new."""
BLOCK = 0.5
"""Seconds. What is left of an error in a mean over this time shows if it is slower still."""
MOST_INDEPENDENT = 100
"""A model's error comes back whenever the motion does. So however long a recording is, it counts
as no more than this many independent samples of each joint, where deviations are concerned."""
RESTING_WEIGHT = 0.3
"""At rest, friction holds an unknown part of the load."""
LEAST_NOISE = 1e-3
"""The share of the largest joint's torque below which no model is trusted."""
CREEPING = 0.1
"""In rad/s or m/s: the speed below which friction rises, by Stribeck's effect."""
_BLUR = 0.3


class TorqueEquations(NamedTuple):
    """`matrices @ parameters ≈ targets`, weighted so that each equation has noise of size 1.

    The parameters are `FitVector.linear`, and then the flaws of each joint.

    Attributes:
        matrices: [joint, equation, parameter].
        targets: [joint, equation].
        trust: [joint]: a further weight, for deviations. It counts only what the flaws leave of
            the error, but allows for errors that do not average out.
    """

    matrices: Array
    targets: Array
    trust: Array


def torque_equations(robot: Robot, samples: Excerpts) -> TorqueEquations:
    """Reduce the samples to as many equations for each joint as there are parameters."""
    rows = samples.rows
    torque, speed = np.nan_to_num(rms(rows.effort)), np.maximum(rms(rows.velocities), CREEPING)
    factors: Array = np.empty(0)
    means: list[Array] = []
    for piece in samples.pieces:
        motion = piece.motion
        columns = regressor(robot, *motion.state, np.sign(motion.velocities))
        flaws = map(by_joint, _flaws(robot, piece, torque, speed))
        table = np.concatenate([columns, *flaws, motion.effort[:, :, None]], axis=2)
        table[np.isnan(motion.effort)] = 0.0
        table[motion.velocities == 0] *= RESTING_WEIGHT
        blocks = np.array_split(table, np.clip(round(np.ptp(motion.times) / BLOCK), 1, len(table)))
        means += [block.mean(axis=0) for block in blocks]
        table = table.swapaxes(0, 1)
        stacked = np.concatenate([factors, table], axis=1) if factors.size else table
        factors = np.array([qr(own, mode="r")[0][: table.shape[2]] for own in stacked])

    known = np.maximum(np.count_nonzero(~np.isnan(rows.effort), axis=0), 1)
    seconds, trust = samples.seconds * known / len(rows.times), np.ones(len(torque))
    least = max((LEAST_NOISE * torque.max()) ** 2, 1e-24)
    for joint, factor in enumerate(factors):
        independent = max(min(seconds[joint] / MEMORY, known[joint]), 1.0)
        squares = _squared_error(factor, columns.shape[2])
        # A real joint's friction reverses in its own way, and the plain sign predicts it best. But
        # where the blur of smoothing is most of the error, it would make friction seem too small.
        blurred, count = factor.copy(), len(torque)
        blur = factor[:, joint - count - 1] / (_BLUR * torque[joint] or 1.0)
        blurred[:, columns.shape[2] - 2 * count + joint] += blur
        blurred[:, joint - count - 1] = 0.0
        if (fewer := _squared_error(blurred, columns.shape[2])) < 0.7 * squares:
            factor[:], squares = blurred, fewer
        noise = max(squares / known[joint], least)
        # A fit takes up some of the noise: the more so, the fewer samples there are.
        best, rank = _best_fit(factor, factor.shape[1] - 1)
        quick = np.sum((factor @ best) ** 2) / known[joint] / max(1 - rank / independent, 0.25)
        slow = np.mean([(mean[joint] @ best) ** 2 for mean in means])
        slow /= max(1 - rank / len(means), 0.25)
        doubt = max(max(quick, least) / min(independent, MOST_INDEPENDENT), slow / len(means))
        trust[joint] = np.sqrt(noise / independent / doubt)
        factor *= np.sqrt(independent / known[joint] / noise)
    return TorqueEquations(factors[..., :-1], factors[..., -1], trust)


def _squared_error(factor: Array, width: int) -> float:
    return float(np.sum((factor @ _best_fit(factor, width)[0]) ** 2))


def _best_fit(factor: Array, width: int) -> tuple[Array, int]:
    """Fit the last column by the first few. Give what turns a row into its error, and the rank."""
    weights = np.zeros(factor.shape[1])
    weights[:width], _, rank, _ = lstsq(factor[:, :width], factor[:, -1], 1e-6)
    weights[-1] = -1.0
    return weights, rank


def _flaws(robot: Robot, piece: Excerpt, torque: Array, speed: Array) -> list[Array]:
    """What real joints do beyond the model, each [sample, joint] and of the size to be expected."""
    motion, directions = piece
    load = robot.without_friction().inverse_dynamics(*motion.state)
    pace = abs(motion.velocities)
    return [
        0.1 * torque * np.ones_like(load),  # the sensor's offset, or a cable's pull
        0.01 * np.gradient(load, motion.times, axis=0),  # effort and position are stamped apart
        0.1 * abs(load) * directions,  # a gear's friction grows with its load
        0.1 * torque * directions * np.exp(-pace / CREEPING),
        0.1 * torque * directions * (pace / speed) ** 2,  # viscous friction is not linear
        _BLUR * torque * (directions - np.sign(motion.velocities)),  # smoothing blurs its reversal
    ]
