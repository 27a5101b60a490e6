//! Guesses for programs that have no row in the table, and the short forms, such as
//! `pnpm prettier`, that start one which has.

use crate::effect::{Effect, Reach};
use crate::fs::FileKind;
use crate::invocation::is_flag;
use crate::programs::{Call, table};
use crate::text::listed;
use crate::value;

/// These programs use a key or a file of variables without printing it, or open it for a person.
/// Handing them a file does not count as a read.
const USERS_OF_SECRETS: &str = "\
    ssh ssh-add ssh-keygen sftp autossh code open xdg-open direnv docker docker-compose podman \
    sops dotenvx keytool";

/// A file that is handed to an unknown program is taken to be read. If the program's name or
/// options suggest a formatter, the file may be written too.
pub fn describe(call: &mut Call) {
    let name = call.invocation.name().to_owned();
    if listed(USERS_OF_SECRETS, &name) {
        return;
    }
    let words = call.invocation.arguments.clone();
    let has = |wanted: &str| words.iter().any(|word| listed(wanted, word));
    let is_formatter = name.ends_with("fmt") || name.contains("format");
    let rewrites = (is_formatter
        || has("--write --fix --in-place --write-changes")
        || words
            .first()
            .is_some_and(|word| listed("fmt format fix", word)))
        && !has("--check --diff --dry-run --lint -check -l -d");
    for (word, before) in words.iter().zip([&String::new()].into_iter().chain(&words)) {
        // A file after such an option is the program's configuration or key, and is not shown.
        let configures = is_flag(before)
            && (listed("-i -e -f -c -k", before)
                || ["env", "key", "cert", "conf", "file", "cred"]
                    .iter()
                    .any(|part| before.contains(part)));
        if configures || is_flag(word) || !value::is_literal(word) || word.len() > 1_000 {
            continue;
        }
        if matches!(
            call.kind_on_disk(word),
            Some(FileKind::File | FileKind::Link)
        ) {
            call.read(word);
            if rewrites {
                let file = call.state.cwd.join(word);
                call.walker.emit(Effect::PerhapsWrite(file, Reach::Content));
            }
        }
    }
}

/// `pnpm prettier` and `python -m black` start that tool.
pub fn shorthand(call: &mut Call) {
    let words = call.invocation.arguments.clone();
    let inner = match (call.invocation.name(), words.as_slice()) {
        ("python", [option, rest @ ..]) if option == "-m" => rest,
        (name @ ("pnpm" | "yarn" | "bun"), _) => {
            let own = crate::families::after_global_options(name, &words);
            own.strip_prefix(&["run".to_owned()]).unwrap_or(own)
        }
        _ => return,
    };
    if inner
        .split_first()
        .is_some_and(|(name, rest)| table::is_project_tool(name, rest))
    {
        call.launch(|call| call.start(inner));
    }
}
