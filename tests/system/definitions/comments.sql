CREATE TABLE t (id serial PRIMARY KEY, n int)
CREATE FUNCTION f(int) RETURNS int LANGUAGE sql AS 'SELECT 1'
COMMENT ON TABLE t IS 'the table''s'
COMMENT ON COLUMN t.n IS E'two\nlines'
COMMENT ON INDEX t_pkey IS $$the key$$
COMMENT ON SEQUENCE t_id_seq IS 'the ids'
COMMENT ON FUNCTION f(int) IS 'one'
SELECT obj_description('t'::regclass, 'pg_class'), col_description('t'::regclass, 2)
CREATE TABLE u (LIKE t INCLUDING COMMENTS)
COMMENT ON TABLE t IS NULL
SELECT obj_description('t'::regclass, 'pg_class'), col_description('u'::regclass, 2)
! COMMENT ON TABLE missing IS 'x'
! COMMENT ON TABLE t_pkey IS 'x'
! COMMENT ON COLUMN t.missing IS 'x'
! COMMENT ON COLUMN n IS 'x'
! COMMENT ON FUNCTION f(text) IS 'x'
! COMMENT ON TRIGGER missing ON t IS 'x'
