//! What loginbook does, tested once and run on every store.

mod checking;
mod copying;
mod erasure;
mod identity;
mod journal;
mod lists;
mod model;
mod overlap;
mod property;
mod recording;
mod reports;
#[path = "../support/mod.rs"]
mod support;
