//! Parses words: their quoting, parameters and substitutions.

use std::rc::Rc;

use crate::input::Dialect;
use crate::parse;
use crate::parse::{Parsed, Parser, ends_word};
use crate::syntax::Quoting::{self, Quoted, Unquoted};
use crate::syntax::{Parameter, Part, Script, Word};

const OPERATORS: [&str; 22] = [
    ":-", ":=", ":+", ":?", "-", "=", "+", "?", "##", "#", "%%", "%", "//", "/#", "/%", "/", "^^",
    "^", ",,", ",", "@", ":",
];

fn push(word: &mut Word, text: &str, quoting: Quoting) {
    match (word.last_mut(), quoting) {
        (Some(Part::Quoted(last)), Quoted) | (Some(Part::Bare(last)), Unquoted) => {
            last.push_str(text)
        }
        (_, Quoted) => word.push(Part::Quoted(text.to_owned())),
        (_, Unquoted) => word.push(Part::Bare(text.to_owned())),
    }
}

fn push_char(word: &mut Word, c: char, quoting: Quoting) {
    push(word, c.encode_utf8(&mut [0; 4]), quoting);
}

pub(super) fn parameter_part(parameter: Parameter, quoting: Quoting) -> Part {
    Part::Parameter {
        parameter: Rc::new(parameter),
        quoting,
    }
}

/// The parts of a word that are not plain text. They are kept where the text is dropped, since they
/// may run commands.
pub(super) fn expansions_in(word: Word) -> impl Iterator<Item = Part> {
    word.into_iter()
        .filter(|part| !matches!(part, Part::Bare(_) | Part::Quoted(_)))
}

