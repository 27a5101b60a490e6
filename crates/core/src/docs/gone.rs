//! What a change takes away: names, tasks and files, each with what took its place where the diff
//! shows that.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use checkrein_shell::text::base_name;

use crate::change::Edit;
use crate::commit::Commit;
use crate::docs::code::{self, Definition, Kind};
use crate::docs::mentions::{Form, key};
use crate::docs::pages;
use crate::docs::tasks::Runner;
use crate::docs::words::{folded, words};
use crate::ids::RepoPath;
use crate::paths;
use crate::policy::Policy;
use crate::text::changed_lines;

/// A name that the changed files defined, and no longer hold.
#[derive(Debug, Clone)]
pub struct GoneName {
    pub kind: Kind,
    pub now: Option<String>,
    /// The files that defined it.
    pub files: BTreeSet<RepoPath>,
    /// The line that defined it speaks of flags or options.
    pub is_among_flags: bool,
    /// The word is still in the changed code, though no longer as a flag.
    pub is_only_flag_gone: bool,
    /// The change has a field of nearly the same name, from which a library would make the same
    /// flag.
    pub is_flag_kept: bool,
}

impl GoneName {
    /// Whether the name was clearly renamed. Any remaining use of the old name was then missed too,
    /// and does not show that the name still exists.
    pub fn is_plainly_renamed(&self, name: &str) -> bool {
        self.now.is_some()
            && code::is_distinctive(name)
            && (self.kind >= Kind::Variable || self.is_among_flags)
    }
}

#[derive(Debug, Clone)]
pub struct GoneTask {
    pub now: Option<String>,
    pub file: RepoPath,
}

#[derive(Debug, Default)]
pub struct Gone {
    pub names: BTreeMap<String, GoneName>,
    pub tasks: BTreeMap<(Runner, String), GoneTask>,
    /// Each file, with where it was moved to.
    pub files: BTreeMap<RepoPath, Option<RepoPath>>,
}

/// One source file without its comments, before and after.
struct Code<'a> {
    path: &'a str,
    before: String,
    after: String,
}

/// Whether the text of a file matters here. Of any other, it is enough to know whether it exists.
pub fn reads(policy: &Policy, path: &str) -> bool {
    let is_test_code =
        paths::is_test(policy, path) && !code::is_aside(path) && !policy.is_secret(path);
    code::is_source(policy, path)
        || Runner::of_file(path).is_some()
        || pages::is_living(policy, path)
        || is_test_code
}

impl Gone {
    /// The files that these commits, newest first, deleted. A move counts only if the content or
    /// the name was kept.
    pub fn in_history(commits: &[Commit], files_now: &[RepoPath]) -> Self {
        let mut files: BTreeMap<RepoPath, Option<RepoPath>> = BTreeMap::new();
        for commit in commits {
            for (old, new) in commit.deletions() {
                // A later commit may have moved the file again.
                let now = new.and_then(|new| {
                    match files_now.binary_search_by(|file| file.as_str().cmp(new)) {
                        Ok(_) => Some(RepoPath::new(new)),
                        Err(_) => files.get(new)?.clone(),
                    }
                });
                files.entry(RepoPath::new(old)).or_insert(now);
            }
        }
        Self {
            files,
            ..Self::default()
        }
    }

    /// What a change takes away. Only removals from the files that `is_trigger` accepts count, and
    /// a name that any changed file still has is not gone.
    pub fn in_change(policy: &Policy, edits: &[Edit], is_trigger: impl Fn(&str) -> bool) -> Self {
        let sources = edits
            .iter()
            .filter(|edit| code::is_source(policy, &edit.path));
        let sources: Vec<_> = sources
            .map(|edit| Code {
                path: &edit.path,
                before: code::without_comments(&edit.path, edit.text_before()),
                after: code::without_comments(&edit.path, edit.text_after()),
            })
            .collect();
        let mut gone = Self::default();
        let mut new_keys = HashSet::new();
        for source in sources
            .iter()
            .filter(|source| is_trigger(source.path) && !code::is_template(source.path))
        {
            gone.add_names(source, &mut new_keys);
        }
        gone.drop_names_in(&sources);
        for (name, found) in &mut gone.names {
            found.is_flag_kept = new_keys.contains(&folded(name));
        }
        for edit in edits
            .iter()
            .filter(|edit| is_trigger(&edit.path) && !code::is_aside(&edit.path))
        {
            gone.add_tasks(edit);
        }
        gone.files = moves(edits);
        gone.files.retain(|path, _| is_trigger(path));
        gone
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.tasks.is_empty() && self.files.is_empty()
    }

