"""Conflicts between the options that name groups, strata, units and clusters."""

import pytest

from tests.support import raises_code

LOG = "arm,day,user,ok\nA,1,a,1\nA,2,b,0\nB,1,c,1\nB,2,d,0\n"


@pytest.mark.parametrize(
    ("options", "fixes"),
    [
        ({"unit": "ok"}, [{"unit": None}]),
        ({"cluster": "ok"}, [{"cluster": None}]),
        ({"within": ["day", "OK"]}, [{"within": "day"}]),
        ({"by": ["arm", "day"], "within": "Day"}, [{"within": None}, {"by": "arm"}]),
        ({"cluster": "user", "rows": "sum"}, [{"rows": None}, {"cluster": None}]),
    ],
)
def test_conflicting_roles_raise_with_fixes(tally_text, options, fixes):
    with raises_code("conflicting-options", fixes=fixes):
        tally_text(LOG, outcome="ok", **options)
