//! How version 1 stripped layout from source text.
//!
//! It mistakes some changes of meaning for layout. That must never be corrected, because stored
//! digests were made with it.

use checkrein_shell::text::listed;

use crate::fingerprint::document;
use crate::text;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Script,
    /// Braces, and semicolons that matter.
    Compiled,
    Python,
    Style,
    Yaml,
}

/// `None` for a kind of file whose layout is not understood.
pub fn unformatted(extension: &str, text: &str) -> Option<String> {
    let language = match extension {
        "md" | "markdown" => return Some(document::meaning(text)),
        "py" | "pyi" => Language::Python,
        "yml" | "yaml" => Language::Yaml,
        _ if listed("js jsx mjs cjs ts tsx mts cts json jsonc", extension) => Language::Script,
        _ if listed("rs go java c h cc cpp hpp cs", extension) => Language::Compiled,
        _ if listed("css scss less", extension) => Language::Style,
        _ => return None,
    };
    let text = text::without_bom(text).replace("\r\n", "\n");
    if language == Language::Yaml {
        return serde_saphyr::from_str::<serde_json::Value>(&text)
            .ok()
            .map(|value| value.to_string());
    }
    Some(without_optional(&tokens(&text, language), language).join(" "))
}

/// The length of what `tokens` starts with, up to the bracket that closes its first.
fn through_closing(tokens: &[&str], open: &str, close: &str) -> usize {
    let mut depth = 0usize;
    let closes = |token: &&str| {
        depth = (depth + usize::from(*token == open)).saturating_sub(usize::from(*token == close));
        *token == close && depth == 0
    };
    tokens
        .iter()
        .position(closes)
        .map_or(tokens.len(), |end| end + 1)
}

/// The length of the comments and attributes that `tokens` starts with, and whether they confine an
/// item to tests.
fn preamble(tokens: &[&str]) -> (usize, bool) {
    let mut length = 0;
    let mut is_for_tests = false;
    loop {
        match tokens.get(length..).unwrap_or_default() {
            [comment, ..] if comment.starts_with('\u{1}') && !comment.starts_with("\u{1}//!") => {
                length += 1
            }
            rest @ ["#", "[", ..] => {
                let attribute = rest
                    .get(..through_closing(rest, "[", "]"))
                    .unwrap_or_default();
                is_for_tests |= match attribute {
                    [_, _, "cfg", "(", "test", ")", _] => true,
                    [_, _, "cfg", "(", "all", "(", all @ ..] => {
                        all.first() == Some(&"test") || all.ends_with(&[",", "test", ")", ")", "]"])
                    }
                    _ => false,
                };
                length += attribute.len();
            }
            _ => return (length, is_for_tests),
        }
    }
}

/// A Rust file as two texts: all but its `#[cfg(test)]` modules, and those, with the attributes
/// above them.
pub fn rust_parts(text: &str) -> [String; 2] {
    let tokens = tokens(
        &text::without_bom(text).replace("\r\n", "\n"),
        Language::Compiled,
    );
    let tokens = without_optional(&tokens, Language::Compiled);
    let mut code = Vec::new();
    let mut tests = Vec::new();
    let mut rest = tokens.as_slice();
    let mut depth = 0usize;
    while !rest.is_empty() {
        let (above, is_for_tests) = preamble(rest);
        let item = rest.get(above..).unwrap_or_default();
        let module = item
            .iter()
            .take(8)
            .position(|token| listed("{ ;", token))
            .filter(|open| is_for_tests && item.get(open.wrapping_sub(2)) == Some(&"mod"));
        let length = match module {
            Some(end) if item.get(end) == Some(&";") => above + end + 1,
            Some(_) => above + through_closing(item, "{", "}"),
            None => above.max(1),
        };
        let (taken, left) = rest.split_at_checked(length).unwrap_or((rest, &[]));
        // A comment between the code and the tests may belong to either, so it is left out of both.
        let uncommented = taken
            .iter()
            .copied()
            .skip_while(|token| token.starts_with('\u{1}'));
        if module.is_some() {
            // The nesting is recorded, since moving the tests into another module could switch them
            // off.
            tests.extend((depth > 0).then_some("{").into_iter().chain(uncommented));
        } else if left.is_empty() {
            code.extend(uncommented);
        } else {
            depth =
                (depth + usize::from(taken == ["{"])).saturating_sub(usize::from(taken == ["}"]));
            code.extend(taken.iter().copied());
        }
        rest = left;
    }
    [code.join(" "), tests.join(" ")]
}

