"""Times DELETE and VACUUM FULL: python -m bench.erasure."""

import argparse
import contextlib
import statistics
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import psycopg

from tools.minio import Minio, Prefix
from tools.server import WEIR, Weir

USERS = 10_000


def measure(session: psycopg.Connection, name: str, statements: Iterable[str]) -> None:
    seconds = []
    for statement in statements:
        started = time.monotonic()
        session.execute(statement.encode())
        seconds.append(time.monotonic() - started)
    print(f"| {name} | {statistics.median(seconds) * 1000:.0f} ms |")


def measure_all(session: psycopg.Connection, rows: int) -> None:
    session.execute("CREATE STREAM clicks (id bigint, who int, url text) WITH (partitions = 4)")
    session.execute(
        "INSERT INTO clicks SELECT n, n %% %s, md5(n::text) FROM range(%s) t(n)", [USERS, rows]
    )
    session.execute("CHECKPOINT")
    ids = range(1, rows, rows // 9)
    print("| Statement | Median time |\n|---|---|")
    measure(session, "SELECT of one row", (f"SELECT * FROM clicks WHERE id = {n}" for n in ids))
    measure(session, "DELETE of one row", (f"DELETE FROM clicks WHERE id = {n}" for n in ids))
    by_user = (f"DELETE FROM clicks WHERE who = {n}" for n in range(3))
    measure(session, "DELETE of a user who is in every batch", by_user)
    measure(session, "VACUUM FULL", ["VACUUM FULL clicks"])


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.erasure", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--s3", action="store_true", help="keep tier 2 in MinIO")
    parser.add_argument("--folder", type=Path, default=WEIR.parents[2], help="on the disk to use")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        temporary = tempfile.TemporaryDirectory(prefix="bench-", dir=options.folder)
        folder = Path(stack.enter_context(temporary))
        environment = {}
        if options.s3:
            prefix = Prefix(stack.enter_context(Minio(folder)))
            environment = {**prefix.environment, "WEIR_TIER2": prefix.url}
        weir = Weir(folder, environment=environment)
        weir.start()
        stack.callback(weir.stop)
        measure_all(
            stack.enter_context(psycopg.connect(weir.dsn, autocommit=True)), max(options.rows, 9)
        )


if __name__ == "__main__":
    main()
