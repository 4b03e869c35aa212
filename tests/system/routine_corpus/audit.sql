-- case: audit_log_with_jsonb
CREATE TABLE customers (id serial PRIMARY KEY, name text NOT NULL, email text, vip boolean DEFAULT false);
CREATE TABLE audit_log (
    id bigserial PRIMARY KEY,
    table_name text NOT NULL,
    operation text NOT NULL,
    old_data jsonb,
    new_data jsonb
);
CREATE OR REPLACE FUNCTION audit_trigger_func()
RETURNS TRIGGER AS $$
BEGIN
    IF (TG_OP = 'DELETE') THEN
        INSERT INTO audit_log (table_name, operation, old_data) VALUES (TG_TABLE_NAME, TG_OP, to_jsonb(OLD));
        RETURN OLD;
    ELSIF (TG_OP = 'UPDATE') THEN
        INSERT INTO audit_log (table_name, operation, old_data, new_data)
        VALUES (TG_TABLE_NAME, TG_OP, to_jsonb(OLD), to_jsonb(NEW));
        RETURN NEW;
    ELSIF (TG_OP = 'INSERT') THEN
        INSERT INTO audit_log (table_name, operation, new_data) VALUES (TG_TABLE_NAME, TG_OP, to_jsonb(NEW));
        RETURN NEW;
    END IF;
    RETURN NULL;
END;
$$ LANGUAGE plpgsql SECURITY DEFINER;
CREATE TRIGGER customers_audit AFTER INSERT OR UPDATE OR DELETE ON customers
    FOR EACH ROW EXECUTE FUNCTION audit_trigger_func();
INSERT INTO customers (name, email) VALUES ('Ada', 'ada@example.com'), ('Bo "the" O''Neil', NULL);
UPDATE customers SET vip = true WHERE id = 2;
DELETE FROM customers WHERE name = 'Ada';
SELECT operation, new_data->>'name', old_data->'vip' FROM audit_log ORDER BY id;

-- case: audit_in_one_statement
create table products (sku varchar(12) primary key, price numeric(10,2), tags text[], added date);
create table changes (n int generated always as identity primary key, what text, before jsonb, after jsonb);
create function log_change() returns trigger language plpgsql as $fn$
begin
  insert into changes (what, before, after)
  values (lower(tg_op) || ' ' || tg_table_name, to_jsonb(old), row_to_json(new)::jsonb);
  return coalesce(new, old);
end $fn$;
create trigger log_change before insert or update or delete on products for each row execute procedure log_change();
insert into products values ('A-1', 9.5, '{new,sale}', '2024-02-29');
update products set price = price * 1.1;
delete from products;

-- case: audit_changed_columns_only
CREATE TABLE settings (id int PRIMARY KEY, theme text, font_size int, beta boolean);
CREATE TABLE settings_diff (id int, col text, was text, now_is text);
CREATE FUNCTION diff_settings() RETURNS trigger AS $$
DECLARE
    k text;
    old_j jsonb := to_jsonb(OLD);
    new_j jsonb := to_jsonb(NEW);
BEGIN
    FOR k IN SELECT jsonb_object_keys(new_j) LOOP
        IF old_j -> k IS DISTINCT FROM new_j -> k THEN
            INSERT INTO settings_diff VALUES (NEW.id, k, old_j ->> k, new_j ->> k);
        END IF;
    END LOOP;
    RETURN NEW;
END;
$$ LANGUAGE plpgsql;
CREATE TRIGGER diff AFTER UPDATE ON settings FOR EACH ROW
    WHEN (OLD.* IS DISTINCT FROM NEW.*) EXECUTE FUNCTION diff_settings();
INSERT INTO settings VALUES (1, 'dark', 12, NULL), (2, 'light', 14, true);
UPDATE settings SET font_size = 14;
UPDATE settings SET beta = false, theme = NULL WHERE id = 1;

-- case: audit_diff_by_jsonb_each
CREATE TABLE people (id int PRIMARY KEY, first_name text, age int, updated int DEFAULT 0);
CREATE TABLE people_log (person int, delta jsonb);
CREATE FUNCTION people_delta() RETURNS trigger AS $body$
DECLARE
  v_delta jsonb;
