//! Reads a file that has the body of one search request on each line.

use super::request::{Search, SearchName};

const MAX_SEARCHES: usize = 5000;

/// Returns the searches, each named by its line. Blank lines are passed over.
///
/// The error completes a sentence about the file. It goes to status, so it quotes no search.
pub fn parse_file(text: &str) -> Result<Vec<Search>, String> {
    let mut searches = Vec::new();
    // Files that have been joined by `cat` can each have brought a byte order mark.
    let lines = text
        .lines()
        .map(|line| line.trim_start_matches('\u{feff}').trim());
    for (line, number) in lines.zip(1..) {
        if line.is_empty() {
            continue;
        }
        if searches.len() == MAX_SEARCHES {
            return Err(format!(
                "has over {MAX_SEARCHES} searches; keep a sample, as `shuf -n 1000` gives"
            ));
        }
        let Ok(body) = serde_json::from_str(line) else {
            return Err(format!(
                "has no JSON object on line {number}; give each request's body one line of its \
                 own, as `jq -c` does"
            ));
        };
        searches.push(Search::new(SearchName::Line(number), body));
    }

    if searches.is_empty() {
        return Err("has no search; give the body of a request on each line".into());
    }
    Ok(searches)
}
