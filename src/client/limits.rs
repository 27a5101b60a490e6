//! Translates the limits that a team has already set in a client's own files into entries of the
//! policy, so that `init` can apply them to every client.

use std::path::Path;

use checkrein_core::loss::disposable::is_made_when_ignored;
use checkrein_core::paths;
use checkrein_core::text::without_bom;
use serde_json::Value;

use crate::client::{self, payload};
use crate::sys::files;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Limit {
    /// `never` or `ask`.
    pub table: &'static str,
    pub key: &'static str,
    pub entry: String,
}

/// What one file holds.
pub struct Imported {
    pub source: &'static str,
    pub limits: Vec<Limit>,
    /// The entries that a policy cannot express.
    pub left_out: Vec<String>,
}

pub fn import(root: &Path) -> Vec<Imported> {
    let mut found = Vec::new();
    for client in client::ALL {
        let facts = client.facts();
        let text = |path: &str| files::read_lossy(&root.join(path)).unwrap_or_default();
        let settings =
            serde_json::from_str(without_bom(&text(facts.hooks_file))).unwrap_or_default();
        found.push(of_permissions(facts.hooks_file, &settings));
        found.extend(
            facts
                .ignore_file
                .map(|file| of_ignore_file(file, &text(file))),
        );
    }
    found.retain(|imported| !imported.limits.is_empty() || !imported.left_out.is_empty());
    found
}

impl Imported {
    fn new(source: &'static str) -> Self {
        Self {
            source,
            limits: Vec::new(),
            left_out: Vec::new(),
        }
    }

    /// Adds the limit, or lists the entry as left out if the policy's own parser refuses it.
    fn add(&mut self, spelt: &str, limit: Option<Limit>) {
        let is_valid = |limit: &Limit| {
            client::parse_policy(&format!(
                "version = 1\n[never]\n{} = {}",
                limit.key,
                toml::Value::from(limit.entry.as_str())
            ))
            .is_ok()
        };
        match limit.filter(is_valid) {
            Some(limit) => self.limits.push(limit),
            None => self.left_out.push(spelt.to_owned()),
        }
    }
}

fn of_permissions(source: &'static str, settings: &Value) -> Imported {
    let mut imported = Imported::new(source);
    for (list, table) in [("/permissions/deny", "never"), ("/permissions/ask", "ask")] {
        for rule in payload::items(settings.pointer(list))
            .iter()
            .filter_map(Value::as_str)
        {
            imported.add(
                rule,
                of_rule(rule.trim()).map(|(key, entry)| Limit { table, key, entry }),
            );
        }
    }
    imported
}

/// Translates a permission rule, such as `Bash(git push *)`, into a key of the policy and an entry.
fn of_rule(rule: &str) -> Option<(&'static str, String)> {
    let Some((tool, scope)) = rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) else {
        return Some(("tools", rule.to_owned()));
    };
    match (tool, scope) {
        (_, "*") => Some(("tools", tool.to_owned())),
        _ if scope.starts_with('!') => None,
        ("Read" | "Edit" | "Write", _) if scope.contains('[') => None,
        ("Read", _) => Some(("read", scope.to_owned())),
        ("Edit" | "Write", _) => Some(("write", scope.to_owned())),
        ("Bash", _) => {
            let start = scope.strip_suffix(":*").or(scope.strip_suffix(" *"));
            // A rule for a bare program, such as `env`, would come to cover every use of it.
            let whole = || Some(scope).filter(|scope| scope.contains([' ', '*']));
            let command = start
                .or_else(whole)
                .filter(|command| !command.starts_with('*'))?;
            Some(("run", command.trim().to_owned()))
        }
        _ => None,
    }
}

fn of_ignore_file(source: &'static str, text: &str) -> Imported {
    let mut imported = Imported::new(source);
    for line in without_bom(text)
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let name = line
            .trim_end_matches(['*', '/'])
            .rsplit('/')
            .next()
            .unwrap_or_default();
        // These are listed to keep an index small, and hold no secret.
        let is_bulk = is_made_when_ignored(name)
            || paths::is_lockfile(name)
            || name == ".git"
            || name.ends_with(".log");
        // A wide exception would also lift what the policy itself forbids.
        let is_wide = line.starts_with('!')
            && (line.ends_with(['*', '/'])
                || name.contains(['*', '!'])
                || name.starts_with(".env")
                || name.ends_with(".pem"));
        let is_plain = !is_wide && !line.contains(['[', '<', '{']) && !name.is_empty();
        imported.add(
            line,
            (is_plain && !is_bulk).then(|| Limit {
                table: "never",
                key: "read",
                entry: line.to_owned(),
            }),
        );
    }
    imported
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_permission_rule_keeps_its_meaning_or_is_left_out() {
        for (rule, entry) in [
            ("Bash(make deploy:*)", Some(("run", "make deploy"))),
            ("Bash(git push *)", Some(("run", "git push"))),
            ("Edit(/db/schema.rb)", Some(("write", "/db/schema.rb"))),
            ("mcp__db", Some(("tools", "mcp__db"))),
            ("Bash(env)", None),
            ("WebFetch(domain:example.com)", None),
        ] {
            assert_eq!(
                of_rule(rule),
                entry.map(|(key, entry)| (key, entry.to_owned())),
                "{rule}"
            );
        }
    }
}
