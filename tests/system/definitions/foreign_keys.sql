CREATE TABLE p (x int, id bigint PRIMARY KEY, a int, b text, UNIQUE (a, b))
CREATE TABLE c (y int, id int REFERENCES p ON DELETE CASCADE, b text, a int,
  FOREIGN KEY (b, a) REFERENCES p (b, a) ON UPDATE SET NULL ON DELETE RESTRICT)
CREATE TABLE tree (parent int REFERENCES tree, id int PRIMARY KEY)
INSERT INTO p VALUES (0, 1, 1, 'a'), (0, 2, 2, 'b')
INSERT INTO c VALUES (0, 1, NULL, NULL), (0, NULL, 'b', 2)
INSERT INTO tree VALUES (NULL, 1), (1, 2)
! INSERT INTO c (id) VALUES (3)
! INSERT INTO c (a, b) VALUES (1, 'b')
! INSERT INTO tree VALUES (9, 3)

-- The keys follow their columns to new places and names.
ALTER TABLE p DROP COLUMN x
ALTER TABLE c DROP COLUMN y
ALTER TABLE p RENAME a TO aa
ALTER TABLE p RENAME TO parent
! INSERT INTO c (a, b) VALUES (1, 'b')
! DELETE FROM parent WHERE id = 2
DELETE FROM parent WHERE id = 1
SELECT * FROM c
ALTER TABLE c ALTER id TYPE bigint
! ALTER TABLE c ALTER a TYPE text
! ALTER TABLE parent ALTER aa TYPE int USING aa + 1

! CREATE TABLE bad (a int REFERENCES missing)
! CREATE TABLE bad (a int REFERENCES c)
! CREATE TABLE bad (a int REFERENCES parent (aa))
! CREATE TABLE bad (a int REFERENCES parent (missing))
! CREATE TABLE bad (a int, FOREIGN KEY (missing) REFERENCES parent)
! CREATE TABLE bad (a int, b int, FOREIGN KEY (a, b) REFERENCES parent)
! CREATE TABLE bad (a text REFERENCES parent)
! CREATE TABLE bad (a int REFERENCES parent ON DELETE NOTHING)

CREATE TABLE late (id int)
INSERT INTO late VALUES (2), (3), (NULL)
! ALTER TABLE late ADD FOREIGN KEY (id) REFERENCES parent
DELETE FROM late WHERE id = 3
ALTER TABLE late ADD CONSTRAINT to_parent FOREIGN KEY (id) REFERENCES parent
ALTER TABLE late VALIDATE CONSTRAINT to_parent
! INSERT INTO late VALUES (3)

! DROP TABLE parent
! DROP TABLE parent, c RESTRICT
! ALTER TABLE parent DROP COLUMN aa
! ALTER TABLE parent DROP CONSTRAINT p_pkey
! DROP INDEX p_pkey CASCADE
ALTER TABLE parent DROP COLUMN aa CASCADE
INSERT INTO c (a, b) VALUES (7, 'z')
ALTER TABLE parent DROP CONSTRAINT p_pkey CASCADE
INSERT INTO late VALUES (3)
CREATE UNIQUE INDEX by_id ON parent (id)
ALTER TABLE c ADD FOREIGN KEY (id) REFERENCES parent (id)
! DROP INDEX by_id
DROP TABLE parent, c, tree
