//! Follows values that may be secret through variables, substitutions and pipes, to see whether
//! they are printed.

use std::path::PathBuf;

use crate::danger::Secret;
use crate::effect::{Effect, Reach};
use crate::walk::Walker;
use crate::walk::state::State;

/// Where the output of the command being walked goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Sink {
    /// It goes to the model, or to a file that the model could read.
    #[default]
    Shown,
    /// It goes to a pipe or a substitution.
    PassedOn,
    Dropped,
}

#[derive(Debug, Default)]
pub struct SecretFlow {
    pub sink: Sink,
    /// The secrets in the words that are being expanded.
    pub expanded: Vec<Secret>,
    /// The secrets in the present command's arguments.
    pub in_arguments: Vec<Secret>,
    /// The secrets on its standard input.
    pub in_input: Vec<Secret>,
    /// The secrets in what has been printed to the pipe or the substitution so far.
    pub passed_on: Vec<Secret>,
}

/// Keeps the lists short, since they are copied from command to command.
fn add_new(list: &mut Vec<Secret>, secrets: Vec<Secret>) {
    const MAX_FOLLOWED: usize = 64;
    for secret in secrets {
        if list.len() < MAX_FOLLOWED && !list.contains(&secret) {
            list.push(secret);
        }
    }
}

impl State {
    /// From here on, the file's variables are set.
    pub fn load(&mut self, file: PathBuf) {
        add_new(
            &mut self.loaded,
            vec![Secret::Loaded {
                file,
                variable: None,
            }],
        );
    }

    /// What a variable may hold.
    fn secrets_in(&self, name: &str) -> Vec<Secret> {
        if let Some(variable) = self.variables.get(name) {
            return variable.secrets.clone();
        }
        let from_file = |secret: &Secret| match secret {
            Secret::Loaded { file, .. } => Some(Secret::Loaded {
                file: file.clone(),
                variable: Some(name.to_owned()),
            }),
            Secret::Token(_) => None,
        };
        self.loaded.iter().filter_map(from_file).collect()
    }
}

impl Walker<'_> {
    pub fn prints(&mut self, secrets: Vec<Secret>) {
        match self.secrets.sink {
            Sink::Shown => {
                for secret in secrets {
                    self.emit(Effect::Reveals(secret));
                }
            }
            Sink::PassedOn => add_new(&mut self.secrets.passed_on, secrets),
            Sink::Dropped => {}
        }
    }

    pub fn prints_arguments(&mut self) {
        self.prints(self.secrets.in_arguments.clone());
    }

    pub fn prints_input(&mut self) {
        self.prints(self.secrets.in_input.clone());
    }

    /// With no names, every variable is printed.
    pub fn prints_variables(&mut self, names: &[String], state: &State) {
        if names.is_empty() {
            let assigned = state
                .variables
                .values()
                .flat_map(|variable| &variable.secrets);
            self.prints(state.loaded.iter().chain(assigned).cloned().collect());
        }
        for name in names {
            self.prints(state.secrets_in(name));
        }
    }

    pub(super) fn expands_variable(&mut self, name: &str, state: &State) {
        self.expands(state.secrets_in(name));
    }

    pub(super) fn expands(&mut self, secrets: Vec<Secret>) {
        add_new(&mut self.secrets.expanded, secrets);
    }

    /// Runs `expand`, and gives the secrets in what it expanded.
    pub(super) fn gathering<T>(&mut self, expand: impl FnOnce(&mut Self) -> T) -> (T, Vec<Secret>) {
        let outer = std::mem::take(&mut self.secrets.expanded);
        let result = expand(self);
        (result, std::mem::replace(&mut self.secrets.expanded, outer))
    }

    /// Runs `walk` with its output passed on, and gives the secrets in that output.
    pub(super) fn passing_on(&mut self, walk: impl FnOnce(&mut Self)) -> Vec<Secret> {
        let outer_sink = std::mem::replace(&mut self.secrets.sink, Sink::PassedOn);
        let outer_secrets = std::mem::take(&mut self.secrets.passed_on);
        walk(self);
        self.secrets.sink = outer_sink;
        std::mem::replace(&mut self.secrets.passed_on, outer_secrets)
    }

    /// Runs `expand` for words that go into variables. A file that they merely read is loaded, and
    /// not shown.
    pub(super) fn loading<T>(&mut self, expand: impl FnOnce(&mut Self) -> T) -> T {
        let first = self.effects.len();
        let result = expand(self);
        let own = self.effects.get_mut(first..).unwrap_or_default();
        if own.iter().any(Effect::may_write) {
            return result;
        }
        let mut loaded = Vec::new();
        for effect in own {
            if let Effect::Read(file, Reach::Content) = effect {
                loaded.push(Secret::Loaded {
                    file: file.clone(),
                    variable: None,
                });
                *effect = Effect::Loads(file.clone());
            }
        }
        self.expands(loaded);
        result
    }

    /// In `export $(…)` and the like, the files in the arguments become variables.
    pub fn load_arguments(&mut self, state: &mut State) {
        for secret in &self.secrets.in_arguments {
            if let Secret::Loaded {
                file,
                variable: None,
            } = secret
            {
                state.load(file.clone());
            }
        }
    }

    /// `source FILE`. If the file does not start with an assignment it counts as read and not as
    /// loaded, since the shell's error messages would print its lines.
    pub(super) fn source_file(&mut self, path: &str, state: &mut State) {
        let file = self.place(path, state);
        let text = self.surroundings.disk.text(&file).unwrap_or_default();
        let first_line = text
            .lines()
            .map(str::trim)
            .find(|line| !line.is_empty() && !line.starts_with('#'));
        let sets_variables = first_line.is_none_or(|line| line.trim_end_matches('=').contains('='));
        if !sets_variables || state.traces {
            return self.read(path, Reach::Content, state);
        }
        let ((), loaded) = self
            .gathering(|walker| walker.loading(|walker| walker.read(path, Reach::Content, state)));
        add_new(&mut state.loaded, loaded);
    }
}
