"""Seeded queries over two tables and a stream, and the writes that change them."""

import random

SCHEMA = """
CREATE TABLE a (id INTEGER PRIMARY KEY, g INTEGER, n INTEGER, t TEXT, ts TIMESTAMP);
CREATE TABLE b (id INTEGER PRIMARY KEY, g INTEGER, n INTEGER, t TEXT, ts TIMESTAMP);
CREATE STREAM s (id INTEGER, g INTEGER, n INTEGER, t TEXT, ts TIMESTAMP) WITH (partitions = 3)
"""


class Writes:
    """Statements that Weir and the reference both take."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.last_id = 0

    def _or_null(self, value):
        return "NULL" if self.random.random() < 0.15 else value

    def _row(self):
        pick = self.random.randrange
        self.last_id += 1
        # No two rows share a time, so that ASOF joins have one answer.
        at = f"'2026-01-01 00:{pick(50):02}:{pick(60):02}.{self.last_id:06}'"
        values = [pick(6), pick(-20, 40), f"'{self.random.choice(['ab', 'b', 'c d', ''])}'", at]
        return f"({self.last_id}, {', '.join(str(self._or_null(value)) for value in values)})"

    def insert(self, into, rows):
        values = ", ".join(self._row() for _ in range(rows))
        return f"INSERT INTO {into} VALUES {values}"

    def any(self):
        pick, choice = self.random.randrange, self.random.choice
        table = choice("ab")
        where = choice([f"id % 5 = {pick(5)}", f"g = {pick(6)}", f"n > {pick(15, 40)}"])
        change = choice(["n = n + 3", "g = (g + 1) % 6", "n = NULL", "g = NULL", "t = 'b'"])
        return choice(
            [
                self.insert(choice("abs"), pick(1, 8)),
                self.insert(choice("abs"), pick(1, 8)),
                f"UPDATE {table} SET {change} WHERE {where}",
                f"DELETE FROM {table} WHERE {where}",
            ]
        )


class Queries:
    """Each relation has the columns id, g, n and t, so that any may stand inside any other."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choice = self.random.choice

    def _source(self):
        return self.choice("aabs")

    def _condition(self, of="x"):
        number = self.random.randrange(25)
        return self.choice(
            [
                f"{of}.n > {number}",
                f"{of}.n % 3 <> 1",
                f"{of}.g IN (1, 2, 4)",
                f"{of}.t LIKE '%b' OR {of}.n IS NULL",
                f"coalesce({of}.n, 0) + {of}.g < {number}",
            ]
        )

    def _aggregate(self):
        call = self.choice(
            [
                *("count(*)", "count(x.n)", "sum(x.n)", "min(x.n)", "max(x.n)"),
                *("count(DISTINCT x.t)", "sum(DISTINCT x.n)", "bit_xor(x.n)"),
                *("floor(avg(x.n) + 0.001)", "floor(median(x.n))", "count(DISTINCT x.n)"),
            ]
        )
        if not call.startswith("floor") and self.random.random() < 0.2:
            call += f" FILTER (WHERE {self._condition()})"
        return f"({call})::INTEGER"

    def _filtered(self, x, _):
        number = self.choice(["x.n", "x.n / 3", "CASE WHEN x.g > 2 THEN x.n ELSE x.id END"])
        return f"SELECT x.id, x.g, {number} AS n, x.t FROM {x} x WHERE {self._condition()}"

    def _grouped(self, x, _):
        having = self.choice(["", "", " HAVING count(*) > 1", " HAVING max(x.n) > 10"])
        totals = f"{self._aggregate()} AS id, @ AS g, {self._aggregate()} AS n, max(x.t) AS t"
        if self.random.random() < 0.2:
            return f"SELECT {totals.replace('@', 'min(x.g)')} FROM {x} x{having}"
        return f"SELECT {totals.replace('@', 'x.g')} FROM {x} x GROUP BY x.g{having}"

    def _distinct(self, x, _):
        return f"SELECT DISTINCT x.id % 3 AS id, x.g, x.n % 2 AS n, x.t FROM {x} x"

    def _joined(self, x, y):
        kind = self.choice(["", "LEFT", "RIGHT", "FULL"])
        on = self.choice(["x.g = y.g AND x.t = y.t", "x.n = y.n", "x.n = y.n AND x.id < y.id"])
        return f"SELECT x.id, y.g, x.n - y.g AS n, y.t FROM {x} x {kind} JOIN {y} y ON {on}"

    def _asking(self, x, y):
        maybe_not = self.choice(["", "NOT"])
        where = self.choice(
            [
                f"{maybe_not} EXISTS (SELECT 1 FROM {y} y WHERE y.n = x.n)",
                f"{maybe_not} EXISTS (SELECT 1 FROM {y} y WHERE y.g = x.g AND y.n > x.n)",
                f"x.n {maybe_not} IN (SELECT y.n FROM {y} y WHERE {self._condition('y')})",
                f"x.n > (SELECT min(y.n) + 9 FROM {y} y)",
                f"x.g < (SELECT count(*) FROM {y} y WHERE y.t = x.t)",
            ]
        )
        return f"SELECT x.id, x.g, x.n, x.t FROM {x} x WHERE {where}"

    def _combined(self, x, y):
        how = self.choice(["UNION", "UNION ALL", "EXCEPT", "INTERSECT", "EXCEPT ALL"])
        side = "SELECT x.id % 2 AS id, x.g, x.n % 2 AS n, x.t FROM {} x"
        return f"{side.format(x)} {how} {side.format(y)}"

    def _order(self):
        return f"x.n {self.choice(['ASC', 'DESC'])} NULLS LAST, x.id, x.g, x.t"

    def _top(self, x, _):
        count = self.random.randrange(1, 5)
        if self.random.random() < 0.4:
            return f"SELECT x.id, x.g, x.n, x.t FROM {x} x ORDER BY {self._order()} LIMIT {count}"
        place = f"row_number() OVER (PARTITION BY x.g ORDER BY {self._order()})"
        inner = f"SELECT x.id, x.g, x.n, x.t, {place} AS place FROM {x} x"
        return f"SELECT id, g, n, t FROM ({inner}) x WHERE place <= {count}"

    def _windowed(self, x, _):
        call = self.choice(["rank()", "dense_rank()", "sum(x.n)", "lag(x.n)", "count(*)"])
        over = f"{call} OVER (PARTITION BY x.g ORDER BY {self._order()})"
        return f"SELECT x.id, x.g, ({over})::INTEGER AS n, x.t FROM {x} x"

    def _unnested(self, x, _):
        return f"SELECT x.id, x.g, unnest(ARRAY[x.n, x.g]) AS n, x.t FROM {x} x"

    def _shared(self, x, _):
        both = "SELECT x.id, y.g, y.n, x.t FROM w x JOIN w y ON x.n = y.g"
        return f"WITH w AS (SELECT id, g, n, t FROM {x} x) {both}"

    def _by_time(self, *_):
        x, y = self._source(), self._source()
        columns = f"SELECT x.id, y.g, y.n, x.t FROM {x} x"
        outer = self.choice(["", "LEFT"])
        within = "y.ts BETWEEN x.ts - INTERVAL '5 minutes' AND x.ts"
        return self.choice(
            [
                f"{columns} {outer} JOIN {y} y ON x.g = y.g AND {within}",
                f"{columns} ASOF {outer} JOIN {y} y ON x.g = y.g AND x.ts >= y.ts",
            ]
        )

    def query(self, depth=2):
        shapes = [self._filtered, self._grouped, self._grouped, self._distinct, self._joined]
        shapes += [self._asking, self._combined, self._top, self._windowed, self._unnested]
        shape = self.choice([*shapes, self._shared, self._by_time])
        return shape(self._relation(depth - 1), self._relation(depth - 1))

    def _relation(self, depth):
        if depth == 0 or self.random.random() < 0.4:
            return self._source()
        return f"({self.query(depth)})"