BEGIN
  SELECT jsonb_object_agg(n.key, n.value) INTO v_delta
    FROM jsonb_each(to_jsonb(NEW) - 'updated') n
    JOIN jsonb_each(to_jsonb(OLD)) o ON o.key = n.key
   WHERE n.value IS DISTINCT FROM o.value;
  IF v_delta IS NOT NULL THEN
    INSERT INTO people_log VALUES (NEW.id, v_delta || jsonb_build_object('op', TG_OP));
  END IF;
  RETURN NULL;
END
$body$ LANGUAGE plpgsql;
CREATE TRIGGER t AFTER UPDATE ON people FOR EACH ROW EXECUTE FUNCTION people_delta();
INSERT INTO people VALUES (1, 'Li', 30);
UPDATE people SET age = 31, updated = 1;
UPDATE people SET updated = 2;

-- case: audit_table_with_new_star
CREATE TABLE emp (empname text NOT NULL, salary integer);
CREATE TABLE emp_trail (operation char(1) NOT NULL, empname text NOT NULL, salary integer);
CREATE FUNCTION keep_trail() RETURNS TRIGGER AS $trail$
    BEGIN
        CASE TG_OP
            WHEN 'DELETE' THEN INSERT INTO emp_trail SELECT 'D', OLD.*;
            WHEN 'UPDATE' THEN INSERT INTO emp_trail SELECT 'U', NEW.*;
            ELSE INSERT INTO emp_trail VALUES ('I', NEW.*);
        END CASE;
        RETURN NULL; -- an AFTER trigger's result does not matter
    END;
$trail$ LANGUAGE plpgsql;
CREATE TRIGGER trail AFTER INSERT OR UPDATE OR DELETE ON emp FOR EACH ROW EXECUTE FUNCTION keep_trail();
INSERT INTO emp VALUES ('kim', 100), ('kim', 100), ('sam', NULL);
UPDATE emp SET salary = coalesce(salary, 0) + 5;
DELETE FROM emp WHERE empname = 'kim';

-- case: updated_at_stamp
CREATE TABLE notes (
  id BIGSERIAL PRIMARY KEY,
  body TEXT,
  created_at TIMESTAMPTZ NOT NULL DEFAULT '2020-01-01',
  updated_at TIMESTAMPTZ NOT NULL DEFAULT '2020-01-01'
);
CREATE OR REPLACE FUNCTION trigger_set_timestamp()
RETURNS TRIGGER AS $$
BEGIN
  IF ROW(NEW.*) IS DISTINCT FROM ROW(OLD.*) THEN
    NEW.updated_at = NOW();
    RETURN NEW;
  ELSE
    RETURN OLD;
  END IF;
END;
$$ language 'plpgsql';
CREATE TRIGGER set_timestamp BEFORE UPDATE ON notes FOR EACH ROW EXECUTE PROCEDURE trigger_set_timestamp();
INSERT INTO notes (body) VALUES ('a'), ('b');
UPDATE notes SET body = 'b' RETURNING id, updated_at = now(), updated_at = created_at;
DELETE FROM notes WHERE updated_at > now() - interval '1 hour';

-- case: one_function_for_many_tables
CREATE TABLE posts (id int PRIMARY KEY, title text, author_id int);
CREATE TABLE comments (id int PRIMARY KEY, post_id int, body text);
CREATE TABLE likes (user_id int, post_id int, PRIMARY KEY (user_id, post_id));
CREATE TABLE feed (seq serial PRIMARY KEY, line text);
CREATE FUNCTION feed_item() RETURNS trigger AS $$
DECLARE
  source text := TG_TABLE_NAME;
  msg text;
BEGIN
  IF TG_TABLE_NAME = 'posts' THEN
    INSERT INTO feed (line) VALUES (format('%s wrote %L', NEW.author_id, NEW.title));
    RETURN NEW;
  END IF;
  IF source = 'comments' THEN
    msg := 'comment on ' || NEW.post_id || ': ' || left(NEW.body, 5);
  ELSE
    msg := concat(NEW.user_id, ' likes ', NEW.post_id);
  END IF;
  INSERT INTO feed (line) VALUES (msg);
  RETURN NEW;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER f AFTER INSERT ON posts FOR EACH ROW EXECUTE FUNCTION feed_item();
