"""A JSON or XML document to N-Triples by an RML mapping, beside Morph-KGC with the same one."""

import shutil

from benchmarks import digest, product
from benchmarks.bench import Bench
from benchmarks.inputs import orders
from benchmarks.peers import morph
from benchmarks.report import Peer, Result


def convert(bench: Bench, format: str, megabytes: float) -> Result:
    build = {"json": orders.build_json, "xml": orders.build_xml}[format]
    document, folder = bench.input("orders", megabytes * bench.shrink, build, format), bench.scratch("rml")
    mapping = orders.mapping(document, folder / "mapping.ttl")
    ours, morphs = [], []
    for _ in range(bench.repeat):
        ours.append(product.convert(document, folder / "graphingest.nt", mapping))
        morphs.append(morph.convert(bench.python(), document, mapping, folder / "morph.nt"))
    written = digest.of(folder / "graphingest.nt", digest.EXACT)
    digest.require_equal(written, digest.of(folder / "morph.nt", digest.EXACT), morph.NAME)
    shutil.rmtree(folder)
    return Result(document.name, written.triples, ours, (Peer(morph.NAME, morphs, target=5),))
