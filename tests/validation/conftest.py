import pytest

from tests.support.graphs import BASE, RR_PREFIXES


@pytest.fixture
def shapes(tmp_path):
    """Writes shapes with the prefixes sh, ex, xsd, rdfs, and `:` for the model of `db`."""

    def write(turtle):
        path = tmp_path / "shapes.ttl"
        prefixes = f"""@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix : <{BASE}db/model#> .
            @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> ."""
        path.write_text(RR_PREFIXES + prefixes + turtle, encoding="utf-8")
        return path

    return write
