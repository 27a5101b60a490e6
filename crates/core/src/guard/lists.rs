//! Turns the policy's lists into rulings, in the same way for tools, files and programs.
//!
//! The caller gives a function that searches a list, since each kind of list matches differently.

use crate::event::{Caller, Verdict};
use crate::guard::ruling::{RuleSource, Ruling};
use crate::guard::{HAND_BACK, Judge, LEAVE_TO_USER, project_commands};
use crate::policy::{Boundary, List, ListEntry};
use crate::text::some_of;

/// The entry of a list that a ruling cites.
pub(super) struct Cited {
    pub text: String,
    /// Where it starts in the policy.
    offset: usize,
}

pub(super) fn cited<T>(entry: &ListEntry<T>) -> Cited {
    Cited {
        text: entry.text.clone(),
        offset: entry.span.start,
    }
}

impl Judge<'_> {
    /// Records the stricter of the two rulings. On a tie it keeps the boundary's, whose message
    /// says more.
    pub(super) fn keep_stricter(&mut self, bounded: Option<Ruling>, granted: Ruling) {
        self.rulings.push(match bounded {
            Some(bounded) if bounded.verdict >= granted.verdict => bounded,
            _ => granted,
        });
    }

    /// The ruling of the first boundary in which `find` finds an entry: `[never]`, and then
    /// `[ask]`.
    pub(super) fn boundary(
        &self,
        key: &str,
        action: &dyn Fn() -> String,
        advice: &str,
        find: impl Fn(&Boundary) -> Option<Cited>,
    ) -> Option<Ruling> {
        let policy = self.context.policy;
        for (verdict, table, boundary, advice) in [
            (Verdict::Deny, "never", &policy.never, advice),
            (Verdict::Ask, "ask", &policy.ask, LEAVE_TO_USER),
        ] {
            let Some(Cited { text, offset }) = find(boundary) else {
                continue;
            };
            let rule = format!("[{table}] {key} \"{text}\"");
            let mut ruling =
                Ruling::new(verdict, action(), rule, RuleSource::Policy(offset), advice);
            if let Some(message) = boundary.messages.get(&offset) {
                ruling.advice = message.clone();
                ruling.remark = message.clone();
            }
            return Some(ruling);
        }
        None
    }

    /// The ruling of one of the agent's lists. It allows the action if `find` finds an entry, or if
    /// there is no such list.
    pub(super) fn grant<T>(
        &self,
        key: &str,
        action: &dyn Fn() -> String,
        list: Option<&List<T>>,
        find: impl Fn(&List<T>) -> Option<Cited>,
    ) -> Ruling {
        let (Some(list), Some(agent)) = (list, self.agent) else {
            return Ruling::free(action(), "not limited");
        };
        let name = if agent.name == "*" {
            "\"*\""
        } else {
            &agent.spelling
        };
        let table = format!("[agents.{name}] {key}");
        if let Some(Cited { text, offset }) = find(list) {
            let rule = format!("{table} \"{text}\"");
            return Ruling::new(
                Verdict::Allow,
                action(),
                rule,
                RuleSource::Policy(offset),
                "",
            );
        }
        let allowed = if list.at == agent.span.start {
            "nothing, as that key is left out".into()
        } else if list.is_empty() {
            "nothing".into()
        } else {
            format!("only {}", some_of(&list.texts(), 30))
        };
        Ruling::new(
            Verdict::Deny,
            action(),
            format!("{table} allows {allowed}"),
            RuleSource::Policy(list.at),
            self.advice_for_unlisted(list),
        )
    }

    /// Tells an agent what to do when its list lacks something, and what the list's sets stand for.
    fn advice_for_unlisted<T>(&self, list: &List<T>) -> String {
        let mut advice = String::from(match self.caller {
            Caller::Main => "Keep to that, or ask the user to do the rest.",
            _ => HAND_BACK,
        });
        if list.has("@inspect") {
            advice += " `@inspect` is ls, cat, rg, find, git diff, git log and the like.";
        }
        if list.has(project_commands::NAME) {
            let usual = "the project's usual checkers, what `checkrein test-command FILE` prints";
            let mut lines = vec![usual.to_owned()];
            for command in project_commands::declared(self.context) {
                lines.push(format!("`{}`", command.line));
            }
            lines.dedup();
            advice += &format!(" `@commands` is {}.", some_of(&lines, 7));
        }
        advice
    }
}
