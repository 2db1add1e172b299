//! Finding and unpacking fat binaries, and what is said of damaged ones.

mod common;

use common::{CUBIN, PTX, Packing, archive, cubin, entry, fat_binary, object, put};
use warpsim_ptx::{EntryKind, FatBinary, FatBinaryError, container, cubin::CubinKernel};

const TEXT: &str = ".version 8.0 .target sm_70 // once more, once more, once more, once more";

fn with_ptx(architecture: u32, packing: Packing) -> Vec<u8> {
    fat_binary(&[entry(
        PTX,
        architecture,
        packing,
        format!("{TEXT}\0").as_bytes(),
    )])
}

/// The member and architecture of each fat binary found.
fn found(file: &[u8]) -> Vec<(String, u32)> {
    let describe = |found: container::Found| {
        assert!(FatBinary::parse(&file[found.offset..]).is_ok());
        (
            found.member.unwrap_or_default(),
            found.fat_binary.entries()[0].architecture,
        )
    };
    container::find(file)
        .unwrap()
        .into_iter()
        .map(describe)
        .collect()
}

#[test]
fn every_packing_unpacks() {
    for packing in [Packing::None, Packing::Lz4, Packing::Zstd] {
        let bytes = with_ptx(75, packing);
        assert_eq!(FatBinary::total_size(&bytes[..16]), Ok(bytes.len()));
        let fat_binary = FatBinary::parse(&bytes).unwrap();
        let [entry] = fat_binary.entries() else {
            panic!("{fat_binary:?}")
        };
        assert_eq!(
            (entry.kind, entry.architecture, entry.version),
            (EntryKind::Ptx, 75, (8, 0))
        );
        assert_eq!(entry.text().unwrap(), TEXT, "{packing:?}");
    }
}

#[test]
fn fat_binaries_are_found_in_both_sections_and_in_plain_data() {
    let padded = [
        with_ptx(50, Packing::Lz4),
        vec![0; 24],
        with_ptx(60, Packing::None),
    ]
    .concat();
    let chance = &FatBinary::MAGIC.to_le_bytes()[..];
    let data = [b"text", chance, &with_ptx(80, Packing::Zstd), chance].concat();
    let relocatable = with_ptx(70, Packing::Lz4);
    let mut file = object(&[
        (".nv_fatbin", &padded),
        ("__nv_relfatbin", &relocatable),
        (".rodata", &data),
    ]);
    let expected = [50, 60, 70, 80].map(|architecture| (String::new(), architecture));
    assert_eq!(found(&file), expected);
    // The same with the section table stripped.
    put(&mut file, 40, &[0; 8]);
    assert_eq!(found(&file), expected);
}

#[test]
fn archive_members_may_share_a_name_or_be_archives() {
    let [a, b, c] = [50, 60, 70].map(|n| object(&[(".nv_fatbin", &with_ptx(n, Packing::Lz4))]));
    let inner = archive(&[("c.o", &c)]);
    let file = archive(&[
        ("a.o", &a),
        ("notes", b"odd"),
        ("a.o", &b),
        ("inner.a", &inner),
    ]);
    assert_eq!(
        found(&file),
        [("a.o".into(), 50), ("a.o".into(), 60), ("c.o".into(), 70)]
    );
}

#[test]
fn a_cubin_gives_its_kernels_and_their_registers() {
    let file = cubin(&[("first", 32), ("second", 255)]);
    let kernel = |name: &str, count| CubinKernel {
        name: name.to_owned(),
        registers: Some(count),
    };
    assert_eq!(
        warpsim_ptx::cubin::kernels(&file).unwrap(),
        [kernel("first", 32), kernel("second", 255)]
    );
    assert_eq!(warpsim_ptx::cubin::architecture(&file), Some(70));
    assert_eq!(warpsim_ptx::cubin::architecture(&object(&[])), None);
}

fn read_all(file: &[u8]) -> Result<(), FatBinaryError> {
    for found in container::find(file)? {
        for entry in found.fat_binary.entries() {
            let bytes = entry.bytes()?;
            if entry.kind == EntryKind::Cubin {
                warpsim_ptx::cubin::kernels(&bytes)?;
            }
        }
    }
    Ok(())
}

#[test]
fn damage() {
    let plain = with_ptx(70, Packing::None);
    let patched = |packing, offset, value: &[u8]| {
        let mut bytes = with_ptx(70, packing);
        put(&mut bytes, offset, value);
        bytes
    };
    let cut = object(&[(".nv_fatbin", &plain[..100])]);
    let cases = [
        ("cut in the header", plain[..10].to_vec()),
        ("cut in an entry", plain[..100].to_vec()),
        ("cut in a member", archive(&[("k.o", &cut)])),
        (
            "cut ELF file",
            object(&[(".nv_fatbin", &plain)])[..200].to_vec(),
        ),
        ("junk in the section", object(&[(".nv_fatbin", &[7; 16])])),
        ("future version", patched(Packing::None, 4, &[2])),
        ("huge total", patched(Packing::None, 8, &[0xff; 8])),
        ("empty entry header", patched(Packing::None, 20, &[0])),
        ("huge payload", patched(Packing::None, 24, &[0xff; 8])),
        ("unknown packing", patched(Packing::Lz4, 57, &[0x10])),
        ("over the limit", patched(Packing::Zstd, 76, &[1])),
        ("impossible ratio", patched(Packing::Lz4, 74, &[1])),
        ("wrong size", patched(Packing::Lz4, 72, &[200])),
        (
            "host code as a cubin",
            fat_binary(&[entry(CUBIN, 70, Packing::None, &object(&[]))]),
        ),
        (
            "deep archives",
            (0..5).fold(plain.clone(), |inner, _| archive(&[("a", &inner)])),
        ),
        ("thin archive", b"!<thin>\n".to_vec()),
        ("script", b"#!/bin/sh".to_vec()),
    ];
    let report = cases.map(|(name, file)| {
        let error = read_all(&file).expect_err(name);
        format!("{name}\n  {error}\n  help: {}\n", error.help())
    });
    insta::assert_snapshot!(report.concat());
}
