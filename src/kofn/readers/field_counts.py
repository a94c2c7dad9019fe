"""A bit-parallel check of the number of fields in each line of text."""

import numpy as np
from numpy.typing import NDArray

_MAX_FIELD_COUNT = 256  # the modulus of the uint8 counters


def has_uniform_field_count(text: bytes, separator: bytes, field_count: int) -> bool:
    r"""Return whether `text` is whole lines of `field_count` fields each.

    The result is always False if `field_count` is above `_MAX_FIELD_COUNT`.

    Separators and newlines become bits in 64-bit words. The separators before a newline are those
    in earlier words plus those below its bit. The counts wrap around, so a line passes if its count
    is right modulo 256. Such a line can't be short, and since the total is right, none is long.

    >>> has_uniform_field_count(b"a,1\nb,2\n", b",", 2)
    True
    >>> has_uniform_field_count(b"a,1,2\nb\n", b",", 2)
    False
    """
    if field_count > _MAX_FIELD_COUNT or not text.endswith(b"\n"):
        return False
    separators_per_line = field_count - 1
    separator_bits, newline_bits = _make_bitmask(text, separator), _make_bitmask(text, b"\n")
    separator_counts: NDArray[np.uint8] = np.bitwise_count(separator_bits)
    newline_counts: NDArray[np.uint8] = np.bitwise_count(newline_bits)
    if separator_counts.sum() != separators_per_line * newline_counts.sum():
        return False
    # The surplus is the separators seen minus those expected, at the start of each word.
    word_surplus = separator_counts - separators_per_line * newline_counts
    surplus = word_surplus.cumsum(dtype=np.uint8) - word_surplus
    for newline_index in range(newline_counts.max()):  # the first newline of every word, and so on
        decremented = newline_bits - 1
        surplus -= separators_per_line
        earlier_separator_bits = separator_bits & (newline_bits ^ decremented)
        earlier_counts: NDArray[np.uint8] = np.bitwise_count(earlier_separator_bits)
        is_mismatch = surplus + earlier_counts != 0
        if (is_mismatch & (newline_counts > newline_index)).any():
            return False
        newline_bits = newline_bits & decremented  # clears the lowest set bit
    return True


def _make_bitmask(text: bytes, byte: bytes) -> NDArray[np.uint64]:
    """Return a bit for each byte of `text`, set where it equals `byte`, lowest bit first."""
    is_match = np.frombuffer(text, np.uint8) == ord(byte)
    packed = np.packbits(is_match, bitorder="little")
    return np.frombuffer(packed.tobytes() + bytes(-len(packed) % 8), "<u8")
