"""The schema registry's REST API, through Confluent's Python client and plain HTTP."""

import base64
import hashlib
import itertools
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from helpers import wait_until
from http_client import call, ok, opened, sql


def record(name="Row", /, **fields):
    """An Avro record. A field is its type, or its type and its default."""
    listed = [
        {"name": key, "type": kind[0], "default": kind[1]}
        if isinstance(kind, tuple)
        else {"name": key, "type": kind}
        for key, kind in fields.items()
    ]
    return json.dumps({"type": "record", "name": name, "fields": listed})


def client(server):
    """A new one, since each caches what it has seen."""
    return SchemaRegistryClient({"url": server.http})


def register(server, subject, text, **members):
    return ok(server, "POST", f"/subjects/{subject}/versions", {"schema": text, **members})["id"]


def failure(server, method, path, body=None):
    """Confluent's code, which starts with the status."""
    status, answer = call(server, method, path, body)
    assert str(answer["error_code"]).startswith(str(status))
    assert answer["message"]
    return answer["error_code"]


def refusal(server, subject, text, **members):
    return failure(server, "POST", f"/subjects/{subject}/versions", {"schema": text, **members})


@pytest.fixture
def subject():
    """A new name, which also suits a record."""
    return f"s{uuid.uuid4().hex}"


def test_a_schema_is_found_by_id_guid_version_and_text(shared_weir, subject):
    first, second = record(subject, a="int"), record(subject, a="int", b=("string", ""))
    ids = [client(shared_weir).register_schema(subject, Schema(text)) for text in (first, second)]
    assert ids[1] == ids[0] + 1
    registry = client(shared_weir)
    assert json.loads(registry.get_schema(ids[0]).schema_str) == json.loads(first)
    assert registry.get_versions(subject) == [1, 2]
    assert registry.get_version(subject, 1).schema_id == ids[0]
    assert subject in registry.get_subjects()
    assert sorted(registry.get_schema_types()) == ["AVRO", "JSON", "PROTOBUF"]

    latest = registry.get_latest_version(subject)
    assert (latest.subject, latest.version, latest.schema_id) == (subject, 2, ids[1])
    assert latest.guid == str(uuid.UUID(hashlib.md5(latest.schema.schema_str.encode()).hexdigest()))
    assert client(shared_weir).get_schema_by_guid(latest.guid) == latest.schema
    assert ok(shared_weir, "GET", f"/subjects/{subject}/versions/-1")["version"] == 2
    assert ok(shared_weir, "GET", f"/subjects/{subject}/versions/1/schema") == json.loads(first)
    assert ok(shared_weir, "GET", f"/schemas/ids/{ids[1]}/schema") == json.loads(second)

    respaced = Schema(json.dumps(json.loads(first), indent=2))
    assert client(shared_weir).lookup_schema(subject, respaced).version == 1
    assert client(shared_weir).register_schema(subject, respaced) == ids[0]
    assert register(shared_weir, f"{subject}-too", first) == ids[0]
    assert registry.get_subjects_by_schema_id(ids[0]) == [subject, f"{subject}-too"]
    places = [(place.subject, place.version) for place in registry.get_schema_versions(ids[1])]
    assert places == [(subject, 2)]


def test_listings_take_a_prefix_and_pages(shared_weir, subject):
    for name, width in itertools.product("abc", ("int", "long")):
        register(shared_weir, subject + name, record(a=width))
    listed = client(shared_weir).get_subjects(subject_prefix=subject, offset=1, limit=1)
    assert listed == [subject + "b"]

    def schemas(query):
        found = ok(shared_weir, "GET", f"/schemas?subjectPrefix={subject}&{query}")
        return [(one["subject"][-1], one["version"]) for one in found]

    assert schemas("latestOnly=true") == [("a", 2), ("b", 2), ("c", 2)]
    assert schemas("offset=1&limit=2") == [("a", 2), ("b", 1)]


def test_any_name_can_be_a_subject(shared_weir, subject):
    name = f'{subject}/a b+c%2F?é"\\.proto'
    client(shared_weir).register_schema(name, Schema('"string"'))
    assert client(shared_weir).get_latest_version(name).subject == name
    assert client(shared_weir).get_subjects(subject_prefix=name) == [name]


