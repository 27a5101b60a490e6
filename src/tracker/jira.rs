//! Fetches a ticket from Jira Cloud or Data Center, through the REST API.

use std::time::Duration;

use base64::Engine;
use checkrein_core::ids::TicketId;
use checkrein_core::policy::{Edition, Tracker};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Response, Uri};
use ureq::{Agent, Body};

use crate::sys::error::{Error, Result};
use crate::sys::files::MAX_FILE_BYTES;
use crate::sys::{https, time};
use crate::tracker::jira_replies::{CommentPage, IssueReply, JiraComment};
use crate::tracker::{Comment, Issue, adf, day_of};

const TRIES: u32 = 4;
const LONGEST_WAIT_SECONDS: u64 = 60;
const MAX_COMMENTS: usize = 2_000;
const FIELDS: &str = "summary,description,issuetype,status,priority,labels,components,parent,\
                      subtasks,issuelinks,attachment";

struct Jira {
    agent: Agent,
    api: String,
    authorization: String,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

fn authorization(edition: Edition) -> Result<String> {
    let unset = |name: &str| {
        Error::new(format!("{name} is not set")).help(
            "set it in the environment, or start without Jira: `checkrein start TICKET --title \
             \"…\"`",
        )
    };
    let token = variable("JIRA_API_TOKEN").ok_or_else(|| unset("JIRA_API_TOKEN"))?;
    if edition == Edition::DataCenter {
        return Ok(format!("Bearer {token}"));
    }
    let email = variable("JIRA_EMAIL").ok_or_else(|| unset("JIRA_EMAIL"))?;
    Ok(format!(
        "Basic {}",
        base64::engine::general_purpose::STANDARD.encode(format!("{email}:{token}"))
    ))
}

fn unreachable(cause: ureq::Error) -> Error {
    Error::new(format!("cannot reach Jira: {cause}"))
        .help("check [tracker] in the policy, or start without Jira, with `--title`")
}

fn refusal(status: u16) -> Error {
    match status {
        401 => Error::new("Jira does not accept the token; it may have expired")
            .help("renew JIRA_API_TOKEN; a scoped token also needs `api` under [tracker]"),
        403 | 404 => Error::new("Jira has no such ticket, or this account may not see it")
            .help("check the key, and the account's permission to browse the project"),
        300..=399 => {
            Error::new("Jira answered with a redirect, which would take the token elsewhere")
                .help("put the final address under [tracker]")
        }
        _ => Error::new(format!("Jira answered with status {status}"))
            .help("try again, or start without Jira, with `--title`"),
    }
}

fn header<'a>(reply: &'a Response<Body>, name: &str) -> Option<&'a str> {
    reply.headers().get(name)?.to_str().ok()
}

/// Jira serves an expired token as an anonymous visitor, and may even answer 200. Only a header
/// tells.
fn status_of(reply: &Response<Body>) -> u16 {
    match header(reply, "X-Seraph-LoginReason") {
        Some(reason) if reason.contains("FAILED") || reason.contains("DENIED") => 401,
        _ => reply.status().as_u16(),
    }
}

fn read_json<T: DeserializeOwned>(reply: Response<Body>) -> Result<T> {
    let body = reply.into_body().into_with_config().limit(MAX_FILE_BYTES);
    serde_json::from_slice(&body.read_to_vec().map_err(unreachable)?).map_err(|cause| {
        Error::new(format!(
            "Jira's reply is not JSON of the expected shape: {cause}"
        ))
        .help("check the address under [tracker]; a login page may be in the way")
    })
}

