//! What programs do with their arguments.
//!
//! Most of the knowledge is in [`table`], in the terms that [`spec`] defines, and this file applies
//! it. The other modules hold code for programs that a row of the table cannot describe.

mod archives;
mod awk;
mod call;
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
mod tokens;
mod undescribed;
mod wrappers;

use crate::effect::{Effect, Reach};
use crate::invocation::Invocation;
use crate::programs::spec::{Arguments, Operands, Prints, Program, Role};
use crate::text::listed;
use crate::value::ANYTHING;
use crate::walk::{State, Stream, Walker};
use crate::{families, glob, text, value};

/// One start of an external program, while its effects are being worked out. [`call`] has the
/// methods with which the other modules report them.
pub struct Call<'a, 'w> {
    walker: &'a mut Walker<'w>,
    /// The program's own copy, since it cannot change the shell's state.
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
            self.invocation.inspects = true;
            self.invocation.harmless = true;
        }
        environment::describe(self);
        if !self.invocation.inspects {
            harms::describe(self);
        }
    }

    /// Gathers the effects that a row of a table describes.
    fn apply(&mut self, program: &Program, words: &[String]) {
        let trusted = self.invocation.is_system_program();
        self.invocation.inspects = program.inspects && trusted;
        self.invocation.harmless = program.harmless && trusted;
        self.invocation.needs_grant &= !(program.needs_no_grant && trusted);
        let arguments = program.parse(words);
        let operands = program.operands_of(&arguments);
        let kind = program.kind_of_operands(&arguments);
        self.check_computed_options(program, &arguments);
        self.check_unlisted_options(program, &arguments);
        self.apply_options(&arguments, operands);
        let only_reads_input = kind != Operands::Read || operands.iter().all(|word| word == "-");
        self.walker.output = match program.prints {
            Prints::Names => Stream::Names,
            Prints::SomeLines if operands.is_empty() => self.walker.input.filtered(),
            Prints::AllLines if only_reads_input => self.walker.input.clone(),
            _ => Stream::Unknown,
        };
        match kind {
            Operands::Command if program.needs_no_grant => self.start(operands),
            Operands::Command => self.launch(|call| call.start(operands)),
            Operands::Script => self.shell(&operands.join(" "), &[]),
            _ => self.apply_to_files(kind, operands),
        }
        self.pass_secrets_on(&arguments);
        if let Some(special) = program.special {
            special(self, &arguments);
        }
        if matches!(self.walker.input, Stream::NameFirst)
            && takes_first_word(self.invocation.name(), &self.invocation.arguments)
        {
            self.walker.output = Stream::Names;
        }
    }

    /// Reports a computed argument that could be an option which writes or runs something.
    fn check_computed_options(&mut self, program: &Program, arguments: &Arguments) {
        if program.options_first || !program.has_risky_options() {
            return;
        }
        let could_be_option =
            |word: &String| word.strip_prefix('-').unwrap_or(word).starts_with(ANYTHING);
        if arguments
            .flags
            .iter()
            .any(|flag| flag.name.contains(ANYTHING))
            || arguments.before_dashes().iter().any(could_be_option)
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
    }

    /// Reports the first option that the description does not account for.
    fn check_unlisted_options(&mut self, program: &Program, arguments: &Arguments) {
        let Some(flag) = arguments
            .flags
            .iter()
            .find(|flag| !program.knows(&flag.name))
        else {
            return;
        };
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
        for flag in &arguments.flags {
            let Some(value) = flag.value.as_deref() else {
                continue;
            };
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

    fn apply_to_files(&mut self, kind: Operands, operands: &[String]) {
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
}

/// Whether this is one of the usual ways of keeping only each line's first word.
fn takes_first_word(program: &str, arguments: &[String]) -> bool {
    let all = arguments.concat().replace(' ', "");
    matches!(
        (program, all.as_str()),
        ("sed", "s/.*//" | "s/.*$//") | ("cut", "-d-f1" | "-f1-d") | ("awk", "{print$1}")
    ) && (program == "awk" || arguments.concat().contains(' '))
}
