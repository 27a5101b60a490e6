//! What a ticket costs, and how it follows a team's own ways.

use serde_json::{Value, json};

use crate::support::ticket::{CLEAN, PLAN, PLAN_PHRASE, SUMMARY, TRIAGE, shop, shop_at};
use crate::support::{Repo, has};

const RECORDS: &str = "specs/T-1/checkrein-record.jsonl";

#[test]
fn triage_proposes_a_light_ticket_and_the_plans_gate_confirms_it() {
    let repo = shop_at("triage");
    repo.reports(
        "jira-analyst",
        &format!("{TRIAGE}\n- **Size** (by the code): small\n"),
    )
    .is_silent();
    repo.hook(
        "PostToolUse",
        repo.call("main", "Agent", json!({"subagent_type": "jira-analyst"})),
    )
    .tells(&["a light ticket, is at plan", "checkrein recall WORDS"]);
    repo.agent_writes("specs/T-1/plan.md", PLAN)
        .tells(&["APPROVAL REQUIRED", "A light ticket leaves out"]);
    repo.ask_write("main", "tests/tax.sh")
        .denies(&["not approved"]);

    repo.agent_writes("specs/T-1/spec.md", "# Spec\n");
    repo.is_at("specify");
    repo.agent_runs("rm specs/T-1/spec.md");
    repo.types(PLAN_PHRASE)
        .tells(&["is at tests", "Write a test for each"]);
    repo.agent_writes("specs/T-1/brief.md", "Changed.\n");
    repo.agent_writes(
        "specs/T-1/plan.md",
        &PLAN
            .replace("1. Test", "1. [x] Test")
            .replace("2. Ch", "2. [x] Ch"),
    );
    repo.is_at("tests");
    repo.agent_writes("specs/T-1/plan.md", PLAN);
    repo.advance_to("pr");
    assert_eq!(repo.status()["light"], true);
}

#[test]
fn a_full_ticket_cannot_be_made_light_after_its_gate() {
    let repo = shop_at("plan");
    repo.agent_writes(
        "specs/T-1/brief.md",
        &format!("{TRIAGE}\n**Size**: small\n"),
    );
    repo.agent_runs("rm specs/T-1/spec.md");
    assert_eq!(repo.status()["light"], false);
}

#[test]
fn a_pull_request_holds_one_record_file_and_one_commit_of_records() {
    let repo = shop_at("pr");
    repo.with_stand_in_for_gh();
    repo.agent_runs("checkrein pr").0.is(0, &["Opened"]);
    assert_eq!(
        repo.ok("git log --format=%s main.. | grep -c records; git status --short"),
        "1\n"
    );
    assert_eq!(
        repo.ok("git ls-files specs | grep -v md$"),
        format!("{RECORDS}\n")
    );
    assert_eq!(
        repo.ok("git rev-parse HEAD"),
        repo.ok("git -C ../origin rev-parse T-1")
    );
    has(
        &repo.ok(&format!("git check-attr linguist-generated {RECORDS}")),
        &[": set"],
    );
}

#[test]
fn a_remote_that_forbids_rewriting_takes_one_more_commit() {
    let repo = shop_at("pr");
    repo.with_stand_in_for_gh();
    repo.ok("git -C ../origin config receive.denyNonFastForwards true");
    repo.agent_runs("checkrein pr").0.is(0, &["Opened"]);
    assert_eq!(
        repo.ok("git rev-parse HEAD; git status --short"),
        repo.ok("git -C ../origin rev-parse T-1")
    );
    repo.is_at("revise");
}

#[test]
fn teammates_records_merge() {
    let repo = shop_at("implement");
    repo.ok("git add -A; git commit -qnm work; git push -qu origin T-1; git clone -q -b T-1 ../origin ../mate");
    repo.ok("cd ../mate; checkrein decide skip docs --reason Theirs; git commit -qam theirs; git push -q");
    repo.ok("checkrein decide retry --reason Ours; git commit -qnam ours");
    repo.agent_runs("git pull -q --no-rebase --no-edit")
        .1
        .is_silent();
    repo.sh("checkrein pr --dry-run").is(0, &["Theirs", "Ours"]);
}

