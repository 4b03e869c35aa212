"""Tables and the events that they emit, through crashes, backups, adoptions and full disks."""

import collections
import contextlib
import itertools
import json
import os
import random
import threading

import psycopg
import pytest
import stored_bytes
from backups import command, damaged_objects, flipped, outcome
from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions
from helpers import admin_client, delete_stream, run, run_weir, wait_until
from stored import consumed, sql

from tools.server import WEIR, StartFailure

# Checkpoints, trims and moves to tier 2 come every few dozen commits.
BUSY = ("--journal-file-bytes", "256KiB", "--rewrite-interval", "200ms")
ACCOUNTS = 40
BANK = f"""
CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT NOT NULL) PARTITION BY HASH (id);
INSERT INTO accounts VALUES {", ".join(f"({id}, 0)" for id in range(ACCOUNTS))};
CREATE TABLE progress (client INT PRIMARY KEY, made INT NOT NULL);
CREATE STREAM payments (client INT, n INT) WITH (partitions = 3);
CREATE PROCEDURE pay(who INT, n INT, source INT, target INT, amount INT) LANGUAGE plpgsql AS $$
BEGIN
  UPDATE accounts SET balance = balance - amount WHERE id = source;
  UPDATE accounts SET balance = balance + amount WHERE id = target;
  INSERT INTO progress VALUES (who, n + 1) ON CONFLICT (client) DO UPDATE SET made = n + 1;
  INSERT INTO payments VALUES (who, n);
END $$"""


def payment(client, n):
    chance = random.Random(f"{client}-{n}")
    return chance.randrange(ACCOUNTS), chance.randrange(ACCOUNTS), chance.randrange(1, 100)


class Bank:
    """Each client makes its own series of payments, so its count of them says all that it did."""

    def __init__(self, server):
        sql(server, BANK)
        self.acknowledged = dict.fromkeys(range(4), 0)

    def pay(self, session, client):
        n = self.acknowledged[client]
        session.execute("CALL pay(%s, %s, %s, %s, %s)", (client, n, *payment(client, n)))
        self.acknowledged[client] += 1

    def await_more(self, count):
        goal = sum(self.acknowledged.values()) + count
        wait_until(lambda: sum(self.acknowledged.values()) >= goal)

    @contextlib.contextmanager
    def paying(self, server):
        """Pays until the block ends or the server goes."""
        is_over = threading.Event()

        def work(client):
            with (
                contextlib.suppress(psycopg.OperationalError),
                psycopg.connect(server.dsn, autocommit=True) as session,
            ):
                while not is_over.is_set():
                    self.pay(session, client)

        threads = [threading.Thread(target=work, args=[client]) for client in self.acknowledged]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            is_over.set()
            for thread in threads:
                thread.join()

    def check(self, server, least=None):
        """The tables and the stream must agree on which payments were made. Goes on from those."""
        made = dict.fromkeys(self.acknowledged, 0) | dict(sql(server, "FROM progress"))
        for client, count in made.items():
            assert (least or self.acknowledged)[client] <= count <= self.acknowledged[client] + 1
        payments = [(client, n) for client, count in made.items() for n in range(count)]
        balances = collections.Counter()
        for source, target, amount in itertools.starmap(payment, payments):
            balances[source] -= amount
            balances[target] += amount
        expected = [(id, balances[id]) for id in range(ACCOUNTS)]
        assert sql(server, "FROM accounts ORDER BY id") == expected
        events = [json.loads(record.value) for record in consumed(server, "payments")]
        assert sorted((event["client"], event["n"]) for event in events) == payments
        self.acknowledged = made


def test_kill_9_loses_no_commit_and_repeats_no_event(start_weir):
    server = start_weir("--shards", 2, *BUSY)
    bank = Bank(server)
    chance = random.Random(1)
    for _ in range(int(os.environ.get("WEIR_CRASH_ROUNDS", 4))):
        with bank.paying(server):
            bank.await_more(chance.randrange(20, 200))
            [(total, counted, stored)] = sql(
                server,
                "SELECT (SELECT sum(balance) FROM accounts), (SELECT sum(made) FROM progress),"
                " (SELECT count(*) FROM payments)",
            )
            assert (total, counted) == (0, stored)
            server.kill()
        server.start("--shards", chance.randrange(1, 5), *BUSY)
        bank.check(server)
    assert outcome("verify", server=server).damage == []


def test_a_backup_taken_under_load_restores_whole_commits(start_weir, tmp_path):
    server = start_weir("--shards", 3, *BUSY)
    bank = Bank(server)
    with bank.paying(server):
        bank.await_more(150)
        before = dict(bank.acknowledged)
        command("backup", tmp_path / "backup", server=server)
    command("restore", tmp_path / "backup", "--data-dir", tmp_path / "restored")
    assert outcome("verify", tmp_path / "restored").damage == []
    restored = start_weir("--shards", 2, data_dir=tmp_path / "restored")
    bank.check(restored, least=before)
    with bank.paying(restored):
        bank.await_more(20)
    bank.check(restored)


