"""When Parquet files are built, merged, replaced and deleted."""

import json
import math
import random
import re
import shutil
from pathlib import Path

import duckdb
import parquet_files
import psycopg
import pyarrow
import pyarrow.parquet
import pytest
from backups import flip
from helpers import run_weir, wait_until
from parquet_files import EAGER, ONLY_ASKED, Lake, events
from stored import Writer
from tables import Tables

lake = parquet_files.lake
stream = parquet_files.stream


def test_a_stream_gets_files_by_its_size_or_when_asked_and_then_keeps_up(start_weir):
    server = start_weir(*EAGER)
    with Lake(server) as lake:
        lake.send("small", *events(0, 3))
        lake.send("bytes", *[b"\xff" * 100] * 500)
        lake.send("large", *events(0, 500))
        wait_until(lambda: lake.has_reached("large"))
        assert lake.paths("small") == lake.paths("bytes") == set()
        assert lake.built("small")
        assert lake.paths("bytes") == set()
    server.kill()
    server.start()
    with Lake(server) as lake:
        lake.send("small", *events(3, 2))
        wait_until(lambda: lake.has_reached("small"))
        lake.check("small")
        lake.do("CREATE STREAM altered (n INT); INSERT INTO altered VALUES (1)")
        before = lake.built("altered")
        lake.do("ALTER STREAM altered ADD COLUMN m INT DEFAULT 7")
        wait_until(lambda: lake.paths("altered") != before)
        assert lake.values("altered", "m") == [7]


def test_files_hold_the_committed_records_below_the_first_open_transaction(lake, stream):
    lake.create(stream, partitions=2)
    writer = Writer(lake.server, stream)
    writer.send(stream, {"n": 1}, partition=0)
    writer.commit()
    writer.send(stream, {"n": -1}, partition=0)
    writer.abort()
    lake.send(stream, {"n": 2}, b"not JSON", None, partition=0)
    writer.send(stream, {"n": 3}, partition=0)
    lake.send(stream, {"n": 4}, partition=0)
    lake.send(stream, {"n": 5}, partition=1)
    lake.built(stream)
    assert lake.values(stream, "n") == [1, 2, None, None, 5]
    assert [bool(error) for error in lake.values(stream, "_error")] == [0, 0, 1, 0, 0]
    writer.commit()
    lake.built(stream)
    assert lake.values(stream, "n") == [1, 2, None, None, 3, 4, 5]
    lake.check(stream)


def test_small_files_merge_and_a_row_is_copied_few_times(lake, stream):
    rounds = 40
    lake.create(stream, partitions=3)
    rows_by_file = {}
    for number in range(rounds):
        lake.send(stream, {"n": number}, partition=number % 3)
        lake.do("CHECKPOINT")
        files = lake.rows(
            f"SELECT path, sum(rows) FROM weir_parquet WHERE stream = '{stream}' GROUP BY 1"
        )
        assert len(files) <= 10
        rows_by_file |= dict(files)
    assert sum(rows_by_file.values()) <= rounds * (1 + math.log(rounds, 3))
    lake.check(stream)


def test_trimmed_rows_go_with_their_file_or_once_they_are_most_of_it(lake, stream):
    lake.send(stream, *events(0, 10))
    [first] = lake.built(stream)
    lake.send(stream, *events(10, 10))
    [second] = lake.built(stream) - {first}
    lake.trim(stream, 12)
    assert lake.built(stream) == {second}
    lake.trim(stream, 17)
    lake.built(stream)
    assert lake.values(stream, "n") == [17, 18, 19]
    lake.trim(stream, 18)
    lake.do(f"VACUUM FULL {stream}")
    assert lake.values(stream, "n") == [18, 19]
    assert not {first, second} & lake.on_disk()


def test_compaction_rebuilds_only_the_files_that_it_touched(lake, stream):
    lake.create(stream, config={"cleanup.policy": "compact"})
    lake.send(stream, {"n": 0}, key="stays")
    untouched = lake.built(stream)
    lake.send(stream, *events(1, 3), key="changes")
    lake.built(stream)
    assert lake.values(stream, "_key") == [b"stays", *[b"changes"] * 3]
    lake.do(f"VACUUM {stream}")
    assert untouched < lake.built(stream)
    assert lake.values(stream, "n") == [0, 3]


def test_full_vacuum_leaves_no_erased_value_or_key(lake, stream):
    lake.send(stream, {"n": 1, "key_of_one": "value of one"}, {"n": 2})
    lake.built(stream)
    lake.send(stream, {"n": 3})
    lake.built(stream)
    lake.do(f"DELETE FROM {stream} WHERE n = 1")
    lake.do(f"VACUUM FULL {stream}")
    assert lake.values(stream, "n") == [2, 3]
    assert not [path for path in lake.on_disk() if b"of_one" in Path(path).read_bytes()]
    lake.check(stream)


def test_deep_lists_are_read_merged_and_rewritten_quickly(lake, stream):
    deep = json.loads("[" * 40 + "1" + "]" * 40)
    for number in range(5):
        lake.send(stream, {"n": number, "deep": deep})
        files = lake.built(stream)
    assert len(files) == 2
    lake.trim(stream, 1)
    lake.do(f"VACUUM FULL {stream}")
    assert len(files & lake.paths(stream)) == 1
    with Tables(lake.server) as usual:
        texts = usual.column(f"SELECT to_json(deep)::TEXT FROM {stream}")
        assert [json.loads(text) for text in texts] == [deep] * 4
        assert usual.scans(f"SELECT n FROM {stream}")[0]["Parquet Rows"][0] == 4


