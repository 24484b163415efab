import json

import pytest

from tests.support.graphs import converted, quads, short

PREFIXES = """
@prefix rr: <http://www.w3.org/ns/r2rml#> . @prefix ql: <http://semweb.mmlab.be/ns/ql#> .
@prefix old: <http://semweb.mmlab.be/ns/rml#> . @prefix rml: <http://w3id.org/rml/> .
@prefix grel: <http://users.ugent.be/~bjdmeest/function/grel.ttl#> . @prefix ex: <http://example.com/> .
"""


class Files:
    """A folder of data, with a mapping beside it."""

    def __init__(self, parent):
        self.folder = parent / "data"
        self.folder.mkdir()

    def write(self, name, content):
        (path := self.folder / name).parent.mkdir(exist_ok=True, parents=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def yarrrml(self, mappings):
        (path := self.folder.parent / "mapping.yml").write_text(
            f"prefixes: {{ex: 'http://example.com/'}}\nmappings:\n{mappings}"
        )
        return path

    def turtle(self, text):
        (path := self.folder.parent / "mapping.ttl").write_text(PREFIXES + text)
        return path

    def convert(self, mapping):
        return statements(converted(self.folder, mapping=mapping))


def statements(document):
    """Each statement as its terms in short, sorted."""

    def shown(term):
        own = f"{term.value}@{term.language}" if getattr(term, "language", None) else short(term)
        return own.removeprefix("http://example.com/") if isinstance(own, str) else own

    return sorted((tuple(map(shown, quad.triple)) for quad in quads(document)), key=str)


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)
