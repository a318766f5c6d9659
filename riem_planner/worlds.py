"""The collision worlds of a task: one for each run of phases with the same load and scene."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from riem_planner.arrays import Array
from riem_planner.collision.scene import Scene
from riem_planner.collision.world import World
from riem_planner.curves.spline import Spline
from riem_planner.model.limits import Limits
from riem_planner.model.robot import Robot
from riem_planner.task import Task


class _Setting(NamedTuple):
    robot: Robot
    scene: Scene
    limits: Limits
    known_postures: list[tuple[str, Array]]


class Stretch(NamedTuple):
    """The part of a motion that is in one world.

    Attributes:
        spline: that part alone, with its times from 0.
        first_knot: where it begins in the whole motion.
    """

    world: World
    spline: Spline
    first_knot: int


class Worlds:
    """Each world is fitted to the waypoints of its phases, and refuses one that collides.

    Args:
        chosen: pairs of a waypoint's index and a posture that the planner may choose for it.
        like: the same task's worlds for other such postures, which spares most of the work.
    """

    def __init__(
        self, task: Task, chosen: Iterable[tuple[int, Array]] = (), like: "Worlds | None" = None
    ) -> None:
        self._runs = task.runs(lambda phase: (phase.robot, id(phase.scene)))
        self._worlds: list[World] = []
        self._steps = [phase.step for phase in task.phases]
        postures: dict[int, list[Array]] = {}
        for index, posture in chosen:
            postures.setdefault(index, []).append(posture)
        for run in self._runs:
            phase = task.phases[run.start]
            known = task.known_postures_of(run)
            for index in range(run.start, run.stop + 1):
                name = "the goal" if phase.step is None else task.waypoint_name(index)
                known += [(name, posture) for posture in postures.get(index, ())]
            setting = _Setting(phase.robot, phase.scene, task.limits, known)
            self._worlds.append(World(setting, like=None if like is None else like.of(run.start)))
        self._by_phase = [w for run, w in zip(self._runs, self._worlds, strict=True) for _ in run]

    def of(self, phase: int) -> World:
        """The world of the phase with this index."""
        return self._by_phase[phase]

    def step_of(self, phase: int) -> int | None:
        """The index of the job's step that a phase belongs to, for messages."""
        return self._steps[phase]

    def at(self, waypoint: int) -> list[World]:
        """The worlds in which a waypoint has to be free: two if the load or scene changes there."""
        return list(dict.fromkeys(self._by_phase[max(waypoint - 1, 0) : waypoint + 1]))

    def along(self, spline: Spline) -> Iterator[Stretch]:
        """The stretches of a motion of the whole task, in order."""
        for run, world in zip(self._runs, self._worlds, strict=True):
            yield Stretch(world, spline.part(run), int(spline.waypoints[run.start]))

    @property
    def pair_count(self) -> int:
        """The number of pairs of convex pieces that are kept apart, in all the worlds."""
        return sum(world.pair_count for world in self._worlds)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What is not checked, and where the clearance had to be lowered."""
        return tuple(dict.fromkeys(text for world in self._worlds for text in world.warnings))
