-- case: comment_counter
CREATE TABLE posts (id int PRIMARY KEY, comments_count int NOT NULL DEFAULT 0);
CREATE TABLE comments (id serial PRIMARY KEY, post_id int NOT NULL REFERENCES posts ON DELETE CASCADE);
CREATE FUNCTION count_comments() RETURNS trigger AS $$
BEGIN
  IF TG_OP = 'INSERT' OR (TG_OP = 'UPDATE' AND NEW.post_id <> OLD.post_id) THEN
    UPDATE posts SET comments_count = comments_count + 1 WHERE id = NEW.post_id;
  END IF;
  IF TG_OP = 'DELETE' OR (TG_OP = 'UPDATE' AND NEW.post_id <> OLD.post_id) THEN
    UPDATE posts SET comments_count = GREATEST(comments_count - 1, 0) WHERE id = OLD.post_id;
  END IF;
  RETURN NULL;
END;
$$ LANGUAGE plpgsql;
CREATE TRIGGER count_comments AFTER INSERT OR UPDATE OR DELETE ON comments FOR EACH ROW EXECUTE FUNCTION count_comments();
INSERT INTO posts VALUES (1), (2), (3);
INSERT INTO comments (post_id) VALUES (1), (1), (2), (3), (3);
UPDATE comments SET post_id = 2 WHERE id = 1;
DELETE FROM comments WHERE id = 4;
DELETE FROM posts WHERE id = 1;

-- case: order_totals
CREATE TABLE orders (id int PRIMARY KEY, subtotal numeric(10,2) DEFAULT 0, tax numeric(10,2) DEFAULT 0, lines int DEFAULT 0);
CREATE TABLE order_lines (order_id int, line int, qty int, unit_price numeric(8,2), discount numeric(3,2) DEFAULT 0, PRIMARY KEY (order_id, line));
CREATE FUNCTION recompute_order() RETURNS TRIGGER LANGUAGE plpgsql AS $$
DECLARE
    v_order_id INTEGER := COALESCE(NEW.order_id, OLD.order_id);
    v_rate     NUMERIC := 0.0825;
    v_sum      NUMERIC;
    v_count    INTEGER;
BEGIN
    SELECT COALESCE(SUM(qty * unit_price * (1 - discount)), 0), COUNT(*)
      INTO v_sum, v_count
      FROM order_lines
     WHERE order_id = v_order_id;
    UPDATE orders SET subtotal = v_sum, tax = ROUND(v_sum * v_rate, 2), lines = v_count WHERE id = v_order_id;
    RETURN NULL;
END;
$$;
CREATE TRIGGER recompute AFTER INSERT OR UPDATE OR DELETE ON order_lines FOR EACH ROW EXECUTE FUNCTION recompute_order();
INSERT INTO orders (id) VALUES (1), (2);
INSERT INTO order_lines VALUES (1, 1, 3, 19.99, 0.15), (1, 2, 1, 5, 0), (2, 1, 7, 0.33, 0.5);
UPDATE order_lines SET qty = qty + 1 WHERE line = 1;
DELETE FROM order_lines WHERE order_id = 2;

-- case: summary_by_update_or_insert_loop
CREATE TABLE sales (day int, amount numeric(12,2), units int);
CREATE TABLE sales_by_day (day int NOT NULL, amount numeric(15,2) NOT NULL, units numeric(12) NOT NULL);
CREATE UNIQUE INDEX sales_by_day_key ON sales_by_day(day);
CREATE OR REPLACE FUNCTION maintain() RETURNS TRIGGER AS $maintain$
    DECLARE
        d_day     integer;
        d_amount  numeric(15,2);
        d_units   numeric(12);
    BEGIN
        d_day = coalesce(NEW.day, OLD.day);
        d_amount = coalesce(NEW.amount, 0) - coalesce(OLD.amount, 0);
        d_units = coalesce(NEW.units, 0) + -1 * coalesce(OLD.units, 0);
        <<retry>>
        LOOP
            UPDATE sales_by_day SET amount = amount + d_amount, units = units + d_units WHERE day = d_day;
            EXIT retry WHEN found;
            BEGIN
                INSERT INTO sales_by_day (day, amount, units) VALUES (d_day, d_amount, d_units);
                EXIT retry;
            EXCEPTION
                WHEN UNIQUE_VIOLATION THEN
                    -- somebody else got there first
            END;
        END LOOP retry;
        RETURN NULL;
    END;
$maintain$ LANGUAGE plpgsql;
CREATE TRIGGER maintain AFTER INSERT OR UPDATE OR DELETE ON sales FOR EACH ROW EXECUTE FUNCTION maintain();
INSERT INTO sales VALUES (1, 10, 3), (1, 20.5, 5), (2, 40, 15);
UPDATE sales SET units = units * 2;
DELETE FROM sales WHERE amount = 10;

