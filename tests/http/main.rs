//! The HTTP service, through the real binary on a real port.
#![cfg(unix)]

mod access;
mod dashboard;
mod input;
mod lifecycle;
mod limits;
mod routes;
mod service;
#[path = "../support/mod.rs"]
mod support;
