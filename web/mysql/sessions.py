"""One client's session. Each statement is identified, limited and recorded as a request to the web app is."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from flask import Flask, g
from mysql_mimic import ColumnType, ResultColumn, ResultSet, Session
from mysql_mimic.charset import CharacterSet
from mysql_mimic.errors import MysqlError
from mysql_mimic.results import AllowedResult
from mysql_mimic.variables import SYSTEM_VARIABLES, GlobalVariables, SessionVariables
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from werkzeug.datastructures import Authorization
from werkzeug.exceptions import HTTPException, Unauthorized

from graphingest.api import NotFoundError, QueryError, SqlResult
from graphingest.api.audit import acting_as
from graphingest.options.access import AuditAction, Outcome
from graphingest.web.auditing import current_actor
from graphingest.web.bridge import HAS_LEFT
from graphingest.web.mysql.catalog import COLLATION
from graphingest.web.mysql.dialect import PortDialect
from graphingest.web.mysql.statements import NoTableError, Statements
from graphingest.web.responses import report
from graphingest.web.security.gate import IS_OWN_USER, current_gate
from graphingest.web.state import current_caller, current_server, current_workspace

Result = TypeVar("Result")
MOST_STATEMENT_BYTES = 1 << 20
ACCESS_DENIED, _NO_DATABASE, _SYNTAX, OTHER_ERROR, _NO_TABLE = 1045, 1049, 1064, 1105, 1146
_ROWS_AT_ONCE = 2048
_UTC = re.compile(r"(?i)[+-]0?0:00|(Etc/)?(UTC|GMT)|SYSTEM|DEFAULT|time_zone")
_TYPES = {
    "integer": ColumnType.LONGLONG,
    "decimal": ColumnType.NEWDECIMAL,
    "double": ColumnType.DOUBLE,
    "boolean": ColumnType.TINY,
    "date": ColumnType.DATE,
    "time": ColumnType.TIME,
    "dateTime": ColumnType.DATETIME,
    "hexBinary": ColumnType.BLOB,
}
_VARIABLES = GlobalVariables(
    SYSTEM_VARIABLES
    | {f"collation_{each}": (str, COLLATION, True) for each in ("connection", "database", "server")}
    | {
        "version_comment": (str, "graphingest", False),
        "license": (str, "", False),
        "sql_mode": (str, "ONLY_FULL_GROUP_BY", False),
        "time_zone": (str, "+00:00", False),
        "lower_case_table_names": (int, 0, False),
        "max_allowed_packet": (int, MOST_STATEMENT_BYTES, False),
        "tx_isolation": (str, "READ-COMMITTED", False),
    }
)


def refusal(text: str, number: int) -> MysqlError:
    """An error with any of MySQL's numbers, of which the library lists only a few."""
    return MysqlError(text, number)  # type: ignore[arg-type]


