//! What versions 2 and 3 of the ticket records stored must open in every later release.
//!
//! The programs of commit `73a0efc` made the files in `tests/data/v2`, and those of `4b37ae2` the
//! files in `tests/data/v3`. They are `git fast-export` streams of the same tickets, and must never
//! be made again.

use checkrein_core::ticket::record::Record;
use checkrein_core::ticket::{Origin, log};
use serde_json::{Value, json};

use crate::stored_v1::imported;
use crate::support::Repo;

fn on_branch(branch: &str) -> [Repo; 2] {
    ["v2/history.txt", "v3/history.txt"].map(|history| imported(history, branch))
}

fn signed() -> [Repo; 2] {
    ["v2/signed-history.txt", "v3/signed-history.txt"].map(|history| imported(history, "T-1"))
}

/// A later version may add fields, at any depth.
fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(fields)) => fields
            .iter()
            .all(|(name, value)| holds(&whole[name], value)),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(a, b)| holds(a, b))
        }
        _ => whole == part,
    }
}

#[test]
fn every_stored_field_is_read() {
    let [second, third] = on_branch("T-5");
    let files = second.ok("ls specs/T-5/record/ticket.json; ls specs/T-5/record/0*");
    let in_files = files.lines().map(|path| second.read(path)).collect();
    let file = third.read("specs/T-5/checkrein-record.jsonl");
    let in_lines = log::lines(&file).map(str::to_owned).collect();
    let versions: [(u32, Vec<String>); 2] = [(2, in_files), (3, in_lines)];
    for (version, texts) in versions {
        assert_eq!(texts.len(), 13);
        let origin: Origin = serde_json::from_str(&texts[0]).unwrap();
        assert_eq!(origin.version, version);
        let events = texts[1..]
            .iter()
            .map(|text| json!(serde_json::from_str::<Record>(text).unwrap()));
        for (read, text) in [json!(origin)].into_iter().chain(events).zip(&texts) {
            let mut stored: Value = serde_json::from_str(text).unwrap();
            // This is the line's number, and no part of the event.
            stored.as_object_mut().unwrap().shift_remove("n");
            assert!(holds(&read, &stored), "{read} lacks some of {stored}");
        }
    }
}

#[test]
fn each_ticket_stands_where_it_stood() {
    for repo in on_branch("main") {
        for (ticket, point, is_light) in [
            ("T-2", "tests", true),
            ("T-3", "implement", false),
            ("T-4", "verify", false),
            ("T-5", "revise", false),
        ] {
            repo.ok(&format!("git switch -q {ticket}"));
            repo.is_at(point);
            assert_eq!(repo.status()["light"], is_light);
        }
    }
}

#[test]
fn a_squashed_ticket_is_complete_and_its_lines_can_be_traced() {
    for repo in on_branch("main") {
        let status = repo.sh("checkrein status T-1 --format json").json();
        assert_eq!(status["phase"], "complete");
        repo.sh("checkrein trace src/rate1.sh:1")
            .is(0, &["T-1", "test-model", "pull/7"]);
    }
}

#[test]
fn frozen_tests_are_still_frozen() {
    for repo in on_branch("T-3") {
        repo.ask_write("main", "tests/rate3.sh")
            .denies(&["the tests are frozen"]);
        repo.ask_write("main", "src/rate3.sh").is_silent();
    }
}

#[test]
fn an_open_finding_blocks_until_a_new_record_accepts_it() {
    for repo in on_branch("T-4") {
        repo.sh("checkrein status")
            .is(0, &["F1", "the rate is fixed in code"]);
        repo.ok("checkrein decide dismiss F1 --reason 'It is meant so'");
        repo.is_at("harvest");
    }
}

#[test]
fn a_finished_ticket_passes_in_ci_and_its_evidence_can_go_stale() {
    for repo in on_branch("T-5") {
        repo.sh("checkrein check --base main")
            .is(0, &["pr approved by", "F1 accepted by"]);
        repo.agent_writes("src/rate5.sh", "echo 21\n");
        repo.sh("checkrein status")
            .is(0, &["the verification is stale: src/rate5.sh changed"]);
    }
}

#[test]
fn an_approval_lapses_when_its_document_changes() {
    for repo in on_branch("T-3") {
        repo.ok("sed -i 's/Other rates/Nothing/' specs/T-3/plan.md");
        repo.is_at("plan");
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn signed_records_verify_until_they_are_edited() {
    for repo in signed() {
        repo.is_at("pr");
        let report = repo.ok("checkrein check --base main");
        let verified = report.matches("verified, signed by lead@example.invalid");
        assert_eq!(verified.count(), 4, "{report}");
        repo.ok("grep -rl 'It is meant so' specs | xargs sed -i 's/It is meant so/It is fine/'");
        repo.is_at("verify");
    }
}
