import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from kofn.inference.tally import tally


@pytest.fixture
def tally_text(tmp_path):
    """Tally the text or bytes of a file. The columns are k and n unless others are named."""

    def tally_text(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if not {"successes", "outcome"} & set(options):
            options |= {"successes": "k", "trials": "n"}
        return tally(path, **options)

    return tally_text


@pytest.fixture
def list_groups():
    """Convert counts to a list of (label, ..., k, n)."""

    def list_groups(counts):
        columns = [*counts.labels.values(), counts.k, counts.n]
        return list(zip(*(column.tolist() for column in columns), strict=True))

    return list_groups


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        session = (
            SparkSession.builder.master("local[2]")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.ui.enabled", "false")
            .config("spark.sql.shuffle.partitions", "2")
            .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
            .getOrCreate()
        )
        yield session
        session.stop()


@pytest.fixture(
    params=[
        *("dict", "pandas", "polars", "lazy polars", "pyarrow", "duckdb"),
        pytest.param("spark", marks=pytest.mark.spark),
    ]
)
def engine(request):
    return request.param


@pytest.fixture
def make_frame(engine, request):
    """Make a dict of columns into the engine's kind of frame."""
    return {
        "dict": dict,
        "pandas": pd.DataFrame,
        "polars": pl.DataFrame,
        "lazy polars": pl.LazyFrame,
        "pyarrow": pa.table,
        "duckdb": lambda data: duckdb.from_arrow(pa.table(data)),
        "spark": lambda data: request.getfixturevalue("spark").createDataFrame(pa.table(data)),
    }[engine]


@pytest.fixture
def order_rows(engine):
    """Sort the expected rows for an engine that has no row order, and otherwise keep them."""
    return sorted if engine in ("duckdb", "spark") else list
