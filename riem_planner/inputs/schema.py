"""Records that are declared once, and both read and described from that declaration.

A record is a dataclass or a TypedDict. Each field is annotated with the `Read` that checks its
value, may have a `Unit`, and is described by the docstring below it:

    @dataclass(frozen=True)
    class Ball:
        radius: Annotated[float, POSITIVE, Unit("m")] = 0.1
        '''How large it is.'''

Pydantic walks the fields, fills in defaults, builds the record and writes its JSON Schema. It
judges no value itself. Readers raise PlannerError, which pydantic lets through. So the first fault
ends the reading, and its message is in our own words.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import MISSING, InitVar, dataclass, is_dataclass
from functools import cache
from inspect import getdoc, isfunction
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar, cast, get_origin, get_type_hints

from pydantic import ConfigDict, Field, GetCoreSchemaHandler, GetJsonSchemaHandler, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticOmit, core_schema
from typing_extensions import TypedDict

from riem_planner.inputs.values import blaming, record

JsonSchema = dict[str, Any]
_Record = TypeVar("_Record")
_DESCRIBING = ConfigDict(use_attribute_docstrings=True)


@dataclass(frozen=True, eq=False)
class Read:
    """An annotation that says how to read a field, and what it looks like in a file.

    Attributes:
        function: Takes the value and its name for messages, and returns the checked value.
        form: The values that a file may hold, for editors: a JSON Schema, a type that is made of
            records and annotated fields, or a function that gives either when it is needed.
    """

    function: Callable[..., Any]
    form: Any

    def __call__(self, value: Any, what: str, context: Any = None) -> Any:
        """Read one value."""
        return self.function(value, what)

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> Any:
        name = handler.field_name or "the value"
        return core_schema.with_info_plain_validator_function(
            lambda value, info: self(value, name, info.context)
        )

    def __get_pydantic_json_schema__(self, _: Any, handler: GetJsonSchemaHandler) -> JsonSchema:
        form = self.form() if isfunction(self.form) else self.form
        return dict(form) if isinstance(form, dict) else _describe(form, handler)


class ReadInContext(Read):
    """A `Read` whose function takes the context first, such as the robot whose joints are meant."""

    def __call__(self, value: Any, what: str, context: Any = None) -> Any:
        """Read one value."""
        return self.function(context, value, what)


@dataclass(frozen=True)
class Unit:
    """An annotation that gives a field's unit, for editors and the manual."""

    name: str

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return {**handler(schema), "x-unit": self.name}


class NotAKey:
    """An annotation for a field of a dataclass that no input can give. It needs a default."""

    def __get_pydantic_core_schema__(self, *_: Any) -> Any:
        return core_schema.any_schema()

    def __get_pydantic_json_schema__(self, *_: Any) -> Any:
        raise PydanticOmit


class Keys(NamedTuple):
    """The keys of a record, in the order of their declaration, each with its reader."""

    required: dict[str, Read]
    optional: dict[str, Read]

    @property
    def all(self) -> dict[str, Read]:
        """The required keys, and then the others."""
        return self.required | self.optional


@cache
def keys_of(kind: Any) -> Keys:
    """List the keys that a record declares."""
    keys = Keys({}, {})
    for name, hint in get_type_hints(kind, include_extras=True).items():
        if get_origin(hint) is ClassVar or (is_dataclass(kind) and name not in _fields(kind)):
            continue
        marks = _annotations(hint)
        if any(isinstance(mark, NotAKey) for mark in marks):
            continue
        if not (readers := [mark for mark in marks if isinstance(mark, Read)]):
            raise TypeError(
                f"{kind.__name__}.{name} does not say how it is read. Give it a field type from "
                "inputs/fields.py or model/fields.py, or annotate it with NotAKey()."
            )
        (keys.required if _is_required(kind, name) else keys.optional)[name] = readers[-1]
    return keys


def check_keys(kind: Any, value: object, what: str) -> dict[str, Any]:
    """Refuse unknown and missing keys. Gives the mapping without the keys whose value is None."""
    return record(value, what, *keys_of(kind))


def read_fields(kind: type[_Record], given: Mapping[str, Any], context: Any = None) -> _Record:
    """Build a record from a mapping that passed `check_keys`. Other records' keys are skipped."""
    built: _Record = _validator(cast(Hashable, kind))(given, context=context)
    return built


def read_record(kind: type[_Record], value: object, what: str, context: Any = None) -> _Record:
    """Check a mapping's keys, and build the record. Every message names `what`."""
    given = check_keys(kind, value, what)
    with blaming(what):
        return read_fields(kind, given, context)


def json_schema(form: Any) -> JsonSchema:
    """Write the JSON Schema of a record. Its nested records are listed under "$defs"."""
    nothing = Read(lambda value, _: value, form)
    return TypeAdapter(Annotated[Any, nothing]).json_schema(schema_generator=_Generator)


def parts_of(kind: Any) -> list[Any]:
    """List the TypedDicts from which one inherits its keys, each with keys of its own only."""
    bases = [base for base in kind.__orig_bases__ if hasattr(base, "__required_keys__")]
    return [part for base in bases for part in parts_of(base)] or [kind]


def summary(kind: type) -> str:
    """Give the first paragraph of a class's docstring, on one line."""
    return " ".join((getdoc(kind) or "").partition("\n\n")[0].split())


def named_terms(
    title: str, registry: Mapping[str, type], forms: Mapping[str, Any] | None = None
) -> Any:
    """Make the form of a mapping whose keys are names in a registry.

    A name's value has the form of its class, or else that which `forms` gives it.
    """
    keys = {
        name: Annotated[(forms or registry)[name], Field(description=summary(kind))]
        for name, kind in registry.items()
    }
    return cast(Any, TypedDict)(title, keys, total=False)


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> JsonSchema:
        """None is how a field says that its key is absent, and no form of its value."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchema:
        """Mention only the defaults that tell something: not None, and nothing empty."""
        described = self.generate_inner(schema["schema"])
        default = schema.get("default")
        if isinstance(default, (bool, int, float, str, tuple)) and default not in ("", ()):
            return {**described, "default": self.encode_default(default)}
        return described


def _describe(form: Any, handler: GetJsonSchemaHandler) -> JsonSchema:
    # Pydantic takes no configuration for a record, but passes that of a list on to its items.
    listed = TypeAdapter(list[form], config=_DESCRIBING)
    described: JsonSchema = handler(listed.core_schema).get("items", {})
    return described


@cache
def _validator(kind: Any) -> Callable[..., Any]:
    return TypeAdapter(kind).validator.validate_python


def _annotations(hint: Any) -> list[Any]:
    """The annotations of a field, also those inside `X | None`, Required and InitVar."""
    inner = [hint.type] if isinstance(hint, InitVar) else getattr(hint, "__args__", ())
    if get_origin(hint) is Annotated:
        return list(hint.__metadata__)
    if get_origin(hint) in (list, tuple, dict):  # their items' readers do not check the container
        return []
    return [mark for part in inner for mark in _annotations(part)]


def _fields(kind: Any) -> dict[str, Any]:
    fields: dict[str, Any] = kind.__dataclass_fields__
    return fields


def _is_required(kind: Any, name: str) -> bool:
    if not is_dataclass(kind):
        return name in kind.__required_keys__
    field = _fields(kind)[name]
    return field.default is MISSING and field.default_factory is MISSING
