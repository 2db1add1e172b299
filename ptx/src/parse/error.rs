//! Parse errors, and the line numbers that they and the tree carry.

use super::token::trivia;

/// The most characters of the offending text that an error quotes.
const QUOTED_CHARACTERS: usize = 40;

/// Why PTX did not parse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("PTX line {line}: {message}")]
pub struct ParseError {
    /// The line in the module, counted from 1.
    pub line: u32,
    /// What is wrong there.
    pub message: String,
}

/// The error inside the parser, which costs nothing to make since alternatives discard most.
#[derive(Debug)]
pub(super) struct Expected<'a> {
    at: &'a str,
    what: &'static str,
}

impl<'a> nom::error::ParseError<&'a str> for Expected<'a> {
    fn from_error_kind(at: &'a str, _: nom::error::ErrorKind) -> Self {
        Self {
            at,
            what: "something else",
        }
    }

    fn append(_: &'a str, _: nom::error::ErrorKind, other: Self) -> Self {
        other
    }
}

/// `what` is not at `at`; another alternative may match.
pub(super) fn mismatch<'a>(at: &'a str, what: &'static str) -> nom::Err<Expected<'a>> {
    nom::Err::Error(Expected { at, what })
}

/// `what` is not at `at`, and nothing else would do.
pub(super) fn failure<'a>(at: &'a str, what: &'static str) -> nom::Err<Expected<'a>> {
    nom::Err::Failure(Expected { at, what })
}

/// Turns positions in a text into line numbers, counting only from the position last asked for.
pub(crate) struct Lines<'a> {
    text: &'a str,
    offset: usize,
    line: u32,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str, first_line: u32) -> Self {
        Self {
            text,
            offset: 0,
            line: first_line,
        }
    }

    /// The offset at which `part`, a slice of the text, starts.
    pub(super) fn offset(&self, part: &str) -> usize {
        nom::Offset::offset(self.text, part)
    }

    /// The line on which `part`, a slice of the text, starts.
    pub(super) fn at(&mut self, part: &str) -> u32 {
        let offset = self.offset(part);
        let between = &self.text.as_bytes()[offset.min(self.offset)..offset.max(self.offset)];
        let count = memchr::memchr_iter(b'\n', between).count() as u32;
        self.line = if offset < self.offset {
            self.line - count
        } else {
            self.line + count
        };
        self.offset = offset;
        self.line
    }

    pub(super) fn error(&mut self, error: nom::Err<Expected<'_>>) -> ParseError {
        let (nom::Err::Error(expected) | nom::Err::Failure(expected)) = error else {
            unreachable!("no parser here is a streaming one");
        };
        let at = trivia(expected.at);
        let quoted: String = at
            .chars()
            .take(QUOTED_CHARACTERS)
            .take_while(|&c| c != '\n')
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let found = if at.is_empty() {
            "nothing more".to_owned()
        } else {
            format!("`{}`", quoted.trim_end())
        };
        let message = format!("expected {}, found {found}", expected.what);
        ParseError {
            line: self.at(at),
            message,
        }
    }
}
