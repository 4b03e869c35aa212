"""PyIceberg reads streams as SQL does."""

import random
import shutil
from pathlib import Path

import fastavro
import pytest
from helpers import run_weir, wait_until
from iceberg_tables import (
    HIGH_VALUES,
    catalog_of,
    check_table,
    fill_with_every_type,
    scanned,
    selected,
)
from pyiceberg.exceptions import NoSuchTableError
from pyiceberg.expressions import GreaterThanOrEqual, IsNull, LessThan
from stored import Writer, create, sql
from tables import Tables

QUICK = ("--iceberg-interval", "50ms", "--parquet-interval", "50ms")


def path_of(location):
    return Path(location.removeprefix("file://"))


def objects(server, folder):
    return {path for path in (server.data_dir / "tier2" / folder).glob("*")}


def operations(table):
    return [snapshot.summary.operation.value for snapshot in table.snapshots()]


def data_files(table):
    return {path_of(task.file.file_path) for task in table.scan().plan_files()}


def insert(server, stream, first, end):
    sql(server, f"INSERT INTO {stream} SELECT range FROM range({first}, {end})")


def numbers(server, stream, *batches):
    """Makes a stream of numbers, and loads its table after each batch."""
    sql(server, f"CREATE STREAM {stream} (n BIGINT)")
    end = 0
    for count in batches:
        insert(server, stream, end, end := end + count)
        table = catalog_of(server).load_table(f"public.{stream}")
    return table


def trim(server, stream, before):
    run_weir(server, "stream", "trim", stream, "--before", before)


def test_every_type_reads_as_in_sql_and_bounds_skip_files(start_weir):
    # No merge may put two of the rows in one file.
    server = start_weir("--parquet-interval", "1h")
    fill_with_every_type(server, "typed")
    table = check_table(server, "typed", 4)
    assert table.metadata.format_version == 2
    first = table.snapshots()[3].snapshot_id
    for column, value in HIGH_VALUES.items():
        for expression, sign in ((GreaterThanOrEqual, ">="), (LessThan, "<")):
            scan = {"row_filter": expression(column, value), "snapshot_id": first}
            expected = selected(server, "typed", f"\"{column}\" {sign} '{value}'")
            assert scanned(table, **scan) == expected
            assert len(list(table.scan(**scan).plan_files())) == len(expected), column
    assert len(list(table.scan(IsNull("words"), snapshot_id=first).plan_files())) == 1


def test_a_float_that_is_not_a_number_hides_no_row_from_a_filter(shared_weir):
    sql(shared_weir, "CREATE STREAM floats (n INT, x DOUBLE PRECISION)")
    sql(shared_weir, "INSERT INTO floats VALUES (1, 'NaN'), (2, 1.5), (3, '-Infinity')")
    table = catalog_of(shared_weir).load_table("public.floats")
    for where, found in (("x IS NAN", 1), ("x = 1.5", 2), ("x < 0", 3)):
        assert scanned(table, row_filter=where, selected_fields=("n",)) == [{"n": found}]


def test_columns_are_added_and_widened_and_old_snapshots_keep_theirs(shared_weir):
    sql(shared_weir, "CREATE STREAM grown (n INT)")
    assert check_table(shared_weir, "grown", 0).current_snapshot() is None
    insert(shared_weir, "grown", 0, 3)
    before = check_table(shared_weir, "grown", 3)

    sql(shared_weir, "ALTER STREAM grown ADD COLUMN country TEXT")
    assert check_table(shared_weir, "grown", 3).schema().column_names == ["n", "country"]
    sql(shared_weir, "ALTER STREAM grown ALTER COLUMN n TYPE BIGINT")
    sql(shared_weir, "ALTER STREAM grown ADD COLUMN score INT DEFAULT 7")
    sql(shared_weir, "INSERT INTO grown VALUES (5000000000, 'NL', 1)")
    table = check_table(shared_weir, "grown", 4)
    assert scanned(table, row_filter="n < 1") == selected(shared_weir, "grown", "n < 1")
    assert table.metadata.table_uuid == before.metadata.table_uuid
    assert scanned(table, snapshot_id=before.current_snapshot().snapshot_id) == scanned(before)


