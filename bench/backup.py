"""Times `weir backup`, `weir restore` and `weir verify`: python -m bench.backup."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from tools.server import WEIR, Weir

RECORD_BYTES = 100
# Regrouping would take a share of the time, and change what the second backup copies.
NO_REWRITING = ("--rewrite-interval", "1h")


def measure(name: str, *arguments: object) -> None:
    started = time.monotonic()
    process = subprocess.Popen([WEIR, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"{name} failed")
    print(f"| {name} | {time.monotonic() - started:.2f} s | {usage.ru_maxrss >> 10} MiB |")


def is_large(path: Path) -> bool:
    try:
        return path.stat().st_size > 2**24
    except FileNotFoundError:
        return False


def regroup(weir: Weir) -> None:
    weir.restart("--regroup-delay", "10ms", "--rewrite-interval", "1s", "--journal-file-age", "1s")
    objects = weir.data_dir / "tier2" / "objects"
    # It is not worth the rewriter's while to regroup a few small files.
    while any(is_large(path) for path in objects.glob("*.journal")):
        time.sleep(0.1)
    weir.restart(*NO_REWRITING)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.backup", description=__doc__)
    parser.add_argument("--stored-gib", type=float, default=1)
    parser.add_argument("--partitions", type=int, default=16)
    parser.add_argument("--packed", action="store_true", help="JSON events, once regrouped")
    parser.add_argument("--folder", type=Path, default=WEIR.parents[2], help="on the disk to use")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bench-", dir=options.folder) as name:
        folder = Path(name)
        backup = folder / "backup"
        weir = Weir(folder, *NO_REWRITING)
        weir.start()
        try:
            server = ("--server", weir.http)
            records = int(options.stored_gib * 2**30 / RECORD_BYTES)
            print("| Command | Time | Its peak memory |\n|---|---|---|")
            load = ("--partitions", options.partitions, "--records", records)
            shape = ("--events",) if options.packed else ()
            measure("writing the records", "bench", "produce", *load, *shape, *server)
            if options.packed:
                regroup(weir)
            measure("verify, running", "verify", *server)
            measure("backup, first", "backup", backup, *server)
            measure("backup, nothing new", "backup", backup, *server)
        finally:
            weir.stop()
        measure("verify, stopped", "verify", weir.data_dir)
        measure("verify, backup", "verify", backup)
        measure("restore", "restore", backup, "--data-dir", folder / "restored")


if __name__ == "__main__":
    main()
