//! Moves a matrix between memory and a warp's fragment, 16 bytes a lane at a time.

use super::{Addresses, Spaces, Stop};
use crate::exec::kernel::Op;
use crate::exec::matrix::{self, Matrix};
use crate::exec::registers::{LANES, LaneMask, Registers, lanes};
use crate::ir::{MemoryOp, Operation, Space, Tile};

const PIECE: usize = 16;

/// Where a tile lies, as the first lane says; all lanes must say the same.
struct Placement {
    tile: Tile,
    space: Space,
    start: u64,
    /// Bytes from one row or column in memory to the next.
    stride: u64,
    element_bytes: usize,
    /// Elements in a row or column in memory.
    run: usize,
}

impl Placement {
    fn new(registers: Registers, op: &Op, mask: LaneMask) -> Self {
        let Operation::Memory(MemoryOp::LoadTile(tile) | MemoryOp::StoreTile(tile), address) =
            op.operation
        else {
            unreachable!()
        };
        let (lane, element_bytes) = (mask.trailing_zeros() as usize, tile.ty.bytes() as usize);
        Placement {
            tile,
            space: address.space,
            start: registers
                .pair(&op.sources, lane)
                .wrapping_add_signed(address.offset.into()),
            stride: u64::from(registers.row(op.sources[2])[lane]) * element_bytes as u64,
            element_bytes,
            run: tile.run().into(),
        }
    }

    /// The warp's accesses, each with the number of its first piece.
    fn accesses(&self) -> impl Iterator<Item = (usize, Addresses)> {
        let pieces =
            usize::from(self.tile.rows) * usize::from(self.tile.columns) * self.element_bytes
                / PIECE;
        let per_run = self.run * self.element_bytes / PIECE;
        (0..pieces).step_by(LANES).map(move |first| {
            let lanes = LaneMask::MAX >> LANES.saturating_sub(pieces - first);
            let address = |lane| {
                let (run, piece) = ((first + lane) / per_run, (first + lane) % per_run);
                self.start
                    .wrapping_add(run as u64 * self.stride + (piece * PIECE) as u64)
            };
            (first, Addresses::from_fn(lanes, address))
        })
    }

    /// For each element of a piece: its row, its column, its word and its shift within that.
    fn elements(&self, piece: usize) -> impl Iterator<Item = (usize, usize, usize, usize)> {
        let first = piece * PIECE / self.element_bytes;
        let (run, along) = (first / self.run, first % self.run);
        (0..PIECE / self.element_bytes).map(move |element| {
            let byte = element * self.element_bytes;
            let (row, column) = if self.tile.row_major {
                (run, along + element)
            } else {
                (along + element, run)
            };
            (row, column, byte / 4, byte % 4 * 8)
        })
    }
}

pub fn load(
    spaces: &mut Spaces,
    registers: Registers,
    op: &Op,
    mask: LaneMask,
) -> Result<(), Stop> {
    let placement = Placement::new(registers, op, mask);
    let mut elements = Matrix::default();
    for (first, addresses) in placement.accesses() {
        let data = spaces.load_any::<PIECE, 4>(placement.space, &addresses)?;
        for lane in lanes(addresses.lanes) {
            for (row, column, word, shift) in placement.elements(first + lane) {
                elements[row][column] = data[word][lane] >> shift;
            }
        }
    }
    matrix::distribute(&elements, placement.tile, registers, &op.destinations, mask);
    Ok(())
}

pub fn store(
    spaces: &mut Spaces,
    registers: Registers,
    op: &Op,
    mask: LaneMask,
) -> Result<(), Stop> {
    let placement = Placement::new(registers, op, mask);
    let elements = matrix::collect(placement.tile, registers, &op.sources[3..]);
    for (first, addresses) in placement.accesses() {
        let mut data = [[0; LANES]; 4];
        for lane in lanes(addresses.lanes) {
            for (row, column, word, shift) in placement.elements(first + lane) {
                data[word][lane] |= elements[row][column] << shift;
            }
        }
        spaces.store_any::<PIECE, 4>(placement.space, &addresses, &data)?;
    }
    Ok(())
}
