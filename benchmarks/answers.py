"""Checks a workspace's graph store by asking it questions."""

from collections import Counter
from decimal import Decimal
from pathlib import Path

from benchmarks import product
from benchmarks.errors import DisagreementError
from benchmarks.peers import oxigraph
from benchmarks.rows import NUMBER, from_csv

FOLDER = Path(__file__).with_name("queries")
QUERIES = ("triples", "classes", "count", "point", "q1", "q3", "q5")

Row = tuple[tuple[str, Decimal | str], ...]


def require_equal(workspace: Path, store: Path, queries: tuple[str, ...]) -> int:
    """Compare the answers with those of the peer's store, and return the number of triples."""
    triples = 0
    for name in queries:
        file = FOLDER / f"{name}.rq"
        ours, theirs = _rows(product.query(workspace, file)), _rows(oxigraph.query(store, file))
        if ours != theirs:
            raise DisagreementError(
                f"The answers to {file.name} differ.\n"
                f"  Only graphingest: {list(ours - theirs)[:3]}\n"
                f"  Only {oxigraph.NAME}: {list(theirs - ours)[:3]}"
            )
        if not ours:
            raise DisagreementError(f"{file.name} has no answer on either side, so it proves nothing.")
        if name == "triples":
            triples = _count(ours)
    return triples


def require_complete(workspace: Path, expected: int) -> int:
    """With no peer to ask, compare the number of triples with what the rows must give, and return it."""
    triples = _count(_rows(product.query(workspace, FOLDER / "triples.rq")))
    if triples != expected:
        raise DisagreementError(f"The graph has {triples:,} triples, but the rows give {expected:,}.")
    return triples


def _rows(answer: str) -> Counter[Row]:
    """Rows and columns in any order, and numbers by their exact value."""
    return Counter(
        tuple((name, Decimal(cell) if NUMBER.fullmatch(cell) else cell) for name, cell in sorted(row.items()))
        for row in from_csv(answer)
    )


def _count(rows: Counter[Row]) -> int:
    [[(_, count)]] = rows
    return int(count)
