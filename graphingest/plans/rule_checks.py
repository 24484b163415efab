"""Checks the user's load rules against the tables that they are for, and says what they will do."""

from collections.abc import Collection, Iterator
from datetime import timedelta

from graphingest.errors import Message, NotFoundError, SourceError, UsageError
from graphingest.pipelines.pipeline import Pipeline
from graphingest.policy.columns import Target
from graphingest.rdf.datatypes import Kind
from graphingest.records import sources
from graphingest.records.folder import WorkspaceFolder
from graphingest.source_setup.locations import known_source, load_source
from graphingest.sources.load_rules import (
    COLUMN_RULES,
    LoadRules,
    look_back_amount,
    rules_for,
    selects,
)
from graphingest.sources.selection import is_pattern

_NO_RULES = LoadRules.model_construct()


def check_rules(old: Pipeline, new: Pipeline) -> None:
    """Refuse a new rule that names what is not there, since a misspelt mask would leak."""
    targets = new.decisions.graph.targets if old.settings.rules != new.settings.rules else {}
    for key, rules in new.settings.rules.items():
        if rules == (earlier := old.settings.rules.get(key, _NO_RULES)):
            continue
        matched = {
            name: target
            for name, target in targets.items()
            if rules_for(name, target.table.name, {key: rules}) != rules_for(name, "", {})
        }
        recorded = [
            t
            for each in new.recorded.classes.values()
            for t in each.tables.values()
            if t.job in (*matched, key)
        ]
        if not matched and not recorded:
            raise NotFoundError(f'No job of {new.dataset} matches "{key}".', name=key, known=targets)
        named = [
            *(p for field in COLUMN_RULES for p in getattr(rules, field)),
            *(each[0] for each in rules.replace),
        ]
        known = {
            *(p for field in COLUMN_RULES for p in getattr(earlier, field)),
            *(each[0] for each in earlier.replace),
        }
        spellings = [each for target in matched.values() for each in target.spellings.values()]
        spellings += [each for table in recorded for each in table.spellings().values()]
        fields = _nested_fields(targets.values(), matched.values())
        for pattern in (
            *(p for p in named if p not in known),
            *([rules.cursor] if rules.cursor != earlier.cursor else []),
        ):
            name = (pattern or "*").removeprefix("!")
            is_hidden_field = pattern in (*rules.drop, *rules.mask) and name.casefold() in fields
            if not (is_pattern(name) or is_hidden_field) and not any(
                selects([name], each) for each in spellings
            ):
                columns = (each[0] for each in spellings)
                raise NotFoundError(f'No column "{name}" is read by {key}.', name=name, known=columns)
        for name, target in matched.items():
            _check_cursor(new, name, target, is_own=key == name)


def _nested_fields(targets: Collection[Target], matched: Collection[Target]) -> set[str]:
    """The fields of the matched tables that hold columns or nested tables, in small letters."""
    tables = {(each.source, each.table.id) for each in matched}
    own = (name for each in matched for column in each.table.columns for name in column.within)
    holders = (
        holder for each in targets for holder in each.table.nested_in if (each.source, holder.table) in tables
    )
    return {name.casefold() for name in (*own, *(name for each in holders for name in each.fields))}


def _check_cursor(pipeline: Pipeline, job: str, target: Target, *, is_own: bool) -> None:
    rules, rule = (
        rules_for(job, target.table.name, pipeline.settings.rules),
        pipeline.jobs[job].treatment.incremental,
    )
    if rule and rule.cursor:
        is_time = target.table.by_name[rule.cursor].type.kind in (Kind.DATE, Kind.DATETIME)
        if (amount := look_back_amount(rule.look_back or "0")) and is_time != isinstance(amount, timedelta):
            raise UsageError(
                f"The look-back {rule.look_back} does not suit the cursor {job}.{rule.cursor}.",
                "Give a time such as 2h for a timestamp, and a plain number for a number.",
            )
    elif is_own and rules.cursor and (column := target.find(rules.cursor)):
        is_hidden = column.name in pipeline.jobs[job].treatment.hidden
        fault = "is dropped or masked" if is_hidden else f"holds xsd:{column.type.kind}"
        raise UsageError(
            f"{job}.{column.name} {fault}, so it is no cursor.", "Choose a number or a timestamp."
        )


def check_with_sources(folder: WorkspaceFolder, old: Pipeline, new: Pipeline) -> None:
    """Refuse a job's mode that its source needs a cursor for, and have the source look at each new filter."""
    for name, rules in new.settings.rules.items():
        job = new.jobs.get(name) if rules != old.settings.rules.get(name) else None
        if not job or not (rule := job.treatment.incremental) or rule.cursor or rule.mode == "merge":
            continue
        if not job.source or not load_source(folder, job.source).is_files:
            raise UsageError(
                f"The mode {rule.mode} needs a cursor for job {name}.", Message("Give one with {cursor=}.")
            )
    filters = {name: job.treatment.row_filter for name, job in old.jobs.items()}
    changed = [
        job for name, job in new.live.items() if job.treatment.row_filter not in ("", filters.get(name))
    ]
    for name in dict.fromkeys(job.source for job in changed):
        with folder.transaction() as connection:
            source = sources.get_source(connection, name)
        with known_source(folder, source).open() as database, database.snapshot() as read:
            for job in (each for each in changed if each.source == name):
                try:
                    list(read(job.table.filtered("1 = 0")))
                except SourceError as error:
                    hint = "Write a SQL condition on the table's columns, such as \"status <> 'draft'\"."
                    raise UsageError(
                        f"The filter does not work for job {job.name}. " + error.cause, hint
                    ) from None


def rule_notes(old: Pipeline, new: Pipeline) -> Iterator[str]:
    """What the user should know of the rules that have changed."""
    trusted, targets = set(), new.decisions.graph.targets
    for key, rules in new.settings.rules.items():
        earlier = old.settings.rules.get(key, _NO_RULES)
        for pattern in sorted({*rules.mask, *rules.drop} - {*earlier.mask, *earlier.drop}):
            own = (
                t
                for name, t in targets.items()
                if rules_for(name, t.table.name, {key: rules}) != rules_for(name, "", {})
            )
            if is_pattern(pattern) and not any(selects([pattern.lstrip("!")], t.table.by_name) for t in own):
                yield f"The pattern '{pattern}' matches no column yet."
    for name, job in new.live.items():
        was = old.jobs[name].treatment if name in old.jobs else None
        if not (rule := job.treatment.incremental) or (was and was.incremental == rule):
            continue
        if rule.mode == "overwrite":
            yield f"In overwrite mode, each increment of {name} deletes all its rows but the latest batch."
        elif rule.mode == "append":
            yield f"In append mode, updates and deletes in {name} are not picked up."
        elif rule.mode is None and job.is_keyless:
            yield Message("{} has no key, so it is loaded in full unless you choose a {mode=}.", name)
        elif rule.cursor and rule.trusts_cursor:
            trusted.add(rule.cursor)
    if trusted:
        names = ", ".join(sorted(trusted))
        yield f"Updates are found by {names} alone. One that leaves it as it is will be missed."
