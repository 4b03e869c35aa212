-- case: recursion
CREATE FUNCTION fact(n integer) RETURNS numeric AS $$
BEGIN
  IF n <= 1 THEN RETURN 1; END IF;
  RETURN n * fact(n - 1);
END $$ LANGUAGE plpgsql IMMUTABLE;
CREATE FUNCTION fib(n int) RETURNS int AS $$
DECLARE a int; b int;
BEGIN
  IF n < 2 THEN RETURN n; END IF;
  a := fib(n - 1);
  b := fib(n - 2);
  RETURN a + b;
END $$ LANGUAGE plpgsql;
CREATE FUNCTION euclid(a bigint, b bigint) RETURNS bigint AS 'SELECT CASE WHEN b = 0 THEN a ELSE euclid(b, a % b) END' LANGUAGE sql;
SELECT fact(15), fib(12), euclid(1071, 462);
SELECT n, fib(n) FROM generate_series(0, 6) n WHERE fib(n) % 2 = 1 ORDER BY n;

-- case: walk_a_tree
CREATE TABLE staff (id int PRIMARY KEY, boss int, name text, salary int);
INSERT INTO staff VALUES (1, NULL, 'root', 9), (2, 1, 'b', 5), (3, 1, 'a', 4), (4, 2, 'c', 2), (5, 4, 'd', 1);
CREATE FUNCTION chart(top int, lvl int DEFAULT 0) RETURNS TABLE (label text, depth int) AS $$
DECLARE
  child record;
BEGIN
  SELECT repeat('  ', lvl) || s.name, lvl INTO label, depth FROM staff s WHERE s.id = top;
  RETURN NEXT;
  FOR child IN SELECT id FROM staff WHERE boss = top ORDER BY name LOOP
    RETURN QUERY SELECT * FROM chart(child.id, lvl + 1);
  END LOOP;
  RETURN;
END $$ LANGUAGE plpgsql STABLE;
CREATE FUNCTION payroll(top int) RETURNS bigint LANGUAGE sql STABLE AS $$
  WITH RECURSIVE team(id, salary) AS (
    SELECT id, salary FROM staff WHERE id = top
    UNION ALL SELECT s.id, s.salary FROM staff s, team t WHERE s.boss = t.id)
  SELECT sum(salary) FROM team
$$;
SELECT * FROM chart(1);
SELECT name, payroll(id) FROM staff ORDER BY 2 DESC, 1;
SELECT s.name, count(*) FROM staff s, LATERAL chart(s.id) c GROUP BY s.name ORDER BY 1;

-- case: luhn_check
CREATE OR REPLACE FUNCTION luhn(card text) RETURNS boolean AS $$
DECLARE
    digits text := regexp_replace(card, '\D', '', 'g');
    total int := 0;
    d int;
    twice boolean := false;
BEGIN
    FOR i IN REVERSE length(digits)..1 LOOP
        d := substring(digits FROM i FOR 1);
        IF twice THEN
            d := d * 2;
            IF d > 9 THEN d := d - 9; END IF;
        END IF;
        total := total + d;
        twice := NOT twice;
    END LOOP;
    RETURN mod(total, 10) = 0;
END;
$$ LANGUAGE plpgsql IMMUTABLE RETURNS NULL ON NULL INPUT;
CREATE TABLE cards (number text CHECK (luhn(number)));
INSERT INTO cards VALUES ('4539 1488 0343 6467'), (NULL);
INSERT INTO cards VALUES ('4539 1488 0343 6468'); -- fails

-- case: short_codes
CREATE SEQUENCE link_ids START 3840;
CREATE FUNCTION base62(bigint) RETURNS varchar AS $$
DECLARE
  n ALIAS FOR $1;
  alphabet CONSTANT text NOT NULL := '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ';
  result varchar := '';
BEGIN
  LOOP
    result := substr(alphabet, (n % 62)::int + 1, 1) || result;
    n := n / 62;
    EXIT WHEN n = 0;
  END LOOP;
  RETURN result;
END $$ LANGUAGE plpgsql;
CREATE TABLE links (code text PRIMARY KEY DEFAULT base62(nextval('link_ids')), url text);
INSERT INTO links (url) SELECT 'https://example.com/' || i FROM generate_series(1, 6) i;

