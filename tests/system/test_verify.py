"""`weir verify`, on a running server and on what a stopped one leaves."""

import re
import shutil
from pathlib import Path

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
from helpers import on_terminal, read_until
from stored import Writer, create, held, noise, sql

GOLDEN = Path(__file__).parent.parent / "streams" / "golden"
BATCHES = 40


def write_history(server):
    """Packs that hold the stream `old`, and journal files that hold `new`. Both have a page."""
    writer = Writer(server, **{"linger.ms": 0})
    records = {}
    for stream in ("old", "new"):
        create(server, stream, 2)
        records[stream] = [writer.send(stream, noise(9000), partition=1)[0] for _ in range(BATCHES)]
        if stream == "old":
            command("stream", "trim", "old", "--partition", 1, "--before", 1, server=server)
            sql(server, "VACUUM FULL old")
    sql(server, "CHECKPOINT")
    return records


@pytest.fixture(params=["running", "stopped", "tier 2"])
def subject(request, start_weir):
    """A server with its records, and a check of it."""
    weir = start_weir(*STILL)
    records = write_history(weir)
    if request.param == "running":
        # What is in memory must not stand in for what is stored.
        assert held(weir, "new") == records["new"]
        return weir, records, lambda: outcome("verify", server=weir)
    weir.stop()
    place = weir.data_dir if request.param == "stopped" else weir.data_dir / "tier2"
    return weir, records, lambda: outcome("verify", place)


def test_damage_to_each_kind_of_object_is_found_with_what_it_affects(subject):
    weir, records, verify = subject
    tier2 = weir.data_dir / "tier2"
    sound = verify()
    assert damaged_objects(sound) == []
    assert sound.batches >= 2 * BATCHES - 1
    assert sound.pages >= 2

    journal, in_journal = find(tier2, records["new"][3])
    pack, in_pack = find(tier2, records["old"][3])
    assert (journal.suffix, pack.suffix) == (".journal", ".pack")
    with flipped(journal, in_journal), flipped(pack, in_pack):
        report = verify()
        assert damaged_objects(report) == sorted([str(journal), str(pack)])
        assert affected(report) == {("new", 1, 3), ("old", 1, 3)}

    # The 32nd batch is followed by the page that lists the first 32.
    last, position = find(tier2, records["new"][31])
    with flipped(last, position + 9000 + 100):
        assert affected(verify()) == {("new", 1, offset) for offset in range(32)}

    # A file's header, a record's header, padding, and a pack's table.
    for path, position in [(journal, 100), (journal, 4096 + 48), (journal, -100), (pack, 12)]:
        with flipped(path, position % path.stat().st_size):
            assert damaged_objects(verify()) == [str(path)]

    inside = {("new", 1, one.offset) for one in records["new"] if one.value in journal.read_bytes()}
    with missing(journal):
        report = verify()
        assert [(one["object"], one["problem"]) for one in report.damage] == [
            (str(journal), "it is missing")
        ]
        assert {place for place in affected(report) if place[0] == "new"} == inside
    assert damaged_objects(verify()) == []


def test_damage_to_each_document_is_found(subject):
    weir, _, verify = subject
    tier2 = weir.data_dir / "tier2"
    for pattern in ("manifests/identity", "checkpoints/*/*", "manifests/*.manifest"):
        for fault in (flipped, missing):
            # A check may end with a new manifest, or merge a chain, but not twice running.
            verify()
            path = max(tier2.glob(pattern))
            with fault(path):
                is_unnamed = fault is missing and path.suffix == ".manifest"
                assert damaged_objects(verify()) == [str(path.parent if is_unnamed else path)]


def test_the_journal_of_a_killed_server_is_checked_and_left_as_it_is(start_weir, tmp_path):
    weir = start_weir("--tier2", tmp_path / "history")
    writer = Writer(weir)
    records = [writer.send("events", noise())[0] for _ in range(5)]
    assert "running server" in refusal("verify", weir.data_dir)
    assert "running server" in refusal("verify", tmp_path / "history")
    weir.kill()
    assert "--tier2" in refusal("verify", weir.data_dir)

    def verify():
        return outcome("verify", weir.data_dir, "--tier2", tmp_path / "history")

    path, position = find(weir.data_dir / "journal", records[1])
    (weir.data_dir / "journal" / "reserve").unlink()
    before = snapshot(weir.data_dir), snapshot(tmp_path)
    report = verify()
    assert damaged_objects(report) == []
    assert report.batches > len(records)
    assert (snapshot(weir.data_dir), snapshot(tmp_path)) == before
    for fault in (flipped(path, position), missing(path)):
        with fault:
            assert damaged_objects(verify()) == [str(path)]
    with flipped(weir.data_dir / "identity"):
        assert damaged_objects(verify()) == [str(weir.data_dir / "identity")]

    weir.start()
    (latest,) = Writer(weir).send("events", noise())
    with flipped(*find(weir.data_dir / "journal", latest)):
        assert affected(outcome("verify", server=weir)) == {("events", 0, 5)}


