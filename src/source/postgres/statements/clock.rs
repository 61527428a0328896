//! PostgreSQL's wording of the clock at a given time.

use jiff::Timestamp;

use crate::{
    document::plan::ClockReading,
    source::{postgres::sql::PostgresSyntax, sql::crossings::ClockSyntax},
};

impl ClockSyntax for PostgresSyntax {
    fn reading_at(&self, reading: ClockReading, time: Timestamp) -> String {
        let now = format!("'{time}'::timestamptz");
        match reading {
            ClockReading::Timestamp(digits) => format!("({now}::timestamptz({digits}))"),
            ClockReading::LocalTimestamp(digits) => format!("({now}::timestamp({digits}))"),
            ClockReading::Date => format!("({now}::date)"),
            ClockReading::UnixSeconds => time.as_second().to_string(),
        }
    }
}
