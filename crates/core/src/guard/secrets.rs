//! Rulings on secrets: loading them, printing them, searching through them, and the user's own
//! credentials.

use std::path::Path;

use checkrein_shell::fs::{below, normalize, resolve};
use checkrein_shell::text::{base_name, listed, printable};
use checkrein_shell::{Effect, Reach, Search, Secret, Tracking};

use crate::event::Verdict;
use crate::guard::location::Location;
use crate::guard::ruling::Ruling;
use crate::guard::{GuardContext, Judge, protect};
use crate::secrets::home;
use crate::secrets::syntax::assignment;
use crate::text::shell_quote;

/// Whether this starts a program, which may be what a file of variables is loaded for.
pub(super) fn could_use_variables(effect: &Effect) -> bool {
    matches!(effect, Effect::Run(run) if !run.harmless && !listed("source .", run.name()))
}

impl Judge<'_> {
    /// Rules on loading a file into variables, as `source .env` does.
    ///
    /// Usually that counts as a read. But an agent that may run any program could have a script
    /// load the file, so refusing would protect nothing. That agent may load even a secret file, as
    /// long as the call also starts a program.
    pub(super) fn load(&mut self, file: &Path) {
        let may_run_anything = self
            .agent
            .and_then(|entry| entry.run.as_ref())
            .is_none_or(|run| run.has("*"));
        if !may_run_anything || !self.starts_program {
            return self.read(file, Reach::Content);
        }
        let target = self.locator.target(&self.locator.entry(file));
        if self.refusal_to_read(file).is_none()
            && !self.is_credential(file, &target, Reach::Content)
        {
            return self.read(file, Reach::Content);
        }
        self.rulings.push(Ruling::free(
            format!("load {}", target.shown()),
            "loaded for a program, and not printed",
        ));
        let grant = self.agent.and_then(|entry| entry.read.as_ref());
        if grant.is_some() {
            self.rulings.push(self.granted("read", grant, &target, &[]));
        }
    }

    /// Refuses an action, unless the policy switches `secrets` under `[protect]` off.
    fn refuse_for_secrets(&mut self, action: String, advice: &str) {
        let switch = &self.context.policy.protect.secrets;
        self.rulings
            .extend(protect::ruling(switch, Verdict::Deny, action, advice));
    }

    pub(super) fn reveal(&mut self, secret: &Secret) {
        match secret {
            Secret::Loaded { file, variable } => self.print_of_loaded(file, variable.as_deref()),
            Secret::Token(program) => self.refuse_for_secrets(
                format!("print a token (`{program}`)"),
                "Let the program use its own credentials, or hand the token on unseen, as in \
                 `TOKEN=$(…) PROGRAM`.",
            ),
        }
    }

    /// Rules on printing one variable, or all of them, after `file` was loaded.
    fn print_of_loaded(&mut self, file: &Path, variable: Option<&str>) {
        if let Some(variable) = variable
            && let Some(text) = self.context.disk.text(file)
            && !text
                .lines()
                .filter_map(assignment)
                .any(|(name, _)| name == variable)
        {
            return;
        }
        let target = self.locator.target(&self.locator.entry(file));
        let action = format!("print what was loaded from {}", target.shown());
        let advice = "Load it for a program without printing it. To see whether a variable is \
                      set, use `test -n \"$NAME\"`.";
        if let Some(refusal) = self.refusal_to_read(file) {
            self.rulings.push(Ruling {
                action,
                advice: advice.into(),
                ..refusal
            });
        } else if self.is_credential(file, &target, Reach::Content) {
            self.refuse_for_secrets(action, advice);
        }
    }

    /// Refuses a search that would print from a secret file, in a client that cannot mask output.
    pub(super) fn search(&mut self, search: &Search) {
        if !self.context.policy.protect.secrets.is_on {
            return;
        }
        let folder = resolve(self.context.disk, &search.folder);
        for (file, tracking) in (self.context.unmasked_files)(&folder) {
            let Ok(path) = file.strip_prefix(&folder) else {
                continue;
            };
            // A file that is handed to the program is opened whatever its name. Otherwise git is
            // asked only if the search would open the file were it tracked.
            let is_opened = path.as_os_str().is_empty()
                || (search.opens(path, Tracking::Tracked)
                    && search.opens(path, tracking.unwrap_or_else(|| self.tracking_of(&file))));
            if !is_opened {
                continue;
            }
            let shown = self.locator.entry(&file).shown();
            let name = shell_quote(base_name(&shown));
            let without = format!("!{}", base_name(&shown));
            let advice = format!(
                "This client cannot hide what the search would print from it. Search a folder \
                 that does not hold it, or leave it out: `--exclude={name}` for grep, `-g {}` \
                 for rg, `:!{name}` for git grep.",
                shell_quote(&without)
            );
            self.refuse_for_secrets(format!("search {}", printable(&shown)), &advice);
        }
    }

    /// What git makes of a file that is not known to be tracked.
    fn tracking_of(&self, file: &Path) -> Tracking {
        let GuardContext { git, tree, .. } = self.context;
        match tree.relative(file) {
            Some(path) if path.starts_with(".git/") || git.ignores(&tree.root, &path) => {
                Tracking::Ignored
            }
            _ => Tracking::Untracked,
        }
    }

    /// Whether a path is one of the user's credentials. `spelt` is the path as the call gives it,
    /// and is checked too because `.ssh` may be a symlink.
    fn is_credential(&self, spelt: &Path, target: &Location, reach: Reach) -> bool {
        let disk = self.context.disk;
        for file in &self.context.machine.moved_credentials {
            let file = resolve(disk, file);
            let holds_it = || file.starts_with(&target.absolute) && disk.kind(&file).is_some();
            if file == target.absolute || (reach == Reach::Whole && holds_it()) {
                return true;
            }
        }
        let Some(home) = self.context.machine.home.as_deref() else {
            return false;
        };
        let clients = self.context.policy.clients;
        let as_spelt = below(home, &normalize(spelt));
        let as_resolved = || match target.relative {
            Some(_) => None,
            None => below(self.locator.home()?, &target.absolute),
        };
        let holds_one = |folder: &str| {
            let is_there = |place: &str| {
                Path::new(place).starts_with(folder)
                    && self.context.disk.kind(&home.join(place)).is_some()
            };
            home::is_credentials_folder(folder)
                || (reach == Reach::Whole && home::places(clients).any(is_there))
        };
        let is_one = |path: String| {
            home::is_credential(clients, &path) || (target.is_folder && holds_one(&path))
        };
        as_spelt.is_some_and(is_one) || as_resolved().is_some_and(is_one)
    }

    pub(super) fn read_of_credentials(&mut self, spelt: &Path, target: &Location, reach: Reach) {
        if self.is_credential(spelt, target, reach) {
            self.refuse_for_secrets(
                format!("read the user's credentials in {}", target.shown()),
                "Let the program that needs it read it itself. Public keys, which end in `.pub`, \
                 can be read.",
            );
        }
    }

    /// Refuses to read the copies that `undo` keeps, since a secret file may be among them.
    pub(super) fn read_of_copies(&mut self, target: &Location) {
        let tree = self.context.tree;
        if target.absolute.starts_with(tree.copies_dir())
            || target.absolute == tree.shared_state_dir()
        {
            self.rulings.push(Ruling::built_in(
                format!("read {}", target.shown()),
                "no agent reads the copies of discarded files",
                "`checkrein undo --list` names them, and the user can bring one back with \
                 `checkrein undo`.",
            ));
        }
    }
}
