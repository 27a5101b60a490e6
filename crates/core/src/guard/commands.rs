//! Rulings on the programs that a command starts.

use std::path::Path;

use checkrein_shell::fs::resolve;
use checkrein_shell::text::{listed, printable};
use checkrein_shell::wildcard::Case;
use checkrein_shell::{GitStep, Invocation, May, PushTarget};

use crate::event::Verdict;
use crate::guard::lists::cited;
use crate::guard::ruling::{Confirmation, RuleSource, Ruling};
use crate::guard::{GuardContext, Judge, LEAVE_TO_USER, project_commands};
use crate::policy::{Boundary, ListEntry, Waive};

impl Judge<'_> {
    pub(super) fn run(&mut self, invocation: &Invocation) {
        if invocation.name() == "checkrein" {
            self.own_command(invocation);
        }
        let asks_for_help = |word: &String| listed("-V --version -h --help", word);
        if invocation.name() == "checkrein-hook"
            && !invocation.arguments.first().is_some_and(asks_for_help)
        {
            self.rulings.push(Ruling::built_in(
                "run `checkrein-hook`".into(),
                "only the client reports events",
                "To see how a call would be judged, use `allowlist explain`.",
            ));
        }
        self.ticket_run(invocation);
        let action = || format!("run `{}`", invocation.title());
        let advice = "Do it another way, or ask the user to run it themselves.";
        let entry_in = |boundary: &Boundary| {
            let mut entries = boundary.run.entries.iter();
            entries
                .find(|entry| invocation.is_bounded_by(&entry.value))
                .map(cited)
        };
        let bounded_action = || {
            let policy = self.context.policy;
            let entry = entry_in(&policy.never).or_else(|| entry_in(&policy.ask));
            let entry = entry.map(|entry| entry.text).unwrap_or_default();
            format!("run `{}`", fuller_name(&invocation.title(), &entry))
        };
        let bounded = self.boundary("run", &bounded_action, advice, entry_in);
        let granted = if invocation.needs_grant && !self.is_reading {
            let grant = self.agent.and_then(|entry| entry.run.as_ref());
            let allows = |entry: &&ListEntry<Vec<String>>| {
                invocation.is_granted_by(&entry.value)
                    || (entry.text == project_commands::NAME
                        && project_commands::cover(self.context, invocation))
            };
            self.grant("run", &action, grant, |run| {
                run.entries.iter().find(allows).map(cited)
            })
        } else {
            Ruling::free(action(), "needs no entry")
        };
        self.keep_stricter(bounded, granted);
    }

    /// Judges a push by the branch that it reaches, however the command names that.
    pub(super) fn git_step(&mut self, folder: &Path, step: &GitStep) {
        let GuardContext {
            policy,
            disk,
            git,
            tree,
            ..
        } = self.context;
        let target = match step {
            GitStep::Switch(name) => {
                self.switched_to = Some(name.clone());
                return;
            }
            GitStep::Push(target) => target,
            _ => return,
        };
        let has_limit = !policy.never.push.is_empty() || !policy.ask.push.is_empty();
        if !has_limit || tree.holder_of(*disk, &resolve(*disk, folder)).is_none() {
            return;
        }
        let branch = match target {
            PushTarget::Current => self.switched_to.clone().or_else(|| git.branch(folder)),
            PushTarget::Named(name) => Some(name.clone()),
            PushTarget::Every => git.base_branch(&tree.root, policy.base.as_deref()),
        };
        let Some(branch) = branch else { return };
        let action = || format!("push straight to {}", printable(&branch));
        let advice = "Push a branch of your own, and open a pull request.";
        let find = |boundary: &Boundary| boundary.push.find(&branch, Case::Exact).map(cited);
        if let Some(mut ruling) = self.boundary("push", &action, advice, find) {
            // The agent has a better way forward than to leave the push to the user.
            if ruling.advice == LEAVE_TO_USER {
                ruling.advice = advice.into();
            }
            self.rulings.push(ruling);
        }
    }

    /// Rules on an effect that cannot be worked out. It is refused if the agent has a `run` list,
    /// unless that list has `"*"`.
    pub(super) fn unknown(&mut self, may: May, what: &str) {
        let action = match may {
            May::Write => what.to_owned(),
            May::Run => format!("use {what}"),
        };
        if may == May::Write {
            self.ticket_unknown(action.clone());
        }
        let grant = self.agent.and_then(|entry| entry.run.as_ref());
        let mut ruling = self.grant("run", &|| action.clone(), grant, |run| {
            run.entries
                .iter()
                .find(|entry| entry.text == "*")
                .map(cited)
        });
        if ruling.verdict == Verdict::Deny {
            ruling.advice = "What that would run or write cannot be worked out. Spell out each \
                             program and file."
                .into();
        }
        self.rulings.push(ruling);
    }

    /// Rules on a command of checkrein's own. Some are only for people, and some need a person's
    /// consent.
    fn own_command(&mut self, invocation: &Invocation) {
        let words = invocation.words();
        let Some((&command, arguments)) = words.split_first() else {
            return;
        };
        let has = |flags: &str| {
            let mut options = words.iter().take_while(|word| **word != "--");
            options.any(|word| listed(flags, word))
        };
        if has("-h --help") {
            return;
        }
        let is_for_people = match command {
            "approve" | "decide" | "commit-msg" | "before-hooks" => true,
            "init" | "sync" | "uninstall" | "accept" | "run" => !has("--dry-run --check"),
            "doctor" => has("--repair"),
            "undo" => !has("--list"),
            _ => false,
        };
        let ruling = match command {
            _ if is_for_people => Some(Ruling::built_in(
                format!("run `{}`", invocation.title()),
                "that command is for people",
                format!("Ask the user to run `checkrein {command}` themselves."),
            )),
            "start" if has("--light") => Some(question(
                Confirmation::LightTicket,
                "start a light ticket, with one short plan, one gate and one review",
                "only a person lightens the pipeline",
                "Ask the user to run it themselves, or start without `--light`.",
            )),
            "share" => Some(question(
                Confirmation::Share,
                "push this ticket's branch, and show its waiting gate in a draft pull request",
                "only a person shares a ticket",
                "Ask the user to run `checkrein share` themselves.",
            )),
            "waive" => waived_rule(arguments).and_then(|name| self.waiver(name)),
            _ => None,
        };
        self.rulings.extend(ruling);
    }

    fn waiver(&self, name: &str) -> Option<Ruling> {
        let rule = self.context.policy.rule(name)?;
        let (verdict, setting) = match rule.waive {
            Waive::Anyone => (Verdict::Allow, "anyone"),
            Waive::Person => (Verdict::Ask, "person"),
            Waive::No => (Verdict::Deny, "no"),
        };
        let or_ask = if rule.waive == Waive::Person {
            ", or ask the user to waive it themselves"
        } else {
            ""
        };
        let remedy = if rule.require.is_empty() {
            "Put the tests back".into()
        } else {
            format!("Update {}", rule.require.texts().join(" or "))
        };
        let advice = format!("{remedy} instead{or_ask}.");
        let text = format!("[rules.{name}] waive = \"{setting}\"");
        let ruling = Ruling::new(
            verdict,
            format!("waive the rule `{name}`"),
            text,
            RuleSource::Policy(rule.span.start),
            advice,
        );
        Some(Ruling {
            confirms: Some(Confirmation::Waive(name.into())),
            ..ruling
        })
    }
}

/// The name by which a refusal calls a command. If the entry is `git push --force`, saying
/// `git push` would suggest that every push is refused, so the longer of the two is used.
fn fuller_name(title: &str, entry: &str) -> String {
    let entry = entry.trim_end_matches(" *");
    if entry.split_whitespace().count() > title.split_whitespace().count() {
        printable(entry).into_owned()
    } else {
        title.into()
    }
}

/// A built-in ruling that asks a person, whose yes then counts as `confirmation`.
fn question(confirmation: Confirmation, action: &str, rule: &str, advice: &str) -> Ruling {
    Ruling {
        verdict: Verdict::Ask,
        confirms: Some(confirmation),
        ..Ruling::built_in(action.into(), rule, advice)
    }
}

/// The rule that the arguments of `checkrein waive` name.
fn waived_rule<'a>(arguments: &[&'a str]) -> Option<&'a str> {
    let mut rest = arguments.iter().copied();
    loop {
        match rest.next()? {
            "--reason" | "--format" => drop(rest.next()),
            flag if flag.starts_with('-') => {}
            rule => return Some(rule),
        }
    }
}
