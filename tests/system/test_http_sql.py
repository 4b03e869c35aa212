"""POST /v1/sql."""

import json
import socket
import uuid
from decimal import Decimal
from http.client import IncompleteRead

import pytest
from helpers import wait_until
from http_client import call, ok, opened, sql


def failure(server, text, *parameters):
    status, answer = call(server, "POST", "/v1/sql", {"sql": text, "parameters": parameters})
    return status, answer["sqlstate"]


# As PostgreSQL's to_json gives them, but for the minutes of a time's zone.
VALUES = [
    ("true", "boolean", True),
    ("-32768::int", "integer", -32768),
    ("9223372036854775807", "bigint", 2**63 - 1),
    (
        "1234567890123456789012345678.90::decimal(30,2)",
        "numeric(30,2)",
        Decimal("1234567890123456789012345678.90"),
    ),
    ("1e300::float8", "double precision", Decimal("1e300")),
    ("'NaN'::float8", "double precision", "NaN"),
    ("'-inf'::real", "real", "-Infinity"),
    ("'é\"\\' || chr(1) || chr(10)", "text", 'é"\\\x01\n'),
    ("NULL::text", "text", None),
    ("'\\x00ff'::bytea", "bytea", "\\x00ff"),
    ("DATE '2024-02-29'", "date", "2024-02-29"),
    ("TIME '01:02:03.5'", "time without time zone", "01:02:03.5"),
    ("TIMETZ '01:02:03-07'", "time with time zone", "01:02:03-07:00"),
    (
        "TIMESTAMP '2024-02-29 01:02:03.000004'",
        "timestamp without time zone",
        "2024-02-29T01:02:03.000004",
    ),
    (
        "TIMESTAMPTZ '2024-02-29 01:02:03+01'",
        "timestamp with time zone",
        "2024-02-29T00:02:03+00:00",
    ),
    ("'infinity'::timestamptz", "timestamp with time zone", "infinity"),
    ("INTERVAL '1 month 2 days 3 seconds'", "interval", "1 mon 2 days 00:00:03"),
    (f"'{uuid.UUID(int=2**127 + 1)}'::uuid", "uuid", str(uuid.UUID(int=2**127 + 1))),
    ("'{\"a\": [18446744073709551616]}'::json", "json", {"a": [2**64]}),
    ("{'a': [1, NULL], 'b': 'x'}", "json", {"a": [1, None], "b": "x"}),
    ("['a,', NULL]", "text[]", ["a,", None]),
    ("[DATE '2024-01-01']", "date[]", ["2024-01-01"]),
]


def test_every_type_is_exact_json(shared_weir):
    text = "SELECT " + ", ".join(f"{expression} AS v" for expression, _, _ in VALUES)
    assert ok(shared_weir, "POST", "/v1/sql", {"sql": text}) == {
        "columns": [{"name": "v", "type": name} for _, name, _ in VALUES],
        "rows": [[value for _, _, value in VALUES]],
        "command": "SELECT 1",
        "notices": [],
    }
    assert sql(shared_weir, "SELECT {'a': 'NaN'::float8}, '[1,]'::json")


def test_wide_numbers_can_come_as_strings(shared_weir):
    body = {"sql": "SELECT 1, [9007199254740993], 1.50, 0.5::float8", "numbers_as_strings": True}
    assert ok(shared_weir, "POST", "/v1/sql", body)["rows"] == [
        [1, ["9007199254740993"], "1.50", 0.5]
    ]


def test_parameters_keep_their_values(shared_weir):
    values = [True, 7, -(2**63), 2**70, "'; DROP STREAM x; --", None, {"a": [1]}]
    assert sql(shared_weir, "SELECT $1, $2, $3, $4, $5, $6, $7", *values) == [values]
    exact = '{"sql": "SELECT $1, $2", "parameters": [0.1234567890123456789012, 1e300]}'
    rows = ok(shared_weir, "POST", "/v1/sql", exact)["rows"]
    assert rows == [[Decimal("0.1234567890123456789012"), Decimal("1e300")]]
    assert sql(shared_weir, "SELECT $1::date + $2", "2024-02-28", 2) == [["2024-03-01"]]
    assert sql(shared_weir, "SELECT * FROM range(9) t(n) WHERE n = ANY($1)", [2, 5, None]) == [
        [2],
        [5],
    ]


def test_a_request_is_one_transaction(shared_weir):
    sql(shared_weir, "CREATE STREAM ledger (amount BIGINT NOT NULL)")
    body = {"sql": "INSERT INTO ledger VALUES ($1), ($2)", "parameters": [1, 2]}
    assert ok(shared_weir, "POST", "/v1/sql", body)["command"] == "INSERT 0 2"
    assert failure(
        shared_weir, "INSERT INTO ledger VALUES (4); INSERT INTO ledger VALUES (NULL)"
    ) == (400, "23502")
    assert failure(shared_weir, "BEGIN; INSERT INTO ledger VALUES (8)") == (400, "25001")
    sql(shared_weir, "BEGIN; INSERT INTO ledger VALUES (16); COMMIT")
    assert sql(shared_weir, "SELECT 1; SELECT sum(amount) FROM ledger") == [[19]]
    assert failure(shared_weir, "CREATE STREAM ledger (a INT)") == (409, "42P07")


def test_a_failure_has_its_sqlstate_and_a_fitting_status(shared_weir):
    status, answer = call(shared_weir, "POST", "/v1/sql", {"sql": "SELECT 1 FORM x y"})
    assert (status, answer["sqlstate"], answer["position"]) == (400, "42601", 15)
    assert failure(shared_weir, "SELECT * FROM absent") == (404, "42P01")
    assert failure(shared_weir, "SELECT 1 / 0") == (400, "22012")
    assert failure(shared_weir, "SELECT $1, $2", 1) == (400, "42P02")
    assert failure(shared_weir, "SELECT $1") == (400, "42P02")
    assert failure(shared_weir, "COPY (SELECT 1) TO STDOUT") == (400, "0A000")
    endless = "SET statement_timeout = 20; SELECT sum(hash(range)) FROM range(1000000000000)"
    assert failure(shared_weir, endless) == (408, "57014")
    for body in ("SELECT 1", {}, {"sql": 1}, {"sql": "SELECT 1", "params": []}, {"sql": " "}):
        assert call(shared_weir, "POST", "/v1/sql", body)[0] == 400


def test_a_long_result_is_streamed_and_a_late_failure_cuts_it_short(shared_weir):
    assert sql(shared_weir, "SELECT * FROM range(200000)") == [[n] for n in range(200_000)]
    late = {"sql": "SELECT 1 / (range - 2000000) FROM range(3000000)"}
    with (
        opened(shared_weir, "POST", "/v1/sql", late) as response,
        pytest.raises(IncompleteRead) as cut,
    ):
        response.read()
    assert (
        json.loads(cut.value.partial[cut.value.partial.rindex(b"],") :].replace(b"],", b"{"))[
            "sqlstate"
        ]
        == "22012"
    )


@pytest.mark.parametrize("result", ["sum(hash(range))", "range"], ids=["at work", "not read"])
def test_a_query_ends_when_its_client_goes(shared_weir, result):
    def is_running():
        return sql(shared_weir, "SELECT 1 FROM weir_queries WHERE query LIKE $1", "%99999999999%")

    body = json.dumps({"sql": f"SELECT {result} FROM range(9999999999999)"})
    host, port = shared_weir.http_address.split(":")
    with socket.create_connection((host, port)) as client:
        client.sendall(
            f"POST /v1/sql HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        wait_until(is_running)
    wait_until(lambda: not is_running())
