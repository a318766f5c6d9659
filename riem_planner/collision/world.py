"""One request's robot and scene: what is close, what is free, and how far apart to stay."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from riem_planner.arrays import Array
from riem_planner.budget import checkpoint
from riem_planner.collision.clouds.covers import cloud_covers, cover_warnings
from riem_planner.collision.distances import CONTACT, Posture
from riem_planner.collision.fitting import LOWERED, OBJECT_FIT, fit_ends, fitted, link_covers
from riem_planner.collision.kernel.queries import Sightings
from riem_planner.collision.kernel.trees import SLOPE
from riem_planner.collision.lowering import Lowering, lowered_warnings
from riem_planner.collision.out_of_reach import out_of_reach
from riem_planner.collision.padding import pair_clearances
from riem_planner.collision.pairing import pair_up
from riem_planner.collision.pairs import checked_pairs, sample_positions
from riem_planner.collision.proxies import Contacts, Indices, Proxies
from riem_planner.collision.recent import remembered
from riem_planner.collision.scene import Scene
from riem_planner.collision.shapes.solids import Solid
from riem_planner.collision.spacing import Spacing, Zone
from riem_planner.collision.supports import stand_ins
from riem_planner.errors import Exhibit, PlannerError, Status
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot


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
    To check a part of an earlier plan again, give that plan's leeway as `earlier`.

    Attributes:
        pairing: the pairs of solids. A bare "pair" is one of their convex pieces.
        distant: the obstacles that nothing can come near. They are in no pair.
        leeway: its ends, and where the clearance is lowered so that they have more than that.
        spacing: the distance that each pair of solids has to keep.
        warnings: what is not checked, and where the clearance had to be lowered.
    """

    def __init__(
        self, task: Setting, ends: Iterable[Array] = (), earlier: Leeway | None = None
    ) -> None:
        self.robot, self.limits, self._scene = task.robot, task.limits, task.scene
        self._sinkings: dict[bytes, float] = {}
        known = [*task.known_postures, *(("the goal", np.asarray(end, float)) for end in ends)]
        self.ends: Array = np.reshape([q for _, q in known], (-1, len(self.robot.angular)))
        decisive = earlier.ends if earlier else self.ends
        postures = [self.posture(q) for q in decisive] if self._scene.allowed else []
        own = checked_pairs(self.robot)
        self.distant = out_of_reach(self.robot, self.limits, self.ends, own.solids, self._scene)
        far = set(self.distant.solids)
        within_reach = tuple(solid for solid in self._scene.solids if solid not in far)
        self.pairing = pair_up(self.robot, replace(self._scene, solids=within_reach), postures)
        objects = self.pairing.solids[len(own.solids) :]
        clouds = cloud_covers(objects, self.distant.reach)
        covers = link_covers(self.robot) | fitted(objects, OBJECT_FIT) | clouds
        self.proxies = Proxies(self.robot.tree, self.pairing.solids, covers, self.pairing.pairs)
        for what, q in known:
            self.require_free(q, what)
        wanted = self._wanted()
        self.proxies, near = fit_ends(self.robot, self.proxies, self.ends, wanted)
        if LOWERED * near.distance.min(initial=1.0) <= 0.6 * CONTACT:
            worst = near.distance.argmin()
            self._refuse(self.names(near.pair[worst]), *known[near.sample[worst]])
        lowering = Lowering(self.robot, self.limits, self.pairing, wanted)
        zones = lowering.zones(self.proxies, self.ends, near)
        if earlier:
            zones = [*earlier.zones, *(one for one in zones if not one.names & earlier.newcomers)]
        self.leeway = Leeway(self.ends, tuple(zones))
        asked = pair_clearances(self.robot, self._scene, self.pairing)
        solids, pairs = self.pairing.solids, self.pairing.pairs
        self.spacing = Spacing(self.robot.tree, solids, pairs, wanted, zones)
        lowered = lowered_warnings(self.pairing, self.spacing, asked)
        self.warnings = (*own.warnings, *self.pairing.warnings, *lowered, *cover_warnings(clouds))

    def fit_clouds_along(self, positions: Array) -> None:
        """Cut the boxes of clouds finer where they crowd some rows of positions, as at the ends.

        That numbers the pairs of pieces anew, so it has to come before any search.
        """
        if any(solid.voxels for solid in self.pairing.solids):
            self.proxies = fit_ends(self.robot, self.proxies, positions, self._wanted())[0]

    @property
    def pair_count(self) -> int:
        """The number of pairs of pieces."""
        return len(self.proxies.pairs)

    @property
    def internal(self) -> NDArray[np.bool_]:
        """[pair]: whether both are links or carried objects."""
        return self._own_pairs()[self.proxies.parents]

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
        near = self.contacts(positions, spacing.largest + reach, memory)
        pairs = self.proxies.parents[near.pair]
        if not spacing.zones:
            near.distance[:] -= spacing.most[pairs]
            return near
        positions = np.atleast_2d(positions)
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
        robot, joints = self.robot, self.robot.description.joints
        turns = np.array([joints[name].angular for name in robot.tree.selection.moving])

        def with_slides(levers: Array) -> Array:
            if turns.all():
                return levers
            corners = np.array([lowest, highest]) @ robot.coupling.T + robot.offset
            extension = (levers > 0) @ (abs(corners).max(axis=0) * ~turns)
            return np.asarray(levers + ((levers > 0) & turns) * extension[:, None])

        levers = with_slides(self.pairing.levers)
        if self.spacing.zones:
            levers = levers + SLOPE * with_slides(self.spacing.levers)
        return np.asarray(levers @ abs(robot.coupling))

    def is_free(self, q: Array) -> bool:
        """Whether no true shapes touch. It says nothing of the clearance."""
        return self.touching(q) is None

    def touching(self, q: Array, resting: bool = True) -> tuple[str, str] | None:
        """The names of two bodies whose true shapes touch, or of which one is inside the other.

        Those that may touch count if they overlap by more than at the ends, and `resting` is true.
        """
        found = self.contacts(q, 2 * CONTACT)
        if not (len(found.pair) or len(self._hollow)):
            return None
        close, posture = sorted(set(self.proxies.parents[found.pair].tolist())), self.posture(q)
        for index in (*close, *self._may_nest(posture)):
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

    @cached_property
    def _hollow(self) -> Indices:
        """The pairs of solids of which one is covered by several pieces, which leave it hollow."""
        counts = np.bincount(self.proxies.owners, minlength=len(self.pairing.solids))
        return np.flatnonzero((counts[self.pairing.pairs] > 1).any(axis=1))

    def _may_nest(self, posture: Posture) -> list[int]:
        """The pairs of solids of which one may be inside the other, though no pieces meet.

        Pieces cover a surface, so this takes a mesh of several, and bounding balls that overlap.
        """
        solids, pairs, hollow = self.pairing.solids, self.pairing.pairs, self._hollow
        if not len(hollow):
            return []
        centres = np.array([posture.bodies[solid.body].act(solid.ball[0]) for solid in solids])
        radii = np.array([solid.ball[1] for solid in solids])[pairs[hollow]].sum(axis=1)
        apart = np.linalg.norm(centres[pairs[hollow, 0]] - centres[pairs[hollow, 1]], axis=1)
        return list(hollow[apart <= radii].tolist())

    def _own_pairs(self) -> NDArray[np.bool_]:
        solids, links = self.pairing.solids, len(checked_pairs(self.robot).solids)
        own = [index < links or solid.body > 0 for index, solid in enumerate(solids)]
        return np.asarray(np.array(own, bool)[self.pairing.pairs].all(axis=1))

    def _wanted(self) -> Array:
        """[pair of solids]: the distance to keep, before the ends are looked at."""
        pairing, clearance = self.pairing, self._scene.clearance
        wanted = pair_clearances(self.robot, self._scene, pairing)
        own = self._own_pairs() & (pairing.skins == 0)
        if clearance and own.any():
            pairs = pairing.pairs[own]
            solids = [pairing.solids[index] for index in np.unique(pairs)]
            key = "own clearances", clearance, pairs.tobytes(), *solids
            room = remembered(self.robot.tree, key, lambda: self._own_clearances(own))
            wanted[own] = np.minimum(wanted[own], room)
        return np.where(pairing.skins > 0, pairing.skins, wanted + CONTACT)

    def _own_clearances(self, own: NDArray[np.bool_]) -> Array:
        """For these pairs of the arm's own solids: the clearance, or half their median distance.

        Links that are built close together cannot keep the whole clearance.
        """
        clearance, positions = self._scene.clearance, sample_positions(self.robot)
        among = self.proxies.among(own)
        found = among.contacts(positions, 2 * clearance)
        close, rows = np.unique(among.parents[found.pair], return_inverse=True)
        gaps = np.full((len(close), len(positions)), 2 * clearance)
        np.minimum.at(gaps, (rows, found.sample), found.distance)
        clearances = np.full(np.count_nonzero(own), clearance)
        clearances[close] = np.median(gaps, axis=1).clip(0) / 2
        return clearances
