"""The bounds that spare distance queries, on random trees with slides and mimic joints."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from robots import collision, random_tree, urdf
from scenes import cluttered, primitive, world

from riem_planner import PlannerError, Robot
from riem_planner.collision.distances import Posture
from riem_planner.collision.paths import PathSearch
from riem_planner.collision.planes import doubtful_spans
from riem_planner.collision.travel import Travel
from riem_planner.collision.world import World
from riem_planner.curves.spline import Spline


@dataclass(eq=False)
class BareWorld:
    """What the planes read of a world, with any required distances."""

    robot: Robot
    pairing: object
    spacing: object
    solid_levers, _constant_levers = World.solid_levers, None

    @property
    def arrangement(self):
        return self

    @property
    def turns(self):
        joints = self.robot.description.joints
        return np.array([joints[name].angular for name in self.robot.tree.selection.moving])


def wandering(positions, seed):
    knots = np.random.default_rng(seed).normal(0, 0.3, (*positions.shape, 3))
    knots[..., 0] = positions
    return Spline(np.array([0, 0.7, 2.0]), knots, np.array([0, 2]))


@pytest.mark.parametrize("seed", range(6))
def test_planes_clear_what_keeps_its_distance_and_nothing_else(seed):
    robot, pairing, proxies, positions = cluttered(seed)
    spline, times = wandering(0.4 * positions[:3], seed), np.linspace(0, 2, 400)
    near = proxies.contacts(spline(times), np.inf)
    gaps = near.distance.reshape(len(times), -1)
    closest = times[gaps.argmin(axis=0)]
    postures = (Posture(robot.tree, robot.coupling @ q + robot.offset) for q in spline(closest))
    least = np.array([at.distance(*pairing.solids_of(k)) for k, at in enumerate(postures)])

    def doubts(required):
        bare = BareWorld(robot, pairing, SimpleNamespace(most=required, zones=[]))
        return doubtful_spans(bare, Travel(spline.polynomial(), 2.0))

    for pair in range(len(least)):
        required = np.full(len(least), -10.0)
        required[pair] = least[pair].clip(0) + 2e-4
        found = doubts(required)
        assert set(found.pairs) == {pair}
        assert ((found.starts <= closest[pair]) & (closest[pair] <= found.ends)).any()
    apart = gaps.min(axis=0) > 0.02  # Coal also gives a distance to a shape within a mesh
    assert not len(doubts(np.where(apart, least - 0.01, -10.0)).pairs)


@pytest.mark.parametrize("seed", range(3))
def test_the_travel_bounds_that_of_dense_samples_closely(seed):
    spline = wandering(np.random.default_rng(seed).normal(size=(3, 4)), seed)
    travel, times = Travel(spline.polynomial(), 2.0), np.linspace(0, 2, 4001)
    steps, bounds = abs(np.diff(spline(times), axis=0)), np.diff(travel.until(times), axis=0)
    assert (steps <= bounds + 1e-12).all() and bounds.sum() < 1.15 * steps.sum()
    assert (travel.corners[0] <= spline(times)).all() and (spline(times) <= travel.corners[1]).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_memory_changes_no_contact(seed):
    _, _, proxies, positions = cluttered(seed)
    random, memory = np.random.default_rng(seed), proxies.memory(len(positions))
    for size in (0.0, 0.3, 0.1, 0.03, 0.03, 0.03, 0.03, 0.01):
        positions = positions + random.normal(0, size, positions.shape)
        fresh, kept = proxies.contacts(positions, 0.2), proxies.contacts(positions, 0.2, memory)
        assert len(fresh.pair) and np.array_equal(fresh[:2], kept[:2])
        np.testing.assert_allclose(fresh.distance.clip(0), kept.distance.clip(0), atol=1e-7)


def test_a_memory_for_more_rows_starts_from_no_slot_that_is_unused():
    _, _, proxies, positions = cluttered(0)
    memory = proxies.memory(4 * len(positions))
    memory.bounds[:], memory.moved[:], memory.frames[:] = 1e9, 0.0, 0.0
    fresh, kept = proxies.contacts(positions, 0.2), proxies.contacts(positions, 0.2, memory)
    assert np.array_equal(fresh[:2], kept[:2])


@pytest.mark.parametrize("wrong", [np.nan, np.inf, 1e200])
def test_positions_that_are_not_finite_are_in_contact(wrong):
    _, _, proxies, positions = cluttered(0)
    positions[-1, -1] = wrong
    near = proxies.contacts(positions, 0.01)
    assert len(positions) - 1 in near.sample[near.distance <= 0]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("rows", [1, 7, 12])
def test_the_broad_phase_drops_no_close_pair(seed, rows):
    _, _, proxies, positions = cluttered(seed)
    row, pair = np.divmod(np.arange(rows * len(proxies.pairs)), len(proxies.pairs))
    each = proxies.distances(positions[row], pair)
    for reach in (1e-3, 0.05, 0.3):
        near, close = proxies.contacts(positions[:rows], reach), each < reach
        assert np.array_equal(near[:2], [row[close], pair[close]])
        np.testing.assert_allclose(near.distance.clip(0), each[close].clip(0), atol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_the_certified_part_of_an_edge_keeps_a_margin(seed):
    random = np.random.default_rng(seed)
    rod = collision('<box size="0.3 0.01 0.02"/>', (0.1, 0, 0.1), (1, 2, 3))
    text = random_tree(seed, 4, mimic=True).replace("</link>", f"{rod}</link>")
    links = list(Robot.from_urdf(text).description.links)
    pairs = (f'<disable_collisions link1="{a}" link2="{b}"/>' for a in links for b in links)
    robot = Robot.from_urdf(text, srdf=urdf(*pairs))
    places, sizes = random.uniform(-0.6, 0.6, (8, 3)), random.uniform(0, 0.3, (8, 3)) ** 2 + 1e-3
    scene = [primitive(f"box{k}", "box", sizes[k], places[k]) for k in range(8)]
    fractions = []
    for start, end in random.uniform(-1, 1, (25, 2, 4)) * np.where(robot.angular, 2, 0.3):
        try:
            near = world(robot, start, end, scene=scene, ignore="limits")
        except PlannerError:
            continue
        search = PathSearch(near, start, end[None], lambda: None, 0)
        free = search._grow(np.array([start, end]), 0.0, 0.0)
        rooms = near.rooms(np.linspace(start, start + free * (end - start), 1500), 0.01)
        assert (rooms.distance > 0.3 * search._space.margins[rooms.pair, 1]).all()
        fractions.append(free)
    assert min(fractions) < 1 == max(fractions)
