//! Finds the project and the policy that an event belongs to, and offers what most features need of
//! them.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use checkrein_core::change::Outcome;
use checkrein_core::event::{Event, EventKind, Reply, ToolCall};
use checkrein_core::guard::GuardContext;
use checkrein_core::guard::ruling::Judgement;
use checkrein_core::ids::RepoPath;
use checkrein_core::log::LogOutcome;
use checkrein_core::policy::Policy;
use checkrein_core::secrets::SecretFiles;
use checkrein_core::snapshot::Snapshot;
use checkrein_core::snapshot::timeline::Author;
use checkrein_core::text::some_of;
use checkrein_core::ticket::Ticket;
use checkrein_core::work_tree::WorkTree;
use checkrein_core::{guard, policy};
use checkrein_shell::Effect;
use checkrein_shell::fs::resolve;

use crate::client::Client;
use crate::git::queries::RealGit;
use crate::git::status::GitStatus;
use crate::loss::look::{self, Occasion, Seen};
use crate::pages::project_files::ProjectFiles;
use crate::secrets::Secrets;
use crate::session::calls::{CallState, OpenCall};
use crate::session::conversation::Conversation;
use crate::session::current_ticket;
use crate::session::log;
use crate::sys::disk::Disk;
use crate::sys::error::{ErrorKind, Result};
use crate::ticket::locate::TicketLocator;
use crate::watch::active_policy::{self, AgentCommand, IfFileIsGone, InForce};
use crate::{client, pages, secrets, watch};

pub struct Context<'a> {
    pub client: &'a dyn Client,
    pub event: &'a Event,
    /// The work tree in which the conversation began.
    pub tree: WorkTree,
    /// Whether the project is a git repository. Without git there is nowhere to keep state, so only
    /// the guard and masking work.
    pub has_git: bool,
    pub policy: Policy,
    /// The policy on disk is not the one in force.
    pub held: bool,
    /// The policy on disk, while it is not in force.
    pub waiting: Option<Policy>,
    pub conversation: Conversation,
    current_tree: OnceCell<WorkTree>,
}

/// Whether `folder` may be in a project with a policy. It decides whether to refuse a call after a
/// failure that came before the project was known.
pub fn may_have_policy(folder: &Path) -> bool {
    folder.ancestors().any(|folder| {
        folder.join(policy::PATH).exists()
            || WorkTree::at(&Disk, folder)
                .is_some_and(|tree| tree.shared_state_dir().join("conversations").exists())
    })
}

/// The folder in which the conversation began. Where the client only suggests one, that counts if a
/// repository there knows the conversation.
fn start_folder(event: &Event) -> PathBuf {
    let knows_conversation = |folder: &Path| {
        WorkTree::at(&Disk, folder)
            .is_some_and(|tree| Conversation::new(&tree, &event.conversation).has_begun())
    };
    let confirmed = event
        .may_have_begun_in
        .as_ref()
        .filter(|folder| folder.ancestors().any(knows_conversation));
    resolve(
        &Disk,
        event.began_in.as_ref().or(confirmed).unwrap_or(&event.cwd),
    )
}

fn project_without_git(start: &Path) -> Option<WorkTree> {
    let has_policy = |folder: &&Path| folder.join(policy::PATH).exists();
    start.ancestors().find(has_policy).map(WorkTree::plain)
}

/// Whether any agent's command that may write anywhere could be running at this event.
fn agent_command(tree: &WorkTree, event: &Event) -> AgentCommand {
    // An agent that makes a new call or ends its turn has finished its earlier foreground
    // calls, even if they never reported an end.
    let has_moved_on = matches!(
        event.kind,
        EventKind::BeforeTool(_) | EventKind::Stop { .. } | EventKind::Prompt(_) | EventKind::Start
    );
    let may_be_running = |call: &OpenCall| {
        let is_over = has_moved_on
            && call.conversation == event.conversation
            && call.caller_id == event.caller_id
            && call.state != CallState::Background;
        call.is_running() && call.may_write_anywhere() && !is_over
    };
    match OpenCall::all(tree) {
        Ok(calls) if !calls.iter().any(may_be_running) => AgentCommand::NotRunning,
        _ => AgentCommand::MayBeRunning,
    }
}