-- case: hourly_rollup_of_a_batch
CREATE TABLE hits (at timestamptz NOT NULL, url text NOT NULL, ms int);
CREATE TABLE hourly (hour timestamptz, url text, n bigint, slowest int, PRIMARY KEY (hour, url));
CREATE FUNCTION roll_up() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO hourly AS h
  SELECT date_trunc('hour', at), url, count(*), max(ms) FILTER (WHERE ms > 0) FROM batch GROUP BY 1, 2
  ON CONFLICT (hour, url) DO UPDATE SET n = h.n + EXCLUDED.n, slowest = greatest(h.slowest, EXCLUDED.slowest);
  RETURN NULL;
END $$;
CREATE TRIGGER roll_up AFTER INSERT ON hits REFERENCING NEW TABLE AS batch FOR EACH STATEMENT EXECUTE FUNCTION roll_up();
INSERT INTO hits SELECT timestamptz '2024-06-01 10:00+00' + i * interval '17 minutes', '/u' || i % 2, i * 7 % 50 FROM generate_series(0, 11) i;
INSERT INTO hits VALUES ('2024-06-01 10:59:59+00', '/u0', 900);

-- case: stock_reservation
CREATE TABLE stock (sku text PRIMARY KEY, on_hand int NOT NULL CHECK (on_hand >= 0), reorder_at int);
CREATE TABLE picks (id serial PRIMARY KEY, sku text, qty int);
CREATE TABLE reorders (sku text PRIMARY KEY, wanted int);
CREATE FUNCTION take_stock() RETURNS trigger AS $$
DECLARE
  s stock;
BEGIN
  SELECT * INTO s FROM stock WHERE sku = NEW.sku FOR UPDATE;
  IF s IS NULL THEN
    RAISE foreign_key_violation USING MESSAGE = 'unknown sku ' || NEW.sku;
  ELSIF s.on_hand < NEW.qty THEN
    RAISE EXCEPTION 'Insufficient stock for %: have %, need %', s.sku, s.on_hand, NEW.qty;
  END IF;
  UPDATE stock SET on_hand = on_hand - NEW.qty WHERE sku = s.sku RETURNING * INTO s;
  IF s.on_hand <= s.reorder_at THEN
    INSERT INTO reorders VALUES (s.sku, s.reorder_at * 2 - s.on_hand) ON CONFLICT DO NOTHING;
  END IF;
  RETURN NEW;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER take_stock BEFORE INSERT ON picks FOR EACH ROW EXECUTE FUNCTION take_stock();
INSERT INTO stock VALUES ('nut', 10, 4), ('bolt', 3, NULL);
INSERT INTO picks (sku, qty) VALUES ('nut', 5), ('nut', 2), ('bolt', 3), ('nut', 1);
INSERT INTO picks (sku, qty) VALUES ('nut', 1), ('nut', 2); -- fails
INSERT INTO picks (sku, qty) VALUES ('gear', 1); -- fails

-- case: running_balance
CREATE TABLE entries (account int, seq int, amount numeric NOT NULL, balance numeric, PRIMARY KEY (account, seq));
CREATE FUNCTION post_entry() RETURNS trigger AS $$
DECLARE
  last RECORD;
BEGIN
  SELECT seq, balance INTO last FROM entries WHERE account = NEW.account ORDER BY seq DESC LIMIT 1;
  NEW.seq := coalesce(last.seq, 0) + 1;
  NEW.balance := coalesce(last.balance, 0) + NEW.amount;
  ASSERT NEW.balance >= 0, 'overdrawn by ' || round(-NEW.balance, 2);
  RETURN NEW;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER post_entry BEFORE INSERT ON entries FOR EACH ROW EXECUTE FUNCTION post_entry();
INSERT INTO entries (account, amount) VALUES (1, 100), (1, -30.25), (2, 0.001), (1, 5);
INSERT INTO entries (account, amount) VALUES (1, -80); -- fails

-- case: journal_must_balance
CREATE TABLE postings (entry int, account text, debit numeric(12,2) DEFAULT 0, credit numeric(12,2) DEFAULT 0);
CREATE FUNCTION must_balance() RETURNS trigger AS $$
DECLARE
  bad text;
