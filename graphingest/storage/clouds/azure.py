"""Azure Blob Storage, and Data Lake Storage through its blob endpoint."""

import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from adlfs import AzureBlobFileSystem
from azure.core.exceptions import HttpResponseError, ResourceExistsError, ResourceNotFoundError
from azure.storage.blob.aio import BlobServiceClient
from fsspec.asyn import sync

from graphingest.errors import StorageError
from graphingest.storage.clouds.addresses import Account
from graphingest.storage.clouds.service import CONNECT_SECONDS, READ_SECONDS, Entry, Service, no_credentials

# By default an endpoint that is down is tried for a minute.
_SETTINGS = {
    "retry_total": 2,
    "initial_backoff": 0,
    "increment_base": 1.5,
    "random_jitter_range": 0,
    "connection_timeout": CONNECT_SECONDS,
    "read_timeout": READ_SECONDS,
    "max_single_put_size": 16 << 20,
}


class Azure(Service):
    """Cool blobs are in the Cool tier."""

    def __init__(self, account: Account) -> None:
        self._client = _client(account)
        # adlfs has no setting for an endpoint or for retries, so it gets our client in place of its own.
        self.files = AzureBlobFileSystem(
            account_name="unused",
            anon=True,
            max_concurrency=4,
            use_listings_cache=False,
            skip_instance_cache=True,
        )
        self.files.service_client = self._client

    def entries(self, bucket: str, prefix: str, *, deep: bool = True) -> Iterator[Entry]:
        for each in self._blobs(bucket, prefix, deep=deep):
            if not _is_folder(each):
                cool = each.blob_tier in ("Cool", "Cold")
                yield Entry(each.name, each.size, cool, each.etag, each.last_modified)

    def upload(self, source: Path, bucket: str, name: str) -> None:
        self.files.put_file(str(source), f"{bucket}/{name}", validate_content=True)

    def purge(self, bucket: str, prefix: str, is_doomed: Callable[[str], bool]) -> None:
        container = self._client.get_container_client(bucket)
        doomed = [each for each in self._blobs(bucket, prefix, "uncommittedblobs") if is_doomed(each.name)]
        for each in sorted(doomed, key=lambda blob: blob.name, reverse=True):  # Folders after their files.
            try:
                self._run(container.delete_blob, each.name)
            except ResourceNotFoundError:
                continue
            except ResourceExistsError:  # It has snapshots, or is a folder with files that are kept.
                if not _is_folder(each):
                    self._run(container.delete_blob, each.name, delete_snapshots="include")
        # In an account with versions, the deleted blobs have just become versions.
        for each in self._versions(bucket, prefix):
            if is_doomed(each.name):
                with suppress(ResourceNotFoundError):
                    self._run(container.delete_blob, each.name, version_id=each.version_id)

    def set_tier(self, bucket: str, name: str, *, cool: bool) -> None:
        self._run(
            self._client.get_blob_client(bucket, name).set_standard_blob_tier, "Cool" if cool else "Hot"
        )

    def answer(self, error: BaseException) -> tuple[int, str] | None:
        cause = error if isinstance(error, HttpResponseError) else error.__cause__ or error.__context__
        if not (status := getattr(cause, "status_code", None)):
            return None
        code = getattr(cause, "error_code", None) or status
        return status, str(getattr(code, "value", code))

    def _versions(self, bucket: str, prefix: str) -> list[Any]:
        try:
            return [each for each in self._blobs(bucket, prefix, "versions") if each.version_id]
        except HttpResponseError as error:
            if "NotSupported" not in str(self.answer(error)).replace(
                "Yet", ""
            ):  # A Data Lake has no versions.
                raise
            return []

    def _blobs(self, bucket: str, prefix: str, *include: str, deep: bool = True) -> list[Any]:
        container = self._client.get_container_client(bucket)

        async def listed() -> list[Any]:
            lister = container.list_blobs if deep else container.walk_blobs
            return [each async for each in lister(prefix or None, include=["metadata", *include])]

        blobs: list[Any] = self._run(listed)
        return blobs

    def _run(self, call: Callable[..., Awaitable[Any]], *arguments: object, **keywords: object) -> Any:
        return sync(self.files.loop, call, *arguments, **keywords)


def _is_folder(blob: Any) -> bool:
    return bool(blob.name.endswith("/") or (blob.metadata or {}).get("hdi_isfolder") == "true")


def _client(account: Account) -> Any:
    """Left to itself, adlfs searches for credentials, and ends up at the metadata service."""
    name = account.user or os.environ.get("AZURE_STORAGE_ACCOUNT_NAME")
    secret = (
        account.secret
        or os.environ.get("AZURE_STORAGE_ACCOUNT_KEY")
        or os.environ.get("AZURE_STORAGE_SAS_TOKEN")
    )
    connection = os.environ.get("AZURE_STORAGE_CONNECTION_STRING")
    if connection and not (account.secret or account.credentials or account.endpoint):
        client = BlobServiceClient.from_connection_string(connection, **_SETTINGS)
        if account.user in ("", client.account_name):
            return client
    if not name:
        raise StorageError(
            "No Azure storage account is named.",
            "Add ?account=NAME to the URL, or set AZURE_STORAGE_ACCOUNT_NAME.",
        )
    credential: object = None
    if account.credentials == "sdk":
        from azure.identity.aio import DefaultAzureCredential

        credential = DefaultAzureCredential()
    elif not account.credentials:
        if not secret:
            raise no_credentials(
                "Azure",
                "AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_STORAGE_CONNECTION_STRING",
            )
        credential = secret if "sig=" in secret else {"account_name": name, "account_key": secret}
    return BlobServiceClient(
        account.endpoint or f"https://{name}.blob.core.windows.net", credential, **_SETTINGS
    )
