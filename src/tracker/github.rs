//! Talks to GitHub through the user's own `gh`, so that checkrein never holds their token.

use std::path::{Path, PathBuf};
use std::process::Command;

use checkrein_core::ids::{RepoPath, TicketId};
use checkrein_core::policy::Policy;
use checkrein_core::text::clipped;
use checkrein_core::ticket::approvers::Conversation;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::git::Git;
use crate::sys::error::{Error, ErrorKind, Result};
use crate::sys::process;
use crate::tracker::Issue;
use crate::tracker::github_replies::{IssueReply, PullReply, Remark};
use crate::tracker::pull_request::{Address, FIELDS, PullRequest, Standing};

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

/// What a new pull request is opened with.
pub struct NewPullRequest<'a> {
    pub base: &'a str,
    pub branch: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub is_draft: bool,
}

impl Feedback {
    /// "LGTM" and "Done, thanks" teach nothing.
    pub fn may_teach(&self) -> bool {
        self.text.split_whitespace().count() > 2
    }
}

/// The number in `12`, `#12`, `GH-12` or an issue's address.
pub fn issue_number(ticket: &str) -> Option<u64> {
    let lower = ticket.to_lowercase();
    let number = match lower.rsplit_once("/issues/") {
        Some((_, rest)) => rest.split(['#', '/', '?']).next()?,
        None => lower.trim_start_matches("gh-").trim_start_matches('#'),
    };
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
        if let Some(repository) = &self.repository {
            command.env("GH_REPO", repository);
        }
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
        // gh exits with 4 if nobody is signed in, and has no code of its own for a remote on
        // another kind of host.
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

    /// Reads each JSON value that gh prints. With `--paginate` there is one for each page.
    fn values<T: DeserializeOwned>(&self, arguments: &[&str]) -> Result<Vec<T>> {
        serde_json::Deserializer::from_str(&self.run(arguments, "")?)
            .into_iter()
            .collect::<std::result::Result<_, _>>()
            .map_err(|cause| Error::new(format!("gh's answer cannot be read: {cause}")))
    }

    fn value<T: DeserializeOwned>(&self, arguments: &[&str]) -> Result<T> {
        self.values(arguments)?
            .pop()
            .ok_or_else(|| Error::new("gh gave no answer"))
    }

    /// The items on all the pages of a list in the REST API.
    fn all_pages<T: DeserializeOwned>(&self, host: &str, path: &str) -> Result<Vec<T>> {
        let pages: Vec<Vec<T>> = self.values(&["api", "--hostname", host, "--paginate", path])?;
        Ok(pages.into_iter().flatten().collect())
    }

    /// Whose fork the branch is pushed to, if pull requests go to someone else's repository.
    fn fork_owner(&self, branch: &str) -> Option<String> {
        let git = Git::at(&self.root);
        let owner_of = |remote: &str| {
            let address = git.config(&format!("remote.{remote}.url"))?;
            // An address with no colon is a folder on this machine.
            if address.contains(':') {
                owner_in(&address)
            } else {
                None
            }
        };
        let own = owner_of(&git.remote(branch)?)?;
        let named = self.repository.as_deref().and_then(owner_in);
        let target = named.or_else(|| owner_of("upstream"))?;
        (!own.eq_ignore_ascii_case(&target)).then_some(own)
    }

    /// Fetches an issue. `name` is its number or its address.
    pub fn issue(&self, name: &str, number: u64) -> Result<Issue> {
        let reply: IssueReply =
            self.value(&["issue", "view", name, "--json", IssueReply::FIELDS])?;
        Ok(reply.into_issue(TicketId::new(format!("GH-{number}"))))
    }

    /// The branch's open pull request, or else its latest. One from someone else's branch of the
    /// same name does not count.
    pub fn pull_request_of(&self, branch: &str) -> Result<Option<PullRequest>> {
        let all: Vec<PullRequest> = self.value(&[
            "pr", "list", "--head", branch, "--state", "all", "--json", FIELDS,
        ])?;
        Ok(all
            .into_iter()
            .filter(|found| found.comes_from(self.fork_owner(branch).as_deref()))
            .max_by_key(|found| (found.is_open(), found.number)))
    }

    /// Opens a pull request, and returns its address.
    pub fn open(&self, new: &NewPullRequest) -> Result<String> {
        let head = match self.fork_owner(new.branch) {
            Some(owner) => format!("{owner}:{}", new.branch),
            None => new.branch.to_owned(),
        };
        let mut arguments = vec!["pr", "create", "--base", new.base, "--head", &head];
        arguments.extend(["--title", new.title, "--body-file", "-"]);
        if new.is_draft {
            arguments.push("--draft");
        }
        self.run(&arguments, new.body)?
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

    /// How a ticket's pull request stands. `recorded` is the address in its records, which anyone
    /// who can push a branch may have written. gh would send its token to any host, so only the
    /// number is taken from it.
    pub fn standing(&self, recorded: &str) -> Result<Standing> {
        let number = address(recorded)?.number.to_string();
        self.value(&["pr", "view", &number, "--json", Standing::FIELDS])
    }

    /// The comments on the pull request in a ticket's records. As for [`Self::standing`], only its
    /// number is believed.
    pub fn recorded_feedback(&self, recorded: &str) -> Result<Vec<Feedback>> {
        self.feedback(address(recorded)?.number)
    }

    /// Changes a pull request through the REST API. The host is always named, since `gh api` would
    /// otherwise go to its default host, which need not be the repository's.
    fn send(&self, method: &str, url: &str, below: &str, fields: &Value) -> Result<()> {
        let pull = address(url)?;
        let path = pull.api_path("pulls", below);
        let request = [
            "api",
            "--hostname",
            pull.host,
            "-X",
            method,
            &path,
            "--input",
            "-",
        ];
        self.run(&request, &fields.to_string()).map(drop)
    }

    pub fn set_base(&self, url: &str, base: &str) -> Result<()> {
        self.send("PATCH", url, "", &json!({"base": base}))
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

    /// `name` is a login, or `organisation/team`.
    pub fn ask_to_review(&self, url: &str, name: &str) -> Result<()> {
        let fields = match name.split_once('/') {
            Some((_, team)) => json!({"team_reviewers": [team]}),
            None => json!({"reviewers": [name]}),
        };
        self.send("POST", url, "/requested_reviewers", &fields)
    }

    /// The comments on a pull request as a whole, which is where approvers post.
    pub fn conversation(&self, url: &str) -> Result<Conversation> {
        let pull = address(url)?;
        let path = pull.api_path("pulls", "");
        let reply: PullReply = self.value(&["api", "--hostname", pull.host, &path])?;
        let comments = pull.api_path("issues", "/comments?per_page=100");
        Ok(reply.into_conversation(self.all_pages(pull.host, &comments)?))
    }

    /// Inline comments, reviews and the conversation, which GitHub keeps in three places.
    pub fn feedback(&self, number: u64) -> Result<Vec<Feedback>> {
        let url = self.address_of(number)?;
        let pull = address(&url)?;
        let mut all = Vec::new();
        for path in [
            pull.api_path("pulls", "/comments"),
            pull.api_path("pulls", "/reviews"),
            pull.api_path("issues", "/comments"),
        ] {
            let remarks = self.all_pages(pull.host, &path)?;
            all.extend(remarks.into_iter().filter_map(Remark::into_feedback));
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

/// The owner in `OWNER/NAME`, or in a remote's address.
fn owner_in(repository: &str) -> Option<String> {
    let mut parts = repository.trim_end_matches('/').rsplit(['/', ':']);
    parts.nth(1).map(str::to_owned)
}
