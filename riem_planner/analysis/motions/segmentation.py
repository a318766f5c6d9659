"""Finding the motions in a recording."""

from itertools import pairwise

import numpy as np
from scipy.signal import find_peaks

from riem_planner.analysis.bags.references import BLOCK, SHORTEST_REST, Span, merged
from riem_planner.analysis.bags.storage import Progress
from riem_planner.analysis.motions.estimation import FEWEST, RateFilter, divided
from riem_planner.arrays import Array
from riem_planner.model.equilibria import unbalanced

SLOWEST = 2e-3
"""The least speed of a motion, in rad/s or m/s."""
SHORTEST_WAY = 5e-3
FAINT = 2.5e-3
"""Below this share of its peak speed, a motion counts as over."""
LONGEST = 30.0
"""A longer motion is reported in parts."""
STOP = 0.1
"""Where the speed falls below this share of its peaks on both sides, one motion ends."""
HANGING = 0.02
"""In rad or m: how near an equilibrium the passive joints are at a stop."""


def find_motions(estimator: RateFilter, progress: Progress) -> list[Span]:
    """The spans in which the reference moves, and those in which the arm moves without one.

    A span is cut wherever the arm stops, however briefly.
    """
    recording, found = estimator.recording, []
    commanded = recording.plan.spans if recording.plan else []
    noise = float(np.linalg.norm(estimator.velocity_noise))
    for first, last in estimator.stretches:
        parts = []
        for block in divided((first, last), BLOCK):
            estimate = estimator(*block)
            parts.append([estimate.times[:-1], np.linalg.norm(estimate.velocities[:-1], axis=1)])
            progress(min(block[1] / recording.duration, 1.0))
        times, speed = np.concatenate(parts, axis=1)
        told = [(max(a, first), min(b, last)) for a, b in commanded if a < last and b > first]
        told = [(a, b) for a, b in told if b - a >= estimator.window]
        starts, ends = np.reshape(told, (-1, 2)).T
        for a, b in _moving(times, speed, noise):
            a, b = max(a, first), last if b >= times[-1] else b
            met = slice(np.searchsorted(ends, a), np.searchsorted(starts, b))
            rows = slice(*np.searchsorted(times, [a, b]))
            unasked = speed[rows].copy()
            for span in zip(starts[met], ends[met], strict=True):
                unasked[slice(*np.searchsorted(times[rows], span))] = 0.0
            # Settling belongs to no motion, but an arm that is far behind its plan still moves.
            if unasked.sum() > 0.1 * speed[rows].sum() and b - a >= estimator.window:
                told.append(_sharpened(estimator, (a, b), (first, last)))
        for span in merged(told, 0.0):
            found += _between_stops(estimator, span, times, speed, noise)
    return [part for span in found for part in divided(span, LONGEST)]


def _between_stops(
    estimator: RateFilter, span: Span, times: Array, speed: Array, noise: float
) -> list[Span]:
    """Cut a span at its stops. A short wait there belongs to neither side."""
    rows = slice(*np.searchsorted(times, span))
    t, speed = times[rows], speed[rows]
    if len(t) < 2 * FEWEST:
        return [span]
    if (plan := estimator.recording.plan) and not np.isnan(told := plan.at(t)).any():
        steps = np.linalg.norm(np.diff(told, axis=0), axis=1) / np.diff(t)
        if steps @ np.diff(t) > 0.9 * speed[1:] @ np.diff(t):  # it has neither noise nor lag
            speed, noise = (np.r_[steps[0], steps] + np.r_[steps, steps[-1]]) / 2, 0.0
    floor = max(3 * noise, STOP * SLOWEST)
    dips, _ = find_peaks(-np.log(np.maximum(speed, floor)), prominence=-np.log(STOP))
    way = np.r_[0, np.cumsum(speed[1:] * np.diff(t))]

    def is_motion(first: int, last: int) -> bool:
        lasting = t[last] - t[first] >= max(estimator.window, SHORTEST_REST / 2)
        return bool(lasting and way[last] - way[first] >= 2 * SHORTEST_WAY)

    cuts = [0]
    for dip in dips:
        if is_motion(cuts[-1], dip) and is_motion(dip, len(t) - 1) and _can_rest(estimator, t[dip]):
            cuts.append(int(dip))
    parts = [slice(first, last + 1) for first, last in pairwise([*cuts, len(t) - 1])]
    starts = [_onset(t[part], speed[part], noise) for part in parts[1:]]
    ends = [_onset(t[part][::-1], speed[part][::-1], noise) for part in parts[:-1]]
    return list(zip([span[0], *starts], [*ends, span[1]], strict=True))


