//! The host's vector instruction sets, and the choice among them at run time.
//!
//! Lane loops are ordinary Rust, compiled once per instruction set. Only the few steps that
//! compilers vectorise badly are written with intrinsics.

use super::registers::{LaneMask, Row};

/// A set of vector instructions. All give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vectors {
    /// What every processor of the host's architecture has: SSE2 or NEON.
    Portable,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512.
    Avx512,
}

impl Vectors {
    /// The sets that this host has, best last.
    pub fn available() -> Vec<Vectors> {
        #[allow(unused_mut)]
        let mut sets = vec![Vectors::Portable];
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("lzcnt") {
                sets.push(Vectors::Avx2);
                if has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") {
                    sets.push(Vectors::Avx512);
                }
            }
        }
        sets
    }

    /// The best set that this host has.
    pub fn best() -> Vectors {
        Self::available().pop().unwrap_or(Vectors::Portable)
    }
}

/// Evaluates `$body` with `$isa` naming the [`Isa`] of `$vectors`, which must be available.
macro_rules! with_isa {
    ($vectors:expr, $isa:ident => $body:expr) => {
        match $vectors {
            #[cfg(target_arch = "x86_64")]
            $crate::exec::Vectors::Avx2 => {
                type $isa = $crate::exec::simd::x86::Avx2;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::exec::Vectors::Avx512 => {
                type $isa = $crate::exec::simd::x86::Avx512;
                $body
            }
            _ => {
                type $isa = $crate::exec::simd::Portable;
                $body
            }
        }
    };
}
pub(super) use with_isa;

/// A function of four arguments that is worth compiling for each instruction set.
pub trait Routine<A, B, C, D> {
    type Output;
    /// Must be `#[inline(always)]`, like all that it calls per lane.
    fn run<I: Isa>(a: A, b: B, c: C, d: D) -> Self::Output;
}

/// One instruction set.
pub trait Isa: Sized + 'static {
    /// Runs `R`, compiled for this instruction set.
    ///
    /// # Safety
    ///
    /// The host must have the instruction set.
    unsafe fn enter<R: Routine<A, B, C, D>, A, B, C, D>(a: A, b: B, c: C, d: D) -> R::Output;

    /// Copies the lanes of `mask`.
    #[inline(always)]
    fn blend(into: &mut Row, from: &Row, mask: LaneMask) {
        for (lane, (old, new)) in into.iter_mut().zip(from).enumerate() {
            *old = if mask & 1 << lane != 0 { *new } else { *old };
        }
    }

    /// Whether all lanes are zero.
    #[inline(always)]
    fn is_zero(row: &Row) -> bool {
        row.iter().fold(0, |any, word| any | word) == 0
    }

    /// Reads the word at `base` plus each lane's offset.
    ///
    /// # Safety
    ///
    /// Those words must be readable.
    #[inline(always)]
    unsafe fn gather(base: *const u8, offsets: &Row, into: &mut Row) {
        for (word, &offset) in into.iter_mut().zip(offsets) {
            // SAFETY: the caller vouches for it.
            *word = unsafe {
                base.wrapping_add(offset as usize)
                    .cast::<u32>()
                    .read_unaligned()
            };
        }
    }

    /// The lanes whose top bit is set.
    #[inline(always)]
    fn signs(row: &Row) -> LaneMask {
        row.iter()
            .enumerate()
            .fold(0, |mask, (lane, word)| mask | (word >> 31) << lane)
    }
}

/// See [`Vectors::Portable`].
pub struct Portable;

impl Isa for Portable {
    unsafe fn enter<R: Routine<A, B, C, D>, A, B, C, D>(a: A, b: B, c: C, d: D) -> R::Output {
        R::run::<Self>(a, b, c, d)
    }
}

#[cfg(target_arch = "x86_64")]
pub mod x86 {
    //! The methods here are reached only through `enter`, whose caller vouches for the host.

    use std::arch::x86_64::*;

    use super::{Isa, LaneMask, Routine, Row};

    pub struct Avx2;

    impl Isa for Avx2 {
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
        unsafe fn enter<R: Routine<A, B, C, D>, A, B, C, D>(a: A, b: B, c: C, d: D) -> R::Output {
            R::run::<Self>(a, b, c, d)
        }

