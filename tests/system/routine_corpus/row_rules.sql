-- case: normalise_and_validate_email
CREATE TABLE users (id serial PRIMARY KEY, email varchar(30) UNIQUE, name text, age int);
CREATE FUNCTION check_user() RETURNS trigger AS $check_user$
    BEGIN
        NEW.email := lower(trim(NEW.email));
        NEW.name := initcap(nullif(btrim(NEW.name), ''));
        IF NEW.email IS NULL THEN
            RAISE EXCEPTION 'email cannot be null';
        END IF;
        IF NEW.email !~ '^[a-z0-9._%+-]+@[a-z0-9.-]+\.[a-z]{2,}$' THEN
            RAISE EXCEPTION 'Invalid email: %', NEW.email
                USING HINT = 'Check the domain', DETAIL = format('User %s', NEW.name), ERRCODE = '22023';
        END IF;
        IF NEW.age NOT BETWEEN 0 AND 130 THEN
            RAISE check_violation USING MESSAGE = NEW.name || ' cannot be ' || NEW.age, COLUMN = 'age', TABLE = TG_TABLE_NAME;
        END IF;
        RETURN NEW;
    END;
$check_user$ LANGUAGE plpgsql;
CREATE TRIGGER check_user BEFORE INSERT OR UPDATE ON users FOR EACH ROW EXECUTE FUNCTION check_user();
INSERT INTO users (email, name, age) VALUES ('  Jo@Example.COM ', ' jo ann ', 30), ('b@x.io', '  ', NULL) RETURNING *;
INSERT INTO users (email, name) VALUES ('nope', 'zed'); -- fails
INSERT INTO users (name) VALUES ('zed'); -- fails
INSERT INTO users (email) VALUES ('JO@example.com'); -- fails
UPDATE users SET age = 200 WHERE id = 1; -- fails

-- case: unique_slugs
CREATE TABLE articles (id serial PRIMARY KEY, title text NOT NULL, slug text NOT NULL UNIQUE);
CREATE OR REPLACE FUNCTION slugify("value" TEXT) RETURNS TEXT AS $$
  WITH lowered AS (SELECT lower("value") AS "value"),
  hyphenated AS (SELECT regexp_replace("value", '[^a-z0-9]+', '-', 'gi') AS "value" FROM lowered)
  SELECT trim(BOTH '-' FROM "value") FROM hyphenated;
$$ LANGUAGE SQL STRICT IMMUTABLE;
CREATE FUNCTION set_slug() RETURNS trigger AS $$
DECLARE
  base_slug text := slugify(NEW.title);
  candidate text := base_slug;
  counter   integer := 1;
BEGIN
  WHILE EXISTS (SELECT 1 FROM articles WHERE slug = candidate AND id != NEW.id) LOOP
    counter := counter + 1;
    candidate := base_slug || '-' || counter;
  END LOOP;
  NEW.slug := candidate;
  RETURN NEW;
END
$$ LANGUAGE plpgsql;
CREATE TRIGGER set_slug BEFORE INSERT ON articles FOR EACH ROW WHEN (NEW.slug IS NULL) EXECUTE FUNCTION set_slug();
INSERT INTO articles (title) VALUES ('Hello, World!'), ('hello world'), ('  HELLO   world?');
INSERT INTO articles (title, slug) VALUES ('Other', 'mine');
SELECT slugify(NULL), slugify(title) FROM articles ORDER BY id;

-- case: soft_delete
create table accounts (id int primary key, name text, deleted boolean not null default false);
create table sessions (token text primary key, account_id int references accounts);
create function soft_delete() returns trigger as $$
begin
  if old.deleted then
    return old;
  end if;
  update accounts set deleted = true where id = old.id;
  delete from sessions where account_id = old.id;
  return null;
end;
$$ language plpgsql;
create trigger soft_delete before delete on accounts for each row execute function soft_delete();
insert into accounts values (1, 'a'), (2, 'b'), (3, 'c');
insert into sessions values ('t1', 1), ('t2', 2), ('t3', 3);
delete from accounts where id <= 2;
delete from accounts where id = 1 returning *;

-- case: order_state_machine
CREATE TABLE orders (id int PRIMARY KEY, status text NOT NULL DEFAULT 'new', steps text[] NOT NULL DEFAULT '{}');
CREATE FUNCTION enforce_transition() RETURNS trigger AS $$
DECLARE
    allowed text[];
