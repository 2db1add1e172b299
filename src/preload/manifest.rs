//! What the shim tells the command about itself.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{BUILD, PreloadError};

/// A library that has one of NVIDIA's sonames and passes every call on to the shim.
#[derive(Clone, Copy, Debug, Hash)]
pub struct StandIn {
    /// Its soname, which is also its file name.
    pub soname: &'static str,
    /// Its contents.
    pub image: &'static [u8],
}

/// The shim exports one of these as `ws_manifest`.
#[repr(C)]
pub struct Manifest {
    /// Comes first and has a fixed layout, since the rest can be trusted only once it matches.
    build: [u8; 64],
    stand_ins: &'static [StandIn],
}

impl Manifest {
    /// The manifest of a shim made from this build.
    pub const fn new(stand_ins: &'static [StandIn]) -> Self {
        let mut build = [0; 64];
        let (name, _) = build.split_at_mut(BUILD.len());
        name.copy_from_slice(BUILD.as_bytes());
        Self { build, stand_ins }
    }

    /// The stand-in libraries, in the order in which they are preloaded.
    pub fn stand_ins(&self) -> &'static [StandIn] {
        self.stand_ins
    }

    /// Opens the shim for good and checks that it is of this build.
    pub(super) fn load(shim: &Path) -> Result<&'static Self, PreloadError> {
        let path = CString::new(shim.as_os_str().as_bytes()).expect("a path holds no NUL");
        // SAFETY: the shim changes nothing in this process and is never closed, every build exports
        // a `Manifest` under this name, and `dlerror` has a message after either call fails.
        let manifest = unsafe {
            let mut found = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_LOCAL);
            if !found.is_null() {
                found = libc::dlsym(found, c"ws_manifest".as_ptr());
            }
            found.cast::<Self>().as_ref().ok_or_else(|| {
                PreloadError::Load(CStr::from_ptr(libc::dlerror()).to_string_lossy().into())
            })?
        };
        match String::from_utf8_lossy(&manifest.build).trim_end_matches('\0') {
            BUILD => Ok(manifest),
            other => Err(PreloadError::Stale {
                path: shim.into(),
                found: other.into(),
            }),
        }
    }
}