impl Jira {
    fn new(base: &str, edition: Edition) -> Result<Self> {
        let address: Uri = base.parse().unwrap_or_default();
        let is_loopback = matches!(address.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let is_private = match address.scheme_str() {
            Some("https") => true,
            Some("http") => is_loopback,
            _ => false,
        };
        if !is_private || base.contains(['@', '?', '#']) {
            return Err(Error::new(
                "[tracker] must give Jira as a plain https address, since the token goes there",
            )
            .help("write it like `jira = \"https://your-site.atlassian.net\"`"));
        }
        let agent = https::client(is_loopback, Some(Duration::from_secs(30)));
        let version = if edition == Edition::Cloud { 3 } else { 2 };
        Ok(Self {
            agent,
            api: format!("{}/rest/api/{version}", base.trim_end_matches('/')),
            authorization: authorization(edition)?,
        })
    }

    /// Asks again, after a wait, while Jira limits requests.
    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let mut tries = 0;
        loop {
            tries += 1;
            let reply = self
                .agent
                .get(format!("{}/{path}", self.api))
                .header("Authorization", &self.authorization)
                .header("Accept", "application/json")
                .call()
                .map_err(unreachable)?;
            match status_of(&reply) {
                200 => return read_json(reply),
                429 | 503 => {}
                status => return Err(refusal(status)),
            }
            let asked = header(&reply, "Retry-After").and_then(|text| text.trim().parse().ok());
            let wait = asked.unwrap_or(1 << (tries - 1));
            if wait > LONGEST_WAIT_SECONDS || tries == TRIES {
                let message = format!("Jira is limiting requests, and asks for a wait of {wait} s");
                return Err(Error::new(message).help("try again later"));
            }
            let jitter = Duration::from_millis(time::now().millis() % 250);
            std::thread::sleep(Duration::from_secs(wait) + jitter);
        }
    }

    fn comments(&self, key: &TicketId) -> Result<Vec<JiraComment>> {
        let mut all = Vec::new();
        while all.len() < MAX_COMMENTS {
            let page: CommentPage = self.get(&format!(
                "issue/{key}/comment?startAt={}&maxResults=100&orderBy=created&expand=properties",
                all.len()
            ))?;
            let is_last = page.comments.is_empty();
            all.extend(page.comments);
            if is_last || page.total.is_some_and(|total| all.len() >= total) {
                return Ok(all);
            }
        }
        Err(
            Error::new(format!("{key} has more than {MAX_COMMENTS} comments"))
                .help("start it from a file, with `--file`"),
        )
    }
}

/// Cloud sends a document. Data Center sends wiki markup, which models read as it is.
fn prose(value: Option<&Value>) -> String {
    match value {
        Some(Value::String(markup)) => markup.clone(),
        Some(document) => adf::markdown(document),
        None => String::new(),
    }
}

pub fn issue(tracker: &Tracker, site: &str, key: &TicketId) -> Result<Issue> {
    let jira = Jira::new(tracker.api.as_deref().unwrap_or(site), tracker.edition)?;
    let acceptance = tracker
        .acceptance
        .as_deref()
        .filter(|field| field.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    let wanted = match acceptance {
        Some(field) => format!("{FIELDS},{field}"),
        None => FIELDS.into(),
    };
    let IssueReply { key, fields } = jira.get(&format!("issue/{key}?fields={wanted}"))?;
    // A ticket that has moved answers under its new key.
    let key = TicketId::parse(&key).ok_or_else(|| {
        Error::new("Jira's reply names no ticket").help("check the address under [tracker]")
    })?;
    let (restricted, open): (Vec<_>, Vec<_>) = jira
        .comments(&key)?
        .into_iter()
        .partition(JiraComment::is_restricted);
    let comment = |comment: JiraComment| Comment {
        author: comment
            .author
            .and_then(|author| author.display_name)
            .unwrap_or_default(),
        day: day_of(&comment.created.unwrap_or_default()),
        text: prose(comment.body.as_ref()),
    };
    Ok(Issue {
        url: Some(format!("{}/browse/{key}", site.trim_end_matches('/'))),
        facts: fields.facts(),
        description: prose(fields.description.as_ref()),
        acceptance: prose(acceptance.and_then(|field| fields.custom.get(field))),
        comments: open.into_iter().map(comment).collect(),
        restricted: restricted.len(),
        title: fields.summary,
        key,
    })
}