def test_failures_have_confluents_codes(shared_weir, subject):
    versions = f"/subjects/{subject}/versions"
    assert failure(shared_weir, "GET", versions) == 40401
    assert failure(shared_weir, "GET", f"{versions}/latest") == 40401
    assert failure(shared_weir, "POST", f"/subjects/{subject}", {"schema": '"int"'}) == 40401
    register(shared_weir, subject, '"string"')
    assert failure(shared_weir, "GET", f"{versions}/2") == 40402
    assert failure(shared_weir, "POST", f"/subjects/{subject}", {"schema": '"int"'}) == 40403
    assert failure(shared_weir, "GET", "/schemas/ids/99999999") == 40403
    assert failure(shared_weir, "GET", f"/schemas/guids/{uuid.uuid4()}") == 40403
    assert failure(shared_weir, "GET", f"/config/{subject}") == 40408
    assert failure(shared_weir, "GET", f"/mode/{subject}") == 40409
    assert failure(shared_weir, "GET", "/associations/resources/-/topic") == 404
    assert failure(shared_weir, "PATCH", versions) == 405
    for version in ("0", "-2", "first", "99999999999"):
        assert failure(shared_weir, "GET", f"{versions}/{version}") == 42202
    assert failure(shared_weir, "PUT", "/config", {"compatibility": "SIDEWAYS"}) == 42203
    assert failure(shared_weir, "PUT", "/mode", {"mode": "SIDEWAYS"}) == 42204
    for text in ("", "{", '{"type": "nothing"}', "[" * 100_000):
        assert refusal(shared_weir, subject, text) == 42201
    assert refusal(shared_weir, subject, '"string"', schemaType="XML") == 42201
    assert refusal(shared_weir, subject, " " * (1 << 20) + '"string"') == 42209
    for body in ("", "[]", '{"schema":', '{"schema": "\\"int\\""} 1', "[" * 100_000, b'{"\xff":1}'):
        assert failure(shared_weir, "POST", versions, body) == 400
    for name in ("a%00b", "%FF", "x" * 1025):
        assert refusal(shared_weir, name, '"string"') == 42208


def test_what_is_unsupported_is_refused(shared_weir, subject):
    assert refusal(shared_weir, ":.staging:orders", '"int"') == 42208
    assert refusal(shared_weir, subject, '"int"', ruleSet={"domainRules": [{"name": "r"}]}) == 42210
    assert refusal(shared_weir, subject, '"int"', metadata={"properties": {"a": "b"}}) == 42201
    assert failure(shared_weir, "PUT", f"/config/{subject}", {"alias": "other"}) == 422
    assert failure(shared_weir, "GET", f"/subjects/{subject}/versions") == 40401
    register(shared_weir, subject, '"int"', ruleSet=None, metadata={}, references=[], id=-1)


def test_the_content_type_is_one_that_the_client_accepts(shared_weir):
    own = "application/vnd.schemaregistry.v1+json"
    for accepted, sent in [
        ("*/*", own),
        ("application/json",) * 2,
        (f"application/json, {own}", own),
    ]:
        with opened(shared_weir, "GET", "/subjects", headers={"Accept": accepted}) as response:
            assert response.headers["Content-Type"] == sent


# Each history has two versions, and names the ones that the third can read and be read by.
HISTORIES = [
    ([{"a": "int"}, {"a": "int", "b": ("int", 0)}], {"a": "int", "c": ("int", 0)}, {1, 2}, {1, 2}),
    ([{"a": "int"}, {"a": "int", "b": ("int", 0)}], {"a": "int", "b": "int"}, {2}, {1, 2}),
    ([{"a": "int"}, {"a": ("int", 0)}], {"b": ("int", 0)}, {1, 2}, {2}),
    ([{"a": "int"}, {"a": ("int", 0)}], {"a": "long"}, {1, 2}, set()),
    ([{"a": "int"}, {"a": ("int", 0)}], {"a": "int", "b": "int"}, set(), {1, 2}),
    ([{"a": "int"}, {"a": ("int", 0)}], {"a": "string"}, set(), set()),
]
LEVELS = ["NONE"] + [
    way + reach for way in ("BACKWARD", "FORWARD", "FULL") for reach in ("", "_TRANSITIVE")
]


