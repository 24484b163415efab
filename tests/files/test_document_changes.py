"""Nested documents over time: evolution, increments, selections, masks, filters and erasure."""

import json
import tomllib

import pyarrow.parquet as pq
import pytest
import tomli_w

import graphingest
from graphingest import JobsFailedError
from tests.files.test_documents import GRAPH, ORDERS, as_lines, as_parquet
from tests.support.documents import of_class, published, rows_of
from tests.support.graphs import exported

PEOPLE = [
    {"id": n, "mail": f"{name}@x.org", "home": {"city": f"{name}ton"}, "phones": [f"{name}-1", f"{name}-2"]}
    | {"visits": [{"place": f"{name}dale", "buys": [{"thing": f"{name}ware"}]}]}
    for n, name in enumerate(["ann", "bob"], 1)
]


def errors_of(work):
    with pytest.raises(JobsFailedError) as raised:
        work()
    return {job.job: job.error for job in raised.value.run.jobs if job.error}


@pytest.fixture
def people(workspace, write):
    return workspace.ingest(write("people.json", json.dumps({"data": PEOPLE}))).dataset


def test_publish_takes_records_that_lack_a_list_and_tells_of_new_ones(workspace, write):
    dataset = workspace.ingest(write("orders.json", json.dumps(ORDERS))).dataset
    write(
        "orders.json",
        json.dumps([{"id": 3, "customer": {"name": "Cy"}, "tags": "one", "items": [], "pays": [{"sum": 1}]}]),
    )
    notes = "\n".join(dataset.publish().notes)
    assert published(dataset) == {"Orders/3": {"id": "3", "customerName": "Cy", "tags": "one"}}
    assert "left out, which would make orders_pays" in notes
    workspace.ingest("orders")
    assert published(dataset)["OrdersPays/3/1"]["sum"] == "1"
    write("orders.json", json.dumps(ORDERS))
    workspace.ingest("orders")
    assert published(dataset) == GRAPH


def test_an_element_that_begins_to_repeat_fails_its_job_until_an_ingest(workspace, write):
    def save(inside):
        return write("t.xml", f'<all><row id="1">{inside}</row><row id="2"/></all>')

    dataset = workspace.ingest(save('<by>Ann</by><at city="Oslo"/>')).dataset
    before = published(dataset)
    for inside in (
        '<by>Ann</by><by>Al</by><at city="Oslo"/>',
        '<by>Ann</by><at city="Oslo"/><at city="Rome"/>',
    ):
        save(inside)
        assert "ingest" in errors_of(dataset.publish)["t"] and published(dataset) == before
    save('<by>Ann</by><by>Al</by><at city="Oslo"/><at city="Rome"/>')
    workspace.ingest("t")
    assert published(dataset)["T/1"]["by"] == ["Al", "Ann"]
    save('<by>Cy</by><at city="Bern"/>')
    dataset.publish()
    assert published(dataset)["T/1"] == {"id": "1", "by": "Cy", "at": "TAt/1/1"}


def test_a_broken_document_fails_its_jobs_and_nothing_is_lost(workspace, write):
    write("other.csv", "id\n1\n")
    dataset = workspace.ingest(write("orders.json", json.dumps(ORDERS, indent=1)).parent).dataset
    before = published(dataset)
    write("orders.json", json.dumps(ORDERS, indent=1)[:-20])
    for work in (dataset.publish, lambda: workspace.ingest("in")):
        errors = errors_of(work)
        assert errors.keys() == {"orders", "orders_items", "orders_items_parts"}
        assert all("orders.json, line " in each for each in errors.values()) and published(dataset) == before


def test_a_nested_key_that_repeats_gives_way_to_positions_at_an_ingest(workspace, write):
    dataset = workspace.ingest(write("t.json", '[{"id": 1, "lines": [{"sku": "A"}]}]')).dataset
    write("t.json", '[{"id": 1, "lines": [{"sku": "A"}, {"sku": "A"}]}]')
    assert "name them by their positions" in errors_of(dataset.publish)["t_lines"]
    workspace.ingest("t")
    assert [each[-4:] for each in published(dataset)["T/1"]["lines"]] == ["/1/1", "/1/2"]


def test_an_increment_reads_only_the_new_file(workspace, write):
    dataset = workspace.ingest(
        write("orders-1.jsonl", as_lines(ORDERS[:1])).parent / "orders-*.jsonl"
    ).dataset
    write("orders-2.jsonl", as_lines(ORDERS[1:]))
    run = dataset.publish(load="incremental")
    assert {job.job: job.read for job in run.jobs} == {
        "orders": 1,
        "orders_items": 1,
        "orders_items_parts": 0,
    }
    assert published(dataset) == GRAPH


