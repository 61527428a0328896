//! MySQL's wording of the clock at a given time.

use jiff::Timestamp;

use crate::{
    document::plan::ClockReading,
    source::{mysql::sql::MySqlSyntax, sql::crossings::ClockSyntax},
};

impl ClockSyntax for MySqlSyntax {
    /// MySQL's functions cut off the digits that they do not give, and do not round them.
    fn reading_at(&self, reading: ClockReading, time: Timestamp) -> String {
        match reading {
            ClockReading::Timestamp(digits) | ClockReading::LocalTimestamp(digits) => {
                let micros = format!("{:06}", time.subsec_microsecond().max(0));
                let fraction = &micros[..usize::from(digits.min(6))];
                format!(
                    "timestamp '{}.{fraction:0<1}'",
                    time.strftime("%Y-%m-%d %H:%M:%S")
                )
            }
            ClockReading::Date => format!("date '{}'", time.strftime("%Y-%m-%d")),
            ClockReading::UnixSeconds => time.as_second().to_string(),
        }
    }
}
