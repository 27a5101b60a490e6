//! What `init` makes of a repository that has a life of its own.

use serde_json::json;

use crate::support::{Repo, SOURCE, has};

fn set_up(files: &[(&str, &str)]) -> (Repo, String) {
    let repo = Repo::with(files);
    let said = repo.ok("checkrein init && git add -A && git commit -qnm init");
    // A team's own agent may earn a warning. The policy must not.
    assert!(!repo.ok("allowlist lint").contains("policy.toml"));
    (repo, said)
}

#[test]
fn a_rule_is_written_only_if_the_history_bears_it_out() {
    let repo = Repo::with(&[
        ("src/api/a.c", ""),
        ("src/ui/b.c", ""),
        ("CHANGELOG.md", ""),
        ("docs/a.md", ""),
        ("schema.sql", ""),
        ("model.c", ""),
    ]);
    repo.ok("for n in $(seq 8); do
        echo $n | tee -a src/api/a.c CHANGELOG.md; git commit -qam api
        echo $n >>src/ui/b.c; git commit -qam ui
        echo $n | tee -a schema.sql model.c; git commit -qam db
    done; checkrein init");
    let policy = repo.read(".ai/policy.toml");
    has(
        &policy,
        &[
            "last 24 changes, it applied to 8 and would have fired on 0",
            "when = [\"src/api/**\"]",
            "No test command was found",
        ],
    );
    assert!(!policy.contains("[rules.docs]"));
    let more = repo.ok("checkrein replay --suggest | tee -a .ai/policy.toml; allowlist lint");
    has(
        &more,
        &["when = [\"/schema.sql\"]\nrequire = [\"/model.c\"]"],
    );
    assert!(!more.contains("CHANGELOG"));
}

#[test]
fn the_teams_own_limits_bind_every_client() {
    let settings = r#"{"permissions": {"deny": ["Read(./config/master.key)", "Bash(make deploy:*)", "WebFetch(domain:a.test)"], "ask": ["Bash(make seed)", "Bash(git push * main)"]}}"#;
    let (repo, said) = set_up(&[
        (".claude/settings.json", settings),
        (
            ".cursorignore",
            "\u{feff}vault/*\r\n!vault/README\r\nnode_modules/\r\n",
        ),
        (
            ".claude/agents/checker.md",
            "---\nname: checker\ndescription: Checks\ndisallowedTools: Write, Edit\n---\nCheck.\n",
        ),
    ]);
    has(
        &said,
        &[
            "4 limits from .claude/settings.json",
            "WebFetch(domain:a.test)",
        ],
    );
    repo.gives(
        "deny",
        &["cat config/master.key", "make deploy X=1", "cat vault/k"],
    );
    repo.gives("ask", &["make seed", "git push origin main"]);
    repo.gives(
        "allow",
        &[
            "cat node_modules/a/b.js",
            "make",
            "cat vault/README",
            "git push origin topic",
        ],
    );
    repo.ask_write("checker", "a.js").denies(&["tools"]);
}

#[test]
fn what_worked_before_init_still_works() {
    let (repo, _) = set_up(&[
        (".gitignore", ".claude/reporter/\n"),
        ("templates/app/AGENTS.md", "x\n"),
        (".env.staging.example", "A=\n"),
    ]);
    repo.ask_write("main", ".claude/agent-memory/helper/MEMORY.md")
        .is_silent();
    repo.agent_runs_hidden("mkdir .claude/reporter; date >.claude/reporter/last.json")
        .1
        .is_silent();
    repo.gives(
        "allow",
        &[
            "cp -r templates/app templates/other",
            "cat .env.staging.example",
            "echo A=1 >/tmp/no-such/.env && cat /tmp/no-such/.env",
        ],
    );
    repo.ok("echo A=1 >../.env");
    repo.gives("deny", &["echo x >src/AGENTS.md", "cat ../.env"]);
}

#[test]
fn init_tells_of_clashes_and_of_what_it_left_out() {
    let repo = Repo::with(&[
        (".claude/commands/ticket.md", "Ours.\n"),
        (".gitignore", ".claude/rules\n"),
        (".github/copilot-instructions.md", ""),
    ]);
    repo.sh("checkrein init --tickets").is(
        0,
        &[
            "has the name of our `ticket`",
            "git ignores .claude/rules/",
            "init --harness copilot",
        ],
    );
    assert!(!repo.exists(".github/hooks"));
}

#[test]
fn the_first_commit_is_small() {
    let (repo, _) = set_up(&[("go.mod", "module a\n")]);
    let lines: usize = repo
        .ok("git show --numstat --format= | awk '{n += $1} END {print n}'")
        .trim()
        .parse()
        .unwrap();
    assert!(lines <= 250, "{lines}");
    assert!(repo.ok("git show --name-only --format=").lines().count() <= 10);
    repo.ok("git clone -q . ../ci; cd ../ci; checkrein sync --check");
}

#[test]
fn uninstall_gives_back_empty_things() {
    let files = [
        ("CLAUDE.md", ""),
        ("AGENTS.md", "\n"),
        (
            ".claude/settings.json",
            "{\"hooks\": {\"SessionStart\": []}}",
        ),
        (".gitattributes", "* text=auto"),
    ];
    let (repo, _) = set_up(&files);
    repo.ok("checkrein init --ci github --owner @org/leads; checkrein uninstall; git add -A");
    assert_eq!(
        repo.ok("git diff --cached --name-only HEAD^"),
        ".ai/policy.toml\n"
    );
}

#[test]
fn ci_gets_a_workflow_and_owners() {
    let (repo, _) = set_up(&[("CODEOWNERS", "* @org/all # everyone\r\n")]);
    repo.ok("checkrein init --ci github");
    has(
        &repo.read("CODEOWNERS"),
        &["/.ai/ @org/all\r\n", "/.claude/ @org/all\r\n"],
    );
    has(
        &repo.read(".github/workflows/checkrein.yml"),
        &["checkrein check --base"],
    );
    repo.sh("checkrein init --ci github")
        .is(0, &["Nothing to change"]);
}

#[test]
fn a_script_is_judged_by_what_it_runs() {
    let scripts = json!({"workspaces": ["p/*"], "scripts": {"release": "npm run build && npm run up", "preup": "npm publish", "up": "true",
        "build": "rm -rf dist; cat .env; npm run build", "nuke": "terraform destroy", "env": "dotenv --", "all": "run-s test up", "test": "prisma migrate reset"}});
    let (repo, _) = set_up(&[
        ("package.json", &scripts.to_string()),
        (
            "p/a/package.json",
            r#"{"name": "@x/a", "scripts": {"ship": "npm publish"}}"#,
        ),
    ]);
    repo.gives(
        "deny",
        &[
            "npm run release",
            "yarn release",
            "pnpm run env npm publish",
            "npm run all",
            "npx turbo run ship",
            "pnpm --filter @x/a ship",
            "npm run ship -w p/a",
            "cd p/a && bun ship",
        ],
    );
    repo.gives("ask", &["npm run nuke"]);
    repo.gives("allow", &["npm run build", "npm test", "npm run ship"]);
}

#[test]
fn a_refusal_gives_the_teams_message() {
    let repo = Repo::with_policy(
        "version = 1\n[never]\nrun = ['yarn', { match = 'npm', message = 'Use pnpm here.' }]\n[ask]\nwrite = [{ match = 'db/', message = 'Ask the DBA.' }]",
    );
    repo.ask_bash("main", "npm i").denies(&["Use pnpm here."]);
    repo.ask_bash("main", "yarn").denies(&["Do it another way"]);
    repo.ask_write("main", "db/a.sql").asks(&["Ask the DBA."]);
}

#[test]
fn a_local_set_up_can_become_the_teams() {
    let repo = Repo::with(&[("a", "")]);
    repo.ok("git worktree add -q ../linked; cd ../linked; checkrein init --local; checkrein sync --check; allowlist show");
    repo.sh("checkrein init").is(0, &["--shared"]);
    has(
        &repo.ok("checkrein init --shared >/dev/null; git add -A; git status --short"),
        &[".ai/policy.toml", ".claude/agents/", "AGENTS.md"],
    );
}

#[test]
fn a_checkout_from_before_init_says_that_it_is_unguarded() {
    let (repo, _) = set_up(&[("a", "")]);
    repo.ok("git switch -q --detach HEAD^");
    has(&repo.start().for_user(), &["nothing here is guarded"]);
}

/// Runs each `$` line of the tutorial, and looks for each line that it shows as output.
#[test]
fn the_tutorial_works_as_written() {
    let page = std::fs::read_to_string(format!("{SOURCE}/docs/tutorial.md")).unwrap();
    let repo = Repo::bare_folder();
    let mut printed = String::new();
    let blocks = page
        .split("```console\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    for line in blocks.flat_map(str::lines) {
        match line.strip_prefix("$ ") {
            Some(command) => printed = repo.sh(command).text(),
            None => has(&printed, &[line.trim()]),
        }
    }
    has(&printed, &["is yours, and stays"]);
}

#[test]
fn the_picture_shows_todays_output() {
    let repo = Repo::bare_folder();
    let drawn = repo.ok(&format!("{SOURCE}/packaging/draw-demo"));
    assert_eq!(
        drawn,
        std::fs::read_to_string(format!("{SOURCE}/packaging/demo.svg")).unwrap(),
        "run packaging/draw-demo >packaging/demo.svg"
    );
}
