//! A verdict on each effect of a call, and what the caller is told of them.

use std::path::PathBuf;

use checkrein_shell::Effect;
use checkrein_shell::danger::Discard;
use checkrein_shell::text::printable;
use serde::{Deserialize, Serialize};

use crate::event::{Caller, Verdict};
use crate::ids::RepoPath;
use crate::policy;
use crate::policy::Policy;
use crate::policy::raw::Mode;
use crate::text::some_of;

/// Where the rule behind a ruling comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RuleSource {
    /// It holds whatever the policy says, in observe mode too.
    BuiltIn,
    /// The policy holds it, at this offset.
    Policy(usize),
    /// The policy could switch it off, and does not mention it.
    Default,
}

impl RuleSource {
    pub fn offset(self) -> Option<usize> {
        match self {
            Self::Policy(offset) => Some(offset),
            Self::BuiltIn | Self::Default => None,
        }
    }
}

/// The verdict on one effect, and what decided it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ruling {
    pub verdict: Verdict,
    /// What the call does, such as "write src/a.ts". It holds no argument of a command, since it
    /// is logged.
    pub action: String,
    pub rule: String,
    pub source: RuleSource,
    /// What to do instead. Following it must not be refused in turn.
    pub advice: String,
    /// What a person who is asked should also know.
    pub remark: String,
    /// The action names a path of this machine, which must stay off a ticket's record.
    pub is_outside_project: bool,
    /// What a person agrees to by letting the call run, where a command of ours needs to know.
    pub confirms: Option<Confirmation>,
}

/// Whether the client can put a question to a person.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Asking {
    Possible,
    Impossible,
}

/// Something that a person agreed to. A waiver is stored as its rule's name, and the others as
/// words that no rule can have as a name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Confirmation {
    #[serde(rename = "--light")]
    LightTicket,
    #[serde(rename = "--share")]
    Share,
    #[serde(untagged)]
    Waive(String),
}

#[derive(Debug, Default)]
pub struct Judgement {
    pub rulings: Vec<Ruling>,
    pub effects: Vec<Effect>,
    /// The files written that no task names, each with the root of its work tree.
    pub outside_tasks: Vec<(PathBuf, RepoPath)>,
    /// What the call throws away. It takes git to tell whether that is anyone's work, so the caller
    /// finds that out.
    pub discards: Vec<Discard>,
}

impl Ruling {
    pub fn new(
        verdict: Verdict,
        action: String,
        rule: String,
        source: RuleSource,
        advice: impl Into<String>,
    ) -> Self {
        Self {
            verdict,
            action,
            rule,
            source,
            advice: advice.into(),
            remark: String::new(),
            is_outside_project: false,
            confirms: None,
        }
    }

    /// Allows an action that no list limits. `rule` says why none does.
    pub fn free(action: String, rule: &str) -> Self {
        Self::new(Verdict::Allow, action, rule.into(), RuleSource::BuiltIn, "")
    }

    /// Refuses an action whatever the policy says.
    pub fn built_in(action: String, rule: &str, advice: impl Into<String>) -> Self {
        Self::new(
            Verdict::Deny,
            action,
            format!("built in: {rule}"),
            RuleSource::BuiltIn,
            advice,
        )
    }

    /// In observe mode only what is built in is enforced.
    pub fn is_enforced(&self, policy: &Policy) -> bool {
        policy.mode == Mode::Enforce || self.source == RuleSource::BuiltIn
    }

    /// The rule, with the line of the policy that holds it.
    pub fn citation(&self, policy: &Policy) -> String {
        match self.source {
            RuleSource::BuiltIn => self.rule.clone(),
            RuleSource::Policy(offset) => format!("{} ({})", self.rule, policy.place(offset)),
            RuleSource::Default => {
                format!(
                    "{} (on unless {} sets it to false)",
                    self.rule,
                    policy::PATH
                )
            }
        }
    }

    /// Explains this ruling's verdict on `actions`, which all fall under its rule.
    fn paragraph(&self, actions: &str, policy: &Policy, caller: &Caller, asking: Asking) -> String {
        let Self { advice, remark, .. } = self;
        let rule = self.citation(policy);
        match (self.verdict, asking) {
            (Verdict::Ask, Asking::Impossible) => format!(
                "checkrein: a person must confirm this, and this client cannot ask them: \
                 {actions}.\nRule: {rule}.\n{advice}"
            ),
            (Verdict::Ask, Asking::Possible) => {
                let text = format!(
                    "checkrein: a person must confirm this: {actions}.\nRule: {rule}.\n{remark}"
                );
                text.trim_end().into()
            }
            _ => {
                let who = match caller {
                    Caller::Main => "agents".into(),
                    _ => printable(caller.name()),
                };
                format!("checkrein: {who} may not {actions}.\nRule: {rule}.\n{advice}")
            }
        }
    }
}

impl Judgement {
    /// What a person agrees to by letting the call run. Only rulings that ask them count.
    pub fn confirmations(&self) -> Vec<Confirmation> {
        let questions = self
            .rulings
            .iter()
            .filter(|ruling| ruling.verdict == Verdict::Ask);
        questions
            .filter_map(|ruling| ruling.confirms.clone())
            .collect()
    }

    pub fn verdict(&self, policy: &Policy) -> Verdict {
        self.rulings
            .iter()
            .filter(|ruling| ruling.is_enforced(policy))
            .map(|ruling| ruling.verdict)
            .max()
            .unwrap_or_default()
    }

    /// What the model, or the person asked, is told: a paragraph for each rule that decides.
    pub fn reason(&self, policy: &Policy, caller: &Caller, asking: Asking) -> String {
        const MAX_RULES: usize = 3;
        let verdict = self.verdict(policy);
        let mut deciding: Vec<_> = self.rulings.iter().collect();
        deciding.retain(|ruling| ruling.verdict == verdict && ruling.is_enforced(policy));
        let mut paragraphs = Vec::new();
        while let Some(&first) = deciding.first()
            && paragraphs.len() < MAX_RULES
        {
            let same_rule = deciding.extract_if(.., |ruling| ruling.rule == first.rule);
            let mut actions: Vec<_> = same_rule.map(|ruling| &ruling.action).collect();
            actions.dedup();
            paragraphs.push(first.paragraph(&some_of(&actions, 3), policy, caller, asking));
        }
        paragraphs.join("\n\n")
    }
}
