"""One named graph in the user's own triple store, written in requests of a size that the store takes."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from multiprocessing.pool import ThreadPool
from urllib.parse import urlencode, urlsplit

from graphingest.progress import Progress
from graphingest.tasks.endpoints import EndpointError, EndpointRefusedError, TaskEndpoint

_REQUEST_SECONDS = 600
_POLL_SECONDS = 0.1
_RETRY_SECONDS = (1, 2, 4, 8, 16, 32)
_FIRST_LINES, _MOST_LINES = 1000, 5000
_MOST_BYTES = 10**6  # With its frame, a request stays under the 1 MiB that proxies often allow.
_CALM_REQUESTS = 20  # After a refusal, so many succeed before requests grow again.
_BUSY = (429, 502, 503)
_PERHAPS_TOO_LARGE = (400, 408, 413, 500, 504)  # Virtuoso's parser gives 400 when its stack is full.
_MALFORMED = (400, 422, 500)
_NO_UPDATE = b"graphingest sends this malformed update to see that it is refused"
_UPDATE = "application/sparql-update; charset=utf-8"
_FORM = "application/x-www-form-urlencoded"
_RESULTS = "application/sparql-results+json"


class RemoteGraph:
    """Every update here can be sent twice without harm, and so is repeated if it fails."""

    def __init__(self, store: TaskEndpoint, iri: str, progress: Progress) -> None:
        self.iri = iri
        self.name = store.name
        self._store = store
        self._progress = progress
        self._lines = _FIRST_LINES
        self._calm = _CALM_REQUESTS
        self._query_urls = _query_urls(store.url)

    def connect(self) -> None:
        """Learn how to sign in, and see that this is no login page that answers any POST with success."""
        # The first request has no password, which a store that asks for Digest must not get in the clear.
        for store in dict.fromkeys([self._store.without_password(), self._store]):
            try:
                self._post(store, _NO_UPDATE, _UPDATE)
            except EndpointRefusedError as refusal:
                if refusal.status == 401 and (signed := self._store.with_digest(refusal.challenges)):
                    self._store = signed
                    return
                if refusal.status == 400 or store is self._store:
                    return
        raise EndpointError(
            f"{self.name} accepts a malformed update, so it is no SPARQL Update endpoint.",
            "Check the address, which often ends in /update or /statements, and the credentials.",
        )

    def require_updates(self) -> None:
        """Raise the store's own refusal, unless it gets as far as parsing an update."""
        try:
            self._post(self._store, _NO_UPDATE, _UPDATE)
        except EndpointRefusedError as refusal:
            if refusal.status not in _MALFORMED:
                raise

    def drop(self) -> None:
        """Delete all its triples."""
        for _ in self._send("DROP SILENT GRAPH <GRAPH>%s", [b""]):
            pass

    def insert(self, lines: Iterable[bytes]) -> Iterator[int]:
        """Add triples. Gives the number in each request, once the store has taken it."""
        return self._send("INSERT DATA {\nGRAPH <GRAPH> {\n%s\n}\n}\n", lines)

    def delete(self, lines: Iterable[bytes]) -> Iterator[int]:
        """Remove triples."""
        return self._send("DELETE DATA {\nGRAPH <GRAPH> {\n%s\n}\n}\n", lines)

    def delete_about(self, subjects: Iterable[bytes]) -> Iterator[int]:
        """Remove all triples of some subjects, however the store has spelt their values."""
        triples = "GRAPH <GRAPH> { ?s ?p ?o }"
        return self._send(f"DELETE {{ {triples} }} WHERE {{ VALUES ?s {{\n%s\n}} {triples} }}", subjects)

    def _send(self, template: str, lines: Iterable[bytes]) -> Iterator[int]:
        before, after = (each.replace("<GRAPH>", f"<{self.iri}>").encode() for each in template.split("%s"))
        unread, waits = iter(lines), iter(_RETRY_SECONDS)
        waiting: list[bytes] = []
        while waiting := [
            *waiting,
            *islice(_within_bytes(unread, waiting), max(self._lines - len(waiting), 0)),
        ]:
            batch = _beginning(waiting, self._lines)
            try:
                self._post(self._store, before + b"\n".join(batch) + after, _UPDATE)
            except EndpointError as error:
                # A server that will not read so much may also just close the connection.
                status = error.status if isinstance(error, EndpointRefusedError) else None
                if can_halve := len(batch) > 1 and status in (None, *_PERHAPS_TOO_LARGE):
                    self._lines, self._calm = len(batch) // 2, 0
                if status in (None, *_BUSY) or (status in (408, 500, 504) and not can_halve):
                    self._wait(next(waits, None), error)
                elif not can_halve:
                    raise
                continue
            waiting, waits, self._calm = waiting[len(batch) :], iter(_RETRY_SECONDS), self._calm + 1
            if self._calm > _CALM_REQUESTS:
                self._lines = min(self._lines + self._lines // 4 + 1, _MOST_LINES)
            yield len(batch)

    def _wait(self, seconds: float | None, error: EndpointError) -> None:
        if seconds is None:
            raise error
        self._progress.note(f"{error.cause} Trying again in {seconds:g} s.")
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._progress.check()
            time.sleep(_POLL_SECONDS)

    def count(self) -> int | None:
        """How many triples it has, or None if the store does not tell."""
        query = urlencode({"query": f"SELECT (COUNT(*) AS ?n) {{ GRAPH <{self.iri}> {{ ?s ?p ?o }} }}"})
        for url in self._query_urls:
            with suppress(EndpointError, ValueError, LookupError, TypeError):
                answer = json.loads(self._post(self._store.at(url), query.encode(), _FORM, _RESULTS))
                # Some stores give no row for a graph that does not exist.
                count = sum(int(row["n"]["value"]) for row in answer["results"]["bindings"])
                self._query_urls = [url]
                return count
        return None

    def _post(self, store: TaskEndpoint, body: bytes, media_type: str, accept: str = "*/*") -> str:
        """Waits beside the request, so that a store that hangs cannot outlast a cancel or a timeout."""
        with ThreadPool(1) as pool:
            options = {"quote": True, "accept": accept}
            sent = pool.apply_async(store.post, (body, media_type, _REQUEST_SECONDS), options)
            while not sent.ready():
                self._progress.check()
                sent.wait(_POLL_SECONDS)
            return sent.get()


def _within_bytes(lines: Iterator[bytes], taken: list[bytes]) -> Iterator[bytes]:
    """Further lines, until there are enough to fill a request."""
    size = sum(map(len, taken))
    while size < _MOST_BYTES and (line := next(lines, None)) is not None:
        size += len(line)
        yield line


def _beginning(lines: list[bytes], most: int) -> list[bytes]:
    """The first lines within both limits. One that is longer goes alone."""
    size = 0
    for count, line in enumerate(lines[:most]):
        if (size := size + len(line) + 1) > _MOST_BYTES and count:
            return lines[:count]
    return lines[:most]


def _query_urls(update_url: str) -> list[str]:
    """Where stores answer queries: Oxigraph, Jena and Stardog beside their updates, and RDF4J above them."""
    url = urlsplit(update_url)
    parent, _, last = url.path.rstrip("/").rpartition("/")
    paths = {"update": [f"{parent}/query", f"{parent}/sparql"], "statements": [parent]}.get(last, [url.path])
    return [url._replace(path=path).geturl() for path in paths]
