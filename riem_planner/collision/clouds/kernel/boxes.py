"""Fitting a turned box round some voxels, judging it, and parting them for two tighter boxes.

Lengths are in voxels. A *box* has an axis in each of its 3 rows, followed by the least and the
greatest coordinate of the voxels' centres along that axis.
"""

import math
from typing import Any

from riem_planner.arrays import Array
from riem_planner.collision.kernel.vectors import Vector, dot, load, mix, store
from riem_planner.compiler import borrowing, direct, inline

LOW, HIGH = 3, 4
SLICES = 128
"""A cut is sought between this many slices along each axis."""
_AXES_SAMPLE, _CUT_SAMPLE = 64, 1200
"""About this many of the voxels are looked at to choose the axes, and to choose a cut."""
_TURNS = 8
_ROOM = 40
"""Cells. A robot may be inside a closed box whose sides are all longer."""
_LEAST_GAIN = 0.03
"""A cut that raises the mean log density by less would only peel off a sliver."""


@inline
def _centre(centres: Any, row: int) -> Vector:
    return float(centres[row, 0]), float(centres[row, 1]), float(centres[row, 2])


@borrowing
def _measure(centres: Any, stride: int, box: Array) -> float:
    """Set a box's extent from every `stride`th voxel, and return its volume."""
    volume = 1.0
    for axis in range(3):
        along, low, high = load(box, axis, 0), math.inf, -math.inf
        for row in range(0, len(centres), stride):
            height = dot(along, _centre(centres, row))
            low, high = min(low, height), max(high, height)
        box[axis, LOW], box[axis, HIGH] = low, high
        volume *= high - low + abs(along[0]) + abs(along[1]) + abs(along[2])
    return volume


@borrowing
def _turn(box: Array, about: int, angle: float) -> None:
    first, second = (about + 1) % 3, (about + 2) % 3
    a, b, sine, cosine = load(box, first, 0), load(box, second, 0), math.sin(angle), math.cos(angle)
    store(box, first, 0, mix((cosine, sine, 0.0), a, b, b))
    store(box, second, 0, mix((-sine, cosine, 0.0), a, b, b))


@borrowing
def _principal_angle(centres: Any, stride: int, box: Array, about: int) -> float:
    """The turn about one axis that makes the voxels' other two coordinates uncorrelated."""
    a, b = load(box, (about + 1) % 3, 0), load(box, (about + 2) % 3, 0)
    count = su = sv = difference = product = 0.0
    for row in range(0, len(centres), stride):
        u, v = dot(a, _centre(centres, row)), dot(b, _centre(centres, row))
        count, su, sv = count + 1, su + u, sv + v
        difference, product = difference + u * u - v * v, product + u * v
    return math.atan2(2 * (product - su * sv / count), difference - (su * su - sv * sv) / count) / 2


