"""An invented bus timetable in SQLite, for the mapping in transit.ttl."""

import random
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

MAPPING = Path(__file__).with_name("transit.ttl")

SCHEMA = """
CREATE TABLE stop (
    id INTEGER PRIMARY KEY, code VARCHAR(12) NOT NULL UNIQUE, name VARCHAR(80) NOT NULL,
    zone VARCHAR(12) NOT NULL, platform VARCHAR(4));
CREATE TABLE fare (
    id INTEGER PRIMARY KEY, zone VARCHAR(12) NOT NULL, ticket VARCHAR(20) NOT NULL, cents INTEGER NOT NULL);
CREATE TABLE route (id INTEGER PRIMARY KEY, code VARCHAR(12) NOT NULL UNIQUE, operator VARCHAR(40) NOT NULL);
CREATE TABLE duty (
    id INTEGER PRIMARY KEY, block VARCHAR(12) NOT NULL, day DATE NOT NULL, vehicle VARCHAR(12) NOT NULL);
CREATE TABLE trip (
    id INTEGER PRIMARY KEY, route_id INTEGER NOT NULL REFERENCES route, service VARCHAR(12) NOT NULL,
    headsign VARCHAR(80) NOT NULL, block VARCHAR(12));
CREATE TABLE stop_time (
    trip_id INTEGER NOT NULL REFERENCES trip, sequence INTEGER NOT NULL,
    stop_id INTEGER NOT NULL REFERENCES stop, arrival VARCHAR(8) NOT NULL, departure VARCHAR(8) NOT NULL,
    note VARCHAR(80), PRIMARY KEY (trip_id, sequence));
"""

ROUTES = 600
STOPS_PER_ROUTE = 25
TRIPS_PER_ROUTE = 100
TRIPS_PER_BLOCK = 10

# Text outside ASCII appears in literals only: in an IRI, Morph-KGC escapes it and R2RML does not.
PLACES = ["Mill", "Harbour", "Château", "Linden", "Mühlbach", "King's", "Orchard", "Fjärd", "Quarry", "Abbey"]
WAYS = ["Road", "Square", "Bridge", "Lane", "Gate", "Market", "Park", "Crossing"]
OPERATORS = ["Valley Lines", "Coast & Country", "City Transit", "North/South Coaches"]
SERVICES = ["weekday", "weekday", "weekday", "saturday", "sunday"]
TICKETS = {"single": 240, "day pass": 620, "week pass": 2400}
NOTES = ["Request stop", "Set down only", 'Shown as "Centre" on the bus']

Row = tuple[int | str | None, ...]


def build(path: Path, size: float) -> None:
    """Write the database. Size 1 gives 1.5 million stop times; a larger one has more routes and stops."""
    rng = random.Random(1)
    routes = range(max(4, round(ROUTES * size)))
    stops = range(len(routes) * 15)
    zones = [f"Z{n}" for n in range(len(routes) // 4)]
    trips = range(len(routes) * TRIPS_PER_ROUTE)
    names = [f"{rng.choice(PLACES)} {rng.choice(WAYS)} {n // 80 + 1}" for n in stops]
    paths = [rng.sample(stops, STOPS_PER_ROUTE) for _ in routes]
    fares = [(zone, ticket, cents) for zone in zones for ticket, cents in TICKETS.items()]
    tables: dict[str, Iterable[Row]] = {
        "stop": (
            (n, f"S{n * 7 + 1000}", names[n], rng.choice(zones), rng.choice([None, None, "A", "B"]))
            for n in stops
        ),
        "fare": ((n, *fare) for n, fare in enumerate(fares)),
        "route": ((n, f"R{n + 10}", rng.choice(OPERATORS)) for n in routes),
        "duty": _duties(rng, len(trips) // TRIPS_PER_BLOCK),
        "trip": (_trip(rng, n, names[_path(paths, n)[-1]]) for n in trips),
        "stop_time": (row for n in trips for row in _stop_times(rng, n, _path(paths, n))),
    }
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA)
        for table, rows in tables.items():
            width = len(db.execute(f"SELECT * FROM {table}").description)
            db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * width)})", rows)


def _path(paths: list[list[int]], trip: int) -> list[int]:
    outward = paths[trip // TRIPS_PER_ROUTE]
    return outward[::-1] if trip % 2 else outward


def _trip(rng: random.Random, trip: int, headsign: str) -> Row:
    block = f"B{trip // TRIPS_PER_BLOCK}" if rng.random() < 0.95 else None
    return trip, trip // TRIPS_PER_ROUTE, rng.choice(SERVICES), headsign, block


def _duties(rng: random.Random, blocks: int) -> Iterator[Row]:
    # A few vehicles share a block over two weeks, so joining trips to duties repeats each pair.
    for block in range(blocks):
        for day in range(14):
            yield block * 14 + day, f"B{block}", f"2025-03-{day + 3:02}", f"V{block + rng.randrange(3)}"


def _stop_times(rng: random.Random, trip: int, path: list[int]) -> Iterator[Row]:
    second = rng.randrange(5 * 60, 21 * 60) * 60
    for sequence, stop in enumerate(path, 1):
        wait = rng.choice([0, 0, 30, 60])
        note = rng.choice(NOTES) if rng.random() < 0.05 else None
        yield trip, sequence, stop, _clock(second), _clock(second + wait), note
        second += wait + rng.randrange(2, 9) * 30


def _clock(second: int) -> str:
    return f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"
