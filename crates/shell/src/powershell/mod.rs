//! Rewrites PowerShell as bash with the same effects, so that one walk can judge both.
//!
//! Native commands, redirects and the file cmdlets are translated. Any other expression becomes an
//! unknown value. The commands inside brackets and script blocks are judged as if they ran.

mod cmdlets;

use crate::input::{MAX_NESTING, Unreadable};
use crate::syntax::is_name;
use crate::text::listed;
use crate::value::ANYTHING;

const KEYWORDS: &str = "\
    if elseif else foreach for while do until switch try catch finally function param return throw \
    exit break continue trap begin process end";

/// One argument.
#[derive(Debug, Clone, Default)]
struct Token {
    /// The argument as one word of bash, or as several for a list.
    bash: String,
    /// Its text, if it has no quotes or expansions.
    bare: Option<String>,
    /// It begins like a value, such as `$x` or `'a'`, and not like a command's name.
    is_expression: bool,
}

impl Token {
    fn is_keyword(&self) -> bool {
        self.bare
            .as_ref()
            .is_some_and(|word| listed(KEYWORDS, &word.to_lowercase()))
    }
}

/// What a command gets as its input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Input {
    Pipe,
    Nothing,
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
    /// The statements inside the brackets of the statement being read.
    inner: String,
}

pub fn as_bash(source: &str) -> Result<String, Unreadable> {
    Reader {
        rest: source,
        depth: 0,
        inner: String::new(),
    }
    .statements(None)
}

/// One word of bash. PowerShell takes either slash in a path, on every platform.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', "/").replace('\'', r"'\''"))
}

fn unknown() -> String {
    quoted(&ANYTHING.to_string())
}

fn unclosed(what: char) -> Unreadable {
    Unreadable::Syntax(format!("expected `{what}`, found the end"))
}

