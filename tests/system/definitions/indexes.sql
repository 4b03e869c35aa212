CREATE TABLE t (id int PRIMARY KEY, email text, is_live boolean, ts timestamptz, n int)
INSERT INTO t VALUES (1, 'A@x', true, '2026-01-01', 1), (2, 'a@x', false, NULL, 1), (3, NULL, true, NULL, NULL)
! CREATE UNIQUE INDEX ON t (lower(email))
CREATE UNIQUE INDEX ON t (lower(email)) WHERE is_live
! INSERT INTO t (id, email, is_live) VALUES (4, 'a@X', true)
INSERT INTO t (id, email, is_live) VALUES (4, 'a@X', false)
CREATE INDEX ON t (n DESC NULLS FIRST, id ASC)
CREATE INDEX ON t USING btree (n, id)
CREATE INDEX ON t ((n + 1), (n + 2))
CREATE INDEX ON t ((n::text))
CREATE INDEX ON t (n) INCLUDE (email)
CREATE INDEX ON t ((ts AT TIME ZONE 'UTC'))
CREATE INDEX CONCURRENTLY by_time ON t (ts) WHERE ts IS NOT NULL
SELECT id FROM t WHERE n = 1 ORDER BY id
DROP INDEX t_n_id_idx, t_n_id_idx1, t_expr_expr1_idx, t_n_idx, t_n_email_idx, t_timezone_idx
CREATE INDEX IF NOT EXISTS by_time ON t (n)
! CREATE INDEX by_time ON t (n)
! CREATE INDEX t ON t (n)
! CREATE INDEX ON missing (n)
! CREATE INDEX ON t (missing)
! CREATE INDEX ON t ((n + random()))
! CREATE INDEX ON t (n) WHERE ts < now()
! CREATE INDEX ON t (n) WHERE ts < CURRENT_TIMESTAMP
! CREATE INDEX ON t (date_trunc('day', ts))
! CREATE INDEX ON t ((ts + interval '1 day'))
! CREATE INDEX ON t ((coalesce(ts, ts)::date))
! CREATE INDEX ON t (n) WHERE n = ANY (ARRAY[1, (random() * 9)::int])
! CREATE INDEX ON t (unnest(ARRAY[n, id]))
! CREATE INDEX ON t (n) WHERE n
! CREATE INDEX ON t (((SELECT 1)))
! CREATE INDEX ON t ()
CREATE UNIQUE INDEX some_ids ON t (n) WHERE id = ANY (ARRAY[1, 7])
! INSERT INTO t (id, n) VALUES (7, 1)
ALTER INDEX t_lower_idx RENAME TO live_email
ALTER INDEX t_pkey RENAME TO the_key
! INSERT INTO t (id, email, is_live) VALUES (5, 'a@X', true)
! INSERT INTO t (id) VALUES (1)
! ALTER INDEX live_email RENAME TO by_time
! DROP INDEX t
! DROP TABLE by_time
! DROP INDEX missing
DROP INDEX IF EXISTS missing, live_email
INSERT INTO t (id, email, is_live) VALUES (5, 'a@X', true)
! DROP TABLE missing
DROP TABLE IF EXISTS missing, t
CREATE TABLE by_time (a int)
