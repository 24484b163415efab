"""Reads a source's own spellings of lists, intervals and geometry, as DuckDB expressions on their text."""

from dataclasses import dataclass
from typing import Literal

from graphingest.rdf.lexical import let_sql
from graphingest.rdf.namespaces import GEO, XSD
from graphingest.rdf.quotes import sql_string

# What a text from a database stands for: CHAR(n) with its padding, an interval in ISO 8601, PostgreSQL's
# spelling of bytes, geometry as extended WKB or WKT, or one of PostgreSQL's own shapes.
TextForm = Literal["padded", "interval", "bytes", "ewkb", "ewkt", "point", "path", "polygon", "box"]
# Their SQL also runs in PostgreSQL.
SHAPES: tuple[TextForm, ...] = ("point", "path", "polygon", "box")
DATATYPES: dict[TextForm | None, str] = {
    "interval": XSD + "duration",
    "bytes": XSD + "hexBinary",
    **dict.fromkeys(("ewkb", "ewkt", *SHAPES), GEO + "wktLiteral"),
}
_QUOTED = r'"(?:[^"\\]|\\.)*"'
EPSG = "http://www.opengis.net/def/crs/EPSG/0/"


@dataclass(frozen=True)
class ListSyntax:
    """How a text holds several values: as a JSON array, a PostgreSQL array, or with a `separator` between."""

    name: Literal["json", "postgresql", "separated"] = "json"
    separator: str = ""


def elements_sql(text: str, syntax: ListSyntax) -> str:
    """The texts of the elements, in a list that also has NULL for each that is null or left out.

    Nested arrays are flattened. JSON is cut into tokens, since DuckDB's parser would respell its numbers.
    """
    if syntax.name == "separated":
        parts = f"string_split({text}, {sql_string(syntax.separator)})"
        return f"list_transform({parts}, lambda part: nullif(trim(part, e' \\t\\r\\n'), ''))"
    if syntax.name == "json":
        bare, null, unquoted = r"[^\[\],\s]+", "null", "json_extract_string(token, '$')"
    else:
        bare, null, unquoted = "[^{},]+", "NULL", r"regexp_replace(token[2:-2], '\\([\\\x22])', '\1', 'g')"
        text = rf"regexp_replace({text}, '^\[[^=]*=', '')"  # Bounds that do not begin at 1.
    tokens = f"regexp_extract_all({text}, '(?s){_QUOTED}|{bare}')"
    element = f"CASE WHEN starts_with(token, '\"') THEN {unquoted} ELSE nullif(token, '{null}') END"
    return f"list_transform({tokens}, lambda token: {element})"


def respelt_sql(text: str, form: TextForm) -> str:
    """The text in the lexical space of the form's datatype, or NULL where that has no such value."""
    points = f"replace(replace(trim({text}, '[]()'), ',', ' '), ') (', ',')"
    ring = f"{points} || ',' || split_part({points}, ',', 1)"
    match form:
        case "padded":
            return f"rtrim({text}, ' ')"
        case "interval":  # PostgreSQL signs each part, and XSD the whole.
            is_negative = f"NOT regexp_matches({text}, '[A-Z][0-9]')"
            return f"if({is_negative}, '-' || replace({text}, '-', ''), {text})"
        case "bytes":
            return f"upper({text}[3:])"
        case "ewkb":
            # The low byte comes first. A flag in the type's high byte says that an SRID follows.
            digits = " || ".join(f"{text}[{at}:{at + 1}]" for at in (17, 15, 13, 11))
            srid = f"if(regexp_matches({text}, '^01.{{6}}[26AE]'), TRY_CAST('0x' || {digits} AS INTEGER), 0)"
            wkt = f"replace(try(ST_AsText(ST_GeomFromWKB(unhex({text})))), ', ', ',')"
            return _with_crs(
                rf"regexp_replace({wkt}, '([^ZM]) \(', '\1(', 'g')", srid
            )  # As PostGIS spells it.
        case "ewkt":
            srid = f"TRY_CAST(regexp_extract({text}, '^SRID=([0-9]+);', 1) AS INTEGER)"
            return _with_crs(f"regexp_replace({text}, '^SRID=[0-9]+;', '')", srid)
        case "point":
            return f"'POINT(' || {points} || ')'"
        case "path":  # One in round brackets is closed.
            return f"'LINESTRING(' || CASE WHEN {text} LIKE '(%' THEN {ring} ELSE {points} END || ')'"
        case "polygon":
            return f"'POLYGON((' || {ring} || '))'"
        case "box":
            corners = r"'POLYGON((\3 \4,\1 \4,\1 \2,\3 \2,\3 \4))'"
            return rf"regexp_replace({text}, '^\((.*),(.*)\),\((.*),(.*)\)$', {corners})"


def _with_crs(wkt: str, srid: str) -> str:
    """Databases keep SRID 4326 with the longitude first, which is GeoSPARQL's default (section 10.8.1)."""
    return let_sql("srid", srid, f"if(srid IN (0, 4326), '', '<{EPSG}' || srid || '> ')") + f" || {wkt}"
