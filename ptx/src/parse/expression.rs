//! Numbers and constant expressions, folded as ptxas folds them.

use nom::Parser;
use nom::sequence::terminated;

use super::error::{failure, mismatch};
use super::token::{after, directive, identifier, is_word, span, symbol, trivia};
use super::{Parsed, deeper};
use crate::ast::Literal;

/// The name of the one predefined constant.
pub(super) const WARP_SIZE: &str = "WARP_SZ";

const ADDITIVE: u8 = 9;

/// Binary operators and their precedences, which are C's. Longer ones come before their prefixes.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1), ("&&", 2), ("==", 6), ("!=", 6), ("<=", 7), (">=", 7), ("<<", 8), (">>", 8),
    ("|", 3), ("^", 4), ("&", 5), ("<", 7), (">", 7),
    ("+", ADDITIVE), ("-", ADDITIVE), ("*", 10), ("/", 10), ("%", 10),
];

#[derive(Clone, Copy)]
enum Value {
    Signed(i64),
    Unsigned(u64),
    Double(f64),
    /// A `0f` literal keeps its exact bits and takes part in no arithmetic.
    Single(u32),
}

impl Value {
    fn bits(self) -> Option<u64> {
        match self {
            Self::Signed(value) => Some(value as u64),
            Self::Unsigned(value) => Some(value),
            Self::Double(_) | Self::Single(_) => None,
        }
    }

    fn double(self) -> Option<f64> {
        match self {
            Self::Signed(value) => Some(value as f64),
            Self::Unsigned(value) => Some(value as f64),
            Self::Double(value) => Some(value),
            Self::Single(_) => None,
        }
    }

    fn truth(value: bool) -> Self {
        Self::Signed(value.into())
    }
}

/// A constant expression.
pub(super) fn constant(input: &str) -> Parsed<'_, Literal> {
    let (rest, value) = conditional(input, 0)?;
    let literal = match value {
        Value::Signed(value) => Literal::Integer(value),
        Value::Unsigned(value) => Literal::Integer(value as i64),
        Value::Double(value) => Literal::F64(value.to_bits()),
        Value::Single(bits) => Literal::F32(bits),
    };
    Ok((rest, literal))
}

/// A constant expression whose value is an integer that fits `T`.
pub(super) fn integer<T: TryFrom<i64>>(input: &str) -> Parsed<'_, T> {
    match constant(input)? {
        (rest, Literal::Integer(value)) => fit(input, rest, value),
        _ => Err(failure(input, "an integer")),
    }
}

/// One integer that fits `T`, where an operator after it would mean something else.
pub(super) fn plain_integer<T: TryFrom<i64>>(input: &str) -> Parsed<'_, T> {
    let (rest, value) = number(trivia(input))?;
    fit(
        input,
        rest,
        value.bits().ok_or(failure(input, "an integer"))? as i64,
    )
}

fn fit<'a, T: TryFrom<i64>>(input: &'a str, rest: &'a str, value: i64) -> Parsed<'a, T> {
    T::try_from(value)
        .map(|value| (rest, value))
        .map_err(|_| failure(input, "an integer in range"))
}

/// The `+8`, `+-8` or `-2*4` after a name, if there is one.
pub(super) fn offset(input: &str) -> Parsed<'_, Option<i64>> {
    if !trivia(input).starts_with(['+', '-']) {
        return Ok((input, None));
    }
    let (rest, value) = binary(input, ADDITIVE, 0)?;
    Ok((
        rest,
        Some(value.bits().ok_or(failure(input, "an integer offset"))? as i64),
    ))
}

fn conditional(input: &str, depth: usize) -> Parsed<'_, Value> {
    let (rest, condition) = binary(input, 0, depth)?;
    let Some(rest) = after(rest, '?') else {
        return Ok((rest, condition));
    };
    let depth = deeper(input, depth)?;
    let condition = condition
        .bits()
        .ok_or(failure(input, "an integer condition"))?;
    let branch = |input| conditional(input, depth);
    let (rest, (yes, (), no)) = (branch, symbol(':', "`:`"), branch).parse(rest)?;
    Ok((rest, if condition != 0 { yes } else { no }))
}

fn binary(input: &str, lowest: u8, depth: usize) -> Parsed<'_, Value> {
    let (mut rest, mut left) = unary(input, depth)?;
    loop {
        let next = trivia(rest);
        // Nearly every number stands alone.
        if next.starts_with([',', ';', ']', '}']) {
            return Ok((rest, left));
        }
        let operator = OPERATORS
            .iter()
            .find(|(operator, _)| next.starts_with(operator));
        let Some(&(operator, precedence)) = operator.filter(|found| found.1 >= lowest) else {
            return Ok((rest, left));
        };
        let right;
        (rest, right) = binary(
            &next[operator.len()..],
            precedence + 1,
            deeper(next, depth)?,
        )?;
        left = apply(operator, left, right).ok_or(failure(
            next,
            "an operation that is defined for its operands",
        ))?;
    }
}

