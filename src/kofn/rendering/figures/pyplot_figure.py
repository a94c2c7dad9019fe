"""Figures that pyplot manages. Importing this module imports pyplot, so import it lazily."""

import matplotlib.figure
from matplotlib import pyplot


class Figure(matplotlib.figure.Figure):
    """A figure that a notebook displays only once, even if it is the value of a cell.

    It has the name of its base class, since that appears in its `repr`.
    """

    def _repr_mimebundle_(self, **_options: object) -> None:
        """Close the figure as IPython displays it, so the inline backend won't display it again.

        Returning None leaves the rendering to the formatters of the base class.
        """
        if "inline" in pyplot.get_backend():
            pyplot.close(self)


def create_pyplot_figure() -> matplotlib.figure.Figure:
    """Create an empty figure that `pyplot.show` displays."""
    return pyplot.figure(FigureClass=Figure)
