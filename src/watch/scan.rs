//! Which files are watched, and what counts as their content.

use crate::disk::Disk;
use crate::error::Result;
use crate::files;
use crate::git::Git;
use crate::guard::builtin;
use crate::harness;
use crate::harness::claude::settings;
use crate::policy::Policy;
use crate::policy::in_project;
use crate::project::WorkTree;
use crate::shell::fs::FileKind;
use crate::shell::fs::FileSystem;
use crate::shell::fs::is_dependency_folder;
use crate::shell::fs::resolve;
use crate::shell::fs::walk_folder;
use crate::shell::text::base_name;
use crate::shell::text::listed;
use crate::shell::wildcard::Case;
use crate::text::digest;
use crate::text::digest_without_space;
use crate::watch::Files;
use crate::watch::Ledger;
use crate::watch::Route;
use crate::watch::Seen;
use crate::watch::copy_path;
use std::collections::BTreeSet;
use std::path::Path;

/// Keeps a tool call's cost flat. Further files are looked at when the turn ends, and at commit.
const MAX_WATCHED: usize = 300;
const MAX_COPY_BYTES: usize = 1 << 20;
pub const EXECUTABLE: &str = "+x";

/// Whether no agent may write this file of the project.
pub fn is_protected(policy: &Policy, path: &str) -> bool {
    builtin::project_file(path).is_some() || policy.never.write.find(path, Case::Ignored).is_some()
}

pub fn is_runtime_file(path: &str) -> bool {
    let in_claude = path.strip_prefix(".claude/").and_then(|rest| rest.split('/').next());
    in_claude.is_some_and(|name| listed(settings::RUNTIME_FILES, name))
        || base_name(path) == ".DS_Store"
        || path.ends_with(".swp")
}

#[derive(PartialEq, Eq)]
pub enum Role {
    Plain,
    /// A client's personal settings, which it rewrites as permissions are granted.
    PersonalSettings,
    GitSettings,
    GitHook,
}

pub fn role(path: &str) -> Role {
    let is_outside = path.starts_with('/');
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    if path == settings::LOCAL || (is_outside && path.ends_with(".json")) {
        Role::PersonalSettings
    } else if folder == ".husky/_"
        || ((is_outside || path.starts_with(".git/")) && folder.ends_with("/hooks"))
    {
        Role::GitHook
    } else if is_outside || path.starts_with(".git/") {
        Role::GitSettings
    } else {
        Role::Plain
    }
}

/// Settings may hold tokens, so only a digest of their relevant part is kept.
pub fn is_kept_whole(path: &str) -> bool {
    matches!(role(path), Role::Plain | Role::GitHook)
}

pub fn scattered(tree: &WorkTree, policy: &Policy) -> Result<Vec<String>> {
    let is_deep = |glob: &crate::policy::pattern::Glob| {
        glob.anchor == crate::policy::pattern::Anchor::Anywhere || glob.fixed_prefix().is_empty()
    };
    if !policy.never.write.included_globs().any(is_deep) {
        return Ok(Vec::new());
    }
    let mut paths = Git::at(&tree.root).files()?;
    paths.retain(|path| path.contains('/') && is_protected(policy, path) && !is_runtime_file(path));
    paths.sort_by_key(|path| path.matches('/').count());
    paths.truncate(MAX_WATCHED);
    Ok(paths)
}

fn watched_paths(tree: &WorkTree, policy: &Policy, ledger: &Ledger) -> BTreeSet<String> {
    let key = |path: &Path| tree.relative(path).unwrap_or_else(|| path.to_string_lossy().into_owned());
    let mut paths: BTreeSet<_> =
        [crate::policy::PATH, settings::PROJECT, settings::LOCAL].map(str::to_owned).into();
    paths.extend(ledger.alarms.keys().cloned());
    paths.extend(
        [tree.common_dir.join("config"), tree.git_dir.join("config.worktree")].iter().map(|path| key(path)),
    );
    paths.extend(harness::home().map(|home| key(&home.join(".gitconfig"))));
    paths.extend(settings::config_dir().map(|folder| key(&folder.join("settings.json"))));
    for folder in [tree.common_dir.join("hooks")]
        .into_iter()
        .chain(tree.configured_hooks_dir(&Disk).filter(|folder| *folder != tree.root))
    {
        // A name with a dot is a sample or a backup, which git does not run.
        let hooks = Disk
            .entries(&folder)
            .into_iter()
            .filter(|(name, kind)| *kind != FileKind::Folder && !name.contains('.'));
        paths.extend(hooks.map(|(name, _)| key(&folder.join(name))));
    }
    let fixed =
        policy.never.write.included_globs().filter(|glob| in_project(glob)).map(|glob| glob.fixed_prefix());
    let (mut folders, top) = (Vec::new(), Disk.entries(&tree.root));
    let of_clients: Vec<_> = harness::hook_paths()
        .filter(|path| {
            !paths.contains(*path) && top.iter().any(|(name, _)| path.split('/').next() == Some(name))
        })
        .collect();
    for (name, kind) in top.into_iter().filter(|(name, _)| name != ".git" && is_protected(policy, name)) {
        if kind == FileKind::Folder {
            folders.push(name);
        } else {
            paths.insert(name);
        }
    }
    for prefix in fixed.chain([".ai"]).chain(of_clients).filter(|prefix| !prefix.is_empty()) {
        match Disk.kind(&tree.root.join(prefix)) {
            Some(FileKind::File) => paths.extend([prefix.to_owned()]),
            Some(_) if !folders.iter().any(|folder| folder == prefix) => folders.push(prefix.to_owned()),
            _ => {}
        }
    }
    paths.extend(ledger.scattered.iter().cloned());
    paths.extend(crate::pipeline::locate::record_paths(tree));
    let mut budget = MAX_WATCHED;
    for folder in folders {
        let enter = |path: &str| {
            !is_dependency_folder(&Disk, &tree.root.join(&folder).join(path))
                && !is_runtime_file(&format!("{folder}/{path}"))
                && path != "_"
        };
        let held = walk_folder(&Disk, &tree.root.join(&folder), budget, &enter);
        budget = budget.saturating_sub(held.len()).max(MAX_WATCHED / 10);
        let held = held
            .into_iter()
            .filter(|(_, kind)| *kind != FileKind::Folder)
            .map(|(path, _)| format!("{folder}/{path}"));
        paths.extend(held.filter(|path| is_protected(policy, path) && !is_runtime_file(path)));
    }
    // What was watched stays so, or a file pushed past the limit would seem deleted.
    paths.extend(
        ledger.files.keys().filter(|path| role(path) != Role::Plain || is_protected(policy, path)).cloned(),
    );
    paths
}

