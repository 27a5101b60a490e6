//! `cp`, `mv`, `ln` and the like, whose last operand may be a file or a folder.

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

/// How much of a source is read when it is copied or packed. With one of the options in
/// `exclusions` we cannot tell which files of a folder are taken, so it counts as a search and not
/// as a read of them all.
pub fn reach_of_copy(arguments: &Arguments, exclusions: &str) -> Reach {
    if arguments.has(exclusions) {
        Reach::Content
    } else {
        Reach::Whole
    }
}

/// `name` is the program whose rules apply, which is `mv` for `git mv`.
fn transfer(call: &mut Call, name: &str, arguments: &Arguments) {
    if name == "install" && arguments.has("-d --directory") {
        for folder in &arguments.operands {
            call.walker.write(folder, Reach::NewFolder, &call.state);
        }
        return;
    }
    let named_folder = arguments.value("-t --target-directory");
    let (destination, sources) = match (named_folder, arguments.operands.split_last()) {
        (Some(folder), _) => (folder, arguments.operands.as_slice()),
        (_, Some((_, []))) if name == "ln" => (".", arguments.operands.as_slice()),
        (_, Some((last, sources))) => (last.as_str(), sources),
        (_, None) => return,
    };
    let replaces_link = name == "ln"
        && arguments.has("-n -h --no-dereference")
        && !destination.ends_with(['/', '.'])
        && call.kind_on_disk(destination) == Some(FileKind::Link);
    let into_folder = !arguments.has("-T --no-target-directory")
        && !replaces_link
        && (arguments.has("-t --target-directory")
            || sources.len() > 1
            || destination.ends_with('/')
            || call.is_folder(destination));
    let is_symbolic = listed("ln cp", name) && arguments.has("-s --symbolic --symbolic-link");
    let transfer = Transfer {
        name,
        arguments,
        keeps_targets: arguments.has(KEEPS_TARGETS)
            || (name == "ln" && !arguments.has("-f --force")),
    };
    for source in sources {
        let contents_only =
            source.ends_with("/.") || source == "." || (name == "rsync" && source.ends_with('/'));
        let target = if !into_folder || contents_only {
            destination.to_owned()
        } else if arguments.has("--parents") {
            format!("{destination}/{source}")
        } else {
            format!("{destination}/{}", base_name(source))
        };
        if is_symbolic {
            transfer.link(call, source, &target);
            continue;
        }
        transfer.take(call, source, &target);
        if !transfer.is_remote(destination) {
            transfer.put(call, source, &target);
        }
    }
}

/// What holds for every source of one command.
struct Transfer<'a> {
    name: &'a str,
    arguments: &'a Arguments,
    keeps_targets: bool,
}

impl Transfer<'_> {
    fn is_remote(&self, path: &str) -> bool {
        listed("rsync scp", self.name)
            && path
                .split('/')
                .next()
                .is_some_and(|host| host.contains(':'))
    }

    fn link(&self, call: &mut Call, source: &str, target: &str) {
        call.remove(target);
        if !self.keeps_targets && !call.is_folder(target) {
            call.discard(target);
        }
        call.walker.link(target, source, &call.state);
    }

    /// Notes what happens to the source.
    fn take(&self, call: &mut Call, source: &str, target: &str) {
        if !self.is_remote(source) {
            let reach = reach_of_copy(self.arguments, "--exclude --exclude-from --filter");
            call.walker.read(source, reach, &call.state);
        }
        // A hard link is a second way to write the same file.
        if listed("mv ln link", self.name)
            || (self.name == "cp" && self.arguments.has("-l --link"))
            || self.arguments.has("--remove-source-files")
        {
            call.remove(source);
        }
        if self.name == "mv" {
            call.walker.moved(source, target, &call.state);
        }
    }

    /// Notes what happens to the target.
    fn put(&self, call: &mut Call, source: &str, target: &str) {
        // `rsync --delete` and its variants remove whatever the source lacks.
        let flags = &self.arguments.flags;
        if flags.iter().any(|flag| flag.name.starts_with("--del")) {
            call.remove(target);
            if !self.keeps_targets {
                call.discard(target);
            }
        }
        if call.is_folder(source) {
            write_contents(call, self.arguments, source, target);
        } else if self.keeps_targets {
            call.write(target);
        } else {
            call.overwrite(target);
        }
    }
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
        let is_kept = arguments.has("-n --no-clobber --ignore-existing") && call.exists(&copy);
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
