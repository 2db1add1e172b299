//! `warpsim inspect`, on files that the tests write.

#[path = "../ptx/tests/common/mod.rs"]
mod files;

use std::fs;
use std::process::{Command, Output, Stdio};

use files::{CUBIN, PTX, Packing, archive, cubin, entry, fat_binary, object};
use serde_json::{Value, json};
use tempfile::TempDir;

const HEADER: &str = ".version 8.0\n.target sm_70\n.address_size 64\n";
const SAXPY: &str = "_Z5saxpyifPf";

fn module(functions: &str) -> String {
    format!("{HEADER}{functions}\n")
}

fn saxpy() -> String {
    module(&format!(
        ".func helper() {{ ret; }}\n.entry {SAXPY}() {{ ret; }}"
    ))
}

/// Three fat binaries: PTX with machine code, machine code alone, and PTX alone.
fn library() -> Vec<u8> {
    let both = fat_binary(&[
        entry(CUBIN, 70, Packing::None, &cubin(&[(SAXPY, 12)])),
        entry(CUBIN, 75, Packing::Lz4, &cubin(&[(SAXPY, 14)])),
        entry(PTX, 70, Packing::Lz4, saxpy().as_bytes()),
    ]);
    let tuned = fat_binary(&[entry(
        CUBIN,
        70,
        Packing::Zstd,
        &cubin(&[("tuned_gemm", 128)]),
    )]);
    let plain = fat_binary(&[entry(
        PTX,
        70,
        Packing::Zstd,
        module(".entry f() {}").as_bytes(),
    )]);
    object(&[(".nv_fatbin", &[both, tuned, plain].concat())])
}

/// A folder that holds one file, `input`.
struct Folder(TempDir);

impl Folder {
    fn with(contents: &[u8]) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("input"), contents).unwrap();
        Self(folder)
    }

    fn command(&self, file: &str, options: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpsim"));
        command
            .current_dir(self.0.path())
            .args(["inspect", file])
            .args(options);
        command
    }

    fn run(&self, options: &[&str]) -> Output {
        self.command("input", options).output().unwrap()
    }

    fn stdout(&self, options: &[&str]) -> String {
        let output = self.run(options);
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{output:?}"
        );
        String::from_utf8(output.stdout).unwrap()
    }

    fn json(&self, options: &[&str]) -> Value {
        serde_json::from_str(&self.stdout(&[options, &["--json"]].concat())).unwrap()
    }

    fn symbols(&self, options: &[&str]) -> Vec<Value> {
        let report = self.json(options);
        report["kernels"]
            .as_array()
            .unwrap()
            .iter()
            .map(|k| k["symbol"].clone())
            .collect()
    }
}

#[track_caller]
fn assert_fails(output: &Output, phrases: &[&str]) {
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code().is_some_and(|code| code != 0),
        "{output:?}"
    );
    for phrase in phrases.iter().chain(&["error: ", "help: "]) {
        assert!(stderr.contains(phrase), "no {phrase:?} in {stderr}");
    }
}

#[test]
fn summary_and_list() {
    let folder = Folder::with(&library());
    insta::assert_snapshot!(folder.stdout(&["--check"]) + "\n" + &folder.stdout(&["--list"]));
}

#[test]
fn json_describes_each_kernel() {
    let report = Folder::with(&archive(&[("k.o", &library())])).json(&["--list"]);
    assert_eq!(report["fat_binaries"], json!({"total": 3, "with_ptx": 2}));
    assert_eq!(report["kernel_count"], json!({"total": 3, "with_ptx": 2}));
    let expected = json!({
        "name": "saxpy(int, float, float*)", "symbol": SAXPY, "fat_binary": 1, "member": "k.o",
        "ptx": ["sm_70"],
        "machine_code": [{"target": "sm_70", "registers": 12}, {"target": "sm_75", "registers": 14}],
    });
    assert_eq!(report["kernels"][0], expected);
}

