//! `warpsim env`: shell commands after which any program runs on the simulated GPU.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::absolute;
use std::process::ExitCode;

use warpsim::Diagnostic;
use warpsim::config::Preset;
use warpsim::timing::policies;

use super::options::{Simulation, preload};

pub fn run(simulation: Simulation) -> Result<ExitCode, Diagnostic> {
    let mut request = simulation.request()?;
    request.resolve(&policies())?;
    if let Some(change) = request.set.iter().find(|change| change.text.contains(';')) {
        return Err(Diagnostic::error(format!(
            "WARPSIM_SET cannot hold the `;` in {}",
            change.text
        ))
        .help("put this value in a file for --gpu"));
    }

    // The program may be started in any folder.
    if let Some(file) = request
        .gpu
        .as_mut()
        .filter(|gpu| Preset::find(gpu).is_none())
        && let Ok(path) = absolute(&file)
    {
        *file = path.to_string_lossy().into_owned();
    }
    request.out = request.out.map(|out| absolute(&out).unwrap_or(out));

    let options = request.variables().into_iter();
    let options = options.filter_map(|(name, value)| Some((OsString::from(name), value?)));
    let lines = preload()?
        .into_iter()
        .chain(options)
        .flat_map(|(name, value)| export(&name, &value));
    super::answer(lines.collect::<Vec<_>>())
}

/// Within single quotes only the quote itself means anything to a shell.
fn export(name: &OsStr, value: &OsStr) -> Vec<u8> {
    let parts: Vec<_> = value.as_bytes().split(|&byte| byte == b'\'').collect();
    [
        b"export ",
        name.as_bytes(),
        b"='",
        &parts.join(&br"'\''"[..]),
        b"'\n",
    ]
    .concat()
}
