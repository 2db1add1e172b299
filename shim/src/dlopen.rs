//! Turns a `dlopen` of NVIDIA's runtime or driver, by any of its names, into one of our stand-in.
//!
//! The C library reads the caller's run path and `$ORIGIN` from the return address. So the
//! replacement changes the first argument and then jumps to the real function, leaving no frame.

use std::arch::naked_asm;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use crate::versions::LIBRARIES;

/// Returned in two registers.
#[repr(C)]
struct Target {
    file: *const c_char,
    dlopen: *mut c_void,
}

#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlopen(file: *const c_char, mode: c_int) -> *mut c_void {
    naked_asm!("push rsi", "call {}", "pop rsi", "mov rdi, rax", "jmp rdx", sym redirect)
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlopen(file: *const c_char, mode: c_int) -> *mut c_void {
    naked_asm!(
        "stp x1, x30, [sp, -16]!",
        "bl {}",
        "mov x16, x1",
        "ldp x1, x30, [sp], 16",
        "br x16",
        sym redirect
    )
}

unsafe extern "C" fn redirect(file: *const c_char) -> Target {
    static SONAMES: OnceLock<[CString; LIBRARIES.len()]> = OnceLock::new();
    let sonames = || LIBRARIES.map(|(soname, _)| CString::new(soname).unwrap_or_default());
    // SAFETY: `dlopen` takes null or a string.
    let path = (!file.is_null()).then(|| unsafe { CStr::from_ptr(file) });
    let index = path.and_then(|path| stand_in(Path::new(OsStr::from_bytes(path.to_bytes()))));
    Target {
        file: index.map_or(file, |index| SONAMES.get_or_init(sonames)[index].as_ptr()),
        // SAFETY: the name is a string, and the C library comes after any preloaded one.
        dlopen: unsafe { libc::dlsym(libc::RTLD_NEXT, c"dlopen".as_ptr()) },
    }
}

/// The entry of [`LIBRARIES`] that takes the place of `path`.
fn stand_in(path: &Path) -> Option<usize> {
    let position = |wanted: &dyn Fn(&str) -> bool| LIBRARIES.iter().position(|l| wanted(l.0));
    let name = path.file_name()?.to_str()?;
    let extends =
        |stem: &str| (name.strip_prefix(stem)).is_some_and(|v| v.is_empty() || v.starts_with('.'));
    if extends("libcuda.so") {
        position(&|soname| soname == "libcuda.so.1")
    } else if name == "libcudart.so" {
        // A link to a versioned file says which runtime is meant; otherwise it is the newest.
        let linked = (name != path.as_os_str()).then(|| path.canonicalize().ok());
        let linked = linked.flatten().filter(|file| !file.ends_with(name));
        let newest = || position(&|soname| soname.starts_with(name));
        linked.and_then(|file| stand_in(&file)).or_else(newest)
    } else if extends("libcudart.so.11") {
        position(&|soname| soname == "libcudart.so.11.0")
    } else {
        position(&extends)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nvidias_names_lead_to_the_stand_in_of_their_version() {
        for (path, wanted) in [
            ("libcuda.so", Some("libcuda.so.1")),
            ("/usr/lib/libcuda.so.550.54", Some("libcuda.so.1")),
            ("libcudart.so", Some("libcudart.so.13")),
            ("/cuda/libcudart.so.12.8.90", Some("libcudart.so.12")),
            ("/cuda/libcudart.so.11.8.89", Some("libcudart.so.11.0")),
            ("./libcudart.so.10.1", Some("libcudart.so.10.1")),
            ("libcudart.so.8.0", None),
            ("libcudart.so.120", None),
            ("/libcuda.so/libcudadebugger.so.1", None),
        ] {
            let found = stand_in(Path::new(path)).map(|index| LIBRARIES[index].0);
            assert_eq!(found, wanted, "{path}");
        }
    }
}
