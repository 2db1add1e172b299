//! Looking up the driver's functions by name and CUDA version.

use std::ffi::CString;

use super::prelude::*;

/// The revisions that came after CUDA 11.0, with the version that brought each. Any other revision
/// is older than every caller.
const RECENT: [(&str, u32); 13] = [
    ("cuCtxCreate_v3", 11040),
    ("cuCtxCreate_v4", 12050),
    ("cuCtxGetDevice_v2", 13000),
    ("cuCtxSynchronize_v2", 13000),
    ("cuDeviceGetUuid_v2", 11040),
    ("cuEventElapsedTime_v2", 12080),
    ("cuGetProcAddress_v2", 12000),
    ("cuMemAdvise_v2", 12020),
    ("cuMemPrefetchAsync_v2", 12020),
    ("cuStreamGetCaptureInfo_v2", 11030),
    ("cuStreamGetCaptureInfo_v3", 12030),
    ("cuStreamGetCtx_v2", 12050),
    ("cuStreamUpdateCaptureDependencies_v2", 12030),
];

const LEGACY_STREAM: u64 = 1;
const PER_THREAD_STREAM: u64 = 2;

fn exported(name: &str) -> Option<Address> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name is a string. Our stand-in is preloaded, so it is the first to define it.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!address.is_null()).then_some(address as Address)
}

/// The newest revision of a function that `version` knows.
fn find(name: &str, version: u32, per_thread: bool) -> Option<Address> {
    let known = |name: &String| !RECENT.iter().any(|r| r.0 == name && r.1 > version);
    let revisions = ["_v4", "_v3", "_v2", ""].map(|revision| format!("{name}{revision}"));
    let variants = &["_ptsz", "_ptds", ""][if per_thread { 0.. } else { 2.. }];
    let mut revisions = revisions
        .into_iter()
        .filter(|_| name.starts_with("cu"))
        .filter(known);
    revisions.find_map(|name| {
        variants
            .iter()
            .find_map(|v| exported(&format!("{name}{v}")))
    })
}

driver!(
    fn cuGetProcAddress(
        call: Call,
        name: Text,
        out: Out<Address>,
        version: u32,
        flags: u64,
    ) -> Status {
        let per_thread = flags == PER_THREAD_STREAM || (call.per_thread && flags != LEGACY_STREAM);
        let found = find(name.get()?, version, per_thread);
        out.set(found.unwrap_or(0))?;
        Code::InvalidSymbol.unless(found.is_some())
    }
);

runtime!(
    /// Unlike the first revision, it succeeds for an unknown name and says so in `missing`.
    #[doc(alias = "cuGetProcAddress_v2")]
    fn cudaGetDriverEntryPointByVersion(
        call: Call,
        name: Text,
        out: Out<Address>,
        version: u32,
        flags: u64,
        missing: Out<i32>,
    ) -> Status {
        match cuGetProcAddress(call, name, out, version, flags) {
            Err(failure) if failure.code == Code::InvalidSymbol => missing.offer(1),
            result => missing.offer(result.map(|()| 0)?),
        }
        Ok(())
    }

    fn cudaGetDriverEntryPoint(
        call: Call,
        name: Text,
        out: Out<Address>,
        flags: u64,
        missing: Out<i32>,
    ) -> Status {
        // CUDA 11 has no last argument.
        match call.version {
            ..12000 => cuGetProcAddress(call, name, out, call.version, flags),
            _ => cudaGetDriverEntryPointByVersion(call, name, out, call.version, flags, missing),
        }
    }
);
