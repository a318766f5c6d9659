"""What a message is about: what is missing if it is refused, and what it makes up for if not."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

from riem_planner.ros.moveit.editing import ADD, REMOVE, SceneEditor
from riem_planner.ros.moveit.keeper import Edit

_STANDING, _CARRIED, _FIELD = "object", "attached object", "field"


class Subject(NamedTuple):
    """An object or an attached object by its id, or another field of a scene by its name."""

    kind: str
    name: str

    def cure(self, fixed: Collection[str]) -> str:
        """What makes up for a refused change to it. `fixed` has the fixed scene's ids."""
        if self.kind == _FIELD:
            return f"{self.name} is sent again"
        if self.kind == _CARRIED:
            return f"{self.name!r} is attached again or detached"
        if self.name in fixed:
            return "all objects are removed, or a whole scene is sent"
        return f"{self.name!r} is sent again or removed"


MAP = Subject(_FIELD, "the octomap")


class Change(NamedTuple):
    """A message that changes the scene.

    Attributes:
        needs: the subjects that are not known if it is refused. A removal has none.
        settles: tells whether it states a subject anew, if it is accepted.
    """

    edit: Edit
    needs: tuple[Subject, ...]
    settles: Callable[[Subject], bool]


def of_object(message: Any) -> Change:
    """For a CollisionObject."""
    return _of_objects(lambda editor: editor.take_object(message), [message], [])


def of_attached(entry: Any) -> Change:
    """For an AttachedCollisionObject."""
    return _of_objects(lambda editor: editor.take_attached(entry), [], [entry])


def of_scene(scene: Any) -> Change:
    """For a PlanningScene."""
    state, tree = scene.robot_state, scene.world.octomap.octomap
    matrix = scene.allowed_collision_matrix
    edit = partial(SceneEditor.take_scene, scene=scene, whole=not scene.is_diff)
    change = _of_objects(edit, scene.world.collision_objects, state.attached_collision_objects)
    fields = {
        MAP.name: tree.id or tree.data,
        "allowed_collision_matrix": matrix.entry_names or matrix.default_entry_names,
        "link_padding": scene.link_padding,
        "link_scale": scene.link_scale,
        "fixed_frame_transforms": scene.fixed_frame_transforms,
    }
    stated = [Subject(_FIELD, name) for name, given in fields.items() if given]

    def settles(subject: Subject) -> bool:
        whole_state = state.joint_state.name and not state.is_diff
        whole = whole_state if subject.kind == _CARRIED else not scene.is_diff
        return bool(whole) or subject in stated or change.settles(subject)

    return Change(edit, (*change.needs, *stated), settles)


def _of_objects(edit: Edit, standing: Sequence[Any], carried: Sequence[Any]) -> Change:
    """An object that is seen standing somewhere does not tell whether the robot holds it."""
    listed = [(Subject(_STANDING, one.id), one.operation) for one in standing]
    listed += [(Subject(_CARRIED, one.object.id), one.object.operation) for one in carried]
    stated = {subject for subject, operation in listed if operation in (ADD, REMOVE)}
    stated |= {Subject(_STANDING, one.object.id) for one in carried if one.object.operation == ADD}
    emptied = {_STANDING for one in standing if one.operation == REMOVE and not one.id}
    emptied |= {
        _CARRIED
        for one in carried
        if one.object.operation == REMOVE and not (one.object.id or one.link_name)
    }
    needs = tuple(subject for subject, operation in listed if operation != REMOVE)
    return Change(edit, needs, lambda subject: subject in stated or subject.kind in emptied)
