//! Makes times coarse, since each change of a status is a write to Kubernetes.

use std::time::Duration;

use jiff::Timestamp;

pub fn to_the_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// Words a duration for a message, and rounds it down further the longer it is.
pub fn roughly(duration: Duration) -> String {
    let minutes = duration.as_secs() / 60;
    let hours = minutes / 60;
    if minutes == 0 {
        "under a minute".into()
    } else if minutes < 10 {
        format!("{minutes}m")
    } else if minutes < 60 {
        format!("{}m", minutes / 10 * 10)
    } else if hours < 48 {
        format!("{hours}h")
    } else {
        format!("{}d", hours / 24)
    }
}
