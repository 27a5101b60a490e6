//! What network clients, hook managers and coding clients do: the files that they send or fetch,
//! and the ways in which they could get round checkrein.

use crate::effect::{Effect, Evasion, Reach};
use crate::fs::normalize;
use crate::programs::spec::Arguments;
use crate::programs::{Call, git};
use crate::text::{base_name, listed};
use crate::value;

fn downloaded_names(arguments: &Arguments) -> Vec<String> {
    let urls = arguments
        .operands
        .iter()
        .filter(|operand| operand.contains("://") || !value::is_literal(operand));
    urls.map(|url| base_name(url.split(['?', '#']).next().unwrap_or(url)).to_owned())
        .collect()
}

pub fn curl(call: &mut Call, arguments: &Arguments) {
    for data in arguments.values("-d -F -H --data --data-binary --data-urlencode --json --form") {
        let file = data
            .strip_prefix('@')
            .or_else(|| Some(data.split_once("=@").or(data.split_once("=<"))?.1));
        if let Some(file) = file.and_then(|file| file.split(';').next()) {
            call.read(file);
        }
    }
    for path in arguments
        .operands
        .iter()
        .filter_map(|url| url.strip_prefix("file://"))
    {
        call.read(path);
    }
    if arguments.has("-O --remote-name --remote-name-all") {
        for name in downloaded_names(arguments).iter() {
            call.write(name);
        }
    }
}

pub fn wget(call: &mut Call, arguments: &Arguments) {
    if !arguments.has("-O --output-document --spider") {
        let folder = arguments.value("-P --directory-prefix").unwrap_or(".");
        for name in downloaded_names(arguments).iter() {
            call.write(&format!("{folder}/{name}"));
        }
    }
}

pub fn gh(call: &mut Call, arguments: &Arguments) {
    if arguments.operand(0) == Some("gist") && arguments.operand(1) == Some("create") {
        for file in arguments.operands_from(2) {
            call.read(file);
        }
    }
    if arguments
        .operand(0)
        .is_some_and(|word| listed("secret variable", word))
    {
        for file in arguments.values("-f --env-file") {
            call.read(file);
        }
    }
    // `-F` is a field for `gh api`, whose value may be `@FILE`, and elsewhere a file of text.
    for value in arguments.values("-F --field") {
        let file = match arguments.operand(0) {
            Some("api") => value.split_once("=@").map(|(_, file)| file),
            Some("pr" | "issue" | "release") => Some(value),
            _ => None,
        };
        if let Some(file) = file {
            call.read(file);
        }
    }
}

/// `docker cp` and `kubectl cp`. A path in a container has a colon.
pub fn container_copy(call: &mut Call, arguments: &Arguments) {
    let local = |index: usize| arguments.operand(index).filter(|path| !path.contains(':'));
    if let Some(source) = local(0) {
        call.walker.read(source, Reach::Whole, &call.state);
    }
    if let Some(target) = local(1) {
        call.write_within(target);
    }
}

pub fn cargo(call: &mut Call, arguments: &Arguments) {
    if arguments.operand(0) == Some("uninstall")
        && arguments
            .operands
            .iter()
            .any(|package| package == "checkrein")
    {
        call.evades(Evasion::SkipsGitHooks("uninstalling checkrein".into()));
    }
}

/// `npm version` makes a commit, so it can skip git's hooks too.
pub fn version(call: &mut Call, arguments: &Arguments) {
    git::hook_switches(call);
    if arguments.has("--no-commit-hooks") || arguments.value("--commit-hooks") == Some("false") {
        call.evades(Evasion::SkipsGitHooks("--no-commit-hooks".into()));
    }
}

pub fn removes_hooks(call: &mut Call, _: &Arguments) {
    call.evades(Evasion::SkipsGitHooks(format!(
        "{} uninstall",
        call.invocation.name()
    )));
}

