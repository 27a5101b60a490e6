//! What an agent's commit may hold, and what its pushes may do.

use serde_json::json;

use crate::support::{Repo, binary, has, run};

/// A person has a draft and an edit, and the agent has a file of its own.
fn shared_work_tree() -> Repo {
    let repo = Repo::installed("version = 1\n");
    repo.write("notes.txt", "mine\n");
    repo.write("src/cart/b.js", "mine\n");
    repo.start();
    repo.agent_runs("echo own > 'src/price/new file.js'");
    repo
}

#[test]
fn a_commit_that_takes_in_a_persons_work_asks_and_names_it() {
    let repo = shared_work_tree();
    #[rustfmt::skip]
    repo.gives("ask", &[
        "git add -A && git commit -m x", "git add . ; git commit -m x", "git commit -am x", "git add -u && git commit --amend --no-edit",
        "cd src && git add cart && git commit -m x", "git commit -m x src/cart/b.js", "git -C src add ':/*.txt' && git commit -m x",
    ]);
    #[rustfmt::skip]
    repo.gives("allow", &[
        "git add -A", "git add src/price && git commit -m x", "cd src/price && git add . && git commit -m x", "git commit -m x",
        "git add -A && git reset -q notes.txt src/cart && git commit -m x", "git add . ':!notes.txt' ':!src/cart' && git commit -m x",
        "git commit -am x --dry-run",
    ]);
    let question = repo
        .ask_bash("main", "git add -A && git commit -m x")
        .text();
    has(&question, &["notes.txt, src/cart/b.js", "[protect] work"]);
    repo.ok("git add notes.txt");
    repo.gives("ask", &["git add src/price && git commit -m x"]);
    repo.gives(
        "allow",
        &["git restore --staged notes.txt; git add src/price && git commit -m x"],
    );
}

#[test]
fn a_client_that_cannot_ask_is_given_a_command_that_passes() {
    let repo = shared_work_tree();
    repo.ok("git add notes.txt");
    let mut hook = repo.command(binary("checkrein-hook"));
    hook.arg("codex");
    let call = repo.call(
        "main",
        "Bash",
        json!({"command": "git add -A && git commit -m x"}),
    );
    let refusal = run(hook, repo.payload("PreToolUse", call)).for_model();
    let command = refusal
        .split('`')
        .find(|part| part.starts_with("git add"))
        .unwrap();
    assert_eq!(repo.agent_runs(command).0.code, 0);
    assert_eq!(
        repo.ok("git show --name-only --format="),
        "src/price/new file.js\n"
    );
    assert_eq!(repo.ok("git diff --cached --name-only"), "notes.txt\n");
}

fn with_remote(policy: &str) -> Repo {
    let repo = Repo::with_policy(policy);
    repo.ok(
        "git init -q --bare ../origin; git remote add origin ../origin; git push -qu origin main",
    );
    repo.start();
    repo
}

