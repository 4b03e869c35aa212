"""Values, their types and mistakes, with a real PostgreSQL as the reference for each."""

import random

import psycopg
import pytest
from psycopg import sql
from psycopg.pq import DiagnosticField

# Each line is a select list.
ARRAYS = r"""
ARRAY[1, NULL, 3], ARRAY[1.50, 2.25], ARRAY[true, NULL], ARRAY['a', '', 'null', 'b c', '{', '\']
'{}'::int[], '{ }'::text[], NULL::int8[], ' { 1 ,NULL,3 }'::int2[], '{1.5,-Infinity,NaN}'::float8[]
'{a b, "NULL" ,nUll,\NULL,"\"\\",x\ ,"it''s",[1],(}'::text[]
'{t,no,ON,0}'::bool[], '{"\\x01ff","\\x",abc}'::bytea[], '{1.5,NULL}'::numeric(6,2)[]
'{2024-01-01,infinity,"0044-03-15 BC"}'::date[], '{"2024-06-01 12:00+02"}'::timestamptz[]
'{12:00,24:00}'::time[], '{12:00+05:30}'::timetz[], '{"1 day -02:00",P1Y}'::interval[]
'{00000000-0000-0000-0000-00000000000a}'::uuid[]
2 = ANY('{1,2}'), 3 = ANY('{1,NULL}'), 'a' <> ALL('{b,c}'), 1 > ANY('{}'), 1 = ANY(ARRAY[1])
x = ANY('{1,2}'), x::text::int[] IS NULL FROM (VALUES (NULL::int)) t(x)
t::int[] FROM (VALUES ('{1}'), ('{}'), (NULL), ('{2,NULL}')) v(t)
array_agg(n ORDER BY n) FROM generate_series(1::int8, 5000) n
ARRAY[n, n + 1] FROM generate_series(1::int8, 5000) n WHERE n % 999 = 0 ORDER BY n
'{1,4294967295}'::oid[], '{a}'::varchar[]
n FROM unnest('{3,1}'::int[]) n
array_lower(ARRAY[5], 1), array_upper(ARRAY[5, 6], 1), array_upper('{}'::int[], 1)
"""

SCALARS = r"""
' TRUE '::bool, 'ye'::bool, 'of'::bool, 'on'::bool, 'n'::bool, '\x01 ff'::bytea, 'a\\\001'::bytea
n, -n, n - 1 FROM (SELECT ('1' || repeat('0', z::int))::int8 n FROM generate_series(0, 18) z) t
' +7 '::int, '-32768'::int2, ' 1e3 '::float8, 'inf'::float4
1.5::numeric(10, 3), 12::numeric(5), '{1}'::numeric(4, 1)[], 1.5 + 1, 1.5::numeric
x, x + 1 FROM (SELECT 1.5::numeric(7, 2) x) t
'abcdef'::varchar(3), 'é'::character varying(2), 'a'::varchar, 'a'::text, 12345::varchar(2)
'a'::name, 'r'::"char", ''::"char", 4294967295::oid, '26'::oid, 7::oid = 7, 7::oid::int8 + 1
'int4'::regtype::oid, 1184::regtype::text, to_regtype('character varying(3)[]')::text
'pg_class'::regclass::oid, 1259::regclass::text, to_regclass('absent')::oid
'pg_catalog'::regnamespace::oid, 11::regnamespace::text, pg_typeof(1.5::float8)::text
format_type(1700, 655366), format_type(1015, 14), format_type(23, NULL), format_type(NULL, 1)
quote_ident('a'), quote_ident('A"'), quote_ident('select'), quote_ident('1'), quote_ident('name')
quote_literal('it''s'), quote_literal('\'), quote_nullable(NULL::int), parse_ident('A."b.""c"')
"""