#[test]
fn no_line_of_the_records_can_be_forged_or_taken_back() {
    let repo = shop_at("verify");
    repo.ok("git add -A; git commit -qnm work");
    repo.agent_runs("checkrein verify");
    repo.reports("code-reviewer", "- high src/tax.sh:1: wrong\nFindings: 1");
    let forged = r#"{"n":99,"at":"","by":"x","kind":"decision","action":"skip","phase":"verify","reason":"x"}"#;
    for script in [
        "git checkout -q HEAD -- specs".to_owned(),
        format!("echo '{forged}' >>{RECORDS}; checkrein verify"),
    ] {
        repo.agent_runs_hidden(&script);
        repo.sh("checkrein status")
            .is(0, &["an agent's command changed"]);
        repo.ok("checkrein restore");
        repo.sh("checkrein status").is(0, &["F1 high"]);
    }
}

#[test]
fn a_minor_finding_in_a_plan_is_mended_with_no_second_review() {
    let repo = shop_at("plan gate");
    repo.agent_writes("specs/T-1/plan.md", &PLAN.replace("Few.", "Some."));
    repo.is_at("plan");
    repo.reports(
        "plan-reviewer",
        "- Critical path: it is covered\n- low plan.md: name the risks\nFindings: 1",
    )
    .is_silent();
    repo.agent_writes("specs/T-1/plan.md", &PLAN.replace("Few.", "Rounding."));
    repo.sh("checkrein status")
        .is(0, &["APPROVAL REQUIRED", "changed since it was reviewed"]);
}

#[test]
fn the_pull_request_reads_as_the_team_wants_it() {
    let repo = shop("[pipeline]\ntitle = '{type}: {title} ({ticket})'\n");
    repo.write(
        ".github/pull_request_template.md",
        "## Checks\r\n\r\n- [ ] Tested <!-- say how -->\r\n",
    );
    repo.ok("git add -A; git commit -qm template; checkrein start T-1 --title 'Tax is wrong'");
    repo.advance_to("verify");
    repo.agent_runs("checkrein verify");
    repo.reports(
        "code-reviewer",
        &format!(
            "- low src/tax.sh:1: name `a_b<T>` {}end\nFindings: 1",
            "word ".repeat(100)
        ),
    );
    repo.reports("security-auditor", CLEAN);
    repo.advance_to("summary");
    let teams = repo
        .read("specs/T-1/summary.md")
        .split_once("<!-- The team")
        .unwrap()
        .1
        .to_owned();
    let summary = format!(
        "# fix(tax): Charge a fifth\n\n{SUMMARY}\n## What changed\n\nThe rate.\n\n<!-- The team{teams}"
    );
    repo.agent_writes("specs/T-1/summary.md", &summary)
        .tells(&["the team's template"]);
    repo.agent_writes("specs/T-1/summary.md", &summary.replace("[ ]", "[x]"));
    repo.sh("checkrein status")
        .is(0, &["Title: fix(tax): charge a fifth (T-1)"]);

    let body = repo.sh("checkrein pr --dry-run --format json").json()["body"]
        .as_str()
        .unwrap()
        .to_owned();
    let order = [
        "## What changed\n\nThe rate.",
        "## How to test",
        "Open findings",
        "`a_b<T>` word",
        "word end",
        "## Why",
        "- [x] Tested",
        "<details>",
        "Approvals",
    ];
    assert!(
        order
            .map(|part| body
                .find(part)
                .unwrap_or_else(|| panic!("no {part} in {body}")))
            .is_sorted(),
        "{body}"
    );
}