/// Reads only the files whose signature has changed.
pub fn scan(tree: &WorkTree, policy: &Policy, ledger: &Ledger) -> Result<Files> {
    let mut found = Files::new();
    for path in watched_paths(tree, policy, ledger) {
        let file = tree.root.join(&path);
        let Some(stat) = files::stat(&file) else { continue };
        if let Some(seen) =
            ledger.files.get(&path).filter(|seen| seen.signature == stat.signature && stat.signature != 0)
        {
            found.insert(path, seen.clone());
            continue;
        }
        // A file too large or closed to us is known by its signature alone.
        let content = files::read_bytes(&file).ok().flatten();
        let Some((digest, loose)) = content
            .as_ref()
            .map_or(Some((stat.signature.to_string(), String::new())), |content| digests(&path, content))
        else {
            continue;
        };
        let digest = if stat.executable && (role(&path) == Role::GitHook || !base_name(&path).contains('.')) {
            digest + EXECUTABLE
        } else {
            digest
        };
        let is_secret = policy.is_secret(&path) || base_name(&path).starts_with(".env");
        if let Some(content) =
            content.filter(|content| content.len() <= MAX_COPY_BYTES && is_kept_whole(&path) && !is_secret)
            && !copy_path(tree, &digest).exists()
        {
            files::write_unsynced(&copy_path(tree, &digest), &content)?;
        }
        let real = resolve(&Disk, &file);
        let route = (real != file).then(|| Route { real, link: Disk.link_target(&file) });
        found.insert(path, Seen { signature: stat.signature, digest, loose, route });
    }
    Ok(found)
}

/// `None` for settings that hold nothing relevant, which is the same as having no such file.
fn digests(path: &str, content: &[u8]) -> Option<(String, String)> {
    let text = || String::from_utf8_lossy(content);
    let relevant = match role(path) {
        Role::Plain if path.ends_with(".md") || crate::pipeline::is_record(path) => {
            return Some((digest(content), digest_without_space(content)));
        }
        Role::Plain | Role::GitHook => return Some((digest(content), String::new())),
        Role::PersonalSettings => vec![
            harness::settings::Settings::parse(&text())
                .map_or_else(|_| text().into_owned(), |settings| settings.hook_part()),
        ],
        Role::GitSettings => risky_git_settings(&text()),
    };
    let loose: Vec<_> = relevant.iter().filter(|line| !line.starts_with("core hookspath")).cloned().collect();
    let digest_of = |lines: &[String]| {
        if lines.concat().is_empty() { String::new() } else { digest(lines.join("\n").as_bytes()) }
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
                section = header.split([' ', '.']).next().unwrap_or_default().to_owned();
                rest.trim()
            }
            None => &line,
        };
        let key = setting.split(['=', ' ']).next().unwrap_or_default();
        let skips_hooks =
            section == "alias" && ["no-v", " -n", "hookspath"].iter().any(|sign| setting.contains(sign));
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

pub fn forget_unused_copies(tree: &WorkTree, ledger: &Ledger) {
    // A command that is running may still need the copy of what its snapshot saw.
    let calls = crate::state::calls::OpenCall::all(tree);
    let snapshots =
        calls.iter().flat_map(|call| &call.snapshots).flat_map(|snapshot| snapshot.files.values());
    let seen = ledger.files.values().chain(snapshots).map(|seen| &seen.digest);
    let used: BTreeSet<_> =
        seen.chain(ledger.alarms.values().filter_map(|alarm| alarm.before.as_ref())).collect();
    for (name, _) in Disk.entries(&copy_path(tree, "")).iter().filter(|(name, _)| !used.contains(name)) {
        drop(files::remove(&copy_path(tree, name)));
    }
}
