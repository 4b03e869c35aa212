"""`weir backup` and `weir restore`."""

import base64
import itertools
import json
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pyarrow.parquet
import pytest
from backups import (
    STILL,
    affected,
    command,
    damaged_objects,
    files,
    find,
    flip,
    flipped,
    missing,
    outcome,
    refusal,
    snapshot,
)
from confluent_kafka import TopicPartition
from helpers import spawn_weir, wait_until
from http_client import call, ok, opened
from iceberg_tables import check_table
from kafka_protocol import crc32c
from stored import (
    EAGER_REWRITER,
    Writer,
    commit_offsets,
    consumer_of,
    create,
    held,
    noise,
    sql,
)

from tools.minio import Prefix
from tools.server import StartFailure

PLACES = list(itertools.product(("debits", "credits"), range(3)))


@pytest.fixture
def restored(start_weir, tmp_path):
    """Restores a backup to a new data directory, and starts a server there."""
    numbers = itertools.count()

    def start(backup, *flags):
        folder = tmp_path / f"restored-{next(numbers)}"
        command("restore", backup, "--data-dir", folder)
        return start_weir(*flags, data_dir=folder)

    return start


def fill(server, stream="events", count=20, size=20_000):
    writer = Writer(server)
    return [record for _ in range(count) for record in writer.send(stream, noise(size))]


def committed_offset(server, group, stream):
    with consumer_of(server, group) as consumer:
        return consumer.committed([TopicPartition(stream, 0)], 30)[0].offset


