// The libraries that the shim stands in for. The build script includes this file too.

/// Each soname, with the runtime version that it reports, or 0 for the driver. Newest first, since
/// an unversioned lookup finds the first. `runtime!` exports every function under each number.
pub const LIBRARIES: [(&str, u32); 10] = [
    ("libcuda.so.1", 0),
    ("libcudart.so.13", 13000),
    ("libcudart.so.12", 12080),
    ("libcudart.so.11.0", 11080),
    ("libcudart.so.10.2", 10020),
    ("libcudart.so.10.1", 10010),
    ("libcudart.so.10.0", 10000),
    ("libcudart.so.9.2", 9020),
    ("libcudart.so.9.1", 9010),
    ("libcudart.so.9.0", 9000),
];
