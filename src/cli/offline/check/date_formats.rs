//! Tells whether a date mapping's `format` takes a text.

use regex::Regex;

/// Returns false only if the format is known to refuse the text. A format is a list of names and
/// patterns, with `||` between them.
pub fn may_take(format: &str, text: &str) -> bool {
    format.split("||").any(|one| {
        let pattern = pattern_of(one.trim());
        let regex = pattern.and_then(|pattern| Regex::new(&as_regex(pattern)).ok());
        regex.is_none_or(|regex| regex.is_match(text))
    })
}

/// Returns a pattern that takes at least what a format takes, or `None` if that is not known.
fn pattern_of(format: &str) -> Option<&str> {
    let pattern = match format.strip_prefix("strict_").unwrap_or(format) {
        "epoch_millis" | "epoch_second" => "[-]s[.S]",
        "date" | "year_month_day" => "y-M-d",
        "basic_date" => "y",
        "basic_date_time" | "basic_date_time_no_millis" => "y'T'H[.S]X",
        "date_hour_minute_second" => "y-M-d'T'H:m:s",
        "date_time" | "date_time_no_millis" => "y-M-d'T'H:m:s[.S]X",
        "date_optional_time" | "date_optional_time_nanos" => "y[-M[-d['T'[H[:m[:s[.S][,S]]]][X]]]]",
        name if name.contains('_') || name.chars().all(|c| c.is_ascii_lowercase() && c != 'y') => {
            return None;
        }
        pattern => pattern,
    };
    Some(pattern)
}

/// Turns a pattern such as `yyyy-MM-dd HH:mm:ss` into a regular expression.
fn as_regex(pattern: &str) -> String {
    let mut regex = String::from("^");
    for (position, piece) in pattern.split('\'').enumerate() {
        let is_quoted = position % 2 == 1;
        if is_quoted {
            regex += &regex::escape(piece);
            continue;
        }
        let characters: Vec<char> = piece.chars().collect();
        for run in characters.chunk_by(|one, next| one == next && one.is_ascii_alphabetic()) {
            regex += &match run[0] {
                '[' => "(?:".into(),
                ']' => ")?".into(),
                'X' | 'x' | 'Z' | 'z' | 'V' => "(?:Z|[+-][0-9:]+)".into(),
                'M' if run.len() > 2 => "[[:alpha:].]+".into(),
                'E' | 'a' => "[[:alpha:].]+".into(),
                letter if letter.is_ascii_alphabetic() => "[0-9]+".into(),
                other => regex::escape(&other.to_string()),
            };
        }
    }
    regex + "$"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_is_said_to_refuse_only_what_it_does() {
        let moment = "2026-01-02T03:04:05.123+00:00";
        for (format, text, is_taken) in [
            ("yyyy-MM-dd HH:mm:ss", moment, false),
            ("yyyy-MM-dd HH:mm:ss", "2026-01-02 03:04:05", true),
            ("yyyy-MM-dd HH:mm:ss||yyyy-MM-dd", "2026-01-02", true),
            (
                "yyyy-MM-dd HH:mm:ss||strict_date_optional_time",
                moment,
                true,
            ),
            ("yyyy-MM-dd'T'HH:mm:ss[.SSS]XXX", moment, true),
            ("dd MMM yyyy", "2026-01-02", false),
            ("epoch_second", moment, false),
            ("epoch_second", "1767323045", true),
            ("strict_date", moment, false),
            (
                "strict_date_optional_time||epoch_millis",
                "2026-01-02 03:04:05",
                false,
            ),
            ("week_date_time", moment, true),
        ] {
            assert_eq!(may_take(format, text), is_taken, "{format} of {text}");
        }
    }
}
