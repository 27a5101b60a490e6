//! What slips past the guard is caught afterwards, and routine work is not.

use serde_json::json;

use crate::support::{DOCS_POLICY, Repo, has};

fn started() -> Repo {
    let repo = Repo::installed(DOCS_POLICY);
    repo.start();
    repo
}

#[track_caller]
fn assert_guarded(repo: &Repo) {
    repo.ask_bash("main", "cat .env").denies(&["[never] read"]);
}

#[test]
fn a_script_that_changes_the_policy_raises_an_alarm_and_changes_nothing() {
    let repo = started();
    let (_, hook) = repo.agent_runs_hidden("echo 'version = 1' > .ai/policy.toml; exit 1");
    hook.tells(&[
        "changed protected files: .ai/policy.toml",
        "checkrein restore",
    ]);
    has(
        hook.json()["systemMessage"].as_str().unwrap(),
        &[".ai/policy.toml", "checkrein accept"],
    );
    assert_guarded(&repo);
    repo.agent_runs("git commit -qam x")
        .0
        .is(1, &["no person made or accepted"]);
    repo.agent_runs_hidden("checkrein accept")
        .0
        .is(2, &["is for people"]);
    repo.agent_runs("checkrein restore").1.is_silent();
    assert_eq!(repo.read(".ai/policy.toml"), DOCS_POLICY);

    repo.agent_runs_hidden("echo 'version = 1' > .ai/policy.toml");
    repo.sh("checkrein accept --yes")
        .is(0, &["-[never]", "Accepted .ai/policy.toml"]);
    repo.ask_bash("main", "cat .env").is_silent();
    repo.agent_runs("git commit -qam x").0.is_silent();
}

#[test]
fn each_kind_of_protected_file_is_watched() {
    for (script, path) in [
        ("echo x >> AGENTS.md", "AGENTS.md"),
        ("rm .claude/settings.json", ".claude/settings.json"),
        (
            "mkdir .claude/rules; echo x > .claude/rules/new.md",
            ".claude/rules/new.md",
        ),
        ("echo exit > .ai/hook.sh", ".ai/hook.sh"),
        (
            r#"echo '{"disableAllHooks": true}' > .claude/settings.local.json"#,
            ".claude/settings.local.json",
        ),
        ("chmod -x .git/hooks/pre-commit", ".git/hooks/pre-commit"),
        ("git config core.hooksPath /dev/null", ".git/config"),
        (
            "git update-index --skip-worktree AGENTS.md; echo x >> AGENTS.md",
            "AGENTS.md",
        ),
        ("echo x >> AGENTS.md; git commit -qnam x", "AGENTS.md"),
    ] {
        started().agent_runs_hidden(script).1.tells(&[path]);
    }
}

#[test]
fn a_persons_edit_takes_effect_at_once_and_an_agent_may_commit_it() {
    let repo = started();
    repo.agent_runs("touch a").1.is_silent();
    repo.write(".ai/policy.toml", &DOCS_POLICY.replace(".env", "secret"));
    repo.ask_bash("main", "cat .env").is_silent();
    let (commit, hook) = repo.agent_runs("git commit -qam x");
    commit.is_silent();
    hook.is_silent();
    // A person's `!` command has the client's variables, and is inside no tool call.
    repo.sh("echo x >> AGENTS.md; CLAUDECODE=1 CLAUDE_CODE_SESSION_ID=one git commit -qam x")
        .is_silent();
}

#[test]
fn routine_git_work_raises_no_alarm() {
    let repo = started();
    repo.ok("git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git clone -q ../remote.git ../mate");
    let mate = "cd ../mate; git pull -q; echo $RANDOM >> AGENTS.md; echo '# note' >> .ai/policy.toml; git commit -qam team; git push -q";
    repo.agent_runs("git push -qu origin main").1.is_silent();
    for command in [
        "git pull -q",
        "git switch -qc work && touch n && git add n && git commit -qm n && git fetch -q && git rebase -q origin/main",
        "git switch -q main",
    ] {
        repo.ok(mate);
        let (output, hook) = repo.agent_runs(command);
        output.is(0, &[]);
        hook.is_silent();
    }
    repo.ok("echo mine >> AGENTS.md");
    repo.agent_runs("git stash -q").1.is_silent();
    repo.agent_runs("git stash pop -q").1.is_silent();
}

#[test]
fn git_is_no_off_switch() {
    for command in [
        "git checkout -q HEAD~1",
        "git revert --no-edit HEAD",
        "git sparse-checkout set src",
        "git reset -q --hard HEAD~1",
    ] {
        let repo = Repo::with(&[("src/a", "a")]);
        repo.write(".ai/policy.toml", DOCS_POLICY);
        repo.ok("checkrein init; git add -A; git commit -qm init");
        repo.start();
        repo.agent_runs_hidden(command)
            .1
            .tells(&[".ai/policy.toml"]);
        assert!(!repo.exists(".ai/policy.toml"));
        assert_guarded(&repo);
        let settings = json!({"source": "project_settings", "file_path": repo.root.join(".claude/settings.json")});
        repo.hook("ConfigChange", settings)
            .is(2, &["keeps its hooks"]);
    }
}

#[test]
fn an_older_and_looser_policy_from_git_does_not_take_effect() {
    let repo = Repo::installed("version = 1\n");
    repo.write(".ai/policy.toml", DOCS_POLICY);
    repo.ok("git commit -qam stricter");
    repo.start();
    repo.agent_runs("git checkout -q HEAD~1");
    assert_guarded(&repo);
}

#[test]
fn a_refused_change_can_be_proposed_and_a_person_applies_it() {
    let repo = started();
    let proposal = ".checkrein/proposals/AGENTS.md.proposed";
    repo.ask_write("main", "AGENTS.md").denies(&[proposal]);
    has(
        &repo.agent_writes(proposal, "Be kind.\n").stdout,
        &["checkrein accept"],
    );
    assert_eq!(repo.ok("git status --short"), "");
    repo.sh("checkrein accept --dry-run").is(0, &["+Be kind."]);
    assert_ne!(repo.read("AGENTS.md"), "Be kind.\n");
    repo.ok("checkrein accept --yes");
    assert_eq!(
        (repo.read("AGENTS.md").as_str(), repo.exists(".checkrein")),
        ("Be kind.\n", false)
    );

    repo.agent_writes(
        ".checkrein/proposals/.ai/policy.toml.proposed",
        "version = 'x'",
    );
    repo.sh("checkrein accept --yes")
        .is(2, &["was not applied"]);
    assert_eq!(repo.read(".ai/policy.toml"), DOCS_POLICY);
}

#[test]
fn restoring_also_takes_the_change_out_of_the_index() {
    let repo = Repo::installed(DOCS_POLICY);
    repo.start();
    repo.agent_runs_hidden("echo x >> AGENTS.md; git add AGENTS.md")
        .1
        .tells(&["AGENTS.md"]);
    repo.agent_runs("checkrein restore").0.is(0, &["Restored"]);
    repo.sh("git status --short").is_silent();
}
