//! Reads a ticket's folder, from the work tree or a commit, and adds records to it.
//!
//! From version 3 on, the records are the lines of one file. Before that each had a file of its
//! own, and a ticket keeps the layout that it began with.

use std::collections::{BTreeMap, BTreeSet};

use checkrein_core::ids::{AgentName, Digest, TicketId};
use checkrein_core::paths::{RECORD_FILE, is_record, is_record_name};
use checkrein_core::policy::Policy;
use checkrein_core::text::{plain_lines, without_bom};
use checkrein_core::ticket::record::{Proof, Record, RecordBody, ReviewSource};
use checkrein_core::ticket::review_assignment::ReviewAssignment;
use checkrein_core::ticket::review_report::ReviewReport;
use checkrein_core::ticket::{
    DOCUMENTS, ORIGIN, Origin, Ticket, VERSION, approvers, log, version1,
};
use checkrein_core::work_tree::WorkTree;
use serde::Deserialize;
use serde_json::Value;

use crate::git::Git;
use crate::session::calls::OpenCall;
use crate::sys::error::{Error, Result};
use crate::sys::{files, time};
use crate::ticket::signing;
use crate::ticket::signing::SignatureCheck;
use crate::watch;

const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// The text of each document and record, by its path in the ticket's folder.
type Texts = BTreeMap<String, String>;

fn unreadable(path: &str, cause: &serde_json::Error) -> Error {
    Error::new(format!("{path} cannot be read: {cause}")).help(
        "restore it with `checkrein restore` or from git; if a newer checkrein wrote it, upgrade",
    )
}

fn is_ours(name: &str) -> bool {
    DOCUMENTS.contains(&name)
        || name == RECORD_FILE
        || name.strip_prefix("record/").is_some_and(is_record_name)
}

pub fn begin(tree: &WorkTree, policy: &Policy, origin: &Origin) -> Result<()> {
    let path = format!("{}/{}/{RECORD_FILE}", policy.pipeline.folder, origin.ticket);
    watch::write_record(tree, &path, log::begun(origin).as_bytes())
}

/// `None` if the work tree has no such ticket.
pub fn load(tree: &WorkTree, policy: &Policy, id: &TicketId) -> Result<Option<Ticket>> {
    load_with(tree, policy, id, SignatureCheck::Fresh)
}

pub fn load_with(
    tree: &WorkTree,
    policy: &Policy,
    id: &TicketId,
    check: SignatureCheck,
) -> Result<Option<Ticket>> {
    let places = Origin::places(policy, id);
    let Some(place) = places
        .iter()
        .find(|place| tree.root.join(place).symlink_metadata().is_ok())
    else {
        return Ok(None);
    };
    let home = Origin::home_of(place, id);
    let folder = tree.root.join(home).join(id.as_str());
    let events = files::names_in(&folder.join("record"))?
        .into_iter()
        .map(|name| format!("record/{name}"));
    let mut texts = Texts::new();
    for name in events
        .filter(|name| is_ours(name))
        .chain(DOCUMENTS.into_iter().chain([RECORD_FILE]).map(String::from))
    {
        if let Some(text) = files::read_text(&folder.join(&name))? {
            texts.insert(name, text);
        }
    }
    let mut tampered = watch::alarms_below(tree, policy, &format!("{home}/{id}/"))?;
    tampered.retain(|path| is_record(path));
    // Of records that an agent's command changed, only the origin is read, so that the ticket is
    // still known.
    texts.retain(|name, text| {
        if !tampered.iter().any(|path| path.ends_with(name)) {
            return true;
        }
        if name == RECORD_FILE {
            let origin = log::lines(text).next().unwrap_or_default().to_owned();
            *text = origin;
        }
        name == ORIGIN || name == RECORD_FILE
    });
    Ok(from_texts(tree, policy, (home, id), texts, check)?
        .map(|ticket| Ticket { tampered, ..ticket }))
}

