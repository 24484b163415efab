"""Lists that know how they are shown."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import ParamSpec, TypeVar

from graphingest.display.blocks import Report

Item = TypeVar("Item")
Parameters = ParamSpec("Parameters")


class Listed(list[Item]):
    """A list like any other, with the function that makes a `report` of it."""

    report: Callable[[Sequence[Item]], Report]


def listed(
    report: Callable[[Sequence[Item]], Report],
) -> Callable[[Callable[Parameters, list[Item]]], Callable[Parameters, list[Item]]]:
    """Have a function's list shown by `report`."""

    def decorate(function: Callable[Parameters, list[Item]]) -> Callable[Parameters, list[Item]]:
        @wraps(function)
        def listing(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> list[Item]:
            items = Listed(function(*arguments, **keywords))
            items.report = report
            return items

        return listing

    return decorate