BEGIN
  SELECT string_agg(entry || ' (' || diff || ')', ', ' ORDER BY entry) INTO bad
  FROM (SELECT entry, sum(debit) - sum(credit) AS diff FROM postings
        WHERE entry IN (SELECT DISTINCT entry FROM inserted)
        GROUP BY entry HAVING sum(debit) <> sum(credit)) x;
  IF bad IS NOT NULL THEN
    RAISE EXCEPTION USING MESSAGE = 'unbalanced: ' || bad, ERRCODE = 'integrity_constraint_violation', CONSTRAINT = 'balanced';
  END IF;
  RETURN NULL;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER must_balance AFTER INSERT ON postings REFERENCING NEW TABLE AS inserted FOR EACH STATEMENT EXECUTE FUNCTION must_balance();
INSERT INTO postings VALUES (1, 'cash', 10, 0), (1, 'sales', 0, 8), (1, 'vat', 0, 2);
INSERT INTO postings VALUES (2, 'cash', 10, 0), (2, 'sales', 0, 9.5), (3, 'cash', 0, 1); -- fails

-- case: average_rating
create table films (id int primary key, rating numeric(3,2), votes int default 0, stars int[] default '{0,0,0,0,0}');
create table reviews (film int, who text, score smallint check (score between 1 and 5), primary key (film, who));
create or replace function rate() returns trigger as $$
declare
  tally int[] := array[0, 0, 0, 0, 0];
  r record;
begin
  for r in select score, count(*) as n from reviews where film = new.film group by score loop
    tally[r.score] := r.n;
  end loop;
  update films
     set (rating, votes) = (select avg(score), count(*) from reviews where film = new.film), stars = tally
   where id = new.film;
  return new;
end $$ language plpgsql;
create trigger rate after insert or update on reviews for each row execute function rate();
insert into films (id) values (1), (2);
insert into reviews values (1, 'a', 5), (1, 'b', 4), (1, 'c', 4), (2, 'a', 1);
insert into reviews values (1, 'a', 2) on conflict (film, who) do update set score = excluded.score;

-- case: leaderboard_ranks
CREATE TABLE scores (player text PRIMARY KEY, points int NOT NULL);
CREATE TABLE podium (place int, player text, points int);
CREATE FUNCTION refresh_podium() RETURNS trigger AS $$
BEGIN
  DELETE FROM podium;
  INSERT INTO podium
  SELECT * FROM (SELECT rank() OVER (ORDER BY points DESC) AS place, player, points FROM scores) ranked WHERE place <= 3;
  RETURN NULL;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER refresh_podium AFTER INSERT OR UPDATE OR DELETE ON scores EXECUTE FUNCTION refresh_podium();
INSERT INTO scores VALUES ('a', 5), ('b', 9), ('c', 5), ('d', 1), ('e', 7);
UPDATE scores SET points = points + 10 WHERE player = 'd';
DELETE FROM scores WHERE player = 'b';

-- case: velocity_rule
CREATE TABLE payments (id serial PRIMARY KEY, card text, amount numeric(10,2), country char(2), at timestamp);
CREATE INDEX payments_card_at ON payments (card, at DESC);
CREATE TABLE alerts (payment int, reasons text[], score real);
CREATE FUNCTION screen() RETURNS trigger AS $$
DECLARE
  reasons text[] := '{}';
  window_ interval := '10 minutes';
  stats record;
  score real := 0;
BEGIN
  SELECT count(*) AS n, count(DISTINCT country) AS countries, avg(amount) FILTER (WHERE id <> NEW.id) AS usual
    INTO stats FROM payments WHERE card = NEW.card AND at BETWEEN NEW.at - window_ AND NEW.at;
  IF stats.n >= 3 THEN reasons := reasons || 'velocity'::text; score := score + 0.5; END IF;
  IF stats.countries > 1 THEN reasons := reasons || ARRAY['travel']; score := score + 0.25; END IF;
  IF NEW.amount > 5 * stats.usual THEN reasons[cardinality(reasons) + 1] := 'amount'; END IF;
  IF array_length(reasons, 1) > 0 THEN
    INSERT INTO alerts VALUES (NEW.id, reasons, score);
    RAISE NOTICE 'payment %: % (%)', NEW.id, array_to_string(reasons, ' + '), score;
  END IF;
  RETURN NULL;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER screen AFTER INSERT ON payments FOR EACH ROW EXECUTE FUNCTION screen();
INSERT INTO payments (card, amount, country, at) VALUES
  ('c1', 10, 'NL', '2024-01-01 12:00'), ('c1', 12, 'NL', '2024-01-01 12:03'), ('c1', 400, 'BR', '2024-01-01 12:05'),
  ('c1', 9, 'NL', '2024-01-01 13:00'), ('c2', 1, 'DE', '2024-01-01 12:05');

