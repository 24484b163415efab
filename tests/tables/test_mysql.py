"""The SQL port, with MySQL's own kinds of client."""

import shutil
import socket
import subprocess
from contextlib import closing, contextmanager
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pymysql
import pytest
import sqlalchemy as sa
import sqlglot
import trustme

from graphingest.errors import QueryError
from graphingest.web.mysql.dialect import PortDialect, translated
from tests.support.web import live_server

PASSWORD = "a password of more than twenty bytes, é"


@contextmanager
def sql_port(workspace, **settings):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with live_server(workspace, sql_port=port, **settings):
        yield port


def connect(port, user="analyst", password=PASSWORD, **options):
    return closing(pymysql.connect(host="127.0.0.1", port=port, user=user, password=password, **options))


def fetch(connection, sql, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters or None)
        return cursor.fetchall()


def test_sqlalchemy_reflects_tables_and_keys_and_queries_them(workspace, shop):
    with sql_port(workspace) as port:
        engine = sa.create_engine(f"mysql+pymysql://me@127.0.0.1:{port}/shop", poolclass=sa.StaticPool)
        (metadata := sa.MetaData()).reflect(engine)
        assert metadata.tables.keys() == {each.name for each in shop.tables}
        assert sa.inspect(engine).get_schema_names() == ["shop"]
        assert not sa.inspect(engine).has_table("Nothing")
        orders, customers = metadata.tables["Orders"], metadata.tables["Customer"]
        assert [each.name for each in orders.primary_key] == ["iri"]
        assert customers.c.creditLimit.type.scale == 2
        chosen = sa.select(customers.c.creditLimit, orders.c.orderedOn, orders.c.shippedAt)
        with engine.connect() as connection:
            found = connection.execute(
                chosen.select_from(orders.join(customers)).where(orders.c.id == 1001)
            ).one()
            links = connection.exec_driver_sql(
                "SELECT k.COLUMN_NAME FROM information_schema.KEY_COLUMN_USAGE k "
                "WHERE TABLE_SCHEMA = DATABASE() AND REFERENCED_TABLE_NAME = 'Customer'"
            ).all()
        engine.dispose()
    assert isinstance(found[0], Decimal) and found[1:] == (date(2025, 1, 6), datetime(2025, 1, 7, 11, 23))
    assert links == [("customer",)]


def computed(sql):
    return duckdb.sql(translated("{}", sqlglot.parse_one(sql, PortDialect))).fetchall()


def test_functions_give_what_they_give_in_mysql():
    expected = {
        "WEEKDAY(d)": 6,
        "WEEK(d)": 1,
        "WEEK(d, 3)": 53,
        "YEARWEEK(d)": 202101,
        "YEARWEEK(d - INTERVAL 1 DAY)": 202052,
        "DAY(ADDDATE(d, 3))": 6,
        "MAKEDATE(YEAR(d), 32)": date(2021, 2, 1),
        "UNIX_TIMESTAMP(d)": 1609632000,
        "TO_DAYS(d)": 738158,
        "HOUR(TIME(TIMESTAMP '2021-01-03 10:20:30'))": 10,
        "LENGTH(s)": 5,
        "SUBSTRING_INDEX(s, '_', 1)": "a",
        "SUBSTRING_INDEX(s, '_', -1)": "bé",
        r"s LIKE 'a\_b%' AND 'axb' NOT LIKE 'a\_b%'": True,
        "5.5 DIV 2": 2,
        "-7 DIV 2": -3,
        "7 DIV 0": None,
        "~5": 2**64 - 6,
        "'1.6' = 2": False,
        "CAST('abcdef' AS CHAR(2))": "ab",
        "CAST(12.345 AS DECIMAL)": 12,
        "CAST('12.7' AS SIGNED)": 12,
        "CAST('2021-01-03 10:20:30.6' AS DATETIME)": datetime(2021, 1, 3, 10, 20, 30),
        "CONCAT(1 = 1, 'a', 2e0)": "1a2",
        "CAST(5 / 2 AS SIGNED)": 3,
        "d < '2021-01-03 10:00:00'": True,
        "SQRT(-1)": None,
        "LN(0)": None,
        "SUBSTRING(s, 0)": "",
        "SUBSTRING(s, -9)": "",
        "SUBSTRING(s, 3, -1)": "",
        "SUBSTRING(s FROM 2 FOR 2)": "_b",
        "LOCATE('b', s, 0)": 0,
        "INSERT(s, 0, 1, 'x')": "a_bé",
        "TRIM(BOTH 'ab' FROM 'abbaxab')": "bax",
        "ASCII('é')": 195,
        "FIELD('b', 'a', 'b')": 2,
        "FIND_IN_SET('b', 'a,b')": 2,
        "STRCMP('a', 'b')": -1,
        "d + INTERVAL 1 MONTH": date(2021, 2, 3),
        "DATE_FORMAT(d, '%x-%v %X%V %D')": "2020-53 202101 3rd",
        "FROM_UNIXTIME(86400, '%Y %D')": "1970 2nd",
        "EXTRACT(YEAR_MONTH FROM d)": 202101,
        "MICROSECOND('2021-01-03 10:20:30.25')": 250000,
        "TIME_TO_SEC('01:02:03')": 3723,
    }
    (row,) = computed(f"SELECT {', '.join(expected)} FROM (SELECT DATE '2021-01-03' d, 'a_bé' s) t")
    assert dict(zip(expected, row, strict=True)) == expected


