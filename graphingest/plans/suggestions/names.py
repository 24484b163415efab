"""Suggests names in which the words of a run-together one can be seen: `billToAddressId`."""

import re
from collections.abc import Callable, Iterator

from graphingest.model.names import class_name, is_name, member_name, words
from graphingest.plans.suggestions import Suggestion
from graphingest.plans.suggestions.evidence import Evidence


def name_suggestions(evidence: Evidence, class_names: set[str]) -> Iterator[Suggestion]:
    """The names that it proposes for classes are added to `class_names`, which are taken."""
    for definition in (each for each in evidence.pipeline.model.classes if each.id in evidence.subjects):
        yield from _renamed(evidence, definition.id, lambda parts: class_name(" ".join(parts)), class_names)
        taken = evidence.pipeline.recorded.member_names(definition.id)
        for each in (described for described in definition.properties if described.filled):
            yield from _renamed(evidence, f"{definition.id}.{each.id}", member_name, taken)


def _renamed(
    evidence: Evidence, term: str, spell: Callable[[tuple[str, ...]], str], taken: set[str]
) -> Iterator[Suggestion]:
    class_id, dot, member = term.partition(".")
    old, edit = member or class_id, evidence.terms.edit(class_id, member)
    parts = evidence.splitter.words(old)
    # A name with an underscore has a number that tells it from another.
    if edit.name or (dot and edit.iri) or "_" in old or len(parts) == _runs(old):
        return
    if (name := spell(parts)) == old or not is_name(name):
        return
    if name in taken and evidence.pipeline.recorded.aliases.get(term.removesuffix(old) + name) != term:
        return
    taken.add(name)
    spelt = " + ".join(parts)
    own = [each for each in dict.fromkeys(parts) if each in evidence.splitter.own_words]
    reason = f"It reads as {spelt}." + f" The schema has {', '.join(own)} elsewhere." * bool(own)
    consequence = () if dot else ("The IRIs of its rows and properties change with it.",)
    yield Suggestion("name", term, {"name": name}, f"Call it {name}.", (reason, *consequence))


def _runs(name: str) -> int:
    """How many words and numbers a name shows as it is."""
    return sum(len(re.findall(r"\d+|\D+", word)) for word in words(name))
