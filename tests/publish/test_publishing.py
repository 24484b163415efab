import gzip
import hashlib
import json
import shutil

import pyarrow.parquet as pq
import pytest

import graphingest
from graphingest import ConflictError, JobsFailedError, NotFoundError, WorkspaceError
from tests.support.graphs import (
    assert_store_matches_export,
    converted,
    exported,
    files_under,
    quads,
    scalar,
    subjects,
    values,
)


def run_folder(workspace, run):
    return workspace.path / "data" / run.folder


def generations(workspace):
    return sorted(path.name for path in (workspace.path / "store").iterdir())


def test_a_row_gives_its_type_its_values_and_its_links(shop, shop_file):
    rows = shop_file.rows("SELECT count(*), count(shipped_at), count(employee_id) FROM orders")[0]
    count = "SELECT (COUNT(*) AS ?n) {{ ?s {} ?o ; a :Orders }}"
    assert (
        tuple(scalar(shop, count.format(p)) for p in ("a", ":Orders.shippedAt", ":Orders.employee")) == rows
    )
    assert_store_matches_export(shop)
    assert quads(converted(shop_file.url)) == quads(exported(shop))


def test_the_run_folder_is_a_linked_data_set(workspace, shop, shop_file):
    shop_file.run("UPDATE product SET name = 'New' WHERE id = 1")
    folder = run_folder(workspace, shop.publish())
    manifest = json.loads((folder / "manifest.json").read_text())
    entries = [manifest[part] for part in ("model", "mapping", "shapes")]
    entries += [entry for job in manifest["jobs"] for entry in (*job["parquet"], *job["ntriples"])]
    assert all(
        hashlib.sha256((folder / each["path"]).read_bytes()).hexdigest() == each["sha256"] for each in entries
    )
    ntriples = b"".join(
        gzip.decompress((folder / file["path"]).read_bytes())
        for job in manifest["jobs"]
        for file in job["ntriples"]
    )
    assert quads(ntriples) == quads(exported(shop))
    assert all(
        pq.read_table(folder / job["parquet"][0]["path"]).num_rows == job["rows"] for job in manifest["jobs"]
    )
    assert [name for name in files_under(folder) if "/" in name] == [
        "ntriples/product.nt.gz",
        "parquet/product-0.parquet",
    ]


def test_ntriples_can_be_turned_off_and_are_never_read(workspace, shop, shop_file):
    for path in workspace.path.rglob("*.nt.gz"):
        path.unlink()
    shop.set(ntriples=False)
    shop_file.run("DELETE FROM order_line WHERE order_id % 2 = 0")
    shop.publish()
    workspace.store.rebuild()
    assert not list(workspace.path.rglob("*.nt.gz"))
    assert_store_matches_export(shop)


def test_only_the_difference_goes_to_the_store(shop, shop_file):
    shop_file.run(
        "UPDATE product SET name = 'New' WHERE id = 1; INSERT INTO category (id, name) VALUES (99, 'Tea')"
    )
    run = shop.publish()
    assert (run.added, run.removed) == (2 + 4, 2)
    assert [job.job for job in run.jobs if job.changed] == ["category", "product"]
    assert_store_matches_export(shop)


def test_nothing_changed_leaves_the_store_untouched(workspace, shop):
    before = generations(workspace)
    run = shop.publish()
    assert (run.added, run.removed, generations(workspace)) == (0, 0, before)
    assert files_under(run_folder(workspace, run)) == [
        "manifest.json",
        "mapping.ttl",
        "model.ttl",
        "shapes.ttl",
    ]


def test_deleting_every_row_leaves_an_empty_class(shop, shop_file):
    shop_file.run("DELETE FROM order_line; DELETE FROM orders")
    shop.publish()
    assert subjects(shop, "Orders") == [] and shop.query("ASK { GRAPH ?g { :Orders a owl:Class } }")
    assert_store_matches_export(shop)


def test_a_change_of_sign_of_zero_is_a_change(ingest, postgresql):
    dataset = ingest(
        postgresql, "CREATE TABLE t (id int PRIMARY KEY, v float8); INSERT INTO t VALUES (1, 0), (2, 0)"
    )
    postgresql.run("UPDATE t SET v = '-0' WHERE id = 1")
    dataset.publish()
    assert values(dataset, "T.v") == {"1": ("-0.0E0", "double"), "2": ("0.0E0", "double")}


def test_only_the_named_jobs_run(shop, shop_file):
    shop_file.run("UPDATE product SET name = 'New'; UPDATE customer SET name = 'New' || id")
    assert [job.job for job in shop.publish(["Product"]).jobs] == ["product"]
    assert (
        set(values(shop, "Product.name").values()) == {"New"}
        and "New1" not in values(shop, "Customer.name").values()
    )
    with pytest.raises(NotFoundError, match='Did you mean "orders"'):
        shop.publish("order")