@pytest.mark.parametrize(("name", "save"), [("orders.jsonl", as_lines), ("orders.parquet", as_parquet)])
def test_json_text_that_was_published_changes_only_through_a_plan(workspace, write, tmp_path, name, save):
    """The configuration is made into one of version 0.1.0, which records no layouts."""
    first = graphingest.open(tmp_path / "first").ingest(write(name, save(ORDERS)), options={"nested": "text"})
    first.dataset.export_configuration(path := tmp_path / "old.toml")
    configuration = tomllib.loads(path.read_text())
    del configuration["sources"]["orders"]["formats"]["nests"], configuration["sources"]["orders"]["options"]
    path.write_text(tomli_w.dumps(configuration))
    dataset = workspace.apply(path).dataset
    dataset.publish()
    workspace.ingest("orders")
    assert published(dataset) == published(first.dataset)
    assert published(dataset)["Orders/2"]["tags"] == '["old"]'
    with pytest.raises(graphingest.GraphingestError, match="breaking"):
        workspace.ingest("orders", options={"nested": "tables"}, fail_on_breaking=True)
    workspace.ingest("orders", options={"nested": "tables"}, allow_breaking=True)
    # The name `items` stays with the property that had the text.
    assert published(dataset) == json.loads(json.dumps(GRAPH).replace('"items"', '"items_2"'))


@pytest.mark.parametrize(
    ("choice", "kept"),
    [
        ({"tables": ["people"]}, "ton -1 dale ware"),
        ({"tables": ["people_visits_buys"]}, "ware"),
        ({"exclude_tables": ["people_visits"]}, "ton -1"),
        ({"exclude_columns": ["people.visits", "people.home"]}, "-1"),
        ({"exclude_columns": ["people.phones"]}, "ton dale ware"),
        ({"columns": ["people.id", "people.home"]}, "ton"),
    ],
)
def test_a_selection_holds_for_what_is_nested(write, choice, kept):
    found = str(rows_of(write("people.json", json.dumps(PEOPLE)), **choice))
    assert [each for each in ("ton", "-1", "dale", "ware") if f"ann{each}" in found] == kept.split()


def test_masks_and_filters_reach_nested_rows(people):
    people.jobs.set("people", mask=["id", "phones"], filter="home_city <> 'bobton'")
    people.publish()
    rows = published(people)
    (person,), (visit,), (buy,) = (
        of_class(rows, f"People{each}").values() for each in ("", "Visits", "VisitsBuys")
    )
    assert person["id"] == visit["peopleId"] == buy["peopleId"] != "1" and rows[visit["people"]] == person
    assert "bob" not in str(rows) and "ann-" not in str(rows) and buy["thing"] == "annware"


def test_a_rule_for_a_field_holds_for_all_that_is_in_it(people):
    people.jobs.set("people", drop=["home"], mask=["visits"])
    people.publish()
    rows = published(people)
    assert not [each for each in ("annton", "anndale", "annware") if each in str(rows)]
    assert len(rows[rows[rows["People/1"]["visits"]]["buys"]]["thing"]) == 32


def test_a_hidden_value_stays_hidden_when_its_object_becomes_a_list(workspace, write):
    card = {"bank": "Nord", "digits": "4711"}
    path = write("t.json", json.dumps([{"id": 1, "card": card}]))
    dataset = workspace.ingest(path, exclude_columns=["t.card_digits"]).dataset
    write("t.json", json.dumps([{"id": 1, "card": [card, card]}]))
    workspace.ingest("t")
    assert published(dataset)["TCard/1/2"]["bank"] == "Nord" and b"4711" not in exported(dataset)


def test_an_excluded_list_stays_out_under_a_new_name(workspace, write):
    path = write("t.json", '[{"id": 1, "health": [{"has": "flu"}]}]')
    dataset = workspace.ingest(path, exclude_columns=["t.health"]).dataset
    write("t.json", '[{"id": 1, "medical": [{"has": "flu"}]}]')
    workspace.ingest("t")
    assert published(dataset) == {"T/1": {"id": "1"}}


def test_the_digest_of_a_record_tells_nothing_of_a_hidden_value(workspace, write):
    path = write("t.json", '[{"by": "Ann", "pin": 12, "lines": [{"n": 1}]}]')
    (plain,) = of_class(rows_of(path), "T")
    rows = published(workspace.ingest(path, exclude_columns=["t.pin"]).dataset)
    ((key, record),) = of_class(rows, "T").items()
    assert plain not in str(rows) and rows[record["lines"]]["t"] == f"T/{key}"


@pytest.mark.parametrize("which", [{"key": 1}, {"key": "ann@x.org", "by": "mail"}])
def test_erasing_a_record_erases_the_rows_within_it_for_good(people, workspace, write, which):
    erased = people.erase("people", **which)
    assert erased.nested == ("people_visits", "people_visits_buys") and not erased.views + erased.referring
    assert b"ann" not in exported(people) and b"bobware" in exported(people)
    stored = [pq.read_table(each).to_pylist() for each in workspace.path.rglob("*.parquet")]
    assert "bobware" in str(stored) and "annware" not in str(stored)
    again = [{**PEOPLE[0], "id": 3 if "by" in which else 1}, PEOPLE[1]]
    write("people.json", json.dumps({"data": again}))
    people.publish()
    assert b"ann" not in exported(people) and b"bobware" in exported(people)


