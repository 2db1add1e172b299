//! The counters with their meanings, for the manual.

use super::Counters;

/// A Markdown table for each group of counters.
pub fn reference() -> String {
    let group = |(name, about, counters): (_, _, Vec<_>)| {
        let rows: String = counters
            .iter()
            .map(|(name, doc, _)| format!("| `{name}` | {doc} |\n"))
            .collect();
        format!("### `counters.{name}`\n\n{about}\n\n| counter | meaning |\n| --- | --- |\n{rows}")
    };
    Counters::default()
        .groups()
        .into_iter()
        .map(group)
        .collect::<Vec<_>>()
        .join("\n")
}
