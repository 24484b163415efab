"""An ingest on two Dask workers of one thread, against the same on one."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks import product
from benchmarks.bench import Bench
from benchmarks.errors import BenchmarkError, DisagreementError
from benchmarks.host import cores, script
from benchmarks.inputs import tpch
from benchmarks.process import Measurement, run
from benchmarks.report import Peer, Result
from tests.support.dask_cluster import dask_cluster


def two_workers(bench: Bench, scale: float) -> Result:
    """The source is Parquet files, so that no database competes for the cores."""
    if cores() < 2:
        raise BenchmarkError("Two workers need two cores.")
    scale, folder = max(scale * bench.shrink, tpch.LEAST_SCALE), bench.scratch("cluster")
    source = folder / "tpch"
    run([script("tpchgen-cli"), "parquet", "-s", f"{scale:g}", f"--output-dir={source}"])
    runs: dict[int, list[Measurement]] = {1: [], 2: []}
    graphs = set()
    for _ in range(bench.repeat):
        for workers, own in runs.items():
            own.append(_ingest(source, folder, workers))
            graphs.add(_summary(folder / "workspace"))
    rows = sum(pq.read_metadata(file).num_rows for file in source.iterdir())
    (triples, jobs), *others = graphs
    if others or sum(job_rows for _, job_rows, _ in jobs) != rows:
        raise DisagreementError(f"The files have {rows:,} rows, and the ingests gave {graphs}.")
    shutil.rmtree(folder)
    peer = Peer("One worker", runs[1], target=1.7)
    return Result(f"tpch-{scale:g}", triples, runs[2], (peer,), note="Memory is the coordinator's alone.")


def _ingest(source: Path, folder: Path, workers: int) -> Measurement:
    """Starting the cluster is not timed, but the workers' first imports are."""
    shutil.rmtree(logs := folder / "dask", ignore_errors=True)
    logs.mkdir()
    with dask_cluster(logs.absolute(), workers) as cluster:
        return product.ingest(source, folder / "workspace", "--defer-store", "--cluster", cluster.address)


def _summary(workspace: Path) -> tuple[int, tuple[tuple[str, int, int], ...]]:
    (path,) = workspace.glob("data/run-*/manifest.json")
    manifest = json.loads(path.read_text())
    return manifest["triples"], tuple((job["job"], job["rows"], job["triples"]) for job in manifest["jobs"])
