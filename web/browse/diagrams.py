"""The boxes and arrows of a class diagram, which the browser lays out."""

from collections import Counter
from dataclasses import dataclass

from graphingest.api import ClassOutline, Outline
from graphingest.web.browse.frames import Frame

_MOST_BOXES = 30


@dataclass(frozen=True)
class Box:
    """A class."""

    iri: str
    name: str
    instances: int
    url: str


@dataclass(frozen=True)
class Arrow:
    """The links from one class to another."""

    source: str
    target: str
    names: list[str]


@dataclass(frozen=True)
class Diagram:
    """The best linked of `total` classes."""

    boxes: list[Box]
    arrows: list[Arrow]
    total: int
    centre: str | None


def diagram(frame: Frame, outline: Outline, around: ClassOutline | None = None) -> Diagram:
    """All classes in use, or one and its neighbours."""
    links: dict[tuple[str, str], list[str]] = {}
    for source in outline.classes:
        for each in (each for each in source.properties if each.is_link and not each.deprecated):
            for target in filter(None, map(outline.by_iri.get, each.ranges)):
                if around is None or around.iri in (source.iri, target.iri):
                    links.setdefault((source.iri, target.iri), []).append(each.name)
    degrees = Counter(iri for ends in links for iri in ends)
    classes = [c for c in outline.classes if c is around or c.iri in degrees or not (around or c.deprecated)]
    chosen = sorted(classes, key=lambda each: (each is not around, -degrees[each.iri], -each.instances))
    boxes = {
        each.iri: Box(each.iri, each.name, each.instances, frame.url("datasets.model", of=each.iri))
        for each in chosen[:_MOST_BOXES]
    }
    arrows = [Arrow(*ends, names) for ends, names in links.items() if all(iri in boxes for iri in ends)]
    return Diagram(list(boxes.values()), arrows, len(classes), around.iri if around else None)