-- case: loan_schedule
CREATE FUNCTION schedule(principal numeric, yearly_rate numeric, months int, first_due date)
RETURNS TABLE (n int, due date, interest numeric(12,2), repaid numeric(12,2), remaining numeric(12,2))
LANGUAGE plpgsql AS $$
DECLARE
  r numeric := yearly_rate / 12;
  payment numeric(12,2) := principal * r / (1 - power(1 + r, -months));
BEGIN
  remaining := principal;
  FOR i IN 1 .. months LOOP
    n := i;
    due := first_due + (i - 1) * INTERVAL '1 month';
    interest := round(remaining * r, 2);
    repaid := CASE WHEN i = months THEN remaining ELSE payment - interest END;
    remaining := remaining - repaid;
    RETURN NEXT;
  END LOOP;
END $$;
SELECT * FROM schedule(1000, 0.06, 4, '2024-01-31');
SELECT sum(interest) FROM schedule(250000, 0.048, 120, '2024-01-01');

-- case: percentages_in_bare_numerics
CREATE FUNCTION share(part numeric, whole numeric) RETURNS numeric AS $$
DECLARE
  ratio numeric;
BEGIN
  ratio := part / NULLIF(whole, 0);
  ratio := ratio * 100;
  RETURN round(coalesce(ratio, 0), 2);
END $$ LANGUAGE plpgsql;
CREATE FUNCTION compound(amount numeric, rate numeric, years int) RETURNS numeric AS $$
BEGIN
  FOR y IN 1..years LOOP amount := amount * (1 + rate); END LOOP;
  RETURN trunc(amount, 2);
END $$ LANGUAGE plpgsql;
SELECT share(1, 3), share(2, 0), share(22.5, 7), compound(1000, 0.05, 5);

-- case: working_days
CREATE FUNCTION add_working_days(start_date date, days integer) RETURNS date AS $func$
DECLARE
   d date := start_date;
BEGIN
   WHILE days <> 0 LOOP
      d := d + sign(days)::int;
      CONTINUE WHEN EXTRACT(DOW FROM d) IN (0, 6);
      days := days - sign(days);
   END LOOP;
   RETURN d;
END
$func$ LANGUAGE plpgsql;
CREATE FUNCTION age_on(born date, day date) RETURNS int LANGUAGE sql AS $$ SELECT date_part('year', age(day, born))::int $$;
SELECT add_working_days('2024-03-01', 6), add_working_days('2024-03-04', -1), age_on('2000-02-29', '2024-02-28');

-- case: several_outputs
CREATE TABLE film (id int PRIMARY KEY, title varchar(50), length smallint);
INSERT INTO film VALUES (1, 'Alpha', 86), (2, 'Beta', 48), (3, 'Alpine', 185);
create or replace function film_stats(out shortest int, out longest int, out mean numeric)
language plpgsql as $$
begin
  select min(length), max(length), avg(length)::numeric(5,1) into shortest, longest, mean from film;
end;$$;
create function swap(inout x int, inout y int) language plpgsql as $$ begin select x, y into y, x; end $$;
create function search(p_pattern varchar) returns table (film_title varchar, minutes int) language plpgsql as $$
begin
  return query select title, length::integer from film where title ilike p_pattern order by title;
  if not found then raise notice 'nothing like %', p_pattern; end if;
end;$$;
select * from film_stats();
select * from swap(1, 2);
select (swap(3, 4)).x;
select * from search('al%');
select * from search('z%');
do $$ declare s record; a int; b int; begin
  s := film_stats();
  select * into a, b from swap(s.shortest, s.longest);
  raise notice '% %', a, b;
end $$;

-- case: strict_into
CREATE TABLE emp (id int PRIMARY KEY, name text);
INSERT INTO emp VALUES (1, 'sam'), (2, 'sam'), (3, 'kit');
CREATE FUNCTION id_of(who text) RETURNS text AS $$
DECLARE e emp%ROWTYPE;
BEGIN
  SELECT * INTO STRICT e FROM emp WHERE name = who;
  RETURN e.id;
