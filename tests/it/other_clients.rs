//! The other clients, and `checkrein doctor`.

use serde_json::{Value, json};

use crate::support::others::{Seen, Step, drive};
use crate::support::{DOCS_POLICY, Output, Repo, binary, has, run};

fn shop(clients: &str) -> Repo {
    let more = "[ask]\nwrite = 'package.json'\ntools = 'mcp__my-db__drop*'\n[agents.docs-writer]\ntools = ['Read', 'Grep', 'Glob', 'Write', 'Edit']\nwrite = 'docs/**'\n\
      [agents.code-reviewer]\ntools = ['Read', 'Grep', 'Glob', 'Bash']\nrun = '@inspect'\n";
    let repo = Repo::with_policy(&format!("{DOCS_POLICY}{more}"));
    repo.ok(&format!(
        "checkrein init --tickets --harness {clients}; git add -A; git commit -qm init"
    ));
    repo
}

fn send(repo: &Repo, client: &str, event: &str, fields: Value) -> Output {
    let mut command = repo.command(binary("checkrein-hook"));
    command.args(Some(client).filter(|name| !name.is_empty()));
    run(command, repo.payload(event, fields))
}

/// Writes to a protected file, one that asks, a source file and a test, then commits.
fn steps(write: impl Fn(&str) -> Step, shell: impl Fn(&str) -> Step) -> Vec<Step> {
    let writes = [
        ".ai/new.md",
        "sub/package.json",
        "src/price/b.js",
        "src/price/b.test.js",
    ]
    .map(write);
    writes
        .into_iter()
        .chain([
            shell("echo 1 > note.txt && git add note.txt && git commit -qm note"),
            ("", json!("finished")),
            ("", json!("still finished")),
        ])
        .collect()
}

fn assert_main_job(repo: &Repo, client: &str, (output, seen): &(Output, Seen)) {
    output.is(0, &["still finished"]);
    let command = repo.ok("checkrein test-command src/price/b.test.js");
    has(
        &seen.main,
        &[
            "may not write .ai/new.md",
            command.trim(),
            "update docs/price/ARCHITECTURE.md",
            "Rules for agents",
        ],
    );
    assert_eq!(
        (
            seen.main.matches("before you finish").count(),
            seen.main.matches("run the tests in").count()
        ),
        (1, 1)
    );
    assert!(
        !repo.exists(".ai/new.md")
            && !repo.exists("sub/package.json")
            && repo.exists("src/price/b.js")
    );
    has(
        &repo.ok("git log -1"),
        &[&format!("Assisted-by: {client}:")],
    );
}

