"""`weir produce`, checked by reading with kcat."""

import json
import signal
import socket

import pytest
from helpers import create_stream, kcat, list_streams, run, run_weir, spawn_weir, wait_until

from tools.server import WEIR

EVENTS = [
    {"id": 1, "text": 'café, "]}\\', "big": 2**70},
    {"id": "two", "nested": {"list": [1, {"a": None}], "empty": []}},
]
LINES = [json.dumps(event, ensure_ascii=False, separators=(",", ":")) for event in EVENTS]
CLEAN = "".join(f"{line}\n" for line in LINES)
PRETTY = json.dumps(EVENTS, ensure_ascii=False, indent=2)


@pytest.fixture
def stream(request):
    return "".join(letter if letter.isalnum() else "_" for letter in request.node.name)


def stored(server, stream, layout="%s\n"):
    return kcat(server, "-C", "-t", stream, "-e", "-X", "fetch.wait.max.ms=5", "-f", layout)


SAVED_FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "joined files with boms": "".join(f"\ufeff{line}\n" for line in LINES),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\t\r\n\n"),
    "no final newline": CLEAN.rstrip(),
    "array": f"[{','.join(LINES)}]",
    "pretty array": "\ufeff" + PRETTY.replace("\n", "\r\n"),
    "pretty values": "\n".join(json.dumps(e, ensure_ascii=False, indent="\t") for e in EVENTS),
    "a line then a pretty value": f"{LINES[0]}\n{json.dumps(EVENTS[1], indent=1)}",
    "run together": "".join(LINES),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_as_people_save_it_gives_the_clean_records(shared_weir, stream, tmp_path, form):
    (tmp_path / "events").write_bytes(SAVED_FORMS[form].encode())
    assert run_weir(shared_weir, "produce", stream, tmp_path / "events").stderr == b""
    assert stored(shared_weir, stream).decode() == CLEAN


REFUSED_FORMS = {
    "zip": (b"PK\x03\x04\x14", "zip archive"),
    "utf16": (CLEAN.encode("utf-16"), "UTF-16"),
    "utf16 without bom": (CLEAN.encode("utf-16-le"), "UTF-16"),
    "latin1": (CLEAN.encode("latin-1"), "line 1: the value that starts here is not UTF-8"),
    "csv beside json": (b"id,name\n1,Ann\n", "is a table and good is not"),
    "text with cr": (b"12:00 up\r12:01 down\r", "carriage returns alone"),
    "arrays with cr": (b"[1,2]\r[3]\r", "carriage returns alone"),
    "cut array": (b'[{"a":1},\n{"a":2}', "ends inside a JSON array"),
    "cut value": (b'[{"a":1},\n{"a":"x', "line 2: the value that starts here is not valid JSON"),
    "missing comma": (b'[{"a":1}\n{"a":2}]', "line 2: a JSON array lacks a comma"),
    "last comma": (b'[{"a":1},\n]', "line 2: there is a stray comma"),
    "too long": (b"{}\n" + b"x" * (9 << 20), "line 2: what starts here is longer than"),
}


