//! Reads a file that has the body of one search request on each line.

use super::request::{Search, SearchName};
use crate::api::Object;

const MAX_SEARCHES: usize = 5000;

/// What the line before each search can have in the body of an `_msearch` request.
const HEADER_MEMBERS: [&str; 9] = [
    "allow_no_indices",
    "allow_partial_search_results",
    "expand_wildcards",
    "ignore_unavailable",
    "index",
    "preference",
    "request_cache",
    "routing",
    "search_type",
];

/// Returns the searches, each named by its line. Blank lines are passed over, and so are the headers
/// in the body of an `_msearch` request.
///
/// The error completes a sentence about the file. It goes to status, so it quotes no search.
pub fn parse_file(text: &str) -> Result<Vec<Search>, String> {
    let mut objects = read_objects(text)?;
    if is_multi_search(&objects) {
        objects = objects.into_iter().skip(1).step_by(2).collect();
    }

    if objects.is_empty() {
        return Err("has no search; give the body of a request on each line".into());
    }
    if objects.len() > MAX_SEARCHES {
        return Err(too_many());
    }
    let searches = objects
        .into_iter()
        .map(|(number, body)| Search::new(SearchName::Line(number), body));
    Ok(searches.collect())
}

/// Returns each object with the number of its line.
fn read_objects(text: &str) -> Result<Vec<(i64, Object)>, String> {
    let mut objects = Vec::new();
    // Files that have been joined by `cat` can each have brought a byte order mark.
    let lines = text
        .lines()
        .map(|line| line.trim_start_matches('\u{feff}').trim());
    for (line, number) in lines.zip(1..) {
        if line.is_empty() {
            continue;
        }
        // Each search may have a header.
        if objects.len() == 2 * MAX_SEARCHES {
            return Err(too_many());
        }
        let Ok(object) = serde_json::from_str(line) else {
            return Err(format!(
                "has no JSON object on line {number}; give each request's body one line of its \
                 own, as `jq -c` does"
            ));
        };
        objects.push((number, object));
    }
    Ok(objects)
}

/// Returns true if the lines are the body of an `_msearch` request, with a header before each search.
///
/// One line cannot tell, since `{}` is both a valid header and a valid search. Headers that were run
/// as searches would agree on both indices, and would raise the mean overlap.
fn is_multi_search(objects: &[(i64, Object)]) -> bool {
    let is_header = |(_, object): &(i64, Object)| {
        object
            .keys()
            .all(|member| HEADER_MEMBERS.contains(&member.as_str()))
    };
    objects.len().is_multiple_of(2)
        && objects.iter().step_by(2).all(is_header)
        && !objects.iter().all(is_header)
}

fn too_many() -> String {
    format!("has over {MAX_SEARCHES} searches; keep a sample, as `shuf -n 1000` gives")
}
