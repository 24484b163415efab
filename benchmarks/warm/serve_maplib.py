"""`serve_maplib DATABASE PLAN`: maplib's model in memory, up to a Polars frame."""

import sys

from maplib import IndexingOptions

from benchmarks.peers.run_maplib import build, plain_rows
from benchmarks.warm.serving import serve


def main(database: str, plan: str) -> None:
    # Building the model is not timed here, so it may as well have every index.
    model = build(database, plan, IndexingOptions(object_sort_all=True))
    serve(lambda text: model.query(text), lambda frame: {"rows": plain_rows(frame)})


if __name__ == "__main__":
    main(*sys.argv[1:])
