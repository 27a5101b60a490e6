//! Rulings that follow from the ticket that the agent is on: what it may write at this stage, and
//! that it does not open a pull request, move the base branch or leave the ticket by itself.

use std::path::Path;
use std::rc::Rc;

use checkrein_shell::text::{listed, printable};
use checkrein_shell::wildcard::Case;
use checkrein_shell::{Effect, Invocation, Reach, fs, is_flag, value};

use crate::event::{Action, Verdict};
use crate::guard::Judge;
use crate::guard::location::Location;
use crate::guard::ruling::{RuleSource, Ruling};
use crate::ids::AgentName;
use crate::policy::Names;
use crate::text;
use crate::ticket::approvers;
use crate::ticket::permissions::{Stage, WriteDecision, WritePermissions};

const OUTSIDE_TASKS: &str = "the plan does not name this file";

fn opens_pull_request(invocation: &Invocation) -> bool {
    let words = invocation.words();
    let has = |sign: &str| words.iter().any(|word| word.contains(sign));
    let has_flag = |flags: &str| {
        words
            .iter()
            .any(|word| flags.split(' ').any(|flag| word.starts_with(flag)))
    };
    let names_collection = || {
        words.iter().any(|word| {
            ["/pulls", "/merge_requests", "/pullrequests"]
                .iter()
                .any(|end| {
                    word.split('?')
                        .next()
                        .is_some_and(|path| path.trim_end_matches('/').ends_with(end))
                })
        })
    };
    let gets = || {
        words.iter().any(|word| {
            word.trim_start_matches("-X")
                .trim_start_matches("--method=")
                .eq_ignore_ascii_case("GET")
        })
    };
    let operands: Vec<_> = words
        .iter()
        .zip([""].iter().chain(&words))
        .filter(|(word, before)| !is_flag(word) && !listed("-R --repo", before))
        .map(|(word, _)| *word)
        .collect();
    match (invocation.name(), operands.as_slice()) {
        _ if words.last() == Some(&"--help") && words.len() == operands.len() + 1 => false,
        ("gh" | "glab" | "tea", ["pr" | "mr", "create" | "new" | "ready", ..])
        | ("hub", ["pull-request", ..])
        | ("gt", ["submit" | "ss", ..])
        | ("az", ["repos", "pr", "create", ..]) => true,
        ("gh" | "glab" | "hub", ["api", ..]) => {
            has("createPullRequest")
                || (names_collection()
                    && !gets()
                    && (has("POST") || has_flag("-f -F --field --raw-field --input")))
        }
        ("curl" | "wget" | "http" | "xh", _) => {
            has("createPullRequest")
                || (names_collection() && (has("POST") || has_flag("-d --data --json --post")))
        }
        ("git", ["push", ..]) => has("merge_request.create") || has("refs/for/"),
        _ => false,
    }
}

/// Whether the call only takes changes back, with `rm`, `git restore` or the like.
pub(super) fn only_undoes(actions: &[Action], effects: &[Effect]) -> bool {
    let undoes = |run: &Invocation| {
        run.name() == "rm"
            || (run.name() == "git"
                && run
                    .subcommand()
                    .is_some_and(|name| listed("restore checkout rm", name)))
    };
    let runs = || {
        effects.iter().filter_map(|effect| {
            if let Effect::Run(run) = effect {
                Some(run)
            } else {
                None
            }
        })
    };
    let may_redirect = |action: &Action| matches!(action, Action::Bash(command) if command.replace("2>&1", "").replace(">/dev/null", "").contains('>'));
    runs().any(undoes)
        && !actions.iter().any(may_redirect)
        && runs().all(|run| {
            undoes(run)
                || run.name() == "cd"
                || listed("git checkrein", run.name())
                    && (run.inspects || run.subcommand() == Some("status"))
        })
}

