"""Sends N-Triples to Oxigraph from several threads, in batches that bound the memory."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from pyoxigraph import NamedNode, RdfFormat, Store

from graphingest.graphs.delta import Triples
from graphingest.mapping.statements import Chunk, stream_lines
from graphingest.progress import Advance
from graphingest.storage.engine import THREADS, Engine

# The bulk loader needs about 1.2 kB for each triple in flight. Larger batches leave less to compact.
_LINES_IN_FLIGHT = 500_000
_BYTES_IN_FLIGHT = 128 << 20
# Below this, a transaction is as fast and leaves fewer files.
BULK_LINES = 20_000
_DELETE_LINES = 5_000


def insert(store: Store, graph: NamedNode, triples: Triples, engine: Engine, advance: Advance) -> None:
    """Add triples to a graph. They are valid by construction, so the parser need not check them."""
    load = store.bulk_load if triples.count >= BULK_LINES else store.load
    # Equal batches, the same number for each thread, so that the threads finish together.
    batches = THREADS * math.ceil(triples.count / _LINES_IN_FLIGHT) or 1
    _in_batches(
        lambda lines: load(lines, RdfFormat.N_TRIPLES, to_graph=graph, lenient=True),
        _gather(stream_lines(triples.parts, engine), max(triples.count // batches, BULK_LINES)),
        advance,
    )


def delete(store: Store, graph: NamedNode, triples: Triples, engine: Engine, advance: Advance) -> None:
    """Remove triples from a graph."""
    _in_batches(
        lambda lines: store.update(f"DELETE DATA {{ GRAPH {graph} {{\n{lines.decode()}}} }}"),
        _gather(stream_lines(triples.parts, engine), _DELETE_LINES),
        advance,
    )


def _gather(chunks: Iterable[Chunk], size: int) -> Iterator[tuple[bytes, int]]:
    """Batches of `size` lines on average, each with its exact number."""
    pending: list[Chunk] = []
    owed, held = size, 0
    for chunk in chunks:
        pending.append(chunk)
        owed -= chunk.lines
        held += chunk.data.size
        if owed <= 0 or held >= _BYTES_IN_FLIGHT // THREADS:
            yield _drain(pending)
            owed, held = min(owed, 0) + size, 0
    if pending:
        yield _drain(pending)


def _drain(chunks: list[Chunk]) -> tuple[bytes, int]:
    batch = b"".join(chunk.data for chunk in chunks), sum(chunk.lines for chunk in chunks)
    chunks.clear()
    return batch


def _in_batches(
    send: Callable[[bytes], None], batches: Iterable[tuple[bytes, int]], advance: Advance
) -> None:
    def work(lines: bytes, count: int) -> None:
        send(lines)
        advance(count)

    with ThreadPoolExecutor(THREADS) as pool:
        running: deque[Future[None]] = deque()
        for batch in batches:
            running.append(pool.submit(work, *batch))
            if len(running) > THREADS:
                running.popleft().result()
        for future in running:
            future.result()
