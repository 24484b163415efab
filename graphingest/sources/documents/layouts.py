"""Lays a shape out in tables: which values are columns, which are rows of their own, and their names."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from graphingest.errors import Message, SourceError
from graphingest.sources.documents.nests import IF_ARRAY, Field, Form, Nest, Path, Role, label, name_of
from graphingest.sources.documents.runs import ORDER
from graphingest.sources.documents.shapes import Shape
from graphingest.sources.documents.wrappers import OUTERMOST, Place, find_moves, moved
from graphingest.sources.files.cells import unique_names
from graphingest.sources.files.options import Options
from graphingest.sources.files.streams import MAX_COLUMNS
from graphingest.sources.keys.names import lower_words, singular

MAX_TABLES = 1000
LAYOUT_OPTIONS = ("nested", "keys", "records")
# An array of more values is a table, and so is an array of arrays with up to so many texts each.
_MOST_VALUES, _MOST_POSITIONS = 100_000, 200
_MOST_ROWS_IN_A_RECORD = 1000
# Names for a list of records that say nothing of what they are.
_ANY_RECORDS = re.compile(
    r"data|results?|records?|rows?|values?|features|entry|entries|hits|docs|documents?|elements?|list|objects"
    r"|content|payload|response|nodes|edges|graph|members?|item|items|children|resources|"
)
_PAGING = (
    r".*meta(?:data)?|links?|pag(?:e|ing|ination).*|.*page|total.*|count|offset|limit|next.*|prev.*|cursor"
    r"|hasmore|odata.*|took|numfound|start.*"
)
_OF_PAGE = re.compile(_PAGING)
_OF_WRAPPER = re.compile(
    rf"{_PAGING}|status.*|code|message|success|ok|errors?|warnings?|self|(?:api|schema)?version|kind|type|object"
    r"|context|generat.*|timestamp|request.*|schema|crs|bbox|etag|help|incompleteresults|timedout|shards"
    r"|maxscore|size|length|info|query|license|copyright"
)
_ASIDE = re.compile("meta|metadata|links?|errors|warnings|messages|context")
_LINES = ("item", "items", "children", "members")
_IDS = ("id", "uuid", "guid")
# Arrays with these last words are sets. The order of any other is kept.
_SETS = re.compile(
    r"tag|label|category|keyword|genre|role|type|topic|subject|flag|permission|scope|group|feature|alias"
    r"|aliase|synonym|skill|interest|hobby"
)
# MongoDB's exports wrap a value in an object that names its type.
_TYPE_MARKS = {"$oid", "$date", "$numberLong", "$numberInt", "$numberDouble", "$numberDecimal"}
# GeoJSON, JSON:API, Elasticsearch, Airtable and GraphQL keep a record's own fields under these names.
_OWN_FIELDS = ("properties", "attributes", "_source", "fields", "node")
_SUFFIXES = {"order": "_in_order", "markup": "_xml"}


@dataclass(frozen=True)
class Context:
    """What a layout depends on beside the shape. The files' own name is the table of the `options`.

    `syntax` is "json", "lines", "xml", "typed", or "rows" for a database's. `published` has the columns of a
    table that was ingested without a layout, `plain` those that are no part of the shape, and `taken` the
    names of other tables. Those `of_others` belong to other files.
    """

    options: Options
    syntax: str = ""
    root: str = ""
    is_one_file: bool = False
    recorded: Nest | None = None
    published: Collection[str] = ()
    plain: Collection[str] = ()
    taken: Collection[str] = ()
    of_others: Collection[str] = ()
    prefixes: Mapping[str, str] = field(default_factory=dict)
    is_learning: bool = True


def lay_out(shape: Shape, context: Context) -> Nest:
    """The tables for the shape of some files, which is changed."""
    recorded, given = context.recorded, context.options.values
    options = tuple(f"{path}={given[path]}" for path in given if path.rpartition(".")[2] in LAYOUT_OPTIONS)
    if context.syntax == "xml":
        _find_lists(shape, context.root)
        children = [each for name, each in shape.members.items() if not name.startswith("@")]
        if len(children) == 1 and children[0].objects and not any(_lists(shape)):
            children[0].is_array = True  # The root is there only to hold records, of which it has one.
    is_as_before = bool(recorded and recorded.options == options)
    if recorded and (moves := _moves(shape, context)):
        taken = [*context.of_others, *(each.name for each in recorded.walk())]
        recorded = moved(recorded, moves, unique_names([*taken, f"{context.options.table}_document"])[-1])
        context, keeps_role = replace(context, recorded=recorded), True
    else:
        keeps_role = is_as_before
    if recorded and is_as_before:
        _recall(recorded, shape, keeps_absent=not context.is_learning)
    role = recorded.role if recorded and keeps_role else _role_of(shape, context)
    nest = replace(_Layout(context).outermost(shape, role), options=options)
    if len(nest.chains) > MAX_TABLES:
        raise SourceError(
            f"{context.options.table} would make more than {MAX_TABLES:,} tables, which is the limit.",
            Message("Keep a field whole with {}.", context.options.advice("nested", "text", "FIELD")),
        )
    return nest


def _word(name: str) -> str:
    return "".join(lower_words(label(name)))


def id_of(name: str) -> str | None:
    """`product_id` for `product_ids`, and nothing for a name that is not that of a list of ids."""
    words = lower_words(name)
    return "_".join([*words[:-1], "id"]) if len(words) > 1 and words[-1] == "ids" else None


def _is_list_of(holder: str, item: str) -> bool:
    """Whether the names go together as `<lines>`, `<LineList>` or `<ArrayOfLine>` does with `<line>`."""
    outer, noun = _word(holder), singular(_word(item))
    bare = re.sub("^(?:array|list)of|(?:list|set|collection|array)$", "", outer)
    return (bare != outer or singular(outer) != outer) and outer != _word(item) and singular(bare) == noun


def _find_lists(shape: Shape, name: str) -> None:
    """XML does not show that an element may repeat, unless it does or its parent's name says so."""
    for inner, member in shape.members.items():
        if not inner.startswith("@") and _is_list_of(name, inner):
            member.is_array = True
        _find_lists(member, inner)


