"""Goal H3: a consumer that catches up from MinIO, against plain GETs of the same objects."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import psycopg

from bench.brokers import Broker, Stream, cpu_seconds
from bench.run import Figures, Medians, Options, Row
from bench.traffic import BULK, READERS
from tools.minio import Minio, Prefix
from tools.server import Weir

PLAIN = "parallel GETs"
PARALLEL_GETS = 8
RECORDS_A_SECOND = 6_000_000


def plain_gets(prefix: Prefix) -> Figures:
    """Fetches every raw object whole, and throws its bytes away."""
    sizes = prefix.sizes("objects/")
    paths = [
        prefix.client.generate_presigned_url(
            "get_object", {"Bucket": prefix.bucket, "Key": prefix.prefix + name}
        ).removeprefix(prefix.server.endpoint)
        for name in sizes
    ]

    def get(path: str) -> int:
        with contextlib.closing(HTTPConnection(prefix.server.address)) as connection:
            connection.request("GET", path)
            answer, room = connection.getresponse(), bytearray(1 << 20)
            return sum(iter(lambda: answer.readinto(room), 0))

    began = time.perf_counter()
    with ThreadPoolExecutor(PARALLEL_GETS) as threads:
        received = sum(threads.map(get, paths))
    if received != sum(sizes.values()):
        raise RuntimeError(f"{received} of {sum(sizes.values())} bytes were fetched")
    return {"MB/s": received / (time.perf_counter() - began) / 1e6}


def consumed(server: Weir, prefix: Prefix, stream: Stream, records: int) -> Figures:
    # A server starts with an empty cache.
    server.restart()
    processes = {"Weir": server.process.pid, "MinIO": prefix.server.process.pid}
    before = {name: cpu_seconds(process) for name, process in processes.items()}
    read = stream.consume(*READERS)
    if read.records != records:
        raise RuntimeError(f"{read.records} of {records} records were read")
    return {
        "MB/s": read.bytes * read.records_per_second / records / 1e6,
        **{
            f"{name}'s CPU: s/GB": (cpu_seconds(process) - before[name]) / read.bytes * 1e9
            for name, process in processes.items()
        },
    }


def catching_up(options: Options) -> Iterator[Row]:
    """H3, from journal files as they were uploaded, and then from the packs made of them."""
    with (
        tempfile.TemporaryDirectory(prefix="minio-", dir=options.folder) as folder,
        Minio(Path(folder)) as minio,
    ):
        prefix = Prefix(minio)
        flags = ("--tier2", prefix.url, "--rewrite-interval", "1h", *options.weir_flags)
        server = Weir(Path(folder), *flags, environment=prefix.environment)
        server.start()
        try:
            stream = Broker(server, options.seed).create(16)
            records = stream.produce(*BULK, "--records", int(options.seconds * RECORDS_A_SECOND))
            sides = {
                "Weir": lambda: consumed(server, prefix, stream, records.records),
                PLAIN: lambda: plain_gets(prefix),
            }

            def measure(layout: str) -> Row:
                work = f"Catching up from MinIO, {layout}"
                return Medians(work, options.rounds, sides).row(
                    "H3", work, "MB/s", PLAIN, at_least=0.8
                )

            yield measure("journal files")
            with psycopg.connect(server.dsn, autocommit=True) as connection:
                connection.execute("VACUUM FULL")
            yield measure("packs")
        finally:
            server.kill()
