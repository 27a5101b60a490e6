//! Finds what is newly allowed on a ticket and in an unattended run: under `[pipeline]` and
//! `[run]`.

use crate::policy::coverage::gained_names;
use crate::policy::loosening::{Found, covers_more};
use crate::policy::{Names, Pipeline, Reviews, RunSettings};

/// Whether a list of signers or approvers lets more people approve. `other` is the second of those
/// two lists, as it was.
fn lets_more_approve(old: &Names, new: &Names, other: &Names) -> bool {
    // An empty list lets anybody approve. Signers and approvers can both open a gate, so adding to
    // one list also widens the other.
    let is_emptied = !old.is_empty() && new.is_empty();
    let was_limited = !old.is_empty() || !other.is_empty();
    is_emptied || (was_limited && !gained_names(old, new).is_empty())
}

impl Found<'_> {
    pub(super) fn pipeline(&mut self, old: &Pipeline, new: &Pipeline) {
        let Pipeline {
            required,
            signers,
            approvers,
            plan_lines,
            folder,
            tools,
            // `Self::reviews` compares these.
            reviewers: _,
            plan_reviewers: _,
            test_reviewers: _,
            ui: _,
            reviews: _,
            // These name and pace the work, and allow nothing.
            branch: _,
            timeout: _,
            attribution: _,
            title: _,
            draft: _,
        } = new;
        if old.required.is_some() && required.is_none() {
            self.in_table("pipeline", "required", "no longer requires a ticket");
        }
        if lets_more_approve(&old.signers, signers, &old.approvers) {
            self.in_table("pipeline", "signers", "takes approvals from more people");
        }
        if lets_more_approve(&old.approvers, approvers, &old.signers) {
            self.in_table("pipeline", "approvers", "takes approvals from more people");
        }
        self.reviews(old, new);
        if *plan_lines > old.plan_lines {
            self.in_table("pipeline", "plan_lines", "takes longer plans");
        }
        if *folder != old.folder {
            let how = "takes the Markdown of another folder out of review";
            self.in_table("pipeline", "folder", how);
        }
        self.more_names("pipeline.tools", &old.tools, tools);
    }

    fn reviews(&mut self, old: &Pipeline, new: &Pipeline) {
        let mut add = |key, how| self.in_table("pipeline", key, how);
        let loses = |old: &[_], new: &[_]| old.iter().any(|name| !new.contains(name));
        if loses(&old.reviewers, &new.reviewers) {
            add("reviewers", "loses a reviewer");
        }
        if loses(&old.plan_reviewers, &new.plan_reviewers) {
            add("plan_reviewers", "loses a reviewer of the plan");
        }
        if loses(&old.test_reviewers, &new.test_reviewers) {
            add("test_reviewers", "loses a reviewer of the tests");
        }
        // A list cannot be compared with the usual kinds of file, so a move either way counts.
        let may_have_less_ui = match (&old.ui, &new.ui) {
            (Some(old), Some(new)) => covers_more(old, new),
            (old, new) => old.is_some() != new.is_some(),
        };
        if may_have_less_ui {
            add("ui", "may send fewer files to ui-reviewer");
        }
        if old.reviews != Reviews::Inline && new.reviews == Reviews::Inline {
            add("reviews", "now takes inline reviews");
        }
    }

    pub(super) fn run(&mut self, old: &RunSettings, new: &RunSettings) {
        let RunSettings {
            agent,
            sandbox,
            setup,
            hosts,
            env,
            test_env,
            read,
            timeout: _,
        } = new;
        if old.agent != *agent {
            self.in_table("run", "agent", "starts another agent");
        }
        if old.sandbox != *sandbox {
            self.in_table("run", "sandbox", "has another sandbox");
        }
        if old.setup != *setup {
            self.in_table("run", "setup", "has another set-up command");
        }
        self.more_names("run.hosts", &old.hosts, hosts);
        self.more_names("run.env", &old.env, env);
        self.more_names("run.test_env", &old.test_env, test_env);
        self.more_names("run.read", &old.read, read);
    }

    fn in_table(&mut self, table: &str, key: &str, how: &str) {
        self.add_at_key(&format!("{table}.{key}"), &format!("[{table}] {how}"));
    }
}