const OPERATORS: [&str; 24] = [
    "===", "!==", "...", "**=", "&&=", "||=", "??=", "=>", "->", "==", "!=", "<=", ">=", "&&",
    "||", "??", "?.", "++", "--", "+=", "-=", "*=", "/=", "**",
];

/// The length of the string that `rest` starts with, if it closes where it should.
fn string_length(rest: &str, language: Language) -> Option<usize> {
    let quotes: &[&str] = if language == Language::Python {
        &["\"\"\"", "'''", "\"", "'", "`"]
    } else {
        &["\"", "'", "`"]
    };
    let quote = quotes
        .iter()
        .copied()
        .find(|quote| rest.starts_with(quote))?;
    let spans_lines =
        quote.len() == 3 || quote == "`" || (quote == "\"" && language == Language::Compiled);
    let mut chars = rest.char_indices().skip(quote.len());
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '\n' if !spans_lines => return None,
            // A `'` that does not close this soon starts a Rust lifetime, and not a character.
            _ if quote == "'" && language == Language::Compiled && at > 5 => return None,
            _ if rest.get(at..)?.starts_with(quote) => return Some(at + quote.len()),
            _ => {}
        }
    }
    None
}

/// Rust's `r#"…"#`.
fn raw_string_length(rest: &str) -> Option<usize> {
    let marked = rest.strip_prefix('r').or_else(|| rest.strip_prefix("br"))?;
    let body = marked.trim_start_matches('#').strip_prefix('"')?;
    let end = format!("\"{}", "#".repeat(marked.len() - body.len() - 1));
    Some(
        body.find(&end)
            .map_or(rest.len(), |at| rest.len() - body.len() + at + end.len()),
    )
}

fn tokens(text: &str, language: Language) -> Vec<String> {
    let is_word = |c: char| {
        c.is_alphanumeric()
            || "_$".contains(c)
            || (language == Language::Style && "-.#%".contains(c))
    };
    let (mut tokens, mut rest): (Vec<String>, _) = (Vec::new(), text);
    let mut depth = 0usize;
    let mut indents = vec![0];
    while let Some(c) = rest.chars().next() {
        let until = |end: &dyn Fn(char) -> bool| rest.find(end).unwrap_or(rest.len());
        let last = tokens.last().map_or("", String::as_str);
        let starts_pattern = c == '/'
            && language == Language::Script
            && listed("( , = : [ ! && || ? => return", last);
        let (length, token) = if c.is_whitespace() {
            let length = until(&|c| !c.is_whitespace());
            let line = if length < rest.len() && !tokens.is_empty() {
                rest.get(..length).and_then(|space| space.rsplit_once('\n'))
            } else {
                None
            };
            let token = match line {
                Some((_, indent)) if language == Language::Python && depth == 0 => {
                    indents.retain(|outer| *outer < indent.len());
                    indents.push(indent.len());
                    format!("\n{}", indents.len())
                }
                Some(_) if last == "return" && language == Language::Script => "\n".into(),
                _ => String::new(),
            };
            (length, token)
        } else if rest.starts_with(if language == Language::Python {
            "#"
        } else {
            "//"
        }) {
            let length = until(&|c| c == '\n');
            (
                length,
                format!(
                    "\u{1}{}\n",
                    rest.get(..length).unwrap_or_default().replace(' ', "")
                ),
            )
        } else if let Some(length) = raw_string_length(rest)
            && language == Language::Compiled
        {
            (length, rest.get(..length).unwrap_or_default().to_owned())
        } else if language == Language::Compiled && rest.starts_with("/*") {
            let length = rest.find("*/").map_or(rest.len(), |end| end + 2);
            (
                length,
                format!(
                    "\u{1}{}",
                    text::one_line(rest.get(..length).unwrap_or_default())
                ),
            )
        } else if let Some(length) = string_length(rest, language) {
            let body = rest.get(1..length - 1).unwrap_or_default();
            let mark = if c == '`' || language == Language::Compiled {
                c
            } else {
                '"'
            };
            (
                length,
                format!(
                    "{mark}{}{mark}",
                    body.replace("\\'", "'").replace("\\\"", "\"")
                ),
            )
        } else {
            let pattern = || {
                if !starts_pattern || rest.starts_with("/*") {
                    return None;
                }
                Some(rest.get(1..until(&|c| c == '\n').min(500))?.find('/')? + 2)
            };
            let operator = || {
                OPERATORS
                    .iter()
                    .find(|operator| rest.starts_with(**operator))
                    .map(|operator| operator.len())
            };
            let length = if is_word(c) {
                until(&|c| !is_word(c))
            } else {
                starts_pattern
                    .then(pattern)
                    .flatten()
                    .or_else(operator)
                    .unwrap_or(c.len_utf8())
            };
            depth = (depth + usize::from("([{".contains(c)))
                .saturating_sub(usize::from(")]}".contains(c)));
            (length, rest.get(..length).unwrap_or_default().to_owned())
        };
        tokens.extend(Some(token).filter(|token| !token.is_empty()));
        rest = rest.get(length..).unwrap_or_default();
    }
    tokens
}

