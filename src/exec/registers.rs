//! A warp's registers: rows of 32 lanes, predicates as masks, and where an operand finds them.

use super::simd::Isa;
use crate::ir::Function;

/// Threads in a warp.
pub const LANES: usize = 32;
/// One word for each lane.
pub type Row = [u32; LANES];
/// One bit for each lane.
pub type LaneMask = u32;

const ROW_BYTES: u32 = size_of::<Row>() as u32;

/// The lanes of `mask`, lowest first.
#[inline(always)]
pub fn lanes(mut mask: LaneMask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The bits of `mask` from `first` upward, and then those below it.
#[inline(always)]
pub fn round_from(mask: u32, first: usize) -> impl Iterator<Item = usize> {
    lanes(mask.rotate_right(first as u32)).map(move |ahead| (first + ahead) % LANES)
}

/// The row whose lanes hold what `value` gives for them.
#[inline(always)]
pub fn row_of(mut value: impl FnMut(usize) -> u32) -> Row {
    let mut row = [0; LANES];
    for (lane, word) in row.iter_mut().enumerate() {
        *word = value(lane);
    }
    row
}

/// A row that starts on a cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct AlignedRow(pub Row);

/// An operand's byte offset in the current frame, or in the launch's pool of constant rows. The two
/// low bits say which, and whether it is a predicate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slot(u32);

impl Slot {
    const IN_POOL: u32 = 1;
    const PREDICATE: u32 = 2;

    /// Takes results that nothing reads: the first row of every frame.
    pub const DISCARD: Slot = Slot(0);
    /// The predicate that always holds. The function's own follow it.
    pub const TRUE: Slot = Slot(ROW_BYTES | Self::PREDICATE);

    pub fn predicate(function: &Function, index: u32) -> Slot {
        assert!(index < function.predicates, "undeclared predicate");
        Slot(Self::TRUE.0 + 4 * (1 + index))
    }

    pub fn register(function: &Function, index: u32) -> Slot {
        assert!(index < function.registers, "undeclared register");
        Slot((first_register(function) + index) * ROW_BYTES)
    }

    pub fn pooled(index: usize) -> Slot {
        Slot((index as u32 * ROW_BYTES) | Self::IN_POOL)
    }

    pub fn is_predicate(self) -> bool {
        self.0 & Self::PREDICATE != 0
    }

    #[inline(always)]
    fn offset(self) -> usize {
        (self.0 & !3) as usize
    }
}

fn first_register(function: &Function) -> u32 {
    1 + (1 + function.predicates).div_ceil(LANES as u32)
}

/// Makes `rows` a frame for `function`. Like hardware, it leaves old values in the registers.
pub fn prepare_frame(rows: &mut Vec<AlignedRow>, function: &Function) {
    // The spare row keeps even a predicate that is misread as a row inside the frame.
    let needed = (first_register(function) + function.registers.max(1)) as usize;
    if rows.len() < needed {
        rows.resize(needed, AlignedRow([0; LANES]));
    }
    rows[1].0[0] = LaneMask::MAX;
}

/// The first operands of an instruction, which for most are all of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Operands {
    pub sources: [Slot; 6],
    pub destinations: [Slot; 4],
    /// A bit for each source that is an inverted predicate.
    pub inverted: u8,
}

/// A view of one frame and of the constant pool.
#[derive(Clone, Copy)]
pub struct Registers {
    frame: *mut u8,
    pool: *const u8,
}

impl Registers {
    /// # Safety
    ///
    /// The view may be used only while `frame` and `pool` are neither moved nor otherwise borrowed,
    /// and only with slots of a function for which `frame` was prepared and of the kernel for which
    /// `pool` was built. A row that was read must not be used after the next write.
    #[inline(always)]
    pub unsafe fn new(frame: &mut [AlignedRow], pool: &[AlignedRow]) -> Self {
        Registers {
            frame: frame.as_mut_ptr().cast(),
            pool: pool.as_ptr().cast(),
        }
    }

    /// The same frame with another pool.
    ///
    /// # Safety
    ///
    /// As for [`Registers::new`].
    pub unsafe fn with_pool(self, pool: &[AlignedRow]) -> Self {
        Registers {
            pool: pool.as_ptr().cast(),
            ..self
        }
    }

    #[inline(always)]
    pub fn row<'a>(self, slot: Slot) -> &'a Row {
        let base = if slot.0 & Slot::IN_POOL != 0 {
            self.pool
        } else {
            self.frame
        };
        // SAFETY: `new` requires that the slot lies in the frame or the pool.
        unsafe { &*base.add(slot.offset()).cast() }
    }

    /// The 64-bit value of one lane.
    pub fn pair(self, slots: &[Slot], lane: usize) -> u64 {
        u64::from(self.row(slots[0])[lane]) | u64::from(self.row(slots[1])[lane]) << 32
    }

    #[inline(always)]
    pub fn write<I: Isa>(self, slot: Slot, value: &Row, mask: LaneMask) {
        // SAFETY: a destination lies in the frame, and no row that was read is still in use.
        let row: &mut Row = unsafe { &mut *self.frame.add(slot.offset()).cast() };
        if mask == LaneMask::MAX {
            *row = *value;
        } else {
            I::blend(row, value, mask);
        }
    }

    #[inline(always)]
    pub fn predicate(self, slot: Slot) -> LaneMask {
        debug_assert!(slot.0 & Slot::IN_POOL == 0);
        // SAFETY: predicates lie in the frame; decoding keeps pooled slots from being used as one.
        unsafe { *self.frame.add(slot.offset()).cast() }
    }

    /// The predicate that is source number `at`, inverted if the instruction says so.
    #[inline(always)]
    pub fn condition(self, operands: &Operands, at: usize) -> LaneMask {
        let slot = operands.sources[at];
        let slot = if slot.is_predicate() {
            slot
        } else {
            Slot::DISCARD
        };
        self.predicate(slot) ^ u32::from(operands.inverted >> at & 1).wrapping_neg()
    }

    #[inline(always)]
    pub fn write_predicate(self, slot: Slot, value: LaneMask, mask: LaneMask) {
        // SAFETY: a destination lies in the frame.
        let word: &mut u32 = unsafe { &mut *self.frame.add(slot.offset()).cast() };
        *word = *word & !mask | value & mask;
    }
}
