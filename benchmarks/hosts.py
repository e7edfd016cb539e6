"""`dfs select` from S3 to S3, with the server, the scheduler and two workers each on a host of its own.

python benchmarks/hosts.py

The hosts are network namespaces, so this needs root and iproute2. They reach each other and nothing else.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

SECRET = "dummy-secret-3f9a"


class Host(NamedTuple):
    address: str = "127.0.0.1"
    enter: Sequence[str] = ()
    """What goes before a command to run it there."""


LOOPBACK = Host()


class Processes(ExitStack):
    """Servers that are killed on the way out. Each starts in `folder`, and writes its log there."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.running = folder, {}

    def start(self, name: str, host: Host, *words: str, env: Mapping[str, str] | None = None) -> None:
        command, log = [*host.enter, sys.executable, "-m", *words], self.enter_context(self._log(name).open("w"))
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, env={**os.environ, **(env or {})})
        self.running[name] = self.enter_context(process)
        self.callback(process.kill)

    def awaited(self, name: str, pattern: str) -> str:
        """The first match in its log."""
        for _ in range(1200):
            if found := re.search(pattern, self._log(name).read_text()):
                return found[0]
            time.sleep(0.1)
        raise TimeoutError(self._log(name).read_text())

    def s3(self, host: Host = LOOPBACK) -> dict[str, str]:
        """The storage options of a new server."""
        self.start("s3", host, "moto.server", "--host", host.address, "--port", "0")
        return {"key": "dummy", "secret": SECRET, "endpoint_url": self.awaited("s3", r"http://[\d.]+:\d+")}

    def scheduler(self, host: Host = LOOPBACK) -> str:
        flags = ["--host", host.address, "--port", "0", "--no-dashboard", "--dashboard-address", f"{host.address}:0"]
        self.start("scheduler", host, "dask", "scheduler", *flags)
        return self.awaited("scheduler", r"tcp://[\d.]+:\d+")

    def worker(self, name: str, scheduler: str, host: Host = LOOPBACK, env: Mapping[str, str] | None = None) -> None:
        flags = ["--host", host.address, "--nthreads", "1", "--no-nanny", "--no-dashboard", "--local-directory", name]
        self.start(name, host, "dask", "worker", scheduler, *flags, env=env)

    def logs(self) -> str:
        return "".join(self._log(name).read_text() for name in self.running)

    def _log(self, name: str) -> Path:
        return self.folder / f"{name}.log"


@contextmanager
def network(n_hosts: int) -> Iterator[list[Host]]:
    """Hosts on a bridge, which has a namespace of its own, so that this machine's network is left as it is."""

    def ip(command: str) -> None:
        subprocess.run(["ip", *command.split()], check=True)

    switch, *names = (f"dfs-{uuid.uuid4().hex[:8]}" for _ in range(n_hosts + 1))
    with ExitStack() as stack:
        for name in (switch, *names):
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
        ip(f"-n {switch} link add name switch up type bridge")
        for number, name in enumerate(names, 1):
            ip(f"-n {switch} link add name port{number} up master switch type veth peer name eth0 netns {name}")
            ip(f"-n {name} address add 10.77.0.{number}/24 dev eth0")
            for device in ("lo", "eth0"):
                ip(f"-n {name} link set {device} up")
        yield [Host(f"10.77.0.{number}", ["ip", "netns", "exec", name]) for number, name in enumerate(names, 1)]


def drive(scheduler: str, options: dict[str, str]) -> None:
    """On the driver's host."""
    import pandas as pd
    import s3fs
    from distributed import Client

    import dfs

    from workloads import tall

    X, y, _ = tall()
    frame = pd.DataFrame(X).add_prefix("x").assign(**{"class": y})
    s3fs.S3FileSystem(**options).mkdir("lake")
    for part in range(10):
        frame[part * 20_000 :][:20_000].to_parquet(f"s3://lake/tall/{part}.parquet", storage_options=options)
    with Client(scheduler, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)
        words = f"select s3://lake/tall --target class --json --output s3://lake/reduced --scheduler {scheduler}"
        command, start = [sys.executable, "-m", "dfs", *words.split()], time.perf_counter()
        printed = subprocess.check_output([*command, "--storage-options", json.dumps(options)])
        seconds, tasks = time.perf_counter() - start, client.run(lambda dask_worker: dask_worker.state.executed_count)
    local, remote = dfs.CFS().fit(X, y), json.loads(printed)
    assert (remote["selected"], remote["merit"]) == (local.get_feature_names_out().tolist(), local.merit_)
    written = dfs.read_parquet("s3://lake/reduced", storage_options=options).to_pandas()
    pd.testing.assert_frame_equal(written, frame[[*remote["selected"], "class"]])
    assert all(tasks.values())
    print(f"{seconds:.0f} s, with the answer and the output of a fit on threads. Tasks by worker: {tasks}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, network(5) as hosts, Processes(Path(folder)) as servers:
        options, scheduler = servers.s3(hosts[0]), servers.scheduler(hosts[1])
        for number, host in enumerate(hosts[2:4]):
            servers.worker(f"worker{number}", scheduler, host)
        subprocess.run([*hosts[4].enter, sys.executable, __file__, scheduler, json.dumps(options)], check=True)
        assert SECRET not in servers.logs()


if __name__ == "__main__":
    drive(sys.argv[1], json.loads(sys.argv[2])) if sys.argv[1:] else main()
