//! Parses lists, pipelines, and simple and compound commands.

use std::rc::Rc;

use crate::parse::{Parsed, Parser, ends_word};
use crate::syntax::{
    Assignment, Body, Command, Connector, Part, Pipeline, Script, Statement, Value, Word, bare,
    is_name,
};
use crate::text::listed;

const CLOSING_KEYWORDS: [&str; 8] = ["}", "then", "elif", "else", "fi", "do", "done", "esac"];

/// A statement that is one command and nothing else.
fn alone(body: Body) -> Statement {
    let commands = vec![Command {
        body,
        redirects: Vec::new(),
    }];
    Statement {
        first: Pipeline {
            negated: false,
            commands,
        },
        rest: Vec::new(),
        background: false,
    }
}

impl Parser<'_> {
    /// Statements, up to whatever closes the construct around them.
    pub(super) fn script(&mut self) -> Parsed<Script> {
        let mut script = Script::new();
        loop {
            self.skip_lines()?;
            if self.at_end_of_list() {
                return Ok(script);
            }
            let mut statement = self.statement()?;
            let last = statement
                .rest
                .last()
                .map_or(&statement.first, |(_, pipeline)| pipeline)
                .commands
                .last();
            if last.is_some_and(|last| self.at_braced_body(last)) {
                script.push(statement);
                return Ok(script);
            }
            if !self.at_end_of_list() {
                statement.background =
                    (self.is_zsh && self.eat_any(&["&!", "&|"]).is_some()) || self.eat("&");
                if !statement.background && !self.eat(";") && self.peek() != Some('\n') {
                    return self.unexpected("`;` or a new line");
                }
            }
            script.push(statement);
        }
    }

    fn at_end_of_list(&self) -> bool {
        self.rest.is_empty()
            || [")", ";;", ";&"]
                .iter()
                .any(|token| self.rest.starts_with(token))
            || CLOSING_KEYWORDS
                .iter()
                .any(|keyword| self.at_keyword(keyword))
            || (self.is_zsh && (self.at_keyword("end") || self.rest.starts_with(";|")))
    }

    pub(super) fn statement(&mut self) -> Parsed<Statement> {
        let first = self.pipeline()?;
        let mut rest = Vec::new();
        while let Some(token) = self.eat_any(&["&&", "||"]) {
            self.skip_lines()?;
            let connector = if token == "&&" {
                Connector::And
            } else {
                Connector::Or
            };
            rest.push((connector, self.pipeline()?));
        }
        Ok(Statement {
            first,
            rest,
            background: false,
        })
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        let mut negated = false;
        loop {
            if self.eat_keyword("!") {
                negated = !negated;
            } else if self.eat_keyword("time") {
                while self.eat_keyword("-p") || self.eat_keyword("--") {}
            } else {
                break;
            }
        }
        let mut commands = vec![self.command()?];
        while !self.rest.starts_with("||") && self.eat_any(&["|&", "|"]).is_some() {
            self.skip_lines()?;
            commands.push(self.command()?);
        }
        Ok(Pipeline { negated, commands })
    }

    fn command(&mut self) -> Parsed<Command> {
        self.nested(|parser| {
            let Some(body) = parser.compound()? else {
                return parser.simple();
            };
            let mut redirects = Vec::new();
            while let Some(redirect) = parser.redirect()? {
                redirects.push(redirect);
            }
            Ok(Command { body, redirects })
        })
    }

    fn compound(&mut self) -> Parsed<Option<Body>> {
        self.skip_blanks();
        if self.is_zsh
            && let Some(body) = self.zsh_compound()?
        {
            return Ok(Some(body));
        }
        self.skip_blanks();
        let body = if let Some(expression) = self.arithmetic()? {
            Body::Test(vec![vec![Part::Arithmetic(expression)]])
        } else if self.eat("(") {
            let script = self.script()?;
            self.expect(")")?;
            Body::Subshell(script)
        } else if self.eat_keyword("{") {
            let mut script = self.script_until("}")?;
            if self.is_zsh && self.eat_keyword("always") {
                script.extend(self.short_body()?);
            }
            Body::Group(script)
        } else if self.eat_keyword("if") {
            self.if_clause()?
        } else if self.eat_keyword("for") || self.eat_keyword("select") {
            self.for_clause()?
        } else if self.eat_keyword("while") {
            Body::While {
                condition: self.script()?,
                until: false,
                body: self.loop_body()?,
            }
        } else if self.eat_keyword("until") {
            Body::While {
                condition: self.script()?,
                until: true,
                body: self.loop_body()?,
            }
        } else if self.eat_keyword("case") {
            self.case_clause()?
        } else if self.eat_keyword("[[") {
            self.test_clause()?
        } else if self.eat_keyword("function") {
            self.skip_blanks();
            let name = self.take_while(|c| !ends_word(c)).to_owned();
            self.eat_empty_parentheses();
            self.function(name)?
        } else if self.eat_keyword("coproc") {
            self.skip_coprocess_name();
            Body::Coprocess(Box::new(self.command()?))
        } else {
            return Ok(None);
        };
        Ok(Some(body))
    }

    pub(super) fn script_until(&mut self, keyword: &str) -> Parsed<Script> {
        let script = self.script()?;
        self.expect_keyword(keyword)?;
        Ok(script)
    }

    fn if_clause(&mut self) -> Parsed<Body> {
        let condition = self.script()?;
        if self.is_zsh && self.eat_keyword("{") {
            return self.braced_if(condition);
        }
        self.expect_keyword("then")?;
        let mut branches = vec![(condition, self.script()?)];
        while self.eat_keyword("elif") {
            branches.push((self.script_until("then")?, self.script()?));
        }
        let otherwise = if self.eat_keyword("else") {
            self.script()?
        } else {
            Script::new()
        };
        self.expect_keyword("fi")?;
        Ok(Body::If {
            branches,
            otherwise,
        })
    }

    fn for_clause(&mut self) -> Parsed<Body> {
        self.skip_blanks();
        if let Some(header) = self.arithmetic()? {
            let condition = vec![alone(Body::Test(vec![vec![Part::Arithmetic(header)]]))];
            return Ok(Body::While {
                condition,
                until: false,
                body: self.loop_body()?,
            });
        }
        let name = self.take_while(|c| !ends_word(c)).to_owned();
        if !is_name(&name) {
            return self.unexpected("a variable's name after `for`");
        }
        if let words @ Some(_) = self.bracketed_words()? {
            return Ok(Body::For {
                name,
                words,
                body: self.loop_body()?,
            });
        }
        self.skip_lines()?;
        let words = if self.eat_keyword("in") {
            Some(self.words()?)
        } else {
            None
        };
        Ok(Body::For {
            name,
            words,
            body: self.loop_body()?,
        })
    }

    pub(super) fn loop_body(&mut self) -> Parsed<Script> {
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        if self.eat_keyword("{") {
            return self.script_until("}");
        }
        if self.is_zsh && !self.at_keyword("do") {
            return self.short_body();
        }
        self.expect_keyword("do")?;
        self.script_until("done")
    }

    fn case_clause(&mut self) -> Parsed<Body> {
        let subject = self.required_word()?;
        self.skip_lines()?;
        self.expect_keyword("in")?;
        let mut arms = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat_keyword("esac") {
                return Ok(Body::Case { subject, arms });
            }
            self.eat("(");
            let mut patterns = Vec::new();
            while patterns.is_empty() || self.eat("|") {
                patterns.push(self.required_word()?);
                self.skip_blanks();
            }
            self.expect(")")?;
            arms.push((patterns, self.script()?));
            self.eat_any(&[";;&", ";;", ";&", ";|"]);
        }
    }

    fn test_clause(&mut self) -> Parsed<Body> {
        let mut words = Vec::new();
        loop {
            // A `#` here may be part of a regular expression, so it starts no comment.
            self.take_while(|c| matches!(c, ' ' | '\t'));
            if self.at_keyword("]]") && self.eat("]]") {
                return Ok(Body::Test(words));
            }
            if self.eat("\n") {
                self.read_heredocs()?;
            } else if let Some(word) = self.word_here()? {
                words.push(word);
            } else if self.next().is_none() {
                return self.unexpected("`]]`");
            }
        }
    }

    pub(super) fn eat_empty_parentheses(&mut self) -> bool {
        let blank = [' ', '\t'];
        let after = self.rest.trim_start_matches(blank).strip_prefix('(');
        after
            .and_then(|rest| rest.trim_start_matches(blank).strip_prefix(')'))
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn function(&mut self, name: String) -> Parsed<Body> {
        self.skip_lines()?;
        Ok(Body::Function {
            name,
            body: Rc::new(self.command()?),
        })
    }

    /// A coprocess has a name only before a compound command.
    fn skip_coprocess_name(&mut self) {
        self.skip_blanks();
        let before = self.rest;
        let name = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
        self.skip_blanks();
        let opens = ["{", "if", "for", "while", "until", "case", "[["];
        if opens.contains(&name)
            || !(self.peek() == Some('(') || opens.iter().any(|keyword| self.at_keyword(keyword)))
        {
            self.rest = before;
        }
    }

    fn simple(&mut self) -> Parsed<Command> {
        let mut assignments = Vec::new();
        let mut words = Vec::<Word>::new();
        let mut redirects = Vec::new();
        loop {
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
                continue;
            }
            let program = words.first().map(|word| bare(word).unwrap_or_default());
            if program
                .is_none_or(|program| listed("export local declare typeset readonly", program))
                && let Some(assignment) = self.assignment()?
            {
                match program {
                    None => assignments.push(assignment),
                    Some(_) => words.push(vec![Part::Declaration(Rc::new(assignment))]),
                }
                continue;
            }
            // In zsh a brace closes a group with no `;` before it.
            if self.is_zsh && self.at_keyword("}") {
                break;
            }
            let Some(word) = self.word()? else { break };
            if let Some(name) = bare(&word)
                && words.is_empty()
                && assignments.is_empty()
                && self.eat_empty_parentheses()
            {
                return Ok(Command {
                    body: self.function(name.to_owned())?,
                    redirects,
                });
            }
            words.push(word);
        }
        if assignments.is_empty() && words.is_empty() && redirects.is_empty() {
            return self.unexpected("a command");
        }
        Ok(Command {
            body: Body::Simple { assignments, words },
            redirects,
        })
    }

    fn assignment(&mut self) -> Parsed<Option<Assignment>> {
        let before = self.rest;
        let name = self
            .take_while(|c| c.is_ascii_alphanumeric() || c == '_')
            .to_owned();
        let line = || self.rest.split(['\n', ';', ' ']).next().unwrap_or_default();
        let indexed = self.peek() == Some('[') && (line().contains("]=") || line().contains("]+="));
        let subscript = if is_name(&name) && indexed {
            self.subscript()?
        } else {
            None
        };
        let operator = if is_name(&name) {
            self.eat_any(&["=", "+="])
        } else {
            None
        };
        let Some(operator) = operator else {
            self.rest = before;
            return Ok(None);
        };
        let value = if self.eat("(") {
            Value::Array(self.words_until_bracket()?)
        } else {
            Value::One(self.word_here()?.unwrap_or_default())
        };
        Ok(Some(Assignment {
            name,
            subscript,
            appends: operator == "+=",
            value,
        }))
    }
}
