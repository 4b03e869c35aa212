"""Each client connects, introspects, reads and writes every type, in Weir as in PostgreSQL."""

import asyncio
import os
from pathlib import Path

import asyncpg
import pandas
import psycopg
import pytest
import sqlalchemy
from client_tables import NAMES, ROW_COUNT, Database
from helpers import run
from postgres_reference import running_postgres
from psycopg.types import TypeInfo
from psycopg.types.json import Json

from tools.peers import go_program, maven_classpath, node_modules

HERE = Path(__file__).parent
ZONES = ["UTC", "Asia/Kolkata", "America/St_Johns"]
READ = "SELECT * FROM shop.everything ORDER BY id"
JSON_COLUMNS = ["document", "place", "counts", "grid"]


@pytest.fixture(scope="module")
def databases(shared_weir):
    with running_postgres() as dsn:
        with psycopg.connect(dsn, autocommit=True) as connection:
            connection.execute("CREATE DATABASE weir")
        reference = Database(dsn.removesuffix("postgres") + "weir", is_weir=False)
        yield Database(shared_weir.dsn, is_weir=True), reference


def check_parity(databases, client, table=None):
    """Runs `client(database)`, which may fill `table`, and compares what it saw and wrote."""
    outcomes = []
    for database in databases if table else []:
        database.create(table)
    for database in databases:
        outcomes.append((client(database), database.texts(table) if table else []))
    (seen, written), (expected, expected_written) = outcomes
    assert seen == expected
    for row, expected_row in zip(written, expected_written, strict=True):
        assert row == expected_row
    return seen


def test_both_hold_the_same_rows(databases):
    rows = check_parity(databases, lambda database: database.texts("everything"))
    assert len(rows) == ROW_COUNT


def psql(database, *commands):
    arguments = [part for command in commands for part in ("-c", command)]
    done = run("psql", "-X", "-A", "-v", "ON_ERROR_STOP=1", database.dsn, *arguments)
    assert not done.stderr
    return done.stdout.decode().splitlines()


@pytest.mark.parametrize(
    "command",
    [
        r"\d shop.everything",
        r"\d shop.labels",
        r"\d shop.*th*",
        r"\dt shop.e*",
        r"\dv shop.*",
        r"\dn shop",
        r"\dt+ absent.*",
        r"\l weir",
        r"\dT",
        r"\df",
        r"\dp shop.labels",
        r"\dx absent",
        r"\dO",
    ],
)
def test_psql_describes(databases, command):
    def describe(database):
        done = run("psql", "-X", "-A", database.dsn, "-c", command, check=False)
        return done.stdout.decode().splitlines(), done.stderr

    check_parity(databases, describe)


def test_psql_gives_details(databases):
    weir, _ = databases
    assert "medium|integer|||7|plain|||" in psql(weir, r"\d+ shop.everything")
    definition = " SELECT id, label, amount FROM shop.everything;"
    assert psql(weir, r"\d+ shop.labels")[-2:] == ["View definition:", definition]
    assert psql(weir, r"\sv shop.labels") == [
        "CREATE OR REPLACE VIEW shop.labels AS",
        definition.removesuffix(";"),
    ]
    assert "shop|labels|view|weir" in psql(weir, "SET search_path = shop", r"\d")


@pytest.mark.parametrize("form", ["text", "csv", "binary"])
def test_psql_copies_both_ways(databases, tmp_path, form):
    def copy(database):
        file = tmp_path / database.port
        psql(database, rf"\copy ({READ}) TO '{file}' (FORMAT {form})")
        psql(database, rf"\copy shop.psql_{form} FROM '{file}' (FORMAT {form})")
        return file.read_bytes()

    check_parity(databases, copy, f"psql_{form}")


@pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])
def test_psycopg(databases, binary):
    table = f"psycopg_{int(binary)}"

    def tour(database):
        seen = []
        with psycopg.connect(database.dsn) as connection:
            for name in ["int8", "timestamptz", "double precision", "text[]", "absent"]:
                info = TypeInfo.fetch(connection, name)
                seen.append(info and (info.name, info.oid, info.array_oid, info.regtype))
            for zone in ZONES:
                connection.execute(f"SET TIME ZONE '{zone}'")
                cursor = connection.execute(READ, binary=binary)
                seen.append(repr(rows := cursor.fetchall()))
            oids = [column.type_code for column in cursor.description]
            seen.append([(tuple(column), column.type_display) for column in cursor.description])
            rows = [
                [
                    Json(value) if name in JSON_COLUMNS and value is not None else value
                    for name, value in zip(NAMES, row, strict=True)
                ]
                for row in rows
            ]
            places = ", ".join(["%b" if binary else "%t"] * len(NAMES))
            connection.cursor().executemany(f"INSERT INTO shop.{table} VALUES ({places})", rows)
            form = "binary" if binary else "text"
            with cursor.copy(f"COPY shop.{table} FROM STDIN (FORMAT {form})") as copy:
                copy.set_types(oids)
                for row in rows:
                    copy.write_row([row[0] + 10, *row[1:]])
            connection.commit()
            query = f"SELECT id, words FROM shop.{table} WHERE id = ANY(%s) ORDER BY id"
            with connection.cursor("named", binary=binary) as named:
                named.execute(query, [[0, 1, 10]])
                seen.append([named.fetchmany(2), named.fetchall()])
        return seen

    check_parity(databases, tour, table)


