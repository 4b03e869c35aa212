"""After DELETE and VACUUM FULL, no stored byte tells of the erased user."""

import json
import shutil

import psycopg
import pytest
from helpers import run_weir, wait_until
from iceberg_tables import catalog_of
from stored import EAGER_REWRITER, ONLY_VACUUM, Writer, consumed, create, held, sql
from stored_bytes import files_under, objects_in, search

from tools.minio import ACCESS_KEY, REGION, SECRET_KEY

# Short, and before every other name, so that statistics hold it whole.
USER = "Ada9f3c71e2"
NEEDLE = USER.encode()
CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
STREAMS = {"clicks": {}, "profiles": {"cleanup_policy": "compact"}}


def visit(user, step):
    """The name is in the key, in values and in the name of a field."""
    return user, {"who": user, "page": f"/users/{user}/{step}" * 4, f"seen_{user}": True}


def write_round(server, step):
    """Returns the committed records of each stream."""
    users = ["Bo", USER, "Cy", "Di"] * 5
    visits = [visit(user, step) for user in users]
    written = {stream: [] for stream in STREAMS}
    for codec in CODECS:
        writer = Writer(server, **{"compression.type": codec, "linger.ms": 1000})
        for stream, records in written.items():
            records += writer.write(stream, *visits)
    writer = Writer(server, "visits")
    for stream, records in written.items():
        records += writer.write(stream, *visits)
        records += writer.write(stream, visit(USER, step), headers={USER: USER})
    writer.commit()
    for stream in STREAMS:
        writer.write(stream, *visits)
    writer.abort()
    return written


def published(catalog, stream):
    table = catalog.load_table(("public", stream))
    return sorted(table.scan(selected_fields=("who",)).to_arrow()["who"].to_pylist())


def kinds_of(found):
    return {(name.rpartition(".")[2], layer) for name, layers in found.items() for layer in layers}


def erase_and_search(server, stored_files, access):
    """Leaves the user in packs, Parquet, snapshots, journal objects and the open journal file."""
    for stream, configs in STREAMS.items():
        create(server, stream, 2, min_compaction_lag_ms=3_600_000, **configs)
    rounds = [write_round(server, 0)]
    sql(server, "CHECKPOINT")
    wait_until(lambda: ("pack", "zstd frame") in kinds_of(search(NEEDLE, stored_files())))
    server.restart(*ONLY_VACUUM)
    rounds.append(write_round(server, 1))
    sql(server, "CHECKPOINT")
    for stream in STREAMS:
        assert USER in published(catalog_of(server, **access), stream)
    rounds.append(write_round(server, 2))
    written = {stream: sorted(sum((one[stream] for one in rounds), [])) for stream in STREAMS}
    for stream, records in written.items():
        wait_until(lambda stream=stream, records=records: consumed(server, stream) == records)

    before = search(NEEDLE, stored_files())
    expected = {("journal", "plain"), ("pack", "zstd frame"), ("pack", "gzip batch")}
    expected |= {("journal", f"{codec} batch") for codec in CODECS[1:]}
    expected |= {("parquet", "parquet rows"), ("parquet", "parquet statistics"), ("avro", "avro")}
    expected |= {("json", "plain")}
    assert expected - kinds_of(before) == set()

    erased = sum(record.key == NEEDLE for record in written["clicks"])
    assert sql(server, "DELETE FROM clicks WHERE who = %s", [USER]) == f"DELETE {erased}"
    assert sql(server, "DELETE FROM profiles WHERE who = %s", [USER]) == "DELETE 1"
    assert sql(server, "VACUUM FULL clicks") == "VACUUM"
    run_weir(server, "stream", "vacuum", "--full", "profiles")
    assert search(NEEDLE, stored_files()) == {}
    assert USER not in server.log

    for stream, records in written.items():
        others = [record for record in records if record.key != NEEDLE]
        assert held(server, stream) == consumed(server, stream, "read_uncommitted") == others
        assert USER not in str(sql(server, f"DESCRIBE {stream}"))
        rows = sql(server, f"SELECT who FROM {stream} ORDER BY 1")
        assert published(catalog_of(server, **access), stream) == [who for (who,) in rows]
    server.restart()
    sql(server, "CHECKPOINT")
    assert search(NEEDLE, stored_files()) == {}
    return before