def test_data_of_earlier_releases_is_sound(tmp_path):
    for golden in (path for path in GOLDEN.iterdir() if path.is_dir()):
        report = outcome("verify", shutil.copytree(golden, tmp_path / golden.name))
        assert damaged_objects(report) == []
        assert report.batches > 0
    assert "is not a backup" in refusal("verify", tmp_path)
    assert "is not a backup" in refusal("verify", tmp_path / "nothing")


def test_people_get_progress_and_a_list(start_weir):
    weir = start_weir(*STILL)
    writer = Writer(weir)
    records = [writer.send("events", noise())[0] for _ in range(3)]
    with on_terminal(weir, "verify") as (process, terminal):
        shown = read_until(terminal, b"no damage")
        assert process.wait(30) == 0
    assert re.search(rb"% checking .*checked \d+ objects", shown, re.S)

    path, position = find(weir.data_dir / "tier2", records[1])
    with flipped(path, position), flipped(*find(weir.data_dir / "tier2", records[2])):
        done = command("verify", server=weir, check=False)
    assert done.stdout.decode().splitlines()[:2] == [
        f"{path}: a batch fails its checksum",
        "  stream events, partition 0, offsets 1 to 2",
    ]
    assert done.stderr == b"weir: 1 object is damaged or missing\n"


def test_objects_in_s3_are_read_from_there_and_not_from_the_cache(start_on_s3, minio):
    weir = start_on_s3(*STILL)
    records = write_history(weir)
    weir.restart()
    assert held(weir, "new") == records["new"]
    stored = {name: minio.get(name) for name in minio.sizes("objects/")}
    changed, gone = (
        next(name for name in stored if records[stream][3].value in stored[name])
        for stream in ("new", "old")
    )
    minio.put(changed, stored[changed].replace(records["new"][3].value, bytes(9000)))
    minio.remove(gone)

    online = outcome("verify", server=weir)
    assert damaged_objects(online) == sorted(f"{minio.url}/{name}" for name in (changed, gone))
    assert {("new", 1, 3), ("old", 1, 3)} <= affected(online)
    assert ("new", 1, 4) not in affected(online)
    weir.stop()
    before = minio.sizes(), files(weir.data_dir)
    for places in ([minio.url], [weir.data_dir, "--tier2", minio.url]):
        offline = outcome("verify", *places, environment=minio.environment)
        assert damaged_objects(offline) == damaged_objects(online)
        assert ("new", 1, 3) in affected(offline)
    assert (minio.sizes(), files(weir.data_dir)) == before


def test_parquet_is_checked_and_then_built_again(start_weir):
    weir = start_weir(*STILL)
    sql(weir, "CREATE STREAM numbers (n BIGINT)")
    sql(weir, "INSERT INTO numbers SELECT hash(range) >> 1 FROM range(1000)")
    sql(weir, "CHECKPOINT")
    weir.stop()
    (path,) = (weir.data_dir / "tier2").rglob("*.parquet")
    with missing(path):
        assert damaged_objects(outcome("verify", weir.data_dir)) == [str(path)]
    flip(path, 1000)
    offline = outcome("verify", weir.data_dir)
    assert [(one["object"], one["derived"]) for one in offline.damage] == [(str(path), True)]
    assert affected(offline) >= {("numbers", 0, offset) for offset in range(1000)}

    weir.start()
    assert outcome("verify", server=weir).damage == offline.damage
    sql(weir, "CHECKPOINT")
    assert damaged_objects(outcome("verify", server=weir)) == []
    assert set((weir.data_dir / "tier2").rglob("*.parquet")) - {path}


def test_every_batch_is_reached_with_little_memory_and_after_partitions_have_moved(start_weir):
    """There are more extents than the walk can hold, and pages list another shard's batches."""
    partitions, rounds = 1000, 50
    weir = start_weir("--memory", "64MiB", "--shards", 3, "--rewrite-interval", "1h")
    load = ("--partitions", partitions, "--records-per-request", partitions)
    for shards in (2, 1):
        command("bench", "produce", *load, "--records", partitions * rounds, server=weir)
        weir.restart("--memory", "64MiB", "--shards", shards, "--rewrite-interval", "1h")
    online = outcome("verify", server=weir)
    assert damaged_objects(online) == []
    assert online.pages == partitions * (2 * rounds // 32)
    # The rest are the catalog's.
    assert 0 < online.batches - 2 * partitions * rounds < 32
