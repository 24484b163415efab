"""A dataset in the terms of schema.org, for search engines."""

from typing import Any

from graphingest.api import Outline
from graphingest.web.browse.frames import Frame

_MOST_VARIABLES = 100


def dataset_markup(frame: Frame, outline: Outline) -> dict[str, Any]:
    """JSON-LD. Its context is given in place, so that no reader has to fetch one."""
    listing, about = frame.listing, frame.listing.about
    variables = [f"{owner.name}.{each.name}" for owner in outline.classes for each in owner.properties]
    download = frame.url("downloads.download", part="data", format="nt", _external=True)
    markup = {
        "@context": {"@vocab": "https://schema.org/"},
        "@type": "Dataset",
        "@id": listing.iri,
        "name": listing.title,
        "description": about.description or f"The {listing.kind} {listing.name}, as a knowledge graph.",
        "url": frame.url(_external=True),
        "version": frame.edition,
        "keywords": list(about.tags),
        "license": about.licence,
        "publisher": about.owner and {"@type": "Organization", "name": about.owner},
        "dateModified": None if frame.edition else listing.updated and listing.updated.isoformat(),
        "variableMeasured": variables[:_MOST_VARIABLES],
        "distribution": {
            "@type": "DataDownload",
            "encodingFormat": "application/n-triples",
            "contentUrl": download,
        },
    }
    return {name: value for name, value in markup.items() if value}
