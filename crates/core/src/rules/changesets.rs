//! Whether changesets name the packages that changed. Changesets (the tool) releases only the
//! packages that they name, and refuses to run at all if one of those does not exist.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use checkrein_shell::text::base_name;
use checkrein_shell::wildcard::{Case, wildcard};
use serde_json::Value;

use crate::ids::RepoPath;
use crate::markdown::frontmatter::Frontmatter;
use crate::policy::Rule;
use crate::rules::unmet::{Breach, Unmet};

pub const FOLDER: &str = ".changeset";
pub const CONFIG: &str = ".changeset/config.json";

pub fn is_changeset(path: &str) -> bool {
    Path::new(path).parent() == Some(Path::new(FOLDER))
        && path.ends_with(".md")
        && !base_name(path).eq_ignore_ascii_case("README.md")
}

/// The team's settings for the tool.
pub struct Config {
    ignored: Vec<String>,
    /// The packages of each group are released together, so naming one is enough.
    fixed: Vec<Vec<String>>,
    versions_private: bool,
}

impl Config {
    /// `root` is the root's package.json, which says which release of the tool is used.
    pub fn new(config: &Value, root: &Value) -> Self {
        let list = |key: &str| config.get(key).cloned().unwrap_or_default();
        let tool = root
            .pointer("/devDependencies/@changesets~1cli")
            .and_then(Value::as_str);
        // Version 2 versions private packages unless told not to, and version 3 only if told to.
        let by_default =
            tool.is_some_and(|range| range.trim_start_matches(['^', '~']).starts_with("2."));
        let setting = config
            .pointer("/privatePackages/version")
            .or(config.get("privatePackages"));
        Self {
            ignored: serde_json::from_value(list("ignore")).unwrap_or_default(),
            fixed: serde_json::from_value(list("fixed")).unwrap_or_default(),
            versions_private: setting.and_then(Value::as_bool).unwrap_or(by_default),
        }
    }

    /// Whether the tool gives versions to the package with this package.json.
    pub fn releases(&self, manifest: &Value) -> bool {
        let is_private = manifest.get("private") == Some(&Value::Bool(true));
        let may_be_versioned =
            !is_private || (self.versions_private && manifest.get("version").is_some());
        may_be_versioned && !matches_any(&self.ignored, name_in(manifest).unwrap_or_default())
    }

    fn are_released_together(&self, one: &str, other: &str) -> bool {
        one == other
            || self
                .fixed
                .iter()
                .any(|group| matches_any(group, one) && matches_any(group, other))
    }
}

/// The last pattern that matches decides, and one that starts with `!` leaves the name out.
fn matches_any(patterns: &[String], name: &str) -> bool {
    let matches = |pattern: &&String| {
        wildcard(
            &pattern.trim_start_matches('!').replace("**", "*"),
            name,
            Case::Exact,
        )
    };
    patterns
        .iter()
        .rfind(matches)
        .is_some_and(|pattern| !pattern.starts_with('!'))
}

fn name_in(manifest: &Value) -> Option<&str> {
    manifest.get("name")?.as_str()
}

/// The packages that a changeset names.
fn named_in(text: &str) -> Vec<&str> {
    let fields = Frontmatter::parse(text).unwrap_or_default().fields;
    fields.iter().map(|field| field.key).collect()
}

/// `changesets` are those of the change, with their texts. `packages` has each package.json by its
/// folder.
pub fn unmet<'p>(
    rule: &'p Rule,
    config: &Config,
    packages: &BTreeMap<String, Value>,
    changesets: &[(&str, &str)],
    triggers: &[&str],
) -> Vec<Unmet<'p>> {
    let existing: BTreeSet<_> = packages.values().filter_map(name_in).collect();
    let mut found = Vec::new();
    let mut named = BTreeSet::new();
    for (path, text) in changesets {
        for package in named_in(text) {
            named.insert(package);
            if !existing.contains(package) {
                let nearest =
                    crate::text::nearest(package, existing.iter().copied()).map(str::to_owned);
                let breach = Breach::NoSuchPackage {
                    package: package.to_owned(),
                    nearest,
                };
                found.push(Unmet {
                    rule,
                    triggers: vec![RepoPath::new(*path)],
                    breach,
                });
            }
        }
    }
    // `changeset --empty` is the tool's own way to say that nothing is to be released.
    let is_empty = |(_, text): &(&str, &str)| {
        Frontmatter::parse(text).is_some_and(|header| header.fields.is_empty())
    };
    if changesets.iter().any(is_empty) {
        return found;
    }
    let mut unnamed: BTreeMap<&str, Vec<RepoPath>> = BTreeMap::new();
    for path in triggers.iter().filter(|path| rule.when.covers(path)) {
        let mut folders = Path::new(path).ancestors().skip(1);
        if let Some(manifest) = folders.find_map(|folder| packages.get(folder.to_str()?))
            && let Some(package) = name_in(manifest)
            && config.releases(manifest)
            && !named
                .iter()
                .any(|other| config.are_released_together(package, other))
        {
            unnamed
                .entry(package)
                .or_default()
                .push(RepoPath::new(*path));
        }
    }
    found.extend(unnamed.into_iter().map(|(package, triggers)| Unmet {
        rule,
        triggers,
        breach: Breach::UnnamedPackage(package.to_owned()),
    }));
    found
}
