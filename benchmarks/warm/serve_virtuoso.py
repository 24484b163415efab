"""`serve_virtuoso PORT`: a client of a running Virtuoso, up to parsed rows."""

import sys

from benchmarks.peers.endpoint import Endpoint
from benchmarks.warm.serving import serve

if __name__ == "__main__":
    serve(Endpoint(int(sys.argv[1])).query, lambda rows: {"rows": rows})
