//! A pull request's conversation, as GitHub's REST API gives it.

use checkrein_core::ticket::approvers::{Comment, Conversation};
use serde::Deserialize;

use crate::tracker::github::User;

#[derive(Deserialize)]
pub(super) struct PullReply {
    user: Option<User>,
    head: Head,
}

#[derive(Deserialize)]
struct Head {
    #[serde(rename = "ref")]
    branch: String,
}

#[derive(Deserialize)]
pub(super) struct CommentReply {
    id: u64,
    body: Option<String>,
    user: Option<User>,
    created_at: String,
    updated_at: String,
    performed_via_github_app: Option<serde::de::IgnoredAny>,
}

/// GitHub gives a deleted account as null, or as the user `ghost`.
fn login(user: Option<User>) -> Option<String> {
    user.map(|user| user.login).filter(|login| login != "ghost")
}

pub(super) fn of(pull: PullReply, comments: impl Iterator<Item = CommentReply>) -> Conversation {
    let comment = |reply: CommentReply| Comment {
        id: reply.id,
        is_by_program: reply.user.as_ref().is_some_and(User::is_bot)
            || reply.performed_via_github_app.is_some(),
        login: login(reply.user),
        is_edited: reply.updated_at != reply.created_at,
        at: reply.created_at,
        text: reply.body.unwrap_or_default(),
    };
    Conversation {
        author: login(pull.user),
        branch: pull.head.branch,
        comments: comments.map(comment).collect(),
    }
}
