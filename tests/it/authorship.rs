//! A change is a conversation's only when one of its calls made it.

use serde_json::json;

use crate::support::ticket::shop_at;
use crate::support::{DOCS_POLICY, Repo, has};

fn started() -> Repo {
    let repo = Repo::installed(DOCS_POLICY);
    repo.start().is_silent();
    repo
}

fn start_dev_server(repo: &Repo) {
    let call = repo.call(
        "main",
        "Bash",
        json!({"command": "npm run dev", "run_in_background": true}),
    );
    repo.hook("PreToolUse", call.clone());
    repo.hook("PostToolUse", call);
}

#[test]
fn a_persons_edit_sets_off_no_reminder() {
    let moments: [fn(&Repo); 5] = [
        |repo| drop(repo.stop()),
        |repo| drop(repo.agent_runs("touch ../other")),
        start_dev_server,
        // After Esc, or a killed client, the call never reports its end.
        |repo| drop(repo.ask_bash("main", "npm test")),
        |repo| drop(repo.ask_write("main", "src/price/a.js")),
    ];
    for (index, moment) in moments.into_iter().enumerate() {
        let repo = started();
        moment(&repo);
        repo.write("src/price/a.js", "typed by hand\n");
        repo.write("src/price/a.test.js", "typed by hand\n");
        repo.types("What does this do?");
        repo.agent_runs("node --version");
        assert_eq!(repo.stop().for_model(), "", "moment {index}");
        repo.verdict_on("git checkout -- .")
            .asks(&["src/price/a.js"]);
    }
}

#[test]
fn a_scripts_edit_is_the_agents_and_another_conversations_is_not() {
    let repo = started();
    repo.session.set("two");
    repo.start();
    repo.agent_runs_hidden("echo new > src/price/a.js; rm src/cart/b.js");
    repo.session.set("one");
    repo.stop().is_silent();
    repo.verdict_on("git reset --hard")
        .asks(&["src/price/a.js"]);
    repo.session.set("two");
    repo.stop().tells(&["docs/price", "docs/cart"]);
    repo.verdict_on("git reset --hard").is_silent();
}

#[test]
fn a_reminder_names_only_the_conversations_part_and_a_persons_doc_meets_it() {
    let repo = started();
    repo.write("src/cart/b.js", "typed by hand\n");
    repo.agent_writes("src/price/a.js", "new\n");
    assert!(
        !repo
            .stop()
            .tells(&["docs/price"])
            .for_model()
            .contains("cart")
    );
    repo.write("docs/price/ARCHITECTURE.md", "Typed by hand.\n");
    repo.agent_writes("src/price/a.js", "newer\n");
    repo.stop().is_silent();
}

#[test]
fn a_persons_work_stays_theirs_under_an_agents_edit_until_it_is_committed() {
    for edit in [
        "echo more >> src/price/a.js",
        "sh ../format.sh",
        "git stash -q; git stash pop -q",
    ] {
        let repo = started();
        repo.write("../format.sh", "echo more >> src/price/a.js");
        repo.write("src/price/a.js", "typed by hand\n");
        repo.types("Go on");
        repo.agent_runs(edit);
        repo.verdict_on("git restore src").asks(&["src/price/a.js"]);
        repo.agent_runs("git commit -qam save; echo again >> src/price/a.js; git commit -qam save");
        repo.ok("git commit -qnam save || true");
        repo.agent_writes("src/price/a.js", "the agent's\n");
        repo.verdict_on("git restore src").is_silent();
    }
}

#[test]
fn a_file_that_an_agent_moves_is_still_the_persons() {
    let repo = started();
    repo.write("notes.txt", "mine\n");
    repo.agent_runs("mv notes.txt old.txt");
    repo.verdict_on("rm old.txt").asks(&["old.txt"]);
    repo.agent_writes("own.txt", "the agent's\n");
    repo.stop();
    repo.agent_runs("echo more >> own.txt; echo more >> src/price/a.js");
    repo.verdict_on("rm own.txt src/price/a.js").is_silent();
    repo.agent_runs("mv old.txt own.txt");
    repo.verdict_on("rm own.txt").asks(&["own.txt"]);
}

#[test]
fn what_changes_beside_a_background_command_is_put_to_the_person() {
    let repo = started();
    start_dev_server(&repo);
    repo.write("AGENTS.md", "My hour of writing.\n");
    let stop = repo.stop();
    assert_eq!(stop.for_model(), "");
    has(&stop.for_user(), &["AGENTS.md", "not known who changed it"]);
    for restore in ["checkrein restore", "true && checkrein restore || false"] {
        repo.agent_runs(restore)
            .0
            .is(1, &["may be the user's own edit"]);
    }
    repo.agent_runs_hidden("checkrein restore")
        .0
        .is(1, &["may be the user's own edit"]);
    assert_eq!(repo.read("AGENTS.md"), "My hour of writing.\n");
    repo.sh("checkrein restore")
        .is(0, &["Restored AGENTS.md", "checkrein undo"]);
    repo.ok("checkrein undo --yes");
    assert_eq!(repo.read("AGENTS.md"), "My hour of writing.\n");
}

#[test]
fn restoring_a_persons_uncommitted_version_raises_no_second_alarm() {
    let repo = started();
    repo.write("AGENTS.md", "Mine.\n");
    repo.agent_runs_hidden("echo x >> AGENTS.md")
        .1
        .tells(&["changed protected files"]);
    repo.agent_runs("checkrein restore && node --version")
        .1
        .is_silent();
    assert_eq!(repo.read("AGENTS.md"), "Mine.\n");
}

#[test]
fn a_call_that_never_ends_holds_back_no_stricter_rule() {
    let stricter = DOCS_POLICY.replace("read = [", "read = [\"customers.csv\", ");
    for policy in [stricter.clone(), stricter.replace("\"AGENTS.md\", ", "")] {
        let repo = started();
        repo.ask_bash("main", "npm test");
        repo.write(".ai/policy.toml", &policy);
        repo.session.set("two");
        repo.start();
        repo.verdict_on("cat customers.csv")
            .denies(&["customers.csv"]);
    }
}

#[test]
fn a_persons_file_is_no_breach_of_a_ticket() {
    for point in ["plan", "tests", "implement"] {
        let repo = shop_at(point);
        repo.write("notes.txt", "mine\n");
        let told = repo.stop().for_model() + &repo.agent_runs("checkrein status").0.text();
        assert!(!told.contains("notes.txt"), "{point}: {told}");
        assert_ne!(
            repo.verdict_on("rm notes.txt").verdict(),
            "allow",
            "{point}"
        );
    }
}
