"""Pages and lookups on a server that many teams share, against the same server without accounts."""

import itertools
import json
import random
import shutil
import statistics
import time
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import psutil

import graphingest
from benchmarks import markdown, product
from benchmarks.bench import Bench
from benchmarks.cases import pages
from benchmarks.cases.lookups import CLIENTS, cpu_seconds
from benchmarks.errors import DisagreementError
from graphingest.records.access import ACCOUNTS_FILE, AccessFile, Group, TargetGrants

PASSWORD = "the same for all"
GRANTS_FOR_EACH = 10
TEAM_SIZE = 20
ASKING = 100  # So many accounts, all with different rights, make the lookups.
ROUNDS, SECONDS = 3, 5
MOST_LOSS = 0.1
LOOKUP = "SELECT ?p ?o {{ <" + pages.BASE + "/{}/Orders/{}> ?p ?o }}"
Headers = Mapping[str, str]


@dataclass(frozen=True)
class Member:
    headers: Headers
    datasets: Sequence[str]


def shared_server(bench: Bench, size: int) -> str:
    """`size` is the number both of datasets and of accounts."""
    folder = bench.scratch("teams")
    names = pages.ingest_many(folder / "workspace", max(2 * TEAM_SIZE, round(size * bench.shrink)))
    report = measure(folder / "workspace", names)
    shutil.rmtree(folder)
    return report


def measure(workspace: Path, names: Sequence[str]) -> str:
    members = _share(workspace, names)
    with product.served(workspace) as (address, _), closing(HTTPConnection(address)) as client:
        rows = [*_pages(client, members)]
    page_table = markdown.table(("Page", "First", "Median", "95th percentile", "Target"), rows)
    title = (
        f"{len(names):,} datasets, {len(members):,} accounts and {GRANTS_FOR_EACH * len(members):,} grants"
    )
    lookups = _lookups(workspace, names[0], members[:ASKING])
    return f"Pages with {title}, in milliseconds:\n\n{page_table}\n\nLookups with those:\n\n{lookups}"


def _basic(name: str) -> Headers:
    return {"Authorization": f"Basic {b64encode(f'{name}:{PASSWORD}'.encode()).decode()}"}


def _share(path: Path, names: Sequence[str]) -> list[Member]:
    """Nine grants in ten name an account, and the rest a group. Every group has the first dataset.

    The file is written once, since a hash and a write for each change would take minutes.
    """
    choose = random.Random(1).sample
    with graphingest.open(path) as workspace:
        workspace.store.sync()
        workspace.access.add_account("admin", PASSWORD, role="admin")
        identities = {name: workspace.identity(workspace.datasets[name]) for name in names}
    users = {f"user-{n:04}": choose(names[1:], GRANTS_FOR_EACH - 1) for n in range(len(names))}
    with AccessFile(path).editing() as listed:
        admin, granted = listed.credentials["admin"], dict(users)
        for name in users:
            listed.credentials[name] = replace(
                admin, credential=replace(admin.credential, name=name, role="member")
            )
        for start in range(0, len(users), TEAM_SIZE):
            team = Group(f"team-{start // TEAM_SIZE:02}", members=tuple(users)[start : start + TEAM_SIZE])
            listed.groups[team.name], granted[team.name] = (
                team,
                [names[0], *choose(names[1:], len(team.members) - 1)],
            )
        for name, targets in granted.items():
            for target in targets:
                listed.grants.setdefault(target, TargetGrants(identities[target], {})).roles[name] = "reader"
    return [Member(_basic(name), datasets) for name, datasets in users.items()]


def _pages(client: HTTPConnection, members: Sequence[Member]) -> Iterator[list[str]]:
    """Each request is another member's first, after one that only has the password checked."""
    turns = itertools.cycle(members)
    for page, (url, text) in pages.OF_MANY.items():
        times = []
        for member in itertools.islice(turns, pages.REQUESTS + 1):
            pages.timed(client, "/api/operations", "", member.headers, status=403)
            name = member.datasets[0]
            times.append(pages.timed(client, url.format(name), text.format(name), member.headers))
        yield pages.row(f"Member: {page}", times[0], times[1:])
    pages.timed(client, "/api/operations", "", admin := _basic("admin"))
    for page, url in {
        "Catalog": "/",
        "Accounts": "/access",
        "Groups": "/access/groups",
        "Grants": "/access/grants",
        "One account": "/access/names/user-0001",
        "Audit log": "/audit",
    }.items():
        times = [pages.timed(client, url, "Access", admin) for _ in range(pages.REQUESTS + 1)]
        yield pages.row(f"Admin: {page}", times[0], times[1:])


def _lookups(workspace: Path, dataset: str, members: Sequence[Member]) -> str:
    """The two servers take turns. That with accounts also enters each lookup in its audit log."""
    with graphingest.open(workspace) as opened:
        keys = opened.datasets[dataset].query("SELECT ?o { ?o a :Orders }").solutions()
        queries = [LOOKUP.format(dataset, row[0].value.rpartition("/")[2]) for row in keys]
    urls = [f"/datasets/{dataset}/sparql?{urlencode({'query': each})}" for each in queries]
    alone = workspace.with_name("without-accounts")
    shutil.copytree(workspace, alone, ignore=shutil.ignore_patterns(ACCOUNTS_FILE))
    with product.served(alone) as first, product.served(workspace) as second:
        with closing(HTTPConnection(second[0])) as client:
            for member in members:
                pages.timed(client, urls[0], "bindings", member.headers, accept="*/*")
        servers = {
            "Without accounts": (*first, [{}]),
            "Members": (*second, [each.headers for each in members]),
        }
        rounds = [{name: _load(*each, urls) for name, each in servers.items()} for _ in range(ROUNDS + 1)]
    (rate, cpu), (own_rate, own_cpu) = (
        map(statistics.median, zip(*(each[name] for each in rounds[1:]), strict=True)) for name in servers
    )
    verdict = markdown.verdict(f"loses under {MOST_LOSS:.0%}", own_rate > rate * (1 - MOST_LOSS))
    rows = [
        ["Without accounts", f"{rate:,.0f}", f"{cpu * 1000:.2f} ms", ""],
        [f"{len(members)} members", f"{own_rate:,.0f}", f"{own_cpu * 1000:.2f} ms", verdict],
    ]
    return markdown.table(("Server", "Each second", "Server's CPU for each", "Target"), rows)


def _load(
    address: str, server: psutil.Process, callers: Sequence[Headers], urls: Sequence[str]
) -> tuple[float, float]:
    """The lookups each second, and the server's CPU time for each."""

    def ask(_: int) -> int:
        with closing(HTTPConnection(address)) as client:
            count = 0
            while time.perf_counter() < start + SECONDS:
                client.request("GET", random.choice(urls), headers=random.choice(callers))
                body = (response := client.getresponse()).read()
                if response.status != 200 or not json.loads(body)["results"]["bindings"]:
                    raise DisagreementError(f"A lookup gave status {response.status} and {body[:200]!r}.")
                count += 1
        return count

    start, cpu = time.perf_counter(), cpu_seconds(server)
    with ThreadPoolExecutor(CLIENTS) as pool:
        count = sum(pool.map(ask, range(CLIENTS)))
    return count / (time.perf_counter() - start), (cpu_seconds(server) - cpu) / count
