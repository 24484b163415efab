"""Turn databases into a versioned knowledge graph, and keep it true as they change.

workspace = graphingest.open("graphingest-workspace")
shop = workspace.ingest("shop.sqlite").dataset
shop.query("SELECT ?name { ?c :Customer.name ?name }").to_arrow()
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from graphingest.agents import serve_mcp as serve_mcp
    from graphingest.api import *  # noqa: F403
    from graphingest.web.listener import serve as serve
else:

    def __getattr__(name: str) -> object:
        """The names of `graphingest.api`, imported on first use so that the command line starts quickly."""
        if name == "serve":
            return import_module("graphingest.web.listener").serve
        if name == "serve_mcp":
            return import_module("graphingest.agents").serve_mcp
        if name == "__all__" or not (name.startswith("_") or find_spec(f"graphingest.{name}")):
            api = import_module("graphingest.api")
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module 'graphingest' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*import_module("graphingest.api").__all__, "serve", "serve_mcp", "__version__"]