/// The id of each entry in a ticket's folders at a commit, by its path from the root.
fn entries_at(
    git: &Git,
    policy: &Policy,
    id: &TicketId,
    revision: &str,
) -> Result<BTreeMap<String, String>> {
    let mut folders = Vec::new();
    for home in checkrein_core::paths::ticket_homes(policy) {
        folders.extend([format!("{home}/{id}"), format!("{home}/{id}/record")]);
    }
    let mut names: Vec<_> = folders
        .iter()
        .map(|folder| format!("{revision}:{folder}"))
        .collect();
    // The top folder tells a commit that is missing from one that has no such ticket.
    names.push(format!("{revision}:"));
    let mut listings = git.folders(&names)?;
    if listings.pop().flatten().is_none() {
        return Err(Error::new(format!(
            "`{revision}` is not a revision in this clone"
        )));
    }
    let mut entries = BTreeMap::new();
    for (folder, listing) in folders.iter().zip(listings) {
        for entry in listing.unwrap_or_default() {
            entries.insert(format!("{folder}/{}", entry.name), entry.id);
        }
    }
    Ok(entries)
}

pub fn load_at(
    tree: &WorkTree,
    policy: &Policy,
    id: &TicketId,
    revision: &str,
) -> Result<Option<Ticket>> {
    let git = Git::at(&tree.root);
    let entries = entries_at(&git, policy, id, revision)?;
    let Some(place) = Origin::places(policy, id)
        .into_iter()
        .find(|place| entries.contains_key(place.as_str()))
    else {
        return Ok(None);
    };
    let home = Origin::home_of(&place, id);
    let folder = format!("{home}/{id}/");
    let (names, blobs): (Vec<_>, Vec<_>) = entries
        .iter()
        .filter_map(|(path, blob)| Some((path.strip_prefix(&folder)?, blob.as_str())))
        .filter(|(name, _)| is_ours(name))
        .unzip();
    let mut texts = Texts::new();
    for (name, content) in names.into_iter().zip(git.contents(&blobs)?) {
        if let Some(content) = content {
            texts.insert(
                name.to_owned(),
                String::from_utf8_lossy(&content).into_owned(),
            );
        }
    }
    from_texts(tree, policy, (home, id), texts, SignatureCheck::Fresh)
}

fn from_texts(
    tree: &WorkTree,
    policy: &Policy,
    (home, id): (&str, &TicketId),
    mut texts: Texts,
    check: SignatureCheck,
) -> Result<Option<Ticket>> {
    let Some((first, text)) = texts
        .remove_entry(RECORD_FILE)
        .or_else(|| texts.remove_entry(ORIGIN))
    else {
        return Ok(None);
    };
    let path = |name: &str| format!("{home}/{id}/{name}");
    // The folder names the ticket, so a copy of another's records approves nothing.
    let origin = Origin {
        ticket: id.clone(),
        ..Origin::read(&first, &text).map_err(|cause| unreadable(&path(&first), &cause))?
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
        home: home.into(),
        origin,
        documents: Texts::new(),
        records: Vec::new(),
        unsigned: 0,
        tampered: Vec::new(),
    };
    for name in DOCUMENTS {
        let Some(text) = texts.remove(name) else {
            continue;
        };
        if text.len() > MAX_DOCUMENT_BYTES {
            return Err(Error::new(format!("{} is larger than 1 MiB", path(name)))
                .help("move its bulk to another file"));
        }
        ticket.documents.insert(name.into(), plain_lines(&text));
    }
    let mut events = Vec::new();
    if ticket.has_log() {
        let logged = log::events(&text).map_err(|cause| unreadable(&path(&first), &cause))?;
        events.extend(logged.into_iter().map(|(_, event)| (path(&first), event)));
    } else {
        for (name, text) in texts {
            let event = serde_json::from_str(without_bom(&text));
            events.push((
                path(&name),
                event.map_err(|cause| unreadable(&path(&name), &cause))?,
            ));
        }
    }
    add_records(&mut ticket, policy, events, check)?;
    version1::upgrade(&mut ticket);
    Ok(Some(ticket))
}

