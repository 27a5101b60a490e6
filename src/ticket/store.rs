//! A ticket's folder: read from the work tree or a commit, and added to.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::paths::{TICKETS, is_record, is_record_name};
use checkrein_core::policy::Policy;
use checkrein_core::text::{plain_lines, short_digest, without_bom};
use checkrein_core::ticket::record::{Record, RecordBody, ReviewSource};
use checkrein_core::ticket::review_assignment::ReviewAssignment;
use checkrein_core::ticket::review_report::ReviewReport;
use checkrein_core::ticket::{DOCUMENTS, ORIGIN, Origin, Ticket, VERSION};
use checkrein_core::work_tree::WorkTree;
use serde::Serialize;

use crate::git::Git;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::ticket::signing;
use crate::ticket::signing::SignatureCheck;
use crate::watch;

const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// The text of each document and record, by its path in the ticket's folder.
type Texts = BTreeMap<String, String>;

fn parse<T: serde::de::DeserializeOwned>(id: &str, name: &str, text: &str) -> Result<T> {
    serde_json::from_str(without_bom(text)).map_err(|cause| {
        Error::new(format!("{TICKETS}/{id}/{name} cannot be read: {cause}")).help(
            "restore it with `checkrein restore` or from git; if a newer checkrein wrote it, \
             upgrade",
        )
    })
}

fn is_ours(name: &str) -> bool {
    DOCUMENTS.contains(&name) || name.strip_prefix("record/").is_some_and(is_record_name)
}

pub fn read_origin(tree: &WorkTree, id: &str) -> Result<Option<Origin>> {
    files::read_text(&tree.root.join(Origin::path(id)))?
        .map(|text| parse(id, ORIGIN, &text))
        .transpose()
}

pub fn save_origin(tree: &WorkTree, origin: &Origin) -> Result<()> {
    write_record(tree, &Origin::path(&origin.ticket), origin)
}

fn write_record(tree: &WorkTree, path: &str, value: &impl Serialize) -> Result<()> {
    let text = format!("{:#}\n", serde_json::json!(value));
    watch::record_own_write(tree, path, text.as_bytes())?;
    files::write(&tree.root.join(path), text.as_bytes())
}

/// `None` if the work tree has no such ticket.
pub fn load(tree: &WorkTree, policy: &Policy, id: &str) -> Result<Option<Ticket>> {
    load_with(tree, policy, id, SignatureCheck::Fresh)
}

pub fn load_with(
    tree: &WorkTree,
    policy: &Policy,
    id: &str,
    check: SignatureCheck,
) -> Result<Option<Ticket>> {
    let folder = tree.root.join(TICKETS).join(id);
    let records = files::names_in(&folder.join("record"))?
        .into_iter()
        .map(|name| format!("record/{name}"));
    let mut texts = Texts::new();
    for name in records
        .filter(|name| is_ours(name))
        .chain(DOCUMENTS.map(String::from))
    {
        if let Some(text) = files::read_text(&folder.join(&name))? {
            texts.insert(name, text);
        }
    }
    let mut tampered = watch::alarms_below(tree, policy, &format!("{TICKETS}/{id}/"))?;
    tampered.retain(|path| is_record(path));
    texts.retain(|name, _| name == ORIGIN || !tampered.iter().any(|path| path.ends_with(name)));
    Ok(from_texts(tree, policy, id, texts, check)?.map(|ticket| Ticket { tampered, ..ticket }))
}

pub fn load_at(tree: &WorkTree, policy: &Policy, id: &str, commit: &str) -> Result<Option<Ticket>> {
    let git = Git::at(&tree.root);
    let folder = format!("{TICKETS}/{id}/");
    let paths = git.files_at(commit, &[&folder])?;
    let names = paths.iter().filter_map(|path| path.strip_prefix(&folder));
    let names: Vec<_> = names
        .filter(|name| is_ours(name) && !name.contains('\n'))
        .collect();
    let objects: Vec<_> = names
        .iter()
        .map(|name| format!("{commit}:{folder}{name}"))
        .collect();
    let contents = git.contents(&objects.iter().map(String::as_str).collect::<Vec<_>>())?;
    let mut texts = Texts::new();
    for (name, content) in names.into_iter().zip(contents) {
        if let Some(content) = content {
            texts.insert(
                name.to_owned(),
                String::from_utf8_lossy(&content).into_owned(),
            );
        }
    }
    from_texts(tree, policy, id, texts, SignatureCheck::Fresh)
}

