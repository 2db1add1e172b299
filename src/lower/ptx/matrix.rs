//! Tensor-core instructions on 16-bit floats.

use ptx::ast::Operand as Ptx;

use super::Problem;
use super::function::{Builder, Operands};
use super::modifiers::Modifiers;
use super::operands::exactly;
use crate::ir::Scalar::{Bf16, F16, F32, U32};
use crate::ir::{MatrixProduct, MemoryOp, Operation, Scalar, Source, Tile, WarpOp};

const LAYOUTS: [(&str, bool); 2] = [("row", true), ("col", false)];
const WMMA_SHAPES: [(&str, [u8; 3]); 3] = [
    ("m16n16k16", [16, 16, 16]),
    ("m32n8k16", [32, 8, 16]),
    ("m8n32k16", [8, 32, 16]),
];

/// The registers that `wmma` declares for a factor: for halves always 8, whatever the shape.
fn declared(rows: u8, columns: u8, ty: Scalar) -> usize {
    if ty == F16 {
        8
    } else {
        Tile::words(rows, columns, ty)
    }
}

impl Builder<'_, '_> {
    pub fn wmma(&mut self, m: &mut Modifiers, operands: Operands) -> Result<(), Problem> {
        self.needs(70);
        m.ignore(|word| matches!(word, "sync" | "aligned"));
        let shape @ [rows, columns, depth] = m.required(&WMMA_SHAPES)?;
        if m.flag("mma") {
            // The layouts matter only to the loads.
            m.ignore(|word| matches!(word, "row" | "col"));
            let result = m.scalar_among(&[F16, F32])?;
            let (factors, addend) = match m.scalar_among(&[F16, F32, Bf16])? {
                Bf16 => (m.scalar_among(&[Bf16])?, m.scalar_among(&[F32])?),
                addend => (F16, addend),
            };
            return self.product(
                MatrixProduct {
                    shape,
                    factors,
                    addend,
                    result,
                },
                operands,
                declared,
            );
        }

        let store = m.required(&[("load", false), ("store", true)])?;
        let (row_major, space, part) = (
            m.required(&LAYOUTS)?,
            m.space(),
            m.required(&[("a", 'a'), ("b", 'b'), ("c", 'c'), ("d", 'c')])?,
        );
        let ty = m.scalar_among(if part == 'c' {
            &[F16, F32]
        } else {
            &[F16, Bf16]
        })?;
        let (tile, count) = match part {
            'a' => (
                Tile {
                    rows,
                    columns: depth,
                    ty,
                    row_major,
                },
                declared(rows, depth, ty),
            ),
            'b' => (
                Tile {
                    rows: columns,
                    columns: depth,
                    ty,
                    row_major: !row_major,
                },
                declared(columns, depth, ty),
            ),
            _ => (
                Tile {
                    rows,
                    columns,
                    ty,
                    row_major,
                },
                Tile::words(rows, columns, ty),
            ),
        };
        let ((fragment, address), stride) = match operands {
            [first, second, stride @ ..] if stride.len() < 2 => (
                if store {
                    (second, first)
                } else {
                    (first, second)
                },
                stride.first(),
            ),
            _ => return Err("expected a fragment, an address and perhaps a stride".into()),
        };
        let (mut sources, address) = self.address(address, space)?;
        sources.push(match stride {
            Some(stride) => self.source(stride, U32)?[0],
            None => Source::immediate(tile.run().into()),
        });
        if store {
            sources.extend(self.vector_source(fragment, count, U32)?);
            self.emit(
                Operation::Memory(MemoryOp::StoreTile(tile), address),
                vec![],
                sources,
            );
        } else {
            self.emit(
                Operation::Memory(MemoryOp::LoadTile(tile), address),
                self.vector_destination(fragment, count, U32)?,
                sources,
            );
        }
        Ok(())
    }

    pub fn mma(&mut self, m: &mut Modifiers, operands: Operands) -> Result<(), Problem> {
        m.ignore(|word| matches!(word, "sync" | "aligned" | "row" | "col"));
        let (shape, capability) = m.required(&[
            ("m16n8k8", ([16, 8, 8], 75)),
            ("m16n8k16", ([16, 8, 16], 80)),
        ])?;
        self.needs(capability);
        let (result, factors) = (m.scalar_among(&[F16, F32])?, m.scalar_among(&[F16, Bf16])?);
        m.scalar_among(&[factors])?;
        self.product(
            MatrixProduct {
                shape,
                factors,
                addend: m.scalar_among(&[F16, F32])?,
                result,
            },
            operands,
            Tile::words,
        )
    }

    fn product(
        &mut self,
        product: MatrixProduct,
        operands: Operands,
        factor_registers: fn(u8, u8, Scalar) -> usize,
    ) -> Result<(), Problem> {
        let (
            MatrixProduct {
                shape: [m, n, k],
                factors,
                addend,
                result,
            },
            [d, a, b, c],
        ) = (product, exactly(operands)?);
        if factors == Bf16 {
            self.needs(80);
        }
        let mut factor = |fragment: &Ptx, rows| -> Result<_, Problem> {
            let all = self.vector_source(fragment, factor_registers(rows, k, factors), U32)?;
            Ok(all[..Tile::words(rows, k, factors)].to_vec())
        };
        let sources = [
            factor(a, m)?,
            factor(b, n)?,
            self.vector_source(c, Tile::words(m, n, addend), U32)?,
            vec![Source::immediate(u32::MAX)],
        ];
        let destinations = self.vector_destination(d, Tile::words(m, n, result), U32)?;
        self.emit(
            Operation::Warp {
                op: WarpOp::Product(product),
                synchronize: true,
            },
            destinations,
            sources.concat(),
        );
        Ok(())
    }
}
