//! Writes a trace of what warpsim does to standard error, if `WARPSIM_LOG` asks for one.

use std::sync::Once;

use tracing::Level;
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
        let format = tracing_subscriber::fmt()
            .without_time()
            .with_target(false)
            .with_level(false);
        format
            .with_max_level(level)
            .with_writer(std::io::stderr)
            .init();
    });
}