@pytest.mark.parametrize("level", LEVELS)
def test_each_level_admits_just_what_it_should(shared_weir, subject, level):
    registry = client(shared_weir)
    for index, (earlier, fields, reads, is_read_by) in enumerate(HISTORIES):
        name = f"{subject}-{index}"
        registry.set_compatibility(name, level)
        assert registry.get_compatibility(name) == level
        for version in earlier:
            register(shared_weir, name, record(**version))
        passed = {"NONE": {1, 2}, "BACKWARD": reads, "FORWARD": is_read_by}.get(
            level.removesuffix("_TRANSITIVE"), reads & is_read_by
        )
        admits = passed >= ({1, 2} if level.endswith("TRANSITIVE") else {2})
        schema = Schema(record(**fields))
        assert registry.test_compatibility(name, schema) == (2 in passed)
        assert registry.test_compatibility(name, schema, 1) == (1 in passed)
        assert registry.test_compatibility_all_versions(name, schema) == admits
        status, _ = call(shared_weir, "POST", f"/subjects/{name}/versions", schema.to_dict())
        assert status == (200 if admits else 409)


@pytest.mark.parametrize(
    ("kind", "template", "old", "new"),
    [
        ("AVRO", record(amount="%s"), "string", "int"),
        ("PROTOBUF", 'syntax = "proto3"; message Row { %s amount = 1; }', "string", "double"),
        ("JSON", '{"type":"object","properties":{"amount":{"type":"%s"}}}', "string", "number"),
    ],
)
def test_an_incompatible_schema_is_refused_with_its_field(
    shared_weir, subject, kind, template, old, new
):
    register(shared_weir, subject, template % old, schemaType=kind)
    changed = Schema(template % new, kind)
    with pytest.raises(SchemaRegistryError, match=r"BACKWARD.*version 1.*amount") as refused:
        client(shared_weir).register_schema(subject, changed)
    assert (refused.value.http_status_code, refused.value.error_code) == (409, 409)
    path = f"/compatibility/subjects/{subject}/versions/latest?verbose=true"
    verdict = ok(shared_weir, "POST", path, changed.to_dict())
    assert not verdict["is_compatible"]
    assert "amount" in verdict["messages"][0]


def test_the_same_text_of_another_type_is_another_schema(shared_weir, subject):
    text = '{"type":"array","items":{"type":"boolean","note":"both"}}'
    as_avro = register(shared_weir, subject, text)
    assert refusal(shared_weir, subject, text, schemaType="JSON") == 409
    ok(shared_weir, "PUT", f"/config/{subject}", {"compatibility": "NONE"})
    as_json = register(shared_weir, subject, text, schemaType="JSON")
    for schema_id, kind in [(as_avro, "AVRO"), (as_json, "JSON")]:
        guid = ok(shared_weir, "GET", f"/schemas/ids/{schema_id}")["guid"]
        assert ok(shared_weir, "GET", f"/schemas/guids/{guid}")["schemaType"] == kind


def test_normalizing_finds_a_schema_in_another_order(shared_weir, subject):
    one = {"schema": '{"type":"string","maxLength":3,"minLength":1}', "schemaType": "JSON"}
    other = {"schema": '{"minLength":1,"type":"string","maxLength":3}', "schemaType": "JSON"}
    known = ok(shared_weir, "POST", f"/subjects/{subject}/versions", one)["id"]
    assert failure(shared_weir, "POST", f"/subjects/{subject}", other) == 40403
    assert ok(shared_weir, "POST", f"/subjects/{subject}?normalize=true", other)["id"] == known
    ok(shared_weir, "PUT", f"/config/{subject}", {"normalize": True})
    assert ok(shared_weir, "POST", f"/subjects/{subject}/versions", other)["id"] == known


