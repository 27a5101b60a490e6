//! The scratch view: one command runs on a throwaway overlay of the project, with its secrets masked.
//!
//! The hook leaves a plan, and puts the plan's name in a comment before the command. A line in the client's shell sees
//! that comment, and starts the shell again through [`enter`]. bubblewrap builds the view.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use checkrein_core::loss::disposable::is_made_folder;
use checkrein_core::text::{
    shell_quote, {self},
};
use checkrein_core::work_tree::WorkTree;
use checkrein_shell::fs::{FileKind, walk_folder};
use checkrein_shell::text::base_name;
use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::session::calls::OpenCall;
use crate::sys::disk::{
    Disk, {self},
};
use crate::sys::error::{Error, Result};
use crate::sys::{files, os};

const COMMENT: &str = "# checkrein-view ";
const NAME_LENGTH: usize = 16;
const MASK: &str =
    "# checkrein: this file is hidden from this command. The real one is unchanged.\n";
const RECEIPT: &str = "entered";

#[derive(Serialize, Deserialize)]
pub struct View {
    root: PathBuf,
    /// It lies in temp, since an overlay cannot keep its changes inside the folder that it covers.
    scratch: PathBuf,
    pub masked: Vec<PathBuf>,
}

fn plans(tree: &WorkTree) -> PathBuf {
    tree.shared_state_dir().join("views")
}

fn name(conversation: &str, call: &str) -> String {
    text::short_digest(&format!("{conversation} {call}"), NAME_LENGTH)
}

/// Between two of an agent's commands, its view waits here, so that a build can come before a test.
fn waiting(tree: &WorkTree, conversation: &str, caller_id: &str) -> PathBuf {
    plans(tree).join(name(conversation, &format!("of {caller_id}")))
}

fn discard(plan: &Path) -> Result<()> {
    if let Ok(Some(view)) = files::read_json::<View>(plan) {
        view.clear();
    }
    files::remove(plan)
}

/// The call never reported its end.
pub fn forget_call(tree: &WorkTree, call: &OpenCall) -> Result<()> {
    discard(&plans(tree).join(name(&call.conversation, &call.id)))
}

/// The agent has ended, and what it built goes with it.
pub fn forget_agent(tree: &WorkTree, conversation: &str, caller_id: &str) -> Result<()> {
    discard(&waiting(tree, conversation, caller_id))
}

/// Clears up after conversations that were killed.
pub fn forget_old(tree: &WorkTree) -> Result<()> {
    const DAY_MS: u64 = 24 * 60 * 60 * 1000;
    let is_old = |plan: &PathBuf| {
        files::stat(plan).is_some_and(|stat| stat.modified_at + DAY_MS < files::now())
    };
    let names = files::names_in(&plans(tree))?;
    names
        .iter()
        .map(|name| plans(tree).join(name))
        .filter(is_old)
        .try_for_each(|plan| discard(&plan))
}

/// The line for the client's shell. Any other command pays for one comparison of strings.
pub fn shell_line(tree: &WorkTree, program: &Path) -> String {
    let [program, plans] =
        [program, &plans(tree)].map(|path| shell_quote(&path.to_string_lossy()).into_owned());
    // The client pastes this line into the text that it tests, so the pattern is spelt in two parts.
    let (start, end) = COMMENT.split_at_checked(4).unwrap_or_default();
    let text = "\"${BASH_EXECUTION_STRING-$ZSH_EXECUTION_STRING}\"";
    format!(
        "case \"${{CHECKREIN_VIEW-}}\"-{text} in -*'{start}''{end}'*) CHECKREIN_VIEW=1 exec {program} view {plans} \"${{BASH:-$ZSH_ARGZERO}}\" {text};; esac\n"
    )
}

impl View {
    /// Gives the command with the comment that leads to the plan.
    pub fn plan(
        tree: &WorkTree,
        call: &OpenCall,
        masked: Vec<PathBuf>,
        command: &str,
    ) -> Result<String> {
        let name = name(&call.conversation, &call.id);
        let plan = plans(tree).join(&name);
        // With both the plugin and `init`, two hooks get this call.
        if !plan.exists() {
            // Of two calls at once, only one gets the waiting view.
            drop(std::fs::rename(
                waiting(tree, &call.conversation, &call.caller_id),
                &plan,
            ));
            let scratch = match Self::of(tree, call)? {
                Some(earlier) if earlier.scratch.is_dir() => earlier.scratch,
                _ => files::scratch_folder()?.keep(),
            };
            files::write_json(
                &plan,
                &Self {
                    root: tree.root.clone(),
                    scratch,
                    masked,
                },
            )?;
        }
        Ok(format!("{COMMENT}{name}\n{command}"))
    }

    pub fn of(tree: &WorkTree, call: &OpenCall) -> Result<Option<Self>> {
        files::read_json(&plans(tree).join(name(&call.conversation, &call.id)))
    }

    pub fn was_entered(&self) -> bool {
        self.scratch.join(RECEIPT).exists()
    }

