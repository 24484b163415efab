"""What the catalog says of a dataset: its classes, and what a validation has found while that is true."""

import pytest

PICTURE = "89504E47" + "00" * 996


@pytest.fixture
def depot(workspace, sqlite):
    sqlite.run(f"""
        CREATE TABLE bin (id INTEGER PRIMARY KEY, photo BLOB);
        CREATE TABLE part (id INTEGER PRIMARY KEY, bin INTEGER REFERENCES bin);
        INSERT INTO bin VALUES (1, x'{PICTURE}');
        INSERT INTO part VALUES (1, 1), (2, 7);
    """)
    return workspace.ingest(sqlite.url, name="depot").dataset


def test_violations_count_until_the_data_changes(workspace, sqlite, depot):
    def health(name="depot"):
        return workspace.explorer.listing(name).health

    depot.editions.save("first")
    workspace.graphmarts.create("mart", "depot@first")
    assert not workspace.validate("depot@first").passed
    assert health() == health("mart") == "healthy"
    workspace.validate("depot")
    workspace.validate("mart")
    assert health() == health("mart") == "invalid"
    assert workspace.explorer.listing("depot").reasons == ("Validation found 1 violation.",)
    depot.publish()
    assert health() == "invalid"
    sqlite.run("DELETE FROM part WHERE id = 2;")
    depot.publish()
    assert (health(), health("mart")) == ("healthy", "invalid")


def test_the_catalog_names_classes_and_an_entity_shows_its_picture(client, depot):
    assert "Part, Bin" in client.page("/")
    page = client.page("/resource?iri=https://graphingest.example/depot/Bin/1")
    assert 'src="data:image/png;base64,iVBORw' in page and "1.0 kB" in page
    assert PICTURE not in page
