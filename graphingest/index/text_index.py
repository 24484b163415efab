"""Writes and searches the shards of the text index, each a Tantivy index with a document for each entity."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from urllib.parse import unquote

import tantivy
from tantivy import Filter, Occur, Query

from graphingest.errors import NotFoundError, StorageError
from graphingest.index.generations import drafting_folder, remove_generation
from graphingest.index.text_shards import TEXT_TYPES, FoundEntity, Shard, replaced_shards
from graphingest.mapping.relations import BoundRule
from graphingest.progress import Advance
from graphingest.rdf.documents import LABEL, TYPE
from graphingest.rdf.namespaces import SKOS, local_name
from graphingest.rdf.quotes import sql_string
from graphingest.storage.locks import shared_lock
from graphingest.storage.places import force_to_disk

if TYPE_CHECKING:
    from graphingest.storage.engine import Engine

_APART = "\x1f"  # Between the values of one entity.
_ENTITIES_AT_ONCE = 200_000  # DuckDB cannot spill the lists of an aggregation.
_WRITER_BYTES = 128_000_000
_STORED_CHARACTERS = 4000
_EXCERPT_CHARACTERS = 100
_SHORTEST_PREFIX = 2
_SHORTEST_WITH_TYPO = 3
# What a word scores. Unlike BM25's scores, these can be compared between shards.
_WHOLE = {"label": 4.0, "text": 2.0}
_BEGUN = {"label": 2.5, "text": 1.0}
_MISTYPED = {"label": 1.5, "text": 0.5, "joined": 0.5}
_RESPACED = {"label": 3.5, "text": 1.5, "joined": 3.5}
_MOST_JOINED = 3
_LONGEST_NAME = 60  # A longer one is a sentence, whose words nobody joins.
# Scripts that put no space between words are searched by their characters.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff])")
_ANALYZER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    .filter(Filter.remove_long(256))
    .filter(Filter.ascii_fold())
    .filter(Filter.lowercase())
    .build()
)
_SCHEMA = (
    tantivy.SchemaBuilder()
    .add_text_field("label", tokenizer_name="words", index_option="basic")
    .add_text_field("text", tokenizer_name="words", index_option="basic")
    # Apart from the label, where a search for beginnings would have to walk through them.
    .add_text_field("joined", tokenizer_name="words", index_option="basic")
    .add_text_field("class", tokenizer_name="raw", index_option="basic")
    .add_float_field("brevity", fast=True)
    .add_bytes_field("shown", stored=True)
    .build()
)


class MissingShardError(Exception):
    """A shard has not been made, or was damaged and has been deleted."""


def words_of(text: str) -> list[str]:
    """The words of a text as the index has them."""
    return _ANALYZER.analyze(_plain(text))


def _plain(text: str) -> str:
    """Without what Tantivy's filters leave: combining accents, and those of other scripts."""
    if text.isascii():
        return text
    letters = unicodedata.normalize("NFKD", text).casefold()
    bare = "".join(each for each in letters if not unicodedata.category(each).startswith("M"))
    return _UNSPACED.sub(r" \1 ", unicodedata.normalize("NFC", bare))