@pytest.mark.parametrize("form", REFUSED_FORMS)
def test_a_file_that_would_be_junk_is_refused_whole(shared_weir, stream, tmp_path, form):
    contents, cause = REFUSED_FORMS[form]
    (tmp_path / "good").write_text(CLEAN)
    (tmp_path / "bad").write_bytes(contents)
    done = run_weir(shared_weir, "produce", stream, "good", "bad", cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert done.stderr.startswith(b"weir: bad ")
    assert cause in done.stderr.decode()
    assert stream not in list_streams(shared_weir)


@pytest.mark.parametrize(
    ("flags", "text", "warning"),
    [
        ([], b' { "a" : 1.50 } \n[1, 2]\n7\n', b""),
        ([], b"[]\n[1]\n", b""),
        (
            [],
            b'{"a":1}\n{"a":\n{"a":3}\n',
            b"1 of 3 records are not JSON, first at standard input line 2",
        ),
        ([], b"[info] 12:00:01,5 up\n[info] 12:00:02,5 down\n", b"2 of 2 records are not JSON"),
        ([], b"2024-01-01 12:00:01,5 INFO up\n2024-01-01 12:00:02,5 INFO a\n", b"2 of 2 records"),
        ([], b"hello, world\n", b"1 of 1 records are not JSON"),
        (["--format", "lines"], b"id,name\n1,\xff\x00\n{\n", b""),
    ],
)
def test_lines_are_stored_byte_for_byte(weir, flags, text, warning):
    done = run_weir(weir, "produce", "lines", *flags, input=text)
    assert warning in done.stderr
    assert bool(done.stderr) == bool(warning)
    assert stored(weir, "lines") == text


def test_a_redirected_file_is_also_checked_first(shared_weir, stream, tmp_path):
    def produce(text):
        (tmp_path / "events").write_text(text)
        with (tmp_path / "events").open() as file:
            return run_weir(shared_weir, "produce", stream, input=None, stdin=file, check=False)

    assert b"nothing was stored" in produce(PRETTY[:-1]).stderr
    assert b"no records" in produce("[ ]\n").stderr
    assert produce(PRETTY).returncode == 0
    assert stored(shared_weir, stream).decode() == CLEAN


def test_a_large_array_streams_through_a_pipe(shared_weir, stream):
    lines = [
        b'{"n":%d,"text":"%s"}' % (number, b"\\\\" * (number % 90)) for number in range(100_000)
    ]
    array = b"[" + b", ".join(lines) + b"]"
    run_weir(shared_weir, "produce", stream, "--compression", "zstd", input=array)
    assert stored(shared_weir, stream).splitlines() == lines


def test_keys_go_where_the_java_client_would_put_them(shared_weir, stream):
    create_stream(shared_weir, stream, 7)
    create_stream(shared_weir, "reference", 7)
    keys = [*range(20), "ann", "b ö"]
    events = "\n".join(json.dumps({"user": key}) for key in keys)
    run_weir(shared_weir, "produce", stream, "--key-field", "user", input=events.encode())
    keyed = "".join(f"{key}:x\n" for key in keys).encode()
    kcat(shared_weir, "-P", "-t", "reference", "-K:", "-X", "partitioner=murmur2", input=keyed)
    ours, theirs = (stored(shared_weir, name, "%k %p\n") for name in (stream, "reference"))
    assert sorted(ours.splitlines()) == sorted(theirs.splitlines())


def test_key_headers_and_partition_are_set(shared_weir, stream):
    create_stream(shared_weir, stream, 3)
    flags = ["--key-text", "k", "--header", "a=1=2", "--header", "b=", "--partition", 2]
    run_weir(shared_weir, "produce", *flags, stream, input=b"{}")
    assert stored(shared_weir, stream, "%p %k %h %s") == b"2 k a=1=2,b= {}"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["a/b"], 1, "not a legal stream name"),
        (["mistakes", "--partition", 1], 1, "has no partition 1"),
        (["mistakes", "missing.json"], 1, "cannot open missing.json"),
        (["mistakes", "."], 1, "Is a directory"),
        (["mistakes", "--key", "user"], 1, "field 'user', which --key names; --key-text"),
        (["mistakes", "--header", "a"], 1, "--header a=VALUE"),
        (["mistakes", "--compression", "rar"], 1, "rar"),
        (["mistakes", "--partition", "-1"], 2, "--partition"),
        ([], 2, "STREAM is required"),
    ],
)
def test_a_mistake_is_named(shared_weir, arguments, status, message):
    done = run_weir(shared_weir, "produce", *arguments, input=b"{}", check=False)
    assert done.returncode == status
    assert message in done.stderr.decode()


def test_a_record_that_the_server_refuses_is_counted(start_weir):
    server = start_weir("--max-decompressed-bytes", "1KiB")
    record = json.dumps("x" * 5000).encode()
    done = run_weir(server, "produce", "big", "--compression", "gzip", input=record, check=False)
    assert done.returncode == 1
    assert b"0 records were acknowledged; 1 more were sent and not acknowledged" in done.stderr


def test_lines_are_sent_as_they_come_and_a_lost_server_is_reported(weir):
    create_stream(weir, "live")
    with spawn_weir(weir, "produce", "live", "--timeout", "3s") as process:
        process.stdin.write(b'{"n":1}\n')
        wait_until(lambda: stored(weir, "live") == b'{"n":1}\n')
        weir.kill()
        _, errors = process.communicate(b'{"n":2}\n{"n":3}\n', timeout=30)
    assert process.returncode == 1
    assert b"1 records were acknowledged; 2 more were sent" in errors


def test_a_log_with_columns_is_sent_as_it_comes(shared_weir, stream):
    create_stream(shared_weir, stream)
    log = b"2024-01-01T12:00:00Z\tINFO\tup\n2024-01-01T12:00:01Z\tINFO\tdown\n"
    with spawn_weir(shared_weir, "produce", stream) as process:
        process.stdin.write(log)
        wait_until(lambda: stored(shared_weir, stream) == log)


def test_an_interrupt_stores_no_half_line(shared_weir, stream):
    create_stream(shared_weir, stream)
    with spawn_weir(shared_weir, "produce", stream) as process:
        process.stdin.write(b'{"n":1}\n{"n"')
        wait_until(lambda: stored(shared_weir, stream))
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 1
        assert b"interrupted at line 2" in process.stderr.read()
    assert stored(shared_weir, stream) == b'{"n":1}\n'


def test_the_server_flag_beats_the_variable_and_a_dead_address_is_named(shared_weir, stream):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = run_weir(shared_weir, "produce", stream, "--server", dead, check=False)
        assert done.returncode == 1
        assert f"cannot reach Weir at {dead}" in done.stderr.decode()
        flag = ["--server", shared_weir.http_address]
        run(WEIR, *flag, "produce", stream, input=b"{}", env={"WEIR_SERVER": dead})
    assert stored(shared_weir, stream) == b"{}\n"