CREATE TRIGGER f AFTER INSERT ON comments FOR EACH ROW EXECUTE FUNCTION feed_item();
CREATE TRIGGER f AFTER INSERT ON likes FOR EACH ROW EXECUTE FUNCTION feed_item();
INSERT INTO posts VALUES (1, 'It''s here', 7);
INSERT INTO comments VALUES (1, 1, 'congratulations');
INSERT INTO likes VALUES (9, 1);

-- case: stamp_only_if_the_column_exists
CREATE TABLE with_rev (id int PRIMARY KEY, v text, revision int DEFAULT 1);
CREATE TABLE without_rev (id int PRIMARY KEY, v text);
CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF to_jsonb(NEW) ? 'revision' THEN
    NEW.revision := OLD.revision + 1;
  END IF;
  RETURN NEW;
END $$;
CREATE TRIGGER bump BEFORE UPDATE ON with_rev FOR EACH ROW EXECUTE FUNCTION bump();
CREATE TRIGGER bump BEFORE UPDATE ON without_rev FOR EACH ROW EXECUTE FUNCTION bump();
INSERT INTO with_rev VALUES (1, 'a');
INSERT INTO without_rev VALUES (1, 'a');
UPDATE with_rev SET v = 'b';
UPDATE without_rev SET v = 'b';

-- case: trigger_arguments
CREATE TABLE docs (id int PRIMARY KEY, owner text, state text);
CREATE FUNCTION describe() RETURNS trigger AS $$
DECLARE
  arg text;
BEGIN
  RAISE NOTICE '% % % % on %.% with % arguments', TG_NAME, TG_WHEN, TG_LEVEL, TG_OP, TG_TABLE_SCHEMA, TG_TABLE_NAME, TG_NARGS;
  FOR i IN 0..TG_NARGS-1 LOOP
    RAISE NOTICE 'argument % is %', i, TG_ARGV[i];
  END LOOP;
  IF TG_NARGS > 0 THEN
    FOREACH arg IN ARRAY TG_ARGV LOOP
      IF to_jsonb(NEW) ->> arg IS NULL THEN
        RAISE EXCEPTION 'column % is required', quote_ident(arg) USING ERRCODE = 'not_null_violation';
      END IF;
    END LOOP;
  END IF;
  RAISE NOTICE 'first %, rest %, last at %', TG_ARGV[0], TG_ARGV[1:], array_upper(TG_ARGV, 1);
  RETURN NEW;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER required BEFORE INSERT ON docs FOR EACH ROW EXECUTE FUNCTION describe('owner', state);
CREATE TRIGGER whole AFTER INSERT OR TRUNCATE ON docs EXECUTE FUNCTION describe();
INSERT INTO docs VALUES (1, 'ann', 'draft');
INSERT INTO docs VALUES (2, 'ann', NULL); -- fails
TRUNCATE docs;

-- case: history_table_with_validity
CREATE TABLE prices (item text PRIMARY KEY, amount numeric(8,2) NOT NULL, as_of date NOT NULL);
CREATE TABLE price_history (item text, amount numeric(8,2), valid_from date, valid_to date, PRIMARY KEY (item, valid_from));
CREATE FUNCTION version_price() RETURNS trigger AS $$
BEGIN
  IF TG_OP IN ('UPDATE', 'DELETE') THEN
    UPDATE price_history
       SET valid_to = CASE WHEN TG_OP = 'DELETE' THEN 'infinity'::date ELSE NEW.as_of - 1 END
     WHERE item = OLD.item AND valid_to IS NULL;
  END IF;
  IF TG_OP <> 'DELETE' THEN
    INSERT INTO price_history (item, amount, valid_from) VALUES (NEW.item, NEW.amount, NEW.as_of);
  END IF;
  RETURN NULL;
