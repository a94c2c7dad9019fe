"""`tally`: from a file or dataframe to `Counts`."""

from collections.abc import Iterable

from kofn.aggregation.counts import Counts
from kofn.aggregation.options import (
    BlankPolicy,
    ColumnName,
    ColumnNames,
    RowMode,
    SimilarLabelPolicy,
    TallyOptions,
    TotalsPolicy,
)
from kofn.core.ignore import Ignore
lazy from kofn.inference.grouping import read_counts  # loads Polars and Narwhals


def tally(
    data: object,
    *,
    successes: ColumnNames = None,
    trials: ColumnNames = None,
    failures: ColumnNames = None,
    outcome: ColumnNames = None,
    success: object = None,
    out_of: int | None = None,
    percents: ColumnNames = None,
    proportions: ColumnNames = None,
    pool_columns: bool = False,
    cumulative: ColumnName | None = None,
    where: str | Iterable[str] | None = None,
    by: ColumnNames = None,
    overall: bool = False,
    unit: ColumnName | None = None,
    cluster: ColumnName | None = None,
    within: ColumnNames = None,
    rows: RowMode = "auto",
    blank: BlankPolicy = "error",
    fill_down: bool = False,
    alike: SimilarLabelPolicy = "auto",
    totals: TotalsPolicy = "auto",
    distinct: bool = False,
    ignore: Ignore = None,
    sheet: ColumnNames = None,
    all_sheets: bool = False,
    header: bool = True,
    encoding: str | None = None,
) -> Counts:
    """Count successes and trials for each group in a file or dataframe.

    With neither `by` nor `overall`, each row of counts is its own group and keeps its other
    columns as labels, and outcomes make one group. Groups come in order of first appearance, or
    sorted if the engine has no row order. `.diagnostics` lists any rows that were skipped.

    Args:
        data: The path of a delimited text, JSON, Excel, ODS, Parquet or zip file ("-" for standard
            input), an open file, a dict of columns, or an eager or lazy dataframe. A list of them
            is stacked, with the label `file`.
        successes: The column that counts successes. It needs `trials`, `failures` or `out_of`.
            Each of several columns is a group, named in the label `column`.
        trials: The column that counts trials, or one for each column of successes.
        failures: The column that counts failures, or one for each column of successes.
        outcome: The column that holds one trial's result: 0/1, true/false, yes/no, Y/N or
            pass/fail. Each of several columns is a group, and `compare` matches them by row.
        success: The outcome or outcomes that are a success, or a cutoff such as ">=100".
        out_of: The number of trials in every row.
        percents: In place of `successes`, a column of percentages of the trials.
        proportions: In place of `successes`, a column of shares from 0 to 1.
        pool_columns: Whether several columns are replicates of one group.
        cumulative: For running totals, the column of dates or numbered periods. Each group keeps
            its rows at its last value, and so does each stratum, cluster or unit that is named.
        where: A condition that rows must meet, such as "visit=16" or "dose>=5", or a list. Several
            `=` on one column mean any of them; all others must hold together.
        by: The column or columns to group by.
        overall: Whether to make one group of all rows.
        unit: A column, such as the user, whose every value is one trial in its group: a success
            if any of its rows is.
        cluster: A column, such as the question, whose values are the replicates of a group.
        within: The column or columns of strata that the groups share, such as days or centres.
        rows: How a group's rows combine. "sum" says that the trials are independent, "replicates"
            widens the group by the scatter among rows, and "auto" does so if they disagree.
        blank: What a blank count beside a filled one means: an "error", a row to "skip", or "zero".
            A blank outcome is skipped, or with "zero" is a failure.
        fill_down: Whether a blank label takes the one above, as under merged cells.
        alike: Whether to "merge" or "keep" apart labels like Control and control. "auto" raises.
        totals: "auto" skips a total in the last row and raises on any other; "keep" counts all.
        distinct: Whether rows of counts that are identical in every column count once.
        ignore: The code of a statistical check to dismiss, such as "allocation-drift", or a list.
            It changes no number, and a note records it. It also applies when the counts are
            passed to `estimate` or `compare`.
        sheet: A workbook's sheet, by name or by number from 1, or a list of them, stacked with the
            label `sheet`. The default is the first that holds the named columns.
        all_sheets: Whether to stack all the sheets.
        header: Whether the file has a header row. Without one, columns are named 1, 2, ...
        encoding: The encoding of text that isn't recognised, such as "cp1250".

    Raises:
        InputError: If the data or the options are invalid, if rows that share an identifier
            are too correlated to be independent trials ("repeated-subjects"), or if rows count the
            same trials again ("cumulative-counts", "duplicate-rows").

    >>> dishes = {"lot": ["A", "A", "B"], "germinated": [45, 47, 38], "sown": [50, 50, 50]}
    >>> lots = tally(dishes, successes="germinated", trials="sown", by="lot")
    >>> lots.labels["lot"].tolist(), lots.k.tolist(), lots.n.tolist()
    (['A', 'B'], [92, 38], [100, 50])
    """
    keywords = {name: value for name, value in locals().items() if name != "data"}
    return read_counts(data, TallyOptions(**keywords))
