//! Secret values stay out of what the model sees.

use serde_json::{Value, json};

use crate::support::{Output, Repo, binary, has, run};

pub const KEY: &str = concat!("k9Zq7Lm2", "Xv4Tb8Rw");
const POLICY: &str = "version = 1\n[never]\nread = ['.env', 'secrets/**']\n";

fn project(policy: &str) -> Repo {
    let repo = Repo::with(&[
        (".ai/policy.toml", policy),
        (".gitignore", ".env\n"),
        ("src/a.js", "API_KEY\n"),
    ]);
    repo.write(
        ".env",
        &format!("API_KEY={KEY}\nPORT=3000\nNODE_ENV=development\n"),
    );
    repo.start();
    repo
}

/// What the model gets of a command that succeeds.
fn shown((output, hook): (Output, Output)) -> String {
    let replaced = if hook.stdout.is_empty() {
        Value::Null
    } else {
        hook.json()["hookSpecificOutput"]["updatedToolOutput"].take()
    };
    if replaced.is_null() {
        output.text()
    } else {
        crate::support::claude::strings(&replaced)
    }
}

fn send(repo: &Repo, client: &str, event: &str, call: Value) -> Output {
    let mut hook = repo.command(binary("checkrein-hook"));
    hook.arg(client);
    run(hook, repo.payload(event, call))
}

#[test]
fn a_value_is_masked_whatever_prints_it_and_ordinary_ones_stay() {
    let repo = project(POLICY);
    let printed = shown(repo.agent_runs_hidden("cat .env"));
    has(
        &printed,
        &["API_KEY=[masked by checkrein: API_KEY]\nPORT=3000\nNODE_ENV=development"],
    );
    for printed in [
        shown(repo.agent_runs("grep -rn KEY .")),
        shown(repo.agent_runs_hidden("cut -d= -f2 .env >&2")),
    ] {
        assert!(
            printed.contains("[masked") && !printed.contains(KEY),
            "{printed}"
        );
    }
    repo.agent_runs("echo 3000 development").1.is_silent();
    has(&repo.ok("checkrein log"), &["masked", "API_KEY"]);
    repo.sh(&format!("grep -r {KEY} .git --exclude-dir=content"))
        .is(1, &[]);
}

#[test]
fn a_file_as_people_save_it_is_masked_the_same() {
    for content in [
        format!("\u{feff}API_KEY={KEY}\r\nA=1\r\n").into_bytes(),
        [
            b"# caf\xe9\n",
            format!("export API_KEY = '{KEY}'").as_bytes(),
        ]
        .concat(),
    ] {
        let repo = project(POLICY);
        std::fs::write(repo.root.join(".env"), content).unwrap();
        has(
            &shown(repo.agent_runs(&format!("echo got {KEY}."))),
            &["got [masked by checkrein: API_KEY]."],
        );
    }
}

#[test]
fn values_come_from_deep_files_new_files_the_home_folder_and_variables() {
    let repo = project(POLICY);
    let values = [
        "Qw7Er8Ty9Ui0Op1A",
        "Zx2Cv3Bn4Ml5Kj6H",
        "Gf7Ds8Aq9Wz0Sx1E",
        "Dc2Rf3Vt4Gb5Yh6N",
    ];
    repo.write("apps/web/.env", &format!("DEEP_TOKEN={}\n", values[0]));
    repo.types("Go on");
    repo.write(
        "secrets/new.json",
        &json!({"password": values[1]}).to_string(),
    );
    repo.write(
        "../home/.aws/credentials",
        &format!("[default]\naws_secret_access_key = {}\n", values[2]),
    );
    let mut call = repo.call("main", "Bash", json!({"command": "./print"}));
    call["tool_response"] = json!({"stdout": values.join(" "), "stderr": ""});
    let mut hook = repo.hook_command();
    hook.env("GITHUB_TOKEN", values[3]);
    let reply = run(hook, repo.payload("PostToolUse", call)).stdout;
    has(
        &reply,
        &[
            "DEEP_TOKEN",
            "password",
            "aws_secret_access_key",
            "GITHUB_TOKEN",
        ],
    );
    assert!(!values.iter().any(|value| reply.contains(value)), "{reply}");
}

#[test]
fn where_output_cannot_be_replaced_the_person_is_told_what_to_rotate() {
    let repo = project(POLICY);
    let hook = repo.agent_runs_hidden("cat .env; exit 1").1;
    has(&hook.for_user(), &["API_KEY", "Rotate"]);
    assert!(!hook.text().contains(KEY));
}

