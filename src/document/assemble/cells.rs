//! Renders the cells of a row as JSON.
//!
//! A cell is the text that a query gives for one value, or `None` for a null. The queries give
//! plain text as it is and every other value as JSON, so most cells are only copied. The rest hold
//! something that the search engines would refuse.

use serde_json::Value;

use super::layout::MemberLayout;
use crate::document::{
    html,
    json::on_one_line,
    plan::Output,
    types::{Kind, Type},
};

/// The JSON that a database gives for the numbers which JSON cannot express.
const NOT_FINITE: [&str; 3] = ["\"NaN\"", "\"Infinity\"", "\"-Infinity\""];

/// Each of `NOT_FINITE` ends in one of these letters, and no finite number contains one.
const NOT_FINITE_LETTERS: [char; 2] = ['N', 'y'];

/// Takes a cell for each output, and writes it as a member that ends in a comma: `"name":"Tea",`.
pub(super) fn write_members<'c>(
    json: &mut Vec<u8>,
    outputs: &[Output],
    layouts: &[MemberLayout],
    cells: &mut impl Iterator<Item = Option<&'c str>>,
) {
    for (output, layout) in outputs.iter().zip(layouts) {
        json.extend(&layout.label);
        let start = json.len();
        write_value(json, &output.ty, cells.next().flatten());
        if layout.is_html {
            replace_html(json, start);
        }
        json.push(b',');
    }
}

/// Writes one cell as a JSON value.
pub(super) fn write_value(json: &mut Vec<u8>, ty: &Type, cell: Option<&str>) {
    let Some(text) = cell else {
        json.extend(b"null");
        return;
    };
    match ty.kind {
        Kind::Text if !ty.array => {
            serde_json::to_writer(json, text).expect("memory takes any write");
        }
        Kind::Number => write_numbers(json, ty, text),
        Kind::Date => write_dates(json, text),
        Kind::Json | Kind::Structured => json.extend(on_one_line(text).as_bytes()),
        _ => json.extend(text.as_bytes()),
    }
}

/// Replaces the text or the array of texts that `json` has from `start` on by its plain text.
fn replace_html(json: &mut Vec<u8>, start: usize) {
    let mut value = serde_json::from_slice(&json[start..]).expect("a text is written as JSON");
    make_plain(&mut value);
    json.truncate(start);
    serde_json::to_writer(json, &value).expect("memory takes any write");
}

fn make_plain(value: &mut Value) {
    match value {
        Value::String(text) => *text = html::plain_text(text),
        Value::Array(items) => items.iter_mut().for_each(make_plain),
        _ => {}
    }
}

/// Writes a number or an array of numbers. A number that is not finite becomes null.
fn write_numbers(json: &mut Vec<u8>, ty: &Type, text: &str) {
    if !text.contains(NOT_FINITE_LETTERS) {
        json.extend(text.as_bytes());
        return;
    }

    // A single number can come without quotes, as NaN or Infinity.
    if !ty.array && text.ends_with(NOT_FINITE_LETTERS) {
        json.extend(b"null");
        return;
    }

    let mut finite = text.to_owned();
    for word in NOT_FINITE {
        finite = finite.replace(word, "null");
    }
    json.extend(finite.as_bytes());
}

/// Writes a date or an array of dates. A date that the search engines would refuse becomes null.
fn write_dates(json: &mut Vec<u8>, text: &str) {
    for (index, piece) in text.split('"').enumerate() {
        let is_in_quotes = index % 2 == 1;
        if !is_in_quotes {
            json.extend(piece.as_bytes());
        } else if is_in_years_1_to_9999(piece) {
            json.push(b'"');
            json.extend(piece.as_bytes());
            json.push(b'"');
        } else {
            json.extend(b"null");
        }
    }
}

/// Returns true for the dates that the search engines take.
fn is_in_years_1_to_9999(date: &str) -> bool {
    let has_four_digit_year = date.find('-') == Some(4);
    has_four_digit_year && !date.ends_with("BC")
}
