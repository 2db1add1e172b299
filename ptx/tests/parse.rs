//! What PTX parses to, and what is said when it does not.

use std::fmt::Write;

use warpsim_ptx::ast::{Initializer, Literal, Statement, Variable};
use warpsim_ptx::{Module, ParseError};

const HEADER: &str = ".version 4.0\n.target sm_30\n.address_size 64\n";

fn module(rest: &str) -> Result<Module, ParseError> {
    Module::parse(format!("{HEADER}{rest}"))
}

fn variable(v: &Variable) -> String {
    let mut text = format!(
        "{}: {:?} {:?} {} {}",
        v.line,
        v.linkage,
        v.space,
        v.ty.name(),
        v.name
    );
    text.extend(v.range.map(|count| format!("<{count}>")));
    text.extend(v.dimensions.iter().map(|extent| format!("[{extent}]")));
    write!(text, " size {} align {}", v.size(), v.alignment()).unwrap();
    text.extend(v.managed.then_some(" managed"));
    text.extend((!v.initializer.is_empty()).then(|| format!(" = {:?}", v.initializer)));
    text
}

fn statements(out: &mut String, body: &[Statement], indent: &str) {
    for statement in body {
        let line = match statement {
            Statement::Scope(inner) => {
                statements(out, inner, &format!("{indent}| "));
                continue;
            }
            Statement::Variable(declared) => variable(declared),
            Statement::Instruction(i) => {
                let guard = i
                    .guard
                    .as_ref()
                    .map(|guard| format!("@{guard:?} "))
                    .unwrap_or_default();
                format!("{}: {guard}{} {:?}", i.line, i.name, i.operands)
            }
            Statement::CallPrototype(name, signature) => {
                let all = signature.returns.iter().chain(&signature.parameters);
                format!("{name}: {:?}", Vec::from_iter(all.map(variable)))
            }
            other => format!("{other:?}"),
        };
        writeln!(out, "{indent}{line}").unwrap();
    }
}

/// The whole tree, a statement to a line.
fn outline(text: &str) -> String {
    let module = Module::parse(text.to_owned()).unwrap();
    assert_eq!(module.skipped(), []);
    let target = (module.target(), module.target_variant());
    let mut out = format!(
        "ISA {:?} target {target:?} {} bits\n",
        module.version(),
        module.address_size()
    );
    out.extend(
        (1..=2)
            .filter_map(|index| module.source_file(index))
            .map(|path| format!("file {path}\n")),
    );
    out.extend(module.variables().iter().map(|each| variable(each) + "\n"));
    for function in module.functions() {
        let kind = if function.is_kernel {
            "kernel"
        } else {
            "function"
        };
        writeln!(
            out,
            "\n{}: {:?} {kind} {}",
            function.line, function.linkage, function.name
        )
        .unwrap();
        let signature = module.signature(function).unwrap();
        out.extend(
            signature
                .returns
                .iter()
                .map(|each| format!("  returns {}\n", variable(each))),
        );
        out.extend(
            signature
                .parameters
                .iter()
                .map(|each| format!("  takes {}\n", variable(each))),
        );
        if signature.tuning != Default::default() {
            writeln!(out, "  {:?}", signature.tuning).unwrap();
        }
        if function.is_defined() {
            statements(&mut out, &module.body(function).unwrap(), "  ");
        }
    }
    out
}

#[test]
fn declarations() {
    insta::assert_snapshot!(outline(include_str!("data/declarations.ptx")));
}

#[test]
fn bodies() {
    insta::assert_snapshot!(outline(include_str!("data/bodies.ptx")));
}

#[test]
fn windows_line_ends_and_a_terminator_change_nothing() {
    let text = include_str!("data/bodies.ptx");
    assert_eq!(outline(&(text.replace('\n', "\r\n") + "\0")), outline(text));
}