TIMES = r"""
'2024-06-01 12:00+02'::timestamptz, '2024-06-01T12:00Z'::timestamptz, '2024-06-01'::timestamptz
'2024-06-01 12:00:00 -0330'::timestamptz, '2024-06-01 12:00:00.5 +5'::timestamptz
'2024-06-01 12:00 Europe/Paris'::timestamptz, '2024-06-01 12:00 UTC'::timestamptz
'2024-06-01 12:00:00 UTC+5'::timestamptz, '2024-06-01 +05:30'::timestamptz
'2024-06-01 12:00+02'::timestamp, '2024-06-01 23:00:00-05'::date, '2024-06-01 +05:30'::date
'1800-01-01 00:00:00+00'::timestamptz, '1883-11-18 12:00:00'::timestamptz
'0044-03-15 12:00:00+00 BC'::timestamptz, '0001-01-01 BC'::date, '-infinity'::timestamptz
'2024-03-10 02:30'::timestamptz, '2024-11-03 01:30'::timestamptz, '2100-07-01'::timestamptz
t::timestamptz, t::date FROM (VALUES ('2024-06-01 12:00+02'), ('0100-01-01 BC'), (NULL)) v(t)
to_timestamp(1710030000 + n * 20.0) FROM generate_series(1, 5000) n ORDER BY n
'1:00 PM'::time, '12:30:01am'::time, '2024-06-01 12:05:00 pm +02'::timestamptz
'12:00+02'::timetz, '12:00:01.5-03:30'::timetz, '12:00'::time, '24:00:00'::time
t AT TIME ZONE 'Asia/Tokyo', t AT TIME ZONE '+02' FROM (VALUES ('2024-06-01Z'::timestamptz)) v(t)
t AT TIME ZONE 'UTC+5:30', t AT TIME ZONE 'Etc/GMT+3' FROM (VALUES ('2024-06-01'::timestamp)) v(t)
'2024-06-01 12:00Z'::timestamptz AT TIME ZONE INTERVAL '-05:30'
'2024-03-09 12:00'::timestamptz + INTERVAL '1 day', date_trunc('day', to_timestamp(1e9))
date_bin('1 day', '2024-03-11 12:00Z'::timestamptz, '2001-01-01Z')
date_bin('7 min', '1999-01-01 00:00:01'::timestamp, '2001-01-01'::timestamp)
to_char('2024-02-03 15:04:05.06Z'::timestamptz, 'YYYY-MM-DD"T"HH24:MI:SS.MS OF TZH:TZM US')
to_char('2021-01-03 00:04:05'::timestamp, 'Day DY, FMDDth FMMonth mon yy HH12 am Q IYYY-IW-ID')
to_char('2024-12-22'::date, 'DDD D W WW SSSS MONTH| dy DDTH BC "week" FMMM/FMDD')
"""

INTERVALS = """
1 year 2 mons -3 days +04:05:06.7|-1 days +02:00:00|@ 1 hour 2 mins ago|1-2|-1-2 3 4:05:06|90
1.5 years|1.5 months|1.5 weeks|0.5 days|1.25 hours|2 decades 1 century|3 days, 0:00:07|1h30m
P1Y2M3DT4H5M6.5S|PT-1M|P2W|100:00:00|-00:00:00.000001|4:05.5|1 MILLISECOND 2 us
"""

NUMBER_PATTERNS = ["999", "000", "9,999.99", "FM9999.99", "FM0.00", "990D9", "FM9G999G990", "9"]

