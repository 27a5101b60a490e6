//! Separates a Rust file's test modules from its code, so that each can have a fingerprint of its
//! own.
//!
//! It works on Rust's tokens, so a brace in a string or a comment cannot mislead it.

use std::ops::Range;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// Test modules that are nested deeper than this count as code.
const MAX_DEPTH: usize = 8;

/// Splits the file's exact text in two: the code, and its `#[cfg(test)]` modules with the
/// attributes and comments above them. `None` if the text is not valid Rust tokens.
pub fn code_and_tests(text: &str) -> Option<[String; 2]> {
    // rustc reads both kinds of line end alike, in strings too.
    let text = crate::text::without_bom(text).replace("\r\n", "\n");
    let mut modules = Vec::new();
    find_modules(text.parse().ok()?, 0, 0, &mut modules);
    proc_macro2::extra::invalidate_current_thread_spans();
    let mut code = Vec::new();
    let mut tests = Vec::new();
    let mut at = 0;
    for (module, depth) in modules {
        // The line on which the code ends may close with a comment of its own.
        let start = text
            .get(module.clone())?
            .split_once('\n')
            .filter(|(rest, _)| rest.trim_start().starts_with("//") && module.start > 0)
            .map_or(module.start, |(rest, _)| module.start + rest.len());
        code.push(text.get(at..start)?.trim());
        // The depth is part of the text, since moving the tests into another module could switch
        // them off.
        tests.push("{".repeat(depth) + text.get(start..module.end)?.trim());
        at = module.end;
    }
    code.push(text.get(at..)?.trim());
    code.retain(|piece| !piece.is_empty());
    Some([code.join("\n"), tests.join("\n")])
}

/// Adds each test module's bytes, from the end of the item before it. `start` is where these tokens
/// begin.
fn find_modules(
    tokens: TokenStream,
    start: usize,
    depth: usize,
    found: &mut Vec<(Range<usize>, usize)>,
) {
    let mut item_start = start;
    let mut is_for_tests = false;
    let mut is_module = false;
    let mut previous = String::new();
    for token in tokens {
        let bytes = token.span().byte_range();
        let ends_item = match &token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                if is_module && !is_for_tests && depth < MAX_DEPTH {
                    find_modules(group.stream(), bytes.start + 1, depth + 1, found);
                }
                true
            }
            TokenTree::Group(group) => {
                is_for_tests |= previous == "#" && confines_to_tests(group.stream());
                // An inner attribute belongs to what encloses it.
                previous == "!" && group.delimiter() == Delimiter::Bracket
            }
            TokenTree::Punct(mark) => mark.as_char() == ';',
            TokenTree::Ident(word) => {
                is_module |= word == "mod";
                false
            }
            TokenTree::Literal(_) => false,
        };
        previous = if let TokenTree::Punct(mark) = &token {
            mark.to_string()
        } else {
            String::new()
        };
        if ends_item {
            if is_module && is_for_tests {
                found.push((item_start..bytes.end, depth));
            }
            item_start = bytes.end;
            is_for_tests = false;
            is_module = false;
        }
    }
}

/// Whether an attribute is `cfg(test)` or `cfg(all(test, …))`.
fn confines_to_tests(attribute: TokenStream) -> bool {
    let arguments_of =
        |name: &str, tokens: TokenStream| match tokens.into_iter().collect::<Vec<_>>().as_slice() {
            [TokenTree::Ident(word), TokenTree::Group(arguments)] if word == name => {
                Some(arguments.stream())
            }
            _ => None,
        };
    let Some(condition) = arguments_of("cfg", attribute) else {
        return false;
    };
    let all = arguments_of("all", condition.clone()).unwrap_or(condition);
    all.into_iter()
        .any(|token| matches!(token, TokenTree::Ident(word) if word == "test"))
}

#[cfg(test)]
mod tests {
    use super::code_and_tests;

    const CODE: &str = "//! A crate.\nconst A: &str = r#\"{\"é\": \"b/*.rs\"}\"#; // ten\n";
    const MODULE: &str = "#[cfg(test)] mod tests { #[test] fn t() {} }";

    fn split(text: &str) -> [String; 2] {
        code_and_tests(text).unwrap()
    }

    #[test]
    fn a_test_module_leaves_the_code_as_it_was() {
        for module in [
            MODULE,
            "#[cfg(test)]\nmod tests;",
            "\n// Unit tests\n#[cfg(all(test, unix))] pub(crate) mod t {}\n",
        ] {
            assert_eq!(
                split(&format!("{CODE}{module}")),
                [CODE.trim(), module.trim()]
            );
        }
    }

    #[test]
    fn a_module_that_is_switched_off_is_not_the_same() {
        for off in [
            "/* @ */",
            "#[cfg(feature = \"slow\")] @",
            "#[cfg(any())] mod off { @ }",
        ] {
            assert_ne!(
                split(&format!("{CODE}{}", off.replace('@', MODULE)))[1],
                MODULE,
                "{off}"
            );
        }
    }

    #[test]
    fn a_module_that_other_builds_have_too_is_code() {
        assert_eq!(split("#[cfg(any(test, unix))] mod m {}")[1], "");
    }

    #[test]
    fn deep_nesting_is_no_trouble() {
        assert_eq!(
            split(&("mod a {".repeat(50_000) + &"}".repeat(50_000)))[1],
            ""
        );
    }
}
