"""The product's messages name commands and flags. A page names its own fields and buttons in their place."""

import re
from urllib.parse import quote

from flask import has_request_context, request
from markupsafe import Markup, escape

from graphingest.web.state import is_admin

_NAME = r"([\w.-]+)"
_FIELDS = [
    (re.compile(flag), words)
    for flag, words in (
        (
            r"(?:ingest with|add) --rename '(.+?)'(?=\.(?:\s|$))",
            r"ingest with `\1` under Advanced, as a rename",
        ),
        (r"ingest with --rename(?=\.)", "ingest with a rename under Advanced"),
        (r"--option '(.+?)'(?=[\s.,]|$)", r"the file option `\1`"),
        (r"--option ([\w-]+=\w+)", r"the file option `\1`"),
        (r"add --exclude-table '(.+?)'(?=\.$)", r"untick the table \1"),
        (r"add --regenerate-model", "tick Regenerate Entire Model"),
        (r"Leave out --merge-rows", "Untick Merge rows"),
        (r"Choose a dataset with --dataset", "Choose a dataset above the editor"),
        (r"with --dry-run, and accept it with --allow-breaking", "in the Ingest dialog, and accept it there"),
        (r"with --(?:name|dataset)(?=[.,])", "in the form"),
    )
]
_PAGES = [
    (re.compile(f"graphingest {command}"), label, path)
    for command, label, path in (
        (f"ingest (?!SOURCE$){_NAME}", "Ingest", "/sources/{}/ingest"),
        (f"publish (?!DATASET$){_NAME}", "Publish All", "/pipelines/{}"),
        (f"source keys {_NAME}", "the Keys tab", "/sources/{}/keys"),
        (f"job remove {_NAME} (.+)", "you remove the job", "/pipelines/{}/jobs/{}"),
        (r"run resume (\d+)", "Resume", "/runs/{}"),
        (f"graphmart refresh {_NAME}", "Refresh", "/graphmarts/{}"),
    )
]


def prose(text: str) -> Markup:
    """A message of the product's. What it has between backticks is code, or a link to a command's page."""
    for flag, words in _FIELDS if "--" in text else ():
        text = flag.sub(words, text)
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return escape(text)
    return Markup().join(_code(part) if n % 2 else part for n, part in enumerate(parts))


def _code(text: str) -> Markup:
    for command, label, path in _PAGES if has_request_context() and is_admin() else ():
        if found := command.fullmatch(text):
            url = request.script_root + path.format(*(quote(each, "") for each in found.groups()))
            return Markup('<a href="{}" title="{}">{}</a>').format(url, text, label)
    return Markup("<code>{}</code>").format(text)
