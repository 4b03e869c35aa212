"""Sliding windows, against a model that goes through every slide."""

import datetime
import json
import random

import psycopg
import pytest
from helpers import kcat
from psycopg import errors
from window_load import resident_while_sliding

START = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)

RECORD_SLIDES = """
CREATE TABLE {0}_slides (id serial PRIMARY KEY, shown text, came text, went text);
CREATE FUNCTION {0}_note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO {0}_slides (shown, came, went)
  VALUES ((SELECT string_agg(n::text, ',' ORDER BY n) FROM {0}_window),
          (SELECT string_agg(n::text, ',' ORDER BY n) FROM came),
          (SELECT string_agg(n::text, ',' ORDER BY n) FROM went));
  RETURN NULL;
END $$;
CREATE TRIGGER note AFTER SLIDE ON {0}_window REFERENCING NEW TABLE AS came OLD TABLE AS went
  EXECUTE FUNCTION {0}_note()
"""


def slides_by_count(events, size, slide):
    """What the window shows after each slide."""
    numbers = [n for n, _ in events]
    return [set(numbers[:end][-size:]) for end in range(slide, len(events) + 1, slide)]


def slides_by_time(events, size, slide):
    slides, arrived, end = [], [], None
    for n, second in events:
        if second is None:
            continue
        arrived.append((n, second))
        end = second // slide * slide if end is None else end
        while end + slide <= second:
            end += slide
            shown = {n for n, second in arrived if end - size <= second < end}
            if shown != (slides[-1] if slides else set()):
                slides.append(shown)
    return slides


def make_events(generator, count):
    """Numbers with times in seconds: mostly in order, with ties, gaps, late ones and NULLs."""
    clock = 0
    for n in range(count):
        clock += generator.choice([0, 0, 1, 1, 2, 3, 40 * (n % 7 == 0)])
        yield n, generator.choice([*[clock] * 7, clock - generator.randrange(20), None])


def time_of(second):
    return None if second is None else START + datetime.timedelta(seconds=second)


def send(server, connection, stream, events, way):
    if way == "kafka":
        lines = [json.dumps({"n": n, "ts": time_of(s)}, default=str) for n, s in events]
        kcat(server, "-P", "-t", stream, input="\n".join(lines).encode())
    elif way == "copy":
        with connection.cursor().copy(f"COPY {stream} FROM STDIN") as copy:
            for n, second in events:
                copy.write_row((n, time_of(second)))
    else:
        rows = ", ".join(["(%s, %s)"] * len(events))
        values = [value for n, second in events for value in (n, time_of(second))]
        with connection.transaction(force_rollback=way == "rolled back"):
            connection.execute(f"INSERT INTO {stream} VALUES {rows}", values)


def as_set(text):
    return set(map(int, text.split(","))) if text else set()


SHAPES = [(1, 1), (5, 1), (6, 3), (7, 3), (4, 4), (9, 2), (30, 10)]


@pytest.mark.parametrize("unit", ["rows", "range"])
def test_windows_slide_as_the_model_does_however_events_arrive(weir, unit):
    generator = random.Random(unit)
    events = list(make_events(generator, 240))
    connection = psycopg.connect(weir.dsn, autocommit=True)
    connection.execute("CREATE STREAM events (n int, ts timestamptz)")
    for size, slide in SHAPES:
        name = f"w{size}_{slide}"
        shape = (
            f"ROWS {size} SLIDE {slide}"
            if unit == "rows"
            else f"RANGE INTERVAL '{size} seconds' SLIDE INTERVAL '{slide} seconds' BY ts"
        )
        connection.execute(f"CREATE WINDOW {name}_window ON events {shape}")
        connection.execute(RECORD_SLIDES.format(name))
        connection.execute(f"CREATE WINDOW {name}_unheard ON events {shape}")
    model = slides_by_count if unit == "rows" else slides_by_time
    sent = 0
    for turn in range(len(events)):
        part = events[sent : sent + generator.randrange(1, 25)]
        if not part:
            break
        way = ["kafka", "insert", "rolled back", "copy"][turn % 4]
        send(weir, connection, "events", part, way)
        sent += len(part) * (way != "rolled back")
        if turn % 8 == 4:
            weir.kill()
            weir.start()
            connection = psycopg.connect(weir.dsn, autocommit=True)
        size, slide = generator.choice(SHAPES)
        for kind in ("window", "unheard"):
            shown = {n for (n,) in connection.execute(f"SELECT n FROM w{size}_{slide}_{kind}")}
            assert shown == [set(), *model(events[:sent], size, slide)][-1]
    for size, slide in SHAPES:
        slides = model(events, size, slide)
        expected = [(now, now - old, old - now) for old, now in zip([set(), *slides], slides)]  # noqa: B905
        noted = connection.execute(
            f"SELECT shown, came, went FROM w{size}_{slide}_slides ORDER BY id"
        )
        assert [tuple(map(as_set, row)) for row in noted] == expected
        assert len(expected) > 10


