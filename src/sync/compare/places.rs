//! Chooses the places in the root table at which a spot check reads rows.
//!
//! A database cannot pick random rows without reading the whole table. But it can find the row that
//! is next to a value of the key. So a spot check sorts the keys that it has drawn from the index,
//! and makes up a value between each two neighbours.
//!
//! The drawn keys are dense where the rows are, so holes among the keys do no harm. And a stretch
//! of rows that the index lacks altogether lies between two neighbours, so values fall into it too.

use fastrand::Rng;
use jiff::civil::DateTime;

use crate::document::{key::Key, plan::Column, types::Kind};

const DIGITS: &str = "0123456789";
const HEX_DIGITS: &str = "0123456789abcdef";
const LOWER_CASE: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPER_CASE: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// The length of `2027-01-31`.
const DATE_LENGTH: usize = 10;
/// The length of `2027-01-31 12:00:00`.
const DATE_TIME_LENGTH: usize = 19;

/// Returns `count` values of a key that has these columns, scattered among the `known` values.
pub fn scatter(
    mut known: Vec<Key>,
    columns: &[Column],
    count: usize,
    random: &mut Rng,
) -> Vec<Key> {
    known.sort_by_cached_key(sort_key);
    known.dedup();
    if known.len() < 2 {
        return known;
    }

    let mut neighbours: Vec<&[Key]> = known.windows(2).collect();
    random.shuffle(&mut neighbours);

    let mut places = Vec::new();
    for pair in neighbours.into_iter().cycle().take(count) {
        let any = &known[random.usize(..known.len())];
        places.push(between(&pair[0], &pair[1], any, columns, random));
    }
    places
}

/// Orders keys nearly as a database does: whole numbers by their value, and all else as text.
fn sort_key(key: &Key) -> Vec<(Option<i128>, String)> {
    key.parts()
        .map(|part| (part.parse().ok(), part.to_owned()))
        .collect()
}

/// Makes up a value of the key near the stretch from `low` to `high`.
///
/// After the first part in which the two differ, a part need not lie between theirs. In the key
/// `(order, line)`, the lines begin again with each order. So such a part may also come from `any`
/// other key.
fn between(low: &Key, high: &Key, any: &Key, columns: &[Column], random: &mut Rng) -> Key {
    let mut parts = Vec::new();
    let mut have_differed = false;
    let all_parts = low.parts().zip(high.parts()).zip(any.parts());
    for (((low, high), any), column) in all_parts.zip(columns) {
        let part = if have_differed && random.bool() {
            any.to_owned()
        } else {
            part_between(low, high, column.ty.kind, random).unwrap_or(low.into())
        };
        parts.push(Some(part));
        have_differed |= low != high;
    }
    Key::new(parts).expect("no part is null")
}

/// Returns `None` if no valid value can be made up.
fn part_between(low: &str, high: &str, kind: Kind, random: &mut Rng) -> Option<String> {
    match kind {
        Kind::Integer | Kind::Unsigned | Kind::Number => number_between(low, high, random),
        Kind::Date => date_between(low, high, random),
        Kind::Uuid | Kind::Bytes => Some(text_between(low, high, &[HEX_DIGITS], random)),
        Kind::Text | Kind::LooseText => Some(text_between(
            low,
            high,
            &[DIGITS, LOWER_CASE, UPPER_CASE],
            random,
        )),
        _ => None,
    }
}

fn number_between(low: &str, high: &str, random: &mut Rng) -> Option<String> {
    let low: i128 = low.parse().ok()?;
    let high: i128 = high.parse().ok()?;
    if low >= high {
        return None;
    }
    Some(random.i128(low..high).to_string())
}

/// Keeps the spelling of `low`, and whatever follows its seconds.
fn date_between(low: &str, high: &str, random: &mut Rng) -> Option<String> {
    let length = if low.len() >= DATE_TIME_LENGTH {
        DATE_TIME_LENGTH
    } else {
        DATE_LENGTH
    };
    let start: DateTime = low.get(..length)?.parse().ok()?;
    let end: DateTime = high.get(..length)?.parse().ok()?;
    let made_up = start + start.duration_until(end).mul_f64(random.f64());

    let text = made_up.strftime("%Y-%m-%d %H:%M:%S").to_string();
    Some(format!("{}{}", text.get(..length)?, &low[length..]))
}

