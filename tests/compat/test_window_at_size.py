"""A window over fifty million events holds its memory flat."""

import shutil
import time
from statistics import median

import pytest
from window_load import resident_while_sliding

from tools.server import Weir


@pytest.fixture
def server(tmp_path):
    # The budget lets the caches of the stream itself fill within the first fifth.
    weir = Weir(tmp_path, "--memory", "512MiB")
    weir.start()
    yield weir
    weir.stop()
    shutil.rmtree(weir.data_dir)


def test_memory_stays_flat_over_fifty_million_events(server):
    start = time.monotonic()
    samples = resident_while_sliding(server, events=50_000_000, parts=50)
    print(f"{time.monotonic() - start:.0f} s")
    for sample in samples[4::5]:
        print(
            f"{sample.events:>11,} events: {sample.resident_bytes >> 20} MiB resident, "
            f"{sample.state_bytes >> 10} KiB in windows"
        )
    assert not (server.data_dir / "state-cache").exists(), "the state has spilled"
    early, late = samples[10:20], samples[-10:]
    # A single sample may count old versions, which a checkpoint under way is holding.
    print("most in windows:", *sorted(one.state_bytes >> 10 for one in samples)[-3:], "KiB")
    assert median(one.state_bytes for one in late) < 1.1 * median(one.state_bytes for one in early)
    assert max(one.resident_bytes for one in late) < 1.1 * max(one.resident_bytes for one in early)