EXCEPTION
  WHEN NO_DATA_FOUND THEN RETURN 'none: ' || SQLERRM;
  WHEN TOO_MANY_ROWS THEN RETURN 'many: ' || SQLERRM;
END $$ LANGUAGE plpgsql;
SELECT id_of('sam'), id_of('kit'), id_of('nobody');
DO $$ DECLARE n int; BEGIN UPDATE emp SET name = upper(name) RETURNING id INTO n; END $$; -- fails
DO $$ DECLARE n int; BEGIN n := (SELECT id FROM emp); END $$; -- fails
DO $$ BEGIN SELECT 1; END $$; -- fails
DO $$ DECLARE n int := 5; t text; BEGIN
  SELECT INTO n, t id, name FROM emp WHERE id = 99;
  RAISE NOTICE '% % %', n, t, FOUND;
  n := count(*) FROM emp WHERE name = 'sam';
  PERFORM 1 FROM emp WHERE id = n;
  RAISE NOTICE '% %', n, FOUND;
  PERFORM * FROM emp WHERE false;
  RAISE NOTICE '%', FOUND;
END $$;

-- case: blocks_labels_and_shadowing
CREATE FUNCTION scopes(quantity int) RETURNS text AS $$
<< outerblock >>
DECLARE
    quantity integer := quantity * 10;
    trail text := '';
BEGIN
    DECLARE
        quantity integer := 80;
    BEGIN
        trail := concat_ws(',', quantity, outerblock.quantity, scopes.quantity);
        outerblock.quantity := 1;
    END;
    <<rows>>
    FOR i IN 1..9 BY 2 LOOP
        <<cols>>
        FOR j IN REVERSE 10..1 BY 3 LOOP
            DECLARE fresh int;
            BEGIN
                fresh := coalesce(fresh, 0) + 1;
                CONTINUE rows WHEN j < i;
                EXIT rows WHEN i = 7;
                trail := trail || ' ' || rows.i || ':' || j || ':' || fresh;
            END;
        END LOOP cols;
    END LOOP;
    <<early>>
    BEGIN
        EXIT early WHEN quantity = 1;
        trail := 'not reached';
    END early;
    RETURN trail;
END outerblock;
$$ LANGUAGE plpgsql;
SELECT scopes(3);

-- case: case_statements
CREATE FUNCTION classify(score int) RETURNS text AS $$
DECLARE grade char(1); parity text;
BEGIN
  CASE
    WHEN score >= 90 THEN grade := 'A';
    WHEN score BETWEEN 50 AND 89 THEN grade := 'B';
    WHEN score < 50 THEN grade := 'F';
  END CASE;
  CASE score % 4
    WHEN 0, 2 THEN parity := 'even';
    WHEN 1 THEN NULL;
    ELSE parity := 'three';
  END CASE;
  IF (CASE WHEN score = 100 THEN true ELSE false END) THEN RETURN 'perfect';
  ELSEIF parity IS NULL THEN RETURN grade;
  END IF;
  RETURN grade || ' ' || parity;
END $$ LANGUAGE plpgsql;
SELECT classify(s) FROM unnest(ARRAY[100, 93, 50, 7]) AS s;
SELECT classify(NULL); -- fails

-- case: arrays
CREATE FUNCTION sorted(xs int[]) RETURNS int[] AS $$
DECLARE tmp int; n int := coalesce(array_length(xs, 1), 0);
BEGIN
  FOR i IN 1..n LOOP
    FOR j IN 1..n - i LOOP
      IF xs[j] > xs[j+1] THEN tmp := xs[j]; xs[j] := xs[j+1]; xs[j+1] := tmp; END IF;
    END LOOP;
  END LOOP;
  RETURN xs;
END $$ LANGUAGE plpgsql;
CREATE FUNCTION primes(upto int) RETURNS SETOF int AS $$
DECLARE known int[]; p int;
BEGIN
  <<candidates>>
  FOR n IN 2..upto LOOP
    FOREACH p IN ARRAY coalesce(known, '{}') LOOP
      CONTINUE candidates WHEN n % p = 0;
    END LOOP;
    known := known || n;
    RETURN NEXT n;
  END LOOP;
