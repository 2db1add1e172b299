//! Picks, from the code that a program ships, what the simulated GPU should use.

use std::borrow::Cow;
use std::collections::HashMap;

use ptx::{EntryKind, FatBinary};

use super::{Error, Maker, Result};

/// Device code as a program hands it over.
#[derive(Clone, Debug)]
pub enum Image {
    /// PTX text.
    Ptx(String),
    /// A fat binary, from its header on.
    FatBinary(Cow<'static, [u8]>),
    /// A bare cubin, whose kernels cannot run.
    Cubin,
}

/// The registers per thread that NVIDIA's assembler gave each kernel.
#[derive(Debug, Default)]
pub(super) struct RegisterCounts {
    pub by_kernel: HashMap<String, u32>,
    /// The counts are those of code that this GPU would run, not of a neighbour's.
    pub binding: bool,
}

fn damaged(error: impl ToString) -> Error {
    Error::DamagedImage(error.to_string())
}

impl Image {
    /// Its size as shipped.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Ptx(text) => text.len(),
            Self::FatBinary(bytes) => bytes.len(),
            Self::Cubin => 0,
        }
    }

    /// Unpacks and indexes the newest PTX that `capability` covers, or else the oldest there is.
    pub(super) fn ptx(&self, capability: u32, maker: Maker) -> Result<ptx::Module> {
        let text = match self {
            Self::Ptx(text) => text.clone(),
            Self::Cubin => return Err(Error::NoPtx("a cubin".into(), maker)),
            Self::FatBinary(bytes) => {
                let binary = FatBinary::parse(bytes).map_err(damaged)?;
                let entries = binary.entries().iter();
                let best = entries
                    .filter(|entry| entry.kind == EntryKind::Ptx)
                    .min_by_key(|e| {
                        (
                            e.architecture > capability,
                            e.architecture.abs_diff(capability),
                        )
                    });
                best.ok_or_else(|| Error::NoPtx(machine_code(&binary), maker))?
                    .text()
                    .map_err(damaged)?
            }
        };
        ptx::Module::parse(text).map_err(|error| Error::UnsupportedPtx(error.to_string()))
    }

    /// Reads the cubin that this GPU would run, or else the one made from the PTX for `target`.
    /// Without a readable one there are no counts, and the lowering's estimates stand.
    pub(super) fn register_counts(&self, capability: u32, target: u32) -> RegisterCounts {
        let Self::FatBinary(bytes) = self else {
            return RegisterCounts::default();
        };
        let runs =
            |architecture| architecture / 10 == capability / 10 && architecture <= capability;
        let read = || {
            let binary = FatBinary::parse(bytes).ok()?;
            let cubin = (binary.entries().iter())
                .filter(|entry| entry.kind == EntryKind::Cubin)
                .filter(|entry| runs(entry.architecture) || entry.architecture == target)
                .max_by_key(|entry| (runs(entry.architecture), entry.architecture))?;
            let kernels = ptx::cubin::kernels(&cubin.bytes().ok()?).ok()?.into_iter();
            Some(RegisterCounts {
                by_kernel: kernels
                    .filter_map(|k| Some((k.name, k.registers?)))
                    .collect(),
                binding: runs(cubin.architecture),
            })
        };
        read().unwrap_or_default()
    }
}

fn machine_code(binary: &FatBinary) -> String {
    let cubins = (binary.entries().iter()).filter(|entry| entry.kind == EntryKind::Cubin);
    let targets: Vec<_> = cubins.map(|e| format!("sm_{}", e.architecture)).collect();
    if targets.is_empty() {
        "a fat binary without machine code either".into()
    } else {
        format!("machine code for {}", targets.join(", "))
    }
}
