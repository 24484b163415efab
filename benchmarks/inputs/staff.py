"""The ontology `staff.ttl`, followed by invented people, their units and their reports."""

import random
from collections.abc import Iterator
from pathlib import Path

ONTOLOGY = Path(__file__).with_suffix(".ttl")
INSTANCES = "https://example.org/staff/"
PEOPLE_PER_UNIT, PARTS_PER_UNIT, PEOPLE_PER_DUPLICATE = 10, 3, 25


def build(path: Path, people: float) -> None:
    count, chance = int(people), random.Random(0)
    units = count // PEOPLE_PER_UNIT
    statements = (*_units(units, count, chance), *_people(count, units, chance), *_duplicates(count))
    lines = (f"{statement} .\n" for statement in statements)
    path.write_text(f"{ONTOLOGY.read_text()}\n@prefix i: <{INSTANCES}> .\n{''.join(lines)}")


def _units(units: int, people: int, chance: random.Random) -> Iterator[str]:
    for unit in range(units):
        yield f'i:unit{unit} :name "Unit {unit}"'
        yield f"i:person{chance.randrange(people)} :leads i:unit{unit}"
        # A tree, so that the transitive closure grows little faster than the data.
        if unit:
            yield f"i:unit{unit} :unitOf i:unit{(unit - 1) // PARTS_PER_UNIT}"


def _people(people: int, units: int, chance: random.Random) -> Iterator[str]:
    for number in range(people):
        person, kind = f"i:person{number}", chance.choice(("Engineer", "Researcher", "Worker", "Person"))
        yield f'{person} a :{kind} ; :name "Person {number}"'
        yield f"{person} :{chance.choice(('worksFor', 'employedBy'))} i:unit{chance.randrange(units)}"
        yield f"{person} :{chance.choice(('knows', 'mentors'))} i:person{chance.randrange(people)}"
        if kind == "Researcher":
            yield f'i:report{number} a :Report ; :title "Report {number}" ; :writtenBy {person}'


def _duplicates(people: int) -> Iterator[str]:
    """Three IRIs for one person, of which the first and last are the same only by way of the second."""
    for number in range(0, people, PEOPLE_PER_DUPLICATE):
        yield f"i:badge{number} owl:sameAs i:person{number} , i:login{number}"
        yield f'i:login{number} :name "user{number}"'
