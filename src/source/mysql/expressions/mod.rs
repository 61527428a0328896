//! A user's expressions: whether each is one expression, what it reads and what type it has.

pub mod analysis;
pub mod functions;
pub mod parsing;
mod reach;
mod rules;
pub mod tokens;
