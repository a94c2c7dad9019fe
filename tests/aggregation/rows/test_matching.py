from kofn.aggregation.options import TallyOptions
from kofn.aggregation.rows.matching import find_spellings, prefilter_cells
from kofn.readers.frames import read_frame


def test_prefilter_cells_loses_no_match():
    texts = ["7", "007", "70", "7.0", " 7", "7e0", "+7", "$7", "7%", "0", "00", "0.0", "-0", "1000"]
    texts += ["1,000", "1e3", "1E3", "yes", "Y", "TRUE", "1", "no", "a0", "A0", "0a", "é", ""]
    data = {"x": [*texts, None], "y": [1] * (len(texts) + 1)}
    source = read_frame(data, TallyOptions(outcome="y", by="x").table_request)
    for value in texts:
        expected = find_spellings(source, "column_0", value).matches
        prefiltered = prefilter_cells(source, "column_0", [value])
        assert sorted(find_spellings(prefiltered, "column_0", value).matches) == sorted(expected)
        assert value in expected
