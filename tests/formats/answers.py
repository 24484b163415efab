"""What is asked of a kept workspace, when it is written and by every later version."""

import hashlib
from pathlib import Path

from graphingest import NotFoundError
from tests.faults.world import read

FOLDER = Path(__file__).parent
SOURCE_VARIABLE = "FIXTURE_SOURCE"


def triples(workspace, name, reader):
    """How many triples an edition or a graphmart has, and their digest."""
    try:
        lines = read(workspace, name, reader)
    except NotFoundError:
        return "expired"
    return f"{len(lines)} {hashlib.sha256(chr(10).join(lines).encode()).hexdigest()}"


def facts(workspace):
    """What the records hold beside triples, in plain values."""
    shop, mart = workspace.datasets["shop"], workspace.graphmarts["blend"]
    return {
        "runs": [[run.dataset, run.number, run.status, run.added, run.removed] for run in workspace.runs],
        "editions": [[each.name, each.description] for each in shop.editions],
        "model versions": [each.cause for each in shop.model.versions()],
        "edits": len(shop.model.edits()),
        "saved query": sorted(row["name"] for row in shop.saved_queries.run("names")),
        "graphmart": [mart.info().status, [row["topic"] for row in mart.saved_queries.run("topics")]],
        "tasks": [[task.name, task.settings.schedule] for task in workspace.tasks.list()],
        "executions": [each.status for each in workspace.tasks["shop", "nightly"].history()],
        "erasures": [[each.number, each.job] for each in shop.erasures],
        "profile": {each.name: each.instances for each in shop.profile().classes},
        "title": workspace.catalog["shop"].about.title,
        "uploads": [each.name for each in workspace.sources["crm"].uploads()],
        "access": [[each.name, each.role] for each in workspace.access.list()],
    }
