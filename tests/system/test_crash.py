"""Nothing acknowledged is lost to `kill -9` or a power cut.

WEIR_CRASH_ROUNDS sets how many times the server is killed, and WEIR_CRASH_SEED picks the moments.
"""

import contextlib
import os
import random
import time

import pytest
from helpers import admin_client, create_stream, list_streams, run, wait_until
from history import History, Load, Writer

ROUNDS = int(os.environ.get("WEIR_CRASH_ROUNDS", "15"))
SEED = int(os.environ.get("WEIR_CRASH_SEED", "1"))
PARTITIONS = 5


def random_flags(chance):
    return [
        *("--shards", chance.choice([1, 2, 2, 3, 4])),
        *("--journal-file-bytes", chance.choice(["64KiB", "128KiB", "4MiB"])),
        *("--journal-file-age", chance.choice(["30ms", "10m"])),
        *("--max-batch-bytes", Load.MAX_BATCH_BYTES, "--disk-reserve-bytes", "1MiB"),
    ]


def run_under_load(load, chance):
    wait_until(load.progress())
    time.sleep(chance.uniform(0, 0.15))


def kill_at_once(server, *_):
    server.kill()


def kill_while_stopping(server, _history, chance):
    server.process.terminate()
    time.sleep(chance.uniform(0, 0.01))
    server.kill()


def kill_again_while_recovering(server, _history, chance):
    server.kill()
    for _ in range(chance.randint(1, 3)):
        server.launch(*random_flags(chance))
        wait_until(lambda: "msg=starting" in server.latest_log)
        time.sleep(chance.uniform(0, 0.03))
        server.kill()


def kill_while_deleting(server, history, chance):
    """The stream must afterwards be whole or gone, and gone if its deletion was acknowledged."""
    name = f"doomed_{chance.getrandbits(40)}"
    create_stream(server, name, 3)
    writer = Writer(history, name, SEED, idempotent=False)
    for _ in range(200):
        writer.send(name, 3)
    writer.flush()

    admin = admin_client(server)
    admin.list_topics(timeout=30)
    deletion = admin.delete_topics([name], request_timeout=0.1)[name]
    time.sleep(chance.uniform(0, 0.003))
    server.kill()
    is_acknowledged = deletion.exception(30) is None

    server.start()
    if name in list_streams(server):
        assert not is_acknowledged
    else:
        history.lines += [f"deleted {name}/{partition}" for partition in range(3)]
    server.kill()


FAULTS = [kill_at_once, kill_again_while_recovering, kill_while_deleting, kill_while_stopping]


def test_killing_the_server_under_load_loses_nothing(start_weir):
    chance = random.Random(SEED)
    server = start_weir(*random_flags(chance))
    create_stream(server, "events", PARTITIONS)
    history = History(server)
    with Load(history, "events", PARTITIONS, SEED) as load:
        for number in range(ROUNDS):
            run_under_load(load, chance)
            FAULTS[number % len(FAULTS)](server, history, chance)
            assert server.process.returncode in (0, -9, -15), server.latest_log
            server.start(*random_flags(chance))
        run_under_load(load, chance)
    history.check()
    assert any((server.data_dir / "tier2" / "objects").iterdir())
    assert history.count("refused") > 0
    assert {"follower", "queries"} <= {line.split()[1] for line in history.lines}


def test_the_checker_notices_a_journal_that_was_rolled_back(weir, tmp_path):
    create_stream(weir, "events")
    history = History(weir)
    writer = Writer(history, "writer", SEED, idempotent=False)
    weir.stop()
    run("cp", "-a", "--sparse=always", weir.data_dir, tmp_path / "earlier")
    weir.start()
    writer.send("events", 1)
    writer.flush()
    weir.stop()
    weir.data_dir = tmp_path / "earlier"
    weir.start()
    history.read_everything()
    assert b"lost: last-consumer did not see writer-1" in history.verdict().stdout


class LoopDisk:
    """An ext4 image, whose file holds only what the kernel has written to the device."""

    def __init__(self, folder):
        self._image = folder / "disk.img"
        self.mount_point = folder / "disk"
        self.mount_point.mkdir()
        run("truncate", "--size=256M", self._image)
        run("mkfs.ext4", "-q", "-E", "lazy_itable_init=0,lazy_journal_init=0", self._image)
        self._mount()

    def _mount(self):
        # With no timed commits, the image stands still while it is copied.
        run("mount", "-o", "loop,commit=600", self._image, self.mount_point)

    def cut_power(self):
        """Mounts a copy that was taken while mounted, and so lacks all that was not synced."""
        copy = self._image.with_suffix(".copy")
        run("cp", "--sparse=always", self._image, copy)
        run("umount", self.mount_point)
        copy.replace(self._image)
        self._mount()

    def close(self):
        run("umount", self.mount_point)
        self._image.unlink()


@pytest.fixture
def loop_disk(tmp_path):
    with contextlib.closing(LoopDisk(tmp_path)) as disk:
        yield disk


@pytest.mark.root
def test_a_power_cut_on_ext4_loses_nothing(loop_disk, start_weir):
    chance = random.Random(SEED)
    server = start_weir(*random_flags(chance), data_dir=loop_disk.mount_point / "data")
    create_stream(server, "events", PARTITIONS)
    history = History(server)
    unsynced = loop_disk.mount_point / "unsynced"
    with Load(history, "events", PARTITIONS, SEED) as load:
        for _ in range(5):
            run_under_load(load, chance)
            server.kill()
            unsynced.write_text("never synced")
            loop_disk.cut_power()
            assert not unsynced.exists() or not unsynced.read_text(), "the cut lost nothing"
            server.start(*random_flags(chance))
    history.check()
