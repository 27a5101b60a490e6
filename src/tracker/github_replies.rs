//! The parts of GitHub's replies about issues and comments that checkrein reads.

use checkrein_core::ids::{RepoPath, TicketId};
use checkrein_core::ticket::approvers::{self, Conversation};
use checkrein_shell::text::listed;
use serde::Deserialize;

use crate::tracker::github::Feedback;
use crate::tracker::{Comment, Issue, day_of};

#[derive(Debug, Default, Deserialize)]
pub struct User {
    #[serde(default)]
    pub login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl User {
    fn is_bot(&self) -> bool {
        self.kind.as_deref() == Some("Bot")
    }
}

/// GitHub gives a deleted account as null, or as the user `ghost`.
fn login(user: Option<User>) -> Option<String> {
    user.map(|user| user.login).filter(|login| login != "ghost")
}

#[derive(Deserialize)]
pub struct IssueReply {
    title: String,
    body: String,
    state: String,
    url: String,
    labels: Vec<Label>,
    comments: Vec<IssueComment>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct IssueComment {
    /// A deleted account has none.
    author: Option<User>,
    body: String,
    created_at: String,
    #[serde(default)]
    is_minimized: bool,
}

impl IssueReply {
    pub const FIELDS: &str = "title,body,state,url,labels,comments";

    pub fn into_issue(self, key: TicketId) -> Issue {
        let (hidden, shown): (Vec<_>, Vec<_>) = self
            .comments
            .into_iter()
            .partition(|comment| comment.is_minimized);
        let comment = |comment: IssueComment| Comment {
            author: comment.author.unwrap_or_default().login,
            day: day_of(&comment.created_at),
            text: comment.body,
        };
        let labels: Vec<_> = self.labels.into_iter().map(|label| label.name).collect();
        Issue {
            key,
            title: self.title,
            url: Some(self.url),
            facts: vec![("Status", self.state), ("Labels", labels.join("; "))],
            description: self.body,
            comments: shown.into_iter().map(comment).collect(),
            restricted: hidden.len(),
            ..Issue::default()
        }
    }
}

/// A review or a comment of either kind, as the REST API gives it.
#[derive(Deserialize)]
pub struct Remark {
    html_url: String,
    user: Option<User>,
    author_association: String,
    body: Option<String>,
    /// Only a review has this, and it has `submitted_at` in place of `created_at`.
    state: Option<String>,
    #[serde(alias = "submitted_at")]
    created_at: Option<String>,
    path: Option<RepoPath>,
    line: Option<u64>,
}

impl Remark {
    /// Returns `None` for a bot's remark, an empty one, and a pending review, which is its author's
    /// private draft.
    pub fn into_feedback(self) -> Option<Feedback> {
        let user = self.user.unwrap_or_default();
        if self.state.as_deref() == Some("PENDING") || user.is_bot() {
            return None;
        }
        Some(Feedback {
            text: self.body.filter(|body| !body.trim().is_empty())?,
            url: self.html_url,
            author: user.login,
            is_maintainer: listed("OWNER MEMBER COLLABORATOR", &self.author_association),
            day: day_of(&self.created_at.unwrap_or_default()),
            path: self.path,
            line: self.line,
        })
    }
}

#[derive(Deserialize)]
pub struct PullReply {
    user: Option<User>,
    head: Head,
}

#[derive(Deserialize)]
struct Head {
    #[serde(rename = "ref")]
    branch: String,
}

#[derive(Deserialize)]
pub struct CommentReply {
    id: u64,
    body: Option<String>,
    user: Option<User>,
    created_at: String,
    updated_at: String,
    performed_via_github_app: Option<serde::de::IgnoredAny>,
}

impl PullReply {
    pub fn into_conversation(self, comments: Vec<CommentReply>) -> Conversation {
        let comment = |reply: CommentReply| approvers::Comment {
            id: reply.id,
            is_by_program: reply.user.as_ref().is_some_and(User::is_bot)
                || reply.performed_via_github_app.is_some(),
            login: login(reply.user),
            is_edited: reply.updated_at != reply.created_at,
            at: reply.created_at,
            text: reply.body.unwrap_or_default(),
        };
        Conversation {
            author: login(self.user),
            branch: self.head.branch,
            comments: comments.into_iter().map(comment).collect(),
        }
    }
}
