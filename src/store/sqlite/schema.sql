-- The relational design: four columns, and an index for each of the two questions. Ties go by id as
-- text, as in a Redis sorted set. Times are UTC text, which sorts as the times do.
CREATE TABLE "{t}" (
    user_id         INTEGER PRIMARY KEY,
    name            TEXT NOT NULL,
    login_times     INTEGER NOT NULL DEFAULT 0,
    last_login_time TEXT
);
CREATE UNIQUE INDEX "_{t}:name" ON "{t}" (name);
CREATE INDEX "_{t}:top" ON "{t}" (login_times, CAST(user_id AS TEXT));
CREATE INDEX "_{t}:recent" ON "{t}" (last_login_time, CAST(user_id AS TEXT));

-- The rest is private. No table name that a user can choose starts with an underscore.
CREATE TABLE "_{t}_meta" (key TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;

-- What a row has beyond the four columns. name_key is the folded name, where that is not the name.
CREATE TABLE "_{t}_extras" (user_id INTEGER PRIMARY KEY, name_key TEXT, extras BLOB NOT NULL);
CREATE UNIQUE INDEX "_{t}:name_key" ON "_{t}_extras" (name_key) WHERE name_key IS NOT NULL;

CREATE TABLE "_{t}_journal" (chunk INTEGER PRIMARY KEY, day INTEGER NOT NULL, entries BLOB NOT NULL);
CREATE INDEX "_{t}:day" ON "_{t}_journal" (day);

CREATE TABLE "_{t}_events" (
    user_id INTEGER NOT NULL,
    digest  BLOB NOT NULL,
    arrived INTEGER NOT NULL,
    PRIMARY KEY (user_id, digest)
) WITHOUT ROWID;
CREATE INDEX "_{t}:arrived" ON "_{t}_events" (arrived);

CREATE TABLE "_{t}_erasures" (user_id INTEGER PRIMARY KEY, name_digest INTEGER NOT NULL, at INTEGER NOT NULL);