/// Each event comes with the path of its file. Where the policy names approvers or signers, a
/// person's record counts only if it is from one of them.
fn add_records(
    ticket: &mut Ticket,
    policy: &Policy,
    events: Vec<(String, Value)>,
    check: SignatureCheck,
) -> Result<()> {
    let mut signed = BTreeSet::new();
    for (path, event) in events {
        let mut record = Record::deserialize(&event).map_err(|cause| unreadable(&path, &cause))?;
        let is_comment = record
            .approval()
            .is_some_and(|approval| approval.comment.is_some());
        let needs_approver = approvers::cover_record(policy, &record.body);
        let counts = if needs_approver && is_comment {
            approvers::is_approver(policy, &record.by)
        } else if record.is_a_persons() && !policy.pipeline.signers.is_empty() {
            let payload = signing::payload(&ticket.origin, event);
            let signer = signing::signer(&ticket.tree, policy, &record, &payload, check);
            record.proof = signer.map_or(Proof::None, Proof::Signed);
            // A copy of a signed record must not undo a later decision.
            record.proof != Proof::None && signed.insert(payload)
        } else {
            !needs_approver
        };
        if counts {
            ticket.records.push(record);
        } else {
            ticket.unsigned += 1;
        }
    }
    Ok(())
}

pub fn add(ticket: &mut Ticket, policy: &Policy, by: &str, entry: RecordBody) -> Result<()> {
    add_with(ticket, policy, |_| Record::new(time::now(), by, entry)).map(drop)
}

/// `make` sees every record that is there, since reviewers may finish at the same moment. The
/// result is the path of the file that holds the new record.
pub fn add_with(
    ticket: &mut Ticket,
    policy: &Policy,
    make: impl FnOnce(&Ticket) -> Record,
) -> Result<String> {
    let _lock = files::lock(&ticket.tree.git_dir)?;
    // Writing the file anew would vouch for a line that a running command has slipped into it.
    for call in OpenCall::all(&ticket.tree)? {
        if call.is_running() {
            watch::inspect_records(policy, &call)?;
        }
    }
    *ticket = load(&ticket.tree, policy, ticket.id())?
        .ok_or_else(|| Error::new(format!("{} is gone", ticket.origin_path())))?;
    let record = make(ticket);
    let (path, text) = if ticket.has_log() {
        logged(ticket, &record)?
    } else {
        in_own_file(ticket, &record)?
    };
    watch::write_record(&ticket.tree, &path, text.as_bytes())?;
    ticket.records.push(record);
    Ok(path)
}

fn logged(ticket: &Ticket, record: &Record) -> Result<(String, String)> {
    let path = ticket.origin_path();
    if !ticket.tampered.is_empty() {
        return Err(Error::new(format!("an agent's command changed {path}"))
            .help("run `checkrein restore` first"));
    }
    let text = files::read_text(&ticket.tree.root.join(&path))?.unwrap_or_default();
    let text = log::with_record(&text, record).map_err(|cause| unreadable(&path, &cause))?;
    Ok((path, text))
}

fn in_own_file(ticket: &Ticket, record: &Record) -> Result<(String, String)> {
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
    let suffix = Digest::of(json.to_string()).shortened(4);
    Ok((
        ticket.path(&format!(
            "record/{:04}-{kind}-{suffix}.json",
            last.saturating_add(1)
        )),
        format!("{json:#}\n"),
    ))
}

/// `author` is the agent whose work was reviewed.
pub fn file_review(
    ticket: &mut Ticket,
    policy: &Policy,
    assignment: &ReviewAssignment,
    report: &ReviewReport,
    source: ReviewSource,
    author: &AgentName,
) -> Result<()> {
    add_with(ticket, policy, |ticket| {
        let review = assignment.review(ticket, report, source, author);
        Record::new(
            time::now(),
            &assignment.reviewer,
            RecordBody::Review(review),
        )
    })
    .map(drop)
}
