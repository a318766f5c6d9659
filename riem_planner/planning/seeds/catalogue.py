"""The seeds, and when the search tries each. `benchmarks/seeds.py` shows what each one earns."""

from riem_planner.planning.seeds.coarse import Coarse
from riem_planner.planning.seeds.default_motion import DefaultMotion
from riem_planner.planning.seeds.detour import Detour
from riem_planner.planning.seeds.direct import Direct
from riem_planner.planning.seeds.fastest import Fastest
from riem_planner.planning.seeds.fine import Fine
from riem_planner.planning.seeds.free_swing import FreeSwing
from riem_planner.planning.seeds.halves import Halves
from riem_planner.planning.seeds.kept_detour import KeptDetour
from riem_planner.planning.seeds.pinned_detour import PinnedDetour
from riem_planner.planning.seeds.random_swing import RandomSwing
from riem_planner.planning.seeds.seed import Seed
from riem_planner.planning.seeds.swing_up import SwingUp
from riem_planner.planning.seeds.waiting import Waiting

DIRECT, DETOUR, _SWING_UP = Direct(), Detour(), SwingUp()
DEFAULT_MOTION, _FREE_SWING, _RANDOM_SWING = DefaultMotion(), FreeSwing(), RandomSwing()

FIRST: list[Seed] = [_SWING_UP, Coarse(), DIRECT, KeptDetour(quick=True), DETOUR]
"""Tried in turn on each promising branch, until one leads to a verified optimum."""
RIVALS: list[Seed] = [DEFAULT_MOTION, Waiting()]
"""Obvious motions that the best optimum so far may be worse than. See `Seed.may_beat`."""
STARTS: list[Seed] = [_SWING_UP, _FREE_SWING, _RANDOM_SWING, DETOUR]
"""Take turns to give the further starts that a request asks for."""
RESCUES: list[Seed] = [
    _SWING_UP,
    KeptDetour(quick=False),
    Fine(),
    Fastest(),
    DEFAULT_MOTION,
    PinnedDetour(),
    Halves(),
    DETOUR,
    _FREE_SWING,
    _RANDOM_SWING,
]
"""Tried in turn on the promising branches on which the first seeds failed."""
