//! Lifts a function of one thread's values to all 32 lanes of a warp.
//!
//! The function's argument and result types say which operands it reads and writes: `(f32, f32)`
//! is two words, `u64` a pair of words, `bool` a predicate.

use std::any::Any;
use std::marker::PhantomData;

use super::registers::{AlignedRow, LANES, LaneMask, Operands, Registers, Row, Slot, row_of};
use super::simd::{Isa, Portable, Routine, Vectors, with_isa};

/// A value that a lane reads from consecutive sources or writes to consecutive destinations.
pub trait Value: Copy + 'static {
    /// How many operands it takes.
    const OPERANDS: usize;
    /// The sources of all lanes.
    type Sources<'a>;
    /// The results of all lanes.
    type Results;
    const EMPTY: Self::Results;

    fn fetch<'a>(registers: Registers, operands: &Operands, at: usize) -> Self::Sources<'a>;
    fn get(sources: &Self::Sources<'_>, lane: usize) -> Self;
    fn put(self, results: &mut Self::Results, lane: usize);
    fn store<I: Isa>(results: &Self::Results, registers: Registers, to: &[Slot], mask: LaneMask);
}

macro_rules! word_values {
    ($($ty:ty: $from:expr, $into:expr;)*) => {$(
        impl Value for $ty {
            const OPERANDS: usize = 1;
            type Sources<'a> = &'a Row;
            type Results = Row;
            const EMPTY: Row = [0; LANES];

            #[inline(always)]
            fn fetch<'a>(registers: Registers, operands: &Operands, at: usize) -> &'a Row {
                registers.row(operands.sources[at])
            }
            #[inline(always)]
            fn get(row: &&Row, lane: usize) -> Self {
                $from(row[lane])
            }
            #[inline(always)]
            fn put(self, row: &mut Row, lane: usize) {
                row[lane] = $into(self);
            }
            #[inline(always)]
            fn store<I: Isa>(row: &Row, registers: Registers, to: &[Slot], mask: LaneMask) {
                registers.write::<I>(to[0], row, mask);
            }
        }
    )*};
}

word_values! {
    u16: |word| word as u16, u32::from;
    i16: |word| word as i16, |value| value as u32;
    u32: |word| word, |value| value;
    i32: |word| word as i32, |value| value as u32;
    f32: f32::from_bits, f32::to_bits;
}

macro_rules! double_word_values {
    ($($ty:ty: $from:expr, $into:expr;)*) => {$(
        impl Value for $ty {
            const OPERANDS: usize = 2;
            type Sources<'a> = (&'a Row, &'a Row);
            type Results = (Row, Row);
            const EMPTY: (Row, Row) = <(u32, u32)>::EMPTY;

            #[inline(always)]
            fn fetch<'a>(registers: Registers, operands: &Operands, at: usize) -> Self::Sources<'a> {
                <(u32, u32)>::fetch(registers, operands, at)
            }
            #[inline(always)]
            fn get((low, high): &(&Row, &Row), lane: usize) -> Self {
                $from(u64::from(low[lane]) | u64::from(high[lane]) << 32)
            }
            #[inline(always)]
            fn put(self, rows: &mut (Row, Row), lane: usize) {
                let bits: u64 = $into(self);
                (bits as u32, (bits >> 32) as u32).put(rows, lane);
            }
            #[inline(always)]
            fn store<I: Isa>(rows: &(Row, Row), registers: Registers, to: &[Slot], mask: LaneMask) {
                <(u32, u32)>::store::<I>(rows, registers, to, mask);
            }
        }
    )*};
}

double_word_values! {
    u64: |bits| bits, |value| value;
    i64: |bits| bits as i64, |value| value as u64;
    f64: f64::from_bits, f64::to_bits;
}

impl Value for bool {
    const OPERANDS: usize = 1;
    type Sources<'a> = LaneMask;
    type Results = Row;
    const EMPTY: Row = [0; LANES];

