//! A relay in front of a test's Redis that can lose a reply.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::contains;

pub struct Proxy {
    pub url: String,
    /// How many more writes of rows reach the server and have their connection cut before the reply.
    pub cuts: Arc<AtomicI64>,
}

impl Proxy {
    pub async fn start(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self {
            url: format!("redis://{}", listener.local_addr().unwrap()),
            cuts: Arc::default(),
        };
        let cuts = proxy.cuts.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, port, cuts.clone()));
            }
        });
        proxy
    }
}

async fn relay(mut client: TcpStream, port: u16, cuts: Arc<AtomicI64>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut request, mut reply, mut writes) = (vec![0; 1 << 16], vec![0; 1 << 16], false);
    loop {
        tokio::select! {
            length = client.read(&mut request) => match &request[..length?] {
                [] => return Ok(()),
                request => {
                    writes |= contains(request, ":_markers");
                    server.write_all(request).await?;
                }
            },
            length = server.read(&mut reply) => match &reply[..length?] {
                [] => return Ok(()),
                reply if std::mem::take(&mut writes) && !reply.starts_with(b"-") && cuts.fetch_update(SeqCst, SeqCst, |cuts| (cuts > 0).then(|| cuts - 1)).is_ok() => return Ok(()),
                reply => client.write_all(reply).await?,
            },
        }
    }
}
