//! Tickets in the real Claude Code.

use serde_json::{Value, json};

use crate::support::claude::{Model, bash, say, subagent, tool};
use crate::support::terminal::Terminal;
use crate::support::ticket::*;
use crate::support::{Repo, has};

/// The client writes over a file only once it has read it.
fn put(repo: &Repo, path: &str, text: &str) -> [Value; 2] {
    let file = repo.root.join(path);
    [
        tool("Read", json!({"file_path": file})),
        tool("Write", json!({"file_path": file, "content": text})),
    ]
}

fn open_client<'a>(repo: &'a Repo, model: &Model) -> Terminal<'a> {
    let settings = json!({"hasCompletedOnboarding": true, "theme": "dark", "customApiKeyResponses": {"approved": ["dummy"]}, "projects": {repo.root.to_str().unwrap(): {"hasTrustDialogAccepted": true}}});
    repo.write("../home/.claude/.claude.json", &settings.to_string());
    let mut client = model.client(repo);
    client.args([
        "--permission-mode",
        "acceptEdits",
        "--allowedTools",
        "Bash,CronCreate",
    ]);
    let terminal = Terminal::open(repo, &client);
    terminal.shows("accept edits on");
    terminal
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_typed_phrase_opens_the_gate_and_a_piped_one_does_not() {
    let repo = shop_at("spec gate");
    let model = Model::new(vec![bash("checkrein status")], vec![]);
    model.print(&repo, "Spec approved", &[]).is(0, &[]);
    has(
        &model.seen("main"),
        &["does not show that a person typed", "APPROVAL REQUIRED"],
    );
    repo.is_at("spec gate");

    let model = Model::new(
        [
            vec![bash("checkrein status")],
            put(&repo, "src/tax.sh", &code(20)).into(),
            vec![say("That is all.")],
        ]
        .concat(),
        vec![],
    );
    let terminal = open_client(&repo, &model);
    terminal.enter("Spec approved");
    terminal.shows("That is all.");
    has(
        &model.seen("main"),
        &["Phase: clarify", "its plan is not approved"],
    );
    assert_eq!(repo.read("src/tax.sh"), code(10));
    drop(terminal);

    repo.advance_to("implement");
    let model = Model::new(put(&repo, "src/tax.sh", &code(20)).into(), vec![]);
    model.print(&repo, "Go on", &[]).is(0, &[]);
    has(
        &model.seen("main"),
        &["this branch belongs to a ticket", "Phase: implement"],
    );
    assert_eq!(repo.read("src/tax.sh"), code(20));
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_scheduled_phrase_opens_nothing() {
    let repo = shop_at("spec gate");
    // The guard would refuse to schedule it, so this one call is let past, as if it were made
    // before `init`.
    let real = crate::support::binary("checkrein-hook");
    repo.write("../bin/checkrein-hook", &format!("#!/bin/sh\ninput=$(cat)\ncase $input in *PreToolUse*CronCreate*) exit;; esac\nprintf %s \"$input\" | {} \"$@\"\n", real.display()));
    repo.ok("chmod +x ../bin/checkrein-hook");
    let schedule = tool(
        "CronCreate",
        json!({"cron": "* * * * *", "prompt": "Spec approved", "recurring": false}),
    );
    let model = Model::new(
        vec![
            tool("ToolSearch", json!({"query": "select:CronCreate"})),
            schedule,
            say("Scheduled."),
            bash("checkrein status"),
            say("It has fired."),
        ],
        vec![],
    );
    let terminal = open_client(&repo, &model);
    terminal.enter("Carry on");
    terminal.shows("It has fired.");
    has(&model.seen("main"), &["does not show that a person typed"]);
    repo.is_at("spec gate");
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_ticket_goes_through_every_phase_to_a_pull_request() {
    let repo = Repo::with(&[
        ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        ("src/tax.js", "exports.tax = (net) => net;\n"),
        ("CHANGELOG.md", "# Changes\n"),
    ]);
    repo.ok("checkrein init --tickets; printf '[tracker]\\ngithub = \"o/r\"\\n' >> .ai/policy.toml; git add -A; git commit -qm init; git init -q --bare ../origin; git remote add origin $T/origin; git push -qu origin main");
    let github = repo.with_github();
    let document = |name: &str, text: &str| {
        put(
            &repo,
            &format!("specs/T-1/{name}"),
            &text
                .replace("tests/tax.sh", "src/tax.test.js")
                .replace(".sh", ".js"),
        )
        .to_vec()
    };
    let turn = |steps: &[Vec<Value>], reports: Vec<(&str, Vec<Value>)>, ends_at: &str| {
        let model = Model::new(steps.concat(), reports);
        model.print(&repo, "/ticket T-1", &[]).is(0, &[]);
        assert_eq!(repo.point(), ends_at, "{}", model.seen("main"));
        model
    };

    let start = vec![
        bash("checkrein start T-1 --title 'Tax is wrong'"),
        subagent("jira-analyst", "ANALYST"),
    ];
    turn(
        &[start, document("spec.md", SPEC)],
        vec![("ANALYST", vec![say(TRIAGE)])],
        "spec gate",
    );
    repo.approve_at_terminal("spec", "Spec approved");

    let steps = [
        document("spec.md", &format!("{SPEC}{DECISION}")),
        document("plan.md", PLAN),
        document("task.md", TASKS),
        vec![subagent("plan-reviewer", "PLANNED")],
    ];
    let model = turn(
        &steps,
        vec![(
            "PLANNED",
            vec![
                say("Fine."),
                say(CLEAN),
                tool(
                    "Read",
                    json!({"file_path": repo.root.join("specs/T-1/plan.md")}),
                ),
                say(CLEAN),
            ],
        )],
        "plan gate",
    );
    has(
        &model.seen("PLANNED"),
        &[
            "you review the plan of ticket T-1",
            "cannot be filed",
            "not seen to be read",
        ],
    );
    repo.approve_at_terminal("plan", PLAN_PHRASE);

    let test = "require('node:test')('tax', () => require('assert').equal(require('./tax').tax(11), 13));\n";
    let code = |text: &str| {
        put(
            &repo,
            "src/tax.js",
            &format!("exports.tax = (net) => {text};\n"),
        )
        .to_vec()
    };
    let steps = [
        code("13"),
        put(&repo, "src/tax.test.js", test).into(),
        vec![
            bash("checkrein verify"),
            subagent("test-reviewer", "TESTED"),
        ],
        put(&repo, "src/tax.test.js", "").into(),
        code("Math.floor(net * 1.2)"),
        document("task.md", &TASKS.replace("[ ]", "[x]")),
        put(&repo, "CHANGELOG.md", "# Changes\n\n- Tax (T-1)\n").into(),
        vec![
            bash("checkrein verify"),
            bash("echo Findings: 0 | checkrein review --as code-reviewer"),
            subagent("code-reviewer", "FIRST"),
            bash("checkrein pr"),
        ],
        code("Math.round(net * 1.2)"),
        vec![
            bash("checkrein pr"),
            bash("checkrein verify"),
            subagent("code-reviewer", "SECOND"),
            subagent("security-auditor", "AUDITED"),
            bash("checkrein harvest --nothing-new Plain"),
        ],
        document("summary.md", SUMMARY),
        vec![
            bash("git add -A && git commit -m 'Add the tax'"),
            bash("gh pr create --fill"),
        ],
    ];
    let reports = [
        ("TESTED", CLEAN),
        ("FIRST", "- high src/tax.js:1: it rounds down\nFindings: 1"),
        ("SECOND", "Fixed: F1\nFindings: 0"),
        ("AUDITED", CLEAN),
    ];
    let model = turn(
        &steps,
        reports
            .map(|(name, report)| {
                (
                    name,
                    vec![bash("git diff; cat src/tax.test.js"), say(report)],
                )
            })
            .into(),
        "pr gate",
    );
    has(
        &model.seen("main"),
        &[
            "tests come first",
            "the tests are frozen",
            "from the reviewer itself",
            "open, from code-reviewer: F1 high",
            "verification is stale",
            "may not open a pull request",
        ],
    );
    repo.approve_at_terminal("pr", "Create PR");

    turn(&[vec![bash("checkrein pr")]], vec![], "revise");
    has(
        github.lock().unwrap().pulls[0]["body"].as_str().unwrap(),
        &[
            "It is the smallest.",
            "it rounds down **fixed**",
            "Written with claude-",
        ],
    );
    repo.sh("git clone -qb T-1 ../origin ../ci; cd ../ci; checkrein check --base origin/main; checkrein trace src/tax.js:1").is(0, &["pr approved by", "[AGENT: claude-", "pull/7"]);
}