/// Whether a git command puts commits on the base branch, here or on a remote.
fn moves_base(invocation: &Invocation, base: &str) -> bool {
    let words = invocation.words();
    let is_base = |name: &str| {
        let name = name
            .trim_start_matches('+')
            .trim_start_matches("refs/heads/")
            .trim_start_matches("refs/remotes/")
            .trim_start_matches("origin/");
        name == base
    };
    // Bringing the base up to date with `upstream/main` puts none of the ticket's work on it.
    let is_upstream = |name: &str| {
        is_base(name)
            || name
                .split_once('/')
                .is_some_and(|(_, branch)| is_base(branch))
    };
    let operands: Vec<_> = words
        .iter()
        .copied()
        .filter(|word| !is_flag(word))
        .collect();
    let lands_on_base = |refspec: &&str| {
        refspec
            .split_once(':')
            .is_some_and(|(from, to)| is_base(to) && !is_upstream(from))
    };
    invocation.name() == "git"
        && match operands.as_slice() {
            ["push" | "fetch", rest @ ..] => rest.iter().any(lands_on_base),
            ["branch", name, from @ ..] if words.iter().any(|word| listed("-f --force", word)) => {
                is_base(name) && !from.first().is_some_and(|from| is_upstream(from))
            }
            ["branch", .., name] if words.contains(&"-C") => is_base(name),
            ["update-ref", name, from, ..] => is_base(name) && !is_upstream(from),
            _ => false,
        }
}

