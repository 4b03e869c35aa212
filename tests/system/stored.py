"""What a server still holds, as a consumer, SQL and the data directory each tell it."""

import contextlib
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psycopg
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import NewTopic
from helpers import admin_client

SMALL_FILES = ("--journal-file-bytes", "1MiB", "--disk-reserve-bytes", "1MiB")
ONLY_VACUUM = (*SMALL_FILES, "--rewrite-interval", "1h")
EAGER_REWRITER = (*SMALL_FILES, "--rewrite-interval", "20ms", "--journal-file-age", "200ms")


class Record(NamedTuple):
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None


def create(server, stream, partitions=1, **configs):
    """Config names have underscores for dots."""
    settings = {name.replace("_", "."): str(value) for name, value in configs.items()}
    admin = admin_client(server)
    admin.create_topics([NewTopic(stream, partitions, config=settings)])[stream].result(30)


class Writer:
    """A producer that tells where its records went. With a name, it writes in transactions."""

    def __init__(self, server, name=None, **settings):
        if name:
            settings["transactional.id"] = name
        self.producer = Producer(
            {
                "bootstrap.servers": server.kafka,
                "enable.idempotence": True,
                "reconnect.backoff.max.ms": 100,
                "retry.backoff.ms": 10,
                "log_level": 0,
                **settings,
            }
        )
        self._name = name
        self._is_open = False
        if name:
            self.producer.list_topics(timeout=30)
            self.producer.init_transactions(30)

    def write(self, stream, *records, **fields):
        """Each record is a key and a value. Dictionaries are sent as JSON."""
        self.producer.list_topics(stream, timeout=30)
        if self._name and not self._is_open:
            self.producer.begin_transaction()
            self._is_open = True
        reports = []
        for key, value in records:
            value = json.dumps(value) if isinstance(value, dict) else value
            self.producer.produce(
                stream, value, key, on_delivery=lambda *report: reports.append(report), **fields
            )
        assert self.producer.flush(60) == 0
        assert [error for error, _ in reports] == [None] * len(records)
        return sorted(record_of(message) for _, message in reports)

    def send(self, stream, *values, **fields):
        return self.write(stream, *((None, value) for value in values), **fields)

    def commit(self):
        self.producer.commit_transaction(60)
        self._is_open = False

    def abort(self):
        self.producer.abort_transaction(60)
        self._is_open = False


def record_of(message):
    return Record(message.partition(), message.offset(), message.key(), message.value())


def consumer_of(server, group, **settings):
    return contextlib.closing(
        Consumer(
            {
                "bootstrap.servers": server.kafka,
                "group.id": group,
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "fetch.wait.max.ms": 10,
                "check.crcs": True,
                "log_level": 0,
                **settings,
            }
        )
    )


def consumed(server, stream, isolation="read_committed"):
    settings = {"enable.partition.eof": True, "isolation.level": isolation}
    with consumer_of(server, "unused", **settings) as consumer:
        unfinished = set(consumer.list_topics(stream, timeout=30).topics[stream].partitions)
        consumer.assign([TopicPartition(stream, number, OFFSET_BEGINNING) for number in unfinished])
        records = []
        while unfinished:
            message = consumer.poll(30)
            assert message is not None, f"partitions {unfinished} never came to their ends"
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                unfinished.discard(message.partition())
            else:
                records.append(record_of(message))
    return sorted(records)


def commit_offsets(server, group, stream, offsets):
    with consumer_of(server, group) as consumer:
        positions = [TopicPartition(stream, *position) for position in offsets.items()]
        consumer.commit(offsets=positions, asynchronous=False)


def sql(server, statement, parameters=None):
    """The statement's rows, or its tag if it has none."""
    with psycopg.connect(server.dsn, autocommit=True) as session:
        cursor = session.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else cursor.statusmessage


@contextlib.contextmanager
def vacuuming_until_killed(server, after):
    """Runs one VACUUM after another, and kills the server so many seconds after the block."""

    def vacuum():
        while True:
            sql(server, "VACUUM")

    with ThreadPoolExecutor() as pool:
        vacuuming = pool.submit(vacuum)
        try:
            yield
            time.sleep(after)
            assert not vacuuming.done(), vacuuming.exception()
        finally:
            server.kill()
    assert vacuuming.exception().sqlstate is None


def selected(server, stream):
    rows = sql(server, f'SELECT _partition, _offset, _key, _value FROM history("{stream}")')
    return [Record(*row) for row in rows]


def held(server, stream):
    """The stream's committed records, on which a consumer and SQL must agree."""
    records = consumed(server, stream)
    assert selected(server, stream) == records
    return records


def noise(size=2000):
    """A value that occurs nowhere else, and that no codec can shrink."""
    return os.urandom(size)


def on_disk(server, records):
    """Those of the records whose values, made by `noise`, are in a file of the data directory."""
    while True:
        paths = sorted(path for path in Path(server.data_dir).rglob("*") if path.is_file())
        # A file that moves while the directory is being read could be missed.
        with contextlib.suppress(FileNotFoundError):
            found = set()
            for path in paths:
                content = path.read_bytes().rstrip(b"\0")
                found |= {
                    r for r in records if r.value[:16] in content or r.value[-32:-16] in content
                }
            if paths == sorted(path for path in Path(server.data_dir).rglob("*") if path.is_file()):
                return sorted(found)