def test_protobuf_is_served_as_text_or_as_a_descriptor(shared_weir, subject):
    text = f'syntax = "proto3"; message {subject} {{ int64 id = 7; }}'
    schema_id = register(shared_weir, subject, text, schemaType="PROTOBUF")
    assert "int64 id = 7;" in client(shared_weir).get_schema(schema_id).schema_str
    serialized = client(shared_weir).get_schema(schema_id, fmt="serialized").schema_str
    file = FileDescriptorProto.FromString(base64.b64decode(serialized))
    assert file.message_type[0].field[0].number == 7
    assert register(shared_weir, subject, serialized, schemaType="PROTOBUF") == schema_id


def test_deleting_is_soft_and_then_permanent(shared_weir, subject):
    registry, path = client(shared_weir), f"/subjects/{subject}"
    texts = [record(subject, a=kind) for kind in ("int", "long", "double")]
    ids = [register(shared_weir, subject, text) for text in texts]
    assert failure(shared_weir, "DELETE", f"{path}/versions/3?permanent=true") == 40407
    assert failure(shared_weir, "DELETE", f"{path}?permanent=true") == 40405
    assert ok(shared_weir, "DELETE", f"{path}/versions/latest") == 3
    assert failure(shared_weir, "DELETE", f"{path}/versions/3") == 40406
    assert failure(shared_weir, "GET", f"{path}/versions/3") == 40402
    assert failure(shared_weir, "POST", path, {"schema": texts[2]}) == 40403
    assert ok(shared_weir, "POST", f"{path}?deleted=true", {"schema": texts[2]})["version"] == 3
    assert registry.get_version(subject, 3, deleted=True).schema_id == ids[2]
    assert registry.get_versions(subject) == [1, 2]
    assert registry.get_versions(subject, deleted=True) == [1, 2, 3]
    assert registry.get_versions(subject, deleted_only=True) == [3]
    assert ok(shared_weir, "GET", f"/schemas/ids/{ids[2]}")

    # A float cannot read a double, but a deleted version is not asked.
    register(shared_weir, subject, record(subject, a="float"))
    assert registry.delete_subject(subject) == [1, 2, 4]
    assert failure(shared_weir, "DELETE", path) == 40404
    assert subject not in registry.get_subjects()
    assert subject in registry.get_subjects(deleted=True)
    assert register(shared_weir, subject, texts[0]) == ids[0]
    assert registry.get_versions(subject, deleted=True) == [2, 3, 4, 5]

    registry.set_compatibility(subject, "FULL")
    registry.delete_subject(subject)
    assert registry.delete_subject(subject, permanent=True) == [2, 3, 4, 5]
    assert subject not in registry.get_subjects(deleted=True)
    assert failure(shared_weir, "GET", f"/schemas/ids/{ids[2]}") == 40403
    assert failure(shared_weir, "GET", f"/config/{subject}") == 40408
    assert register(shared_weir, subject, record(subject, z="int")) > ids[2] + 1
    assert registry.get_versions(subject) == [1]


def test_a_referenced_version_stays_while_it_is_needed(shared_weir, subject):
    part, whole = f"{subject}-part", f"{subject}-whole"
    schema = Schema(record("Whole", part="Part"), references=[SchemaReference("Part", part, 1)])
    assert failure(shared_weir, "POST", f"/subjects/{whole}/versions", schema.to_dict()) == 42201
    register(shared_weir, part, record("Part", a="int"))
    assert refusal(shared_weir, whole, schema.schema_str) == 42201
    whole_id = client(shared_weir).register_schema(whole, schema)
    assert client(shared_weir).get_schema(whole_id).references == schema.references
    assert client(shared_weir).get_referenced_by(part, 1) == [whole_id]
    latest = [{"name": "Part", "subject": part, "version": -1}]
    assert register(shared_weir, whole, schema.schema_str, references=latest) == whole_id
    written_out = record("Whole", part=json.loads(record("Part", a="int")))
    assert ok(shared_weir, "POST", f"/subjects/{whole}", {"schema": written_out})["id"] == whole_id

    assert failure(shared_weir, "DELETE", f"/subjects/{part}") == 42206
    assert failure(shared_weir, "DELETE", f"/subjects/{part}/versions/1") == 42206
    ok(shared_weir, "DELETE", f"/subjects/{whole}")
    ok(shared_weir, "DELETE", f"/subjects/{part}")
    assert failure(shared_weir, "DELETE", f"/subjects/{part}?permanent=true") == 42206
    for name in (whole, part):
        ok(shared_weir, "DELETE", f"/subjects/{name}?permanent=true")

    # The same words now mean another schema, which must not take over the old one's id.
    register(shared_weir, part, record("Part", b="string"))
    assert client(shared_weir).register_schema(whole, schema) > whole_id