BEGIN
    IF NEW.status = OLD.status THEN RETURN NEW; END IF;
    allowed := CASE OLD.status
        WHEN 'new' THEN ARRAY['paid', 'cancelled']
        WHEN 'paid' THEN ARRAY['shipped', 'refunded']
        ELSE ARRAY[]::text[]
    END;
    IF NOT (NEW.status = ANY (allowed)) THEN
        RAISE EXCEPTION 'Order %: % -> % is not one of %', OLD.id, OLD.status, NEW.status, allowed USING ERRCODE = 'OR001';
    END IF;
    NEW.steps := array_append(OLD.steps, OLD.status);
    RETURN NEW;
END;
$$ LANGUAGE plpgsql;
CREATE TRIGGER trg BEFORE UPDATE OF status ON orders FOR EACH ROW EXECUTE FUNCTION enforce_transition();
INSERT INTO orders (id) VALUES (1), (2);
UPDATE orders SET status = 'paid';
UPDATE orders SET status = 'shipped' WHERE id = 1;
UPDATE orders SET status = 'refunded' WHERE id = 1; -- fails
UPDATE orders SET status = 'new' WHERE id = 2; -- fails

-- case: transitions_from_a_table
CREATE TABLE moves (from_state text, event text, to_state text, PRIMARY KEY (from_state, event));
CREATE TABLE machines (id int PRIMARY KEY, state text);
CREATE TABLE events (id serial PRIMARY KEY, machine int REFERENCES machines, event text, outcome text);
INSERT INTO moves VALUES ('off', 'push', 'on'), ('on', 'push', 'off'), ('on', 'kick', 'broken');
INSERT INTO machines VALUES (1, 'off');
CREATE FUNCTION apply_event() RETURNS trigger AS '
BEGIN
  UPDATE machines m SET state = t.to_state FROM moves t
   WHERE m.id = NEW.machine AND t.from_state = m.state AND t.event = NEW.event
  RETURNING m.state INTO NEW.outcome;
  IF NOT FOUND THEN
    RAISE WARNING ''ignored "%"'', NEW.event;
    NEW.outcome := ''ignored'';
  END IF;
  RETURN NEW;
END' LANGUAGE plpgsql;
CREATE TRIGGER apply_event BEFORE INSERT ON events FOR EACH ROW EXECUTE PROCEDURE apply_event();
INSERT INTO events (machine, event) VALUES (1, 'kick'), (1, 'push'), (1, 'kick'), (1, 'push');

-- case: append_only_table
CREATE TABLE ledger (id serial PRIMARY KEY, note text);
CREATE FUNCTION forbid() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION '% is not allowed on %', TG_OP, TG_TABLE_NAME USING ERRCODE = 'insufficient_privilege';
END $$;
CREATE TRIGGER no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger FOR EACH STATEMENT EXECUTE FUNCTION forbid();
INSERT INTO ledger (note) VALUES ('one');
UPDATE ledger SET note = 'two'; -- fails
DELETE FROM ledger WHERE false; -- fails
TRUNCATE ledger; -- fails

-- case: optimistic_locking
CREATE TABLE "Document" ("Id" int PRIMARY KEY, "Text" text, "RowVersion" int NOT NULL DEFAULT 0);
CREATE FUNCTION "CheckVersion"() RETURNS TRIGGER AS $BODY$
BEGIN
	IF NEW."RowVersion" <> OLD."RowVersion" THEN
		RAISE SQLSTATE '55000' USING MESSAGE = 'stale: ' || NEW."RowVersion" || ' vs ' || OLD."RowVersion";
	END IF;
	NEW."RowVersion" := OLD."RowVersion" + 1;
	RETURN NEW;
END;
$BODY$
  LANGUAGE plpgsql VOLATILE
  COST 100;
CREATE TRIGGER "Document_Version" BEFORE UPDATE ON "Document" FOR EACH ROW EXECUTE PROCEDURE "CheckVersion"();
INSERT INTO "Document" ("Id", "Text") VALUES (1, 'a');
UPDATE "Document" SET "Text" = 'b', "RowVersion" = 0 WHERE "Id" = 1;
UPDATE "Document" SET "Text" = 'c', "RowVersion" = 0 WHERE "Id" = 1; -- fails

