//! `git`: its global options, its subcommands, and the ways of skipping its hooks.

mod config;
mod discards;
mod steps;
mod subcommands;

use crate::effect::Evasion;
use crate::families;
use crate::parse::plain_words;
use crate::programs::Call;
pub use crate::programs::git::config::configuration_variables;
use crate::programs::spec::{Arguments, Program};
use crate::text::listed;
use crate::value;

/// Subcommands that run hooks which can refuse.
const RUNS_HOOKS: &str = "commit merge push pull rebase am cherry-pick revert";

/// Variables that switch a hook manager off, and the values that leave it on.
const HOOK_SWITCHES: &[(&str, &str)] = &[
    ("HUSKY", "1 2"),
    ("HUSKY_SKIP_HOOKS", "0"),
    ("LEFTHOOK", "1 true"),
    ("LEFTHOOK_EXCLUDE", ""),
    ("LEFTHOOK_BIN", ""),
    ("LEFTHOOK_CONFIG", ""),
    ("SKIP", ""),
    ("PREK_SKIP", ""),
    ("PRE_COMMIT_ALLOW_NO_CONFIG", ""),
    ("SKIP_SIMPLE_GIT_HOOKS", "0"),
    ("OVERCOMMIT_DISABLE", "0"),
    ("CHECKREIN_HOOK_INNER", ""),
];

pub fn describe(call: &mut Call, words: &[String]) {
    let rest = families::after_global_options("git", words);
    let mut globals = words.iter().take(words.len() - rest.len());
    let subcommand = rest.first().map_or("", String::as_str);
    let mut aliases = Vec::new();
    if let Some(folder) = call.variable("GIT_WORK_TREE").map(str::to_owned) {
        call.change_directory(&folder);
    }
    while let Some(word) = globals.next() {
        let (option, joined) = word
            .split_once('=')
            .map_or((word.as_str(), None), |(option, value)| {
                (option, Some(value))
            });
        let mut value = || {
            joined
                .or_else(|| globals.next().map(String::as_str))
                .unwrap_or_default()
        };
        match option {
            "-C" | "--work-tree" => call.change_directory(value()),
            "-c" | "--config-env" => {
                let setting = value();
                let (key, text) = setting.split_once('=').unwrap_or((setting, "true"));
                let text = if option == "-c" {
                    text.to_owned()
                } else {
                    call.variable(text)
                        .map_or(value::ANYTHING.into(), str::to_owned)
                };
                aliases.extend(
                    key.to_lowercase()
                        .strip_prefix("alias.")
                        .filter(|name| *name == subcommand)
                        .map(|_| text.clone()),
                );
                config::inline_setting(call, key, &text);
            }
            "--git-dir"
                if listed(RUNS_HOOKS, subcommand)
                    && !value().trim_end_matches('/').ends_with(".git") =>
            {
                call.evades(Evasion::SkipsGitHooks("--git-dir".into()));
            }
            "--exec-path" if joined.is_some() => {
                call.unknown("`git --exec-path`, which changes what runs")
            }
            _ => {}
        }
    }
    let arguments = rest.get(1..).unwrap_or_default();
    if listed(RUNS_HOOKS, subcommand) {
        hook_switches(call);
    }
    match subcommands::find(subcommand) {
        Some(program) => known(call, program, subcommand, arguments),
        None if subcommand.is_empty() => {
            (call.invocation.inspects, call.invocation.harmless) = (true, true)
        }
        None if !value::is_literal(subcommand) => call.unknown("a git subcommand that is computed"),
        None => {
            let alias = aliases.pop().or_else(|| {
                call.walker
                    .surroundings
                    .git
                    .alias(&call.state.cwd, subcommand)
            });
            match alias {
                Some(alias) => call.launch(|call| run_alias(call, &alias, arguments)),
                None => skips_by_flag(call, &subcommands::ANY.parse(arguments), subcommand),
            }
        }
    }
}

fn known(call: &mut Call, program: &Program, subcommand: &str, words: &[String]) {
    call.apply(program, words);
    let arguments = program.parse(words);
    steps::describe(call, subcommand, &arguments);
    if listed(RUNS_HOOKS, subcommand) {
        skips_by_flag(call, &arguments, subcommand);
    }
}

fn skips_by_flag(call: &mut Call, arguments: &Arguments, subcommand: &str) {
    if subcommand == "commit" && arguments.has("--dry-run") {
        return;
    }
    let short_form_skips = listed("commit am", subcommand);
    // git accepts a prefix of a long option, and the last of `--verify` and `--no-verify` wins.
    let skips = |name: &str| {
        (name.len() >= "--no-v".len() && "--no-verify".starts_with(name))
            || (name == "-n" && short_form_skips)
    };
    let last = arguments
        .flags
        .iter()
        .rev()
        .find(|flag| skips(&flag.name) || flag.name == "--verify");
    if let Some(flag) = last.filter(|flag| flag.name != "--verify") {
        call.evades(Evasion::SkipsGitHooks(format!(
            "git {subcommand} {}",
            flag.name
        )));
    }
}

/// Reports a variable that the command set, and that would turn off git's hooks.
pub fn hook_switches(call: &mut Call) {
    let is_off = |(name, harmless): &&(&str, &str)| {
        call.variable(name)
            .is_some_and(|text| !text.is_empty() && !listed(harmless, text))
    };
    // Our git hooks let a commit pass if checkrein is not installed, so a `PATH` that hides
    // checkrein skips them.
    let hides_checkrein = call
        .variable("PATH")
        .is_some_and(|path| !path.contains(value::SOME_NAME));
    let other_repository = call
        .variable("GIT_DIR")
        .is_some_and(|folder| !folder.trim_end_matches('/').ends_with(".git"));
    let others = [("PATH", hides_checkrein), ("GIT_DIR", other_repository)];
    let switch = HOOK_SWITCHES
        .iter()
        .find(is_off)
        .map(|(name, _)| *name)
        .or(others.iter().find(|(_, set)| *set).map(|(name, _)| *name));
    if let Some(name) = switch {
        call.evades(Evasion::SkipsGitHooks(format!("setting {name}")));
    }
}

fn run_alias(call: &mut Call, alias: &str, arguments: &[String]) {
    match (
        alias.strip_prefix('!'),
        plain_words(&format!("git {alias}")),
    ) {
        (Some(source), _) => call.shell(&format!("{source} \"$@\""), arguments),
        (None, Some(words))
            if words.get(1).is_some_and(|first| {
                subcommands::find(first).is_some() || first.starts_with('-')
            }) =>
        {
            call.start(&[&words, arguments].concat());
        }
        (None, _) => call.unknown("a git alias that is not understood"),
    }
}
