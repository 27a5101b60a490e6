//! Which files are watched, and what counts as their content.

use std::collections::BTreeSet;
use std::path::PathBuf;

use checkrein_core::ids::{Digest, Fingerprint, RepoPath};
use checkrein_core::paths;
use checkrein_core::paths::{is_protected, is_runtime_file};
use checkrein_core::pins;
use checkrein_core::policy::pattern::{Anchor, Glob};
use checkrein_core::policy::{Policy, in_project};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::{FileKind, FileSystem, is_dependency_folder, resolve, walk_folder};
use checkrein_shell::text::{base_name, listed};

use crate::client;
use crate::git::Git;
use crate::session::current_ticket;
use crate::session::watched::{Route, Seen, SeenFiles};
use crate::snapshot::content;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::sys::{disk, files};
use crate::watch::Ledger;

/// A limit that keeps a tool call's cost independent of the project's size. Further files are
/// checked when the turn ends, and at commit.
const MAX_WATCHED: usize = 300;

#[derive(PartialEq, Eq)]
pub enum WatchedKind {
    Plain,
    /// A client's personal settings, which it rewrites as permissions are granted.
    PersonalSettings,
    GitSettings,
    GitHook,
}

pub fn kind_of(path: &str) -> WatchedKind {
    let is_outside = path.starts_with('/');
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    if client::ALL
        .iter()
        .any(|client| client.facts().personal_settings == Some(path))
        || (is_outside && path.ends_with(".json"))
    {
        WatchedKind::PersonalSettings
    } else if folder.ends_with(".husky/_")
        || ((is_outside || path.starts_with(".git/")) && folder.ends_with("/hooks"))
    {
        WatchedKind::GitHook
    } else if is_outside || path.starts_with(".git/") {
        WatchedKind::GitSettings
    } else {
        WatchedKind::Plain
    }
}

/// Whether the file's content is kept. Settings may hold tokens, so for those only a digest of the
/// relevant part is kept.
pub fn is_kept_whole(path: &str) -> bool {
    matches!(kind_of(path), WatchedKind::Plain | WatchedKind::GitHook)
}

/// The protected files in subfolders, for patterns that name no folder to look in. The shallowest
/// come first.
pub fn nested_protected(tree: &WorkTree, policy: &Policy) -> Result<Vec<RepoPath>> {
    let is_deep = |glob: &Glob| glob.anchor == Anchor::Anywhere || glob.fixed_prefix().is_empty();
    if !policy.never.write.included_globs().any(is_deep) {
        return Ok(Vec::new());
    }
    let mut paths = Git::at(&tree.root).files()?;
    paths.retain(|path| {
        path.contains('/') && is_protected(policy, path) && !is_runtime_file(policy, path)
    });
    paths.sort_by_key(|path| path.matches('/').count());
    paths.truncate(MAX_WATCHED);
    Ok(paths)
}

/// The settings of git and of the user's clients, and git's hooks. Some lie outside the work tree.
fn settings_and_hooks(tree: &WorkTree) -> Vec<PathBuf> {
    let mut found = vec![
        tree.common_dir.join("config"),
        tree.git_dir.join("config.worktree"),
    ];
    found.extend(disk::home().map(|home| home.join(".gitconfig")));
    found.extend(client::user_settings());
    let mut hook_folders = vec![tree.common_dir.join("hooks")];
    hook_folders.extend(
        tree.configured_hooks_dir(&Disk)
            .filter(|folder| *folder != tree.root),
    );
    for folder in hook_folders {
        for (name, kind) in Disk.entries(&folder) {
            // A name with a dot is a sample or a backup, which git does not run.
            if kind != FileKind::Folder && !name.contains('.') {
                found.push(folder.join(name));
            }
        }
    }
    found
}