-- case: no_double_booking
CREATE TABLE bookings (id serial PRIMARY KEY, room int NOT NULL, starts timestamp NOT NULL, ends timestamp NOT NULL, minutes int);
CREATE INDEX ON bookings (room, starts);
CREATE FUNCTION no_overlap() RETURNS trigger AS $$
DECLARE
  clash bookings%ROWTYPE;
BEGIN
  SELECT * INTO clash FROM bookings b
   WHERE b.room = NEW.room AND b.id <> NEW.id AND b.starts < NEW.ends AND NEW.starts < b.ends
   ORDER BY b.starts LIMIT 1;
  IF FOUND THEN
    RAISE exclusion_violation USING MESSAGE = format('room %s is taken from %s for %s', clash.room, clash.starts, clash.ends - clash.starts);
  END IF;
  NEW.minutes := EXTRACT(EPOCH FROM (NEW.ends - NEW.starts)) / 60;
  RETURN NEW;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER no_overlap BEFORE INSERT OR UPDATE ON bookings FOR EACH ROW EXECUTE FUNCTION no_overlap();
INSERT INTO bookings (room, starts, ends) VALUES (1, '2024-05-01 09:00', '2024-05-01 10:30'), (1, '2024-05-01 10:30', '2024-05-01 11:00');
INSERT INTO bookings (room, starts, ends) VALUES (1, '2024-05-01 10:00', '2024-05-01 10:45'); -- fails
UPDATE bookings SET ends = ends + interval '15 minutes' WHERE id = 2;

-- case: invoice_numbers_without_gaps
CREATE TABLE counters (tenant int, year int, last_no int NOT NULL, PRIMARY KEY (tenant, year));
CREATE TABLE invoices (tenant int, issued date, number text, amount numeric(12,2) CHECK (amount > 0));
CREATE FUNCTION number_invoice() RETURNS trigger AS $$
DECLARE
  v_year int := extract(year FROM NEW.issued);
  v_no   counters.last_no%TYPE;
BEGIN
  INSERT INTO counters AS c (tenant, year, last_no) VALUES (NEW.tenant, v_year, 1)
  ON CONFLICT (tenant, year) DO UPDATE SET last_no = c.last_no + 1
  RETURNING c.last_no INTO v_no;
  NEW.number := 'INV-' || to_char(NEW.issued, 'YYYY') || '-' || lpad(v_no::text, 5, '0');
  RETURN NEW;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER number_invoice BEFORE INSERT ON invoices FOR EACH ROW EXECUTE FUNCTION number_invoice();
INSERT INTO invoices (tenant, issued, amount) VALUES (1, '2023-12-31', 5), (1, '2024-01-01', 6), (2, '2024-01-01', 7);
INSERT INTO invoices (tenant, issued, amount) VALUES (1, '2024-01-02', -1); -- fails
INSERT INTO invoices (tenant, issued, amount) VALUES (1, '2024-01-03', 8) RETURNING number;

-- case: only_one_default_address
CREATE TABLE addresses (id int PRIMARY KEY, user_id int, is_default bool NOT NULL);
CREATE FUNCTION single_default() RETURNS trigger AS $$
BEGIN
  IF pg_trigger_depth() > 1 THEN RETURN NEW; END IF;
  IF NEW.is_default THEN
    UPDATE addresses SET is_default = FALSE WHERE user_id = NEW.user_id AND id <> NEW.id AND is_default;
  ELSIF NOT EXISTS (SELECT FROM addresses WHERE user_id = NEW.user_id AND is_default AND id <> NEW.id) THEN
    NEW.is_default := TRUE;
  END IF;
  RETURN NEW;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER single_default BEFORE INSERT OR UPDATE ON addresses FOR EACH ROW EXECUTE FUNCTION single_default();
INSERT INTO addresses VALUES (1, 1, false), (2, 1, false), (3, 2, true);
INSERT INTO addresses VALUES (4, 1, true);
UPDATE addresses SET is_default = true WHERE id = 2;

-- case: route_rows_to_monthly_tables
CREATE TABLE measurement (city int, logdate date, peak int);
CREATE TABLE measurement_2024_01 (city int, logdate date, peak int);
CREATE TABLE measurement_2024_02 (city int, logdate date, peak int);
CREATE FUNCTION route() RETURNS TRIGGER AS $$
DECLARE
    target text := 'measurement_' || to_char(NEW.logdate, 'YYYY_MM');
