//! What is particular to one kind of store: its stored form, its settings, and its ways of failing.

mod access;
mod adoption;
mod cluster;
mod durability;
mod faults;
mod formats;
mod handle;
mod hosted;
mod load;
mod proxy;
mod reference;
mod repair;
mod sentinel;
mod sqlite;
#[path = "../support/mod.rs"]
mod support;
mod upgrade;
