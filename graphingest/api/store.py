"""The handle on a workspace's graph store."""

from graphingest.api.context import Context, sync_store
from graphingest.storage.faults import storage_faults


class Store:
    """Oxigraph, which is an index of the data store. Queries go on while it is worked on."""

    def __init__(self, context: Context) -> None:
        self._context = context

    @storage_faults()
    def sync(self) -> list[str]:
        """Load the editions whose loading was deferred. Gives their names."""
        return sync_store(self._context.folder, self._context.progress)

    @storage_faults()
    def rebuild(self) -> int:
        """Recreate the graph store from the data store. Gives the number of triples in the editions."""
        from graphingest.pipeline.maintenance import rebuild_store

        return rebuild_store(self._context.folder, self._context.progress)

    @storage_faults()
    def compact(self) -> int:
        """Merge the store's files, for faster queries. Gives the number of triples in the editions."""
        from graphingest.pipeline.maintenance import compact_store

        return compact_store(self._context.folder, self._context.progress)
