//! What a micro-op can do. Each variant says which operands it takes, as `results = sources`.

/// What a micro-op does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// `d.. = a..`: copies up to four words at once.
    Move,
    /// `d = a b p`: `a` where `p` holds, else `b`; one word or two.
    Select,
    /// Integer arithmetic and bit operations.
    Integer(IntegerOp, Scalar),
    /// Floating-point arithmetic.
    Float(FloatOp, Scalar, FloatMode),
    /// `p q = a b c`: compares, and combines the outcome (`p`) and its opposite (`q`) with `c`.
    /// For a packed pair, `q` is the outcome of the upper halves.
    Compare {
        /// The type of `a` and `b`.
        ty: Scalar,
        /// The relations under which the outcome is true.
        relations: Relations,
        /// How `c` is combined.
        combine: Logic,
        /// Subnormal inputs count as zero.
        flush: bool,
    },
    /// `p = a b` on predicates.
    Predicate(Logic),
    /// `d = a`, or `d = upper lower` into a packed pair.
    Convert {
        /// The type of the result.
        to: Scalar,
        /// The type of the source.
        from: Scalar,
        /// Rounding and clamping; `saturate` clamps an integer to its type.
        mode: FloatMode,
        /// Rounds to a whole number.
        integral: bool,
    },
    /// `d = `: reads the thread's circumstances; one word, or two for the clocks.
    Special(Special),
    /// Accesses memory. The first two sources are the address.
    Memory(MemoryOp, Address),
    /// `x y z w = handle(2) coordinates..`
    Texture {
        /// The coordinates are floats, not integers.
        float_coordinates: bool,
    },
    /// Works across the lanes of a warp. The last source names the lanes that take part.
    Warp {
        /// What it computes.
        op: WarpOp,
        /// Whether it waits for those lanes.
        synchronize: bool,
    },
    /// Changes what runs next.
    Control(Control),
    /// Asks the host for something.
    Service(Service),
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Scalar {
    U8,
    S8,
    U16,
    S16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F16x2,
    Bf16,
    Bf16x2,
    F32,
    F64,
}

impl Scalar {
    /// Its size in bytes.
    pub const fn bytes(self) -> u32 {
        use Scalar::*;
        match self {
            U8 | S8 => 1,
            U16 | S16 | F16 | Bf16 => 2,
            U32 | S32 | F16x2 | Bf16x2 | F32 => 4,
            U64 | S64 | F64 => 8,
        }
    }

    /// How many operands a value takes.
    pub const fn words(self) -> usize {
        self.bytes().div_ceil(4) as usize
    }

    /// Whether it is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Scalar::S8 | Scalar::S16 | Scalar::S32 | Scalar::S64)
    }

    /// Whether it is a floating-point type or a pair of them.
    pub const fn is_float(self) -> bool {
        use Scalar::*;
        matches!(self, F16 | F16x2 | Bf16 | Bf16x2 | F32 | F64)
    }

    /// Whether it is two 16-bit floats in a word.
    pub const fn is_pair(self) -> bool {
        matches!(self, Scalar::F16x2 | Scalar::Bf16x2)
    }
}

/// Integer operations. Shift counts, positions and lengths are always one unsigned word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerOp {
    /// `d = a b`
    Add,
    /// `d = a b`
    Subtract,
    /// `d = a b`, clamped to the type.
    AddSaturating,
    /// `d = a b`, clamped to the type.
    SubtractSaturating,
    /// `d carry = a b carry`; to subtract, it adds the complement of `b`.
    AddCarrying {
        /// Complements `b`.
        subtract: bool,
    },
    /// `d = a b c`: the low half of `a * b`, plus `c`.
    MultiplyLow,
    /// `d = a b c`: the high half of `a * b`, plus `c`.
    MultiplyHigh,
    /// `d = a b c`, where `c` and `d` are twice as wide.
    MultiplyWide,
    /// `d = a b c`: 32 bits of the product of two 24-bit values, plus `c`.
    Multiply24 {
        /// Takes bits 16 to 47 instead of 0 to 31.
        high: bool,
    },
    /// `d = a b`
    Divide,
    /// `d = a b`
    Remainder,
    /// `d = a`
    Absolute,
    /// `d = a b`
    Minimum,
    /// `d = a b`
    Maximum,
    /// `d = a b c`: `|a - b| + c`.
    AbsoluteDifference,
    /// `d = a b c`: the dot product of the parts of `a` with bytes of `b`, plus `c`.
    Dot {
        /// Four bytes or two half words.
        parts: u8,
        /// The first byte of `b` that is used.
        first_byte: u8,
        /// The bytes of `b` are signed.
        signed_b: bool,
    },
    /// `d = a b`
    Logic(Logic),
    /// `d = a b c`: any function of three bits, given as its truth table.
    Lookup(u8),
    /// `d = a count`
    ShiftLeft,
    /// `d = a count`
    ShiftRight,
    /// `d = low high count`: a word out of a shifted pair.
    Funnel {
        /// Shifts left and keeps the high word.
        left: bool,
        /// Takes the count modulo 32 instead of limiting it to 32.
        wrap: bool,
    },
    /// `word = a`
    CountOnes,
    /// `word = a`
    LeadingZeros,
    /// `word = a`: the position of the highest bit that differs from the sign.
    FindHighest {
        /// Gives the left shift that brings that bit to the top.
        as_shift: bool,
    },
    /// `d = a`
    Reverse,
    /// `d = a position length`
    Extract,
    /// `d = field base position length`
    Insert,
    /// `d = a b selector`: four of the eight bytes of `b:a`.
    Permute,
    /// `d = low high`: joins two half words.
    Pack,
    /// `low high = a`: splits a word.
    Unpack,
}

