//! What the built-in rule `lockfile` finds: dependencies that changed in a manifest while its
//! lockfile stayed the same.

use std::collections::BTreeSet;

use checkrein_shell::text::{base_name, listed, printable};

use crate::rules::settings::{self, Setting};
use crate::rules::unmet::Finding;

const MANIFESTS: [(&str, &str); 7] = [
    (
        "package.json",
        "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb",
    ),
    ("Cargo.toml", "Cargo.lock"),
    ("pyproject.toml", "uv.lock poetry.lock pdm.lock"),
    ("Pipfile", "Pipfile.lock"),
    ("go.mod", "go.sum"),
    ("Gemfile", "Gemfile.lock"),
    ("composer.json", "composer.lock"),
];

/// The lockfiles that a manifest may have, the nearest first. There are none for any other file.
pub fn candidates(manifest: &str) -> Vec<String> {
    let Some((_, lockfiles)) = MANIFESTS
        .iter()
        .find(|(name, _)| *name == base_name(manifest))
    else {
        return Vec::new();
    };
    let folder_ends = manifest.rmatch_indices('/').map(|(slash, _)| slash + 1);
    let mut paths = Vec::new();
    for folder in folder_ends.chain([0]).filter_map(|end| manifest.get(..end)) {
        paths.extend(lockfiles.split(' ').map(|name| format!("{folder}{name}")));
    }
    paths
}

/// Whether changing this setting should change the lockfile.
fn is_locked(manifest: &str, setting: &Setting) -> bool {
    let keys: Vec<_> = setting.keys.iter().map(String::as_str).collect();
    let is_list = |key: &&str| key.ends_with("dependencies");
    match (manifest, keys.as_slice()) {
        ("package.json", [list, _]) => {
            listed("dependencies devdependencies optionaldependencies", list)
        }
        ("composer.json", [list, _]) => listed("require require_dev", list),
        ("Pipfile", [list, _, ..]) => listed("packages dev_packages", list),
        ("pyproject.toml", ["project", list, ..]) => is_list(list),
        ("pyproject.toml", ["dependency_groups", ..]) => true,
        ("pyproject.toml", ["tool", "poetry" | "uv" | "pdm", rest @ ..]) => {
            rest.iter().any(is_list)
        }
        ("Cargo.toml", _) => keys.iter().rev().nth(1).is_some_and(is_list),
        _ => false,
    }
}

/// One text for each dependency, which changes whenever the lockfile should. `None` for a manifest
/// that does not parse.
fn dependencies(manifest: &str, text: &str) -> Option<BTreeSet<String>> {
    let lines = text
        .lines()
        .map(|line| line.split('#').next().unwrap_or(line).trim());
    let mut found = match manifest {
        "Gemfile" => return Some(lines.filter_map(gem).collect()),
        "go.mod" => return Some(lines.filter_map(go_module).collect()),
        "Pipfile" => settings::read("Pipfile.toml", text)?,
        _ => settings::read(manifest, text)?,
    };
    found.retain(|setting| is_locked(manifest, setting));
    let entry = |mut setting: Setting| match manifest {
        // Cargo.lock keeps neither a dependency's table nor the version that was asked for.
        "Cargo.toml" => setting.keys.pop().unwrap_or_default(),
        _ => format!(
            "{} {}",
            setting.keys.join("."),
            setting.value.replace(' ', "")
        ),
    };
    Some(found.into_iter().map(entry).collect())
}

/// The name and the versions in a line of a Gemfile, without options such as `require: false`.
fn gem(line: &str) -> Option<String> {
    if !line.starts_with("gem ") {
        return None;
    }
    let parts = line.split(',').take_while(|part| !part.contains(':'));
    Some(parts.collect::<String>().replace(['"', '\'', ' '], ""))
}

/// The module and the version that a line of a go.mod requires, as go.sum spells them.
fn go_module(line: &str) -> Option<String> {
    let words: Vec<_> = line
        .trim_start_matches("require ")
        .split_whitespace()
        .collect();
    let ([name, version] | [name, version, "//", ..]) = words.as_slice() else {
        return None;
    };
    // A zero version stands for a module that a local folder replaces, and go.sum does not list
    // those.
    let is_zero = *version == "v0.0.0" || version.ends_with("000000000000");
    (name.contains('.') && version.starts_with('v') && !is_zero)
        .then(|| format!("{name} {version}"))
}

/// The versions that a Cargo.toml asks for, each with its crate.
fn cargo_versions(text: &str) -> BTreeSet<(String, String)> {
    let mut versions = BTreeSet::new();
    for Setting { keys, value } in settings::read("Cargo.toml", text).unwrap_or_default() {
        let keys = keys.strip_suffix(&["version".to_owned()]).unwrap_or(&keys);
        if let [.., list, name] = keys
            && list.ends_with("dependencies")
            && !value.is_empty()
        {
            versions.insert((name.clone(), value));
        }
    }
    versions
}

