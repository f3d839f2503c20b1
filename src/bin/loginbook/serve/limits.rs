//! How much the service takes on at once. Together, these limits bound its memory.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Code, Problem};

/// The request line and headers.
pub const HEAD_BYTES: usize = 64 << 10;

/// One body: a full array of logins, each with the longest agent that is kept.
pub const BODY_BYTES: usize = 16 << 20;

/// Up to this size a body needs no room of its own, so a flood of arrays keeps no login out.
pub const SMALL_BODY_BYTES: usize = 16 << 10;

/// All larger bodies that are being received or recorded.
const ALL_BODY_BYTES: usize = 128 << 20;

/// The logins of all arrays that are being recorded or answered.
const ALL_LOGINS: usize = 200_000;

/// A read of up to this many users is cheap enough not to count as a report.
pub const SMALL_READ: usize = 100;

/// Downloads go at the browser's pace, so they have turns of their own.
const DOWNLOADS: usize = 2;

/// How long a report waits for its turn. Most take milliseconds, so a burst is not refused.
const TURN_WAIT: Duration = Duration::from_secs(1);

/// The limits that depend on where the service runs.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Connections served at once; more are answered 503
    #[arg(long, value_name = "N", default_value_t = 4096, value_parser = one_or_more())]
    pub max_connections: u16,
    /// Reports run at once; another waits a second for its turn, then is answered 503
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = one_or_more())]
    pub max_reports: u16,
    /// How long a client may idle, take over its headers or its body, or leave an answer unread
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = one_or_more())]
    client_timeout: u16,
}

fn one_or_more() -> clap::builder::RangedI64ValueParser<u16> {
    clap::value_parser!(u16).range(1..)
}

impl Limits {
    pub fn client_timeout(&self) -> Duration {
        Duration::from_secs(self.client_timeout.into())
    }
}

/// What is left of the limits that requests share.
pub struct Capacity {
    body_bytes: Arc<Semaphore>,
    logins: Arc<Semaphore>,
    reports: Arc<Semaphore>,
    max_reports: u16,
    downloads: Arc<Semaphore>,
}

/// A share of the [`Capacity`], which goes back when this is dropped.
#[derive(Default)]
#[must_use]
pub struct Room(Option<OwnedSemaphorePermit>);

impl Capacity {
    pub fn new(limits: &Limits) -> Self {
        let pool = |size| Arc::new(Semaphore::new(size));
        Self {
            body_bytes: pool(ALL_BODY_BYTES),
            logins: pool(ALL_LOGINS),
            reports: pool(limits.max_reports.into()),
            max_reports: limits.max_reports,
            downloads: pool(DOWNLOADS),
        }
    }

    /// Makes `room` enough for a body of `length` bytes.
    pub fn fit_body(&self, room: &mut Room, length: usize) -> Result<(), Problem> {
        room.grow(&self.body_bytes, length.saturating_sub(SMALL_BODY_BYTES), "large bodies")
    }

    pub fn logins(&self, count: usize) -> Result<Room, Problem> {
        let mut room = Room::default();
        room.grow(&self.logins, count, "arrays of logins")?;
        Ok(room)
    }

    /// A turn at work that may read much of the store.
    pub async fn report(&self) -> Result<Room, Problem> {
        Room::turn(&self.reports, "reports").await
    }

    /// A turn as a report, if `heavy`.
    pub async fn report_if(&self, heavy: bool) -> Result<Room, Problem> {
        if heavy { self.report().await } else { Ok(Room::default()) }
    }

    pub async fn download(&self) -> Result<Room, Problem> {
        Room::turn(&self.downloads, "downloads").await
    }

    pub async fn reports_finished(&self) {
        let _ = self.reports.acquire_many(self.max_reports.into()).await;
    }
}

impl Room {
    /// Keeps the room until the client has taken `answer`, so unread answers cannot pile up.
    pub fn until_sent(self, answer: Vec<u8>) -> Bytes {
        struct Held {
            answer: Vec<u8>,
            _room: OwnedSemaphorePermit,
        }
        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                &self.answer
            }
        }
        match self.0 {
            Some(room) => Bytes::from_owner(Held { answer, _room: room }),
            None => answer.into(),
        }
    }

    pub fn shrink_to(&mut self, size: usize) {
        self.0 = self.0.take().and_then(|mut held| held.split(size.min(held.num_permits())));
    }

    fn grow(&mut self, pool: &Arc<Semaphore>, size: usize, what: &str) -> Result<(), Problem> {
        let held = self.0.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        if size > held {
            let more = u32::try_from(size - held).map_err(|_| busy(what))?;
            let more = pool.clone().try_acquire_many_owned(more).map_err(|_| busy(what))?;
            match &mut self.0 {
                Some(held) => held.merge(more),
                none => *none = Some(more),
            }
        }
        Ok(())
    }

    async fn turn(pool: &Arc<Semaphore>, what: &str) -> Result<Self, Problem> {
        match tokio::time::timeout(TURN_WAIT, pool.clone().acquire_owned()).await {
            Ok(Ok(turn)) => Ok(Self(Some(turn))),
            _ => Err(busy(what)),
        }
    }
}

fn busy(what: &str) -> Problem {
    Problem::new(Code::Busy, format!("too many {what} are under way; try again in a moment"))
}
