//! What people would write themselves: the reference keys on Redis, and the reference table in SQL.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};

use loginbook::{Details, Login, Time};
use mysql_async::prelude::Queryable;
use redis::{AsyncConnectionConfig, Cmd, Script, cmd};

use crate::measure::{Choice, Expected, Sample, drive};
use crate::record::in_full;
use crate::support::{MariaDb, Redis};
use crate::table::{cell, csv_with, first_count, first_time, name, plain};

static LOGIN: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("login.lua")));
static FULL_LOGIN: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("full_login.lua")));

pub const FULL_SCRIPT: &str = "one script a login, with event id and attempt";
pub const WAYS: [&str; 3] = ["six commands", "six commands, pipelined", "one script a login"];

/// The commands that make the reference keys, ready for `redis-cli --pipe`.
pub fn reference_commands(
    directory: &Path,
    users: usize,
    identity: impl Fn(usize) -> (i64, String),
) -> PathBuf {
    let path = directory.join("reference.resp");
    let mut file = BufWriter::new(std::fs::File::create(&path).unwrap());
    for n in 1..=users {
        let ((id, name), mut commands) = (identity(n), redis::pipe());
        commands.set(format!("login:{id}:name"), &name).set(format!("login:{name}:id"), id);
        commands
            .set(format!("login:{id}:login_times"), first_count(n))
            .set(format!("login:{id}:last_login_time"), cell(first_time(n)));
        file.write_all(
            &commands.zadd("login:login_times", id, first_count(n)).get_packed_pipeline(),
        )
        .unwrap();
    }
    path
}

pub fn pipe(commands: &Path, server: &Redis) {
    let mut cli = Command::new("redis-cli");
    cli.args(["-p", &server.port.to_string(), "--pipe"])
        .stdin(std::fs::File::open(commands).unwrap())
        .stdout(Stdio::null());
    assert!(cli.status().unwrap().success());
}

pub struct Recipe {
    pub server: Redis,
    users: usize,
    expected: Arc<Expected>,
}

impl Recipe {
    pub fn new(users: usize) -> Self {
        let server = Redis::forgetful();
        pipe(&reference_commands(&server.directory, users, plain), &server);
        Self { server, users, expected: Expected::new(users) }
    }

    /// Records in one of the [`WAYS`] or by the [`FULL_SCRIPT`], over one multiplexed connection.
    pub async fn record(&self, way: &'static str, callers: usize, choice: Choice) -> Sample {
        let info = redis::IntoConnectionInfo::into_connection_info(self.server.url()).unwrap();
        let client = redis::Client::open(
            info.clone().set_tcp_settings(info.tcp_settings().clone().set_nodelay(true)),
        )
        .unwrap();
        let config =
            AsyncConnectionConfig::new().set_response_timeout(None).set_pipeline_buffer_size(1024);
        let (connection, users) = (
            client.get_multiplexed_async_connection_with_config(&config).await.unwrap(),
            self.users,
        );
        drive(
            vec![(connection, self.expected.clone()); callers],
            move |(mut connection, expected)| async move {
                let user = choice.pick(users);
                let (key, now) = (format!("login:{}:id", name(user)), cell(Time::now()));
                if way == FULL_SCRIPT {
                    let Login { event_id, details, .. } = in_full(Login::default());
                    let Details { ip, agent, method, .. } = details;
                    let attempt =
                        [Some(now.clone()), ip, agent, method].map(Option::unwrap).join("\t");
                    let mut call = FULL_LOGIN.key(key);
                    call.key("login:last_login_times").key("login:login_times");
                    call.arg(now)
                        .arg(event_id)
                        .arg(attempt)
                        .invoke_async::<()>(&mut connection)
                        .await
                        .unwrap();
                } else if way == WAYS[2] {
                    LOGIN
                        .key(key)
                        .key("login:last_login_times")
                        .key("login:login_times")
                        .arg(now)
                        .invoke_async::<()>(&mut connection)
                        .await
                        .unwrap();
                } else {
                    let id: u64 = Cmd::get(key).query_async(&mut connection).await.unwrap();
                    let mut rest = redis::pipe();
                    rest.incr(format!("login:{id}:login_times"), 1)
                        .set(format!("login:{id}:last_login_time"), now);
                    rest.lpush("login:last_login_times", id)
                        .ltrim("login:last_login_times", 0, 99)
                        .zincr("login:login_times", id, 1);
                    if way == WAYS[1] {
                        rest.exec_async(&mut connection).await.unwrap();
                    } else {
                        for command in rest.cmd_iter() {
                            command.exec_async(&mut connection).await.unwrap();
                        }
                    }
                }
                expected.add(user);
                (connection, expected)
            },
        )
        .await
    }

    pub fn verify(&self) {
        let (keys, mut connection): (Vec<_>, _) = (
            (1..=self.users).map(|id| format!("login:{id}:login_times")).collect(),
            self.server.connection().unwrap(),
        );
        let counts = keys
            .chunks(10_000)
            .flat_map(|keys| cmd("MGET").arg(keys).query::<Vec<u32>>(&mut connection).unwrap());
        self.expected.verify(&counts.collect::<Vec<_>>());
    }
}

