"""A workspace that lives through faults, with what each of its editions and its graphmart must hold."""

import io

import graphingest
from tests.faults.operations import FULL, INCREMENTAL, REFRESH, RETENTION, ROLL_UP, STORAGE_TASKS
from tests.faults.source import MART_STEPS, Source
from tests.support.graphs import files_under

EVERYTHING = "SELECT ?s ?p ?o { ?s ?p ?o }"
READERS = ("export", "oxigraph", "columnar")


def read(workspace, name, reader):
    """The triples of an edition or a graphmart as sorted lines, with any repeats."""
    if reader == "export":
        workspace.export(name, stream := io.BytesIO())
        return sorted(stream.getvalue().decode().splitlines())
    solutions = workspace.query(EVERYTHING, dataset=name, engine=reader).solutions()
    return sorted(f"{subject} {predicate} {value} ." for subject, predicate, value in solutions)


class World:
    """`expected` has the triples under each name that can be queried."""

    def __init__(self, folder, database, random):
        self.random, self.source = random, Source(database, random)
        self.workspace = workspace = graphingest.open(folder / "workspace")
        self.dataset = workspace.ingest(database.url, name="db").dataset
        self.dataset.jobs.set("*", cursor="modified")
        self.dataset.editions.save("first")
        (folder / "cool").mkdir()
        workspace.data_store.set(cool_folder=folder / "cool")
        for each in STORAGE_TASKS:
            workspace.sources["db"].tasks.add(each.name, "storage", storage=each.settings)
        mart = workspace.graphmarts.create("mart", "db", activate=False)
        for sparql in MART_STEPS:
            mart.layers.add_step("db", "sparql", sparql=sparql)
        mart.activate()
        self._next_blend, self._may_expire = self.source.blended(), set()
        self.expected = dict.fromkeys(["db", "db@first", "db@run:1"], self.source.triples())
        self.expected["mart"] = self._next_blend

    def prepare(self, operation):
        """Give an operation something to do."""
        if operation.change:
            operation.change(self.source)
        while not self._has_work(operation):
            self.perform(INCREMENTAL if operation in (ROLL_UP, REFRESH) else FULL)
        if operation is RETENTION:
            plan = self.workspace.store.clean(dry_run=True, **operation.settings)
            self._may_expire |= {f"db@run:{number}" for number in plan.expired_runs}

    def _has_work(self, operation):
        if operation is REFRESH:
            return self.expected["mart"] != self._next_blend
        if not operation.action:
            return True
        plan = self.workspace.store.clean(dry_run=True, **operation.settings)
        return any(each.action == operation.action for each in plan.actions)

    def perform(self, operation):
        self.prepare(operation)
        self.finish(operation)

    def finish(self, operation):
        """Run an operation to its end, which is all that recovery takes."""
        operation.run(self.workspace)
        self.expect_done(operation)

    def expect_done(self, operation):
        if operation is REFRESH:
            self.expected["mart"] = self._next_blend
        elif operation.change:
            self.expected["db"] = self.expected[f"db@run:{self.dataset.info().run}"] = self.source.triples()
            self._next_blend = self.source.blended()

    def judge(self, operation):
        """After an operation was cut short, all is whole. Gives whether it has changed what a query sees."""
        name = "mart" if operation is REFRESH else "db"
        if is_new := read(self.workspace, name, "export") != self.expected[name]:
            self.expect_done(operation)
        self.assert_whole(every_run=bool(operation.action))
        return is_new

    def assert_whole(self, *, every_run=True):
        """One past run is read in all ways, as the current editions are. The others are only exported."""
        past = [name for name in self.expected if "@run:" in name]
        chosen = self.random.choice(past)
        for name in list(self.expected):
            for reader in READERS if name == chosen or name not in past else READERS[:every_run]:
                try:
                    found = read(self.workspace, name, reader)
                except graphingest.NotFoundError:
                    assert name in self._may_expire and reader == "export", f"{name} has gone"
                    del self.expected[name]
                    break
                assert found == self.expected[name], f"{name} is wrong by {reader}"

    def assert_recovered(self):
        """Ordinary commands work, and leave nothing of the faults."""
        self.perform(FULL)
        self.perform(REFRESH)
        store = self.workspace.store
        store.clean()
        assert not store.clean(dry_run=True).actions and not files_under(self.workspace.path / "scratch")
        assert store.check().damage == () and self.dataset.verify()
        assert "running" not in {run.status for run in self.workspace.runs}
        self.assert_whole()
