"""Decides what past runs lose when components expire: their editions, their own files, and their records."""

from collections.abc import Collection, Set
from dataclasses import replace
from itertools import pairwise

from graphingest.records.holdings import Expiry, Holdings
from graphingest.records.storage_policy import StoragePolicy


def expiry_with(held: Holdings, going: Set[int], jobs: Collection[str], policy: StoragePolicy) -> Expiry:
    """All that goes with these components, or has had its time."""
    expiry = _with_editions(held, going)
    staying = {each.run: n for n, each in held.editions.items() if each.run and n not in expiry.editions}
    described = {run for run, n in staying.items() if n not in expiry.thinned and not held.editions[n].lost}
    overtaken = held.cancelled - set(held.runs[-1:])  # Only a dataset's last run can be resumed.
    rejects = {(run, job) for run, job in held.rejects if run not in overtaken}
    forgotten = set[int]()
    if policy.keep_versions:
        recent, idle = set(held.runs[-1 - policy.keep_increments :]), _idle_runs(held)
        shown, needed = recent & described, _needed_reports(held, going)
        rejects -= {(run, job) for run, job in rejects - needed if job in jobs and run not in shown}
        forgotten = (
            set(held.runs[: -policy.keep_runs]) - (staying.keys() - idle) - {run for run, _ in rejects}
        )
        described -= (idle - recent) | forgotten
    return replace(
        expiry,
        editions=expiry.editions | {staying[run] for run in forgotten & staying.keys()},
        run_files=_other_files(held, described | (held.cancelled - overtaken), rejects),
        runs=frozenset(forgotten),
    )


def _with_editions(held: Holdings, going: Set[int]) -> Expiry:
    """An edition that loses a component goes too, unless it is the first to have one that stays."""
    seen, gone, thinned = set(going), set(), {}
    for number, each in ((n, each) for n, each in held.editions.items() if each.run):
        lost = {held.components[n].job.name for n in each.components & going}
        if (lost or each.lost) and each.components <= seen:
            gone.add(number)
        elif lost:
            thinned[number] = tuple(sorted(lost.union(each.lost)))
        seen |= each.components
    return Expiry(frozenset(going), frozenset(gone), thinned)


def _idle_runs(held: Holdings) -> set[int]:
    """The runs that left the edition as it was, unless something uses that run's."""
    made = [each for each in held.editions.values() if each.run]
    return {
        later.run
        for earlier, later in pairwise(made)
        if later.run and not later.users and replace(later, run=earlier.run, users=earlier.users) == earlier
    }


def _needed_reports(held: Holdings, going: Set[int]) -> set[tuple[int, str]]:
    """The run and job of each component that stays, and of each job's last success."""
    made = {each.id for number, each in held.components.items() if number not in going}
    return made | {(run, job) for job, run in held.last_successes.items()}


def _other_files(held: Holdings, runs: Set[int], rejects: Set[tuple[int, str]]) -> dict[int, frozenset[str]]:
    """The runs' own files, except these rejects and whatever else these runs have."""
    kept, all_rejects = {(run, held.rejects[run, job]) for run, job in rejects}, set(held.rejects.values())

    def stays(run: int, key: str) -> bool:
        return (run, key) in kept if key in all_rejects else run in runs

    files = {
        run: frozenset(key for key in keys if not stays(run, key)) for run, keys in held.run_files.items()
    }
    return {run: keys for run, keys in files.items() if keys}
