//! Writes a trace of what warpsim does to standard error, if `WARPSIM_LOG` asks for one.

use std::fmt::{Debug, Write as _};
use std::io::Write as _;
use std::sync::Once;

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};
use warpsim::Diagnostic;

/// Starts the trace, on the first call.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let setting = std::env::var("WARPSIM_LOG").unwrap_or_default();
        let level = match setting.to_lowercase().as_str() {
            "" => return,
            "launches" => Level::DEBUG,
            "calls" => Level::TRACE,
            _ => {
                let error =
                    Diagnostic::error(format!("WARPSIM_LOG is `{setting}`, so nothing is logged"));
                return error.help("set it to `launches` or `calls`").emit();
            }
        };
        // Nothing else in this library sets one, so this cannot fail.
        let _ = tracing::subscriber::set_global_default(Lines(level));
    });
}

/// Prints a line for each event. `tracing-subscriber` would do it with thread-local buffers, which
/// are gone by the time that a program's exit handlers make their CUDA calls.
struct Lines(Level);

impl Subscriber for Lines {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event() && *metadata.level() <= self.0
    }

    fn event(&self, event: &Event) {
        let mut line = String::from("warpsim:");
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        let _ = std::io::stderr().write_all((line + "\n").as_bytes());
    }

    // Spans are never enabled.
    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