def _can_rest(estimator: RateFilter, time: float) -> bool:
    """A passive joint also stands still at the top of each swing, which is no stop."""
    recording = estimator.recording
    if not recording.robot.has_passive:
        return True
    posture = np.array([np.interp(time, t, q) for t, q in recording.positions(time - 1, time + 1)])
    return unbalanced(recording.robot, posture, HANGING) is None


def _moving(times: Array, speed: Array, noise: float) -> list[Span]:
    fast = np.flatnonzero(speed > max(6 * noise, SLOWEST, FAINT * np.quantile(speed, 0.99)))
    spans, step = [], times[1] - times[0]
    for run in np.split(fast, 1 + np.flatnonzero(np.diff(times[fast]) > SHORTEST_REST)):
        if speed[run].sum() * step < SHORTEST_WAY:
            continue
        spare = int(SHORTEST_REST / 2 / step)
        rows = slice(max(run[0] - spare, 0), run[-1] + spare + 1)
        t, s = times[rows], speed[rows]
        spans.append((_onset(t, s, noise), _onset(t[::-1], s[::-1], noise)))
    return spans


def _onset(t: Array, speed: Array, noise: float) -> float:
    """When the speed leaves 0, which a threshold alone finds too late.

    If it grows as any power of time, the times at which it passes three levels in a constant ratio
    converge geometrically on the answer (Aitken's extrapolation).
    """
    lowest = min(max(FAINT * speed.max(), 4 * noise), 0.03 * speed.max())
    index, passed = int(np.argmax(speed >= 16 * lowest)), []
    for level in (16 * lowest, 4 * lowest, lowest):
        while index and speed[index - 1] >= level:
            index -= 1
        if not index:
            return float(t[0])
        pair = slice(index - 1, index + 1)
        passed.append(np.interp(level, speed[pair], t[pair]))
    late, early = -np.diff(passed)
    ratio = np.clip(late / early, 4 ** (1 / 3), 4) if early else 4
    return float(np.clip(passed[-1] - early / (ratio - 1), *sorted(t[[0, -1]])))


def _sharpened(estimator: RateFilter, span: Span, stretch: Span) -> Span:
    """Refine the times at which a motion starts and stops.

    Smoothing blurs an abrupt start or stop, so each end is fitted to the positions themselves.

    They rest or drift on one side, and on the other leave with the second or third power of time.
    """
    outside, duration = min(estimator.window, SHORTEST_REST / 2), span[1] - span[0]
    inside = min(max(1.5 * estimator.window, 0.05 * duration), duration / 3)
    ends = list(span)
    for side, inward in enumerate((1, -1)):
        low, high = sorted((span[side] - inward * outside, span[side] + inward * inside))
        if low < stretch[0] or high > stretch[1] or inside < FEWEST * estimator.step:
            continue
        times, q, _ = estimator.evenly_sampled(low, high)
        t, q = inward * (times - span[side]) / inside, q - q.mean(axis=0)
        shifts = np.linspace(-0.5, 0.5, 81) * min(outside / inside, 1.0)
        since = np.maximum(t - shifts[:, None], 0)
        terms = [since**0, t + 0 * since, since * since]
        terms += [terms[2] * since, terms[2] * terms[2], terms[2] * terms[2] * since]
        bases = np.stack(terms, axis=-1)
        frames = np.linalg.qr(np.r_[bases[..., [0, 1, 2, 3, 4]], bases[..., [0, 1, 3, 4, 5]]])[0]
        misfit = ((q - frames @ (frames.swapaxes(1, 2) @ q)) ** 2).sum(axis=(1, 2))
        ends[side] += inward * inside * float(shifts[misfit.argmin() % len(shifts)])
    return ends[0], ends[1]
