"""One request's robot and scene: what is close, what is free, and how far apart to stay."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.collision.arrangement import Arrangement, arrange, depends_on
from riem_planner.collision.distances import CONTACT, Posture
from riem_planner.collision.fitting import LOWERED, fit_ends, reach_at_ends
from riem_planner.collision.kernel.edges import SLOPE
from riem_planner.collision.kernel.nearby import Sightings
from riem_planner.collision.lowering import Lowering, lowered_warnings
from riem_planner.collision.proxies import Contacts, Indices, Proxies
from riem_planner.collision.scene import Scene
from riem_planner.collision.shapes.solids import Solid
from riem_planner.collision.spacing import Spacing, Zone
from riem_planner.collision.supports import stand_ins
from riem_planner.errors import Exhibit, PlannerError, Status
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot

_NEAR = 2 * CONTACT
"""Where pieces are closer than this, in metres, the true shapes may touch."""


class Setting(Protocol):
    """The part of a task that a world needs."""

    @property
    def robot(self) -> Robot: ...
    @property
    def scene(self) -> Scene: ...
    @property
    def limits(self) -> Limits: ...
    @property
    def known_postures(self) -> list[tuple[str, Array]]:
        """The waypoints whose joints are all given, each with its name, and the start first."""


class Leeway(NamedTuple):
    """The exceptions that a plan's ends earned it: sinking into supports, and lowered clearances.

    A part of the plan has other ends, but needs the same exceptions.
    """

    ends: Array
    """They decide how deep a carried object may be in its support."""
    zones: tuple[Zone, ...]
    newcomers: frozenset[str] = frozenset()
    """Objects that have come or moved since. The clearance is lowered no further for them."""


class World:
    """Convex proxies of a task's robot and scene, fitted to its ends. For one thread at a time.

    The ends are the start, those of the goal and the via points that are whole joint positions,
    and the rows of `ends`, such as solutions for a pose. One that is in collision is refused.
    To check a part of an earlier plan again, give that plan's leeway as `earlier`. A world of the
    same robot, limits and scene may be given as `like`, which spares most of the work.

    Attributes:
        arrangement: all that does not depend on the ends.
        pairing: the pairs of solids. A bare "pair" is one of their convex pieces.
        distant: the obstacles that nothing can come near. They are in no pair.
        leeway: its ends, and where the clearance is lowered so that they have more than that.
        spacing: the distance that each pair of solids has to keep.
        warnings: what is not checked, and where the clearance had to be lowered.
    """

    def __init__(
        self,
        task: Setting,
        ends: Iterable[Array] = (),
        earlier: Leeway | None = None,
        like: "World | None" = None,
    ) -> None:
        self.robot, self.limits, self._scene = task.robot, task.limits, task.scene
        self._sinkings: dict[bytes, float] = {}
        self._constant_levers: Array | None = None
        known = [*task.known_postures, *(("the goal", np.asarray(end, float)) for end in ends)]
        self.ends: Array = np.array([q for _, q in known]).reshape(-1, len(self.robot.angular))
        if like is None or depends_on(np.vstack([self.ends, like.ends]), self.limits, self._scene):
            decisive = earlier.ends if earlier else self.ends
            self.arrangement = arrange(self.robot, self.limits, self._scene, self.ends, decisive)
        else:
            self.arrangement = like.arrangement
        shared: Arrangement = self.arrangement
        self.distant, self.pairing, wanted = shared.distant, shared.pairing, shared.wanted
        self.proxies = shared.proxies.twin()
        near = self.contacts(self.ends, reach_at_ends(wanted))
        suspects = near.sample[near.distance < _NEAR].tolist() + self._hulls_meet(self.ends)[0]
        for end in sorted(set(suspects)):
            self.require_free(self.ends[end], known[end][0])
        zones = []
        if len(near.pair):
            self.proxies, near = fit_ends(self.robot, self.proxies, self.ends, wanted, near)
            if LOWERED * near.distance.min(initial=1.0) <= 0.6 * CONTACT:
                worst = near.distance.argmin()
                self._refuse(self.names(near.pair[worst]), *known[near.sample[worst]])
            lowering = Lowering(self.robot, self.limits, self.pairing, wanted)
            zones = lowering.zones(self.proxies, self.ends, near)
        if earlier:
            zones = [*earlier.zones, *(one for one in zones if not one.names & earlier.newcomers)]
        self.leeway = Leeway(self.ends, tuple(zones))
        solids, pairs = self.pairing.solids, self.pairing.pairs
        self.spacing = Spacing(self.robot.tree, solids, pairs, wanted, zones)
        lowered = []
        if self._scene.clearance:
            lowered = lowered_warnings(self.pairing, self.spacing, shared.asked)
        self.warnings = (*shared.warnings, *lowered, *shared.cloud_warnings)

    def fit_clouds_along(self, positions: Array) -> None:
        """Cut the boxes of clouds finer where they crowd some rows of positions, as at the ends.

        That numbers the pairs of pieces anew, so it has to come before any search.
        """
        if any(solid.voxels for solid in self.pairing.solids):
            wanted = self.arrangement.wanted
            near = self.contacts(positions, reach_at_ends(wanted))
            self.proxies = fit_ends(self.robot, self.proxies, positions, wanted, near)[0]

    @property
    def pair_count(self) -> int:
        """The number of pairs of pieces."""
        return len(self.proxies.pairs)

    @property
    def internal(self) -> NDArray[np.bool_]:
        """[pair]: whether both are links or carried objects."""
        return self.arrangement.own[self.proxies.parents]

    @property
    def resting(self) -> NDArray[np.bool_]:
        """[pair]: whether it is a carried object and its support, which may touch."""
        return self.pairing.skins[self.proxies.parents] > 0

    def contacts(self, positions: Array, reach: float, memory: Sightings | None = None) -> Contacts:
        """Every pair of pieces that is closer than `reach`, at each row of positions.

        A `memory` from the proxies makes it quicker to ask again about similar rows.
        """
        return self.proxies.contacts(positions, reach, memory)

    def solids(self, pair: int) -> tuple[Solid, Solid]:
        """The true shapes that a pair of pieces belongs to."""
        return self.proxies.solids(self.proxies.parents[pair])

    def names(self, pair: int) -> tuple[str, str]:
        """The links or objects that a pair of pieces belongs to."""
        first, second = self.solids(pair)
        return first.link, second.link

    def posture(self, q: Array) -> Posture:
        """The true shapes at one position of the planned joints."""
        return Posture(self.robot.tree, self.robot.coupling @ q + self.robot.offset)

    def rooms(self, positions: Array, reach: float, memory: Sightings | None = None) -> Contacts:
        """As `contacts`, but of each pair's *room*: its distance, less what it has to keep there.

        Some pairs that have more than `reach` are listed too.
        """
        spacing = self.spacing
        near = self.proxies.contacts(positions, spacing.largest + reach, memory)
        if not len(near.pair):
            return near
        if not spacing.zones:
            required = spacing.uniform or spacing.most[self.proxies.parents[near.pair]]
            np.subtract(near.distance, required, near.distance)
            return near
        positions, pairs = np.atleast_2d(positions), self.proxies.parents[near.pair]
        required, zones = self._required(positions, near.sample, pairs)
        sloping = np.flatnonzero(zones >= 0)
        parting = spacing.specks.measure(positions[near.sample[sloping]], zones[sloping])
        near.gradient[sloping] -= SLOPE * parting.gradient
        return near._replace(distance=near.distance - required)

    def required_at(self, positions: Array, pairs: Indices) -> Array:
        """The distance that one pair has to keep for each row of positions."""
        return self._required(positions, np.arange(len(pairs)), self.proxies.parents[pairs])[0]

    def levers(self, lowest: Array, highest: Array) -> Array:
        """[pair, joint]: a bound on |∂ room / ∂ joint| between two corners of joint space."""
        return np.ascontiguousarray(self.solid_levers(lowest, highest)[self.proxies.parents])

    def solid_levers(self, lowest: Array, highest: Array) -> Array:
        """[pair of solids, joint]: the bound of `levers`, for whole solids and not pieces."""
        if self._constant_levers is not None:
            return self._constant_levers
        robot, turns = self.robot, self.arrangement.turns
        sliding = not turns.all()

        def with_slides(levers: Array) -> Array:
            if not sliding:
                return levers
            corners = np.array([lowest, highest]) @ robot.coupling.T + robot.offset
            extension = (levers > 0) @ (abs(corners).max(axis=0) * ~turns)
            return np.asarray(levers + ((levers > 0) & turns) * extension[:, None])

        levers = with_slides(self.pairing.levers)
        if self.spacing.zones:
            levers = levers + SLOPE * with_slides(self.spacing.levers)
        levers = np.asarray(levers @ abs(robot.coupling))
        self._constant_levers = None if sliding else levers
        return levers

    def is_free(self, q: Array) -> bool:
        """Whether no true shapes touch. It says nothing of the clearance."""
        return self.touching(q) is None

    def touching(self, q: Array, resting: bool = True) -> tuple[str, str] | None:
        """The names of two bodies whose true shapes touch, or of which one is inside the other.

        Those that may touch count if they overlap by more than at the ends, and `resting` is true.
        """
        found, nesting = self.contacts(q, _NEAR), self._hulls_meet(q)[1]
        if not (len(found.pair) or nesting):
            return None
        close, posture = sorted(set(self.proxies.parents[found.pair].tolist())), self.posture(q)
        for index in (*close, *nesting):
            checkpoint()
            if resting or not self.pairing.skins[index]:
                first, second = self.proxies.solids(index)
                meet = index in close and posture.distance(first, second) <= CONTACT
                if meet or posture.nested(first, second):
                    return first.link, second.link
        return None

    def sinking(self, q: Array, most: float) -> float:
        """How deep carried objects could overlap what they may touch, if this were an end.

        Beyond `most` it is infinite.
        """
        ends = [self.posture(q)]
        pairs = self.pairing.supported
        # The postures of one pose often put the object in the very same place.
        key = np.round([ends[0].pose(solid).homogeneous for pair in pairs for solid in pair], 7)
        if (place := (key + 0.0).tobytes()) not in self._sinkings:
            found = [stand_ins(*pair, ends, most) for pair in pairs]
            depths = [np.inf if one is None else one.depth for one in found]
            self._sinkings[place] = max(depths, default=0.0)
        return self._sinkings[place]

    def require_free(self, q: Array, what: str) -> None:
        """Refuse a position in collision. `what` is "the start", "the goal" or a via point."""
        if names := self.touching(q):
            self._refuse(names, what, q)

    def cure(self, names: tuple[str, str]) -> str:
        """A sentence of advice, for a user who means these two bodies to touch."""
        if frozenset(names) in self._scene.allowed:
            return "A carried object may rest on its support, but not sink into it."
        if all(name in self.robot.description.links for name in names):
            how = "disable the pair in an SRDF, or put the joints between them in 'locked'"
        else:
            how = f"give allowed_contacts: [[{names[0]}, {names[1]}]]"
        return f"If they are meant to touch, {how}; `ignore: [collisions]` skips the check."

    def too_close_to_tell(self, names: tuple[str, str], time: float) -> PlannerError:
        """The refusal of a motion that would take too many checks."""
        return PlannerError(
            f"{names[0]!r} and {names[1]!r} stay too close to be shown apart, around "
            f"t = {time:.3f} s. {self.cure(names)}",
            Status.COLLISION,
        )

    def _required(self, positions: Array, rows: Indices, pairs: Indices) -> tuple[Array, Indices]:
        """`Spacing.required` for pairs of solids, with the specks measured by the kernels."""

        def separations(rows: Indices, zones: Indices) -> Array:
            return self.spacing.specks.distances(positions[rows], zones)

        return self.spacing.required(separations, rows, pairs)

    def _refuse(self, names: tuple[str, str], what: str, q: Array) -> None:
        start = what == "the start"
        raise PlannerError(
            f"{names[0]!r} and {names[1]!r} collide at {what}. "
            f"{'Move them apart first' if start else 'Choose another'}. {self.cure(names)}",
            Status.START_IN_COLLISION if start else Status.GOAL_IN_COLLISION,
            Exhibit(q, self._scene, names),
        )

    def _hulls_meet(self, positions: Array) -> tuple[list[int], list[int]]:
        """The rows of positions, and the pairs of solids, at which one may be inside the other."""
        if not len(hollow := self.arrangement.hollow):
            return [], []
        found = self._hulls.contacts(positions, _NEAR)
        return found.sample.tolist(), hollow[found.pair].tolist()

    @cached_property
    def _hulls(self) -> Proxies:
        return self.arrangement.hulls.twin()
