//! The command line, as a person or a script uses it.

mod commands;
mod hard_use;
mod manual;
#[path = "../support/mod.rs"]
mod support;

use assert_cmd::assert::Assert;
use support::Place;

/// Runs the binary with arguments that have no spaces in them.
fn run(place: &Place, arguments: &str) -> Assert {
    place.command().args(arguments.split_whitespace()).assert()
}

fn stdout(place: &Place, arguments: &str) -> String {
    String::from_utf8(run(place, arguments).success().get_output().stdout.clone()).unwrap()
}

fn json(place: &Place, arguments: &str) -> serde_json::Value {
    serde_json::from_str(&stdout(place, &format!("{arguments} --format json"))).unwrap()
}