# What an earlier ingest found


def _is_general(path: Path) -> bool:
    return bool(_ANY_RECORDS.fullmatch(_word(name_of(path[-1:]))))


def _moves(shape: Shape, context: Context) -> dict[str, Place]:
    if not context.recorded or context.syntax in ("typed", "rows"):
        return {}
    is_one = shape.count == 1 and not shape.is_array and context.syntax != "lines"
    may_wrap = is_one or _role_of(shape, replace(context, options=Options())) != "records"
    return find_moves(context.recorded, shape, may_wrap=may_wrap, is_general=_is_general)


def require_one_wrapping(shapes: Mapping[str, Shape], merged: Shape, context: Context) -> None:
    """Refuse files of which only some have a new wrapper, or have lost it. `shapes` are by file."""
    common = _moves(merged, context)
    for file, shape in shapes.items() if len(shapes) > 1 else ():
        for table, place in _moves(shape, context).items():
            is_wrapping = place == OUTERMOST or _is_general(place[0]) or table == context.options.table
            if is_wrapping and common.get(table) != place:
                raise SourceError(
                    f"{file} has the records of {table} in {name_of(place[0]) or 'no wrapper'}, "
                    "unlike the other files.",
                    "Save all files in one form, or ingest those of each form as a source of their own.",
                )


def _recall(nest: Nest, row: Shape, *, keeps_absent: bool) -> None:
    """Widen a shape by a layout: what has been a list or a table stays one, however little is in it now."""
    is_empty = not row.values
    for own in nest.fields.values():
        is_kept = is_empty or (own.optional and keeps_absent)
        if own.form not in ("key", "position", "markup") and (shape := _find(row, own.path, create=is_kept)):
            _recall_field(shape, own)
    # A list that all records had is empty if none has it now. But beside a new one it may have been renamed.
    is_alone = {path for path, _ in _lists(row)} <= {each.path for each in nest.nested}
    may_be_empty = is_empty or (is_alone and not keeps_absent and nest.role == "records")
    for inner in nest.nested:
        if not (shape := _find(row, inner.path, create=may_be_empty or inner.optional)):
            continue
        if inner.is_keyed:
            shape.objects = shape.objects or 1
            shape = shape.key_by_ids()
        else:
            shape.is_array = shape.stays_table = True
        _recall(inner, shape, keeps_absent=keeps_absent)


