"""A prefix in a bucket as a place for files, with the clouds' failures put plainly."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from graphingest.errors import GraphingestError, StorageError
from graphingest.storage.clouds.addresses import Account, Address, filled
from graphingest.storage.clouds.service import Entry, Service
from graphingest.storage.places import CHUNK_BYTES, Copy, Tier


@dataclass(frozen=True)
class Bucket:
    """The objects under an address, whose keys are the rest of their names. It touches nothing else."""

    address: Address

    def __str__(self) -> str:
        return str(self.address)

    def entries(self, start: str = "", *, deep: bool = True) -> list[Entry]:
        """The objects whose keys begin with `start`, named by their keys."""
        with self._service() as service:
            found = service.entries(self.address.bucket, self._name(start), deep=deep)
            return [replace(each, name=self._key(each.name)) for each in found]

    def copies(self, folder: str = "") -> list[Copy]:
        """The files under a folder, or all."""
        entries = self.entries(folder and f"{folder}/")
        return [Copy(each.name, each.size, "cool" if each.cool else "hot") for each in entries]

    def entry(self, key: str) -> Entry:
        """One object. Raises FileNotFoundError if there is none."""
        # Unlike a request for the object, a listing tells a missing file from a missing bucket.
        for each in self.entries(key, deep=False):
            if each.name == key:
                return each
        raise FileNotFoundError(f"there is no {self}/{key}")

    def chunks(self, key: str) -> Iterator[bytes]:
        """A file's content."""
        size = self.entry(key).size
        for start in range(0, size, CHUNK_BYTES):
            yield self.read(key, start, min(start + CHUNK_BYTES, size))

    def read(self, key: str, start: int, end: int) -> bytes:
        """Some of a file's bytes."""
        with self._service(passing=FileNotFoundError) as service:
            return service.read(self.address.bucket, self._name(key), start, end)

    def put(self, key: str, source: Path) -> None:
        """Store a file."""
        with self._service() as service:
            service.upload(source, self.address.bucket, self._name(key))

    def sweep(self, folder: str, keep: Collection[str]) -> None:
        """Delete the files under a folder whose keys are not kept, with all their versions."""
        with self._service() as service:
            prefix = self._name(folder and f"{folder}/")
            service.purge(self.address.bucket, prefix, lambda name: self._key(name) not in keep)

    def set_tier(self, keys: Collection[str], tier: Tier) -> None:
        """Make files cool or hot, unless they are."""
        wanted = set(keys)
        for copy in self.copies() if wanted else ():
            if copy.key in wanted and copy.tier != tier:
                with self._service() as service:
                    service.set_tier(self.address.bucket, self._name(copy.key), cool=tier == "cool")

    def _name(self, key: str) -> str:
        return f"{self.address.path}/{key}" if self.address.path else key

    def _key(self, name: str) -> str:
        return name.removeprefix(self._name(""))

    @contextmanager
    def _service(self, passing: type[Exception] = GraphingestError) -> Iterator[Service]:
        service = None
        try:
            yield (service := _connect(self.address.account))
        except (GraphingestError, passing):
            raise
        except Exception as error:  # noqa: BLE001  The libraries share no base class.
            # Their messages and tracebacks can hold signed URLs and headers, so none is passed on.
            raise self._fault(error, service.answer(error) if service else None) from None

    def _fault(self, error: Exception, answer: tuple[int, str] | None) -> StorageError:
        status, code = answer or (0, type(error).__name__)
        endpoint = self.address.account.endpoint
        where = f"{self} at {endpoint}" if endpoint else str(self)
        if code in ("NoSuchBucket", "ContainerNotFound"):
            noun = "bucket" if self.address.account.cloud == "s3" else "container"
            return StorageError(
                f"The {noun} of {where} does not exist.", f"Check its name, or create the {noun}."
            )
        if code in ("InvalidObjectState", "BlobArchived"):
            return StorageError(
                f"A file in {where} is archived, and cannot be read ({code}).",
                "Restore it, and keep the bucket's lifecycle rules from archiving these files.",
            )
        if code == "RequestTimeTooSkewed":
            return StorageError(f"{where} refused a request for its time.", "Set this machine's clock.")
        if status in (401, 403) or any(word in code for word in ("Credential", "Auth", "Signing")):
            return StorageError(
                f"The credentials for {where} were refused ({code}).",
                "Check them, and what they are allowed to do.",
            )
        if any(word in code for word in ("Connect", "Timeout", "ServiceRe", "SSL")):
            return StorageError(
                f"{where} cannot be reached ({code}).", "Check the endpoint and the network, and try again."
            )
        return StorageError(f"A request to {where} failed ({code}).", "Check the URL, and try again.")


_services: dict[object, Service] = {}


def _connect(account: Account) -> Service:
    """This process's connection to an account, with the credentials that the environment has now."""
    environment = frozenset(each for each in os.environ.items() if each[0].startswith(("AWS_", "AZURE_")))
    account = replace(account, user=filled(account.user), secret=filled(account.secret))
    key = account, environment, os.getpid()
    if key not in _services:
        try:
            if account.cloud == "s3":
                from graphingest.storage.clouds.s3 import S3

                _services[key] = S3(account)
            else:
                from graphingest.storage.clouds.azure import Azure

                _services[key] = Azure(account)
        except ImportError:
            raise StorageError(
                f"The libraries for {'S3' if account.cloud == 's3' else 'Azure'} are not installed.",
                f"Run: pip install 'graphingest[{account.cloud}]'",
            ) from None
    return _services[key]
