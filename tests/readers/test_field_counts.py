"""The bit-parallel field count, against lines with known numbers of fields."""

import numpy as np
import pytest

from kofn.readers.field_counts import has_uniform_field_count


def make_line(rng, field_count, max_field_length):
    lengths = rng.integers(0, max_field_length + 1, field_count)
    return b",".join(b"x" * length for length in lengths) + b"\n"


@pytest.mark.parametrize("field_count", [1, 2, 3, 7, 70, 256])
@pytest.mark.parametrize("max_field_length", [0, 3, 90])
def test_text_is_uniform_only_if_every_line_has_the_field_count(field_count, max_field_length):
    rng = np.random.default_rng([field_count, max_field_length])
    for _ in range(20):
        line_field_counts = np.full(rng.integers(1, 60), field_count)
        if rng.random() < 0.7:  # one long line and one short line, which keep the total
            moved_count = rng.integers(0, field_count)
            line_indices = rng.integers(0, len(line_field_counts), 2)
            np.add.at(line_field_counts, line_indices, [moved_count, -moved_count])
        text = b"".join(make_line(rng, count, max_field_length) for count in line_field_counts)
        expected = (line_field_counts == field_count).all()
        assert has_uniform_field_count(text, b",", field_count) == expected


def test_256_extra_fields_do_not_wrap_the_counter():
    assert not has_uniform_field_count(b"a,b\n" + b"," * 257 + b"\n", b",", 2)


def test_text_without_a_final_newline_is_not_uniform():
    assert not has_uniform_field_count(b"a,b\nc,d,e", b",", 2)
