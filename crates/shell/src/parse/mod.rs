//! Parses bash, and the extra syntax of zsh, into the tree of [`crate::syntax`].
//!
//! The parser is our own because a guard must never miss a command, and the libraries that were
//! tried each dropped some silently. Whatever it does not understand is an error, never a guess.

mod commands;
mod redirects;
mod words;
pub mod zsh;

use crate::input::{Dialect, MAX_NESTING, Unreadable};
pub use crate::parse::words::unescape;
use crate::syntax::{Body, Script, Word, literal};

type Parsed<T> = Result<T, Unreadable>;

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    in_substitution: bool,
    is_zsh: bool,
    heredocs: Vec<redirects::PendingHeredoc>,
}

/// Parses bash. `depth` is how deeply the text is already nested in another command, which counts
/// towards [`MAX_NESTING`].
pub fn script(source: &str, depth: usize) -> Parsed<Script> {
    in_dialect(source, depth, Dialect::Bash)
}

pub fn in_dialect(source: &str, depth: usize, dialect: Dialect) -> Parsed<Script> {
    if dialect == Dialect::PowerShell {
        return script(&crate::powershell::as_bash(source)?, depth);
    }
    let mut parser = Parser {
        is_zsh: dialect == Dialect::Zsh,
        ..Parser::new(source, depth)
    };
    let script = parser.script()?;
    if !parser.rest.is_empty() {
        return parser.unexpected("a command");
    }
    Ok(script)
}

/// Text in which only `$`, backticks and backslashes are special, as in a heredoc.
pub fn expanding_text(source: &str, depth: usize) -> Parsed<Word> {
    let mut word = Word::new();
    Parser::new(source, depth).quoted_text(None, &mut word)?;
    Ok(word)
}

/// The words of one simple command that has no expansions or redirects.
pub fn plain_words(text: &str) -> Option<Vec<String>> {
    if text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || " -_@*./:".contains(c))
    {
        return Some(text.split_ascii_whitespace().map(str::to_owned).collect())
            .filter(|words: &Vec<_>| !words.is_empty());
    }
    let script = script(text, 0).ok()?;
    let [statement] = script.as_slice() else {
        return None;
    };
    let ([command], []) = (
        statement.first.commands.as_slice(),
        statement.rest.as_slice(),
    ) else {
        return None;
    };
    match &command.body {
        Body::Simple { assignments, words }
            if assignments.is_empty() && command.redirects.is_empty() =>
        {
            words.iter().map(|word| literal(word)).collect()
        }
        _ => None,
    }
}

fn ends_word(c: char) -> bool {
    matches!(
        c,
        ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>'
    )
}

impl<'a> Parser<'a> {
    fn new(source: &'a str, depth: usize) -> Self {
        Self {
            rest: source,
            depth,
            in_substitution: false,
            is_zsh: false,
            heredocs: Vec::new(),
        }
    }

    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest
            .strip_prefix(token)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn eat_any(&mut self, tokens: &[&'static str]) -> Option<&'static str> {
        tokens.iter().copied().find(|token| self.eat(token))
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at_checked(end).unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    fn at_keyword(&self, keyword: &str) -> bool {
        self.rest.strip_prefix(keyword).is_some_and(|rest| {
            rest.chars().next().is_none_or(ends_word) || rest.starts_with("\\\n")
        })
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.at_keyword(keyword) && self.eat(keyword)
    }

    fn expect_keyword(&mut self, keyword: &str) -> Parsed<()> {
        if self.eat_keyword(keyword) {
            Ok(())
        } else {
            self.unexpected(&format!("`{keyword}`"))
        }
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) {
            Ok(())
        } else {
            self.unexpected(&format!("`{token}`"))
        }
    }

    /// Skips spaces, joined lines and a comment.
    fn skip_blanks(&mut self) {
        while self.eat_any(&[" ", "\t", "\\\n"]).is_some() {}
        if self.peek() == Some('#') {
            self.take_while(|c| c != '\n');
        }
    }

    fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.read_heredocs()?;
            self.skip_blanks();
        }
        Ok(())
    }

    /// The error for a missing `wanted`. It quotes only punctuation, since it is logged and a
    /// command may hold secrets.
    fn unexpected<T>(&self, wanted: &str) -> Parsed<T> {
        let found = match self.peek() {
            None => "the end".into(),
            Some('\n') => "a new line".into(),
            Some(c) if c.is_ascii_punctuation() => format!("`{c}`"),
            Some(_) => "a word".into(),
        };
        Err(Unreadable::Syntax(format!(
            "expected {wanted}, found {found}"
        )))
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_NESTING {
            return Err(Unreadable::TooDeep);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }
}
