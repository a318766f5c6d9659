"""Velocities and accelerations from noisy, unevenly stamped positions."""

from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.signal import savgol_coeffs, savgol_filter

from riem_planner.analysis.bags.recording import TURN, Recording
from riem_planner.analysis.bags.references import Span
from riem_planner.arrays import Array

ORDER = 5
FINEST_STEP = 0.001
FEWEST = ORDER + 4
"""The samples in the shortest window."""
WINDOWS = 0.03 * 1.25 ** np.arange(16)
STRIDE = 2
"""Each window is compared with the one that comes this much later."""
NOISE_SHARE = 0.02
"""The share of the accelerations that may be noise."""
STILL = 1e-4
"""A joint slower than this, or than its noise, is at rest, and its friction has no known sign."""


@dataclass(frozen=True)
class Estimate:
    """The smoothed motion over a span, one row for each of some even times.

    `recorded` has the positions before smoothing, and `effort` may be NaN.
    """

    times: Array
    recorded: Array
    positions: Array
    velocities: Array
    accelerations: Array
    effort: Array

    @property
    def state(self) -> tuple[Array, Array, Array]:
        return self.positions, self.velocities, self.accelerations

    def __getitem__(self, rows: slice) -> "Estimate":
        return Estimate(*(values[rows] for values in vars(self).values()))


