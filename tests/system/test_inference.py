"""Columns and types that are inferred from JSON, as a SQL client sees them."""

import datetime
import json
import random
from decimal import Decimal

import psycopg
import pytest
from tables import Tables


@pytest.fixture(scope="module")
def db(shared_weir):
    with Tables(shared_weir) as tables:
        yield tables


def test_every_kind_of_value_reaches_the_client(db):
    db.send(
        "kinds",
        '{"n":1,"x":19.99,"ok":true,"s":"é\\n","d":"2024-02-29","t":"01:02:03",'
        '"at":"2024-01-02T03:04:05+02:00","big":18446744073709551616,'
        '"exact":0.1234567890123456789,"o":{"a":[1,2]},"l":["x",null]}',
    )
    assert db.rows("SELECT * FROM kinds") == [
        (
            *(1, 19.99, True, "é\n", datetime.date(2024, 2, 29), datetime.time(1, 2, 3)),
            datetime.datetime(2024, 1, 2, 1, 4, 5, tzinfo=datetime.UTC),
            *(2**64, Decimal("0.1234567890123456789"), {"a": [1, 2]}, ["x", None]),
        )
    ]


def test_the_last_of_many_records_adds_a_column_and_widens_another(db):
    db.send("late", *({"n": n, "pad": "x" * 100} for n in range(60_000)), {"n": 0.5, "new": "yes"})
    assert db.types("late") == [("n", "DOUBLE"), ("pad", "VARCHAR"), ("new", "VARCHAR")]
    assert db.rows("SELECT sum(n), count(new) FROM late") == [(sum(range(60_000)) + 0.5, 1)]


@pytest.mark.parametrize("source", ["unset", "(SELECT * FROM unset)"])
def test_a_field_that_has_only_been_null_fits_any_use(db, source):
    db.send("unset", {"id": 1, "n": None, "o": {"n": None}})
    conditions = "n > 3 OR n = 'x' OR n LIKE 'x%' OR n > now() OR n OR o.n / 2 = 1 OR n.x = 1"
    assert db.rows(f"SELECT id FROM {source} WHERE {conditions}") == []
    values = "sum(n), avg(n), max(o.n), count(n), min(coalesce(n, 0)), min(coalesce(n, 'x'))"
    assert db.rows(f"SELECT {values} FROM {source}") == [(None, None, None, 0, 0, "x")]
    assert db.rows(f"SELECT DISTINCT * FROM {source} ORDER BY n") == [(1, None, {"n": None})]


def test_the_raw_value_can_be_read_as_json(db):
    db.send("raw", {"a": "é"}, b"\xff", "{")
    query = "SELECT _value ->> 'a', _value::json FROM raw WHERE _error IS NULL"
    assert db.rows(query) == [("é", {"a": "é"})]
    assert db.column("SELECT TRY_CAST(_value AS json) FROM raw") == [{"a": "é"}, None, None]
    in_lambda = "SELECT list_transform([_value], lambda v: v ->> 'a') FROM raw WHERE _offset = 0"
    assert db.column(in_lambda) == [["é"]]


@pytest.mark.parametrize("value", ["o -> 'n'", "_value -> 'o' -> 'n'"])
def test_what_an_arrow_gives_is_not_sorted_as_text(db, value):
    db.send("arrows", {"o": {"n": 9}}, {"o": {"n": 10}})
    with pytest.raises(psycopg.Error, match="cannot be compared"):
        db.rows(f"SELECT max({value}) FROM arrows")
    assert db.column(f"SELECT max(({value})::int) FROM arrows") == [10]


def test_a_prepared_statement_sees_new_records_and_wider_types(db):
    query = "SELECT sum(n)::TEXT FROM prepared WHERE _offset >= %s"
    db.send("prepared", {"n": 1})
    assert db.rows(query, [0], prepare=True) == [("1",)]
    db.send("prepared", {"first": True, "n": 0.5})
    assert db.rows(query, [0], prepare=True) == [("1.5",)]


def test_records_that_do_not_decode_are_rows_and_draw_a_notice(db):
    db.send("faulty", {"a": 1}, '{"a":2,"b":', b"\xff", None, '{"a":3} x', "[4]", {"a": 5})
    assert db.types("faulty") == [("a", "BIGINT")]
    rows = db.rows("SELECT a, _error IS NOT NULL FROM faulty")
    assert rows == [(1, False), *[(None, True)] * 2, (None, False), *[(None, True)] * 2, (5, False)]
    for query, answer in [
        ("SELECT count(*) FROM faulty", 7),
        ("SELECT sum(a) FROM faulty", 6),
        ("SELECT count(*) FROM faulty x JOIN faulty y USING (a)", 2),
    ]:
        assert db.column(query) == [answer]
        [notice] = db.notices
        assert notice.startswith('4 records read from stream "faulty" did not decode')
    assert db.column("SELECT a FROM faulty WHERE _offset = 6") == [5]
    assert db.notices == []


@pytest.fixture(scope="module")
def mixed(db):
    db.send("mixed", *({"id": n, "v": v, "s": {"v": v}} for n, v in enumerate([9, 10, "x", None])))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM mixed WHERE v > '9'",
        "SELECT id FROM mixed WHERE v = 9",
        "SELECT id FROM mixed WHERE s.v IN ('9', '10')",
        "SELECT id FROM mixed WHERE v BETWEEN '1' AND '9'",
        "SELECT id FROM mixed WHERE v LIKE '1_'",
        "SELECT id FROM mixed WHERE v IN (SELECT '9')",
        "SELECT id FROM mixed WHERE '9' < ANY([v])",
        "SELECT id FROM mixed ORDER BY v",
        "SELECT * FROM (SELECT s AS renamed FROM mixed) ORDER BY 1",
        "SELECT max(v) FROM mixed",
        "SELECT arg_max(id, v) FROM mixed",
        "SELECT count(DISTINCT v) FROM mixed",
        "SELECT v, count(*) FROM mixed GROUP BY v",
        "SELECT v FROM mixed UNION SELECT v FROM mixed",
        "SELECT rank() OVER (ORDER BY v) FROM mixed",
        "SELECT 1 FROM mixed a JOIN mixed b USING (v)",
        "WITH m AS (SELECT v FROM mixed) SELECT min(v) FROM m",
    ],
)
def test_mixed_kinds_are_not_compared_as_text(db, mixed, query):
    with pytest.raises(psycopg.Error, match="TRY_CAST"):
        db.rows(query)