def test_asyncpg(databases):
    async def tour(database):
        connection = await asyncpg.connect(database.dsn)
        statement = await connection.prepare(READ)
        rows = await statement.fetch()
        places = ", ".join(f"${n + 1}" for n in range(len(NAMES)))
        insert = await connection.prepare(f"INSERT INTO shop.asyncpg VALUES ({places})")
        await insert.executemany(rows)
        later = [(row[0] + 10, *row[1:]) for row in rows]
        await connection.copy_records_to_table("asyncpg", schema_name="shop", records=later)
        query = "SELECT id FROM shop.asyncpg WHERE id = ANY($1) OR label = ANY($2) ORDER BY id"
        found = await connection.fetch(query, [1, None], [""])
        seen = [statement.get_attributes(), insert.get_parameters(), [*map(tuple, rows + found)]]
        await connection.close()
        return seen

    check_parity(databases, lambda database: asyncio.run(tour(database)), "asyncpg")


def test_sqlalchemy_with_pandas(databases):
    def tour(database):
        engine = sqlalchemy.create_engine(database.dsn.replace(":", "+psycopg:", 1))
        inspector = sqlalchemy.inspect(engine)
        seen = [
            inspector.default_schema_name,
            inspector.get_schema_names(),
            sorted(inspector.get_table_names("shop")),
            inspector.get_view_names("shop"),
            inspector.get_sequence_names("shop"),
            inspector.get_enums(),
            [inspector.has_table(name, "shop") for name in ("labels", "absent")],
            "FROM shop.everything" in inspector.get_view_definition("labels", "shop"),
        ]
        for aspect in ["columns", "pk_constraint", "foreign_keys", "indexes", "table_comment"]:
            seen.append(repr(getattr(inspector, f"get_{aspect}")("everything", "shop")))
        metadata = sqlalchemy.MetaData()
        metadata.reflect(engine, "shop", views=True, only=["everything", "labels", "pandas"])
        seen += [
            (one.name, repr(one.type), one.nullable) for t in metadata.sorted_tables for one in t.c
        ]
        source, target = metadata.tables["shop.everything"], metadata.tables["shop.pandas"]
        with engine.begin() as connection:
            rows = connection.execute(source.select().where(source.c.id < 2)).mappings().all()
            connection.execute(target.insert(), [{**row, "id": row["id"] + 10} for row in rows])
        frame = pandas.read_sql_table("everything", engine, "shop").sort_values("id")
        seen += [frame.to_csv(), frame.dtypes.to_dict()]
        plain = ["id", "flag", "wide", "label", "born", "moment", "instant"]
        frame[plain].to_sql("pandas", engine, schema="shop", if_exists="append", index=False)
        engine.dispose()
        return seen

    check_parity(databases, tour, "pandas")


def test_jdbc(databases):
    driver = maven_classpath("pgjdbc-42.7.15", ["org.postgresql:postgresql:42.7.15"])
    options = ["-XX:TieredStopAtLevel=1", "-Duser.timezone=America/St_Johns", "-cp", driver]

    def tour(database):
        url = f"jdbc:postgresql://127.0.0.1:{database.port}/weir?user=weir"
        return run("java", *options, HERE / "JdbcTour.java", url).stdout.decode().splitlines()

    check_parity(databases, tour, "jdbc")


def test_pgx(databases):
    program = go_program(HERE / "pgx_tour.go", "github.com/jackc/pgx/v5@v5.14.1")

    def tour(database):
        environment = {**os.environ, "TZ": "UTC"}
        return run(program, database.dsn, env=environment).stdout.decode().splitlines()

    check_parity(databases, tour, "pgx")


def test_node_postgres(databases):
    environment = {**os.environ, "NODE_PATH": node_modules("pg@8.23.1"), "TZ": "Asia/Kolkata"}

    def tour(database):
        done = run("node", HERE / "node_tour.cjs", database.dsn, env=environment)
        return done.stdout.decode().splitlines()

    check_parity(databases, tour, "node")
