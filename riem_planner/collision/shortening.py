"""Making a path of free, straight edges shorter, and taking corners out of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from riem_planner.arrays import Array

_SHORTCUTS = 20
"""How many random stretches are tried in one pass."""
_PASSES = 3
_LOOK_AHEAD = 24
"""The most corners that one edge may skip."""
_OVERHANG = 0.1
"""A stretch is drawn from this share beyond each end, so that it often begins right at one."""
_JOINT_SHARE = 0.4
"""The chance that a joint takes part in a partial shortcut."""
_LEAST_SAVING = 0.005
"""The share of the path that a shortcut has to save to be worth checking."""
_PULLED_JOINTS = 4
_PULLS = (1.0, 0.5, 0.2, 0.08)
"""The shares of the way to the straight line by which a corner's joint is drawn."""
_LEAST_PULL = 0.02
_PUSHES = np.array([[0.0], [0.15], [0.4]])
"""How far out the merger of two corners may lie, as shares of the edge between them."""
_CORNER = 0.04
"""A path may grow by this fraction to lose a corner."""


@dataclass(frozen=True)
class Shortener:
    """Changes paths [corner, joint] in one space. Their ends stay.

    Attributes:
        free: whether the edges from each of some postures to the next are.
        length: of steps […, joint].
        lowest, highest: [joint]: the range that corners stay in.
    """

    free: Callable[..., bool]
    length: Callable[[Array], Array]
    lowest: Array
    highest: Array
    random: np.random.Generator
    watch: Callable[[], None]

    def shorten(self, path: Array, quick: bool) -> Array:
        """A path that is no longer, or hardly so and with fewer corners.

        The given one has none that can be skipped. A `quick` pass only merges corners.
        """
        for _ in range(0 if quick else _PASSES):
            if len(path) == 2:
                return path
            for trial in range(_SHORTCUTS):
                self.watch()
                path = self._shortcut(path, whole=trial % 2 == 0)
            path = self.skip_corners(self._tighten(self._merge_corners(self.skip_corners(path))))
        path = self._merge_corners(path)
        return path if quick else self._tighten(path)

    def skip_corners(self, path: Array) -> Array:
        """The path without the corners that a free edge passes by."""
        kept = [0]
        while kept[-1] < len(path) - 1:
            kept.append(self.farthest_seen(path, kept[-1]))
        return path[kept]

    def farthest_seen(self, path: Array, here: int) -> int:
        """The last corner to which a free edge leads from one, or else the next."""
        self.watch()
        later = range(min(len(path) - 1, here + _LOOK_AHEAD), here + 1, -1)
        return next((to for to in later if self.free(path[here], path[to])), here + 1)

    def _shortcut(self, path: Array, *, whole: bool) -> Array:
        """Straighten a random stretch, in all joints or in some."""
        along = np.r_[0.0, np.cumsum(self.length(np.diff(path, axis=0)))]
        cuts = np.sort(self.random.uniform(-_OVERHANG, 1 + _OVERHANG, 2).clip(0, 1)) * along[-1]
        first, last = np.searchsorted(along, cuts, "right").clip(1, len(path) - 1)
        if first == last:
            return path
        begin, end = (np.array([np.interp(cut, along, joint) for joint in path.T]) for cut in cuts)
        inner = path[first:last]
        if whole:
            inner = inner[:0]
        else:
            shares = (along[first:last, None] - cuts[0]) / (cuts[1] - cuts[0])
            chosen = self.random.random(len(begin)) < _JOINT_SHARE
            inner = np.where(chosen, begin + shares * (end - begin), inner)
        stretch = np.vstack([begin, inner, end])
        saved = cuts[1] - cuts[0] - self.length(np.diff(stretch, axis=0)).sum()
        if saved < _LEAST_SAVING * along[-1] or not self.free(*stretch):
            return path
        joined = np.vstack([path[:first], stretch, path[last:]])
        return np.asarray(joined[np.r_[True, np.diff(joined, axis=0).any(axis=1)]])

    def _tighten(self, path: Array) -> Array:
        """Draw each corner toward the line between its neighbours, joint by joint."""
        path = path.copy()
        for corner in range(1, len(path) - 1):
            self.watch()
            before, after = path[corner - 1], path[corner + 1]
            lengths = self.length(np.diff(path[corner - 1 : corner + 2], axis=0))
            pull = before + (after - before) * lengths[0] / lengths.sum() - path[corner]
            for joint in np.argsort(-self.length(np.diag(pull)))[:_PULLED_JOINTS]:
                for share in _PULLS if abs(pull[joint]) > _LEAST_PULL else ():
                    moved = path[corner].copy()
                    moved[joint] += share * pull[joint]
                    if self.free(moved, after) and self.free(moved, before):
                        path[corner] = moved
                        break
        return path

    def _merge_corners(self, path: Array) -> Array:
        """Replace two neighbouring corners by one, a little farther out."""
        corner = 1
        while corner < len(path) - 2:
            self.watch()
            a, b, c, d = four = path[corner - 1 : corner + 3]
            lengths = self.length(four[1:] - four[:-1])
            outward = (b - a) / lengths[0] + (c - d) / lengths[2]
            points = (b + c) / 2 + _PUSHES * (lengths[1] * outward)
            points = np.minimum(np.maximum(points, self.lowest), self.highest)
            totals = self.length(points - a) + self.length(d - points)
            for point in points[totals <= (1 + _CORNER) * lengths.sum()]:
                if self.free(a, point, d):
                    path = np.vstack([path[:corner], point, path[corner + 2 :]])
                    break
            else:
                corner += 1
        return path
