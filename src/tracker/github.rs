//! GitHub, through the user's own `gh`.

use crate::sys::error::Error;
use crate::sys::error::Result;
use crate::sys::process;
use crate::tracker::Comment;
use crate::tracker::Issue;
use crate::tracker::items_at;
use crate::tracker::text_at;
use checkrein_core::policy::Policy;
use checkrein_core::text::clipped;
use checkrein_shell::text::listed;
use serde::Deserialize;
use serde_json::Value;
use std::path::Path;
use std::path::PathBuf;
use std::process::Command;

pub struct GitHub {
    root: PathBuf,
    repository: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub state: String,
    pub body: String,
}

/// One thing that someone said on a pull request.
#[derive(Debug)]
pub struct Feedback {
    pub url: String,
    pub author: String,
    pub is_maintainer: bool,
    pub day: String,
    pub path: Option<String>,
    pub text: String,
}

/// The number in `12`, `#12`, `GH-12` or an issue's address.
pub fn issue_number(ticket: &str) -> Option<u64> {
    let lower = ticket.to_lowercase();
    let number = lower
        .rsplit_once("/issues/")
        .map_or(lower.trim_start_matches("gh-").trim_start_matches('#'), |(_, rest)| {
            rest.split(['#', '/', '?']).next().unwrap_or(rest)
        });
    number.parse().ok().filter(|_| !number.starts_with(['+', '0']))
}

impl GitHub {
    pub fn new(root: &Path, policy: &Policy) -> Self {
        Self { root: root.to_owned(), repository: policy.tracker.github.clone() }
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
        command.envs(self.repository.iter().map(|repository| ("GH_REPO", repository)));
        let output = process::output(&mut command, input.as_bytes()).map_err(|cause| {
            Error::new(format!("cannot run gh: {cause}"))
                .help("install GitHub's CLI, and run `gh auth login`")
        })?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let help = if output.status.code() == Some(4) {
            "run `gh auth login`"
        } else {
            "if gh cannot tell the repository, name it with `github` under [tracker]"
        };
        Err(Error::new(format!("gh failed: {}", clipped(&String::from_utf8_lossy(&output.stderr), 400)))
            .help(help))
    }

    /// `--paginate` prints one JSON value for each page.
    fn values<T: serde::de::DeserializeOwned>(&self, arguments: &[&str]) -> Result<Vec<T>> {
        serde_json::Deserializer::from_str(&self.run(arguments, "")?)
            .into_iter()
            .collect::<std::result::Result<_, _>>()
            .map_err(|cause| Error::new(format!("gh's answer cannot be read: {cause}")))
    }

    /// `name` is the number or the address.
    pub fn issue(&self, name: &str, number: u64) -> Result<Issue> {
        let issue: Value = self
            .values(&["issue", "view", name, "--json", "title,body,state,url,labels,comments"])?
            .pop()
            .unwrap_or_default();
        let (hidden, shown): (Vec<_>, Vec<_>) = items_at(&issue, "/comments")
            .iter()
            .partition(|comment| comment.get("isMinimized").is_some_and(|value| value == true));
        let comment = |comment: &Value| Comment {
            author: text_at(comment, "/author/login"),
            day: text_at(comment, "/createdAt").chars().take(10).collect(),
            text: text_at(comment, "/body"),
        };
        let labels: Vec<_> =
            items_at(&issue, "/labels").iter().map(|label| text_at(label, "/name")).collect();
        Ok(Issue {
            key: format!("GH-{number}"),
            title: text_at(&issue, "/title"),
            url: Some(text_at(&issue, "/url")).filter(|url| !url.is_empty()),
            facts: vec![("Status", text_at(&issue, "/state")), ("Labels", labels.join("; "))],
            description: text_at(&issue, "/body"),
            comments: shown.into_iter().map(comment).collect(),
            restricted: hidden.len(),
            ..Issue::default()
        })
    }

    /// The open one, or else the latest. A fork's branch of the same name is not ours.
    pub fn pull_request_of(&self, branch: &str) -> Result<Option<PullRequest>> {
        let all: Vec<Value> = self
            .values(&[
                "pr",
                "list",
                "--head",
                branch,
                "--state",
                "all",
                "--json",
                "number,url,state,body,isCrossRepository",
            ])?
            .pop()
            .unwrap_or_default();
        let own =
            all.into_iter().filter(|found| found.get("isCrossRepository").is_none_or(|value| value == false));
        Ok(own
            .filter_map(|found| serde_json::from_value::<PullRequest>(found).ok())
            .max_by_key(|found| (found.state == "OPEN", found.number)))
    }

    /// Gives its address.
    pub fn open(&self, base: &str, head: &str, title: &str, body: &str, draft: bool) -> Result<String> {
        let arguments: Vec<_> =
            ["pr", "create", "--base", base, "--head", head, "--title", title, "--body-file", "-"]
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

    pub fn set_body(&self, number: u64, body: &str) -> Result<()> {
        self.run(
            &["api", "-X", "PATCH", &format!("repos/{{owner}}/{{repo}}/pulls/{number}"), "--input", "-"],
            &serde_json::json!({"body": body}).to_string(),
        )
        .map(drop)
    }

    /// Inline comments, reviews and the conversation, which GitHub keeps in three places.
    pub fn feedback(&self, number: u64) -> Result<Vec<Feedback>> {
        let mut all = Vec::new();
        for place in [
            format!("pulls/{number}/comments"),
            format!("pulls/{number}/reviews"),
            format!("issues/{number}/comments"),
        ] {
            all.extend(
                self.values::<Vec<Value>>(&[
                    "api",
                    "--paginate",
                    &format!("repos/{{owner}}/{{repo}}/{place}"),
                ])?
                .into_iter()
                .flatten(),
            );
        }
        // A pending review is its author's private draft.
        all.retain(|said| {
            !text_at(said, "/body").trim().is_empty()
                && text_at(said, "/state") != "PENDING"
                && text_at(said, "/user/type") != "Bot"
        });
        let feedback = |said: &Value| Feedback {
            url: text_at(said, "/html_url"),
            author: text_at(said, "/user/login"),
            is_maintainer: listed("OWNER MEMBER COLLABORATOR", &text_at(said, "/author_association")),
            day: (text_at(said, "/created_at") + &text_at(said, "/submitted_at")).chars().take(10).collect(),
            path: Some(text_at(said, "/path")).filter(|path| !path.is_empty()),
            text: text_at(said, "/body"),
        };
        Ok(all.iter().map(feedback).collect())
    }
}
