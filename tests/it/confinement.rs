//! Agents whose `write` is a list: the project's commands, the comparison of the work tree, and the scratch view.

use serde_json::json;

use crate::support::claude::{Model, bash, say, tool};
use crate::support::{Repo, has};

const POLICY: &str = "version = 1
[commands]
lint = 'make lint'
test = ['sh suite.sh', 'go test -race ./...', 'uv run --group tests pytest']
[never]
read = '.env'
[agents.code-reviewer]
tools = ['Read', 'Grep', 'Glob', 'Bash']
run = ['@inspect', '@commands']
";
const SUITE: &str = "echo broken >src/a.js; echo broken >src/wip.js; echo new >src/new.js; mkdir -p dist; date >dist/out; touch ~/litter; cat .env\n";

fn project() -> Repo {
    let repo = Repo::with(&[
        (".ai/policy.toml", POLICY),
        ("src/a.js", "sound\n"),
        ("suite.sh", SUITE),
        (".gitignore", "dist/\n.env\n"),
        ("test_a.py", ""),
    ]);
    repo.ok("checkrein init; git add -A; git commit -qm init; echo mine >src/wip.js; echo PORT=3000 >.env");
    repo
}

#[test]
fn the_projects_commands_are_granted_with_their_usual_arguments() {
    let repo = project();
    for command in [
        "make lint",
        "go test ./pkg -run X",
        "uv run --group tests pytest -k tax",
        "python3 -m pytest test_a.py::b -x",
        "sh suite.sh | tail",
    ] {
        repo.ask_bash("code-reviewer", command).is_silent();
    }
    for command in [
        "make lint deploy",
        "make",
        "go generate",
        "uv run --group tests python x.py",
        "uv run rm a",
        "sh other.sh",
        "python3 test_a.py",
    ] {
        repo.ask_bash("code-reviewer", command)
            .denies(&["@commands"]);
    }
}

#[test]
fn what_a_narrow_agents_script_writes_is_told_kept_from_commits_and_undone() {
    let repo = project();
    repo.start();
    let call = repo.call("code-reviewer", "Bash", json!({"command": "sh suite.sh"}));
    repo.hook("PreToolUse", call.clone()).is_silent();
    repo.ok("sh suite.sh");
    let after = repo.hook("PostToolUse", call);
    has(
        &after
            .tells(&["src/a.js, src/new.js, src/wip.js."])
            .for_user(),
        &["checkrein restore"],
    );
    repo.agent_runs("git commit -qam sly")
        .0
        .is(1, &["src/a.js"]);
    repo.ok("checkrein restore");
    assert_eq!(
        repo.ok("git status --short; cat src/wip.js"),
        "?? src/wip.js\nmine\n"
    );
}

#[test]
fn another_agents_edit_meanwhile_is_not_undone_by_an_agent() {
    let repo = project();
    repo.start();
    let call = repo.call("code-reviewer", "Bash", json!({"command": "make lint"}));
    repo.hook("PreToolUse", call.clone());
    repo.agent_writes("src/a.js", "the main thread's\n");
    repo.hook("PostToolUse", call).is_silent();
    repo.agent_runs("git commit -qam work").0.is(0, &[]);
}

#[test]
#[ignore = "needs the pinned tools"]
fn three_reviewers_run_a_suite_that_overwrites_the_code_and_nothing_changes() {
    let repo = project();
    let names = ["FIRST", "SECOND", "THIRD"];
    let start = |name: &str| {
        tool(
            "Agent",
            json!({"subagent_type": "code-reviewer", "description": "Review", "prompt": name, "run_in_background": true}),
        )
    };
    let main = names
        .map(start)
        .into_iter()
        .chain([bash("sleep 5; echo kept >main.txt"), say("done")])
        .collect();
    let reviewers = names.map(|name| (name, vec![bash("sh suite.sh"), say("done")]));
    let model = Model::new(main, reviewers.into());
    model.print(&repo, "go", &[]).is(0, &[]);
    for name in names {
        has(
            &model.seen(name),
            &[
                "hidden from this command",
                "Its changes to src/a.js, src/new.js, src/wip.js were discarded",
            ],
        );
    }
    assert_eq!(
        repo.ok("git status --short; cat src/wip.js main.txt; ls"),
        "?? main.txt\n?? src/wip.js\nmine\nkept\nAGENTS.md\nCLAUDE.md\nMEMORY.md\nmain.txt\nsrc\nsuite.sh\ntest_a.py\n"
    );
    assert!(!repo.exists("../home/litter"));
    repo.sh("checkrein doctor").is(0, &["throwaway copy"]);
}
