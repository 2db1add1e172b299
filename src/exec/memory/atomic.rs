//! What an atomic operation makes of the value in memory.

use crate::exec::math::{combine, float, half, round};
use crate::ir::{AtomicOp, Rounding, Scalar};

/// Updates the value in `bytes`, and gives the old one. The adder of `global` memory is not an
/// SM's: it treats subnormal singles as zero, and passes a double NaN on without quieting it.
#[inline]
pub fn apply(op: AtomicOp, ty: Scalar, bytes: &mut [u8], operands: [u64; 2], global: bool) -> u64 {
    #[inline(always)]
    fn update<const W: usize>(bytes: &mut [u8], new: impl FnOnce(u64) -> u64) -> u64 {
        let mut old = [0; 8];
        old[..W].copy_from_slice(bytes);
        let old = u64::from_le_bytes(old);
        bytes.copy_from_slice(&new(old).to_le_bytes()[..W]);
        old
    }
    let new = |old| updated(op, ty, old, operands, global);
    match ty.bytes() {
        2 => update::<2>(bytes, |old| {
            updated(op, ty, old, operands.map(|value| value & 0xffff), global)
        }),
        4 => update::<4>(bytes, new),
        _ => update::<8>(bytes, new),
    }
}

/// The value that replaces `old`. All are zero-extended; the result may have stray upper bits.
#[inline]
pub fn updated(op: AtomicOp, ty: Scalar, old: u64, [a, b]: [u64; 2], global: bool) -> u64 {
    let key = |value: u64| value ^ u64::from(ty.is_signed()) << (8 * ty.bytes() - 1);
    match op {
        AtomicOp::Add if ty.is_float() => float_sum(ty, old, a, global),
        AtomicOp::Add => old.wrapping_add(a),
        AtomicOp::Minimum => std::cmp::min_by_key(old, a, |value| key(*value)),
        AtomicOp::Maximum => std::cmp::max_by_key(old, a, |value| key(*value)),
        AtomicOp::Increment if old >= a => 0,
        AtomicOp::Increment => old + 1,
        AtomicOp::Decrement if old == 0 || old > a => a,
        AtomicOp::Decrement => old - 1,
        AtomicOp::Logic(logic) => combine(logic, old, a),
        AtomicOp::Exchange => a,
        AtomicOp::CompareExchange if old == a => b,
        AtomicOp::CompareExchange => old,
    }
}

fn float_sum(ty: Scalar, a: u64, b: u64, global: bool) -> u64 {
    match ty {
        Scalar::F32 => {
            let [a, b] = [a, b].map(|bits| float::flushed(f32::from_bits(bits as u32), global));
            float::canonical(float::flushed(a + b, global))
                .to_bits()
                .into()
        }
        Scalar::F64 => {
            let [a, b] = [a, b].map(f64::from_bits);
            match [b, a].into_iter().find(|source| source.is_nan()) {
                Some(nan) if global => nan.to_bits(),
                _ => float::propagate(a + b, [a, b]).to_bits(),
            }
        }
        _ => {
            let one = |shift: u32| {
                let [a, b] = [a, b].map(|bits| half::decode(ty, bits as u32 >> shift).into());
                half::encode(
                    ty,
                    round::sum_to_odd(a, b, Rounding::Nearest),
                    Rounding::Nearest,
                ) << shift
            };
            (one(0) | one(16)).into()
        }
    }
}
