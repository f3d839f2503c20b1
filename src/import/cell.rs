//! Numbers and "none", as cells spell them.

use super::field::fold;

/// How databases print a cell that has no value.
pub(super) fn is_null(text: &str) -> bool {
    matches!(text, "" | "NULL" | "\\N")
}

pub(super) fn is_no_number(text: &str) -> bool {
    is_null(text) || is_any(text, &["null", "none", "nil", "(null)", "<null>"])
}

/// Whether `text` is one of the ways to say "never".
pub(super) fn is_no_time(text: &str) -> bool {
    #[rustfmt::skip]
    const WORDS: [&str; 22] = [
        "", "na", "nat", "nan", "null", "none", "nil", "no", "false", "unknown", "undefined",
        "notset", "notyet", "notavailable", "notapplicable", "notsupported", "noinformation",
        "nodata", "nie", "niemals", "nunca", "jamais",
    ];
    const STARTS: [&str; 6] = ["never", "notlogged", "notsigned", "nolog", "nosign", "hasnever"];
    // The zero dates of MySQL and of Excel, and Active Directory's largest number, even rounded.
    const DATES: [&str; 5] =
        ["0000-00-00", "00/00/0000", "1/0/1900", "00/01/1900", "922337203685477"];

    let folded = fold(text);
    is_null(text)
        || WORDS.contains(&folded.as_str())
        || STARTS.iter().any(|start| folded.starts_with(start))
        || DATES.iter().any(|date| text.starts_with(date))
        || text.parse::<f64>().is_ok_and(|number| number <= 0.0)
}

fn is_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Whether `text` is meant as a number, even if it is not a valid id.
pub(super) fn is_numeral(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    // Google's ids have 21 digits, which makes them text.
    text.len() <= 20 && text.bytes().all(|byte| byte.is_ascii_digit())
        || whole_number(text).is_some()
        || text.contains(['.', '-']) && text.parse::<f64>().is_ok()
}

/// `1234`, `1234.0`, `1,234` or `1.234E+03`; but not `1.000`, which is one or a thousand.
pub(super) fn whole_number(text: &str) -> Option<i64> {
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    if text.contains(['e', 'E']) {
        // From twelve digits on, a spreadsheet writes an exponent because it has dropped some.
        let number = text.parse::<f64>().ok().filter(|n| n.fract() == 0.0 && n.abs() < 1e11)?;
        return Some(number as i64);
    }
    let whole = match text.rsplit_once(['.', ',']) {
        Some((whole, zeros)) if zeros.len() != 3 && zeros.bytes().all(|byte| byte == b'0') => whole,
        _ => text,
    };
    let mut groups = whole.split([',', ' ', '\u{a0}', '\u{202f}']);
    let first = groups.next()?;
    let is_grouped = (1..=3).contains(&first.len()) && groups.clone().all(|group| group.len() == 3);
    let digits: String = std::iter::once(first).chain(groups).collect();
    digits.parse().ok().filter(|_| is_grouped || first == whole)
}

/// What stands where there is no id: a word for nothing, or an id that is all zeros.
pub(super) fn is_no_id(text: &str) -> bool {
    let is_nil_uuid = text.len() > 8 && text.bytes().all(|byte| matches!(byte, b'0' | b'-'));
    is_no_number(text)
        || is_nil_uuid
        || is_any(text, &["-", "n/a", "na", "nan", "unknown", "undefined"])
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_number_is_read_only_if_it_is_whole_and_complete() {
        for text in
            ["1234", "+1234", "1234.0", "1234,00", "1,234", "1 234", "1,234.00", "1.234E+03"]
        {
            assert_eq!(whole_number(text), Some(1234), "{text}");
        }
        for text in ["1.234", "1.000", "12,34", "1,5", "9.0072E+15", "NaN", "about 5", "1 2", ""] {
            assert_eq!(whole_number(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_digit_survives(number: i64, tail in "(\\.0|\\.00|,0)?") {
            prop_assert_eq!(whole_number(&format!("{number}{tail}")), Some(number));
        }
    }
}