def test_no_file_in_the_data_directory_holds_the_user(start_weir):
    server = start_weir(*EAGER_REWRITER, "--regroup-delay", "10ms")
    erase_and_search(server, lambda: files_under(server.data_dir), {})


def test_no_object_version_or_cached_file_holds_the_user(start_on_s3, minio, monkeypatch):
    for name, value in minio.environment.items():
        monkeypatch.setenv(name, value)
    minio.keep_versions()
    server = start_on_s3(*EAGER_REWRITER, "--regroup-delay", "10ms")
    access = {"s3.access-key-id": ACCESS_KEY, "s3.secret-access-key": SECRET_KEY}
    access |= {"s3.region": REGION, "s3.endpoint": minio.server.endpoint}
    before = erase_and_search(
        server, lambda: files_under(server.data_dir) | objects_in(minio), access
    )
    assert any(name.startswith("cache/") for name in before)
    assert any(minio.prefix in name for name in before)


@pytest.mark.parametrize("removal", ["trim", "purge", "compaction"])
def test_a_full_vacuum_also_reaches_records_that_went_otherwise(start_weir, removal):
    server = start_weir(*ONLY_VACUUM)
    create(server, "events", cleanup_policy="compact,delete")
    create(server, "bystander")
    writer = Writer(server)
    kept = writer.send("bystander", *[json.dumps({"filler": "x" * 1000})] * 200)
    writer.write("events", ("key", visit(USER, 0)[1]))
    writer.write("events", ("key" if removal == "compaction" else "other", {"who": "Bo"}))
    sql(server, "CHECKPOINT")
    assert {"journal", "parquet"} <= dict(
        kinds_of(search(NEEDLE, files_under(server.data_dir)))
    ).keys()
    if removal == "trim":
        run_weir(server, "stream", "trim", "events", "--before", 1)
    elif removal == "purge":
        sql(server, "DROP STREAM events PURGE")
    sql(server, "VACUUM (FULL)")
    assert search(NEEDLE, files_under(server.data_dir)) == {}
    assert held(server, "bystander") == kept


@pytest.mark.parametrize("loses_disk", [False, True])
def test_erased_records_stay_away_after_a_crash(start_weir, tmp_path, loses_disk):
    server = start_weir(*ONLY_VACUUM, "--tier2", tmp_path / "tier2")
    create(server, "events", 2)
    written = Writer(server).write("events", *(visit(user, 0) for user in ("Bo", USER, "Cy") * 9))
    sql(server, "CHECKPOINT")
    assert sql(server, "DELETE FROM events WHERE who = %s", [USER]) == "DELETE 9"
    server.kill()
    if loses_disk:
        shutil.rmtree(server.data_dir)
    server.start()
    assert held(server, "events") == [record for record in written if record.key != NEEDLE]
    assert sql(server, "SELECT DISTINCT who FROM events ORDER BY 1") == [("Bo",), ("Cy",)]
    sql(server, "VACUUM FULL")
    assert search(NEEDLE, files_under(server.data_dir) | files_under(tmp_path / "tier2")) == {}


def test_damage_fails_a_full_vacuum_but_keeps_no_erased_byte(start_weir):
    server = start_weir(*ONLY_VACUUM)
    for stream in "harmed", "whole":
        create(server, stream)
        Writer(server).write(stream, visit(USER, 0), visit("Bo", 0))
    sql(server, "VACUUM FULL")
    Writer(server).write("harmed", ("k", {"who": "to be damaged"}))
    sql(server, "CHECKPOINT")
    for stream in "harmed", "whole":
        assert sql(server, f"DELETE FROM {stream} WHERE who = %s", [USER]) == "DELETE 1"
    server.stop()
    for path in (server.data_dir / "tier2" / "objects").glob("*.journal"):
        path.write_bytes(path.read_bytes().replace(b"to be damaged", b"is now broken"))
    server.start()
    with pytest.raises(psycopg.errors.IoError, match="damaged"):
        sql(server, "VACUUM FULL")
    assert search(NEEDLE, files_under(server.data_dir)) == {}
