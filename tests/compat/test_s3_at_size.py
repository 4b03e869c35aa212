"""The trials of tests/system/test_s3.py at full size, and what else takes too long there."""

import shutil

import pytest
from s3_trials import outgrow_the_disk, survive_an_outage
from stored import sql

from tools.minio import Minio, Prefix
from tools.server import Weir


@pytest.fixture
def prefix(tmp_path):
    with Minio(tmp_path) as server:
        yield Prefix(server)
    shutil.rmtree(server.data_dir)


@pytest.fixture
def start(prefix, tmp_path):
    weir = Weir(tmp_path, environment={**prefix.environment, "WEIR_TIER2": prefix.url})

    def started(*flags):
        weir.start(*flags)
        return weir

    yield started
    prefix.server.resume()
    weir.stop()
    shutil.rmtree(weir.data_dir)


def test_ten_gibibytes_pass_through_one_of_disk_and_one_of_memory(start, prefix):
    outgrow_the_disk(start, prefix, local_mib=1024, written_mib=10 * 1024, memory_mib=1024)


def test_a_minute_without_the_store_loses_nothing(start, prefix):
    survive_an_outage(start, prefix, seconds=60)


def test_an_orphan_beyond_the_first_page_of_a_listing_is_deleted(start, prefix):
    server = start()
    sql(server, "CREATE STREAM events (word TEXT)")
    sql(server, "INSERT INTO events VALUES ('kept')")
    server.stop()
    # These sort first, and are no names of Weir's.
    for number in range(1000):
        prefix.put(f"objects/0-{number}", b"")
    prefix.put("objects/0000000777.pack", b"orphan")
    server.start()
    sql(server, "VACUUM")
    assert not prefix.sizes("objects/0000000777")
    assert len(prefix.sizes("objects/0-")) == 1000
    assert sql(server, "SELECT word FROM events") == [("kept",)]