def test_a_failed_job_keeps_its_data_and_the_others_are_published(shop, shop_file):
    shop_file.run("ALTER TABLE orders RENAME status TO state; UPDATE product SET name = 'New'")
    with pytest.raises(JobsFailedError) as raised:
        shop.publish()
    assert str(raised.value).splitlines() == [
        'Job orders failed: column "status" is no longer in table orders.',
        "The Default Edition keeps this job's data from run 1.",
        "Run `graphingest ingest shop` to update the model and mappings.",
    ]
    assert raised.value.run.status == "partial" and shop.jobs["orders"].state == "stale"
    assert len(values(shop, "Orders.status")) == 100 and set(values(shop, "Product.name").values()) == {"New"}
    assert "stale): orders" in shop.query("ASK {}").notes[0]
    shop_file.run("ALTER TABLE orders RENAME state TO status")
    shop.publish("orders")
    assert shop.query("ASK {}").notes == ()
    history = shop.jobs.history("orders")
    assert [(each.status, each.rows, bool(each.error)) for each in history] == [
        ("succeeded", 100, False),
        ("failed", None, True),
        ("succeeded", 100, False),
    ]


def test_a_failed_jobs_data_can_be_excluded(shop, shop_file):
    shop_file.run("DROP VIEW order_total; DROP TABLE order_line")
    with pytest.raises(JobsFailedError, match="no longer in the source.\nThe Default Edition has no data"):
        shop.publish(on_failure="exclude")
    assert values(shop, "OrderLine.quantity") == {} and shop.jobs["order_line"].state == "failed"


def test_a_job_that_never_succeeded_joins_later(workspace, sqlite):
    sqlite.run(
        "CREATE TABLE t (j TEXT); INSERT INTO t VALUES ('{'); CREATE VIEW v (j) AS SELECT j FROM t WHERE json(j) <> ''"
    )
    with pytest.raises(JobsFailedError, match="malformed JSON"):
        workspace.ingest(sqlite.url, name="db", tables="*")
    dataset = workspace.datasets["db"]
    assert (len(subjects(dataset, "T")), subjects(dataset, "V")) == (1, [])
    sqlite.run("UPDATE t SET j = '{}'")
    dataset.publish("v")
    assert (list(values(dataset, "T.j").values()), list(values(dataset, "V.j").values())) == (["{"], ["{}"])


def test_publish_takes_no_change_from_the_schema(ingest, postgresql):
    dataset = ingest(postgresql, "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 2)")
    postgresql.run("ALTER TABLE t ADD extra int DEFAULT 3")
    assert "new columns, which are left out: extra" in dataset.publish().notes[0]
    postgresql.run("ALTER TABLE t ALTER n TYPE text")
    with pytest.raises(JobsFailedError, match="changed from integer to text"):
        dataset.publish()
    ingest(postgresql)
    assert (values(dataset, "T.n"), values(dataset, "T.extra")) == ({"1": "2"}, {"1": ("3", "integer")})


def test_the_data_of_a_table_that_is_gone_stays_until_its_job_is_removed(workspace, shop, shop_file):
    shop_file.run("DROP TABLE supplier")
    workspace.ingest("shop")
    assert shop.jobs["supplier"].state == "table gone" and len(subjects(shop, "Supplier")) == 8
    assert "supplier" not in [job.job for job in shop.publish().jobs]
    shop.jobs.remove("supplier")
    assert subjects(shop, "Supplier") == []


def test_removing_a_job_removes_its_rows_and_links_to_it(workspace, shop):
    shop.jobs.remove("supplier")
    for _ in ("removed", "ingested again"):
        assert values(shop, "Product.supplier") == values(shop, "Supplier.name") == {}
        assert shop.query(
            "ASK { GRAPH ?g { :Supplier owl:deprecated true . :Product.supplier owl:deprecated true } }"
        )
        workspace.ingest("shop")
    workspace.ingest("shop", tables="supplier")
    assert len(subjects(shop, "Supplier")) == 8 and values(shop, "Product.supplier")


def test_removing_a_run_spares_what_later_editions_use(workspace, shop, shop_file):
    shop_file.run("UPDATE product SET name = 'New'")
    first, second = shop.runs[1], shop.publish()
    workspace.export("shop@run:1", old := workspace.path.parent / "old.nt")
    assert b'"New"' not in old.read_bytes()
    with pytest.raises(ConflictError, match="current Default Edition"):
        workspace.runs.remove(second.number)
    workspace.runs.remove(1)
    left = files_under(run_folder(workspace, first))
    assert "parquet/orders-0.parquet" in left and not {"parquet/product-0.parquet", "manifest.json"} & set(
        left
    )
    workspace.store.rebuild()
    assert_store_matches_export(shop)