def test_an_adoption_finds_whole_commits_and_salvage_marks_the_lost_events(start_weir, tmp_path):
    former = start_weir("--tier2", tmp_path / "tier2", "--shards", 3)
    bank = Bank(former)
    with bank.paying(former):
        bank.await_more(50)
        before = dict(bank.acknowledged)
        sql(former, "CHECKPOINT")
        bank.await_more(50)
    former.kill()
    acknowledged = dict(bank.acknowledged)

    heir = start_weir("--tier2", tmp_path / "tier2", "--shards", 2)
    bank.check(heir, least=before)
    printed = run(WEIR, "salvage", former.data_dir, heir.data_dir / "adoption.txt").stdout
    lost = [json.loads(line) for line in printed.splitlines()]
    assert lost
    assert all(record["emitted"] and record["stream"] == "payments" for record in lost)
    # An event whose commit is in tier 2 has been delivered by the heir, though the report lacks it.
    assert {(record["value"]["client"], record["value"]["n"]) for record in lost} >= {
        (client, n)
        for client, count in acknowledged.items()
        for n in range(bank.acknowledged[client], count)
    }
    with bank.paying(heir):
        bank.await_more(20)
    bank.check(heir)


def test_a_full_disk_refuses_commits_cleanly_until_there_is_room(small_disk, start_on_small_disk):
    server = start_on_small_disk()
    bank = Bank(server)

    def pays():
        with psycopg.connect(server.dsn, autocommit=True) as session:
            try:
                for _ in range(50):
                    bank.pay(session, 0)
            except psycopg.errors.DiskFull as refusal:
                assert "free space" in str(refusal)
                return False
        return True

    small_disk.fill()
    wait_until(lambda: not pays())
    assert sql(server, "SELECT coalesce(sum(made), 0) FROM progress") == [(bank.acknowledged[0],)]
    bank.check(server)
    server.kill()
    server.start()
    bank.check(server)
    small_disk.free()
    wait_until(pays)
    server.kill()
    server.start()
    bank.check(server)


def test_a_full_vacuum_leaves_no_byte_of_a_deleted_row(start_weir):
    weir = start_weir("--journal-file-bytes", "256KiB", "--disk-reserve-bytes", "1MiB")
    words = {name: os.urandom(12).hex() for name in ("kept", "old", "new", "dropped", "emitted")}

    def found():
        files = stored_bytes.files_under(weir.data_dir)
        return {name for name, word in words.items() if stored_bytes.search(word.encode(), files)}

    sql(weir, "CREATE TABLE people (id INT PRIMARY KEY, name TEXT UNIQUE)")
    sql(weir, "CREATE TABLE others (name TEXT)")
    sql(weir, "CREATE STREAM mail (name TEXT)")
    sql(weir, "INSERT INTO people VALUES (1, %(kept)s), (2, %(old)s)", words)
    sql(weir, "INSERT INTO others VALUES (%(dropped)s)", words)
    sql(weir, "CHECKPOINT")
    with psycopg.connect(weir.dsn) as session:
        session.execute("UPDATE people SET name = %(new)s WHERE id = 2", words)
        session.execute("INSERT INTO mail VALUES (%(emitted)s)", words)
    sql(weir, "DELETE FROM people WHERE id = 2")
    sql(weir, "DROP TABLE others")
    sql(weir, "DELETE FROM mail WHERE name = %(emitted)s", words)
    assert found() == set(words)
    sql(weir, "VACUUM FULL")
    assert found() == {"kept"}
    weir.kill()
    weir.start()
    assert sql(weir, "FROM people") == [(1, words["kept"])]
    assert sql(weir, "FROM mail") == []


def test_damage_to_a_checkpoint_is_named_and_never_served(start_weir):
    server = start_weir("--shards", 1, "--rewrite-interval", "1h")
    word = os.urandom(12).hex()
    sql(server, "CREATE TABLE notes (note TEXT)")
    sql(server, "INSERT INTO notes VALUES (%s)", [word])
    sql(server, "CHECKPOINT")
    server.stop()
    objects = (server.data_dir / "tier2" / "objects").iterdir()
    [path] = [path for path in objects if word.encode() in path.read_bytes()]
    with flipped(path, path.read_bytes().rindex(word.encode())):
        report = outcome("verify", server.data_dir)
        assert damaged_objects(report) == [str(path)]
        assert {loss["stream"] for loss in report.damage[0]["affects"]} == {"(checkpoints)"}
        with pytest.raises(StartFailure, match="damaged"):
            server.start()
    server.start()
    assert sql(server, "FROM notes") == [(word,)]


def test_clients_can_only_read_a_published_stream(weir):
    sql(weir, "CREATE TABLE stock (item TEXT PRIMARY KEY, count INT) WITH (publish = true)")
    sql(weir, "INSERT INTO stock VALUES ('nail', 3)")
    errors = []
    producer = Producer({"bootstrap.servers": weir.kafka, "log_level": 0})
    producer.produce("stock", b"{}", b"nail", on_delivery=lambda error, _: errors.append(error))
    producer.flush(30)
    assert [error.code() for error in errors] == [KafkaError.INVALID_REQUEST]
    assert run_weir(weir, "produce", "stock", input=b"{}", check=False).returncode == 1

    admin = admin_client(weir)
    change = ConfigEntry("cleanup.policy", "delete", incremental_operation=AlterConfigOpType.SET)
    topic = ConfigResource("topic", "stock", incremental_configs=[change])
    for attempt in (
        admin.incremental_alter_configs([topic]),
        admin.create_partitions([NewPartitions("stock", 99)]),
    ):
        with pytest.raises(KafkaException, match="publishes a table"):
            next(iter(attempt.values())).result(30)
    with pytest.raises(KafkaException, match="INVALID_REQUEST"):
        delete_stream(weir, "stock")
    assert [json.loads(record.value)["count"] for record in consumed(weir, "stock")] == [3]
