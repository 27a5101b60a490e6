//! Splits code in awk or a scripting language into names, strings and marks. Nothing is parsed.

use crate::text::listed;

#[derive(Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Name(&'a str),
    Text(String),
    Mark(char),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// Only `"` opens a string, and `/` may open a regular expression.
    Awk,
    /// Python, JavaScript, Perl, Ruby and the like.
    General,
}

/// Splits code of any C-like or scripting language well enough to tell strings from the rest.
pub fn tokens(mut code: &str, syntax: Syntax) -> Vec<Token<'_>> {
    let is_awk = syntax == Syntax::Awk;
    let mut tokens = Vec::new();
    while let Some(first) = code.chars().next() {
        let name_end = code
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(code.len());
        let (word, after_word) = code.split_at_checked(name_end).unwrap_or((code, ""));
        let rest = code.get(first.len_utf8()..).unwrap_or_default();
        let expects_value = !matches!(
            tokens.last(),
            Some(Token::Name(_) | Token::Text(_) | Token::Mark(')' | ']' | '+' | '-'))
        );
        code = if !word.is_empty() {
            // Python's string prefixes are not names.
            if is_awk || !(listed("r f b rb", word) && after_word.starts_with(['"', '\''])) {
                tokens.push(Token::Name(word));
            }
            after_word
        } else if first == '"' || (!is_awk && "'`".contains(first)) {
            let closing = ["\"\"\"", "'''"]
                .into_iter()
                .find(|triple| !is_awk && code.starts_with(triple));
            let closing = closing.or(code.get(..1)).unwrap_or_default();
            let (text, after) = until(code.get(closing.len()..).unwrap_or_default(), closing);
            tokens.push(Token::Text(text));
            after
        } else if first == '/' && is_awk && expects_value {
            tokens.push(Token::Name(""));
            until(rest, "/").1
        } else if first == '#' || (!is_awk && code.starts_with("//")) {
            code.trim_start_matches(|c| c != '\n')
        } else {
            tokens.extend((first == '\n' || !first.is_whitespace()).then_some(Token::Mark(first)));
            rest
        };
    }
    tokens
}

/// The text up to `closing` with its escapes undone, and the code after that.
fn until<'a>(mut code: &'a str, closing: &str) -> (String, &'a str) {
    let mut text = String::new();
    loop {
        if let Some(after) = code.strip_prefix(closing) {
            return (text, after);
        }
        let mut chars = code.chars();
        match chars.next() {
            None => return (text, ""),
            Some('\\') => text.extend(chars.next().map(|c| if c == 'n' { '\n' } else { c })),
            Some(c) => text.push(c),
        }
        code = chars.as_str();
    }
}
