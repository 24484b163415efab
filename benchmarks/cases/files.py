"""Cases that end in an N-Triples file.

Within each repetition the tools take turns, so that a busy moment does not fall on one of them alone.
"""

import shutil

from benchmarks import digest, product
from benchmarks.bench import Bench
from benchmarks.errors import DisagreementError
from benchmarks.inputs import tpch, transit
from benchmarks.peers import morph, ottr
from benchmarks.report import Peer, Result


def convert(bench: Bench, scale: float) -> Result:
    database, folder = bench.tpch(scale), bench.scratch("convert")
    mapping = product.export_mapping(database, folder / "mapping.ttl")
    ours, morphs, maplibs = [], [], []
    for _ in range(bench.repeat):
        ours.append(product.convert(database, folder / "graphingest.nt"))
        morphs.append(morph.convert(bench.python(), database, mapping, folder / "morph.nt"))
        maplibs.append(ottr.convert(bench.python(), database, mapping, folder / "maplib.nt"))
    written = digest.of(folder / "graphingest.nt", digest.BY_VALUE)
    digest.require_equal(written, digest.of(folder / "morph.nt", digest.BY_VALUE), morph.NAME)
    digest.require_equal(written, digest.of(folder / "maplib.nt", digest.BY_VALUE_FROM_MAPLIB), ottr.NAME)
    shutil.rmtree(folder)
    peers = Peer(morph.NAME, morphs, target=6), Peer(ottr.NAME, maplibs, target=3)
    return Result(database.stem, written.triples, ours, peers)


def convert_csv(bench: Bench, scale: float) -> Result:
    file, folder = bench.lineitem_csv(scale), bench.scratch("csv")
    mapping = morph.for_csv(product.export_mapping(file, folder / "mapping.ttl"), file)
    ours, morphs = [], []
    for _ in range(bench.repeat):
        ours.append(product.convert(file, folder / "graphingest.nt"))
        written = digest.of(folder / "graphingest.nt", digest.BY_VALUE)
        (folder / "graphingest.nt").unlink()  # The two outputs together would take 50 GB.
        morphs.append(morph.convert(bench.python(), file, mapping, folder / "morph.nt"))
        digest.require_equal(written, digest.of(folder / "morph.nt", digest.BY_VALUE), morph.NAME)
        (folder / "morph.nt").unlink()
    shutil.rmtree(folder)
    return Result(file.name, written.triples, ours, (Peer(morph.NAME, morphs, target=5),))


def convert_alone(bench: Bench, scale: float) -> Result:
    database, folder = bench.tpch(scale), bench.scratch("memory-convert")
    ours = [product.convert(database, folder / "graphingest.nt") for _ in range(bench.repeat)]
    triples = digest.of(folder / "graphingest.nt", digest.EXACT).triples
    if triples != (expected := tpch.expected_triples(database)):
        raise DisagreementError(f"graphingest wrote {triples:,} triples, but the rows give {expected:,}.")
    shutil.rmtree(folder)
    return Result(database.stem, triples, ours)


def mapping(bench: Bench, size: float) -> Result:
    database, folder = bench.transit(size), bench.scratch("mapping")
    ours, morphs = [], []
    for _ in range(bench.repeat):
        ours.append(product.convert(database, folder / "graphingest.nt", transit.MAPPING))
        morphs.append(morph.convert(bench.python(), database, transit.MAPPING, folder / "morph.nt"))
    written = digest.of(folder / "graphingest.nt", digest.EXACT)
    digest.require_equal(written, digest.of(folder / "morph.nt", digest.EXACT), morph.NAME)
    shutil.rmtree(folder)
    return Result(database.stem, written.triples, ours, (Peer(morph.NAME, morphs, target=5),))


def mapping_alone(bench: Bench, size: float) -> Result:
    database, folder = bench.transit(size), bench.scratch("memory-mapping")
    output = folder / "graphingest.nt"
    ours = [product.convert(database, output, transit.MAPPING) for _ in range(bench.repeat)]
    triples, different = digest.count_distinct(output)
    if not triples or triples != different:
        raise DisagreementError(f"graphingest wrote {triples:,} triples, of which {different:,} differ.")
    shutil.rmtree(folder)
    return Result(database.stem, triples, ours)
