"""How a stream that is not declared takes its columns from the registry."""

from http_client import call, ok
from schemas import frame, produce, query, register, unique_name


def test_a_record_of_another_message_does_not_change_a_stream_s_columns(shared_weir):
    name = unique_name("s")
    text = 'syntax = "proto3"; message First { string s = 1; } message Second { int32 x = 1; }'
    schema = register(shared_weir, f"{name}-value", text, "PROTOBUF")
    second, first = b"\2\2\x08\x0a", b"\0\x0a\1a"
    for payload in second, second, first:
        produce(shared_weir, name, [frame(schema, payload)])
    assert query(shared_weir, f"SELECT sum(x), count(_error) FROM {name}") == [(20, 1)]


def test_a_soft_deleted_subject_describes_only_records_that_were_written_under_it(shared_weir):
    name = unique_name("s")
    produce(shared_weir, name, [frame(register(shared_weir, f"{name}-value", '"int"'), b"\x0e")])
    ok(shared_weir, "DELETE", f"/subjects/{name}-value")
    assert query(shared_weir, f"FROM {name}") == [(7,)]
    query(shared_weir, f"DROP STREAM {name}")
    produce(shared_weir, name, [b'{"a": "b"}'])
    assert query(shared_weir, f"SELECT a FROM {name}") == [("b",)]


def test_a_document_must_meet_all_of_its_stream_s_json_schema(shared_weir):
    name = unique_name("s")
    schema = {"type": "object", "properties": {"amount": {"type": "integer", "minimum": 0}}}
    register(shared_weir, f"{name}-value", schema, "JSON")
    ok(shared_weir, "POST", f"/v1/streams/{name}/records", '{"amount": 1}')
    status, answer = call(shared_weir, "POST", f"/v1/streams/{name}/records", '{"amount": -1}')
    assert status in (400, 422)
    assert "amount" in str(answer)
    assert query(shared_weir, f"FROM {name}") == [(1,)]
