CREATE STREAM votes (phone BIGINT NOT NULL, contestant INTEGER NOT NULL);

CREATE STREAM accepted (phone BIGINT NOT NULL, contestant INTEGER NOT NULL, state TEXT NOT NULL);

CREATE STREAM rounds (number BIGINT NOT NULL);

CREATE WINDOW recent ON accepted ROWS 100 SLIDE 1;

CREATE TABLE contestants (
  number INTEGER PRIMARY KEY,
  total BIGINT NOT NULL DEFAULT 0,
  trending INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE area_codes (code INTEGER PRIMARY KEY, state TEXT NOT NULL);

CREATE TABLE ballots (phone BIGINT PRIMARY KEY, contestant INTEGER NOT NULL, state TEXT NOT NULL);

CREATE INDEX ON ballots (contestant);

CREATE TABLE tally (id INTEGER PRIMARY KEY, accepted BIGINT NOT NULL);

CREATE TABLE eliminated (round BIGINT PRIMARY KEY, contestant INTEGER NOT NULL, total BIGINT NOT NULL);

INSERT INTO contestants (number) VALUES (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11), (12);

INSERT INTO area_codes VALUES
  (212, 'NY'), (213, 'CA'), (305, 'FL'), (312, 'IL'), (404, 'GA'), (415, 'CA'),
  (503, 'OR'), (512, 'TX'), (602, 'AZ'), (617, 'MA'), (702, 'NV'), (808, 'HI');

INSERT INTO tally VALUES (1, 0);

-- Step 1: one vote for each phone, for a contestant who is still in.
CREATE FUNCTION check_vote() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  home TEXT;
BEGIN
  IF NOT EXISTS (SELECT 1 FROM contestants WHERE number = NEW.contestant)
     OR EXISTS (SELECT 1 FROM ballots WHERE phone = NEW.phone) THEN
    RETURN NULL;
  END IF;
  SELECT state INTO home FROM area_codes WHERE code = NEW.phone / 10000000;
  home := coalesce(home, 'XX');
  INSERT INTO ballots VALUES (NEW.phone, NEW.contestant, home);
  INSERT INTO accepted VALUES (NEW.phone, NEW.contestant, home);
  RETURN NULL;
END $$;

-- Step 2: the totals. Every 1,000th accepted vote ends a round.
CREATE FUNCTION count_vote() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  so_far BIGINT;
BEGIN
  UPDATE contestants SET total = total + 1 WHERE number = NEW.contestant;
  UPDATE tally SET accepted = accepted + 1 WHERE id = 1 RETURNING accepted INTO so_far;
  IF so_far % 1000 = 0 THEN
    INSERT INTO rounds VALUES (so_far / 1000);
  END IF;
  RETURN NULL;
END $$;

-- Each slide of the window brings one vote in, and from the 101st on drops one.
CREATE FUNCTION follow_trend() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  gains INTEGER;
  loses INTEGER;
BEGIN
  SELECT contestant INTO gains FROM entered;
  SELECT contestant INTO loses FROM expired;
  UPDATE contestants SET trending = trending + 1 WHERE number = gains;
  UPDATE contestants SET trending = trending - 1 WHERE number = loses;
  RETURN NULL;
END $$;

-- Step 3: the contestant with the fewest votes leaves, which frees their voters' phones.
CREATE FUNCTION end_round() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  loser contestants%ROWTYPE;
BEGIN
  IF (SELECT count(*) FROM contestants) > 1 THEN
    SELECT * INTO loser FROM contestants ORDER BY total, number DESC LIMIT 1;
    DELETE FROM ballots WHERE contestant = loser.number;
    DELETE FROM contestants WHERE number = loser.number;
    INSERT INTO eliminated VALUES (NEW.number, loser.number, loser.total);
  END IF;
  RETURN NULL;
END $$;

CREATE TRIGGER check_vote AFTER INSERT ON votes FOR EACH ROW EXECUTE FUNCTION check_vote();

CREATE TRIGGER count_vote AFTER COMMIT ON accepted FOR EACH ROW EXECUTE FUNCTION count_vote();

CREATE TRIGGER follow_trend AFTER SLIDE ON recent
  REFERENCING NEW TABLE AS entered OLD TABLE AS expired EXECUTE FUNCTION follow_trend();

CREATE TRIGGER end_round AFTER COMMIT ON rounds FOR EACH ROW EXECUTE FUNCTION end_round();
