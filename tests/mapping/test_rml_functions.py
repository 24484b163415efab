"""Functions, and YARRRML."""

import pytest

from graphingest import MappingError
from tests.mapping.conftest import statements
from tests.support.graphs import converted

TRUE, FALSE = ("true", "boolean"), ("false", "boolean")
SPLIT = (
    "{function: grel:string_split, parameters: [[grel:valueParameter, $(list)], [grel:p_string_sep, '|']]}"
)
CALLS = [
    ("grel:toUpperCase(valueParameter = $(name))", [" JOSÉ STRASSE'S "]),
    ("grel:toLowercase(valueParam = $(name))", [" josé straße's "]),
    ("grel:string_toTitlecase(valueParameter = aB  cd)", ["Ab  Cd"]),
    ("grel:string_trim(valueParameter = $(name))", ["José Straße's"]),
    ("grel:string_trim(valueParameter = $(none))", []),
    ("grel:string_chomp(valueParameter = abab, p_string_sep = ab)", ["ab"]),
    ("grel:string_substring(valueParameter = abcde, param_int_i_from = 1, param_int_i_opt_to = -1)", ["bcd"]),
    ("grel:string_substring(valueParameter = abcde, p_int_i_from = -2)", ["de"]),
    ("grel:string_substring(valueParameter = abcde, p_int_i_from = 0, p_int_i_opt_to = 0)", [""]),
    ("grel:string_substring(valueParameter = abcde, p_int_i_from = 9)", []),
    ("grel:string_replace(valueParameter = a.b, p_string_find = ., p_string_replace = ')", ["a'b"]),
    (
        r'grel:string_replace(valueParameter = $(day), p_string_find = "/(\d+).(\d+).*/", p_string_replace = $2-$1)',
        ["02-31"],
    ),
    ("grel:string_replaceChars(valueParameter = abc, p_string_find = ac, p_string_replace = xy)", ["xby"]),
    (r"grel:string_split(valueParameter = $(list), p_string_sep = \|)", [" a", "b"]),
    (r'grel:string_match(valueParameter = $(day), p_string_regex = "/(\d+)\D\d+\D(\d+)/")', ["2024", "31"]),
    ("grel:escape(valueParameter = a&é (b), modeParameter = url)", ["a%26%C3%A9%20(b)"]),
    ("grel:escape(valueParameter = a&<, modeParameter = html)", ["a&amp;&lt;"]),
    ("grel:string_unescape(valueParameter = a+%C3%A9, modeParameter = url)", ["a é"]),
    ("grel:string_md5(valueParameter = a)", ["0cc175b9c0f1b6a831c399e269772661"]),
    ("grel:string_length(valueParameter = José)", [("4", "integer")]),
    ("grel:string_indexOf(valueParameter = abab, string_sub = b)", [("1", "integer")]),
    ("grel:string_lastIndexOf(valueParameter = abab, string_sub = ab)", [("2", "integer")]),
    ("grel:string_startsWith(valueParameter = abab, string_sub = b)", [FALSE]),
    (
        "grel:array_join(p_array_a = $(id), p_array_a = $(none), p_array_a = $(tags), p_string_sep = -)",
        ["1-y-x-y"],
    ),
    ("grel:array_length(p_array_a = $(tags))", [("3", "integer")]),
    ("grel:array_get(p_array_a = $(tags), param_int_i_from = 1)", ["x"]),
    ("grel:toUpperCase(valueParameter = $(tags))", ["X", "Y"]),
    ("grel:other_coalesce(p_any_rep_e = $(none), p_any_rep_e = $(id))", ["1"]),
    ("grel:controls_if(bool_b = $(paid), any_true = a, any_false = b)", ["b"]),
    ("grel:boolean_and(param_rep_b = true, param_rep_b = $(none))", [FALSE]),
    ("grel:boolean_or(param_rep_b = true, param_rep_b = $(paid))", [TRUE]),
    ('idlab-fn:notEqual(grel:valueParameter = $(none), grel:valueParameter2 = "")', [FALSE]),
    ("idlab-fn:isNull(str = $(none))", [TRUE]),
    ("idlab-fn:inRange(p_test = $(id), p_from = 1)", [TRUE]),
    ("idlab-fn:concat(str = $(id), otherStr = b, delimiter = _)", ["1_b"]),
    ("idlab-fn:decide(str = $(id), expectedStr = 1, result = one)", ["one"]),
    ("idlab-fn:slugify(str = José & co)", ["jose-co"]),
    ("idlab-fn:normalizeDate(strDate = 9 Feb 2024, pattern = d MMM yyyy)", ["2024-02-09"]),
    ("idlab-fn:normalizeDate(strDate = $(day), pattern = dd/MM/yyyy)", []),
    (
        "idlab-fn:normalizeDateTime(strDate = 2024-02-09T07:05, pattern = yyyy-MM-dd'T'HH:mm)",
        ["2024-02-09T07:05:00"],
    ),
]
RECORD = {
    "id": 1,
    "name": " José Straße's ",
    "list": "b| a||b",
    "tags": ["y", "x", "y"],
    "day": "31/02/2024",
    "paid": False,
}


def with_objects(files, *objects):
    files.write("a.json", RECORD)
    pairs = "".join(
        f"      - p: ex:{number}\n        o:\n          {each}\n" for number, each in enumerate(objects)
    )
    return files.yarrrml(f"  m:\n    sources: [[a.json~jsonpath, $]]\n    s: ex:$(id)\n    po:\n{pairs}")


