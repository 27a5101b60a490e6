//! The set-up that plain `init` makes, and the way from there to tickets.

use serde_json::json;

use crate::support::{Output, Repo, binary, has, run};

fn set_up(files: &[(&str, &str)]) -> Repo {
    let repo = Repo::with(&[&[("src/a.js", "a\n")], files].concat());
    repo.ok("checkrein init; git add -A; git commit -qm init");
    repo.start();
    repo
}

#[test]
fn tickets_are_added_later_and_then_stay() {
    let repo = set_up(&[
        ("package-lock.json", "{}"),
        ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
    ]);
    assert!(!repo.exists(".claude/commands/ticket.md") && !repo.exists("MEMORY.md"));
    repo.sh("checkrein start T-1 --title x")
        .is(0, &["checkrein init --tickets"]);
    repo.ok("git add -A; git commit -qm T-1; git switch -q main; checkrein init --tickets; allowlist lint; git add -A; git commit -qm tickets");
    has(
        &repo.read(".ai/policy.toml"),
        &["[agents.security-auditor]"],
    );
    has(
        &repo.ok("git ls-files"),
        &[
            "agents/plan-reviewer.md",
            "commands/ticket.md",
            "constitution.md",
            ".gitattributes",
        ],
    );
    assert!(
        !repo
            .ok("checkrein start T-2 --title x; git add -A; git commit -qm T-2; git switch -q main")
            .contains("--tickets")
    );

    // A team may have thrown the constitution out, and an agent's entry too.
    repo.ok("git rm -q .ai/*.md; sed -i '/^.agents.ui-reviewer/,/^run/d' .ai/policy.toml; checkrein sync; git commit -qam less");
    assert!(repo.exists(".claude/commands/ticket.md"));
    repo.ok("checkrein init --tickets");
    assert!(!repo.exists(".claude/agents/ui-reviewer.md"));
}

#[test]
fn the_long_lines_of_an_earlier_release_are_replaced() {
    let earlier = r#"echo \"" <# " >/dev/null; if command -v checkrein-hook >/dev/null; then exec checkrein-hook claude; fi; true; exit #> >$null; if (Get-Command checkrein-hook -ErrorAction Ignore) { checkrein-hook claude; exit $LASTEXITCODE };"#;
    let settings =
        json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": earlier}]}]}});
    let repo = Repo::with(&[
        (".ai/policy.toml", "version = 1\n"),
        (".claude/settings.json", &settings.to_string()),
    ]);
    repo.ok("checkrein sync; checkrein sync --check; test -f .ai/hook.sh");
    assert!(!repo.read(".claude/settings.json").contains("Get-Command"));
}

/// Runs a registered hook from a folder outside the project, with none of our programs on PATH.
fn by_launcher(repo: &Repo, project: &str, event: &str, payload: String) -> Output {
    let mut shell = repo.hook_without_programs(".claude/settings.local.json", event);
    shell
        .env("CLAUDE_PROJECT_DIR", repo.root.join(project))
        .current_dir("/");
    run(shell, payload)
}

#[test]
fn the_launcher_finds_a_dev_dependency_from_anywhere_and_with_any_line_ends() {
    let repo = set_up(&[(".gitignore", ".venv\n")]);
    repo.ok(&format!("mkdir -p .venv/bin; ln -s {} .venv/bin; git worktree add -q ../linked; sed -i 's/$/\\r/' ../linked/.ai/hook.sh", binary("checkrein-hook").display()));
    let call = || {
        repo.payload(
            "PreToolUse",
            repo.call("main", "Bash", json!({"command": "git push --force"})),
        )
    };
    for project in [".", "src", "../linked/src"] {
        by_launcher(&repo, project, "PreToolUse", call()).denies(&["[never] run"]);
    }
    repo.gives("deny", &["echo exit > .ai/hook.sh"]);

    // With no launcher the guard fails closed, and nothing else blocks.
    repo.ok("rm .ai/hook.sh");
    by_launcher(&repo, ".", "PreToolUse", call()).is(2, &[".ai/hook.sh"]);
    by_launcher(&repo, ".", "UserPromptSubmit", "{}".into()).is(1, &[".ai/hook.sh"]);
}

