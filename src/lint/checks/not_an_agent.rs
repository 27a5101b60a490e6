//! Finds the files among the agents that the client would skip.

use checkrein_core::diagnostic::Place;
use checkrein_core::markdown::frontmatter::Frontmatter;
use checkrein_shell::text::base_name;

use crate::client;
use crate::client::definition::AgentFile;
use crate::lint::{Check, Diagnostics, LintContext};

pub const CHECK: Check = Check {
    name: "not-an-agent",
    summary: "A file among the agents is not loaded as one.",
    why: "The client skips a file with no header, or with no `name` or `description` in it, and \
        says nothing.",
    remedy: "Start the file with a header between two `---` lines, or move it out of the folder.",
    run,
};

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    for file in &subject.input.files {
        let name = base_name(&file.path);
        let is_page = name == "README.md"
            || name == "AGENTS.md"
            || client::DEFAULT.facts().own_instructions_file == Some(name);
        if !is_page && let Some(problem) = problem(file) {
            sink.warn(
                Place::within(&file.path, "", &(0..0)),
                format!("this file is not loaded as an agent: {problem}"),
                "give it a header with `name`, `description` and `tools`, or move it out of the \
                 folder",
            );
        }
    }
}

fn problem(file: &AgentFile) -> Option<String> {
    let text = match &file.text {
        Ok(text) => text,
        Err(reason) => return Some(reason.clone()),
    };
    match Frontmatter::parse(text) {
        None if text.contains('\0') => Some("it is not UTF-8 text".into()),
        None => Some("it does not start with a header between two `---` lines".into()),
        Some(_) if file.plugin.is_some() => None,
        Some(header) => {
            let key = ["name", "description"]
                .iter()
                .find(|key| header.text(key).is_none())?;
            Some(format!("its header has no `{key}`"))
        }
    }
}