def _joins(words: Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """Neighbouring words written as one, with those words. Two numbers never make a third."""
    for start in range(len(words) - 1):
        for end in range(start + 1, min(start + _MOST_JOINED, len(words))):
            if (words[end - 1][-1].isdigit() and words[end][0].isdigit()) or _UNSPACED.match(words[end]):
                break
            yield "".join(run := words[start : end + 1]), run


def _joined_words(names: str) -> list[str]:
    short = (each for each in names.split(_APART) if 0 < len(each) <= _LONGEST_NAME)
    return [joined for each in short for joined, _ in _joins(words_of(each))]


def write_shard(shard: Shard, store: Path, engine: "Engine", advance: Advance) -> None:
    """Make a shard, which appears whole, and delete those that it replaces."""
    with drafting_folder(store) as draft:
        (folder := draft / "shard").mkdir()
        try:
            index = tantivy.Index(_SCHEMA, str(folder))
            index.register_tokenizer("words", _ANALYZER)
            # One thread keeps the documents in order, by which equal scores are ranked.
            writer = index.writer(_WRITER_BYTES, num_threads=1)
            for group in shard.groups:
                for rows in _entities(group, engine):
                    for row in rows:
                        writer.add_document(_document(*row))
                    advance(0)
            writer.commit()
            writer.wait_merging_threads()
        except ValueError as error:  # Tantivy has no other.
            raise StorageError(f"The text index could not be written in {store}: {error}") from None
        shard.write_manifest(folder)
        force_to_disk(folder)
        with suppress(OSError):  # Another search has been quicker.
            folder.rename(store / shard.name)
    for each in replaced_shards(store, shard):
        remove_generation(each)


def _entities(rules: Sequence[BoundRule], engine: "Engine") -> Iterator[Iterator[tuple[str, ...]]]:
    """Batches of entities, each with its classes, labels and other texts."""
    from graphingest.mapping.statements import triples_sql

    parts = max(each.rows.rows for each in rules) // _ENTITIES_AT_ONCE + 1
    text_types = ", ".join(map(sql_string, TEXT_TYPES))
    texts = f"""
        SELECT subject, replace(value, '{_APART}', ' ') AS value, hash(subject) % {parts} AS part, CASE
            WHEN predicate = '{TYPE}' THEN 0
            WHEN predicate IN ('{LABEL}', '{SKOS}prefLabel') THEN 1
            WHEN predicate = '{SKOS}altLabel' THEN 2
            WHEN regexp_matches(predicate, '(?i)(name|title|label)$') THEN 3 ELSE 4 END AS rank
        FROM ({triples_sql(rules, engine)})
        WHERE predicate = '{TYPE}' OR datatype LIKE '@%' OR datatype IN ({text_types})
    """
    source = engine.materialize(f"{texts} ORDER BY part")[0] if parts > 1 else f"({texts})"
    lists = (f"list_sort(list_distinct(list(value) FILTER (rank = {rank})))" for rank in range(5))
    columns = ", ".join(f"coalesce(array_to_string({each}, '{_APART}'), '')" for each in lists)
    for part in range(parts):
        sql = f"SELECT subject, {columns} FROM {source} WHERE part = {part} GROUP BY subject"
        for batch in engine.batches(f"{sql} ORDER BY length(subject), subject", 2048):
            yield zip(*(each.to_pylist() for each in batch.columns), strict=True)
    engine.drop_all()


def _document(iri: str, classes: str, labels: str, aliases: str, names: str, texts: str) -> tantivy.Document:
    labels, names = (labels, names) if labels else (names, "")
    label, document = labels.partition(_APART)[0], tantivy.Document()
    terms, class_names = _class_terms(classes)
    # A generated IRI has the key's columns after the class.
    key = next((iri.partition(f"/{each}/")[2] for each in class_names if f"/{each}/" in iri), local_name(iri))
    document.add_text("label", _plain(f"{labels} {aliases} {unquote(key)}"))
    document.add_text("text", _plain(f"{names} {texts} {' '.join(class_names)}"))
    if joined := _joined_words(_APART.join((labels, aliases, names))):
        document.add_text("joined", " ".join(joined))
    for each in terms:
        document.add_text("class", each)
    # Of two labels with the words, the shorter is likelier to be the one that is meant.
    document.add_float("brevity", 1 / (4 + (len(label) or 100 + len(key))))
    others = _APART.join(filter(None, (labels[len(label) + 1 :], aliases, names, texts)))
    shown = (iri, classes.replace(_APART, " "), label[:_STORED_CHARACTERS], others[:_STORED_CHARACTERS])
    document.add_bytes("shown", _APART.join(shown).encode())
    return document


@lru_cache(1000)
def _class_terms(classes: str) -> tuple[list[str], list[str]]:
    iris = [each for each in classes.split(_APART) if each]
    names = [*map(local_name, iris)]
    return [*iris, *names], names


def find(
    folders: Sequence[Path], words: Sequence[str], limit: int, classes: Sequence[str]
) -> tuple[int, list[FoundEntity]]:
    """How many entities have all the words and, if any are given, one of the classes, and the best of them.

    Typos are allowed for in labels unless one has all the words, and in other texts if nothing else is found.
    """
    with ExitStack() as locks:
        searchers = [_opened(each, locks) for each in folders]
        _require_classes(searchers, classes)
        among = (
            [Query.const_score_query(Query.term_set_query(_SCHEMA, "class", classes), 0)] if classes else []
        )
        joins = [*_joins(words)]
        spellings = {word: _respaced(word, joins, searchers) for word in words}
        as_label = _all_of([*(_in_label(*each) for each in spellings.items()), *among])
        is_label = any(each.search(as_label, 1, count=False).hits for each in searchers)
        attempts: list[tuple[str, ...]] = [()] if is_label else [("label",), ("label", "text", "joined")]
        for mistyped in attempts:
            query = _all_of([*(_word(word, spellings[word], mistyped) for word in words), *among])
            results = [each.search(query, limit, weight_by_field="brevity") for each in searchers]
            if total := sum(each.count for each in results):  # type: ignore[attr-defined]
                break
        hits = [(*hit, each) for each, result in zip(searchers, results, strict=True) for hit in result.hits]
        hits.sort(key=lambda hit: -hit[0])
        matches = [_match(each.doc(address), score, words) for score, address, each in hits[:limit]]
    return total, matches


def _opened(folder: Path, locks: ExitStack) -> tantivy.Searcher:
    try:
        with ExitStack() as lock:
            lock.enter_context(shared_lock(folder))
            searcher = tantivy.Index.open(str(folder)).searcher()
            locks.push(lock.pop_all())
            return searcher
    except (FileNotFoundError, ValueError):
        remove_generation(folder)
        raise MissingShardError from None


def _require_classes(searchers: Sequence[tantivy.Searcher], classes: Sequence[str]) -> None:
    for name in classes:
        if not any(each.doc_freq("class", name) for each in searchers):
            terms = {term for each in searchers for term, _ in each.terms_with_prefix("class", "")}
            known = sorted(term for term in terms if ":" not in term)
            raise NotFoundError(f'No entity has the class "{name}".', name=local_name(name), known=known)


def _all_of(queries: Sequence[Query]) -> Query:
    return Query.boolean_query([(Occur.Must, each) for each in queries])


def _term(field: str, word: str) -> Query:
    return Query.term_query(_SCHEMA, field, word, "basic")


def _near(field: str, word: str, how: Literal["begun", "mistyped"]) -> Query:
    return Query.fuzzy_term_query(_SCHEMA, field, word, int(how == "mistyped"), prefix=how == "begun")


def _respaced(
    word: str, joins: Sequence[tuple[str, Sequence[str]]], searchers: Sequence[tantivy.Searcher]
) -> list[tuple[str, str]]:
    """The fields and terms that have a word with other spaces: split, or joined to its neighbours."""
    terms = [(field, joined) for joined, run in joins if word in run for field in _RESPACED]
    return [term for term in [("joined", word), *terms] if any(each.doc_freq(*term) for each in searchers)]


def _in_label(word: str, respaced: Sequence[tuple[str, str]]) -> Query:
    terms = [("label", word), *(each for each in respaced if each[0] != "text")]
    return Query.boolean_query([(Occur.Should, _term(*each)) for each in terms])


def _word(word: str, respaced: Sequence[tuple[str, str]], mistyped: Sequence[str]) -> Query:
    """The best way in which an entity has a word. A number with another digit is another number."""
    ways = [(_term(field, word), score) for field, score in _WHOLE.items()]
    ways += [(_term(field, term), _RESPACED[field]) for field, term in respaced]
    if len(word) >= _SHORTEST_PREFIX + word.isdigit():
        ways += [(_near(field, word, "begun"), score) for field, score in _BEGUN.items()]
    if len(word) >= _SHORTEST_WITH_TYPO and not word.isdigit():
        ways += [(_near(field, word, "mistyped"), _MISTYPED[field]) for field in mistyped]
    return Query.disjunction_max_query([Query.const_score_query(*way) for way in ways])


def _match(document: tantivy.Document, score: float, words: Sequence[str]) -> FoundEntity:
    iri, classes, label, *texts = document["shown"][0].decode().split(_APART)
    known = [*words_of(label), *_joined_words(label)]
    joined = {word for whole, run in _joins(words) if whole in known for word in run}
    lacking = [w for w in words if w not in joined and not any(each.startswith(w) for each in known)]
    return FoundEntity(iri, label or None, tuple(classes.split()), round(score, 3), _excerpt(texts, lacking))


def _excerpt(texts: Sequence[str], words: Sequence[str]) -> str | None:
    """The place where the first of the words is."""
    for text in texts if words else ():
        if any(each.startswith(tuple(words)) for each in words_of(text)):
            pieces = text.split()
            at = next(n for n, p in enumerate(pieces) if any(w.startswith(tuple(words)) for w in words_of(p)))
            start = max(at - 4, 0) if len(text) > _EXCERPT_CHARACTERS else 0
            rest = " ".join(pieces[start:])
            return "…" * bool(start) + rest[:_EXCERPT_CHARACTERS] + "…" * (len(rest) > _EXCERPT_CHARACTERS)
    return None