impl Parser<'_> {
    pub(super) fn word(&mut self) -> Parsed<Option<Word>> {
        self.skip_blanks();
        self.word_here()
    }

    pub(super) fn required_word(&mut self) -> Parsed<Word> {
        self.word()?.map_or_else(|| self.unexpected("a word"), Ok)
    }

    /// The words up to the end of a command.
    pub(super) fn words(&mut self) -> Parsed<Vec<Word>> {
        let mut words = Vec::new();
        while let Some(word) = self.word()? {
            words.push(word);
        }
        Ok(words)
    }

    /// The words, on any number of lines, between a `(` that was just read and its `)`.
    pub(super) fn words_until_bracket(&mut self) -> Parsed<Vec<Word>> {
        let mut words = Vec::new();
        self.skip_lines()?;
        while !self.eat(")") {
            words.push(self.required_word()?);
            self.skip_lines()?;
        }
        Ok(words)
    }

    /// The word that starts right here, with no blanks before it.
    pub(super) fn word_here(&mut self) -> Parsed<Option<Word>> {
        let mut word = Word::new();
        while let Some(c) = self.peek() {
            if self.eat_any(&["<(", ">("]).is_some() {
                word.push(Part::Process(self.substitution()?));
            } else if self.is_zsh && self.zsh_piece(&mut word)? {
                continue;
            } else if !self.is_zsh && self.eat_any(&["@(", "!(", "+(", "*(", "?("]).is_some() {
                // An extended glob is read as `*`, which matches at least as much.
                word.extend(expansions_in(self.enclosed('(', ')', Unquoted)?));
                push(&mut word, "*", Unquoted);
            } else if ends_word(c) {
                break;
            } else {
                self.piece(&mut word, Unquoted)?;
            }
        }
        Ok(Some(word).filter(|word| !word.is_empty()))
    }

    /// One character, or the quotation or expansion that starts with it.
    fn piece(&mut self, word: &mut Word, quoting: Quoting) -> Parsed<()> {
        match self.next() {
            Some('\\') => match self.next() {
                Some('\n') => {}
                escaped => push_char(word, escaped.unwrap_or('\\'), Quoted),
            },
            Some('\'') if quoting == Unquoted => {
                push(word, self.take_while(|c| c != '\''), Quoted);
                self.expect("'")?;
            }
            Some('"') => self.quoted_text(Some('"'), word)?,
            Some('$') => self.dollar(word, quoting)?,
            Some('`') => word.push(self.backticks(quoting, None)?),
            Some(c) => push_char(word, c, quoting),
            None => {}
        }
        Ok(())
    }

    /// The inside of double quotes or, with no `closing`, of a heredoc.
    pub(super) fn quoted_text(&mut self, closing: Option<char>, word: &mut Word) -> Parsed<()> {
        if self.peek() == closing {
            push(word, "", Quoted);
        }
        loop {
            let plain = self.take_while(|c| !matches!(c, '\\' | '$' | '`') && Some(c) != closing);
            if !plain.is_empty() {
                push(word, plain, Quoted);
            }
            match self.next() {
                Some('\\') => match self.peek() {
                    Some('\n') => drop(self.next()),
                    Some(c) if matches!(c, '\\' | '$' | '`') || Some(c) == closing => {
                        self.next();
                        push_char(word, c, Quoted);
                    }
                    _ => push(word, "\\", Quoted),
                },
                Some('$') => self.dollar(word, Quoted)?,
                Some('`') => word.push(self.backticks(Quoted, closing)?),
                end if end == closing => return Ok(()),
                _ => return self.unexpected("a closing `\"`"),
            }
        }
    }

    /// Everything up to the `closing` that balances an `opening` already read.
    pub(super) fn enclosed(
        &mut self,
        opening: char,
        closing: char,
        quoting: Quoting,
    ) -> Parsed<Word> {
        self.nested(|parser| {
            let mut word = Word::new();
            let mut open = 0usize;
            loop {
                match parser.peek() {
                    None => return parser.unexpected(&format!("`{closing}`")),
                    Some(c) if c == closing && open == 0 => {
                        parser.next();
                        return Ok(word);
                    }
                    Some(c) if c == closing => open -= 1,
                    // bash does not count braces inside `${ }`.
                    Some(c) if c == opening && c != '{' => open += 1,
                    Some('<' | '>')
                        if quoting == Unquoted
                            && opening == '{'
                            && parser.eat_any(&["<(", ">("]).is_some() =>
                    {
                        word.push(Part::Process(parser.substitution()?));
                        continue;
                    }
                    // Within double quotes, single quotes hide a closing brace, but a substitution
                    // inside them still runs.
                    Some('\'') if quoting == Quoted => {
                        parser.next();
                        let inside = parser.take_while(|c| c != '\'');
                        parser.expect("'")?;
                        word.extend(parse::expanding_text(&format!("'{inside}'"), parser.depth)?);
                        continue;
                    }
                    Some(_) => {}
                }
                parser.piece(&mut word, quoting)?;
            }
        })
    }

    pub(super) fn subscript(&mut self) -> Parsed<Option<Word>> {
        self.eat("[")
            .then(|| self.enclosed('[', ']', Quoted))
            .transpose()
    }

    /// `(( … ))`, unless the brackets turn out to open two subshells.
    pub(super) fn arithmetic(&mut self) -> Parsed<Option<Word>> {
        let Some(inside) = self.rest.strip_prefix("((") else {
            return Ok(None);
        };
        let mut open = 0usize;
        let closing = inside.find(|c| {
            let balanced = c == ')' && open == 0;
            open = (open + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
            balanced
        });
        if !closing
            .and_then(|at| inside.get(at..))
            .is_some_and(|rest| rest.starts_with("))"))
        {
            return Ok(None);
        }
        self.rest = inside;
        let expression = self.enclosed('(', ')', Quoted)?;
        self.expect(")")?;
        Ok(Some(expression))
    }

    fn dollar(&mut self, word: &mut Word, quoting: Quoting) -> Parsed<()> {
        while self.eat("\\\n") {}
        let part = if let Some(expression) = self.arithmetic()? {
            Part::Arithmetic(expression)
        } else if self.eat("(") {
            Part::Substitution {
                script: self.substitution()?,
                quoting,
            }
        } else if self.eat("[") {
            Part::Arithmetic(self.enclosed('[', ']', Quoted)?)
        } else if self.eat("{") {
            parameter_part(self.braced_parameter(quoting)?, quoting)
        } else if quoting == Unquoted && self.eat("'") {
            Part::Quoted(self.ansi_c()?)
        } else if quoting == Unquoted && self.eat("\"") {
            return self.quoted_text(Some('"'), word);
        } else if self.is_zsh
            && self.rest.starts_with(['=', '~', '^'])
            && self.rest.chars().nth(1).is_some_and(char::is_alphabetic)
        {
            // zsh's `$=name` is split into words, and `$~name` and `$^name` are read the same way.
            self.next();
            let parameter = Parameter {
                name: self.parameter_name().unwrap_or_default(),
                splits: true,
                ..Parameter::default()
            };
            parameter_part(parameter, quoting)
        } else if let Some(name) = self.parameter_name() {
            let parameter = if self.is_zsh {
                self.zsh_suffixes(name)?
            } else {
                Parameter {
                    name,
                    ..Parameter::default()
                }
            };
            parameter_part(parameter, quoting)
        } else {
            push(word, "$", quoting);
            return Ok(());
        };
        word.push(part);
        Ok(())
    }

    /// Inside braces a number may have several digits: `${10}` is the tenth argument, and `$10` is
    /// not.
    pub(super) fn braced_parameter_name(&mut self) -> Option<String> {
        if self.peek()?.is_ascii_digit() {
            let name = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
            return Some(name.to_owned());
        }
        self.parameter_name()
    }

    fn parameter_name(&mut self) -> Option<String> {
        match self.peek()? {
            c if c.is_ascii_alphabetic() || c == '_' => Some(
                self.take_while(|c| c.is_ascii_alphanumeric() || c == '_')
                    .to_owned(),
            ),
            c if c.is_ascii_digit() || "@*#?$!-".contains(c) => self.next().map(String::from),
            _ => None,
        }
    }

    fn braced_parameter(&mut self, quoting: Quoting) -> Parsed<Parameter> {
        if self.is_zsh
            && let Some(parameter) = self.zsh_parameter(quoting)?
        {
            return Ok(parameter);
        }
        let is_whole_name = self.rest.starts_with("#}") || self.rest.starts_with("!}");
        let prefix = self.peek().filter(|c| "#!".contains(*c) && !is_whole_name);
        if prefix.is_some() {
            self.next();
        }
        let Some(name) = self.braced_parameter_name() else {
            return self.unexpected("a variable's name after `${`");
        };
        let subscript = self.subscript()?;
        let operator = self.eat_any(&OPERATORS).unwrap_or_default();
        // A pattern keeps its wildcards and its own quoting even inside double quotes.
        let is_pattern = operator.starts_with(['#', '%', '/']);
        let operand_quoting = match operator {
            _ if is_pattern => Unquoted,
            ":" => Quoted,
            _ => quoting,
        };
        let operand = self.enclosed('{', '}', operand_quoting)?;
        Ok(Parameter {
            prefix,
            name,
            subscript,
            operator,
            operand,
            splits: false,
        })
    }

    /// What follows `$(`, `<(` or `>(`.
    pub(super) fn substitution(&mut self) -> Parsed<Rc<Script>> {
        let outer_heredocs = std::mem::take(&mut self.heredocs);
        let was_inside = std::mem::replace(&mut self.in_substitution, true);
        let script = self.script()?;
        self.expect(")")?;
        self.in_substitution = was_inside;
        self.heredocs.splice(0..0, outer_heredocs);
        Ok(Rc::new(script))
    }

    /// `outer_quote` is the quote mark around the backticks, if any. A backslash escapes it too.
    fn backticks(&mut self, quoting: Quoting, outer_quote: Option<char>) -> Parsed<Part> {
        let mut source = String::new();
        loop {
            match self.next() {
                None => return self.unexpected("a closing backtick"),
                Some('`') => break,
                Some('\\')
                    if self
                        .peek()
                        .is_some_and(|c| "$`\\".contains(c) || Some(c) == outer_quote) =>
                {
                    source.extend(self.next());
                }
                Some(c) => source.push(c),
            }
        }
        let dialect = if self.is_zsh {
            Dialect::Zsh
        } else {
            Dialect::Bash
        };
        let script = Rc::new(parse::in_dialect(&source, self.depth + 1, dialect)?);
        Ok(Part::Substitution { script, quoting })
    }

    /// The decoded text of `$'…'`, from after its opening quote.
    fn ansi_c(&mut self) -> Parsed<String> {
        let mut raw = String::new();
        loop {
            match self.next() {
                None => return self.unexpected("a closing `'`"),
                // bash's strings end at a NUL.
                Some('\'') => {
                    return Ok(unescape(&raw)
                        .split('\0')
                        .next()
                        .unwrap_or_default()
                        .to_owned());
                }
                Some('\\') => raw.extend(['\\'].into_iter().chain(self.next())),
                Some(c) => raw.push(c),
            }
        }
    }
}

