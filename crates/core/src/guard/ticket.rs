//! Rulings that follow from the ticket that the agent is on: what it may write at this stage, and
//! that it does not open a pull request, move the base branch or leave the ticket by itself.

use std::path::Path;
use std::rc::Rc;

use checkrein_shell::text::{listed, printable};
use checkrein_shell::wildcard::Case;
use checkrein_shell::{Effect, Invocation, Reach, fs, value};

use crate::event::{Action, Verdict};
use crate::guard::location::Location;
use crate::guard::ruling::{RuleSource, Ruling};
use crate::guard::ticket_commands::{may_post, moves_base, opens_pull_request, without_flags};
use crate::guard::{GuardContext, Judge, builtin};
use crate::ids::{AgentName, RepoPath};
use crate::text;
use crate::ticket::approvers;
use crate::ticket::permissions::{Stage, WriteDecision, WritePermissions};

impl Judge<'_> {
    /// Refuses to post a comment that approves a gate. The agent may hold an approver's token, so
    /// the comment would pass for that person's.
    pub(super) fn ticket_comment(&mut self, actions: &[Action], effects: &[Effect]) {
        let posts = effects.iter().any(may_post);
        let is_in_call = actions.iter().any(|action| match action {
            Action::Bash(command) | Action::PowerShell(command) => {
                posts && approvers::is_within(command)
            }
            Action::SendApproval => true,
            _ => false,
        });
        let is_in_file = |effect: &Effect| match effect {
            Effect::Read(file, _) => self
                .context
                .disk
                .text(file)
                .is_some_and(|text| approvers::is_within(&text)),
            _ => false,
        };
        if is_in_call || (posts && effects.iter().any(is_in_file)) {
            self.rulings
                .push(builtin::opens_gate("post a comment that approves a gate"));
        }
    }

    fn permissions_here(&self) -> Rc<WritePermissions> {
        (self.context.permissions)(self.context.cwd)
    }

    fn push_ticket_ruling(
        &mut self,
        permissions: &WritePermissions,
        verdict: Verdict,
        action: String,
        why: &str,
        advice: &str,
    ) {
        // With no ticket, only `required` under `[pipeline]` can have led to a ruling.
        let required = self.context.policy.pipeline.required;
        let (rule, source) = match &permissions.ticket {
            None => (
                why.to_owned(),
                required.map_or(RuleSource::BuiltIn, RuleSource::Policy),
            ),
            Some(ticket) => (format!("ticket {ticket}: {why}"), RuleSource::BuiltIn),
        };
        self.rulings
            .push(Ruling::new(verdict, action, rule, source, advice));
    }

    /// Rules on a write by the ticket's stage. `held` is what is inside the target, if that is a
    /// folder being removed or moved.
    pub(super) fn ticket_write(&mut self, target: &Location, held: &[Location], reach: Reach) {
        let GuardContext {
            policy, disk, git, ..
        } = self.context;
        let (Some(relative), Some(root)) = (&target.relative, target.root()) else {
            return;
        };
        if reach == Reach::NewFolder || Path::new(relative.as_str()).starts_with(".git") {
            return;
        }
        let permissions = (self.context.permissions)(root);
        match permissions.stage {
            Stage::Off => return,
            // Once the plan is approved, a program such as a formatter may pick its own files. What
            // it really changed is judged at the commit.
            Stage::Testing | Stage::Building | Stage::Revising if !value::is_literal(relative) => {
                return;
            }
            _ => {}
        }
        let paths: Vec<_> = if target.is_folder && reach == Reach::Whole {
            let files = held.iter().filter(|location| !location.is_folder);
            files.filter_map(|file| file.relative.as_ref()).collect()
        } else {
            vec![relative]
        };
        let mut limited = paths
            .into_iter()
            .map(|path| (path, permissions.to_write(policy, path)))
            .filter(|(_, decision)| *decision != WriteDecision::Free)
            .peekable();
        // What follows may start git, so a write that the stage allows must end here.
        if limited.peek().is_none() {
            return;
        }
        let may_be_folder = reach == Reach::Whole && disk.kind(&target.absolute).is_none();
        if git.ignores(root, relative)
            || (may_be_folder && git.ignores(root, &format!("{relative}/")))
        {
            return;
        }
        // An agent may always resolve a conflict, and may undo a change that the stage forbids.
        let mut excused = git.conflicted(root);
        if permissions.may_open || self.is_undoing {
            let progress = (self.context.progress)(root);
            if progress.is_merged && policy.pipeline.required.is_none() {
                return;
            }
            if self.is_undoing {
                excused.extend(progress.in_violation.into_iter().map(String::from));
            }
        }
        for (path, decision) in limited {
            if !excused.iter().any(|own| path == own) {
                self.limit_write(&permissions, root, path, decision);
            }
        }
    }

    /// Refuses a write that the stage does not allow, or asks a person about it.
    fn limit_write(
        &mut self,
        permissions: &WritePermissions,
        root: &Path,
        path: &RepoPath,
        decision: WriteDecision,
    ) {
        let is_new_test = permissions
            .base_for_new_test(self.context.policy, path)
            .is_some_and(|base| !self.context.git.may_hold(root, base, path));
        if is_new_test {
            return;
        }
        let action = format!("write {}", value::shown(path));
        if let WriteDecision::Refused { why, help } = decision {
            return self.push_ticket_ruling(permissions, Verdict::Deny, action, &why, &help);
        }
        let why = "the plan does not name this file";
        let advice = format!(
            "Ask the user to allow it with `checkrein decide dismiss {} --reason \"…\"`.",
            text::shell_quote(path)
        );
        self.push_ticket_ruling(permissions, Verdict::Ask, action, why, &advice);
        self.outside_tasks.push((root.to_owned(), path.clone()));
    }

    /// Asks a person about an action that might write files, if the plan is not approved yet.
    pub(super) fn ticket_unknown(&mut self, action: String) {
        let permissions = self.permissions_here();
        if permissions.stage == Stage::Planning {
            self.push_ticket_ruling(
                &permissions,
                Verdict::Ask,
                action,
                "its plan is not approved, and this may change files",
                "Spell out each file, or wait for the plan's approval. MCP tools that only read \
                 go in `tools` under [pipeline].",
            );
        }
    }

    /// Rules on a tool of unknown effect, such as an MCP server's.
    pub(super) fn ticket_tool(&mut self, tool: &str) {
        let name = tool.to_lowercase().replace(['-', '_'], "");
        if name.ends_with("createpullrequest") || name.ends_with("createmergerequest") {
            self.pull_request(self.context.cwd);
        }
        let only_reads = self
            .context
            .policy
            .pipeline
            .tools
            .find_tool(tool, Case::Exact)
            .is_some();
        let is_granted_by_name = self
            .agent
            .and_then(|agent| agent.tools.as_ref()?.find_tool(tool, Case::Exact))
            .is_some_and(|entry| entry.text != "*");
        if !only_reads && !is_granted_by_name {
            self.ticket_unknown(format!("use {}", printable(tool)));
        }
    }

    /// Refuses to start a reviewer while the work is stopped, as it is once the retries are used
    /// up.
    pub(super) fn ticket_spawn(&mut self, agent: &str) {
        let pipeline = &self.context.policy.pipeline;
        let name = AgentName::new(agent);
        let is_reviewer = pipeline.reviewers.contains(&name)
            || pipeline.plan_reviewers.contains(&name)
            || pipeline.test_reviewers.contains(&name);
        if !is_reviewer {
            return;
        }
        let permissions = self.permissions_here();
        if permissions.ticket.is_some()
            && let Stage::Barred { why, help } = &permissions.stage
        {
            let action = format!("start {}", printable(agent));
            self.push_ticket_ruling(&permissions, Verdict::Deny, action, why, help);
        }
    }

    /// Refuses to open a pull request, unless the work is as a person approved it at the last gate.
    fn pull_request(&mut self, folder: &Path) {
        let permissions = (self.context.permissions)(folder);
        if permissions.stage != Stage::Off
            && !(permissions.may_open && (self.context.progress)(folder).is_ready)
        {
            let why = if permissions.ticket.is_none() {
                "[pipeline] required = true"
            } else if permissions.may_open {
                "the work is no longer as it was verified, reviewed and approved"
            } else {
                "no person has typed \"Create PR\""
            };
            self.push_ticket_ruling(
                &permissions,
                Verdict::Deny,
                "open a pull request".into(),
                why,
                "`checkrein status` gives the next step. After that gate, `checkrein pr` opens it.",
            );
        }
    }

    pub(super) fn ticket_run(&mut self, invocation: &Invocation) {
        if invocation.harmless {
            return;
        }
        if opens_pull_request(invocation) {
            // A command may go into a ticket's work tree first, or leave it and name its branch.
            self.pull_request(self.context.cwd);
            if invocation.cwd != self.context.cwd {
                self.pull_request(&invocation.cwd);
            }
        }
        if invocation.changes_dependencies() {
            self.change_of_dependencies(invocation);
        }
        if invocation.name() == "git"
            && let Some("push" | "fetch" | "branch" | "update-ref") = invocation.subcommand()
        {
            self.move_of_branch(invocation);
        }
        if let Some(destination) = self.leaves_for(invocation) {
            self.switch_of_branch(invocation, destination);
        }
    }

    fn change_of_dependencies(&mut self, invocation: &Invocation) {
        let permissions = (self.context.permissions)(&invocation.cwd);
        if permissions.stage == Stage::Planning {
            self.push_ticket_ruling(
                &permissions,
                Verdict::Deny,
                format!("change the dependencies (`{}`)", invocation.title()),
                "its plan is not approved",
                "Name the dependency in the plan, and add it once the plan is approved.",
            );
        }
    }

    /// Refuses a git command that moves the ticket's base branch, or the project's.
    fn move_of_branch(&mut self, invocation: &Invocation) {
        let GuardContext {
            policy, git, tree, ..
        } = self.context;
        let permissions = (self.context.permissions)(&invocation.cwd);
        if permissions.ticket.is_none() || permissions.stage == Stage::Off {
            return;
        }
        let of_project = git.base_branch(&tree.root, policy.base.as_deref());
        let mut bases = permissions.base.iter().chain(&of_project);
        if bases.any(|base| moves_base(invocation, base)) {
            self.push_ticket_ruling(
                &permissions,
                Verdict::Deny,
                format!("move the base branch (`{}`)", invocation.title()),
                "its work gets there by a pull request",
                "`checkrein status` gives the next step.",
            );
        }
    }

    /// Refuses to leave the ticket's branch before its pull request is open, since the ticket's
    /// limits would then no longer apply.
    fn switch_of_branch(&mut self, invocation: &Invocation, destination: &str) {
        let GuardContext { disk, tree, .. } = self.context;
        let permissions = (self.context.permissions)(&invocation.cwd);
        let Some(ticket) = &permissions.ticket else {
            return;
        };
        let stays = destination == permissions.branch || destination.eq_ignore_ascii_case(ticket);
        if stays || matches!(permissions.stage, Stage::Off | Stage::Revising) {
            return;
        }
        let folder = fs::resolve(*disk, &invocation.cwd);
        if tree.holder_of(*disk, &folder).is_some() {
            self.push_ticket_ruling(
                &permissions,
                Verdict::Deny,
                format!("leave or rename the branch (`{}`)", invocation.title()),
                "only a person leaves a ticket before its pull request is open",
                "Stay on this branch. To read another, use `git show BRANCH:PATH`; to catch up, \
                 `git fetch` and `git rebase`. The user can switch branches themselves.",
            );
        }
    }

    /// The branch or ticket that a command would put the work tree on. Empty if that has no name.
    fn leaves_for<'i>(&self, invocation: &'i Invocation) -> Option<&'i str> {
        let words = invocation.words();
        let has = |flags: &str| words.iter().any(|word| listed(flags, word));
        let operands = without_flags(&words);
        let is_path = |word: &str| {
            self.context.disk.kind(&invocation.cwd.join(word)).is_some() || word.contains('*')
        };
        match (invocation.name(), operands.as_slice()) {
            ("git", ["switch" | "checkout", ..])
                if has("-b -B -c -C --create --force-create --orphan --detach -d")
                    && !has("--") =>
            {
                Some("")
            }
            ("git", ["switch", branch]) => Some(branch),
            ("git", ["checkout", branch])
                if words.get(words.len() - 2) != Some(&"--")
                    && !is_path(branch)
                    && *branch != "HEAD" =>
            {
                Some(branch)
            }
            ("git", ["branch", names @ ..])
                if has("-m -M --move")
                    && (names.len() < 2
                        || names.first() == Some(&self.permissions_here().branch.as_str())) =>
            {
                Some("")
            }
            ("git", ["symbolic-ref", "HEAD", _] | ["stash", "branch", ..])
            | ("gh", ["pr", "checkout", ..] | ["co", ..]) => Some(""),
            ("checkrein", ["start", ticket, ..]) if !has("--worktree -h --help") => Some(ticket),
            _ => None,
        }
    }
}
