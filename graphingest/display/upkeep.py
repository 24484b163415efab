"""Storage, checks, erasures and access."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphingest.errors import Message
from graphingest.plurals import counted
from graphingest.reports.blocks import Fields, Note, Number, Report, Table

if TYPE_CHECKING:
    from graphingest.api import Allowed, Erased, ErasureInfo, StorageReport, StoreCheck, Usage

_EDITIONS_SHOWN = 10
_KEYS_SHOWN = 20


def storage_report(report: "StorageReport") -> Report:
    """What a clean-up did or would do."""
    if report.actions:
        rows = ((a.action, a.dataset, a.job, a.subject, _size(a.bytes), a.reason) for a in report.actions)
        yield Table(["action", "dataset", "job", "what", "size", "why"], rows)
    yield from report.notes
    yield report.summary


def usage_report(usage: "Usage") -> Report:
    """Where the space goes."""
    parts = {**usage.parts, "total": usage.total}
    yield Table(["part", "size"], ((name, _size(size)) for name, size in parts.items()))
    if len(usage.datasets) > 1:
        yield ""
        yield Table(["dataset", "size"], ((name, _size(size)) for name, size in usage.datasets.items()))
    if kinds := sorted({kind for each in usage.tables for kind in each.kinds}, key=str.casefold):
        rows = (
            (t.dataset, t.job, t.versions, t.files, *map(_size, (t.hot, t.cool, *map(t.kinds.get, kinds))))
            for t in usage.tables
        )
        yield ""
        yield Table(["dataset", "job", "versions", "files", "hot", "cool", *kinds], rows)


def _size(size: int | None) -> Number | None:
    from graphingest.records.storage_policy import spelt_size  # Not before `--help` is answered.

    return None if size is None else Number(spelt_size(size))


def check_report(result: "StoreCheck") -> Report:
    """Each damaged file, and the verdict."""
    for each in result.damage:
        more = len(each.editions[_EDITIONS_SHOWN:])
        editions = ", ".join(each.editions[:_EDITIONS_SHOWN]) + f" and {more:,} more" * bool(more)
        fields = {"dataset": each.dataset, "table": each.table, "editions": editions, "to do": each.advice}
        yield Fields({"damaged": each.file, "fault": each.fault, **fields})
        yield ""
    verdict = "nothing is damaged" if result else counted(len(result.damage), "fault")
    yield f"Checked {counted(result.files, 'file')} and {counted(result.triples, 'triple')}: {verdict}."


def erased_report(result: "Erased") -> Report:
    """What an erasure took or would take, and what remains."""
    versions = counted(result.row_versions, "stored version")
    what = ", ".join(result.columns) or (
        f"the rows of {result.job} with {counted(result.keys, 'key')} in {', '.join(result.by)} ({versions})"
    )
    files = counted(result.files, "Parquet file")
    lines = [
        f"Erasure {result.number} took {what} from {result.dataset}, and rewrote {files}."
        if result.number
        else f"This would take {what} from all history of {result.dataset}, and rewrite {files}."
    ]
    if result.heirs:
        lines.append(f"Tables that inherit from it, and lose such rows too: {', '.join(result.heirs)}.")
    if result.nested:
        lines.append(f"Nested tables that lose the rows within them: {', '.join(result.nested)}.")
    if result.views:
        lines.append(f"Views and queries that repeat the rows, and lose them too: {', '.join(result.views)}.")
    if result.graphmarts:
        lines.append(f"Graphmarts that are built anew: {', '.join(result.graphmarts)}.")
    lines += ["Rows that refer to them:"] * bool(result.referring)
    for each in result.referring:
        rest = len(each.keys[_KEYS_SHOWN:])
        more = Message(" and {} more (see {json=})", f"{rest:,}") if rest else ""
        keys = ", ".join(each.keys[:_KEYS_SHOWN])
        lines.append(f"  {each.job}, by {', '.join(each.columns)}: {keys}" + more)
    lines.append("What remains:")
    for text in result.remains:  # An error that it quotes can have several lines.
        first, _, others = text.partition("\n")
        lines += ["  " + first, *(f"    {line}" for line in others.splitlines())]
    yield from lines


def erasure_list(erasures: Sequence["ErasureInfo"]) -> Report:
    """A line for each erasure."""
    rows = (
        (
            each.number,
            each.job,
            f"column {each.column}"
            if each.column
            else f"{counted(each.keys, 'key')} in {', '.join(each.by)}",
            each.made_at,
            "finished" if each.finished else "UNFINISHED: run the same erase again",
        )
        for each in erasures
    )
    headers = ["erasure", "job", "erased", "made", "state"]
    yield Table(headers, rows) if erasures else Note("Nothing has been erased.")


def allowed_report(allowed: "Allowed") -> Report:
    """What may be named through the web."""
    yield Fields(
        {
            "allowed folders": ", ".join(allowed.folders) or "none but the workspace's uploads",
            "allowed variables": ", ".join(allowed.variables) or "none",
        }
    )
