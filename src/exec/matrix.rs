//! Tensor-core fragments, laid out as [`Tile`] says, and their product.

use super::math::{float, half};
use super::registers::{LaneMask, Registers, Slot, row_of};
use super::simd::Portable;
use crate::ir::{MatrixProduct, Scalar, Tile};

/// The most rows or columns that a fragment has.
const SIDE: usize = 32;

/// The bits of a matrix's elements, one in each word.
pub type Matrix = [[u32; SIDE]; SIDE];

/// The first row and column of the block that register `index` of a fragment holds a part of.
fn corner(tile: Tile, index: usize) -> (usize, usize) {
    let block = if tile.ty.bytes() == 2 {
        index
    } else {
        index / 2
    };
    let (down, across) = (usize::from(tile.rows) / 8, usize::from(tile.columns) / 8);
    (block % down * 8, block / down % across * 8)
}

/// Writes a matrix to a fragment.
pub fn distribute(
    matrix: &Matrix,
    tile: Tile,
    registers: Registers,
    fragment: &[Slot],
    mask: LaneMask,
) {
    for (index, &slot) in fragment.iter().enumerate() {
        let paired = tile.ty.bytes() == 2;
        let (top, left) = corner(tile, index);
        let value = row_of(|lane| {
            let neighbours = &matrix[top + lane / 4][left + lane % 4 * 2..];
            if paired {
                neighbours[0] & 0xffff | neighbours[1] << 16
            } else {
                neighbours[index % 2]
            }
        });
        registers.write::<Portable>(slot, &value, mask);
    }
}

/// Reads a matrix from a fragment.
pub fn collect(tile: Tile, registers: Registers, fragment: &[Slot]) -> Matrix {
    let mut matrix = Matrix::default();
    for (index, &slot) in fragment[..Tile::words(tile.rows, tile.columns, tile.ty)]
        .iter()
        .enumerate()
    {
        let paired = tile.ty.bytes() == 2;
        let (top, left) = corner(tile, index);
        for (lane, &word) in registers.row(slot).iter().enumerate() {
            let neighbours = &mut matrix[top + lane / 4][left + lane % 4 * 2..];
            if paired {
                (neighbours[0], neighbours[1]) = (word & 0xffff, word >> 16);
            } else {
                neighbours[index % 2] = word;
            }
        }
    }
    matrix
}

/// `D = A * B + C`, where `sources` holds just the registers that `A`, `B` and `C` need.
///
/// Products are exact, and are summed in single precision in order of `k`. Tensor cores keep a few
/// more bits and truncate, so the last place can differ from theirs.
pub fn multiply(
    product: MatrixProduct,
    registers: Registers,
    sources: &[Slot],
    destinations: &[Slot],
    mask: LaneMask,
) {
    let [m, n, k] = product.shape;
    let tile = |rows, columns, ty| Tile {
        rows,
        columns,
        ty,
        row_major: true,
    };
    let mut rest = sources;
    let [a, b, c] = [
        tile(m, k, product.factors),
        tile(n, k, product.factors),
        tile(m, n, product.addend),
    ]
    .map(|tile| {
        let bits = collect(tile, registers, rest);
        rest = &rest[Tile::words(tile.rows, tile.columns, tile.ty)..];
        let mut values = [[0.0; SIDE]; SIDE];
        for (values, bits) in values.iter_mut().zip(&bits).take(tile.rows.into()) {
            for (value, &bits) in values.iter_mut().zip(bits).take(tile.columns.into()) {
                *value = if tile.ty == Scalar::F32 {
                    f32::from_bits(bits)
                } else {
                    half::decode(tile.ty, bits)
                };
            }
        }
        values
    });

    let mut sums = c;
    for step in 0..usize::from(k) {
        let across: [f32; SIDE] = std::array::from_fn(|column| b[column][step]);
        for (sums, a) in sums.iter_mut().zip(&a).take(m.into()) {
            for (sum, b) in sums.iter_mut().zip(&across).take(n.into()) {
                *sum += a[step] * b;
            }
        }
    }
    let mut d = Matrix::default();
    for (d, sums) in d.iter_mut().zip(&sums).take(m.into()) {
        for (d, &sum) in d.iter_mut().zip(sums).take(n.into()) {
            *d = if product.result == Scalar::F32 {
                float::canonical(sum).to_bits()
            } else {
                half::narrow(sum)
            };
        }
    }
    distribute(
        &d,
        tile(m, n, product.result),
        registers,
        destinations,
        mask,
    );
}
