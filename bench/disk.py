"""Measures how fast the disk takes durable writes, which bounds any broker that syncs."""

import mmap
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

WRITERS = 2
BLOCK_BYTES = 4 << 20
FILE_BYTES = 4 << 30


def durable_bytes_per_second(folder: Path, seconds: float) -> float:
    """Large direct writes to new, preallocated files, each durable before the next."""
    # A mapping is aligned as direct writes need.
    block = mmap.mmap(-1, BLOCK_BYTES)
    block.write(os.urandom(BLOCK_BYTES))

    def write(path: Path) -> float:
        descriptor = os.open(path, os.O_CREAT | os.O_WRONLY | os.O_DIRECT | os.O_DSYNC)
        os.posix_fallocate(descriptor, 0, FILE_BYTES)
        written = 0
        start = time.monotonic()
        while written < FILE_BYTES and time.monotonic() - start < seconds:
            written += os.write(descriptor, block)
        elapsed = time.monotonic() - start
        os.close(descriptor)
        return written / elapsed

    with tempfile.TemporaryDirectory(dir=folder) as scratch, ThreadPoolExecutor(WRITERS) as pool:
        rate = sum(pool.map(write, [Path(scratch, str(number)) for number in range(WRITERS)]))
    os.sync()
    return rate
