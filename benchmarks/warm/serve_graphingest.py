"""`serve_graphingest WORKSPACE NAME [graphmarts]`: graphingest's Python API, up to an Arrow table."""

import sys
from typing import Any

import graphingest
from benchmarks.warm.serving import serve


def main(workspace: str, name: str, kind: str = "datasets") -> None:
    graph = getattr(graphingest.open(workspace), kind)[name]

    def ask(text: str, **options: str) -> tuple[Any, Any]:
        result = graph.query(text, timeout=600, **options)
        return result, result.to_arrow()

    serve(ask, lambda held: {"rows": held[1].to_pylist(), "engine": held[0].explanation.engine})


if __name__ == "__main__":
    main(*sys.argv[1:])
