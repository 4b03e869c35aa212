"""Random histories of a whole server, against a model that is a dictionary of records.

WEIR_MODEL_SEEDS gives more seeds, as in `0-99`, and WEIR_MODEL_STEPS longer histories.
"""

import collections
import contextlib
import io
import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import fastavro
import psycopg
import pytest
from helpers import wait_until
from history_model import Event, Model
from iceberg_tables import catalog_of
from kafka_protocol import Client, batch, produce_fields
from pyiceberg.exceptions import NoSuchTableError
from schemas import frame, register
from stored import EAGER_REWRITER, Record, consumed
from transaction_protocol import TRANSACTIONAL, Transactor, now_ms, stable_offset

FIRST_SEED, LAST_SEED = map(int, os.environ.get("WEIR_MODEL_SEEDS", "0-2").split("-"))
STEPS = int(os.environ.get("WEIR_MODEL_STEPS", "40"))
PARTITIONS = (0, 1)
EAGER = (*EAGER_REWRITER, "--regroup-delay", "10ms", "--memory", "512MiB")
EAGER += ("--parquet-after-bytes", "1KiB", "--parquet-interval", "50ms")
RULES = {
    "plain": "",
    "compact": ", cleanup.policy = 'compact,delete', min.cleanable.dirty.ratio = 0.1",
    "dedupe": ", dedupe = 'event'",
}


class Stream(Model):
    """A stream whose columns are inferred. It gains fields, and its `n` widens."""

    name, columns = "inferred", ""

    def __init__(self, rule):
        super().__init__(rule)
        self.added = []
        self.is_wide = False

    def publish_schema(self, history, change=None):
        pass

    def wide_number(self, chance):
        return chance.randrange(1000) + 0.5

    def encode(self, row):
        return json.dumps(row).encode()

    def make_row(self, chance):
        n = self.wide_number(chance) if self.is_wide else chance.randrange(1000)
        row = {"who": chance.randrange(12), "event": chance.randrange(400), "n": n}
        row["note"] = chance.randbytes(chance.choice([2, 2, 200])).hex()
        return row | {name: chance.choice("abc") for name in self.added}


class DeclaredStream(Stream):
    name, columns = "declared", "(who int, event int, n int, note text)"

    def publish_schema(self, history, change=None):
        if change:
            history.run(f"ALTER STREAM {self.name} {change}")

    def wide_number(self, chance):
        return chance.randrange(1 << 40)


class AvroStream(DeclaredStream):
    name, columns = "avro", ""

    def publish_schema(self, history, change=None):
        types = {"who": "int", "event": "int", "n": "long" if self.is_wide else "int"}
        fields = [{"name": name, "type": kind} for name, kind in types.items()]
        fields.append({"name": "note", "type": "string"})
        fields += [{"name": name, "type": "string", "default": "old"} for name in self.added]
        self.schema = {"type": "record", "name": "Event", "fields": fields}
        self.schema_id = register(history.server, f"{self.name}-value", self.schema)
        self.defaults = dict.fromkeys(self.added, "old")

    def encode(self, row):
        encoded = io.BytesIO()
        fastavro.schemaless_writer(encoded, self.schema, row)
        return frame(self.schema_id, encoded.getvalue())


def placed_rows(rows):
    """Rows by partition and offset, without NULLs and system columns."""
    placed = {
        (row["_partition"], row["_offset"]): {
            name: value for name, value in row.items() if value is not None and name[0] != "_"
        }
        for row in rows
    }
    assert len(placed) == len(rows), "a row is there twice"
    return placed


def bag_of(rows):
    return collections.Counter(
        frozenset(cell for cell in row.items() if cell[1] is not None) for row in rows
    )


