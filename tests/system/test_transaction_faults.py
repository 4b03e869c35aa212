"""Faults that other systems' transactions have had, and bad input."""

import kafka_protocol as kafka
import psycopg
import pytest
from helpers import delete_stream, wait_until
from kafka_protocol import Client, batch
from transaction_protocol import (
    INVALID_PRODUCER_EPOCH,
    INVALID_PRODUCER_ID_MAPPING,
    INVALID_REQUEST,
    INVALID_TXN_STATE,
    PRODUCER_FENCED,
    TRANSACTIONAL,
    Transactor,
    codes_in,
    fetch_offset,
    read_committed,
    stable_offset,
)

both_protocols = pytest.mark.parametrize("protocol", [1, 2])


@pytest.fixture
def client(weir):
    with Client(weir) as connected:
        connected.create("s", 2)
        yield connected


def reconnect(server, client):
    client.socket.close()
    client.__init__(server)


def crash(server, client):
    server.kill()
    server.start()
    reconnect(server, client)


def sql(server, statement):
    with psycopg.connect(server.dsn, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def queried(server, stream="s"):
    return sorted(bytes(value).decode() for [value] in sql(server, f"SELECT _value FROM {stream}"))


def visible(server, client, stream="s"):
    """What consumers and SQL both see, once no transaction is open."""
    for partition in (0, 1):
        end = lambda p=partition: client.list_offset(stream, -1, p)["offset"]  # noqa: E731
        wait_until(lambda p=partition, end=end: stable_offset(client, stream, p) == end())
    consumed = read_committed(server, stream)
    assert queried(server, stream) == consumed
    return consumed


@pytest.mark.parametrize("commits", [True, False], ids=["commit", "abort"])
def test_a_delayed_commit_or_abort_does_not_end_the_next_transaction(weir, client, commits):
    writer = Transactor(client, "t").started()
    writer.write("s", "first")
    assert writer.end(commits) == 0
    writer.write("s", "second")
    assert writer.end(commits, producer_epoch=0) == PRODUCER_FENCED
    assert writer.state() == "Ongoing"
    assert writer.end(not commits) == 0
    assert visible(weir, client) == ["first" if commits else "second"]


def test_a_delayed_write_does_not_join_the_next_transaction(weir, client):
    writer = Transactor(client, "t").started()
    writer.write("s", "first")
    delayed = [writer.produce_fields("s", "delayed", partition) for partition in (0, 1)]
    assert writer.end(False) == 0
    writer.write("s", "second")
    assert [writer.send(fields) for fields in delayed] == [INVALID_PRODUCER_EPOCH] * 2
    assert writer.end(True) == 0
    assert visible(weir, client) == ["second"]


@both_protocols
def test_a_delayed_write_does_not_hang_its_partition(weir, client, protocol):
    writer = Transactor(client, "t", protocol).started()
    writer.write("s", "first")
    delayed = writer.produce_fields("s", "delayed")
    assert writer.end(False) == 0
    assert writer.send(delayed) == {1: INVALID_TXN_STATE, 2: INVALID_PRODUCER_EPOCH}[protocol]
    client.produce("s", batch(b"plain"))
    assert visible(weir, client) == ["plain"]


@both_protocols
def test_writes_that_race_an_abort_are_all_aborted_or_refused(weir, client, protocol):
    writer = Transactor(client, "t", protocol).started()
    with Client(weir) as racing:
        for _ in range(30):
            writer.write("s", "first")
            requests = [writer.produce_fields("s", "racing") for _ in range(20)]
            answers = [racing.send("Produce", 6 + 3 * protocol, **fields) for fields in requests]
            assert writer.end(False) == 0
            codes = [codes_in(answer())[0] for answer in answers]
            assert codes == sorted(codes)
            assert set(codes) <= {0, INVALID_PRODUCER_EPOCH, INVALID_TXN_STATE}
            writer.started()
    assert visible(weir, client) == []


@both_protocols
@pytest.mark.parametrize("retry_version", [3, 5])
def test_a_retried_commit_reports_success(weir, client, protocol, retry_version):
    writer = Transactor(client, "t", protocol).started()
    writer.write("s", "a")
    assert writer.end(True) == 0
    assert writer.end(True, retry_version, producer_epoch=0) == 0
    crash(weir, client)
    assert writer.end(True, retry_version, producer_epoch=0) == 0
    assert visible(weir, client) == ["a"]


@both_protocols
def test_a_transaction_is_resumed_by_a_bare_commit_after_a_crash(weir, client, protocol):
    writer = Transactor(client, "t", protocol, timeout_ms=3_600_000).started()
    writer.write("s", "a")
    writer.write("s", "b", partition=1)
    assert protocol == 2 or writer.add_group("g") == 0
    assert writer.commit_offset("g", "s", 7) == 0
    weir.kill()
    weir.start("--shards", 3)
    reconnect(weir, client)
    assert writer.describe()["topics"] == [{"topic": "s", "partitions": [0, 1]}]
    assert (queried(weir), fetch_offset(client, "g", "s")) == ([], (88, -1))
    assert writer.end(True) == 0
    assert visible(weir, client) == ["a", "b"]
    wait_until(lambda: fetch_offset(client, "g", "s") == (0, 7))
    assert Transactor(client, "t").started().epoch > 0
    assert Transactor(client, "unused").started().epoch == 0


@both_protocols
@pytest.mark.parametrize("event", ["restart", "tiering", "compaction"])
def test_aborted_data_stays_hidden_with_its_marker_in_another_file(start_weir, protocol, event):
    weir = start_weir("--journal-file-bytes", "64KiB", "--shards", 1)
    with Client(weir) as client:
        configs = [{"name": "cleanup.policy", "value": "compact"}] * (event == "compaction")
        configs += [{"name": "delete.retention.ms", "value": "0"}] * (event == "compaction")
        topic = {"name": "s", "num_partitions": 2, "replication_factor": 1, "configs": configs}
        assert codes_in(client.call("CreateTopics", 7, topics=[topic])) == [0]
        client.create("filler")
        writer = Transactor(client, "t", protocol).started()

        def fill_a_file():
            for _ in range(3):
                assert client.produce("filler", batch(bytes(30_000)))["error_code"] == 0

        steps = [(b"kept", b"kept", True), (b"kept", b"aborted", False)]
        steps += [(b"new", b"aborted", False), (b"last", b"last", True)]
        for number, (key, value, commits) in enumerate(steps):
            writer.write("s")
            producer = (writer.id, writer.epoch, number if protocol == 1 else 0)
            fields = kafka.produce_fields(
                "s", batch(value, keys=[key], producer=producer, attributes=TRANSACTIONAL)
            )
            assert writer.send(fields | {"transactional_id": "t"}) == 0
            fill_a_file()
            if event == "compaction":
                sql(weir, "VACUUM s")
            assert writer.end(commits) == 0
            fill_a_file()

        for _ in range(2):
            if event == "restart":
                crash(weir, client)
            elif event == "tiering":
                weir.restart()
                reconnect(weir, client)
                assert len(list((weir.data_dir / "tier2" / "objects").iterdir())) > 1
            else:
                sql(weir, "VACUUM s")
                crash(weir, client)
            assert visible(weir, client) == ["kept", "last"]
            one_batch_a_fetch = "max.partition.fetch.bytes=1"
            assert read_committed(weir, "s", one_batch_a_fetch) == ["kept", "last"]
        stored = read_committed(weir, "s", "isolation.level=read_uncommitted")
        assert ("aborted" in stored) == (event != "compaction")


@both_protocols
@pytest.mark.parametrize("ending", ["commit", "abort", "fence", "time-out", "administrator"])
def test_a_stale_stable_offset_does_not_stall_a_waiting_consumer(weir, client, protocol, ending):
    writer = Transactor(client, "t", protocol, 1000 if ending == "time-out" else 60_000).started()
    with Client(weir) as consumer:
        session = consumer.fetch("s", {0: 0}, isolation_level=1, session_epoch=0)["session_id"]
        writer.write("s", "a")
        client.produce("s", batch(b"behind"))
        # Longer than the socket waits.
        waiting = {"isolation_level": 1, "min_bytes": 1, "max_wait_ms": 60_000}
        answer = consumer.send("Fetch", 12, session_id=session, session_epoch=1, **waiting)
        if ending == "fence":
            Transactor(client, "t").started()
        elif ending == "administrator":
            topics = [{"name": "s", "partition_indexes": [0]}]
            marker = {"producer_id": writer.id, "producer_epoch": 0, "topics": topics}
            assert codes_in(client.call("WriteTxnMarkers", 1, markers=[marker])) == [0]
        elif ending != "time-out":
            assert writer.end(ending == "commit") == 0
        partition = kafka.partitions_of(answer())[0]
    assert partition["last_stable_offset"] == partition["high_watermark"] == 3
    assert len(partition["aborted_transactions"]) == (ending != "commit")


def test_a_fetch_session_hears_that_only_the_stable_offset_has_moved(weir, client):
    first, second = (Transactor(client, name).started() for name in "ab")
    first.write("s", "a")
    second.write("s", "b")
    session = client.fetch("s", {0: 2}, isolation_level=1, session_epoch=0)["session_id"]
    assert first.end(True) == 0
    wait_until(lambda: stable_offset(client, "s") == 1)
    news = client.fetch("s", {}, isolation_level=1, session_id=session, session_epoch=1)
    assert kafka.partitions_of(news)[0]["last_stable_offset"] == 1


def test_a_fetch_size_limit_hides_no_record(weir, client):
    writers = [Transactor(client, f"t{n}", 1 + n % 2).started() for n in range(3)]
    expected = []
    for turn in range(12):
        for step in range(3):
            for number, writer in enumerate(writers):
                value = f"{turn}-{step}-{number}-" + "x" * (turn * 397 % 1500)
                writer.write("s", value, partition=step % 2)
                expected += [value] * ((turn + number) % 3 == 0)
        for number, writer in enumerate(writers):
            assert writer.end((turn + number) % 3 == 0) == 0
    assert visible(weir, client) == sorted(expected)
    for limit in (1, 200, 2000):
        assert read_committed(weir, "s", f"max.partition.fetch.bytes={limit}") == sorted(expected)
    whole_fetch = ("fetch.max.bytes=1000", "message.max.bytes=1000")
    assert read_committed(weir, "s", *whole_fetch) == sorted(expected)


@both_protocols
@pytest.mark.parametrize("crashes", [False, True], ids=["running", "after a crash"])
def test_a_fenced_producer_neither_writes_nor_commits(weir, client, protocol, crashes):
    old = Transactor(client, "t", protocol).started()
    old.write("s", "old")
    assert old.add_group("g") == old.commit_offset("g", "s", 1) == 0
    new = Transactor(client, "t", protocol).started()
    new.write("s", "new")
    if crashes:
        crash(weir, client)
    assert old.produce("s", "old") == old.produce("s", "old", 1) == INVALID_PRODUCER_EPOCH
    assert old.commit_offset("g", "s", 2) == INVALID_PRODUCER_EPOCH
    assert old.add("s", 1) == [PRODUCER_FENCED]
    assert old.end(True) == old.end(False) == old.initialize(**old.identity()) == PRODUCER_FENCED
    assert new.end(True) == 0
    assert visible(weir, client) == ["new"]
    assert fetch_offset(client, "g", "s") == (0, -1)


@both_protocols
def test_a_crashed_writers_work_times_out_across_a_restart(weir, client, protocol):
    writer = Transactor(client, "t", protocol, timeout_ms=1000).started()
    writer.write("s", "a")
    assert writer.add_group("g") == writer.commit_offset("g", "s", 1) == 0
    crash(weir, client)
    assert visible(weir, client) == []
    wait_until(lambda: fetch_offset(client, "g", "s") == (0, -1))
    assert writer.end(True) == {1: PRODUCER_FENCED, 2: INVALID_TXN_STATE}[protocol]


def test_an_administrators_abort_ends_the_whole_transaction(weir, client):
    writer = Transactor(client, "t").started()
    writer.write("s", "a")
    writer.write("s", "b", partition=1)
    marker = {"producer_id": writer.id, "topics": [{"name": "s", "partition_indexes": [0]}]}
    commit = marker | {"transaction_result": True}
    assert codes_in(client.call("WriteTxnMarkers", 2, markers=[commit])) == [INVALID_REQUEST]
    assert writer.state() == "Ongoing"
    assert codes_in(client.call("WriteTxnMarkers", 2, markers=[marker])) == [0]
    assert stable_offset(client, "s", 1) == 2
    assert writer.end(True) == INVALID_TXN_STATE
    assert visible(weir, client) == []


def test_a_stream_that_is_dropped_in_a_transaction_comes_back_with_its_outcome(weir, client):
    client.create("other", 2)
    writer = Transactor(client, "t").started()
    writer.write("s", "a")
    writer.write("other", "b")
    delete_stream(weir, "s")
    crash(weir, client)
    assert writer.end(True) == 0
    assert visible(weir, client, "other") == ["b"]
    sql(weir, "UNDROP STREAM s")
    assert visible(weir, client) == ["a"]


def test_a_full_disk_does_not_keep_a_transaction_from_ending(small_disk, start_on_small_disk):
    weir = start_on_small_disk()
    with Client(weir) as client:
        client.create("s", 2)
        client.create("filler", 2)
        writer = Transactor(client, "t", patient=True).started()
        writer.write("s", "a")
        writer.write("s", "b", partition=1)
        small_disk.fill()
        for partition in (0, 1):
            large = batch(bytes(50_000))
            wait_until(lambda p=partition, b=large: client.produce("filler", b, p)["error_code"])
        assert writer.end(True) == 0
        assert visible(weir, client) == ["a", "b"]


def test_pipelined_writes_keep_their_order_behind_a_commit(weir, client):
    writer = Transactor(client, "t").started()
    for _ in range(50):
        requests = [writer.produce_fields("s", "a") for _ in range(10)]
        answers = [client.send("Produce", 12, **fields) for fields in requests]
        assert [codes_in(answer()) for answer in answers] == [[0]] * 10
        assert writer.end(True) == 0
    assert len(visible(weir, client)) == 500


def test_a_batch_cannot_enter_another_producers_transaction(weir, client):
    owner, other = (Transactor(client, name).started() for name in "ab")
    assert other.produce("s", "x", producer_id=owner.id) == INVALID_PRODUCER_ID_MAPPING
    mixed = owner.produce_fields("s", "x")
    mixed["topic_data"] += other.produce_fields("s", "y", 1)["topic_data"]
    assert codes_in(client.call("Produce", 12, **mixed)) == [INVALID_PRODUCER_ID_MAPPING] * 2
    assert owner.state() == other.state() == "Empty"
    assert [client.list_offset("s", -1, n)["offset"] for n in (0, 1)] == [0, 0]


def test_a_plain_batch_in_a_later_epoch_does_not_hang_a_transaction(weir, client):
    writer = Transactor(client, "t").started()
    writer.write("s", "a")
    intruder = batch(b"plain", producer=(writer.id, 9, 0))
    assert client.produce("s", intruder)["error_code"] == INVALID_TXN_STATE
    assert writer.end(True) == 0
    assert visible(weir, client) == ["a"]


def test_a_damaged_batch_leaves_its_transaction_usable(weir, client):
    writer = Transactor(client, "t").started()
    for cut in (1, 20):
        fields = Transactor(client, "t").produce_fields("s", "bad", **writer.identity())
        data = fields["topic_data"][0]["partition_data"][0]
        data["records"] = data["records"][:-cut]
        assert writer.send(fields) == kafka.CORRUPT_MESSAGE
    writer.write("s", "good")
    assert writer.end(True) == 0
    assert visible(weir, client) == ["good"]


def test_requests_past_a_limit_are_refused(client):
    day_ms = 24 * 3_600_000
    assert Transactor(client, "t", timeout_ms=day_ms + 1).initialize() == 50
    writer = Transactor(client, "x" * 32_767, timeout_ms=day_ms).started()
    assert writer.add_group("g" * 1025) == writer.commit_offset("g" * 1025, "s", 1) == 24
    assert writer.state() == "Empty"
    assert {writer.add_group(f"{number:01024}") for number in range(100)} == {0}
    assert writer.add_group("g") == writer.commit_offset("g", "s", 1) == kafka.POLICY_VIOLATION
    assert writer.commit_offset("0" * 1024, "s", 1) == 0
    assert writer.end(False) == 0
    for pattern in ("a" * 1025, ".{1000}", "(a{1000}){1000}"):
        assert (
            client.call("ListTransactions", 2, transactional_id_pattern=pattern)["error_code"]
            == 128
        )
    described = client.call("DescribeTransactions", 0, transactional_ids=[writer.name] * 2)
    assert codes_in(described) == [0, INVALID_REQUEST]
    client.send("Fetch", 12, **kafka.fetch_fields("s", {0: 0}, isolation_level=2))
    assert client.is_closed()


@pytest.mark.parametrize("flag", ["enable2_pc", "keep_prepared_txn"])
def test_two_phase_commit_is_refused(weir, client, flag):
    writer = Transactor(client, "t")
    assert writer.initialize(6) == 0
    writer.write("s", "a")
    assert writer.initialize(6, **{flag: True}) == kafka.UNSUPPORTED_VERSION
    assert "two-phase commit, which is not supported" in weir.log
    assert writer.end(True) == 0


def test_a_flood_of_ids_is_refused_and_spares_those_in_use(start_weir):
    weir = start_weir("--memory", "256MiB")
    with Client(weir) as client:
        client.create("s", 2)
        writer = Transactor(client, "t").started()
        flood = (Transactor(client, f"{n:030000}").initialize() for n in range(1000))
        assert next(filter(None, flood)) == kafka.POLICY_VIOLATION
        wait_until(lambda: "transactions have filled their memory" in weir.log)
        listed = client.call("ListTransactions", 2, transactional_id_pattern="0*1?")
        assert len(listed["transaction_states"]) == 2
        writer.started().write("s", "a")
        assert writer.end(True) == 0
        assert visible(weir, client) == ["a"]
