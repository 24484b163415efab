"""What the readers of CSV, workbooks and JSON Lines have in common: they give cells as text."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa

from graphingest.sources.files.formats import Layout
from graphingest.sources.opened import RejectedRow

# In the tables that readers give, an empty cell is "", and null stands for this word without quotes.
NULL_WORD = "NULL"
Sink = Callable[[pa.Table], None]


@dataclass
class Parsed:
    """What a reader tells beside the cells. `unnamed` columns count only if they have values.

    `hints` has, by column, counts of what the format itself says about the values. `omissions` tell of cells
    that give no value, in words that follow "is read".
    """

    layout: Layout
    columns: list[str]
    unnamed: list[str] = field(default_factory=list)
    rejected: list[RejectedRow] = field(default_factory=list)
    hints: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    omissions: tuple[str, ...] = ()
