"""`serve_oxigraph STORE`: pyoxigraph alone, up to a list of solutions."""

import sys
from typing import Any

from pyoxigraph import QueryBoolean, QuerySolution, QuerySolutions, Store, Variable

from benchmarks.peers.run_oxigraph import GRAPH
from benchmarks.warm.serving import serve

Held = bool | tuple[list[Variable], list[QuerySolution]]


def describe(held: Held) -> dict[str, Any]:
    if isinstance(held, bool):
        return {"rows": [{"boolean": held}]}
    variables, solutions = held
    return {"rows": [{v.value: None if s[v] is None else s[v].value for v in variables} for s in solutions]}


def main(path: str) -> None:
    store = Store.read_only(path)

    def ask(text: str) -> Held:
        result = store.query(text, default_graph=GRAPH)
        if isinstance(result, QueryBoolean):
            return bool(result)
        assert isinstance(result, QuerySolutions)
        return result.variables, list(result)

    serve(ask, describe)


if __name__ == "__main__":
    main(*sys.argv[1:])
