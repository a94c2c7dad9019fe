"""Declaration of options as dataclass fields, from which each interface derives its controls."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import Field, dataclass, field, fields
from numbers import Integral
from typing import Any, Literal

from kofn.core import validation
from kofn.core.frozen import set_fields

type OptionKind = Literal["column", "columns", "text", "texts", "count", "flag", "choice"]


@dataclass(frozen=True)
class OptionSpec:
    """The type and help text of an option, from which the command line declares its flag.

    Attributes:
        kind: The type of its value. "columns" and "texts" take one value or a list.
        section: The title that it is listed under.
        help: A sentence or two for the user.
        metavar: A placeholder for its value.
        choices: The values of a "choice".
        convert: Validates a value, given the option's name, in place of the rule for `kind`.
    """

    kind: OptionKind
    section: str
    help: str
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    convert: Callable[[object, str], Any] | None = None


def declare_option(
    kind: OptionKind, section: str, help: str, *, default: object = None, **spec: Any
) -> Any:
    """Create the dataclass field of an option. `spec` holds further fields of `OptionSpec`."""
    if default is None:
        default = {"columns": (), "texts": (), "flag": False}.get(kind)
    return field(default=default, metadata={"spec": OptionSpec(kind, section, help, **spec)})


@dataclass(frozen=True, kw_only=True)
class OptionSet:
    """A dataclass that validates and normalises the fields made by `declare_option`."""

    def __post_init__(self) -> None:
        for option, spec in iterate_options(type(self)):
            value = _convert_value(getattr(self, option.name), option.name, spec)
            set_fields(self, **{option.name: value})


def iterate_options(option_set: type[OptionSet]) -> Iterator[tuple[Field[Any], OptionSpec]]:
    """Yield the field and the specification of each declared option."""
    for option in fields(option_set):
        if "spec" in option.metadata:
            yield option, option.metadata["spec"]


def to_tuple(value: object) -> tuple[object, ...]:
    """Convert None, one value or an iterable of values to a tuple."""
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        return () if value is None else (value,)
    return tuple(value)


def _convert_value(value: object, name: str, spec: OptionSpec) -> object:
    if spec.convert:
        return spec.convert(value, name)
    match spec.kind:
        case "columns":
            return tuple(_check_column_name(item, name) for item in to_tuple(value))
        case "texts":
            return tuple(map(str, to_tuple(value)))
        case "choice":
            return validation.check_choice(value, spec.choices, name)
        case "flag":
            if value not in (True, False):
                raise validation.make_type_error(name, "True or False", value)
            return bool(value)
        case "column":
            return None if value is None else _check_column_name(value, name)
        case "count":
            return None if value is None else validation.check_count(value, name)
        case "text":
            return None if value is None else str(value)


def _check_column_name(value: object, name: str) -> str:
    """Check that `value` is a column's name or, for a table with no header, its number."""
    if isinstance(value, bool) or not isinstance(value, str | Integral):
        raise validation.make_type_error(name, "the name of a column", value)
    return str(value)