/// How tightly an operator binds. Zero is for what merely stands beside an expression.
fn binding(token: &str) -> Option<usize> {
    let levels = [
        "( ) [ ] { } , ; = += -= => return throw yield",
        "? :",
        "?? || or",
        "&& and",
        "== != === !== < > <= >= in",
        "+ -",
        "* / %",
    ];
    levels
        .iter()
        .position(|level| listed(level, token))
        .or(token.starts_with(['\n', '\u{1}']).then_some(0))
}

/// An open bracket.
struct Group {
    at: usize,
    loosest: usize,
    commas: usize,
}

fn without_optional(tokens: &[String], language: Language) -> Vec<&str> {
    let token = |index: usize| tokens.get(index).map_or(";", String::as_str);
    let next = |index: usize| {
        (index + 1..index + 9)
            .map(token)
            .find(|token| !token.starts_with('\u{1}'))
            .unwrap_or(";")
    };
    let is_call = |open: usize| {
        binding(token(open.wrapping_sub(1))).is_none()
            || listed(") ] >", token(open.wrapping_sub(1)))
    };
    let (mut kept, mut groups): (Vec<&str>, Vec<Group>) =
        (tokens.iter().map(String::as_str).collect(), Vec::new());
    let mut ends_condition = usize::MAX;
    for (index, own) in tokens.iter().map(String::as_str).enumerate() {
        let mut optional = Vec::new();
        match (own, groups.last_mut()) {
            ("(" | "[" | "{", _) => groups.push(Group {
                at: index,
                loosest: usize::MAX,
                commas: 0,
            }),
            (")" | "]" | "}", Some(group)) => {
                let before = token(group.at.wrapping_sub(1));
                let after = next(index);
                // A line that follows with no semicolon starts with a word.
                let right = binding(after).or((after.starts_with(char::is_alphabetic)
                    && !listed("as satisfies instanceof if is not", after))
                .then_some(0));
                let is_loose = binding(before).zip(right).is_some_and(|(left, right)| {
                    (left == 0 || left < group.loosest) && (right == 0 || right < group.loosest)
                });
                let is_plain = group.commas == 0
                    && index > group.at + 1
                    && token(group.at + 1) != "{"
                    && !listed("( [ ?.", after);
                let is_parameter = index == group.at + 2 && after == "=>";
                if own == ")" && (is_parameter || (is_loose && is_plain && !is_call(group.at))) {
                    optional = vec![group.at, index];
                }
                ends_condition = if listed("if while for", before) {
                    index
                } else {
                    ends_condition
                };
                groups.pop();
            }
            (",", Some(group)) => {
                // `(a,)` is a tuple, and `[a,,]` has a hole.
                let matters = (group.commas == 0 && token(group.at) == "(" && !is_call(group.at))
                    || token(index.wrapping_sub(1)) == ",";
                if listed(") ] }", next(index)) && !matters {
                    optional.push(index)
                } else {
                    group.commas += 1
                }
            }
            (";", group) => {
                let in_head = group.is_some_and(|group| token(group.at) == "(")
                    || ends_condition == index.wrapping_sub(1);
                let is_optional = (language == Language::Script && !in_head)
                    || (language == Language::Style && next(index) == "}");
                optional.extend(is_optional.then_some(index));
            }
            (_, Some(group)) => {
                group.loosest = group.loosest.min(binding(own).unwrap_or(
                    if listed("| & ^ as await new typeof not if", own) {
                        0
                    } else {
                        usize::MAX
                    },
                ))
            }
            _ => {}
        }
        if let Some(slot) = kept.get_mut(index)
            && language == Language::Script
            && next(index) == ":"
            && listed("{ ,", token(index.wrapping_sub(1)))
        {
            *slot = own.trim_matches('"');
        }
        for index in optional {
            if let Some(slot) = kept.get_mut(index) {
                *slot = "";
            }
        }
    }
    kept.retain(|token| !token.is_empty());
    kept
}