END $$ LANGUAGE plpgsql;
SELECT sorted('{5,3,9,1}'), sorted('{}'), sorted(NULL);
SELECT array_agg(p ORDER BY p) FROM primes(30) p;
DO $$ DECLARE names text[]; ids int[]; BEGIN
  names[1] := 'a b'; names[3] := 'c';
  ids := ARRAY(SELECT * FROM primes(10));
  RAISE NOTICE '% % % %', names, ids, array_position(ids, 5), array_remove(ids, 3);
END $$;

-- case: assignment_converts
DO $$
DECLARE
  i int; n numeric(5,2); t text; b boolean; d date; v varchar(3); f float8; ts timestamptz; iv interval; j jsonb;
BEGIN
  i := 2.5; n := 1.005; t := 42; b := 'yes'; d := '2024-02-29'; f := 1 / 4.0; ts := d; iv := '90 minutes'; j := '{"b":1, "a":[1,2]}';
  RAISE NOTICE '% % % % % % % % %', i, n, t, b, d, f, ts, iv, j;
  i := t; t := b; b := 0; i := i / 5;
  RAISE NOTICE '% % %', i, t, b;
  BEGIN v := 'toolong'; EXCEPTION WHEN string_data_right_truncation THEN RAISE NOTICE '%', SQLERRM; END;
  BEGIN n := 1000; EXCEPTION WHEN numeric_value_out_of_range THEN RAISE NOTICE '%', SQLERRM; END;
  BEGIN SELECT n * 999 INTO n; EXCEPTION WHEN numeric_value_out_of_range THEN RAISE NOTICE '%', SQLERRM; END;
  BEGIN i := 2147483647; i := i + 1; EXCEPTION WHEN numeric_value_out_of_range THEN RAISE NOTICE 'overflow at %', i; END;
  BEGIN i := t; EXCEPTION WHEN invalid_text_representation THEN RAISE NOTICE '%', SQLERRM; END;
END $$;
DO $$ DECLARE n int NOT NULL := 1; BEGIN n := NULL; END $$; -- fails
DO $$ DECLARE n CONSTANT int := 1; BEGIN n := 2; END $$; -- fails

-- case: safe_casts
CREATE FUNCTION try_int(p_in text, p_default int DEFAULT NULL) RETURNS int AS $$
BEGIN
  BEGIN
    RETURN $1::int;
  EXCEPTION WHEN others THEN
    RETURN p_default;
  END;
END $$ LANGUAGE plpgsql IMMUTABLE;
CREATE FUNCTION is_json(s text) RETURNS boolean AS $$
BEGIN
  PERFORM s::json;
  RETURN true;
EXCEPTION WHEN invalid_text_representation THEN RETURN false;
END $$ LANGUAGE plpgsql;
SELECT v, try_int(v), try_int(v, -1), is_json(v) FROM (VALUES ('12'), ('1x'), (''), ('[1]')) AS t(v) ORDER BY v;

-- case: a_record_changes_its_fields
CREATE TABLE cats (id int, lives int);
CREATE TABLE dogs (name text, id bigint, good boolean);
INSERT INTO cats VALUES (1, 9), (2, 7), (3, 8);
INSERT INTO dogs VALUES ('rex', 20, true);
CREATE FUNCTION pet(kind text) RETURNS text AS $$
DECLARE r record;
BEGIN
  IF kind = 'cat' THEN SELECT * INTO r FROM cats ORDER BY id; ELSIF kind = 'dog' THEN SELECT * INTO r FROM dogs; END IF;
  IF kind = 'cat' THEN RETURN r.lives; END IF;
  RETURN r.name;
END $$ LANGUAGE plpgsql;
CREATE FUNCTION gaps() RETURNS SETOF int AS $$
DECLARE cur record; prev record; is_first boolean := true;
BEGIN
  FOR cur IN SELECT * FROM cats ORDER BY id LOOP
    IF NOT is_first THEN RETURN NEXT cur.lives - prev.lives; END IF;
    prev := cur; is_first := false;
  END LOOP;