/// The protected files in these folders, up to about [`MAX_WATCHED`] in all.
fn protected_below(tree: &WorkTree, policy: &Policy, folders: &[String]) -> Vec<RepoPath> {
    let mut found = Vec::new();
    let mut budget = MAX_WATCHED;
    for folder in folders {
        let top = tree.root.join(folder);
        let enter = |path: &str| {
            !is_dependency_folder(&Disk, &top.join(path))
                && !is_runtime_file(policy, &format!("{folder}/{path}"))
                && path != "_"
        };
        let held = walk_folder(&Disk, &top, budget, &enter);
        budget = budget.saturating_sub(held.len()).max(MAX_WATCHED / 10);
        for (path, kind) in held {
            let path = RepoPath::new(format!("{folder}/{path}"));
            if kind != FileKind::Folder
                && is_protected(policy, &path)
                && !is_runtime_file(policy, &path)
            {
                found.push(path);
            }
        }
    }
    found
}

/// Adds the protected files that can be found without git: those at the top of the work tree, and
/// those at or below the fixed start of a pattern.
fn add_protected(tree: &WorkTree, policy: &Policy, paths: &mut BTreeSet<RepoPath>) {
    let top = Disk.entries(&tree.root);
    let globs = policy
        .never
        .write
        .included_globs()
        .filter(|glob| in_project(glob));
    let mut starts: Vec<_> = globs.map(Glob::fixed_prefix).collect();
    starts.extend([".ai", paths::WORKFLOW]);
    // This runs for each command, so the disk is not asked about the clients that are not in use.
    let may_exist = |path: &str| {
        top.iter()
            .any(|(name, _)| path.split('/').next() == Some(name))
    };
    for path in policy.clients.iter().flat_map(|client| client.hook_paths()) {
        if !paths.contains(path) && may_exist(path) {
            starts.push(path);
        }
    }

    let mut folders = Vec::new();
    for (name, kind) in top {
        if name == ".git" || !is_protected(policy, &name) {
            continue;
        }
        if kind == FileKind::Folder {
            folders.push(name);
        } else {
            paths.insert(RepoPath::new(name));
        }
    }
    for start in starts.into_iter().filter(|start| !start.is_empty()) {
        match Disk.kind(&tree.root.join(start)) {
            Some(FileKind::File) => paths.extend([RepoPath::new(start)]),
            Some(_) if !folders.iter().any(|folder| folder == start) => folders.push(start.into()),
            _ => {}
        }
    }
    paths.extend(protected_below(tree, policy, &folders));
}

fn watched_paths(tree: &WorkTree, policy: &Policy, ledger: &Ledger) -> BTreeSet<RepoPath> {
    let always = client::DEFAULT
        .facts()
        .hook_paths()
        .chain(policy.source.paths());
    let mut paths: BTreeSet<_> = always.map(RepoPath::new).collect();
    paths.extend(ledger.alarms.keys().cloned());
    paths.extend(
        settings_and_hooks(tree)
            .iter()
            .map(|file| tree.path_of(file)),
    );
    add_protected(tree, policy, &mut paths);
    paths.extend(ledger.nested_protected.iter().cloned());
    paths.extend(current_ticket::record_paths(tree, policy));
    // A file that was watched stays watched. Otherwise one that was pushed past the limit would
    // seem deleted.
    for path in ledger.files.keys() {
        if kind_of(path) != WatchedKind::Plain || is_protected(policy, path) {
            paths.insert(path.clone());
        }
    }
    paths
}

/// Whether making a file executable is a change to it.
pub fn executable_bit_matters(policy: &Policy, path: &str) -> bool {
    match kind_of(path) {
        WatchedKind::GitHook => true,
        // A file that is not protected is watched because a command changed it
        // outside its agent's `write` list.
        WatchedKind::Plain if !is_protected(policy, path) => true,
        _ => !base_name(path).contains('.'),
    }
}

