//! The one form in which warpsim tells its user that something is wrong, and what to do about it.

use std::fmt;
use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};

/// A message for the user: what happened, where, and the way out.
///
/// ```
/// let error = warpsim::Diagnostic::error("no such kernel").help("check its name");
/// assert_eq!(error.to_string(), "error: no such kernel\n  help: check its name");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    severity: Severity,
    message: String,
    details: Vec<String>,
    help: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Severity {
    Error,
    Warning,
    Note,
}

impl Diagnostic {
    /// Something did not happen.
    pub fn error(message: impl fmt::Display) -> Self {
        Self::new(Severity::Error, message)
    }

    /// Something happened, but perhaps not as the user wanted.
    pub fn warning(message: impl fmt::Display) -> Self {
        Self::new(Severity::Warning, message)
    }

    /// Something that the user should know in order to read the results.
    pub fn note(message: impl fmt::Display) -> Self {
        Self::new(Severity::Note, message)
    }

    fn new(severity: Severity, message: impl fmt::Display) -> Self {
        Self {
            severity,
            message: message.to_string(),
            details: Vec::new(),
            help: None,
        }
    }

    /// Adds a line of evidence under the message.
    #[must_use]
    pub fn detail(mut self, detail: impl fmt::Display) -> Self {
        self.details.push(detail.to_string());
        self
    }

    /// Adds the way out.
    #[must_use]
    pub fn help(mut self, help: impl fmt::Display) -> Self {
        self.help = Some(help.to_string());
        self
    }

    /// What happened, without label, details or help.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether it only informs.
    pub fn is_note(&self) -> bool {
        self.severity == Severity::Note
    }

    /// Prints the message to standard error, in colour on a terminal.
    pub fn emit(&self) {
        print_to_stderr(&(self.render(stderr_has_colour()) + "\n"));
    }

    fn render(&self, colour: bool) -> String {
        let label = |text: &str, hue: AnsiColor| {
            let style = if colour {
                hue.on_default().bold()
            } else {
                Style::new()
            };
            format!("{style}{text}:{style:#}")
        };
        let mut text = match self.severity {
            Severity::Error => label("error", AnsiColor::Red),
            Severity::Warning => label("warning", AnsiColor::Yellow),
            Severity::Note => label("note", AnsiColor::Cyan),
        };
        text += &format!(" {}", self.message);
        for detail in &self.details {
            text += &format!("\n    {detail}");
        }
        if let Some(help) = &self.help {
            text += &format!("\n  {} {help}", label("help", AnsiColor::Cyan));
        }
        text
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Diagnostic {}

/// Whether standard error is a terminal whose user wants colour.
pub fn stderr_has_colour() -> bool {
    std::io::stderr().is_terminal()
        && anstyle_query::term_supports_color()
        && !anstyle_query::no_color()
}

/// Prints in one write, so that the program's output cannot cut in. Unlike `eprint!`, it does not
/// panic when the program has closed its standard error.
pub fn print_to_stderr(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// The system's words for an error, without Rust's "(os error 2)".
pub fn reason(error: &std::io::Error) -> String {
    let text = error.to_string();
    match text.split_once(" (os error") {
        Some((words, _)) => words.to_lowercase(),
        None => text,
    }
}