def _recall_field(shape: Shape, own: Field) -> None:
    if own.form == "value":
        shape.has_texts |= not shape.values
    elif own.form == "prose":
        shape.is_prose = True
    elif own.form == "json":
        shape.stays_text = True
    else:
        shape.is_array = True
        shape.has_texts |= not shape.values
        shape.longest = max(shape.longest, 2 if own.form == "order" else 1)


def _find(shape: Shape, path: Path, *, create: bool) -> Shape | None:
    for step in path:
        if isinstance(step, int):
            if not (shape.inner or create):
                return None
            shape = shape.arrays()
            if step != IF_ARRAY:
                shape.longest, shape.has_texts = max(shape.longest, step), True
                return None
        elif shape.entries or not (create or step in shape.members):
            return None
        else:
            shape.objects = shape.objects or 1
            shape = shape.member(step)
    return shape


# Wrappers


def _has_rows(shape: Shape) -> bool:
    """Whether a field is an array whose items are a table."""
    if not shape.is_array:
        return False
    inner = shape.inner
    is_of_rows = shape.stays_table or bool(inner and (_has_rows(inner) or inner.has_texts))
    return bool(shape.objects and not shape.is_prose) or is_of_rows or shape.longest > _MOST_VALUES


def _lists(shape: Shape, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Shape]]:
    """The tables that lie directly within an object, at any depth of objects."""
    if shape.entries:
        yield path, shape.entries
    for name, member in shape.members.items() if not shape.is_prose else ():
        if _has_rows(member) or (member.inner and _ANY_RECORDS.fullmatch(_word(name))):
            yield (*path, name), member
        elif not member.is_array:
            yield from _lists(member, (*path, name))


def _main_lists(shape: Shape) -> dict[tuple[str, ...], Shape]:
    """Those of a document's lists that are not just a few links or warnings beside the others."""
    found = dict(_lists(shape))
    return {
        path: each
        for path, each in found.items()
        if not (path and _ASIDE.fullmatch(_word(path[0])) and each.longest <= 10)
    } or (found if shape.count <= 1 else {})


def is_one_record(shape: Shape, syntax: str) -> bool:
    """Whether a file is one object that is a record itself, and no list of records."""
    is_object = shape.count == 1 and shape.members and not shape.is_array
    has_values = any(each.has_scalars for each in shape.members.values())
    return bool(is_object and has_values) and _role_of(shape, Context(Options(), syntax)) == "records"


def _role_of(shape: Shape, context: Context) -> Role:
    """Whether the documents are records themselves, going by what they have beside their lists."""
    is_one = context.is_one_file and shape.count <= 1 and context.syntax != "lines"
    given = context.options.get("records")
    if given == "documents" or context.syntax in ("typed", "rows") or (context.published and not given):
        return "records"
    if shape.is_array:  # Pages of records, or a header and then the records.
        is_paged = shape.inner and shape.inner.objects and (not shape.objects or shape.longest == 2)
        return "wrapper" if is_paged else "records"
    lists = _main_lists(shape)
    if given or not lists:
        return "wrapper" if given else "records"
    ways = {path[:at] for path in lists for at in range(len(path) + 1)}
    others = [
        _word(name)
        for way in ways - lists.keys()
        for name in (_find(shape, way, create=False) or Shape()).members
        if (*way, name) not in ways and name != ORDER
    ]
    has_id = any(each in _IDS for each in others)
    is_general = all(_ANY_RECORDS.fullmatch(_word(path[-1] if path else "")) for path in lists)
    is_bare = all(map(_OF_WRAPPER.fullmatch, others))
    if is_one:
        is_small = all(each.values <= _MOST_ROWS_IN_A_RECORD for each in lists.values())
        if (
            has_id
            and is_small
            and (not is_general or any(_word(path[-1]) in _LINES for path in lists if path))
        ):
            return "records"
        return "wrapper" if is_bare or ("features",) in lists else "document"
    # An event that has only a type, a time and its data is a record still.
    is_page = any(map(_OF_PAGE.fullmatch, others)) or (
        context.syntax != "lines" and (is_general or not others)
    )
    return "wrapper" if (is_bare and is_page) or (("features",) in lists and not has_id) else "records"


