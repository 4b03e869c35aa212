CREATE STREAM requests (source BIGINT NOT NULL, target BIGINT NOT NULL, amount DECIMAL(18, 2) NOT NULL);

CREATE STREAM refused (source BIGINT NOT NULL, target BIGINT NOT NULL, amount DECIMAL(18, 2) NOT NULL);

CREATE TABLE accounts (
  id BIGINT PRIMARY KEY,
  balance DECIMAL(18, 2) NOT NULL CHECK (balance >= 0)
);

INSERT INTO accounts SELECT id, 100 FROM generate_series(1, 100000) AS ids (id);

CREATE VIEW total AS SELECT sum(balance) AS balance FROM accounts;

-- `done` is false, and nothing moves, if the source does not have the amount.
CREATE PROCEDURE transfer(source BIGINT, target BIGINT, amount DECIMAL(18, 2),
                          INOUT done BOOLEAN DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
  IF amount <= 0 THEN
    RAISE EXCEPTION 'the amount must be positive, not %', amount;
  END IF;
  UPDATE accounts SET balance = balance - amount WHERE id = source AND balance >= amount;
  done := FOUND;
  IF done THEN
    UPDATE accounts SET balance = balance + amount WHERE id = target;
    IF NOT FOUND THEN
      RAISE EXCEPTION 'there is no account %', target;
    END IF;
  END IF;
END $$;

CREATE FUNCTION take_request() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  done BOOLEAN;
BEGIN
  CALL transfer(NEW.source, NEW.target, NEW.amount, done);
  IF NOT done THEN
    INSERT INTO refused VALUES (NEW.source, NEW.target, NEW.amount);
  END IF;
  RETURN NULL;
END $$;

CREATE TRIGGER take_request AFTER INSERT ON requests FOR EACH ROW EXECUTE FUNCTION take_request();
