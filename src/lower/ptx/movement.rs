//! Moves, and conversions of values and addresses.

use ptx::ast::{Operand as Ptx, Type};

use super::Problem;
use super::compare::plain_comparison;
use super::function::{Builder, Operands};
use super::modifiers::{Modifiers, scalar};
use super::names::{Predefined, predefined};
use super::operands::{exactly, immediate};
use crate::ir::Scalar::{U8, U16, U32, U64};
use crate::ir::{
    Destination, IntegerOp, Logic, Operation, Relations, Rounding, Scalar, Source, Space, window,
};

/// The size of a module's constant bank.
const CONSTANT_BANK: u64 = 64 << 10;

fn window_of(space: Space) -> Option<u32> {
    match space {
        Space::Shared => Some(window::SHARED),
        Space::Local => Some(window::LOCAL),
        Space::Parameter => Some(window::PARAMETER),
        _ => None,
    }
}

impl Builder<'_, '_> {
    pub fn movement(&mut self, m: &mut Modifiers, operands: Operands) -> Result<(), Problem> {
        let (count, ty, [d, a]) = (m.vector(), m.ty()?, exactly(operands)?);
        if ty == Type::Pred {
            let sources = vec![self.condition(a)?, Source::TRUE];
            self.emit(
                Operation::Predicate(Logic::And),
                vec![self.predicate(d)?],
                sources,
            );
            return Ok(());
        }
        let ty = scalar(ty)?;
        let parts = |operand: &Ptx| match operand {
            Ptx::Vector(elements) => elements.len(),
            _ => self
                .register(operand)
                .map_or(1, |register| register.elements as usize),
        };
        match (count, parts(d), parts(a), a) {
            (1, 1, parts @ 2.., _) => self.pack(d, a, ty, parts)?,
            (1, parts @ 2.., 1, _) => self.unpack(d, a, ty, parts)?,
            (1, _, _, Ptx::Name(name))
                if let (Some(Predefined::Varying(special, 0)), None) =
                    (predefined(name, &self.unit.program), self.find(name)) =>
            {
                self.emit(
                    Operation::Special(special),
                    self.destination(d, ty)?,
                    vec![],
                );
            }
            _ => {
                let sources = self.vector_source(a, count, ty)?;
                self.copy(&self.vector_destination(d, count, ty)?, &sources);
            }
        }
        Ok(())
    }

    /// Copies any number of words.
    pub fn copy(&mut self, destinations: &[Destination], sources: &[Source]) {
        for (destinations, sources) in destinations.chunks(4).zip(sources.chunks(4)) {
            self.emit(Operation::Move, destinations.to_vec(), sources.to_vec());
        }
    }

    /// The type of one of `parts` equal parts of `ty`.
    fn part_of(ty: Scalar, parts: usize) -> Result<Scalar, Problem> {
        let fits = |part: &Scalar| part.bytes() as usize * parts == ty.bytes() as usize;
        [U8, U16, U32]
            .into_iter()
            .find(fits)
            .ok_or_else(|| "the vector does not fit the type".into())
    }

    fn pack(&mut self, d: &Ptx, a: &Ptx, ty: Scalar, parts: usize) -> Result<(), Problem> {
        let part = Self::part_of(ty, parts)?;
        let (destinations, mut sources) = (
            self.destination(d, ty)?,
            self.vector_source(a, parts, part)?,
        );
        if part == U8 {
            let join = |pair: &[Source]| {
                let sources = vec![pair[0], pair[1], Source::immediate(0x40)];
                self.intermediate(Operation::Integer(IntegerOp::Permute, U32), (1, 0), sources)[0]
            };
            sources = sources.chunks(2).map(join).collect();
        }
        if sources.len() == destinations.len() {
            self.copy(&destinations, &sources);
        } else {
            for (destination, halves) in destinations.into_iter().zip(sources.chunks(2)) {
                self.emit(
                    Operation::Integer(IntegerOp::Pack, U32),
                    vec![destination],
                    halves.to_vec(),
                );
            }
        }
        Ok(())
    }