def numbers_on_disk(lake):
    tables = [pyarrow.parquet.read_table(path) for path in lake.on_disk("*.parquet")]
    return sorted(
        n for table in tables if "n" in table.column_names for n in table["n"].to_pylist()
    )


def test_a_record_that_cannot_be_built_does_not_hold_up_erasure(start_weir):
    with Lake(start_weir(*ONLY_ASKED, "--memory", "128MiB")) as lake:
        lake.send("stuck", *events(0, 3))
        lake.send("other", *events(10, 3))
        lake.do("CHECKPOINT")
        entries = [{f"k{key}": "x" for key in range(190)}] + [{}] * 10_000
        lake.send("stuck", {"n": 3}, {"n": 4, "entries": entries})
        with pytest.raises(psycopg.Error, match=r'"stuck": partition 0, offset 4: .* arrays'):
            lake.do("CHECKPOINT")
        lake.do("DELETE FROM stuck WHERE n = 1")
        lake.do("DELETE FROM other WHERE n = 11")
        lake.do("VACUUM FULL")
        assert numbers_on_disk(lake) == [0, 2, 10, 12]
        lake.do("DELETE FROM stuck WHERE n = 4")
        lake.do("CHECKPOINT")
        assert lake.values("stuck", "n") == [0, 2, 3]


def test_many_fields_are_built_within_memory_or_refused_and_still_erased(start_weir):
    broad = {f"c{column}": {f"f{field}": "x" for field in range(5)} for column in range(240)}
    server = start_weir(*ONLY_ASKED, "--memory", "256MiB")
    with Lake(server) as lake:
        lake.send("broad", broad, *[{"n": n, "c1": {"f1": "y"}} for n in range(1, 12_000)])
        for _ in range(6):
            lake.send("broad", {"c2": None})
            files = sorted(lake.built("broad"))
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 256 << 10
        figures = "SELECT count(c1.f1), count(c239.f4), sum(n) FROM "
        assert duckdb.sql(f"{figures} read_parquet({files})").fetchall() == lake.rows(
            f"{figures} broad"
        )

        lake.send("broad", {f"d{column}": broad["c0"] for column in range(20)})
        with pytest.raises(psycopg.Error, match="1301 columns and nested fields .* raise --memory"):
            lake.do("CHECKPOINT")
        lake.do("DELETE FROM broad WHERE n = 1")
        lake.do("VACUUM FULL broad")
        assert lake.on_disk("*.parquet") == set()
        assert lake.column("SELECT count(n) FROM broad") == [11_998]


def test_files_follow_drop_undrop_and_purge_and_orphans_go(start_weir):
    with Lake(start_weir(*EAGER)) as lake:
        lake.send("events", *events(0, 500))
        wait_until(lambda: lake.has_reached("events"))
        files = lake.paths("events")
        orphan = Path(min(files)).with_name("12345-00.parquet")
        shutil.copy(min(files), orphan)
        lake.do("DROP STREAM events")
        wait_until(lambda: not orphan.exists())
        lake.do("UNDROP STREAM events")
        assert lake.paths("events") == files <= lake.on_disk()
        lake.do("DROP STREAM events PURGE")
        wait_until(lambda: not lake.on_disk())


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: flip(Path(path), 100),
        lambda path: flip(Path(path), Path(path).stat().st_size - 20),
        lambda path: Path(path).write_bytes(b"PAR1"),
        lambda path: Path(path).unlink(),
    ],
    ids=["page", "footer", "cut short", "deleted"],
)
def test_checkpoint_replaces_a_harmed_file_that_no_query_has_met(lake, stream, harm):
    lake.send(stream, *events(0, 100))
    [harmed] = lake.built(stream)
    harm(harmed)
    assert harmed not in lake.built(stream)
    lake.check(stream)


def test_a_lost_folder_is_built_again_unasked(start_weir):
    server = start_weir(*EAGER)
    with Lake(server) as lake:
        lake.send("events", *events(0, 10))
        lost = lake.built("events")
    server.stop()
    shutil.rmtree(Path(server.data_dir, "tier2/lake"))
    server.start()
    with Lake(server) as lake:
        wait_until(lambda: not lake.paths("events") & lost)
        lake.check("events")


def test_little_memory_and_crashes_leave_each_record_in_one_file(start_weir, tmp_path):
    chance, count, partitions = random.Random(1), 30_000, 50
    lines = tmp_path / "lines.json"
    server = start_weir(*EAGER, "--memory", "64MiB", "--default-partitions", partitions)
    for part in range(3):
        numbers = range(part * count, (part + 1) * count)
        lines.write_text(
            "".join(f'{{"n":{n},"noise":"{chance.randbytes(100).hex()}"}}\n' for n in numbers)
        )
        run_weir(server, "produce", "events", lines)
        server.kill()
        server.start()
    with Lake(server) as lake:
        lake.do("CHECKPOINT")
        lake.do("VACUUM FULL")
        files = lake.paths("events")
        assert files == lake.on_disk("*.parquet")
        assert max(Path(path).stat().st_size for path in files) < 3 << 20
        figures = "SELECT _partition, count(*), count(DISTINCT _offset), sum(n) FROM {} "
        figures += "GROUP BY 1 ORDER BY 1"
        expected = lake.rows(figures.format("events"))
        assert duckdb.sql(figures.format(f"read_parquet({sorted(files)})")).fetchall() == expected
        assert sum(row[1] for row in expected) == 3 * count
