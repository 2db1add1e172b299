//! The names and sizes of PTX types, state spaces and variables.

use crate::ast::{Space, Type, Variable};

macro_rules! types {
    ($($variant:ident $name:literal $size:literal,)*) => {
        impl Type {
            /// The type that PTX spells `name`, without the dot.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// Its PTX spelling, without the dot.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Its size in bytes. A predicate counts as 1, and an opaque reference as its handle.
            pub const fn size(self) -> u32 {
                match self {
                    $(Self::$variant => $size,)*
                }
            }
        }
    };
}

types! {
    Pred "pred" 1,
    B8 "b8" 1, B16 "b16" 2, B32 "b32" 4, B64 "b64" 8, B128 "b128" 16,
    U8 "u8" 1, U16 "u16" 2, U32 "u32" 4, U64 "u64" 8,
    S8 "s8" 1, S16 "s16" 2, S32 "s32" 4, S64 "s64" 8,
    F16 "f16" 2, F16x2 "f16x2" 4, Bf16 "bf16" 2, Bf16x2 "bf16x2" 4,
    Tf32 "tf32" 4, F32 "f32" 4, F64 "f64" 8,
    TexRef "texref" 8, SamplerRef "samplerref" 8, SurfRef "surfref" 8,
}

impl Space {
    /// The state space that PTX spells `name`, without the dot.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Reg,
            "param" => Self::Param,
            "local" => Self::Local,
            "shared" => Self::Shared,
            "const" => Self::Const,
            "global" => Self::Global,
            _ => return None,
        })
    }
}

impl Variable {
    /// The bytes of one array element: a scalar or a vector.
    pub fn element_size(&self) -> u32 {
        self.ty.size() * u32::from(self.vector)
    }

    /// Its size in bytes; 0 for an array of unknown extent, such as dynamic shared memory.
    pub fn size(&self) -> u64 {
        let element = u64::from(self.element_size());
        self.dimensions
            .iter()
            .fold(element, |size, &extent| size.saturating_mul(extent))
    }

    /// Its alignment in bytes, a power of two: as declared, and at least that of an element.
    pub fn alignment(&self) -> u32 {
        self.align.unwrap_or(1).max(self.element_size())
    }
}
