"""Records what real clients wrote and saw, for the checker in tests/checker."""

import contextlib
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import psycopg
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from helpers import list_streams, run

from tools.server import BIN

QUICK_RETRIES = {
    "log_level": 0,
    "reconnect.backoff.ms": 5,
    "reconnect.backoff.max.ms": 10,
    "retry.backoff.ms": 5,
    "retry.backoff.max.ms": 20,
    "allow.auto.create.topics": False,
}

# The answers that promise that nothing was stored.
REFUSALS = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.KAFKA_STORAGE_ERROR)


@dataclass
class Write:
    id: str
    partition: str
    key: str
    outcome: str = "unknown"


class History:
    def __init__(self, server):
        self.server = server
        self.writes = []
        self.lines = []

    def count(self, outcome):
        return sum(write.outcome.startswith(outcome) for write in self.writes)

    def saw(self, reader, stream, partition, offset, record_id):
        self.lines.append(f"read {reader} {stream}/{partition} {offset} {record_id}")

    def consumer(self, streams, **settings):
        """A consumer at the start of every partition. `streams` holds their partition counts."""
        consumer = Consumer(
            {
                "bootstrap.servers": self.server.kafka,
                "group.id": "history",
                "enable.auto.commit": False,
                "auto.offset.reset": "error",
                "check.crcs": True,
                "fetch.wait.max.ms": 20,
                "fetch.error.backoff.ms": 5,
                "fetch.queue.backoff.ms": 5,
                **QUICK_RETRIES,
                **settings,
            }
        )
        consumer.assign(
            [
                TopicPartition(stream, partition, 0)
                for stream, count in streams.items()
                for partition in range(count)
            ]
        )
        return contextlib.closing(consumer)

    def consumed(self, reader, message):
        assert message.error() is None, message.error()
        record_id = json.loads(message.value())["id"]
        self.saw(reader, message.topic(), message.partition(), message.offset(), record_id)

    def query(self, reader, connection, stream, condition="true"):
        """Returns the (partition, offset, id) rows that it recorded."""
        rows = connection.execute(
            f"SELECT _partition, _offset, _value FROM {stream} WHERE {condition} ORDER BY 1, 2"
        ).fetchall()
        for partition, offset, value in rows:
            self.saw(reader, stream, partition, offset, json.loads(value)["id"])
        return rows

    def read_everything(self):
        """Once all writes have ended, reads every stream with a consumer and with SQL."""
        streams = list_streams(self.server)
        unfinished = {(name, index) for name, count in streams.items() for index in range(count)}
        with self.consumer(streams, **{"enable.partition.eof": True}) as consumer:
            while unfinished:
                message = consumer.poll(30)
                assert message is not None, f"{unfinished} never ended"
                if message.error() and message.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.discard((message.topic(), message.partition()))
                else:
                    self.consumed("last-consumer", message)
        with psycopg.connect(self.server.dsn, autocommit=True) as connection:
            for stream in streams:
                self.query("last-query", connection, stream)
        self.lines += ["complete last-consumer", "complete last-query"]

    def verdict(self):
        writes = [f"write {w.id} {w.partition} {w.key} {w.outcome}" for w in self.writes]
        text = "\n".join(writes + self.lines)
        return run(BIN / "check_history", input=text.encode(), check=False)

    def check(self):
        self.read_everything()
        verdict = self.verdict()
        print(verdict.stdout.decode(), {o: self.count(o) for o in ("ack", "refused", "unknown")})
        assert verdict.returncode == 0, (verdict.stdout + verdict.stderr).decode()


class Writer:
    """A real producer. A plain one never retries, since its retries could double a record."""

    def __init__(self, history, name, seed, *, idempotent, **settings):
        self.acknowledged = 0
        self._history = history
        self._name = name
        self._random = random.Random(f"{seed} {name}")
        self._sent = 0
        self._refusals = () if idempotent else REFUSALS
        self.producer = Producer(
            {
                "bootstrap.servers": history.server.kafka,
                "linger.ms": 1,
                **QUICK_RETRIES,
                **({"enable.idempotence": True} if idempotent else {"retries": 0}),
                **settings,
            }
        )

    def send(self, stream, partitions, padding=None):
        self._sent += 1
        partition = self._random.randrange(partitions)
        key = f"{self._name}-{self._random.randrange(8)}"
        write = Write(f"{self._name}-{self._sent}", f"{stream}/{partition}", key)
        self._history.writes.append(write)
        padding = self._random.randrange(600) if padding is None else padding
        value = json.dumps({"id": write.id, "padding": "x" * padding})
        self.producer.produce(
            stream, value, key, partition, on_delivery=partial(self._delivered, write)
        )
        return write

    def flush(self):
        assert self.producer.flush(60) == 0

    def _delivered(self, write, error, message):
        if error is None:
            write.outcome = f"acknowledged {message.offset()}"
            self.acknowledged += 1
        elif error.code() in self._refusals:
            write.outcome = "refused"


class Load:
    """For a `with` block, writes to a stream and follows it, whatever happens to the server."""

    # Given to the server as --max-batch-bytes, so that some writes are refused.
    MAX_BATCH_BYTES = 100_000

    def __init__(self, history, stream, partitions, seed):
        self._history = history
        self._stream = stream
        self._partitions = partitions
        self._stopping = threading.Event()
        small_batches = {"batch.size": self.MAX_BATCH_BYTES // 2}
        self.writers = [
            Writer(history, "idempotent", seed, idempotent=True, **small_batches),
            Writer(history, "zstd", seed, idempotent=True, **{"compression.type": "zstd"}),
            Writer(history, "plain", seed, idempotent=False, **small_batches),
        ]

    def __enter__(self):
        self._threads = ThreadPoolExecutor()
        self._jobs = [self._threads.submit(job) for job in (self._write, self._follow, self._query)]
        return self

    def __exit__(self, failure, *_):
        self._stopping.set()
        self._threads.shutdown()
        for job in self._jobs:
            job.result()
        if failure is None:
            for writer in self.writers:
                writer.flush()

    def progress(self):
        """A function that says whether every writer has had an acknowledgement since this call."""
        before = [writer.acknowledged for writer in self.writers]
        return lambda: all(w.acknowledged > n for w, n in zip(self.writers, before, strict=True))

    def _write(self):
        turn = 0
        while not self._stopping.wait(0.001):
            for writer in self.writers:
                for _ in range(min(3, 100 - len(writer.producer))):
                    writer.send(self._stream, self._partitions)
                writer.producer.poll(0)
            if (turn := turn + 1) % 200 == 0:
                self.writers[-1].send(self._stream, self._partitions, self.MAX_BATCH_BYTES)

    def _follow(self):
        with self._history.consumer({self._stream: self._partitions}) as consumer:
            while not self._stopping.is_set():
                for message in consumer.consume(1000, 0.02):
                    self._history.consumed("follower", message)

    def _query(self):
        positions = dict.fromkeys(range(self._partitions), 0)
        while not self._stopping.wait(0.02):
            unseen = " OR ".join(
                f"_partition = {p} AND _offset >= {o}" for p, o in positions.items()
            )
            condition = f"_offset >= {min(positions.values())} AND ({unseen})"
            with (
                contextlib.suppress(psycopg.OperationalError),
                psycopg.connect(self._history.server.dsn, autocommit=True) as connection,
            ):
                rows = self._history.query("queries", connection, self._stream, condition)
                positions.update((partition, offset + 1) for partition, offset, _ in rows)