END;
$$ LANGUAGE plpgsql;
CREATE TRIGGER version_price AFTER INSERT OR UPDATE OF amount OR DELETE ON prices FOR EACH ROW EXECUTE FUNCTION version_price();
INSERT INTO prices VALUES ('tea', 3, '2024-01-01'), ('jam', 4.25, '2024-01-01');
UPDATE prices SET amount = 3.333, as_of = '2024-03-01' WHERE item = 'tea';
UPDATE prices SET as_of = '2024-04-01';
UPDATE prices SET amount = 1, as_of = '2024-01-01' WHERE item = 'jam'; -- fails
DELETE FROM prices WHERE item = 'jam';

-- case: archive_by_dynamic_table_name
CREATE TABLE tickets (id int PRIMARY KEY, subject text);
CREATE TABLE tickets_archive (id int, subject text);
CREATE FUNCTION archive_row() RETURNS trigger AS $$
BEGIN
  EXECUTE format('INSERT INTO %I.%I SELECT ($1).*', TG_TABLE_SCHEMA, TG_TABLE_NAME || '_archive') USING OLD;
  RETURN OLD;
END;
$$ LANGUAGE plpgsql;
CREATE TRIGGER archive BEFORE DELETE ON tickets FOR EACH ROW EXECUTE FUNCTION archive_row();
INSERT INTO tickets VALUES (1, 'printer'), (2, NULL), (3, 'vpn');
DELETE FROM tickets WHERE id < 3;

-- case: read_a_field_by_its_name
CREATE TABLE files (id int PRIMARY KEY, path text, size_bytes bigint);
CREATE TABLE seen (value text);
CREATE FUNCTION note_field() RETURNS trigger AS $$
DECLARE
  _val text;
BEGIN
  EXECUTE format('SELECT ($1).%I::text', TG_ARGV[0]) INTO _val USING NEW;
  INSERT INTO seen VALUES (_val);
  RETURN NEW;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER a AFTER INSERT ON files FOR EACH ROW EXECUTE FUNCTION note_field('path');
CREATE TRIGGER b AFTER INSERT ON files FOR EACH ROW EXECUTE FUNCTION note_field('size_bytes');
INSERT INTO files VALUES (1, '/a', 5000000000), (2, '/b', NULL);

-- case: outbox_with_a_record_variable
CREATE TABLE orders (id int PRIMARY KEY, status text, total numeric(10,2));
CREATE TABLE outbox (id bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY, aggregate_id text, payload jsonb);
CREATE FUNCTION to_outbox() RETURNS trigger AS $$
DECLARE
    rec RECORD;
    payload jsonb;
BEGIN
    IF TG_OP = 'DELETE' THEN rec := OLD; ELSE rec := NEW; END IF;
    payload = json_build_object('type', 'order.' || lower(TG_OP), 'data', row_to_json(rec), 'was', OLD.status);
    INSERT INTO outbox (aggregate_id, payload) VALUES (rec.id, payload);
    RETURN rec;
END;
$$ LANGUAGE plpgsql;
CREATE TRIGGER to_outbox BEFORE INSERT OR UPDATE OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION to_outbox();
INSERT INTO orders VALUES (5, 'new', 10.50);
UPDATE orders SET status = 'paid';
DELETE FROM orders;

-- case: statement_audit_with_transition_tables
CREATE TABLE readings (sensor int, value double precision);
CREATE TABLE batches (n serial PRIMARY KEY, op text, row_count bigint, total double precision);
CREATE FUNCTION log_batch() RETURNS trigger AS $$
BEGIN
    IF (TG_OP = 'DELETE') THEN
        INSERT INTO batches (op, row_count, total) SELECT 'D', count(*), sum(o.value) FROM old_table o;
    ELSIF (TG_OP = 'UPDATE') THEN
        INSERT INTO batches (op, row_count, total)
        SELECT 'U', count(*), sum(n.value - o.value) FROM new_table n JOIN old_table o USING (sensor);
    ELSIF (TG_OP = 'INSERT') THEN
        INSERT INTO batches (op, row_count, total) SELECT 'I', count(*), sum(value) FROM new_table;
    END IF;
    RETURN NULL;
