//! What a shell knows at one point of a script, and the several such states that it may be in.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use crate::danger::Secret;
use crate::syntax::Command;
use crate::value::{ANYTHING, SOME_NAME};

/// More states than this are merged into one, in which whatever they disagree on is unknown.
const MAX_STATES: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Variable {
    /// A string has one value, an array any number, and an unset variable none.
    pub values: Vec<Rc<str>>,
    pub exported: bool,
    pub secrets: Vec<Secret>,
}

#[derive(Debug, Clone)]
pub struct Function(pub Rc<Command>);

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Function {}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct State {
    /// False after `exit` and the like. Code that cannot be reached is still judged, but its state
    /// is dropped wherever another branch can be reached.
    pub reachable: bool,
    /// The last directory that was known.
    pub cwd: Rc<Path>,
    /// Set after a `cd` to an unknown place.
    pub cwd_unknown: bool,
    /// The `cwd` and `cwd_unknown` that each `pushd` left.
    pub directory_stack: Vec<(Rc<Path>, bool)>,
    /// `set -a`, under which each assignment is exported.
    pub exports_all: bool,
    /// `shopt -s dotglob`, under which a wildcard matches hidden files too.
    pub globs_hidden: bool,
    /// `set -x`, under which the shell prints each assignment.
    pub traces: bool,
    /// `set -o pipefail`, under which a pipe fails if any of its programs does.
    pub pipefail: bool,
    /// The files whose variables have been set.
    pub loaded: Vec<Secret>,
    /// Set by `declare -n`, `-l` or `-u`. We do not follow those, so every variable is then
    /// unknown.
    pub variables_unsure: bool,
    /// The positional parameters are the variable `@`.
    pub variables: Rc<BTreeMap<String, Variable>>,
    pub functions: Rc<BTreeMap<String, Function>>,
}

impl State {
    pub fn new(cwd: &Path) -> Self {
        Self {
            reachable: true,
            cwd: cwd.into(),
            cwd_unknown: false,
            directory_stack: Vec::new(),
            exports_all: false,
            globs_hidden: false,
            traces: false,
            pipefail: false,
            loaded: Vec::new(),
            variables_unsure: false,
            variables: Rc::default(),
            functions: Rc::default(),
        }
    }

    pub fn values(&self, name: &str) -> Option<&[Rc<str>]> {
        self.variables
            .get(name)
            .map(|variable| variable.values.as_slice())
    }

    pub fn variable_mut(&mut self, name: &str) -> &mut Variable {
        let inherited = || Variable {
            values: vec![SOME_NAME.to_string().into()],
            ..Variable::default()
        };
        Rc::make_mut(&mut self.variables)
            .entry(name.to_owned())
            .or_insert_with(inherited)
    }

    pub fn set_all(&mut self, name: &str, values: impl IntoIterator<Item = impl Into<Rc<str>>>) {
        let exports_all = self.exports_all;
        let variable = self.variable_mut(name);
        variable.values = values.into_iter().map(Into::into).collect();
        variable.exported |= exports_all;
        variable.secrets.clear();
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.set_all(name, [value]);
    }

    pub fn export(&mut self, name: &str, value: &str) {
        self.set(name, value);
        self.variable_mut(name).exported = true;
    }

    /// Puts one variable back as it is in `other`.
    pub fn restore(&mut self, name: &str, other: &Self) {
        let variables = Rc::make_mut(&mut self.variables);
        match other.variables.get(name) {
            Some(variable) => variables.insert(name.to_owned(), variable.clone()),
            None => variables.remove(name),
        };
    }

    pub fn unreachable(self) -> Self {
        Self {
            reachable: false,
            ..self
        }
    }

