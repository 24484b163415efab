"""Searches the text of the graphs that a query sees, directly or for the patterns `gi:search` in a query."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from pyoxigraph import Literal, NamedNode

from graphingest.errors import QueryError
from graphingest.index.text_shards import FoundEntity, Shard, shards_of
from graphingest.progress import Progress
from graphingest.rdf.namespaces import OWN, XSD
from graphingest.records.folder import WorkspaceFolder
from graphingest.sparql.contents import load_contents
from graphingest.sparql.protocol import GraphKey, GraphsRequest
from graphingest.sparql.syntax import tree
from graphingest.sparql.syntax.parser import parse_query
from graphingest.sparql.syntax.printer import printed
from graphingest.sparql.syntax.tree import Group, Triple, Variable

SEARCH, _SCORE, _LIMIT = (NamedNode(OWN + name) for name in ("search", "score", "limit"))
MOST_MATCHES = 10_000
_MOST_WORDS = 32
_MOST_CHARACTERS = 1000
_MOST_PATTERNS = 8
_USAGE = 'Write: ?entity gi:search "words" ; gi:score ?score ; gi:limit 100. The last two are optional.'


@dataclass(frozen=True)
class Found:
    """The best `matches` of `total`."""

    total: int
    matches: list[FoundEntity]


def checked_words(text: str) -> list[str]:
    """The different words of a search."""
    from graphingest.index.text_index import words_of

    if len(text) > _MOST_CHARACTERS or len(words := [*dict.fromkeys(words_of(text))]) > _MOST_WORDS:
        raise QueryError(f"A search has at most {_MOST_WORDS} words and {_MOST_CHARACTERS:,} characters.")
    return words


def class_term(name: str, prefixes: Mapping[str, str]) -> str:
    """A class as the index has it: its IRI or, if it is given without a prefix, its bare name."""
    prefix, colon, local = name.partition(":")
    if prefix and colon and prefix in prefixes and not local.startswith("//"):
        return prefixes[prefix] + local
    return name.removeprefix(":").removeprefix("<").removesuffix(">")


def load_shards(folder: WorkspaceFolder, keys: Sequence[GraphKey], edition: str | None) -> list[Shard] | None:
    """The shards of these graphs, or None if one has been removed meanwhile."""
    shards = []
    for key in keys:
        # A member gets a graphmart's rules in another form, whoever indexes them.
        seen = folder.seen_by(key.caller) if key.kind == "blend" else folder
        if (contents := load_contents(seen, GraphsRequest((key,)))) is None:
            return None
        # A past run's graph has the IRI of the Default Edition, whose shards it must not replace.
        owner = f"{key.iri} {(edition or '').partition('@')[2]} {key.caller.is_member}"
        shards += shards_of(owner, contents[0].rules)
    return shards


def write_missing_shards(
    folder: WorkspaceFolder, keys: Sequence[GraphKey], edition: str | None, progress: Progress
) -> None:
    """Index what these graphs have that is not indexed yet."""
    from graphingest.index.text_index import write_shard
    from graphingest.storage.engine import open_engine

    # The files are pinned first, so that an erasure either comes before the rules are read, or waits.
    with (
        folder.data.pinned(),
        open_engine(folder.data) as engine,
        progress.task("Indexing text for searches") as advance,
    ):
        for shard in load_shards(folder, keys, edition) or ():
            if not (folder.store / shard.name).is_dir():
                write_shard(shard, folder.store, engine, advance)


def with_matches(query: str, prefixes: Mapping[str, str], search: Callable[[str, int], Found]) -> str:
    """The query with VALUES in the place of each search, so that either engine can answer it."""
    parsed = parse_query(query, prefixes)
    searches = [each for each in tree.walk(parsed.select) if _is(each, SEARCH)]
    if len(searches) > _MOST_PATTERNS:
        raise QueryError(f"A query has at most {_MOST_PATTERNS} patterns with gi:search.")
    for each in tree.walk(parsed.select):
        if isinstance(each, tree.InGraph) and any(_is(part, SEARCH) for part in tree.walk(each)):
            raise QueryError(
                "gi:search cannot stand inside GRAPH.", "It searches the default graph: use FROM."
            )

    def answered(part: object) -> object:
        if not isinstance(part, Group) or not (own := [each for each in part.triples if _is(each, SEARCH)]):
            return part
        subjects = {each.subject for each in own}
        settings = [t for t in part.triples if t.subject in subjects and t.predicate in (_SCORE, _LIMIT)]
        elements = (
            _values(each, settings, search) if isinstance(each, Triple) and each in own else each
            for each in part.elements
            if each not in settings
        )
        return Group(tuple(elements), part.filters)

    return printed(tree.rewritten(parsed, answered, kept={id(parsed.template)})) if searches else query


def _is(part: object, predicate: NamedNode) -> bool:
    return isinstance(part, Triple) and part.predicate == predicate


def _values(pattern: Triple, settings: Sequence[Triple], search: Callable[[str, int], Found]) -> tree.Values:
    entity, text = pattern.subject, pattern.object
    own = {each.predicate: each.object for each in settings if each.subject == entity}
    score, limit = own.get(_SCORE), own.get(_LIMIT)
    variables = tuple(each for each in (entity, score) if isinstance(each, Variable) and not each.is_blank)
    if len(variables) != 1 + (score is not None) or not isinstance(text, Literal):
        raise QueryError("gi:search needs a variable before it, and a text in quotes after it.", _USAGE)
    most = limit.value if isinstance(limit, Literal) else ""
    if limit is not None and not (most.isdecimal() and len(most) < 9 and 0 < int(most) <= MOST_MATCHES):
        raise QueryError(f"gi:limit needs a number from 1 to {MOST_MATCHES:,}.", _USAGE)
    found = search(text.value, int(most or MOST_MATCHES))
    if limit is None and found.total > MOST_MATCHES:
        raise QueryError(
            f"gi:search {text} finds {found.total:,} entities, and a query can take {MOST_MATCHES:,}.",
            f"Add words, or take the best with: {printed(entity)} gi:limit 100",
        )
    decimal = NamedNode(XSD + "decimal")
    rows = ((NamedNode(each.iri), Literal(str(each.score), datatype=decimal)) for each in found.matches)
    return tree.Values(variables, tuple(row[: len(variables)] for row in rows))
