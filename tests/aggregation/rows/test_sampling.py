"""The sample of ids that the first pass retains from a long text file."""

import numpy as np
import polars as pl
import pytest

from kofn import tally
from kofn.aggregation.rows import sampling
from tests.aggregation.support import get_error
from tests.support import raises_code

ROW_COUNT = 200_000
OPTIONS = {"outcome": "bought", "by": "arm"}


def write_log(path, user_count, rate_offset):
    """Write events whose users have rates of 0.3 ± `rate_offset`, and return them as text cells."""
    rng = np.random.default_rng(user_count)
    user = rng.integers(0, user_count, ROW_COUNT) + 10**6
    bought = rng.binomial(1, 0.3 + rate_offset * (user // 2 % 2 * 2 - 1))
    frame = pl.DataFrame({"user_id": user, "arm": user % 2, "bought": bought}).cast(pl.String)
    frame.write_csv(path)
    return frame


def align_row_numbers(frame):
    """Prepend two rows with the arm x, so that positions equal the file's row numbers from 2."""
    return pl.concat([frame.head(2).with_columns(arm=pl.lit("x")), frame])


@pytest.fixture
def sample_availability(monkeypatch):
    """Whether each call of `FirstPassSampler.get_sample` returned a sample."""
    results, get_sample = [], sampling.FirstPassSampler.get_sample

    def record_get_sample(self, step):
        sample = get_sample(self, step)
        results.append(sample is not None)
        return sample

    monkeypatch.setattr(sampling.FirstPassSampler, "get_sample", record_get_sample)
    return results


@pytest.mark.parametrize("user_count", [40_000, 10**9])
def test_retained_sample_gives_the_counts_of_a_second_pass(
    tmp_path, sample_availability, user_count
):
    frame = write_log(path := tmp_path / "log.csv", user_count, 0)
    actual = tally(path, **OPTIONS)
    expected = tally(align_row_numbers(frame), **OPTIONS, where="arm!=x")
    assert sample_availability == [True, False]
    assert (actual.k.tolist(), actual.n.tolist()) == (expected.k.tolist(), expected.n.tolist())
    assert set(actual.diagnostics) <= set(expected.diagnostics)


@pytest.mark.parametrize(("user_count", "rate_offset"), [(40_000, 0.25), (12, 0.1)])
def test_retained_sample_gives_the_error_of_a_second_pass(
    tmp_path, sample_availability, user_count, rate_offset
):
    frame = write_log(path := tmp_path / "log.csv", user_count, rate_offset)
    actual = get_error("repeated-subjects", tally, path, **OPTIONS)
    aligned = align_row_numbers(frame)
    assert actual == get_error("repeated-subjects", tally, aligned, **OPTIONS, where="arm!=x")
    assert sample_availability == [True, False]


def test_sample_that_is_too_sparse_or_too_large_is_not_used(
    tmp_path, sample_availability, monkeypatch
):
    write_log(path := tmp_path / "log.csv", 40_000, 0.25)
    with raises_code("repeated-subjects"):
        tally(path, **OPTIONS, where="user_id<1005000")
    monkeypatch.setattr(sampling, "_MAX_RETAINED_ROWS", 100)
    with raises_code("repeated-subjects"):
        tally(path, **OPTIONS)
    assert sample_availability == [False, False]