BEGIN
    IF NEW.logdate < DATE '2024-02-01' THEN
        INSERT INTO measurement_2024_01 VALUES (NEW.*);
    ELSE
        EXECUTE 'INSERT INTO ' || quote_ident(target) || ' VALUES ($1, $2, $3)' USING NEW.city, NEW.logdate, NEW.peak;
    END IF;
    RETURN NULL;
EXCEPTION WHEN undefined_table THEN
    RAISE NOTICE 'no table %', target;
    RETURN NEW;
END;
$$ LANGUAGE plpgsql;
CREATE TRIGGER route BEFORE INSERT ON measurement FOR EACH ROW EXECUTE FUNCTION route();
INSERT INTO measurement VALUES (1, '2024-01-05', 3), (1, '2024-02-05', 4), (1, '2024-03-05', 9), (2, '2024-02-06', 1);

-- case: keep_the_latest_three
CREATE TABLE recent_views (id bigserial PRIMARY KEY, user_id int NOT NULL, page text);
CREATE FUNCTION trim_views() RETURNS trigger AS $$
DECLARE
  max_rows CONSTANT integer := 3;
  removed integer;
BEGIN
  DELETE FROM recent_views
  WHERE id IN (SELECT id FROM recent_views WHERE user_id = NEW.user_id ORDER BY id DESC OFFSET max_rows);
  GET DIAGNOSTICS removed = ROW_COUNT;
  IF removed > 0 THEN RAISE INFO 'removed % for user %', removed, NEW.user_id; END IF;
  RETURN NULL;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER trim_views AFTER INSERT ON recent_views FOR EACH ROW EXECUTE FUNCTION trim_views();
INSERT INTO recent_views (user_id, page) SELECT n % 2, '/p/' || n FROM generate_series(1, 9) AS n;
INSERT INTO recent_views (user_id, page) VALUES (0, '/last');

-- case: tree_paths
CREATE TABLE categories (id int PRIMARY KEY, parent_id int REFERENCES categories (id) ON DELETE CASCADE, name text, path text, depth int);
CREATE FUNCTION set_path() RETURNS trigger AS $$
BEGIN
  IF NEW.parent_id IS NULL THEN
    NEW.path = NEW.name; NEW.depth = 0;
  ELSE
    IF EXISTS (
      WITH RECURSIVE up AS (
        SELECT id, parent_id FROM categories WHERE id = NEW.parent_id
        UNION ALL
        SELECT c.id, c.parent_id FROM categories c JOIN up ON c.id = up.parent_id
      ) SELECT 1 FROM up WHERE id = NEW.id
    ) THEN
      RAISE 'cycle through %', NEW.id;
    END IF;
    SELECT p.path || '/' || NEW.name, p.depth + 1 FROM categories p WHERE p.id = NEW.parent_id INTO NEW.path, NEW.depth;
  END IF;
  RETURN NEW;
END $$ LANGUAGE plpgsql;
CREATE FUNCTION touch_children() RETURNS trigger AS $$
BEGIN
  UPDATE categories SET name = name WHERE parent_id = NEW.id;
  RETURN NULL;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER a BEFORE INSERT OR UPDATE ON categories FOR EACH ROW EXECUTE FUNCTION set_path();
CREATE TRIGGER b AFTER UPDATE ON categories FOR EACH ROW WHEN (OLD.path IS DISTINCT FROM NEW.path) EXECUTE FUNCTION touch_children();
INSERT INTO categories VALUES (1, NULL, 'all'), (2, 1, 'food'), (3, 2, 'fruit'), (4, 3, 'pears'), (5, 1, 'toys');
UPDATE categories SET name = 'shop' WHERE id = 1;
UPDATE categories SET parent_id = 4 WHERE id = 2; -- fails
UPDATE categories SET parent_id = 5 WHERE id = 3;
DELETE FROM categories WHERE id = 2;

-- case: fields_from_a_json_payload
CREATE TABLE webhooks (id serial PRIMARY KEY, payload jsonb NOT NULL, kind text, amount numeric(10,2), at timestamptz);
CREATE TABLE webhook_items (hook int, sku text, qty int);
CREATE FUNCTION unpack() RETURNS trigger AS $$
DECLARE
  item jsonb;