END;
$$ LANGUAGE plpgsql;
CREATE TRIGGER i AFTER INSERT ON readings REFERENCING NEW TABLE AS new_table FOR EACH STATEMENT EXECUTE FUNCTION log_batch();
CREATE TRIGGER u AFTER UPDATE ON readings REFERENCING OLD TABLE AS old_table NEW TABLE AS new_table FOR EACH STATEMENT EXECUTE FUNCTION log_batch();
CREATE TRIGGER d AFTER DELETE ON readings REFERENCING OLD TABLE AS old_table FOR EACH STATEMENT EXECUTE FUNCTION log_batch();
INSERT INTO readings SELECT g, g * 0.5 FROM generate_series(1, 10) g;
UPDATE readings SET value = value * 2 WHERE sensor > 7;
DELETE FROM readings WHERE sensor > 100;
DELETE FROM readings WHERE sensor % 2 = 0;

-- case: copy_a_batch_with_star
CREATE TABLE inbox (who text, n int);
CREATE TABLE mirror (who text, n int);
CREATE TABLE as_json (doc jsonb);
CREATE FUNCTION mirror_rows() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE r record;
BEGIN
  INSERT INTO mirror SELECT * FROM added;
  INSERT INTO as_json SELECT to_jsonb(a) FROM added a;
  FOR r IN SELECT * FROM added ORDER BY n DESC LOOP
    RAISE NOTICE 'added %', r;
  END LOOP;
  RETURN NULL;
END $$;
CREATE TRIGGER m AFTER INSERT ON inbox REFERENCING NEW TABLE added FOR EACH STATEMENT EXECUTE FUNCTION mirror_rows();
INSERT INTO inbox VALUES ('x y', 1), (NULL, 2);

-- case: columns_from_the_catalog
CREATE TABLE contacts (id int PRIMARY KEY, name text, phone text, score int);
CREATE TABLE field_log (tbl text, field text, before text, after text, row_total bigint);
CREATE FUNCTION log_fields() RETURNS trigger AS $$
DECLARE
    ri RECORD;
    was TEXT;
    is_now TEXT;
    total BIGINT;
BEGIN
    EXECUTE 'SELECT count(*) FROM ' || TG_RELID::regclass INTO total;
    FOR ri IN
        SELECT column_name FROM information_schema.columns
        WHERE table_schema = quote_ident(TG_TABLE_SCHEMA) AND table_name = quote_ident(TG_TABLE_NAME)
        ORDER BY ordinal_position
    LOOP
        EXECUTE 'SELECT ($1).' || ri.column_name || '::text, ($2).' || ri.column_name || '::text' INTO was, is_now USING OLD, NEW;
        IF was IS DISTINCT FROM is_now THEN
            INSERT INTO field_log VALUES (TG_RELID::regclass::text, ri.column_name, was, is_now, total);
        END IF;
    END LOOP;
    RETURN NEW;
END;
$$ LANGUAGE plpgsql;
CREATE TRIGGER log_fields AFTER INSERT OR UPDATE ON contacts FOR EACH ROW EXECUTE PROCEDURE log_fields();
INSERT INTO contacts VALUES (1, 'Max', NULL, 3);
UPDATE contacts SET phone = '555', score = score + 1;

-- case: whole_rows_as_text_and_json
CREATE TABLE parts (id int PRIMARY KEY, label text, weight numeric(6,3));
CREATE TABLE part_log (n serial, line text, doc json);
CREATE FUNCTION log_part() RETURNS trigger AS $$
BEGIN
  IF NEW IS NOT DISTINCT FROM OLD THEN RETURN NULL; END IF;
  INSERT INTO part_log (line, doc) VALUES (concat(OLD::text, ' -> ', ROW(NEW.*)), row_to_json(NEW.*));
  RETURN NULL;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER log_part AFTER INSERT OR UPDATE ON parts FOR EACH ROW EXECUTE FUNCTION log_part();
INSERT INTO parts VALUES (1, 'hex nut', 0.25), (2, NULL, NULL);
UPDATE parts SET weight = 0.25;
