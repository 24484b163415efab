"""Types for fields that a form gives as lines of text, and JSON as a list or an object."""

from typing import Annotated

from pydantic import BeforeValidator, Field


def _as_lines(given: object) -> object:
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list) or not all(isinstance(each, str) for each in texts):
        return given
    return [line.strip() for text in texts for line in text.splitlines() if line.strip()]


def _as_pairs(given: object) -> object:
    if not isinstance(given, str):
        return given
    pairs = [line.partition("=") for line in given.splitlines() if line.strip()]
    if not all(left.strip() and right.strip() for left, _, right in pairs):
        raise ValueError("each line needs two sides with = between them")
    return {left.strip(): right.strip() for left, _, right in pairs}


Lines = Annotated[list[str] | None, BeforeValidator(_as_lines)]
Pairs = Annotated[dict[str, str] | None, BeforeValidator(_as_pairs)]
Name = Annotated[str, Field(min_length=1, max_length=60)]
