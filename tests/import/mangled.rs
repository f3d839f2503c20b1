//! No damage to a file makes an import panic. `PROPTEST_CASES` makes the run longer.

use loginbook::ErrorKind;
use loginbook::import::Import;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use proptest::{collection, prelude::*};

use crate::support::{Kind, Place};
use crate::{bytes, files, in_utc, sample};

/// What is put in place of a stretch of the file: any bytes, or some that mean something.
fn patch() -> impl Strategy<Value = Vec<u8>> {
    let words = &[
        "\"",
        "\n",
        "\r",
        ",",
        "|",
        "│",
        "{",
        "}",
        "[",
        "]",
        "\\",
        "'",
        "é",
        " ",
        "-",
        "99999999999",
        "\"users\":[",
    ];
    prop_oneof![collection::vec(any::<u8>(), 0..3), select(words).prop_map(Vec::from)]
}

#[test]
fn a_damaged_file_is_read_or_refused() {
    let mut files: Vec<_> =
        std::fs::read_dir(sample("")).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    let mut files: Vec<_> = files.iter().map(|file| std::fs::read(file).unwrap()).collect();
    files.extend([files::workbook(&["Users"]), files::gzip(&files[1])]);

    let (runtime, place) = (tokio::runtime::Runtime::new().unwrap(), Place::new(Kind::Sqlite));
    let book = runtime.block_on(place.open());
    let config = ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() };
    let edits = collection::vec((any::<Index>(), 0..4_usize, patch()), 1..6);
    proptest!(config, |(mut file in select(files), edits in edits)| {
        for (place, length, patch) in edits {
            let start = place.index(file.len() + 1);
            file.splice(start..file.len().min(start + length), patch);
        }
        match runtime.block_on(book.import(bytes(file), Import { dry_run: true, ..in_utc(2023) })) {
            Ok(summary) => prop_assert!(summary.counts.users + summary.counts.bad_rows <= summary.counts.rows),
            Err(error) => prop_assert_eq!(error.kind(), ErrorKind::Invalid, "{}", error),
        }
    });
}
