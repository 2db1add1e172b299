//! Finds GPU code in executables, libraries and archives, and parses PTX.

pub mod ast;
