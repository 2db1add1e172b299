//! Seeded random damage to valid input gives a result or an error, and never a panic.

mod common;

use common::{CUBIN, PTX, Packing, archive, cubin, entry, fat_binary, object};
use fastrand::Rng;
use warpsim_ptx::{Module, container};

const ROUNDS: u64 = 5000;
const SAMPLES: [&str; 2] = [
    include_str!("data/declarations.ptx"),
    include_str!("data/bodies.ptx"),
];

fn damage(rng: &mut Rng, bytes: &mut Vec<u8>, splinters: &[&[u8]]) {
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let end = |length: usize| (start + length).min(bytes.len());
        let splinter = rng.choice(splinters).unwrap().to_vec();
        let (end, replacement) = match rng.u8(..16) {
            0 => (bytes.len(), Vec::new()),
            1 => (end(rng.usize(..20)), Vec::new()),
            2..5 => (start, splinter),
            5..10 => (end(1), vec![rng.u8(..)]),
            _ => (end(splinter.len()), splinter),
        };
        bytes.splice(start..end, replacement);
    }
}

/// Runs `read` on damaged copies of `samples`. Some must pass and some fail, or the damage is too
/// heavy or too light to reach the code under test.
fn survives(samples: &[&[u8]], splinters: &[&[u8]], read: fn(&[u8]) -> bool) {
    assert!(samples.iter().all(|sample| read(sample)));
    let passes = |&seed: &u64| {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = rng.choice(samples).unwrap().to_vec();
        damage(&mut rng, &mut bytes, splinters);
        std::panic::catch_unwind(|| read(&bytes)).unwrap_or_else(|_| panic!("with seed {seed}"))
    };
    let passed = (0..ROUNDS).filter(passes).count() as u64;
    assert!(
        (ROUNDS / 50..ROUNDS - ROUNDS / 50).contains(&passed),
        "{passed} passed"
    );
}

#[test]
fn damaged_ptx() {
    let splinters =
        "{ } ( ) [ ] ; , . : \" /* // \n é - 0x 0f % << / = 99999999999 [0] .entry .func @";
    let splinters = Vec::from_iter(splinters.split(' ').map(str::as_bytes));
    survives(&SAMPLES.map(str::as_bytes), &splinters, |bytes| {
        let text = String::from_utf8_lossy(bytes).into_owned();
        let lines = 1..=text.split('\n').count() as u32;
        let errors = Module::parse(text).map_or_else(
            |error| vec![error],
            |module| {
                let defined = module
                    .functions()
                    .iter()
                    .filter(|function| function.is_defined());
                let errors =
                    defined.flat_map(|f| [module.signature(f).err(), module.body(f).err()]);
                errors
                    .flatten()
                    .chain(module.skipped().iter().cloned())
                    .collect()
            },
        );
        assert!(
            errors.iter().all(|error| lines.contains(&error.line)),
            "{errors:?}"
        );
        errors.is_empty()
    });
}

#[test]
fn damaged_binaries() {
    let fat = fat_binary(&[
        entry(PTX, 70, Packing::Lz4, &SAMPLES[0].as_bytes()[..300]),
        entry(PTX, 80, Packing::Zstd, &SAMPLES[1].as_bytes()[..600]),
        entry(CUBIN, 70, Packing::None, &cubin(&[("kernel", 16)])),
    ]);
    let object = object(&[(".nv_fatbin", &fat), (".rodata", b"data")]);
    let archive = archive(&[("a.o", &object), ("b.txt", b"b")]);
    let splinters: [&[u8]; 6] = [&[0; 8], &[0xff; 8], &[0xff; 2], &[0x7f], b"/9", b"#1/99"];
    survives(&[&fat, &object, &archive], &splinters, |bytes| {
        let Ok(found) = container::find(bytes) else {
            return false;
        };
        let entries = found.iter().flat_map(|found| found.fat_binary.entries());
        let failures = entries.filter(|entry| match (entry.kind, entry.bytes()) {
            (warpsim_ptx::EntryKind::Cubin, Ok(elf)) => warpsim_ptx::cubin::kernels(&elf).is_err(),
            (_, unpacked) => unpacked.is_err(),
        });
        failures.count() == 0
    });
}
