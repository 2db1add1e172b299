//! Comparisons, which write predicates.

use super::{Compute, Vectors, combine, float, half, vector};
use crate::exec::lift::Value;
use crate::ir::{Destination, Instruction, Logic, Operation, Relations, Scalar, Source};

#[inline(always)]
fn holds<T: PartialOrd + Copy>(Relations(relations): Relations, a: T, b: T) -> bool {
    let (less, equal, greater) = (a < b, a == b, a > b);
    let wanted = |relation| relations & relation != 0;
    less & wanted(Relations::LESS)
        | equal & wanted(Relations::EQUAL)
        | greater & wanted(Relations::GREATER)
        | !(less | equal | greater) & wanted(Relations::UNORDERED)
}

pub fn operation(instruction: &Instruction, v: Vectors) -> Compute {
    let Operation::Compare {
        ty,
        relations,
        combine: logic,
        flush,
    } = instruction.operation
    else {
        unreachable!("not a comparison");
    };
    let alone = logic == Logic::And
        && instruction.sources.last() == Some(&Source::TRUE)
        && instruction.destinations[1] == Destination::Discard;
    let form = Form {
        relations,
        logic,
        alone,
        v,
    };
    let widen = move |word| match ty {
        Scalar::F16 | Scalar::F16x2 => half::widen(half::flushed(word, flush)),
        _ => half::decode(ty, word),
    };
    match ty {
        Scalar::U16 => form.on(|a: u16| a),
        Scalar::S16 => form.on(|a: i16| a),
        Scalar::U8 | Scalar::U32 => form.on(|a: u32| a),
        Scalar::S8 | Scalar::S32 => form.on(|a: i32| a),
        Scalar::U64 => form.on(|a: u64| a),
        Scalar::S64 => form.on(|a: i64| a),
        Scalar::F32 if flush => form.on(|a| float::flushed(a, true)),
        Scalar::F32 => form.on(|a: f32| a),
        Scalar::F64 => form.on(|a: f64| a),
        Scalar::F16 | Scalar::Bf16 => form.on(widen),
        Scalar::F16x2 | Scalar::Bf16x2 => Compute::scalar(move |(a, b, c): (u32, u32, bool)| {
            let outcome = |a, b| combine(logic, holds(relations, widen(a), widen(b)), c);
            (outcome(a, b), outcome(a >> 16, b >> 16))
        }),
    }
}

/// All of a comparison but its type.
#[derive(Clone, Copy)]
struct Form {
    relations: Relations,
    logic: Logic,
    /// Nothing is combined with the outcome, and its opposite is not wanted.
    alone: bool,
    v: Vectors,
}

impl Form {
    /// The comparison of what `key` makes of each source.
    fn on<T: Value, K: PartialOrd + Copy>(
        self,
        key: impl Fn(T) -> K + Send + Sync + 'static,
    ) -> Compute {
        let Form {
            relations,
            logic,
            alone,
            v,
        } = self;
        if alone {
            return vector!(v, |(a, b): (T, T)| holds(relations, key(a), key(b)));
        }
        Compute::scalar(move |(a, b, c): (T, T, bool)| {
            let outcome = holds(relations, key(a), key(b));
            (combine(logic, outcome, c), combine(logic, !outcome, c))
        })
    }
}
