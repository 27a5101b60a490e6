//! What programs do with their arguments.
//!
//! Most of the knowledge is in [`table`], in the terms that [`spec`] defines, and this file applies
//! it. The other modules hold code for programs that a row of the table cannot describe.

mod archives;
mod awk;
mod clients;
mod copying;
mod environment;
mod fd;
mod find;
mod git;
pub mod harms;
mod inline;
mod jj;
mod lookups;
mod printers;
mod queries;
mod scripts;
mod searches;
mod sed;
mod spec;
mod table;
mod undescribed;
mod wrappers;

use crate::effect::{Effect, Evasion, Reach};
use crate::families;
use crate::fs::normalize;
use crate::input::Dialect;
use crate::invocation::Invocation;
use crate::programs::spec::{Arguments, Operands, Prints, Program, Role};
use crate::text::listed;
use crate::value::{ANYTHING, BELOW};
use crate::walk::{State, Stream, Walker, is_usually_exported};
use crate::{glob, text, value};

/// One start of an external program, while its effects are being worked out.
pub struct Call<'a, 'w> {
    walker: &'a mut Walker<'w>,
    state: State,
    invocation: Invocation,
}

/// Gathers the effects of starting the program that `words` name.
pub fn start(walker: &mut Walker, words: &[String], state: &State) {
    let Some((program, arguments)) = words.split_first() else {
        return;
    };
    walker.output = Stream::Unknown;
    if !value::is_literal(program) {
        walker.unknown("a program whose name is computed");
        if !value::is_literal(text::base_name(program)) {
            return;
        }
    }
    walker.spend(arguments.iter().map(|word| word.len() / 64 + 1).sum());
    walker.nested(|walker| {
        let invocation = Invocation {
            needs_grant: !walker.launched,
            is_reachable: state.reachable,
            decides_status: walker.decides_status,
            ..Invocation::new(
                &walker.surroundings.disk.platform().program(program),
                arguments,
                &state.cwd,
            )
        };
        let slot = walker.reserve();
        let mut call = Call {
            walker,
            state: state.clone(),
            invocation,
        };
        call.describe(words);
        call.walker.fill(slot, Effect::Run(call.invocation));
    });
}

impl Call<'_, '_> {
    fn describe(&mut self, words: &[String]) {
        let arguments = words.get(1..).unwrap_or_default();
        let name = self.invocation.name().to_owned();
        if let Some(inner) = wrappers::unwrap_own(self.walker.surroundings.wrappers, words) {
            self.invocation.needs_grant = false;
            return self.start(inner);
        }
        if name == "git" {
            git::describe(self, arguments);
        } else if let Some((program, rest)) = table::find(&name, arguments) {
            self.apply(program, rest);
        } else if !families::has_subcommands(&name) || name == "aws" {
            undescribed::describe(self);
        }
        undescribed::shorthand(self);
        scripts::describe(self);
        if lookups::is_question(&self.invocation) {
            (self.invocation.inspects, self.invocation.harmless) = (true, true);
        }
        environment::describe(self);
        if !self.invocation.inspects {
            harms::describe(self);
        }
    }

    fn apply(&mut self, program: &Program, words: &[String]) {
        let trusted = self.invocation.is_system_program();
        self.invocation.inspects = program.inspects && trusted;
        self.invocation.harmless = program.harmless && trusted;
        self.invocation.needs_grant &= !(program.needs_no_grant && trusted);
        let arguments = program.parse(words);
        // BSD's `sed -i ''` takes an empty suffix as a word of its own.
        let skipped =
            usize::from(
                program
                    .skips_first_unless
                    .is_some_and(|unless| !arguments.has(unless)),
            ) + usize::from(arguments.has(program.edits_with) && arguments.operand(0) == Some(""));
        let operands = arguments.operands_from(skipped);
        let could_be_option =
            |word: &String| word.starts_with(ANYTHING) || word.starts_with(&format!("-{ANYTHING}"));
        let flag_is_computed = arguments
            .flags
            .iter()
            .any(|flag| flag.name.contains(ANYTHING));
        if program.has_risky_options()
            && !program.options_first
            && (flag_is_computed || arguments.before_dashes().iter().any(could_be_option))
        {
            let name = self.invocation.name();
            // `--` would not help `sed`, whose script can write too.
            let help = if name == "sed" {
                ""
            } else {
                " (put `--` before it)"
            };
            self.unknown(format!(
                "a computed argument of `{name}` that could be an option{help}"
            ));
        }
        if let Some(flag) = arguments
            .flags
            .iter()
            .find(|flag| !program.knows(&flag.name))
        {
            let name = if flag.name.len() < 30 {
                value::shown(&flag.name)
            } else {
                "…".into()
            };
            self.unknown(format!(
                "the option `{name}` of `{}`, which is not known to be harmless",
                self.invocation.name()
            ));
        }
        self.apply_options(&arguments, operands);
        let kind = match program.operands {
            Operands::Read if arguments.has(program.edits_with) => Operands::Edited,
            Operands::Edited if arguments.has(program.checks_with) => Operands::Read,
            Operands::Replaced if arguments.has(program.checks_with) => Operands::Written,
            kind => kind,
        };
        self.walker.output = match program.prints {
            Prints::Names => Stream::Names,
            Prints::SomeLines if operands.is_empty() => self.walker.input.filtered(),
            Prints::AllLines
                if operands.iter().all(|operand| operand == "-") || kind != Operands::Read =>
            {
                self.walker.input.clone()
            }
            _ => Stream::Unknown,
        };
        self.apply_operands(kind, operands, program.needs_no_grant);
        self.pass_secrets_on(&arguments);
        if let Some(special) = program.special {
            special(self, &arguments);
        }
        if takes_first_word(self.invocation.name(), &self.invocation.arguments)
            && matches!(self.walker.input, Stream::NameFirst)
        {
            self.walker.output = Stream::Names;
        }
    }