#[test]
fn a_search_that_would_open_a_secret_is_refused_where_it_cannot_be_masked() {
    let repo = project(POLICY);
    let codex = |command: &str| {
        send(
            &repo,
            "codex",
            "PreToolUse",
            repo.call("main", "Bash", json!({"command": command})),
        )
    };
    for command in [
        "grep -rn KEY .",
        "rg -uu KEY",
        "git grep --no-index KEY",
        "find . -type f | xargs grep KEY",
    ] {
        codex(command).denies(&[".env"]);
    }
    codex("grep -r KEY").denies(&["--exclude=.env"]);
    for command in [
        "grep -rn KEY . --exclude=.env",
        "grep -rn KEY src",
        "grep -rl KEY .",
        "grep -r --include='*.js' KEY .",
        "rg KEY",
        "git grep KEY",
    ] {
        codex(command).is_silent();
    }
}

#[test]
fn loading_passes_and_printing_what_was_loaded_does_not() {
    let repo = project(POLICY);
    #[rustfmt::skip]
    repo.gives("allow", &[
        "source .env; npm test", "set -a; . ./.env; set +a; npm test | tail", "export $(grep -v '^#' .env | xargs) && npm test",
        "env $(cat .env) npm test", "node --env-file=.env a.js", "docker run --env-file .env app",
        "source .env; curl -H \"Authorization: $API_KEY\" localhost", "source .env; echo $HOME; npm test",
    ]);
    #[rustfmt::skip]
    repo.gives("deny", &[
        "source .env; env", "source .env; npm test; echo $API_KEY", "source .env; printenv API_KEY; npm test", "source .env; npm test; set",
        "source .env; k=$API_KEY; npm test; printf %s \"$k\"", "echo $(cat .env)", "cat .env",
    ]);
    let repo = project(&format!(
        "{POLICY}[agents.tester]\nrun = ['source', 'npm test']\n"
    ));
    repo.ask_bash("tester", "source .env; npm test")
        .denies(&["read .env"]);
}

#[test]
fn credentials_in_the_home_folder_and_commands_that_print_a_token() {
    let repo = project("version = 1\n");
    repo.ok("cd; mkdir .ssh .aws; touch .ssh/{id_ed25519,id_ed25519.pub,work,config} .aws/{credentials,config} .npmrc");
    #[rustfmt::skip]
    repo.gives("deny", &[
        "cat ~/.ssh/id_ed25519", "cd ~/.ssh && base64 work", "cat ~/.ssh/*", "grep -r . ~/.aws", "cp ~/.npmrc .", "gh auth token",
        "echo $(gh auth token)", "gcloud auth print-access-token",
    ]);
    repo.ask(
        "main",
        "Read",
        json!({"file_path": repo.outer.join("home/.aws/credentials")}),
    )
    .denies(&["[protect] secrets"]);
    #[rustfmt::skip]
    repo.gives("allow", &[
        "cat ~/.ssh/id_ed25519.pub ~/.ssh/config ~/.aws/config", "ls ~/.ssh", "ssh -i ~/.ssh/id_ed25519 host true", "aws s3 ls",
        "gh auth status", "GITHUB_TOKEN=$(gh auth token) npm test", "aws ecr get-login-password | docker login --password-stdin r",
    ]);
}

#[test]
fn a_mask_is_not_written_back_over_the_value() {
    let repo = project(POLICY);
    repo.write("config.js", &format!("key = '{KEY}'\n"));
    let input = json!({"file_path": repo.root.join("config.js"), "content": "key = '[masked by checkrein: API_KEY]'\n"});
    repo.ask("main", "Write", input)
        .denies(&["write a mask over a secret"]);
}

#[test]
fn nothing_is_masked_in_observe_mode_or_with_the_switch_off() {
    for policy in [
        format!("mode = 'observe'\n{POLICY}"),
        format!("{POLICY}[protect]\nsecrets = false\n"),
    ] {
        project(&policy).agent_runs_hidden("cat .env").1.is_silent();
    }
}

#[test]
fn a_placeholder_from_the_example_file_is_no_secret() {
    let repo = project(POLICY);
    repo.ok("echo OPENAI_API_KEY=your-api-key-here | tee .env.example >> .env");
    repo.agent_runs("cat .env.example").1.is_silent();
}

#[test]
fn a_real_value_that_was_copied_into_the_example_file_stays_secret() {
    let repo = project(POLICY);
    repo.ok("cp .env .env.example");
    assert!(!shown(repo.agent_runs("cat .env.example")).contains(KEY));
}

