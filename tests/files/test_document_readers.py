"""The streaming readers of JSON and XML, with chunks so small that every value is cut somewhere."""

import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphingest.errors import SourceError
from graphingest.sources.documents import text, xml_reader
from graphingest.sources.documents.json_reader import decoder, json_records, values_at
from graphingest.sources.documents.xml_reader import xml_records

NAMES = st.sampled_from(["a", "b", 'q"]\\'])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text('a[}"\\é😀\n', max_size=9),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(NAMES, inner),
    max_leaves=30,
)


def from_json(content, *path):
    content = content if isinstance(content, bytes) else content.encode()
    return [each for batch in json_records(io.BytesIO(content), "f.json", path) for each in batch]


def from_xml(content, *path):
    content = content if isinstance(content, bytes) else content.encode()
    return [each for batch in xml_records(io.BytesIO(content), "f.xml", path) for each in batch.elements]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(VALUES, max_size=3),
    st.lists(st.none() | NAMES | st.just(1), max_size=3),
    st.integers(4, 40),
    st.sampled_from([None, 2]),
)
def test_json_is_the_same_wherever_it_is_cut(documents, path, size, indent):
    texts = [json.dumps(each, indent=indent) for each in documents]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "CHUNK_SIZE", size)
        assert from_json("\n".join(texts), *path) == values_at(list(map(decoder().decode, texts)), path)


def test_json_keeps_digits_repeated_members_and_half_characters():
    content = r'[0.12345678901234567890120, 1E+400, "1", {"a": 1, "a": 2}, "\ud83d \ud83d\ude00 \\ud83d"]'
    assert from_json(content.encode("utf-16"), None) == [
        *(b"0.12345678901234567890120", b"1E+400", "1"),
        *({"a": [b"1", b"2"]}, r"\ud83d 😀 \ud83d"),
    ]


@pytest.mark.parametrize("size", [8, 1 << 20])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"a": 1},\n{"a": 2}\n{"a": 3}]', "line 3: a comma or a closing bracket is expected"),
        ('[{"a": 1},\n{"a": 2}', "line 2: the document ends before it is complete"),
        ('[{"a": 1},\n{"a": 2},', "line 2: the document ends before it is complete"),
        ('[{"a": 1},\n\n{"a": "b', "line 3: a text has no closing quote"),
        ('[{"a": 1},\n{"a": 2},\n]', "line 3: a value is expected"),
        ('{"a": [1, 2, 3, 4, 5, 6],\n b: 1}', "line 2: a name in double quotes is expected"),
        (b'["a",\n"\xe9"]', "line 2: it is not text in the encoding utf-8"),
        ("[\n" * 65 + "]" * 65, "line 65: the document is nested more than 64 deep"),
        ("[" * 100_000, "line 1: the document is nested more than 64 deep"),
    ],
    ids=range(9),
)
def test_broken_json_is_refused_with_line_and_cause(content, message, size, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_SIZE", size)
    with pytest.raises(SourceError, match=f"f.json, {message}"):
        from_json(content, None)


def test_only_a_record_is_limited_in_size(monkeypatch):
    monkeypatch.setattr(text, "CHUNK_SIZE", 100)
    monkeypatch.setattr(text, "MAX_RECORD_CHARACTERS", 500)
    monkeypatch.setattr(xml_reader, "_PIECE_SIZE", 30)
    as_json = json.dumps({"other": {"x": [0] * 900}, "rows": [1] * 900})
    as_xml = "<r><other>" + "<x/>" * 900 + "</other><rows>" + "<x>1</x>" * 900 + "</rows></r>"
    assert from_json(as_json, "rows", None) == [b"1"] * 900
    assert [each.text for each in from_xml(as_xml, "r", "rows", "x")] == ["1"] * 900
    with pytest.raises(SourceError, match="one record has over"):
        from_json(as_json, "rows")
    with pytest.raises(SourceError, match="one record has over"):
        from_xml(as_xml, "r", "rows")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "shift_jis"])
def test_xml_is_read_in_its_declared_encoding(encoding):
    content = f'\n<?xml version="1.0" encoding="{encoding}"?><r xmlns="urn:x"><a>東京</a></r>'
    assert [each.text for each in from_xml(content.encode(encoding), "*", "{*}a")] == ["東京"]


def test_own_entities_and_those_of_html_are_expanded_without_the_dtd():
    content = (
        '<!DOCTYPE r SYSTEM "r.dtd" [<!ENTITY co "A &amp; B">]><r><a n="M&uuml;ller">&co;&eacute;</a></r>'
    )
    [element] = from_xml(content, "r", "a")
    assert (element.get("n"), element.text) == ("Müller", "A & Bé")


def test_an_entity_in_another_file_is_not_read(tmp_path):
    (tmp_path / "other.txt").write_text("other")
    content = f'<!DOCTYPE r [<!ENTITY e SYSTEM "{tmp_path}/other.txt">]>\n<r>&e;</r>'
    with pytest.raises(SourceError, match="line 2: an entity is not defined in the file itself"):
        from_xml(content, "r")


GROWING = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<r>\n<a></b></r>", "line 2: an end tag does not match"),
        ("<r>\n<a>1</a>\n", "line 3: the document ends before it is complete"),
        ("<r>\n<a>A & B</a></r>", "line 2: a character is not allowed here"),
        ('<!DOCTYPE r SYSTEM "r.dtd">\n<r a="&own;"/>', "line 2: an entity is not defined"),
        (
            f'<!DOCTYPE r [<!ENTITY e0 "x">{GROWING}]><r>&e9;</r>',
            "line 1: the entity e3 expands to over 1,000",
        ),
        ("<r>" + "<a>\n" * 64 + "</a>" * 64 + "<b/>\n\n</r>", "line 64: the document is nested more than 64"),
        ("<a>" * 100_000, "line 1: the document is nested more than 64 deep"),
    ],
    ids=range(7),
)
def test_broken_xml_is_refused_with_line_and_cause(content, message):
    with pytest.raises(SourceError, match=f"f.xml, {message}"):
        from_xml(content, "*", "*")