#[test]
fn the_hooks_for_a_subfolder_come_back_after_a_clean() {
    let repo = set_up(&[]);
    let before = repo.read(".claude/settings.local.json");
    repo.ok("git clean -qfdx");
    repo.types("Go on");
    assert_eq!(repo.read(".claude/settings.local.json"), before);
    repo.ok("git clean -qfdx; git commit -q --allow-empty -m x");
    assert_eq!(repo.read(".claude/settings.local.json"), before);
}

#[test]
fn a_local_set_up_comes_back_after_a_clean_with_the_persons_edits() {
    let repo = Repo::with(&[("src/a.js", "a\n")]);
    repo.sh("checkrein init --local --harness claude,cursor")
        .is(0, &["`git clean -x` removes"]);
    repo.ok("echo '# Mine.' >> .ai/policy.toml");
    repo.start();
    let state = "git status --short --ignored -uall; cat .ai/policy.toml .cursor/hooks.json";
    let before = repo.ok(state);
    for command in ["git commit -q --allow-empty -m x", "checkrein init"] {
        repo.sh(&format!("git clean -qfdx; {command}"))
            .is(0, &["put back"]);
        assert_eq!(repo.ok(state), before, "{command}");
    }
    repo.ok("git clean -qfdx");
    let file = repo.root.join(".claude/settings.local.json");
    repo.hook(
        "ConfigChange",
        json!({"source": "local_settings", "file_path": file}),
    );
    assert_eq!(repo.ok(state), before);
    repo.ok("checkrein uninstall; git clean -qfdx; git commit -q --allow-empty -m x");
    assert!(!repo.exists(".ai/policy.toml"));
}

