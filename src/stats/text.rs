//! Numbers and kernel names, written for people.

/// `21,544`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 launch`, `2 launches`.
pub fn launches(count: u64) -> String {
    format!(
        "{} {}",
        grouped(count),
        if count == 1 { "launch" } else { "launches" }
    )
}

/// `4.5 MiB`, rounded.
pub fn size(bytes: u64) -> String {
    match bytes.checked_ilog2().unwrap_or(0).min(40) / 10 {
        0 => format!("{bytes} B"),
        power => {
            let unit = ["KiB", "MiB", "GiB", "TiB"][power as usize - 1];
            format!("{:.1} {unit}", bytes as f64 / (1u64 << (10 * power)) as f64)
        }
    }
}

/// `18.0 µs`, `2.5 s`, `1 h 05 min`.
pub fn duration(seconds: f64) -> String {
    let whole = seconds as u64;
    match seconds {
        ..1e-3 => format!("{:.1} µs", seconds * 1e6),
        ..1.0 => format!("{:.1} ms", seconds * 1e3),
        ..60.0 => format!("{seconds:.1} s"),
        ..3600.0 => format!("{} min {:02} s", whole / 60, whole % 60),
        _ => format!("{} h {:02} min", whole / 3600, whole / 60 % 60),
    }
}

/// Cuts a text to `width` characters.
pub fn clipped(text: &str, width: usize) -> String {
    if text.chars().count() <= width {
        return text.to_owned();
    }
    text.chars()
        .take(width.saturating_sub(1))
        .chain(['…'])
        .collect()
}

/// Fits a demangled name into `width` characters. The return type and the parameters always go;
/// then the namespaces, and then the end.
pub fn short_name(name: &str, width: usize) -> String {
    clipped(&trimmed(name, width), width)
}

/// Like [`short_name`], but names that would come out alike keep the part in which they differ:
/// libraries launch many instances of one template.
pub fn short_names(names: &[&str], width: usize) -> Vec<String> {
    let names: Vec<_> = names.iter().map(|name| trimmed(name, width)).collect();
    let shorten = |name: &String| {
        let short = clipped(name, width);
        let twins = names
            .iter()
            .filter(|&other| other != name && clipped(other, width) == short);
        let shared = |other: &String| {
            name.chars()
                .zip(other.chars())
                .take_while(|(a, b)| a == b)
                .count()
        };
        let Some(shared) = twins.map(shared).max() else {
            return short;
        };
        let shared: String = name.chars().take(shared).collect();
        // From the start of the word that differs, unless the difference would then be cut off.
        let word = shared.trim_end_matches(char::is_alphanumeric).len();
        let rest = &name[if shared.len() - word < width / 4 {
            word
        } else {
            shared.len()
        }..];
        clipped(&(clipped(name, width * 3 / 5) + rest), width)
    };
    names.iter().map(shorten).collect()
}

fn trimmed(name: &str, width: usize) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let name = without_parameters(name.strip_prefix("void ").unwrap_or(&name));
    if name.chars().count() <= width {
        return name.to_owned();
    }
    let in_identifier = |c: char| c.is_alphanumeric() || c == '_';
    let (scopes, last) = name.rsplit_once("::").unwrap_or(("", name));
    let kept = scopes
        .split("::")
        .map(|part| part.trim_end_matches(in_identifier));
    kept.chain([last]).collect()
}

fn without_parameters(name: &str) -> &str {
    let mut depth = 0;
    for (index, character) in name.char_indices().rev() {
        depth += i32::from(character == ')') - i32::from(character == '(');
        if depth == 0 {
            return if character == '(' && index > 0 {
                &name[..index]
            } else {
                name
            };
        }
    }
    name
}

/// A kernel's name as its source spells it.
pub fn demangle(symbol: &str) -> String {
    // Without the prefix, a kernel called `f` would be read as the type `float`.
    let parsed = symbol
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(symbol).ok());
    parsed
        .flatten()
        .and_then(|name| name.demangle().ok())
        .unwrap_or_else(|| symbol.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_least_telling_parts_first() {
        let name = "void cudnn::detail::pool<float, cudnn::max<(int)2> >(float*, void (*)(int))";
        assert_eq!(
            short_name(name, 60),
            "cudnn::detail::pool<float, cudnn::max<(int)2> >"
        );
        assert_eq!(short_name(name, 30), "pool<float, max<(int)2> >");
        assert_eq!(short_name(name, 12), "pool<float,…");
        assert_eq!(short_name("(anonymous namespace)::scan(int*)", 30), "scan");
        assert_eq!(short_name("volta_sgemm_128x64_nn", 12), "volta_sgemm…");
    }

    #[test]
    fn numbers_take_a_fitting_unit() {
        assert_eq!([grouped(999), grouped(1_002_030)], ["999", "1,002,030"]);
        assert_eq!(
            [size(0), size(1023), size(4608 << 10)],
            ["0 B", "1023 B", "4.5 MiB"]
        );
        assert_eq!(
            [duration(18e-6), duration(3900.0)],
            ["18.0 µs", "1 h 05 min"]
        );
    }
}