def test_mixed_kinds_can_be_read_and_cast(db, mixed):
    with pytest.raises(psycopg.Error, match="cast"):
        db.rows("SELECT sum(v) FROM mixed")
    assert db.column("SELECT v FROM mixed ORDER BY id") == [9, 10, "x", None]
    assert db.column("SELECT max(TRY_CAST(v AS DOUBLE)) FROM mixed") == [10]
    assert db.column("SELECT id FROM mixed WHERE (v ->> '$') = 'x'") == [2]
    assert db.column("SELECT id FROM mixed WHERE v::TEXT = '10' OR v IS NULL") == [1, 3]


def test_the_exact_case_of_a_key_wins(db):
    db.send("cases", {"id": 1, "ID": 2, "_offset": 3, "_Key": 4, "s": {"x": 5, "X": 6}})
    assert [name for name, _ in db.types("cases")] == ["id", "ID_1", "_offset_1", "_Key_1", "s"]
    query = 'SELECT id, "ID", id_1, _offset, _offset_1, "_Key", s.x, s."X", (s)."X" FROM cases'
    assert db.rows(query) == [(1, 2, 2, 0, 3, 4, 5, 6, 6)]
    assert db.column('SELECT c."ID" FROM (SELECT * FROM cases) c WHERE "ID" = 2') == [2]
    assert db.column('SELECT id AS "ID" FROM cases ORDER BY "ID"') == [1]
    for query in [
        "SELECT s['X'] - 4 FROM cases",
        'SELECT max("ID") AS "ID" FROM cases',
        'SELECT "ID" FROM (SELECT id + 1 AS "ID" FROM cases)',
        'WITH t("ID") AS (SELECT id + 1 FROM cases) SELECT "ID" FROM t',
        'SELECT "ID"."ID" FROM cases AS "ID" JOIN (SELECT 2 AS "ID") USING ("ID")',
        'SELECT 2 * id FROM (SELECT * EXCLUDE ("ID") FROM cases)',
    ]:
        assert db.column(query) == [2], query


def test_names_and_order_follow_arrival_across_partitions_and_restarts(weir):
    expected = [("b", "BIGINT"), ("B_1", "VARCHAR"), ("a", "BOOLEAN")]
    with Tables(weir) as db:
        db.create("order", partitions=3)
        for partition, value in [(2, {"b": 1}), (0, {"B": "x"}), (1, {"a": True, "B": "y"})]:
            db.send("order", value, partition=partition)
            assert db.types('"order"')[0] == expected[0]
        assert db.types('"order"') == expected
    weir.restart()
    with Tables(weir) as db:
        assert db.types('"order"') == expected


def test_keys_past_the_column_limit_stay_in_the_value(db):
    db.create("wide", partitions=2)
    db.send("wide", {"early": 1}, partition=1)
    db.send("wide", {f"k{n}": n for n in range(1200)}, {"early": 0.5}, partition=0)
    assert [name for name, _ in db.types("wide")] == ["early", *(f"k{n}" for n in range(999))]
    assert db.rows("SELECT sum(early), max(k998) FROM wide") == [(1.5, 998)]
    assert "max_inferred_columns (1000)" in db.notices[0]
    assert db.column("SELECT max((decode(_value) ->> 'k1199')::INT) FROM wide") == [1199]


def test_an_object_with_many_keys_is_a_map(db):
    db.send("scores", *({"by_user": {f"u{n}": {"points": n}}} for n in range(5000)))
    assert db.types("scores") == [("by_user", "MAP(VARCHAR, STRUCT(points BIGINT))")]
    assert db.column("SELECT sum(by_user['u4321'].points) FROM scores") == [4321]


def test_the_deepest_allowed_nesting_can_be_selected(db):
    value = 1
    for depth in range(127):
        value = [value] if depth % 2 else {"a": value}
    db.send("deep", {"v": value}, {"v": [value]})
    assert db.rows("SELECT v, _error FROM deep") == [
        (value, None),
        (None, "JSON is nested deeper than max_nesting (128)"),
    ]


def test_nested_values_survive_many_chunks(db):
    chance = random.Random(1)

    def item():
        tags = [chance.choice(["a", "b" * 20, None]) for _ in range(chance.randrange(4))]
        return chance.choice([None, {"n": chance.randrange(100), "tags": tags}])

    values = [
        {"box": chance.choice([None, {"n": n, "items": [item() for _ in range(n % 5)]}])}
        for n in range(20_000)
    ]
    db.send("boxes", *values)
    assert db.column("SELECT box FROM boxes") == [value["box"] for value in values]
    numbers = [value["box"] and value["box"]["n"] for value in values]
    assert db.column("SELECT box.n FROM boxes") == numbers
    assert db.column("SELECT box.n FROM boxes WHERE box IS NOT NULL ORDER BY _offset") == [
        number for number in numbers if number is not None
    ]
    assert [json.loads(value) for value in db.column("SELECT _value FROM boxes")] == values
