"""Reads JSON of any size in runs of values. A file may have several documents, as JSON Lines has.

The values of a member that an object has twice become a list.
"""

import json
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import IO, Any

from graphingest.sources.documents import text as limits
from graphingest.sources.documents.runs import TEXT, Place, Run
from graphingest.sources.documents.text import MAX_DEPTH, broken, text_chunks, too_deep, too_large

# A member's name, a position from 0, or None for all items of an array or all values of an object.
Step = str | int | None

_SPACE = re.compile(r"[ \t\r\n]*")
_AFTER_VALUE = re.compile(r"[ \t\r\n]*(?:(,)[ \t\r\n]*)?")
_COLON = re.compile(r"[ \t\r\n]*:[ \t\r\n]*")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"|[][{}]', re.DOTALL)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F]\w\w)|.)")
_CODE_ESCAPE = re.compile(r"\\(?:u(\w{4})|.)")
_DEPTH_CHANGES = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_LONGEST_WORD = len("-Infinity")
_CAUSES = {
    "Expecting value": "a value is expected",
    "Expecting ',' delimiter": "a comma or a closing bracket is expected",
    "Expecting ':' delimiter": "a colon is expected",
    "Expecting property name enclosed in double quotes": "a name in double quotes is expected",
    "Invalid \\escape": "a backslash begins no valid escape",
    "Invalid \\uXXXX escape": "a backslash begins no valid escape",
}
_encode = json.JSONEncoder(ensure_ascii=False).encode


