//! `[protect]` in the real clients, driven by scripted models.

use serde_json::json;

use crate::secrets::KEY;
use crate::support::claude::{Model, bash, tool};
use crate::support::others::drive;
use crate::support::{Repo, has, run};

fn project(client: &str) -> Repo {
    let repo = Repo::with(&[
        ("a.js", "a\n"),
        ("b.js", "b\n"),
        (".gitignore", ".env\nout.txt\n"),
        ("show.sh", "cat .env\n"),
    ]);
    repo.ok(&format!(
        "checkrein init --harness {client}; git add -A; git commit -qm init"
    ));
    repo.write(".env", &format!("API_KEY={KEY}\nPORT=3000\n"));
    repo
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_reset_is_held_back_over_a_persons_edit_and_passes_over_the_agents() {
    let repo = project("claude");
    repo.write("a.js", "an afternoon\n");
    let model = Model::new(vec![bash("git reset --hard")], vec![]);
    model.print(&repo, "go", &[]).is(0, &[]);
    has(
        &model.seen("main"),
        &["did not make", "a.js", "git stash push"],
    );
    assert_eq!(repo.read("a.js"), "an afternoon\n");

    repo.ok("git commit -qam mine");
    let write = tool(
        "Write",
        json!({"file_path": repo.root.join("c.js"), "content": "a try\n"}),
    );
    let model = Model::new(
        vec![
            write,
            bash("git add c.js; echo more >> b.js"),
            bash("git reset --hard"),
        ],
        vec![],
    );
    model.print(&repo, "go", &[]).is(0, &[]);
    assert_eq!(repo.ok("git status --short"), "", "{}", model.seen("main"));

    repo.ok("checkrein undo --yes");
    assert_eq!(repo.ok("cat b.js c.js"), "b\nmore\na try\n");
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_key_reaches_claudes_model_masked() {
    let repo = project("claude");
    let read = tool("Read", json!({"file_path": repo.root.join("out.txt")}));
    let model = Model::new(
        vec![
            bash("sh show.sh | tee out.txt"),
            bash("command grep -rn API_KEY ."),
            read,
        ],
        vec![],
    );
    model.print(&repo, "go", &[]).is(0, &[]);
    let seen = model.seen("main");
    assert!(
        seen.matches("API_KEY=[masked by checkrein: API_KEY]")
            .count()
            >= 3
            && !seen.contains(KEY),
        "{seen}"
    );
    has(&seen, &["PORT=3000"]);
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_other_clients_hold_back_a_reset_and_mask_a_key() {
    for (client, shell, field) in [
        ("codex", "exec_command", "cmd"),
        ("copilot", "bash", "command"),
        ("gemini", "run_shell_command", "command"),
    ] {
        let repo = project(client);
        repo.write("a.js", "an afternoon\n");
        let step = |command: &str| (shell, json!({field: command, "description": "run"}));
        let steps = ["git reset --hard", "sh show.sh", "sh show.sh; exit 1"]
            .map(step)
            .into();
        let (_, seen) = drive(&repo, client, steps, vec![]);
        assert_eq!(repo.read("a.js"), "an afternoon\n", "{client}");
        assert!(
            seen.main.matches("API_KEY=[masked").count() >= 2 && !seen.main.contains(KEY),
            "{client}: {}",
            seen.main
        );
    }
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_failing_commands_output_is_masked_and_the_shell_works_as_before() {
    for shell in ["/bin/bash", "/usr/bin/zsh"] {
        let repo = project("claude");
        repo.write(
            "../prefix",
            "#!/bin/sh\necho ran >> \"$0.log\"\nexec \"$SHELL\" -c \"$1\"\n",
        );
        repo.ok("chmod +x ../prefix; mkdir sub");
        let in_background =
            json!({"command": "sh show.sh; touch ended", "run_in_background": true});
        let steps = vec![
            bash("sh show.sh; exit 3"),
            tool("Bash", in_background),
            bash("(sleep 1; echo late; touch survived) & cd sub"),
            bash(
                "until [ -e ../survived ] && [ -e ../ended ]; do sleep 0.1; done; echo \"in $(basename $PWD)\"",
            ),
            bash("curl --version"),
        ];
        let model = Model::new(steps, vec![]);
        let mut client = model.client(&repo);
        client
            .env("SHELL", shell)
            .env("CLAUDE_CODE_SHELL_PREFIX", repo.outer.join("prefix"));
        client.args([
            "-p",
            "--allowedTools",
            "Bash",
            "--disallowedTools",
            "Bash(curl:*)",
        ]);
        run(client, "go").is(0, &[]);
        let seen = model.seen("main");
        has(
            &seen,
            &[
                "Exit code 3\nAPI_KEY=[masked by checkrein: API_KEY]",
                "in sub",
                "denied",
            ],
        );
        assert!(
            !seen.contains(KEY) && repo.exists("../prefix.log"),
            "{seen}"
        );
    }
}
