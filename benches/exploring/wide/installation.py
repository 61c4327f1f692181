"""Private stores, and a server on them that can be restarted."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

QUIET = ["--timezone", "UTC", "--checkpoint-seconds", "0", "--log", "warn", "--listen", "127.0.0.1:0"]


class Server:
    def __init__(self, binary: Path, folder: Path, flags: list[str]) -> None:
        self.process = subprocess.Popen(
            [binary, "serve", "--data-dir", folder, *QUIET, *flags], stdout=subprocess.PIPE, text=True
        )
        for line in self.process.stdout or []:
            if found := re.search(r"http://([0-9.:]+)", line):
                self.address = found[1]
                return
        raise SystemExit(f"the server in {folder} did not start")

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate()

    def reset_peak(self) -> None:
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


class Installation:
    """Private stores stop with the server that started them, so an idle `owner` holds them for the measured `server`."""

    def __init__(self, binary: Path, folder: Path, work: Path) -> None:
        self.binary, self.folder, self.work = binary, folder, work
        folder.mkdir(parents=True, exist_ok=True)
        # The link keeps the sockets' paths short, however deep the folder is.
        link = work / "owner"
        link.unlink(missing_ok=True)
        link.symlink_to(folder)
        self.database_url = f"postgres://hitmeter@localhost/postgres?sslmode=disable&host={link}/stores/postgres"
        self.stores = [
            "--redis-url",
            f"redis+unix://{link}/stores/redis/redis.sock",
            "--database-url",
            self.database_url,
        ]
        self.owner = Server(binary, folder, [])
        try:
            self.server = self.start_replica(folder / "measured")
        except BaseException:
            self.owner.stop()
            raise

    def start_replica(self, folder: Path) -> Server:
        return Server(self.binary, folder, self.stores)

    def restart(self) -> None:
        self.server.stop()
        self.server = self.start_replica(self.folder / "measured")

    def close(self) -> None:
        self.server.stop()
        self.owner.stop()

    def cpu_seconds(self) -> float:
        """Of both servers and both stores."""
        ticks = sum(sum(cpu_ticks(server.process.pid)) for server in (self.owner, self.server))
        return ticks / os.sysconf("SC_CLK_TCK")


def cpu_ticks(pid: int) -> Iterator[int]:
    """Of a process and all that it has started, whether they still run or not."""
    with suppress(FileNotFoundError, ProcessLookupError):
        yield from map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(FileNotFoundError, ProcessLookupError):
                for child in children.read_text().split():
                    yield from cpu_ticks(int(child))
