"""The key `configuration`."""

from dataclasses import dataclass

from riem_planner.constraints.constraint import Constraint
from riem_planner.constraints.folds import Fold, folds_of, sides
from riem_planner.inputs.schema import ReadInContext
from riem_planner.inputs.values import choice
from riem_planner.model.joint_values import JointReader
from riem_planner.model.robot import Robot
from riem_planner.signals.bound import Bound
from riem_planner.signals.state import State

_CHOICES = ("keep", "free")


@dataclass(frozen=True, eq=False)
class SameBranch(Constraint):
    """The shoulder, the elbow and the wrist each stay on one side of their folds."""

    folds: tuple[Fold, ...]
    signs: tuple[float, ...]

    name = "configuration"

    def bound(self, state: State) -> Bound:
        pairs = zip(self.folds, self.signs, strict=True)
        return Bound([sign * fold.formula(state) for fold, sign in pairs], least=0.0)

    def entry_name(self, entry: int) -> str:
        return self.folds[entry].name

    def describe(self, robot: Robot, entry: int) -> str:
        return f"the limit that `configuration: keep` sets on the {self.folds[entry].name}"


def _read(reader: JointReader, value: object, what: str) -> tuple[Constraint, ...]:
    """Give the constraint that holds the start's branch, if one is asked for and there is any."""
    if choice(value, _CHOICES, what) != "keep":
        return ()
    assert reader.start is not None
    folds, signs = folds_of(reader.robot), sides(reader.robot, reader.start[None])[0].tolist()
    if not folds:
        reader.warnings.append(
            "`configuration: keep` has no effect: no shoulder, elbow or wrist that could flip was "
            "recognised on this robot. To bound a joint, narrow its range in a limits file."
        )
    held = {}
    for index, (fold, sign) in enumerate(zip(folds, signs, strict=True)):
        if sign:
            held[index] = sign
        else:
            reader.warnings.append(
                f"`configuration: keep` does not hold the {fold.name}, which starts on neither "
                "branch. Start with it bent a little."
            )
    return (SameBranch(tuple(folds[i] for i in held), tuple(held.values())),) if held else ()


CONFIGURATION = ReadInContext(_read, {"enum": list(_CHOICES)})
