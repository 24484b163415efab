"""A database that keeps changing, and the triples that it must give, worked out without graphingest."""

from collections import Counter

from tests.support.graphs import BASE, XSD

_TABLES = """
    CREATE TABLE customer (id INTEGER PRIMARY KEY, name TEXT, modified INTEGER);
    CREATE TABLE sale (id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customer, total INTEGER, modified INTEGER)
"""
_CUSTOMERS, _SALES = 10, 60
_TYPE = "<http://www.w3.org/1999/02/22-rdf-syntax-ns#type>"
_LABEL = "<http://www.w3.org/2000/01/rdf-schema#label>"
MART_STEPS = (
    "DELETE WHERE { ?customer db:Customer.name ?name }",
    "CONSTRUCT { ?c <urn:spent> ?sum } { SELECT ?c (SUM(?total) AS ?sum) { ?s db:Sale.customer ?c ; db:Sale.total ?total } GROUP BY ?c }",
)


class Source:
    """Each change touches both tables, so that a mix of two states is neither."""

    def __init__(self, database, random):
        self.database, self._random, self._step = database, random, 0
        self._columns = {
            "customer": ["id", "name", "modified"],
            "sale": ["id", "customer_id", "total", "modified"],
        }
        customers = ", ".join(f"({n}, 'first name {n}', {-n})" for n in range(_CUSTOMERS))
        sales = ", ".join(f"({n}, {n % _CUSTOMERS}, {random.randrange(10**6)}, {-n})" for n in range(_SALES))
        database.run(f"{_TABLES}; INSERT INTO customer VALUES {customers}; INSERT INTO sale VALUES {sales}")

    def change_rows(self):
        step = self._step = self._step + 1
        pick, every = self._random.randrange, self._random.choice([1, 20, 20, 20])
        self.database.run(f"""
            UPDATE customer SET name = 'name {step}', modified = {step} WHERE id = {pick(_CUSTOMERS)};
            UPDATE sale SET total = total + 1, modified = {step} WHERE id % {every} = {pick(every)};
            DELETE FROM sale WHERE id = {step - 1};
            INSERT INTO sale (id, customer_id, total, modified) VALUES ({_SALES + step - 1}, {pick(_CUSTOMERS)}, {pick(10**6)}, {step})
        """)

    def change_schema(self):
        """Add a column or drop one that was added, and change some rows."""
        self.change_rows()
        table = self._random.choice(sorted(self._columns))
        if (columns := self._columns[table])[-1].startswith("extra"):
            self.database.run(f"ALTER TABLE {table} DROP COLUMN {columns.pop()}")
        else:
            columns.append(name := f"extra{self._random.randrange(3)}")
            self.database.run(
                f"ALTER TABLE {table} ADD {name} INTEGER; UPDATE {table} SET {name} = id + {self._step}"
            )

    def triples(self):
        """The lines of N-Triples of an edition that is loaded now."""
        return sorted(
            line for table in self._columns for row in self._rows(table) for line in _lines(table, row)
        )

    def blended(self):
        """The lines that `MART_STEPS` make of that edition."""
        spent = Counter()
        for row in self._rows("sale"):
            spent[row["customer_id"]] += row["total"]
        sums = (f"<{BASE}db/Customer/{key}> <urn:spent> {_literal(total)} ." for key, total in spent.items())
        return sorted(
            [
                *(line for line in self.triples() if "#Customer.name>" not in line and _LABEL not in line),
                *sums,
            ]
        )

    def _rows(self, table):
        columns = self._columns[table]
        rows = self.database.rows(f"SELECT {', '.join(columns)} FROM {table}")
        return [dict(zip(columns, row, strict=True)) for row in rows]


def _lines(table, row):
    subject, term = f"<{BASE}db/{table.title()}/{row['id']}>", f"{BASE}db/model#{table.title()}"
    yield f"{subject} {_TYPE} <{term}> ."
    for column, value in row.items():
        if value is not None:
            yield f"{subject} <{term}.{column.replace('_id', 'Id')}> {_literal(value)} ."
    if "name" in row:
        yield f"{subject} {_LABEL} {_literal(row['name'])} ."
    if "customer_id" in row:
        yield f"{subject} <{term}.customer> <{BASE}db/Customer/{row['customer_id']}> ."


def _literal(value):
    return f'"{value}"' if isinstance(value, str) else f'"{value}"^^<{XSD}integer>'
