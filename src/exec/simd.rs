//! The host's vector instruction sets, and the choice among them at run time.
//!
//! Lane loops are ordinary Rust, compiled once per instruction set. Only the few steps that
//! compilers vectorise badly are written with intrinsics.

use super::registers::{LaneMask, Row, row_of};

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

    /// Whether each lane is `stride` above the one before, give or take a wrap.
    #[inline(always)]
    fn has_stride(row: &Row, stride: u32) -> bool {
        row[1].wrapping_sub(row[0]) == stride
            && Self::is_zero(&row_of(|lane| {
                row[lane] ^ row[0].wrapping_add(lane as u32 * stride)
            }))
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

    /// A byte of ones for each bit of the index. Blending by a table keeps the compiler from using
    /// masked stores, which are very slow on AMD's processors.
    static BYTE_MASKS: [i64; 256] = {
        let (mut table, mut index) = ([0; 256], 1_usize);
        while index < 256 {
            table[index] = table[index & (index - 1)] | 0xff << (8 * index.trailing_zeros());
            index += 1;
        }
        table
    };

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

        #[inline(always)]
        fn has_stride(row: &Row, stride: u32) -> bool {
            // SAFETY: the host has AVX2, and the four parts make up the row.
            unsafe {
                let parts = row.as_ptr().cast::<[__m256i; 4]>().read_unaligned();
                let stride = _mm256_set1_epi32(stride as i32);
                let steps = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), stride);
                let mut expected = _mm256_add_epi32(
                    _mm256_broadcastd_epi32(_mm256_castsi256_si128(parts[0])),
                    steps,
                );
                let mut off = _mm256_setzero_si256();
                for part in parts {
                    off = _mm256_or_si256(off, _mm256_xor_si256(part, expected));
                    expected = _mm256_add_epi32(expected, _mm256_slli_epi32::<3>(stride));
                }
                _mm256_testz_si256(off, off) != 0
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
                    let chosen = _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(
                        BYTE_MASKS[(mask >> first) as usize % 256],
                    ));
                    let at = into.as_mut_ptr().add(first).cast();
                    let (old, new) = (
                        _mm256_loadu_si256(at),
                        _mm256_loadu_si256(from.as_ptr().add(first).cast()),
                    );
                    _mm256_storeu_si256(
                        at,
                        _mm256_or_si256(
                            _mm256_and_si256(chosen, new),
                            _mm256_andnot_si256(chosen, old),
                        ),
                    );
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
        fn has_stride(row: &Row, stride: u32) -> bool {
            Avx2::has_stride(row, stride)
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
