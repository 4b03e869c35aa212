CREATE TABLE t (id int PRIMARY KEY, name varchar(3))
INSERT INTO t VALUES (1, 'a'), (2, 'b')
CREATE FUNCTION f(int) RETURNS int AS 'SELECT $1 + 1' LANGUAGE sql IMMUTABLE STRICT
CREATE FUNCTION f(word text, times int DEFAULT 2) RETURNS text LANGUAGE plpgsql STABLE
  PARALLEL SAFE SECURITY INVOKER COST 5 AS $body$ BEGIN RETURN repeat(word, times); END $body$
SELECT f(1), f(NULL::int), f('ab'::text), f('c', 3)
CREATE FUNCTION escaped() RETURNS text AS E'SELECT \'a\\b\'' LANGUAGE 'sql'
CREATE FUNCTION inline(a double precision, double precision = 0.5) RETURNS double precision RETURN a * $2
CREATE FUNCTION loose(x numeric(3,1), t.name%TYPE) RETURNS varchar(1) LANGUAGE sql AS $$ SELECT x::text || $2 $$
SELECT escaped(), inline(3), loose(123.45, 'long')
CREATE FUNCTION split(n int, OUT half int, rest OUT int) LANGUAGE plpgsql AS $$ BEGIN half := n / 2; rest := n % 2; END $$
CREATE FUNCTION listed(least_id int) RETURNS TABLE (key int, label text) LANGUAGE sql AS $$ SELECT id, name FROM t WHERE id >= least_id ORDER BY id $$
CREATE FUNCTION everything() RETURNS SETOF t LANGUAGE sql AS $$ SELECT * FROM t $$
CREATE FUNCTION numbers() RETURNS SETOF int ROWS 2 LANGUAGE plpgsql AS $$ BEGIN RETURN NEXT 1; RETURN NEXT 2; END $$
CREATE FUNCTION first_row() RETURNS t LANGUAGE sql AS $$ SELECT * FROM t WHERE id = 1 $$
CREATE FUNCTION clear(n int) RETURNS void LANGUAGE sql AS $$ DELETE FROM t WHERE id = n $$
CREATE PROCEDURE bump(INOUT n int, OUT was int, step int = 1) LANGUAGE plpgsql AS $$ BEGIN was := n; n := n + step; END $$
SELECT * FROM split(7)
SELECT * FROM listed(2)
SELECT name FROM everything() ORDER BY id
SELECT * FROM numbers()
SELECT * FROM first_row()
CALL bump(1, NULL)

! CREATE FUNCTION f(n int) RETURNS int LANGUAGE sql AS 'SELECT 1'
CREATE OR REPLACE FUNCTION f(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT n + 2'
SELECT f(1)
! CREATE OR REPLACE FUNCTION f(m int) RETURNS int LANGUAGE sql AS 'SELECT 1'
! CREATE OR REPLACE FUNCTION f(n int) RETURNS text LANGUAGE sql AS $$ SELECT 'a' $$
! CREATE OR REPLACE FUNCTION f(word text, times int) RETURNS text LANGUAGE sql AS 'SELECT word'
! CREATE OR REPLACE PROCEDURE f(n int) LANGUAGE sql AS 'SELECT 1'
! CREATE OR REPLACE FUNCTION f(n int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN'
SELECT f(1)
! CREATE FUNCTION bad() RETURNS int AS 'SELECT 1'
! CREATE FUNCTION bad() RETURNS int LANGUAGE sql
! CREATE FUNCTION bad() LANGUAGE sql AS 'SELECT 1'
! CREATE FUNCTION bad() RETURNS int LANGUAGE sql STABLE VOLATILE AS 'SELECT 1'
! CREATE FUNCTION bad() RETURNS nonsense LANGUAGE sql AS 'SELECT 1'
! CREATE FUNCTION bad(a nonsense) RETURNS int LANGUAGE sql AS 'SELECT 1'
! CREATE FUNCTION bad(a int, a int) RETURNS int LANGUAGE sql AS 'SELECT 1'
! CREATE FUNCTION bad(a int = 1, b int) RETURNS int LANGUAGE sql AS 'SELECT 1'
! CREATE FUNCTION bad(OUT a int = 1) LANGUAGE sql AS 'SELECT 1'
! CREATE FUNCTION bad(OUT a int) RETURNS text LANGUAGE sql AS 'SELECT 1'
! CREATE FUNCTION bad() RETURNS trigger LANGUAGE sql AS 'SELECT 1'
! CREATE FUNCTION bad(a int) RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'
! CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS 'SELECT missing FROM t'
! CREATE PROCEDURE bad() IMMUTABLE LANGUAGE sql AS 'SELECT 1'
SET check_function_bodies = off
CREATE FUNCTION early() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM later'
RESET check_function_bodies
CREATE TABLE later (a int DEFAULT f(1) CHECK (f(a) < 9), b int GENERATED ALWAYS AS (f(a)) STORED, c text DEFAULT f('x'::text))
CREATE UNIQUE INDEX ON later (f(a))
! CREATE INDEX ON later (f(c))
INSERT INTO later DEFAULT VALUES RETURNING *
! INSERT INTO later DEFAULT VALUES
! INSERT INTO later VALUES (7)
SELECT early()

! DROP FUNCTION f
! DROP FUNCTION f(bigint)
! DROP FUNCTION f(int)
! DROP FUNCTION bump(int, int)
! DROP PROCEDURE split(int)
DROP FUNCTION f(integer) CASCADE
INSERT INTO later VALUES (7), (7) RETURNING *
DROP FUNCTION IF EXISTS missing(text), missing
ALTER FUNCTION escaped() RENAME TO quoted
! ALTER FUNCTION quoted RENAME TO early
SELECT quoted()
DROP FUNCTION quoted, split(n int, OUT half int, OUT rest int), loose(numeric, varchar)
DROP PROCEDURE bump(int, int, int)
DROP ROUTINE clear(int)
! SELECT quoted()
