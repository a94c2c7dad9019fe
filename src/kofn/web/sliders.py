"""The values that each kind of slider can take. Its text field takes any other value."""

_MANTISSAS = (1, 1.2, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9)


def _make_log_steps(first_exponent: int, last_exponent: int) -> list[float]:
    """Return round numbers from 10**first_exponent to 10**last_exponent, about even in logs."""
    steps = [
        float(f"{mantissa}e{exponent}")
        for exponent in range(first_exponent, last_exponent)
        for mantissa in _MANTISSAS
    ]
    return [*steps, float(f"1e{last_exponent}")]


def _make_percent_steps(first_percent: int, last_percent: int) -> list[float]:
    """Return each whole percentage in a closed range, as a proportion."""
    return [percent / 100 for percent in range(first_percent, last_percent + 1)]


SLIDER_STEPS = frozendict(
    # Small samples get every count, since there one more trial makes a visible difference.
    trials=[*range(50), *range(50, 100, 5), *_make_log_steps(2, 6)],
    shape=[*_make_percent_steps(10, 90)[::10], 1, 1.5, *range(2, 20), *_make_log_steps(1, 3)[3:]],
    rate=_make_percent_steps(0, 100),
    sd=_make_log_steps(-3, 1),
    weight=[half_steps / 2 for half_steps in range(21)],
    level=[*_make_percent_steps(50, 99), 0.995, 0.999],
    points=[*range(2, 22), 26, 31, 41, 51, 101, 201, 501, 1001],
)