END $$ LANGUAGE plpgsql;
SELECT pet('cat');
SELECT pet('dog');
SELECT pet('cat');
SELECT pet('fish'); -- fails
SELECT * FROM gaps();

-- case: rows_as_arguments
CREATE TABLE people (id int PRIMARY KEY, first text, last text);
INSERT INTO people VALUES (1, 'Ada', 'Byron'), (2, 'Cher', NULL);
CREATE FUNCTION full_name(p people) RETURNS text AS $$
BEGIN
  RETURN p.first || coalesce(' ' || p.last, '');
END $$ LANGUAGE plpgsql;
CREATE FUNCTION shouted() RETURNS SETOF people AS $$
DECLARE p people%rowtype;
BEGIN
  FOR p IN SELECT * FROM people ORDER BY id LOOP
    p.first := upper(full_name(p));
    RETURN NEXT p;
  END LOOP;
END $$ LANGUAGE plpgsql;
SELECT full_name(p) FROM people p ORDER BY id;
SELECT * FROM shouted();

-- case: json_report
CREATE TABLE authors (id int PRIMARY KEY, name text);
CREATE TABLE books (id int PRIMARY KEY, author int, title text, price numeric(6,2));
INSERT INTO authors VALUES (1, 'Ursula'), (2, 'Nobody');
INSERT INTO books VALUES (1, 1, 'Left', 9.99), (2, 1, 'Right', 12);
CREATE FUNCTION author_json(author_id int) RETURNS json LANGUAGE plpgsql STABLE AS $$
DECLARE result json;
BEGIN
  SELECT json_build_object(
           'name', a.name,
           'books', COALESCE((SELECT json_agg(json_build_object('title', b.title, 'price', b.price) ORDER BY b.id)
                              FROM books b WHERE b.author = a.id), '[]'::json))
    INTO result FROM authors a WHERE a.id = author_id;
  RETURN result;
END $$;
SELECT author_json(1), author_json(2), author_json(3);

-- case: optional_filters_and_paging
CREATE TABLE goods (id int PRIMARY KEY, name text, kind text, price numeric(6,2));
INSERT INTO goods SELECT i, 'g' || i, (ARRAY['a', 'b', 'c'])[i % 3 + 1], i * 1.5 FROM generate_series(1, 20) i;
CREATE FUNCTION find_goods(p_kind text DEFAULT NULL, p_max numeric DEFAULT NULL, p_page int DEFAULT 1, p_size int DEFAULT 3)
RETURNS TABLE (id int, price numeric, total bigint) AS $$
BEGIN
  RETURN QUERY
  SELECT g.id, g.price, count(*) OVER ()
  FROM goods g
  WHERE (p_kind IS NULL OR g.kind = p_kind) AND (p_max IS NULL OR g.price <= p_max)
  ORDER BY g.id LIMIT p_size OFFSET (p_page - 1) * p_size;
END $$ LANGUAGE plpgsql;
SELECT * FROM find_goods();
SELECT * FROM find_goods('b', p_page => 2);
SELECT * FROM find_goods(p_max := 5);

-- case: distance_between_points
CREATE FUNCTION km(lat1 float, lon1 float, lat2 float, lon2 float) RETURNS float AS $dist$
    DECLARE
        h float = 0;
    BEGIN
        IF (lat1, lon1) = (lat2, lon2) THEN RETURN 0; END IF;
        /* the haversine /* nested */ formula; */
        h = sin(radians(lat2 - lat1) / 2) ^ 2 + cos(lat1 * pi() / 180) * cos(radians(lat2)) * pow(sin(radians(lon2 - lon1) / 2), 2);
        RETURN 2 * 6371 * asin(sqrt(h));
    END;
$dist$ LANGUAGE plpgsql;
SELECT round(km(52.37, 4.9, 48.86, 2.35)::numeric, 1), km(1, 2, 1, 2);

-- case: ambiguous_name
CREATE TABLE t (id int PRIMARY KEY);
DO $$ DECLARE id int := 1; BEGIN DELETE FROM t WHERE id = id; END $$; -- fails
DO $$ DECLARE id int := 1; BEGIN INSERT INTO t (id) VALUES (id); UPDATE t SET id = t.id + 1; END $$;