#[test]
fn the_team_names_the_folder_the_branch_and_the_sections() {
    let repo = shop("[pipeline]\nfolder = 'docs/tickets/'\nbranch = '{type}/{ticket}-{slug}'\n");
    repo.write(
        ".ai/templates/spec.md",
        "# Spec\n\n## Story\n\nAs a …\n\n## Rollout\n\n## Notes (optional)\n",
    );
    repo.ok("git add -A; git commit -qnm template; git push -q; checkrein start 1610 --title 'Round rates'");
    assert_eq!(repo.status()["branch"], "feat/1610-round-rates");
    repo.reports("jira-analyst", TRIAGE);
    repo.sh("checkrein status")
        .is(0, &["spec.md lacks: Story, Rollout"]);
    repo.agent_writes(
        "docs/tickets/1610/spec.md",
        "## Story\n\nAs a buyer.\n\n## Rollout: at once\n\nToday.\n",
    );
    repo.is_at("spec gate");
    repo.ask_write("main", "docs/tickets/1610/checkrein-record.jsonl")
        .denies(&["records"]);

    repo.ok("git clone -q -b main ../origin ../mate; git add -A; git commit -qnm spec; git push -q origin HEAD");
    repo.sh("cd ../mate; checkrein start 1610")
        .is(0, &["Resumed 1610", "APPROVAL REQUIRED"]);
    repo.write(
        ".ai/policy.toml",
        "version = 1\n[pipeline]\nbranch = '{user}/{ticket}'\n",
    );
    repo.sh("allowlist show").is(2, &["not known", "{slug}"]);
}

#[test]
fn start_adopts_a_branch_that_names_the_ticket() {
    let repo = shop("");
    repo.ok("git switch -qc bug/t-1-rounding; checkrein start T-1 --title x");
    assert_eq!(repo.status()["branch"], "bug/t-1-rounding");
}

#[test]
fn tasks_keep_the_order_and_the_files_that_their_list_gives() {
    let repo = shop_at("triage");
    let read = |text: &str, key: &str| {
        repo.write("specs/T-1/tasks.md", text);
        let tasks = repo.sh("checkrein run --dry-run --format json").json();
        Value::from_iter(
            tasks
                .as_array()
                .unwrap()
                .iter()
                .map(|task| task[key].clone()),
        )
    };
    let spec_kit = "## Phase 1\n- [ ] T001 tests/a.sh\n- [~] T002 [P] src/a.js\n- [-] T003 [P] src/b.js\n## Phase 2\n- [ ] T004 [P] src/c.js\n";
    assert_eq!(
        read(spec_kit, "depends_on"),
        json!([[], ["T001"], ["T001"], ["T001", "T002", "T003"]])
    );
    let ranged = "- [ ] T1 tests/a.sh\n- [ ] T2 src/a.js\n- T3 src/b.js\n- [ ] T4 src/c.js. Depends on: T1 to T3\n";
    assert_eq!(read(ranged, "depends_on")[3], json!(["T1", "T2", "T3"]));
    let kiro = "- [ ] 1.1 tests/a.sh\n- [ ] 1.2 src/a.js\n- [ ] 2.1 src/b.js\n\n```json\n{\"waves\": [{\"tasks\": [\"1.1\", \"2.1\"]}, {\"tasks\": [\"1.2\"]}]}\n```\n";
    assert_eq!(read(kiro, "depends_on"), json!([[], [], ["1.1", "2.1"]]));
    let named = "- [ ] T1 tests/a.sh\n- [ ] T2 Store it\n  - _Files: src/a.ts, src/b.ts_\n- [ ] T3 先にsrc/c.jsとdocs/設計.mdを更新する。*src/d.js*\n";
    assert_eq!(
        read(named, "files"),
        json!([
            ["tests/a.sh"],
            ["src/a.ts", "src/b.ts"],
            ["src/c.js", "docs/設計.md", "src/d.js"]
        ])
    );
}

#[test]
fn a_lead_sees_tickets_on_any_branch() {
    let repo = shop_at("plan gate");
    repo.ok("git add -A; git commit -qnm plan; git push -q origin T-1; git switch -q main; git branch -qD T-1; checkrein start T-2 --title Next --worktree");
    repo.sh("checkrein status T-1")
        .is(0, &["APPROVAL REQUIRED"]);
    repo.sh("checkrein status --all").is(
        0,
        &["T-1  plan  Tax is wrong", "at the plan gate", "T-2  triage"],
    );
}