-- case: cascade_of_loyalty_tiers
CREATE TABLE purchases (member int, amount numeric(8,2));
CREATE TABLE members (id int PRIMARY KEY, points bigint NOT NULL DEFAULT 0, tier varchar(8) DEFAULT 'none');
CREATE TABLE letters (n serial, member int, body text);
CREATE FUNCTION tier_for(points bigint) RETURNS text IMMUTABLE LANGUAGE sql
  RETURN CASE WHEN points >= 1000 THEN 'gold' WHEN points >= 100 THEN 'silver' ELSE 'none' END;
CREATE FUNCTION earn() RETURNS trigger AS $$ BEGIN
  INSERT INTO members (id, points) VALUES (NEW.member, floor(NEW.amount))
  ON CONFLICT ON CONSTRAINT members_pkey DO UPDATE SET points = members.points + excluded.points;
  RETURN NEW; END $$ LANGUAGE plpgsql;
CREATE FUNCTION grade() RETURNS trigger AS $$ BEGIN NEW.tier := tier_for(NEW.points); RETURN NEW; END $$ LANGUAGE plpgsql;
CREATE FUNCTION write_letter(p_member int, p_body text DEFAULT 'Hello') RETURNS void AS $$
  INSERT INTO letters (member, body) VALUES (p_member, p_body) $$ LANGUAGE sql;
CREATE FUNCTION congratulate() RETURNS trigger AS $$ BEGIN
  IF OLD IS NULL THEN PERFORM write_letter(NEW.id); END IF;
  IF NEW.tier IS DISTINCT FROM coalesce(OLD.tier, 'none') THEN PERFORM write_letter(p_body => 'Now ' || NEW.tier, p_member => NEW.id); END IF;
  RETURN NULL; END $$ LANGUAGE plpgsql;
CREATE TRIGGER earn AFTER INSERT ON purchases FOR EACH ROW EXECUTE FUNCTION earn();
CREATE TRIGGER grade BEFORE INSERT OR UPDATE ON members FOR EACH ROW EXECUTE FUNCTION grade();
CREATE TRIGGER congratulate AFTER INSERT OR UPDATE ON members FOR EACH ROW EXECUTE FUNCTION congratulate();
INSERT INTO purchases VALUES (1, 60.9), (1, 60.9), (2, 2000), (1, 1);

-- case: closure_table
CREATE TABLE nodes (id int PRIMARY KEY, parent int);
CREATE TABLE closure (ancestor int, descendant int, depth int, PRIMARY KEY (ancestor, descendant));
CREATE FUNCTION link_node() RETURNS trigger AS $$
BEGIN
  INSERT INTO closure (ancestor, descendant, depth)
    SELECT ancestor, NEW.id, depth + 1 FROM closure WHERE descendant = NEW.parent
    UNION ALL SELECT NEW.id, NEW.id, 0;
  RETURN NEW;
END $$ LANGUAGE plpgsql;
CREATE FUNCTION unlink_node() RETURNS trigger AS $$
BEGIN
  DELETE FROM nodes WHERE parent = OLD.id;
  DELETE FROM closure c USING closure d WHERE d.ancestor = OLD.id AND c.descendant = d.descendant;
  RETURN OLD;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER link_node AFTER INSERT ON nodes FOR EACH ROW EXECUTE FUNCTION link_node();
CREATE TRIGGER unlink_node AFTER DELETE ON nodes FOR EACH ROW EXECUTE FUNCTION unlink_node();
INSERT INTO nodes VALUES (1, NULL), (2, 1), (3, 2), (4, 3), (5, 1), (6, 5);
DELETE FROM nodes WHERE id = 2;

-- case: tag_counts
CREATE TABLE questions (id int PRIMARY KEY, tags text);
CREATE TABLE tag_counts (tag text PRIMARY KEY, n int);
CREATE FUNCTION count_tags() RETURNS trigger AS $$
DECLARE t text;
BEGIN
  IF OLD.tags IS NOT NULL THEN
    UPDATE tag_counts SET n = n - 1 WHERE tag = ANY (string_to_array(OLD.tags, ','));
    DELETE FROM tag_counts WHERE n = 0;
  END IF;
  FOR t IN SELECT DISTINCT unnest(string_to_array(NEW.tags, ',')) LOOP
    CONTINUE WHEN t = '';
    INSERT INTO tag_counts VALUES (t, 1) ON CONFLICT (tag) DO UPDATE SET n = tag_counts.n + 1;
  END LOOP;
  RETURN NULL;
END $$ LANGUAGE plpgsql;
CREATE TRIGGER count_tags AFTER INSERT OR UPDATE OR DELETE ON questions FOR EACH ROW EXECUTE FUNCTION count_tags();
INSERT INTO questions VALUES (1, 'sql,c,,sql'), (2, 'c,go'), (3, NULL);
UPDATE questions SET tags = 'rust' WHERE id = 2;
DELETE FROM questions WHERE id = 3;