#[test]
fn constant_expressions_fold_as_in_ptxas() {
    let integers = [
        ("1 + 2 * 3", 7),
        ("10 - 4 - 3", 3),
        ("010 + 0x10 + 0b10", 26),
        ("0xe+1", 15),
        ("-7 / 2", -3),
        ("-8 / 2U", i64::MAX - 3),
        ("-1 % 10", 5),
        ("(-2 % -1) >> 60", 15),
        ("(1 ? -8 : 0U) >> 60", -1),
        ("-8 >> 1", -4),
        ("(.u64)-8 >> 60", 15),
        ("~0 >> 63", 1),
        ("-1 < 0", 1),
        ("-1 < 0U", 0),
        ("1 | 6 & 3 ^ 8", 11),
        ("!5 || 2 && 1.5 > 1", 1),
        ("0 ? 1 : 2 ? 3 : 4", 3),
        ("18446744073709551615", -1),
        ("WARP_SZ * 2", 64),
    ];
    let doubles = [
        ("1.5 * 2", 3.0),
        (".25", 0.25),
        ("1e-1", 0.1),
        ("-0d4000000000000000", -2.0_f64),
    ];
    let integers = integers.map(|(text, value)| (text, Literal::Integer(value)));
    let doubles = doubles.map(|(text, value)| (text, Literal::F64(value.to_bits())));
    for (text, expected) in integers.into_iter().chain(doubles) {
        let module = module(&format!(".global .b64 x = {text};")).unwrap();
        assert_eq!(module.skipped(), [], "{text}");
        assert_eq!(
            module.variables()[0].initializer,
            [Initializer::Literal(expected)],
            "{text}"
        );
    }
}

fn first_error(module: Result<Module, ParseError>) -> Result<(), ParseError> {
    let module = module?;
    module.skipped().iter().cloned().try_for_each(Err)?;
    module
        .functions()
        .iter()
        .try_for_each(|f| module.signature(f).and(module.body(f)).map(drop))
}

#[test]
fn errors() {
    let headers = [
        "",
        "int main() {}",
        ".version 8",
        ".version 8.0\n.target gfx90a",
    ];
    let modules = [
        ".entry k() {\n  add.s32 %r1, %r2 %r3;\n}",
        ".entry k() {\n  add.s32 %r1, , %r3;\n}",
        ".entry k() {\n\n  ld.u32 %r1, [%rd1+4;\n}",
        ".entry k() {\n  mov.f32 %f1, 0f3F80;\n}",
        ".entry k() {\n  mov.u32 %r1, 1/0;\n}",
        ".entry k() {\n  mov.u32 %r1, unknown[1];\n}",
        ".entry k() {\n  .reg .f31 x;\n}",
        ".entry k() {\n  ret\n}",
        ".entry k() {\n  ret;\n",
        ".entry k(\n  .param .u32 a\n  .param .u32 b) {}",
        ".entry k() .fast {}",
        ".entry k() {}\n.entry k() {}",
        ".extern .func f();",
        ".alias a, b;",
        ".global .align 3 .u32 x;",
        ".global .u32 x[1] = {1, 2};",
        ".global .u32 x[2] = {1,",
        ".global .u8 x[2][99999999] = {{1}, {2}};",
        ".global .u64 x[1 << 40][1 << 40];",
    ];
    let headers = headers.map(|text| (text, Module::parse(text.to_owned())));
    let all = headers
        .into_iter()
        .chain(modules.map(|text| (text, module(text))));
    let report =
        all.map(|(text, module)| format!("{text:?}\n  {}\n", first_error(module).unwrap_err()));
    insta::assert_snapshot!(String::from_iter(report));
}

#[test]
fn an_unknown_construct_fails_only_what_holds_it() {
    let module = module(
        ".novelty 3\n\
         .entry good() { ret; }\n\
         .global .f8 odd[2] = {1, 2};\n\
         .global .u32 plain;\n\
         .entry bad() { add.s32 a, #; }\n\
         .future .entry strange(.param .u32 a)\n{ ret; }\n\
         .entry last() { ret; }",
    )
    .unwrap();
    assert_eq!(
        Vec::from_iter(module.skipped().iter().map(|error| error.line)),
        [4, 6, 9]
    );
    assert!(module.variable("plain").is_some() && module.variable("odd").is_none());
    let outcomes = module
        .functions()
        .iter()
        .map(|f| (f.name.as_str(), module.body(f).is_ok()));
    assert_eq!(
        Vec::from_iter(outcomes),
        [("good", true), ("bad", false), ("last", true)]
    );
}

#[test]
fn deep_nesting_is_an_error_and_not_a_stack_overflow() {
    let nested =
        |open: &str, close: &str| format!("{}1{}", open.repeat(50_000), close.repeat(50_000));
    let operands = [
        nested("(", ")"),
        nested("{", "}"),
        nested("-", ""),
        nested("1?1:", ""),
        nested("[a,", "]"),
    ];
    let bodies = operands.map(|operand| format!("mov.b32 a, {operand};"));
    for body in bodies.into_iter().chain([nested("{", "}")]) {
        let error = first_error(module(&format!(".entry k() {{ {body} }}"))).unwrap_err();
        assert!(error.message.contains("64 levels"), "{error}");
    }
}
