"""The RDF formats that pages offer, and the choice among them by a request's Accept header."""

from dataclasses import dataclass
from typing import Literal

from flask import request
from werkzeug.exceptions import NotAcceptable

FormatName = Literal["turtle", "nt", "jsonld", "xml"]


@dataclass(frozen=True)
class Format:
    """How a format is labelled, sent and saved."""

    label: str
    media_type: str
    extension: str


FORMATS: dict[FormatName, Format] = {
    "turtle": Format("Turtle", "text/turtle", "ttl"),
    "nt": Format("N-Triples", "application/n-triples", "nt"),
    "jsonld": Format("JSON-LD", "application/ld+json", "jsonld"),
    "xml": Format("RDF/XML", "application/rdf+xml", "rdf"),
}


def negotiated() -> FormatName | None:
    """The format that the client prefers, or None for a page."""
    offers = {"text/html": None, **{each.media_type: name for name, each in FORMATS.items()}}
    if not request.accept_mimetypes:
        return None
    if (best := request.accept_mimetypes.best_match(offers)) is None:
        raise NotAcceptable(f"This address answers with: {', '.join(offers)}.")
    return offers[best]