BEGIN
  NEW.kind := NEW.payload->>'type';
  NEW.amount := (NEW.payload #>> '{data,amount}')::numeric / 100;
  NEW.at := to_timestamp((NEW.payload->>'created')::bigint);
  IF jsonb_typeof(NEW.payload->'items') = 'array' THEN
    FOR item IN SELECT * FROM jsonb_array_elements(NEW.payload->'items') LOOP
      INSERT INTO webhook_items VALUES (NEW.id, item->>'sku', COALESCE((item->>'qty')::int, 1));
    END LOOP;
  END IF;
  NEW.payload := jsonb_set(NEW.payload - 'items', '{seen}', 'true');
  RETURN NEW;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER unpack BEFORE INSERT ON webhooks FOR EACH ROW EXECUTE FUNCTION unpack();
INSERT INTO webhooks (payload) VALUES
  ('{"type": "paid", "created": 1700000000, "data": {"amount": 1999}, "items": [{"sku": "a", "qty": 2}, {"sku": "b"}]}'),
  ('{"type": "ping"}');
INSERT INTO webhooks (payload) VALUES ('{"created": "soon"}'); -- fails

-- case: triggers_fire_in_name_order
CREATE TABLE t (id int PRIMARY KEY, trail text DEFAULT '');
CREATE FUNCTION sign() RETURNS trigger AS $$
BEGIN
  RAISE NOTICE '% % % old=% new=%', TG_NAME, TG_WHEN, TG_OP, OLD, NEW;
  IF TG_WHEN = 'BEFORE' AND TG_LEVEL = 'ROW' THEN
    NEW.trail := NEW.trail || TG_NAME;
    IF NEW.id = 13 THEN RETURN NULL; END IF;
  END IF;
  RETURN NEW;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER b BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION sign();
CREATE TRIGGER a BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION sign();
CREATE TRIGGER d AFTER INSERT OR UPDATE ON t FOR EACH STATEMENT EXECUTE FUNCTION sign();
CREATE TRIGGER e AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION sign();
CREATE TRIGGER f BEFORE INSERT OR UPDATE ON t FOR EACH STATEMENT EXECUTE FUNCTION sign();
INSERT INTO t (id) VALUES (1), (13), (2);
INSERT INTO t (id) VALUES (2), (3) ON CONFLICT (id) DO UPDATE SET trail = excluded.trail || '!';

-- case: forgotten_return
CREATE TABLE t (n int);
CREATE FUNCTION sometimes() RETURNS trigger AS $$
BEGIN
  IF NEW.n > 0 THEN RETURN NEW; END IF;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER sometimes BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION sometimes();
INSERT INTO t VALUES (1);
INSERT INTO t VALUES (2), (0); -- fails
CREATE OR REPLACE FUNCTION sometimes() RETURNS trigger AS $$
BEGIN
  RETURN CASE WHEN NEW.n > 0 THEN NEW END;
END $$ LANGUAGE plpgsql;
INSERT INTO t VALUES (3), (0);

-- case: password_history
CREATE TABLE logins (name text PRIMARY KEY, secret text NOT NULL, previous text[] DEFAULT ARRAY[]::text[]);
CREATE FUNCTION hash_secret() RETURNS trigger AS $$
BEGIN
  IF tg_op = 'INSERT' OR new.secret <> old.secret THEN
    IF char_length(new.secret) < 6 OR new.secret ILIKE '%' || new.name || '%' THEN
      RAISE EXCEPTION E'weak password:\t100%% guessable';
    END IF;
    new.secret = md5(new.name || ':' || new.secret);
    IF tg_op = 'UPDATE' THEN
      IF old.previous @> ARRAY[new.secret] THEN RAISE EXCEPTION 'used before'; END IF;
      new.previous = (old.secret || old.previous)[1:2];
    END IF;
  END IF;
  RETURN new;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER hash_secret BEFORE INSERT OR UPDATE ON logins FOR EACH ROW EXECUTE FUNCTION hash_secret();
INSERT INTO logins VALUES ('eve', 'first one');
INSERT INTO logins VALUES ('bob', 'iamBOB123'); -- fails
UPDATE logins SET secret = 'second one';
UPDATE logins SET secret = 'first one'; -- fails
UPDATE logins SET secret = 'third one';
UPDATE logins SET secret = 'fourth one';
