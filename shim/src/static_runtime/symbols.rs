//! Finds a static runtime's entry points, and its version, in a file's symbol table.

use std::ffi::CStr;

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::section_header::SHT_SYMTAB;
use goblin::elf::{Elf, SectionHeader, Symtab};
use memchr::memmem;

/// Every runtime has both, and its ordinary calls lie between them.
const FIRST: &CStr = c"__cudaRegisterFatBinary";
const LAST: &CStr = c"cudaProfilerStop";

/// The runtime's functions begin at multiples of this, with padding between them.
const ALIGNMENT: usize = 16;

/// A function that is named as the runtime's are. It may still be the program's own.
pub struct Function<'a> {
    pub name: &'a CStr,
    /// As in the file.
    pub address: usize,
    /// Its bytes, and those of the padding after it.
    pub room: usize,
}

pub struct Runtime<'a> {
    /// In order of address.
    pub functions: Vec<Function<'a>>,
}

impl<'a> Runtime<'a> {
    /// None if the file has no runtime, or has lost its symbols.
    pub fn find(file: &'a [u8]) -> Option<Self> {
        let layout = Ctx::new(Container::Big, Endian::Little);
        let header = Elf::parse_header(file).ok()?;
        let (offset, count) = (header.e_shoff as usize, header.e_shnum.into());
        let sections = SectionHeader::parse(file, offset, count, layout).ok()?;
        let table = sections.iter().find(|s| s.sh_type == SHT_SYMTAB)?;
        let names = file.get(sections.get(table.sh_link as usize)?.file_range()?)?;
        memmem::find(names, LAST.to_bytes_with_nul())?;

        let count = table.sh_size.checked_div(table.sh_entsize)? as usize;
        let symbols = Symtab::parse(file, table.sh_offset as usize, count, layout).ok()?;
        let defined = |symbol: &goblin::elf::Sym| symbol.is_function() && symbol.st_shndx != 0;
        let mut symbols: Vec<_> = symbols.iter().filter(defined).collect();
        symbols.sort_unstable_by_key(|symbol| symbol.st_value);

        let functions = symbols.iter().filter_map(|symbol| {
            let name = names.get(symbol.st_name..).filter(|name| is_api(name))?;
            let address = symbol.st_value as usize;
            let end = address.checked_add(symbol.st_size as usize)?;
            let padded = end.checked_next_multiple_of(ALIGNMENT)?;
            let next = symbols.get(symbols.partition_point(|s| s.st_value <= symbol.st_value));
            Some(Function {
                name: CStr::from_bytes_until_nul(name).ok()?,
                address,
                room: next.map_or(end, |next| padded.min(next.st_value as usize)) - address,
            })
        });
        // A name with a dot is a part that the compiler has split off.
        let functions = functions.filter(|function| !function.name.to_bytes().contains(&b'.'));
        let runtime = Self {
            functions: functions.collect(),
        };
        (runtime.has(FIRST) && runtime.has(LAST)).then_some(runtime)
    }

    fn address(&self, name: &CStr) -> Option<usize> {
        let found = self.functions.iter().find(|function| function.name == name);
        found.map(|function| function.address)
    }

    fn has(&self, name: &CStr) -> bool {
        self.address(name).is_some()
    }

    /// Whether `function` lies among the runtime's code, which is linked in as one piece.
    pub fn surrounds(&self, function: &Function) -> bool {
        (self.address(FIRST)..self.address(LAST)).contains(&Some(function.address))
    }

    /// Asking the runtime would start it, so its calls tell: only CUDA 12 has a second revision of
    /// `cudaGetDeviceProperties`, and CUDA 13.0 brought `cudaMemDiscardBatchAsync`. Older runtimes
    /// are left alone.
    pub fn major_version(&self) -> Option<u32> {
        let marks = [
            (c"cudaGetDeviceProperties_v2", 12),
            (c"cudaMemDiscardBatchAsync", 13),
        ];
        let is_runtimes =
            |name| (self.functions.iter()).any(|f| f.name == name && self.surrounds(f));
        let found = marks.into_iter().find(|&(name, _)| is_runtimes(name));
        found.map(|(_, major)| major)
    }
}

fn is_api(name: &[u8]) -> bool {
    let rest = name
        .strip_prefix(b"__")
        .unwrap_or(name)
        .strip_prefix(b"cuda");
    rest.and_then(<[u8]>::first)
        .is_some_and(u8::is_ascii_uppercase)
}