@pytest.mark.parametrize("removed", ["shop", "tiny"])
def test_removing_a_dataset_leaves_the_other_whole(workspace, shop, sqlite, removed):
    sqlite.run("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)")
    workspace.ingest(sqlite.url, name="tiny")
    with pytest.raises(ConflictError, match="dataset remove"):
        workspace.sources.remove(removed)
    workspace.datasets.remove(removed)
    (kept,) = workspace.datasets
    assert_store_matches_export(kept)
    graphs = {row["g"] for row in workspace.query("SELECT DISTINCT ?g { GRAPH ?g {} }")}
    assert graphs == {kept.info().graph, kept.info().graph + "/model", "https://graphingest.example/catalog"}
    assert len(list((workspace.path / "data").iterdir())) == len(generations(workspace)) == 1


def test_the_store_is_rebuilt_from_the_data_store_alone(workspace, shop, shop_file):
    shop_file.path.unlink()
    shutil.rmtree(workspace.path / "store")
    with pytest.raises(WorkspaceError, match="store rebuild"):
        shop.query("ASK {}")
    assert workspace.store.rebuild() == shop.info().triples
    assert_store_matches_export(shop)
    workspace.store.compact()
    assert_store_matches_export(shop)
    assert len(generations(workspace)) == 1


def test_publishing_restores_a_deleted_store(workspace, shop):
    shutil.rmtree(workspace.path / "store")
    shop.publish()
    assert_store_matches_export(shop)


def test_a_workspace_can_be_moved_to_an_awkward_path(workspace, shop, shop_file, tmp_path):
    workspace.close()
    moved = graphingest.open(shutil.move(workspace.path, tmp_path / "it's [a]=b* é")).datasets["shop"]
    shop_file.run("UPDATE product SET name = 'New'")
    moved.publish()
    assert set(values(moved, "Product.name").values()) == {"New"}


def test_a_folder_with_somebody_elses_files_is_not_taken_over(tmp_path, shop_file):
    (tmp_path / "scratch").mkdir()
    with pytest.raises(WorkspaceError, match="not a workspace"):
        graphingest.open(tmp_path).ingest(shop_file.url)


def test_the_base_iri_comes_from_the_option_or_the_workspace(workspace, shop_file):
    workspace.set(base_iri="https://data.example.com")
    assert (
        workspace.ingest(shop_file.url).dataset.info().graph
        == "https://data.example.com/shop/edition/default"
    )
    other = workspace.ingest("shop", dataset="other", base_iri="urn:x:").dataset
    assert other.query("ASK { <urn:x:other/Customer/1> a :Customer }")
    assert workspace.ingest("shop", base_iri="urn:y:").plan.breaking
    assert other.query("ASK { <urn:y:other/Customer/1> a :Customer }")


def test_a_load_in_several_rounds_stores_every_triple(workspace, ingest, sqlite, monkeypatch):
    """The sizes are scaled down, so that 60,000 triples take the path of many millions."""
    sizes = {"BULK_LINES": 100, "_LINES_IN_FLIGHT": 4000, "_SMALL_BATCH": 2000, "_BATCHES_PER_MERGE": 4}
    for name, size in sizes.items():
        monkeypatch.setattr(f"graphingest.index.loader.{name}", size)
    monkeypatch.setattr("graphingest.mapping.statements._CHUNK_BYTES", 100_000)
    rows = (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) SELECT i, i FROM n"
    )
    dataset = ingest(sqlite, f"CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO t {rows}")
    sqlite.run("UPDATE t SET n = -n WHERE id <= 3000")
    assert dataset.publish().added == 3000
    assert scalar(dataset, "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }") == 60_000
    assert (
        scalar(dataset, "SELECT (SUM(?n) AS ?sum) { ?s :T.n ?n }")
        == sqlite.rows("SELECT sum(n) FROM t")[0][0]
    )


def test_a_damaged_data_file_is_never_loaded(workspace, shop):
    (path,) = workspace.path.rglob("orders-0.parquet")
    content = bytearray(path.read_bytes())
    content[100] ^= 1
    path.write_bytes(content)
    with pytest.raises(WorkspaceError, match="orders-0.parquet is missing or damaged"):
        workspace.store.rebuild()
    assert len(subjects(shop, "Orders")) == 100
    workspace.datasets.remove("shop")
    assert_store_matches_export(workspace.ingest("shop").dataset)


def test_numbers_in_a_column_that_was_taken_for_text_need_an_ingest(ingest, sqlite):
    dataset = ingest(sqlite, "CREATE TABLE t (id INTEGER PRIMARY KEY, untyped)")
    sqlite.run("INSERT INTO t VALUES (1, 5)")
    with pytest.raises(JobsFailedError, match="now holds xsd:integer"):
        dataset.publish()
    assert values(ingest(sqlite), "T.untyped") == {"1": ("5", "integer")}