    /// The keys under which the index lists the pages that may mention any of this.
    pub fn keys(&self) -> BTreeSet<String> {
        let mut keys = BTreeSet::new();
        for (name, found) in &self.names {
            keys.insert(key(Form::Flag, name));
            if !found.is_only_flag_gone {
                keys.insert(key(Form::Name, name));
            }
        }
        keys.extend(
            self.tasks
                .keys()
                .map(|(runner, name)| key(Form::Task(*runner), name)),
        );
        let names_in_paths = self.files.keys().flat_map(|path| path.split('/'));
        keys.extend(names_in_paths.map(|name| key(Form::Path, name)));
        keys
    }

    /// Adds the names that a file's removed lines defined. The keys that its added lines bring go
    /// into `new_keys`.
    fn add_names(&mut self, source: &Code, new_keys: &mut HashSet<String>) {
        let [old, new] = [&source.before, &source.after].map(|text| Vec::from_iter(text.lines()));
        let old_words: HashSet<_> = words(&source.before).map(|word| word.text).collect();
        for [removed, added] in changed_lines(&source.before, &source.after) {
            let removed = old.get(removed).unwrap_or_default();
            let added = new.get(added).unwrap_or_default();
            for found in added.iter().flat_map(|line| code::definitions(line)) {
                if found.kind == Kind::Key && !old_words.contains(found.name) {
                    new_keys.insert(folded(found.name));
                }
            }
            for (place, line) in removed.iter().enumerate() {
                let mut defined = code::definitions(line);
                if code::configures_tools(source.path) {
                    defined.retain(|found| {
                        found.kind == Kind::Variable && is_assigned(found.name, line)
                    });
                }
                for found in defined {
                    let entry = self.add_name(found, source.path, line);
                    if entry.now.is_none() {
                        let now = successor(found.name, line, place, added);
                        entry.now = now
                            .filter(|now| !old_words.contains(now))
                            .map(str::to_owned);
                    }
                }
            }
        }
    }

    /// Notes that a removed line of a file defined a name.
    fn add_name(&mut self, found: Definition, path: &str, line: &str) -> &mut GoneName {
        let entry = self.names.entry(found.name.to_owned()).or_insert(GoneName {
            kind: found.kind,
            now: None,
            files: BTreeSet::new(),
            is_among_flags: false,
            is_only_flag_gone: false,
            is_flag_kept: false,
        });
        // One name may be both a flag and a setting. It then keeps the kind of the setting.
        if code::is_distinctive(found.name) && [entry.kind, found.kind].contains(&Kind::Flag) {
            entry.is_among_flags = true;
            entry.kind = entry.kind.min(found.kind);
        } else {
            entry.kind = entry.kind.max(found.kind);
        }
        entry.is_among_flags |= ["flag", "Flag", "long", "option", "Option("]
            .iter()
            .any(|sign| line.contains(sign));
        entry.files.insert(RepoPath::new(path));
        entry
    }

    /// Drops the names that the changed files still have. That is true of most names on removed
    /// lines, and is found without reading any other file.
    fn drop_names_in(&mut self, sources: &[Code]) {
        let mut left: HashMap<_, _> = std::mem::take(&mut self.names).into_iter().collect();
        for line in sources.iter().flat_map(|source| source.after.lines()) {
            for word in words(line) {
                let Some(found) = left.get_mut(word.text) else {
                    continue;
                };
                if found.is_plainly_renamed(word.text) && !code::defines(line, word.text) {
                    continue;
                }
                if is_plain_flag(word.text, found.kind) && !word.is_flag() && !word.is_quoted() {
                    found.is_only_flag_gone = true;
                } else {
                    left.remove(word.text);
                }
            }
        }
        self.names = left.into_iter().collect();
    }

