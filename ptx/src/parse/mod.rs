//! The PTX grammar, from tokens up to the index of a module.
//!
//! Every parser skips the white space and comments before its first token and none after its last.

mod body;
mod declaration;
mod error;
mod expression;
mod initializer;
mod operand;
mod skip;
mod token;
mod top_level;

pub(crate) use body::body;
pub(crate) use declaration::signature;
pub(crate) use error::Lines;
pub use error::ParseError;
pub(crate) use top_level::{Header, Item, index};

/// How deep braces, parentheses and operators may nest, which bounds the parser's stack.
const MAX_DEPTH: usize = 64;

type Parsed<'a, T> = nom::IResult<&'a str, T, error::Expected<'a>>;

/// The depth one level inside `depth`, or a failure at `input` if that is too deep.
fn deeper(input: &str, depth: usize) -> Result<usize, nom::Err<error::Expected<'_>>> {
    if depth == MAX_DEPTH {
        return Err(error::failure(input, "at most 64 levels of nesting"));
    }
    Ok(depth + 1)
}
