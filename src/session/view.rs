//! Runs a command in a *view*: a throwaway overlay of the project, with its secrets masked. That
//! lets an agent that may write nothing still build and test. What the command writes goes to a
//! [`Layer`].
//!
//! The hook writes a *plan* file, and puts the plan's name in a comment before the command. A line
//! in the client's shell sees that comment, and starts the shell again through [`enter`], which
//! adds the outcome to the plan. The hook after the command reads it there.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use checkrein_core::ids::Digest;
use checkrein_core::text::shell_quote;
use checkrein_core::time::DAY;
use checkrein_core::work_tree::WorkTree;
use serde::{Deserialize, Serialize};

use crate::session::calls::OpenCall;
use crate::session::overlay::{Layer, Overlay};
use crate::sys::error::Result;
use crate::sys::{files, time};

const COMMENT: &str = "# checkrein-view ";
const NAME_LENGTH: usize = 16;
/// The words for bash's or zsh's own program, and for the text that it was given with `-c`.
pub const SHELL_AND_SCRIPT: [&str; 2] = [
    "\"${BASH:-$ZSH_ARGZERO}\"",
    "\"${BASH_EXECUTION_STRING-${ZSH_EXECUTION_STRING-}}\"",
];

/// The content of a plan file.
#[derive(Serialize, Deserialize)]
pub struct View {
    pub overlay: Overlay,
    /// The name of the file that holds the agent's layer between two of its commands. Passing the
    /// layer on lets one command build and the next one test.
    waiting: String,
    /// The layer, while the command runs.
    layer: Option<Layer>,
    pub outcome: Option<Outcome>,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    /// The files whose changes were thrown away.
    pub discarded: Vec<String>,
    pub has_read_mask: bool,
}

fn plans(tree: &WorkTree) -> PathBuf {
    tree.shared_state_dir().join("views")
}

fn name(conversation: &str, call: &str) -> String {
    Digest::of(format!("{conversation} {call}"))
        .shortened(NAME_LENGTH)
        .into()
}

fn plan_file(tree: &WorkTree, call: &OpenCall) -> PathBuf {
    plans(tree).join(name(&call.conversation, &call.id))
}

fn waiting_name(conversation: &str, caller_id: &str) -> String {
    name(conversation, &format!("of {caller_id}"))
}

fn discard(plan: &Path) -> Result<()> {
    if let Ok(Some(View {
        layer: Some(layer), ..
    })) = files::read_json(plan)
    {
        layer.clear();
    }
    files::remove(plan)
}

/// Removes a call's plan and layer, unless its command is still using the layer.
pub fn forget_call(tree: &WorkTree, call: &OpenCall) -> Result<()> {
    match View::of(tree, call)? {
        Some(view) if view.layer.as_ref().is_some_and(Layer::is_in_use) => Ok(()),
        _ => discard(&plan_file(tree, call)),
    }
}

/// Removes the layer of an agent that has ended, with whatever it built.
pub fn forget_agent(tree: &WorkTree, conversation: &str, caller_id: &str) -> Result<()> {
    discard(&plans(tree).join(waiting_name(conversation, caller_id)))
}

/// Clears up after conversations that were killed.
pub fn forget_old(tree: &WorkTree) -> Result<()> {
    for name in files::names_in(&plans(tree))? {
        let plan = plans(tree).join(name);
        if files::stat(&plan).is_some_and(|stat| time::age(stat.modified_at) > DAY) {
            discard(&plan)?;
        }
    }
    Ok(())
}

/// The line that makes the client's shell restart a marked command in its view. Any other command
/// costs only one comparison of strings.
pub fn shell_line(tree: &WorkTree, program: &Path) -> String {
    let [program, plans] =
        [program, &plans(tree)].map(|path| shell_quote(&path.to_string_lossy()).into_owned());
    // The client pastes this line into the text that it tests, so the pattern is spelt in two
    // parts.
    let (start, end) = COMMENT.split_at_checked(4).unwrap_or_default();
    let [shell, text] = SHELL_AND_SCRIPT;
    format!(
        "case \"${{CHECKREIN_VIEW-}}\"-{text} in -*'{start}''{end}'*) \
         CHECKREIN_VIEW=1 exec {program} view {plans} {shell} {text};; esac\n"
    )
}

