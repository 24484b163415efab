"""The processes that are timed for maplib, in the peers' environment.

Usage: `run_maplib.py convert DATABASE PLAN OUTPUT` or `... answer DATABASE PLAN QUERY OUTPUT`.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import polars as pl
from adbc_driver_sqlite import dbapi
from maplib import IRI, IndexingOptions, Model, Parameter, RDFType, Template, Triple, Variable

RDF_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
XSD = "http://www.w3.org/2001/XMLSchema#"
TERM = re.compile(r'<(.*)>|"(.*)"(?:\^\^<.*>)?')


def iri(template: str) -> pl.Expr:
    # TPC-H's keys are integers, so maplib is spared percent-encoding.
    parts = re.split(r'\{"?(.*?)"?\}', template)
    return pl.concat_str(pl.col(part) if n % 2 else pl.lit(part) for n, part in enumerate(parts) if part)


def term(rule: dict[str, str]) -> pl.Expr:
    if "template" in rule:
        return iri(rule["template"])
    column = pl.col(rule["column"].strip('"'))
    return column.str.to_date("%Y-%m-%d") if rule.get("datatype") == XSD + "date" else column


def read(connection: dbapi.Connection, table: dict[str, Any]) -> pl.DataFrame:
    # maplib refuses decimal columns, so it gets doubles.
    columns = [
        f"CAST({rule['column']} AS REAL) AS {rule['column']}"
        if rule.get("datatype") == XSD + "decimal"
        else rule["column"]
        for rule in table["objects"]
        if "column" in rule
    ]
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {', '.join(columns)} FROM {table['table']}")
        return pl.DataFrame(cursor.fetch_arrow_table())


def add(model: Model, table: dict[str, Any], rows: pl.DataFrame) -> None:
    subject = Variable("subject")
    terms = {"subject": iri(table["subject"])}
    parameters = [Parameter(subject, rdf_type=RDFType.IRI)]
    triples = [Triple(subject, IRI(RDF_TYPE), IRI(table["class"]))]
    for number, rule in enumerate(table["objects"]):
        name = f"object{number}"
        terms[name] = term(rule)
        parameters.append(Parameter(Variable(name), rdf_type=RDFType.IRI if "template" in rule else None))
        triples.append(Triple(subject, IRI(rule["predicate"]), Variable(name)))
    template = Template(IRI(table["class"] + "Template"), parameters, triples)
    model.map(template, rows.select(**terms), validate_iris=False)


def build(database: str, plan: str, indexing: IndexingOptions | None = None) -> Model:
    model = Model(indexing)
    with dbapi.connect(database) as connection:
        for table in json.loads(Path(plan).read_text()):
            add(model, table, read(connection, table))
    return model


def plain_rows(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """maplib writes IRIs, and the literals of a column of mixed types, as in N-Triples."""
    return [{name: plain(value) for name, value in row.items()} for row in frame.to_dicts()]


def plain(value: Any) -> Any:
    term = TERM.fullmatch(value) if isinstance(value, str) else None
    return term[term.lastindex or 0] if term else value


def convert(database: str, plan: str, output: str) -> None:
    build(database, plan).write(output, format="ntriples")


def answer(database: str, plan: str, file: str, output: str) -> None:
    frame = build(database, plan).query(Path(file).read_text())
    Path(output).write_text(json.dumps(plain_rows(frame), default=str))


if __name__ == "__main__":
    {"convert": convert, "answer": answer}[sys.argv[1]](*sys.argv[2:])