impl<'a> Context<'a> {
    /// `None` in a project that has no policy and had none when the conversation began.
    pub fn find(client: &'a dyn Client, event: &'a Event) -> Result<Option<Self>> {
        let start = start_folder(event);
        let mut nearest = None;
        let mut recorded = None;
        // Outer repositories are asked too, since `git init` in a subfolder must not move the root.
        for tree in start
            .ancestors()
            .filter_map(|folder| WorkTree::at(&Disk, folder))
        {
            recorded = Conversation::new(&tree, &event.conversation)
                .home()?
                .filter(|home| home.common_dir == tree.common_dir && home.root.is_dir());
            nearest.get_or_insert(tree);
            if recorded.is_some() {
                break;
            }
        }
        let had_policy = recorded.is_some();
        let has_git = nearest.is_some();
        let Some(tree) = recorded.or(nearest).or_else(|| project_without_git(&start)) else {
            return Ok(None);
        };
        let if_gone = if had_policy {
            IfFileIsGone::KeepTrusted
        } else {
            IfFileIsGone::NoPolicy
        };
        let Some(InForce {
            policy,
            held,
            waiting,
        }) = active_policy::policy_in_force(&tree, if_gone, || agent_command(&tree, event))?
        else {
            return Ok(None);
        };
        let conversation = Conversation::new(&tree, &event.conversation);
        if has_git && !had_policy && event.conversation != client::PROBE {
            match conversation.begin(&tree) {
                // On a full disk the guard must still answer, so that space can be freed.
                Err(error) if error.kind == ErrorKind::DiskFull => {}
                begun => begun?,
            }
        }
        Ok(Some(Self {
            client,
            event,
            tree,
            has_git,
            policy,
            held,
            waiting,
            conversation,
            current_tree: OnceCell::new(),
        }))
    }