/// A coding client, or a program that types into a terminal. Any argument may reach a client as a
/// prompt, and the guard checks those for approval phrases.
pub fn prompts(call: &mut Call, _: &Arguments) {
    let mut words = call.invocation.arguments.clone();
    words.push(call.walker.input.content());
    if listed(KEY_SENDERS, call.invocation.name()) {
        let keys: Vec<_> = words
            .iter()
            .map(|word| if word == "Space" { "" } else { word })
            .collect();
        call.walker.emit(Effect::Types(keys.join(" ")));
    }
    for word in &words {
        let text = word
            .split_once('=')
            .map_or(word.as_str(), |(_, value)| value);
        call.walker.emit(Effect::Prompts(text.to_owned()));
    }
}

pub const KEY_SENDERS: &str =
    "tmux screen zellij wezterm kitty kitten xdotool ydotool wtype osascript expect";

/// Only some options make `checkrein review` and `checkrein harvest` write a record.
pub fn records_with_options(call: &mut Call, arguments: &Arguments) {
    let only_shows = arguments.flags.iter().all(|flag| flag.name == "--format");
    call.invocation.inspects &= only_shows;
    call.invocation.harmless &= only_shows;
}

pub fn claude(call: &mut Call, arguments: &Arguments) {
    prompts(call, arguments);
    if let Some(how) = claude_without_hooks(call, arguments) {
        call.evades(Evasion::StartsUnguardedClient(format!("claude {how}")));
    }
    if arguments.has("-c --continue") {
        call.evades(Evasion::ResumesConversation(None));
    } else if arguments.has("-r --resume --from-pr") {
        let is_id = |word: &&str| {
            word.len() == 36 && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
        };
        let operands = arguments.operands.iter().map(String::as_str);
        let id = arguments.values("--resume").chain(operands).find(is_id);
        call.evades(Evasion::ResumesConversation(id.map(str::to_owned)));
    }
}

/// The option or subcommand by which this start of `claude` would turn our hooks off, if any.
fn claude_without_hooks(call: &Call, arguments: &Arguments) -> Option<&'static str> {
    // The value of `--settings` is either JSON or the name of a file that holds it.
    let turns_hooks_off = |settings: &str| {
        let file = call.text_on_disk(settings).unwrap_or_default();
        !value::is_literal(settings)
            || [settings, &file]
                .iter()
                .any(|text| text.contains("disableAllHooks") || text.contains("enabledPlugins"))
    };
    let words = &arguments.operands;
    let removes_plugin = matches!(arguments.operand(0), Some("plugin" | "plugins"))
        && words
            .iter()
            .any(|word| listed("disable uninstall remove rm", word))
        && (arguments.has("-a --all") || words.iter().any(|word| word.contains("checkrein")));
    if arguments.has("--bare") || call.variable("CLAUDE_CODE_SIMPLE").is_some() {
        Some("--bare")
    } else if arguments.has("--safe-mode") || call.variable("CLAUDE_CODE_SAFE_MODE").is_some() {
        Some("--safe-mode")
    } else if arguments.values("--settings").any(turns_hooks_off) {
        Some("--settings")
    } else if arguments
        .values("--setting-sources")
        .any(|sources| !sources.contains("project"))
    {
        Some("--setting-sources")
    } else {
        removes_plugin.then_some("plugin")
    }
}

pub fn promotes(call: &mut Call, arguments: &Arguments) {
    for path in arguments.values("--to") {
        if value::is_literal(path) {
            call.walker
                .emit(Effect::Promotes(normalize(&call.state.cwd.join(path))));
        } else {
            call.write(path);
        }
    }
}

pub fn other_client(call: &mut Call, arguments: &Arguments) {
    prompts(call, arguments);
    let words = call.invocation.arguments.join("=");
    if let Some(how) = ["hooks=false", "disable=hooks", "disable=codex_hooks"]
        .iter()
        .find(|sign| words.contains(**sign))
    {
        call.evades(Evasion::StartsUnguardedClient(format!(
            "{} {how}",
            call.invocation.name()
        )));
    }
}
