"""The versions of a dataset's tables, and what still uses each of their states."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from graphingest.records.holdings import Holdings


@dataclass(frozen=True)
class Version:
    """The full load of a job in `run` with its increments. `states` are its components, oldest first.

    `age` is the number of the job's versions that are newer.
    """

    job: str
    run: int
    states: tuple[int, ...]
    age: int

    def __str__(self) -> str:
        return f"version of run {self.run}"


def versions_of(held: Holdings, jobs: Collection[str] | None = None) -> list[Version]:
    """The versions of some jobs or of all, by job and oldest first."""
    states: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, each in held.components.items():
        if jobs is None or each.job.name in jobs:
            states[each.job.name][each.basis.version].append(number)
    return [
        Version(job, run, tuple(numbers), len(by_run) - place)
        for job, by_run in sorted(states.items())
        for place, (run, numbers) in enumerate(sorted(by_run.items()), 1)
    ]


def users_of(held: Holdings) -> dict[int, list[str]]:
    """For each component that must stay, what needs it."""
    users: dict[int, list[str]] = defaultdict(list)
    for edition in held.editions.values():
        for number in edition.components if edition.users else ():
            users[number] += edition.users
    return dict(users)
