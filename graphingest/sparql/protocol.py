"""What a query's process and its parent send each other, beside the frames of bytes that carry a result."""

import pickle
import select
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from graphingest.options.reading import QueryEngine

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    from graphingest.errors import GraphingestError
    from graphingest.mapping.relations import BoundRule
    from graphingest.model.description import ClassDefinition
    from graphingest.policy.callers import Caller
    from graphingest.sparql.columnar.engine import Columnar, Output
    from graphingest.storage.files import DataStore

Form = Literal["select", "ask", "graph"]
# Subject, predicate, value and datatype, as `triples_sql` has them. A blank node has `_:` in front.
TextTriple = tuple[str, str, str, str]


@dataclass(frozen=True)
class GraphKey:
    """The graph `iri` as `caller` sees it. `number` is that of an edition, or of a blend's build.

    "axioms" are a model graph without its generated classes.
    """

    caller: "Caller"
    kind: Literal["edition", "model", "axioms", "catalog", "blend"]
    number: int
    iri: str


@dataclass(frozen=True)
class WorkspaceState:
    """A workspace as one `revision` of its records has it, for a caller's queries on one `edition` or on all.

    `graphs` are those that the caller can name. `generation` lacks those that are `behind`, or holds another
    state of them. None stands for an empty store. A member gets some graphs `trimmed`, which no store holds
    in that form, and which are therefore always behind.
    """

    caller: Hashable  # Workers share plans between the requests in which this is the same.
    revision: tuple[int, ...]
    edition: str | None
    data: "DataStore"
    generation: Path | None
    graphs: dict[str, GraphKey]
    behind: frozenset[str]
    prefixes: dict[str, str]
    memory_mb: int
    trimmed: frozenset[str] = frozenset()

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps([getattr(self, each.name) for each in fields(self)])

    def __reduce__(self) -> tuple[object, ...]:
        """Many requests have the same state, which each side then converts only once."""
        return _unpickled_state, (self._pickled,)


@lru_cache(16)
def _unpickled_state(pickled: bytes) -> WorkspaceState:
    return WorkspaceState(*pickle.loads(pickled))


@dataclass(frozen=True)
class Request:
    """A query and the graphs that it sees. With `named_graphs` None, it sees all as named graphs.

    `overlapping` are two default graphs that may share triples, which Oxigraph would count twice. If it
    `explains`, the worker sends an `Explanation` before each attempt. A query that is not SPARQL comes with
    the `work` that answers it.
    """

    query: str
    engine: QueryEngine
    state: WorkspaceState
    default_graphs: tuple[str, ...]
    named_graphs: tuple[str, ...] | None
    timeout: float
    overlapping: tuple[str, ...] = ()
    explains: bool = False
    work: "Callable[[Columnar, Request, Output], Answer | Failure] | None" = None

    def on_store(self, generation: Path) -> "Request":
        """The request for a store that has all its graphs."""
        return replace(self, state=replace(self.state, generation=generation, behind=self.state.trimmed))

    @cached_property
    def stored_graphs(self) -> tuple[list[str], list[str] | None]:
        """The default and the named graphs that Oxigraph may read, however it understands the query."""
        trimmed, named = self.state.trimmed, self.named_graphs
        return (
            [iri for iri in self.default_graphs if iri not in trimmed],
            None if named is None else [iri for iri in named if iri not in trimmed],
        )


@dataclass(frozen=True)
class GraphsRequest:
    """The worker asks for the `GraphContents` of these graphs, or only for their `classes`.

    It gets None if one has gone.
    """

    keys: tuple[GraphKey, ...]
    classes: bool = False


@dataclass(frozen=True)
class GraphContents:
    """The rules of a graph, or the triples of one that has no files, or the classes of its model by IRI."""

    rules: "list[BoundRule]" = field(default_factory=list)
    triples: list[TextTriple] = field(default_factory=list)
    classes: "dict[str, ClassDefinition]" = field(default_factory=dict)


@dataclass(frozen=True)
class Restart:
    """The frames so far are void."""


@dataclass(frozen=True)
class ResultColumn:
    """A variable of an Arrow result: its IRIs or lexical forms and, if it has several, their datatypes.

    Those are numbers into `datatypes`, which are those of `columnar.terms.Form`.
    """

    name: str
    datatypes: tuple[str, ...]


@dataclass(frozen=True)
class Explanation:
    """Which engine answered a query and why, with the SQL if it was the columnar one."""

    engine: Literal["oxigraph", "columnar"]
    reason: str
    sql: str | None = None


Explain = Callable[[Explanation], object]


@dataclass(frozen=True)
class Answer:
    """What the frames of a result are: an Arrow stream of `columns`, or else SPARQL TSV or N-Triples."""

    form: Form
    explanation: Explanation
    columns: tuple[ResultColumn, ...] | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class LastFrame:
    """The last frame of a result."""

    frame: bytes
    answer: Answer


@dataclass(frozen=True)
class Failure:
    """Why there is no answer. `graphs` are those that are behind. An `error` is ready for the user."""

    kind: Literal[
        "malformed", "unreadable", "failed", "untranslatable", "behind", "overlapping", "out of memory"
    ]
    message: str = ""
    graphs: frozenset[str] = frozenset()
    error: "GraphingestError | None" = None


def send(channel: "Connection", message: object) -> None:
    """The channel's own `send` sets up a pickler each time, which a lookup would notice."""
    channel.send_bytes(pickle.dumps(message))


def watch(channel: "Connection") -> Callable[[float], bool]:
    """Waits at most so many seconds for a message. The channel's own `poll` sets up a selector each time."""
    ready = select.poll()
    ready.register(channel, select.POLLIN)
    return lambda seconds: bool(ready.poll(seconds * 1000))