class Bookkeeper:
    """Each of its transactions writes to every partition, and commits its number as an offset."""

    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.committed = []

    def run(self, stop):
        writer = Writer(self.server, self.name, **{"linger.ms": 0})
        with consumer_of(self.server, self.name) as consumer:
            group = consumer.consumer_group_metadata()
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count(1)):
            value = f"{self.name} {number} ".encode() + noise(1000)
            written = [
                (stream, *writer.send(stream, value, partition=partition))
                for stream, partition in PLACES
            ]
            position = TopicPartition("debits", 0, number)
            writer.producer.send_offsets_to_transaction([position], group, 30)
            if number % 4 == 0:
                writer.abort()
            else:
                writer.commit()
                self.committed.append((number, written))

    def check(self, server, records, acknowledged):
        """The server has some first transactions whole, at their offsets, and nothing else."""
        own = {item for item in records if item[1].value.startswith(self.name.encode())}
        kept = self.committed[: len(own) // len(PLACES)]
        assert len(kept) >= acknowledged
        assert own == {item for _, written in kept for item in written}
        assert committed_offset(server, self.name, "debits") == kept[-1][0]


def test_backups_under_load_hold_whole_transactions_and_all_that_was_acknowledged(
    start_weir, restored, tmp_path
):
    weir = start_weir(*EAGER_REWRITER, "--shards", 3, "--regroup-delay", "100ms")
    for stream in ("debits", "credits"):
        create(weir, stream, 3)
    keepers = [Bookkeeper(weir, name) for name in ("first", "second", "third")]
    stop = threading.Event()
    rounds = []
    with ThreadPoolExecutor() as pool:
        running = [pool.submit(keeper.run, stop) for keeper in keepers]
        try:
            for number in range(3):
                least = min(len(keeper.committed) for keeper in keepers) + 3
                wait_until(lambda: all(len(one.committed) > least for one in keepers))  # noqa: B023
                acknowledged = [len(keeper.committed) for keeper in keepers]
                command("backup", tmp_path / "backup", server=weir)
                copy = shutil.copytree(tmp_path / "backup", tmp_path / f"backup-{number}")
                rounds.append((copy, acknowledged))
                assert outcome("verify", server=weir).damage == []
        finally:
            stop.set()
        for writer in running:
            writer.result()

    for shards, (backup, acknowledged) in enumerate(rounds, 2):
        assert outcome("verify", backup).damage == []
        server = restored(backup, "--shards", shards)
        for keeper in keepers:
            # Aborts the transaction that the backup caught open.
            Writer(server, keeper.name)
        records = [(name, one) for name in ("debits", "credits") for one in held(server, name)]
        for keeper, count in zip(keepers, acknowledged, strict=True):
            keeper.check(server, records, count)
        server.stop()


def test_a_restored_server_has_schemas_views_configs_and_groups(weir, restored, tmp_path):
    sql(weir, "CREATE STREAM orders (id INT, total NUMERIC(8, 2)) WITH (retention = '30 days')")
    sql(weir, "INSERT INTO orders VALUES (1, 9.5), (2, 120)")
    sql(weir, "CREATE VIEW large AS SELECT id FROM orders WHERE total > 100")
    sql(weir, "CREATE STREAM gone (a INT); INSERT INTO gone VALUES (7)")
    sql(weir, "DROP STREAM gone")
    ok(weir, "POST", "/subjects/numbers/versions", {"schema": '"int"'})
    commit_offsets(weir, "readers", "orders", {0: 1})
    before = time.time()
    taken = outcome("backup", tmp_path / "backup", server=weir)
    assert before - 0.001 <= datetime.fromisoformat(taken.time).timestamp() <= time.time()
    sql(weir, "INSERT INTO orders VALUES (3, 500)")

    untouched = snapshot(tmp_path / "backup")
    said = command("restore", tmp_path / "backup", "--data-dir", tmp_path / "said").stdout
    assert f"acknowledged before {taken.time}".encode() in said
    assert outcome("verify", tmp_path / "said").damage == []
    server = restored(tmp_path / "backup")
    assert sql(server, "SELECT * FROM large") == [(2,)]
    for path in ("/v1/streams", "/subjects/numbers/versions/1"):
        assert ok(server, "GET", path) == ok(weir, "GET", path)
    assert committed_offset(server, "readers", "orders") == 1
    sql(server, "UNDROP STREAM gone")
    assert sql(server, "SELECT * FROM gone") == [(7,)]
    sql(server, "INSERT INTO orders VALUES (4, 400)")
    server.restart()
    assert sql(server, "SELECT id, _offset FROM orders") == [(1, 0), (2, 1), (4, 2)]
    assert snapshot(tmp_path / "backup") == untouched


def test_a_restored_server_builds_its_parquet_and_iceberg_tables_again(weir, restored, tmp_path):
    sql(weir, "CREATE STREAM numbers (n BIGINT)")
    sql(weir, "INSERT INTO numbers SELECT * FROM range(1000)")
    sql(weir, "CHECKPOINT")
    check_table(weir, "numbers", 1000)
    command("backup", tmp_path / "backup", server=weir)
    assert not any("parquet" in path.name for path in files(tmp_path / "backup"))
    weir.stop()
    shutil.rmtree(weir.data_dir)

    server = restored(tmp_path / "backup", "--parquet-interval", "1s")
    assert outcome("verify", server=server).damage == []
    (path,) = wait_until(lambda: list(server.data_dir.rglob("*.parquet")))
    assert pyarrow.parquet.read_table(path)["n"].to_pylist() == list(range(1000))
    assert sql(server, "SELECT sum(n) FROM numbers") == [(499_500,)]
    check_table(server, "numbers", 1000)


def test_a_later_backup_copies_what_is_new_and_drops_what_was_erased(
    start_weir, restored, tmp_path
):
    weir, backup = start_weir(*STILL), tmp_path / "backup"
    records = fill(weir, count=60)
    assert outcome("backup", backup, server=weir).copied_bytes > 60 * 20_000
    records += fill(weir, count=1)
    assert 20_000 < outcome("backup", backup, server=weir).copied_bytes < 100_000

    erased = records.pop(7)
    find(backup, erased)
    sql(weir, "DELETE FROM events WHERE _offset = 7")
    sql(weir, "VACUUM FULL events")
    assert outcome("backup", backup, server=weir).removed_objects > 0
    assert not any(erased.value[:32] in path.read_bytes() for path in files(backup))
    assert held(restored(backup), "events") == records


def test_objects_of_one_name_and_size_from_two_restored_servers_are_told_apart(
    start_weir, restored, tmp_path
):
    weir, backup = start_weir(*STILL), tmp_path / "backup"
    common = fill(weir, count=3)
    command("backup", backup, server=weir)
    names = []
    for twin in [restored(backup, *STILL), restored(backup, *STILL)]:
        records = fill(twin, count=3)
        command("backup", backup, server=twin)
        names.append(find(backup, records[-1])[0].name.split(".")[0])
    assert names[0] == names[1]
    assert held(restored(backup), "events") == common + records


def test_a_backup_that_is_cut_short_leaves_the_earlier_one(start_weir, restored, tmp_path):
    weir, backup = start_weir(*STILL), tmp_path / "backup"
    earlier = fill(weir, count=3)
    command("backup", backup, server=weir)
    copies = len(files(backup / "data"))
    later = fill(weir, count=100, size=200_000)
    with spawn_weir(weir, "backup", backup) as process:
        while len(list((backup / "data").iterdir())) < copies + 5:
            assert process.poll() is None
        process.kill()
    interrupted = shutil.copytree(backup, tmp_path / "interrupted")

    # It would wait for as long as the server held the backup's objects.
    sql(weir, "VACUUM")
    assert outcome("verify", interrupted).damage == []
    # The signal may have come too late to stop it.
    assert held(restored(interrupted), "events") in (earlier, earlier + later)
    command("backup", backup, server=weir)
    assert len(files(backup / "data")) == outcome("verify", backup).objects
    assert held(restored(backup), "events") == earlier + later


def test_damage_on_the_server_does_not_replace_a_good_backup(start_weir, restored, tmp_path):
    weir, backup = start_weir(*STILL), tmp_path / "backup"
    records = fill(weir)
    command("backup", backup, server=weir)
    good = (backup / "backup" / "manifest").read_bytes()
    with missing(find(weir.data_dir / "tier2", records[0])[0]):
        assert ("events", 0, 0) in affected(outcome("backup", backup, server=weir))

    (late,) = fill(weir, count=1)
    sql(weir, "CHECKPOINT")
    path, position = find(weir.data_dir / "tier2", late)
    flip(path, position)
    refused = outcome("backup", backup, server=weir)
    assert damaged_objects(refused) == [f"objects/{path.name}"]
    assert affected(refused) == {("events", 0, late.offset)}
    assert (backup / "backup" / "manifest").read_bytes() == good
    assert held(restored(backup), "events") == records

    assert outcome("backup", backup, "--allow-damage", server=weir).status == 0
    assert affected(outcome("verify", backup)) == {("events", 0, late.offset)}
    flip(path, position)
    assert outcome("backup", backup, server=weir).damage == []
    assert held(restored(backup), "events") == [*records, late]


@pytest.mark.parametrize("fault", ["missing", "cut short", "flipped"])
def test_allowing_damage_keeps_the_earlier_copy_of_what_the_server_has_lost(
    start_weir, restored, tmp_path, fault
):
    weir, backup = start_weir(*STILL), tmp_path / "backup"
    records = fill(weir)
    command("backup", backup, server=weir)
    earlier = set(files(backup))
    records += fill(weir, count=1)
    path, position = find(weir.data_dir / "tier2", records[0])
    if fault == "missing":
        path.unlink()
    elif fault == "cut short":
        os.truncate(path, position)
    else:
        flip(path, position)

    for _ in range(2):
        taken = outcome("backup", backup, "--allow-damage", server=weir)
        assert (taken.status, affected(taken)) == (0, set())
        assert [one["object"] for one in taken.damage] == [f"objects/{path.name}"]
    assert earlier <= set(files(backup))
    assert outcome("verify", backup).damage == []
    assert held(restored(backup), "events") == records


def test_damage_in_a_backup_is_found_refused_and_mended(start_weir, tmp_path):
    weir, backup, target = start_weir(*STILL), tmp_path / "backup", tmp_path / "target"
    records = fill(weir)
    command("backup", backup, server=weir)
    for path in files(backup):
        for fault in (flipped, missing):
            with fault(path):
                assert damaged_objects(outcome("verify", backup)) == [str(path)]

    path, position = find(backup, records[5])
    flip(path, position)
    assert affected(outcome("verify", backup)) == {("events", 0, 5)}
    assert f"{path} is damaged" in refusal("restore", backup, "--data-dir", target)
    with pytest.raises(StartFailure, match="restore"):
        start_weir(data_dir=target)
    assert "has not finished" in refusal("verify", target)
    assert outcome("restore", backup, "--data-dir", target, "--allow-damage").status == 0
    page = ok(start_weir(data_dir=target), "GET", "/v1/streams/events/records?from=6")
    assert [base64.b64decode(one["value_base64"]) for one in page["records"]] == [
        one.value for one in records[6:]
    ]

    path.unlink()
    flip(max((backup / "data").glob("checkpoints_*")), 10)
    command("backup", backup, server=weir)
    assert outcome("verify", backup).damage == []


def test_a_place_that_holds_anything_else_is_refused_and_untouched(weir, start_weir, tmp_path):
    fill(weir, count=1)
    backup = tmp_path / "backup"
    command("backup", backup, server=weir)
    for number, name in enumerate(["notes", "data/notes", "backup/notes", "backup/manifest"]):
        place = tmp_path / f"place-{number}"
        (place / name).parent.mkdir(parents=True)
        (place / name).write_text("mine")
        before = snapshot(place)
        assert f"holds {name}" in refusal("backup", place, server=weir)
        assert "empty" in refusal("restore", backup, "--data-dir", place)
        assert "empty" in refusal("restore", backup, "--data-dir", tmp_path / "a", "--tier2", place)
        assert snapshot(place) == before
    assert "no part of a backup" in refusal("backup", weir.data_dir / "tier2", server=weir)
    assert "empty" in refusal("restore", backup, "--data-dir", weir.data_dir)
    assert "holds no backup" in refusal("restore", tmp_path / "b", "--data-dir", tmp_path / "a")
    assert "neither a directory" in refusal("backup", "gs://bucket/prefix", server=weir)
    assert not (tmp_path / "a").exists()

    before = snapshot(backup)
    assert "another server" in refusal("backup", backup, server=start_weir())
    assert "in the backup" in refusal("restore", backup, "--data-dir", backup / "inside")
    for flags, options in [(("--tier2", backup), {}), ((), {"data_dir": backup})]:
        with pytest.raises(StartFailure, match="weir restore"):
            start_weir(*flags, **options)
    assert snapshot(backup) == before


def test_the_server_keeps_objects_for_one_client_while_it_is_heard_from(start_weir, tmp_path):
    weir = start_weir(*STILL)
    with opened(weir, "POST", f"/v1/backups?destination={tmp_path}") as holding:
        hold = json.loads(holding.readline())
        assert base64.b64decode(hold["point"]).startswith(b"WBPT\1")
        assert "under way" in refusal("backup", tmp_path, server=weir)
        path = files(weir.data_dir / "tier2" / "objects")[0]
        route = f"/v1/backups/{hold['id']}?object="
        with opened(weir, "GET", f"{route}objects/{path.name}&position=3&length=99") as part:
            assert part.read() == path.read_bytes()[3:102]
            assert int(part.headers["Weir-Size"]) == path.stat().st_size
            assert int(part.headers["Weir-Checksum"]) == crc32c(path.read_bytes()[3:102])
        for name in ("objects/../../identity", "manifests/identity", f"{path}"):
            assert call(weir, "GET", route + name)[0] == 400
    wait_until(lambda: call(weir, "GET", route + "manifests/identity")[0] == 410)

    with opened(weir, "POST", "/v1/backups?timeout=1") as holding:
        hold = json.loads(holding.read())
        assert call(weir, "GET", f"/v1/backups/{hold['id']}")[0] == 410


def take_number(encoded):
    number = 0
    for shift, byte in zip(itertools.count(0, 7), encoded):
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise AssertionError("a number is cut short")


def take_string(encoded):
    return bytes(itertools.islice(encoded, take_number(encoded)))


def body_of(path, start):
    stored = path.read_bytes()
    assert stored.startswith(start)
    assert int.from_bytes(stored[-4:]) == crc32c(stored[:-4])
    return iter(stored[len(start) : -4])


def test_a_backup_is_laid_out_as_its_manual_says(weir, tmp_path):
    taken = outcome("backup", tmp_path, server=weir)
    tier2 = weir.data_dir / "tier2"
    cluster = take_number(body_of(weir.data_dir / "identity", b"WIDN\2"))
    assert take_number(body_of(tmp_path / "backup" / "marker", b"WBMK\1")) == cluster

    body = body_of(tmp_path / "backup" / "manifest", b"WBAK\1")
    assert take_number(body) == cluster
    assert take_number(body) == 2 * round(datetime.fromisoformat(taken.time).timestamp() * 1000)
    documents = [(take_string(body), take_string(body)) for _ in range(take_number(body))]
    assert documents[-1] == (b"manifests/identity", (tier2 / "manifests/identity").read_bytes())
    copies = {}
    for _ in range(take_number(body)):
        name = take_string(body).decode()
        size, fingerprint, checksum, is_sound = (take_number(body) for _ in range(4))
        original = (tier2 / name).read_bytes()
        assert (size, checksum, is_sound) == (len(original), crc32c(original), 1)
        copies[f"{name.replace('/', '_')}.{fingerprint:016x}.{checksum:08x}"] = original
    assert list(body) == []
    assert copies == {path.name: path.read_bytes() for path in files(tmp_path / "data")} != {}


def test_a_server_on_s3_is_backed_up_to_s3_and_restored_there(
    start_on_s3, start_weir, minio, tmp_path
):
    weir, backup, target = start_on_s3(*STILL), Prefix(minio.server), Prefix(minio.server)
    on_s3 = {"environment": minio.environment}
    records = fill(weir)
    backup.put("notes/mine", b"mine")
    assert "holds notes" in refusal("backup", backup.url, server=weir, **on_s3)
    assert list(backup.sizes()) == ["notes/mine"]
    backup.remove("notes/mine")
    command("backup", backup.url, server=weir, **on_s3)
    assert outcome("backup", backup.url, server=weir, **on_s3).copied_bytes < 20_000
    command("stream", "trim", "events", "--before", 1, server=weir)
    sql(weir, "VACUUM FULL events")
    assert outcome("backup", backup.url, server=weir, **on_s3).removed_objects > 0
    assert not any(records[0].value[:32] in backup.get(name) for name in backup.sizes())
    assert outcome("verify", backup.url, **on_s3).damage == []

    places = ("--data-dir", tmp_path / "data", "--tier2")
    before = backup.sizes()
    assert "empty" in refusal("restore", backup.url, *places, minio.url, **on_s3)
    with pytest.raises(StartFailure, match="weir restore"):
        start_weir("--tier2", backup.url, **on_s3)
    command("restore", backup.url, *places, target.url, **on_s3)
    assert backup.sizes() == before
    server = start_weir("--tier2", target.url, data_dir=tmp_path / "data", **on_s3)
    assert held(server, "events") == records[1:]
