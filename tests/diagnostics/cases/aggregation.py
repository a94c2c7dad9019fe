import duckdb
import pyarrow as pa

from tests.diagnostics.case import Call, Case, InputFile

COUNTS = {"successes": "k", "trials": "n"}
LOTS = "lot,k,n\nAlder,1,10\nBirch,2,10\n"
LOG = "arm,day,user,ok\nA,1,a,1\nA,2,b,0\nB,1,c,1\nB,2,d,0\n"
GENES = "gene,k,n\nAA,1,10\nAa,2,10\nBb,3,10\n"
ENDPOINTS = "end\nfull\npart\nnone\nworse\n"
UNORDERED_LOG = duckdb.from_arrow(pa.table({"lot": ["A", "B"], "ok": [1, 0]}))


def make_case(code, text, **options):
    """Create the case of one `tally` on a file that holds `text`."""
    return Case(code, Call("tally", InputFile(text), **options))


def make_strata_case(code, first_day, second_day):
    """Create the case of a unit whose earliest stratum is one of two days."""
    text = f"user,day,ok\na,{first_day},0\na,{second_day},1\n"
    return make_case(code, text, outcome="ok", unit="user", within="day")


CASES = [
    # Counts and shares
    make_case("blank-count", LOTS + "Cedar,,10\n", **COUNTS),
    make_case("fractional-count", "lot,k,n\nA,12.5,80\nB,40,80\n", **COUNTS),
    make_case("fractional-count", "lot,k,n\nA,0.25,400\nB,0.5,400\n", **COUNTS),
    make_case("invalid-count", "lot,k,n\nA,25%,80\nB,50%,80\n", **COUNTS),
    make_case("invalid-count", LOTS + "Mean,n/d,10\n", **COUNTS),
    make_case("invalid-share", "lot,p,n\nA,25,80\n", proportions="p", trials="n"),
    make_case("percent-column", "lot,up %,n\nA,25,80\n", successes="up %", trials="n"),
    make_case("ambiguous-percent-scale", "lot,p,n\nA,0.25,800\n", percents="p", trials="n"),
    # Outcomes
    make_case("invalid-outcome", "event\nview\nbuy\nview\n", outcome="event"),
    make_case("incomparable-value", "titre\n5\n50\nND\n", outcome="titre", success=">10"),
    make_case("unmatched-value", ENDPOINTS, outcome="end", success=["full", "prat"]),
    make_case("similar-labels", "gene\nAA\nAa\nBb\n", outcome="gene", success="AA"),
    make_case("blank-outcome", "page,ok\nx,1\ny,\n", outcome="ok"),
    make_case("blank-rows-skipped", "page,ok\nx,1\ny,\nz,0\n", outcome="ok"),
    # Conditions
    make_case("unmatched-value", LOTS, **COUNTS, where="lot=Aldr"),
    make_case("unused-condition", LOTS, **COUNTS, where="lot!=Aldr"),
    make_case("incomparable-value", "dose,k,n\n5,1,9\nhigh,2,9\n", **COUNTS, where="dose>1"),
    make_case("similar-labels", GENES, **COUNTS, where="gene=AA"),
    # Labels and summary rows
    make_case("similar-labels", GENES, **COUNTS, by="gene"),
    make_case("merged-labels", "lot,k,n\nA,1,9\n,2,9\nB,3,9\n,4,9\n", **COUNTS, by="lot"),
    make_case("blank-label", "arm,ok\nA,1\nA,0\n,1\nB,0\n", outcome="ok", by="arm"),
    Case("unordered-rows", Call("tally", UNORDERED_LOG, outcome="ok", by="lot", fill_down=True)),
    make_case("summary-row", LOTS + "Total,4,20\n", **COUNTS),
    make_case("total-row-excluded", LOTS + "Total,3,20\n", **COUNTS),
    # Strata, units and clusters
    make_case("blank-identifier", "user,ok\na,1\na,0\n,1\nb,0\n", outcome="ok", unit="user"),
    make_case("conflicting-options", LOG, outcome="ok", unit="ok"),
    make_case("conflicting-options", LOG, outcome="ok", within=["day", "ok"]),
    make_case("conflicting-options", LOG, outcome="ok", by=["arm", "day"], within="day"),
    make_case("conflicting-options", LOG, outcome="ok", cluster="user", rows="sum"),
    make_strata_case("ambiguous-date", "03/02/2024", "02/03/2024"),
    make_strata_case("invalid-date", "31/3/2024", "31/2/2024"),
]