    fn add_tasks(&mut self, edit: &Edit) {
        /// Only this many are tried as the new name of each that went.
        const MAX_NEW_TASKS: usize = 10;
        let Some(runner) = Runner::of_file(&edit.path) else {
            return;
        };
        let [before, after] = [edit.text_before(), edit.text_after()]
            .map(|text| BTreeSet::from_iter(runner.declared(text)));
        // A rule for `%` takes every target.
        if after.contains("%") {
            return;
        }
        let added: Vec<_> = after.difference(&before).take(MAX_NEW_TASKS).collect();
        for name in before.difference(&after) {
            let now = added
                .iter()
                .find(|new| runner.is_renamed(edit, name, new))
                .map(|new| (*new).clone());
            let file = edit.path.clone();
            self.tasks
                .insert((runner, name.clone()), GoneTask { now, file });
        }
    }
}

fn is_assigned(name: &str, line: &str) -> bool {
    line.split_once(name)
        .is_some_and(|(_, rest)| rest.trim_start().starts_with([':', '=']))
}

/// Whether this is a flag made of one common word, such as `--force`. It is gone once no string
/// spells it, even though the code goes on using the word.
pub fn is_plain_flag(name: &str, kind: Kind) -> bool {
    matches!(kind, Kind::Flag | Kind::Text) && !code::is_distinctive(name)
}

/// The word that stands where `name` stood, in an added line that starts as the removed one did.
fn successor<'a>(name: &str, line: &str, place: usize, added: &[&'a str]) -> Option<&'a str> {
    const NEAR_LINES: usize = 10;
    let old: Vec<_> = words(line).map(|word| word.text).collect();
    let position = old.iter().position(|word| *word == name)?;
    let near = added
        .iter()
        .skip(place.saturating_sub(NEAR_LINES))
        .take(2 * NEAR_LINES);
    let mut found = near.filter_map(|line| {
        let new: Vec<_> = words(line).map(|word| word.text).collect();
        let differing = old.iter().zip(&new).filter(|(old, new)| old != new).count();
        // One line may rename two things, such as a flag and its variable.
        let is_same_line = old.len() == new.len() && differing <= old.len().div_ceil(3).min(2);
        let word = new.get(position).copied()?;
        (is_same_line && word != name).then_some(word)
    });
    let first = found.next()?;
    found.all(|other| other == first).then_some(first)
}

/// Each deleted file, with the added one that holds at least half of its lines, or else has its
/// name.
fn moves(edits: &[Edit]) -> BTreeMap<RepoPath, Option<RepoPath>> {
    /// A line that more added files than this share does not show which of them a file moved to.
    const MAX_HOLDERS: usize = 50;
    fn lines(text: &str) -> HashSet<&str> {
        text.lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect()
    }
    let deleted: Vec<_> = edits
        .iter()
        .filter(|edit| edit.before.is_some() && edit.after.is_none())
        .collect();
    if deleted.is_empty() {
        return BTreeMap::new();
    }
    let mut by_line: HashMap<&str, Vec<&str>> = HashMap::new();
    let mut by_name: HashMap<&str, Vec<&str>> = HashMap::new();
    for edit in edits
        .iter()
        .filter(|edit| edit.before.is_none() && edit.after.is_some())
    {
        by_name
            .entry(base_name(&edit.path))
            .or_default()
            .push(&edit.path);
        for line in lines(edit.text_after()) {
            by_line.entry(line).or_default().push(&edit.path);
        }
    }
    let destination = |edit: &Edit| {
        let own_lines = lines(edit.text_before());
        let mut shared: BTreeMap<&str, usize> = BTreeMap::new();
        let holders = own_lines.iter().filter_map(|line| by_line.get(line));
        for path in holders.filter(|paths| paths.len() <= MAX_HOLDERS).flatten() {
            *shared.entry(path).or_default() += 1;
        }
        let name = base_name(&edit.path);
        let best = shared
            .into_iter()
            .max_by_key(|(path, count)| (*count, base_name(path) == name));
        match (best, by_name.get(name).map(Vec::as_slice)) {
            (Some((path, count)), _) if count * 2 >= own_lines.len() => Some(RepoPath::new(path)),
            (_, Some([only])) => Some(RepoPath::new(*only)),
            _ => None,
        }
    };
    deleted
        .into_iter()
        .map(|edit| (edit.path.clone(), destination(edit)))
        .collect()
}
