"""What all HTTP routes share: origins, limits, framing, and their description."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import openapi_spec_validator
import pytest
from http_client import call, ok, opened, sql


@pytest.fixture(scope="module")
def described(shared_weir):
    return ok(shared_weir, "GET", "/v1/openapi.json")


def connect(server):
    host, port = server.http_address.split(":")
    return socket.create_connection((host, port), timeout=30)


def test_every_route_is_described_and_answers_as_described(weir, described):
    openapi_spec_validator.validate(described)
    sql(weir, "CREATE STREAM events (a INT)")
    schema = {"schema": '"int"'}
    guid = ok(weir, "POST", "/subjects/s/versions", schema)["guid"]
    ok(weir, "POST", "/subjects/s/versions", {"schema": '"long"'})
    values = {
        "subject": "s",
        "version": 1,
        "id": 1,
        "guid": guid,
        "name": "events",
        "namespace": "n",
    }
    bodies = {
        "Proposal": schema,
        "ConfigUpdate": {"compatibility": "NONE"},
        "Mode": {"mode": "READWRITE"},
        "Documents": [{"a": 1}],
        "Statement": {"sql": "SELECT * FROM events"},
    }

    def checked(value, body):
        (content,) = body["content"].values()
        jsonschema.validate(value, {**content["schema"], "components": described["components"]})

    # Writes come first, so that reads find something, and the widest deletes come last.
    for method in ("put", "post", "get", "delete"):
        for path, operations in reversed(described["paths"].items()):
            # The Iceberg catalog's own tests cover its routes.
            if not (operation := operations.get(method)) or "Iceberg" in operation["tags"]:
                continue
            # Their answers are not JSON documents. Other test files read them.
            if operation["tags"] == ["Backup"] or path.endswith("/changes"):
                continue
            body = None
            if sent := operation.get("requestBody"):
                checked(body := bodies[sent["description"]], sent)
            status, answer = call(weir, method.upper(), path.format(**values), body)
            assert status == (200 if "200" in operation["responses"] else 404), (path, answer)
            checked(answer, operation["responses"]["200" if status == 200 else "default"])


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://page.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "rebound.example"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "127.0.0.1.example"},
        {"Host": "localhost.example"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
    ids=str,
)
def test_a_page_from_another_origin_can_use_no_route(shared_weir, described, headers):
    for path, operations in described["paths"].items():
        for method in [*operations, "options"]:
            assert call(shared_weir, method.upper(), path, headers=headers)[0] == 403


def test_the_servers_own_names_and_pages_are_let_in(start_weir):
    server = start_weir("--advertise", "weir.example", "--insecure")
    for host in (server.http_address, "LocalHost:1", "[::1]:8081", "weir.example:8081"):
        ok(server, "GET", "/subjects", headers={"Host": host, "Origin": f"http://{host}"})
    ok(
        server,
        "GET",
        "/subjects",
        headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    )
    status, answer = call(server, "GET", "/subjects", headers={"Host": "rebound.example"})
    assert status == 403
    assert "--advertise" in answer["error"]


def test_a_body_may_be_chunked_or_announced(shared_weir):
    chunks = (b'{"n":%d}\n' % number * 100 for number in range(500))
    assert ok(shared_weir, "POST", "/v1/streams/chunked/records", chunks)["count"] == 50_000
    with connect(shared_weir) as client, client.makefile("rb") as answers:
        client.sendall(
            b"POST /v1/streams/chunked/records HTTP/1.1\r\n"
            b"Content-Length: 2\r\nExpect: 100-continue\r\nConnection: close\r\n\r\n"
        )
        assert answers.readline() == b"HTTP/1.1 100 Continue\r\n"
        client.sendall(b"{}")
        assert b'{"count":1,' in answers.read()
    zipped = {"Content-Encoding": "gzip"}
    assert call(shared_weir, "POST", "/v1/streams/chunked/records", "{}", zipped)[0] == 415


def test_a_body_that_stops_early_stores_nothing(shared_weir):
    with connect(shared_weir) as client:
        client.sendall(b"POST /v1/streams/cut/records HTTP/1.1\r\nContent-Length: 9\r\n\r\n{}\n")
        client.shutdown(socket.SHUT_WR)
        assert client.recv(1) == b""
    assert call(shared_weir, "GET", "/v1/streams/cut/records")[0] == 404


def test_an_old_client_gets_a_long_response_without_chunks(shared_weir):
    body = json.dumps({"sql": "SELECT * FROM range(300000)"})
    with connect(shared_weir) as client, client.makefile("rb") as answers:
        client.sendall(
            f"POST /v1/sql HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        assert len(json.loads(answers.read().partition(b"\r\n\r\n")[2])["rows"]) == 300_000


def test_bodies_keep_to_the_request_limit_and_wait_for_memory(start_weir):
    server = start_weir("--memory", "256MiB", "--max-request-bytes", "24MiB")
    line, path = b'{"pad":"%s"}\n' % (b"x" * 65_525), "/v1/streams/large/records"
    for body in (line * 385, iter([line] * 385)):
        status, answer = call(server, "POST", path, body)
        assert status == 413
        assert "--max-request-bytes" in answer["error"]
    # Bodies may take a quarter of the memory, so two fit at a time.
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda body: ok(server, "POST", path, body), [line * 384] * 4)
        assert [answer["count"] for answer in answers] == [384] * 4


def test_stopping_ends_the_requests_under_way(weir):
    ok(weir, "POST", "/v1/streams/events/records", "{}")
    endless = {"sql": "SELECT * FROM range(9999999999999)"}
    with (
        opened(weir, "GET", "/v1/streams/events/records?follow=true") as events,
        opened(weir, "POST", "/v1/sql", endless),
    ):
        weir.stop()
        assert len(re.findall(b"data: ", events.read())) == 1