def test_each_function(files):
    found = files.convert(with_objects(files, *(f"function: |-\n            {call}" for call, _ in CALLS)))
    assert [(call, [o for _, p, o in found if p == str(at)]) for at, (call, _) in enumerate(CALLS)] == CALLS


def test_a_function_is_applied_to_each_element_of_a_list(files):
    trimmed = f"{{function: grel:string_trim, parameters: [[grel:valueParameter, {SPLIT}]], language: no}}"
    assert files.convert(with_objects(files, trimmed)) == [("1", "0", "a@no"), ("1", "0", "b@no")]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (
            "function: ex:run(code = x)",
            "Triples map m: the function <http://example.com/run> is not supported",
        ),
        ("function: idlab-fn:readFile(path = a.json)", "function#readFile> is not supported"),
        ("function: grel:toUpper(valueParameter = x)", 'Did you mean "toUpperCase"'),
        ("function: grel:toUpperCase(value = x)", "has no parameter .*\nIt takes valueParameter"),
        ("function: grel:string_split(valueParameter = x)", "needs the parameter p_string_sep"),
        (
            "function: grel:string_split(valueParameter = $(id), p_string_sep = /a**/)",
            "a function cannot be run",
        ),
        ("function: grel:controls_if(bool_b = $(id) == 1, any_true = x)", "cannot run as code"),
        ("mapping: other", "Mapping m: there is no mapping other"),
        ("valeu: x", 'cannot have the key valeu.\nDid you mean "value"'),
        ("value: typo:Thing~iri", "the prefix typo is not declared"),
        ("{value: a, value: b}", "not valid YAML: line 9: value is given twice"),
        ("[" * 600, "nested too deeply"),
        ("value: !!python/object/apply:os.getcwd []", "must be a text"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(files, value, message):
    with pytest.raises(MappingError, match=message):
        files.convert(with_objects(files, value))


def test_a_function_cannot_be_its_own_argument(files):
    files.write("a.csv", "id\n1\n")
    path = files.turtle(
        'ex:m rml:logicalSource [ rml:source "a.csv" ] ; rml:subjectMap ex:s .'
        " ex:s rml:functionExecution [ rml:function grel:trim ; rml:input [ rml:parameter grel:valueParam ; rml:inputValueMap ex:s ] ] ."
    )
    with pytest.raises(MappingError, match="a function is its own argument"):
        files.convert(path)


def test_the_forms_of_yarrrml(files):
    files.write("people.csv", 'id,name,team,lang\n1,"Ann ""A""",Red,en\n2,Bo,,fr\n')
    files.write("teams.tsv", "name\tsize\nred\t9\n")
    path = files.yarrrml(
        r"""
  person:
    sources: people
    s: ex:person/$(id)
    po:
      - [a, [ex:Person, ex:$(_kind)]]
      - [ex:name, $(name), $(lang)~lang]
      - [[ex:a, ex:b], "{$(id)} costs \\$(1)"]
      - p: ex:first
        o: [[$(id), xsd:int]]
        condition: {function: equal, parameters: [[str1, $(id)], [str2, 1]]}
      - p: ex:team
        o:
          mapping: team
          condition:
            function: equal
            parameters:
              - [str1, $(name), o]
              - {parameter: str2, value: {function: grel:toLowerCase, parameters: [[grel:valueParameter, $(team), s]]}}
  team:
    sources: [{access: teams.tsv, referenceFormulation: csv, delimiter: "\t"}]
    s: ex:team/$(name)
    c: {function: idlab-fn:inRange, parameters: [[idlab-fn:p_test, $(size)], [idlab-fn:p_to, 10]]}
    po: [[ex:page, http://example.com/?t=$(name)~iri]]
sources: {people: [people.csv~csv]}
external: {kind: Member}
"""
    )
    found = [each for each in files.convert(path) if each[0] != "person/2" or each[1] == "name"]
    assert found == sorted(
        [
            *(
                ("person/1", "http://www.w3.org/1999/02/22-rdf-syntax-ns#type", each)
                for each in ("Member", "Person")
            ),
            *(("person/1", each, "{1} costs $(1)") for each in "ab"),
            ("person/1", "first", ("1", "int")),
            ("person/1", "name", 'Ann "A"@en'),
            ("person/1", "team", "team/red"),
            ("person/2", "name", "Bo@fr"),
            ("team/red", "page", "?t=red"),
        ],
        key=str,
    )
    assert not [
        each for each in files.convert(path) if each[0] == "person/2" and each[1] in ("first", "team")
    ]


def test_functions_and_joins_on_a_database(database, files):
    database.run(
        "CREATE TABLE person (id INTEGER, team VARCHAR(9), tags VARCHAR(9)); CREATE TABLE team (name CHAR(3));"
        "INSERT INTO person VALUES (1, 'red', 'a,b'); INSERT INTO team VALUES ('red')"
    )
    path = files.yarrrml(
        """
  person:
    sources: [{access: "//elsewhere/db", type: mysql, query: "SELECT * FROM person;"}]
    s: ex:$(id)
    po:
      - [ex:id, $(id)]
      - {p: ex:tag, o: {function: 'grel:string_split(valueParameter = $(tags), p_string_sep = ",")'}}
      - {p: ex:in, o: {mapping: team, condition: {function: "equal(str1 = $(team), str2 = $(name))"}}}
  team:
    sources: [{table: team}]
    s: {function: grel:toUpperCase(valueParameter = $(name))}
"""
    )
    assert statements(converted(database.url, mapping=path, base_iri="http://example.com/")) == [
        ("1", "id", ("1", "integer")), ("1", "in", "RED"), ("1", "tag", "a"), ("1", "tag", "b")
    ]  # fmt: skip
