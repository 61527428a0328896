//! MySQL's types, told apart by how their values are read, passed, and shown in events.
//!
//! `Type::sql` is always a type that can stand in a column's definition.

mod conversions;
mod definitions;
mod properties;

pub use conversions::{
    NUL_IN_A_KEY, array_element, cell, if_valid_date, input, key_text, without_trailing_zeros,
};
pub use definitions::{
    DEFAULT_COLLATION, YEAR, integer, json, of_column, of_element, of_result, text, timestamp,
};
pub use properties::{
    can_be_key, can_be_read_as, collation, family, has_one_spelling, is_comparable, is_decimal,
    is_spelt_in_events, name,
};