    pub fn locator(&self) -> TicketLocator<'_> {
        TicketLocator::new(&self.policy, || {
            let current = self.current_tree();
            if current == self.tree {
                vec![current]
            } else {
                vec![current, self.tree.clone()]
            }
        })
    }

    /// The ticket that the agent is on.
    pub fn ticket(&self) -> Result<Option<Ticket>> {
        self.locator().ticket(&self.event.cwd)
    }

    pub fn judge(&self, policy: &Policy, locator: &TicketLocator, call: &ToolCall) -> Judgement {
        self.with_guard(policy, locator, |context| {
            guard::judge(context, &self.event.caller, call)
        })
    }

    /// What a call does, with no ruling on it.
    pub fn effects(&self, locator: &TicketLocator, call: &ToolCall) -> Vec<Effect> {
        self.with_guard(&self.policy, locator, |context| {
            guard::effects(context, call).unwrap_or_default()
        })
    }

    fn with_guard<T>(
        &self,
        policy: &Policy,
        locator: &TicketLocator,
        ask: impl FnOnce(&GuardContext) -> T,
    ) -> T {
        let machine = client::machine(self.event.transcript.as_deref());
        let is_unmasked = matches!(self.event.kind, EventKind::BeforeTool(_))
            && !self.client.facts().masks_searches;
        // Where the client cannot mask a search's output, the guard must know the secret files.
        let unmasked_files = |folder: &Path| {
            if is_unmasked {
                Secrets::of(&self.current_tree(), policy, &[folder.to_owned()])
                    .in_private_files()
                    .files
            } else {
                SecretFiles::new()
            }
        };
        let context = GuardContext {
            policy,
            disk: &Disk,
            git: &RealGit::default(),
            machine: &machine,
            tree: &self.tree,
            cwd: &self.event.cwd,
            conversation: &self.event.conversation,
            permissions: &|folder| locator.permissions(folder),
            progress: &|folder| locator.progress(folder),
            unmasked_files: &unmasked_files,
        };
        ask(&context)
    }

    pub fn is_subagent(&self) -> bool {
        !self.event.caller_id.is_empty()
    }

    pub fn author(&self) -> Author {
        Author::conversation(&self.event.conversation)
    }

    /// Looks at a whole work tree. At the conversation's start or its first visit, this also lists
    /// the secret files there anew.
    pub fn look_at(&self, tree: &WorkTree, occasion: &Occasion) -> Result<(Seen, GitStatus)> {
        let mut seen = look::at_whole_tree(tree, &self.policy, occasion)?;
        let status = seen.status.take().unwrap_or_default();
        if matches!(self.event.kind, EventKind::Start) || self.conversation.began_in(tree).is_none()
        {
            secrets::list::rebuild(tree, &self.policy, &seen.snapshot)?;
        }
        Ok((seen, status))
    }

    /// Brings the index of the living pages up to date. A failure is ignored, since it only means
    /// fewer hints.
    pub fn index_pages(&self, tree: &WorkTree, status: &GitStatus) {
        let uncommitted: Vec<_> = status.dirty.keys().map(RepoPath::as_str).collect();
        if let Ok(project) = ProjectFiles::of(tree, Outcome::WorkTree(&uncommitted)) {
            drop(pages::index::refresh(&project, &self.policy));
        }
    }

    /// If the conversation is new to this work tree, takes the snapshot that its changes are
    /// measured from, and returns it.
    pub fn enter(&self, tree: &WorkTree) -> Result<Option<Snapshot>> {
        if self.conversation.began_in(tree).is_some() {
            return Ok(None);
        }
        let (seen, status) = self.look_at(tree, &Occasion::TurnBegins(&self.author()))?;
        self.index_pages(tree, &status);
        self.conversation.note_entered(tree)?;
        self.conversation.settle(tree)?;
        Ok(Some(seen.snapshot))
    }

    /// The work tree of the project that holds `path`.
    pub fn tree_of(&self, path: &Path) -> Option<WorkTree> {
        self.tree.holder_of(&Disk, &resolve(&Disk, path))
    }

    /// The work tree that the agent is in now.
    pub fn current_tree(&self) -> WorkTree {
        let find = || {
            self.tree_of(&self.event.cwd)
                .unwrap_or_else(|| self.tree.clone())
        };
        self.current_tree.get_or_init(find).clone()
    }

    /// Checks whether a command changed protected files or left its ticket's branch, and tells both
    /// the model and the user.
    pub fn inspect(
        &self,
        call: &OpenCall,
        run: watch::CommandRun,
        reply: &mut Reply,
    ) -> Result<()> {
        for snapshot in call
            .watched
            .iter()
            .filter(|snapshot| snapshot.tree.git_dir.is_dir())
        {
            self.report_alarms(
                &snapshot.tree,
                &watch::inspect(snapshot, &self.policy, call, run)?,
                &call.caller,
                reply,
            );
        }
        if let Some(address) = call.ticket.as_ref()
            && !call.may_leave
            && current_ticket::pin_to_ticket(address, &self.policy)?
        {
            let said = format!(
                "checkrein: a command took this work tree off ticket {}. Agents can change \
                 nothing until it is back on the branch {}, or a person switches branches.",
                address.id, address.branch
            );
            reply.for_model.push(said.clone());
            reply.for_user.push(said);
        }
        Ok(())
    }

    /// Tells of protected files that changed, and logs that. The model hears only of those that an
    /// agent surely changed.
    pub fn report_alarms(
        &self,
        tree: &WorkTree,
        raised: &watch::NewAlarms,
        caller: &str,
        reply: &mut Reply,
    ) {
        let place = if *tree == self.tree {
            String::new()
        } else {
            format!(" in {}", tree.root.display())
        };
        if !raised.by_agent.is_empty() {
            let files = format!("{}{place}", some_of(&raised.by_agent, 8));
            reply.for_model.push(format!(
                "checkrein: a command changed protected files: {files}. The policy stays as it \
                 was, and you cannot commit this change. Undo it with `checkrein restore`, or by \
                 switching back if git did it. If the user wants it, ask them to run `checkrein \
                 accept`."
            ));
            reply.for_user.push(format!(
                "checkrein: protected files changed during an agent's command: {files}. \
                 `checkrein accept` shows the change and keeps it; `checkrein restore` undoes it."
            ));
            log::note(
                &self.tree,
                LogOutcome::Alarm,
                caller,
                &format!("changed {files}"),
                "protected file",
            );
        }
        if !raised.unsure.is_empty() {
            let files = format!("{}{place}", some_of(&raised.unsure, 8));
            reply.for_user.push(format!(
                "checkrein: {files} changed while an agent's command may have been running, so it \
                 is not known who changed it. If you did, run `checkrein accept`. If not, \
                 `checkrein restore` undoes it."
            ));
            log::note(
                &self.tree,
                LogOutcome::Alarm,
                "unknown",
                &format!("changed {files}"),
                "protected file",
            );
        }
    }
}
