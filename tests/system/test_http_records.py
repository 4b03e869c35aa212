"""Appending and reading records over HTTP, with Kafka clients and SQL as the references."""

import base64
import io
import json
import struct
import uuid
from concurrent.futures import ThreadPoolExecutor

import fastavro
import pytest
from confluent_kafka import Producer
from helpers import create_stream, delete_stream, kcat, list_streams, run_weir
from http_client import call, ok, opened, sql


@pytest.fixture
def name():
    return f"s{uuid.uuid4().hex}"


def path_of(name, query=""):
    return f"/v1/streams/{name}/records?{query}"


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def numbered(numbers):
    return lines({"n": number} for number in numbers)


def consumed(server, name, form="%s"):
    return kcat(server, "-Ceq", "-t", name, "-f", form + "\n").decode().splitlines()


def numbers_in(server, name, query):
    return [one["value"]["n"] for one in ok(server, "GET", path_of(name, query))["records"]]


def next_event(response):
    """The fields of the next event that has data."""
    fields = {}
    for line in iter(response.readline, b""):
        if line == b"\n" and "data" in fields:
            return fields
        field, _, value = line.decode().rstrip("\n").partition(": ")
        fields[field] = json.loads(value) if field == "data" else value
    return None


FIRST, SECOND = '{"id": 9007199254740993, "s": "]}\\"\\\\"}', '{"price":1.10,"in":[{}]}'


@pytest.mark.parametrize(
    "body",
    [
        f"{FIRST}\n{SECOND}",
        f"\ufeff{FIRST}\r\n\r\n{SECOND}\r\n",
        f"{FIRST}{SECOND}",
        f" [\n {FIRST} ,\n {SECOND}\n]\n",
    ],
    ids=["lines", "as Windows saves them", "as curl -d sends them", "an array"],
)
def test_values_are_stored_byte_for_byte(shared_weir, name, body):
    placed = {"partition": 0, "first_offset": 0, "last_offset": 1, "count": 2}
    answer = ok(shared_weir, "POST", path_of(name, "wait=true"), body)
    assert answer == {"count": 2, "partitions": [placed], "triggers": []}
    assert consumed(shared_weir, name) == [FIRST, SECOND]


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ('{"a":1}\n\n{"a":}\n{"a":3}', 3),
        ('{"a":1}\n{"a":2\n{"a":3}', 2),
        ('{"a":1}\n{"a":"open\n{"a":3}', 2),
        ('{"a":1}\n{"a":"\\', 2),
        (b'{"a":1}\n{"a":"\xff"}', 2),
        ('{"a":1}\nplain text', 2),
        ('[{"a":1}\n{"a":2}]', 2),
        ('[{"a":1},\n]', 2),
        ('[{"a":1},\n{"a":2}', 2),
        ('[{"a":1}]\n[{"a":2}]', 2),
        ('{"a":' * 100_000, 1),
        ('{"a":1}\n' * 5000 + "{", 5001),
    ],
    ids=range(12),
)
def test_a_bad_record_is_named_and_nothing_is_made(shared_weir, name, body, line):
    status, answer = call(shared_weir, "POST", path_of(name), body)
    assert (status, answer["line"]) == (400, line)
    assert answer["error"].startswith(f"line {line}")
    assert ok(shared_weir, "GET", f"/v1/streams?prefix={name}") == {"streams": []}


@pytest.mark.parametrize("form", ["json", "json_schema", "avro", "protobuf"])
def test_a_declared_stream_takes_what_fits_and_gives_it_back(shared_weir, name, form):
    columns = "id BIGINT NOT NULL, note TEXT, tags INT[]"
    sql(shared_weir, f"CREATE STREAM {name} ({columns}) WITH (format = '{form}', key = 'id')")
    good = {"id": 2**63 - 1, "note": 'é"\n', "tags": [1, 2]}
    status, answer = call(shared_weir, "POST", path_of(name), lines([good, {**good, "note": []}]))
    assert (status, answer["line"]) == (400, 2)
    assert "note" in answer["error"]
    assert call(shared_weir, "POST", path_of(name, "key=note"), [good])[0] == 400
    ok(shared_weir, "POST", path_of(name, "key=id"), [good])
    assert sql(shared_weir, f"SELECT * FROM {name}") == [list(good.values())]
    (read,) = ok(shared_weir, "GET", path_of(name))["records"]
    assert (read["key"], read["value"]) == (str(good["id"]), good)