MISTAKES = r"""
SELECT '1.5'::int; SELECT '70000'::int2; SELECT ''::int8; SELECT 'maybe'::bool; SELECT 'o'::bool
SELECT 'x'::float8; SELECT 'x'::numeric; SELECT 100::numeric(3, 1); SELECT '100'::numeric(3, 1)
SELECT 'x'::uuid; SELECT '\x1'::bytea; SELECT '\xzz'::bytea; SELECT '\9'::bytea; SELECT 'x'::json
SELECT '2024-02-30'::date; SELECT 'x'::date; SELECT '25:00'::time; SELECT 'x'::time
SELECT 'x'::interval; SELECT '13:00 PM'::time; SELECT 'x'::timestamptz
SELECT '2024-01-01 25:00'::timestamp; SELECT '2024-01-01 00:00 Nowhere/Else'::timestamptz
SELECT '{1'::int[]; SELECT '{1,}'::int[]; SELECT '{a}'::int[]; SELECT '1'::int[]
SELECT '{"a"b}'::text[]; SELECT '{1} x'::int[]; SELECT '{70000}'::int2[]; SELECT 1 = ANY('{x}')
SELECT 'absent'::regclass; SELECT 'absent'::regtype; SELECT 'absent'::regnamespace
SELECT 2147483647 + 1; SELECT 1e308::float8 * 10; SELECT 70000::int2; SELECT 1 % 0
SELECT abs(-2147483647 - 1); SELECT 1e30::float8::int8; SELECT 'NaN'::float8::int
SELECT sqrt(-1); SELECT ln(0); SELECT log(-1); SELECT acos(2); SELECT 'a' ~ '('
SELECT now() AT TIME ZONE 'Nowhere'; SELECT date_trunc('eon', now()); SELECT make_date(2024, 13, 1)
SELECT date_bin('1 month', now(), now()); SELECT current_setting('absent')
SELECT 1 LIMIT -1; SELECT 1 ORDER BY 2; SELECT 1 GROUP BY 2; SELECT 1 UNION SELECT 1, 2
VALUES (1), (1, 2); SELECT (SELECT 1, 2); SELECT 1 IN (SELECT 1, 2); SELECT *; SELECT 1 +
SELECT * FROM (SELECT 1) t(a, b); SELECT t.* FROM (SELECT 1) u; SELECT t.a FROM (SELECT 1 a) u
WITH a AS (SELECT 1), a AS (SELECT 2) SELECT 1; SELECT t.a FROM (SELECT 1 a) t, (SELECT 2 a) t
SELECT * FROM (SELECT 1 a) t JOIN (SELECT 1 b) u USING (a)
SELECT sum(sum(1)); SELECT 1 WHERE row_number() OVER () = 1; SELECT rank() OVER absent
SELECT sum(1) GROUP BY 1; SELECT sum(rank() OVER ()); SELECT sum('a'::text)
SELECT now() + now(); SELECT now() > 1; SELECT length(1, 2); SELECT -'a'::text
SELECT now()::int; SELECT CASE WHEN true THEN now() ELSE 1 END; SELECT coalesce(now(), 1)
SELECT ARRAY[1, now()]; SELECT 'a' COLLATE absent; SELECT * FROM pg_catalog.absent
SELECT 1::numeric(0); SELECT * FROM generate_series(1, 2, 0); SELECT relname FROM pg_type
"""


@pytest.fixture(scope="module")
def connections(shared_weir, postgres):
    with (
        psycopg.connect(shared_weir.dsn, autocommit=True) as ours,
        psycopg.connect(postgres, autocommit=True) as theirs,
    ):
        yield ours, theirs


def answer(connection, statement, parameters=(), **options):
    """The SQLSTATE, or each column's type and modifier and then the rows, byte for byte."""
    result = connection.pgconn.exec_params(statement.encode(), parameters, **options)
    if state := result.error_field(DiagnosticField.SQLSTATE):
        return state.decode()
    columns = range(result.nfields)
    rows = [[result.get_value(row, column) for column in columns] for row in range(result.ntuples)]
    return [[(result.ftype(column), result.fmod(column)) for column in columns], *rows]


def check(connections, statements, is_mistake=False):
    differences = []
    for statement in statements:
        for form in (0, 1):
            ours, theirs = (answer(one, statement, result_format=form) for one in connections)
            assert isinstance(theirs, str) == is_mistake, statement
            if ours != theirs:
                message = connections[0].pgconn.get_error_message()
                differences.append(f"{statement}\n  ours   {ours} {message}\n  theirs {theirs}")
                break
    assert not differences, "\n".join(differences)