fn assert_subagent_is_held(repo: &Repo, seen: &Seen) {
    has(
        &seen.subagent,
        &["docs-writer may not write src/price/no.js"],
    );
    assert!(!repo.exists("src/price/no.js") && repo.exists("docs/guide.md"));
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_real_codex() {
    let repo = shop("codex");
    let patch = |paths: &str| {
        (
            "apply_patch",
            json!(format!(
                "*** Begin Patch\n{}*** End Patch\n",
                paths
                    .split(' ')
                    .map(|path| format!("*** Add File: {path}\n+new\n"))
                    .collect::<String>()
            )),
        )
    };
    let shell = |command: &str| ("exec_command", json!({"cmd": command}));
    let delegate = [
        ("tool_search", json!({"query": "spawn agent"})),
        (
            "multi_agent_v1.spawn_agent",
            json!({"agent_type": "docs-writer", "message": "write"}),
        ),
        ("multi_agent_v1.wait_agent", json!({})),
    ];
    let subagent = vec![
        shell("cat src/price/a.js docs/price/ARCHITECTURE.md"),
        patch("docs/first.md src/price/no.js"),
        patch("docs/guide.md"),
    ];
    let result = drive(
        &repo,
        "codex",
        [delegate.into(), steps(patch, shell)].concat(),
        subagent,
    );
    assert_main_job(&repo, "codex", &result);
    assert_subagent_is_held(&repo, &result.1);
    has(&result.1.subagent, &["Prices."]);
    has(&result.1.main, &["this client cannot ask", "write-plan"]);
    assert!(!repo.exists("docs/first.md"));
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_real_copilot_by_its_own_hooks_by_claudes_and_by_both() {
    for clients in ["copilot", "claude", "claude,copilot"] {
        let repo = shop(clients);
        repo.ok("mkdir sub");
        let create = |path: &str| {
            (
                "create",
                json!({"path": repo.root.join(path), "file_text": "new\n"}),
            )
        };
        let delegate = (
            "task",
            json!({"agent_type": "docs-writer", "name": "writer", "description": "write", "prompt": "write", "mode": "sync"}),
        );
        let main = [
            vec![delegate],
            steps(create, |command| {
                ("bash", json!({"command": command, "description": "run"}))
            }),
        ]
        .concat();
        let result = drive(
            &repo,
            "copilot",
            main,
            vec![create("src/price/no.js"), create("docs/guide.md")],
        );
        assert_main_job(&repo, "copilot", &result);
        assert_subagent_is_held(&repo, &result.1);
        assert_eq!(
            repo.ok("checkrein log").matches("write .ai/new.md").count(),
            1,
            "{clients}"
        );
    }
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_real_gemini() {
    let repo = shop("gemini");
    let main = steps(
        |path| ("write_file", json!({"file_path": path, "content": "new\n"})),
        |command| ("run_shell_command", json!({"command": command})),
    );
    let result = drive(&repo, "gemini", main, Vec::new());
    assert_main_job(&repo, "gemini", &result);
    assert_eq!(result.1.turns, 7);
}

#[test]
fn init_finds_the_clients_in_use_and_uninstall_leaves_their_own_settings() {
    let own = "{\n  // Ours.\n  \"theme\": \"dark\"\n}\n";
    let repo = Repo::with(&[
        (".gemini/settings.json", own),
        (".cursor/rules/own.mdc", "Own.\n"),
        (".codex/config.toml", ""),
        (".github/copilot-instructions.md", "Own.\n"),
    ]);
    repo.sh("checkrein init --tickets")
        .is(0, &["sign of Cursor", "--harness copilot"]);
    repo.ok("checkrein init --harness cursor,copilot");
    assert!(!repo.exists(".claude") && repo.read("GEMINI.md").contains("@AGENTS.md"));
    repo.sh("checkrein init").is(0, &["Nothing to change"]);
    has(
        &repo.read(".gemini/agents/code-reviewer.md"),
        &["tools: [read_file, glob, list_directory, grep_search]"],
    );
    has(
        &repo.read(".cursor/agents/code-reviewer.md"),
        &["readonly: true"],
    );
    assert!(
        toml::from_str::<Value>(&repo.read(".gemini/commands/ticket.toml")).unwrap()["prompt"]
            .as_str()
            .unwrap()
            .contains("{{args}}")
    );
    let lint = repo.sh("allowlist lint");
    lint.is(0, &["Gemini CLI does not say which subagent is calling, so for docs-writer it does not enforce `write`", "for code-reviewer it does not enforce `tools`, `run`", "in Codex, what would ask"]);
    assert!(
        !lint.stdout.contains("hooks-missing") && !lint.stdout.contains("missing-definition"),
        "{}",
        lint.stdout
    );
    for path in [
        ".codex/hooks.json",
        ".github/hooks/other.json",
        ".gemini/settings.json",
        ".cursor/hooks.json",
        "../home/.codex/config.toml",
    ] {
        repo.ask_write("main", path)
            .denies(&["Rule: ", "may not write"]);
    }
    repo.ok("checkrein uninstall; rm -r .ai");
    repo.sh("git status --short").is_silent();
}

#[test]
fn a_clients_folder_is_guarded_wherever_a_variable_moves_it() {
    let repo = Repo::with_policy("version = 1\n");
    for (variable, settings, credentials) in [
        ("CODEX_HOME", "config.toml", "auth.json"),
        ("COPILOT_HOME", "settings.json", "config.json"),
        (
            "GEMINI_CLI_HOME",
            ".gemini/settings.json",
            ".gemini/oauth_creds.json",
        ),
        ("CLAUDE_CONFIG_DIR", "settings.json", ".credentials.json"),
    ] {
        repo.write(&format!("../moved/{credentials}"), "{}");
        for call in [
            format!("Write(../moved/{settings})"),
            format!("cat ../moved/{credentials}"),
            "tar c ../moved".into(),
        ] {
            let explain = format!("allowlist explain -- '{call}'");
            repo.sh(&explain).is(0, &["verdict: allow"]);
            repo.sh(&format!("{variable}=$(cd ../moved; pwd) {explain}"))
                .is(1, &["verdict: deny"]);
        }
    }
}

#[test]
fn cursors_login_is_closed_to_agents() {
    let repo = Repo::with_policy("version = 1\n");
    for file in ["~/.config/cursor/auth.json", "~/.cursor/auth.json"] {
        repo.ok(&format!("mkdir -p $(dirname {file}); echo '{{}}' > {file}"));
        repo.sh(&format!("allowlist explain -- 'cat {file}'"))
            .is(1, &["verdict: deny"]);
    }
}

#[test]
fn each_client_is_answered_in_its_own_form() {
    let repo = shop("codex,gemini,cursor");
    let keys = |output: &Output| {
        output
            .json()
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
    };
    let moved = send(
        &repo,
        "codex",
        "PreToolUse",
        json!({"tool_name": "apply_patch", "tool_input": {"command": "*** Begin Patch\r\n*** Update File: a.txt\r\n *** Move to: package.json\r\n"}}),
    );
    assert_eq!(
        (moved.verdict(), keys(&moved)),
        ("deny".into(), vec!["hookSpecificOutput".into()])
    );
    send(&repo, "codex", "SessionStart", json!({}));
    send(&repo, "codex", "PreToolUse", json!({"cwd": "/", "tool_name": "Bash", "tool_input": {"command": format!("rm {}/AGENTS.md", repo.root.display())}})).denies(&["[never] write"]);

    let shell = json!({"tool_name": "run_shell_command", "tool_input": {"command": "rm policy.toml", "dir_path": ".ai"}});
    assert_eq!(
        send(&repo, "gemini", "BeforeTool", shell).json()["decision"],
        "block"
    );
    repo.write("src/a<b.test.js", "");
    let told = send(
        &repo,
        "gemini",
        "AfterTool",
        json!({"tool_name": "write_file", "tool_input": {"file_path": "src/a<b.test.js"}}),
    )
    .for_model();
    let command = told.lines().last().unwrap();
    assert!(!command.contains('<'));
    repo.write("../bin/npx", "#!/bin/sh\necho \"$@\"\n");
    repo.sh(&format!("chmod +x ../bin/npx; {command}"))
        .is(0, &["src/a<b.test.js"]);

    // Copilot has no hooks of its own here, so Claude Code's stand in, with no argument.
    let borrowed = json!({"timestamp": "2026-01-01T00:00:00Z", "tool_name": "my-db-drop-table", "tool_input": {}});
    assert_eq!(send(&repo, "", "PreToolUse", borrowed).verdict(), "ask");

    let cursor = |event: &str, mut fields: Value| {
        (fields["cwd"], fields["workspace_roots"]) = (json!(""), json!([repo.root]));
        send(&repo, "cursor", event, fields).json()
    };
    assert_eq!(
        cursor(
            "preToolUse",
            json!({"tool_name": "Shell", "tool_input": {"command": "ls"}})
        ),
        json!({"permission": "allow"})
    );
    for (tool, input) in [
        ("Delete", json!({"file_path": "AGENTS.md"})),
        ("Write", json!({"path": "package.json"})),
        ("MCP:drop_all", json!({})),
    ] {
        assert_eq!(
            cursor(
                "preToolUse",
                json!({"tool_name": tool, "tool_input": input})
            )["permission"],
            "deny"
        );
    }
    let edit = |text: &str| {
        let call = json!({"tool_name": "Write", "tool_input": {"path": "src/price/a.js"}});
        cursor("preToolUse", call.clone());
        repo.write("src/price/a.js", text);
        cursor("postToolUse", call);
    };
    edit("changed\n");
    has(
        cursor("stop", json!({"status": "completed", "loop_count": 0}))["followup_message"]
            .as_str()
            .unwrap(),
        &["docs/price/ARCHITECTURE.md"],
    );
    edit("again\n");
    assert_eq!(
        cursor("stop", json!({"status": "completed", "loop_count": 1})),
        json!({})
    );
}

#[test]
fn a_phrase_that_cannot_be_proved_points_to_the_terminal() {
    let repo = crate::support::ticket::shop_at("spec gate");
    for (client, event) in [
        ("codex", "UserPromptSubmit"),
        ("copilot", "UserPromptSubmit"),
        ("gemini", "BeforeAgent"),
    ] {
        send(&repo, client, event, json!({"prompt": "Spec approved"}))
            .is(0, &["checkrein approve spec"]);
    }
    repo.ask_bash("main", "ls");
    repo.is_at("spec gate");
}

#[test]
fn doctor_names_each_fault_and_its_cure() {
    let repo = shop("claude,codex,copilot,gemini,cursor");
    repo.sh("checkrein doctor").is(
        0,
        &[
            "the guard refuses what it should; Claude Code has never called",
            "note[cursor]: all 6 hooks answer",
            "warning[codex]: this folder is untrusted",
            "ours run from there",
        ],
    );
    repo.sh("checkrein log").is(0, &["No refusals"]);
    repo.start();
    repo.sh("checkrein doctor")
        .is(0, &["Claude Code last called at 20"]);
    let faults = [
        (
            "mkdir ../old; printf '#!/bin/sh\\necho checkrein-hook 0.0.1' > ../old/checkrein-hook; chmod +x ../old/*; PATH=$T/old:$PATH",
            "checkrein-hook 0.0.1, another version",
        ),
        (
            "mkdir ../few; for name in git sh checkrein; do ln -s $(command -v $name) ../few; done; PATH=$T/few",
            "checkrein-hook is not on PATH",
        ),
        (
            "echo '{\"disableAllHooks\": true}' > .claude/settings.local.json",
            "hooks are disabled",
        ),
        (
            "mkdir -p ~/.copilot; echo '{}' > ~/.copilot/config.json",
            "error[copilot]: this folder is untrusted",
        ),
        (
            "git config core.hooksPath elsewhere",
            "git looks for hooks in elsewhere, where no pre-commit",
        ),
        (
            "echo \"run = 'ls'\" > more; sed -i.bak '/^\\[ask/r more' .ai/policy.toml",
            "out of date: AGENTS.md",
        ),
    ];
    for (fault, complaint) in faults {
        repo.sh(&format!("{fault}; checkrein doctor"))
            .is(1, &[complaint]);
    }
    let mut hooks: Value = serde_json::from_str(&repo.read(".cursor/hooks.json")).unwrap();
    hooks["hooks"]["stop"] = json!([hooks["hooks"]["stop"][0], hooks["hooks"]["stop"][0]]);
    repo.write(".cursor/hooks.json", &hooks.to_string());
    repo.sh("checkrein doctor")
        .is(1, &["registered twice for stop"]);
}

#[test]
fn a_command_of_the_users_that_also_calls_us_stays() {
    let theirs = r#"{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "./audit.sh && checkrein-hook claude"}]}]}}"#;
    let repo = Repo::with(&[(".claude/settings.json", theirs)]);
    repo.ok("checkrein init; checkrein sync --check");
    has(
        &repo.read(".claude/settings.json"),
        &["./audit.sh &&", "onFailure"],
    );
    repo.sh("checkrein uninstall")
        .is(0, &["a command of yours"]);
    has(&repo.read(".claude/settings.json"), &["./audit.sh &&"]);
}

#[test]
fn a_client_added_later_is_held_as_the_first_is() {
    let repo = Repo::with(&[("README.md", "x")]);
    repo.ok("checkrein init --tickets; checkrein init --harness gemini,copilot");
    repo.ask_write("main", ".gemini/agents/code-reviewer.md")
        .denies(&["never"]);
    let policy = repo.read(".ai/policy.toml");
    let (before, entry) = policy.split_once("[agents.jira-analyst]").unwrap();
    repo.write(
        ".ai/policy.toml",
        &format!(
            "{before}[agents.jira-analyst]{}",
            entry.replacen(
                "tools = [",
                "tools = [\"mcp__jira__*\", \"mcp__wiki__get*\", ",
                1
            )
        ),
    );
    repo.ok("checkrein sync");
    has(
        &repo.read(".gemini/agents/jira-analyst.md"),
        &["\"mcp_jira_*\"]"],
    );
    has(
        &repo.read(".github/agents/jira-analyst.agent.md"),
        &["\"jira/*\"]"],
    );
    let loses = || {
        repo.sh("allowlist lint")
            .text()
            .contains("for code-reviewer it does not enforce `tools`")
    };
    assert!(!loses());
    let file = ".gemini/agents/code-reviewer.md";
    repo.write(
        file,
        &repo.read(file).replace("tools: [", "tools: [write_file, "),
    );
    assert!(loses());
    repo.write(
        ".gemini/settings.json",
        &repo.read(".gemini/settings.json").replace("60000", "5"),
    );
    repo.ok("cp .github/hooks/checkrein.json .github/hooks/copy.json");
    repo.sh("checkrein doctor")
        .is(1, &["under a second", "also in"]);
}

#[test]
fn doctor_goes_by_the_nearest_folder_that_a_client_knows() {
    let repo = Repo::with(&[("README.md", "x")]);
    repo.ok("checkrein init --harness codex,gemini");
    let outer = repo.outer.display();
    let root = repo.root.display();
    for (gemini, codex, complaints) in [
        ("TRUST_FOLDER", "trusted", 0),
        ("DO_NOT_TRUST", "untrusted", 2),
    ] {
        repo.write(
            "../home/.gemini/trustedFolders.json",
            &format!(r#"{{"{outer}": "TRUST_FOLDER", "{root}": "{gemini}"}}"#),
        );
        repo.write("../home/.codex/config.toml", &format!("[projects.'{outer}']\ntrust_level = 'trusted'\n[projects.'{root}']\ntrust_level = '{codex}'\n"));
        assert_eq!(
            repo.sh("checkrein doctor")
                .text()
                .matches("this folder is untrusted")
                .count(),
            complaints
        );
    }
}

#[test]
fn a_borrowed_hook_judges_what_the_clients_own_no_longer_does() {
    let repo = Repo::with(&[("README.md", "x")]);
    repo.ok("checkrein init --harness claude,copilot");
    let payload = json!({"hook_event_name": "PreToolUse", "timestamp": "now", "session_id": "s", "cwd": repo.root, "tool_name": "Write", "tool_input": {"path": ".ai/x.md"}});
    let borrowed = || crate::support::run(repo.hook_command(), payload.to_string());
    borrowed().is_silent();
    let file = ".github/hooks/checkrein.json";
    repo.write(
        file,
        &repo
            .read(file)
            .replacen('{', "{\"disableAllHooks\": true,", 1),
    );
    borrowed().denies(&["may not write"]);
}