#[test]
fn filters_choose_kernels() {
    let folder = Folder::with(&library());
    assert_eq!(folder.symbols(&["--kernel", "saxpy(int"]), [SAXPY]);
    assert_eq!(
        folder.symbols(&["-k", "_Z5", "-k", "gemm"]),
        [SAXPY, "tuned_gemm"]
    );
    assert_eq!(folder.symbols(&["--without-ptx"]), ["tuned_gemm"]);
    assert_eq!(folder.symbols(&["--list", "--target", "sm_75"]), [SAXPY]);
    assert_fails(&folder.run(&["-k", "absent"]), &["no kernel", "--list"]);
}

#[test]
fn ptx_is_extracted_unchanged() {
    let folder = Folder::with(&library());
    assert_eq!(folder.stdout(&["-k", "saxpy", "--ptx"]), saxpy());
    let paths = folder.stdout(&["--extract", "out"]);
    assert_eq!(paths, "out/input.1.sm_70.ptx\nout/input.3.sm_70.ptx\n");
    let first = folder.0.path().join("out/input.1.sm_70.ptx");
    assert_eq!(fs::read_to_string(first).unwrap(), saxpy());
    assert_fails(&folder.run(&["-k", "gemm", "--ptx"]), &["no PTX"]);
}

#[test]
fn bare_ptx_and_cubins_are_read() {
    assert_eq!(
        Folder::with(format!("// first\n{}", saxpy()).as_bytes()).symbols(&["-l"]),
        [SAXPY]
    );
    assert_eq!(Folder::with(&cubin(&[("k", 8)])).symbols(&["-l"]), ["k"]);
    assert!(
        Folder::with(&object(&[]))
            .stdout(&[])
            .contains("holds no GPU code")
    );
}

#[test]
fn check_names_the_function_and_line() {
    let folder =
        Folder::with(module(".entry good() {}\n.entry _Z3badv() {\nadd a b;\n}").as_bytes());
    assert_eq!(folder.symbols(&["--list"]), ["good", "_Z3badv"]);
    let output = folder.run(&["--check", "--json"]);
    assert_fails(
        &output,
        &["function bad(), PTX line 6: expected `,` or `;`, found `b;`"],
    );
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["parsed_functions"], 1);
    assert_eq!(report["failures"][0]["line"], 6);
}

#[test]
fn a_damaged_entry_does_not_hide_the_others() {
    let mut damaged = entry(PTX, 80, Packing::Lz4, saxpy().as_bytes());
    damaged[56] += 1;
    let intact = entry(PTX, 70, Packing::None, saxpy().as_bytes());
    let output = Folder::with(&fat_binary(&[damaged, intact])).run(&["--list"]);
    assert_fails(&output, &["sm_80", "LZ4 data is damaged", "reinstall"]);
    assert!(String::from_utf8_lossy(&output.stdout).contains("saxpy(int, float, float*)"));
}

#[test]
fn unreadable_files_are_explained() {
    let whole = fat_binary(&[entry(PTX, 70, Packing::None, saxpy().as_bytes())]);
    let folder = Folder::with(&whole[..90]);
    assert_fails(
        &folder.run(&[]),
        &["input", "the fat binary is truncated", "reinstall"],
    );
    assert_fails(
        &folder.command("absent", &[]).output().unwrap(),
        &["absent", "no such file"],
    );
    assert_fails(
        &folder.command(".", &[]).output().unwrap(),
        &["not a regular file"],
    );
    assert_fails(
        &Folder::with(b"").run(&[]),
        &["this kind of file", "executable"],
    );
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let folder = Folder::with(&library());
    for option in ["--list", "--json", "--ptx"] {
        let (_, writer) = std::io::pipe().unwrap();
        let mut command = folder.command("input", &[option]);
        let output = command
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{option}: {output:?}"
        );
    }
}