/// Whether Cargo.lock has a version that begins as the one asked for does.
fn has_crate(lock: &str, name: &str, asked: &str) -> bool {
    let asked = asked.trim_start_matches(['^', '~', '=', '>', ' ']);
    lock.replace(['\r'], "")
        .replace('-', "_")
        .contains(&format!(
            "name = \"{name}\"\nversion = \"{}",
            asked.replace('-', "_")
        ))
}

/// A manifest's two versions, and the lockfile that stayed as it was.
pub struct Pair<'a> {
    pub manifest: &'a str,
    pub before: &'a str,
    pub after: &'a str,
    pub lockfile: &'a str,
    pub lock: &'a str,
}

impl Pair<'_> {
    /// Whether the lockfile covers this manifest. One in a folder further up belongs to a
    /// workspace, and covers only the members that it names, which an example project may not be.
    fn is_member(&self) -> bool {
        let root = self
            .lockfile
            .strip_suffix(base_name(self.lockfile))
            .unwrap_or_default();
        let from_root = self.manifest.strip_prefix(root).unwrap_or(self.manifest);
        let Some((folder, name)) = from_root.rsplit_once('/') else {
            return true;
        };
        let is_own_name = |setting: &Setting| setting.keys == ["package", "name"];
        match settings::read(name, self.after)
            .unwrap_or_default()
            .into_iter()
            .find(is_own_name)
        {
            Some(package) => self.lock.contains(&format!("name = \"{}\"", package.value)),
            None => ["\"", ":"]
                .iter()
                .any(|end| self.lock.contains(&format!("{folder}{end}"))),
        }
    }

    fn is_behind(&self) -> Option<bool> {
        let name = base_name(self.manifest);
        let (before, after) = (
            dependencies(name, self.before)?,
            dependencies(name, self.after)?,
        );
        Some(match name {
            // go.sum may hold more than is needed.
            "go.mod" => after
                .difference(&before)
                .any(|module| !self.lock.contains(module.as_str())),
            "Cargo.toml" => {
                let (old, new) = (cargo_versions(self.before), cargo_versions(self.after));
                before != after
                    || new
                        .difference(&old)
                        .any(|(name, asked)| !has_crate(self.lock, name, asked))
            }
            _ => before != after,
        })
    }

    pub fn finding(&self) -> Option<Finding> {
        (self.is_behind()? && self.is_member()).then(|| Finding {
            sentence: format!(
                "the dependencies in {} changed, but {} did not",
                printable(self.manifest),
                printable(self.lockfile)
            ),
            remedy: format!(
                "have the package manager update {}",
                printable(self.lockfile)
            ),
            case_for_waiver: "it needs no change",
            place: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_lockfile_follows_sets_the_rule_off() {
        let cargo_lock = "name = \"shop\"\nname = \"my-log\"\nversion = \"1.2.3\"";
        #[rustfmt::skip]
        let cases = [
            ("package.json", "{}", r#"{"devDependencies": {"a": "1"}}"#, "", true),
            ("package.json", "{}", r#"{"scripts": {"a": "1"}, "dependencies": {}}"#, "", false),
            ("package.json", "{}", r#"{"dependencies": {"#, "", false),
            ("apps/web/package.json", "{}", r#"{"dependencies": {"a": "1"}}"#, "  apps/web:\n", true),
            ("examples/a/package.json", "{}", r#"{"dependencies": {"a": "1"}}"#, "  apps/web:\n", false),
            ("Cargo.toml", "", "[dependencies]\nb = { path = 'b' }", cargo_lock, true),
            ("Cargo.toml", "[dependencies]\nmy-log = '1'", "[dependencies]\nmy-log = '2'", cargo_lock, true),
            ("Cargo.toml", "[dependencies]\nmy-log = '1'", "[dev-dependencies]\nmy-log = { version = '1.2', features = ['a'] }", cargo_lock, false),
            ("a/Cargo.toml", "", "[package]\nname = 'shop'\n[dependencies]\nb = '1'", cargo_lock, true),
            ("pyproject.toml", "[project]\ndependencies = ['a']", "[project]\ndependencies = ['a>=2']", "", true),
            ("pyproject.toml", "[project]\ndependencies = ['a', 'b']", "[project]\ndependencies = ['b', 'a']\n[tool.ruff]\nfix = true", "", false),
            ("go.mod", "", "require (\r\n\ta.io/b v1.2.0 // indirect\r\n)", "a.io/b v1.1.0", true),
            ("go.mod", "go 1.22", "go 1.23\nrequire a.io/b v1.1.0", "a.io/b v1.1.0", false),
            ("Gemfile", "gem 'a'", "gem 'a', '~> 2'", "", true),
            ("Gemfile", "gem 'a'", "gem \"a\", require: false # why", "", false),
        ];
        for (manifest, before, after, lock, is_found) in cases {
            let pair = Pair {
                manifest,
                before,
                after,
                lockfile: "lock",
                lock,
            };
            assert_eq!(pair.finding().is_some(), is_found, "{manifest}: {after}");
        }
    }
}