def members_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object that has all values of a repeated name."""
    if len(members := dict(pairs)) == len(pairs):
        return members
    grouped: dict[str, list[Any]] = {name: [] for name in members}
    for name, value in pairs:
        grouped[name].append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in grouped.items()}


def decoder(objects: Callable[[list[tuple[str, Any]]], Any] = members_of) -> json.JSONDecoder:
    """Takes `NaN` and `Infinity`, and line breaks within texts, since common programs write them."""
    number = str.encode
    return json.JSONDecoder(
        parse_float=number, parse_int=number, parse_constant=number, object_pairs_hook=objects, strict=False
    )


def depth_of(text: str) -> int:
    """How deep some JSON is nested."""
    content = text.encode()
    if b"\\" in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    # Dropping two quotes that touch leaves each bracket inside or outside a text, as it was.
    marks = content.translate(_DEPTH_CHANGES, _NOT_STRUCTURE).replace(b'""', b"")
    return max(accumulate(array("b", b"".join(marks.split(b'"')[::2]))), default=0)


def without_half_characters(text: str) -> str:
    """Half of a surrogate pair is no character, so its escape is kept as it is written."""
    if not _SURROGATE.search(text):
        return text
    return _ESCAPE.sub(lambda match: "\\" + match[0] if match[1] else match[0], text)


def is_too_deep(text: str) -> bool:
    """Whether some JSON is nested past the limit. Most has too few brackets for that."""
    return text.count("{") + text.count("[") > MAX_DEPTH and depth_of(text) > MAX_DEPTH


_decode = decoder().decode


def decoded(text: str) -> Any:
    """The value of one small document, or the JSONDecodeError that says what is wrong with it."""
    try:
        return _decode(without_half_characters(text) if "\\u" in text else text)
    except json.JSONDecodeError as error:
        return error


class _Reader:
    def __init__(self, chunks: Iterator[str], name: str, may_open: Callable[[Place], bool]) -> None:
        self._chunks, self._name, self._may_open = chunks, name, may_open
        self._text, self._at, self._first_line = "", 0, 1
        self._held_back, self._is_at_end = "", False
        self._decode = decoder().raw_decode

    def _line(self, at: int) -> int:
        return self._first_line + self._text.count("\n", 0, at)

    def _fill(self, size: int) -> None:
        """Have at least so many characters ahead, the first of which is no space, unless the file ends."""
        while True:
            self._at = _end_of(_SPACE, self._text, self._at)
            if self._is_at_end or len(self._text) - self._at >= size:
                return
            parts, count = [self._held_back], len(self._text) - self._at
            while count < size and not self._is_at_end:
                parts.append(next(self._chunks, ""))
                count, self._is_at_end = count + len(parts[-1]), not parts[-1]
            new = "".join(parts)
            # Escapes are mended only once they are whole.
            whole = new if self._is_at_end else new.rstrip("\\u0123456789abcdefABCDEF")
            whole = whole if "\\" in new[len(whole) :] and count < limits.MAX_RECORD_CHARACTERS else new
            self._first_line, self._held_back = self._line(self._at), new[len(whole) :]
            self._text, self._at = self._text[self._at :] + without_half_characters(whole), 0

    def runs(self, place: Place, closing: str) -> Iterator[Run]:
        """The values up to the `closing` bracket, which is empty for the file itself."""
        count, size, has_more = 0, limits.CHUNK_SIZE, False
        while True:
            self._fill(size)
            if not has_more and self._text[self._at : self._at + 1] == closing:
                self._at += len(closing)
                if closing and not count:
                    yield Run(place, range(0) if closing == "]" else [], [])
                return
            start = self._at
            names, values, has_more = self._whole_values(closing, len(place))
            if values:
                self._require_depth(start, self._at, len(place))
                yield Run(place, names or range(count, count + len(values)), values, self._at - start)
                count, size = count + len(values), limits.CHUNK_SIZE
            elif inner := self._open(place, closing, count):
                yield from self.runs(*inner)
                count, has_more = count + 1, self._after_opened(closing)
            elif len(self._text) - start > limits.MAX_RECORD_CHARACTERS:
                raise too_large(self._name, self._line(start))
            else:
                size, has_more = min(4 * (len(self._text) - start), limits.MAX_RECORD_CHARACTERS + 1), True

    def _whole_values(self, closing: str, depth: int) -> tuple[list[str], list[Any], bool]:
        """The names and values that are wholly in the buffer, and whether another value must follow."""
        text, at, decode, after_value = self._text, self._at, self._decode, _AFTER_VALUE.match
        # A value that ends near the end of the buffer may be a number that goes on.
        safe_end = len(text) + 1 if self._is_at_end else len(text) - _LONGEST_WORD
        last, is_object, name = at + limits.CHUNK_SIZE, closing == "}", ""
        names, values = list[str](), list[Any]()
        try:
            while at < last:
                if is_object:
                    name, at = self._member_name(at)
                value, at = decode(text, at)
                after: Any = after_value(text, at)
                if (end := after.end()) >= safe_end:
                    break
                is_last = not after[1] if closing else end == len(text)
                if after[1] and not closing:
                    raise json.JSONDecodeError("a comma follows the end of the document", text, at)
                if is_last and not text.startswith(closing, end):
                    raise json.JSONDecodeError("Expecting ',' delimiter", text, end)
                if is_object:
                    names.append(name)
                values.append(value)
                self._at = at = end
                if is_last:
                    return names, values, False
        except json.JSONDecodeError as error:
            is_in_text = error.msg.startswith("Unterminated")
            if self._is_at_end or not (is_in_text or error.pos >= safe_end):
                self._require_depth(self._at, error.pos, depth)
                raise broken(self._name, self._line(error.pos), cause_of(error)) from None
        except RecursionError:
            self._require_depth(self._at, len(text), depth)
            raise
        return names, values, bool(closing)

    def _member_name(self, at: int) -> tuple[str, int]:
        """The name, and where its value begins."""
        if not self._text.startswith('"', at):
            raise json.JSONDecodeError("Expecting property name enclosed in double quotes", self._text, at)
        name, at = self._decode(self._text, at)
        if not (colon := _COLON.match(self._text, at)):
            raise json.JSONDecodeError("Expecting ':' delimiter", self._text, _end_of(_SPACE, self._text, at))
        return name, colon.end()

    def _open(self, place: Place, closing: str, position: int) -> tuple[Place, str] | None:
        """Step into the next value, if it may be read in runs. Gives its place and its closing bracket."""
        try:
            key, at = self._member_name(self._at) if closing == "}" else (position, self._at)
        except json.JSONDecodeError:  # The name goes on past the buffer.
            return None
        bracket = {"[": "]", "{": "}"}.get(self._text[at : at + 1])
        if len(place) >= MAX_DEPTH and bracket:
            raise too_deep(self._name, self._line(at))
        if not (bracket and self._may_open((*place, key))):
            return None
        self._at = at + 1
        return (*place, key), bracket

    def _after_opened(self, closing: str) -> bool:
        """Whether another value must follow."""
        self._fill(1)
        if has_comma := bool(closing) and self._text.startswith(",", self._at):
            self._at += 1
        elif not self._text.startswith(closing, self._at):
            error = json.JSONDecodeError("Expecting ',' delimiter", self._text, self._at)
            raise broken(self._name, self._line(self._at), cause_of(error))
        return has_comma

    def _require_depth(self, start: int, end: int, depth: int) -> None:
        if depth + depth_of(self._text[start:end]) <= MAX_DEPTH:
            return
        for token in _STRING_OR_BRACKET.finditer(self._text, start, end):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if depth > MAX_DEPTH:
                raise too_deep(self._name, self._line(token.start()))


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    return match.end() if (match := pattern.match(text, at)) else at


def cause_of(error: json.JSONDecodeError) -> str:
    """Why some JSON is not valid, in words that follow its line."""
    if error.msg.startswith("Unterminated"):
        return "a text has no closing quote"
    if not (found := error.doc[error.pos : error.pos + 20].partition("\n")[0].strip()):
        return "the document ends before it is complete"
    return f"{_CAUSES.get(error.msg, error.msg[:1].lower() + error.msg[1:])} at {found!r}"


def json_runs(
    stream: IO[bytes], name: str, may_open: Callable[[Place], bool], encoding: str | None = None
) -> Iterator[Run]:
    """All of a file, in its order. `name` is for messages.

    A large array or object is given in runs of its own if `may_open` allows that for its place, and is then
    in no run as a value. Whether a value is large enough for that must make no difference to the caller.
    """
    start = stream.read(limits.CHUNK_SIZE)
    chunks = text_chunks(start, stream, name, encoding or json.detect_encoding(start))
    return _Reader(chunks, name, may_open).runs((), "")


def json_records(
    stream: IO[bytes], name: str, path: Sequence[Step], encoding: str | None = None
) -> Iterator[list[Any]]:
    """The values at a path in each document, in batches. `$.shop.orders[*]` is `("shop", "orders", None)`."""
    steps = (None, *path)

    def is_on_path(place: Place) -> bool:
        return all(step is None or step == key for step, key in zip(steps, place, strict=False))

    for run in json_runs(stream, name, lambda at: len(at) < len(steps) or not is_on_path(at), encoding):
        if is_on_path(run.place):
            step, *rest = steps[len(run.place) :]
            pairs = zip(run.keys, run.values, strict=True)
            values = run.values if step is None else [value for key, value in pairs if key == step]
            if records := values_at(values, rest):
                yield records


def values_at(values: list[Any], path: Iterable[Step]) -> list[Any]:
    """What a path leads to from each of the values."""
    for step in path:
        if step is None:
            containers = (each for each in values if isinstance(each, list | dict))
            values = list(chain.from_iterable(x.values() if isinstance(x, dict) else x for x in containers))
        elif isinstance(step, str):
            values = [each[step] for each in values if isinstance(each, dict) and step in each]
        else:
            values = [each[step] for each in values if isinstance(each, list) and step < len(each)]
    return values


def json_of(value: Any) -> str:
    """A value as JSON without spaces."""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list):
        return f"[{','.join(map(json_of, value))}]"
    if isinstance(value, dict):
        named = (("#text" if key == TEXT else key, each) for key, each in value.items())
        members = (f"{json_of(key)}:{json_of(each)}" for key, each in named if isinstance(key, str))
        return f"{{{','.join(members)}}}"
    text = _encode(value)
    # DuckDB, which spells the JSON of other sources, has capitals in its escapes.
    return _CODE_ESCAPE.sub(lambda match: "\\u" + match[1].upper() if match[1] else match[0], text)
