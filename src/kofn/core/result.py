"""The base class of every result."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

lazy from matplotlib.axes import Axes

from kofn.core.provenance import Traceable
lazy from kofn.reports import dispatch  # the only import that goes against the layers

type Report = dispatch.Report
type Excerpt = dispatch.Excerpt


@dataclass(frozen=True, eq=False, repr=False)
class Result(Traceable):
    """A computed value. `kofn.reports` has the builder that presents each subclass."""

    def report(self) -> Report:
        """Return the result as sentences, tables and a figure, in plain data."""
        return self._build_report()

    def plot(self, ax: Axes | None = None) -> Any:
        """Draw the result, and return its `Axes`, or its `Figure` if it has several panels."""
        return self._draw(ax)

    def save(
        self,
        path: str | PathLike[str],
        *,
        title: str | None = None,
        percent: bool = False,
        slide: bool = False,
        overwrite: bool = False,
    ) -> None:
        """Write the table, the figure or the report. An input file is never replaced.

        Args:
            path: The output file, whose suffix selects the format.
            title: Replaces the report's title, and is added to the figure.
            percent: Show rates as percentages and differences as points. Data files keep
                proportions.
            slide: Draw an image at 16:9, in large type.
            overwrite: Replace a .csv, .xlsx, .parquet or .json file even if it is not an earlier
                result.
        """
        dispatch.save_result(
            self, path, title=title, percent=percent, slide=slide, overwrite=overwrite
        )

    def __repr__(self) -> str:
        return dispatch.render_text(self)

    def _repr_html_(self) -> str:
        return dispatch.render_html(self)

    def _build_report(self, *args: Any, **kwargs: Any) -> Report:
        """Call the report builder of this class with a subclass's options."""
        return dispatch.build_report(self, *args, **kwargs)

    def _draw(self, ax: Axes | None, *args: Any, **kwargs: Any) -> Any:
        """Call the figure builder of this class with a subclass's options, and draw on `ax`."""
        return dispatch.draw_result(self, ax, *args, **kwargs)

    def _build_excerpt(self, max_rows: int) -> Excerpt:
        """Return at most `max_rows` rows of the result's table, rounded for display."""
        return dispatch.build_table_excerpt(self, max_rows)
