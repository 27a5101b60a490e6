//! The tree of a bash script, with only the distinctions that change its effects.

use std::cell::OnceCell;
use std::rc::Rc;

pub type Script = Vec<Statement>;
pub type Word = Vec<Part>;

#[derive(Debug)]
pub struct Statement {
    pub first: Pipeline,
    pub rest: Vec<(Connector, Pipeline)>,
    pub background: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Connector {
    And,
    Or,
}

#[derive(Debug)]
pub struct Pipeline {
    pub negated: bool,
    pub commands: Vec<Command>,
}

#[derive(Debug)]
pub struct Command {
    pub body: Body,
    pub redirects: Vec<Redirect>,
}

#[derive(Debug)]
pub enum Body {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    Group(Script),
    Subshell(Script),
    If {
        branches: Vec<(Script, Script)>,
        otherwise: Script,
    },
    /// Without `words`, the loop is over the positional parameters.
    For {
        name: String,
        words: Option<Vec<Word>>,
        body: Script,
    },
    While {
        condition: Script,
        until: bool,
        body: Script,
    },
    Case {
        subject: Word,
        arms: Vec<(Vec<Word>, Script)>,
    },
    /// `[[ … ]]` and `(( … ))`.
    Test(Vec<Word>),
    Function {
        name: String,
        body: Rc<Command>,
    },
    Coprocess(Box<Command>),
}

#[derive(Debug, Clone)]
pub struct Assignment {
    pub name: String,
    pub subscript: Option<Word>,
    pub appends: bool,
    pub value: Value,
}

#[derive(Debug, Clone)]
pub enum Value {
    One(Word),
    Array(Vec<Word>),
}

/// Whether text stands inside quotes, where the shell neither splits it nor expands wildcards.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Unquoted,
    Quoted,
}

#[derive(Debug, Clone)]
pub enum Part {
    /// Unquoted: open to braces, `~` and globs.
    Bare(String),
    Quoted(String),
    Parameter {
        parameter: Rc<Parameter>,
        quoting: Quoting,
    },
    Substitution {
        script: Rc<Script>,
        quoting: Quoting,
    },
    /// `<( … )` and `>( … )`.
    Process(Rc<Script>),
    Arithmetic(Word),
    /// An operand of `export`, `local` and the like.
    Declaration(Rc<Assignment>),
}

/// `${name[subscript]<operator>operand}`.
#[derive(Debug, Default)]
pub struct Parameter {
    /// `#` for a length, `!` for an indirection.
    pub prefix: Option<char>,
    pub name: String,
    pub subscript: Option<Word>,
    pub operator: &'static str,
    pub operand: Word,
    /// zsh's `${=name}`, which is split as bash would split it.
    pub splits: bool,
}

#[derive(Debug)]
pub struct Redirect {
    pub descriptor: Option<u32>,
    pub target: Target,
}

#[derive(Debug)]
pub enum Target {
    Read(Word),
    Write(Word),
    Append(Word),
    ReadWrite(Word),
    /// `>&word`: a descriptor, or else a file.
    CopyOutput(Word),
    CopyInput(Word),
    HereString(Word),
    /// Filled in when the parser reaches the end of the line.
    Heredoc(Rc<OnceCell<Word>>),
}

/// The text of a word that has no quotes or expansions.
pub fn bare(word: &[Part]) -> Option<&str> {
    match word {
        [Part::Bare(text)] => Some(text),
        _ => None,
    }
}

/// The text of a word that has no expansions.
pub fn literal(word: &[Part]) -> Option<String> {
    word.iter()
        .map(|part| match part {
            Part::Bare(text) | Part::Quoted(text) => Some(text.as_str()),
            _ => None,
        })
        .collect()
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
