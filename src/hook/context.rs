//! The project and policy that an event belongs to.

use crate::authorship::Author;
use crate::authorship::Authorship;
use crate::disk::Disk;
use crate::error::Result;
use crate::event::Event;
use crate::event::Kind;
use crate::event::Reply;
use crate::event::ToolCall;
use crate::git::Status;
use crate::git::queries::RealGit;
use crate::guard;
use crate::guard::Judgement;
use crate::guard::Machine;
use crate::guard::Scene;
use crate::harness::Harness;
use crate::pipeline::Ticket;
use crate::pipeline::locate::Finder;
use crate::policy;
use crate::policy::Policy;
use crate::project::WorkTree;
use crate::secrets::known;
use crate::secrets::known::SecretFiles;
use crate::shell::fs::resolve;
use crate::state::calls::OpenCall;
use crate::state::conversation::Conversation;
use crate::state::log::Outcome;
use crate::state::log::Record;
use crate::text::some_of;
use crate::watch;
use std::path::Path;

pub struct Context<'a> {
    pub harness: &'a dyn Harness,
    pub event: &'a Event,
    /// Where the conversation began.
    pub tree: WorkTree,
    /// Without git there is nowhere to keep state, and only the guard works.
    pub has_git: bool,
    pub policy: Policy,
    /// The policy on disk is not the one in force.
    pub held: bool,
    /// The one on disk, while it is held back.
    pub waiting: Option<Policy>,
    pub conversation: Conversation,
}

/// For a failure that came before the project was known.
pub fn may_have_policy(folder: &Path) -> bool {
    folder.ancestors().any(|folder| {
        folder.join(policy::PATH).exists()
            || WorkTree::at(&Disk, folder)
                .is_some_and(|tree| tree.shared_state_dir().join("conversations").exists())
    })
}

impl<'a> Context<'a> {
    /// `None` in a project that has no policy and had none when the conversation began.
    pub fn find(harness: &'a dyn Harness, event: &'a Event) -> Result<Option<Self>> {
        let start = resolve(&Disk, event.began_in.as_ref().unwrap_or(&event.cwd));
        let (mut nearest, mut recorded) = (None, None);
        // Outer repositories are asked too, since `git init` in a subfolder must not move the root.
        for tree in start.ancestors().filter_map(|folder| WorkTree::at(&Disk, folder)) {
            recorded = Conversation::new(&tree, &event.conversation)
                .home()?
                .filter(|home| home.common_dir == tree.common_dir && home.root.is_dir());
            nearest.get_or_insert(tree);
            if recorded.is_some() {
                break;
            }
        }
        let (had_policy, has_git) = (recorded.is_some(), nearest.is_some());
        let without_git =
            || start.ancestors().find(|folder| folder.join(policy::PATH).exists()).map(WorkTree::plain);
        let Some(tree) = recorded.or(nearest).or_else(without_git) else { return Ok(None) };
        // An agent that makes a new call, or ends its turn, is not inside an earlier one.
        let is_over = |call: &OpenCall| {
            let is_own = call.conversation == event.conversation && call.caller_id == event.caller_id;
            is_own
                && !call.lingers
                && matches!(
                    event.kind,
                    Kind::BeforeTool(_) | Kind::Stop { .. } | Kind::Prompt(_) | Kind::Start
                )
        };
        let command_is_running =
            || OpenCall::all(&tree).iter().any(|call| call.is_running() && !is_over(call));
        let Some(watch::InForce { policy, held, waiting }) =
            watch::policy_in_force(&tree, had_policy, command_is_running)?
        else {
            return Ok(None);
        };
        let conversation = Conversation::new(&tree, &event.conversation);
        if has_git && !had_policy && event.conversation != crate::harness::PROBE {
            conversation.begin(&tree)?;
        }
        Ok(Some(Self { harness, event, tree, has_git, policy, held, waiting, conversation }))
    }

