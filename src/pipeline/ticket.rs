//! A ticket's folder: read from the work tree or a commit, and added to.

use crate::disk::Disk;
use crate::error::Error;
use crate::error::Result;
use crate::files;
use crate::git::Git;
use crate::pipeline::record::Entry;
use crate::pipeline::record::Record;
use crate::pipeline::signing;
use crate::policy::Policy;
use crate::project::WorkTree;
use crate::shell::fs::FileSystem;
use crate::text::without_bom;
use crate::watch;
use serde::Deserialize;
use serde::Serialize;
use std::collections::BTreeMap;

pub const FOLDER: &str = "specs";
const ORIGIN: &str = "record/ticket.json";
const DOCUMENTS: [&str; 6] = ["brief.md", "spec.md", "plan.md", "task.md", "tasks.md", "summary.md"];
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
const VERSION: u32 = 1;

/// What `checkrein start` recorded.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    pub version: u32,
    pub ticket: String,
    pub title: String,
    pub url: Option<String>,
    pub branch: String,
    /// The commit that the branch began at.
    pub from: Option<String>,
    pub light: bool,
    pub at: String,
    pub by: String,
}

#[derive(Debug, Clone)]
pub struct Ticket {
    pub tree: WorkTree,
    pub origin: Origin,
    documents: BTreeMap<String, String>,
    /// Oldest first. Where the policy names signers, a person's count only if one of them signed.
    pub records: Vec<Record>,
    /// How many were left out for that reason.
    pub unsigned: usize,
    /// Records that an agent's command changed, and that nobody has restored or accepted.
    pub tampered: Vec<String>,
}

pub fn is_record(path: &str) -> bool {
    let mut names = path.split('/').map(str::to_lowercase);
    names.next().is_some_and(|name| name == FOLDER) && names.nth(1).is_some_and(|name| name == "record")
}

fn parse<T: serde::de::DeserializeOwned>(id: &str, name: &str, text: &str) -> Result<T> {
    serde_json::from_str(without_bom(text)).map_err(|cause| {
        Error::new(format!("{FOLDER}/{id}/{name} cannot be read: {cause}"))
            .help("restore it with `checkrein restore` or from git; if a newer checkrein wrote it, upgrade")
    })
}

impl Origin {
    pub fn new(ticket: &str, by: String) -> Self {
        Self {
            version: VERSION,
            ticket: ticket.into(),
            by,
            at: crate::text::timestamp(files::now()),
            ..Self::default()
        }
    }

    pub fn path(id: &str) -> String {
        format!("{FOLDER}/{id}/{ORIGIN}")
    }

    pub fn read(tree: &WorkTree, id: &str) -> Result<Option<Self>> {
        files::read_text(&tree.root.join(Self::path(id)))?.map(|text| parse(id, ORIGIN, &text)).transpose()
    }

    pub fn save(&self, tree: &WorkTree) -> Result<()> {
        write_record(tree, &Self::path(&self.ticket), self)
    }
}

fn write_record(tree: &WorkTree, path: &str, value: &impl Serialize) -> Result<()> {
    let text = format!("{:#}\n", serde_json::json!(value));
    watch::vouch(tree, path, text.as_bytes())?;
    files::write(&tree.root.join(path), text.as_bytes())
}

impl Ticket {
    /// `None` if the work tree has no such ticket.
    pub fn load(tree: &WorkTree, policy: &Policy, id: &str) -> Result<Option<Self>> {
        let folder = tree.root.join(FOLDER).join(id);
        let records =
            Disk.entries(&folder.join("record")).into_iter().map(|(name, _)| format!("record/{name}"));
        let mut texts = BTreeMap::new();
        for name in records.filter(|name| name.ends_with(".json")).chain(DOCUMENTS.map(String::from)) {
            texts.extend(files::read_text(&folder.join(&name))?.map(|text| (name, text)));
        }
        let mut tampered = watch::alarms_below(tree, policy, &format!("{FOLDER}/{id}/"))?;
        tampered.retain(|path| is_record(path));
        texts.retain(|name, _| name == ORIGIN || !tampered.iter().any(|path| path.ends_with(name)));
        Ok(Self::of(tree, policy, id, texts)?.map(|ticket| Self { tampered, ..ticket }))
    }

    pub fn at(tree: &WorkTree, policy: &Policy, id: &str, commit: &str) -> Result<Option<Self>> {
        let (git, folder) = (Git::at(&tree.root), format!("{FOLDER}/{id}/"));
        let paths = git.files_at(commit, &[&folder])?;
        let is_wanted = |name: &&str| {
            (DOCUMENTS.contains(name) || (name.starts_with("record/") && name.ends_with(".json")))
                && !name.contains('\n')
        };
        let names: Vec<_> =
            paths.iter().filter_map(|path| path.strip_prefix(&folder)).filter(is_wanted).collect();
        let objects: Vec<_> = names.iter().map(|name| format!("{commit}:{folder}{name}")).collect();
        let contents = git.contents(&objects.iter().map(String::as_str).collect::<Vec<_>>())?;
        let texts = names.into_iter().zip(contents).filter_map(|(name, content)| {
            Some((name.to_owned(), String::from_utf8_lossy(&content?).into_owned()))
        });
        Self::of(tree, policy, id, texts.collect())
    }