@direct
def fit_box(centres: Any, boxes: Array) -> int:
    """Make a small box round the voxels, and return its index in `boxes`.

    Box 0 has the grid's axes, and boxes 1 and 2 begin with a guess. Box 2 is turned to the
    principal axes, and the better of the two is turned on for as long as that shrinks it.
    """
    stride = 1 + len(centres) // _AXES_SAMPLE
    if len(centres) == 1:
        _measure(centres, stride, boxes[0])
        return 0
    for sweep in range(6):
        _turn(boxes[2], sweep % 3, _principal_angle(centres, stride, boxes[2], sweep % 3))
    best = 1 + int(_measure(centres, stride, boxes[2]) < _measure(centres, stride, boxes[1]))
    box, angle = boxes[best], 0.5
    least = _measure(centres, stride, box)
    for _ in range(_TURNS):
        for trial in range(6):
            turn = angle if trial % 2 else -angle
            _turn(box, trial // 2, turn)
            volume = _measure(centres, stride, box)
            if volume < least:
                least = volume
            else:
                _turn(box, trial // 2, -turn)
        angle /= 2
    if _measure(centres, stride, boxes[0]) <= 1.05 * least:
        best = 0
    _measure(centres, 1, boxes[best])
    return best


@direct
def part(centres: Any, box: Array, halve: bool, slices: Array) -> int:
    """Reorder two or more voxels into two groups, and return the size of the first.

    The cut is across an axis of their box: that of the longest side if `halve` is set, and
    otherwise where the two groups fill their own boxes most densely. That parts a wall from its
    floor, and ends a sheet at the edge of a hole. `slices` is room to work in: 2 × SLICES × 7.
    """
    axis = 0
    for other in range(3):
        if box[other, HIGH] - box[other, LOW] > box[axis, HIGH] - box[axis, LOW]:
            axis = other
    cut, best = (box[axis, LOW] + box[axis, HIGH]) / 2, _LEAST_GAIN
    for trial in range(0 if halve else 3):
        place, gain = _densest_cut(centres, box, trial, slices)
        if gain > best:
            axis, cut, best = trial, place, gain
    along, count = load(box, axis, 0), 0
    for row in range(len(centres)):
        below = dot(along, _centre(centres, row)) < cut
        for column in range(3):
            centres[row, column], centres[count, column] = (
                centres[count, column],
                centres[row, column],
            )
        count += below
    return count


@borrowing
def _densest_cut(centres: Any, box: Array, axis: int, slices: Array) -> tuple[float, float]:
    """The best place for a cut across one axis, and by how much it raises the mean log density.

    A row of `slices` has the greatest of each coordinate and of its negative, and then a count.
    """
    width = max((box[axis, HIGH] - box[axis, LOW]) / (SLICES - 1), 0.5)
    count = int((box[axis, HIGH] - box[axis, LOW]) / width) + 1
    for at in range(count):
        for column in range(7):
            slices[0, at, column] = -math.inf if column < 6 else 0.0
    for row in range(0, len(centres), 1 + len(centres) // _CUT_SAMPLE):
        centre = _centre(centres, row)
        at = min(int((dot(load(box, axis, 0), centre) - box[axis, LOW]) / width), count - 1)
        slices[0, at, 6] += 1
        for other in range(3):
            height = dot(load(box, other, 0), centre)
            slices[0, at, other] = max(slices[0, at, other], height)
            slices[0, at, 3 + other] = max(slices[0, at, 3 + other], -height)
    for column in range(7):  # side 1 gathers all from a slice on, and side 0 all up to it
        slices[1, count - 1, column] = slices[0, count - 1, column]
        for at in range(count - 2, -1, -1):
            own, rest = slices[0, at, column], slices[1, at + 1, column]
            slices[1, at, column] = max(own, rest) if column < 6 else own + rest
        for at in range(1, count):
            own, rest = slices[0, at, column], slices[0, at - 1, column]
            slices[0, at, column] = max(own, rest) if column < 6 else own + rest
    place, best = 0.0, -math.inf
    for at in range(1, count):
        likelihood = _likelihood(slices, 0, at - 1) + _likelihood(slices, 1, at)
        if likelihood > best:
            place, best = box[axis, LOW] + at * width, likelihood
    return place, (best - _likelihood(slices, 1, 0)) / slices[1, 0, 6]


@inline
def _likelihood(slices: Array, side: int, row: int) -> float:
    """n log(n / volume), of the voxels on one side of a cut."""
    number, volume = slices[side, row, 6], 1.0
    for axis in range(3):
        volume *= slices[side, row, axis] + slices[side, row, 3 + axis] + 1
    return float(number * math.log(number / volume)) if number else -math.inf


@direct
def mark_cells(centres: Any, scale: float, bits: Any) -> None:
    """Set the bit of each cell of another grid that a voxel overlaps. A voxel is `scale` cells.

    `bits` is [x, y, z // 64]. The two grids have the same origin.
    """
    half = 0.5 - 1e-3
    for row in range(len(centres)):
        x, y, z = _centre(centres, row)
        for i in range(int(scale * (x - half)), int(scale * (x + half)) + 1):
            for j in range(int(scale * (y - half)), int(scale * (y + half)) + 1):
                for k in range(int(scale * (z - half)), int(scale * (z + half)) + 1):
                    bits[i, j, k >> 6] |= 1 << (k & 63)


@inline
def _is_set(bits: Any, i: int, j: int, k: int) -> bool:
    if min(i, j, k) < 0 or i >= bits.shape[0] or j >= bits.shape[1] or k >> 6 >= bits.shape[2]:
        return False
    return bool(bits[i, j, k >> 6] >> (k & 63) & 1)


@direct
def find_strays(centres: Any, scale: float, bits: Any, strays: Any) -> None:
    """Mark each voxel whose cell is the only one within two cells that `mark_cells` has set."""
    for row in range(len(centres)):
        x, y, z = _centre(centres, row)
        i, j, k = int(scale * x), int(scale * y), int(scale * z)
        # Most have a neighbour along an axis, which is quick to see.
        alone = not (_is_set(bits, i + 1, j, k) or _is_set(bits, i, j + 1, k))
        for step in range(5**3 if alone else 0):
            a, b, c = step // 25 - 2, step // 5 % 5 - 2, step % 5 - 2
            if (a or b or c) and _is_set(bits, i + a, j + b, k + c):
                alone = False
                break
        strays[row] = alone


@direct
def is_snug(box: Array, scale: float, close: Any, near: Any, reach: Array) -> bool:
    """Whether a box's faces lie wholly in the cells of `near`, and mostly in those of `close`.

    Those are grids as in `mark_cells`, and the box is probed about once in each cell. Nothing can
    get in through such faces, so the inside counts only if there is room for a robot in it. What
    is outside the ball `reach`, a centre and a radius in cells, does not count.
    """
    a, b, c = _probes(box, 0, scale), _probes(box, 1, scale), _probes(box, 2, scale)
    first, second, third = load(box, 0, 0), load(box, 1, 0), load(box, 2, 0)
    is_room, balance = min(a[0], b[0], c[0]) > _ROOM, 0
    for u in range(a[0]):
        for v in range(b[0]):
            inner = 0 < u < a[0] - 1 and 0 < v < b[0] - 1 and not is_room
            for w in range(0, c[0], max(c[0] - 1, 1) if inner else 1):
                probe = a[1] + u * a[2], b[1] + v * b[2], c[1] + w * c[2]
                x, y, z = mix(probe, first, second, third)
                if (x - reach[0]) ** 2 + (y - reach[1]) ** 2 + (z - reach[2]) ** 2 > reach[3] ** 2:
                    continue
                i, j, k = math.floor(x), math.floor(y), math.floor(z)
                if _is_set(close, i, j, k):
                    balance += 1
                elif _is_set(near, i, j, k):
                    balance -= 1
                else:
                    return False
    return balance >= 0


@inline
def _probes(box: Array, axis: int, scale: float) -> tuple[int, float, float]:
    """Their number along an axis, the first one's place and their spacing, in cells."""
    cube = abs(box[axis, 0]) + abs(box[axis, 1]) + abs(box[axis, 2])
    length = scale * (box[axis, HIGH] - box[axis, LOW] + cube)
    count = max(int(length + 0.5), 1)
    return count, scale * (box[axis, LOW] - cube / 2) + length / count / 2, length / count
