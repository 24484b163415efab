"""Ways to look at what a file gives, without a workspace."""

import io
from collections import defaultdict

import graphingest
from tests.support.graphs import quads, short


def read(source, **options):
    """Each row's values by property, under the row's short IRI, and the notes."""
    stream = io.BytesIO()
    result = graphingest.convert(source, stream, name="t", **options)
    rows = defaultdict(dict)
    for quad in quads(stream.getvalue()):
        row = rows[short(quad.subject)]
        if not quad.predicate.value.endswith(("#type", "#label")):
            row[quad.predicate.value.rpartition(".")[2]] = short(quad.object)
    return dict(rows), "\n".join([*result.notes, *map(str, result.misfits)])


def numbered(cells, name="v", separator=";"):
    """A file with a key and one column."""
    return f"id{separator}{name}\n" + "".join(f"{n}{separator}{cell}\n" for n, cell in enumerate(cells, 1))


def column(source, name="v", **options):
    """One property's values in the order of the numeric key, and the notes."""
    rows, notes = read(source, **options)
    return [rows[key].get(name) for key in sorted(rows, key=lambda key: int(key.rpartition("/")[2]))], notes
