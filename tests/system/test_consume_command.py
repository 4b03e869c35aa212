"""`weir consume`, over records that confluent-kafka wrote."""

import json
import signal
import time

import pytest
from confluent_kafka import Producer
from helpers import (
    create_stream,
    delete_stream,
    kcat,
    on_terminal,
    read_until,
    run_weir,
    spawn_weir,
)

MARCH_FIRST_MS = 1_709_251_200_000  # 2024, at midnight in UTC


def write(server, stream, *records):
    producer = Producer({"bootstrap.servers": server.kafka})
    for record in records:
        producer.produce(stream, **record)
    assert producer.flush(30) == 0


def consume(server, *arguments):
    return run_weir(server, "consume", *arguments).stdout.decode().split()


@pytest.fixture(scope="module")
def letters(shared_weir):
    now = int(time.time() * 1000)
    times = [MARCH_FIRST_MS - 1, MARCH_FIRST_MS, now - 7_200_000, now - 60_000]
    create_stream(shared_weir, "letters", 3)
    records = [
        {"value": v, "timestamp": t, "partition": 0} for v, t in zip("abcd", times, strict=True)
    ]
    write(shared_weir, "letters", *records, {"value": "z", "timestamp": 1, "partition": 2})
    return shared_weir


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "abcdz"),
        ("--from end", ""),
        ("--from 2", "cd"),
        ("--from 99", ""),
        ("--from -2", "cdz"),
        ("--from -1h", "d"),
        ("--from -1s", ""),
        ("--from -40000d", "abcdz"),
        ("--from 2024-03-01", "bcd"),
        ("--from 2024-03-01T01:00:00.001+01:00", "cd"),
        ("--partition 2", "z"),
        ("--partition 0 --from 1 --max 2", "bc"),
        ("--follow --max 5", "abcdz"),
    ],
)
def test_flags_choose_the_records(letters, flags, expected):
    assert "".join(sorted(consume(letters, "letters", *flags.split()))) == expected


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("missing", 1, "there is no stream 'missing'"),
        ("letters --partition 3", 1, "choose from 0 to 2"),
        ("letters --from yesterday", 2, "'yesterday' is not start, end"),
        ("letters --from 2024-02-30", 2, "is not start, end"),
        ("letters --group g --partition 0", 2, "excludes"),
    ],
)
def test_a_mistake_is_named(letters, arguments, status, message):
    done = run_weir(letters, "consume", *arguments.split(), check=False)
    assert (done.returncode, done.stdout) == (status, b"")
    assert message in done.stderr.decode()


def test_json_output_keeps_every_byte(shared_weir):
    headers = [("h", b"1"), ("h", None), ("raw", b"\xfe")]
    write(
        shared_weir,
        "mixed",
        {"value": b'{\n "a": [1.10, "x y"]}', "key": "k", "headers": headers, "timestamp": 5},
        {"value": 'say "é"\n', "key": b"\xff\x00", "timestamp": 6},
        {"value": b"\x80", "key": b"", "timestamp": 7},
        {"value": None, "timestamp": 8},
    )
    lines = run_weir(shared_weir, "consume", "mixed", "--json").stdout.splitlines()
    assert lines[0].endswith(b'"value":{"a":[1.10,"x y"]}}')
    shown = [
        {"key": "h", "value": "1"},
        {"key": "h", "value": None},
        {"key": "raw", "value_base64": "/g=="},
    ]
    expected = [
        {"key": "k", "headers": shown, "value": {"a": [1.1, "x y"]}},
        {"key_base64": "/wA=", "headers": [], "value": 'say "é"\n'},
        {"key": "", "headers": [], "value_base64": "gA=="},
        {"key": None, "headers": [], "value": None},
    ]
    assert list(map(json.loads, lines)) == [
        {"partition": 0, "offset": offset, "timestamp": 5 + offset, **fields}
        for offset, fields in enumerate(expected)
    ]


def test_control_characters_reach_a_pipe_but_not_a_terminal(shared_weir):
    value = "\x1b[2J\r\u009bé".encode() + b"\x9b."
    write(shared_weir, "controls", {"value": value})
    assert run_weir(shared_weir, "consume", "controls").stdout == value + b"\n"
    with on_terminal(shared_weir, "consume", "controls") as (_, terminal):
        assert read_until(terminal, b"\n").decode() == "\\u001b[2J\\u000d\\u009bé\\x9b.\r\n"


def test_a_group_resumes_after_the_last_record_printed(shared_weir):
    write(shared_weir, "queue", *({"value": letter} for letter in "abcde"))
    assert consume(shared_weir, "queue", "--group", "g", "--max", 2) == ["a", "b"]
    assert consume(shared_weir, "queue", "--group", "g") == ["c", "d", "e"]
    assert consume(shared_weir, "queue", "--group", "g") == []
    assert consume(shared_weir, "queue", "--group", "late", "--from", "end") == []
    write(shared_weir, "queue", {"value": "f"})
    assert consume(shared_weir, "queue", "--group", "late", "--from", "end") == ["f"]


def test_a_closed_pipe_ends_it_quietly_and_commits_nothing_unread(shared_weir):
    kcat(shared_weir, "-P", "-t", "many", input=b"".join(b"%d\n" % n for n in range(100_000)))
    with spawn_weir(shared_weir, "consume", "many", "--group", "head", "--follow") as process:
        process.stdout.close()
        assert process.wait(30) == 0
        assert process.stderr.read() == b""
    assert consume(shared_weir, "many", "--group", "head", "--max", 1) == ["0"]


def test_following_survives_a_restart_and_ends_at_an_interrupt(weir):
    write(weir, "live", {"value": "before"})
    with spawn_weir(weir, "consume", "live", "--follow") as process:
        assert read_until(process.stdout, b"\n") == b"before\n"
        weir.kill()
        read_until(process.stderr, b"waiting for it")
        weir.start()
        write(weir, "live", {"value": "after"})
        assert read_until(process.stdout, b"\n") == b"after\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0


def test_following_ends_when_the_stream_is_deleted(shared_weir):
    write(shared_weir, "doomed", {"value": "only"})
    with spawn_weir(shared_weir, "consume", "doomed", "--follow") as process:
        read_until(process.stdout, b"only\n")
        delete_stream(shared_weir, "doomed")
        assert process.wait(30) == 1
        assert b"cannot read 'doomed'" in process.stderr.read()


def test_a_read_that_the_server_cut_short_is_a_failure(weir):
    run_weir(weir, "bench", "produce", "--records", 1_000_000)
    with spawn_weir(weir, "consume", "bench") as process:
        read_until(process.stdout, b"\n")
        weir.kill()
        _, errors = process.communicate(timeout=30)
    assert process.returncode == 1
    assert b"cannot read 'bench'" in errors
