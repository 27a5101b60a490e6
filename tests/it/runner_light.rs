//! `checkrein run` on a light ticket, whose plan has no task list.

use serde_json::json;

use crate::runner::{run_scripted, runner, summary, with_stand_in};
use crate::support::claude::{Model, bash, say};
use crate::support::ticket::{CLEAN, PLAN, PLAN_PHRASE, TEST, code, shop};
use crate::support::{Repo, has, run};

const NO_RETRIES: &str = "[agents.main]\nretries = 0\n";

fn approve(repo: &Repo, plan: &str) {
    repo.write("specs/T-1/plan.md", plan);
    repo.types(PLAN_PHRASE);
}

fn light(plan: &str) -> Repo {
    let repo = shop("");
    repo.ok("mkdir ../tmp; checkrein start T-1 --light --title 'Raise the tax'");
    repo.start();
    approve(&repo, plan);
    repo
}

fn write_test() -> String {
    format!("echo '{}' > tests/tax.sh", TEST.trim_end())
}

fn jobs(rate: u32) -> String {
    format!(
        "tests) {};;\ncode) echo 'echo {rate}' > src/tax.sh;;",
        write_test()
    )
}

#[test]
fn a_light_plan_is_carried_out_as_tests_and_then_code() {
    let repo = with_stand_in(light(PLAN), "");
    let order = repo.sh("checkrein run --dry-run --format json").json();
    assert_eq!(
        [0, 1].map(|at| json!([order[at]["id"], order[at]["files"], order[at]["depends_on"]])),
        [
            json!(["tests", ["tests/tax.sh"], []]),
            json!(["code", ["src/tax.sh"], ["tests"]])
        ]
    );
    let output = run_scripted(&repo, &jobs(20));
    output.is(0, &["code-reviewer    passed", "APPROVAL REQUIRED"]);
    let prompts = repo.ok("cat .git/checkrein/tickets/T-1/run/*-tests/prompt.md .git/checkrein/tickets/T-1/run/*-code/prompt.md");
    has(&prompts, &["no production code", "The right tax."]);
    let told = output.text() + &prompts + &repo.ok("git log");
    assert!(!told.to_lowercase().contains("task"), "{told}");
    repo.types("Create PR");
    repo.sh("git add -A; git commit -qm approved; checkrein check --base main")
        .is(0, &[]);
}

#[test]
fn code_that_fails_the_plans_tests_does_not_land_and_the_next_run_goes_on() {
    let repo = with_stand_in(light(PLAN), NO_RETRIES);
    run_scripted(&repo, &jobs(15)).is(1, &["a test fails", "change specs/T-1/plan.md"]);
    assert_eq!(repo.read("src/tax.sh"), code(10));
    repo.ok("checkrein decide retry --reason 'Once more'");
    run_scripted(&repo, &jobs(20)).is(0, &["tests            done", "code             passed"]);
}

#[test]
fn each_job_keeps_to_its_side_of_a_planned_folder() {
    let plan = PLAN.replace("- src/tax.sh\n- tests/tax.sh (new)", "- src/");
    let repo = with_stand_in(light(&plan), NO_RETRIES);
    let both = format!("tests) {}; echo : >> src/tax.sh;;", write_test());
    run_scripted(&repo, &both).is(1, &["rejected: src/tax.sh"]);
    repo.ok("checkrein decide retry --reason 'Once more'");
    let cheat = format!("code) echo : > tests/tax.sh;;\n{}", jobs(20));
    run_scripted(&repo, &cheat).is(1, &["tests            passed", "rejected: tests/tax.sh"]);
}

#[test]
fn tests_that_a_conversation_froze_are_not_written_again() {
    let plan = PLAN
        .replace("1. Test", "- [ ] Test")
        .replace("2. Change", "- [ ] Change");
    let repo = with_stand_in(light(&plan), "");
    repo.write("tests/tax.sh", TEST);
    repo.ok("checkrein verify; git add -A; git commit -qnm tests");
    run_scripted(&repo, &format!("tests) exit 1;;\n{}", jobs(20)))
        .is(0, &["tests            done", "APPROVAL REQUIRED"]);
}

#[test]
fn a_changed_plan_is_carried_out_again() {
    let repo = with_stand_in(light(PLAN), "");
    run_scripted(&repo, &jobs(20)).is(0, &["APPROVAL REQUIRED"]);
    approve(
        &repo,
        &PLAN.replace("Change it.", "Change it, and say why."),
    );
    let again = "tests) echo Already done.;;\ncode) echo '# The law changed.' >> src/tax.sh;;";
    run_scripted(&repo, again).is(0, &["code             passed", "APPROVAL REQUIRED"]);
    has(&repo.read("src/tax.sh"), &["The law changed."]);
}

#[test]
fn a_plan_with_nothing_to_test_is_one_job() {
    let plan = PLAN.replace("- tests/tax.sh (new)\n", "")
        + "\n## Tests\n\nNo new behaviour to test: only a comment changes.\n";
    let repo = with_stand_in(light(&plan), "");
    let output = run_scripted(&repo, "code) echo '# In percent.' >> src/tax.sh;;");
    output.is(0, &["code             passed", "APPROVAL REQUIRED"]);
    assert!(!output.text().contains("tests            "), "{output:?}");
}

#[test]
fn steps_that_name_their_files_are_run_as_tasks() {
    let steps = "1. Test it. Files: tests/tax.sh\n2. Change it. Files: src/tax.sh";
    light(&PLAN.replace("1. Test it.\n2. Change it.", steps))
        .sh("checkrein run --dry-run")
        .is(0, &["1     tests  waiting", "2     code   waiting"]);
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_light_ticket_in_the_real_claude_code() {
    let repo = light(PLAN);
    let model = Model::new(
        vec![],
        vec![
            ("# Job tests ", vec![bash(&write_test())]),
            ("# Job code ", vec![bash("echo 'echo 20' > src/tax.sh")]),
            (
                "# Job docs ",
                vec![bash("echo '- Tax (T-1)' >> CHANGELOG.md")],
            ),
            ("# Job code-reviewer ", vec![say(CLEAN)]),
            ("# Job harvest ", vec![say("It was all known.")]),
            ("# Job summary ", vec![bash(&summary())]),
        ],
    );
    run(runner(&repo, &model.url), "").is(0, &["APPROVAL REQUIRED: \"Create PR\""]);
    assert_eq!(repo.read("src/tax.sh"), "echo 20\n");
}
