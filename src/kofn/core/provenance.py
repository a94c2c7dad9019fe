"""The input files behind a value, and the diagnostics from reading them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from kofn.core.diagnostics import Diagnostic
from kofn.core.frozen import set_fields

STANDARD_INPUT = Path("/dev/stdin")


@dataclass(frozen=True)
class Provenance:
    """Input files, which `save` never replaces, and diagnostics that derived values inherit."""

    files: tuple[Path, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()

    def merge(self, *others: Provenance) -> Provenance:
        """Return the union of this provenance and `others`, in order of first appearance."""
        if not any(other.files or other.diagnostics for other in others):
            return self
        sources = self, *others
        files = dict.fromkeys(file for source in sources for file in source.files)
        diagnostics = dict.fromkeys(item for source in sources for item in source.diagnostics)
        return Provenance(tuple(files), tuple(diagnostics))


NO_PROVENANCE = Provenance()


@dataclass(frozen=True, eq=False, repr=False)
class Traceable:
    """An immutable value that records its `Provenance`. Subclasses are frozen dataclasses."""

    _provenance: Provenance = field(default=NO_PROVENANCE, init=False, repr=False, compare=False)

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """How the data were read, and any warning about the value."""
        return tuple(dict.fromkeys([*self._provenance.diagnostics, *self._diagnose()]))

    @property
    def notes(self) -> tuple[str, ...]:
        """The `diagnostics` as text."""
        return tuple(map(str, self.diagnostics))

    def _diagnose(self) -> list[Diagnostic]:
        """Return warnings about this value itself, which derived values don't inherit."""
        return []

    def _with_provenance(self, *sources: Provenance) -> Self:
        """Return a copy that also records `sources`, and shares this value's cached results."""
        provenance = self._provenance.merge(*sources)
        if provenance == self._provenance:
            return self
        clone = object.__new__(type(self))
        set_fields(clone, **vars(self) | {"_provenance": provenance})
        return clone

    def __setstate__(self, state: dict[str, Any]) -> None:
        set_fields(self, **state)  # unpickled arrays are writeable