#[test]
fn init_gives_advice_that_fits_the_clone() {
    let repo = Repo::with(&[
        (".gitignore", ".claude\nCLAUDE.md\n.venv\n"),
        ("package.json", r#"{"scripts": {"prepare": "husky"}}"#),
    ]);
    let [program, hook] = ["checkrein", "checkrein-hook"].map(binary);
    repo.ok(&format!(
        "mkdir -p .venv/bin; ln -s {} .venv/bin",
        hook.display()
    ));
    let said = repo.ok(&format!("PATH=/usr/bin:/bin {} init", program.display()));
    let alone = "checkrein uninstall && checkrein init --local";
    has(&said, &["sets up husky", "On a branch without", alone]);
    assert!(!said.contains("not on PATH") && !said.contains("commit these files"));
    repo.sh(alone).is(0, &["`git clean -x` removes"]);
    repo.sh("git status --short").is_silent();
}

#[test]
fn a_subject_gets_its_prefix_only_on_a_ticket() {
    let repo = set_up(&[]);
    repo.agent_runs("git commit -q --allow-empty -m 'Round once'");
    has(
        &repo.ok("git log -1 --format='<%s>%b'"),
        &["<Round once>Assisted-by:"],
    );
    repo.ok("checkrein start T-1 --title x");
    repo.agent_runs("git add specs; git commit -qm Begin");
    has(&repo.ok("git log -1 --format=%s"), &["[AGENT:"]);
}

#[test]
fn read_only_agents_may_check_and_may_not_write() {
    let repo = set_up(&[
        (
            "package.json",
            r#"{"scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "3", "prettier": "3"}}"#,
        ),
        ("pyproject.toml", "[tool.mypy]\n[tool.ruff]\n"),
        ("go.mod", "module a\n"),
    ]);
    #[rustfmt::skip]
    let granted = [
        "npx vitest run", "uv run mypy src", "python3 -m ruff check", "npx prettier --check .", "go test -run A ./a", "make lint test",
        "mise run test:integration", "python3 -m json.tool package.json", "git apply --check a.patch", "grep -rn x src",
        "tox -e typing", "uv run tox run -e style,py3.12", "nox -s lint", "uv lock --check", "uv tree", "checkrein report",
    ];
    #[rustfmt::skip]
    let refused = [
        "echo y > src/a.js", "npx eslint .", "npx prettier --write .", "python3 -m ruff check --fix", "ruff format", "npx vitest -u", "go run .",
        "uv run --with other mypy", "make test deploy", "python3 -m json.tool a b", "git apply --check --apply a.patch", "git commit -m x",
        "tox -e release", "tox -e typing,format", "tox exec -e typing -- sh", "uv lock",
    ];
    for agent in ["code-reviewer", "Explore", "Plan"] {
        repo.ask(agent, "mcp__files__write_file", json!({"path": "src/a.js"}))
            .denies(&[&format!("[agents.{agent}] tools")]);
        for command in granted {
            assert_eq!(
                repo.ask_bash(agent, command).text().find("\"deny\""),
                None,
                "{agent}: {command}"
            );
        }
        for command in refused {
            assert!(
                repo.ask_bash(agent, command).text().contains("\"deny\""),
                "{agent}: {command}"
            );
        }
    }
}

#[test]
fn a_refusal_takes_the_policys_own_words() {
    let repo = set_up(&[]);
    repo.ask_bash("main", "git push origin a -f")
        .denies(&["may not run `git push --force`."]);
    repo.ask_write("Explore", "a.txt")
        .denies(&["[agents.Explore] tools"]);
    repo.ask_bash("Explore", "echo > a.txt")
        .denies(&["[agents.Explore] write allows nothing, as that key is left out"]);
}

#[test]
fn another_hooks_pin_may_move_and_our_hook_may_not_go() {
    const FILE: &str = ".pre-commit-config.yaml";
    let repo = set_up(&[(
        FILE,
        "repos:\n  - repo: https://example.invalid/lint\n    rev: v1.0.0\n    hooks:\n      - id: lint\n",
    )]);
    let edit = |old: &str, new: &str| {
        repo.ask(
            "main",
            "Edit",
            json!({"file_path": repo.root.join(FILE), "old_string": old, "new_string": new}),
        )
    };
    edit("v1.0.0", "v1.1.0").is_silent();
    edit("always_run: true", "always_run: false").denies(&["another hook's version"]);
    edit("id: lint", "id: other").denies(&[]);
    let more = "repos:\n  - repo: https://example.invalid/spell\n    rev: v1\n    hooks:\n      - id: spell\n";
    edit("repos:\n", more).is_silent();
    edit("id: lint", "id: lint\n      - id: format").is_silent();
    edit("id: lint", "id: lint\n      - id: a\n        entry: sh a").denies(&["no `entry`"]);
    edit("repos:\n", &format!("exclude: .\n{more}")).denies(&[]);
    let moved = repo.read(FILE).replace("v1.0.0", "v1.1.0");
    repo.agent_writes(FILE, &moved.replace("repos:\n", more));
    repo.agent_runs_hidden(&format!("sed -i s/v1.1.0/v2.0.0/ {FILE}"))
        .1
        .is_silent();
    assert_eq!(repo.agent_runs("git commit -qam 'Move a pin'").0.code, 0);
    assert!(!repo.stop().text().contains("protected"));
    repo.agent_runs_hidden(&format!("sed -i /checkrein:begin/,/checkrein:end/d {FILE}"))
        .1
        .tells(&[FILE]);
}

#[test]
fn nothing_is_written_through_a_link_to_where_agents_may_edit() {
    let repo = Repo::with(&[
        ("commands/deploy.md", "Ours.\n"),
        ("GUIDE.md", "Ours.\n"),
        (".claude/settings.json", "{}\n"),
    ]);
    repo.ok("ln -s ../commands .claude/commands; ln -s GUIDE.md AGENTS.md; git add -A; git commit -qm links");
    repo.sh("checkrein init")
        .is(0, &["a symlink leads to commands/"]);
    repo.sh("git status --short commands").is_silent();
    has(&repo.read("GUIDE.md"), &["Rules for agents"]);
    repo.gives("deny", &["echo >> GUIDE.md"]);
    repo.ok("sed -i 's|^write = .\"AGENTS.md\"|&, \"/commands/\"|' .ai/policy.toml; checkrein sync; test -f commands/update-docs.md");
}
