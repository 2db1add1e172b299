//! Overwrites a static runtime's entry points with x86-64 jumps: all of them, or none.

use std::ffi::{CString, c_void};
use std::{io, ptr};

use super::StandIn;
use super::loaded::Object;
use super::symbols::Runtime;

const PAGE: usize = 4096;

/// `mov r11, target; jmp r11`. That register carries no argument.
fn jump(target: usize) -> Vec<u8> {
    [
        &[0x49, 0xbb][..],
        &target.to_le_bytes(),
        &[0x41, 0xff, 0xe3],
    ]
    .concat()
}

/// `mov rdi, name`, and a jump to the refusal that the stand-ins use.
fn refusal(name: CString, version: u32) -> io::Result<Vec<u8>> {
    let refuse = CString::new(format!("ws_{version}_refuse"))?;
    // SAFETY: the name is a string.
    let refuse = unsafe { libc::dlsym(libc::RTLD_DEFAULT, refuse.as_ptr()) };
    if refuse.is_null() {
        return Err(io::Error::other("the shim is not preloaded"));
    }
    let name = (name.into_raw() as usize).to_le_bytes();
    Ok([&[0x48, 0xbf][..], &name, &jump(refuse as usize)].concat())
}

/// `object` must not have run any code yet.
pub fn write(object: &Object, runtime: &Runtime, stand_in: &StandIn) -> io::Result<()> {
    let mut patches = Vec::new();
    for function in &runtime.functions {
        let code = match stand_in.function(function.name) {
            Some(target) => jump(target),
            // A call from a later release than the stand-ins list.
            None if runtime.surrounds(function) => refusal(function.name.into(), stand_in.version)?,
            None => continue,
        };
        if code.len() > function.room {
            let name = function.name.to_string_lossy();
            return Err(io::Error::other(format!("{name} has no room for a jump")));
        }
        patches.push((object.bias.wrapping_add(function.address), code));
    }
    let (Some((first, _)), Some((last, code))) = (patches.first(), patches.last()) else {
        return Ok(());
    };
    let span = *first..last.saturating_add(code.len());
    if span.is_empty() || !object.holds_code(&span) {
        return Err(io::Error::other("they are not in one segment of code"));
    }

    let start = span.start / PAGE * PAGE;
    let protect = |extra| {
        let access = libc::PROT_READ | libc::PROT_EXEC | extra;
        // SAFETY: these pages hold the object's code, and stay readable and executable.
        match unsafe { libc::mprotect(start as *mut c_void, span.end - start, access) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    };
    protect(libc::PROT_WRITE)?;
    for (address, code) in &patches {
        // SAFETY: the bytes are writable, and belong to one function, which no thread is running.
        unsafe { ptr::copy_nonoverlapping(code.as_ptr(), *address as *mut u8, code.len()) };
    }
    protect(0)
}