    /// A program that only shows its input, or its arguments, also shows any secret in them.
    fn pass_secrets_on(&mut self, arguments: &Arguments) {
        let name = self.invocation.name();
        let only_counts = name == "wc"
            || name.ends_with("sum")
            || (listed("grep egrep fgrep rg", name) && arguments.has("-c -q --count --quiet"));
        if listed("echo printf", name) {
            self.walker.prints_arguments();
        } else if name == "printenv" {
            self.walker
                .prints_variables(&arguments.operands, &self.state);
        } else if (self.invocation.inspects && !only_counts) || name == "tee" {
            self.walker.prints_input();
        }
    }

    fn apply_options(&mut self, arguments: &Arguments, operands: &[String]) {
        for (flag, value) in arguments
            .flags
            .iter()
            .filter_map(|flag| Some((flag, flag.value.as_deref()?)))
        {
            match flag.role {
                Role::Reads | Role::NamedFile => self.read(value),
                Role::Loads => self.state.load(self.state.cwd.join(value)),
                Role::Writes => self.overwrite(value),
                Role::Runs => self.probable_shell(value),
                Role::Folder => self.change_directory(value),
                Role::Opaque => self.unknown(format!(
                    "the option `{}` of `{}`",
                    flag.name,
                    self.invocation.name()
                )),
                Role::Selects if !value.starts_with('!') && !arguments.has("--files") => {
                    let here = [".".to_owned()];
                    for folder in if operands.is_empty() { &here } else { operands } {
                        self.read_selected(folder, value.trim_start_matches("**/"));
                    }
                }
                _ => {}
            }
        }
    }

    fn apply_operands(&mut self, kind: Operands, operands: &[String], needs_no_grant: bool) {
        match kind {
            Operands::Command if needs_no_grant => return self.start(operands),
            Operands::Command => return self.launch(|call| call.start(operands)),
            Operands::Script => return self.shell(&operands.join(" "), &[]),
            _ => {}
        }
        for (index, operand) in operands.iter().enumerate() {
            match kind {
                Operands::Read => self.read(operand),
                Operands::InputThenOutput if index == 0 => self.read(operand),
                Operands::Written => self.write(operand),
                Operands::Replaced | Operands::InputThenOutput => self.overwrite(operand),
                Operands::Deleted => self.delete(operand),
                Operands::Edited => self.edit(operand),
                Operands::Removed => self.remove(operand),
                Operands::NewFolders => self.walker.write(operand, Reach::NewFolder, &self.state),
                Operands::Ignored | Operands::Command | Operands::Script => {}
            }
        }
    }

    /// Notes the reads that a filter such as `--include='*.pem'` implies: the filter's own text as
    /// a name, and the entries of `folder` that it matches. The folders below are not listed.
    fn read_selected(&mut self, folder: &str, filter: &str) {
        let choices = filter
            .split_once('{')
            .and_then(|(head, rest)| Some((head, rest.split_once('}')?)));
        if let Some((head, (choices, tail))) = choices
            && self.walker.spend(filter.len())
        {
            for choice in choices.split(',') {
                self.read_selected(
                    folder,
                    &format!("{head}{choice}{}", tail.replace(['{', '}'], "")),
                )
            }
            return;
        }
        if filter.trim_matches('*').is_empty() {
            return;
        }
        let entries = self
            .walker
            .surroundings
            .disk
            .entries(&self.state.cwd.join(folder));
        let picked = entries
            .into_iter()
            .map(|(name, _)| name)
            .filter(|name| glob::matches(filter, name));
        let unprefixed = filter.strip_suffix('*').map(str::to_owned);
        for name in picked.chain([filter.to_owned()]).chain(unprefixed) {
            self.read(&format!("{folder}/{name}"));
        }
    }

