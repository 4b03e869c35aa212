"""The same table of every type in Weir and in PostgreSQL, so that a client can be run on both."""

import json

import psycopg
from psycopg import sql

AWKWARD = ["", "NULL", "a,b", '{"q"}', "back\\slash", " é𝄞 ", "line\nfeed", None]

# A name, its type in Weir, and its values in PostgreSQL's text. A row of NULLs follows them.
COLUMNS = [
    ("flag", "boolean", ["t", "f"]),
    ("small", "smallint", ["-32768", "32767"]),
    ("medium", "integer DEFAULT 7", ["-2147483648", "2147483647"]),
    ("big", "bigint", ["-9223372036854775808", "9223372036854775807"]),
    ("single", "real", ["1.5", "-3.4e38"]),
    ("wide", "double precision", ["0.1", "1e300", "-Infinity"]),
    ("amount", "numeric(12,3)", ["-999999999.999", "0.001", "10000.000"]),
    ("huge", "numeric(38,10)", ["9" * 28 + "." + "9" * 10, "0.0000000001"]),
    ("label", "text", ["", "é𝄞 '\"\\\t\n", "\\N"]),
    ("bytes", "bytea", ["\\x", "\\x00ff5c27"]),
    ("born", "date", ["1600-03-01", "9999-12-31", "2024-02-29"]),
    ("clock", "time", ["00:00:00", "23:59:59.999999"]),
    ("zoned", "timetz", ["01:02:03-03:30", "23:00:00.5+14"]),
    ("moment", "timestamp", ["1969-12-31 23:59:59.000001", "2200-01-01 00:00:00"]),
    ("instant", "timestamptz", ["2024-07-01 12:00:00+02", "1960-01-01 00:00:00.25+00"]),
    ("span", "interval", ["-3 days +00:00:07.000005", "00:00:00", "1 year 2 mons 3 days"]),
    ("ident", "uuid", ["00000000-0000-0000-0000-000000000001", "f" * 32]),
    ("document", "json", ['{"a":[1,null],"b":"é"}', "[]"]),
    ("numbers", "bigint[]", ["{1,NULL,-9223372036854775808}", "{}"]),
    ("words", "text[]", [AWKWARD, "{}"]),
    ("amounts", "numeric(6,2)[]", ["{1.50,NULL,-9999.99}"]),
    ("instants", "timestamptz[]", ['{"2024-01-01 00:00:00+00",NULL}']),
    ("blobs", "bytea[]", [r'{"\\x00ff",NULL,"\\x"}']),
    ("flags", "boolean[]", ["{t,f,NULL}"]),
    ("place", "STRUCT(x integer, tag text)", ['{"x":1,"tag":"a\\"\\n"}', '{"x":null,"tag":""}']),
    ("counts", "MAP(text, integer)", ['{"a":1,"b":null}', "{}"]),
    ("grid", "integer[][]", ["[[1,2],[],[null]]", "[]"]),
]
NAMES = ["id", *(name for name, _, _ in COLUMNS)]
ROW_COUNT = 4


def is_nested(type_name):
    return type_name.startswith(("STRUCT", "MAP")) or type_name.endswith("[][]")


class Database:
    """Weir or PostgreSQL, with the table `shop.everything` and the view `shop.labels`."""

    def __init__(self, dsn, is_weir):
        self.dsn, self.is_weir = dsn, is_weir
        self.port = psycopg.conninfo.conninfo_to_dict(dsn)["port"]
        self.execute("CREATE SCHEMA shop")
        self.create("everything")
        for row in range(ROW_COUNT):
            values = [self._value(row, type_name, texts) for _, type_name, texts in COLUMNS]
            self.execute(f"INSERT INTO shop.everything VALUES ({row}, {', '.join(values)})")
        self.execute("CREATE VIEW shop.labels AS SELECT id, label, amount FROM shop.everything")

    @staticmethod
    def _value(row, type_name, texts):
        if row >= len(texts):
            return "NULL"
        return sql.Literal(texts[row]).as_string() + ("::json" if is_nested(type_name) else "")

    def execute(self, statement):
        with psycopg.connect(self.dsn, autocommit=True) as connection:
            connection.execute(statement)

    def create(self, name):
        """Makes an empty table of every type. PostgreSQL has json for what is nested."""
        columns = ", ".join(
            f"{column} {'json' if is_nested(type_name) and not self.is_weir else type_name}"
            for column, type_name, _ in COLUMNS
        )
        kind = "STREAM" if self.is_weir else "TABLE"
        self.execute(f"CREATE {kind} shop.{name} (id integer NOT NULL, {columns})")

    def texts(self, name):
        """The table's rows, as the server spells them but for the layout of nested values."""
        with psycopg.connect(self.dsn) as connection:
            result = connection.pgconn.exec_(f"SELECT * FROM shop.{name} ORDER BY id".encode())
        assert result.ntuples > 0, result.get_error_message()
        rows = [
            {name: result.get_value(row, column) for column, name in enumerate(NAMES)}
            for row in range(result.ntuples)
        ]
        nested = [name for name, type_name, _ in COLUMNS if is_nested(type_name)]
        return [row | {name: json.loads(row[name]) for name in nested if row[name]} for row in rows]
