"""The pages for readers over HTTP, in a catalog of many datasets and on one large edition."""

import itertools
import random
import shutil
import sqlite3
import statistics
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import graphingest
from benchmarks import markdown, product
from benchmarks.bench import Bench
from benchmarks.errors import DisagreementError
from benchmarks.process import Measurement
from benchmarks.report import Result

REQUESTS = 40
TARGET_SECONDS = 0.1
BASE = "https://graphingest.example"
SHOP = Path(__file__).parents[2] / "sample_data" / "shop.sqlite"
# More than the server keeps the matches of.
WORDS = ("ironic", "pending", "packages", "deposits", "express")
TABS = ("", "Model", "Instances", "Editions", "History", "Lineage", "Downloads")
# A page's address, and a text that it must have.
Request = tuple[str, str]
# The pages of a catalog with many datasets. A dataset's name goes in place of {}.
OF_MANY: dict[str, Request] = {
    "Catalog": ("/?order=size", " results<"),
    "Search that finds all": ("/?q=credit+limit", "Customer.creditLimit"),
    "Search that finds one": ("/?q={}", "1 result<"),
    **{tab or "Overview": (f"/datasets/{{}}/{tab.lower()}".rstrip("/"), "{}") for tab in TABS},
    "Entity": (f"/resource?iri={BASE}/{{}}/Customer/1", "Café Lanterne Bleue"),
    "Query": ("/query?on={}&of=Customer", "24 rows"),
}


def ingest_many(path: Path, count: int) -> list[str]:
    names = [f"shop-{n:04}" for n in range(count)]
    with graphingest.open(path) as workspace:
        for name in names:
            workspace.ingest(SHOP, dataset=name, tables=["customer", "orders"])
    return names


def many_datasets(bench: Bench, datasets: int) -> Result:
    """Each request is for another dataset than those before, so little is answered from what is kept."""
    folder = bench.scratch("pages")
    names = ingest_many(folder / "workspace", max(2, round(datasets * bench.shrink)))
    turns = itertools.cycle(random.sample(names, len(names)))

    def each(url: str, text: str) -> Iterator[Request]:
        return ((url.format(name), text.format(name)) for name in turns)

    requests = OF_MANY | {"Catalog": (OF_MANY["Catalog"][0], f"{len(names):,} results")}
    return _result(f"{len(names):,} datasets", folder, {page: each(*own) for page, own in requests.items()})


def large_edition(bench: Bench, scale: float) -> Result:
    """Profile and validation come last, since they are timed while their work runs beside them."""
    folder, database = bench.scratch("pages-tpch"), bench.tpch(scale)
    product.ingest(database, folder / "workspace", *product.WITH_STORE)
    with closing(sqlite3.connect(database)) as db:
        clerks = db.execute("SELECT o_orderkey, o_clerk FROM orders").fetchall()
        (lines,) = db.execute("SELECT count(*) FROM lineitem").fetchone()
    home, turns = f"/datasets/{product.DATASET}", range(REQUESTS + 1)
    entity, listing = f"/resource?iri={BASE}/{product.DATASET}", f"{home}/instances?of=Lineitem"
    pages: dict[str, Iterable[Request]] = {
        **{
            tab or "Overview": itertools.repeat((f"{home}/{tab.lower()}".rstrip("/"), "tpch")) for tab in TABS
        },
        "Any page of Lineitem": (
            (f"{listing}&page={random.randint(1, lines // 25)}", "Lineitem/") for _ in turns
        ),
        "Lineitem by price": ((f"{listing}&order=lExtendedprice&page={n + 1}", "Lineitem/") for n in turns),
        "Lineitem by a new word": ((f"{listing}&q={word}", word) for word in itertools.cycle(WORDS)),
        "Lineitem by a word that none has": ((f"{listing}&q=zinnia{n}", "No instance is") for n in turns),
        "Pages of a search": ((f"{listing}&q=furious&page={n % 4 + 1}", "furious") for n in turns),
        "An order": (
            (f"{entity}/Orders/{key}", clerk) for key, clerk in random.choices(clerks, k=len(turns))
        ),
        "A supplier, with many links": ((f"{entity}/Supplier/{n % 10 + 1}", "Show all") for n in turns),
        "Query editor": itertools.repeat((f"/query?on={product.DATASET}", "SELECT")),
        "Profile": itertools.repeat((f"{home}/profile", "Profil")),
        "Validation": itertools.repeat((f"{home}/validation", "Validation")),
    }
    return _result(database.stem, folder, pages)


def _result(input: str, folder: Path, pages: dict[str, Iterable[Request]]) -> Result:
    with (
        product.served(folder / "workspace") as (address, server),
        closing(HTTPConnection(address)) as client,
    ):
        times = {
            name: [timed(client, *each) for each in itertools.islice(requests, REQUESTS + 1)]
            for name, requests in pages.items()
        }
        memory = sum(each.memory_info().rss for each in (server, *server.children()))
    shutil.rmtree(folder)
    rows = [row(name, first, rest) for name, (first, *rest) in times.items()]
    table = markdown.table(("Page", "First", "Median", "95th percentile", "Target"), rows)
    overall = Measurement(_percentile([each for own in times.values() for each in own]), memory)
    details = f"Pages with {input}, in milliseconds:\n\n{table}"
    note = f"The time for {input} is the 95th percentile of all its pages."
    return Result(input, None, [overall], time_limit=TARGET_SECONDS, note=note, details=details)


def timed(
    client: HTTPConnection,
    url: str,
    text: str,
    headers: Mapping[str, str] | None = None,
    *,
    status: int = 200,
    accept: str = "text/html",
) -> float:
    start = time.perf_counter()
    client.request("GET", url, headers={"Accept": accept, **(headers or {})})
    response = client.getresponse()
    body, seconds = response.read().decode(), time.perf_counter() - start
    if response.status != status or text not in body:
        raise DisagreementError(f'{url} gave status {response.status}, and should have "{text}".')
    return seconds


def _percentile(times: list[float]) -> float:
    return statistics.quantiles(times, n=20, method="inclusive")[-1]


def row(name: str, first: float, rest: list[float]) -> list[str]:
    figures = map(markdown.milliseconds, (first, statistics.median(rest), _percentile(rest)))
    return [name, *figures, markdown.verdict("under 100 ms", _percentile(rest) < TARGET_SECONDS)]
