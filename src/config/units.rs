//! Quantities that carry a unit: read as people type them, written in one spelling.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A size, written as `"4.5 MiB"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub u64);

/// A time in ticks of some clock, written as `"34 cycles"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cycles(pub u32);

/// A frequency, written as `"1200 MHz"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hertz(pub u64);

/// A compute capability, written as `"7.0"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Capability {
    /// The architecture.
    pub major: u32,
    /// Its revision.
    pub minor: u32,
}

/// Why a text is not a quantity. It reads as the end of a sentence whose subject is the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UnitError {
    /// It does not begin with digits.
    NotANumber,
    /// It is below zero.
    Negative,
    /// It has a comma, which is a decimal point to some and a separator to others.
    Comma,
    /// It is a bare number.
    NoUnit,
    /// Its unit measures something else, or nothing.
    WrongUnit(String),
    /// It is not a whole number of the smallest unit.
    Fraction,
    /// It overflows.
    TooLarge,
}

impl fmt::Display for UnitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotANumber => f.write_str("is not a number"),
            Self::Negative => f.write_str("is negative"),
            Self::Comma => f.write_str("has a comma, which could be read in two ways"),
            Self::NoUnit => f.write_str("has no unit"),
            Self::WrongUnit(unit) => write!(f, "has the wrong unit `{unit}`"),
            Self::Fraction => f.write_str("does not come to a whole number"),
            Self::TooLarge => f.write_str("is too large"),
        }
    }
}

impl std::error::Error for UnitError {}

const SIZES: [(&str, u64); 5] = [
    ("TiB", 1 << 40),
    ("GiB", 1 << 30),
    ("MiB", 1 << 20),
    ("KiB", 1 << 10),
    ("B", 1),
];

/// Reads a number and its unit exactly; `scale` gives the worth of a lower-case unit.
fn quantity(text: &str, scale: impl Fn(&str) -> Option<u64>) -> Result<u64, UnitError> {
    let text = text.trim();
    if text.starts_with('-') {
        return Err(UnitError::Negative);
    }
    let (number, unit) = split_unit(text.strip_prefix('+').unwrap_or(text));
    if !number.contains(|c: char| c.is_ascii_digit()) || number.matches('.').count() > 1 {
        return Err(UnitError::NotANumber);
    }
    if number.contains(',') {
        return Err(UnitError::Comma);
    }
    let number = number.replace('_', "");
    let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
    let digits: u128 = format!("{whole}{fraction}")
        .parse()
        .map_err(|_| UnitError::TooLarge)?;
    let scale = match scale(&unit.to_lowercase()) {
        Some(scale) => scale,
        None if unit.is_empty() && digits == 0 => 1,
        None if unit.is_empty() => return Err(UnitError::NoUnit),
        None => return Err(UnitError::WrongUnit(unit.to_owned())),
    };
    let scaled = digits
        .checked_mul(scale.into())
        .ok_or(UnitError::TooLarge)?;
    let divisor = 10u128
        .checked_pow(fraction.len() as u32)
        .ok_or(UnitError::Fraction)?;
    if scaled % divisor != 0 {
        return Err(UnitError::Fraction);
    }
    u64::try_from(scaled / divisor).map_err(|_| UnitError::TooLarge)
}

fn split_unit(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_digit() && !"._,".contains(c));
    let (number, unit) = text.split_at(end.unwrap_or(text.len()));
    (number, unit.trim())
}

/// Reads a whole number that has no unit.
pub(super) fn count(text: &str) -> Result<u64, UnitError> {
    quantity(text, |unit| unit.is_empty().then_some(1))
}

impl Bytes {
    /// Whether a valid size has a unit such as `MB`, which is read as `MiB` but means a power of
    /// ten to some.
    pub(super) fn is_ambiguous(text: &str) -> bool {
        let unit = split_unit(text.trim().trim_start_matches('+'))
            .1
            .to_lowercase();
        unit.starts_with(['k', 'm', 'g', 't']) && !unit.contains('i')
    }
}

impl FromStr for Bytes {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let scale = |unit: &str| match unit {
            "b" | "byte" | "bytes" => Some(1),
            "kib" | "ki" | "kb" | "k" => Some(1 << 10),
            "mib" | "mi" | "mb" | "m" => Some(1 << 20),
            "gib" | "gi" | "gb" | "g" => Some(1 << 30),
            "tib" | "ti" | "tb" | "t" => Some(1 << 40),
            _ => None,
        };
        quantity(text, scale).map(Self)
    }
}