fn with_history() -> Repo {
    let repo = shop_at("verify");
    repo.agent_runs("checkrein verify");
    repo.reports("code-reviewer", "- low src/tax.sh:1: name it\nFindings: 1");
    repo.advance_to("pr");
    repo.ok("git commit -qnam records; git switch -q main; git merge -q --no-ff T-1 -m Merge; git push -q
        git switch -qc cart; echo true >>src/cart.sh; checkrein waive changelog --reason '<script>document.title=1</script>'
        git commit -qam Cart; git switch -q main; git merge -q cart
        sed -i 's/per = .*/level = \"warn\"/' .ai/policy.toml; git commit -qnam Relax");
    repo
}

#[test]
fn the_report_counts_what_git_holds() {
    let repo = with_history();
    let report = repo.sh("checkrein report --format json").json();
    assert_eq!(
        (&report["agent_commits"], &report["tickets"]),
        (&json!(1), &json!(1))
    );
    assert_eq!(report["findings"]["code-reviewer"]["open"], 1);
    repo.sh("checkrein report").is(
        0,
        &[
            "fired 1, waived 1",
            "plan gate",
            "the rule `changelog` now only warns",
        ],
    );
    repo.sh("checkrein report --since 2090-01-01")
        .is(0, &["0 commits", "The latest commit is from"]);
    repo.sh("checkrein report --since May")
        .is(2, &["2026-03-01"]);
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_reports_page_shows_in_a_browser_and_runs_nothing() {
    let repo = with_history();
    // Weeks stand side by side only once there are several.
    repo.ok(r#"GIT_AUTHOR_DATE="$(($(date +%s) - 60 * 86400)) +0000" git commit -qn --allow-empty -m Earlier"#);
    let shown = repo.ok("checkrein report --format html >../report.html; chromium --headless --no-sandbox --dump-dom file://$T/report.html 2>/dev/null");
    has(
        &shown,
        &[
            "<title>checkrein report</title>",
            "&lt;script&gt;",
            "<i style=\"width:100%\">",
            "class=\"weeks\"",
        ],
    );
    assert!(!shown.contains("<script"));
}

#[test]
fn recall_finds_a_note_by_its_id_its_citations_and_its_kind() {
    let repo = Repo::with(&[
        (".ai/policy.toml", "version = 1"),
        ("docs/kb/KB-7-cents.md", "# Cents\nUse them.\n"),
        (
            "docs/kb/KB-70-other.md",
            "# KB-7 again\nSee KB-7 and KB-7.\n",
        ),
        ("docs/adr/0003-queue.md", "# Queue\nOne writer.\n"),
        (
            "docs/guide/floats.md",
            "# Anti-pattern: money in floats\nNever.\n",
        ),
        ("src/a.js", "// See ADR-3.\n"),
    ]);
    let first = |query: &str| {
        repo.sh(&format!("checkrein recall --format json {query}"))
            .json()[0]
            .clone()
    };
    assert_eq!(first("KB-7")["path"], "docs/kb/KB-7-cents.md");
    assert_eq!(first("--paths src/a.js")["path"], "docs/adr/0003-queue.md");
    assert_eq!(first("money")["kind"], "anti-pattern");
}

#[test]
fn the_step_after_a_background_subagent_comes_with_its_report() {
    let repo = shop_at("triage");
    let mut call = repo.call("main", "Agent", json!({"subagent_type": "jira-analyst"}));
    call["tool_response"] = json!({"status": "async_launched"});
    repo.hook("PostToolUse", call).is_silent();
    repo.reports("jira-analyst", TRIAGE);
    repo.prompt(
        "The subagent has finished.",
        json!({"kind": "task-notification"}),
    )
    .tells(&["is at specify"]);
}

#[test]
fn a_wide_edit_starts_no_git_for_each_file() {
    let repo = shop_at("implement");
    repo.ok("mkdir dist; for n in $(seq 200); do touch src/f$n.js dist/f$n.js; done");
    let git = repo.ok("command -v git");
    repo.write(
        "../bin/git",
        &format!("#!/bin/sh\necho >>$HOME/gits\nexec {} \"$@\"\n", git.trim()),
    );
    repo.ok("chmod +x ../bin/git");
    repo.ask_bash("main", "sed -i s/a/b/ dist/*.js").is_silent();
    repo.ask_bash("main", "sed -i s/a/b/ dist/*.js src/*.js")
        .asks(&["src/f1.js"]);
    assert!(repo.read("../home/gits").len() < 20);
}