#[test]
fn values_come_from_settings_files_of_any_name_that_git_does_not_track() {
    for (path, text) in [
        (".dev.vars", "API_KEY=@"),
        ("infra/terraform.tfvars", "db_password = \"@\""),
        ("config/app.yml", "stripe:\n  api_key: @"),
        (
            "appsettings.Development.json",
            "{\"Jwt\": {\"Key\": \"@\"}}",
        ),
    ] {
        // The file is written in mid-turn, so no survey knows it.
        for command in [
            format!("cat {path}"),
            "grep -rn k9Zq .".into(),
            "sh show.sh".into(),
        ] {
            let repo = Repo::with(&[
                (".ai/policy.toml", POLICY),
                ("show.sh", &format!("cat {path}")),
            ]);
            repo.start();
            repo.write(path, &text.replace('@', KEY));
            has(&shown(repo.agent_runs(&command)), &["[masked"]);
        }
    }
    let repo = Repo::with(&[
        (".ai/policy.toml", POLICY),
        ("fixture.json", &json!({"token": KEY}).to_string()),
    ]);
    repo.start();
    repo.write("en.json", r#"{"password": "Enter your password"}"#);
    repo.agent_runs("cat fixture.json en.json").1.is_silent();
}

#[test]
fn the_main_work_trees_values_are_masked_in_a_linked_one() {
    let mut repo = Repo::with(&[(".ai/policy.toml", POLICY), ("web/a.js", "")]);
    repo.write("web/.dev.vars", &format!("API_KEY={KEY}\n"));
    repo.ok("git worktree add -q ../linked");
    repo.root = repo.outer.join("linked");
    repo.start();
    has(
        &shown(repo.agent_runs(&format!("echo {KEY}"))),
        &["[masked"],
    );
}

#[test]
fn after_init_plain_settings_may_be_read_and_an_untracked_dotenv_with_a_secret_may_not() {
    let repo = Repo::with(&[
        (".env.development", "PORT=3000\n"),
        ("demo/.env", "FOO=bar\n"),
    ]);
    repo.ok("checkrein init; echo PORT=1 > .env.test; echo PORT=1 > .env");
    repo.write(".env.production", &format!("API_KEY={KEY}\n"));
    repo.write(".dev.vars", &format!("API_KEY={KEY}\n"));
    repo.start();
    repo.gives(
        "allow",
        &[
            "cat .env.development demo/.env .env.test .dev.vars",
            "source .env.production; npm test",
        ],
    );
    repo.gives("deny", &["cat .env", "base64 .env.production"]);
    let call = repo.call("main", "Bash", json!({"command": "cat .dev.vars"}));
    send(&repo, "codex", "PreToolUse", call).denies(&["read the secrets in .dev.vars"]);
}

#[test]
fn what_cannot_be_masked_is_named() {
    let repo = project(POLICY);
    let utf16: Vec<_> = format!("\u{feff}API_KEY={KEY}\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    std::fs::write(repo.root.join(".env"), &utf16).unwrap();
    has(
        &shown(repo.agent_runs(&format!("echo {KEY}"))),
        &["[masked"],
    );

    std::fs::write(repo.root.join(".env"), utf16.split_at(2).1).unwrap();
    has(&repo.start().for_user(), &["not masked", ".env"]);
    repo.start().is_silent();
    has(&repo.sh("checkrein doctor").text(), &["not masked", ".env"]);

    let mut call = repo.call("main", "Bash", json!({"command": "./print"}));
    call["tool_response"] = json!({"stdout": "@@"});
    let payload = repo
        .payload("PostToolUse", call)
        .replace("@@", &" ".repeat(65 << 20));
    has(
        &run(repo.hook_command(), payload).for_user(),
        &["Bash", "64 MiB"],
    );
}

/// Runs a command as Claude Code does: after the lines that the hooks left for its shell.
fn in_clients_shell(repo: &Repo, command: &str) -> Output {
    let file = repo.outer.join("env.sh");
    let mut hook = repo.hook_command();
    hook.env("CLAUDE_ENV_FILE", &file);
    run(hook, repo.payload("SessionStart", json!({})));
    let lines = std::fs::read_to_string(file).unwrap();
    repo.sh(&format!(
        "{lines}true && eval {}",
        shlex::try_quote(command).unwrap()
    ))
}

#[test]
fn the_shell_masks_a_failing_command_and_keeps_its_streams_and_status() {
    let repo = project(POLICY);
    let output = in_clients_shell(
        &repo,
        "cat .env; cut -c1-20 .env >&2; printf 'no end'; exit 7",
    );
    assert_eq!(output.code, 7);
    assert_eq!(
        output.stdout,
        "API_KEY=[masked by checkrein: API_KEY]\nPORT=3000\nNODE_ENV=development\nno end"
    );
    has(
        &output.stderr,
        &["API_KEY=[masked", "The real values are unchanged"],
    );
    has(&repo.ok("checkrein log"), &["masked", "API_KEY"]);
    assert_eq!(in_clients_shell(&repo, "kill -TERM $$").code, 143);
    assert_eq!(
        in_clients_shell(&repo, "seq 200000 | tee all").stdout,
        repo.read("all")
    );
}

#[test]
fn the_shells_filter_streams_and_outlives_the_command_that_left_a_process_behind() {
    let repo = project(POLICY);
    in_clients_shell(&repo, "true");
    let script = repo.read("../env.sh")
        + "echo early; until grep -q early log; do sleep 0.01; done\n\
           (until [ -e go ]; do sleep 0.01; done; cat .env; echo survived) &";
    repo.write("script", &script);
    repo.ok("bash -c \"$(cat script)\" > log 2>&1; touch go; until grep -q survived log; do sleep 0.01; done");
    has(&repo.read("log"), &["early\nAPI_KEY=[masked"]);
}
