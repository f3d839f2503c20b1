//! Writers that go on through a fault, and the reckoning afterwards.
//!
//! `LOGINBOOK_FAULT_ROUNDS` repeats each fault, for a long run; `--nocapture` shows the figures.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use loginbook::{Book, Fate, Login};
use tokio::task::JoinSet;

use crate::support::{Place, assert_sound, who};

const WRITERS: usize = 4;
const CALLERS_A_WRITER: usize = 6;
const USERS: usize = 128;

pub fn rounds() -> usize {
    std::env::var("LOGINBOOK_FAULT_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

/// Even users' logins are sent once. Odd users' carry an event id, and are sent until acknowledged.
#[derive(Default)]
struct Account {
    acknowledged: AtomicU64,
    uncertain: AtomicU64,
    refused: AtomicU64,
}

pub struct Load {
    book: Book,
    accounts: Arc<Vec<Account>>,
    stop: Arc<AtomicBool>,
    callers: JoinSet<()>,
}

impl Load {
    pub async fn start(place: &Place) -> Self {
        let accounts = Arc::new((0..USERS).map(|_| Account::default()).collect());
        let mut load = Self {
            book: place.book().await,
            accounts,
            stop: Arc::default(),
            callers: JoinSet::new(),
        };
        for _ in 0..WRITERS {
            let book = place.open().await;
            for _ in 0..CALLERS_A_WRITER {
                load.callers.spawn(call(book.clone(), load.accounts.clone(), load.stop.clone()));
            }
        }
        load.flows().await;
        load
    }

    fn total(&self, figure: impl Fn(&Account) -> &AtomicU64) -> u64 {
        self.accounts.iter().map(|account| figure(account).load(Relaxed)).sum()
    }

    async fn until_more(&self, more: u64, figure: impl Fn(&Account) -> &AtomicU64) {
        let (goal, began) = (self.total(&figure) + more, Instant::now());
        while self.total(&figure) < goal {
            assert!(began.elapsed() < Duration::from_secs(90), "the writers are stuck");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Returns when logins are being acknowledged.
    pub async fn flows(&self) {
        self.until_more(300, |account| &account.acknowledged).await;
    }

    /// Returns when logins are being refused.
    pub async fn is_refused(&self) {
        self.until_more(1, |account| &account.refused).await;
    }

    pub async fn finish(mut self) {
        self.flows().await;
        self.stop.store(true, Relaxed);
        std::mem::take(&mut self.callers).join_all().await;
        let mut counted = 0;
        for (user, account) in self.accounts.iter().enumerate() {
            let count = self
                .book
                .users(&[who(&format!("user {user}"))])
                .await
                .unwrap()
                .remove(0)
                .map_or(0, |user| user.login_times);
            let (acknowledged, uncertain) =
                (account.acknowledged.load(Relaxed), account.uncertain.load(Relaxed));
            let most = acknowledged + if user % 2 == 0 { uncertain } else { 0 };
            assert!(
                (acknowledged..=most).contains(&count),
                "user {user} has {count}: {acknowledged} acknowledged, {uncertain} uncertain"
            );
            counted += count;
        }
        assert_sound(&self.book).await;
        eprintln!(
            "{}: {} acknowledged, {} uncertain, {} not recorded, {counted} counted",
            std::thread::current().name().unwrap_or_default(),
            self.total(|account| &account.acknowledged),
            self.total(|account| &account.uncertain),
            self.total(|account| &account.refused),
        );
    }
}

async fn call(book: Book, accounts: Arc<Vec<Account>>, stop: Arc<AtomicBool>) {
    while !stop.load(Relaxed) {
        let user = fastrand::usize(..USERS);
        let mut login = Login::named(&format!("user {user}")).unwrap();
        login.event_id = (user % 2 == 1).then(|| fastrand::u128(..).to_string());
        loop {
            let result = book.record(login.clone()).await;
            match result.as_ref().map_err(|error| error.fate()) {
                Ok(_) => &accounts[user].acknowledged,
                Err(Fate::Uncertain) => &accounts[user].uncertain,
                Err(Fate::NotRecorded) => &accounts[user].refused,
            }
            .fetch_add(1, Relaxed);

            if result.is_err() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            if result.is_ok() || login.event_id.is_none() {
                break;
            }
        }
    }
}