def selects(lines):
    return [f"SELECT {line}" for line in lines.strip().splitlines()]


def set_zone(connections, zone):
    for connection in connections:
        connection.execute(f"SET TIME ZONE {zone}")


@pytest.mark.parametrize("lines", [ARRAYS, SCALARS], ids=["arrays", "scalars"])
def test_values(connections, lines):
    check(connections, selects(lines))


@pytest.mark.parametrize(
    "zone",
    [
        "'UTC'",
        "'America/New_York'",
        "'Asia/Kathmandu'",
        "-7",
        "'+05:30'",
        "'GMT-3'",
        "INTERVAL '+05:30' HOUR TO MINUTE",
    ],
)
def test_times(connections, zone):
    set_zone(connections, zone)
    check(connections, selects(TIMES))


def test_intervals(connections):
    texts = INTERVALS.strip().replace("\n", "|").split("|")
    check(connections, [f"SELECT INTERVAL '{text}', ('{text}' || '')::interval" for text in texts])


def test_numbers_as_text(connections):
    numbers = ["0", "5", "-12", "0.5", "-0.004", "999.995", "1234.5", "1.26::float8", "7::int8"]
    calls = [[f"to_char({n}, '{pattern}')" for n in numbers] for pattern in NUMBER_PATTERNS]
    check(connections, ["SELECT " + ", ".join(row) for row in calls])


def test_mistakes_have_postgres_sqlstates(connections):
    check(connections, MISTAKES.strip().replace("\n", "; ").split("; "), is_mistake=True)


def test_random_array_literals_are_read_alike(connections):
    generator = random.Random(4)
    pieces = [*"aé ,,\"\\'[](\t}", "NULL", '""', '"x,"']
    for _ in range(600):
        literal = "{" + "".join(generator.choices(pieces, k=generator.randint(0, 6))) + "}"
        cast = f"SELECT {sql.Literal(literal).as_string()}::text[]".replace("E'", "e'", 1)
        ours, theirs = (answer(one, "SELECT $1::text[]", [literal.encode()]) for one in connections)
        assert ours == theirs, literal
        assert answer(connections[0], cast) == theirs, literal


def test_what_postgres_sends_comes_back_unchanged_as_a_parameter(connections):
    ours, theirs = connections
    set_zone(connections, "'America/New_York'")
    for statement in selects(ARRAYS)[:8] + selects(SCALARS)[:3] + selects(TIMES)[:10]:
        for form in (0, 1):
            types, row, *_ = answer(theirs, statement, result_format=form)
            echo = "SELECT " + ", ".join(f"${n + 1}" for n in range(len(row)))
            options = {"param_types": [oid for oid, _ in types], "param_formats": [form] * len(row)}
            assert answer(ours, echo, row, result_format=form, **options)[1] == row, statement


@pytest.mark.parametrize(
    ("words", "state"),
    [
        ([1, 0, 23, 2, 1, 4, 7], "22P03"),
        ([1, 0, 23, 2**31 - 1, 1], "22P03"),
        ([1, 0, 23, 1, 1, 4, 7, 0], "22P03"),
        ([1, 0, 23, 1, 1, 8, 7, 7], "22P03"),
        ([1, 0, 20, 1, 1, 4, 7], "42804"),
        ([2, 0, 23, 1, 1, 1, 1, 4, 7], "0A000"),
    ],
)
def test_a_malformed_binary_array_is_refused(connections, words, state):
    array = b"".join(word.to_bytes(4) for word in words)
    options = {"param_types": [1007], "param_formats": [1]}
    assert answer(connections[0], "SELECT $1", [array], **options) == state


def test_an_array_has_a_limit(connections):
    array = b"{" + b"1," * 1_000_000 + b"1}"
    assert answer(connections[0], "SELECT len($1::int[])", [array]) == "54000"