def test_inferred_columns_follow_the_records(shared_weir):
    create(shared_weir, "loose", 2)
    writer = Writer(shared_weir)
    writer.send("loose", {"id": 1, "a": 1, "b": {"c": 1}}, partition=0)
    check_table(shared_weir, "loose", 1)
    writer.send("loose", {"id": 2, "a": "x", "b": {"d": [True]}, "A": 2}, b"no JSON", partition=1)
    check_table(shared_weir, "loose", 3)

    writer.send("loose", {"id": 3, "b.c": 9})
    table = catalog_of(shared_weir).load_table("public.loose")
    assert table.schema().column_names.count("b.c") == 1
    assert scanned(table, row_filter="id = 3")[0]["b.c_1"] == 9


def test_avro_records_of_two_versions_read_as_the_latest(shared_weir):
    def version(*fields):
        return {
            "type": "record",
            "name": "Order",
            "fields": [{"name": "id", "type": "int"}, *fields],
        }

    state = {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}
    with Tables(shared_weir) as tables:
        tables.send("orders", tables.register_avro("orders-value", version())({"id": 1}))
        check_table(shared_weir, "orders", 1)
        encode = tables.register_avro(
            "orders-value", version({"name": "state", "type": state, "default": "NEW"})
        )
        tables.send("orders", encode({"id": 2, "state": "PAID"}))
    table = check_table(shared_weir, "orders", 2)
    assert scanned(table) == [{"id": 1, "state": "NEW"}, {"id": 2, "state": "PAID"}]


def change(op, key, value=None):
    after = None if op == "d" else {"id": key, "value": value}
    return f'{{"id": {key}}}', {"op": op, "before": None, "after": after}


KEYED = {
    "compacted": (
        {"cleanup_policy": "compact"},
        lambda key, value: (str(key), {"id": key, "value": value}),
        lambda key: (str(key), None),
    ),
    "feed": (
        {"weir_envelope": "debezium"},
        lambda key, value: change("u", key, value),
        lambda key: change("d", key),
    ),
    "deduped": (
        {"weir_dedupe": "id"},
        lambda key, value: (str(key), {"id": key, "value": value}),
        lambda key: (str(key), {"id": key, "value": -1}),
    ),
}


@pytest.mark.parametrize("stream", KEYED)
def test_a_keyed_stream_equals_sql_through_any_history(shared_weir, stream):
    configs, put, remove = KEYED[stream]
    create(shared_weir, stream, 2, **configs)
    chance = random.Random(stream)
    plain, transactional = Writer(shared_weir), Writer(shared_weir, stream)
    plain.write(stream, put(100, 0))
    catalog = catalog_of(shared_weir)
    seen = {}
    for step in range(12):
        writer = chance.choice([plain, transactional])
        keys = chance.choices(range(25), k=10)
        writer.write(stream, *(put(k, step) if chance.random() < 0.8 else remove(k) for k in keys))
        if writer is transactional:
            chance.choice([writer.commit, writer.commit, writer.abort])()
        if step == 4:
            sql(shared_weir, f"VACUUM {stream}")
        if step == 7:
            sql(shared_weir, f"DELETE FROM {stream} WHERE id % 5 = 0")
        table = catalog.load_table(f"public.{stream}")
        seen[table.current_snapshot().snapshot_id] = rows = selected(shared_weir, stream)
        assert scanned(table) == rows, step
    assert 0 < len(rows) <= 26
    assert "overwrite" in operations(table)
    for snapshot in table.snapshots():
        if snapshot.snapshot_id in seen:
            assert scanned(table, snapshot_id=snapshot.snapshot_id) == seen[snapshot.snapshot_id]


def test_a_record_behind_an_open_transaction_does_not_hide_a_published_row(shared_weir):
    create(shared_weir, "behind", cleanup_policy="compact")
    plain, open_ = Writer(shared_weir), Writer(shared_weir, "behind")
    plain.write("behind", ("a", {"v": 1}))
    open_.write("behind", ("b", {"v": 2}))
    plain.write("behind", ("a", {"v": 3}))
    assert scanned(catalog_of(shared_weir).load_table("public.behind")) == [{"v": 1}]
    open_.commit()
    assert scanned(check_table(shared_weir, "behind", 2)) == [{"v": 2}, {"v": 3}]