#[test]
fn a_forced_push_asks_only_if_it_drops_another_authors_commit() {
    let repo = with_remote("version = 1\n");
    repo.ok("git switch -qc work; echo 1 > theirs; git add .; git commit -qm theirs --author 'Other <o@example.invalid>'
             git commit -q --allow-empty -m own; git push -qu origin work
             git switch -q main; git commit -q --allow-empty -m later; git switch -q work");
    let pushes = [
        "git push --force-with-lease",
        "git push --force-with-lease=work origin HEAD",
        "git push origin +work",
    ];
    repo.gives("ask", &["git reset --hard main && git push -f"]);
    repo.ok("git reset -q --hard HEAD~; git rebase -q main");
    repo.gives("allow", &pushes);
    repo.ok("git reset -q --hard main");
    repo.gives("ask", &pushes);
    repo.gives(
        "allow",
        &["git pull --rebase && git push --force-with-lease"],
    );
    has(
        &repo.ask_bash("main", pushes[0]).text(),
        &["drop 1 commit by Other from work"],
    );
}

#[test]
fn init_asks_before_a_push_to_a_branch_that_takes_pull_requests() {
    let repo = Repo::with(&[("a.js", "")]);
    repo.ok("git init -q --bare ../origin; git remote add origin ../origin");
    assert!(
        !repo
            .ok("checkrein init >&2; cat .ai/policy.toml; checkrein uninstall >&2; rm -r .ai")
            .contains("\npush")
    );
    repo.ok("for n in 1 2 3; do git commit -q --allow-empty -m \"Change (#$n)\"; done; git push -qu origin main; checkrein init");
    has(&repo.read(".ai/policy.toml"), &["push = [\"main\"]"]);
    repo.start();
    repo.gives(
        "ask",
        &[
            "git push",
            "git push origin main",
            "git push -u origin HEAD",
            "git push origin work:refs/heads/main",
            "git push --all",
        ],
    );
    repo.gives(
        "allow",
        &[
            "git switch -c work && git push -u origin HEAD",
            "git checkout -b w; git push",
            "git push origin main:work",
            "git push --tags",
            "git push -n",
        ],
    );
    repo.ok("git switch -qc work");
    repo.gives("allow", &["git push"]);
    repo.gives("ask", &["git checkout main && git merge work && git push"]);
}

#[test]
fn history_and_data_are_guarded_by_every_door() {
    let repo = with_remote("version = 1\n");
    repo.gives(
        "ask",
        &[
            "git filter-repo --invert-paths --path a",
            "git filter-branch -f HEAD",
            "git rebase -i --root",
            "pnpm drizzle-kit push --force",
            "npx mikro-orm schema:fresh --run",
        ],
    );
    repo.gives(
        "allow",
        &[
            "git filter-repo --analyze",
            "git rebase main",
            "npx drizzle-kit generate",
            "npx drizzle-kit push",
        ],
    );
    for (tool, input, is_asked) in [
        (
            "mcp__db__execute_sql",
            json!({"query": "DROP TABLE users"}),
            true,
        ),
        (
            "mcp__neon__run",
            json!({"params": {"sqlStatements": ["SELECT 1", "delete from users"]}}),
            true,
        ),
        (
            "mcp__supabase__apply_migration",
            json!({"name": "a", "query": "alter table a drop column b"}),
            true,
        ),
        (
            "mcp__db__execute_sql",
            json!({"query": "SELECT 'DROP TABLE users'"}),
            false,
        ),
        (
            "mcp__supabase__search_docs",
            json!({"query": "truncate a table"}),
            false,
        ),
    ] {
        assert_eq!(
            repo.ask("main", tool, input)
                .text()
                .contains("[protect] data"),
            is_asked,
            "{tool}"
        );
    }
}

#[test]
fn the_workflow_and_the_owners_are_protected() {
    let repo = Repo::with(&[("CODEOWNERS", "* @lead\n")]);
    repo.ok("checkrein init --ci github; checkrein sync --check");
    repo.start();
    repo.gives(
        "deny",
        &[
            "rm .github/workflows/checkrein.yml",
            "echo > CODEOWNERS",
            "echo > .github/CODEOWNERS",
        ],
    );
}

#[test]
fn the_agents_moves_and_squashes_are_its_own() {
    let repo = Repo::installed("version = 1\n");
    repo.write("notes.txt", "mine\n");
    repo.start();
    repo.agent_runs(
        "git mv src/cart lib; mv src/price/a.js src/price/c.js; echo more >> src/price/c.js",
    );
    repo.gives("allow", &["git add src && git commit -m x"]);
    let question = repo
        .ask_bash("main", "git add -A && git commit -m x")
        .for_model();
    has(&question, &["did not make: notes.txt."]);
    let command = question
        .split('`')
        .find(|part| part.starts_with("git add"))
        .unwrap();
    assert_eq!(repo.agent_runs(command).0.code, 0);
    assert_eq!(repo.ok("git status --short"), "?? notes.txt\n");

    repo.agent_writes("lib/b.js", "new\n");
    repo.agent_runs("git commit -qam second");
    repo.agent_runs("git reset --soft HEAD~");
    repo.gives("allow", &["git commit -m again"]);
}
