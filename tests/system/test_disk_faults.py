"""A damaged, full or failing disk gets a message that says what to do, and no wrong answer."""

import resource

import pytest
from helpers import create_stream, delete_stream, list_streams, run_weir, wait_until
from history import History, Writer

from tools.server import StartFailure

RECORDS = b"".join(b'{"name":"record-%04d"}\n' % number for number in range(1000))


def flip_bit(path, position):
    contents = bytearray(path.read_bytes())
    contents[position] ^= 0x04
    path.write_bytes(contents)


def flip_bit_in_record(folder, marker=b"record-0500"):
    """Returns the file and the position."""
    [path] = [path for path in folder.glob("*.journal") if marker in path.read_bytes()]
    position = path.read_bytes().index(marker)
    flip_bit(path, position)
    return path, position


def assert_refuses_until_mended(server, path, position):
    with pytest.raises(StartFailure) as refusal:
        server.start()
    assert refusal.value.status == 1
    assert f"{path} is damaged" in str(refusal.value)
    assert "backup" in str(refusal.value)
    flip_bit(path, position)
    server.start()
    assert run_weir(server, "consume", "events").stdout.startswith(RECORDS)


@pytest.fixture
def stocked(start_weir):
    server = start_weir("--shards", 1, "--journal-file-bytes", "1MiB")
    run_weir(server, "produce", "events", input=RECORDS)
    return server


def test_a_flipped_bit_in_the_journal_is_not_taken_for_a_torn_tail(stocked):
    run_weir(stocked, "produce", "events", input=b'{"name":"later"}')
    stocked.kill()
    assert_refuses_until_mended(stocked, *flip_bit_in_record(stocked.data_dir / "journal"))


@pytest.mark.parametrize("pattern", ["identity", "**/*.manifest", "**/*.checkpoint"])
def test_a_flipped_bit_in_what_describes_the_data_stops_the_start(stocked, pattern):
    stocked.stop()
    path = max(stocked.data_dir.glob(pattern))
    position = path.stat().st_size // 2
    flip_bit(path, position)
    assert_refuses_until_mended(stocked, path, position)


def test_a_flipped_bit_in_tier_2_is_never_served(stocked):
    run_weir(stocked, "produce", "other", input=b'{"name":"whole"}')
    stocked.stop()
    path, _ = flip_bit_in_record(stocked.data_dir / "tier2" / "objects")
    stocked.start()

    consumed = run_weir(stocked, "consume", "events", check=False)
    assert consumed.returncode == 1
    assert RECORDS.startswith(consumed.stdout)
    queried = run_weir(stocked, "sql", "-c", "SELECT max(name) FROM events", check=False)
    assert queried.returncode == 1
    assert f"{path} is damaged" in queried.stderr.decode()
    assert f"{path} is damaged" in stocked.log
    assert "events" in list_streams(stocked)
    assert run_weir(stocked, "consume", "other").stdout == b'{"name":"whole"}\n'


def test_a_failed_journal_write_stops_the_server(start_weir):
    server = start_weir("--shards", 1)
    create_stream(server, "events")
    history = History(server)
    writer = Writer(history, "writer", 1, idempotent=True)
    writer.send("events", 1, padding=200_000)
    writer.flush()

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    writer.send("events", 1)
    assert server.process.wait(30) == 1
    assert "storage failed; check the disk" in server.log
    assert str(server.data_dir / "journal") in server.log

    server.start()
    writer.flush()
    assert writer.acknowledged == 2
    history.check()


def is_acknowledged(writer):
    before = writer.acknowledged
    writer.send("events", 1, padding=50_000)
    writer.flush()
    return writer.acknowledged > before


def test_a_full_disk_refuses_writes_until_there_is_room(small_disk, start_on_small_disk):
    server = start_on_small_disk()
    run_weir(server, "produce", "unwanted", input=RECORDS)
    create_stream(server, "events")
    history = History(server)
    writer = Writer(history, "writer", 1, idempotent=False)
    assert is_acknowledged(writer)

    small_disk.fill()
    wait_until(lambda: not is_acknowledged(writer))
    assert history.count("refused") == 1
    assert "the disk is full" in server.log
    assert "free space" in server.log
    refused = run_weir(server, "produce", "events", "--timeout", "300ms", input=b"1", check=False)
    assert refused.returncode == 1
    assert b"0 records were acknowledged; 1 more" in refused.stderr

    assert run_weir(server, "consume", "unwanted", "--group", "readers").stdout == RECORDS
    delete_stream(server, "unwanted")
    counted = run_weir(server, "sql", "--csv", "-c", "SELECT count(*) AS n FROM events")
    assert counted.stdout == b"n\n%d\n" % writer.acknowledged

    small_disk.free()
    wait_until(lambda: is_acknowledged(writer))
    server.kill()
    server.start()
    assert list_streams(server) == {"events": 1}
    history.check()


def test_a_server_restarts_on_a_full_disk(small_disk, start_on_small_disk):
    server = start_on_small_disk()
    run_weir(server, "produce", "events", input=RECORDS)
    server.kill()
    small_disk.fill()
    server.start()
    assert run_weir(server, "consume", "events").stdout == RECORDS
    small_disk.free()
    run_weir(server, "produce", "events", input=b"{}")


def test_a_new_server_on_a_full_disk_says_so(small_disk, start_on_small_disk):
    small_disk.fill()
    with pytest.raises(StartFailure, match="No space left") as refusal:
        start_on_small_disk()
    assert refusal.value.status == 1
    assert "free" in str(refusal.value)
