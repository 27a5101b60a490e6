//! The parts of an `awk` program that read, write or run something.

use crate::programs::Call;
use crate::programs::spec::Arguments;
use crate::programs::tokens::{Syntax, Token, tokens};
use crate::value::ANYTHING;

pub fn awk(call: &mut Call, arguments: &Arguments) {
    let has_source = arguments.has("-e -f -E --source --file --exec");
    let mut sources: Vec<_> = arguments.values("-e --source").collect();
    if !has_source {
        sources.extend(arguments.operand(0));
    }
    let edits = arguments
        .values("-i --include")
        .any(|library| library.starts_with("inplace"));
    if arguments.has("-o -p -d --pretty-print --profile --dump-variables")
        || (arguments.has("-i --include") && !edits)
    {
        call.walker
            .unknown_write("give `awk` an option that writes a file or loads code");
    }
    for file in arguments
        .operands_from(usize::from(!has_source))
        .iter()
        .filter(|operand| !operand.contains('='))
    {
        if edits {
            call.write(file)
        } else {
            call.read(file)
        }
    }
    for source in sources {
        if source.contains(ANYTHING) {
            call.unknown("an `awk` program that is computed");
        }
        program(call, &tokens(source, Syntax::Awk));
    }
}

fn program(call: &mut Call, tokens: &[Token]) {
    let mut printing = false;
    let mut getting = false;
    let mut depth = 0usize;
    for (index, token) in tokens.iter().enumerate() {
        let after = tokens.get(index + 1..).unwrap_or_default();
        match token {
            Token::Name("print" | "printf") => (printing, depth) = (true, 0),
            Token::Name("getline") => getting = true,
            Token::Name("system") => run(call, lone_text(after.get(1..).unwrap_or_default())),
            Token::Mark('@') => call.unknown("an `awk` program that loads code"),
            Token::Mark('(' | '[') => depth += 1,
            Token::Mark(')' | ']') => depth = depth.saturating_sub(1),
            Token::Mark('\n')
                if matches!(
                    index.checked_sub(1).and_then(|before| tokens.get(before)),
                    Some(Token::Mark(',' | '\\'))
                ) => {}
            Token::Mark(';' | '}' | '\n') => (printing, getting) = (false, false),
            Token::Mark('>')
                if printing && depth == 0 && after.first() != Some(&Token::Mark('>')) =>
            {
                match lone_text(after) {
                    Some(path) => call.write(path),
                    None => call
                        .walker
                        .unknown_write("have `awk` write to a file whose name is computed"),
                }
            }
            Token::Mark('<') if getting => {
                match lone_text(after) {
                    Some(path) => call.read(path),
                    // The file's name is computed, so any string in the program may be that name.
                    None => {
                        for token in tokens {
                            if let Token::Text(path) = token {
                                call.read(path);
                            }
                        }
                    }
                }
            }
            Token::Mark('|') => {
                let before = tokens
                    .get(index.saturating_sub(2)..index)
                    .unwrap_or_default();
                match (before, after) {
                    ([.., Token::Mark('|')], _) | (_, [Token::Mark('|'), ..]) => {}
                    (
                        [Token::Mark(_), Token::Text(command)] | [Token::Text(command)],
                        [Token::Name("getline"), ..],
                    ) => run(call, Some(command)),
                    _ => run(call, lone_text(after)),
                }
            }
            _ => {}
        }
    }
}

/// A string that is a whole expression, with nothing joined to it.
fn lone_text<'a>(tokens: &'a [Token]) -> Option<&'a str> {
    match tokens {
        [Token::Text(text)] | [Token::Text(text), Token::Mark(';' | '}' | ')' | '\n'), ..] => {
            Some(text)
        }
        _ => None,
    }
}

fn run(call: &mut Call, command: Option<&str>) {
    match command {
        Some(command) => call.probable_shell(command),
        None => call.unknown("an `awk` program that runs a computed command"),
    }
}