    #[inline(always)]
    fn fetch<'a>(registers: Registers, operands: &Operands, at: usize) -> Self::Sources<'a> {
        registers.condition(operands, at)
    }
    #[inline(always)]
    fn get(mask: &LaneMask, lane: usize) -> bool {
        mask & 1 << lane != 0
    }
    #[inline(always)]
    fn put(self, row: &mut Row, lane: usize) {
        row[lane] = u32::from(self).wrapping_neg();
    }
    #[inline(always)]
    fn store<I: Isa>(row: &Row, registers: Registers, to: &[Slot], mask: LaneMask) {
        registers.write_predicate(to[0], I::signs(row), mask);
    }
}

macro_rules! tuple_values {
    ($(($($name:ident $index:tt),*))*) => {$(
        #[allow(unused_assignments)]
        impl<$($name: Value),*> Value for ($($name,)*) {
            const OPERANDS: usize = 0 $(+ $name::OPERANDS)*;
            type Sources<'a> = ($($name::Sources<'a>,)*);
            type Results = ($($name::Results,)*);
            const EMPTY: Self::Results = ($($name::EMPTY,)*);

            #[inline(always)]
            fn fetch<'a>(registers: Registers, operands: &Operands, mut at: usize) -> Self::Sources<'a> {
                ($({
                    at += $name::OPERANDS;
                    $name::fetch(registers, operands, at - $name::OPERANDS)
                },)*)
            }
            #[inline(always)]
            fn get(sources: &Self::Sources<'_>, lane: usize) -> Self {
                ($($name::get(&sources.$index, lane),)*)
            }
            #[inline(always)]
            fn put(self, results: &mut Self::Results, lane: usize) {
                $(self.$index.put(&mut results.$index, lane);)*
            }
            #[inline(always)]
            fn store<I: Isa>(results: &Self::Results, registers: Registers, mut to: &[Slot], mask: LaneMask) {
                $(
                    $name::store::<I>(&results.$index, registers, to, mask);
                    to = &to[$name::OPERANDS..];
                )*
            }
        }
    )*};
}

tuple_values! { (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) }

/// An operation on registers alone, ready to run on a warp.
pub struct Compute {
    run: unsafe fn(*const (), Registers, *const Operands, LaneMask),
    /// The closure that `run` expects; most capture nothing and so allocate nothing.
    closure: Box<dyn Any + Send + Sync>,
}

/// What is done with a closure of type `F` and a warp's registers.
trait Body: 'static {
    type Closure: Any + Send + Sync;
    fn apply<I: Isa>(
        closure: &Self::Closure,
        registers: Registers,
        operands: &Operands,
        mask: LaneMask,
    );
}

impl<B: Body> Routine<*const (), Registers, *const Operands, LaneMask> for B {
    type Output = ();

    #[inline(always)]
    fn run<I: Isa>(
        closure: *const (),
        registers: Registers,
        operands: *const Operands,
        mask: LaneMask,
    ) {
        // SAFETY: `Compute::run` passes references, and `Compute::new` paired us with this closure.
        let (closure, operands) = unsafe { (&*closure.cast(), &*operands) };
        B::apply::<I>(closure, registers, operands, mask);
    }
}

struct PerLane<F, In, Out>(PhantomData<(F, In, Out)>);

impl<F: Fn(In) -> Out + Send + Sync + 'static, In: Value, Out: Value> Body for PerLane<F, In, Out> {
    type Closure = F;

    #[inline(always)]
    fn apply<I: Isa>(function: &F, registers: Registers, operands: &Operands, mask: LaneMask) {
        let sources = In::fetch(registers, operands, 0);
        let mut results = Out::EMPTY;
        for lane in 0..LANES {
            function(In::get(&sources, lane)).put(&mut results, lane);
        }
        Out::store::<I>(&results, registers, &operands.destinations, mask);
    }
}

struct Test<F, G, T>(PhantomData<(F, G, T)>);