def test_keys_are_placed_as_javas_partitioner_places_them(shared_weir, name):
    for stream in (name, name + "k"):
        create_stream(shared_weir, stream, 5)
    keys = [*range(20), *(f"é{number}" for number in range(20))]
    assert ok(shared_weir, "POST", path_of(name, "key=k"), [{"k": k} for k in keys])["count"] == 40
    typed = "".join(f"{key}:x\n" for key in keys).encode()
    kcat(shared_weir, "-P", "-t", name + "k", "-K:", "-Xpartitioner=murmur2_random", input=typed)
    placed = [sorted(consumed(shared_weir, stream, "%k %p")) for stream in (name, name + "k")]
    assert placed[0] == placed[1]
    status, answer = call(shared_weir, "POST", path_of(name, "key=k"), lines([{"k": 1}, {"j": 1}]))
    assert (status, answer["line"]) == (400, 2)
    assert "'k' is missing" in answer["error"]


def test_a_key_is_found_at_the_top_of_any_spelling(shared_weir, name):
    body = (
        '{"in": {"k": 0}, "s": "\\"k\\":1" , "\\u006b" : 1.50 }\n{"k":"a\\"\\u00e9"}\n{"k":[true]}'
    )
    ok(shared_weir, "POST", path_of(name, "key=k"), body)
    assert consumed(shared_weir, name, "%k") == ["1.50", 'a"é', "[true]"]
    for bad in ('{"k":null}', '{"k"}', '{"k":}', '{"k":1', '{"a":1{"k":1}}', '{"k":"}', "{}", "7"):
        assert call(shared_weir, "POST", path_of(name, "key=k"), bad)[0] == 400


def test_a_large_request_is_atomic_and_read_back_at_once(shared_weir, name):
    create_stream(shared_weir, name, 3)
    body = lines({"n": number, "pad": "x" * 1000} for number in range(12_000))
    assert call(shared_weir, "POST", path_of(name, "key=n"), body + "{")[0] == 400
    assert numbers_in(shared_weir, name, "") == []
    assert ok(shared_weir, "POST", path_of(name, "key=n"), body)["count"] == 12_000
    assert sorted(numbers_in(shared_weir, name, "limit=99999")) == list(range(12_000))
    assert len(numbers_in(shared_weir, name, "from=-2")) == 6
    huge = lines([{"n": 1}, {"pad": "x" * (9 << 20)}])
    status, answer = call(shared_weir, "POST", path_of(name), huge)
    assert (status, answer["line"]) == (413, 2)


def test_if_match_lets_one_writer_win(shared_weir, name):
    def append(tag, query="", stream=name):
        return call(
            shared_weir, "POST", path_of(stream, query), numbered([1, 2]), {"If-Match": tag}
        )[0]

    assert append('"1"') == 412
    assert name not in list_streams(shared_weir)
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(append, ['"0"'] * 6)) == [200] + [412] * 5
    with opened(shared_weir, "POST", path_of(name), "{}", {"If-Match": '"2"'}) as response:
        assert response.headers["ETag"] == '"3"'
    assert [append(tag) for tag in ("*", '"', '"-1"', 'W/"3"')] == [400] * 4
    create_stream(shared_weir, name + "p", 2)
    assert [append('"0"', query, name + "p") for query in ("", "partition=2", "partition=1")] == [
        400,
        400,
        200,
    ]
    assert consumed(shared_weir, name + "p", "%p %o") == ["1 0", "1 1"]


def test_a_stream_is_made_on_first_use_only_if_the_server_allows(start_weir, shared_weir):
    assert call(shared_weir, "POST", path_of("a%20b"), "{}")[0] == 400
    assert call(shared_weir, "GET", path_of("absent"))[0] == 404
    server = start_weir("--create-on-first-use=false")
    assert call(server, "POST", path_of("events"), "{}")[0] == 404
    sql(server, "CREATE STREAM events (a INT) WITH (partitions = 2, retention = '1 day')")
    listed = {"name": "events", "partitions": 2, "configs": {"retention.ms": "86400000"}}
    assert ok(server, "GET", "/v1/streams") == {"streams": [{**listed, "value_schema": 1}]}


def test_pages_give_each_record_once_and_in_order(shared_weir, name):
    create_stream(shared_weir, name, 3)
    seen, cursor = [], None
    for first in (0, 100):
        ok(shared_weir, "POST", path_of(name, "key=n"), numbered(range(first, first + 100)))
        page = {"more": True}
        while page["more"]:
            query = f"limit=7&cursor={cursor}" if cursor else "limit=7"
            page = ok(shared_weir, "GET", path_of(name, query))
            assert len(page["records"]) == 7 or not page["more"]
            cursor = page["cursor"]
            seen += page["records"]
    in_order = sorted(seen, key=lambda one: one["partition"])
    spelled = [
        f"{one['partition']} {one['offset']} {one['timestamp']} {one['key']}" for one in in_order
    ]
    assert spelled == sorted(consumed(shared_weir, name, "%p %o %T %k"), key=lambda line: line[0])
    delete_stream(shared_weir, name)
    create_stream(shared_weir, name, 3)
    for query in (f"cursor={cursor}", "cursor=x", "limit=x", "from=soon", "form=1", "partition=3"):
        assert call(shared_weir, "GET", path_of(name, query))[0] == 400


