//! Programs for archives and patches. The files that they write are named inside the archive or the
//! patch, and not on the command line.

use crate::danger::{Discard, GitDiscard};
use crate::effect::{Effect, Reach};
use crate::patch::PatchAction;
use crate::programs::Call;
use crate::programs::copying::reach_of_copy;
use crate::programs::spec::{Arguments, Operands, Program, Role, tool};
use crate::walk::Stream;
use crate::{glob, patch};

const TAR: Program = tool("tar", Operands::Ignored).options(&[
    (
        "-f -C -b --exclude --strip-components --transform --owner --group",
        Role::Text,
    ),
    ("--file --directory", Role::AbbreviableText),
    ("-T -X --files-from --exclude-from", Role::Reads),
    (
        "-I -F --use-compress-program --to-command --info-script --rsh-command",
        Role::Runs,
    ),
    ("--checkpoint-action", Role::Opaque),
    ("--checkpoint", Role::JoinedText),
]);

/// In `tar czf out.tgz`, the first word is a bundle of options whose values follow in order. This
/// spells it as `-c -z -f out.tgz`.
fn with_dashes(words: &[String]) -> Vec<String> {
    let mut rest = words.iter().cloned().peekable();
    let mut spelt = Vec::new();
    if let Some(bundle) = rest.next_if(|first| !first.starts_with('-')) {
        for letter in bundle.chars() {
            spelt.push(format!("-{letter}"));
            if "fCbTXIF".contains(letter) {
                spelt.extend(rest.next());
            }
        }
    }
    spelt.extend(rest);
    spelt
}

pub fn tar(call: &mut Call, _: &Arguments) {
    let arguments = TAR.parse(&with_dashes(&call.invocation.arguments));
    call.apply_options(&arguments, &[]);
    let packs = arguments.has("-c -r -u -A --create --append --update --delete");
    if let Some(archive) = arguments.value("-f --file") {
        if arguments.has("-c --create") {
            call.overwrite(archive);
        } else if packs {
            call.write(archive);
        } else {
            call.read(archive);
        }
    }
    for folder in arguments.values("-C --directory") {
        call.change_directory(folder);
    }
    if packs {
        let reach = reach_of_copy(&arguments, "-X --exclude --exclude-from");
        pack(call, &arguments.operands, reach);
        if arguments.has("--remove-files") {
            for member in &arguments.operands {
                call.remove(member);
            }
        }
    } else if arguments.has("-x --extract --get") && !arguments.has("-O --to-stdout") {
        unpack(call, &arguments.operands);
    }
}

fn pack(call: &mut Call, members: &[String], reach: Reach) {
    for member in members.iter() {
        call.walker.read(member, reach, &call.state);
    }
}

fn unpack(call: &mut Call, members: &[String]) {
    if members.is_empty() {
        call.write_below(".");
    }
    for member in members.iter() {
        call.write(member);
    }
}

pub fn zip(call: &mut Call, arguments: &Arguments) {
    let words = call.invocation.arguments.clone();
    let mut paths = words
        .iter()
        .take_while(|word| *word != "-x")
        .filter(|word| !word.starts_with('-'))
        .cloned();
    if let Some(archive) = paths.next() {
        call.write(&archive);
    }
    let members: Vec<_> = paths.collect();
    pack(call, &members, reach_of_copy(arguments, "-x"));
    if arguments.has("-m --move") {
        for member in members.iter() {
            call.remove(member);
        }
    }
}

pub fn unzip(call: &mut Call, arguments: &Arguments) {
    if let Some(archive) = arguments.operand(0) {
        call.read(archive);
    }
    if !arguments.has("-l -p -t -v -c -Z") {
        for folder in arguments.values("-d") {
            call.change_directory(folder);
        }
        let members: Vec<_> = arguments
            .operands_from(1)
            .iter()
            .filter(|member| !glob::has_wildcard(member))
            .cloned()
            .collect();
        unpack(call, &members);
    }
}

/// `patch` and `git apply`.
pub fn patch(call: &mut Call, arguments: &Arguments) {
    let is_git = call.invocation.name() == "git";
    if arguments.has("--dry-run --check --stat --numstat --summary") && !arguments.has("--apply") {
        return;
    }
    let files = if is_git {
        arguments.operands.iter().map(String::as_str).collect()
    } else {
        Vec::from_iter(arguments.value("-i --input"))
    };
    let texts: Vec<_> = match (&call.walker.input, files.as_slice()) {
        (Stream::Text(text), [] | ["-"]) => vec![Some(text.to_string())],
        (Stream::File(path), [] | ["-"]) => vec![call.walker.surroundings.disk.text(path)],
        (_, []) => vec![None],
        _ => files.iter().map(|file| call.text_on_disk(file)).collect(),
    };
    let strip = arguments
        .value("-p --strip")
        .and_then(|count| count.parse().ok())
        .unwrap_or(usize::from(is_git));
    for text in texts {
        let Some(text) = text else {
            if is_git || arguments.operands.is_empty() {
                call.walker
                    .unknown_write("apply a patch whose content is not known");
                // This is how `git diff | git apply -R` takes every edit back.
                if arguments.has("-R --reverse") && !arguments.has("--cached") && files.is_empty() {
                    let edits = GitDiscard::Uncommitted {
                        pathspecs: Vec::new(),
                        source: None,
                    };
                    call.walker.emit(Effect::Discards(Discard::Git(
                        call.state.cwd.to_path_buf(),
                        edits,
                    )));
                }
            }
            continue;
        };
        call.walker.spend(text.len() / 64);
        for path in patched_paths(&text, strip).iter() {
            call.write(path);
        }
    }
}

fn patched_paths(patch: &str, strip: usize) -> Vec<&str> {
    fn name(header: &str, strip: usize) -> Option<&str> {
        let name = header.split('\t').next()?.trim().trim_matches('"');
        if name == "/dev/null" {
            return None;
        }
        name.splitn(strip.saturating_add(1), '/').last()
    }
    let mut paths = Vec::new();
    for (line, next) in patch.lines().zip(patch.lines().skip(1).chain([""])) {
        if let (Some(old), Some(new)) = (line.strip_prefix("--- "), next.strip_prefix("+++ ")) {
            paths.extend(name(old, strip).into_iter().chain(name(new, strip)));
        }
        paths.extend(
            ["rename from ", "rename to ", "copy to "]
                .iter()
                .find_map(|key| line.strip_prefix(key)),
        );
    }
    paths
}

/// `apply_patch`, which takes a patch in the `*** Begin Patch` format.
pub fn agent_patch(call: &mut Call, arguments: &Arguments) {
    let patch = arguments
        .operand(0)
        .map_or_else(|| call.walker.input.content(), str::to_owned);
    let paths = patch::paths(&patch);
    if paths.is_empty() {
        call.walker
            .unknown_write("apply a patch whose content is not known");
    }
    for (path, change) in paths {
        match change {
            PatchAction::Whole => call.overwrite(path),
            PatchAction::Edit => call.write(path),
            PatchAction::Deletion => call.delete(path),
        }
    }
}