class History:
    """Does each step to the server and to the models. A step gives the streams to check."""

    def __init__(self, server, seed):
        self.server, self.chance = server, random.Random(seed)
        self.connections = contextlib.ExitStack()
        self.connect()
        rules = (list(RULES) * 2)[seed % 3 :]
        kinds = (Stream, DeclaredStream, AvroStream)
        self.streams = [kind(rule) for kind, rule in zip(kinds, rules, strict=False)]
        for stream in self.streams:
            stream.publish_schema(self)
            options = f"partitions = {len(PARTITIONS)}{RULES[stream.rule]}"
            self.run(f"CREATE STREAM {stream.name} {stream.columns} WITH ({options})")
        self.transactors = [Transactor(self.client, name, patient=True).started() for name in "ab"]
        self.sequences = {}

    def connect(self):
        self.connections.close()
        self.client = self.connections.enter_context(Client(self.server))
        session = psycopg.connect(
            self.server.dsn,
            autocommit=True,
            row_factory=psycopg.rows.dict_row,
            prepare_threshold=None,
        )
        self.session = self.connections.enter_context(contextlib.closing(session))

    def run(self, statement):
        return self.session.execute(statement)

    def step(self):
        steps = {self.append: 7, self.append_in_transaction: 5, self.end_transaction: 3}
        steps |= {self.change_schema: 2, self.checkpoint: 3, self.vacuum: 2, self.erase: 3}
        steps |= {self.trim: 1, self.apply_retention: 1, self.spoil_parquet: 1, self.crash: 2}
        [step] = self.chance.choices(list(steps), list(steps.values()))
        stream = self.chance.choice(self.streams)
        print(step.__name__, stream.name, stream.rule)
        for changed in step(stream) or [stream]:
            self.check(changed)

    def append(self, stream, transactor=None):
        chance, partition = self.chance, self.chance.choice(PARTITIONS)
        rows = [stream.make_row(chance) for _ in range(chance.choice([1, 4, 30]))]
        if stream.rule == "compact":
            rows = [row if chance.random() < 0.85 else None for row in rows]
        keys = [b"%d" % chance.randrange(40) for _ in rows]
        values = [row and stream.encode(row) for row in rows]
        options = {"keys": keys, "timestamps": [now_ms() - chance.randrange(9999) for _ in rows]}
        if transactor:
            place = (transactor.id, transactor.epoch, stream.name, partition)
            sequence = self.sequences.get(place, 0)
            self.sequences[place] = sequence + len(rows)
            options |= {"attributes": TRANSACTIONAL, "producer": (*place[:2], sequence)}
        else:
            options["attributes"] = chance.randrange(2)
        fields = produce_fields(stream.name, batch(*values, **options), partition)
        fields["transactional_id"] = transactor and transactor.name
        response = (transactor or self.client).call("Produce", 12, **fields)
        [answer] = response["responses"][0]["partition_responses"]
        assert answer["error_code"] == 0, answer
        events = [
            Event(Record(partition, answer["base_offset"] + index, key, value), row)
            for index, (key, value, row) in enumerate(zip(keys, values, rows, strict=True))
        ]
        stream.append(events, transactor)

    def append_in_transaction(self, stream):
        self.append(stream, self.chance.choice(self.transactors))

    def end_transaction(self, _, transactor=None):
        transactor = transactor or self.chance.choice(self.transactors)
        touched = [stream for stream in self.streams if transactor in stream.open]
        commits = self.chance.random() < 0.6
        if touched:
            assert transactor.end(commits) == 0
        for stream in touched:
            stream.end(transactor, commits)
            wait_until(lambda stream=stream: self.has_markers(stream))
        return touched

    def has_markers(self, stream):
        return all(
            stable_offset(self.client, stream.name, partition)
            == min(stream.stable(partition), self.end_of(stream, partition))
            for partition in PARTITIONS
        )

    def end_of(self, stream, partition):
        return self.client.list_offset(stream.name, -1, partition)["offset"]

    def change_schema(self, stream):
        if stream.is_wide or self.chance.random() < 0.6:
            stream.added.append(f"added{len(stream.added)}")
            stream.publish_schema(self, f"ADD COLUMN {stream.added[-1]} text")
        else:
            stream.is_wide = True
            stream.publish_schema(self, "ALTER COLUMN n TYPE bigint")

    def checkpoint(self, _):
        self.run("CHECKPOINT")
        catalog = catalog_of(self.server)
        for stream in self.streams:
            expected, name = stream.stable_part().rows(), ("public", stream.name)
            try:
                published = catalog.load_table(name).scan().to_arrow().to_pylist()
            except NoSuchTableError:
                # It has no columns.
                published = []
            assert bag_of(published) == bag_of(expected.values()), f"Iceberg differs: {name}"
        return self.streams

    def vacuum(self, stream):
        self.run(
            self.chance.choice(["VACUUM {}", "VACUUM FULL {}", "VACUUM FULL"]).format(stream.name)
        )

    def choose_erasure(self, stream):
        """A DELETE, and the test of an event that it stands for."""
        who, first = self.chance.randrange(12), self.chance.randrange(150)
        if self.chance.random() < 0.6 and any(event.row for event in stream.events.values()):
            statement = f"DELETE FROM {stream.name} WHERE who = {who}"
            return statement, lambda event: event.row and event.row["who"] == who
        statement = f"DELETE FROM {stream.name} WHERE _offset BETWEEN {first} AND {first + 9}"
        return statement, lambda event: first <= event.record.offset <= first + 9

    def erase(self, stream):
        statement, matches = self.choose_erasure(stream)
        print(statement)
        assert self.run(statement).rowcount == stream.erase(matches)

    def trim(self, stream):
        partition = self.chance.choice(PARTITIONS)
        end = min(stream.stable(partition), self.end_of(stream, partition))
        start = self.chance.randint(0, end)
        partitions = [{"partition_index": partition, "offset": start}]
        topics = [{"name": stream.name, "partitions": partitions}]
        [topic] = self.client.call("DeleteRecords", 2, topics=topics, timeout_ms=30_000)["topics"]
        assert topic["partitions"][0]["error_code"] == 0
        stream.trim(partition, start)

    def apply_retention(self, stream):
        """Where retention stops depends on the sizes of batches, so the server says."""
        size = self.chance.choice([1, 3000, 10000])
        self.run(f"ALTER STREAM {stream.name} SET (retention.bytes = {size})")
        self.run(f"VACUUM {stream.name}")
        self.run(f"ALTER STREAM {stream.name} RESET (retention.bytes)")
        self.run(f"VACUUM {stream.name}")
        for partition in PARTITIONS:
            start = self.client.list_offset(stream.name, -2, partition)["offset"]
            assert start <= stream.stable(partition)
            stream.trim(partition, start)

    def spoil_parquet(self, _):
        paths = [path for path in self.server.data_dir.rglob("*.parquet") if "lake" in path.parts]
        chance = random.Random(self.chance.random())
        for path in chance.sample(paths, min(len(paths), 3)):
            with contextlib.suppress(FileNotFoundError), path.open("r+b") as file:
                content = file.read()
                place, how = chance.randrange(len(content) or 1), chance.randrange(3)
                if how == 0 or not content:
                    path.unlink()
                elif how == 1:
                    file.truncate(place)
                else:
                    os.pwrite(file.fileno(), bytes([content[place] ^ 4]), place)
        return self.streams

    def crash(self, stream):
        """Kills the server in the middle of some work. A DELETE is then run again."""
        erasure, matches = self.choose_erasure(stream)
        work = self.chance.choice([erasure, "CHECKPOINT", "VACUUM FULL", "SELECT 1"])
        print(work)
        with ThreadPoolExecutor() as pool:
            working = pool.submit(self.run, work)
            time.sleep(self.chance.choice([0.005, 0.03, 0.15]) * self.chance.random())
            self.server.kill()
        assert not working.exception() or working.exception().sqlstate is None
        self.server.start(*EAGER, "--shards", self.chance.randint(1, 3))
        self.connect()
        for transactor in self.transactors:
            transactor.client = self.client
        if work == erasure:
            if working.exception():
                # With the last of its records, a stream may have lost the column.
                with contextlib.suppress(psycopg.errors.UndefinedColumn):
                    self.run(erasure)
            stream.erase(matches)
        return self.streams

    def check(self, stream):
        name = stream.name
        stored = self.run(f"SELECT _partition, _offset, _key, _value FROM history({name})")
        stream.check_records([Record(*row.values()) for row in stored])
        stream.check_records(consumed(self.server, name), only_stable=True)
        expected = stream.rows()
        rows = self.run(f"SELECT _partition, _offset, * FROM {name}").fetchall()
        assert placed_rows(rows) == expected, f"SQL differs for {name}"
        assert self.run(f"SELECT count(*) FROM {name}").fetchone() == {"count": len(expected)}
        least, first = self.chance.randrange(1000), self.chance.randrange(100)
        if expected:
            query = (
                f"SELECT _partition, _offset FROM {name} WHERE n > {least} AND _offset >= {first}"
            )
            wanted = [place for place, row in expected.items() if row["n"] > least]
            found = [tuple(row.values()) for row in self.run(query)]
            assert found == sorted(place for place in wanted if place[1] >= first)


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_sql_consumers_and_iceberg_equal_the_model(start_weir, seed):
    history = History(start_weir(*EAGER, "--shards", 2), seed)
    with history.connections:
        for _ in range(STEPS):
            history.step()
        for transactor in history.transactors:
            history.end_transaction(None, transactor)
        for stream in history.checkpoint(None):
            history.check(stream)


def test_the_checks_notice_a_lost_an_extra_and_a_changed_record(weir):
    history = History(weir, 0)
    with history.connections:
        stream = history.streams[0]
        for _ in range(3):
            history.append(stream)
        history.checkpoint(None)
        history.check(stream)
        true = stream.events
        place, event = next(iter(true.items()))
        unwritten = Event(event.record._replace(offset=999), event.row)
        for planted in (
            {other: true[other] for other in true if other != place},
            true | {(place[0], 999): unwritten},
            true | {place: Event(event.record, event.row | {"n": -1})},
        ):
            stream.events = planted
            for check in (history.check, history.checkpoint):
                with pytest.raises(AssertionError):
                    check(stream)
