"""A source of steady size that changes every day, and its daily loads.

`orders` is only ever loaded in increments, `customer` in full every day, and `stock` in full once a week.
"""

SCHEMA = """
    CREATE TABLE customer (id INTEGER PRIMARY KEY, name TEXT, credit INTEGER);
    CREATE TABLE stock (id INTEGER PRIMARY KEY, amount INTEGER, modified INTEGER);
    CREATE TABLE orders (
        id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customer, total INTEGER, note TEXT, modified INTEGER
    );
    CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {orders}) SELECT i FROM n;
    INSERT INTO customer SELECT i, hex(randomblob(8)), i FROM n WHERE i <= {orders} / 10;
    INSERT INTO stock SELECT i, i, -i FROM n WHERE i <= {orders} / 10;
    INSERT INTO orders SELECT i, i % ({orders} / 10) + 1, i % 997, hex(randomblob(16)), -i FROM n
"""
# Of the orders, 1% are inserted, 1% deleted and 1% updated.
DAY = """
    UPDATE customer SET credit = credit + 1 WHERE id % 10 = {day} % 10;
    UPDATE stock SET amount = amount + 1, modified = {day} WHERE id % 10 = {day} % 10;
    INSERT INTO orders SELECT id + {orders}, customer_id, total, hex(randomblob(16)), {day} FROM orders ORDER BY id LIMIT {orders} / 100;
    DELETE FROM orders WHERE id <= {day} * {orders} / 100;
    UPDATE orders SET total = total + 1, note = hex(randomblob(16)), modified = {day} WHERE id % 100 = {day} % 100
"""
REVENUE = "SELECT ?name (SUM(?total) AS ?sum) { ?o :Orders.total ?total ; :Orders.customer/:Customer.name ?name } GROUP BY ?name"
REVENUE_SQL = "SELECT name, sum(total) FROM orders JOIN customer ON customer.id = customer_id GROUP BY name"


class Days:
    def __init__(self, workspace, database, orders):
        self.database, self.orders, self.day = database, orders, 0
        database.run(SCHEMA.format(orders=orders))
        self.dataset = workspace.ingest(database.url, name="db").dataset
        for job in ("orders", "stock"):
            self.dataset.jobs.set(job, cursor="modified")

    def change(self):
        self.day += 1
        self.database.run(DAY.format(day=self.day, orders=self.orders))

    def publish(self):
        run = self.dataset.publish(load="incremental")
        return self.dataset.publish(jobs="stock") if self.day % 7 == 0 else run

    def revenue_is_right(self, engine):
        found = {(row["name"], row["sum"]) for row in self.dataset.query(REVENUE, engine=engine)}
        return found == set(map(tuple, self.database.rows(REVENUE_SQL)))
