"""The manual's examples run, and its generated and sample files are current."""

import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from graphingest import TaskSettings, WorkspaceSettings
from graphingest.api.served import QueryLimits
from graphingest.web.settings import ServerSettings
from tests.support.graphs import ROOT, SHOP
from tests.support.reference import command_reference
from tests.support.servers import sqlite_database

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNERS = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}
FROM_COLD = {"README.md", "tutorial.md"}  # These run the installed command itself.


def examples(page, language):
    """Fenced blocks with a language are run. Examples that need a server are indented or plain instead."""
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("page", "language"),
    [
        pytest.param(page, language, id=f"{page.name}-{language}")
        for page in PAGES
        for language in RUNNERS
        if examples(page, language)
    ],
)
def test_examples_run(page, language, tmp_path, program):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    preloaded = [] if page.name in FROM_COLD else [program.parent]
    folders = [*preloaded, Path(sys.executable).parent, os.environ["PATH"]]
    environment = os.environ | {"PATH": os.pathsep.join(map(str, folders))}
    script = "\n".join(examples(page, language))
    done = subprocess.run(
        [*RUNNERS[language], script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def anchors(page):
    """The anchor of each heading, as GitHub spells it."""
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
    headings = re.findall(r"(?m)^#+ (.+)", re.sub(r"\]\(.*?\)", "", prose))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchors(target).count(anchor) == 1)


def test_links_lead_to_a_page_and_to_one_of_its_headings():
    links = [
        (page, link)
        for page in [*PAGES, ROOT / "CHANGELOG.md", ROOT / "benchmarks" / "README.md"]
        for link in re.findall(r"\]\((?!http)([^)]+)", page.read_text(encoding="utf-8"))
    ]
    assert links and [link for link in links if not leads_somewhere(*link)] == []


def test_the_code_that_the_architecture_points_to_exists():
    """A place is written `package/module.py`, or `package/module.py:name`."""

    def exists(path, name):
        file = ROOT / path if path.startswith("tests/") else ROOT / "graphingest" / path
        definition = rf"(?m)^\s*(def |class ){name}\b|^{name}\b"
        return file.exists() and (not name or re.search(definition, file.read_text(encoding="utf-8")))

    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    places = re.findall(r"`([\w/]+\.py)(?::(\w+))?`", page)
    assert places and [place for place in places if not exists(*place)] == []


def test_the_command_reference_is_current():
    assert (ROOT / "docs" / "commands.md").read_text(encoding="utf-8") == command_reference(), (
        "run `make reference`"
    )


def test_the_sample_database_is_what_its_script_makes(sqlite):
    sqlite.run(SHOP.with_suffix(".sql").read_text(encoding="utf-8"))
    assert list(sqlite.connect().iterdump()) == list(sqlite_database(SHOP).connect().iterdump())
    sqlite.run(SHOP.with_name("shop-v2.sql").read_text(encoding="utf-8"))
    second = sqlite_database(SHOP.with_name("shop-v2.sqlite"))
    assert list(sqlite.connect().iterdump()) == list(second.connect().iterdump())


def test_the_stated_limits_are_those_of_the_code():
    def constant(place):
        module, _, name = place.rpartition(".")
        return getattr(import_module(f"graphingest.{module}"), name)

    workspace, task, server = WorkspaceSettings(), TaskSettings(kind="transfer"), ServerSettings()
    step = constant("records.definitions.InferStep")(kind="infer")
    expected = {
        "Columns of a file": constant("sources.files.streams.MAX_COLUMNS"),
        "A cell of CSV": constant("sources.files.streams.MAX_CELL_BYTES") >> 20,
        "Unpacked size": constant("sources.files.streams._MAX_PACKING"),
        "Cells of a sheet": constant("sources.files.workbooks.sheets.MAX_CELLS"),
        "Rows of a header": constant("sources.files.layout._MAX_HEADER_ROWS"),
        "Rows of a sample": constant("api.sources._MOST_SAMPLE_ROWS"),
        "A mapping": constant("plans.documents.MAX_DOCUMENT_BYTES") >> 20,
        "Datatypes and": constant("graphs.rdf_files.MAX_KINDS"),
        "Wait for": workspace.writer_wait,
        "A query's time": workspace.query_timeout,
        "A query's memory": workspace.query_memory_mb,
        "A query's length": constant("sparql.queries.MAX_QUERY_CHARACTERS"),
        "A step's time": step.timeout,
        "A step's triples": step.max_triples,
        "Rows of a step's": constant("graphmarts.steps.MAX_PARAMETER_ROWS"),
        "Triples for shapes": constant("quality.validation.fallback.MAX_TRIPLES"),
        "Executions at once": constant("tasks.scheduler._MOST_AT_ONCE"),
        "An execution's time": int(task.timeout.removesuffix("d")),
        "Retries": task.retries,
        "Longest interval": constant("tasks.schedules._LONGEST").days,
        "Successes kept": task.keep_executions,
        "An execution's log": constant("tasks.logs._MOST_CHARACTERS"),
        "Triples in a request": constant("graphs.differences._UPDATE_LINES"),
        "A result's size": server.max_result_mb,
        "Queries running": server.max_queries,
        "Queries waiting": QueryLimits().waiting,
        "Queries that wait": QueryLimits().in_flight,
        "Operations running": constant("api.operations._MOST_RUNNING"),
        "Operations remembered": constant("api.operations._MOST_KEPT"),
        "Requests that": constant("web.state._MOST_WAITING"),
        "A change's wait": constant("api.served._WRITER_WAIT_SECONDS"),
        "A request's body": constant("web.settings.MAX_REQUEST_BYTES") >> 20,
        "An upload": server.max_upload_mb,
        "Connections": constant("web.connections.MOST_CONNECTIONS"),
        "A session": constant("web.security.gate.SESSION_SECONDS") / 3600,
        "Instances on": constant("catalog.explorer.instances.MAX_PAGE_SIZE"),
        "Classes in": constant("web.browse.diagrams._MOST_BOXES"),
        "Rows of a table": constant("reports.markup.MOST_ROWS"),
        "A cell in": constant("reports.markup.MOST_CHARACTERS"),
    }
    rows = re.findall(
        r"(?m)^\| (.+?) \| (\d[\d,]*)", (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    )
    stated = {
        start: int(value.replace(",", ""))
        for name, value in rows
        for start in expected
        if name.startswith(start)
    }
    assert stated == expected


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
