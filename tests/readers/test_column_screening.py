import numpy as np
import polars as pl

from kofn.readers.column_screening import SCREENED_ROWS, screen_columns


def screen(columns):
    names = {name: name for name in columns if name != "arm"}
    return screen_columns(pl.DataFrame(columns), names, ["arm"] if "arm" in columns else [])


def test_a_whole_table_keeps_only_labels_that_repeat():
    columns = {
        "unique": [1, 2, 3, 4],
        "constant": list("aa--"),
        "flag": ["Yes", "no", "no", "NA"],
        "weight": [1.5, 1.5, 2.25, 3.0],
        "label": [7.0, 7.0, 8.0, None],
    }
    assert screen(columns)[:3] == (["label"], [], [])


def test_the_head_of_a_long_log_drops_no_column_that_its_order_could_hide():
    row = np.arange(SCREENED_ROWS)
    columns = {"unique": row, "constant": row * 0, "sorted": row // 3000, "mixed": row % 7}
    assert screen(columns | {"flag": row % 2})[:2] == (["unique"], ["constant", "sorted", "mixed"])


def test_over_the_limit_a_column_that_stays_within_arms_is_kept_first():
    rng = np.random.default_rng(0)
    columns = {f"id {index}": rng.integers(0, 10**5, SCREENED_ROWS) for index in range(20)}
    subject = rng.integers(0, 10**4, SCREENED_ROWS)
    fine = screen(columns | {"x": subject, "arm": subject % 2}).fine
    assert (fine[0], len(fine)) == ("x", 6)