/// Keeps what both texts begin with. The next character lies between theirs. Each later character
/// of `low` is replaced by another from the same alphabet, and stays if it is in no alphabet.
fn text_between(low: &str, high: &str, alphabets: &[&str], random: &mut Rng) -> String {
    let mut pairs = low.chars().zip(high.chars());
    let Some(first_difference) = pairs.clone().position(|(low, high)| low != high) else {
        return low.into();
    };
    let (lowest, highest) = pairs.nth(first_difference).expect("it was just found");

    let mut text: String = low.chars().take(first_difference).collect();
    let all = alphabets.iter().flat_map(|alphabet| alphabet.chars());
    let fitting: Vec<char> = all
        .filter(|letter| (lowest..=highest).contains(letter))
        .collect();
    text.push(random.choice(fitting).unwrap_or(lowest));

    for letter in low.chars().skip(first_difference + 1) {
        let alphabet = alphabets.iter().find(|alphabet| alphabet.contains(letter));
        let other = alphabet.and_then(|alphabet| random.choice(alphabet.bytes()));
        text.push(other.map_or(letter, char::from));
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ROWS: usize = 20_000;

    fn columns(kinds: &[&str]) -> Vec<Column> {
        let column = |kind| json!({"name": "", "declared": "", "ty": {"sql": "", "kind": kind, "array": false}});
        kinds
            .iter()
            .map(|kind| serde_json::from_value(column(kind)).unwrap())
            .collect()
    }

    /// Each table has its keys in the order of the database.
    fn tables() -> Vec<(Vec<Column>, Vec<Key>)> {
        let table = |kinds: &[&str], parts: &dyn Fn(usize) -> Vec<String>| {
            let keys = (0..ROWS).map(|row| Key::new(parts(row).into_iter().map(Some)).unwrap());
            (columns(kinds), keys.collect())
        };
        let start: DateTime = "2020-01-01T00:00:00".parse().unwrap();
        let hours_later = |hours: usize| start + jiff::SignedDuration::from_hours(hours as i64);
        vec![
            table(&["Integer"], &|row| vec![row.to_string()]),
            table(&["Integer"], &|row| {
                vec![(row as i64 * row as i64 * row as i64 - 999).to_string()]
            }),
            table(&["Text"], &|row| vec![format!("user-{row:07}")]),
            table(&["Uuid"], &|row| {
                vec![format!("0192{:04x}-7abc-7def-8000-00000000000a", 3 * row)]
            }),
            table(&["Date"], &|row| {
                vec![hours_later(row).strftime("%F %T+00").to_string()]
            }),
            table(&["Date"], &|row| {
                vec![hours_later(24 * row).strftime("%F").to_string()]
            }),
            table(&["Enum", "Integer"], &|row| {
                vec![format!("kind{}", row / 7000), row.to_string()]
            }),
            table(&["Integer", "Integer"], &|row| {
                vec![(row / 20).to_string(), (row % 20).to_string()]
            }),
        ]
    }

    /// Counts the checks, of 200 places each, until one reads a row that the index lacks.
    fn checks_until_found(
        columns: &[Column],
        keys: &[Key],
        is_missing: impl Fn(usize) -> bool,
        random: &mut Rng,
    ) -> usize {
        for check in 1.. {
            let drawn =
                std::iter::repeat_with(|| random.usize(..ROWS)).filter(|row| !is_missing(*row));
            let rows = drawn.take(100).chain([0, ROWS - 1]);
            let known = rows.map(|row| keys[row].clone()).collect();

            let looks_back = random.bool();
            for place in scatter(known, columns, 200, random) {
                let place = sort_key(&place);
                let row_after = keys.partition_point(|key| sort_key(key) <= place);
                let next_row = row_after.saturating_sub(usize::from(looks_back));
                if next_row < ROWS && is_missing(next_row) {
                    return check;
                }
            }
        }
        unreachable!()
    }

    #[test]
    fn a_hundredth_of_the_rows_is_hit_within_ten_checks_whether_scattered_or_in_one_stretch() {
        let mut random = Rng::with_seed(7);
        for (columns, keys) in tables() {
            for _ in 0..10 {
                let start = random.usize(1..ROWS - ROWS / 100);
                let stretch = start..start + ROWS / 100;
                let in_stretch =
                    checks_until_found(&columns, &keys, |row| stretch.contains(&row), &mut random);

                let missing: Vec<bool> = (0..ROWS).map(|_| random.u8(..100) == 0).collect();
                let scattered =
                    checks_until_found(&columns, &keys, |row| missing[row], &mut random);
                assert!(
                    in_stretch <= 10 && scattered <= 10,
                    "{in_stretch} and {scattered} checks for {:?}",
                    keys[start]
                );
            }
        }
    }

    #[test]
    fn a_narrow_cluster_of_keys_is_hit_wherever_it_lies_between_two_others() {
        let cluster = 9000..9000 + ROWS / 100;
        let mut random = Rng::with_seed(7);
        for start in [1 << 30, (1 << 60) - (1 << 30)] {
            let id = |row: usize| match row {
                _ if row < cluster.start => row,
                _ if row < cluster.end => start + row,
                _ => (1 << 60) + row,
            };
            let keys: Vec<Key> = (0..ROWS)
                .map(|row| Key::new([Some(id(row).to_string())]).unwrap())
                .collect();
            let is_missing = |row| cluster.contains(&row);
            assert!(
                checks_until_found(&columns(&["Integer"]), &keys, is_missing, &mut random) <= 10
            );
        }
    }

    #[test]
    fn a_value_that_cannot_be_made_up_is_a_known_one() {
        let mut random = Rng::with_seed(1);
        for (kind, low, high) in [
            ("Date", "-infinity", "2020-01-01"),
            ("Number", "1.5", "NaN"),
            ("Text", "a", "ab"),
            ("Keyword", "10.0.0.1", "10.0.0.9"),
        ] {
            let known = [low, high].map(|part| Key::new([Some(part)]).unwrap());
            let places = scatter(known.to_vec(), &columns(&[kind]), 1, &mut random);
            assert_eq!(places, known[..1]);
        }
    }
}
