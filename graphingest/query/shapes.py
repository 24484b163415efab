"""Programs send one query with many different keys. Its shape is parsed once, and only the keys are tried."""

import re
import secrets
from collections.abc import Hashable
from typing import NamedTuple

from graphingest.query.lookups import HasMore, is_lookup
from graphingest.query.mending import mended
from graphingest.query.protocol import Request
from graphingest.query.syntax.parser import parse_query
from graphingest.query.syntax.tokens import TOKEN
from graphingest.query.syntax.tree import Query, UntranslatableError

_MOST_SHAPES = 500
_LONGEST_QUERY = 10_000
_SCHEME = f"key-{secrets.token_hex(4)}"
_PLACEHOLDER = re.compile(rf"<{_SCHEME}:(\d+)>")
# These mean the same in any query. An IRI with a # is more likely a term of a vocabulary, such as rdf:type.
_KEY = re.compile(r"""[0-9]+ | <[a-z]+:[^#\\]*> | "[^"\\]*" | '[^'\\]*'""", re.VERBOSE)
_SUFFIX = re.compile(r"\s*[@^]")


class _Probe(NamedTuple):
    """A question to the store's indexes, and the answer that made a query a lookup."""

    pattern: str
    solutions: int
    has_more: bool


class Shapes:
    """The shapes of the lookups on one revision of a workspace."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[list[_Probe], str]] = {}

    def recognised(self, request: Request, has_more: HasMore) -> str | None:
        """The mended query, if an earlier lookup had its shape and the indexes say the same of its keys."""
        shape, keys = _without_keys(request.query)
        if (known := self._known.get((shape, request.view.edition))) is None:
            return None
        probes, text = known
        try:
            is_alike = all(
                has_more(_with_keys(each.pattern, keys), each.solutions) == each.has_more for each in probes
            )
        except SyntaxError:  # A key is malformed, which the whole query's parser reports better.
            return None
        return _with_keys(text, keys) if is_alike else None

    def is_lookup(self, request: Request, query: Query, has_more: HasMore) -> bool:
        """Judge a well-formed query, and remember its shape if it is a lookup."""
        shape, keys = _without_keys(request.query)
        try:
            general = parse_query(shape, request.view.prefixes) if keys else None
        except UntranslatableError:
            general = None
        if general is None or general.obstacle:
            return is_lookup(query, has_more)
        probes = []

        def probe(pattern: str, solutions: int) -> bool:
            probes.append(_Probe(pattern, solutions, has_more(_with_keys(pattern, keys), solutions)))
            return probes[-1].has_more

        if not is_lookup(general, probe):
            return False
        if len(self._known) >= _MOST_SHAPES:
            self._known.clear()
        self._known[shape, request.view.edition] = probes, mended(shape, general)
        return True


def _without_keys(query: str) -> tuple[str, list[str]]:
    """The query with a numbered IRI in the place of each key, and the keys as they were written."""
    if len(query) > _LONGEST_QUERY:
        return "", []
    keys: list[str] = []
    parts: list[str] = []
    end, may_follow = 0, False
    for token in TOKEN.finditer(query):
        text, kind = token[0], token.lastgroup
        if may_follow and _KEY.fullmatch(text) and not _SUFFIX.match(query, token.end()):
            parts += query[end : token.start()], f"<{_SCHEME}:{len(keys)}>"
            keys.append(text)
            end = token.end()
        # What comes after LIMIT, PREFIX p:, `a`, a sign or ^^ belongs to the shape.
        may_follow = kind not in ("word", "comment") and text[-1] not in ":+-^"
    return "".join([*parts, query[end:]]), keys


def _with_keys(pattern: str, keys: list[str]) -> str:
    return _PLACEHOLDER.sub(lambda found: keys[int(found[1])], pattern)