/// The reference table on MariaDB, with both indexes, all of it in memory.
pub struct Relational {
    server: MariaDb,
    users: usize,
    expected: Arc<Expected>,
}

impl Relational {
    pub async fn new(users: usize) -> Self {
        let server = MariaDb::start(&[
            "--innodb-buffer-pool-size=2G",
            "--innodb-log-file-size=1G",
            "--max-connections=600",
            "--tmp-table-size=1G",
            "--max-heap-table-size=1G",
            "--secure-file-priv=",
        ]);
        let (table, directory) =
            (Self { server, users, expected: Expected::new(users) }, tempfile::tempdir().unwrap());
        let file = csv_with(directory.path(), users, plain);
        table.run("create table login (user_id bigint primary key, name varchar(255) collate utf8mb4_bin not null, login_times int not null, last_login_time datetime(3))").await;
        table
            .run(&format!(
                "load data infile '{}' into table login fields terminated by ',' ignore 1 lines",
                file.display()
            ))
            .await;
        table.run("alter table login add unique (name), add index (login_times), add index (last_login_time)").await;
        table
    }

    pub async fn connections(&self, count: usize) -> Vec<mysql_async::Conn> {
        futures_util::future::join_all((0..count).map(|_| self.server.connect())).await
    }

    pub async fn run(&self, statement: &str) {
        self.server.run(statement).await;
    }

    pub async fn login(connection: &mut mysql_async::Conn, id: usize) {
        let update = "update login set login_times = login_times + 1, last_login_time = now(3) where name = ?";
        connection.exec_drop(update, (name(id),)).await.unwrap();
    }

    pub async fn record(&self, callers: usize) -> Sample {
        let (users, expected) = (self.users, self.expected.clone());
        drive(self.connections(callers).await, move |mut connection| {
            let expected = expected.clone();
            async move {
                let id = Choice::Uniform.pick(users);
                Self::login(&mut connection, id).await;
                expected.add(id);
                connection
            }
        })
        .await
    }

    pub async fn verify(&self) {
        self.expected.verify(
            &self.connections(1).await[0]
                .query("select login_times from login order by user_id")
                .await
                .unwrap(),
        );
    }
}

/// The reference table in SQLite, as durable as loginbook's, with the same pages and as long a log.
pub struct Embedded {
    connection: Arc<Mutex<rusqlite::Connection>>,
    users: usize,
    expected: Arc<Expected>,
    _directory: tempfile::TempDir,
}

impl Embedded {
    pub fn new(users: usize) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let connection = rusqlite::Connection::open(directory.path().join("baseline.db")).unwrap();
        let schema = "pragma page_size = 2048; pragma journal_mode = wal; pragma synchronous = full; pragma cache_size = -131072; pragma wal_autocheckpoint = 65536;
            create table login (user_id integer primary key, name text not null unique, login_times integer not null, last_login_time text);
            create index top on login (login_times); create index recent on login (last_login_time); begin";
        connection.execute_batch(schema).unwrap();
        for id in 1..=users {
            let row = (id as i64, name(id), first_count(id), cell(first_time(id)));
            connection
                .prepare_cached("insert into login values (?, ?, ?, ?)")
                .unwrap()
                .execute(row)
                .unwrap();
        }
        connection.execute_batch("commit").unwrap();
        Self {
            connection: Arc::new(connection.into()),
            users,
            expected: Expected::new(users),
            _directory: directory,
        }
    }

    /// SQLite has one writer at a time, so callers do best to queue for one connection.
    pub async fn record(&self, cache_mb: i64, callers: usize, choice: Choice) -> Sample {
        self.connection
            .lock()
            .unwrap()
            .pragma_update(None, "cache_size", -1024 * cache_mb)
            .unwrap();
        let (jobs, queue) = std::sync::mpsc::channel::<(usize, tokio::sync::oneshot::Sender<()>)>();
        let (connection, expected, users) =
            (self.connection.clone(), self.expected.clone(), self.users);
        std::thread::spawn(move || {
            let connection = connection.lock().unwrap();
            let mut update = connection.prepare("update login set login_times = login_times + 1, last_login_time = ? where name = ?").unwrap();
            for (id, done) in queue {
                update.execute((cell(Time::now()), name(id))).unwrap();
                expected.add(id);
                done.send(()).unwrap();
            }
        });
        drive(vec![jobs; callers], move |jobs| async move {
            let (done, wait) = tokio::sync::oneshot::channel();
            jobs.send((choice.pick(users), done)).unwrap();
            wait.await.unwrap();
            jobs
        })
        .await
    }

    pub fn verify(&self) {
        let connection = self.connection.lock().unwrap();
        let mut counts =
            connection.prepare("select login_times from login order by user_id").unwrap();
        self.expected.verify(
            &counts
                .query_map([], |row| row.get(0))
                .unwrap()
                .map(Result::unwrap)
                .collect::<Vec<_>>(),
        );
    }
}
