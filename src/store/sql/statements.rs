//! Every statement, with `{t}` for the table's name, which was validated as an identifier.

macro_rules! statements {
    ($($name:ident: $text:expr,)+) => {
        pub(super) struct Statements {
            pub table: String,
            $(pub $name: String,)+
        }

        impl Statements {
            pub fn new(table: &str) -> Self {
                Self { table: table.into(), $($name: $text.replace("{t}", table),)+ }
            }
        }
    };
}

impl Statements {
    pub fn for_table(&self, text: &str) -> String {
        text.replace("{t}", &self.table)
    }
}

/// What `rows::read_row` reads.
const ROWS: &str = r#"SELECT user_id, name, login_times, last_login_time, name_key, external_id,
    created_time, counted_until, carried, failed_attempts, last_failed, columns
    FROM "{t}" LEFT JOIN "_{t}_users" USING (user_id)"#;

/// What `rows::read_entry` reads.
const ENTRIES: &str = r#"SELECT id, user_id, at, failed, event, ip, agent, method, host, dropped_host
    FROM "_{t}_attempts""#;

/// The positions after `(?1, ?2)`, in two searches of an index: the rest of the tie, and what follows.
/// SQLite would seek only on the first member of a row value here, and walk a tie from its start.
fn page(column: &str, sign: &str, direction: &str, bound: &str) -> String {
    let select = format!(r#"SELECT {column}, CAST(user_id AS TEXT) FROM "{{t}}" WHERE"#);
    format!(
        "SELECT * FROM ({select} {column} IS ?1 AND CAST(user_id AS TEXT) {sign} ?2 ORDER BY 2 {direction} LIMIT ?3)
         UNION ALL
         SELECT * FROM ({select} {column} {sign} coalesce(?1, '') {bound} ORDER BY 1 {direction}, 2 {direction} LIMIT ?3)
         LIMIT ?3"
    )
}

fn upsert_meta(condition: &str) -> String {
    format!(
        r#"INSERT INTO "_{{t}}_meta" VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = ?2 WHERE {condition}"#
    )
}

statements! {
    all_meta: r#"SELECT key, CAST(value AS TEXT) FROM "_{t}_meta""#,
    get_meta: r#"SELECT value FROM "_{t}_meta" WHERE key = ?1"#,
    set_meta: upsert_meta("true"),
    set_meta_once: upsert_meta("false"),
    raise_meta: upsert_meta("CAST(value AS BIGINT) < CAST(?2 AS BIGINT)"),
    lower_meta: upsert_meta("CAST(value AS BIGINT) > CAST(?2 AS BIGINT)"),

    row_by_id: format!("{ROWS} WHERE user_id = ?1"),
    row_by_name: format!("{ROWS} WHERE name = ?1"),
    row_by_name_key: format!("{ROWS} WHERE name_key = ?1"),
    row_by_external_id: format!("{ROWS} WHERE external_id = ?1"),
    rows_from: format!("{ROWS} WHERE user_id >= ?1 ORDER BY user_id LIMIT ?2"),
    insert_row: r#"INSERT INTO "{t}" VALUES (?1, ?4, ?2, ?3)"#,
    update_row: r#"UPDATE "{t}" SET login_times = ?2, last_login_time = ?3 WHERE user_id = ?1"#,
    rename_row: r#"UPDATE "{t}" SET name = ?2 WHERE user_id = ?1"#,
    delete_row: r#"DELETE FROM "{t}" WHERE user_id = ?1"#,
    insert_extras: r#"INSERT INTO "_{t}_users" VALUES (?1, ?8, ?9, ?2, ?3, ?4, ?5, ?6, ?7)"#,
    update_extras: r#"UPDATE "_{t}_users" SET created_time = ?2, counted_until = ?3, carried = ?4,
        failed_attempts = ?5, last_failed = ?6, columns = ?7 WHERE user_id = ?1"#,
    delete_extras: r#"DELETE FROM "_{t}_users" WHERE user_id = ?1"#,
    highest_held: r#"SELECT max(user_id) FROM "{t}""#,

    recent: page("last_login_time", "<", "DESC", ""),
    top: page("login_times", "<", "DESC", "AND login_times > 0"),
    idle: page("last_login_time", ">", "ASC", ""),
    user_count: r#"SELECT count(*) FROM "{t}""#,
    users_above: r#"SELECT count(*) FROM "{t}" WHERE login_times > ?1"#,
    users_since: r#"SELECT count(*) FROM "{t}" WHERE last_login_time >= ?1"#,

    insert_entry: r#"INSERT INTO "_{t}_attempts" (user_id, at, failed, event, ip, agent, method, host, dropped_host)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)"#,
    last_sequence: r#"SELECT max(id) FROM "_{t}_attempts""#,
    // What an unfinished erasure has left of an earlier user with this id is not shown.
    entries_of_user: format!(r#"{ENTRIES} WHERE user_id = ?1 AND failed = ?2 AND at >= ?3 AND (at, id) < (?4, ?5)
        AND +id > coalesce((SELECT sequence FROM "_{{t}}_erasing" WHERE user_id = ?1), 0)
        ORDER BY at DESC, id DESC LIMIT ?6"#),
    entries_after: format!("{ENTRIES} WHERE (at, id) > (?1, ?2) AND at < ?3 ORDER BY at, id LIMIT ?4"),
    drop_details: r#"UPDATE "_{t}_attempts" SET ip = NULL, agent = NULL, method = NULL, host = NULL,
        dropped_host = ?2 WHERE id = ?1"#,
    prune_entries: r#"DELETE FROM "_{t}_attempts" WHERE id IN
        (SELECT id FROM "_{t}_attempts" WHERE at >= ?1 AND at < ?2 LIMIT ?3) RETURNING id"#,
    erase_entries: r#"DELETE FROM "_{t}_attempts"
        WHERE user_id = ?1 AND failed IN (0, 1) AND at >= ?2 AND at < ?3 AND +id <= ?4
        RETURNING user_id, at, failed"#,

    last_chunk: r#"SELECT chunk, stamps FROM "_{t}_stamps" WHERE day = ?1 ORDER BY chunk DESC LIMIT 1"#,
    chunks_of_day: r#"SELECT chunk, stamps FROM "_{t}_stamps" WHERE day = ?1"#,
    insert_chunk: r#"INSERT INTO "_{t}_stamps" (day, stamps) VALUES (?1, ?2)"#,
    update_chunk: r#"UPDATE "_{t}_stamps" SET stamps = ?2 WHERE chunk = ?1"#,
    delete_chunk: r#"DELETE FROM "_{t}_stamps" WHERE chunk = ?1"#,
    next_day: r#"SELECT min(day) FROM "_{t}_stamps" WHERE day BETWEEN ?1 AND ?2"#,

    is_cleared: r#"SELECT is_done FROM "_{t}_cleared" WHERE day = ?1"#,
    begin_clearing: r#"INSERT INTO "_{t}_cleared" VALUES (?1, 0) ON CONFLICT DO NOTHING"#,
    end_clearing: r#"UPDATE "_{t}_cleared" SET is_done = 1 WHERE day = ?1"#,
    undo_clearing: r#"DELETE FROM "_{t}_cleared" WHERE day = ?1"#,

    find_event: r#"SELECT user_id, event FROM "_{t}_arrivals" WHERE user_id = ?1 AND event = ?2"#,
    insert_event: r#"INSERT INTO "_{t}_arrivals" VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING"#,
    all_events: r#"SELECT user_id, event FROM "_{t}_arrivals""#,
    old_events: r#"SELECT user_id, event FROM "_{t}_arrivals" WHERE arrived < ?1 LIMIT ?2"#,
    delete_event: r#"DELETE FROM "_{t}_arrivals" WHERE user_id = ?1 AND event = ?2"#,
    delete_events_of_user: r#"DELETE FROM "_{t}_arrivals" WHERE user_id = ?1"#,

    find_tombstone: r#"SELECT digest, at FROM "_{t}_tombstones" WHERE digest = ?1"#,
    all_tombstones: r#"SELECT digest, at FROM "_{t}_tombstones""#,
    put_tombstone: r#"INSERT INTO "_{t}_tombstones" VALUES (?1, ?2) ON CONFLICT (digest) DO UPDATE SET at = ?2"#,
    delete_tombstone: r#"DELETE FROM "_{t}_tombstones" WHERE digest = ?1"#,

    put_erasure: r#"INSERT INTO "_{t}_erasing" VALUES (?1, ?2, ?3, ?4)
        ON CONFLICT (user_id) DO UPDATE SET sequence = ?2, name_digest = ?3, external_id_digest = ?4"#,
    all_erasures: r#"SELECT user_id, sequence, name_digest, external_id_digest FROM "_{t}_erasing""#,
    delete_erasure: r#"DELETE FROM "_{t}_erasing" WHERE user_id = ?1 AND sequence = ?2"#,
}