fn from_texts(
    tree: &WorkTree,
    policy: &Policy,
    id: &str,
    mut texts: Texts,
    check: SignatureCheck,
) -> Result<Option<Ticket>> {
    let Some(origin) = texts.remove(ORIGIN) else {
        return Ok(None);
    };
    // The folder names the ticket, so a copy of another's records approves nothing.
    let origin = Origin {
        ticket: id.into(),
        ..parse(id, ORIGIN, &origin)?
    };
    if !(1..=VERSION).contains(&origin.version) {
        return Err(Error::new(format!(
            "{id} is stored in version {} of the records' format",
            origin.version
        ))
        .help("upgrade checkrein"));
    }
    let mut ticket = Ticket {
        tree: tree.clone(),
        origin,
        documents: Texts::new(),
        records: Vec::new(),
        unsigned: 0,
        tampered: Vec::new(),
    };
    let mut signed = BTreeSet::new();
    for (name, text) in texts {
        if DOCUMENTS.contains(&name.as_str()) {
            if text.len() > MAX_DOCUMENT_BYTES {
                return Err(
                    Error::new(format!("{TICKETS}/{id}/{name} is larger than 1 MiB"))
                        .help("move its bulk to another file"),
                );
            }
            ticket.documents.insert(name, plain_lines(&text));
            continue;
        }
        let mut record: Record = parse(id, &name, &text)?;
        if record.is_a_persons() && !policy.pipeline.signers.is_empty() {
            let payload = signing::payload(&ticket.origin, parse(id, &name, &text)?);
            record.signer = signing::signer(tree, policy, &record, &payload, check);
            // A copy of a signed record must not undo a later decision.
            if record.signer.is_none() || !signed.insert(payload) {
                ticket.unsigned += 1;
                continue;
            }
        }
        ticket.records.push(record);
    }
    Ok(Some(ticket))
}

pub fn add(ticket: &mut Ticket, policy: &Policy, by: &str, entry: RecordBody) -> Result<()> {
    add_with(ticket, policy, |_| Record::new(files::now(), by, entry)).map(drop)
}

/// `make` sees every record that is there, since reviewers may finish at the same moment. The result
/// is the new record's path.
pub fn add_with(
    ticket: &mut Ticket,
    policy: &Policy,
    make: impl FnOnce(&Ticket) -> Record,
) -> Result<String> {
    let _lock = files::lock(&ticket.tree.git_dir)?;
    *ticket = load(&ticket.tree, policy, ticket.id())?
        .ok_or_else(|| Error::new(format!("{} is gone", ticket.path(ORIGIN))))?;
    let record = make(ticket);
    let existing = files::names_in(&ticket.tree.root.join(ticket.path("record")))?;
    let last = existing
        .iter()
        .filter_map(|name| name.split('-').next()?.parse::<u32>().ok())
        .max()
        .unwrap_or(0);
    let json = serde_json::json!(record);
    let kind = json
        .get("kind")
        .and_then(|kind| kind.as_str())
        .unwrap_or_default();
    // The suffix keeps two teammates' records from having one name.
    let suffix = short_digest(&json.to_string(), 4);
    let name = format!("record/{:04}-{kind}-{suffix}.json", last.saturating_add(1));
    write_record(&ticket.tree, &ticket.path(&name), &record)?;
    ticket.records.push(record);
    Ok(ticket.path(&name))
}

/// `author` is the agent whose work was reviewed.
pub fn file_review(
    ticket: &mut Ticket,
    policy: &Policy,
    assignment: &ReviewAssignment,
    report: &ReviewReport,
    source: ReviewSource,
    author: &str,
) -> Result<()> {
    add_with(ticket, policy, |ticket| {
        let review = assignment.review(ticket, report, source, author);
        Record::new(
            files::now(),
            &assignment.reviewer,
            RecordBody::Review(review),
        )
    })
    .map(drop)
}