/// Whether a command can post text to GitHub.
fn may_post(effect: &Effect) -> bool {
    matches!(effect, Effect::Run(run) if !run.inspects && listed("gh hub curl wget http xh", run.name()))
}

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
            self.rulings.push(Ruling::built_in(
                "post a comment that approves a gate".into(),
                "only a person opens a gate",
                "Tell the user what waits for them, and end your turn.",
            ));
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
        let (rule, source) = match &permissions.ticket {
            None => (
                why.to_owned(),
                self.context
                    .policy
                    .pipeline
                    .required
                    .map_or(RuleSource::BuiltIn, RuleSource::Policy),
            ),
            Some(ticket) => (format!("ticket {ticket}: {why}"), RuleSource::BuiltIn),
        };
        self.rulings
            .push(Ruling::new(verdict, action, rule, source, advice));
    }

    /// Rules on a write by the ticket's stage. `held` is what is inside the target, if that is a
    /// folder being removed or moved.
    pub(super) fn ticket_write(&mut self, target: &Location, held: &[Location], reach: Reach) {
        let Some(relative) = target
            .relative
            .as_deref()
            .filter(|path| reach != Reach::NewFolder && !Path::new(path).starts_with(".git"))
        else {
            return;
        };
        let Some(root) = target.root() else {
            return;
        };
        let permissions = (self.context.permissions)(root);
        let policy = self.context.policy;
        let disk = self.context.disk;
        // Once the plan is approved, a program such as a formatter may pick its own files. What it
        // really changed is judged at the commit.
        let is_sweep = !value::is_literal(relative)
            && matches!(
                permissions.stage,
                Stage::Testing | Stage::Building | Stage::Revising
            );
        if permissions.stage == Stage::Off || is_sweep {
            return;
        }
        let files = held
            .iter()
            .filter(|location| !location.is_folder)
            .filter_map(|location| location.relative.as_deref());
        let paths: Vec<_> = if target.is_folder && reach == Reach::Whole {
            files.collect()
        } else {
            vec![relative]
        };
        let mut limited = paths
            .into_iter()
            .map(|path| (path, permissions.to_write(policy, path)))
            .filter(|(_, decision)| *decision != WriteDecision::Free)
            .peekable();
        if limited.peek().is_none()
            || self.context.git.ignores(root, relative)
            || (reach == Reach::Whole
                && disk.kind(&target.absolute).is_none()
                && self.context.git.ignores(root, &format!("{relative}/")))
        {
            return;
        }
        let mut excused = self.context.git.conflicted(root);
        if permissions.may_open || self.is_undoing {
            let progress = (self.context.progress)(root);
            if progress.is_merged && policy.pipeline.required.is_none() {
                return;
            }
            if self.is_undoing {
                excused.extend(progress.in_violation.into_iter().map(String::from));
            }
        }
        for (path, decision) in limited.filter(|(path, _)| !excused.iter().any(|own| own == path)) {
            if permissions
                .base_for_new_test(policy, path)
                .is_some_and(|base| !self.context.git.may_hold(root, base, path))
            {
                continue;
            }
            let action = format!("write {}", value::shown(path));
            match decision {
                WriteDecision::Refused { why, help } => {
                    self.push_ticket_ruling(&permissions, Verdict::Deny, action, &why, &help)
                }
                _ => {
                    self.push_ticket_ruling(
                        &permissions,
                        Verdict::Ask,
                        action,
                        OUTSIDE_TASKS,
                        &format!(
                            "Ask the user to allow it with `checkrein decide dismiss {} --reason \
                             \"…\"`.",
                            text::shell_quote(path)
                        ),
                    );
                    self.outside_tasks.push((root.to_owned(), path.to_owned()));
                }
            }
        }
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

    pub(super) fn ticket_tool(&mut self, tool: &str) {
        let policy = self.context.policy;
        let name = tool.to_lowercase().replace(['-', '_'], "");
        let action = format!("use {}", printable(tool));
        if ["createpullrequest", "createmergerequest"]
            .iter()
            .any(|sign| name.ends_with(sign))
        {
            self.pull_request();
        }
        let is_named = |tools: &Names| {
            tools
                .find_tool(tool, Case::Exact)
                .is_some_and(|entry| entry.text != "*")
        };
        if policy.pipeline.tools.find_tool(tool, Case::Exact).is_none()
            && !self
                .agent
                .and_then(|entry| entry.tools.as_ref())
                .is_some_and(is_named)
        {
            self.ticket_unknown(action);
        }
    }

    /// Refuses to start a reviewer while the work is stopped, as it is once the retries are used
    /// up.
    pub(super) fn ticket_spawn(&mut self, agent: &str) {
        let pipeline = &self.context.policy.pipeline;
        if ![
            &pipeline.reviewers,
            &pipeline.plan_reviewers,
            &pipeline.test_reviewers,
        ]
        .iter()
        .any(|names| names.contains(&AgentName::new(agent)))
        {
            return;
        }
        let permissions = self.permissions_here();
        if let (Stage::Barred { why, help }, false) =
            (&permissions.stage, permissions.ticket.is_none())
        {
            self.push_ticket_ruling(
                &permissions,
                Verdict::Deny,
                format!("start {}", printable(agent)),
                why,
                help,
            );
        }
    }

    fn pull_request(&mut self) {
        let permissions = self.permissions_here();
        if permissions.stage != Stage::Off
            && !(permissions.may_open && (self.context.progress)(self.context.cwd).is_ready)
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
            self.pull_request();
        }
        if invocation.changes_dependencies() {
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
        if invocation.name() == "git"
            && invocation
                .subcommand()
                .is_some_and(|name| listed("push fetch branch update-ref", name))
        {
            let permissions = (self.context.permissions)(&invocation.cwd);
            let base = || {
                self.context
                    .git
                    .base_branch(&self.context.tree.root, self.context.policy.base.as_deref())
            };
            if permissions.ticket.is_some()
                && permissions.stage != Stage::Off
                && (permissions.base.iter().chain(&base())).any(|base| moves_base(invocation, base))
            {
                self.push_ticket_ruling(
                    &permissions,
                    Verdict::Deny,
                    format!("move the base branch (`{}`)", invocation.title()),
                    "its work gets there by a pull request",
                    "`checkrein status` gives the next step.",
                );
            }
        }
        let Some(destination) = self.leaves_for(invocation) else {
            return;
        };
        let permissions = (self.context.permissions)(&invocation.cwd);
        let is_bound = permissions.ticket.is_some()
            && !matches!(permissions.stage, Stage::Off | Stage::Revising);
        let is_ours = || {
            self.context
                .tree
                .holder_of(
                    self.context.disk,
                    &fs::resolve(self.context.disk, &invocation.cwd),
                )
                .is_some()
        };
        if is_bound
            && destination != permissions.branch
            && !permissions
                .ticket
                .as_ref()
                .is_some_and(|id| destination.eq_ignore_ascii_case(id))
            && is_ours()
        {
            let advice = "Stay on this branch. To read another, use `git show BRANCH:PATH`; to \
                          catch up, `git fetch` and `git rebase`. The user can switch branches \
                          themselves.";
            self.push_ticket_ruling(
                &permissions,
                Verdict::Deny,
                format!("leave or rename the branch (`{}`)", invocation.title()),
                "only a person leaves a ticket before its pull request is open",
                advice,
            );
        }
    }

    /// The branch or ticket that a command would put the work tree on. Empty if that has no name.
    fn leaves_for<'i>(&self, invocation: &'i Invocation) -> Option<&'i str> {
        let words = invocation.words();
        let has = |flags: &str| words.iter().any(|word| listed(flags, word));
        let operands: Vec<_> = words
            .iter()
            .copied()
            .filter(|word| !is_flag(word))
            .collect();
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
