"""Dry runs, breaking changes and the model's versions, on the sample's second version."""

import json

import pytest

from graphingest import BreakingChangeError, NotFoundError
from tests.support.graphs import SHOP, exported, files_under, subjects
from tests.support.models import assert_agrees_with_model, differences

NEXT = SHOP.with_name("shop-v2.sql").read_text(encoding="utf-8")
RENAMES = {"supplier": "vendor", "customer.kind": "business_kind"}


def contents(folder):
    return {name: (folder / name).read_bytes() for name in files_under(folder)}


def test_a_dry_run_lists_everything_and_changes_nothing(workspace, shop, shop_file):
    shop_file.run(NEXT)
    before = contents(workspace.path)
    plan = workspace.ingest("shop", renames=RENAMES, dry_run=True).plan
    assert contents(workspace.path) == before
    assert differences(plan) >= {
        "class :Subscription added",
        "property :Customer.newsletter added",
        "property :Supplier.certification deprecated!",
        "property :Orders.employee deprecated!",
        "property :OrderLine.quantity widened!",
        "property :Orders.orderedOn widened!",
        "property :Product.sku changed",
        "property :Customer.kind changed",
        "mapping category changed!",
        "job subscription added",
        "job employee kept!",
    }
    assert {"job orders kept", "property :Product.category kept"} <= set(map(str, plan.changes))
    assert workspace.ingest("shop", renames=RENAMES).plan == plan
    assert_agrees_with_model(shop)


def test_a_dry_run_makes_no_workspace(cli, workspace):
    plan = json.loads(cli("ingest", SHOP, "--dry-run", "--json").stdout)
    assert {change["action"] for change in plan["changes"]} == {"added"} and not workspace.path.exists()


def test_fail_on_breaking_stops_the_ingest_and_is_remembered(workspace, shop, shop_file):
    shop_file.run("ALTER TABLE customer ADD fax text")
    workspace.ingest("shop", fail_on_breaking=True)
    shop_file.run("ALTER TABLE customer DROP city")
    before = exported(shop), shop.model.versions(), workspace.sources["shop"].history(), shop.runs.list()
    with pytest.raises(BreakingChangeError, match="property :Customer.city deprecated"):
        workspace.ingest("shop")
    assert (
        exported(shop),
        shop.model.versions(),
        workspace.sources["shop"].history(),
        shop.runs.list(),
    ) == before
    assert workspace.ingest("shop", allow_breaking=True).run.removed == len(subjects(shop, "Customer"))
    assert shop.info().settings.fail_on_breaking


def test_any_two_versions_can_be_compared(workspace, shop, shop_file):
    for change in ("ADD fax text", "DROP fax", "ADD vat int"):
        shop_file.run(f"ALTER TABLE customer {change}")
        workspace.ingest("shop")
    workspace.ingest("shop")
    assert [each.version for each in shop.model.versions()] == [1, 2, 3, 4]
    assert list(map(str, shop.model.diff())) == ["property :Customer.vat added (xsd:integer)"]
    assert {(c.name, c.action) for c in shop.model.diff(4, 1)} == {
        (":Customer.fax", "removed"),
        (":Customer.vat", "removed"),
    }
    with pytest.raises(NotFoundError, match="no version 9"):
        shop.model.diff(1, 9)


def test_the_command_line_marks_breaking_changes(cli, shop, shop_file):
    shop_file.run(NEXT)
    assert "perhaps renamed to business_kind" in cli("source", "reload", "shop").stdout
    done = cli("ingest", "shop", "--dry-run", "--fail-on-breaking", code=1)
    (line,) = (line for line in done.stdout.splitlines() if ":OrderLine.quantity" in line)
    assert line.split() == [
        "widened",
        "property",
        ":OrderLine.quantity",
        "BREAKING",
        "xsd:integer",
        "to",
        "xsd:decimal",
    ]
    assert "--rename 'supplier=vendor'" in done.stderr
    assert "needs two sides" in cli("ingest", "shop", "--rename", "supplier", code=2).stderr


def test_fail_on_breaking_is_remembered_when_it_stops_its_own_ingest(workspace, shop, shop_file):
    shop_file.run("ALTER TABLE customer DROP city")
    for options in ({"fail_on_breaking": True}, {}):
        with pytest.raises(BreakingChangeError):
            workspace.ingest("shop", **options)
