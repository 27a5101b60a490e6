//! `cp`, `mv`, `ln` and their kin, whose last operand may be a file or a folder.

use crate::effect::Reach;
use crate::fs::{FileKind, MAX_ENTRIES, walk_own_files};
use crate::glob;
use crate::programs::Call;
use crate::programs::spec::Arguments;
use crate::text::{base_name, listed};

/// Options under which no file at the destination is lost.
const KEEPS_TARGETS: &str = "-n -b --no-clobber --backup --ignore-existing --dry-run";

pub fn copy(call: &mut Call, arguments: &Arguments) {
    let name = call.invocation.name().to_owned();
    transfer(call, &name, arguments);
}

/// `rm` discards its operands, except that it leaves a folder alone without `-r`.
pub fn rm(call: &mut Call, arguments: &Arguments) {
    let recurses = arguments.has("-r -R")
        || arguments
            .flags
            .iter()
            .any(|flag| flag.name.starts_with("--r"));
    for path in &arguments.operands {
        if recurses || !call.is_folder(path) {
            call.discard(path);
        }
    }
}

pub fn git_move(call: &mut Call, arguments: &Arguments) {
    if !arguments.has("-n --dry-run") {
        transfer(call, "mv", arguments);
    }
}

fn transfer(call: &mut Call, name: &str, arguments: &Arguments) {
    if name == "install" && arguments.has("-d --directory") {
        for folder in arguments.operands.iter() {
            call.walker.write(folder, Reach::NewFolder, &call.state);
        }
        return;
    }
    let (destination, sources) = match (
        arguments.value("-t --target-directory"),
        arguments.operands.split_last(),
    ) {
        (Some(folder), _) => (folder, arguments.operands.as_slice()),
        (_, Some((_, []))) if name == "ln" => (".", arguments.operands.as_slice()),
        (_, Some((last, sources))) => (last.as_str(), sources),
        (_, None) => return,
    };
    let is_remote = |path: &str| {
        listed("rsync scp", name)
            && path
                .split('/')
                .next()
                .is_some_and(|host| host.contains(':'))
    };
    let replaces_link = name == "ln"
        && arguments.has("-n -h --no-dereference")
        && !destination.ends_with(['/', '.'])
        && is_link(call, destination);
    let into_folder = !arguments.has("-T --no-target-directory")
        && !replaces_link
        && (arguments.has("-t --target-directory")
            || sources.len() > 1
            || destination.ends_with('/')
            || call.is_folder(destination));
    let is_symbolic = listed("ln cp", name) && arguments.has("-s --symbolic --symbolic-link");
    let keeps_targets =
        arguments.has(KEEPS_TARGETS) || (name == "ln" && !arguments.has("-f --force"));
    for source in sources {
        let contents_only =
            source.ends_with("/.") || source == "." || (name == "rsync" && source.ends_with('/'));
        let target = match into_folder && !contents_only {
            true if arguments.has("--parents") => format!("{destination}/{source}"),
            true => format!("{destination}/{}", base_name(source)),
            false => destination.to_owned(),
        };
        if is_symbolic {
            call.remove(&target);
            if !keeps_targets && !call.is_folder(&target) {
                call.discard(&target);
            }
            call.walker.link(&target, source, &call.state);
            continue;
        }
        // With exclusions we cannot tell which files of a folder are copied, so it counts as a
        // search and not as a read of them all.
        let is_filtered = arguments.has("--exclude --exclude-from --filter");
        if !is_remote(source) {
            call.walker.read(
                source,
                if is_filtered {
                    Reach::Content
                } else {
                    Reach::Whole
                },
                &call.state,
            );
        }
        // A hard link is a second way to write the same file.
        if listed("mv ln link", name)
            || (name == "cp" && arguments.has("-l --link"))
            || arguments.has("--remove-source-files")
        {
            call.remove(source);
        }
        if name == "mv" {
            call.walker.moved(source, &target, &call.state);
        }
        if is_remote(destination) {
            continue;
        }
        if arguments
            .flags
            .iter()
            .any(|flag| flag.name.starts_with("--del"))
        {
            call.remove(&target);
            if !keeps_targets {
                call.discard(&target);
            }
        }
        if call.is_folder(source) {
            write_contents(call, arguments, source, &target);
        } else if keeps_targets {
            call.write(&target);
        } else {
            call.overwrite(&target);
        }
    }
}

fn is_link(call: &Call, path: &str) -> bool {
    call.walker
        .surroundings
        .disk
        .kind(&call.state.cwd.join(path))
        == Some(FileKind::Link)
}

fn write_contents(call: &mut Call, arguments: &Arguments, source: &str, target: &str) {
    call.walker.write(target, Reach::NewFolder, &call.state);
    let held = walk_own_files(
        call.walker.surroundings.disk,
        call.walker.surroundings.git,
        &call.state.cwd.join(source),
        MAX_ENTRIES,
    );
    if held.is_empty() || held.len() >= MAX_ENTRIES {
        call.write_below(target);
    }
    for (path, _) in held.iter().filter(|(_, kind)| *kind != FileKind::Folder) {
        let is_excluded = arguments.values("--exclude").any(|pattern| {
            path.split('/')
                .any(|name| glob::matches(pattern.trim_matches('/'), name))
        });
        let copy = format!("{target}/{path}");
        let is_kept = arguments.has("-n --no-clobber --ignore-existing")
            && call
                .walker
                .surroundings
                .disk
                .kind(&call.state.cwd.join(&copy))
                .is_some();
        if is_excluded || is_kept {
            continue;
        }
        if arguments.has(KEEPS_TARGETS) {
            call.write(&copy)
        } else {
            call.overwrite(&copy)
        }
    }
}

pub fn dd(call: &mut Call, arguments: &Arguments) {
    for (key, path) in arguments
        .operands
        .iter()
        .filter_map(|operand| operand.split_once('='))
    {
        match key {
            "if" => call.read(path),
            "of" => call.overwrite(path),
            _ => {}
        }
    }
}

/// A mode such as `-x` looks like an option, and then every operand is a file.
pub fn change_mode(call: &mut Call, arguments: &Arguments) {
    let has_mode = arguments.has("-r -w -x -s -t -X -i -a --reference");
    for path in arguments.operands_from(usize::from(!has_mode)) {
        if arguments.has("-R --recursive") {
            call.remove(path)
        } else {
            call.write(path)
        }
    }
}
