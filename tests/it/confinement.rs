//! Agents whose `write` is a list: the project's commands, the comparison of the work tree, and the
//! scratch view.

use serde_json::{Value, json};

use crate::support::claude::{Model, bash, say, tool};
use crate::support::{Output, Repo, SOURCE, has, run};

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
    repo.ok("checkrein init --tickets; git add -A; git commit -qm init; echo mine >src/wip.js; echo PORT=3000 >.env");
    repo
}

#[test]
fn the_projects_commands_are_granted_with_their_usual_arguments() {
    let repo = project();
    for command in [
        "make lint",
        "go test ./pkg -run X",
        "uv run --group tests pytest -k tax",
        "uv run pytest test_a.py",
        "uv run --frozen --group tests python -m pytest",
        ".venv/bin/pytest -x",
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
        "uv run --with evil pytest",
        "/tmp/pytest",
        "sh other.sh",
        "python3 test_a.py",
    ] {
        repo.ask_bash("code-reviewer", command)
            .denies(&["@commands", "`make lint`"]);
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

/// Runs a reviewer's command as Claude Code does, and gives its output and the hook's. Where the
/// tests run as root, all of it runs as an ordinary user.
fn reviewer_runs(repo: &Repo, command: &str) -> (Output, Output) {
    reviewer_runs_with(repo, command, "exec \"$@\"")
}

/// `client` is a script that starts the shell, which is its arguments.
fn reviewer_runs_with(repo: &Repo, command: &str, client: &str) -> (Output, Output) {
    let as_user = |words: &[&str], input: String| {
        let mut process = repo.command("unshare");
        process
            .args(["--map-user=1000", "--map-group=1000"])
            .args(words);
        process
            .env("CLAUDE_ENV_FILE", repo.outer.join("env"))
            .env("TMPDIR", repo.outer.join("tmp"));
        run(process, input)
    };
    let hook = |event: &str, fields: Value| {
        as_user(&["checkrein-hook", "claude"], repo.payload(event, fields))
    };
    if !repo.exists("../env") {
        repo.ok("mkdir ../tmp");
        hook("SessionStart", json!({"source": "startup"}));
    }
    let mut call = repo.call("code-reviewer", "Bash", json!({"command": command}));
    call["tool_input"] =
        hook("PreToolUse", call.clone()).json()["hookSpecificOutput"]["updatedInput"].take();
    let text = shlex::try_quote(call["tool_input"]["command"].as_str().unwrap()).unwrap();
    let output = as_user(
        &[
            "sh",
            "-c",
            client,
            "sh",
            "bash",
            "-c",
            &format!("{}eval {text}", repo.read("../env")),
        ],
        String::new(),
    );
    (output, hook("PostToolUse", call))
}

fn reviewed(files: &[(&str, &str)]) -> Repo {
    let policy = "version = 1\n[never]\nread = '.env'\n[agents.code-reviewer]\ntools = ['Read', 'Bash']\nrun = '*'\n";
    let ignored = "dist/\n.env\nnode_modules\ntarget\ncoverage\n";
    let repo = Repo::with(
        &[
            files,
            &[(".ai/policy.toml", policy), (".gitignore", ignored)],
        ]
        .concat(),
    );
    repo.write(".env", "PORT=3000\n");
    repo
}

#[test]
#[ignore = "needs the pinned tools"]
fn real_runners_pass_in_the_view_of_an_ordinary_user() {
    let repo = reviewed(&[
        (
            "test_a.py",
            "def test_a():\n    assert 'PORT' not in open('.env').read()\n",
        ),
        ("package.json", "{}"),
        ("j/a.test.js", "test('a', () => {});\n"),
        (
            "v/b.test.mjs",
            "import {test} from 'vitest';\ntest('b', () => {});\n",
        ),
        ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n"),
        ("src/lib.rs", "#[test]\nfn c() {}\n"),
    ]);
    repo.ok(&format!(
        "mkdir node_modules; ln -s {SOURCE}/tests/tools/node_modules/vitest node_modules"
    ));
    let listing = || repo.ok("find . ../home -name .git -prune -o -print | sort");
    let before = listing();
    for (command, result) in [
        ("pytest test_a.py", "1 passed"),
        ("jest --coverage j/", "1 passed"),
        ("vitest run v/", "1 passed"),
        ("cargo test", "test c ... ok"),
    ] {
        reviewer_runs(&repo, command).0.is(0, &[result]);
    }
    assert_eq!(listing(), before);
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_reviewer_keeps_what_it_built_until_it_ends_and_nothing_else() {
    let repo = reviewed(&[
        ("src/a.js", "sound\n"),
        (
            "build.sh",
            "mkdir -p dist/deep; echo built >dist/deep/out; rm -r src; mkdir src",
        ),
        ("test.sh", "cat dist/deep/out src/a.js"),
    ]);
    reviewer_runs(&repo, "sh build.sh").0.is_silent();
    repo.write("src/a.js", "mended\n");
    let (output, hook) = reviewer_runs(&repo, "sh test.sh");
    output.is(0, &["built\nmended\n"]);
    hook.is_silent();
    repo.hook("SubagentStop", json!({"agent_id": "id-code-reviewer", "agent_type": "code-reviewer", "last_assistant_message": "Done."}));
    repo.sh("ls ../tmp").is_silent();
    reviewer_runs(&repo, "sh test.sh")
        .0
        .is(1, &["No such file"]);
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_reviewer_changes_no_other_work_tree() {
    let repo = reviewed(&[
        ("a.js", "sound\n"),
        (
            "wreck.sh",
            "echo broken | tee a.js $T/r/a.js; git tag litter; cat $T/r/.env",
        ),
    ]);
    repo.ok("git worktree add -q ../linked");
    let (output, hook) = reviewer_runs(&repo, "cd ../linked && sh wreck.sh");
    output.is(0, &["hidden from this command"]);
    hook.tells(&["changes to a.js were discarded"]);
    repo.sh("git status --short; git -C ../linked status --short; git tag")
        .is_silent();
}

#[test]
fn the_comparison_sees_a_mode_and_another_work_tree() {
    let repo = project();
    repo.ok("git worktree add -q ../linked");
    repo.start();
    let call = repo.call(
        "code-reviewer",
        "Bash",
        json!({"command": "cd ../linked && make lint"}),
    );
    repo.hook("PreToolUse", call.clone()).is_silent();
    repo.ok("chmod +x ../linked/src/a.js");
    repo.hook("PostToolUse", call)
        .tells(&["/linked: src/a.js."]);
    repo.ok("cd ../linked; checkrein restore");
    repo.sh("git -C ../linked status --short").is_silent();
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_command_that_the_client_moves_to_the_background_keeps_its_view() {
    let slow = "touch $TMPDIR/begun; until [ -e $TMPDIR/go ]; do sleep 0.1; done; mkdir dist && echo built > dist/out";
    let repo = reviewed(&[("slow.sh", slow), ("test.sh", "cat dist/out; exit 1")]);
    let client = r#"{ "$@"; echo $? > ../code; } >/dev/null 2>&1 & until [ -e ../tmp/begun ]; do sleep 0.1; done"#;
    reviewer_runs_with(&repo, "sh slow.sh", client)
        .1
        .is_silent();
    assert_eq!(
        repo.ok("touch ../tmp/go; until [ -s ../code ]; do sleep 0.1; done; cat ../code"),
        "0\n"
    );
    reviewer_runs(&repo, "sh test.sh").0.is(1, &["built"]);
    repo.sh("git status --short --ignored dist").is_silent();
}