/// Floating-point operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum FloatOp {
    /// `d = a`, for the sake of its modifiers.
    Copy,
    Add,
    Multiply,
    /// `d = a b c`, rounded once.
    MultiplyAdd,
    Divide,
    /// `a * (1 / b)`, which is 0 for a huge `b`.
    DivideApproximate,
    Reciprocal,
    ReciprocalApproximate,
    SquareRoot,
    SquareRootApproximate,
    ReciprocalSquareRoot,
    Exp2,
    Log2,
    Sine,
    Cosine,
    Tanh,
    /// `d = a b`; a NaN loses to a number unless `propagate_nan`.
    Extreme {
        maximum: bool,
        propagate_nan: bool,
    },
    /// `d = sign magnitude`
    CopySign,
    /// `p = a`
    Test(FloatClass),
}

/// What [`FloatOp::Test`] asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum FloatClass {
    Finite,
    Infinite,
    Number,
    NotANumber,
    /// Zero counts as normal.
    Normal,
    Subnormal,
}

/// How a floating-point result is finished.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct FloatMode {
    /// The direction of rounding.
    pub rounding: Rounding,
    /// Subnormal inputs and results become zero.
    pub flush: bool,
    /// Clamps to `[0, 1]`, with NaN as 0.
    pub saturate: bool,
    /// Clamps negative results to 0.
    pub relu: bool,
}

impl std::fmt::Debug for FloatMode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}", self.rounding)?;
        [
            (self.flush, "flush"),
            (self.saturate, "saturate"),
            (self.relu, "relu"),
        ]
        .iter()
        .filter(|(on, _)| *on)
        .try_for_each(|(_, name)| write!(f, "+{name}"))
    }
}

/// A direction of rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Rounding {
    /// Ties go to even.
    #[default]
    Nearest,
    Zero,
    Down,
    Up,
}

/// A function of two bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Logic {
    And,
    Or,
    Xor,
}

/// A set of the four ways in which two values can relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relations(pub u8);

#[allow(missing_docs)]
impl Relations {
    pub const LESS: u8 = 1;
    pub const EQUAL: u8 = 2;
    pub const GREATER: u8 = 4;
    pub const UNORDERED: u8 = 8;
}

/// What a thread can learn of its circumstances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    /// Its position in the block along an axis.
    Thread(u8),
    /// Its block's position in the grid along an axis.
    Block(u8),
    /// Its lane.
    Lane,
    /// The mask of lanes whose numbers relate so to its own.
    LaneMask(Relations),
    /// The lanes that execute this instruction.
    ActiveLanes,
    /// Its warp's number in the block.
    Warp,
    /// Its SM's number.
    Sm,
    /// The number of SMs.
    SmCount,
    /// SM cycles.
    Clock,
    /// Nanoseconds.
    Timer,
    /// The local address of the current call's frame.
    Frame,
}

/// A state space. All but the first two are addressed by the low word alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Space {
    /// Any space, told apart by [`window`](super::window).
    Generic,
    Global,
    Shared,
    Local,
    Constant,
    Parameter,
}

/// How an address operand is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// The space that it points into.
    pub space: Space,
    /// Bytes added to it.
    pub offset: i32,
}

