//! The special-function unit. These series are accurate to a single's last place or so, well within
//! what PTX allows, and unlike the host's maths library they are the same everywhere and vectorise.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2, TAU};

use super::integer::low_word;

#[inline(always)]
fn polynomial<const N: usize>(x: f64, highest_first: [f64; N]) -> f64 {
    let mut sum = 0.0;
    for coefficient in highest_first {
        sum = sum * x + coefficient;
    }
    sum
}

/// `1 / (first + step * i)!` for `i` below `N`, last first.
const fn inverse_factorials<const N: usize>(first: usize, step: usize) -> [f64; N] {
    let mut terms = [1.0; N];
    let mut i = 0;
    while i < N {
        let mut factor = 2;
        while factor <= first + step * i {
            terms[N - 1 - i] /= factor as f64;
            factor += 1;
        }
        i += 1;
    }
    terms
}

#[inline(always)]
pub fn exp2(x: f64) -> f64 {
    let x = x.clamp(-300.0, 300.0);
    let whole = x.round_ties_even();
    let scale = f64::from_bits(u64::from(low_word(whole + 1023.0) & 0x7ff) << 52);
    polynomial((x - whole) * LN_2, const { inverse_factorials::<10>(0, 1) }) * scale
}

/// For a value that was a single, and so is not a subnormal double.
#[inline(always)]
pub fn log2(x: f64) -> f64 {
    let exponent = ((x * SQRT_2).to_bits() >> 52) as i32 - 1023;
    let near_one = f64::from_bits(x.to_bits().wrapping_sub((exponent as u64) << 52));
    let s = (near_one - 1.0) / (near_one + 1.0);
    let atanh = s * polynomial(
        s * s,
        [1.0 / 11.0, 1.0 / 9.0, 1.0 / 7.0, 0.2, 1.0 / 3.0, 1.0],
    );
    let regular = f64::from(exponent) + 2.0 * LOG2_E * atanh;
    let special = if x == 0.0 {
        f64::NEG_INFINITY
    } else {
        x.sqrt()
    };
    if (x > 0.0) & (x < f64::INFINITY) {
        regular
    } else {
        special
    }
}

#[inline(always)]
fn sine_of_turns(turns: f64) -> f64 {
    let rest = turns - turns.round_ties_even();
    let folded = if rest.abs() > 0.25 {
        0.5_f64.copysign(rest) - rest
    } else {
        rest
    };
    let angle = folded * TAU;
    angle * polynomial(-angle * angle, const { inverse_factorials::<7>(1, 2) })
}

#[inline(always)]
pub fn sine(x: f64) -> f64 {
    if x == 0.0 { x } else { sine_of_turns(x / TAU) }
}

#[inline(always)]
pub fn cosine(x: f64) -> f64 {
    sine_of_turns(x / TAU + 0.25)
}

#[inline(always)]
pub fn tanh(x: f64) -> f64 {
    let e = exp2(2.0 * LOG2_E * x);
    if x.abs() < 1e-4 {
        x
    } else {
        (e - 1.0) / (e + 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_series_agree_with_the_maths_library() {
        let close =
            |got: f64, expected: f64| (got - expected).abs() <= 3e-8 * expected.abs().max(1e-3);
        for x in (-40_000..40_000).map(|i| f64::from(i) * 0.003) {
            assert!(close(exp2(x), x.exp2()) && close(tanh(x), x.tanh()), "{x}");
            assert!(close(sine(x), x.sin()) && close(cosine(x), x.cos()), "{x}");
            assert!(close(log2(x.exp2()), x), "{x}");
        }
    }

    #[test]
    fn exact_and_special_values_come_out_exactly() {
        assert_eq!([exp2(10.0), log2(1024.0), log2(1.0)], [1024.0, 10.0, 0.0]);
        assert_eq!(
            [log2(0.0), log2(f64::INFINITY)],
            [f64::NEG_INFINITY, f64::INFINITY]
        );
        assert_eq!(
            [exp2(f64::NEG_INFINITY) as f32, exp2(f64::INFINITY) as f32],
            [0.0, f32::INFINITY]
        );
        assert_eq!([cosine(0.0) as f32, tanh(f64::INFINITY) as f32], [1.0, 1.0]);
        assert!(
            [log2(-1.0), exp2(f64::NAN), sine(f64::INFINITY)]
                .iter()
                .all(|x| x.is_nan())
        );
    }
}
