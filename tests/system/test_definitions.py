"""CREATE, ALTER and DROP of tables and what goes with them, beside PostgreSQL."""

import contextlib
import re
import subprocess
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

SCRIPTS = sorted((Path(__file__).parent / "definitions").glob("*.sql"))


def statements_in(text):
    """Each starts a line, and goes on in those that are indented. One that is to fail has a `!`."""
    for statement in re.split(r"\n(?! )", text):
        if statement and not statement.startswith("--"):
            yield statement.removeprefix("! "), statement.startswith("!")


def outcome_of(connection, statement):
    """What must agree, and the message of a failure, which need not."""
    notices = []

    def note(notice):
        notices.append((notice.severity, notice.sqlstate, notice.message_primary))

    connection.add_notice_handler(note)
    try:
        cursor = connection.execute(statement)
        return ("done", cursor.statusmessage, cursor.description and cursor.fetchall(), notices), ""
    except psycopg.Error as error:
        return ("failed", error.sqlstate, error.diag.constraint_name), error.diag.message_primary
    finally:
        connection.remove_notice_handler(note)


def differences(pair, script):
    for statement, fails in statements_in(script):
        ours, theirs = (outcome_of(one, statement) for one in (pair.weir, pair.postgres))
        if ours[0] != theirs[0] or fails != (theirs[0][0] == "failed"):
            yield f"{statement}\n  Weir: {ours}\n  PostgreSQL: {theirs}"


@pytest.fixture
def schema(pair):
    name = f"definitions_{pair.name}"
    pair.run(f"CREATE SCHEMA {name}")
    pair.run(f"SET search_path = {name}")
    return name


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_script_has_the_same_outcomes(pair, schema, script):
    found = list(differences(pair, script.read_text()))
    assert not found, "\n".join(found)
    pair.run(f"DROP SCHEMA {schema} CASCADE")
    assert pair.run(f"CREATE TABLE {schema}.t (a int)") == "3F000"


SHOP = """
CREATE TABLE customers (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  email varchar(80) NOT NULL, joined timestamptz NOT NULL DEFAULT now(), profile jsonb DEFAULT '{}',
  tags text[] DEFAULT '{}', tier varchar(9) DEFAULT 'basic' CHECK (tier IN ('basic', 'gold')))
CREATE UNIQUE INDEX ON customers (lower(email))
CREATE TABLE orders (id serial PRIMARY KEY, customer bigint REFERENCES customers ON DELETE CASCADE,
  net numeric(10,2) CHECK (net >= 0), gross numeric(10,2) GENERATED ALWAYS AS (net * 1.2) STORED,
  edits int NOT NULL DEFAULT 0, UNIQUE (customer, net))
CREATE INDEX ON orders (customer, net DESC) WHERE net > 0
CREATE INDEX ON customers (joined) WHERE tier IN ('gold', 'platinum') AND email LIKE '%@x'
CREATE FUNCTION spent(who bigint) RETURNS numeric STABLE LANGUAGE sql
  AS 'SELECT sum(gross) FROM orders WHERE customer = who'
CREATE FUNCTION count_edit() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN NEW.edits := OLD.edits + 1; RETURN NEW; END'
CREATE TRIGGER counts BEFORE UPDATE ON orders FOR EACH ROW WHEN (OLD.net IS DISTINCT FROM NEW.net)
  EXECUTE FUNCTION count_edit()
COMMENT ON TABLE orders IS 'what was bought'
INSERT INTO customers (email) VALUES ('a@x'), ('b@x')
INSERT INTO orders (customer, net) VALUES (1, 10), (1, 2.5), (2, 1)
"""

SHOPPING = """
INSERT INTO customers (email) VALUES ('c@x') RETURNING id, profile, tags, tier
INSERT INTO orders (customer, net) VALUES (3, 5) RETURNING *
UPDATE orders SET net = 3 WHERE id = 2 RETURNING *
SELECT spent(1)
! INSERT INTO customers (email) VALUES ('A@x')
! INSERT INTO customers (email, tier) VALUES ('d@x', 'tin')
! INSERT INTO orders (customer, net) VALUES (9, 1)
! INSERT INTO orders (customer, net) VALUES (1, -1)
DELETE FROM customers WHERE id = 1
SELECT * FROM orders ORDER BY id
"""


def test_what_pg_dump_writes_is_restored(pair, schema, shared_weir, postgres):
    for statement, _ in statements_in(SHOP):
        pair.postgres.execute(statement)
    pair.weir.execute(f"DROP SCHEMA {schema}")
    dump = ["pg_dump", "--no-owner", f"--schema={schema}", postgres]
    script = subprocess.run(dump, check=True, capture_output=True).stdout
    restore = ["psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", shared_weir.dsn]
    restored = subprocess.run(restore, input=script, capture_output=True, check=False)
    assert restored.returncode == 0, restored.stderr.decode()
    found = list(differences(pair, SHOPPING))
    assert not found, "\n".join(found)


def test_sqlalchemy_creates_uses_and_drops_a_model(schema, shared_weir, postgres):
    model = sa.MetaData(schema=schema)
    users = sa.Table(
        "users",
        model,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.String(30), nullable=False, unique=True, comment="as shown"),
        sa.Column("active", sa.Boolean, server_default=sa.true()),
        sa.Column("made", sa.DateTime(timezone=True), server_default=sa.func.now()),
        sa.Column(
            "best_post", sa.BigInteger, sa.ForeignKey("posts.id", name="best", use_alter=True)
        ),
    )
    posts = sa.Table(
        "posts",
        model,
        sa.Column("id", sa.BigInteger, sa.Identity(start=100), primary_key=True),
        sa.Column("user", sa.ForeignKey(users.c.id, ondelete="CASCADE"), index=True),
        sa.Column("rank", sa.Integer, sa.Sequence("ranks", start=7, metadata=model)),
        sa.Column("score", sa.Numeric(5, 2), sa.CheckConstraint("score >= 0")),
        sa.Column("body", sa.JSON),
    )

    def tour(dsn):
        engine = sa.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(dsn))
        with contextlib.ExitStack() as stack:
            stack.callback(engine.dispose)
            model.create_all(engine)
            model.create_all(engine)
            with engine.begin() as session:
                (user,) = session.execute(users.insert(), {"name": "a"}).inserted_primary_key
                session.execute(posts.insert(), {"user": user, "score": 1.5, "body": {"a": [1]}})
                rows = session.execute(
                    sa.select(users.c.active, posts).join(posts, posts.c.user == users.c.id)
                ).all()
            model.drop_all(engine)
            return rows, sa.inspect(engine).get_table_names(schema)

    assert tour(shared_weir.dsn) == tour(postgres) == ([(True, 100, 1, 7, 1.5, {"a": [1]})], [])
