-- A service's log on format-1.surepick, with invented data and every kind of entry.
BEGIN TRANSACTION;
CREATE TABLE surepick_entries (
  position BIGINT NOT NULL,
  token TEXT NOT NULL,
  kind TEXT NOT NULL,
  body TEXT NOT NULL,
  received DOUBLE NOT NULL,
  PRIMARY KEY (position)
);
INSERT INTO "surepick_entries" VALUES(1,'23cbe2bf7a1ce3f2','items','[{"item": "sku/1", "title": "Zebra Crossing", "year": 1999, "tags": ["stripes"], "available": false}]',1798000000.0);
INSERT INTO "surepick_entries" VALUES(5,'8503ceaa72abc4ca','ratings','',1798000000.0);
INSERT INTO "surepick_entries" VALUES(6,'25363c1b6aefdf0b','erasure','6b86b273ff34fce19d6b804eff5a3f5747ada4eaa22f1d49c01e52ddb7875b4b',1798000000.0);
INSERT INTO "surepick_entries" VALUES(7,'5d64a2b44ba3f238','erasure','d4735e3a265e16eee03f59718b9b5d03019c07d8b6c51f90da3a666eec13ab35 1',1798000000.0);
INSERT INTO "surepick_entries" VALUES(8,'176153d8bf25568f','refit','',1798000000.0);
INSERT INTO "surepick_entries" VALUES(9,'a4acf25e16bee3f0','ratings','',1798000000.0);
CREATE TABLE surepick_ratings (
  position BIGINT NOT NULL,
  user TEXT NOT NULL,
  item TEXT NOT NULL,
  rating DOUBLE,
  timestamp DOUBLE,
  received DOUBLE NOT NULL,
  shown BOOLEAN NOT NULL,
  promised DOUBLE,
  PRIMARY KEY (position)
);
INSERT INTO "surepick_ratings" VALUES(2,'bea','1',5.0,1700000000.0,1798000000.0,0,NULL);
INSERT INTO "surepick_ratings" VALUES(3,'bea','2',NULL,NULL,1798000000.0,0,NULL);
INSERT INTO "surepick_ratings" VALUES(4,'bea','sku/1',2.0,NULL,1798000000.0,1,0.25);
INSERT INTO "surepick_ratings" VALUES(9,'1','4',3.0,NULL,1798000000.0,0,NULL);
CREATE TABLE surepick_schema (
  version INTEGER NOT NULL
);
INSERT INTO "surepick_schema" VALUES(1);
CREATE INDEX surepick_entries_by_kind ON surepick_entries (kind, position);
CREATE INDEX ix_surepick_ratings_user ON surepick_ratings (user);
CREATE INDEX surepick_ratings_promised ON surepick_ratings (position) WHERE promised IS NOT NULL;
COMMIT;
