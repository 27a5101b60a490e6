//! GitHub, through the user's own `gh`.

use std::path::{Path, PathBuf};
use std::process::Command;

use checkrein_core::ids::{RepoPath, TicketId};
use checkrein_core::policy::Policy;
use checkrein_core::text::clipped;
use checkrein_shell::text::listed;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::sys::error::{Error, ErrorKind, Result};
use crate::sys::process;
use crate::tracker::pull_request::{Address, FIELDS, PullRequest, Standing};
use crate::tracker::{Comment, Issue, conversation, day_of};
use checkrein_core::ticket::approvers::Conversation;

pub struct GitHub {
    root: PathBuf,
    repository: Option<String>,
}

/// One thing that someone said on a pull request.
#[derive(Debug, serde::Serialize)]
pub struct Feedback {
    pub url: String,
    pub author: String,
    pub is_maintainer: bool,
    pub day: String,
    pub path: Option<RepoPath>,
    pub line: Option<u64>,
    pub text: String,
}

#[derive(Deserialize)]
struct IssueReply {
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

#[derive(Debug, Default, Deserialize)]
pub(super) struct User {
    #[serde(default)]
    pub(super) login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// A review or a comment of either kind, as the REST API gives it.
#[derive(Deserialize)]
struct Remark {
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

impl User {
    pub(super) fn is_bot(&self) -> bool {
        self.kind.as_deref() == Some("Bot")
    }
}

impl Feedback {
    /// "LGTM" and "Done, thanks" teach nothing.
    pub fn may_teach(&self) -> bool {
        self.text.split_whitespace().count() > 2
    }
}

impl Remark {
    /// `None` for a bot's, an empty one, and a pending review, which is its author's private draft.
    fn into_feedback(self) -> Option<Feedback> {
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

/// The number in `12`, `#12`, `GH-12` or an issue's address.
pub fn issue_number(ticket: &str) -> Option<u64> {
    let lower = ticket.to_lowercase();
    let number = lower.rsplit_once("/issues/").map_or(
        lower.trim_start_matches("gh-").trim_start_matches('#'),
        |(_, rest)| rest.split(['#', '/', '?']).next().unwrap_or(rest),
    );
    if number.starts_with(['+', '0']) {
        return None;
    }
    number.parse().ok()
}

impl GitHub {
    pub fn new(root: &Path, policy: &Policy) -> Self {
        Self {
            root: root.to_owned(),
            repository: policy.tracker.github.clone(),
        }
    }

    fn run(&self, arguments: &[&str], input: &str) -> Result<String> {
        let mut command = Command::new("gh");
        command
            .current_dir(&self.root)
            .args(arguments)
            .env("GH_PROMPT_DISABLED", "1")
            .env("NO_COLOR", "1")
            .env_remove("CLICOLOR_FORCE")
            .env_remove("GH_FORCE_TTY");
        command.envs(
            self.repository
                .iter()
                .map(|repository| ("GH_REPO", repository)),
        );
        let output = process::output(&mut command, input.as_bytes()).map_err(|cause| {
            Error::new(format!("cannot run gh: {cause}"))
                .help("install GitHub's CLI, and run `gh auth login`")
                .of_kind(ErrorKind::NoGitHub)
        })?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let error = Error::new(format!("gh failed: {}", clipped(&said, 400)));
        // gh exits with 4 if nobody is signed in, and has no code of its own for a remote on another kind of host.
        if output.status.code() == Some(4) || said.contains("known GitHub host") {
            return Err(error
                .help("if the repository is on GitHub, run `gh auth login`")
                .of_kind(ErrorKind::NoGitHub));
        }
        if said.contains("rate limit") {
            return Err(error.help("wait until GitHub's limit resets, and run this again"));
        }
        Err(error.help("if gh cannot tell the repository, name it with `github` under [tracker]"))
    }

    /// `--paginate` prints one JSON value for each page.
    fn values<T: serde::de::DeserializeOwned>(&self, arguments: &[&str]) -> Result<Vec<T>> {
        serde_json::Deserializer::from_str(&self.run(arguments, "")?)
            .into_iter()
            .collect::<std::result::Result<_, _>>()
            .map_err(|cause| Error::new(format!("gh's answer cannot be read: {cause}")))
    }

    fn value<T: serde::de::DeserializeOwned>(&self, arguments: &[&str]) -> Result<T> {
        self.values(arguments)?
            .pop()
            .ok_or_else(|| Error::new("gh gave no answer"))
    }

    /// Whose fork the branch is pushed to, if pull requests go to someone else's repository.
    fn fork_owner(&self, branch: &str) -> Option<String> {
        let git = crate::git::Git::at(&self.root);
        let owner_in = |address: &str| {
            address
                .trim_end_matches('/')
                .rsplit(['/', ':'])
                .nth(1)
                .map(str::to_owned)
        };
        let owner_of = |remote: &str| {
            git.config(&format!("remote.{remote}.url"))
                .filter(|address| address.contains(':'))
                .and_then(|address| owner_in(&address))
        };
        let own = owner_of(&git.remote(branch)?)?;
        let target = self
            .repository
            .as_deref()
            .and_then(owner_in)
            .or_else(|| owner_of("upstream"))?;
        (!own.eq_ignore_ascii_case(&target)).then_some(own)
    }

    /// `name` is the number or the address.
    pub fn issue(&self, name: &str, number: u64) -> Result<Issue> {
        let issue: IssueReply = self.value(&[
            "issue",
            "view",
            name,
            "--json",
            "title,body,state,url,labels,comments",
        ])?;
        let (hidden, shown): (Vec<_>, Vec<_>) = issue
            .comments
            .into_iter()
            .partition(|comment| comment.is_minimized);
        let comment = |comment: IssueComment| Comment {
            author: comment.author.unwrap_or_default().login,
            day: day_of(&comment.created_at),
            text: comment.body,
        };
        let labels: Vec<_> = issue.labels.into_iter().map(|label| label.name).collect();
        Ok(Issue {
            key: TicketId::new(format!("GH-{number}")),
            title: issue.title,
            url: Some(issue.url),
            facts: vec![("Status", issue.state), ("Labels", labels.join("; "))],
            description: issue.body,
            comments: shown.into_iter().map(comment).collect(),
            restricted: hidden.len(),
            ..Issue::default()
        })
    }

    /// The open one, or else the latest. Someone else's branch of the same name is not ours.
    pub fn pull_request_of(&self, branch: &str) -> Result<Option<PullRequest>> {
        let all: Vec<PullRequest> = self.value(&[
            "pr", "list", "--head", branch, "--state", "all", "--json", FIELDS,
        ])?;
        let own = all
            .into_iter()
            .filter(|found| match self.fork_owner(branch) {
                Some(owner) => found
                    .head_repository_owner
                    .as_ref()
                    .is_some_and(|own| own.login.eq_ignore_ascii_case(&owner)),
                None => !found.is_cross_repository,
            });
        Ok(own.max_by_key(|found| (found.state == "OPEN", found.number)))
    }

    /// Gives its address.
    pub fn open(
        &self,
        base: &str,
        head: &str,
        title: &str,
        body: &str,
        draft: bool,
    ) -> Result<String> {
        let head = &self
            .fork_owner(head)
            .map_or(head.into(), |owner| format!("{owner}:{head}"));
        let arguments: Vec<_> = [
            "pr",
            "create",
            "--base",
            base,
            "--head",
            head,
            "--title",
            title,
            "--body-file",
            "-",
        ]
        .into_iter()
        .chain(draft.then_some("--draft"))
        .collect();
        let printed = self.run(&arguments, body)?;
        printed
            .lines()
            .rfind(|line| line.starts_with("http"))
            .map(|url| url.trim().to_owned())
            .ok_or_else(|| Error::new("gh printed no address").help("run `checkrein pr` again"))
    }

    /// The address of the pull request with this number.
    pub fn address_of(&self, number: u64) -> Result<String> {
        #[derive(Deserialize)]
        struct Reply {
            url: String,
        }
        let reply: Reply = self.value(&["pr", "view", &number.to_string(), "--json", "url"])?;
        Ok(reply.url)
    }

    /// `recorded` is the address in a ticket's records, which anyone who can push a branch may have written. gh would send
    /// its token to any host, so only the number is taken from it.
    pub fn standing(&self, recorded: &str) -> Result<Standing> {
        let number = address(recorded)?.number.to_string();
        self.value(&[
            "pr",
            "view",
            &number,
            "--json",
            "state,reviewDecision,statusCheckRollup",
        ])
    }

    /// The comments on the pull request in a ticket's records. As for [`Self::standing`], only its number is believed.
    pub fn recorded_feedback(&self, recorded: &str) -> Result<Vec<Feedback>> {
        self.feedback(address(recorded)?.number)
    }

    /// Left to itself, `gh api` goes to its default host, which need not be the repository's.
    fn send(&self, method: &str, url: &str, below: &str, fields: &Value) -> Result<()> {
        let Address {
            host,
            repository,
            number,
        } = address(url)?;
        let path = format!("repos/{repository}/pulls/{number}{below}");
        let arguments = [
            "api",
            "--hostname",
            host,
            "-X",
            method,
            &path,
            "--input",
            "-",
        ];
        self.run(&arguments, &fields.to_string()).map(drop)
    }

    pub fn set_body(&self, url: &str, body: &str) -> Result<()> {
        self.send("PATCH", url, "", &json!({"body": body}))
    }

    pub fn set_title(&self, url: &str, title: &str) -> Result<()> {
        self.send("PATCH", url, "", &json!({"title": title}))
    }

    pub fn mark_ready(&self, url: &str) -> Result<()> {
        address(url)?;
        self.run(&["pr", "ready", "--", url], "").map(drop)
    }

    pub fn conversation(&self, url: &str) -> Result<Conversation> {
        let Address {
            host,
            repository,
            number,
        } = address(url)?;
        let pull = self.value(&[
            "api",
            "--hostname",
            host,
            &format!("repos/{repository}/pulls/{number}"),
        ])?;
        let path = format!("repos/{repository}/issues/{number}/comments?per_page=100");
        let pages: Vec<Vec<_>> = self.values(&["api", "--hostname", host, "--paginate", &path])?;
        Ok(conversation::of(pull, pages.into_iter().flatten()))
    }

    pub fn set_base(&self, url: &str, base: &str) -> Result<()> {
        self.send("PATCH", url, "", &json!({"base": base}))
    }

    /// `name` is a login, or `organisation/team`.
    pub fn ask_to_review(&self, url: &str, name: &str) -> Result<()> {
        let fields = match name.split_once('/') {
            Some((_, team)) => json!({"team_reviewers": [team]}),
            None => json!({"reviewers": [name]}),
        };
        self.send("POST", url, "/requested_reviewers", &fields)
    }

    /// Inline comments, reviews and the conversation, which GitHub keeps in three places.
    pub fn feedback(&self, number: u64) -> Result<Vec<Feedback>> {
        let url = &self.address_of(number)?;
        let Address {
            host,
            repository,
            number,
        } = address(url)?;
        let mut all = Vec::new();
        for place in [
            format!("pulls/{number}/comments"),
            format!("pulls/{number}/reviews"),
            format!("issues/{number}/comments"),
        ] {
            let path = format!("repos/{repository}/{place}");
            let pages: Vec<Vec<Remark>> =
                self.values(&["api", "--hostname", host, "--paginate", &path])?;
            let remarks = pages.into_iter().flatten();
            all.extend(remarks.filter_map(Remark::into_feedback));
        }
        Ok(all)
    }
}

fn address(url: &str) -> Result<Address<'_>> {
    Address::of(url).ok_or_else(|| {
        Error::new(format!(
            "{} is no pull request's address",
            clipped(url, 200)
        ))
    })
}
