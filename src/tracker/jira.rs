//! Jira Cloud and Data Center.

use crate::sys::error::Error;
use crate::sys::error::Result;
use crate::tracker::Comment;
use crate::tracker::Issue;
use crate::tracker::adf;
use crate::tracker::items_at;
use crate::tracker::text_at;
use base64::Engine;
use checkrein_core::policy::Edition;
use checkrein_core::policy::Tracker;
use checkrein_core::text::clipped;
use serde_json::Value;
use std::time::Duration;
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::RootCerts;
use ureq::tls::TlsConfig;

const TRIES: u32 = 4;
const LONGEST_WAIT_SECONDS: u64 = 60;
const MAX_COMMENTS: usize = 2_000;
const FIELDS: &str =
    "summary,description,issuetype,status,priority,labels,components,parent,subtasks,issuelinks,attachment";

struct Jira {
    agent: Agent,
    api: String,
    authorization: String,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn authorization(edition: Edition) -> Result<String> {
    let unset = |name: &str| {
        Error::new(format!("{name} is not set"))
            .help("set it in the environment, or start without Jira: `checkrein start TICKET --title \"…\"`")
    };
    let token = variable("JIRA_API_TOKEN").ok_or_else(|| unset("JIRA_API_TOKEN"))?;
    if edition == Edition::DataCenter {
        return Ok(format!("Bearer {token}"));
    }
    let email = variable("JIRA_EMAIL").ok_or_else(|| unset("JIRA_EMAIL"))?;
    Ok(format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(format!("{email}:{token}"))))
}

impl Jira {
    fn new(base: &str, edition: Edition) -> Result<Self> {
        let address: Uri = base.parse().unwrap_or_default();
        let is_loopback = matches!(address.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
        if !(address.scheme_str() == Some("https") || (address.scheme_str() == Some("http") && is_loopback))
            || base.contains(['@', '?', '#'])
        {
            return Err(Error::new(
                "[tracker] must give Jira as a plain https address, since the token goes there",
            )
            .help("write it like `jira = \"https://your-site.atlassian.net\"`"));
        }
        // No redirect is followed, so the token goes nowhere else.
        let config = Agent::config_builder()
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(30)))
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
        let config = if is_loopback { config.proxy(None) } else { config };
        let version = if edition == Edition::Cloud { 3 } else { 2 };
        Ok(Self {
            agent: config.build().into(),
            api: format!("{}/rest/api/{version}", base.trim_end_matches('/')),
            authorization: authorization(edition)?,
        })
    }

    fn get(&self, path: &str) -> Result<Value> {
        let failed = |cause: ureq::Error| {
            Error::new(format!("cannot reach Jira: {cause}"))
                .help("check [tracker] in the policy, or start without Jira, with `--title`")
        };
        for tries in 1..=TRIES {
            let mut reply = self
                .agent
                .get(format!("{}/{path}", self.api))
                .header("Authorization", &self.authorization)
                .header("Accept", "application/json")
                .call()
                .map_err(failed)?;
            let header = |name: &str| reply.headers().get(name).and_then(|value| value.to_str().ok());
            // An expired token is served as an anonymous visitor, and may even get a 200.
            let is_rejected = header("X-Seraph-LoginReason")
                .is_some_and(|reason| reason.contains("FAILED") || reason.contains("DENIED"));
            let (message, help) = match reply.status().as_u16() {
        status if is_rejected || status == 401 => ("Jira does not accept the token; it may have expired".into(), "renew JIRA_API_TOKEN; a scoped token also needs `api` under [tracker]"),
        200 => {
          let body = reply.body_mut().with_config().limit(crate::sys::files::MAX_FILE_BYTES).read_to_vec().map_err(failed)?;
          return serde_json::from_slice(&body).map_err(|cause| Error::new(format!("Jira's reply is not JSON: {cause}")).help("check the address under [tracker]; a login page may be in the way"));
        }
        429 | 503 => match header("Retry-After").and_then(|seconds| seconds.trim().parse().ok()).unwrap_or(1 << (tries - 1)) {
          wait if wait <= LONGEST_WAIT_SECONDS && tries < TRIES => { std::thread::sleep(Duration::from_secs(wait) + Duration::from_millis(crate::sys::files::now() % 250)); continue; }
          wait => (format!("Jira is limiting requests, and asks for a wait of {wait} s"), "try again later"),
        },
        403 | 404 => ("Jira has no such ticket, or this account may not see it".into(), "check the key, and the account's permission to browse the project"),
        300..400 => ("Jira answered with a redirect, which is not followed since it would take the token along".into(), "put the final address under [tracker]"),
        status => (format!("Jira answered with status {status}"), "try again, or start without Jira, with `--title`"),
      };
            return Err(Error::new(message).help(help));
        }
        Err(Error::new("Jira is limiting requests").help("try again later"))
    }

    fn comments(&self, key: &str) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        while all.len() < MAX_COMMENTS {
            let page = self.get(&format!(
                "issue/{key}/comment?startAt={}&maxResults=100&orderBy=created&expand=properties",
                all.len()
            ))?;
            all.extend_from_slice(items_at(&page, "/comments"));
            if items_at(&page, "/comments").is_empty()
                || page.get("total").and_then(Value::as_u64).is_some_and(|total| all.len() as u64 >= total)
            {
                return Ok(all);
            }
        }
        Err(Error::new(format!("{key} has more than {MAX_COMMENTS} comments"))
            .help("start it from a file, with `--file`"))
    }
}

