//! `git`: its global options, its subcommands, and the ways of skipping its hooks.

mod config;
mod discards;
mod files;
mod steps;
mod subcommands;

use crate::effect::Evasion;
use crate::families;
use crate::parse::plain_words;
use crate::programs::Call;
pub use crate::programs::git::config::configuration_variables;
use crate::programs::spec::{Arguments, Program};
use crate::text::{listed, split_optional};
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
    let globals = words.get(..words.len() - rest.len()).unwrap_or_default();
    let subcommand = rest.first().map_or("", String::as_str);
    let arguments = rest.get(1..).unwrap_or_default();
    if let Some(folder) = call.variable("GIT_WORK_TREE").map(str::to_owned) {
        call.change_directory(&folder);
    }
    let own_alias = apply_global_options(call, globals, subcommand);
    if listed(RUNS_HOOKS, subcommand) {
        hook_switches(call);
    }
    let git = call.walker.surroundings.git;
    if let Some(program) = subcommands::find(subcommand) {
        known(call, program, subcommand, arguments);
    } else if subcommand.is_empty() {
        call.invocation.inspects = true;
        call.invocation.harmless = true;
    } else if !value::is_literal(subcommand) {
        call.unknown("a git subcommand that is computed");
    } else if let Some(alias) = own_alias.or_else(|| git.alias(&call.state.cwd, subcommand)) {
        call.launch(|call| run_alias(call, &alias, arguments));
    } else {
        skips_by_flag(call, &subcommands::ANY.parse(arguments), subcommand);
    }
}

/// Follows the options before the subcommand. Returns the alias that they define for it, if any.
fn apply_global_options(call: &mut Call, words: &[String], subcommand: &str) -> Option<String> {
    let mut alias = None;
    let mut words = words.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let (option, joined) = split_optional(word, '=');
        let mut value = || joined.or_else(|| words.next()).unwrap_or_default();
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
                config::inline_setting(call, key, &text);
                if key.to_lowercase().strip_prefix("alias.") == Some(subcommand) {
                    alias = Some(text);
                }
            }
            "--git-dir" if listed(RUNS_HOOKS, subcommand) && !is_usual_git_dir(value()) => {
                call.evades(Evasion::SkipsGitHooks("--git-dir".into()));
            }
            "--exec-path" if joined.is_some() => {
                call.unknown("`git --exec-path`, which changes what runs")
            }
            _ => {}
        }
    }
    alias
}

/// A git directory with another name may be a copy that has no hooks.
fn is_usual_git_dir(folder: &str) -> bool {
    folder.trim_end_matches('/').ends_with(".git")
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
    if let Some(name) = variable_that_skips_hooks(call) {
        call.evades(Evasion::SkipsGitHooks(format!("setting {name}")));
    }
}

fn variable_that_skips_hooks(call: &Call) -> Option<&'static str> {
    for (name, harmless) in HOOK_SWITCHES {
        if let Some(text) = call.variable(name)
            && !text.is_empty()
            && !listed(harmless, text)
        {
            return Some(name);
        }
    }
    // Our git hooks let a commit pass if checkrein is not installed, so a `PATH` that hides
    // checkrein skips them.
    if let Some(path) = call.variable("PATH")
        && !path.contains(value::SOME_NAME)
    {
        return Some("PATH");
    }
    (!is_usual_git_dir(call.variable("GIT_DIR")?)).then_some("GIT_DIR")
}

fn run_alias(call: &mut Call, alias: &str, arguments: &[String]) {
    if let Some(source) = alias.strip_prefix('!') {
        call.shell(&format!("{source} \"$@\""), arguments);
    } else if let Some(words) = plain_words(&format!("git {alias}"))
        && let Some(first) = words.get(1)
        && (subcommands::find(first).is_some() || first.starts_with('-'))
    {
        call.start(&[&words, arguments].concat());
    } else {
        call.unknown("a git alias that is not understood");
    }
}
