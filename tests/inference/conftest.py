import duckdb
import polars as pl
import pytest

import kofn


@pytest.fixture(
    scope="module",
    params=["polars", "text", "pandas", "duckdb", pytest.param("spark", marks=pytest.mark.spark)],
)
def convert_frame(request):
    """A function that converts a Polars frame to each kind of input in turn."""
    if request.param == "spark":
        spark = request.getfixturevalue("spark")
        return lambda frame: spark.createDataFrame(frame.to_arrow())
    return {
        "polars": lambda frame: frame,
        "text": lambda frame: frame.cast(pl.String).lazy(),
        "pandas": lambda frame: frame.to_pandas(),
        "duckdb": lambda frame: duckdb.from_arrow(frame.to_arrow()),
    }[request.param]


@pytest.fixture(params=["counts", "estimates", "posteriors"])
def compare_counts(request):
    """A function that compares `Counts` directly, or through their estimates or posteriors."""
    return {
        "counts": kofn.compare,
        "estimates": lambda counts: kofn.compare(kofn.estimate(counts)),
        "posteriors": lambda counts: kofn.compare(kofn.estimate(counts).posteriors),
    }[request.param]
