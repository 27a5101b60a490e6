//! Which files are watched, and what counts as their content.

use std::collections::BTreeSet;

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

pub fn role(path: &str) -> WatchedKind {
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
    matches!(role(path), WatchedKind::Plain | WatchedKind::GitHook)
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

fn watched_paths(
    disk: &dyn FileSystem,
    tree: &WorkTree,
    policy: &Policy,
    ledger: &Ledger,
) -> BTreeSet<RepoPath> {
    let mut paths: BTreeSet<_> = client::DEFAULT
        .facts()
        .hook_paths()
        .chain(policy.source.paths())
        .map(RepoPath::new)
        .collect();
    paths.extend(ledger.alarms.keys().cloned());
    paths.extend(
        [
            tree.common_dir.join("config"),
            tree.git_dir.join("config.worktree"),
        ]
        .iter()
        .map(|path| tree.path_of(path)),
    );
    paths.extend(disk::home().map(|home| tree.path_of(&home.join(".gitconfig"))));
    paths.extend(client::user_settings().map(|file| tree.path_of(&file)));
    for folder in [tree.common_dir.join("hooks")].into_iter().chain(
        tree.configured_hooks_dir(disk)
            .filter(|folder| *folder != tree.root),
    ) {
        // A name with a dot is a sample or a backup, which git does not run.
        let hooks = disk
            .entries(&folder)
            .into_iter()
            .filter(|(name, kind)| *kind != FileKind::Folder && !name.contains('.'));
        paths.extend(hooks.map(|(name, _)| tree.path_of(&folder.join(name))));
    }
    let fixed = policy
        .never
        .write
        .included_globs()
        .filter(|glob| in_project(glob))
        .map(|glob| glob.fixed_prefix());
    let mut folders = Vec::new();
    let top = disk.entries(&tree.root);
    let of_clients: Vec<_> = policy
        .clients
        .iter()
        .flat_map(|client| client.hook_paths())
        .filter(|path| {
            !paths.contains(*path)
                && top
                    .iter()
                    .any(|(name, _)| path.split('/').next() == Some(name))
        })
        .collect();
    for (name, kind) in top
        .into_iter()
        .filter(|(name, _)| name != ".git" && is_protected(policy, name))
    {
        if kind == FileKind::Folder {
            folders.push(name);
        } else {
            paths.insert(RepoPath::new(name));
        }
    }
    for prefix in fixed
        .chain([".ai", paths::WORKFLOW])
        .chain(of_clients)
        .filter(|prefix| !prefix.is_empty())
    {
        match disk.kind(&tree.root.join(prefix)) {
            Some(FileKind::File) => paths.extend([RepoPath::new(prefix)]),
            Some(_) if !folders.iter().any(|folder| folder == prefix) => {
                folders.push(prefix.to_owned())
            }
            _ => {}
        }
    }
    paths.extend(ledger.nested_protected.iter().cloned());
    paths.extend(current_ticket::record_paths(tree, policy));
    let mut budget = MAX_WATCHED;
    for folder in folders {
        let enter = |path: &str| {
            !is_dependency_folder(disk, &tree.root.join(&folder).join(path))
                && !is_runtime_file(policy, &format!("{folder}/{path}"))
                && path != "_"
        };
        let held = walk_folder(disk, &tree.root.join(&folder), budget, &enter);
        budget = budget.saturating_sub(held.len()).max(MAX_WATCHED / 10);
        let held = held
            .into_iter()
            .filter(|(_, kind)| *kind != FileKind::Folder)
            .map(|(path, _)| RepoPath::new(format!("{folder}/{path}")));
        paths.extend(
            held.filter(|path| is_protected(policy, path) && !is_runtime_file(policy, path)),
        );
    }
    // A file that was watched stays watched. Otherwise one that was pushed past the limit would
    // seem deleted.
    paths.extend(
        ledger
            .files
            .keys()
            .filter(|path| role(path) != WatchedKind::Plain || is_protected(policy, path))
            .cloned(),
    );
    paths
}

/// Whether making a file executable is a change to it.
pub fn mode_counts(policy: &Policy, path: &str) -> bool {
    match role(path) {
        WatchedKind::GitHook => true,
        // A file that is not protected is watched because a narrow agent's command changed it.
        WatchedKind::Plain if !is_protected(policy, path) => true,
        _ => !base_name(path).contains('.'),
    }
}

/// The present state of every watched file. A file is read only if its signature has changed.
pub fn scan(tree: &WorkTree, policy: &Policy, ledger: &Ledger) -> Result<SeenFiles> {
    let mut found = SeenFiles::new();
    for path in watched_paths(&Disk, tree, policy, ledger) {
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
        let Some((digest, loose)) = content.as_ref().map_or(
            Some((Digest::new(stat.signature.to_string()), Digest::default())),
            |content| digests(&path, content),
        ) else {
            continue;
        };
        let mut digest = Fingerprint::from(digest);
        if stat.executable && mode_counts(policy, &path) {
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
    let relevant = match role(path) {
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
