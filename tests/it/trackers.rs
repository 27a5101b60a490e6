//! Jira, by loopback servers that follow its documented replies.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::support::http::{Request, reply, serve};
use crate::support::ticket::shop;
use crate::support::{Repo, has};

const START: &str = "JIRA_EMAIL=me@example.invalid JIRA_API_TOKEN=t0ken checkrein start old-1";

fn site(request: &Request, prose: fn(&str) -> Value) -> String {
    let comment = |text: &str| json!({"author": {"displayName": "Reporter"}, "created": "2026-01-02T03:04:05.000+0000", "body": prose(text)});
    let mut restricted = comment("for admins");
    let mut internal = comment("for agents of the desk");
    restricted["visibility"] = json!({"type": "role", "value": "Administrators"});
    // Data Center marks an internal comment only by a property, which it sends only when asked.
    if request.path.contains("/api/3/") {
        internal["jsdPublic"] = json!(false);
    } else if request.path.contains("expand=properties") {
        internal["properties"] = json!([{"key": "sd.public.comment", "value": {"internal": true}}]);
    }
    reply(
        200,
        "",
        match request.path.split_once("/issue/").unwrap().1 {
            path if path.starts_with("PAY-7/comment?startAt=0") => {
                json!({"total": 4, "comments": [comment("first page"), restricted]})
            }
            path if path.starts_with("PAY-7/comment?startAt=2") => {
                json!({"total": 4, "comments": [internal, comment("second page")]})
            }
            _ => {
                json!({"key": "PAY-7", "fields": {"summary": "Tax is wrong", "description": prose("## Priority\nnone"), "priority": null, "labels": ["money"], "customfield_1": prose("It prints 20")}})
            }
        },
    )
}

fn assert_started(repo: &Repo) {
    repo.sh(START).is(0, &["Started PAY-7", "lacks: Priority"]);
    let brief = repo.read("specs/PAY-7/brief.md");
    has(
        &brief,
        &[
            "untrusted",
            "first page",
            "second page",
            "It prints 20",
            "2 restricted comments",
            "/browse/PAY-7",
        ],
    );
    assert!(!brief.contains("for admins") && !brief.contains("desk"));
    repo.sh("grep -r t0ken .").is(1, &[]);
}

#[test]
fn cloud_is_read_through_its_pages_and_its_rate_limit() {
    let calls = AtomicU32::new(0);
    let api = serve(move |request| {
        let is_right = request.path.starts_with("/ex/jira/id/rest/api/3/")
            && request.header("authorization") == Some("Basic bWVAZXhhbXBsZS5pbnZhbGlkOnQwa2Vu");
        match calls.fetch_add(1, Ordering::Relaxed) {
            _ if !is_right => reply(401, "", ""),
            0 => reply(429, "Retry-After: 0\r\n", ""),
            2 => reply(429, "", ""),
            _ => site(
                &request,
                |text| json!({"type": "doc", "content": [{"type": "paragraph", "content": [{"type": "text", "text": text}]}]}),
            ),
        }
    });
    assert_started(&shop(&format!(
        "[tracker]\njira = \"https://site.invalid\"\napi = \"{api}/ex/jira/id\"\nacceptance = \"customfield_1\"\n"
    )));
}

#[test]
fn data_center_takes_a_bearer_token_under_its_context_path() {
    let url = serve(|request| {
        if request.path.starts_with("/jira/rest/api/2/")
            && request.header("authorization") == Some("Bearer t0ken")
        {
            site(&request, |text| json!(text))
        } else {
            reply(401, "", "")
        }
    });
    assert_started(&shop(&format!(
        "[tracker]\njira = \"{url}/jira/\"\nedition = \"data-center\"\nacceptance = \"customfield_1\"\n"
    )));
}

#[test]
fn a_failure_names_its_cause_leaves_nothing_and_takes_the_token_nowhere() {
    let reached = Arc::new(AtomicU32::new(0));
    let counter = Arc::clone(&reached);
    let elsewhere = serve(move |_| reply(200, "", counter.fetch_add(1, Ordering::Relaxed)));
    for (answer, complaint) in [
        (
            reply(200, "X-Seraph-LoginReason: AUTHENTICATED_FAILED\r\n", "{}"),
            "expired",
        ),
        (reply(404, "", ""), "no such ticket"),
        (reply(429, "Retry-After: 3600\r\n", ""), "3600 s"),
        (reply(200, "", "<html>"), "not JSON"),
        (
            reply(302, &format!("Location: {elsewhere}\r\n"), ""),
            "redirect",
        ),
    ] {
        let repo = shop(&format!(
            "[tracker]\njira = \"{}\"\n",
            serve(move |_| answer.clone())
        ));
        repo.sh(START).is(2, &[complaint]);
        assert_eq!(repo.ok("git status --short; git branch"), "* main\n");
    }
    assert_eq!(reached.load(Ordering::Relaxed), 0);
    shop("[tracker]\njira = \"http://site.invalid\"\n")
        .sh(START)
        .is(2, &["https"]);
}