class RateFilter:
    """Resamples evenly, and fits a quintic around each sample (Savitzky and Golay's filter).

    Effort passes the same filter, so that it stays in step with the accelerations.

    Attributes:
        window: the seconds in each fit. By default it is chosen from the positions, and is at
            least `least`. A joint with a slower publisher, such as a gripper, has a longer one.
        stretches: the recording's, without those too short for a fit.
        constants: what each joint's effort is multiplied by.
        is_torque: per joint, whether nothing speaks against that product being torque.
        is_certain: per joint, whether the user or the model vouches for it. `calibrate` sets both.
    """

    def __init__(self, recording: Recording, window: float | None = None, least: float = 0) -> None:
        self.recording, self.constants = recording, np.ones(len(recording.joints))
        self.is_torque, self.is_certain = recording.measured, recording.measured
        periods = np.where(np.isfinite(recording.periods), recording.periods, FINEST_STEP)
        self.step = max(float(periods.min()), FINEST_STEP)
        shortest = FEWEST * np.maximum(periods, self.step)
        self.stretches = [(a, b) for a, b in recording.stretches if b - a >= shortest.max()]
        if not self.stretches:
            recording.warnings.append("there are too few samples in a row to estimate a motion.")
        probes = [self.evenly_sampled(*span)[1] for span in self.spread(12, 5.0)]
        probes = [rows for rows in probes if len(rows) >= FEWEST]
        brisk = periods <= 1.5 * np.quantile(periods, 0.5, method="lower")
        window = window or max(self._steadiest_window([q[:, brisk] for q in probes]), least)
        self.window = max(window, float(shortest[brisk].max()))
        self._windows = np.maximum(self.window, shortest)
        gains = [
            np.linalg.norm(savgol_coeffs(_width(own, self.step), ORDER, 1, self.step))
            for own in self._windows
        ]
        self.velocity_noise = np.array(gains) * _noise(probes) if probes else 0 * periods

    def spread(self, most: int, length: float) -> list[Span]:
        """Up to `most` spans of up to `length` seconds, evenly over the recording."""
        spans = [piece for stretch in self.stretches for piece in divided(stretch, length)]
        return [spans[index] for index in evenly(len(spans), most)]

    def __call__(self, start: float, end: float, *, alone: bool = False) -> Estimate:
        """Estimate the motion over a span, which has to lie within one stretch.

        With `alone`, nothing outside it enters the fits, so that a jump of the acceleration at
        either end stays sharp.
        """
        count = max(round((end - start) / self.step), FEWEST)
        step = (end - start) / count
        first, last = next(span for span in self.stretches if span[1] >= end - 1e-9)
        before, after = (
            0 if alone else int(np.clip(room, 0, self._windows.max()) / step)
            for room in (start - first, last - end)
        )
        span = start - before * step, end + after * step
        times, recorded, sag = self.evenly_sampled(*span, count + before + after)
        fit = partial(self.smoothed, times)
        origin = recorded[0].copy()
        if sag.max() > 1e-3 * step**2:  # straight lines between samples cut the curve's corners
            recorded -= sag * fit(recorded - origin, 2)
        q, v, a = (fit(recorded - origin, derivative) for derivative in range(3))
        v[abs(v) < np.maximum(3 * self.velocity_noise, STILL)] = 0.0
        effort = self.effort(times)
        unknown = np.isnan(effort)
        if not unknown.all():
            effort = fit(np.nan_to_num(effort))
            effort[maximum_filter1d(unknown, self._widths(times).max(), axis=0)] = np.nan
        return Estimate(times, recorded, q + origin, v, a, effort)[before : len(times) - after]

    def smoothed(self, times: Array, rows: Array, derivative: int = 0) -> Array:
        """Pass rows [time, joint] at even times through the filter, or take its derivative."""
        fitted, widths = np.empty_like(rows), self._widths(times)
        step = (times[-1] - times[0]) / (len(times) - 1)
        for width in np.unique(widths):
            own = widths == width
            fitted[:, own] = savgol_filter(rows[:, own], width, ORDER, derivative, step, axis=0)
        return fitted

    def least_peak(self, estimate: Estimate, derivative: int) -> Array:
        """A lower bound on each joint's largest speed (order 1) or acceleration (order 2).

        A quintic overshoots at a corner. A fit of the derivative's own degree is a weighted mean
        of it, which cannot. The noise is the motion's own, since that from jitter grows with speed.
        """
        step, peaks = estimate.times[1] - estimate.times[0], []
        for q, width in zip(estimate.recorded.T, self._widths(estimate.times), strict=True):
            weights = savgol_coeffs(width, derivative, derivative, step)
            doubt = 8 * np.linalg.norm(weights) * _noise([q])
            peaks.append(abs(np.convolve(q - q[0], weights, "valid")).max() - doubt)
        return np.array(peaks)

    def effort(self, times: Array) -> Array:
        """The measured effort at these times, not smoothed; NaN where it was not measured."""
        rows = self.recording.at("effort", times) * self.constants
        return np.where(self.recording.measured, rows, np.nan)

    def reference(self, estimate: Estimate) -> Array | None:
        """The commanded positions, in the same turn as the measured ones."""
        if self.recording.plan is None:
            return None
        rows = self.recording.plan.at(estimate.times)
        if (unknown := np.isnan(rows)).all():
            return None
        apart = (estimate.positions - rows)[unknown.argmin(axis=0), np.arange(rows.shape[1])]
        return np.asarray(rows + TURN * np.round(apart / TURN) * self.recording.wrapping)

    def evenly_sampled(
        self, start: float, end: float, count: int = 0
    ) -> tuple[Array, Array, Array]:
        """Even times, interpolated positions, and the latter's error per unit of acceleration."""
        times = np.linspace(start, end, 1 + (count or round((end - start) / self.step)))
        reach = max(1.0, 10 * float(self.recording.periods.max()))
        positions, sags = [], []
        for t, q in self.recording.positions(start - reach, end + reach):
            after = np.searchsorted(t, times).clip(1, len(t) - 1)
            positions.append(np.interp(times, t, q))
            sags.append(np.maximum((times - t[after - 1]) * (t[after] - times), 0) / 2)
        return times, np.column_stack(positions), np.column_stack(sags)

    def _widths(self, times: Array) -> Array:
        """Each joint's number of samples in a fit."""
        widths = [_width(window, times[1] - times[0]) for window in self._windows]
        return np.minimum(widths, (len(times) - 1) | 1)

    def _steadiest_window(self, probes: list[Array]) -> float:
        """Choose the smoothing window, in seconds.

        It is the first at which a longer one hardly changes the accelerations, or changes them
        least.

        While noise dominates, that change falls with the window; then it grows, as the motion
        itself is flattened. This holds for noise of any colour, such as a gear's rattle.
        """
        windows = [w for w in WINDOWS if any(len(q) >= _width(w, self.step) for q in probes)]
        widths = sorted({_width(window, self.step) for window in windows})
        if len(widths) <= STRIDE:
            return float(WINDOWS[0])
        probes = [q - q[0] for q in probes if len(q) >= widths[-1]]

        @cache
        def accelerations(width: int) -> Array:
            return np.concatenate([savgol_filter(q, width, ORDER, 2, axis=0) for q in probes])

        changes = []
        for short, long in zip(widths, widths[STRIDE:], strict=False):
            change = np.linalg.norm(accelerations(short) - accelerations(long))
            changes.append(change / (np.linalg.norm(accelerations(long)) or 1.0))
            if changes[-1] <= NOISE_SHARE:
                break
        return widths[int(np.argmin(changes))] * self.step


def _noise(probes: list[Array]) -> Array:
    """The standard deviation of each joint's noise.

    It comes from sixth differences, in which little motion is left.
    """
    differences = np.concatenate([np.diff(q, 6, axis=0) for q in probes])
    return np.asarray(np.sqrt((differences**2).mean(axis=0) / 924))  # 924 = Σ C(6, k)²


def _width(window: float, step: float) -> int:
    return max(round(window / step) | 1, FEWEST)


def divided(span: Span, longest: float) -> list[Span]:
    """Divide a span into equal parts."""
    edges = np.linspace(*span, 2 + int((span[1] - span[0]) / longest)).tolist()
    return list(pairwise(edges))


def evenly(count: int, most: int) -> list[int]:
    """Choose up to `most` of the indices below `count`, evenly spread."""
    chosen = min(count, most)
    return [int((index + 0.5) * count / chosen) for index in range(chosen)]
