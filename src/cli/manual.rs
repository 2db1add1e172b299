//! Holds the generated parts of the manual to the code. `UPDATE_DOCS=1 cargo test` rewrites them.

use std::fs;
use std::path::Path;
use warpsim::timing::policies;

/// What follows this line in a page is generated.
const MARK: &str = "<!-- Generated from here on: UPDATE_DOCS=1 cargo test --bin warpsim -->\n\n";

fn check(page: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(page);
    let text = fs::read_to_string(&path).unwrap();
    let (written, found) = text.split_once(MARK).expect("the page has lost its mark");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, [written, MARK, generated].concat()).unwrap();
    } else {
        assert!(
            found == generated,
            "{page} is stale: UPDATE_DOCS=1 cargo test --bin warpsim"
        );
    }
}

#[test]
fn the_parameter_reference_is_fresh() {
    let reference = warpsim::config::reference(&policies());
    check(
        "docs/configuration.md",
        &reference.unwrap_or_else(|error| panic!("{error}")),
    );
}

#[test]
fn the_counter_reference_is_fresh() {
    check("docs/statistics.md", &warpsim::stats::reference());
}

#[test]
fn every_option_of_run_is_in_the_manual() {
    let page = include_str!("../../docs/running.md");
    let cli = <super::Cli as clap::CommandFactory>::command();
    let run = cli.find_subcommand("run").unwrap();
    for option in run.get_arguments().filter_map(clap::Arg::get_long) {
        assert!(
            page.contains(&format!("| `--{option}")),
            "docs/running.md lacks --{option}"
        );
    }
}