impl fmt::Display for Bytes {
    /// Uses the largest unit in which two decimals are exact.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fits = |&(_, scale): &(&str, u64)| {
            self.0 >= scale && (self.0 % scale * 4).is_multiple_of(scale)
        };
        let (unit, scale) = SIZES.into_iter().find(fits).unwrap_or(("B", 1));
        let quarters = ["", ".25", ".5", ".75"][(self.0 % scale * 4 / scale) as usize];
        write!(f, "{}{quarters} {unit}", self.0 / scale)
    }
}

impl FromStr for Cycles {
    type Err = UnitError;

    /// A bare number is accepted, since no other unit of time is.
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let cycles = quantity(text, |unit| {
            matches!(unit, "" | "cycle" | "cycles").then_some(1)
        })?;
        u32::try_from(cycles)
            .map(Self)
            .map_err(|_| UnitError::TooLarge)
    }
}

impl fmt::Display for Cycles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}",
            self.0,
            if self.0 == 1 { "cycle" } else { "cycles" }
        )
    }
}

impl FromStr for Hertz {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let scale = |unit: &str| match unit {
            "hz" => Some(1),
            "khz" => Some(1_000),
            "mhz" => Some(1_000_000),
            "ghz" => Some(1_000_000_000),
            _ => None,
        };
        quantity(text, scale).map(Self)
    }
}

impl fmt::Display for Hertz {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fraction = format!(".{:06}", self.0 % 1_000_000);
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        write!(f, "{}{fraction} MHz", self.0 / 1_000_000)
    }
}

impl Capability {
    /// The number in a target's name: 70 for `sm_70`.
    pub fn number(self) -> u32 {
        self.major * 10 + self.minor
    }
}

impl FromStr for Capability {
    type Err = UnitError;

    /// Reads `7.0` or `sm_70`.
    fn from_str(text: &str) -> Result<Self, UnitError> {
        let text = text.trim().to_lowercase();
        let tenths = match text.strip_prefix("sm_") {
            Some(number) => count(number)?,
            None => quantity(&text, |unit| unit.is_empty().then_some(10))?,
        };
        let tenths = u32::try_from(tenths).map_err(|_| UnitError::TooLarge)?;
        Ok(Self {
            major: tenths / 10,
            minor: tenths % 10,
        })
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// Stores a quantity as its text, and marks it in the schema by `format`.
macro_rules! stored_as_text {
    ($($name:ident => $format:literal),*) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                text.parse().map_err(|error| serde::de::Error::custom(format!("`{text}` {error}")))
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "format": $format })
            }
        }
    )*};
}

stored_as_text!(Bytes => "size", Cycles => "cycles", Hertz => "frequency", Capability => "capability");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for text in [
            "6 MiB",
            "6MB",
            "6 mib",
            " 6M ",
            "6144 KiB",
            "6_291_456 bytes",
            "6.0\u{a0}MiB",
        ] {
            assert_eq!(text.parse(), Ok(Bytes(6 << 20)), "{text}");
        }
        assert_eq!("4.5 MiB".parse(), Ok(Bytes(4608 << 10)));
        assert_eq!("0".parse(), Ok(Bytes(0)));
    }

    #[test]
    fn doubtful_sizes_are_refused() {
        for (text, error) in [
            ("6", UnitError::NoUnit),
            ("4,5 MiB", UnitError::Comma),
            ("6 MHz", UnitError::WrongUnit("MHz".into())),
            ("0.1 KiB", UnitError::Fraction),
            ("-1 B", UnitError::Negative),
            ("1.2.3 B", UnitError::NotANumber),
            ("", UnitError::NotANumber),
            ("99999999999 TiB", UnitError::TooLarge),
        ] {
            assert_eq!(text.parse::<Bytes>(), Err(error), "{text}");
        }
    }

    #[test]
    fn only_decimal_prefixes_are_ambiguous() {
        assert!(Bytes::is_ambiguous("6MB") && Bytes::is_ambiguous("48 k"));
        assert!(!Bytes::is_ambiguous("6 mib") && !Bytes::is_ambiguous("32 B"));
    }

    #[test]
    fn what_is_written_reads_back_exactly() {
        for value in [
            0,
            1,
            1023,
            1025,
            1280,
            4608 << 10,
            850_000_000,
            877_500_001,
            u64::MAX,
        ] {
            assert_eq!(Bytes(value).to_string().parse(), Ok(Bytes(value)));
            assert_eq!(Hertz(value).to_string().parse(), Ok(Hertz(value)));
        }
        assert_eq!(Bytes(4608 << 10).to_string(), "4.5 MiB");
        assert_eq!("1.2GHz".parse::<Hertz>().unwrap().to_string(), "1200 MHz");
    }

    #[test]
    fn capabilities_have_two_spellings() {
        assert_eq!("8.6".parse(), Ok(Capability { major: 8, minor: 6 }));
        assert_eq!(
            "sm_120".parse(),
            Ok(Capability {
                major: 12,
                minor: 0
            })
        );
    }
}