/// Where a load may find its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caching {
    /// In any cache.
    Everywhere,
    /// Not in L1.
    SkipL1,
    /// Not in L1, because it looks for another thread's stores; a loop around it may be a wait.
    Coherent,
}

/// Memory operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryOp {
    /// `d.. = address`: `count` consecutive values. Those narrower than a word are extended to one.
    Load {
        /// The type of a value.
        ty: Scalar,
        /// 1, 2 or 4.
        count: u8,
        /// Where it may find its data.
        caching: Caching,
    },
    /// `= address a..`
    Store {
        /// The type of a value.
        ty: Scalar,
        /// 1, 2 or 4.
        count: u8,
    },
    /// `old = address a`, or `old = address expected new`.
    Atomic(AtomicOp, Scalar),
    /// `fragment.. = address stride`
    LoadTile(Tile),
    /// `= address stride fragment..`
    StoreTile(Tile),
}

/// What an atomic does to the value in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum AtomicOp {
    Add,
    Minimum,
    Maximum,
    /// Counts up, and wraps to 0 after the operand.
    Increment,
    /// Counts down, and wraps from 0 to the operand.
    Decrement,
    Logic(Logic),
    Exchange,
    CompareExchange,
}

/// A matrix in memory, to be spread over a warp's registers.
///
/// A fragment holds the matrix as blocks of 8 by 8, ordered down and then across. Lane `l` has two
/// neighbours of each block: row `l / 4`, from column `l % 4 * 2`. The right factor of a product is
/// held transposed. A fragment with more registers than the matrix needs repeats it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// Rows, as held in the fragment.
    pub rows: u8,
    /// Columns, as held in the fragment.
    pub columns: u8,
    /// The type of an element.
    pub ty: Scalar,
    /// The elements of a row are consecutive in memory.
    pub row_major: bool,
}

impl Tile {
    /// The registers per lane that a matrix needs.
    pub fn words(rows: u8, columns: u8, ty: Scalar) -> usize {
        usize::from(rows) * usize::from(columns) * ty.bytes() as usize / (4 * 32)
    }

    /// The elements that are consecutive in memory: a row, or a column.
    pub fn run(self) -> u8 {
        if self.row_major {
            self.columns
        } else {
            self.rows
        }
    }
}

/// The shape and types of `D = A * B + C`, with the fragments laid out as [`Tile`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixProduct {
    /// `[m, n, k]`.
    pub shape: [u8; 3],
    /// The type of `A` and `B`.
    pub factors: Scalar,
    /// The type of `C`.
    pub addend: Scalar,
    /// The type of `D`.
    pub result: Scalar,
}

/// Operations across a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarpOp {
    /// `= members`
    Synchronize,
    /// `d in_range = a lane bounds members`
    Shuffle(Shuffle),
    /// `p = a members`
    All,
    /// `p = a members`
    Any,
    /// `p = a members`: all or none.
    Uniform,
    /// `d = p members`
    Ballot,
    /// `d = a.. members`: the lanes with the same value.
    MatchAny,
    /// `d p = a.. members`: the members, if all have the same value.
    MatchAll,
    /// `d = a members`
    Reduce(AtomicOp, Scalar),
    /// `D.. = A.. B.. C.. members`
    Product(MatrixProduct),
}

/// How a shuffle finds the lane to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

/// Operations that change what runs next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// Goes to this program counter.
    Branch(u32),
    /// `= index`: goes to an entry of this branch table.
    BranchIndexed(u32),
    /// `results.. = arguments..`: calls the function with this index.
    Call(u32),
    /// `results.. = pointer(2) arguments..`
    CallIndirect,
    /// `= results..`
    Return,
    /// Ends the thread.
    Exit,
    /// `d = barrier threads p`, where 0 threads means the whole block.
    Barrier(Barrier),
    /// Orders the thread's memory accesses.
    Fence {
        /// For observers outside its block too.
        device_wide: bool,
    },
    /// `= nanoseconds`
    Sleep,
    /// Aborts the kernel.
    Trap,
}

/// What a thread does at a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    /// Counts as arrived, and goes on.
    Arrive,
    /// Waits.
    Wait,
    /// Waits, and learns for how many threads `p` holds.
    Count,
    /// Waits, and learns whether `p` holds for all.
    All,
    /// Waits, and learns whether `p` holds for any.
    Any,
}

/// What the host does for a kernel. Pointers are generic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// `count = format(2) arguments(2)`
    Print,
    /// `= message(2) file(2) line function(2)`
    AssertionFailed,
}
