"""The search for an informative motion: a random one that fits, improved by linear programs.

Each step follows the slope of the expected error as far as a trust region, the joints' limits and
the linearised rooms allow. It is taken only if the motion still fits and is better. So the search
never crosses an obstacle, and can be stopped at any time.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from riem_planner.analysis.excitation.curves import RoundTrips
from riem_planner.analysis.excitation.envelope import Envelope
from riem_planner.analysis.excitation.information import Information
from riem_planner.analysis.excitation.rooms import RoomGauge
from riem_planner.arrays import Array
from riem_planner.planning.watch import Watch

INFORMATION_SAMPLES, LIMIT_SAMPLES, ROOM_SAMPLES = 3, 4, 12
"""In each segment."""
GUESSES, STEPS = 12, 40
LARGEST_STEP, SMALLEST_STEP = 0.06, 2e-4
"""As a share of each joint's range."""
PATIENCE, LEAST_GAIN = 5, 0.005
"""The search ends once this many steps together have lowered the error by less than this share."""


class ExcitationSearch:
    """Improves the points of a round trip."""

    def __init__(
        self, trips: RoundTrips, envelope: Envelope, information: Information, gauge: RoomGauge
    ) -> None:
        self._trips, self._information, self._gauge = trips, information, gauge
        self._coarse = trips.basis(trips.samples(INFORMATION_SAMPLES))
        self._fine = trips.basis(trips.samples(ROOM_SAMPLES))
        self._limited = trips.basis(trips.samples(LIMIT_SAMPLES, 0.0), 4)
        self._range = envelope.upper - envelope.lower
        self._stops = envelope.stops - trips.start
        self._least = np.vstack([envelope.lower - trips.start, -envelope.rates])[:, None]
        self._most = np.vstack([envelope.upper - trips.start, envelope.rates])[:, None]

    def states(self, points: Array) -> Array:
        """The states by which a motion's information is judged."""
        return self._trips.states(self._coarse, points)

    def motions(self, watch: Watch) -> Iterator[Array]:
        """Yield the points of motions that fit, each better than the one before."""
        random, guesses = np.random.default_rng(0), []
        for _ in range(GUESSES):
            guesses.append(self._guess(random))
            watch()
        points = min(guesses, key=self._error)
        error, size = self._error(points), LARGEST_STEP
        errors = [error]
        yield points
        for _ in range(STEPS):
            watch(error)
            for step, share in self._steps(points, size):
                trial = points + share * step
                if (lower := self._error(trial)) < error and self._fits(trial):
                    points, error, size = trial, lower, min(1.5 * share * size, LARGEST_STEP)
                    errors.append(error)
                    yield points
                    break
            else:
                size /= 10
            stalled = len(errors) > PATIENCE and error > (1 - LEAST_GAIN) * errors[-1 - PATIENCE]
            if stalled or size < SMALLEST_STEP:
                return

    def _error(self, points: Array) -> float:
        return self._information.error(self.states(points))

    def _fits(self, points: Array) -> bool:
        return self._gauge.fits(self._trips.states(self._fine, points))

    def _guess(self, random: np.random.Generator) -> Array:
        """Slow waves over the joints' ranges, made smaller until they fit."""
        count, least, most = self._trips.count, self._least[0], self._most[0]
        along, duration = np.arange(1, count + 1) / (count + 1), self._trips.times[-1]
        waves = np.arange(1, 3 + duration / 2)
        sums = np.sin(np.pi * np.outer(along, waves)) @ random.normal(size=(len(waves), most.size))
        points = sums / abs(sums).max(axis=0)
        points *= np.where(points > 0, most, -least) * np.sin(np.pi * along)[:, None] ** 0.5
        used = (abs(self._limited @ points)[1:] / (self._most[1:] + 1e-12)).max(axis=(0, 1))
        points /= np.maximum(used, 1.0)
        shares = np.ones(most.size)
        while not self._fits(shares * points):
            if (shares := 0.7 * shares)[0] < 1e-3:
                return np.zeros_like(points)
        for joint in random.permutation(most.size):  # most joints were not at fault
            while shares[joint] < 1:
                trial = shares.copy()
                trial[joint] = min(2 * shares[joint], 1.0)
                if not self._fits(trial * points):
                    break
                shares = trial
        return np.asarray(shares * points)

    def _steps(self, points: Array, size: float) -> Iterator[tuple[Array, float]]:
        """The changes of the points that are best to first order, each with shares of it to try."""
        slopes = self._information.slopes(self.states(points))
        gradient = np.einsum("otb,otj->bj", self._coarse, slopes).ravel()
        reach = np.broadcast_to(size * self._range, points.shape).ravel()
        blocks, room = zip(*self._joint_rows(points), self._room_rows(points), strict=True)
        rows, spare = sparse.vstack(blocks, "csr"), np.concatenate(room)
        active = abs(rows) @ reach > spare
        # A curve lies between its points, so it cannot pass a stop at which it starts.
        bounds = (self._stops[:, None] - points).reshape(2, -1).clip(-reach, reach).T
        costs = gradient / (abs(gradient).max() or 1.0)
        # A room that is short is to be won back, and if that does not pay, at least not to shrink.
        for allowed in (spare, spare.clip(0)):
            if (found := linprog(costs, rows[active], allowed[active], bounds=bounds)).success:
                yield from ((found.x.reshape(points.shape), share) for share in (1, 0.5, 0.25, 0.1))

    def _joint_rows(self, points: Array) -> list[tuple[sparse.csr_matrix, Array]]:
        """Rows · step ≤ room, for the positions and their three derivatives."""
        values = self._limited @ points
        basis = sparse.csr_matrix(self._limited.reshape(-1, len(points)))
        rows = sparse.kron(basis, sparse.eye(points.shape[1]), "csr")
        above, below = (self._most - values).ravel(), (values - self._least).ravel()
        return [(rows, above.clip(0)), (-rows, below.clip(0))]

    def _room_rows(self, points: Array) -> tuple[sparse.csr_matrix, Array]:
        """The same for every third sample of the rooms."""
        basis = self._fine[:, 1::3]
        near = self._gauge.near(self._trips.states(basis, points))
        rows = -np.einsum("orb,roj->rbj", basis[:, near.samples], near.slopes)
        return sparse.csr_matrix(rows.reshape(-1, points.size)), near.values - near.wanted
