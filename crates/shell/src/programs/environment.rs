//! Environment variables that change what a program runs or writes.

use crate::invocation::is_system_folder;
use crate::programs::spec::Role;
use crate::programs::{Call, git};
use crate::text::listed;
use crate::value;
use crate::wildcard::matches_any;

/// Each row has variables, the programs that obey them, and what their value is. `*` stands for any
/// program that may start others.
#[rustfmt::skip]
const VARIABLES: &[(&str, &str, Role)] = &[
    (
        "GIT_PAGER PAGER GIT_EDITOR GIT_SEQUENCE_EDITOR EDITOR VISUAL GIT_EXTERNAL_DIFF GIT_SSH \
         GIT_SSH_COMMAND GIT_ASKPASS SSH_ASKPASS GIT_PROXY_COMMAND GH_PAGER GH_EDITOR MANPAGER \
         BAT_PAGER BROWSER",
        "* git man bat",
        Role::Runs,
    ),
    (
        "RUSTC RUSTDOC RUSTC_WRAPPER RUSTC_WORKSPACE_WRAPPER CARGO_BUILD_RUSTC* \
         CARGO_TARGET_*_RUNNER CARGO_TARGET_*_LINKER CC CXX LD AR NPM_CONFIG_SCRIPT_SHELL",
        "*",
        Role::Runs,
    ),
    ("GIT_EXEC_PATH GIT_TEMPLATE_DIR", "* git", Role::Opaque),
    ("ENV", "bash sh dash zsh ksh", Role::Opaque),
    (
        "BASH_ENV BASH_FUNC_* PS4 PROMPT_COMMAND SHELLOPTS ZDOTDIR",
        "* bash sh dash zsh ksh",
        Role::Opaque,
    ),
    (
        "PERL5OPT PERL5DB RUBYOPT PYTHONSTARTUP PYTHONINSPECT JAVA_TOOL_OPTIONS TAR_OPTIONS \
         NPM_CONFIG_USERCONFIG",
        "*",
        Role::Opaque,
    ),
    ("LESSOPEN LESSCLOSE LESSKEY*", "* git less", Role::Opaque),
    ("RIPGREP_CONFIG_PATH", "rg", Role::Opaque),
    ("AWKPATH AWKLIBPATH", "awk", Role::Opaque),
    ("GIT_INDEX_FILE GIT_TRACE* SSLKEYLOGFILE", "* git", Role::Writes),
];

/// Variables that hold options, and the options among them that load or run code.
const OPTION_VARIABLES: &[(&str, &str)] = &[
    (
        "NODE_OPTIONS NPM_CONFIG_NODE_OPTIONS",
        "--require --import --loader --experimental-loader -r",
    ),
    (
        "RUSTFLAGS RUSTDOCFLAGS CARGO_BUILD_RUSTFLAGS",
        "linker -Clinker link-arg -Clink-arg",
    ),
    ("GOFLAGS", "-toolexec -exec"),
];

pub fn describe(call: &mut Call) {
    let names: Vec<_> = call
        .state
        .variables
        .keys()
        .filter(|name| call.variable(name).is_some())
        .cloned()
        .collect();
    call.walker.spend(call.state.variables.len() / 8);
    for name in names {
        let text = call.variable(&name).unwrap_or_default().to_owned();
        let changes_what_runs = match role(call, &name, &text) {
            Some(Role::Runs) => {
                // The command that the variable names inherits these variables too. They are
                // cleared, or following it would never end.
                let outer = call.state.clone();
                call.state.variables = Default::default();
                call.probable_shell(&text);
                call.state = outer;
                false
            }
            Some(Role::Writes) => {
                // A trace variable may also hold a switch or a descriptor, such as `1`.
                let is_written = if name == "GIT_INDEX_FILE" {
                    !call.invocation.inspects
                } else {
                    text.contains('/') || !value::is_literal(&text)
                };
                if is_written {
                    call.write(&text);
                }
                false
            }
            Some(_) => true,
            None => loads_code(call, &name, &text),
        };
        if changes_what_runs {
            call.unknown(format!("the variable `{name}`, which changes what runs"));
        }
    }
    git::configuration_variables(call);
}

/// What the present program takes the variable for. An empty variable counts as unset.
fn role(call: &Call, variable: &str, text: &str) -> Option<Role> {
    if text.is_empty() {
        return None;
    }
    let obeys = |programs: &str| {
        listed(programs, call.invocation.name())
            || (listed(programs, "*") && !call.invocation.harmless)
    };
    VARIABLES
        .iter()
        .find(|(names, programs, _)| matches_any(names, variable) && obeys(programs))
        .map(|(.., role)| *role)
}

fn loads_code(call: &Call, variable: &str, text: &str) -> bool {
    if variable == "PATH" {
        let is_trusted =
            |folder: &str| is_system_folder(folder) || folder == value::SOME_NAME.to_string();
        return !call.invocation.program.contains('/') && !text.split(':').all(is_trusted);
    }
    let has_option = |options: &str| {
        !value::has_known_folder(text) || text.split([' ', '=']).any(|word| listed(options, word))
    };
    (matches_any("LD_PRELOAD LD_AUDIT LD_LIBRARY_PATH DYLD_*", variable) && !text.is_empty())
        || OPTION_VARIABLES
            .iter()
            .any(|(names, options)| matches_any(names, variable) && has_option(options))
}
