//! git's settings, whether given with `-c`, through the environment or stored by `git config`.

use crate::effect::Evasion;
use crate::programs::Call;
use crate::programs::git::{RUNS_HOOKS, run_alias, subcommands};
use crate::programs::spec::Arguments;
use crate::text::listed;
use crate::value;
use crate::walk::Stream;
use crate::wildcard::matches_any;

const CHOOSES_HOOKS: &str =
    "core.hookspath hook.* include.path includeif.* init.templatedir core.worktree";
const NAMES_COMMAND: &str = "\
    core.pager core.editor core.sshcommand core.askpass core.fsmonitor core.gitproxy \
    core.alternaterefscommand sequence.editor pager.* diff.external diff.*.command diff.*.textconv \
    difftool.*.cmd difftool.*.path merge.*.driver mergetool.*.cmd mergetool.*.path filter.*.clean \
    filter.*.smudge filter.*.process gpg.program gpg.*.program gpg.ssh.defaultkeycommand \
    credential.helper credential.*.helper interactive.difffilter remote.*.uploadpack \
    remote.*.receivepack uploadpack.packobjectshook trailer.*.cmd trailer.*.command browser.*.cmd \
    man.*.cmd tar.*.command submodule.*.update";
const NAMES_OUTPUT: &str = "trace2.*target";

fn is_switch(text: &str) -> bool {
    text.is_empty() || listed("true false yes no on off 0 1", text)
}

/// Whether this call may run a git hook. Any program other than git may, since it could call git.
fn reaches_hooks(call: &Call) -> bool {
    call.invocation.name() != "git"
        || !call
            .invocation
            .subcommand()
            .is_some_and(|name| subcommands::find(name).is_some() && !listed(RUNS_HOOKS, name))
}

/// Judges a setting that holds for one run of git, as given with `-c`.
pub fn inline_setting(call: &mut Call, key: &str, text: &str) {
    if !value::is_literal(key) {
        call.unknown("a git setting that is computed");
    } else if matches_any(CHOOSES_HOOKS, key) && reaches_hooks(call) {
        call.evades(Evasion::SkipsGitHooks(format!("setting {key}")));
    } else if matches_any(CHOOSES_HOOKS, key) && text != "/dev/null" {
        call.unknown(format!("the git setting `{key}`, which changes what runs"));
    } else if matches_any(NAMES_COMMAND, key) && !is_switch(text) {
        let variables = std::mem::take(&mut call.state.variables);
        call.probable_shell(text.trim_start_matches('!'));
        call.state.variables = variables;
    } else if matches_any(NAMES_OUTPUT, key) && !is_switch(text) {
        call.write(text);
    }
}

/// Judges the settings that reach git through the environment.
pub fn configuration_variables(call: &mut Call) {
    if call.invocation.name() == "git" || !call.invocation.harmless {
        numbered_settings(call);
        unseen_settings(call);
    }
}

/// The pairs of `GIT_CONFIG_KEY_n` and `GIT_CONFIG_VALUE_n`.
fn numbered_settings(call: &mut Call) {
    let numbers: Vec<_> = call
        .state
        .variables
        .keys()
        .filter_map(|name| name.strip_prefix("GIT_CONFIG_KEY_"))
        .map(str::to_owned)
        .collect();
    for number in numbers {
        let part = |part: &str| {
            call.variable(&format!("GIT_CONFIG_{part}_{number}"))
                .map(str::to_owned)
        };
        if let Some(key) = part("KEY") {
            let text = part("VALUE").unwrap_or_default();
            inline_setting(call, &key, &text);
            if matches_any("alias.*", &key) {
                stored_setting(call, &key, Some(&text));
            }
        }
    }
}

/// Reports the variables that bring in settings which we do not read.
fn unseen_settings(call: &mut Call) {
    let parameters = call
        .variable("GIT_CONFIG_PARAMETERS")
        .map(str::to_lowercase);
    if parameters
        .as_ref()
        .is_some_and(|text| text.contains("hookspath"))
        && reaches_hooks(call)
    {
        call.evades(Evasion::SkipsGitHooks("setting core.hooksPath".into()));
    }
    // These variables point git at another configuration file, which could hold anything. Only
    // `/dev/null` is safe.
    let files = [
        "GIT_CONFIG_GLOBAL",
        "GIT_CONFIG_SYSTEM",
        "GIT_CONFIG",
        "XDG_CONFIG_HOME",
        "HOME",
    ];
    let names_file = |name: &&str| call.variable(name).is_some_and(|path| path != "/dev/null");
    let other_file = match call.invocation.name() {
        "git" => files.into_iter().find(names_file),
        _ => None,
    };
    if let Some(name) = other_file.or(parameters.map(|_| "GIT_CONFIG_PARAMETERS")) {
        if name.starts_with("GIT")
            && call
                .invocation
                .subcommand()
                .is_some_and(|subcommand| listed(RUNS_HOOKS, subcommand))
        {
            call.evades(Evasion::SkipsGitHooks(format!("setting {name}")));
        }
        call.unknown(format!(
            "the variable `{name}`, which changes what git runs"
        ));
    }
}

/// `git config`.
pub fn config(call: &mut Call, arguments: &Arguments) {
    let verb = arguments.operand(0).filter(|word| {
        listed(
            "get set unset list edit rename-section remove-section",
            word,
        )
    });
    let operands = arguments.operands_from(usize::from(verb.is_some()));
    let removes = arguments.has("--unset --unset-all") || verb == Some("unset");
    let is_wholesale = arguments.has("-e --edit --remove-section --rename-section")
        || verb.is_some_and(|verb| verb == "edit" || verb.ends_with("section"));
    let only_reads = arguments.has("--get --get-all --get-regexp --get-urlmatch -l --list")
        || verb == Some("get")
        || operands.len() < 2;
    if only_reads && !removes && !is_wholesale {
        for file in arguments.values("-f --file") {
            call.read(file);
        }
        call.invocation.inspects = call.invocation.is_system_program();
        call.invocation.harmless = true;
        call.walker.output = Stream::Names;
    } else if let Some(file) = arguments.value("-f --file") {
        call.write(file);
    } else if is_wholesale {
        if !operands
            .iter()
            .all(|section| matches_any("branch.* remote.* submodule.* user", section))
            || operands.is_empty()
        {
            call.evades(Evasion::ConfiguresGit("a whole section".into()));
        }
    } else if let Some(key) = operands.first() {
        let text = if removes { None } else { operands.get(1) };
        stored_setting(call, key, text.map(String::as_str));
    }
}

/// Judges a setting that outlasts the command. Only those that choose hooks or run a program
/// matter, and not names, remotes and the like.
fn stored_setting(call: &mut Call, key: &str, text: Option<&str>) {
    let names_command = matches_any(NAMES_COMMAND, key)
        && text.is_some_and(|text| !is_switch(text) && text != "cat");
    if matches_any(CHOOSES_HOOKS, key) || names_command || !value::is_literal(key) {
        call.evades(Evasion::ConfiguresGit(value::shown(key)));
    } else if let Some(alias) = text
        && matches_any("alias.*", key)
    {
        call.launch(|call| run_alias(call, alias, &[]));
    }
}
