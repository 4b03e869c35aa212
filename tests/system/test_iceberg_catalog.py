"""The REST catalog's own answers."""

import json
from pathlib import Path

import pytest
from http_client import call, ok, opened
from iceberg_tables import catalog_of, check_table
from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError
from stored import Writer, create, sql

ROOT = "/iceberg/v1"
TABLE = f"{ROOT}/namespaces/public/tables/events"


@pytest.fixture(scope="module")
def server(shared_weir):
    for name in ("shop.orders", "shop.Orders", "shop.a.b", "same", "public.same", "shopping"):
        create(shared_weir, name)
    sql(shared_weir, "CREATE STREAM events (n INT); CREATE SCHEMA unused")
    sql(shared_weir, "CREATE VIEW seen AS SELECT * FROM events")
    return shared_weir


def status_of(server, method, path, body=None, headers=None):
    with opened(server, method, path, body, headers) as response:
        return response.status


def test_names_are_those_of_sql(server):
    catalog = catalog_of(server)
    assert catalog.list_namespaces() == [("public",), ("shop",), ("unused",)]
    assert catalog.list_namespaces("shop") == catalog.list_views("public") == []
    assert {name for _, name in catalog.list_tables("shop")} == {"orders", "Orders", "a.b"}
    public = {name for _, name in catalog.list_tables("public")}
    assert public == {"events", "same", "same$1", "shopping"}
    assert catalog.load_namespace_properties("shop") == {}
    assert catalog.namespace_exists("shop") and not catalog.namespace_exists("SHOP")
    assert catalog.table_exists("shop.Orders") and not catalog.table_exists("shop.ORDERS")

    writer = Writer(server)
    for stream, name in (("shop.a.b", ("shop", "a.b")), ("public.same", ("public", "same$1"))):
        writer.send(stream, {"from": stream})
        assert catalog.load_table(name).scan().to_arrow().to_pylist() == [{"from": stream}]


@pytest.mark.parametrize("size", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("path", "key"),
    [("", "namespaces"), ("/shop/tables", "identifiers"), ("/public/tables", "identifiers")],
)
def test_pages_add_up_to_the_whole_listing(server, path, key, size):
    path = f"{ROOT}/namespaces{path}"
    whole = ok(server, "GET", f"{path}?pageSize={size}")
    assert whole["next-page-token"] is None
    items, token = [], ""
    while token is not None:
        page = ok(server, "GET", f"{path}?pageSize={size}&pageToken={token}")
        assert len(page[key]) <= size
        items += page[key]
        token = page["next-page-token"]
    assert items == whole[key]
    assert len(items) >= 3


@pytest.mark.parametrize("query", ["pageSize=0", "pageSize=-1", "pageSize=x", "pageToken=%21"])
def test_bad_paging_is_refused(server, query):
    status, answer = call(server, "GET", f"{ROOT}/namespaces/shop/tables?{query}")
    assert (status, answer["error"]["type"]) == (400, "BadRequestException")


def test_what_is_not_there_says_why(server):
    catalog = catalog_of(server)
    with pytest.raises(NoSuchNamespaceError, match="no namespace 'nowhere'"):
        catalog.list_tables("nowhere")
    with pytest.raises(NoSuchTableError, match="no stream 'seen' in 'public'"):
        catalog.load_table("public.seen")
    Writer(server).send("shopping", b"\xff no JSON")
    with pytest.raises(NoSuchTableError, match="has no columns"):
        catalog.load_table("public.shopping")


def test_a_stream_that_sql_cannot_read_gives_the_same_reason_and_stops_no_checkpoint(weir):
    create(weir, "odd", weir_dedupe="id")
    writer = Writer(weir)
    writer.send("odd", {"n": 1})
    status, answer = call(weir, "GET", f"{ROOT}/namespaces/public/tables/odd")
    assert status == 400
    assert 'no column "id" to dedupe by' in answer["error"]["message"]
    sql(weir, "CHECKPOINT")
    writer.send("odd", {"n": 2, "id": 1})
    check_table(weir, "odd", 2)


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "/namespaces"),
        ("DELETE", "/namespaces/shop"),
        ("POST", "/namespaces/shop/properties"),
        ("POST", "/namespaces/shop/register"),
        ("POST", "/namespaces/shop/tables"),
        ("POST", "/namespaces/shop/views"),
        ("POST", "/namespaces/public/tables/events"),
        ("DELETE", "/namespaces/public/tables/events"),
        ("POST", "/tables/rename"),
        ("POST", "/transactions/commit"),
    ],
)
def test_writes_are_refused(server, method, path):
    status, answer = call(server, method, ROOT + path, {})
    assert status == answer["error"]["code"] == 405
    assert "read-only" in answer["error"]["message"]


def test_every_declared_endpoint_answers(server):
    endpoints = ok(server, "GET", f"{ROOT}/config")["endpoints"]
    assert len(endpoints) == 8
    for method, path in map(str.split, endpoints):
        path = path.replace("/{prefix}", "").format(namespace="public", table="events")
        status = status_of(server, method, f"/iceberg{path}", {} if method == "POST" else None)
        assert status == (200 if method == "GET" else 204), path


def test_the_metadata_is_that_of_its_file_and_has_a_tag(server):
    with opened(server, "GET", TABLE) as response:
        tag, answer = response.headers["ETag"], json.load(response)
    stored = Path(answer["metadata-location"].removeprefix("file://"))
    assert json.loads(stored.read_text()) == answer["metadata"]
    assert status_of(server, "GET", TABLE, headers={"If-None-Match": tag}) == 304
    sql(server, "INSERT INTO events VALUES (1)")
    assert status_of(server, "GET", TABLE, headers={"If-None-Match": tag}) == 200
