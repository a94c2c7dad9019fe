"""The warning for text that no installed font can draw."""

from collections.abc import Iterable

from kofn.core.diagnostics import Diagnostic
from kofn.core.messages import quote_values

_MAX_LISTED_CHARACTERS = 5  # enough to recognise the script


class MissingGlyphWarning(UserWarning):
    """A figure has `characters` that no installed font covers.

    Attributes:
        diagnostic: The note `missing-glyphs`, whose `values` are the sorted characters.
    """

    def __init__(self, characters: Iterable[str]) -> None:
        values = sorted(set(characters))
        super().__init__("".join(values))  # pickle calls the constructor with these arguments
        self.diagnostic = Diagnostic(
            "missing-glyphs",
            f"No installed font has the characters {quote_values(values, _MAX_LISTED_CHARACTERS)}, "
            "so the figure shows boxes.",
            advice="Install a font that has them, such as Noto Sans, or save as .svg or .html, "
            "which use the viewer's fonts.",
            values=values,
        )

    def __str__(self) -> str:
        return str(self.diagnostic)
