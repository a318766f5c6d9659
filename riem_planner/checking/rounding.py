"""How far numbers may be off, judging by the digits that they were written with."""

import numpy as np

from riem_planner.arrays import Array

MOST = 5e-4
"""No number is taken to be further off than this, in SI units: that is three decimals."""
_MOST_DIGITS = 13
_FEW_VALUES = 8
_SINGLE_DIGITS, _SINGLE = 9, 2.0**-24
"""So many digits may have come from a 32-bit float, which is off by this share."""
_DOUBLE = 2.0**-50


def rounding_of(values: Array, factors: Array | float = 1.0) -> Array:
    """The most by which each of some numbers [row, column] may be off, in SI units.

    A column may have a fixed number of decimals, or of significant digits. One with few different
    values does not show how many, and is taken to have about as many as the others.
    `factors` [column] turn their units into SI.
    """
    errors = np.minimum(np.apply_along_axis(_of_column, 0, values) * factors, MOST)
    telling = np.array([len(np.unique(column)) >= _FEW_VALUES for column in values.T])
    usual = np.median(errors, axis=0)[telling].max(initial=0.0)
    errors[:, ~telling] = errors[:, ~telling].clip(None, 10 * usual)
    return np.asarray(np.maximum(errors, _DOUBLE * abs(values) * factors))


def _of_column(values: Array) -> Array:
    sizes = abs(values)
    decades = 10.0 ** np.floor(np.log10(np.where(sizes > 1e-200, sizes, 1.0)))
    place = _last_place(values / decades)
    single = place >= 10.0 ** (1 - _SINGLE_DIGITS) or (values == values.astype(np.float32)).all()
    by_digits = (place * decades / 2 + single * _SINGLE * sizes) * (sizes > 0)
    return np.asarray(np.maximum(by_digits, _last_place(values) / 2))


def even_times(times: Array, errors: Array) -> tuple[Array, Array]:
    """Put times that are a fixed rate's ticks, but for their rounding, back on those ticks.

    Ticks may be missing, and the last time may come early. Gives the times and their errors.
    """
    if len(times) < 4:
        return times, errors
    steps = np.diff(times[:-1])
    ticks = np.r_[0, np.cumsum(np.maximum(np.round(steps / np.median(steps)), 1))]
    period = (times[-2] - times[0]) / ticks[-1]
    exact = _DOUBLE * 4 * abs(times).max()
    if abs(times[0] + period * ticks - times[:-1]).max() <= exact:
        on_tick = abs(times[-1] - times[-2] - period) <= exact
        return times, np.r_[np.full(len(ticks), exact), exact if on_tick else errors[-1]]
    period, origin = np.polyfit(ticks, times[:-1] - times[0], 1)
    even = np.r_[times[0] + origin + period * ticks, times[-1]]
    if (abs(even - times) > 1.2 * errors.max()).any() or even[-1] <= even[-2]:
        return times, errors
    # The period itself is a little off, which stretches the whole motion by up to this much a step.
    stretch = errors.max() / len(ticks)
    return even, np.r_[np.full(len(ticks), exact + stretch), 2 * errors[-1] + exact]


def _last_place(values: Array) -> float:
    """The largest power of ten, up to 1, of which all the values are multiples; or 0."""
    for digits in range(_MOST_DIGITS):
        scaled = values * 10.0**digits
        if (abs(scaled - np.round(scaled)) <= _DOUBLE * abs(scaled)).all():
            return 10.0**-digits
    return 0.0
