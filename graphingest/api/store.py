"""The handle on a workspace's graph store."""

from graphingest.api.context import Context
from graphingest.storage.faults import storage_faults


class Store:
    """Oxigraph, which is an index of the data store. Queries go on while it is worked on."""

    def __init__(self, context: Context) -> None:
        self._context = context

    @storage_faults()
    def rebuild(self) -> int:
        """Recreate the graph store from the data store. Gives the number of triples in the editions."""
        from graphingest.pipeline.maintenance import replace_generation

        return replace_generation(self._context.folder, lambda store: store.rebuild(), self._context.progress)

    @storage_faults()
    def compact(self) -> int:
        """Merge the store's files, for faster queries. Gives the number of triples in the editions."""
        from graphingest.pipeline.maintenance import replace_generation

        return replace_generation(self._context.folder, lambda store: store.compact(), self._context.progress)
