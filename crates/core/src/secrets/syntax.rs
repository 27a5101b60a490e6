//! Parses one line of a settings file, and gives each way in which a program may read its value.
//!
//! dotenv for Node, python-dotenv and sh disagree about `#` and `\`, and a secret must be masked
//! under all three. A dotenv crate gives one reading, expands variables, and passes over a line
//! that is commented out.

use crate::secrets::looks;

/// A line of a `.env`, INI, TOML, HCL, YAML or JSON file, as a name and all that follows it.
pub fn assignment(line: &str) -> Option<(&str, &str)> {
    let line = line.trim().trim_start_matches(['#', '-', '{', ' ']);
    let line = line.strip_prefix("export ").unwrap_or(line);
    let (name, value) = match line.split_once('=') {
        Some((name, value)) if !name.contains(": ") && !name.contains("\":") => (name, value),
        _ => line.split_once(':')?,
    };
    // npm puts a registry's address in front of the name.
    let name = name.rsplit(':').next()?.trim().trim_matches(['"', '\'']);
    let is_name = !name.is_empty()
        && name.len() < 80
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "_-.".contains(c));
    let value = value.trim();
    if !is_name || value.starts_with("//") || looks::is_random(name) {
        return None;
    }
    Some((name, value))
}

/// The value as it is written, followed by each other way in which a program may read it.
pub fn readings(value: &str) -> Vec<String> {
    let mut found = Vec::new();
    let written = match value.chars().next() {
        Some(quote @ ('"' | '\'' | '`')) => between_quotes(value, quote),
        _ => {
            let comment = value.find(" #").into_iter().chain(value.find("\t#")).min();
            let bare = value.get(..comment.unwrap_or(value.len())).unwrap_or(value);
            let bare = bare.trim_end().trim_end_matches(',');
            // Node takes any `#` for the start of a comment.
            found.extend(bare.split_once('#').map(|(start, _)| start.to_owned()));
            bare
        }
    };
    let written = default_of_reference(written).unwrap_or(written);
    found.insert(0, written.to_owned());
    if written.contains('\\') {
        found.push(unescaped(written));
    }
    found.dedup();
    found
}

fn between_quotes(value: &str, quote: char) -> &str {
    let inside = value.strip_prefix(quote).unwrap_or(value);
    let mut is_escaped = false;
    for (at, c) in inside.char_indices() {
        if c == quote && !is_escaped {
            return inside.get(..at).unwrap_or(inside);
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    inside.trim_end_matches(quote)
}

/// The `value` of `${NAME:-value}`.
fn default_of_reference(text: &str) -> Option<&str> {
    let inside = text.strip_prefix("${")?.strip_suffix('}')?;
    let after_name = inside.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    after_name.trim_start_matches(':').strip_prefix(['-', '='])
}

fn unescaped(text: &str) -> String {
    let mut plain = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { chars.next() } else { None };
        plain.push(match escaped {
            Some('n') => '\n',
            Some(escaped) => escaped,
            None => c,
        });
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::readings;

    #[test]
    fn each_program_that_reads_a_value_is_allowed_for() {
        for (written, read) in [
            ("abc\t# staging", &["abc"][..]),
            ("abc#staging", &["abc#staging", "abc"]),
            (r#""a\"b" # mine"#, &[r#"a\"b"#, "a\"b"]),
            (r#""a\\b""#, &[r"a\\b", r"a\b"]),
            (r"a\$b", &[r"a\$b", "a$b"]),
            ("${OWN:-abc}", &["abc"]),
            ("\"${OWN-abc}\",", &["abc"]),
        ] {
            assert_eq!(readings(written), read, "{written}");
        }
    }
}