# Tables and columns


@dataclass
class _Draft:
    """A table whose columns have no names yet. Each comes with the name that it would like."""

    name: str
    rows: int
    recorded: Nest | None
    role: Role = "records"
    fields: list[tuple[Field, str]] = field(default_factory=list)
    nested: list[Nest] = field(default_factory=list)
    members: Collection[str] = ()


class _Layout:
    def __init__(self, context: Context) -> None:
        self._context = context
        recorded = [each.name for each in context.recorded.walk()] if context.recorded else []
        self._taken = {name.casefold() for name in (*context.taken, *recorded)}
        self._group = context.options.table
        self._only_list: tuple[str, ...] | None = None

    def outermost(self, shape: Shape, role: Role) -> Nest:
        recorded = self._context.recorded
        name = recorded.name if recorded and recorded.role == role else self._group
        if role != "records" and not (recorded and recorded.role == role):
            main = list(_main_lists(shape)) or [()]
            own = [path for path in main if self._is_named_as_group(path, is_only=len(main) == 1)]
            if own:
                self._only_list, name = own[0], self._free(f"{self._group}_document")
        self._taken.add(name.casefold())
        draft = _Draft(name, shape.values, recorded, role)
        self._add_row(draft, shape)
        if role == "document":
            draft.fields.append((Field((), "position"), "position"))
        return replace(self._finished(draft, self._context.plain), role=role)

    def _is_named_as_group(self, path: tuple[str, ...], *, is_only: bool) -> bool:
        words = [_word(each) for each in path[-2:]] or [""]
        is_general = is_only and all(map(_ANY_RECORDS.fullmatch, words[-1:]))
        return is_general or singular(_word(self._group)) in map(singular, words)

    def _free(self, *names: str) -> str:
        numbered = (f"{names[-1]}_{number}" for number in range(2, len(self._taken) + 3))
        name = next(each for each in (*names, *numbered) if each.casefold() not in self._taken)
        self._taken.add(name.casefold())
        return name

    # Values

    def _add_row(self, draft: _Draft, shape: Shape) -> None:
        """Add what an item of an array has."""
        inner = shape.inner
        self._add_single(draft, shape, (), (), optional=False)
        if not inner:
            return
        is_table = inner.objects or inner.stays_table or inner.longest > _MOST_POSITIONS
        if is_table or self._context.syntax == "typed":
            self._add_field(draft, inner, (IF_ARRAY,), (), optional=inner.count < draft.rows)
        else:
            positions = range(1, inner.longest + 1)
            draft.fields += ((Field((at,), "json", optional=True), label(at)) for at in positions)

    def _add_field(self, draft: _Draft, shape: Shape, path: Path, words: Path, *, optional: bool) -> None:
        """Add a member of the rows. Its name is made of `words`."""
        name = name_of(words) or "value"
        is_top_list = draft.role != "records" and bool(shape.inner and _ANY_RECORDS.fullmatch(_word(name)))
        if self._stays_text(draft, shape, path, name) and not is_top_list:
            draft.fields.append((Field(path, "json", optional), name))
        elif (
            _has_rows(shape) or is_top_list or (shape.is_array and (shape.is_prose or self._is_linked(name)))
        ):
            self._add_table(draft, shape, Nest("", path, optional=optional), words)
        elif shape.inner:  # Such as coordinates, whose numbers mean nothing one by one.
            draft.fields.append((Field(path, "json", optional), name))
        elif not shape.is_array:
            self._add_single(draft, shape, path, words, optional=optional)
        elif shape.has_scalars:
            draft.fields.append((Field(path, "values", optional), name))
            if shape.longest > 1 and not _SETS.fullmatch(singular((lower_words(name) or ("",))[-1])):
                draft.fields.append((Field(path, "order", optional), name))

    def _is_linked(self, name: str) -> bool:
        """Whether an array of ids is asked for as a table, whose rows can have links."""
        given = {path.casefold(): each for path, each in self._context.options.values.items()}
        own = (each for path, each in given.items() if path.endswith(f".{name.casefold()}.nested"))
        return bool(id_of(name)) and "tables" in own

    def _stays_text(self, draft: _Draft, shape: Shape, path: Path, name: str) -> bool:
        """A column that has been published as JSON text stays so until the user says otherwise."""
        if not (shape.is_array or shape.objects or shape.stays_text) or not name_of(path):
            return shape.stays_text
        if given := Options(self._context.options.values, draft.name).get("nested", name):
            return given == "text" and (
                draft.role == "records" or not (_has_rows(shape) or any(_lists(shape)))
            )
        was_text = draft.recorded and any(
            each.path == path and each.form == "json" for each in draft.recorded.fields.values()
        )
        is_outermost = len(path) == 1 and draft.name == self._group
        return bool(was_text or (is_outermost and unique_names([str(path[0])])[0] in self._context.published))

    def _add_single(self, draft: _Draft, shape: Shape, path: Path, words: Path, *, optional: bool) -> None:
        """Add the values of a field that are not arrays."""
        name = name_of(words) or ("text" if self._context.syntax == "xml" else "value")
        if shape.is_prose:
            draft.fields += ((Field(path, form, optional), name) for form in ("prose", "markup"))
        elif shape.has_scalars or (path and not shape.objects and draft.role != "wrapper"):
            is_sparse = optional or bool(shape.objects)
            draft.fields.append((Field(path, "value", is_sparse), name))
        if shape.entries:
            self._add_table(draft, shape.entries, Nest("", path, is_keyed=True, optional=optional), words)
        members = {name: each for name, each in shape.members.items() if not shape.is_prose or name[0] == "@"}
        if shape.is_prose or draft.role == "wrapper":  # Markup has the order, and records have none.
            members.pop(ORDER, None)
        draft.members = draft.members if path else members.keys()
        is_all = len(draft.members) == 1 and _ANY_RECORDS.fullmatch(_word(name))
        is_record = (
            len(path) == 1 and (name in _OWN_FIELDS or is_all) and self._context.syntax in ("json", "lines")
        )
        for step, member in members.items():
            before = () if is_record and draft.role == "records" and step not in draft.members else words
            own = () if before and self._needs_no_name(shape, step, words) else (self._spelt(step, members),)
            is_sparse = member.count < max(draft.rows, 1) or (draft.role == "wrapper" and not member.objects)
            is_sparse |= step == ORDER
            self._add_field(draft, member, (*path, step), (*before, *own), optional=optional or is_sparse)

    def _needs_no_name(self, holder: Shape, step: str, words: Path) -> bool:
        """Whether a member is all that its object is there for, as `<tag>` is in `<tags>`."""
        if self._context.syntax != "xml":
            return step in _TYPE_MARKS
        is_alone = sum(not name.startswith("@") for name in holder.members) == 1
        return holder.members[step].is_array and (is_alone or _is_list_of(str(words[-1]), step))

    def _spelt(self, step: str, members: Collection[str]) -> str:
        """A namespace's prefix is part of a name only if another member has the rest of that name."""
        if self._context.syntax != "xml" or sum(label(each) == label(step) for each in members) == 1:
            return step
        namespace = step.removeprefix("@").removeprefix("{").rpartition("}")[0]
        if prefix := self._context.prefixes.get(namespace):
            return f"{prefix}_{label(step)}"
        return f"{label(step)}_attribute" if step.startswith("@") else step

    # Tables

    def _add_table(self, parent: _Draft, shape: Shape, nest: Nest, words: Path) -> None:
        siblings = parent.recorded.nested if parent.recorded else ()
        recorded = next((x for x in siblings if (x.path, x.is_keyed) == (nest.path, nest.is_keyed)), None)
        name = recorded.name if recorded else self._table_name(parent, nest.path, words)
        draft = _Draft(name, shape.count if nest.is_keyed else shape.values, recorded)
        if nest.is_keyed:
            draft.fields.append((Field((), "key"), "key"))
            self._add_field(draft, shape, (), (), optional=False)
        else:
            self._add_row(draft, shape)
            if len(draft.fields) == 1 and not shape.objects and (own := id_of(name_of(words[-1:]))):
                draft.fields = [(draft.fields[0][0], own)]
            if parent.role != "wrapper":
                draft.fields.append((Field((), "position"), "position"))
        done = self._finished(draft, ())
        parent.nested.append(replace(nest, name=name, fields=done.fields, nested=done.nested))

    def _table_name(self, parent: _Draft, path: Path, words: Path) -> str:
        last, whole = name_of(words[-1:]) or "items", name_of(words) or "items"
        if parent.role == "records":
            return self._free(f"{parent.name}_{whole}")
        if tuple(step for step in path if step != IF_ARRAY) == self._only_list:
            self._only_list = None
            self._taken.add(self._group.casefold())
            return self._group
        if path and _word(last).endswith("list") and not _ANY_RECORDS.fullmatch(_word(label(path[-1]))):
            last = label(path[-1])
        is_vague = _ASIDE.fullmatch(_word(str(path[:1]))) or _word(last) in ("data", "results", "rows")
        return self._free(*[last] * (not is_vague), f"{self._group}_{whole}")

    def _finished(self, draft: _Draft, plain: Collection[str]) -> Nest:
        """Recorded names stay. Of two new columns that would like one name, the less nested gets it."""
        if draft.nested and not (draft.fields or plain or draft.role == "wrapper"):
            draft.fields.append((Field((), "position"), "position"))  # A table needs a column.
        if len(draft.fields) + len(plain) > MAX_COLUMNS:
            raise SourceError(
                f"{draft.name} has more than {MAX_COLUMNS:,} columns, which is the limit.",
                Message(
                    "Keep a field whole with {}, or take its names for ids with '...keys=ids'.",
                    Options({}, draft.name).advice("nested", "text", "FIELD"),
                ),
            )
        before = {
            _slot(each): name for name, each in (draft.recorded.fields if draft.recorded else {}).items()
        }
        names = {_slot(each): before[_slot(each)] for each, _ in draft.fields if _slot(each) in before}
        new = sorted(
            (pair for pair in draft.fields if _slot(pair[0]) not in names),
            key=lambda pair: (pair[0].form in ("key", "position"), len(pair[0].path)),
        )
        liked = {name for each, name in new if each.form not in ("key", "position")} | {*names.values()}
        wanted = [self._wanted(each, name, liked) for each, name in new]
        given = unique_names([*plain, *names.values(), *wanted])[len(plain) + len(names) :]
        names |= {_slot(each): name for (each, _), name in zip(new, given, strict=True)}
        fields = {names[_slot(each)]: each for each, _ in draft.fields}
        return Nest(draft.name, fields=fields, nested=tuple(draft.nested))

    def _wanted(self, own: Field, name: str, liked: Collection[str]) -> str:
        if own.form in ("key", "position"):
            return f"entry_{name}" if name in liked else name
        is_as_written = len(own.path) == 1 and self._context.syntax != "xml" and isinstance(own.path[0], str)
        return (str(own.path[0]) if is_as_written else name) + _SUFFIXES.get(own.form, "")


def _slot(own: Field) -> tuple[Path, Form]:
    """A column keeps its name when its one value becomes several."""
    return own.path, "value" if own.form in ("values", "json", "prose") else own.form