impl View {
    /// Writes the plan, and returns the command with the comment that names it.
    pub fn plan(
        tree: &WorkTree,
        call: &OpenCall,
        overlay: Overlay,
        command: &str,
    ) -> Result<String> {
        let waiting = waiting_name(&call.conversation, &call.caller_id);
        files::write_json(
            &plan_file(tree, call),
            &Self {
                overlay,
                waiting,
                layer: None,
                outcome: None,
            },
        )?;
        Ok(format!(
            "{COMMENT}{}\n{command}",
            name(&call.conversation, &call.id)
        ))
    }

    pub fn of(tree: &WorkTree, call: &OpenCall) -> Result<Option<Self>> {
        files::read_json(&plan_file(tree, call))
    }

    pub fn was_entered(&self) -> bool {
        self.layer.is_some() || self.outcome.is_some()
    }

    /// Takes the layer that the agent's last command left. Of two commands at once, only one gets
    /// it.
    fn take_waiting(&self, plan: &Path) -> Option<Layer> {
        let taken = plan.with_extension("taken");
        std::fs::rename(plan.with_file_name(&self.waiting), &taken).ok()?;
        if let Ok(Some(earlier)) = files::read_json::<Self>(&taken)
            && earlier.overlay.root == self.overlay.root
        {
            files::remove(&taken).ok()?;
            return earlier.layer;
        }
        // A layer of another work tree is of no use here.
        drop(discard(&taken));
        None
    }

    /// Runs the shell, and gives its exit code. `None` if no view can be built.
    fn run(mut self, plan: &Path, shell: &OsString, script: &OsString) -> Option<i32> {
        let inherited = self.take_waiting(plan).filter(Layer::exists);
        let is_fresh = inherited.is_none();
        let layer = inherited.or_else(|| Layer::new().ok())?;
        self.layer = Some(layer.clone());
        let begin = || {
            let in_use = layer.hold().ok()?;
            let command = self.overlay.command(&layer).ok()?;
            files::write_json(plan, &self).ok()?;
            Some((in_use, command))
        };
        let Some((_in_use, mut command)) = begin() else {
            layer.clear();
            return None;
        };
        let code = exit_code(command.arg(shell).arg("-c").arg(script));

        let has_read_mask = layer.has_mask_been_read();
        let discarded = layer.keep_only_builds(&self.overlay.root);
        let waiting = plan.with_file_name(&self.waiting);
        // If two commands ran at once, the one that began with an empty layer gives way, since the
        // other's layer holds the earlier builds.
        let is_kept = discarded.is_ok()
            && !(is_fresh && waiting.exists())
            && discard(&waiting).is_ok()
            && files::write_json(&waiting, &self).is_ok();
        if !is_kept {
            layer.clear();
        }
        self.layer = None;
        self.outcome = Some(Outcome {
            discarded: discarded.unwrap_or_default(),
            has_read_mask,
        });
        // The command has run, so its exit code counts whether or not this is noted.
        drop(files::write_json(plan, &self));
        Some(code)
    }
}

fn exit_code(command: &mut Command) -> i32 {
    command
        .status()
        .ok()
        .and_then(|status| status.code())
        .unwrap_or(126)
}

/// The plan that the comment in a script names.
fn plan_in(plans: &Path, script: &str) -> Option<PathBuf> {
    let (_, rest) = script.split_once(COMMENT)?;
    let name = rest.get(..NAME_LENGTH)?;
    name.chars()
        .all(|c| c.is_ascii_hexdigit())
        .then(|| plans.join(name))
}

/// Runs a script in the view that it names, and returns its exit code. If no view can be built, the
/// script runs unconfined and the plan stays as it was, so the hook compares the work tree instead.
pub fn enter(plans: &Path, shell: &OsString, script: &OsString) -> i32 {
    if let Some(plan) = plan_in(plans, &script.to_string_lossy())
        && let Ok(Some(view)) = files::read_json::<View>(&plan)
        && let Some(code) = view.run(&plan, shell, script)
    {
        return code;
    }
    exit_code(Command::new(shell).arg("-c").arg(script))
}