_RECORDS = [{"id": 1, "n": "Ann", "pin": "p-1"}, {"id": 2, "n": "Bob", "pin": "p-2"}]
_PAGE = {"page": 1, "data": _RECORDS}


def test_records_keep_their_table_and_its_rules_when_a_wrapper_comes_or_goes(workspace, write):
    dataset = workspace.ingest(write("s.json", json.dumps(_PAGE)), exclude_columns=["s.pin"]).dataset
    dataset.erase("s", key=1)
    dataset.jobs.set("s", mask=["n"])
    dataset.publish()
    before = of_class(published(dataset), "S")
    for form in (_RECORDS, {"page": 1, "data": []}, {"by": "x", "reply": {"staff": _RECORDS}}):
        write("s.json", json.dumps(form))
        workspace.ingest("s", allow_breaking=True)
        assert not [each for each in (b"Ann", b"Bob", b"p-2") if each in exported(dataset)]
    assert of_class(published(dataset), "S") == before and list(before) == ["2"]


@pytest.mark.parametrize("forms", [(_PAGE, _RECORDS), (_RECORDS, _PAGE)])
def test_a_file_that_is_wrapped_unlike_the_others_is_refused(workspace, write, forms):
    pattern = write("s-1.json", json.dumps(forms[0])).parent / "s-*.json"
    dataset = workspace.ingest(pattern, name="s", exclude_columns=["*.pin"]).dataset
    write("s-2.json", json.dumps(forms[1]))
    assert all("s-2.json has the records of s" in each for each in errors_of(dataset.publish).values())


def test_an_erased_row_without_a_key_stays_out_when_its_position_shifts(workspace, write):
    def save(*names):
        guests = [{"who": each, "note": None, "gifts": [{"what": f"{each}'s"}]} for each in names]
        other = {"id": 2, "guests": [{"who": "Di", "note": "late", "gifts": []}]}
        return write("ev.json", json.dumps([{"id": 1, "guests": guests}, other]))

    dataset = workspace.ingest(save("Bob", "Ann")).dataset
    save("Ann", "Bob", "Cy")
    dataset.publish()
    erased = dataset.erase("ev_guests", key="1/2")
    assert (erased.nested, erased.views, erased.referring) == (("ev_guests_gifts",), (), ())
    assert "Bob" not in str([pq.read_table(each).to_pylist() for each in workspace.path.rglob("*.parquet")])
    for names in (["Bob", "Cy"], ["Ann", "Cy"]):
        save(*names)
        dataset.publish()
        rows, others = published(dataset), {*names} - {"Bob"}
        assert {each["who"] for each in of_class(rows, "EvGuests").values()} == {*others, "Di"}
        assert {each["what"][:-2] for each in of_class(rows, "EvGuestsGifts").values()} == others


def test_rows_that_a_digest_names_are_erased_only_by_their_values(workspace, write):
    def save(note):
        records = [{"note": note, "guests": [{"who": "Ann"}, {"who": "Bob"}]}, {"note": note, "guests": []}]
        return write("ev.json", json.dumps(records))

    dataset = workspace.ingest(save("early")).dataset
    for table, rows in (("ev", "Ev"), ("ev_guests", "EvGuests")):
        with pytest.raises(graphingest.UsageError, match="has no key"):
            dataset.erase(table, key=min(of_class(published(dataset), rows)).partition("/")[2])
    dataset.erase("ev_guests", key="Bob", by=["who"])
    save("late")
    dataset.publish()
    assert [each["who"] for each in of_class(published(dataset), "EvGuests").values()] == ["Ann"]


def test_an_object_is_erased_by_the_name_of_its_field(people):
    assert "people.home_city" in people.erase("people", column="home").columns
    assert b"annton" not in exported(people)
    people.publish()
    assert b"annton" not in exported(people) and b"anndale" in exported(people)


def test_an_array_of_ids_has_a_note_that_leads_to_links(workspace, write):
    write("products.json", '[{"id": 7, "name": "Tea"}, {"id": 8, "name": "Jam"}]')
    folder = write("orders.json", '[{"id": 1, "product_ids": [8, 7]}]').parent
    assert "orders.product_ids.nested=tables" in str(list(map(str, workspace.ingest(folder).notes)))
    options = {"orders.product_ids.nested": "tables"}
    rows = published(workspace.ingest("in", options=options, allow_breaking=True).dataset)
    links = {each["position"]: each["product"] for each in of_class(rows, "OrdersProductIds").values()}
    assert links == {"1": "Products/8", "2": "Products/7"}
