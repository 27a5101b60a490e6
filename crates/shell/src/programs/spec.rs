//! The terms in which [`super::table`] describes a program, and the parser that takes a program's
//! arguments apart by that description.

use crate::programs::Call;
use crate::text::{listed, split_optional};

/// What a program does with its operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operands {
    /// Nothing that matters: names, refs or text.
    Ignored,
    Read,
    Written,
    /// Written anew, so that what they held is gone.
    Replaced,
    /// Read and written back.
    Edited,
    /// Removed for good.
    Deleted,
    /// Removed with nothing lost: moved, put in the trash, or empty.
    Removed,
    NewFolders,
    /// The first is read and the second written, as by `uniq`.
    InputThenOutput,
    /// A program and its arguments.
    Command,
    /// Shell code.
    Script,
}

/// What an option's value is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The option has no value, and is listed so that its abbreviations are known.
    Switch,
    Text,
    /// Like `Text`, but an abbreviation of the option is recognised too. Use it where a `special`
    /// function looks for the option.
    AbbreviableText,
    /// Text that is there only if joined to the option, as in `-i.bak`.
    JoinedText,
    /// The option takes two values: a name, and then text. For `NamedFile` the second is a file
    /// that is read.
    NamedText,
    NamedFile,
    Reads,
    /// A file of variables for the program.
    Loads,
    /// A glob that picks files to read.
    Selects,
    Writes,
    Runs,
    /// The folder that the program moves to.
    Folder,
    /// A value whose effect we cannot work out, and which is reported as unknown.
    Opaque,
}

#[derive(Clone, Copy)]
pub struct Program {
    /// The program's names. Like every list here, they are separated by spaces.
    pub names: &'static str,
    pub operands: Operands,
    pub options: &'static [(&'static str, Role)],
    /// If given, these are its only harmless options besides `options`. Any other is reported as
    /// unknown.
    pub switches: Option<&'static str>,
    /// If given, the first operand is a pattern or a mode and not a file, unless one of these
    /// options supplied it.
    pub skips_first_unless: Option<&'static str>,
    /// Options that turn reading into editing.
    pub edits_with: &'static str,
    /// Options that turn editing into reading, or replacing into appending.
    pub checks_with: &'static str,
    /// Options end at the first operand.
    pub options_first: bool,
    /// It only looks at things, so `@inspect` covers it.
    pub inspects: bool,
    /// It writes nothing but what its description says.
    pub harmless: bool,
    /// It may run without an entry in the agent's `run` list.
    pub needs_no_grant: bool,
    pub prints: Prints,
    /// A function that reports the effects which the fields above cannot express.
    pub special: Option<fn(&mut Call, &Arguments)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prints {
    Anything,
    /// File names, refs or numbers.
    Names,
    /// Some lines of its input.
    SomeLines,
    /// All lines of its input.
    AllLines,
}

/// A program that changes only the files that its description names.
pub const fn tool(names: &'static str, operands: Operands) -> Program {
    Program {
        names,
        operands,
        options: &[],
        switches: None,
        skips_first_unless: None,
        edits_with: "",
        checks_with: "",
        options_first: false,
        inspects: false,
        harmless: true,
        needs_no_grant: false,
        prints: Prints::Anything,
        special: None,
    }
}

/// A program that only looks at things, and so is covered by `@inspect`.
pub const fn viewer(names: &'static str, operands: Operands) -> Program {
    Program {
        inspects: true,
        ..tool(names, operands)
    }
}

/// A program that may also have effects which its description does not list, such as an
/// interpreter.
pub const fn open_ended(names: &'static str, operands: Operands) -> Program {
    Program {
        harmless: false,
        ..tool(names, operands)
    }
}

/// A program that only starts another, and so needs no grant.
pub const fn wrapper(names: &'static str) -> Program {
    Program {
        needs_no_grant: true,
        options_first: true,
        ..tool(names, Operands::Command)
    }
}

/// A program that starts another, as `npx` does. It needs a grant, which then covers what it
/// starts.
pub const fn launcher(names: &'static str) -> Program {
    Program {
        options_first: true,
        ..open_ended(names, Operands::Command)
    }
}

