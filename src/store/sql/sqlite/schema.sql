-- The relational design: four columns, and an index for each of the two questions. Ties go by id as
-- text, as in a Redis sorted set. Times are UTC text, which sorts as the times do.
CREATE TABLE IF NOT EXISTS "{t}" (
    user_id         INTEGER PRIMARY KEY,
    name            TEXT NOT NULL,
    login_times     INTEGER NOT NULL DEFAULT 0,
    last_login_time TEXT
);
CREATE UNIQUE INDEX IF NOT EXISTS "_{t}:name" ON "{t}" (name);
CREATE INDEX IF NOT EXISTS "_{t}:top" ON "{t}" (login_times, CAST(user_id AS TEXT));
CREATE INDEX IF NOT EXISTS "_{t}:recent" ON "{t}" (last_login_time, CAST(user_id AS TEXT));

-- The rest is private. No table name that a user can choose starts with an underscore.
CREATE TABLE IF NOT EXISTS "_{t}_meta" (key TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;

-- What a user has beyond the four columns, if anything. name_key is the folded name, where that is not
-- the name. carried is the part of login_times that an imported table counted, up to counted_until,
-- and that the journal has no entries for.
CREATE TABLE IF NOT EXISTS "_{t}_users" (
    user_id         INTEGER PRIMARY KEY,
    name_key        TEXT,
    external_id     TEXT,
    created_time    TEXT,
    counted_until   TEXT,
    carried         INTEGER NOT NULL,
    failed_attempts INTEGER NOT NULL,
    last_failed     TEXT,
    columns         TEXT
);
CREATE UNIQUE INDEX IF NOT EXISTS "_{t}:folded" ON "_{t}_users" (name_key) WHERE name_key IS NOT NULL;
CREATE UNIQUE INDEX IF NOT EXISTS "_{t}:external_id" ON "_{t}_users" (external_id) WHERE external_id IS NOT NULL;

-- The journal. An id is never used twice, so ids give the order in which attempts were reported.
CREATE TABLE IF NOT EXISTS "_{t}_attempts" (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    user_id      INTEGER NOT NULL,
    at           TEXT NOT NULL,
    failed       INTEGER NOT NULL,
    event        INTEGER,
    ip           TEXT,
    agent        TEXT,
    method       TEXT,
    host         TEXT,
    dropped_host INTEGER
);
CREATE INDEX IF NOT EXISTS "_{t}:by_user" ON "_{t}_attempts" (user_id, failed, at);
CREATE INDEX IF NOT EXISTS "_{t}:by_time" ON "_{t}_attempts" (at);

-- The user and time of each attempt again, packed for reports.
CREATE TABLE IF NOT EXISTS "_{t}_stamps" (chunk INTEGER PRIMARY KEY, day INTEGER NOT NULL, stamps BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS "_{t}:by_day" ON "_{t}_stamps" (day);

-- The days whose attempts have no details left.
CREATE TABLE IF NOT EXISTS "_{t}_cleared" (day INTEGER PRIMARY KEY, is_done INTEGER NOT NULL);

-- The event ids that have arrived lately.
CREATE TABLE IF NOT EXISTS "_{t}_arrivals" (
    user_id INTEGER NOT NULL,
    event   INTEGER NOT NULL,
    arrived INTEGER NOT NULL,
    PRIMARY KEY (user_id, event)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS "_{t}:by_arrival" ON "_{t}_arrivals" (arrived);

CREATE TABLE IF NOT EXISTS "_{t}_tombstones" (digest BLOB PRIMARY KEY, at TEXT NOT NULL) WITHOUT ROWID;

-- Erasures that have not finished.
CREATE TABLE IF NOT EXISTS "_{t}_erasing" (
    user_id            INTEGER PRIMARY KEY,
    sequence           INTEGER NOT NULL,
    name_digest        INTEGER NOT NULL,
    external_id_digest INTEGER NOT NULL
);
