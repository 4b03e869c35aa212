"""What the tests of `weir backup`, `weir restore` and `weir verify` share."""

import contextlib
import json
import types

from helpers import run

from tools.server import WEIR, plain_environment

# Nothing is rewritten unless a test asks, so that it knows which files there are.
STILL = ("--journal-file-bytes", "256KiB", "--rewrite-interval", "1h", "--shards", 2)


def command(*arguments, server=None, environment=None, **options):
    """Runs `weir` with no server but the one given."""
    address = ("--server", server.http) if server else ()
    settings = {**plain_environment(), **(environment or {})}
    return run(WEIR, *arguments, *address, env=settings, **options)


def outcome(*arguments, **options):
    """The JSON that a command prints, and its exit status as `status`."""
    done = command(*arguments, "--json", check=False, **options)
    assert done.stdout, done.stderr
    return types.SimpleNamespace(**json.loads(done.stdout), status=done.returncode)


def refusal(*arguments, **options):
    done = command(*arguments, check=False, **options)
    assert done.returncode == 1, done
    return done.stderr.decode()


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def snapshot(folder):
    """Enough to tell that nothing under a folder was added, removed or written to."""
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in [folder, *folder.rglob("*")]
    }


def flip(path, position):
    with path.open("r+b") as file:
        file.seek(position)
        byte = file.read(1)[0]
        file.seek(position)
        file.write(bytes([byte ^ 0x10]))


@contextlib.contextmanager
def flipped(path, position=None):
    position = path.stat().st_size // 2 if position is None else position
    flip(path, position)
    try:
        yield
    finally:
        # A new manifest may have taken the place of this one.
        with contextlib.suppress(FileNotFoundError):
            flip(path, position)


@contextlib.contextmanager
def missing(path):
    contents = path.read_bytes()
    path.unlink()
    try:
        yield
    finally:
        path.write_bytes(contents)


def find(folder, record):
    """The file that holds a value which no codec can shrink, and where."""
    for path in files(folder):
        if (position := path.read_bytes().find(record.value)) >= 0:
            return path, position
    raise AssertionError(f"{record} is nowhere in {folder}")


def damaged_objects(report):
    assert report.status == (1 if report.damage else 0)
    return [damage["object"] for damage in report.damage]


def affected(report):
    """Every (stream, partition, offset) that a report names."""
    return {
        (loss["stream"], loss["partition"], offset)
        for damage in report.damage
        for loss in damage["affects"]
        for offset in range(loss["first_offset"], loss["last_offset"] + 1)
    }
