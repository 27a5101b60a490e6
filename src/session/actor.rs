//! Decides whether a person or an agent runs this checkrein command.
//!
//! A client's environment variables are not enough, since they are also set when a person types
//! `!git commit` in the client. So it is an agent only if the hook has noted an open call in that
//! conversation.

use std::time::Duration;

use checkrein_core::guard::ruling::Confirmation;
use checkrein_core::ids::AgentName;
use checkrein_core::work_tree::WorkTree;

use crate::client::enclosing_conversations;
use crate::session::calls::OpenCall;
use crate::session::conversation::Conversation;
use crate::sys::error::Result;
use crate::sys::time;

#[derive(Debug)]
pub enum Actor {
    /// A command that a person types inside a client counts as a person's too.
    Person,
    /// An agent runs it, as part of one of these open calls. They are oldest first, and there is at
    /// least one.
    Agent(Vec<OpenCall>),
}

impl Actor {
    pub fn is_agent(&self) -> bool {
        matches!(self, Self::Agent(_))
    }

    pub fn calls(&self) -> &[OpenCall] {
        match self {
            Self::Person => &[],
            Self::Agent(calls) => calls,
        }
    }

    /// The agent's name. `None` for a person.
    pub fn agent(&self) -> Option<AgentName> {
        self.calls().last().map(|call| AgentName::new(&call.caller))
    }

    /// Whether a person does this themselves, or was asked before the agent's command ran.
    pub fn has_consent_to(&self, confirmation: &Confirmation) -> bool {
        !self.is_agent()
            || self
                .calls()
                .iter()
                .any(|call| call.confirmed.contains(confirmation))
    }
}

/// Finds out who is acting. Unreadable state is an error, so that an agent is never taken for a
/// person.
pub fn actor(tree: &WorkTree) -> Result<Actor> {
    let conversations = enclosing_conversations();
    if conversations.is_empty() {
        return Ok(Actor::Person);
    }
    let encloses = |call: &OpenCall| {
        conversations.iter().any(|(client, id)| {
            call.client == *client
                && (id.is_empty() || call.conversation == *id || call.caller_id == *id)
        })
    };
    let mut calls = OpenCall::all(tree)?;
    calls.retain(|call| call.is_running() && encloses(call));
    Ok(if calls.is_empty() {
        Actor::Person
    } else {
        Actor::Agent(calls)
    })
}

/// A warning, if this command runs inside a client whose hooks have never met this project.
pub fn unguarded_notice(tree: &WorkTree) -> Option<String> {
    /// Some clients put no conversation id in the environment. Their hooks run at each prompt, so a
    /// hook call within this time shows that they are guarded.
    const RECENT: Duration = Duration::from_hours(1);
    let conversations = enclosing_conversations();
    let is_known = |(client, id): &(&str, String)| match id.as_str() {
        "" => crate::session::last_call(tree, client).is_some_and(|at| time::age(at) < RECENT),
        id => Conversation::new(tree, id).has_begun(),
    };
    let (client, _) = conversations.first()?;
    if conversations.iter().any(is_known) || actor(tree).is_ok_and(|actor| actor.is_agent()) {
        return None;
    }
    let title = crate::client::named(client)?.facts().title;
    Some(format!(
        "warning: this runs inside {title}, and no hook of checkrein's is behind it, so the \
         agent is not guarded.\n  help: start it at the repository's root, and run `checkrein \
         doctor`\n"
    ))
}
