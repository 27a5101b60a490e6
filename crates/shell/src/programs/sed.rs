//! The commands of a `sed` script that read, write or run something.

use std::iter::Peekable;
use std::str::Chars;

use crate::programs::Call;
use crate::programs::spec::Arguments;
use crate::value::{ANYTHING, BELOW, SOME_NAME};

#[derive(Debug, PartialEq, Eq)]
enum Act {
    Read(String),
    Write(String),
    Run(String),
    RunInput,
}

pub fn sed(call: &mut Call, arguments: &Arguments) {
    let mut scripts: Vec<_> = arguments.values("-e --expression").collect();
    if !arguments.has("-e -f --expression --file") {
        // BSD sed takes the suffix of `-i` as a word of its own, so the script is the next.
        scripts.extend(
            arguments
                .operands
                .iter()
                .map(String::as_str)
                .find(|script| !script.is_empty()),
        );
    }
    let script = scripts.join("\n");
    let understood = if script.contains(ANYTHING) {
        None
    } else {
        acts(&script)
    };
    let Some(acts) = understood else {
        return call.unknown("a `sed` script that is computed or not understood");
    };
    for act in acts {
        match act {
            Act::Read(path) => call.read(&path),
            Act::Write(path) => call.write(&path),
            Act::Run(command) => call.probable_shell(&command),
            Act::RunInput => call.unknown("`sed` running its input as a command"),
        }
    }
}

type Script<'a> = Peekable<Chars<'a>>;

fn acts(script: &str) -> Option<Vec<Act>> {
    let mut chars = script.chars().peekable();
    let mut acts = Vec::new();
    while let Some(c) = chars.next() {
        match c {
            '/' => address(&mut chars, '/')?,
            '\\' => {
                let delimiter = chars.next()?;
                address(&mut chars, delimiter)?;
            }
            's' | 'y' => {
                let delimiter = chars.next()?;
                let first = if c == 's' {
                    Section::Regex
                } else {
                    Section::Text
                };
                delimited(&mut chars, delimiter, first)?;
                delimited(&mut chars, delimiter, Section::Text)?;
                while let Some(flag) =
                    chars.next_if(|flag| "gpiImMe".contains(*flag) || flag.is_ascii_digit())
                {
                    if flag == 'e' {
                        acts.push(Act::RunInput);
                    }
                }
            }
            'w' | 'W' => acts.push(Act::Write(rest_of_line(&mut chars))),
            'r' | 'R' => acts.push(Act::Read(rest_of_line(&mut chars))),
            'e' => match rest_of_line(&mut chars) {
                command if command.is_empty() => acts.push(Act::RunInput),
                command => acts.push(Act::Run(command)),
            },
            'a' | 'i' | 'c' => while rest_of_line(&mut chars).ends_with('\\') {},
            '#' => drop(rest_of_line(&mut chars)),
            ':' | 'b' | 't' | 'T' | 'v' => {
                while chars.next_if(|c| *c == ' ').is_some() {}
                while chars
                    .next_if(|c| !c.is_whitespace() && !";}".contains(*c))
                    .is_some()
                {}
            }
            BELOW | SOME_NAME => {}
            _ if c.is_ascii_digit()
                || c.is_whitespace()
                || "$,~+!;{}=dDgGhHlLnNpPqQxzF".contains(c) => {}
            _ => return None,
        }
    }
    Some(acts)
}

fn address(chars: &mut Script, delimiter: char) -> Option<()> {
    delimited(chars, delimiter, Section::Regex)?;
    while chars.next_if(|c| "IM".contains(*c)).is_some() {}
    Some(())
}

/// What stands between two delimiters, as in `s/regex/text/`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Section {
    Regex,
    Text,
}

/// In a regular expression, the delimiter is an ordinary character inside `[…]`.
fn delimited(chars: &mut Script, delimiter: char, section: Section) -> Option<()> {
    loop {
        match chars.next()? {
            c if c == delimiter => return Some(()),
            '\\' => drop(chars.next()),
            '[' if section == Section::Regex => {
                chars.next_if_eq(&'^');
                chars.next_if_eq(&']');
                loop {
                    match chars.next()? {
                        ']' => break,
                        '[' if chars.next_if(|c| ":.=".contains(*c)).is_some() => {
                            while chars.next()? != ']' {}
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
}

fn rest_of_line(chars: &mut Script) -> String {
    chars
        .take_while(|c| *c != '\n')
        .collect::<String>()
        .trim_start()
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_count_not_the_letters_in_patterns_and_text() {
        for harmless in [
            "/^w e/,/x/p",
            "s|w|e|g",
            "s/[/]w/x/",
            "1i\\\nw text",
            "y/we/ew/",
            "$!{N;b w}",
            "\\,w,Id",
            "s/[[:space:]]*$//",
        ] {
            assert_eq!(acts(harmless), Some(vec![]), "{harmless}");
        }
        assert_eq!(
            acts("s/a/b/gw out file"),
            Some(vec![Act::Write("out file".into())])
        );
        assert_eq!(acts("1{p;e id\n}"), Some(vec![Act::Run("id".into())]));
        assert_eq!(acts(":a w x"), Some(vec![Act::Write("x".into())]));
        assert_eq!(acts("s/a/b/e"), Some(vec![Act::RunInput]));
        assert_eq!(acts("s/a"), None);
    }
}
