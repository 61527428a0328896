//! A user's expressions: whether each is one expression, what it reads and what type it has.

pub mod analysis;
pub mod examination;
pub mod functions;
pub mod grammar;
pub mod parsing;
mod printed;
mod reach;
mod rules;
pub mod tokens;