    fn of(
        tree: &WorkTree,
        policy: &Policy,
        id: &str,
        mut texts: BTreeMap<String, String>,
    ) -> Result<Option<Self>> {
        let Some(origin) = texts.remove(ORIGIN) else { return Ok(None) };
        // The folder names the ticket, so a copy of another's records approves nothing.
        let origin = Origin { ticket: id.into(), ..parse(id, ORIGIN, &origin)? };
        if origin.version != VERSION {
            return Err(Error::new(format!(
                "{id} is stored in version {} of the records' format",
                origin.version
            ))
            .help("upgrade checkrein"));
        }
        let (records, documents): (BTreeMap<_, _>, BTreeMap<_, _>) =
            texts.into_iter().partition(|(name, _)| name.starts_with("record/"));
        if let Some((name, _)) = documents.iter().find(|(_, text)| text.len() > MAX_DOCUMENT_BYTES) {
            return Err(Error::new(format!("{FOLDER}/{id}/{name} is larger than 1 MiB"))
                .help("move its bulk to another file"));
        }
        let mut records =
            records.iter().map(|(name, text)| parse(id, name, text)).collect::<Result<Vec<Record>>>()?;
        let (count, mut signatures) = (records.len(), std::collections::BTreeSet::new());
        // A copy of a signed record must not undo a later decision.
        records.retain(|record| {
            !record.is_a_persons()
                || policy.pipeline.signers.is_empty()
                || (signing::signer(tree, policy, &origin, record).is_some()
                    && signatures.insert(signing::payload(&origin, record)))
        });
        Ok(Some(Self {
            tree: tree.clone(),
            unsigned: count - records.len(),
            origin,
            documents: documents
                .into_iter()
                .map(|(name, text)| (name, crate::text::plain_lines(&text)))
                .collect(),
            records,
            tampered: Vec::new(),
        }))
    }

    pub fn id(&self) -> &str {
        &self.origin.ticket
    }

    pub fn path(&self, name: &str) -> String {
        format!("{FOLDER}/{}/{name}", self.id())
    }

    /// Whether this is one of the ticket's documents or records.
    pub fn owns(&self, path: &str) -> bool {
        path.strip_prefix(&self.path("")).is_some_and(|name| DOCUMENTS.contains(&name) || is_record(path))
    }

    /// Empty if there is no such document.
    pub fn document(&self, name: &str) -> &str {
        self.documents.get(name).map_or("", String::as_str)
    }

    /// Spec Kit calls it `tasks.md`, and a light ticket keeps its tasks in the plan.
    pub fn task_file(&self) -> &'static str {
        let has_text =
            |name: &&str| crate::markdown::is_filled(&crate::markdown::without_comments(self.document(name)));
        ["task.md", "tasks.md"].into_iter().find(has_text).unwrap_or(if self.origin.light {
            "plan.md"
        } else {
            "task.md"
        })
    }

    /// How often `text` names this ticket. `GH-12` is also `#12`, and a changelog fragment `12.feature.md`.
    pub fn mentions_in(&self, text: &str) -> usize {
        let (text, id) = (text.to_lowercase(), self.id().to_lowercase());
        let others = id
            .strip_prefix("gh-")
            .into_iter()
            .flat_map(|number| [format!("#{number}"), format!("/{number}")]);
        let whole = |name: String| {
            text.match_indices(&name)
                .filter(|(at, _)| {
                    !text.get(at + name.len()..).is_some_and(|rest| rest.starts_with(char::is_alphanumeric))
                })
                .count()
        };
        others.chain([id.clone()]).map(whole).sum()
    }

    pub fn state_dir(&self) -> std::path::PathBuf {
        self.tree.state_dir().join("tickets").join(self.id())
    }

    pub fn add(&mut self, policy: &Policy, by: &str, entry: Entry) -> Result<()> {
        self.add_with(policy, |_| Ok(Record::new(by, entry)))
    }

    /// `make` sees every record that is there, since reviewers may finish at the same moment.
    pub fn add_with(&mut self, policy: &Policy, make: impl FnOnce(&Self) -> Result<Record>) -> Result<()> {
        let _lock = files::lock(&self.state_dir())?;
        *self = Self::load(&self.tree, policy, self.id())?
            .ok_or_else(|| Error::new(format!("{} is gone", self.path(ORIGIN))))?;
        let record = make(self)?;
        let existing = Disk.entries(&self.tree.root.join(self.path("record")));
        let last = existing
            .iter()
            .filter_map(|(name, _)| name.split('-').next()?.parse::<u32>().ok())
            .max()
            .unwrap_or(0);
        let json = serde_json::json!(record);
        let kind = json.get("kind").and_then(|kind| kind.as_str()).unwrap_or_default();
        // The suffix keeps two teammates' records from having one name.
        let suffix = crate::text::short_digest(&json.to_string(), 4);
        write_record(
            &self.tree,
            &self.path(&format!("record/{:04}-{kind}-{suffix}.json", last.saturating_add(1))),
            &record,
        )?;
        self.records.push(record);
        Ok(())
    }
}
