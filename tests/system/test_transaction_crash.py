"""Transactions stay whole through `kill -9`, for consumers and for SQL.

WEIR_CRASH_ROUNDS sets how many times the server is killed, and WEIR_CRASH_SEED picks the moments.
"""

import collections
import contextlib
import itertools
import json
import os
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
from confluent_kafka import Consumer, KafkaException, TopicPartition
from helpers import create_stream, java_command, wait_until
from history import History, Write, Writer
from kafka_protocol import Client
from test_crash import (
    SEED,
    kill_again_while_recovering,
    kill_at_once,
    kill_while_stopping,
    random_flags,
)
from transaction_protocol import Transactor, fetch_offset, stable_offset

ROUNDS = int(os.environ.get("WEIR_CRASH_ROUNDS", "6"))
STREAMS = {"a": 3, "b": 3}


def until_it_ends(call, *arguments):
    """librdkafka leaves it to the application to go on with a call that has timed out."""
    deadline = time.monotonic() + 60
    while True:
        try:
            return call(*arguments, 5)
        except KafkaException as failure:
            if not failure.args[0].retriable() or time.monotonic() > deadline:
                raise


class TransactionalLoad:
    """For a `with` block, two writers commit and abort while a consumer and SQL look on. A writer
    outlives every crash, so none of its transactions may fail or end unknown."""

    def __init__(self, history):
        self.ended = collections.Counter()
        # By writer, the number of its last committed transaction, which is also its group's offset.
        self.last_committed = {}
        self._history = history
        self._stopping = threading.Event()

    def __enter__(self):
        source = Path(__file__).with_name("TransactionWriter.java")
        command = java_command(source, self._history.server.kafka, str(SEED))
        self._java = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self._threads = ThreadPoolExecutor()
        jobs = (self._hear_java, self._write, self._follow, self._query)
        self._jobs = [self._threads.submit(job) for job in jobs]
        return self

    def __exit__(self, *_):
        self._stopping.set()
        try:
            with contextlib.suppress(BrokenPipeError):
                os.write(self._java.stdin.fileno(), b"\n")
            for job in self._jobs:
                job.result(90)
            assert self._java.wait(30) == 0
        finally:
            self._java.kill()
            self._threads.shutdown(wait=False)

    def wait_for_progress(self):
        before = self.ended.copy()

        def has_progressed():
            assert not any(job.done() for job in self._jobs), "a client has given up"
            return all(self.ended[name] > before[name] for name in ("java", "librdkafka"))

        wait_until(has_progressed, 90)

    def _note(self, name, ending, ids):
        self._history.lines.append(f"transaction {ending} {' '.join(ids)}")
        if ending == "committed":
            self.last_committed[name] = self.ended[name]
        self.ended[name] += 1

    def _hear_java(self):
        for line in self._java.stdout:
            match line.split():
                case ["write", record_id, partition, key, *outcome]:
                    self._history.writes.append(Write(record_id, partition, key, " ".join(outcome)))
                case ["transaction", ending, *ids]:
                    self._note("java", ending, ids)

    def _write(self):
        name = "librdkafka"
        chance = random.Random(SEED)
        # After bootstrapping again, librdkafka may wait for ever on its old link to the group.
        settings = {"transactional.id": name, "metadata.recovery.strategy": "none"}
        writer = Writer(self._history, name, SEED, idempotent=True, **settings)
        producer = writer.producer
        with contextlib.closing(Consumer({"group.id": name, "log_level": 0})) as consumer:
            group = consumer.consumer_group_metadata()
        until_it_ends(producer.init_transactions)
        while not self._stopping.is_set():
            producer.begin_transaction()
            ids = [writer.send(stream, 3, 10).id for stream in "abab"[: chance.randint(2, 4)]]
            offsets = [TopicPartition("a", 0, self.ended[name])]
            until_it_ends(producer.send_offsets_to_transaction, offsets, group)
            writer.flush()
            commits = chance.random() < 0.75
            until_it_ends(producer.commit_transaction if commits else producer.abort_transaction)
            self._note(name, "committed" if commits else "aborted", ids)

    def _follow(self):
        with self._history.consumer(STREAMS) as consumer:
            while not self._stopping.is_set():
                for message in consumer.consume(1000, 0.02):
                    self._history.consumed("follower", message)

    def _query(self):
        parts = (f"SELECT '{name}', _partition, _offset, _value FROM {name}" for name in STREAMS)
        statement = " UNION ALL ".join(parts) + " ORDER BY 1, 2, 3"
        rows = []
        for number in itertools.count():
            # Every snapshot repeats the whole history, so they thin out as that grows.
            if self._stopping.wait(0.02 + len(rows) / 50_000):
                return
            with (
                contextlib.suppress(psycopg.OperationalError),
                psycopg.connect(self._history.server.dsn, autocommit=True) as connection,
            ):
                rows = connection.execute(statement).fetchall()
                for *place, value in rows:
                    self._history.saw(f"query-{number}", *place, json.loads(value)["id"])
                self._history.lines.append(f"snapshot query-{number}")


def abandon_a_transaction(history, name, protocol):
    """As a writer that dies does. Its records are in the way of consumers until it times out."""
    with Client(history.server) as client:
        writer = Transactor(client, name, protocol, timeout_ms=1500).started()
        history.writes.append(Write(name, "a/0", name))
        history.lines.append(f"transaction aborted {name}")
        assert protocol == 2 or writer.add("a", 0) == [0]
        writer.produce("a", json.dumps({"id": name}))


def test_killing_the_server_splits_and_hangs_no_transaction(start_weir):
    chance = random.Random(SEED)
    server = start_weir(*random_flags(chance))
    for name, partitions in STREAMS.items():
        create_stream(server, name, partitions)
    history = History(server)
    faults = itertools.cycle([kill_at_once, kill_again_while_recovering, kill_while_stopping])
    with TransactionalLoad(history) as load:
        for number in range(ROUNDS):
            load.wait_for_progress()
            abandon_a_transaction(history, f"abandoned-{number}", 1 + number % 2)
            time.sleep(chance.uniform(0, 0.2))
            next(faults)(server, history, chance)
            assert server.process.returncode in (0, -9, -15), server.latest_log
            server.start(*random_flags(chance))
        load.wait_for_progress()

    with Client(server) as client:

        def is_stable(name, partition):
            return (
                stable_offset(client, name, partition)
                == client.list_offset(name, -1, partition)["offset"]
            )

        wait_until(lambda: all(is_stable(name, index) for name in STREAMS for index in range(3)))
        for name, number in load.last_committed.items():
            assert fetch_offset(client, name, "a") == (0, number)
    history.check()
    print(load.ended)
    readers = {line.split()[1].split("-")[0] for line in history.lines if line.startswith("read")}
    assert {"follower", "query"} <= readers
