//! Holds an approximate instruction's results to the host's maths library, within PTX's bounds.

use crate::form::Outcome;
use crate::forms::approximate::{Approximation, Bound};
use crate::inputs::{CASES, Case};

/// Panics at the first result that is too far from the truth.
pub fn check(approximation: &Approximation, cases: &[Case], outcomes: &[Outcome]) {
    let (format, pair) = approximation.format();
    let (tiny, flush) = (format.smallest_normal(), approximation.flushes());
    let mut judged = 0;
    for (case, outcome) in cases.iter().zip(outcomes) {
        for shift in [0, 16].into_iter().take(1 + usize::from(pair)) {
            let [a, b] = [case[0], case[1]].map(|bits| {
                match format.value(approximation.seen(bits) >> shift) {
                    value if flush && value.abs() < tiny => 0.0_f64.copysign(value),
                    value => value,
                }
            });
            let (exact, got) = (
                (approximation.exact)(a, b),
                format.value(outcome[0] >> shift),
            );
            let allowed = match (approximation.bound)(a, b) {
                Bound::Places(places) => places * format.last_place(exact),
                Bound::Relative(power) => (power.exp2() * exact.abs()).max(format.last_place(0.0)),
                Bound::Absolute(power) => power.exp2(),
                Bound::None => continue,
            };
            let close = got == exact
                || got.is_nan() && exact.is_nan()
                || exact.is_finite() && (got - exact).abs() <= allowed;
            let overflowed =
                got == f64::INFINITY.copysign(exact) && exact.abs() + allowed > format.largest();
            let flushed = flush && got == 0.0 && exact.abs() - allowed < tiny;
            assert!(
                (close || overflowed || flushed) && !(flush && got != 0.0 && got.abs() < tiny),
                "{} of {a:e}, {b:e} gives {got:e}, not {exact:e}",
                approximation.form().name
            );
            judged += 1;
        }
    }
    assert!(judged > CASES / 4, "too few cases have a bound");
}
