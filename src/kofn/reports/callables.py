"""Picklable callables for the fields of a `Report` or a `Column` that depend on `Units`."""

from collections.abc import Callable, Iterable
from functools import partial

from kofn.rendering.units import Units


def make_constant_builder[T](items: Iterable[T]) -> Callable[[Units], tuple[T, ...]]:
    """Create a callable that returns `items` in any units."""
    return partial(_get_items, tuple(items))


def make_text_builder(
    template: str, format_value: Callable[[Units], str]
) -> Callable[[Units], str]:
    """Create a callable that fills the one `{}` in `template` with `format_value(units)`.

    >>> from operator import methodcaller
    >>> make_text_builder("Above {}", methodcaller("format_exact", 0.8))(Units(percent=True))
    'Above 80%'
    """
    return partial(_fill_template, template, format_value)


def _get_items[T](items: tuple[T, ...], _units: Units) -> tuple[T, ...]:
    return items


def _fill_template(template: str, format_value: Callable[[Units], str], units: Units) -> str:
    return template.format(format_value(units))
