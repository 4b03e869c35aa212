"""A server with an empty data directory adopts tier 2, and fences whoever had it."""

import datetime
import json
import signal
import threading
import time

import pytest
from confluent_kafka import Consumer, KafkaError, TopicPartition
from helpers import run, wait_until
from http_client import ok, sql
from kafka_protocol import Client, batch
from transaction_protocol import INVALID_PRODUCER_ID_MAPPING, Transactor, read_committed

from tools.server import WEIR, StartFailure


@pytest.fixture
def start_on_directory(start_weir, tmp_path):
    return lambda *flags: start_weir("--tier2", tmp_path / "tier2", *flags)


@pytest.fixture(params=["start_on_directory", "start_on_s3"])
def start(request):
    return request.getfixturevalue(request.param)


def report_of(server):
    """The report's facts, and each partition's end offset."""
    facts, table = (server.data_dir / "adoption.txt").read_text().split("\n\n")
    rows = [line.split("\t") for line in table.splitlines()[1:]]
    ends = {(name, int(partition)): int(end) for name, _, partition, _, end in rows}
    return dict(line.split("\t") for line in facts.splitlines()), ends


def salvaged(former, heir):
    printed = run(WEIR, "salvage", former.data_dir, heir.data_dir / "adoption.txt").stdout
    return [json.loads(line) for line in printed.splitlines()]


def assert_is_fenced(server):
    assert server.process.wait(30) == 1
    assert "no longer owns its tier 2" in server.latest_log
    assert "check the disk" not in server.latest_log
    with pytest.raises(StartFailure, match=r"another server has adopted.*weir salvage"):
        server.start()


class Transfers(threading.Thread):
    """Commits numbered transactions, each to all partitions, until the server refuses or goes."""

    PARTITIONS = 4

    def __init__(self, server):
        super().__init__(daemon=True)
        self.committed_at = []
        self._client = Client(server)
        self._client.create("t", self.PARTITIONS)
        self._writer = Transactor(self._client, "transfers").started()

    def run(self):
        with self._client:
            try:
                while self._transfer(json.dumps({"n": len(self.committed_at), "pad": "x" * 500})):
                    self.committed_at.append(time.time())
            except OSError:
                return

    def _transfer(self, value):
        codes = (self._writer.produce("t", value, index) for index in range(self.PARTITIONS))
        return not any(codes) and self._writer.end(True) == 0


def test_a_busy_owner_is_fenced_and_what_it_acknowledged_is_adopted_or_salvaged(start):
    small_files = ("--journal-file-bytes", "256KiB", "--rewrite-interval", "100ms")
    former = start("--shards", 3, *small_files, "--regroup-delay", "100ms")
    load = Transfers(former)
    load.start()
    wait_until(lambda: len(load.committed_at) > 100, 90)
    heir = start("--shards", 2)
    assert_is_fenced(former)
    load.join(30)

    facts, ends = report_of(heir)
    assert f"complete_until={facts['complete_until']}" in heir.log
    assert f"stream=t partition=3 end_offset={ends['t', 3]}\n" in heir.log
    heir.restart()
    counts = sql(heir, "SELECT n, count(*) FROM t GROUP BY n ORDER BY n")
    assert counts == [[n, Transfers.PARTITIONS] for n in range(len(counts))]
    until = datetime.datetime.fromisoformat(facts["complete_until"]).timestamp()
    assert len(counts) >= sum(moment < until for moment in load.committed_at) > 0

    lost = salvaged(former, heir)
    for partition in range(Transfers.PARTITIONS):
        records = [record for record in lost if record["partition"] == partition]
        assert all(record["offset"] >= ends["t", partition] for record in records)
        # The transaction that was open at the restore point is in neither place whole.
        missing = set(range(len(counts) + 1, len(load.committed_at)))
        assert missing <= {record["value"]["n"] for record in records}


def test_a_paused_owner_wakes_and_harms_nothing(start):
    former = start("--rewrite-interval", "50ms", "--journal-file-age", "1s")
    sql(former, "CREATE STREAM s (n INT)")
    sql(former, "INSERT INTO s VALUES (1)")
    sql(former, "CHECKPOINT")
    former.process.send_signal(signal.SIGSTOP)
    try:
        heir = start()
        sql(heir, "INSERT INTO s VALUES (2)")
        sql(heir, "CHECKPOINT")
        sql(heir, "VACUUM FULL")
    finally:
        former.process.send_signal(signal.SIGCONT)
    assert_is_fenced(former)
    heir.kill()
    assert sql(start(), "SELECT n FROM s ORDER BY n") == [[1], [2]]


