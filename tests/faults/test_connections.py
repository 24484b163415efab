"""The connection to PostgreSQL drops after a random number of bytes."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from copy import copy
from urllib.parse import urlsplit

from graphingest import GraphingestError, JobsFailedError
from tests.faults.operations import FULL, INCREMENTAL, REINGEST
from tests.faults.world import READERS, World, read


class Relay(socketserver.ThreadingTCPServer):
    """Passes on to a server on this machine. From its `limit` of bytes on, it drops what is open."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.sent, self.limit, self.stays_down = port, 0, None, False

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self.port)) as server, suppress(ConnectionError):
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := (sender := select.select([client, server], [], [])[0][0]).recv(65536):
                if sender is client:
                    server.sendall(chunk)
                    continue
                room = len(chunk) if self.limit is None else max(self.limit - self.sent, 0)
                client.sendall(chunk[:room])
                self.sent += len(chunk)
                if room < len(chunk):
                    self.limit = self.limit if self.stays_down else None
                    return


@contextmanager
def _relayed(database):
    port = urlsplit(database.url).port
    with Relay(port) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        relayed = copy(database)
        relayed.url = database.url.replace(f":{port}/", f":{relay.server_address[1]}/")
        try:
            yield relay, relayed
        finally:
            relay.shutdown()


def _of_table(lines, table):
    return [line for line in lines if f"/db/{table.title()}/" in line.partition(" ")[0]]


def test_each_table_is_the_old_one_or_the_new_one(postgresql, tmp_path, random):
    with _relayed(postgresql) as (relay, database):
        world, failures = World(tmp_path, database, random), 0
        for operation in (FULL, INCREMENTAL, REINGEST):
            relay.sent = 0
            world.perform(operation)
            usual = relay.sent
            for _ in range(20):
                world.prepare(operation)
                old, new, failed = world.expected["db"], world.source.triples(), set()
                relay.sent, relay.limit, relay.stays_down = 0, random.randrange(usual), random.random() < 0.5
                try:
                    operation.run(world.workspace)
                except GraphingestError as error:
                    assert "connect" in str(error).lower()
                    failures, failed = failures + 1, {"customer", "sale"}
                    if isinstance(error, JobsFailedError):
                        failed = {each.job for each in error.run.jobs if each.status == "failed"}
                relay.limit = None
                tables = (_of_table(old if each in failed else new, each) for each in ("customer", "sale"))
                expected = sorted(line for lines in tables for line in lines)
                for reader in READERS:
                    assert read(world.workspace, "db", reader) == expected
                world.finish(operation)
        print(f"{failures} loads failed for a dropped connection")
        assert failures
        world.assert_recovered()