@pytest.fixture
def connection(weir):
    with psycopg.connect(weir.dsn, autocommit=True) as connection:
        connection.execute("CREATE STREAM events (n int, ts timestamptz)")
        yield connection


def numbers(connection, query):
    return [n for (n,) in connection.execute(query)]


def test_a_failing_event_leaves_the_window_as_it_was(weir, connection):
    connection.execute("""
        CREATE WINDOW recent ON events ROWS 3 SLIDE 1;
        CREATE TABLE seen (n int PRIMARY KEY, total bigint CHECK (total < 100));
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN INSERT INTO seen SELECT NEW.n, sum(n) FROM recent; RETURN NULL; END $$;
        CREATE TRIGGER note AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION note()""")
    send(weir, connection, "events", [(n, 0) for n in (1, 2, 3, 500, 4)], "kafka")
    with pytest.raises(errors.CheckViolation):
        send(weir, connection, "events", [(5, 0), (600, 0)], "insert")
    send(weir, connection, "events", [(6, 0), (7, 0)], "insert")
    assert numbers(connection, "SELECT n FROM recent ORDER BY _row") == [4, 6, 7]
    assert numbers(connection, "SELECT total FROM seen ORDER BY n") == [1, 3, 6, 9, 13, 17]


def test_a_clock_far_ahead_does_not_empty_a_window(connection):
    connection.execute(
        "CREATE WINDOW w ON events RANGE INTERVAL '1 minute' SLIDE INTERVAL '10 seconds' BY ts"
    )
    connection.execute("""
        INSERT INTO events VALUES (1, now() - INTERVAL '40 seconds'),
          (2, now() + INTERVAL '1 year'), (3, 'infinity'), (4, '-infinity'),
          (5, now() - INTERVAL '20 seconds'), (6, now())""")
    assert numbers(connection, "SELECT n FROM w ORDER BY n") == [1, 5]


def test_a_window_outlasts_changes_of_its_stream_and_is_read_only(connection):
    connection.execute("CREATE WINDOW w ON events ROWS 2 SLIDE 1")
    connection.execute("CREATE INDEX ON w (n)")
    connection.execute("INSERT INTO events (n) VALUES (1), (2)")
    connection.execute("ALTER STREAM events ADD COLUMN extra text")
    connection.execute("INSERT INTO events (n, extra) VALUES (3, 'x')")
    assert connection.execute("SELECT * FROM w ORDER BY n").fetchall() == [(2, None), (3, None)]
    assert [numbers(connection, f"SELECT n FROM w WHERE n = {n}") for n in (1, 3)] == [[], [3]]
    for write in ("INSERT INTO w VALUES (1)", "UPDATE w SET n = 1", "DELETE FROM w", "TRUNCATE w"):
        with pytest.raises(errors.WrongObjectType):
            connection.execute(write)


def test_what_windows_hold_does_not_grow_with_the_events(weir):
    samples = resident_while_sliding(weir, events=400_000, parts=4)
    # A sample may include versions that have yet to be collected.
    assert max(sample.state_bytes for sample in samples) < 1.5 * samples[0].state_bytes


@pytest.mark.parametrize(
    "shape",
    ["ROWS 400000 SLIDE 400000", "RANGE INTERVAL '1 day' SLIDE INTERVAL '1 day' BY ts"],
)
def test_a_slide_may_be_larger_than_any_transaction(start_weir, shape):
    connection = psycopg.connect(start_weir("--memory", "128MiB").dsn, autocommit=True)
    connection.execute("CREATE STREAM events (n int, ts timestamptz)")
    connection.execute(f"CREATE WINDOW w ON events {shape}")
    for first in range(0, 1_000_000, 20_000):
        connection.execute(
            f"INSERT INTO events SELECT n, timestamptz '2024-01-01' + n // 400000 * INTERVAL 1 DAY "
            f"FROM range({first}, {first + 20_000}) numbers (n)"
        )
    shown = connection.execute("SELECT min(n), max(n), count(*) FROM w").fetchone()
    assert shown == (400_000, 799_999, 400_000)
    assert numbers(connection, "SELECT rows FROM weir_tables") == [600_000]


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamp_ms", "timestamp_ns"])
def test_an_index_made_between_slides_has_the_rows_that_wait(weir, kind):
    connection = psycopg.connect(weir.dsn, autocommit=True)
    connection.execute(f"CREATE STREAM events (n int, at {kind})")
    connection.execute("CREATE WINDOW w ON events RANGE INTERVAL 2 DAY SLIDE INTERVAL 1 DAY BY at")
    connection.execute("INSERT INTO events VALUES (1, '1969-12-31'), (2, '1970-01-01')")
    connection.execute("CREATE INDEX ON w (n)")
    assert [numbers(connection, f"SELECT n FROM w WHERE n = {n}") for n in (1, 2)] == [[1], []]
    connection.execute("INSERT INTO events VALUES (3, '1970-01-03')")
    assert [numbers(connection, f"SELECT n FROM w WHERE n = {n}") for n in (1, 2)] == [[], [2]]
