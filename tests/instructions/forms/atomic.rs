//! Atomics, each thread on a cell of its own: `d` is what it returns, and `x` what it leaves.

use super::each;
use crate::form::{BLOCK, Form};
use crate::inputs::Kind;

const REDUCTIONS: [&str; 5] = [
    "{and,or,xor}.b{32,64}",
    "{inc,dec}.u32",
    "{min,max}.{u,s}{32,64}",
    "add.{u32,s32,u64,f32,f64}",
    "add.noftz.{f16,f16x2,bf16,bf16x2}",
];
const EXCHANGES: [&str; 2] = ["exch.b{32,64}", "cas.b{16,32,64}"];

pub fn forms() -> Vec<Form> {
    let global = "add.u64 cell, out, 8;".to_owned();
    let shared = format!(
        ".shared .align 8 .b64 cells[{BLOCK}]; mov.u64 cell, cells; mad.wide.u32 cell, thread, 8, cell;"
    );
    let places = [
        (".global", global.clone(), None),
        (".shared", shared.clone(), None),
        (
            "",
            global + " cvta.global.u64 cell, cell;",
            Some("on global memory"),
        ),
        (
            "",
            shared + " cvta.shared.u64 cell, cell;",
            Some("on shared memory"),
        ),
    ];
    let mut forms = Vec::new();
    for (space, setup, note) in places {
        let atoms = REDUCTIONS
            .iter()
            .chain(&EXCHANGES)
            .map(|op| format!("atom{space}.{op}"));
        for pattern in atoms.chain(REDUCTIONS.map(|op| format!("red{space}.{op}"))) {
            forms.extend(each(&pattern, |name, ty| {
                let bits = Kind::of(ty).register_bits();
                let (count, operation) = match name {
                    _ if name.starts_with("red") => (2, format!("# [cell], b; mov.b{bits} d, 0;")),
                    _ if name.contains(".cas") => (3, "# d, [cell], b, c;".into()),
                    _ => (2, "# d, [cell], b;".into()),
                };
                let form = Form::uniform(name, ty, count).with_second(ty).code(&format!(
                    ".reg .b64 cell; {setup} st{space}.b{bits} [cell], a; {operation} ld.volatile{space}.b{bits} x, [cell];"
                ));
                note.into_iter().fold(form, Form::note)
            }));
        }
    }
    forms
}