    pub fn finder(&self) -> Finder<'_> {
        Finder::new(&self.policy, || {
            let current = self.current_tree();
            if current == self.tree { vec![current] } else { vec![current, self.tree.clone()] }
        })
    }

    /// The ticket that the agent is on.
    pub fn ticket(&self) -> Result<Option<Ticket>> {
        Ok(self
            .finder()
            .address(&self.event.cwd)
            .map(|address| address.load(&self.policy))
            .transpose()?
            .flatten())
    }

    pub fn judge(&self, policy: &Policy, finder: &Finder, call: &ToolCall) -> Judgement {
        let machine = Machine::current(self.event.transcript.as_deref());
        let is_unmasked =
            matches!(self.event.kind, Kind::BeforeTool(_)) && !self.harness.facts().masks_searches;
        let unmasked_files = |folder: &Path| {
            if is_unmasked {
                known::files(&self.current_tree(), policy, &[folder.to_owned()])
            } else {
                SecretFiles::new()
            }
        };
        let scene = Scene {
            policy,
            disk: &Disk,
            git: &RealGit,
            machine: &machine,
            tree: &self.tree,
            cwd: &self.event.cwd,
            conversation: &self.event.conversation,
            rights: &|folder| finder.rights(folder),
            progress: &|folder| finder.progress(folder),
            unmasked_files: &unmasked_files,
        };
        guard::judge(&scene, &self.event.caller, call)
    }

    pub fn author(&self) -> Author {
        Author::conversation(&self.event.conversation)
    }

    /// Notes whose uncommitted work a work tree holds, and where its secret files are.
    pub fn survey(&self, tree: &WorkTree) -> Result<(Authorship, Status)> {
        let (authorship, status) = Authorship::survey(tree)?;
        known::survey(tree, &self.policy, &status, matches!(self.event.kind, Kind::Start))?;
        Ok((authorship, status))
    }

    /// The work tree of the project that holds `path`.
    pub fn tree_of(&self, path: &Path) -> Option<WorkTree> {
        self.tree.holder_of(&Disk, &resolve(&Disk, path))
    }

    /// The work tree that the agent is in now.
    pub fn current_tree(&self) -> WorkTree {
        self.tree_of(&self.event.cwd).unwrap_or_else(|| self.tree.clone())
    }

    /// Looks at what a command changed, and tells both the model and the user.
    pub fn inspect(&self, call: &OpenCall, window: watch::Window, reply: &mut Reply) -> Result<()> {
        for snapshot in call.snapshots.iter().filter(|snapshot| snapshot.tree.git_dir.is_dir()) {
            self.sound_alarm(
                &snapshot.tree,
                &watch::inspect(snapshot, &self.policy, call, window)?,
                &call.caller,
                reply,
            );
        }
        if let Some(address) = call.ticket.as_ref().filter(|_| !call.may_leave)
            && address.hold_on()?
        {
            let said = format!(
                "checkrein: a command took this work tree off ticket {}. Agents can change nothing until it is back on the branch {}, or a person switches branches.",
                address.id, address.branch
            );
            reply.for_model.push(said.clone());
            reply.for_user.push(said);
        }
        Ok(())
    }

    pub fn sound_alarm(&self, tree: &WorkTree, raised: &watch::Raised, caller: &str, reply: &mut Reply) {
        let place = if *tree == self.tree { String::new() } else { format!(" in {}", tree.root.display()) };
        if !raised.by_agent.is_empty() {
            let files = format!("{}{place}", some_of(&raised.by_agent, 8));
            reply.for_model.push(format!(
                "checkrein: a command changed protected files: {files}. The policy stays as it was, and you cannot commit this change. \
                 Undo it with `checkrein restore`, or by switching back if git did it. If the user wants it, ask them to run `checkrein accept`."
            ));
            reply.for_user.push(format!(
                "checkrein: protected files changed during an agent's command: {files}. `checkrein accept` shows the change and keeps it; `checkrein restore` undoes it."
            ));
            Record::new(Outcome::Alarm, caller, &format!("changed {files}"), "protected file")
                .append(&self.tree);
        }
        if !raised.unsure.is_empty() {
            let files = format!("{}{place}", some_of(&raised.unsure, 8));
            reply.for_user.push(format!(
                "checkrein: {files} changed while an agent's command may have been running, so it is not known who changed it. \
                 If you did, run `checkrein accept`. If not, `checkrein restore` undoes it."
            ));
            Record::new(Outcome::Alarm, "unknown", &format!("changed {files}"), "protected file")
                .append(&self.tree);
        }
    }
}
