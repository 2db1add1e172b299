//! `warpsim stats`: the summary of a run that has ended, was killed, or is still going on.

use std::path::PathBuf;
use std::process::ExitCode;

use warpsim::Diagnostic;
use warpsim::stats::{Folder, summary};

/// The arguments of `warpsim stats`.
#[derive(clap::Args)]
pub struct Arguments {
    /// The output folder of a run
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Arguments { mut folder }: Arguments) -> Result<ExitCode, Diagnostic> {
    // The summary ends with the file's path, which is what people will paste.
    if folder.ends_with("stats.json") {
        folder = folder.with_file_name(".");
    }
    let folder = Folder::at(&folder);
    let file = folder.stats_file();
    super::answer(summary(&folder.recover()?, &file, false))
}