/// Decodes the backslash escapes of `$'…'` and `printf`.
pub fn unescape(raw: &str) -> String {
    let mut bytes = Vec::with_capacity(raw.len());
    let mut chars = raw.chars().peekable();
    while let Some(c) = chars.next() {
        let escape = if c == '\\' { chars.next() } else { None };
        let mut number = |first: Option<u32>, radix: u32, most: usize| {
            let digits =
                std::iter::from_fn(|| chars.next_if(|c| c.is_digit(radix))?.to_digit(radix))
                    .take(most);
            digits.fold(first, |sum, digit| {
                Some(sum.unwrap_or(0).wrapping_mul(radix) + digit)
            })
        };
        let decoded = match escape {
            None => c,
            Some(digit @ ('0'..='7' | 'x')) => {
                let byte = if digit == 'x' {
                    number(None, 16, 2)
                } else {
                    number(digit.to_digit(8), 8, 2)
                };
                bytes.extend(byte.map_or(b"\\x".to_vec(), |byte| vec![byte as u8]));
                continue;
            }
            Some(width @ ('u' | 'U')) => number(None, 16, if width == 'u' { 4 } else { 8 })
                .and_then(char::from_u32)
                .unwrap_or(width),
            Some('c') => chars
                .next()
                .map_or('c', |letter| char::from(letter as u8 & 0x1f)),
            Some('n') => '\n',
            Some('t') => '\t',
            Some('r') => '\r',
            Some('a') => '\x07',
            Some('b') => '\x08',
            Some('e' | 'E') => '\x1b',
            Some('f') => '\x0c',
            Some('v') => '\x0b',
            Some(same @ ('\\' | '\'' | '"' | '?')) => same,
            Some(other) => {
                bytes.push(b'\\');
                other
            }
        };
        bytes.extend(decoded.encode_utf8(&mut [0; 4]).bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
