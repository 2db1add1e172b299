//! The section table of an ELF file, read without touching the rest of it.

use goblin::container::Ctx;
use goblin::elf::section_header::{SHN_XINDEX, SHT_NOBITS};
use goblin::elf::{Elf, Header, SectionHeader};

use crate::fatbin::{FatBinaryError, slice};

pub(crate) const MAGIC: &[u8] = b"\x7fELF";

pub(crate) fn damaged(cause: impl ToString) -> FatBinaryError {
    FatBinaryError::damaged("the ELF file", cause)
}

/// The NUL-terminated string at `offset` of a string table.
pub(crate) fn string(table: &[u8], offset: usize) -> Option<&str> {
    let rest = table.get(offset..)?;
    str::from_utf8(&rest[..memchr::memchr(0, rest)?]).ok()
}

pub(crate) struct Sections<'a> {
    pub header: Header,
    pub context: Ctx,
    pub table: Vec<SectionHeader>,
    bytes: &'a [u8],
    names: &'a [u8],
}

impl<'a> Sections<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, FatBinaryError> {
        let header = Elf::parse_header(bytes).map_err(damaged)?;
        let context = Ctx::new(
            header.container().map_err(damaged)?,
            header.endianness().map_err(damaged)?,
        );
        let mut sections = Self {
            header,
            context,
            table: Vec::new(),
            bytes,
            names: &[],
        };
        if header.e_shoff == 0 {
            return Ok(sections);
        }
        // The table comes last, so this is where a file that was cut short shows.
        let table_size = u64::from(header.e_shnum) * SectionHeader::size(context) as u64;
        slice(
            bytes,
            0,
            header.e_shoff.saturating_add(table_size),
            "the ELF file",
        )?;
        sections.table = SectionHeader::parse(
            bytes,
            header.e_shoff as usize,
            header.e_shnum.into(),
            context,
        )
        .map_err(damaged)?;
        let names = match (u32::from(header.e_shstrndx), sections.table.first()) {
            (SHN_XINDEX, Some(first)) => first.sh_link,
            (index, _) => index,
        };
        sections.names = sections.contents_at(names)?;
        Ok(sections)
    }

    pub fn name(&self, section: &SectionHeader) -> &'a str {
        string(self.names, section.sh_name).unwrap_or_default()
    }

    pub fn contents(&self, section: &SectionHeader) -> Result<&'a [u8], FatBinaryError> {
        if section.sh_type == SHT_NOBITS {
            return Ok(&[]);
        }
        slice(
            self.bytes,
            section.sh_offset,
            section.sh_size,
            "an ELF section",
        )
    }

    pub fn contents_at(&self, index: u32) -> Result<&'a [u8], FatBinaryError> {
        let section = self.table.get(index as usize);
        self.contents(section.ok_or_else(|| damaged(format!("it has no section {index}")))?)
    }
}
