"""Invented orders with their lines, as one JSON or XML document, and RML for each."""

import json
import random
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import count
from pathlib import Path
from xml.sax.saxutils import escape

_WORDS = [
    "fragile",
    "gift",
    "leave at the door",
    "call first",
    "café",
    "urgent",
    "R&D",
    "second floor",
    "bulk",
]
_MAPPING = """
@prefix rr: <http://www.w3.org/ns/r2rml#> . @prefix rml: <http://semweb.mmlab.be/ns/rml#> .
@prefix ql: <http://semweb.mmlab.be/ns/ql#> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix : <http://example.com/shop#> .

:orders rml:logicalSource [ rml:source "FILE" ; rml:referenceFormulation FORMULATION ;
                            rml:iterator "ORDERS" ] ;
    rr:subjectMap [ rr:template "http://example.com/order/{id}" ; rr:class :Order ] ;
    rr:predicateObjectMap
        [ rr:predicate :date ; rr:objectMap [ rml:reference "date" ; rr:datatype xsd:date ] ],
        [ rr:predicate :status ; rr:objectMap [ rml:reference "status" ] ],
        [ rr:predicate :note ; rr:objectMap [ rml:reference "note" ; rr:language "en" ] ],
        [ rr:predicate :tag ; rr:objectMap [ rml:reference "tag" ] ],
        [ rr:predicate :customer ; rr:objectMap [ rr:template "http://example.com/customer/{CUSTOMER}" ] ] .

:lines rml:logicalSource [ rml:source "FILE" ; rml:referenceFormulation FORMULATION ;
                           rml:iterator "LINES" ] ;
    rr:subjectMap [ rr:template "http://example.com/line/{order}/{number}" ; rr:class :Line ] ;
    rr:predicateObjectMap
        [ rr:predicate :product ; rr:objectMap [ rr:template "http://example.com/product/{product}" ] ],
        [ rr:predicate :quantity ; rr:objectMap [ rml:reference "quantity" ; rr:datatype xsd:integer ] ],
        [ rr:predicate :price ; rr:objectMap [ rml:reference "price" ; rr:datatype xsd:decimal ] ],
        [ rr:predicate :order ;
          rr:objectMap [ rr:parentTriplesMap :orders ;
                         rr:joinCondition [ rr:child "order" ; rr:parent "id" ] ] ] .
"""
_PATHS = {
    ".json": ("ql:JSONPath", "$.orders[*]", "$.orders[*].line[*]", "customer.id"),
    ".xml": ("ql:XPath", "/orders/order", "/orders/order/line", "customer/id"),
}


def mapping(document: Path, output: Path) -> Path:
    text = _MAPPING
    for place, path in zip(
        ("FORMULATION", "ORDERS", "LINES", "CUSTOMER"), _PATHS[document.suffix], strict=True
    ):
        text = text.replace(place, path)
    output.write_text(text.replace("FILE", str(document.absolute())))
    return output


def _orders() -> Iterator[dict]:
    chance = random.Random(1)
    for number in count(1):
        customer = chance.randrange(100_000)
        yield {
            "id": number,
            "date": str(date(2020, 1, 1) + timedelta(chance.randrange(2000))),
            "status": chance.choice(["open", "paid", "sent"]),
            "note": ", ".join(chance.choices(_WORDS, k=6)),
            "customer": {"id": customer, "name": f"Customer {customer}"},
            "tag": chance.sample(_WORDS, chance.randint(1, 3)),
            "line": [
                {
                    "order": number,
                    "number": line,
                    "product": f"P-{chance.randrange(20_000)}",
                    "quantity": chance.randint(1, 50),
                    "price": f"{chance.randrange(100, 100_000) / 100:.2f}",
                }
                for line in range(1, chance.randint(2, 7))
            ],
        }


def _element(name: str, value: object) -> str:
    if isinstance(value, list):
        return "".join(_element(name, each) for each in value)
    inner = (
        "".join(_element(*pair) for pair in value.items()) if isinstance(value, dict) else escape(str(value))
    )
    return f"<{name}>{inner}</{name}>"


def _write(
    output: Path, megabytes: float, start: str, records: Iterator[str], between: str, end: str
) -> None:
    with output.open("wb") as file:
        file.write((start + next(records)).encode())
        while file.tell() < megabytes * 10**6:
            file.write((between + next(records)).encode())
        file.write(end.encode())


def build_json(output: Path, megabytes: float) -> None:
    records = (json.dumps(each, ensure_ascii=False) for each in _orders())
    _write(output, megabytes, '{"orders": [\n', records, ",\n", "\n]}\n")


def build_xml(output: Path, megabytes: float) -> None:
    _write(
        output,
        megabytes,
        "<orders>\n",
        (_element("order", each) for each in _orders()),
        "\n",
        "\n</orders>\n",
    )