/// Data Center's service desk marks an internal comment by a property, in one of two forms.
fn marks_internal(property: &Value) -> bool {
    let is = |pointer: &str, wanted: bool| {
        property
            .pointer(pointer)
            .is_some_and(|value| *value == wanted || value.as_str() == Some(&wanted.to_string()))
    };
    match text_at(property, "/key").as_str() {
        "sd.public.comment" => is("/value/internal", true),
        "sd.allow.public.comment" => is("/value/allow", false),
        _ => false,
    }
}

/// Cloud sends a document. Data Center sends wiki markup, which models read as it is.
fn prose(value: Option<&Value>) -> String {
    value.map(|value| value.as_str().map_or_else(|| adf::markdown(value), str::to_owned)).unwrap_or_default()
}

pub fn issue(tracker: &Tracker, site: &str, key: &str) -> Result<Issue> {
    let jira = Jira::new(tracker.api.as_deref().unwrap_or(site), tracker.edition)?;
    let acceptance = tracker
        .acceptance
        .as_deref()
        .filter(|field| field.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    let reply = jira.get(&format!(
        "issue/{key}?fields={FIELDS}{}",
        acceptance.map(|field| format!(",{field}")).unwrap_or_default()
    ))?;
    // A ticket that has moved answers under its new key.
    let key =
        Some(text_at(&reply, "/key")).filter(|key| checkrein_core::ticket::is_id(key)).ok_or_else(|| {
            Error::new("Jira's reply names no ticket").help("check the address under [tracker]")
        })?;
    let fields = reply.get("fields").unwrap_or(&Value::Null);
    let each = |list: &str, name: &dyn Fn(&Value) -> String| {
        items_at(fields, list).iter().map(name).collect::<Vec<_>>().join("; ")
    };
    let titled = |issue: &Value| {
        format!("{} {}", text_at(issue, "/key"), clipped(&text_at(issue, "/fields/summary"), 100))
            .trim()
            .to_owned()
    };
    let link = |link: &Value| {
        ["outward", "inward"]
            .iter()
            .find_map(|way| {
                Some(format!(
                    "{} {}",
                    text_at(link, &format!("/type/{way}")),
                    titled(link.get(format!("{way}Issue"))?)
                ))
            })
            .unwrap_or_default()
    };
    let is_restricted = |comment: &Value| {
        comment.get("visibility").is_some_and(|value| !value.is_null())
            || comment.get("jsdPublic").is_some_and(|value| value == false)
            || items_at(comment, "/properties").iter().any(marks_internal)
    };
    let (restricted, open): (Vec<_>, Vec<_>) = jira.comments(&key)?.into_iter().partition(is_restricted);
    let comment = |comment: &Value| Comment {
        author: text_at(comment, "/author/displayName"),
        day: text_at(comment, "/created").chars().take(10).collect(),
        text: prose(comment.get("body")),
    };
    Ok(Issue {
        title: text_at(fields, "/summary"),
        url: Some(format!("{}/browse/{key}", site.trim_end_matches('/'))),
        facts: vec![
            ("Type", text_at(fields, "/issuetype/name")),
            ("Status", text_at(fields, "/status/name")),
            ("Priority", text_at(fields, "/priority/name")),
            ("Labels", each("/labels", &|label| text_at(label, ""))),
            ("Components", each("/components", &|part| text_at(part, "/name"))),
            ("Parent", fields.get("parent").map(titled).unwrap_or_default()),
            ("Subtasks", each("/subtasks", &titled)),
            ("Links", each("/issuelinks", &link)),
            ("Attachments", each("/attachment", &|file| text_at(file, "/filename"))),
        ],
        description: prose(fields.get("description")),
        acceptance: prose(acceptance.and_then(|field| fields.get(field))),
        comments: open.iter().map(comment).collect(),
        restricted: restricted.len(),
        key,
    })
}