def test_a_range_is_given_by_offset_count_or_time(shared_weir, name):
    producer = Producer({"bootstrap.servers": shared_weir.kafka, "compression.type": "zstd"})
    for number in range(10):
        producer.produce(name, json.dumps({"n": number}), timestamp=86_400_000 * (number + 1))
    assert producer.flush(30) == 0
    for query, expected in {
        "from=3&to=5": [3, 4],
        "from=-2": [8, 9],
        "from=end": [],
        "from=-1h": [],
        "from=1970-01-09": [7, 8, 9],
        "to=1970-01-04T01:00:00%2B01:00&partition=0": [0, 1],
    }.items():
        assert numbers_in(shared_weir, name, query) == expected

    cursor = ok(shared_weir, "GET", path_of(name, "limit=2"))["cursor"]
    run_weir(shared_weir, "stream", "trim", name, "--before", 6)
    assert call(shared_weir, "GET", path_of(name, f"cursor={cursor}"))[0] == 410
    assert numbers_in(shared_weir, name, "from=0") == [6, 7, 8, 9]


def test_any_record_can_be_shown(shared_weir, name):
    schema = {"type": "record", "name": "R", "fields": [{"name": "n", "type": "long"}]}
    body = {"schema": json.dumps(schema)}
    frame = struct.pack(">bi", 0, ok(shared_weir, "POST", f"/subjects/{name}/versions", body)["id"])
    payload = io.BytesIO()
    fastavro.schemaless_writer(payload, schema, {"n": -(2**63)})
    framed = frame + payload.getvalue()
    producer = Producer({"bootstrap.servers": shared_weir.kafka})
    producer.produce(name, framed, framed, headers=[("h", b"\xff"), ("h", None), ("é", "\x01")])
    for value in (b'{\r\n"a": 1}', b"some text", b"\xff\xfe", None, framed[:-1]):
        producer.produce(name, value, b"7")
    assert producer.flush(30) == 0

    decoded, *others, broken = ok(shared_weir, "GET", path_of(name))["records"]
    assert decoded["key"] == decoded["value"] == {"n": -(2**63)}
    assert decoded["headers"] == [
        {"key": "h", "value_base64": "/w=="},
        {"key": "h", "value": None},
        {"key": "é", "value": "\x01"},
    ]
    assert [one.get("value", one.get("value_base64")) for one in others] == [
        {"a": 1},
        "some text",
        "//4=",
        None,
    ]
    assert (broken["key"], base64.b64decode(broken["value_base64"])) == ("7", framed[:-1])
    assert broken["error"]


def test_only_committed_records_are_read(shared_weir, name):
    producer = Producer({"bootstrap.servers": shared_weir.kafka, "transactional.id": name})
    producer.init_transactions(30)
    for number, end in enumerate([producer.commit_transaction, producer.abort_transaction, None]):
        producer.begin_transaction()
        producer.produce(name, json.dumps({"n": number}))
        assert producer.flush(30) == 0
        if end:
            end(30)
    ok(shared_weir, "POST", path_of(name), numbered([3]))
    assert numbers_in(shared_weir, name, "") == numbers_in(shared_weir, name, "from=-1") == [0]
    with opened(shared_weir, "GET", path_of(name, "follow=true")) as events:
        assert next_event(events)["data"]["value"] == {"n": 0}
        producer.commit_transaction(30)
        assert [next_event(events)["data"]["value"]["n"] for _ in range(2)] == [2, 3]


def test_following_resumes_with_no_gap_and_no_repeat(weir):
    create_stream(weir, "events", 2)
    ok(weir, "POST", path_of("events"), numbered([-1]))
    path, headers = path_of("events", "from=end"), {"Accept": "text/event-stream"}
    with opened(weir, "GET", path, headers=headers) as response:
        assert response.headers["Content-Type"] == "text/event-stream"
        ok(
            weir,
            "POST",
            path_of("events", "key=n"),
            json.dumps([{"n": n} for n in range(10)], indent=1),
        )
        events = [next_event(response) for _ in range(4)]
        weir.restart()
    with opened(
        weir, "GET", path, headers={**headers, "Last-Event-ID": events[-1]["id"]}
    ) as response:
        events += [next_event(response) for _ in range(6)]
        assert sorted(event["data"]["value"]["n"] for event in events) == list(range(10))
        delete_stream(weir, "events")
        assert next_event(response)["event"] == "error"
        assert next_event(response) is None
