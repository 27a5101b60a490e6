//! Reads Claude Code's transcript, since nothing else tells a typed prompt from a scheduled or
//! piped one.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

use crate::client::payload::{flag, text};
use crate::sys::files;

pub fn was_typed(transcript: &Path, from: u64, prompt: &str) -> Option<bool> {
    if !transcript.is_file() {
        return None;
    }
    let mut file = File::open(transcript).ok()?;
    file.seek(SeekFrom::Start(from)).ok()?;
    let lines = BufReader::new(file.take(files::MAX_FILE_BYTES))
        .split(b'\n')
        .map_while(Result::ok);
    lines
        .filter_map(|line| origin_is_human(&serde_json::from_slice(&line).ok()?, prompt))
        .last()
}

/// Whether a person typed the prompt in this row. Gives `None` if the row holds another prompt, or
/// none.
fn origin_is_human(row: &Value, prompt: &str) -> Option<bool> {
    let (holder, content) = match text(row, "type")? {
        "user" => (row, row.pointer("/message/content")?),
        // Typed while the model was busy, and delivered in the middle of its turn.
        "attachment" => row
            .get("attachment")
            .filter(|attachment| text(attachment, "type") == Some("queued_command"))
            .and_then(|queued| Some((queued, queued.get("prompt")?)))?,
        _ => return None,
    };
    let typed = content.as_str().or_else(|| text(content.get(0)?, "text"))?;
    let is_subagents = flag(row, "isSidechain");
    (typed.trim() == prompt.trim()).then(|| {
        !is_subagents
            && holder
                .pointer("/origin/kind")
                .is_some_and(|kind| kind == "human")
    })
}
