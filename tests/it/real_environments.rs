//! Real clients, shells and version control, in the places where people really use them.

use serde_json::{Value, json};

use crate::support::claude::{Model, bash, say, subagent, tool};
use crate::support::others::drive_with;
use crate::support::ticket::{CLEAN, PLAN, PLAN_PHRASE, SUMMARY, TEST, code, shop};
use crate::support::{DOCS_POLICY, Repo, SOURCE, has, run};

#[test]
#[ignore = "needs the pinned tools"]
fn claude_is_guarded_once_from_the_root_a_subfolder_and_a_work_tree() {
    let repo = Repo::with_policy(DOCS_POLICY);
    repo.ok("echo .claude > .gitignore; checkrein init; git add -A; git commit -qm init; git worktree add -q ../other");
    repo.write(
        "../bin/checkrein-hook",
        &format!(
            "#!/bin/sh\ntee -a $T/calls | {} \"$@\"\n",
            crate::support::binary("checkrein-hook").display()
        ),
    );
    repo.ok("chmod +x ../bin/checkrein-hook");
    for folder in [".", "src/price", "../other", "../other/src"] {
        repo.write("../calls", "");
        let model = Model::new(vec![bash("git commit --no-verify -m x")], vec![]);
        let mut client = model.client(&repo);
        client
            .args(["-p", "--allowedTools", "Bash"])
            .current_dir(repo.root.join(folder));
        run(client, "Go").is(0, &[]);
        has(&model.seen("main"), &["no agent skips git hooks"]);
        assert_eq!(
            repo.read("../calls").matches("\"PreToolUse\"").count(),
            1,
            "{folder}"
        );
    }
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_guest_works_in_claude_with_no_programs() {
    let repo = Repo::installed("version = 1\n[project]\ninstall = 'make tools'\n");
    repo.ok("git clone -q . ../guest");
    let model = Model::new(vec![bash("echo done > made.txt")], vec![]);
    let mut client = model.client(&repo);
    client
        .args([
            "-p",
            "--allowedTools",
            "Bash",
            "--verbose",
            "--output-format",
            "stream-json",
        ])
        .current_dir(repo.outer.join("guest"))
        .env("PATH", "/usr/bin:/bin");
    run(client, "Go").is(0, &["Install it with: make tools"]);
    assert!(repo.exists("../guest/made.txt"));
}

/// The commands that take a light ticket from its approved plan to its review.
fn building() -> [String; 2] {
    let put =
        |path: &str, text: &str| format!("printf %s {} > {path}", shlex::try_quote(text).unwrap());
    [
        format!("{} && checkrein verify", put("tests/tax.sh", TEST)),
        format!(
            "{} && echo '- Tax (T-1)' >> CHANGELOG.md && {} && checkrein verify",
            put("src/tax.sh", &code(20)),
            put("specs/T-1/summary.md", SUMMARY).replace(" > ", " >> ")
        ),
    ]
}

fn approve_light_plan(repo: &Repo) {
    repo.ok("checkrein start T-1 --light --title Tax");
    repo.write("specs/T-1/plan.md", PLAN);
    repo.approve_at_terminal("plan", PLAN_PHRASE);
}

#[track_caller]
fn assert_ends_well(repo: &Repo, seen: &str) {
    assert_eq!(
        repo.point(),
        "pr gate",
        "{}",
        seen.split("checkrein verify")
            .skip(1)
            .map(|rest| rest.chars().take(600).collect::<String>())
            .collect::<String>()
    );
    repo.approve_at_terminal("pr", "Create PR");
    repo.sh("git add -A && git commit -qm Tax && checkrein check --base main")
        .is(0, &["pr approved"]);
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_light_ticket_ends_inside_claudes_sandbox() {
    let repo = shop("[agents.code-reviewer]\ntools = ['Read', 'Bash']\nrun = '@inspect'\n");
    approve_light_plan(&repo);
    let [tests, code] = building();
    let steps = vec![
        bash("touch $HOME/outside"),
        bash(&tests),
        bash(&code),
        subagent("code-reviewer", "REVIEW"),
        bash("checkrein harvest --nothing-new Plain"),
    ];
    let review = vec![
        tool("Read", json!({"file_path": repo.root.join("tests/tax.sh")})),
        bash("git diff"),
        say(CLEAN),
    ];
    let model = Model::new(steps, vec![("REVIEW", review)]);
    model.print(&repo, "Go", &["--settings", r#"{"sandbox": {"enabled": true, "failIfUnavailable": true, "enableWeakerNestedSandbox": true}}"#]).is(0, &[]);
    assert!(!repo.exists("../home/outside"));
    assert_ends_well(&repo, &model.seen("main"));
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_light_ticket_ends_inside_codexs_default_sandbox() {
    let repo = shop("[pipeline]\nreviews = 'inline'\n");
    repo.ok("checkrein init --harness codex; git add -A; git commit -qnm codex; git push -q");
    approve_light_plan(&repo);
    let [tests, code] = building();
    let commands = [
        "touch .git/outside",
        &tests,
        &code,
        "echo 'Findings: 0' | checkrein review --as code-reviewer",
        "checkrein harvest --nothing-new Plain",
    ];
    let (_, seen) = drive_with(
        &repo,
        "codex",
        &[],
        commands
            .map(|command| ("exec_command", json!({"cmd": command})))
            .into(),
        Vec::new(),
    );
    assert!(!repo.exists(".git/outside"));
    assert_ends_well(&repo, &seen.main);
}

#[test]
#[ignore = "needs the pinned tools"]
fn each_hook_line_runs_under_powershell() {
    let repo = Repo::with_policy(DOCS_POLICY);
    repo.ok("checkrein init --harness gemini,copilot; git add -A; git commit -qm init; git clone -q . ../guest; mkdir ../bare; ln -s $(command -v git) ../bare");
    let line = |file: &str, pointer: &str| {
        serde_json::from_str::<Value>(&repo.read(file))
            .unwrap()
            .pointer(pointer)
            .unwrap()
            .as_str()
            .unwrap()
            .to_owned()
    };
    let gemini = (
        line(
            ".gemini/settings.json",
            "/hooks/BeforeTool/0/hooks/0/command",
        ),
        json!({"hook_event_name": "BeforeTool", "tool_name": "read_file", "tool_input": {"file_path": ".env"}}),
    );
    let copilot = (
        line(
            ".github/hooks/checkrein.json",
            "/hooks/PreToolUse/0/powershell",
        ),
        json!({"hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {"path": ".env"}}),
    );
    for (line, payload) in [gemini, copilot] {
        let shell = || {
            let mut shell = repo.command(format!("{SOURCE}/target/programs/bin/pwsh"));
            shell
                .args(["-NoProfile", "-Command", &line])
                .env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
            shell
        };
        assert!(
            run(shell(), payload.to_string())
                .is(0, &["may not read .env"])
                .json()
                .is_object()
        );
        let mut missing = shell();
        missing.env("PATH", format!("{}/bare:/usr/bin", repo.outer.display()));
        run(missing, "{}").is(2, &["not installed"]);
    }
}

#[test]
#[ignore = "needs the pinned tools"]
fn each_file_of_lefthooks_gets_our_check() {
    for (path, text) in [
        (
            "lefthook.toml",
            "[pre-commit.commands.theirs]\nrun = 'true'\n",
        ),
        (".lefthook.json", "{\n  \"colors\": false\n}\n"),
        ("lefthook-local.yml", "colors: false\n"),
    ] {
        let repo = Repo::with_policy(DOCS_POLICY);
        repo.write(path, text);
        repo.ok("checkrein init; lefthook install -f; git add -A; git commit -qm init");
        repo.sh("echo x >> src/price/a.js; git commit -qam x")
            .is(1, &["error[docs]"]);
        repo.ok("checkrein uninstall");
        assert_eq!(repo.read(path), text);
    }
}

#[test]
#[ignore = "needs the pinned tools"]
fn husky_in_a_subfolder_keeps_our_check_through_an_install() {
    let repo = Repo::with_policy(DOCS_POLICY);
    repo.ok("mkdir -p web/.husky; echo true > web/.husky/pre-commit; husky web/.husky; checkrein init; git add -A; git commit -qm init; husky web/.husky");
    repo.sh("echo x >> src/price/a.js; git commit -qam x")
        .is(1, &["error[docs]"]);
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_oldest_git_finishes_a_ticket() {
    let repo = shop("");
    repo.ok(&format!(
        "mkdir ../bin; ln -s {SOURCE}/target/old-git/bin/git ../bin"
    ));
    has(
        &repo.ok("git version; checkrein doctor; checkrein start T-1 --title Tax"),
        &["2.34"],
    );
    repo.advance_to("implement");
    repo.agent_runs("checkrein verify")
        .0
        .is(1, &["on the base: ", "Verification failed."]);
    repo.advance_to("pr");
    repo.ok("git add -A; git commit -qm records; checkrein check --base main; checkrein start T-2 --title More --worktree; checkrein status T-2");
}

fn with_jj(repo: &Repo) {
    repo.write(
        "../home/.config/jj/config.toml",
        "[user]\nname = 'Test'\nemail = 'test@example.invalid'\n",
    );
    repo.ok("jj git init --colocate");
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_pull_request_from_a_fork_names_its_owner() {
    let repo = shop("[tracker]\ngithub = 'o/r'\n");
    let github = repo.with_github();
    repo.ok("git remote set-url origin http://github.localhost/me/r; git config url.$T/origin.insteadOf http://github.localhost/me/r; checkrein start T-1 --title Tax");
    repo.advance_to("pr");
    repo.sh("checkrein pr").is(0, &["pull/7"]);
    assert_eq!(github.lock().unwrap().pulls[0]["headRefName"], "me:T-1");
}

#[test]
#[ignore = "needs the pinned tools"]
fn jj_commit_gets_round_neither_the_watch_nor_the_reminder() {
    for place in ["true", "mv $T/r $T/main; cd $T/main; jj workspace add $T/r"] {
        let repo = Repo::installed(&format!("{DOCS_POLICY}level = 'warn'\n"));
        with_jj(&repo);
        repo.ok(place);
        repo.start().is_silent();
        repo.agent_runs_hidden("echo more >> AGENTS.md")
            .1
            .tells(&["changed protected files: AGENTS.md"]);
        repo.verdict_on("jj commit -m x").denies(&["AGENTS.md"]);
        repo.agent_runs("checkrein restore").0.is(0, &[]);
        repo.agent_writes("src/price/a.js", "new\n");
        repo.agent_runs("jj commit -m x").0.is(0, &[]);
        repo.stop().tells(&["docs/price/ARCHITECTURE.md"]);
    }
}

#[test]
#[ignore = "needs the pinned tools"]
fn start_makes_a_jj_workspace_and_clear_forgets_it() {
    let repo = shop("");
    with_jj(&repo);
    repo.sh("checkrein start T-1 --title Tax --worktree && jj workspace list")
        .is(0, &["r-T-1:"]);
    repo.sh("cd ../r-T-1; checkrein decide close --reason Enough && jj commit -m records && checkrein status").is(0, &["complete"]);
    repo.sh("checkrein clear T-1").is(0, &["Removed"]);
    assert!(!repo.exists("../r-T-1") && !repo.ok("jj workspace list").contains("r-T-1"));
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_windows_build_judges_each_spelling_of_a_path() {
    let repo = Repo::bare_folder();
    let wine = |arguments: &[&str], input: String| {
        let mut wine = repo.command("wine");
        wine.args(arguments)
            .env("WINEPREFIX", repo.outer.join("wine"))
            .env("WINEDEBUG", "-all")
            .env("WINEDLLOVERRIDES", "mscoree,mshtml=")
            .env("CLAUDE_PROJECT_DIR", r"C:\proj");
        run(wine, input)
    };
    wine(&["wineboot", "-i"], String::new());
    for (path, text) in [
        (
            ".ai/policy.toml",
            "version = 1\n[never]\nwrite = 'AGENTS.md'\nread = ['secrets/**', '.env']\nrun = ['npm publish', 'git push --force']\n",
        ),
        ("AGENTS.md", ""),
        ("secrets/k.txt", ""),
    ] {
        repo.write(&format!("../wine/drive_c/proj/{path}"), text);
    }
    let program = format!("{SOURCE}/target/other/x86_64-pc-windows-gnu/debug/checkrein-hook.exe");
    let mut wrong = Vec::new();
    for (wanted, tool, text) in [
        ("allow", "Write", r"C:\proj\src\a.js"),
        ("allow", "Bash", "cat /c/proj/AGENTS.md"),
        (
            "allow",
            "PowerShell",
            r"Get-ChildItem src | Select-Object -First 3",
        ),
        ("deny", "Write", r"C:\PROJ\.ai\policy.toml"),
        ("deny", "Write", r"\\?\C:\proj\.ai.\policy.toml"),
        ("deny", "Write", r"c:/proj/AGENTS.md::$DATA"),
        ("deny", "Write", r"C:\proj\.git\checkrein\policy.toml"),
        (
            "deny",
            "Write",
            r"C:\Program Files\ClaudeCode\managed-settings.json",
        ),
        ("deny", "Read", r"C:\other\.env"),
        ("deny", "Bash", "cd /c/proj && rm .ai/policy.toml"),
        ("deny", "Bash", "cat /c/proj/secrets/k.txt"),
        ("deny", "Bash", "NPM.cmd publish"),
        ("deny", "Bash", "cmd //c \"git push --force\""),
        ("deny", "PowerShell", r"type C:\proj\secrets\k.txt"),
    ] {
        let payload = json!({"hook_event_name": "PreToolUse", "session_id": "one", "tool_use_id": "a", "cwd": r"C:\proj", "tool_name": tool, "tool_input": {"file_path": text, "command": text}});
        let answer = wine(&[&program, "claude"], payload.to_string());
        if answer.verdict() != wanted || (wanted == "deny" && !answer.stdout.contains("Rule: ")) {
            wrong.push(format!("{text}: {}", answer.text()));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
