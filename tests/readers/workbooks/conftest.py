import pytest


@pytest.fixture(params=["small", "large"])
def _small_and_large_sheets(request, monkeypatch):
    """Run a test twice: normally, and with `SMALL_XML_BYTES` at 0 so that every sheet is large."""
    if request.param == "large":
        monkeypatch.setattr("kofn.readers.workbooks.ods.SMALL_XML_BYTES", 0)
        monkeypatch.setattr("kofn.readers.workbooks.xlsx.SMALL_XML_BYTES", 0)
