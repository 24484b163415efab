"""What stands around the digits of an amount: a currency, and an accountant's ways of writing a minus."""

import re
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

CURRENCIES = ("$", "€", "£", "¥", "₹", "EUR", "USD", "GBP", "CHF")
GAP = "[ '’\u00a0\u202f\u2009]"
# `(8)` and `8-` may also be a label or an open range. With a fraction or a currency they are surely owed.
MAYBE_OWED, OWED = "maybe_owed", "owed"
_SPACE = "[ \u00a0\u202f]*"
_DIGITS = rf"[.,]?\d(?:[\d.,]|{GAP}\d)*"
_FRACTION, _WHOLE = rf"\d(?:[\d.,]|{GAP}\d)*[.,]\d+", rf"[1-9](?:{GAP}?\d)*"


def _any_of(currencies: tuple[str, ...]) -> str:
    return f"(?:{'|'.join(map(re.escape, currencies))})"


def _priced(currencies: tuple[str, ...]) -> str:
    sign = _any_of(currencies)
    return rf"^[-+−(]?(?:{sign}{_SPACE}[-−(]?{_DIGITS}|{_DIGITS}[-)]?{_SPACE}{sign})[-)]?$"


def _owed(digits: str) -> str:
    return rf"^(?:\(({digits})\)|({digits})-)$"


_DRESSED = rf"^(?:[(−]|[-+]?(?:{_DIGITS}[-)]?{_SPACE})?{_any_of(CURRENCIES)}|{_DIGITS}-$)"


def _without(texts: pa.Array, currencies: tuple[str, ...]) -> pa.Array:
    bare = pc.replace_substring_regex(texts, _SPACE + _any_of(currencies) + _SPACE, "")
    return pc.if_else(pc.match_substring_regex(texts, _priced(currencies)), bare, texts)


def plain(texts: pa.Array, currencies: tuple[str, ...] = CURRENCIES, *, brackets: bool = True) -> pa.Array:
    """Trimmed texts without these currencies, and with a plain minus. With `brackets`, `(8)` has one too."""
    if not pc.match_substring_regex(texts, _DRESSED).true_count:
        return texts
    texts = _without(texts, currencies) if currencies else texts
    texts = pc.replace_substring_regex(
        texts, _owed(f"{_FRACTION}|{_WHOLE}" if brackets else _FRACTION), r"-\1\2"
    )
    return pc.replace_substring_regex(texts, "^−", "-")


def count_dressings(texts: pa.Array, weights: pa.Array) -> Counter[str]:
    """How many cells have each currency, or are `OWED` or `MAYBE_OWED`. Empty if all are plain."""
    if not (is_dressed := pc.match_substring_regex(texts, _DRESSED)).true_count:
        return Counter()
    texts, weights = texts.filter(is_dressed), weights.filter(is_dressed)
    bare = _without(texts, CURRENCIES)
    is_priced, is_whole = pc.not_equal(bare, texts), pc.match_substring_regex(bare, _owed(_WHOLE))
    masks = {each: pc.and_(is_priced, pc.match_substring(texts, each)) for each in CURRENCIES}
    masks[MAYBE_OWED] = is_whole
    masks[OWED] = pc.or_(pc.match_substring_regex(bare, _owed(_FRACTION)), pc.and_(is_whole, is_priced))
    return Counter({name: pc.sum(weights.filter(mask)).as_py() or 0 for name, mask in masks.items()})
