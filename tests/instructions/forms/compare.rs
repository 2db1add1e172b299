//! Comparison and selection.

use super::{each, expand, result_type};
use crate::form::Form;
use crate::inputs::Kind::{self, Predicate};

const ON_BITS: &str = "{eq,ne}";
const ON_SIGNED: &str = "{eq,ne,lt,le,gt,ge}";
const ON_UNSIGNED: &str = "{eq,ne,lt,le,gt,ge,lo,ls,hi,hs}";
const ON_FLOATS: &str = "{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}";
const COMBINATIONS: [&str; 4] = ["", ".and", ".or", ".xor"];

pub fn forms() -> Vec<Form> {
    [predicates(), values(), selections()]
        .into_iter()
        .flatten()
        .collect()
}

/// The sources of a comparison, and how they are written.
fn sources(ty: &str, combination: &str) -> (Vec<Kind>, &'static str) {
    let kind = Kind::of(ty);
    match combination {
        "" => (vec![kind; 2], "a, b"),
        ".or" => (vec![kind, kind, Predicate], "a, b, !c"),
        _ => (vec![kind, kind, Predicate], "a, b, c"),
    }
}

fn predicates() -> Vec<Form> {
    let mut forms = Vec::new();
    for (relations, types) in [
        (ON_BITS, ".b{16,32,64}"),
        (ON_SIGNED, ".s{16,32,64}"),
        (ON_UNSIGNED, ".u{16,32,64}"),
        (ON_FLOATS, "{,.ftz}.{f16,f16x2,f32}"),
        (ON_FLOATS, ".{bf16,bf16x2,f64}"),
    ] {
        for combination in COMBINATIONS {
            forms.extend(each(
                &format!("setp.{relations}{combination}{types}"),
                |name, ty| {
                    let (kinds, sources) = sources(ty, combination);
                    let single =
                        ty.ends_with("f16") || combination.is_empty() && !ty.ends_with("x2");
                    let results = if single { "p" } else { "p|q" };
                    Form::new(name, "pred", &kinds).code(&format!("# {results}, {sources};"))
                },
            ));
        }
    }
    forms
}

/// `set` compares as `setp` does, so the combinations take turns instead of multiplying the forms.
fn values() -> Vec<Form> {
    let (mut forms, mut turns) = (Vec::new(), COMBINATIONS.into_iter().cycle());
    for (relations, types) in [
        (ON_BITS, ".{u32,s32,f32,f16,bf16}.b{16,32,64}"),
        (ON_SIGNED, ".{u32,s32,f32,f16,bf16}.{u,s}{16,32,64}"),
        (ON_FLOATS, "{,.ftz}.{u32,s32,f32,f16}.f32"),
        (ON_FLOATS, ".{u32,s32,f32,f16}.f64"),
        (ON_FLOATS, ".bf16.{f16,f32,f64}"),
        (ON_FLOATS, "{,.ftz}.{u16,s16,u32,s32,f16}.f16"),
        (ON_FLOATS, ".{u16,s16,u32,s32,bf16}.bf16"),
        (ON_FLOATS, "{,.ftz}.{u32,s32,f16x2}.f16x2"),
        (ON_FLOATS, ".{u32,s32,bf16x2}.bf16x2"),
    ] {
        for (relation, combination) in expand(relations).iter().zip(&mut turns) {
            forms.extend(each(
                &format!("set.{relation}{combination}{types}"),
                |name, ty| {
                    let (kinds, sources) = sources(ty, combination);
                    Form::new(name, result_type(name), &kinds).code(&format!("# d, {sources};"))
                },
            ));
        }
    }
    forms
}

fn selections() -> Vec<Form> {
    const TYPES: &str = "{b16,b32,b64,u16,u32,u64,s16,s32,s64,f32,f64}";
    let mut forms = each(&format!("selp.{TYPES}"), |name, ty| {
        Form::new(name, ty, &[ty, ty, "pred"].map(Kind::of))
    });
    for pattern in [
        format!("slct.{TYPES}.s32"),
        format!("slct{{,.ftz}}.{TYPES}.f32"),
    ] {
        forms.extend(each(&pattern, |name, condition| {
            let ty = result_type(name);
            Form::new(name, ty, &[ty, ty, condition].map(Kind::of))
        }));
    }
    forms
}