def test_changing_how_records_hide_each_other_changes_the_table(shared_weir):
    numbers(shared_weir, "rules", 3)
    insert(shared_weir, "rules", 0, 3)
    check_table(shared_weir, "rules", 6)
    sql(shared_weir, "ALTER STREAM rules SET (dedupe = 'n')")
    check_table(shared_weir, "rules", 3)
    run_weir(shared_weir, "stream", "config", "unset", "rules", "weir.dedupe")
    check_table(shared_weir, "rules", 6)


def test_appends_merges_and_trims_get_snapshots_that_say_so(shared_weir):
    table = numbers(shared_weir, "lineage", *[10] * 12)
    sql(shared_weir, "CHECKPOINT")
    trim(shared_weir, "lineage", 15)
    insert(shared_weir, "lineage", 120, 130)
    table = check_table(shared_weir, "lineage", 115)

    snapshots = table.snapshots()
    assert [one.sequence_number for one in snapshots] == list(range(1, len(snapshots) + 1))
    assert [one.parent_snapshot_id for one in snapshots[1:]] == [
        one.snapshot_id for one in snapshots[:-1]
    ]
    assert operations(table)[-2:] == ["delete", "append"]
    assert "replace" in operations(table)
    appended = [one for one in snapshots if one.summary.operation.value == "append"]
    assert [int(one.summary["added-records"]) for one in appended] == [10] * 13
    assert table.snapshot_as_of_timestamp(appended[2].timestamp_ms) == appended[2]
    assert len(scanned(table, snapshot_id=appended[2].snapshot_id)) == 30


def test_manifests_are_few_and_are_reused(start_weir):
    server = start_weir("--parquet-interval", "1h")
    table = numbers(server, "often", *[1] * 15)
    lists = [snapshot.manifests(table.io) for snapshot in table.snapshots()]
    assert [len(manifests) for manifests in lists] == [n.bit_count() for n in range(1, 16)]
    assert len({one.manifest_path for manifests in lists for one in manifests}) == 15

    # Another reader of Avro agrees with the counts in the list.
    for manifest in lists[-1]:
        with path_of(manifest.manifest_path).open("rb") as file:
            statuses = [entry["status"] for entry in fastavro.reader(file)]
        assert statuses.count(1) == manifest.added_files_count == 1
        assert statuses.count(0) == manifest.existing_files_count

    # A load that finds nothing new stores nothing.
    stored = objects(server, "iceberg")
    assert check_table(server, "often", 15).metadata_location == table.metadata_location
    assert objects(server, "iceberg") == stored


def test_a_client_that_polls_cannot_bury_a_table_in_snapshots(weir):
    table = numbers(weir, "polled", *[1] * 115)
    assert 100 <= len(table.snapshots()) < 115
    sql(weir, "CHECKPOINT")
    check_table(weir, "polled", 115)
    sql(weir, "DELETE FROM polled WHERE n = 3")
    check_table(weir, "polled", 114)


def test_erasure_ends_time_travel_and_a_full_vacuum_leaves_no_trace(shared_weir):
    create(shared_weir, "people")
    writer = Writer(shared_weir)
    writer.send("people", {"id": 1, "name": "mm"}, {"id": 2, "name": "zz-erased", "zz-key": 1})
    check_table(shared_weir, "people", 2)
    writer.send("people", {"id": 3, "name": "aa"})
    before = check_table(shared_weir, "people", 3)

    def traces():
        return [one for one in objects(shared_weir, "iceberg") if b"zz-" in one.read_bytes()]

    sql(shared_weir, "DELETE FROM people WHERE id = 2")
    table = check_table(shared_weir, "people", 2)
    assert len(table.snapshots()) == 1
    # A query that had begun can finish.
    assert len(scanned(before)) == 3
    assert len(traces()) > 2
    old_file = min(data_files(before), key=lambda path: path.stat().st_mtime_ns)

    sql(shared_weir, "VACUUM FULL people")
    assert traces() == []
    assert not old_file.exists()
    assert len(check_table(shared_weir, "people", 2).snapshots()) == 1

    sql(shared_weir, "DELETE FROM people WHERE true")
    sql(shared_weir, "VACUUM FULL")
    assert not path_of(table.metadata_location).exists()
    with pytest.raises(NoSuchTableError, match="has no columns"):
        table.refresh()


