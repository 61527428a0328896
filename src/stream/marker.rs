//! The records of the markers topic.

/// Each record names the configuration that produced it, so a marker proves that a new one is in force.
pub const CONFIG_HEADER: &str = "indexpipe.config";

/// One that has come through the connector.
#[derive(Clone, Debug, PartialEq)]
pub struct Marker {
    pub content: String,
    /// The digest of the configuration that the connector had at the time.
    pub config: String,
}

pub(super) fn parse(payload: &[u8], config: &[u8]) -> Option<Marker> {
    let value: serde_json::Value = serde_json::from_slice(payload).ok()?;
    // It is a logical message, or a row.
    let content = value["message"]["content"]
        .as_str()
        .or(value["after"]["content"].as_str())?;
    let bytes: Option<Vec<u8>> = (0..content.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(content.get(at..at + 2)?, 16).ok())
        .collect();
    Some(Marker {
        content: String::from_utf8(bytes?).ok()?,
        config: String::from_utf8_lossy(config).into(),
    })
}
