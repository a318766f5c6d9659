"""What holds all along a phase, one file each. A request's `keep` can name CONSTRAINTS."""

from riem_planner.constraints.acceleration import ToolAcceleration
from riem_planner.constraints.constraint import Constraint
from riem_planner.constraints.inside import Inside
from riem_planner.constraints.no_spill import NoSpill
from riem_planner.constraints.upright import Upright

CONSTRAINTS: dict[str, type[Constraint]] = {
    "upright": Upright,
    "no_spill": NoSpill,
    "inside": Inside,
    "acceleration": ToolAcceleration,
}
