//! What loginbook does, tested once and run on every store.

mod erasure;
mod lists;
mod model;
mod property;
mod recording;
mod reports;
#[path = "../support/mod.rs"]
mod support;
mod upkeep;
