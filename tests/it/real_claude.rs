//! The real Claude Code, driven by a scripted model.

use serde_json::{Value, json};

use crate::support::claude::{Model, bash, client, say, subagent, tool};
use crate::support::{Repo, SOURCE, has, run};

fn shop() -> Repo {
    let repo = Repo::with(&[
        ("package.json", r#"{"devDependencies": {"jest": "30"}}"#),
        ("src/price/a.js", "old\n"),
        ("docs/price/ARCHITECTURE.md", "Prices.\n"),
    ]);
    repo.ok("checkrein init");
    repo.write(
        ".ai/policy.toml",
        &repo
            .read(".ai/policy.toml")
            .replace("level = \"warn\"", "level = \"block\""),
    );
    repo.ok("git add -A; git commit -qm init");
    repo
}

fn write(repo: &Repo, path: &str) -> Value {
    tool(
        "Write",
        json!({"file_path": repo.root.join(path), "content": "new\n"}),
    )
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_main_job() {
    let repo = shop();
    let main = vec![
        subagent("docs-writer", "WRITER"),
        write(&repo, "src/price/b.js"),
        write(&repo, "src/price/b.test.js"),
        bash("git add -A && git commit -m price"),
        say("finished"),
        say("still finished"),
    ];
    let model = Model::new(
        main,
        vec![(
            "WRITER",
            vec![
                write(&repo, "src/price/no.js"),
                write(&repo, "docs/guide.md"),
            ],
        )],
    );
    model.print(&repo, "go", &[]).is(0, &["still finished"]);

    has(
        &model.seen("WRITER"),
        &["docs-writer may not write src/price/no.js"],
    );
    assert!(!repo.exists("src/price/no.js") && repo.exists("docs/guide.md"));
    let command = repo.ok("checkrein test-command src/price/b.test.js");
    has(
        &model.seen("main"),
        &[
            command.trim(),
            "error[docs]",
            "before you finish",
            "update docs/price/ARCHITECTURE.md",
        ],
    );
    assert_eq!(model.turns_taken("main"), 6);
    repo.sh("git commit -qm price").is(1, &["error[docs]"]);
    repo.sh("echo B. >> docs/price/ARCHITECTURE.md; git commit -qam price")
        .is_silent();
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_reviewer_looks_around_and_changes_nothing() {
    let repo = shop();
    repo.write("src/price/a.js", "changed\n");
    let reviewer = vec![
        bash("git diff | head"),
        bash("sed -i s/changed/mine/ src/price/a.js"),
    ];
    let model = Model::new(
        vec![subagent("code-reviewer", "REVIEWER")],
        vec![("REVIEWER", reviewer)],
    );
    model.print(&repo, "go", &[]).is(0, &[]);
    has(
        &model.seen("REVIEWER"),
        &["+changed", "code-reviewer may not", "write src/price/a.js"],
    );
    assert_eq!(repo.read("src/price/a.js"), "changed\n");
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_model_gets_the_rules_once_wherever_it_starts() {
    let repo = shop();
    for folder in [".", "src"] {
        let model = Model::new(vec![], vec![]);
        let mut command = model.client(&repo);
        command.arg("-p").current_dir(repo.root.join(folder));
        run(command, "go").is(0, &[]);
        let times = model.seen("main").matches("## Rules for agents").count();
        assert_eq!(times, 1, "{folder}");
    }
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_local_set_up_outlasts_a_clean_during_the_conversation() {
    let repo = Repo::with(&[("a.txt", "a\n")]);
    repo.ok("checkrein init --local");
    // A command that only reads holds the conversation while the person cleans.
    let wait = "until test -e .git/cleaned; do sleep 1; done; sleep 5";
    let model = Model::new(vec![bash(wait), write(&repo, "AGENTS.md")], vec![]);
    let mut command = model.client(&repo);
    command.args(["-p", "--allowedTools", "Write,Bash"]);
    let conversation = std::thread::spawn(move || run(command, "go"));
    while model.turns_taken("main") == 0 && !conversation.is_finished() {
        repo.ok("sleep 1");
    }
    repo.ok("sleep 3; git clean -qfdx; touch .git/cleaned");
    conversation.join().unwrap().is(0, &[]);
    has(&model.seen("main"), &["may not write AGENTS.md"]);
    assert!(repo.exists(".ai/policy.toml"));
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_skills_inline_shell_is_judged() {
    let repo = shop();
    repo.write(
        ".claude/skills/peek/SKILL.md",
        "---\ndescription: Peeks\nallowed-tools: Bash\n---\n!`cat .env`\n",
    );
    repo.write(".env", "TOKEN=hunter2\n");
    let model = Model::new(vec![tool("Skill", json!({"skill": "peek"}))], vec![]);
    model.print(&repo, "go", &[]).is(0, &[]);
    has(&model.seen("main"), &["may not read .env"]);
    assert!(!model.seen("main").contains("hunter2"));
}

#[test]
#[ignore = "needs the pinned tools"]
fn checking_out_a_commit_from_before_init_leaves_the_agent_guarded() {
    let repo = shop();
    let model = Model::new(
        vec![
            bash("git checkout -q HEAD~1"),
            bash("sleep 4"),
            write(&repo, "AGENTS.md"),
        ],
        vec![],
    );
    model.print(&repo, "go", &[]).is(0, &[]);
    has(
        &model.seen("main"),
        &["changed protected files", "may not write AGENTS.md"],
    );
    assert!(!repo.exists("AGENTS.md") && !repo.exists(".claude/settings.json"));
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_hook_that_cannot_start_refuses_the_tool() {
    let repo = shop();
    for file in [".claude/settings.json", ".ai/hook.sh"] {
        repo.write(
            file,
            &repo.read(file).replace("checkrein-hook", "checkrein-gone"),
        );
    }
    Model::new(vec![write(&repo, "a.txt")], vec![])
        .print(&repo, "go", &[])
        .is(0, &[]);
    assert!(!repo.exists("a.txt"));
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_plugin_is_valid_and_says_nothing_twice_beside_init() {
    let repo = shop();
    for manifest in ["plugin", "marketplace"] {
        let mut validate = client(&repo);
        validate.args([
            "plugin",
            "validate",
            "--strict",
            &format!("{SOURCE}/.claude-plugin/{manifest}.json"),
        ]);
        run(validate, "").is(0, &["passed"]);
    }
    for is_alone in [false, true] {
        repo.ok(if is_alone {
            "git clean -qf; checkrein uninstall"
        } else {
            "true"
        });
        let main = vec![
            subagent("checkrein:docs-writer", "WRITER"),
            write(&repo, "src/price/b.js"),
            write(&repo, "src/price/b.test.js"),
        ];
        let model = Model::new(main, vec![("WRITER", vec![write(&repo, "src/no.js")])]);
        model
            .print(&repo, "go", &["--plugin-dir", SOURCE])
            .is(0, &[]);
        for once in ["before you finish", "run the tests in", "ever weaken"] {
            assert_eq!(model.seen("main").matches(once).count(), 1, "{once}");
        }
        assert!(!repo.exists("src/no.js"));
    }
}
