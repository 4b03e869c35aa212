"""Trials of a server on S3, which tests/system runs small and tests/compat at full size."""

import contextlib
import os
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from confluent_kafka import Producer, TopicPartition
from helpers import create_stream, wait_until
from history import History, Load

MIB = 1 << 20
PARTITIONS = 4
BEHIND = "tier 2 is behind"
RESERVE = ("--disk-reserve-bytes", "1MiB")


def local_bytes(server):
    """What the data directory takes of the disk. A file with two names counts once."""
    files = {}
    for folder, _, names in os.walk(server.data_dir):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                facts = os.stat(Path(folder, name))
                files[facts.st_ino] = facts.st_blocks * 512
    return sum(files.values())


def peak_resident_bytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024


@contextlib.contextmanager
def repeating(action, pause):
    """Calls `action` over and over for the block. Yields the list of what it has returned."""
    results = []
    stopping = threading.Event()

    def repeat():
        while not stopping.wait(pause):
            results.append(action())

    with ThreadPoolExecutor() as threads:
        job = threads.submit(repeat)
        try:
            yield results
        finally:
            stopping.set()
        job.result()


class Noise:
    """A stream of records that do not compress, each of which follows from its place."""

    RECORD_BYTES = 100_000

    def __init__(self, server, stream):
        self._server = server
        self._stream = stream
        self._pool = random.Random(stream).randbytes(4 * MIB)
        self._errors = []
        self.sent = self.acknowledged = 0
        create_stream(server, stream, PARTITIONS)
        settings = {"enable.idempotence": True, "queue.buffering.max.kbytes": 32_000}
        self._producer = Producer({"bootstrap.servers": server.kafka, "log_level": 0, **settings})

    def value(self, number):
        start = number * 104_729 % (len(self._pool) - self.RECORD_BYTES)
        return number.to_bytes(8) + self._pool[start : start + self.RECORD_BYTES - 8]

    def send(self):
        while len(self._producer) >= 300:
            self._producer.poll(0.1)
        partition = self.sent % PARTITIONS
        self._producer.produce(
            self._stream, self.value(self.sent), partition=partition, on_delivery=self._delivered
        )
        self._producer.poll(0)
        self.sent += 1

    def write(self, byte_count):
        for _ in range(-(-byte_count // self.RECORD_BYTES)):
            self.send()
        self.flush()

    def flush(self):
        assert self._producer.flush(300) == 0
        assert self._errors == []

    def check(self):
        """Reads every record that was sent, and compares its bytes."""
        ends = dict.fromkeys(range(PARTITIONS), 0)
        with History(self._server).consumer({self._stream: PARTITIONS}) as consumer:
            for _ in range(self.sent):
                message = consumer.poll(60)
                assert message is not None and message.error() is None, message and message.error()
                assert message.offset() == ends[message.partition()]
                ends[message.partition()] += 1
                is_same = message.value() == self.value(
                    message.offset() * PARTITIONS + message.partition()
                )
                assert is_same, (message.partition(), message.offset())

    def _delivered(self, error, _message):
        self.acknowledged += 1
        if error:
            self._errors.append(error)


def outgrow_the_disk(start, prefix, *, local_mib, written_mib, memory_mib):
    """Writes far more than the local storage, and reads it back while more is written."""
    server = start("--local-storage", f"{local_mib}MiB", "--memory", f"{memory_mib}MiB", *RESERVE)
    history, live = Noise(server, "history"), Noise(server, "live")
    with repeating(lambda: local_bytes(server), 0.02) as disk_bytes:
        began = time.monotonic()
        history.write(written_mib * MIB)
        written = time.monotonic()
        with repeating(live.send, 0.005):
            wait_until(lambda: live.acknowledged)
            history.check()
        read = time.monotonic()
        live.flush()
        live.check()
    print(
        f"wrote {written_mib} MiB in {written - began:.1f} s;",
        f"read it in {read - written:.1f} s beside {live.sent} new records;",
        f"at most {max(disk_bytes) // MIB} MiB on disk",
        f"and {peak_resident_bytes(server) // MIB} MiB resident",
    )
    assert sum(prefix.sizes("objects/").values()) >= (written_mib - local_mib) * MIB
    assert local_mib * MIB / 4 < max(disk_bytes) <= local_mib * MIB
    assert peak_resident_bytes(server) <= memory_mib * MIB


def survive_an_outage(start, prefix, seconds):
    """Stops MinIO under load for `seconds`, and at least until writers have had to wait."""
    limits = ("--local-storage", "16MiB", "--max-batch-bytes", Load.MAX_BATCH_BYTES)
    server = start(*limits, *RESERVE, "--rewrite-interval", "200ms", "--regroup-delay", "200ms")
    create_stream(server, "events", PARTITIONS)
    history = History(server)
    with (
        Load(history, "events", PARTITIONS, seed=1) as load,
        repeating(lambda: local_bytes(server), 0.05) as disk_bytes,
    ):
        wait_until(lambda: prefix.sizes("objects/"), 120)
        prefix.server.stop()
        end, log_start = time.monotonic() + seconds, len(server.log)
        wait_until(lambda: BEHIND in server.log[log_start:], 120)
        # The server's own writes go on.
        create_stream(server, "meanwhile")
        with history.consumer({}) as member:
            member.commit(offsets=[TopicPartition("events", 0, 1)], asynchronous=False)
        time.sleep(max(0, end - time.monotonic()))
        prefix.server.start()
        wait_until(lambda: "tier 2 has caught up" in server.log[log_start:], 120)
        wait_until(load.progress(), 120)
    assert max(disk_bytes) <= 16 * MIB
    # What follows is read from the bucket alone.
    server.restart()
    history.check()
    assert all(w.outcome.startswith("ack") for w in history.writes if w.id.startswith("idempotent"))
