"""The note for verdicts that only the default prior supports."""

from collections.abc import Sequence

from kofn.core.diagnostics import Diagnostic
from kofn.core.messages import Option, quote_values
from kofn.core.text import pluralise

MAX_NAMED_ITEMS = 6  # keeps the note to about two lines


def diagnose_withheld_verdicts(
    names: Sequence[str], count: int, noun: str, *, suggests_shrink: bool = False
) -> Diagnostic:
    """Explain why some verdicts are undecided although their probability would decide them.

    Args:
        names: The names of the first `MAX_NAMED_ITEMS` or more of the affected items.
        count: How many are affected.
        noun: What they are, such as "group" or "arm".
        suggests_shrink: Whether `shrink` could learn a prior from the items.
    """
    listed = quote_values(names[:MAX_NAMED_ITEMS])
    listed = listed if count <= MAX_NAMED_ITEMS else f"the first are {listed}"
    alternative = ", or let shrink learn that from the groups" if suggests_shrink else ""
    return Diagnostic(
        "verdict-withheld",
        f"The verdict is undecided for {pluralise(count, noun)} ({listed}) whatever the "
        "probability says. The default flat prior would give a verdict with no data at all, and "
        "the exact test doesn't confirm it.",
        advice=t"Say what rates are plausible with {Option('prior')}{alternative}.",
        values=names[:MAX_NAMED_ITEMS],
    )