/// The present state of every watched file. A file is read only if its signature has changed.
pub fn scan(tree: &WorkTree, policy: &Policy, ledger: &Ledger) -> Result<SeenFiles> {
    let mut found = SeenFiles::new();
    for path in watched_paths(tree, policy, ledger) {
        let file = tree.root.join(&path);
        let Some(stat) = files::stat(&file) else {
            continue;
        };
        if let Some(seen) = ledger
            .files
            .get(&path)
            .filter(|seen| seen.signature == stat.signature && stat.signature != 0)
        {
            found.insert(path, seen.clone());
            continue;
        }
        // A file too large or closed to us is known by its signature alone.
        let content = files::read_bytes(&file).ok().flatten();
        let both = match &content {
            Some(content) => digests(&path, content),
            None => Some((Digest::new(stat.signature.to_string()), Digest::default())),
        };
        let Some((digest, loose)) = both else {
            continue;
        };
        let mut digest = Fingerprint::from(digest);
        if stat.executable && executable_bit_matters(policy, &path) {
            digest = digest.executable();
        }
        if let Some(content) = content
            && is_kept_whole(&path)
        {
            content::put(tree, &content)?;
        }
        let real = resolve(&Disk, &file);
        let route = (real != file).then(|| Route {
            real,
            link: Disk.link_target(&file),
        });
        found.insert(
            path,
            Seen {
                signature: stat.signature,
                digest,
                loose,
                route,
            },
        );
    }
    Ok(found)
}

/// Gives a file's digest, and a *loose* one that ignores what routine tools change. `None` for
/// settings that hold nothing relevant, which is the same as having no such file.
fn digests(path: &str, content: &[u8]) -> Option<(Digest, Digest)> {
    let text = || String::from_utf8_lossy(content);
    let relevant = match kind_of(path) {
        WatchedKind::Plain if path.ends_with(".md") || paths::is_record(path) => {
            return Some((Digest::of(content), Digest::without_space(content)));
        }
        WatchedKind::Plain if paths::PRE_COMMIT_FILES.contains(&path) => {
            let loose = pins::without_pins(&text()).map(|config| Digest::of(config.to_string()));
            return Some((Digest::of(content), loose.unwrap_or_default()));
        }
        WatchedKind::Plain | WatchedKind::GitHook => {
            return Some((Digest::of(content), Digest::default()));
        }
        WatchedKind::PersonalSettings => vec![
            client::settings::Settings::parse(&text())
                .map_or_else(|_| text().into_owned(), |settings| settings.hook_part()),
        ],
        WatchedKind::GitSettings => risky_git_settings(&text()),
    };
    let loose: Vec<_> = relevant
        .iter()
        .filter(|line| !line.starts_with("core hookspath"))
        .cloned()
        .collect();
    let digest_of = |lines: &[String]| {
        if lines.concat().is_empty() {
            Digest::default()
        } else {
            Digest::of(lines.join("\n"))
        }
    };
    Some((digest_of(&relevant), digest_of(&loose))).filter(|(digest, _)| !digest.is_empty())
}

/// The settings that decide which hooks run. Remotes and branches come and go in routine work.
fn risky_git_settings(config: &str) -> Vec<String> {
    let mut section = String::new();
    let mut risky = Vec::new();
    for line in config.lines().map(|line| line.trim().to_lowercase()) {
        let setting = match line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((header, rest)) => {
                section = header
                    .split([' ', '.'])
                    .next()
                    .unwrap_or_default()
                    .to_owned();
                rest.trim()
            }
            None => &line,
        };
        let key = setting.split(['=', ' ']).next().unwrap_or_default();
        let skips_hooks = section == "alias"
            && ["no-v", " -n", "hookspath"]
                .iter()
                .any(|sign| setting.contains(sign));
        if !key.is_empty()
            && (listed("include includeif hook", &section)
                || skips_hooks
                || (section == "core" && listed("hookspath fsmonitor", key)))
        {
            risky.push(format!("{section} {}", setting.replace([' ', '\t'], "")));
        }
    }
    risky
}
