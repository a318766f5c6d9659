"""What is round the robot and what it carries."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from riem_planner.collision.shapes.solids import Solid


@dataclass(frozen=True)
class Scene:
    """The obstacles and carried objects of a request, and the rules for keeping clear of them.

    It has been checked, and placed on the robot's bodies. No two objects or links share a name.
    """

    solids: tuple["Solid", ...] = ()
    """Obstacles are on body 0, and carried objects on the body that holds them."""
    allowed: frozenset[frozenset[str]] = frozenset()
    """Pairs of names that may touch."""
    clearance: float = 0.0
    """The distance to keep, in metres."""
    grips: frozenset[frozenset[str]] = frozenset()
    """Of the allowed pairs, each link that may touch a standing object but not sink into it."""
    paddings: tuple[tuple[str, float], ...] = ()
    """Links with a clearance of their own, up to `clearance`. If any is listed, others have 0."""