def test_salvage_prints_just_what_was_left_behind(start_on_directory, tmp_path):
    former = start_on_directory()
    with Client(former) as client:
        client.create("old")
        client.produce("old", batch(b"kept"))
        sql(former, "CHECKPOINT")
        client.produce("old", batch(b"\xff", keys=[b"k"], attributes=1))
        client.create("new")
        writer = Transactor(client, "writer").started()
        for value, commits in (("aborted", False), ("committed", True), ("open", None)):
            writer.write("new", value)
            assert commits is None or writer.end(commits) == 0
    heir = start_on_directory()
    assert_is_fenced(former)
    shown = ("stream", "offset", "key", "value", "value_base64", "undecided")
    assert sorted([record.get(name) for name in shown] for record in salvaged(former, heir)) == [
        ["new", 2, None, "committed", None, None],
        ["new", 4, None, "open", None, True],
        ["old", 1, "k", None, "/w==", None],
    ]

    (tmp_path / "other.txt").write_text("cluster\t0\n")
    for directory, report, reason in (
        (former.data_dir, tmp_path / "other.txt", b"is not the adoption.txt"),
        (heir.data_dir, heir.data_dir / "adoption.txt", b"stop its server"),
        (tmp_path, heir.data_dir / "adoption.txt", b"identity"),
    ):
        refused = run(WEIR, "salvage", directory, report, check=False)
        assert refused.returncode == 1
        assert reason in refused.stderr


def test_a_consumer_that_read_past_the_recovered_end_is_told(start_on_directory):
    former = start_on_directory()
    with Client(former) as client:
        client.create("t")
        client.produce("t", batch(*[b"kept"] * 3))
        sql(former, "CHECKPOINT")
        client.produce("t", batch(b"lost", b"lost"))
    former.kill()
    heir = start_on_directory()
    with Client(heir) as client:
        for _ in range(40):
            client.produce("t", batch(b"new", b"new"))
        epoch = client.list_offset("t", -1)["leader_epoch"]
        for asked, end in ((0, 3), (epoch - 1, 3), (epoch, 83)):
            topics = [{"topic": "t", "partitions": [{"partition": 0, "leader_epoch": asked}]}]
            [answer] = client.call("OffsetForLeaderEpoch", 4, topics=topics)["topics"]
            assert answer["partitions"][0]["end_offset"] == end

    settings = {"bootstrap.servers": heir.kafka, "group.id": "g", "auto.offset.reset": "error"}
    consumer = Consumer(settings | {"log_level": 0})
    try:
        consumer.assign([TopicPartition("t", 0, 5, leader_epoch=0)])
        error = consumer.poll(30).error()
        assert error.code() in (KafkaError._LOG_TRUNCATION, KafkaError._AUTO_OFFSET_RESET)
        assert "truncation" in error.str().lower()
    finally:
        consumer.close()


def test_no_transaction_commits_across_an_adoption(start_on_directory):
    former = start_on_directory()
    with Client(former) as client:
        client.create("t")
        open_one, repeating = (Transactor(client, name, 1).started() for name in ("open", "again"))
        open_one.write("t", "first-half")
        repeating.write("t", "committed")
        assert repeating.end(True) == 0
        sql(former, "CHECKPOINT")
        open_one.write("t", "second-half")
        repeating.write("t", "lost")
    former.kill()
    heir = start_on_directory()
    heir.restart()
    with Client(heir) as client:
        for writer in (open_one, repeating):
            writer.client = client
            former_id = writer.id
            assert writer.end(True) == INVALID_PRODUCER_ID_MAPPING
            assert writer.add("t", 0) == [INVALID_PRODUCER_ID_MAPPING]
            assert writer.initialize(producer_id=writer.id, producer_epoch=writer.epoch) == 0
            assert writer.id > former_id
            writer.write("t", writer.name)
            assert writer.end(True) == 0
    assert read_committed(heir, "t") == ["again", "committed", "open"]


def test_a_lost_schemas_id_is_not_given_to_another(start_on_directory):
    def register(server, kind):
        return ok(server, "POST", f"/subjects/{kind}/versions", {"schema": f'"{kind}"'})["id"]

    ids = []
    for kept, lost in (("int", "long"), ("float", "double"), ("string", "bytes")):
        server = start_on_directory()
        ids.append(register(server, kept))
        sql(server, "CHECKPOINT")
        ids.append(register(server, lost))
        server.kill()
    assert ids == [1, 2, 1_000_000, 1_000_001, 2_000_000, 2_000_001]
    assert ok(start_on_directory(), "GET", "/subjects") == ["float", "int", "string"]
