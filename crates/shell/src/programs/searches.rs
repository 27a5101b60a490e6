//! Programs that go through a folder, and print lines from the files in it.

use crate::danger::{Search, Tracking};
use crate::effect::Effect;
use crate::programs::Call;
use crate::programs::spec::Arguments;
use crate::value;
use crate::value::{BELOW, INCIDENTAL};
use crate::walk::Stream;

const ONLY_NAMES: &str = "-l -L --files-with-matches --files-without-match --files";

fn owned<'a>(values: impl Iterator<Item = &'a str>) -> Vec<String> {
    values.map(str::to_owned).collect()
}

/// Reports a search of each folder in `paths`. `like` says how the program picks its files.
pub fn through(call: &mut Call, paths: &[String], like: &Search) {
    let here = [".".to_owned()];
    for path in if paths.is_empty() { &here } else { paths } {
        if value::is_literal(path) && (path.ends_with(INCIDENTAL) || call.is_folder(path)) {
            for folder in call.walker.places(path, &call.state) {
                call.walker.emit(Effect::Searches(Search {
                    folder,
                    ..like.clone()
                }));
            }
        }
    }
}

fn everything() -> Search {
    Search {
        reaches: Tracking::Ignored,
        ..Search::of("".into())
    }
}

fn ripgrep_search(arguments: &Arguments) -> Search {
    let unrestricted = arguments
        .flags
        .iter()
        .filter(|flag| flag.name == "-u" || flag.name == "--unrestricted")
        .count();
    let opens_ignored = unrestricted > 0 || arguments.has("--no-ignore --no-ignore-vcs");
    let globs = || arguments.values("-g --glob --iglob");
    let mut only = owned(globs().filter(|glob| !glob.starts_with('!')));
    only.extend(
        arguments
            .values("-t --type")
            .map(|kind| format!("*.{kind}")),
    );
    Search {
        reaches: if opens_ignored {
            Tracking::Ignored
        } else {
            Tracking::Untracked
        },
        opens_hidden: unrestricted > 1 || arguments.has("-. --hidden"),
        only,
        except: owned(globs().filter_map(|glob| glob.strip_prefix('!'))),
        ..everything()
    }
}

/// `grep` and `rg`.
pub fn grep(call: &mut Call, arguments: &Arguments) {
    let is_ripgrep = call.invocation.name() == "rg";
    let paths =
        arguments.operands_from(usize::from(!arguments.has("-e -f --regexp --file --files")));
    let recurses = arguments.has("-r -R --recursive --dereference-recursive")
        || arguments.value("-d --directories") == Some("recurse")
        || (is_ripgrep && !(call.walker.has_input && paths.is_empty()));
    if paths.is_empty() && recurses {
        call.read(".");
    }
    // To ripgrep, `-L` means that symlinks are followed.
    let only_names =
        arguments.has(ONLY_NAMES) && !(is_ripgrep && arguments.has("-L") && !arguments.has("-l"));
    if arguments.has("-c --count") {
        call.walker.output = Stream::Names;
    } else if only_names {
        let (mut folders, mut found): (Vec<_>, Vec<_>) =
            paths.iter().cloned().partition(|path| call.is_folder(path));
        if paths.is_empty() {
            folders.push(".".into());
        }
        found.extend(
            folders
                .iter()
                .map(|folder| format!("{}/{BELOW}", folder.trim_end_matches('/'))),
        );
        call.walker.output = Stream::paths(found);
    } else if arguments.has("-q --quiet") {
        // It prints no line of any file.
    } else if is_ripgrep && recurses {
        through(call, paths, &ripgrep_search(arguments));
    } else if recurses || paths.iter().any(|path| path.ends_with(INCIDENTAL)) {
        let like = Search {
            only: owned(arguments.values("--include")),
            except: owned(arguments.values("--exclude --exclude-dir")),
            ..everything()
        };
        through(call, paths, &like);
    }
}

/// `ag` and `ack`.
pub fn ag(call: &mut Call, arguments: &Arguments) {
    if arguments.has(ONLY_NAMES) || arguments.has("-c --count") {
        return;
    }
    let opens_all = call.invocation.name() == "ack" || arguments.has("-u --unrestricted");
    let like = Search {
        reaches: if opens_all || arguments.has("-U --skip-vcs-ignores") {
            Tracking::Ignored
        } else {
            Tracking::Untracked
        },
        opens_hidden: opens_all || arguments.has("--hidden"),
        except: owned(arguments.values("--ignore --ignore-dir")),
        ..everything()
    };
    through(call, arguments.operands_from(1), &like);
}

pub fn diff(call: &mut Call, arguments: &Arguments) {
    if !arguments.has("-q --brief") && !arguments.operands.is_empty() {
        let like = Search {
            except: owned(arguments.values("-x --exclude")),
            ..everything()
        };
        through(call, &arguments.operands, &like);
    }
}
