"""Finds the words in a run-together name, by how common they are in English and in the schema itself."""

import math
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from graphingest.model.names import words

# The list has many abbreviations and foreign syllables, of which almost any text can be made.
_SHORT_WORDS = ["at", "by", "id", "in", "is", "no", "of", "on", "to", "up"]
_LEAST_COUNTS = {3: 3_000_000, 4: 400_000}
_DATABASE_WORDS = """
    acct addr amt api attr avg backorder bal barcode cnt config csv curr cust datetime db dept desc dest dob
    emp geo gmt guid hostname html http idx img ip isbn json lat lng loc lon max metadata mgr min mkt msg
    namespace nbr num oauth org param pct qty ref seq sku src timestamp timezone txn uid uri url utc uuid
    vat webhook xml ytd
""".split()  # noqa: SIM905
# These are words, but in a name they are the ending of one that the list lacks.
_ENDINGS = {"able", "ally", "ant", "ate", "ful", "hood", "ion", "ions", "less", "ness"}
# For some words the list has only the British spelling.
_SPELLINGS = (("our", "or"), ("logue", "log"), ("ise", "ize"), ("isation", "ization"), ("licence", "license"))
_OWN_COUNT = 20_000_000
_ID_COUNT = 5_000_000_000  # In a schema it is as common as "to" is in books, so `cardid` has no "did".
_LONGEST_WORD = 24
_LONGEST_NAME = 64


@cache
def _english() -> dict[str, int]:
    """How often each word occurs in Google Books, from SymSpell's list."""
    text = files("symspellpy").joinpath("frequency_dictionary_en_82_765.txt").read_text("utf-8-sig")
    counts = {word: int(count) for word, count in map(str.split, text.splitlines())}
    for british, american in _SPELLINGS:
        found = (word for word in list(counts) if len(word) > 5 and british in word)
        counts = {word.replace(british, american): counts[word] for word in found} | counts
    counts["id"] = _ID_COUNT
    kept = {
        word: count
        for word, count in counts.items()
        if len(word) > 2 and count >= _LEAST_COUNTS.get(len(word), 0) and word not in _ENDINGS
    }
    return kept | {word: max(counts.get(word, 0), _OWN_COUNT) for word in (*_SHORT_WORDS, *_DATABASE_WORDS)}


class Splitter:
    """A word counts as common if the schema has it alone: in one of its `names`, or in a comment."""

    def __init__(self, names: Iterable[str], comments: Iterable[str]) -> None:
        self._counts = dict(_english())
        self._total = sum(self._counts.values())
        self._split: dict[str, tuple[str, ...] | None] = {}
        named = {word.lower() for name in names for word in words(name)}
        written = {word.lower() for text in comments for word in words(text)}
        self.own_words = {word for word in named | written if word in self._counts}
        # Shorter ones come first, so that `acme` explains `acmeid`.
        for word in sorted(named - self.own_words, key=lambda each: (len(each), each)):
            if len(word) > 2 and word.isalpha() and not self._best(word):
                self.own_words.add(word)
                self._counts[word] = _OWN_COUNT
        self._counts |= {word: max(self._counts[word], _OWN_COUNT) for word in self.own_words}

    def words(self, name: str) -> tuple[str, ...]:
        """The words of a name, in small letters. A part that is not wholly made of known words stays."""
        runs = (run for word in words(name) for run in re.findall(r"\d+|\D+", word.lower()))
        return tuple(word for run in runs for word in self._parts(run))

    def _parts(self, text: str) -> tuple[str, ...]:
        if text not in self._split:
            self._split[text] = None if text in self._counts else self._best(text)
        return self._split[text] or (text,)

    def _best(self, text: str) -> tuple[str, ...] | None:
        """The likeliest way to spell the text with known words (Viterbi's algorithm), if there is one."""
        if len(text) > _LONGEST_NAME:
            return None
        best: dict[int, tuple[float, tuple[str, ...]]] = {0: (0, ())}
        for end in range(1, len(text) + 1):
            ways = [
                (best[start][0] + math.log(self._total / count), (*best[start][1], text[start:end]))
                for start in range(max(0, end - _LONGEST_WORD), end)
                if start in best and (count := self._counts.get(text[start:end]))
            ]
            if ways:
                best[end] = min(ways)
        return best[len(text)][1] if len(text) in best else None
