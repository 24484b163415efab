"""Each table has an address, behind the caller's rights."""

import io

import pyarrow.parquet as pq

from tests.support.web import web_client


def test_a_table_is_served_to_those_who_may_read_it(workspace, shop):
    headers = {"Authorization": f"Bearer {workspace.access.add_token('analyst', role='member')}"}
    with web_client(workspace) as client:
        assert client.get("/datasets/shop/tables/Customer.csv").status_code == 401
        assert client.get("/datasets/shop/tables/Customer.csv", headers=headers).status_code == 404
        workspace.access.grant("analyst", "shop")
        listed = client.get("/api/datasets/shop/tables?edition=run:1", headers=headers).json
        urls = next(each["urls"] for each in listed if each["name"] == "Customer")
        assert urls["csv"] == "/datasets/shop/tables/Customer.csv?edition=run:1"
        rows = pq.read_table(io.BytesIO(client.get(urls["parquet"], headers=headers).data))
        assert rows.sort_by("id") == shop.sql("FROM Customer ORDER BY id").to_arrow()
        assert client.get(urls["csv"], headers=headers).text.startswith("iri,label,id,name,")
        missing = client.get("/datasets/shop/tables/Custmer.csv", headers=headers)
        assert missing.status_code == 404 and '"Customer"' in missing.text
    events = [(each.who, each.target, each.outcome) for each in workspace.audit.list(action="export")]
    assert events.count(("analyst", "shop", "done")) == 2
