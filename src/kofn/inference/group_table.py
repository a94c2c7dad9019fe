"""The base class of `Estimates` and `Shrinkage`: a row for each group, with its verdict."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from kofn.aggregation.counts import Counts, get_effective_counts, get_group_names, has_design_effect
from kofn.core import column_formats
from kofn.core.column_formats import SUMMARY_FORMATS, ColumnFormat
from kofn.core.diagnostics import Diagnostic
from kofn.core.frozen import set_fields
from kofn.core.table import Table
from kofn.distributions.base import Distribution
from kofn.distributions.beta import Beta
from kofn.engine.summary_options import SummaryOptions
from kofn.engine.verdicts import compute_rate_verdicts
from kofn.inference.withheld_verdicts import MAX_NAMED_ITEMS, diagnose_withheld_verdicts
from kofn.numerics.arrays import Ints, ignore_float_errors


@dataclass(frozen=True, eq=False, repr=False, init=False)
class GroupTable(Table):
    """A table of the label columns, `k`, `n`, `observed` and results, by group and prior.

    Args:
        counts: The groups.
        results: The summary columns. Under several priors, a group's rows are adjacent.
        options: The level, interval method and bounds of `results`. With `bounds` and
            `certainty`, a `verdict` column follows `prob`.
        priors: The priors; empty for a hierarchical model.
        is_prior_explicit: Whether the caller chose the prior. If not, a verdict that depends on the
            default flat prior is withheld.
    """

    _counts: Counts
    _summary_options: SummaryOptions
    _priors: tuple[Distribution, ...]
    _is_prior_explicit: bool
    _rows_per_group: int
    _result_columns: frozendict[str, NDArray[Any]]
    """The columns that are not labels."""

    @ignore_float_errors
    def __init__(
        self,
        counts: Counts,
        results: Mapping[str, NDArray[Any]],
        options: SummaryOptions,
        priors: Sequence[Distribution] = (),
        *,
        is_prior_explicit: bool = True,
    ) -> None:
        rows_per_group = max(len(priors), 1)

        def repeat_rows(column: NDArray[Any]) -> NDArray[Any]:
            return column.repeat(rows_per_group) if rows_per_group > 1 else column

        columns = {"k": repeat_rows(counts.k), "n": repeat_rows(counts.n)}
        columns["observed"] = repeat_rows(counts.k / counts.n)
        diagnostics = list(counts.diagnostics)
        for name, values in results.items():
            columns[name] = values
            if name == "prob" and options.bounds and options.certainty:
                k, n = map(repeat_rows, get_effective_counts(counts))
                columns["verdict"], withheld_indices = compute_rate_verdicts(
                    values,
                    k,
                    n,
                    options.bounds,
                    options.certainty,
                    is_prior_explicit=is_prior_explicit,
                )
                diagnostics += _diagnose_withheld_group_verdicts(counts, withheld_indices)
        if has_design_effect(counts):
            columns["design_effect"] = repeat_rows(counts.design_effect)
        labels = {
            name: repeat_rows(values)
            for name, values in _rename_colliding_labels(counts.labels, columns).items()
        }
        super().__init__(
            labels | columns,
            formats=_make_formats(labels, options, priors),
            diagnostics=diagnostics,
            files=counts._provenance.merge(*(prior._provenance for prior in priors)).files,
        )
        set_fields(
            self,
            _counts=counts,
            _summary_options=options,
            _priors=tuple(priors),
            _is_prior_explicit=is_prior_explicit,
            _rows_per_group=rows_per_group,
            _result_columns=frozendict(columns),
        )


def _diagnose_withheld_group_verdicts(counts: Counts, indices: Ints) -> list[Diagnostic]:
    if not len(indices):
        return []
    names = get_group_names(counts, indices[:MAX_NAMED_ITEMS])
    return [diagnose_withheld_verdicts(names, len(indices), "group", suggests_shrink=True)]


def _rename_colliding_labels(
    labels: Mapping[str, NDArray[Any]], result_names: Collection[str]
) -> dict[str, NDArray[Any]]:
    """Append "_label" to each label's name that is in `result_names`, until it is unique."""
    renamed: dict[str, NDArray[Any]] = {}
    for original_name, values in labels.items():
        name = original_name
        while name in result_names or (name != original_name and name in {*renamed, *labels}):
            name += "_label"
        renamed[name] = values
    return renamed


def _make_formats(
    label_names: Collection[str], options: SummaryOptions, priors: Sequence[Distribution]
) -> Mapping[str, ColumnFormat]:
    """Return the display formats. `prob` is never rounded across a verdict's threshold."""
    formats = {**SUMMARY_FORMATS, **column_formats.make_label_formats(*label_names)}
    if bounds := options.bounds:
        thresholds = [options.certainty, 1 - options.certainty] if options.certainty else []
        is_deterministic = all(prior._is_deterministic(bounds) for prior in priors or [Beta(1, 1)])
        formats |= column_formats.make_probability_formats(
            "prob", exact=is_deterministic, thresholds=thresholds
        )
    return formats