def test_tables_follow_their_streams_unasked_and_snapshots_expire(start_weir):
    server = start_weir(*QUICK, "--iceberg-snapshot-age", "1h")
    first = numbers(server, "aging", 5)
    old_files = data_files(first)
    stored = objects(server, "iceberg")
    trim(server, "aging", 4)
    wait_until(lambda: any(one.suffix == ".json" for one in objects(server, "iceberg") - stored))
    insert(server, "aging", 5, 8)
    trim(server, "aging", 5)
    table = check_table(server, "aging", 3)
    assert not old_files & data_files(table)

    # The files of old snapshots outlive a restart, and what nothing names does not.
    server.kill()
    orphans = [
        server.data_dir / "tier2" / name for name in ("iceberg/1-0.avro", "lake/1-0.parquet")
    ]
    for orphan in orphans:
        orphan.write_bytes(b"left by a crash")
    server.start()
    wait_until(lambda: not any(orphan.exists() for orphan in orphans))
    assert len(scanned(first)) == 5
    assert check_table(server, "aging", 3).metadata_location == table.metadata_location

    server.restart(*QUICK, "--iceberg-snapshot-age", "10ms")
    wait_until(lambda: not any(path.exists() for path in old_files))
    # The table itself, its metadata, a manifest list, and a manifest of each kind at most.
    wait_until(lambda: len(objects(server, "iceberg")) <= 5)
    assert len(check_table(server, "aging", 3).snapshots()) == 1


def test_a_dropped_table_comes_back_whole_and_a_purged_one_leaves_nothing(start_weir):
    server = start_weir(*QUICK)
    before = numbers(server, "gone", 2, 2)
    sql(server, "DROP STREAM gone")
    assert not catalog_of(server).table_exists("public.gone")
    sql(server, "UNDROP STREAM gone")
    table = check_table(server, "gone", 4)
    assert table.metadata.table_uuid == before.metadata.table_uuid
    assert table.snapshots()[:2] == before.snapshots()[:2]

    sql(server, "DROP STREAM gone PURGE")
    wait_until(lambda: not objects(server, "iceberg") | objects(server, "lake"))
    assert numbers(server, "gone", 1).metadata.table_uuid != before.metadata.table_uuid


def test_what_is_missing_damaged_or_moved_is_published_afresh(start_weir, tmp_path):
    server = start_weir()
    numbers(server, "frail", 10)
    trim(server, "frail", 2)
    table = check_table(server, "frail", 8)

    for ending in ("metadata.json", "list.avro", "manifest.avro", "parquet", "table"):
        for is_deleted in (True, False):
            for path in objects(server, "iceberg"):
                if path.name.endswith(ending):
                    path.unlink() if is_deleted else path.write_bytes(path.read_bytes()[::-1])
            if not is_deleted:
                sql(server, "CHECKPOINT")
            earlier, table = table, check_table(server, "frail", 8)
            assert table.metadata.last_sequence_number > earlier.metadata.last_sequence_number
            assert table.metadata.table_uuid == earlier.metadata.table_uuid

    server.stop()
    moved = start_weir(data_dir=shutil.move(server.data_dir, tmp_path / "moved data"))
    check_table(moved, "frail", 8)

    moved.stop()
    for folder in ("iceberg", "lake"):
        shutil.rmtree(tmp_path / "moved data" / "tier2" / folder)
    moved.start()
    check_table(moved, "frail", 8)


def test_tables_on_s3_are_read_with_the_clients_own_credentials(start_on_s3, minio):
    server = start_on_s3()
    key, secret = (
        minio.environment[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")
    )
    told = catalog_of(server).properties
    assert told["s3.endpoint"] == minio.environment["AWS_ENDPOINT_URL"]
    assert secret not in told.values()
    credentials = {"s3.access-key-id": key, "s3.secret-access-key": secret}

    sql(server, "CREATE STREAM remote (n BIGINT)")
    insert(server, "remote", 0, 100)
    table = check_table(server, "remote", 100, **credentials)
    assert table.metadata_location.startswith(f"{minio.url}/iceberg/")
    sql(server, "DELETE FROM remote WHERE n % 10 = 0")
    sql(server, "ALTER STREAM remote ADD COLUMN note TEXT")
    sql(server, "INSERT INTO remote VALUES (100, 'new')")
    check_table(server, "remote", 91, **credentials)
    sql(server, "VACUUM FULL remote")
    assert len(check_table(server, "remote", 91, **credentials).snapshots()) == 1
    assert sum(name.endswith(".json") for name in minio.sizes("iceberg/")) == 1
