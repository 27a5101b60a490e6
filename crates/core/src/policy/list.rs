//! The policy's lists of names, patterns and commands, and which entry of a list matches.
//!
//! Each entry keeps its text and its place, so that a refusal can quote it and cite its line.

use std::ops::Range;

use checkrein_shell::wildcard::{Case, wildcard};

use crate::policy::pattern::{Anchor, Captures, Glob, Pattern};

/// One string of a list, as written and as understood.
#[derive(Debug, Clone)]
pub struct ListEntry<T = ()> {
    pub text: String,
    pub span: Range<usize>,
    pub value: T,
}

#[derive(Debug, Clone)]
pub struct List<T> {
    /// The offset of the list in the file.
    pub at: usize,
    pub entries: Vec<ListEntry<T>>,
}

pub type Names = List<()>;
pub type Patterns = List<Pattern>;
/// Each entry's value is its words.
pub type Commands = List<Vec<String>>;

impl<T> List<T> {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn texts(&self) -> Vec<&str> {
        self.entries
            .iter()
            .map(|entry| entry.text.as_str())
            .collect()
    }

    pub fn has(&self, text: &str) -> bool {
        self.entries.iter().any(|entry| entry.text == text)
    }
}

impl Names {
    pub fn find(&self, name: &str, case: Case) -> Option<&ListEntry> {
        self.entries
            .iter()
            .find(|entry| wildcard(&entry.text, name, case))
    }

    /// Works like [`Self::find`], but a bare `mcp__server` also stands for all of that server's
    /// tools.
    pub fn find_tool(&self, tool: &str, case: Case) -> Option<&ListEntry> {
        let mut entries = self.entries.iter();
        self.find(tool, case)
            .or_else(|| entries.find(|entry| covers_mcp_tool(&entry.text, tool, case)))
    }
}

/// Whether an entry names the server of an MCP tool, or names a tool whose server is not known.
fn covers_mcp_tool(entry: &str, tool: &str, case: Case) -> bool {
    let Some(server_and_name) = entry.strip_prefix("mcp__") else {
        return false;
    };
    if wildcard(&format!("{entry}__*"), tool, case) {
        return true;
    }
    // `mcp__*__NAME` comes from a client that does not name the server.
    match (
        tool.strip_prefix("mcp__*__"),
        server_and_name.split_once("__"),
    ) {
        (Some(called), Some((_, name))) => name != "*" && wildcard(name, called, case),
        _ => false,
    }
}

impl Patterns {
    /// The last entry that `matches` accepts, unless that one excludes.
    pub fn last_match(
        &self,
        mut matches: impl FnMut(&Glob) -> bool,
    ) -> Option<&ListEntry<Pattern>> {
        let last = self
            .entries
            .iter()
            .rev()
            .find(|entry| entry.value.globs.iter().any(&mut matches));
        last.filter(|entry| !entry.value.excludes)
    }

    /// The entry that covers a file of the project.
    pub fn find(&self, path: &str, case: Case) -> Option<&ListEntry<Pattern>> {
        self.last_match(|glob| {
            in_project(glob) && glob.matches_file(path, case, &mut Captures::new())
        })
    }

    pub fn covers(&self, path: &str) -> bool {
        self.find(path, Case::Exact).is_some()
    }

    /// Whether some value of the captures would cover this file. Exclusions are not applied.
    pub fn may_cover(&self, path: &str) -> bool {
        self.included_globs().any(|glob| {
            in_project(glob) && glob.matches_file(path, Case::Exact, &mut Captures::new())
        })
    }

    /// Matches a file of the project under the captures in `bound`, and returns them with any new
    /// ones.
    pub fn capture(&self, path: &str, bound: &Captures) -> Option<Captures> {
        let mut captures = bound.clone();
        self.last_match(|glob| {
            in_project(glob) && glob.matches_file(path, Case::Exact, &mut captures)
        })?;
        Some(captures)
    }

    /// The entries that do not exclude.
    pub fn included(&self) -> impl Iterator<Item = &ListEntry<Pattern>> {
        self.entries.iter().filter(|entry| !entry.value.excludes)
    }

    pub fn included_globs(&self) -> impl Iterator<Item = &Glob> {
        self.included().flat_map(|entry| &entry.value.globs)
    }
}

/// Whether a glob can match files of the project by their paths from its root.
pub fn in_project(glob: &Glob) -> bool {
    matches!(glob.anchor, Anchor::Anywhere | Anchor::Project)
}
