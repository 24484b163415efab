"""The options of operations, each declared once. Nothing here may import a library, or `--help` gets slow.

A group of options is a TypedDict. The API's method, the command and the web action all take it as
`**options: Unpack[Group]`. An option that stands alone is an alias, to be used as a parameter's type.
"""

from typing import is_typeddict

from graphingest.options.declaration import Keyword, Option, keywords_in


def all_groups() -> dict[str, type]:
    """The groups of options, by name."""
    from graphingest.options import access, datasets, ingest, publish, reading, tasks, workspace

    modules = (publish, ingest, datasets, tasks, reading, workspace, access)
    return {name: each for module in modules for name, each in vars(module).items() if is_typeddict(each)}


def find_keyword(name: str) -> Keyword:
    """The option with this name in Python, for a message that names its flag or its label.

    Where operations share a name, the one with a label is preferred. Any other name gets the plain flag.
    """
    found = [keywords_in(group)[name] for group in all_groups().values() if name in keywords_in(group)]
    return min(found, key=lambda each: not each.option.label, default=Keyword(name, str, Option("")))
