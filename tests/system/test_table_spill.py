"""A table that is larger than the server's memory."""

import hashlib
import shutil

import psycopg
import pytest

ROWS, BATCH, REPEATS = 24_000, 400, 512
MIB = 1 << 20


def digest(key):
    return hashlib.md5(str(key).encode()).hexdigest()


def spoil(path):
    size = path.stat().st_size
    with path.open("r+b") as file:
        file.seek(size - 200)
        file.write(bytes(200))


@pytest.mark.parametrize("cache", ["kept", "lost", "damaged"])
def test_a_table_of_three_times_the_memory_is_read_changed_and_recovered(start_weir, cache):
    weir = start_weir("--memory", "128MiB", "--shards", 1)
    summary = "SELECT count(*), sum(id), sum(length(body)) FROM big"
    with (
        psycopg.connect(weir.dsn, autocommit=True) as session,
        psycopg.connect(weir.dsn) as earlier,
    ):
        session.execute("CREATE TABLE big (id int PRIMARY KEY, tag text UNIQUE, body text)")
        for first in range(0, ROWS, BATCH):
            session.execute(f"""
                INSERT INTO big SELECT i, md5(i::text), repeat(md5(i::text), {REPEATS})
                FROM generate_series({first}, {first + BATCH - 1}) i""")
        size, resident = session.execute("SELECT bytes, resident_bytes FROM weir_tables").fetchone()
        assert size > 370 * MIB
        assert resident < 32 * MIB

        earlier.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        assert earlier.execute("SELECT tag FROM big WHERE id = 0").fetchone() == (digest(0),)
        session.execute("DELETE FROM big WHERE id < 100")
        session.execute("UPDATE big SET body = '' WHERE id BETWEEN 100 AND 199")
        whole = (ROWS, sum(range(ROWS)), ROWS * 32 * REPEATS)
        assert earlier.execute(summary).fetchone() == whole

    weir.kill()
    image = weir.data_dir / "state-cache" / "image"
    assert list(image.glob("*.sst"))
    if cache == "lost":
        shutil.rmtree(image.parent)
    for path in image.glob("*.sst") if cache == "damaged" else ():
        spoil(path)
    weir.start()
    assert image.exists() or cache != "kept"
    with psycopg.connect(weir.dsn, autocommit=True) as session:
        changed = (ROWS - 100, sum(range(100, ROWS)), (ROWS - 200) * 32 * REPEATS)
        assert session.execute(summary).fetchone() == changed
        for key in range(200, ROWS, 997):
            found = session.execute("SELECT id, body FROM big WHERE tag = %s", [digest(key)])
            assert found.fetchall() == [(key, digest(key) * REPEATS)]
        again = session.execute(
            "INSERT INTO big VALUES (-1, %s) ON CONFLICT DO NOTHING", [digest(300)]
        )
        assert again.rowcount == 0
