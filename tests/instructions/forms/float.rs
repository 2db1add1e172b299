//! Floating-point arithmetic that PTX defines exactly.

use super::{each, uniform};
use crate::form::Form;
use crate::inputs::Kind;

pub fn forms() -> Vec<Form> {
    let mut forms = uniform(&[
        ("{add,sub,mul}{,.rn,.rz,.rm,.rp}{,.ftz}{,.sat}.f32", 2),
        ("{fma,mad}.{rn,rz,rm,rp}{,.ftz}{,.sat}.f32", 3),
        ("div.{rn,rz,rm,rp}{,.ftz}.f32", 2),
        ("{rcp,sqrt}.{rn,rz,rm,rp}{,.ftz}.f32", 1),
        ("{abs,neg}{,.ftz}.{f32,f16,f16x2}", 1),
        ("{min,max}{,.ftz}{,.NaN}.{f32,f16,f16x2}", 2),
        ("copysign.{f32,f64}", 2),
        ("{add,sub,mul}{,.rn,.rz,.rm,.rp}.f64", 2),
        ("{fma,mad}.{rn,rz,rm,rp}.f64", 3),
        ("div.{rn,rz,rm,rp}.f64", 2),
        ("{rcp,sqrt}.{rn,rz,rm,rp}.f64", 1),
        ("rcp.{rn,rz,rm,rp}.ftz.f64", 1),
        ("{abs,neg}.{f64,bf16,bf16x2}", 1),
        ("{min,max}.f64", 2),
        ("{add,sub,mul}{,.rn}{,.ftz}{,.sat}.{f16,f16x2}", 2),
        ("fma.rn{,.ftz}{,.sat,.relu}.{f16,f16x2}", 3),
        ("{add,sub,mul}{,.rn}.{bf16,bf16x2}", 2),
        ("fma.rn{,.relu}.{bf16,bf16x2}", 3),
        ("{min,max}{,.NaN}.{bf16,bf16x2}", 2),
    ]);
    forms.extend(each(
        "testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64}",
        |name, ty| Form::new(name, "pred", &[Kind::of(ty)]),
    ));
    forms
}
