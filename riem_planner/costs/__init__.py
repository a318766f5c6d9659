"""The terms of a motion's cost, one file each. A request's `cost` can name those in COSTS."""

from riem_planner.costs.acceleration import Acceleration
from riem_planner.costs.cost import Cost
from riem_planner.costs.covariant import Covariant
from riem_planner.costs.covariant_power import CovariantPower
from riem_planner.costs.jerk import Jerk
from riem_planner.costs.kinetic import Kinetic
from riem_planner.costs.time import Time
from riem_planner.costs.torque import Torque

COSTS: dict[str, type[Cost]] = {
    "covariant": Covariant,
    "acceleration": Acceleration,
    "kinetic": Kinetic,
    "torque": Torque,
    "time": Time,
    "jerk": Jerk,
    "covariant_power": CovariantPower,
}
