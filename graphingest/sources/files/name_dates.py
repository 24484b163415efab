"""The dates in the names of files, as far as they tell which file is the newest."""

import re
from datetime import date

_YEAR, _MARK = r"(?P<year>(?:19|20)\d\d)", r"[-_./ ]"
_CLOCK = r"(?:[-_T ]?(?P<clock>(?:[01]\d|2[0-3])(?:[-_.:]?[0-5]\d){1,2}))?"


def _part(name: str) -> str:
    """A day or month has two digits, unless marks set it apart."""
    return rf"(?P<{name}>\d\d|(?<!\d)\d(?!\d))"


_DAY, _MONTH = _part("day"), _part("month")
_READINGS = [
    re.compile(rf"(?<!\d){pattern}(?!\d)")
    for pattern in (
        *(
            f"{_MARK}?".join(order) + _CLOCK
            for order in ((_YEAR, _MONTH, _DAY), (_DAY, _MONTH, _YEAR), (_MONTH, _DAY, _YEAR))
        ),
        rf"{_YEAR}{_MARK}?{_MONTH}(?!{_MARK}\d)",
        rf"{_YEAR}{_MARK}?[QqWw](?P<period>\d\d?)",
        rf"(?<!\d{_MARK}){_YEAR}(?!{_MARK}?[QqWw]?\d)",
    )
]


def newest_names(names: list[str]) -> list[str]:
    """The names that may be the newest: all of them, unless they have valid dates of one kind."""
    found = {name for reading in _READINGS for name in _newest(names, reading)}
    return [name for name in names if name in found] or names


def _newest(names: list[str], reading: re.Pattern[str]) -> list[str]:
    dates, clocks, prefixes = {}, {}, set()
    for name in names:
        if not (match := reading.search(name)):
            return []
        parts = match.groupdict()
        try:
            day = date(*(int(parts.get(each, 1)) for each in ("year", "month", "day")))
        except ValueError:
            return []
        dates[name] = day, int(parts.get("period", 0))
        clocks[name] = re.sub(r"\D", "", parts.get("clock") or "")
        prefixes.add(name[: match.start()].casefold())
    if len(prefixes) > 1:
        return []
    last = max(dates.values())
    tied = {name: clocks[name] for name in names if dates[name] == last}
    latest = max(tied.values())
    return [name for name, clock in tied.items() if clock == latest or not all(tied.values())]