    fn unpack(&mut self, d: &Ptx, a: &Ptx, ty: Scalar, parts: usize) -> Result<(), Problem> {
        let part = Self::part_of(ty, parts)?;
        let (destinations, sources) = (
            self.vector_destination(d, parts, part)?,
            self.source(a, ty)?,
        );
        match part {
            U32 => self.copy(&destinations, &sources),
            U16 => {
                for (halves, source) in destinations.chunks(2).zip(sources) {
                    self.emit(
                        Operation::Integer(IntegerOp::Unpack, U32),
                        halves.to_vec(),
                        vec![source],
                    );
                }
            }
            _ => {
                for (byte, destination) in destinations.into_iter().enumerate() {
                    self.extract(destination, sources[byte / 4], byte as u32 % 4, U8);
                }
            }
        }
        Ok(())
    }

    /// Takes the value of type `ty` that starts at `byte` of `word`, extended to a word.
    pub fn extract(&mut self, destination: Destination, word: Source, byte: u32, ty: Scalar) {
        let operation = Operation::Integer(
            IntegerOp::Extract,
            if ty.is_signed() { Scalar::S32 } else { U32 },
        );
        self.emit(
            operation,
            vec![destination],
            vec![
                word,
                Source::immediate(8 * byte),
                Source::immediate(8 * ty.bytes()),
            ],
        );
    }

    pub fn convert(&mut self, m: &mut Modifiers, operands: Operands) -> Result<(), Problem> {
        use Rounding::*;
        let whole = m.one_of(&[("rni", Nearest), ("rzi", Zero), ("rmi", Down), ("rpi", Up)]);
        let (mut mode, to, from) = (m.float_mode(), m.scalar()?, m.scalar()?);
        if from.is_pair() || to.is_pair() && from != Scalar::F32 {
            return Err("this conversion is not supported".into());
        }
        if to.is_pair() || mode.relu || [to, from].contains(&Scalar::Bf16) {
            self.needs(80);
        }
        mode.rounding = whole.unwrap_or(mode.rounding);
        let integral = from.is_float() && (whole.is_some() || !to.is_float());
        let sources = &[from; 2][..1 + usize::from(to.is_pair())];
        self.simple(
            Operation::Convert {
                to,
                from,
                mode,
                integral,
            },
            operands,
            to,
            sources,
        )?;
        self.fill_upper(self.register(&operands[0]), to);
        Ok(())
    }

    pub fn convert_address(
        &mut self,
        m: &mut Modifiers,
        operands: Operands,
    ) -> Result<(), Problem> {
        let (from_generic, space, ty, [d, a]) = (
            m.flag("to"),
            m.space(),
            m.scalar_among(&[U64])?,
            exactly(operands)?,
        );
        let (destinations, mut sources) = (self.destination(d, ty)?, self.source(a, ty)?);
        let space = if space == Space::Parameter && !self.is_kernel {
            Space::Local
        } else {
            space
        };
        if space == Space::Constant {
            sources.extend(immediate(self.unit.symbols.constant_base(), 2));
            let op = if from_generic {
                IntegerOp::Subtract
            } else {
                IntegerOp::Add
            };
            self.emit(Operation::Integer(op, ty), destinations, sources);
            return Ok(());
        }
        if let Some(window) = window_of(space) {
            sources[1] = Source::immediate(if from_generic { 0 } else { window });
        }
        self.copy(&destinations, &sources);
        Ok(())
    }

    pub fn test_space(&mut self, m: &mut Modifiers, operands: Operands) -> Result<(), Problem> {
        let (space, [p, a]) = (m.space(), exactly(operands)?);
        let address = self.source(a, U64)?;
        let (ty, relations, sources) = match (window_of(space), space) {
            (Some(window), _) => (
                U32,
                Relations::EQUAL,
                vec![address[1], Source::immediate(window)],
            ),
            (_, Space::Global) => (
                U32,
                Relations::GREATER,
                vec![address[1], Source::immediate(window::CODE)],
            ),
            (_, Space::Constant) => {
                let sources = [address, immediate(self.unit.symbols.constant_base(), 2)].concat();
                let offset = self.intermediate(
                    Operation::Integer(IntegerOp::Subtract, U64),
                    (2, 0),
                    sources,
                );
                (
                    U64,
                    Relations::LESS,
                    [offset, immediate(CONSTANT_BANK, 2)].concat(),
                )
            }
            _ => return Err("it names no supported state space".into()),
        };
        let destinations = vec![self.predicate(p)?, Destination::Discard];
        self.emit(
            plain_comparison(ty, relations, false),
            destinations,
            [sources, vec![Source::TRUE]].concat(),
        );
        Ok(())
    }
}