@pytest.mark.parametrize(
    "sql", ["DATE '2021-01-31' + 1", "-8 >> 1", "IFNULL(1, '1.5')", "TIME_TO_SEC(100)", "JSON_TYPE('1')"]
)
def test_what_would_have_another_answer_than_in_mysql_is_refused(sql):
    with pytest.raises((QueryError, duckdb.Error)):
        computed(f"SELECT {sql}")


def test_rollup_puts_each_total_after_its_rows():
    rows = "(SELECT 'y' a, 1 n UNION ALL SELECT 'x', 2 UNION ALL SELECT NULL, 4) t"
    totals = computed(f"SELECT a, SUM(n) FROM {rows} GROUP BY 1 WITH ROLLUP")
    assert totals == [(None, 4), ("x", 2), ("y", 1), (None, 7)]
    assert computed(f"SELECT a, SUM(n) FROM {rows} WHERE n = 0 GROUP BY a WITH ROLLUP") == []


def test_rights_limits_and_the_audit_log_hold(workspace, shop):
    workspace.access.add_account("analyst", PASSWORD, role="member")
    with sql_port(workspace) as port:
        for wrong in ({"password": "wrong"}, {"password": ""}, {"database": "shop"}):
            with pytest.raises(pymysql.OperationalError, match="1045"):
                connect(port, **wrong)
        with connect(port) as connection:
            assert fetch(connection, "SHOW DATABASES") == ()
            with pytest.raises(pymysql.Error, match="no dataset"):
                fetch(connection, "SELECT * FROM shop.Customer")
            workspace.access.grant("analyst", "shop")
            connection.select_db("shop")
            assert fetch(connection, "SELECT COUNT(*), %s FROM `Customer`", text := 'it\'s \\ "é"') == (
                (24, text),
            )
            fetch(connection, "SET time_zone = '+00:00'")
            totals = "SELECT DATE_FORMAT(orderedOn + INTERVAL 0 DAY, '%x') y, COUNT(*) FROM Orders GROUP BY y"
            *years, total = fetch(connection, f"{totals} WITH ROLLUP")
            assert total == (None, sum(count for _, count in years))
            for sql, reason in {
                "SET time_zone = '+02:00'": "in UTC",
                "SET NAMES utf8mb4, @@session.time_zone = 'Europe/Paris'": "in UTC",
                "SELECT NOW() + INTERVAL '1:30' HOUR_MINUTE": "not available|failed",
                "DELETE FROM Customer": "read-only",
                "KILL 1": "read-only",
                "SELECT current_setting('temp_directory')": "not available",
                f"SELECT * FROM read_text('{workspace.path}/accounts.json')": "not available",
                "SELECT * FORM Customer": "not valid",
            }.items():
                with pytest.raises(pymysql.Error, match=reason):
                    fetch(connection, sql)
            workspace.access.remove("analyst")
            with pytest.raises(pymysql.Error, match="Access denied"):
                fetch(connection, "SELECT * FROM Customer")
    events = {(e.action, e.target, e.outcome, e.query[:15]) for e in workspace.audit.list(who="analyst")}
    assert events >= {
        ("sign-in", "", "refused", ""),
        ("sign-in", "", "done", ""),
        ("query", "shop", "refused", "SELECT * FROM s"),
        ("query", "shop", "done", "SELECT COUNT(*)"),
    }


@pytest.mark.skipif(not shutil.which("mariadb"), reason="The mariadb client is not installed.")
def test_the_mariadb_client_and_tls_from_another_machine(workspace, shop, tmp_path, monkeypatch):
    token, authority = workspace.access.add_token("robot"), trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        own := tmp_path / "own.pem"
    )
    authority.cert_pem.write_to_path(trusted := tmp_path / "authority.pem")
    monkeypatch.setattr("graphingest.web.mysql.server.is_loopback", lambda address: False)
    with sql_port(workspace, tls_cert=own) as port:
        command = [
            "mariadb",
            "--no-defaults",
            "-h127.0.0.1",
            f"-P{port}",
            "-urobot",
            f"-p{token}",
            "shop",
            "-Be",
        ]
        command.append("SHOW TABLES LIKE 'Cu%'; DESCRIBE Category; SELECT count(*) FROM Customer")
        with_tls, without = (
            subprocess.run([*command, option], capture_output=True, text=True, timeout=60)
            for option in (f"--ssl-ca={trusted}", "--skip-ssl")
        )
    assert with_tls.stdout.startswith("Tables_in_shop\nCustomer\nField\t"), with_tls.stderr
    assert "iri\ttext\tNO\tPRI\t" in with_tls.stdout and with_tls.stdout.endswith("COUNT(*)\n24\n")
    assert "connect with TLS" in without.stderr
