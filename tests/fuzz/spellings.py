"""Random queries as lists of tokens, and the many ways to spell one. They need not be well formed."""

from pyoxigraph import RdfFormat, Store

PREFIXES = {
    "": "http://e/",
    "a.b": "http://e/ab/",
    "é": "http://e/e/",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
GRAMMAR = {
    "Query": [
        "Prologue Select",
        "Prologue ASK From Group",
        "Prologue CONSTRUCT { Var Iri Var } From WHERE Group",
    ],
    "Prologue": ["", "", "BASE <http://e/>", "PREFIX : <http://e/ab/>", "BASE <http://e/x> PREFIX é: <ab/>"],
    "From": ["", "", "", "FROM Graph", "FROM NAMED Graph", "FROM Graph FROM NAMED Graph"],
    "Graph": [":g", "<http://e/g>", "a.b:g", ":g\u0301", "<g>", r"<http://e/\u0067>"],
    "Select": [
        "SELECT * From Group",
        "SELECT DISTINCT Var ( Sum AS ?z ) From WHERE Group",
        "SELECT ( Test AS ?z ) From Group VALUES Var { Constant UNDEF }",
        "SELECT ?s ( SUM ( Sum ) AS ?z ) From Group GROUP BY ?s HAVING ( COUNT ( * ) > Number )",
        "SELECT ?o From { ?s :n ?o } ORDER BY DESC ( ?o ) LIMIT 2 OFFSET 1",
    ],
    "Group": ["{ Triples }", "{ Triples . Element }", "{ Triples Element Element }"],
    "Element": [
        *("FILTER ( Test )", "FILTER isIRI ( Var )", "FILTER xsd:boolean ( Var )", "FILTER NOT EXISTS Group"),
        *("OPTIONAL Group", "MINUS Group", "Group UNION Group", "GRAPH Graph Group", "GRAPH ?g Group"),
        *(
            "BIND ( Sum AS ?b )",
            "BIND ( Test AS ?c )",
            "VALUES ( ?v ?w ) { ( Constant Constant ) }",
            ". Triples",
        ),
    ],
    "Triples": ["?s ?p ?o", "?s Path Var", "?s Path Node", "Node Path Var ; Path Node , Node", "[ Path ?o ]"],
    "Path": [
        "Iri",
        "Iri",
        "Iri",
        "a",
        "?p",
        "^ Iri",
        "Iri / Iri",
        "( ^ Iri / a )",
        "Iri +",
        "! Iri",
        "Iri ?",
    ],
    "Node": ["Var", "Var", "Constant", "Constant", "[ ]", "_:b.c", "[ Path Var ]"],
    "Var": ["?s", "?o", "?o", "$o", "?e\u0301", "?1", "?a\u00b7b"],
    "Iri": [
        ":n",
        ":n",
        ":p",
        ":p",
        "<p>",
        ":a.b",
        r":a\.b",
        ":a.b.c",
        ":1",
        ":a:b",
        "é:",
        ":%41",
        ":e\u0301",
        ":a-",
    ],
    "Constant": ["Iri", "Number", "Text", "true", "false", "Text @en", "Text @EN-gb", "'1' ^^ xsd:integer"],
    "Number": ["1", "2", "01", "-1", "+1", "1.5", ".5", "1e0", "1.e0", "-1.5E+0"],
    "Text": [
        "'a'",
        '"a"',
        "'#>'",
        "'x>y'",
        r"'\u0061'",
        r'"\\"',
        "''",
        "'''a'b'''",
        '"""a\n"b"""',
        "'} GRAPH'",
    ],
    "Test": [
        *("Sum < Sum", "Sum <= Sum", "Sum > Sum", "Sum = Sum", "Sum != Sum", "Var < Text", "BOUND ( Var )"),
        *(
            "Test && Test",
            "Test || Test",
            "! ( Test )",
            "Var NOT IN ( Constant , Sum )",
            "CONTAINS ( Var , Text )",
        ),
    ],
    "Sum": [
        *("Var", "?o", "?o", "Number", "Number", "Constant", "Sum + Sum", "Sum - Sum", "Sum * Sum", "Sum -1"),
        *("( Sum ) / 2", "- Var", "( Sum )", "IF ( Test , Sum , Sum )"),
    ],
}
_GAPS = [" ", " ", "", "", "\n", "\t", "\r", " # } ' <\n", "#\r"]
_STRAYS = [*"{}()[].;,|/^*+-?!<>='\"#\\@:_$", "a", "1", "e", "UNION", "DISTINCT", "\u00a0"]


def store():
    """Each constant of the grammar is a value, and each IRI a property, in several graphs."""
    names = [":n", ":p", ":a.b", ":a.b.c", ":1", ":a:b", "é:", ":%41", ":e\u0301", ":a-", "a.b:n", "a.b:p"]
    triples = ":p :n 1, 2, 3, -1 ; :p :n, 'a', 'a'@en, 1.5, true ; a :p . :n :p :p, '#>', 1e0 ; :n 2 . "
    triples += "".join(f":n {name} {number} . " for number, name in enumerate(names))
    graphs = "".join(
        f"{name} {{ :p :n {n}, 7 ; :p :n }}" for n, name in enumerate([":g", "a.b:g", ":g\u0301"])
    )
    prefixes = "".join(f"@prefix {name}: <{iri}> ." for name, iri in PREFIXES.items())
    (found := Store()).load(prefixes + triples + graphs, RdfFormat.TRIG)
    return found


def expanded(symbol, random, depth=0):
    if symbol not in GRAMMAR:
        return [symbol]
    choices = GRAMMAR[symbol]
    choice = random.choice(choices if depth < 6 else choices[:1])
    parts = [choice] if symbol == "Text" else filter(None, choice.split(" "))
    return [token for part in parts for token in expanded(part, random, depth + 1)]


def spelt(tokens, random):
    """With gaps and cases of any kind, and at times a token too few or too many."""
    tokens = [each.lower() if each.isalpha() and random.random() < 0.2 else each for each in tokens]
    if random.random() < 0.3:
        place = random.randrange(len(tokens))
        tokens[place : place + random.randrange(2)] = random.sample(_STRAYS, random.randrange(2))
    gaps = random.choice([_GAPS, _GAPS, [" "], ["", "", "", " "]])
    return "".join(each + random.choice(gaps) for each in tokens)
