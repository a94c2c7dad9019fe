"""The command line's form of `TallyOptions`, derived from their declarations."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from kofn.aggregation.options import COMMON_SECTION, TallyOptions
from kofn.cli.options import Count
from kofn.core.options import OptionSpec, iterate_options
lazy from kofn.aggregation.counts import Counts
lazy from kofn.inference.grouping import read_counts

_NEGATION_PREFIX = "no_"  # a flag that is on by default is offered as its negation
_TYPES_BY_KIND = frozendict[str, Any](
    column=str | None,
    columns=tuple[str, ...],
    text=str | None,
    texts=tuple[str, ...],
    count=Count,
    flag=bool,
    choice=str,
)
_METAVARS_BY_KIND = frozendict(column="COL", columns="COL", count="N")


def _add_tally_fields[T](cls: type[T]) -> type[T]:
    """Make `cls` a dataclass with a field for each option of `TallyOptions`."""
    # The common options come near the top of the help, and the others after the output options.
    groups = {COMMON_SECTION: Group(COMMON_SECTION, sort_key=1)}
    annotations = {}
    for option, spec in iterate_options(TallyOptions):
        group = groups.setdefault(spec.section, Group(spec.section, sort_key=10 + len(groups)))
        is_negated = option.default is True
        name = _NEGATION_PREFIX + option.name if is_negated else option.name
        annotations[name] = Annotated[_TYPES_BY_KIND[spec.kind], _make_parameter(spec, group)]
        setattr(cls, name, False if is_negated else option.default)
    cls.__annotations__ = annotations
    return dataclass(frozen=True, kw_only=True)(cls)


def _make_parameter(spec: OptionSpec, group: Group) -> Parameter:
    metavar = spec.metavar or _METAVARS_BY_KIND.get(spec.kind) or "|".join(spec.choices) or None
    return Parameter(
        group=group,
        help=f"{spec.help} Repeatable." if spec.kind in ("columns", "texts") else spec.help,
        metavar=metavar,
        allow_leading_hyphen=spec.kind in ("texts", "count"),
    )


@Parameter(name="*")
@_add_tally_fields
class TallyArguments:
    """The options for reading a file, as parsed."""

    def to_keywords(self) -> dict[str, Any]:
        """Return the options as keywords of `tally`."""
        keywords = {}
        for name, value in vars(self).items():
            keyword = name.removeprefix(_NEGATION_PREFIX)
            keywords[keyword] = value if keyword == name else not value
        return keywords

    def list_given_options(self) -> list[str]:
        """Return the keywords whose values are not the defaults."""
        defaults = DEFAULT_TALLY_ARGUMENTS.to_keywords()
        return [name for name, value in self.to_keywords().items() if value != defaults[name]]

    def read_counts(self, *files: str, may_be_compared: bool = True) -> Counts:
        """Return the counts in one file, or in several that are stacked."""
        options = TallyOptions(**self.to_keywords(), may_be_compared=may_be_compared)
        return read_counts(files, options)


DEFAULT_TALLY_ARGUMENTS = TallyArguments()
