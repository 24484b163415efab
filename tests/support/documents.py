"""Ways to look at what nested documents give."""

from collections import defaultdict

from tests.support.graphs import converted, exported, quads, short


def _by_row(statements):
    rows = defaultdict(lambda: defaultdict(list))
    for quad in statements:
        row, name = rows[short(quad.subject)], quad.predicate.value
        if "/model#" in name:
            value = short(quad.object)
            row[name.rpartition(".")[2]].append(value if isinstance(value, str) else value[0])
    return {
        key: {name: each[0] if len(each) == 1 else sorted(each) for name, each in row.items()}
        for key, row in rows.items()
    }


def rows_of(source, **options):
    """Each row's values and links by property, as texts, under the row's short IRI. Several are a list."""
    return _by_row(quads(converted(source, name="t", **options)))


def published(dataset):
    """The same for a dataset's Default Edition."""
    return _by_row(quads(exported(dataset)))


def of_class(rows, name):
    """The rows of one class, by their keys."""
    return {key.partition("/")[2]: row for key, row in rows.items() if key.startswith(f"{name}/")}