        #[inline(always)]
        fn is_zero(row: &Row) -> bool {
            // SAFETY: the host has AVX2, and the four parts make up the row.
            unsafe {
                let [a, b, c, d] = row.as_ptr().cast::<[__m256i; 4]>().read_unaligned();
                let any = _mm256_or_si256(_mm256_or_si256(a, b), _mm256_or_si256(c, d));
                _mm256_testz_si256(any, any) != 0
            }
        }

        /// The gather instruction is slow on many processors, and a row that is stored word by word
        /// stalls the vector load that follows. So the words are put together in registers.
        #[inline(always)]
        unsafe fn gather(base: *const u8, offsets: &Row, into: &mut Row) {
            for first in [0, 8, 16, 24] {
                // SAFETY: the host has AVX2, and the caller vouches for the words.
                unsafe {
                    let at = |lane: usize| {
                        base.wrapping_add(offsets[first + lane] as usize)
                            .cast::<i32>()
                            .read_unaligned()
                    };
                    let eight =
                        _mm256_setr_epi32(at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7));
                    _mm256_storeu_si256(into.as_mut_ptr().add(first).cast(), eight);
                }
            }
        }

        #[inline(always)]
        fn blend(into: &mut Row, from: &Row, mask: LaneMask) {
            for first in [0, 8, 16, 24] {
                // SAFETY: the host has AVX2, and eight lanes from `first` are within a row.
                unsafe {
                    let to_top = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
                    let chosen =
                        _mm256_sllv_epi32(_mm256_set1_epi32((mask >> first) as i32), to_top);
                    let old = into.as_mut_ptr().add(first).cast();
                    let new = _mm256_loadu_ps(from.as_ptr().add(first).cast());
                    let chosen = _mm256_castsi256_ps(chosen);
                    _mm256_storeu_ps(old, _mm256_blendv_ps(_mm256_loadu_ps(old), new, chosen));
                }
            }
        }

        #[inline(always)]
        fn signs(row: &Row) -> LaneMask {
            let mut mask = 0;
            for first in [0, 8, 16, 24] {
                // SAFETY: the host has AVX2, and eight lanes from `first` are within a row.
                let eight =
                    unsafe { _mm256_movemask_ps(_mm256_loadu_ps(row.as_ptr().add(first).cast())) };
                mask |= (eight as u32) << first;
            }
            mask
        }
    }

    pub struct Avx512;

    impl Isa for Avx512 {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,fma,bmi1,bmi2,lzcnt,popcnt")]
        unsafe fn enter<R: Routine<A, B, C, D>, A, B, C, D>(a: A, b: B, c: C, d: D) -> R::Output {
            R::run::<Self>(a, b, c, d)
        }

        #[inline(always)]
        fn is_zero(row: &Row) -> bool {
            Avx2::is_zero(row)
        }

        #[inline(always)]
        unsafe fn gather(base: *const u8, offsets: &Row, into: &mut Row) {
            // SAFETY: the caller vouches for the words, and AVX-512 comes with AVX2.
            unsafe { Avx2::gather(base, offsets, into) }
        }

        #[inline(always)]
        fn blend(into: &mut Row, from: &Row, mask: LaneMask) {
            for first in [0, 16] {
                // SAFETY: the host has AVX-512, and 16 lanes from `first` are within a row.
                unsafe {
                    let new = _mm512_loadu_epi32(from.as_ptr().add(first).cast());
                    let chosen = (mask >> first) as u16;
                    _mm512_mask_storeu_epi32(into.as_mut_ptr().add(first).cast(), chosen, new);
                }
            }
        }

        #[inline(always)]
        fn signs(row: &Row) -> LaneMask {
            let mut mask = 0;
            for first in [0, 16] {
                // SAFETY: the host has AVX-512, and 16 lanes from `first` are within a row.
                let half = unsafe {
                    _mm512_movepi32_mask(_mm512_loadu_epi32(row.as_ptr().add(first).cast()))
                };
                mask |= u32::from(half) << first;
            }
            mask
        }
    }
}