class TableSession(Session):
    """It keeps the password, so that a change of rights holds from the next statement on."""

    dialect = PortDialect

    def __init__(self, app: Flask, address: str, has_left: Callable[[], bool], *, is_own_user: bool) -> None:
        super().__init__(SessionVariables(_VARIABLES))
        self._app = app
        self._environ: dict[str, Any] = {"REMOTE_ADDR": address, IS_OWN_USER: is_own_user, HAS_LEFT: has_left}
        self.middlewares = [
            self._set_var_middleware,
            self._use_middleware,
            self._begin_middleware,
            self._commit_middleware,
            self._rollback_middleware,
        ]

    async def sign_in(self, name: str, password: bytes) -> None:
        """Raises MysqlError unless the name and the password will do. With none, the caller is the public."""
        try:
            text = password.decode()
        except UnicodeDecodeError:  # PyMySQL sends Latin-1.
            text = password.decode("latin-1")
        if text:
            self._environ["HTTP_AUTHORIZATION"] = Authorization(
                "basic", {"username": name, "password": text}
            ).to_header()
        await self._as_request("sign-in", "", lambda each: each.use(self.database))

    async def use(self, database: str) -> None:
        await self._as_request("read", "", lambda each: each.use(database))
        self.database = database

    async def handle_query(self, sql: str, attrs: dict[str, str]) -> AllowedResult:
        try:
            return await super().handle_query(sql, attrs)
        except ParseError as error:
            place = "".join(
                f" at line {each['line']}, near {each['highlight']!r}" for each in error.errors[:1]
            )
            raise refusal(f"The SQL is not valid{place}.", _SYNTAX) from None
        except (SqlglotError, RecursionError):
            raise refusal("The SQL is not valid.", _SYNTAX) from None

    def _parse(self, sql: str) -> list[Any]:
        """Drivers send SET with variables that only MySQL has, so it is taken before those are looked up."""
        statements = super()._parse(sql)
        if len(statements) > 1:
            raise refusal("Send one statement at a time.", _SYNTAX)
        if not statements or not isinstance(statements[0], exp.Set):
            return statements
        for item in statements[0].expressions:
            self._set(item)
        return []

    def _set(self, item: exp.SetItem) -> None:
        text = item.sql("mysql").upper()
        if any(each in text for each in ("ANSI", "NO_BACKSLASH_ESCAPES", "PIPES_AS_CONCAT")):
            raise refusal("The modes that change how SQL is read are not available.", OTHER_ERROR)
        if isinstance(change := item.this, exp.EQ) and _sets_other_zone(change):
            raise refusal("The time zone cannot be changed: times are in UTC.", OTHER_ERROR)
        if item.text("kind").upper() == "NAMES":
            self._set_names(item)
        elif "SQL_SELECT_LIMIT" in text:
            self._set_variable(item)

    async def query(self, expression: exp.Expression, sql: str, attrs: dict[str, str]) -> AllowedResult:
        def answer(statements: Statements) -> SqlResult:
            if isinstance(expression, exp.Describe) and isinstance(table := expression.this, exp.Table):
                return statements.show(
                    exp.Show(this="COLUMNS", target=table.this, db=table.args.get("db")), ()
                )
            if isinstance(expression, exp.Show):
                return statements.show(expression, self.variables.list())
            if not isinstance(expression, exp.Query):
                raise QueryError("Only SELECT, SHOW and DESCRIBE can be run: the tables are read-only.")
            limit = self.variables.get("sql_select_limit")
            is_limited = limit is not None and limit < 1 << 62 and not expression.args.get("limit")
            return statements.select(expression.limit(limit) if is_limited else expression)  # type: ignore[arg-type]

        result = await self._as_request("query", sql, answer)
        columns = [*map(_column, result.schema, result.kinds)]
        return ResultSet(_rows(result), columns)

    async def _as_request(
        self, action: AuditAction, sql: str, work: Callable[[Statements], Result]
    ) -> Result:
        def run() -> Result:
            with self._app.test_request_context(environ_overrides=self._environ):
                statements = None
                outcome: Outcome = "refused"
                try:
                    if (user := current_gate().identify()) is None:
                        raise Unauthorized("Access denied. Give an account's password, or a token.")
                    g.user, outcome = user, "failed"
                    result = work(statements := Statements(current_workspace(), self.database))
                    outcome = "done"
                    return result
                except Exception as error:  # noqa: BLE001  `report` logs what was not expected.
                    if isinstance(error, NotFoundError) and current_caller().is_member:
                        outcome = "refused"
                    raise refusal(report(error).text, _number(error)) from None
                finally:
                    database = statements.database if statements else None
                    if outcome != "done" or action == "sign-in" or (sql and database):
                        _record(action, database or "", outcome, sql)

        return await asyncio.to_thread(run)


def _sets_other_zone(change: exp.EQ) -> bool:
    is_zone = change.this.name.lower() == "time_zone" and not isinstance(change.this, exp.Parameter)
    return is_zone and not _UTC.fullmatch(change.expression.name)


def _record(action: AuditAction, database: str, outcome: Outcome, sql: str) -> None:
    owner, _, edition = database.partition("@")
    with acting_as(current_actor()):
        current_server().workspace.audit.record(action, "mysql", owner, {"edition": edition}, outcome, sql)


def _number(error: Exception) -> int:
    if isinstance(error, HTTPException):
        return ACCESS_DENIED
    if isinstance(error, NotFoundError):
        return _NO_TABLE if isinstance(error, NoTableError) else _NO_DATABASE
    return OTHER_ERROR


def _column(field: pa.Field, kind: str) -> ResultColumn:
    if kind == "hexBinary":
        (column := ResultColumn(field.name, ColumnType.BLOB)).character_set = CharacterSet.binary
        return column
    is_wide = pa.types.is_decimal(field.type)  # A sum of integers may not fit 64 bits.
    return ResultColumn(field.name, _TYPES.get("decimal" if is_wide else kind, ColumnType.VAR_STRING))


async def _rows(result: SqlResult) -> AsyncIterator[Sequence[object]]:
    for batch in result.texts():
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            columns = map(_values, batch.slice(start, _ROWS_AT_ONCE).columns, result.kinds)
            for row in zip(*columns, strict=True):
                yield row


def _values(texts: pa.Array, kind: str) -> list[object]:
    """XSD's lexical forms as MySQL's."""
    if kind == "hexBinary":
        return [None if each is None else bytes.fromhex(each) for each in texts.to_pylist()]
    if kind == "boolean":
        texts = pc.equal(texts, "true")
    elif kind == "dateTime":
        texts = pc.replace_substring(pc.ascii_rtrim(texts, "Z"), "T", " ")
    elif kind == "double":
        texts = pc.replace_substring(texts, "INF", "Infinity")
    values: list[object] = texts.to_pylist()
    return values
