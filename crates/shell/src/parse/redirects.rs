//! Parses redirects, and the heredoc bodies that follow their line.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::parse::{Parsed, Parser, ends_word, expanding_text, unescape};
use crate::syntax::{Part, Redirect, Target, Word, is_name};

/// A heredoc whose `<<` has been read, and whose body starts on the next line.
pub struct PendingHeredoc {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

impl Parser<'_> {
    pub(super) fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        self.skip_blanks();
        let before = self.rest;
        let label = self.take_while(|c| c.is_ascii_alphanumeric() || "{}_".contains(c));
        let is_variable = label
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'))
            .is_some_and(is_name);
        // `{name}>file` gets a descriptor from 10 up.
        let descriptor = if is_variable {
            Some(10)
        } else {
            label.parse().ok()
        };
        let operators: &[_] = match (label, descriptor) {
            _ if self.at_number_range()
                || self.rest.starts_with("<(")
                || self.rest.starts_with(">(") =>
            {
                &[]
            }
            ("", _) => &[
                "&>>", "&>", "<<<", "<<-", "<<", "<>", "<&", "<", ">>", ">|", ">&", ">",
            ],
            (_, Some(_)) => &["<<<", "<<-", "<<", "<>", "<&", "<", ">>", ">|", ">&", ">"],
            (_, None) => &[],
        };
        let operator = self.eat_any(operators);
        // zsh lets `!` or `|` follow any of these, to overwrite a file even under `noclobber`.
        if self.is_zsh && operator.is_some_and(|operator| operator.contains('>')) {
            self.eat_any(&["!", "|"]);
        }
        let target = match operator {
            None => {
                self.rest = before;
                return Ok(None);
            }
            Some("<<<") => Target::HereString(self.required_word()?),
            Some(operator @ ("<<" | "<<-")) => self.heredoc(operator == "<<-")?,
            Some("<>") => Target::ReadWrite(self.required_word()?),
            Some("<&") => Target::CopyInput(self.required_word()?),
            Some("<") => Target::Read(self.required_word()?),
            Some(">&") => Target::CopyOutput(self.required_word()?),
            Some(">>" | "&>>") => Target::Append(self.required_word()?),
            Some(_) => Target::Write(self.required_word()?),
        };
        Ok(Some(Redirect { descriptor, target }))
    }

    fn heredoc(&mut self, strips_tabs: bool) -> Parsed<Target> {
        self.skip_blanks();
        let mut delimiter = String::new();
        let mut expands = true;
        while self.peek().is_some_and(|c| !ends_word(c)) {
            if self.eat("\\\n") {
                continue;
            }
            match self.eat_any(&["'", "\"", "$'", "$\"", "\\"]) {
                Some("\\") => delimiter.extend(self.next()),
                Some(opening) => {
                    let closing = opening.trim_start_matches('$');
                    let text = self.take_while(|c| !closing.contains(c));
                    if opening != "'" && text.contains('\\') && opening != "$'" {
                        return self.unexpected("a heredoc delimiter with no escapes");
                    }
                    delimiter.push_str(&if opening == "$'" {
                        unescape(text)
                    } else {
                        text.to_owned()
                    });
                    self.expect(closing)?;
                }
                None => {
                    delimiter.extend(self.next());
                    continue;
                }
            }
            expands = false;
        }
        if delimiter.is_empty() && expands {
            return self.unexpected("a heredoc delimiter");
        }
        let body = Rc::new(OnceCell::new());
        self.heredocs.push(PendingHeredoc {
            delimiter,
            expands,
            strips_tabs,
            body: Rc::clone(&body),
        });
        Ok(Target::Heredoc(body))
    }

    /// Reads the bodies of the heredocs that the line before opened. Call it just after a new line.
    pub(super) fn read_heredocs(&mut self) -> Parsed<()> {
        for heredoc in std::mem::take(&mut self.heredocs) {
            let text = self.heredoc_body(&heredoc);
            let word = if heredoc.expands {
                expanding_text(&text, self.depth)?
            } else {
                vec![Part::Quoted(text)]
            };
            heredoc.body.get_or_init(|| word);
        }
        Ok(())
    }

    fn heredoc_body(&mut self, heredoc: &PendingHeredoc) -> String {
        let mut body = String::new();
        while !self.rest.is_empty() {
            if heredoc.strips_tabs {
                self.take_while(|c| c == '\t');
            }
            // Inside `$( )`, bash also ends the body at a line such as `EOF)`.
            if self.in_substitution
                && let Some(after) = self.rest.strip_prefix(&heredoc.delimiter)
                && after
                    .split('\n')
                    .next()
                    .is_some_and(|line| line.contains(')'))
            {
                self.rest = after;
                break;
            }
            let start = body.len();
            loop {
                let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
                self.rest = rest;
                body.push_str(line);
                let joined =
                    heredoc.expands && (line.len() - line.trim_end_matches('\\').len()) % 2 == 1;
                if !joined {
                    break;
                }
                body.pop();
            }
            if body.get(start..) == Some(&heredoc.delimiter) {
                body.truncate(start);
                break;
            }
            body.push('\n');
        }
        body
    }
}
