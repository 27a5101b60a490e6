//! Writes the prompts for the agents of a run. Nobody can answer a question, so each prompt holds
//! all that its job needs.

use checkrein_core::ids::RepoPath;
use checkrein_core::knowledge::recall;
use checkrein_core::markdown::outline::without_comments;
use checkrein_core::paths;
use checkrein_core::policy::Policy;
use checkrein_core::text::diff;
use checkrein_core::ticket::Ticket;
use checkrein_core::ticket::documents::plan;
use checkrein_core::ticket::review_assignment::{Diff, ReviewAssignment};
use checkrein_core::ticket::work::WorkFacts;

use crate::assets::agent_text;
use crate::client::definition;
use crate::client::definition::Definition;
use crate::knowledge;
use crate::ticket::contents::BranchFiles;
use crate::unattended::graph::{Node, Source};

const MAX_NOTE_CHARS: usize = 4_000;
const MAX_DIFF_CHARS: usize = 200_000;

/// The notes that the plan cites, and those that concern these files.
fn prior_art(ticket: &Ticket, policy: &Policy, files: &[String]) -> String {
    let cited = plan::prior_art(ticket.document("plan.md"));
    let notes = knowledge::load(&ticket.tree.root, policy);
    let sources: Vec<_> = files
        .iter()
        .map(|path| recall::SourceFile {
            path: RepoPath::new(path),
            text: String::new(),
        })
        .collect();
    let concerning = recall::rank(&notes, "", &sources, 3);
    let wanted = notes.iter().filter(|note| {
        cited.iter().any(|path| note.path == *path)
            || concerning.iter().any(|hit| std::ptr::eq(hit.note, *note))
    });
    let mut text = String::new();
    for note in wanted.take(10) {
        let body: String = note.body.trim().chars().take(MAX_NOTE_CHARS).collect();
        text += &format!("\n<note path={:?}>\n{body}\n</note>\n", note.path);
    }
    text
}

/// The job, what it may write, and the ticket's spec, plan and prior art.
pub fn job(ticket: &Ticket, policy: &Policy, name: &str, what: &str, files: &[String]) -> String {
    let prior = prior_art(ticket, policy, files);
    let [spec, plan] = ["spec.md", "plan.md"].map(|name| without_comments(ticket.document(name)));
    let spec = match spec.trim() {
        "" => String::new(),
        text => format!("<spec>\n{text}\n</spec>\n\n"),
    };
    format!(
        "# Job {name} of ticket {}\n\n{what}\n\nNobody can answer a question. Change only these \
         files, and make no commit: {}\nAnything else that you leave changed fails the \
         job.\n\n{spec}<plan>\n{}\n</plan>\n{prior}",
        ticket.id(),
        files.join(", "),
        plan.trim()
    )
}

/// Adds why the last attempt failed, if there was one.
pub fn with_failure(prompt: &str, failure: &str) -> String {
    if failure.is_empty() {
        return prompt.to_owned();
    }
    format!("{prompt}\n## Your last attempt failed, and none of it was kept\n\n{failure}\n")
}

fn how_to_do_task(node: &Node) -> String {
    match (node.is_test, node.task.passes.as_slice()) {
        (true, _) => "Write tests only. One must fail until the code exists.".to_owned(),
        (false, []) => "The tests are frozen. Break none that passes.".into(),
        (false, passes) => {
            format!(
                "The tests are frozen. Make {} pass, and break none that passes.",
                passes.join(", ")
            )
        }
    }
}

fn how_to_do_plan(ticket: &Ticket, node: &Node) -> &'static str {
    if node.is_test {
        "Write the tests that the plan below calls for, and no production code. One must fail \
         until the code exists."
    } else if ticket.needs_tests() {
        "Carry out the plan below. Its tests are written and frozen. Make them pass, and break \
         none that passes."
    } else {
        "Carry out the plan below. Break no test that passes."
    }
}

pub fn task(ticket: &Ticket, policy: &Policy, node: &Node) -> String {
    let how = match node.source {
        Source::TaskList => how_to_do_task(node),
        Source::WholePlan => how_to_do_plan(ticket, node).into(),
    };
    let redo = if node.is_redo {
        " Some of this was done before, perhaps for an earlier version of the plan: bring \
         its files up to date."
    } else {
        ""
    };
    let what = format!("{}\n\n{how}{redo}", node.task.text);
    let files: Vec<_> = node.task.writes().cloned().collect();
    let mut prompt = job(ticket, policy, &node.task.id, &what, &files);
    if node.is_reworded {
        prompt += &after_rewording(node);
    }
    prompt
}

/// The branch's diff. It comes with the prompt, since a sandboxed copy lacks the earlier versions
/// of its files.
pub fn change(ticket: &Ticket, policy: &Policy, work: &WorkFacts) -> String {
    let paths = work.change.paths().into_iter().filter(|path| {
        paths::is_code(policy, path) && !paths::is_lockfile(path) && !policy.is_secret(path)
    });
    let of_file = |path: &str| {
        let [before, after] = BranchFiles::of(&ticket.tree)
            .before_and_after(work, path)
            .unwrap_or_default()
            .map(|bytes| String::from_utf8(bytes).unwrap_or_default());
        diff(path, Some(&before), Some(&after))
    };
    let whole: String = paths.map(of_file).collect();
    let shown: String = whole.chars().take(MAX_DIFF_CHARS).collect();
    let cut = if shown.len() < whole.len() {
        "The diff is cut short here. Read the other changed files yourself.\n"
    } else {
        ""
    };
    format!("\n<change>\n{shown}</change>\n{cut}")
}

pub fn review(
    ticket: &Ticket,
    policy: &Policy,
    work: &WorkFacts,
    assignment: &ReviewAssignment,
) -> String {
    let agents = definition::project_agents(&ticket.tree.root);
    let own = agents
        .iter()
        .filter_map(Definition::read)
        .find(|agent| agent.name == assignment.reviewer)
        .map(|agent| agent.header.body);
    let role = own
        .or_else(|| agent_text(&assignment.reviewer))
        .unwrap_or("You review one change, and report.");
    format!(
        "# Job {} of ticket {}\n\n{}\n\nChange no file.\n{}\n{}",
        assignment.reviewer,
        ticket.id(),
        without_comments(role).trim(),
        change(ticket, policy, work),
        assignment.briefing(ticket, policy, work, Diff::Given)
    )
}

pub const ALREADY_DONE: &str = "Already done";

fn after_rewording(node: &Node) -> String {
    let former: String = node
        .former_files
        .iter()
        .map(|path| format!("\nUndo what it did to {path}, which it no longer names."))
        .collect();
    format!(
        "\n## This job was done once, and has changed since\n\nIf the files already do what it \
         now says, change nothing, and end with the line `{ALREADY_DONE}`.{former}\n"
    )
}