    /// Ends the call, and gives the files whose changes are discarded. What git ignores stays for the agent's next call.
    pub fn finish(&self, tree: &WorkTree, call: &OpenCall) -> Result<Vec<String>> {
        let is_made = |path: &str| is_made_folder(base_name(path), false);
        let mut written = walk_folder(&Disk, &self.scratch.join("changes"), usize::MAX, &|path| {
            path != ".git" && !is_made(path)
        });
        for (path, _) in written
            .iter_mut()
            .filter(|(_, kind)| *kind == FileKind::Folder)
        {
            path.push('/');
        }
        let asked: Vec<_> = written
            .iter()
            .map(|(path, _)| path.as_str())
            .filter(|path| *path != ".git/")
            .collect();
        let ignored = BTreeSet::from_iter(Git::at(&tree.root).ignored_among(&asked)?);
        let (built, changed): (Vec<_>, Vec<_>) = asked.into_iter().partition(|path| {
            ignored.contains(*path) || path.strip_suffix('/').is_some_and(is_made)
        });

        // A fresh folder, since one that the command removed and made again would hide the real one.
        let [changes, old] = ["changes", "old"].map(|name| self.scratch.join(name));
        let keep = || {
            std::fs::rename(&changes, &old)?;
            for path in built
                .iter()
                .filter(|path| old.join(path).symlink_metadata().is_ok())
            {
                let kept = changes.join(path);
                std::fs::create_dir_all(kept.parent().unwrap_or(&changes))?;
                std::fs::rename(old.join(path), kept)?;
            }
            std::fs::remove_dir_all(&old)?;
            std::fs::remove_file(self.scratch.join(RECEIPT))
        };
        if keep().is_ok() {
            forget_agent(tree, &call.conversation, &call.caller_id)?;
            let plan = plans(tree).join(name(&call.conversation, &call.id));
            drop(std::fs::rename(
                plan,
                waiting(tree, &call.conversation, &call.caller_id),
            ));
        }
        forget_call(tree, call)?;
        Ok(changed
            .into_iter()
            .filter(|path| !path.ends_with('/'))
            .map(str::to_owned)
            .collect())
    }

    /// The kernel leaves a folder that even its owner may not open. What stays is in temp, and does no harm.
    fn clear(&self) {
        drop(os::make_private(&self.scratch.join("work/work")));
        drop(std::fs::remove_dir_all(&self.scratch));
    }

    /// A home folder that holds another mount can have no overlay, and is then read-only.
    fn command(&self, covers_home: bool) -> Command {
        let mut command = Command::new("bwrap");
        command.args([
            "--unshare-user",
            "--cap-drop",
            "CAP_SYS_ADMIN",
            "--die-with-parent",
        ]);
        command.args([
            "--ro-bind",
            "/",
            "/",
            "--dev-bind",
            "/dev",
            "/dev",
            "--bind",
            "/proc",
            "/proc",
            "--bind",
            "/tmp",
            "/tmp",
        ]);
        // Either folder may lie in the other, and the inner one must be mounted last.
        let temp = std::env::temp_dir();
        let home = disk::home().filter(|home| covers_home && *home != self.root);
        command.arg("--bind").args([&temp, &temp]);
        if let Some(home) = home {
            command
                .arg("--overlay-src")
                .arg(&home)
                .arg("--tmp-overlay")
                .arg(&home);
            if temp.starts_with(&home) {
                command.arg("--bind").args([&temp, &temp]);
            }
        }
        command
            .arg("--overlay-src")
            .arg(&self.root)
            .arg("--overlay")
            .args([
                &self.scratch.join("changes"),
                &self.scratch.join("work"),
                &self.root,
            ]);
        for file in self.masked.iter().filter(|file| file.is_file()) {
            command
                .arg("--ro-bind")
                .args([&self.scratch.join("mask"), file]);
        }
        command.arg("--");
        command
    }

    /// The command that builds this view, once it has been seen to work.
    fn proved(&self) -> Result<Command> {
        files::write_unsynced(&self.scratch.join("mask"), MASK.as_bytes())?;
        for folder in ["changes", "work"].map(|name| self.scratch.join(name)) {
            std::fs::create_dir_all(&folder).map_err(|cause| Error::io("make", &folder, &cause))?;
        }
        let mut problem = String::new();
        for covers_home in [true, false] {
            match self
                .command(covers_home)
                .arg("true")
                .stdin(Stdio::null())
                .output()
            {
                Ok(output) if output.status.success() => return Ok(self.command(covers_home)),
                Ok(output) => {
                    problem = text::clipped(&String::from_utf8_lossy(&output.stderr), 200)
                }
                Err(cause) => problem = format!("bwrap cannot be started: {cause}"),
            }
        }
        Err(Error::new(problem))
    }
}

/// Tries to build a view of this project.
pub fn try_out(tree: &WorkTree) -> Result<()> {
    let view = View {
        root: tree.root.clone(),
        scratch: files::scratch_folder()?.keep(),
        masked: Vec::new(),
    };
    let proved = view.proved();
    view.clear();
    proved.map(drop)
}

/// Runs the shell's text in the view that it names, and gives its exit code. Where there can be no view, it runs as it
/// is and leaves no receipt, so the hook compares the work tree instead.
pub fn enter(plans: &Path, shell: &OsString, script: &OsString) -> i32 {
    let text = script.to_string_lossy();
    let name = text
        .split_once(COMMENT)
        .and_then(|(_, rest)| rest.get(..NAME_LENGTH))
        .filter(|name| name.chars().all(|c| c.is_ascii_hexdigit()));
    let confined = name.and_then(|name| {
        let view = files::read_json::<View>(&plans.join(name)).ok()??;
        let mut command = view.proved().ok()?;
        files::write_unsynced(&view.scratch.join(RECEIPT), b"").ok()?;
        command.arg(shell);
        Some(command)
    });
    let status = confined
        .unwrap_or_else(|| Command::new(shell))
        .arg("-c")
        .arg(script)
        .status();
    status.ok().and_then(|status| status.code()).unwrap_or(126)
}