def test_a_chain_of_references_is_bounded(shared_weir, subject):
    def link(depth):
        references = [{"name": f"R{depth - 1}", "subject": f"{subject}{depth - 1}", "version": 1}]
        return f"{subject}{depth}", record(f"R{depth}", inner=f"R{depth - 1}"), references

    register(shared_weir, f"{subject}0", record("R0", a="int"))
    for name, text, references in map(link, range(1, 33)):
        register(shared_weir, name, text, references=references)
    name, text, references = link(33)
    body = {"schema": text, "references": references}
    assert "over 32" in call(shared_weir, "POST", f"/subjects/{name}/versions", body)[1]["message"]


def test_a_subject_inherits_the_registrys_level_and_mode(weir):
    registry = client(weir)
    assert (registry.get_compatibility(), registry.get_global_mode()) == ("BACKWARD", "READWRITE")
    assert registry.set_compatibility(level="none") == {"compatibility": "NONE"}
    assert ok(weir, "GET", "/config/a?defaultToGlobal=true") == {"compatibilityLevel": "NONE"}
    known = register(weir, "a", '"int"')
    register(weir, "a", '"string"')
    assert ok(weir, "DELETE", "/config") == {"compatibilityLevel": "NONE"}
    assert refusal(weir, "a", '"boolean"') == 409

    registry.update_global_mode("READONLY")
    assert register(weir, "a", '"int"') == known
    assert refusal(weir, "b", '"int"') == 42205
    assert failure(weir, "DELETE", "/subjects/a") == 42205
    assert failure(weir, "PUT", "/config/a", {"compatibility": "FULL"}) == 42205
    registry.update_mode("b", "READWRITE")
    register(weir, "b", '"int"')
    registry.update_global_mode("READONLY_OVERRIDE")
    assert refusal(weir, "b", '"long"') == 42205
    assert registry.delete_mode("b") == "READWRITE"


def test_an_import_keeps_its_numbers_and_overwrites_nothing(weir):
    old = register(weir, "old", '"int"')
    assert refusal(weir, "a", '"string"', id=50) == 42205
    assert failure(weir, "PUT", "/mode", {"mode": "IMPORT"}) == 42205
    ok(weir, "DELETE", "/subjects/old")
    ok(weir, "DELETE", "/subjects/old?permanent=true")
    ok(weir, "PUT", "/mode", {"mode": "IMPORT"})
    assert refusal(weir, "a", '"string"') == 42205
    assert refusal(weir, "a", '"string"', id=old) == 42205
    for _ in range(2):
        assert register(weir, "a", '"string"', id=50, version=7) == 50
    assert register(weir, "a", '"boolean"', id=20, version=3) == 20
    assert refusal(weir, "a", '"bytes"', id=21, version=3) == 42205
    assert ok(weir, "GET", "/subjects/a/versions") == [3, 7]
    ok(weir, "PUT", "/mode", {"mode": "READWRITE"})
    assert register(weir, "a", '"bytes"') == 51
    assert ok(weir, "GET", "/subjects/a/versions/latest")["version"] == 8

    ok(weir, "PUT", "/mode/b", {"mode": "IMPORT"})
    register(weir, "b", '"float"', id=2**31 - 1)
    assert register(weir, "c", '"double"') == old + 1