impl Program {
    pub const fn options(self, options: &'static [(&'static str, Role)]) -> Self {
        Self { options, ..self }
    }

    /// The first operand is no file, as with the duration in `timeout 5 make`.
    pub const fn skips_first(self) -> Self {
        self.skips_first_unless("")
    }

    pub const fn skips_first_unless(self, options: &'static str) -> Self {
        Self {
            skips_first_unless: Some(options),
            ..self
        }
    }

    pub const fn only_switches(self, switches: &'static str) -> Self {
        Self {
            switches: Some(switches),
            ..self
        }
    }

    /// Whether the option is one that the description accounts for. Without a list of switches, all
    /// are.
    pub fn knows(&self, option: &str) -> bool {
        let is_listed = |switches| {
            listed(switches, option)
                || listed("--help --version", option)
                || listed(self.edits_with, option)
        };
        self.switches.is_none_or(is_listed) || self.option(option).is_some()
    }

    pub const fn edits_with(self, edits_with: &'static str) -> Self {
        Self { edits_with, ..self }
    }

    pub const fn checks_with(self, checks_with: &'static str) -> Self {
        Self {
            checks_with,
            ..self
        }
    }

    pub const fn options_first(self) -> Self {
        Self {
            options_first: true,
            ..self
        }
    }

    pub const fn needs_no_grant(self) -> Self {
        Self {
            needs_no_grant: true,
            ..self
        }
    }

    pub const fn prints(self, prints: Prints) -> Self {
        Self { prints, ..self }
    }

    pub const fn special(self, special: fn(&mut Call, &Arguments)) -> Self {
        Self {
            special: Some(special),
            ..self
        }
    }

    /// Works like [`Self::special`], but replaces what is usually done with the operands.
    pub const fn special_operands(self, special: fn(&mut Call, &Arguments)) -> Self {
        Self {
            operands: Operands::Ignored,
            ..self.special(special)
        }
    }

    /// The operands to which [`Self::operands`] applies, without a leading pattern or mode.
    pub fn operands_of<'a>(&self, arguments: &'a Arguments) -> &'a [String] {
        let skips_first = self
            .skips_first_unless
            .is_some_and(|options| !arguments.has(options));
        // BSD's `sed -i ''` takes an empty suffix as a word of its own.
        let has_empty_suffix = arguments.has(self.edits_with) && arguments.operand(0) == Some("");
        arguments.operands_from(usize::from(skips_first) + usize::from(has_empty_suffix))
    }

    /// What the program does with its operands, given these options.
    pub fn kind_of_operands(&self, arguments: &Arguments) -> Operands {
        match self.operands {
            Operands::Read if arguments.has(self.edits_with) => Operands::Edited,
            Operands::Edited if arguments.has(self.checks_with) => Operands::Read,
            Operands::Replaced if arguments.has(self.checks_with) => Operands::Written,
            kind => kind,
        }
    }

    /// Whether an option can make it write or run something.
    pub fn has_risky_options(&self) -> bool {
        !self.edits_with.is_empty()
            || self
                .options
                .iter()
                .any(|(_, role)| matches!(role, Role::Writes | Role::Runs | Role::Opaque))
    }

    /// The option's full name and role. Most programs accept a prefix of a long name, so one is
    /// recognised for every role but `Text`.
    fn option(&self, name: &str) -> Option<(&'static str, Role)> {
        let all = || {
            self.options
                .iter()
                .flat_map(|(names, role)| names.split_ascii_whitespace().map(|name| (name, *role)))
        };
        let abbreviates = |(full, role): &(&str, Role)| {
            name.len() > 2 && full.starts_with(name) && *role != Role::Text
        };
        all()
            .find(|(full, _)| *full == name)
            .or_else(|| all().find(abbreviates))
    }

    pub fn parse(&self, words: &[String]) -> Arguments {
        let mut parsed = Arguments::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            if word == "--" {
                parsed.dashes_at = Some(parsed.operands.len());
                break;
            }
            if word.len() < 2 || !word.starts_with('-') {
                parsed.operands.push(word.clone());
                if self.options_first {
                    break;
                }
                continue;
            }
            let (name, joined) = split_optional(word, '=');
            let is_whole_option = self
                .options
                .iter()
                .any(|(names, _)| name.len() > 2 && listed(names, name));
            if word.starts_with("--") || is_whole_option {
                parsed.push(name, self.option(name), joined, &mut words);
                continue;
            }
            let mut letters = word.chars();
            letters.next();
            while let Some(letter) = letters.next() {
                let name = format!("-{letter}");
                let known = self.option(&name);
                let takes_value = known.is_some_and(|(_, role)| role != Role::Switch);
                let rest = letters.as_str();
                let joined = (takes_value && !rest.is_empty()).then_some(rest);
                parsed.push(&name, known, joined, &mut words);
                if takes_value {
                    break;
                }
            }
        }
        parsed.operands.extend(words.cloned());
        parsed
    }
}

#[derive(Debug)]
pub struct Flag {
    pub name: String,
    pub role: Role,
    pub value: Option<String>,
}

#[derive(Debug, Default)]
pub struct Arguments {
    pub flags: Vec<Flag>,
    pub operands: Vec<String>,
    /// How many operands came before `--`.
    pub dashes_at: Option<usize>,
}

impl Arguments {
    fn push(
        &mut self,
        name: &str,
        known: Option<(&str, Role)>,
        joined: Option<&str>,
        rest: &mut std::slice::Iter<String>,
    ) {
        let (name, role) = known.unwrap_or((name, Role::Switch));
        let value = match role {
            Role::Switch | Role::JoinedText => joined.map(str::to_owned),
            Role::NamedText | Role::NamedFile => rest.nth(1).cloned(),
            _ => joined.map(str::to_owned).or_else(|| rest.next().cloned()),
        };
        self.flags.push(Flag {
            name: name.to_owned(),
            role,
            value,
        });
    }

    pub fn has(&self, names: &str) -> bool {
        self.flags.iter().any(|flag| listed(names, &flag.name))
    }

    pub fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a str> {
        self.flags
            .iter()
            .filter(move |flag| listed(names, &flag.name))
            .filter_map(|flag| flag.value.as_deref())
    }

    pub fn value<'a>(&'a self, names: &'a str) -> Option<&'a str> {
        self.values(names).last()
    }

    pub fn operand(&self, index: usize) -> Option<&str> {
        self.operands.get(index).map(String::as_str)
    }

    pub fn operands_from(&self, index: usize) -> &[String] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// The operands that the program would take for options, if they began with a dash.
    pub fn before_dashes(&self) -> &[String] {
        self.operands
            .get(..self.dashes_at.unwrap_or(self.operands.len()))
            .unwrap_or_default()
    }
}
