"""A real `dask scheduler` and `dask worker`s on loopback. Run as a module, this is the command `dask`."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
REFUSED = "refused to reach"


class Cluster:
    """Its processes have none of the coordinator's variables. Their logs are in `folder`."""

    def __init__(self, folder, environment):
        self.folder, self.workers, self._processes = folder, [], []
        self._environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        self._environment |= {"AWS_EC2_METADATA_DISABLED": "true", "PYTHONPATH": str(ROOT), **environment}

    def start_scheduler(self):
        from distributed import Client

        file = self.folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        self._wait(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        found = json.loads(file.read_text())
        self.address = found["address"]
        self.dashboard = f"http://127.0.0.1:{found['services']['dashboard']}"
        self.client = Client(self.address, set_as_default=False)

    def add_workers(self, count):
        """Each has one thread, and no nanny that would restart it."""
        options = ["--nthreads", "1", "--no-nanny", "--memory-limit", "0", "--local-directory", self.folder]
        self.workers += [self._start("worker", self.address, *options) for _ in range(count)]
        self._wait(lambda: len(self.client.nthreads()) == len(self.workers))

    def kill(self, worker):
        self.workers.remove(worker)
        worker.kill()
        worker.wait()

    def logs(self):
        return "".join(path.read_text() for path in self.folder.glob("*.log"))

    def stop(self):
        for process in reversed(self._processes):
            process.kill()
            process.wait()

    def _start(self, *arguments):
        loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        with (self.folder / f"{len(self._processes)}.log").open("w") as log:
            command = [sys.executable, "-m", __name__, *map(str, arguments), *loopback]
            process = subprocess.Popen(
                command, cwd=self.folder, env=self._environment, stdout=log, stderr=log
            )
        self._processes.append(process)
        return process

    def _wait(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            alive = all(each.poll() is None for each in (self.scheduler, *self.workers))
            assert alive and time.monotonic() < deadline, self.logs()
            time.sleep(0.05)


@contextmanager
def dask_cluster(folder, workers, **environment):
    cluster = Cluster(folder, environment)
    try:
        cluster.start_scheduler()
        with cluster.client:
            cluster.add_workers(workers)
            yield cluster
    finally:
        cluster.stop()
    assert REFUSED not in cluster.logs()


def _stay_on_loopback(event, arguments):
    """Unless it is told its host, Dask finds it by connecting a socket to a public address."""
    is_aimed = (
        event in ("socket.connect", "socket.bind", "socket.sendto") and arguments[0].family != socket.AF_UNIX
    )
    if is_aimed and (host := arguments[1][0]) not in ("127.0.0.1", "::1"):
        print(REFUSED, repr(host), file=sys.stderr, flush=True)
        raise PermissionError(host)


if __name__ == "__main__":
    sys.addaudithook(_stay_on_loopback)
    from dask.__main__ import main

    main()