fn apply(operator: &str, left: Value, right: Value) -> Option<Value> {
    let (Some(a), Some(b)) = (left.bits(), right.bits()) else {
        let (a, b) = (left.double()?, right.double()?);
        return Some(match operator {
            "+" => Value::Double(a + b),
            "-" => Value::Double(a - b),
            "*" => Value::Double(a * b),
            "/" => Value::Double(a / b),
            _ => compare(operator, a, b)?,
        });
    };
    let signed = matches!((left, right), (Value::Signed(_), Value::Signed(_)));
    let usual = |bits| {
        if signed {
            Value::Signed(bits as i64)
        } else {
            Value::Unsigned(bits)
        }
    };
    Some(match (operator, left) {
        ("+", _) => usual(a.wrapping_add(b)),
        ("-", _) => usual(a.wrapping_sub(b)),
        ("*", _) => usual(a.wrapping_mul(b)),
        ("/", _) if signed => Value::Signed((a as i64).checked_div(b as i64)?),
        ("/", _) => Value::Unsigned(a.checked_div(b)?),
        // Unlike C's, PTX's remainder takes both operands as unsigned.
        ("%", _) => Value::Unsigned(a.checked_rem(b)?),
        ("<<", Value::Signed(a)) => Value::Signed(a.checked_shl(b.try_into().ok()?)?),
        (">>", Value::Signed(a)) => Value::Signed(a.checked_shr(b.try_into().ok()?)?),
        ("<<", _) => Value::Unsigned(a.checked_shl(b.try_into().ok()?)?),
        (">>", _) => Value::Unsigned(a.checked_shr(b.try_into().ok()?)?),
        ("&", _) => usual(a & b),
        ("|", _) => usual(a | b),
        ("^", _) => usual(a ^ b),
        ("&&", _) => Value::truth(a != 0 && b != 0),
        ("||", _) => Value::truth(a != 0 || b != 0),
        _ if signed => compare(operator, a as i64, b as i64)?,
        _ => compare(operator, a, b)?,
    })
}

fn compare<T: PartialOrd>(operator: &str, a: T, b: T) -> Option<Value> {
    Some(Value::truth(match operator {
        "==" => a == b,
        "!=" => a != b,
        "<" => a < b,
        "<=" => a <= b,
        ">" => a > b,
        ">=" => a >= b,
        _ => return None,
    }))
}

fn unary(input: &str, depth: usize) -> Parsed<'_, Value> {
    let input = trivia(input);
    let (operator, operand) = match input.as_bytes().first() {
        Some(b'+' | b'-' | b'!' | b'~') => input.split_at(1),
        Some(b'(') => match directive(&input[1..]) {
            Ok((rest, cast @ ("s64" | "u64"))) => (cast, symbol(')', "`)`")(rest)?.0),
            _ => {
                let depth = deeper(input, depth)?;
                let inner = |input| conditional(input, depth);
                return terminated(inner, symbol(')', "`)`")).parse(&input[1..]);
            }
        },
        Some(b'W') if identifier(input)?.1 == WARP_SIZE => {
            return Ok((&input[WARP_SIZE.len()..], Value::Signed(32)));
        }
        _ => return number(input),
    };
    let (rest, value) = unary(operand, deeper(input, depth)?)?;
    let bits = || value.bits().ok_or(failure(operand, "an integer"));
    let value = match (operator, value) {
        ("+", _) => value,
        ("-", Value::Signed(value)) => Value::Signed(value.wrapping_neg()),
        ("-", Value::Unsigned(value)) => Value::Unsigned(value.wrapping_neg()),
        ("-", Value::Double(value)) => Value::Double(-value),
        ("-", Value::Single(bits)) => Value::Single(bits ^ (1 << 31)),
        ("!", _) => Value::truth(bits()? == 0),
        ("~", _) => Value::Unsigned(!bits()?),
        ("s64", _) => Value::Signed(bits()? as i64),
        _ => Value::Unsigned(bits()?),
    };
    Ok((rest, value))
}

fn number(input: &str) -> Parsed<'_, Value> {
    if !matches!(
        input.as_bytes(),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]
    ) {
        return Err(mismatch(input, "a number"));
    }
    let word = &input[..span(input, 0, |byte| is_word(byte) || byte == b'.')];
    let mut length = word.len();
    let value = match word.as_bytes() {
        [b'0', b'f' | b'F', digits @ ..] if digits.len() == 8 => {
            u32::from_str_radix(&word[2..], 16).ok().map(Value::Single)
        }
        [b'0', b'd' | b'D', digits @ ..] if digits.len() == 16 => {
            u64::from_str_radix(&word[2..], 16)
                .ok()
                .map(f64::from_bits)
                .map(Value::Double)
        }
        [b'0', b'x' | b'X', ..] => integer_digits(&word[2..], 16),
        [b'0', b'b' | b'B', ..] => integer_digits(&word[2..], 2),
        bytes if bytes.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => {
            if word.ends_with(['e', 'E']) && input[length..].starts_with(['+', '-']) {
                length = span(input, length + 1, is_word);
            }
            input[..length].parse().ok().map(Value::Double)
        }
        [b'0', ..] => integer_digits(word, 8),
        _ => integer_digits(word, 10),
    };
    let value = value.ok_or(failure(input, "a well-formed number of at most 64 bits"))?;
    Ok((&input[length..], value))
}

fn integer_digits(word: &str, radix: u32) -> Option<Value> {
    let digits = word.strip_suffix('U').unwrap_or(word);
    let value = u64::from_str_radix(digits, radix).ok()?;
    Some(match i64::try_from(value) {
        Ok(value) if digits.len() == word.len() => Value::Signed(value),
        _ => Value::Unsigned(value),
    })
}