def test_a_declared_streams_version_cannot_be_deleted(shared_weir, subject):
    path = f"/subjects/{subject}-value"
    sql(shared_weir, f"CREATE STREAM {subject} (a INT) WITH (format = 'avro')")
    sql(shared_weir, f"ALTER STREAM {subject} ADD COLUMN b TEXT")
    assert failure(shared_weir, "DELETE", path) == 42206
    assert failure(shared_weir, "DELETE", f"{path}/versions/2") == 42206
    assert ok(shared_weir, "DELETE", f"{path}/versions/1") == 1
    sql(shared_weir, f"DROP STREAM {subject}")
    call(shared_weir, "DELETE", path)
    assert failure(shared_weir, "DELETE", f"{path}?permanent=true") == 42206
    sql(shared_weir, f"UNDROP STREAM {subject}")
    sql(shared_weir, f"DROP STREAM {subject} PURGE")
    assert ok(shared_weir, "DELETE", f"{path}?permanent=true")


def test_concurrent_registrations_agree(shared_weir, subject):
    texts = [record(subject, **{f"f{index}": ("int", 0)}) for index in range(12)]
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda text: register(shared_weir, subject, text), sorted(texts * 4)))
    assert len(set(ids)) == len(set(zip(sorted(texts * 4), ids, strict=True))) == len(texts)
    assert ok(shared_weir, "GET", f"/subjects/{subject}/versions") == list(range(1, 13))

    # Each suits what is there, but none suits another.
    rivals = [
        record(subject, x=({"type": "fixed", "name": "F", "size": n}, "0" * n)) for n in range(1, 9)
    ]
    with ThreadPoolExecutor(8) as pool:
        path = f"/subjects/{subject}/versions"
        answers = pool.map(lambda text: call(shared_weir, "POST", path, {"schema": text}), rivals)
    assert sorted(status for status, _ in answers) == [200] + [409] * 7


def test_all_that_was_acknowledged_outlasts_kills_and_restarts(start_weir):
    # Small journal files make the registry's log rewrite itself often.
    server = start_weir("--journal-file-bytes", "1MiB")
    register(server, "part", record("Part", a="int"))
    references = [{"name": "Part", "subject": "part", "version": 1}]
    numbers, acknowledged = itertools.count(), {}

    def write():
        with pytest.raises((OSError, HTTPException)):
            for number in numbers:
                text = record(f"R{number}", part="Part")
                acknowledged[number] = register(server, f"s{number}", text, references=references)
                for level in LEVELS:
                    ok(server, "PUT", f"/config/{'x' * 500}", {"compatibility": level})

    for goal in (15, 30, 45):
        writer = threading.Thread(target=write)
        writer.start()
        wait_until(lambda goal=goal: len(acknowledged) >= goal)
        server.kill()
        writer.join()
        server.start()
    assert len(set(acknowledged.values())) == len(acknowledged)
    for number, schema_id in acknowledged.items():
        body = {"schema": record(f"R{number}", part="Part"), "references": references}
        assert ok(server, "POST", f"/subjects/s{number}", body)["id"] == schema_id

    highest = register(server, "last", '"null"')
    for path in ("s0", "last", "last?permanent=true"):
        ok(server, "DELETE", f"/subjects/{path}")
    ok(server, "PUT", "/config", {"compatibility": "FULL", "normalize": True})
    ok(server, "PUT", "/mode/s1", {"mode": "READONLY"})
    paths = ("/schemas?deleted=true", "/subjects", "/config", "/mode/s1")
    before = [ok(server, "GET", path) for path in paths]
    server.restart()
    assert [ok(server, "GET", path) for path in paths] == before
    assert register(server, "last", '"bytes"') == highest + 1


def test_a_full_registry_says_so_and_still_serves(start_weir):
    server = start_weir("--memory", "256MiB")
    for index in range(100):
        text = json.dumps({"type": "fixed", "name": f"F{index}", "size": 1, "doc": "x" * 100_000})
        status, answer = call(server, "POST", f"/subjects/s{index}/versions", {"schema": text})
        if status != 200:
            break
    assert (status, answer["error_code"]) == (422, 42205)
    assert "raise --memory" in answer["message"]
    assert ok(server, "DELETE", "/subjects/s0") == [1]
    assert ok(server, "GET", "/subjects/s1/versions") == [1]
