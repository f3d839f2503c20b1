//! The service, under a client that does as little as HTTP allows: it shares the machine's cores.

use std::process::{Child, Stdio};

use loginbook::Login;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::measure::{Board, Choice, Sample, drive, rounds, users};
use crate::support::{Kind, Place, eventually, free_port};
use crate::table::{Table, name};

pub const TOKEN: &str = "a-token-for-the-benchmark-alone";

pub struct Service {
    pub port: u16,
    process: Child,
}

impl Service {
    pub fn start(place: &Place) -> Self {
        let (port, mut serve) = (free_port(), place.process());
        serve
            .args(["serve", "--listen", &format!("127.0.0.1:{port}")])
            .env("LOGINBOOK_TOKEN", TOKEN);
        let process = serve.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("the service listens", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self { port, process }
    }

    async fn connections(&self, count: usize) -> Vec<Client> {
        let connect = async |_| {
            let stream = TcpStream::connect(("127.0.0.1", self.port)).await.unwrap();
            stream.set_nodelay(true).unwrap();
            Client { stream, reply: Vec::with_capacity(1 << 16) }
        };
        futures_util::future::join_all((0..count).map(connect)).await
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

struct Client {
    stream: TcpStream,
    reply: Vec<u8>,
}

impl Client {
    async fn send(&mut self, line: &str, body: &str) {
        let length = body.len();
        let request = format!(
            "{line} HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {TOKEN}\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        self.stream.write_all(request.as_bytes()).await.unwrap();
        self.reply.clear();
        let whole_length = |reply: &[u8]| {
            let head =
                str::from_utf8(&reply[..reply.windows(4).position(|end| end == b"\r\n\r\n")? + 4])
                    .ok()?;
            Some(
                head.len()
                    + head
                        .split_once("content-length: ")?
                        .1
                        .split_once('\r')?
                        .0
                        .parse::<usize>()
                        .ok()?,
            )
        };
        while whole_length(&self.reply).is_none_or(|length| self.reply.len() < length) {
            assert_ne!(self.stream.read_buf(&mut self.reply).await.unwrap(), 0);
        }
        assert!(self.reply.starts_with(b"HTTP/1.1 20"), "{}", String::from_utf8_lossy(&self.reply));
    }
}

async fn post(service: &Service, table: &Table, connections: usize, batch: usize) -> Sample {
    let (expected, users) = (table.expected.clone(), table.users);
    let sample = drive(service.connections(connections).await, move |mut client| {
        let ids = (0..batch).map(|_| Choice::Uniform.pick(users)).inspect(|&id| expected.add(id));
        let logins =
            ids.map(|id| format!(r#"{{"name":"{}"}}"#, name(id))).collect::<Vec<_>>().join(",");
        async move {
            client
                .send("POST /v1/logins", &if batch == 1 { logins } else { format!("[{logins}]") })
                .await;
            client
        }
    });
    let sample = sample.await;
    Sample { rate: sample.rate * batch as f64, ..sample }
}

async fn record_many(table: &Table, callers: usize, batch: usize) -> Sample {
    let (expected, users) = (table.expected.clone(), table.users);
    let sample = drive(vec![table.book.clone(); callers], move |book| {
        let ids = (0..batch).map(|_| Choice::Uniform.pick(users)).inspect(|&id| expected.add(id));
        let logins = ids.map(|id| Login::named(&name(id)).unwrap()).collect();
        async move {
            book.record_many(logins).await.unwrap();
            book
        }
    });
    let sample = sample.await;
    Sample { rate: sample.rate * batch as f64, ..sample }
}

pub async fn run() {
    let table = Table::new(Kind::Packed, users()).await.warm().await;
    let (service, mut board) = (Service::start(&table.place), Board::default());
    // As the library's handle has, the service sees every name once.
    let mut client = service.connections(1).await.remove(0);
    for ids in (1..=users()).inspect(|&id| table.expected.add(id)).collect::<Vec<_>>().chunks(1000)
    {
        let logins: Vec<_> =
            ids.iter().map(|&id| format!(r#"{{"name":"{}"}}"#, name(id))).collect();
        client.send("POST /v1/logins", &format!("[{}]", logins.join(","))).await;
    }
    for _ in 0..rounds() {
        let health = drive(service.connections(256).await, |mut client| async move {
            client.send("GET /healthz", "").await;
            client
        });
        board.add("/healthz", health.await);
        board.add("one", post(&service, &table, 256, 1).await);
        board.add("the library", record_many(&table, 16, 100).await);
        board.add("hundred", post(&service, &table, 16, 100).await);
    }
    Board::heading();
    board.compare("HTTP, one login a request, 256 at once", "one", &["/healthz"], Some(0.7));
    board.compare("HTTP, 100 logins a request, 16 at once", "hundred", &["the library"], Some(0.8));
    table.verify().await;
}