    fn read(&mut self, path: &str) {
        // A path that `find` or the like merely came across does not usually count as read. These
        // programs print the whole file, so for them it does.
        let prints = listed(
            "cat tac head tail nl base64 base32 od xxd hexdump strings less more bat",
            self.invocation.name(),
        );
        if path != "-" {
            self.walker.read(
                if prints {
                    path.trim_end_matches(value::INCIDENTAL)
                } else {
                    path
                },
                Reach::Content,
                &self.state,
            );
        }
    }

    fn write(&mut self, path: &str) {
        if path != "-" {
            self.walker.write(path, Reach::Content, &self.state);
        }
    }

    fn overwrite(&mut self, path: &str) {
        if path != "-" {
            self.walker.overwrite(path, &self.state);
        }
    }

    fn edit(&mut self, path: &str) {
        self.read(path);
        self.write_within(path);
    }

    /// A write of this file, or of some files in this folder.
    fn write_within(&mut self, path: &str) {
        if self.is_folder(path) {
            self.write_below(path)
        } else {
            self.write(path)
        }
    }

    /// A write of files in `folder` that the program chooses.
    fn write_below(&mut self, folder: &str) {
        self.write(&format!("{folder}/{BELOW}"));
    }

    /// The entry leaves its place, which counts as a write. Its content need not be lost.
    fn remove(&mut self, path: &str) {
        self.walker.write(path, Reach::Whole, &self.state);
    }

    /// The entry is removed, and its content is lost.
    fn delete(&mut self, path: &str) {
        self.remove(path);
        self.discard(path);
    }

    /// The content is lost. This notes no write.
    fn discard(&mut self, path: &str) {
        self.walker.discard(path, &self.state);
    }

    fn is_folder(&self, path: &str) -> bool {
        self.walker.is_folder(path, &self.state)
    }

    fn unknown(&mut self, what: impl Into<String>) {
        self.walker.unknown(what);
    }

    fn evades(&mut self, evasion: Evasion) {
        self.walker.emit(Effect::Evades(evasion));
    }

    fn change_directory(&mut self, folder: &str) {
        if value::has_known_folder(folder) {
            self.state.cwd = self.state.cwd.join(folder).into();
            self.state.cwd_unknown &= !folder.starts_with('/');
        } else {
            self.state.cwd_unknown = true;
        }
    }

    fn start(&mut self, words: &[String]) {
        start(self.walker, words, &self.state);
    }

    /// Runs `inner` as a launcher would, so that the programs which it starts need no grant of
    /// their own.
    fn launch(&mut self, inner: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.walker.launched, true);
        inner(self);
        self.walker.launched = outer;
    }

    fn shell(&mut self, source: &str, arguments: &[String]) {
        self.walker
            .child_shell(source, arguments, Dialect::Bash, &self.state);
    }

    /// Walks text that is probably shell code, such as a pager's command. Bad syntax there is an
    /// unknown effect, and not an error.
    fn probable_shell(&mut self, source: &str) {
        let output = std::mem::take(&mut self.walker.output);
        self.walker.probable_shell(source, &self.state);
        self.walker.output = output;
    }

    /// The value of a variable that the command set and the program inherits.
    fn variable(&self, name: &str) -> Option<&str> {
        let variable = self
            .state
            .variables
            .get(name)
            .filter(|variable| variable.exported || is_usually_exported(name))?;
        variable.values.first().map(AsRef::as_ref)
    }

    /// The root of the repository that holds the current folder.
    fn top_level(&self) -> Option<String> {
        let disk = self.walker.surroundings.disk;
        let cwd = normalize(&self.state.cwd);
        if self.state.cwd_unknown {
            return None;
        }
        let top = cwd
            .ancestors()
            .find(|folder| disk.kind(&folder.join(".git")).is_some())?;
        Some(top.to_string_lossy().into_owned())
    }
}

/// Whether this is one of the usual ways of keeping only each line's first word.
fn takes_first_word(program: &str, arguments: &[String]) -> bool {
    let all = arguments.concat().replace(' ', "");
    matches!(
        (program, all.as_str()),
        ("sed", "s/.*//" | "s/.*$//") | ("cut", "-d-f1" | "-f1-d") | ("awk", "{print$1}")
    ) && (program == "awk" || arguments.concat().contains(' '))
}