impl<F, G, T: Value> Body for Test<F, G, T>
where
    F: Fn(T, T) -> bool + Send + Sync + 'static,
    G: Fn(LaneMask, Registers, &Operands, LaneMask) + Send + Sync + 'static,
{
    type Closure = (F, bool, G);

    #[inline(always)]
    fn apply<I: Isa>(
        (test, swapped, finish): &Self::Closure,
        registers: Registers,
        operands: &Operands,
        mask: LaneMask,
    ) {
        let (first, second) = if *swapped {
            (T::OPERANDS, 0)
        } else {
            (0, T::OPERANDS)
        };
        let (a, b) = (
            T::fetch(registers, operands, first),
            T::fetch(registers, operands, second),
        );
        let mut outcomes = [0; LANES];
        for lane in 0..LANES {
            test(T::get(&a, lane), T::get(&b, lane)).put(&mut outcomes, lane);
        }
        finish(I::signs(&outcomes), registers, operands, mask);
    }
}

struct Whole<F>(PhantomData<F>);

impl<F: Fn(Registers, &Operands, LaneMask) + Send + Sync + 'static> Body for Whole<F> {
    type Closure = F;

    #[inline(always)]
    fn apply<I: Isa>(function: &F, registers: Registers, operands: &Operands, mask: LaneMask) {
        function(registers, operands, mask);
    }
}

impl Compute {
    fn new<I: Isa, B: Body>(closure: B::Closure) -> Self {
        Compute {
            run: I::enter::<B, _, _, _, _>,
            closure: Box::new(closure),
        }
    }

    /// An operation that is common enough to be compiled for each instruction set. It runs on
    /// inactive lanes too, so it must accept any bits. `vectors` must be available.
    pub fn vector<In: Value, Out: Value, F>(vectors: Vectors, function: F) -> Self
    where
        F: Fn(In) -> Out + Send + Sync + 'static,
    {
        with_isa!(vectors, I => Self::new::<I, PerLane<F, In, Out>>(function))
    }

    /// An operation that is rare, or that no vector instruction helps.
    pub fn scalar<In: Value, Out: Value, F>(function: F) -> Self
    where
        F: Fn(In) -> Out + Send + Sync + 'static,
    {
        Self::new::<Portable, PerLane<F, In, Out>>(function)
    }

    /// Applies `test` to the first two values of each lane, `swapped` or not, and leaves it to
    /// `finish` what becomes of the lanes in which it holds.
    pub fn test<T: Value, F, G>(vectors: Vectors, test: F, swapped: bool, finish: G) -> Self
    where
        F: Fn(T, T) -> bool + Send + Sync + 'static,
        G: Fn(LaneMask, Registers, &Operands, LaneMask) + Send + Sync + 'static,
    {
        with_isa!(vectors, I => Self::new::<I, Test<F, G, T>>((test, swapped, finish)))
    }

    /// An operation on whole masks or rows.
    pub fn whole<F: Fn(Registers, &Operands, LaneMask) + Send + Sync + 'static>(
        function: F,
    ) -> Self {
        Self::new::<Portable, Whole<F>>(function)
    }

    /// This operation on sources with the bits of `clear` cleared and then those of `flip` flipped.
    /// If they are `doubles`, a NaN stays as it is.
    pub fn with_modifiers(self, modifiers: Vec<(u32, u32)>, doubles: bool) -> Self {
        Self::whole(move |registers, operands, mask| {
            let mut rows = [AlignedRow([0; LANES]); 6];
            let mut modified = *operands;
            for (at, &(clear, flip)) in modifiers.iter().enumerate() {
                let row = registers.row(operands.sources[at]);
                rows[at].0 = row_of(|lane| row[lane] & !clear ^ flip);
                if doubles && at % 2 == 1 {
                    let double = f64::fetch(registers, operands, at - 1);
                    let is_nan = |lane| f64::get(&double, lane).is_nan();
                    rows[at].0 = row_of(|lane| {
                        if is_nan(lane) {
                            row[lane]
                        } else {
                            rows[at].0[lane]
                        }
                    });
                }
                modified.sources[at] = Slot::pooled(at);
            }
            // SAFETY: every source now lies in `rows`, which outlives the call.
            self.run(unsafe { registers.with_pool(&rows) }, &modified, mask);
        })
    }

    #[inline(always)]
    pub fn run(&self, registers: Registers, operands: &Operands, mask: LaneMask) {
        let closure: *const (dyn Any + Send + Sync) = &*self.closure;
        // SAFETY: `Kernel` only asks for instruction sets that the host has.
        unsafe { (self.run)(closure.cast(), registers, operands, mask) }
    }
}
