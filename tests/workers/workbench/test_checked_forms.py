import pytest

from coordination.plans.spec import CheckSpec
from coordination.rules.cells import Cell
from coordination.rules.files import Change, File, digest
from coordination.rules.searches import Matcher, Query, Way
from tests.support.documents import SCAN, pdf
from workers.checker import Terms, check_built_in

GERMAN = "Grüße aus Köln\r\nund aus München\r\n"


def reason(output, check, given=b"", path="in.pdf"):
    terms = Terms(Cell(["out"]), [CheckSpec(**check)], reads=[path], variables={"file": path})
    read = {digest(data): data for data in (output, given)}.get
    tree, changes = {path: File(digest(given))}, [Change("out", None, digest(output))]
    return check_built_in(tree, changes, terms, read).reason


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_checks_read_any_encoding_and_line_end(encoding):
    data = GERMAN.encode(encoding)
    for check in ({"contains": "Köln\nund"}, {"matches": "^Grüße.*Köln$"}, {"matches": r"n\r\nu"}):
        assert reason(data, check) == ""
    assert "on line 1" in reason(data, {"absent": "Köln\nund"})
    assert "on line 1" in reason(data, {"absent": "n\r\nu"})


def test_a_search_agrees_with_its_check():
    [answer] = Matcher(Query(Way.PATTERN, "Köln$")).answers([{"out": GERMAN}])
    assert answer[0] is True


@pytest.mark.slow
def test_checks_compare_with_a_documents_text():
    given = pdf("Invoice 4711 over 125.50")
    assert reason(b"Rechnung 4711, 125.50", {"keeps": ["numbers"]}, given) == ""
    assert reason(b"Rechnung 4711, 125.50", {"length_ratio": {"min": 0.8, "max": 1}}, given) == ""
    assert "125.50" in reason(b"Rechnung 4711", {"keeps": ["numbers"]}, given)
    assert "is a scan" in reason(b"Rechnung", {"keeps": ["numbers"]}, pdf(SCAN))


def test_a_schema_in_a_legacy_encoding_asks_for_its_own_keys():
    schema = '{"required": ["Größe"]}'.encode("cp1252")
    assert reason('{"Größe": 1}'.encode(), {"schema": "s.json"}, schema, "s.json") == ""
    assert "Größe" in reason(b"{}", {"schema": "s.json"}, schema, "s.json")