    /// Forgets whatever `other` disagrees on.
    fn widen(mut self, other: &Self) -> Self {
        self.cwd_unknown |= other.cwd_unknown || self.cwd != other.cwd;
        self.globs_hidden |= other.globs_hidden;
        self.exports_all |= other.exports_all;
        self.traces |= other.traces;
        self.pipefail &= other.pipefail;
        if other.loaded.len() > self.loaded.len() {
            self.loaded.clone_from(&other.loaded);
        }
        self.variables_unsure |= other.variables_unsure;
        let names = self.variables.keys().chain(other.variables.keys());
        let differing: Vec<_> = names
            .filter(|name| self.variables.get(*name) != other.variables.get(*name))
            .cloned()
            .collect();
        for name in differing {
            self.set(&name, &ANYTHING.to_string());
            self.variable_mut(&name).exported |= other
                .variables
                .get(&name)
                .is_some_and(|variable| variable.exported);
        }
        self
    }
}

/// The states that the shell may be in at one point of a script.
pub type States = Vec<State>;

/// Drops repeated states, and unreachable ones if any other is left.
pub fn merge(mut states: States) -> States {
    if states.len() == 1 {
        return states;
    }
    if states.iter().any(|state| state.reachable) {
        states.retain(|state| state.reachable);
    }
    let mut distinct = States::new();
    for state in states {
        if !distinct.contains(&state) {
            distinct.push(state);
        }
        if distinct.len() > MAX_STATES {
            distinct = widen(distinct);
        }
    }
    distinct
}

/// Merges all the states into one that keeps only what they agree on.
pub fn widen(states: States) -> States {
    states
        .into_iter()
        .reduce(|all, state| all.widen(&state))
        .into_iter()
        .collect()
}

/// The states that follow a command, by its exit status.
#[derive(Default)]
pub struct Flow {
    pub ok: States,
    pub failed: States,
}

impl Flow {
    pub fn either(states: States) -> Self {
        Self {
            ok: states.clone(),
            failed: states,
        }
    }

    /// The shell is in `ok` if the command succeeded, and in `failed` if it did not.
    pub fn by_status(ok: State, failed: State) -> Self {
        Self {
            ok: vec![ok],
            failed: vec![failed],
        }
    }

    pub fn succeeded(state: State) -> Self {
        Self::by_status(state.clone(), state.unreachable())
    }

    pub fn inverted(self) -> Self {
        Self {
            ok: self.failed,
            failed: self.ok,
        }
    }

    pub fn join(self, other: Self) -> Self {
        let both = |a: States, b: States| merge(a.into_iter().chain(b).collect());
        Self {
            ok: both(self.ok, other.ok),
            failed: both(self.failed, other.failed),
        }
    }

    pub fn all(mut self) -> States {
        self.ok.append(&mut self.failed);
        merge(self.ok)
    }
}

/// What is known of the text on a pipe.
#[derive(Debug, Clone, Default)]
pub enum Stream {
    #[default]
    Unknown,
    /// File names, refs or numbers.
    Names,
    /// Each line is a name, a space and then any text.
    NameFirst,
    Text(Rc<str>),
    File(Rc<Path>),
    /// One path to a line. `within` stands for them all once a filter has dropped some.
    Paths {
        found: Rc<[String]>,
        within: Rc<[String]>,
    },
}

impl Stream {
    pub fn text(text: impl Into<Rc<str>>) -> Self {
        Self::Text(text.into())
    }

    /// Paths that still stand for all that is left after a filter.
    pub fn paths(paths: Vec<String>) -> Self {
        let found: Rc<[String]> = paths.into();
        Self::Paths {
            within: Rc::clone(&found),
            found,
        }
    }

    pub fn content(&self) -> String {
        match self {
            Self::Unknown | Self::NameFirst | Self::File(_) => ANYTHING.to_string(),
            Self::Names => SOME_NAME.to_string(),
            Self::Text(text) => text.to_string(),
            Self::Paths { found, .. } => found.join("\n"),
        }
    }

    /// Gives what is left after a program that keeps some of the lines.
    pub fn filtered(&self) -> Self {
        match self {
            Self::Paths { within, .. } => Self::Paths {
                found: Rc::clone(within),
                within: Rc::clone(within),
            },
            Self::Names | Self::NameFirst => self.clone(),
            Self::Unknown | Self::Text(_) | Self::File(_) => Self::Unknown,
        }
    }
}
