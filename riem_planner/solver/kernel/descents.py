"""One step of Levenberg-Marquardt for each of many postures that descend toward a goal."""

import math
from typing import NamedTuple

from riem_planner.arrays import Array, Mask
from riem_planner.compiler import direct, inline
from riem_planner.lanes import LANES
from riem_planner.solver.kernel.elements import Indices

REACHED = 1e-11
"""A posture meets its goal if it misses no entry of the bound by more than this."""
PATIENCE, _PROGRESS = 8, 0.9
"""A descent ends if this many steps leave more than this share of its squared miss."""
_FIRST_DAMPING = 0.3
"""Per unit of the squared miss."""
_LEAST_DAMPING = 1e-15
_EASING, _STIFFENING = 0.5, 8.0
"""What a step that succeeds, or fails, does to the damping."""
_SIZE, _DAMPING, _EARLIER = range(3)
"""The columns of `Descents.progress`."""
_TURN = 2 * math.pi


class Aim(NamedTuple):
    """What the descents head for.

    Attributes:
        ranges: [2, entry]: the least and the most of each formula.
        weights, targets: [entry]: how much each miss counts; and [row, entry] its shift.
        bounds, periodic: [2, joint]: the joints' ranges; and [joint] whether whole turns are free.
    """

    ranges: Array
    weights: Array
    targets: Array
    bounds: Array
    periodic: Mask


class Descents(NamedTuple):
    """The best point of each descent so far.

    Attributes:
        postures, misses, jacobians: per row. The last two are weighted.
        progress: [row, 3]: the squared miss, the damping, and the squared miss some steps ago.
        going: the rows that have not ended, in the order of their trials among the lanes.
        normal, moving: [entry + 1, entry] and [joint]: scratch.
    """

    postures: Array
    misses: Array
    jacobians: Array
    progress: Array
    going: Indices
    normal: Array
    moving: Array


@inline
def _within_range(aim: Aim, joint: int, position: float) -> float:
    """By whole turns if they will do, and else at the nearer end."""
    lower, upper = aim.bounds[0, joint], aim.bounds[1, joint]
    if aim.periodic[joint] and (position < lower or position > upper):
        excess = position - (lower if position < lower else upper)
        turned = position - math.copysign(_TURN * math.ceil(abs(excess) / _TURN), excess)
        position = turned if lower <= turned <= upper else position
    return float(min(max(position, lower), upper))


@direct
def begin(aim: Aim, descents: Descents, states: Array) -> None:
    """Make the postures, within their ranges, the first trials."""
    for row in range(len(descents.postures)):
        descents.going[row] = row
        for joint in range(descents.postures.shape[1]):
            position = _within_range(aim, joint, descents.postures[row, joint])
            states[row // LANES, joint, 0, row % LANES] = position


@inline
def _take_if_better(
    aim: Aim, descents: Descents, at: int, first: bool, lanes: tuple[Array, Array, Array]
) -> None:
    (states, outputs, jacobians), (block, lane) = lanes, divmod(at, LANES)
    row, size, misses = descents.going[at], 0.0, descents.normal[0]
    for entry in range(len(misses)):
        value = outputs[block, entry, lane]
        misses[entry] = value - min(max(value, aim.ranges[0, entry]), aim.ranges[1, entry])
        size += (aim.weights[entry] * (misses[entry] - aim.targets[row, entry])) ** 2
    better, progress = size < descents.progress[row, _SIZE], descents.progress
    if first:
        progress[row, _DAMPING], progress[row, _EARLIER] = _FIRST_DAMPING, math.inf
    else:
        progress[row, _DAMPING] *= _EASING if better else _STIFFENING
    if not (first or better):
        return
    progress[row, _SIZE] = size
    for joint in range(len(descents.moving)):
        descents.postures[row, joint] = states[block, joint, 0, lane]
    for entry in range(len(misses)):
        weight = aim.weights[entry]
        descents.misses[row, entry] = weight * (misses[entry] - aim.targets[row, entry])
        counts = misses[entry] != 0 or aim.ranges[0, entry] == aim.ranges[1, entry]
        for joint in range(len(descents.moving)):
            slope = jacobians[block, entry, joint, 0, lane]
            descents.jacobians[row, entry, joint] = weight * slope if counts else 0.0


@inline
def _solve(aim: Aim, descents: Descents, row: int) -> None:
    """Put (J Jᵀ + damping)⁻¹ misses in the last row of `normal`, by Cholesky's method.

    A joint that a limit holds takes no part, and gets 0 in `moving`.
    """
    jacobian, normal, count = descents.jacobians[row], descents.normal, len(aim.weights)
    for joint in range(len(descents.moving)):
        slope, position = 0.0, descents.postures[row, joint]
        for entry in range(count):
            slope += descents.misses[row, entry] * jacobian[entry, joint]
        low, high = position <= aim.bounds[0, joint], position >= aim.bounds[1, joint]
        descents.moving[joint] = not ((low and slope > 0) or (high and slope < 0) or (low and high))
    damping = descents.progress[row, _DAMPING] * descents.progress[row, _SIZE]
    for i in range(count + 1):  # the last row is the right-hand side
        for j in range(min(i + 1, count)):
            total = 0.0 if i < count else descents.misses[row, j]
            for joint in range(len(descents.moving) if i < count else 0):
                total += descents.moving[joint] * jacobian[i, joint] * jacobian[j, joint]
            least = damping + _LEAST_DAMPING * (1 + total)
            for k in range(j):
                total -= normal[i, k] * normal[j, k]
            normal[i, j] = math.sqrt(max(total, 0.0) + least) if i == j else total / normal[j, j]
    for i in range(count - 1, -1, -1):
        for k in range(i + 1, count):
            normal[count, i] -= normal[k, i] * normal[count, k]
        normal[count, i] /= normal[i, i]


@direct
def advance(
    aim: Aim, descents: Descents, count: int, steps: int, lanes: tuple[Array, Array, Array]
) -> int:
    """Judge `count` trials, put the next ones in their place, and return how many those are.

    `lanes` holds the trials' states, with their formulas' values and Jacobians. `steps` is how many
    each descent has taken.
    """
    left, entries, progress = 0, len(aim.weights), descents.progress
    for at in range(count):
        _take_if_better(aim, descents, at, steps == 0, lanes)
        row = descents.going[at]
        if not REACHED**2 <= progress[row, _SIZE] < math.inf:
            continue
        if (steps + 1) % PATIENCE == 0:
            if progress[row, _SIZE] > _PROGRESS * progress[row, _EARLIER]:
                continue
            progress[row, _EARLIER] = progress[row, _SIZE]
        _solve(aim, descents, row)
        for joint in range(len(descents.moving)):
            step = 0.0
            for entry in range(entries):
                step += descents.normal[entries, entry] * descents.jacobians[row, entry, joint]
            trial = descents.postures[row, joint] - descents.moving[joint] * step
            lanes[0][left // LANES, joint, 0, left % LANES] = _within_range(aim, joint, trial)
        descents.going[left], left = row, left + 1
    return left