impl Reader<'_> {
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

    fn until(&mut self, end: &str) -> Option<String> {
        let (text, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(text.to_owned())
    }

    fn skip_blanks(&mut self) {
        while [" ", "\t", "\r", "`\n", "`\r\n"]
            .iter()
            .any(|blank| self.eat(blank))
            || (self.eat("<#") && self.until("#>").is_some())
        {}
        if self.peek() == Some('#') {
            self.rest = self.rest.trim_start_matches(|c| c != '\n');
        }
    }

    fn statements(&mut self, closing: Option<char>) -> Result<String, Unreadable> {
        if self.depth >= MAX_NESTING {
            return Err(Unreadable::TooDeep);
        }
        self.depth += 1;
        let outer = std::mem::take(&mut self.inner);
        let mut script = String::new();
        let mut line = String::new();
        let mut input = Input::Nothing;
        loop {
            line.push_str(&self.command(input)?);
            let joiner = ["&&", "||", "|"]
                .into_iter()
                .find(|joiner| self.eat(joiner));
            input = if joiner == Some("|") {
                Input::Pipe
            } else {
                Input::Nothing
            };
            if let Some(joiner) = joiner {
                line.push_str(&format!(" {joiner} "));
                self.rest = self.rest.trim_start();
                continue;
            }
            script.push_str(&format!(
                "{}{}\n",
                std::mem::take(&mut self.inner),
                std::mem::take(&mut line)
            ));
            match self.next() {
                end if end == closing => break,
                None => return Err(unclosed(closing.unwrap_or_default())),
                Some(end @ (')' | '}')) => {
                    return Err(Unreadable::Syntax(format!(
                        "expected a command, found `{end}`"
                    )));
                }
                Some(_) => {}
            }
        }
        self.depth -= 1;
        self.inner = outer;
        Ok(script)
    }

    fn command(&mut self, input: Input) -> Result<String, Unreadable> {
        self.skip_blanks();
        let is_called = !self.rest.starts_with("&&") && (self.eat("&") || self.eat(". "));
        let mut tokens = Vec::new();
        let mut redirects = String::new();
        loop {
            self.skip_blanks();
            if self.peek().is_none_or(|c| ";\n|&)}".contains(c)) {
                break;
            }
            if let Some(redirect) = self.redirect()? {
                redirects.push_str(&redirect);
                continue;
            }
            tokens.push(self.token()?);
            match tokens.as_slice() {
                [only] if only.is_keyword() => tokens.clear(),
                [variable, word] if variable.is_expression => match word.bare.as_deref() {
                    Some("=" | "+=") => return self.assignment(variable),
                    // In `foreach ($x in …)`, what follows `in` is a command of its own.
                    Some("in") => tokens.clear(),
                    _ => {}
                },
                _ => {}
            }
        }
        Ok(match tokens.split_first() {
            None => format!(":{redirects}"),
            Some((first, rest)) if first.is_expression && !is_called => format!(
                "echo {}{redirects}",
                if rest.is_empty() {
                    first.bash.clone()
                } else {
                    unknown()
                }
            ),
            Some((program, arguments)) => cmdlets::as_bash(program, arguments, input) + &redirects,
        })
    }

    fn assignment(&mut self, variable: &Token) -> Result<String, Unreadable> {
        let command = self.command(Input::Nothing)?;
        let name = variable.bash.trim_matches(['"', '$', '{', '}']);
        let value = command
            .strip_prefix("echo ")
            .filter(|value| !value.contains("' "))
            .map_or(format!("\"$({command})\""), str::to_owned);
        Ok(match name.strip_prefix("ps_") {
            _ if !is_name(name) => command,
            Some(_) => format!("{name}={value}"),
            None => format!("export {name}={value}"),
        })
    }

    fn redirect(&mut self) -> Result<Option<String>, Unreadable> {
        let Some(after) = self
            .rest
            .strip_prefix(|c: char| c == '*' || c.is_ascii_digit())
            .unwrap_or(self.rest)
            .strip_prefix('>')
        else {
            return Ok(None);
        };
        let stream = if self.rest.starts_with(['>', '*', '1']) {
            ""
        } else {
            "2"
        };
        self.rest = after;
        if self.eat("&1") {
            return Ok(Some(String::new()));
        }
        let sign = if self.eat(">") { ">>" } else { ">" };
        self.skip_blanks();
        Ok(Some(format!(" {stream}{sign} {}", self.token()?.bash)))
    }

    fn token(&mut self) -> Result<Token, Unreadable> {
        let start = self.rest;
        let is_expression = self
            .peek()
            .is_some_and(|c| "$'\"([{@-!".contains(c) || c.is_ascii_digit());
        let mut bash = String::new();
        let mut is_bare = true;
        if let Some(after) = self.rest.strip_prefix('=')
            && after.starts_with([' ', '$', '\'', '"'])
        {
            self.next();
            return Ok(Token {
                bash: "=".into(),
                bare: Some("=".into()),
                is_expression,
            });
        }
        while let Some(c) = self
            .peek()
            .filter(|c| !c.is_whitespace() && !";|&)}>".contains(*c))
        {
            let is_method = self.rest.starts_with('(') && bash.contains(['.', ':']);
            let is_keyword = is_bare
                && "({".contains(c)
                && !bash.is_empty()
                && !is_method
                && !bash.ends_with('@');
            if is_keyword || (c == '=' && start.starts_with('$')) {
                break;
            }
            is_bare &= !"'\"$({`@".contains(c);
            self.next();
            self.translate(c, &mut bash)?;
            // A static method, such as `[IO.File]::Delete`, may do anything.
            if is_method && (start.starts_with('[') || !is_harmless_method(start)) {
                self.inner.push_str(&format!("{}\n", unknown()));
            }
        }
        if self.rest.len() == start.len() {
            self.next();
        }
        let bare = if is_bare {
            start
                .get(..start.len() - self.rest.len())
                .map(str::to_owned)
        } else {
            None
        };
        Ok(Token {
            bash: if bash.is_empty() { "''".into() } else { bash },
            bare,
            is_expression,
        })
    }

    /// Adds to `bash` the piece of an argument that starts with `c`, which has just been read.
    fn translate(&mut self, c: char, bash: &mut String) -> Result<(), Unreadable> {
        match c {
            '\'' => bash.push_str(&quoted(&self.until("'").ok_or(unclosed(c))?)),
            '"' => bash.push_str(&self.expanding("\"")?),
            '@' if self.eat("'") => {
                bash.push_str(&quoted(&self.until("\n'@").ok_or(unclosed('\''))?))
            }
            '@' if self.eat("\"") => bash.push_str(&self.expanding("\n\"@")?),
            '@' if self.rest.starts_with(['(', '{']) => {}
            '$' => bash.push_str(&self.variable()?),
            '(' | '{' => bash.push_str(&self.brackets(c)?),
            '`' => bash.push_str(&quoted(&self.next().map(String::from).unwrap_or_default())),
            ',' => {
                bash.push(' ');
                self.skip_blanks();
            }
            '\\' => bash.push('/'),
            _ if c.is_alphanumeric() || "*?~-_./:=".contains(c) => bash.push(c),
            _ => bash.push_str(&quoted(&c.to_string())),
        }
        Ok(())
    }

    fn brackets(&mut self, opening: char) -> Result<String, Unreadable> {
        let script = self.statements(Some(if opening == '(' { ')' } else { '}' }))?;
        if opening == '(' && script.lines().count() == 1 {
            return Ok(format!("\"$({script})\""));
        }
        self.inner.push_str(&script);
        Ok(unknown())
    }

    /// A string in double quotes, up to `end`.
    fn expanding(&mut self, end: &str) -> Result<String, Unreadable> {
        let mut bash = String::new();
        let mut text = String::new();
        while !self.eat(end) {
            match self.next().ok_or(unclosed('"'))? {
                '`' => text.extend(self.next().map(|c| if c == 'n' { '\n' } else { c })),
                '$' => bash.push_str(&(quoted(&std::mem::take(&mut text)) + &self.variable()?)),
                c => text.push(c),
            }
        }
        Ok(bash + &quoted(&text))
    }

    /// What follows a `$`. PowerShell's own variables get a prefix, so that they stay apart from
    /// the environment's.
    fn variable(&mut self) -> Result<String, Unreadable> {
        if self.eat("(") {
            return self.brackets('(');
        }
        let name = if self.eat("{") {
            self.until("}").ok_or(unclosed('}'))?
        } else {
            let rest = self
                .rest
                .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_:".contains(c));
            let name = self.rest.strip_suffix(rest).unwrap_or_default().to_owned();
            self.rest = rest;
            name
        };
        let name = name.to_lowercase();
        Ok(match name.as_str() {
            "" => quoted("$"),
            "null" => "/dev/null".into(),
            "true" | "false" => name,
            "home" | "env:userprofile" => "\"${HOME}\"".into(),
            "pwd" => "\"${PWD}\"".into(),
            "env:temp" | "env:tmp" => "\"${TMPDIR}\"".into(),
            _ => match name.strip_prefix("env:") {
                Some(variable) if is_name(variable) => {
                    format!("\"${{{}}}\"", variable.to_uppercase())
                }
                None if is_name(&name) => format!("\"${{ps_{name}}}\""),
                _ => unknown(),
            },
        })
    }
}

/// The methods of strings and lists, which change no file.
fn is_harmless_method(expression: &str) -> bool {
    const METHODS: &str = "trim trimend trimstart split replace contains startswith endswith \
                           substring tolower toupper tostring indexof";
    let name = expression
        .split('(')
        .next()
        .and_then(|head| head.rsplit('.').next())
        .unwrap_or_default();
    listed(METHODS, &name.to_lowercase())
}
