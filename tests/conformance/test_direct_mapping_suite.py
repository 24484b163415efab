"""The W3C Direct Mapping test cases."""

import re

import pytest
from pyoxigraph import RdfFormat, parse

from tests.support.graphs import SHARED_DATA, canonical, converted, quads, shared_data

BASE = "http://example.com/base/"
CASES = {path.name[:4]: path for path in sorted((SHARED_DATA / "direct-mapping-tests").glob("D*"))}
INEXPRESSIBLE = {
    ("mariadb", "D016"): "BOOLEAN is only another name for TINYINT(1)",
    ("sqlite", "D018"): "CHAR(n) is not padded",
}


def test_the_whole_suite_is_run():
    shared_data("direct-mapping-tests")
    assert len(CASES) == 24


def for_sqlite(script):
    """Put each table's constraints after its columns, those added by ALTER TABLE included."""
    script = re.sub(r"--.*", "", script)
    added = re.findall(r'ALTER TABLE (".*?") ADD (.*?);', script)

    def reorder(match):
        items = re.findall(r"(?:[^,()]|\([^()]*\))+", match[2])
        items.sort(key=lambda item: bool(re.match(r"\s*(PRIMARY|UNIQUE|FOREIGN|CONSTRAINT)", item)))
        return f"CREATE TABLE {match[1]} ({', '.join(items + [key for table, key in added if table == match[1]])});"

    return re.sub(
        r'(?s)CREATE TABLE (".*?")\s*\((.*?)\)\s*;', reorder, re.sub("ALTER TABLE .*?;", "", script)
    )


def for_postgresql(script):
    return re.sub(r"X'(\w+)'", r"'\\x\1'", re.sub(r"VARBINARY\(\d+\)", "BYTEA", script))


@pytest.mark.parametrize("case", CASES)
def test_case(case, database, request):
    if reason := INEXPRESSIBLE.get((database.kind, case)):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    rewrite = {"sqlite": for_sqlite, "postgresql": for_postgresql, "mariadb": str}[database.kind]
    database.run(rewrite((CASES[case] / "create.sql").read_text(encoding="utf-8-sig")))
    url = database.url + ("?sql_mode=PAD_CHAR_TO_FULL_LENGTH" if database.kind == "mariadb" else "")
    expected = parse(
        (CASES[case] / "directGraph.ttl").read_text(encoding="utf-8-sig"), RdfFormat.TURTLE, base_iri=BASE
    )
    assert canonical(quads(converted(url, direct=True, base_iri=BASE))) == canonical(expected)
