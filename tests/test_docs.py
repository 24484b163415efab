"""The manual's examples run, and its generated and sample files are current."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.graphs import ROOT, SHOP
from tests.support.reference import command_reference
from tests.support.servers import sqlite_database

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNERS = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}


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
def test_examples_run(page, language, tmp_path):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "\n".join(examples(page, language))
    done = subprocess.run(
        [*RUNNERS[language], script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_links_between_pages_lead_somewhere():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links and [link for link in links if not (link[0].parent / link[1]).exists()] == []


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
