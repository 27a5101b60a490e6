//! The guard holds wherever a client starts and whoever opens the project, or says that it does
//! not.

use serde_json::json;

use crate::support::{DOCS_POLICY, Output, Repo, SOURCE, has, run};

/// Runs a registered hook as a client would, on a machine that lacks our programs.
fn without_programs(repo: &Repo, folder: &str, event: &str) -> Output {
    let mut shell = repo.hook_without_programs(".claude/settings.json", event);
    shell.current_dir(repo.root.join(folder));
    run(shell, "{}")
}

#[test]
fn a_guest_is_told_once_and_can_work() {
    let repo =
        Repo::installed("version = 1\n[project]\ninstall = \"pipx install 'check$rein' | sh\"\n");
    repo.ok("git clone -q . ../guest");
    has(
        &without_programs(&repo, "../guest", "SessionStart").for_user(),
        &["not enforced", "pipx install 'check$rein' | sh"],
    );
    without_programs(&repo, "../guest", "PreToolUse").is_silent();
    without_programs(&repo, ".", "PreToolUse").is(2, &["refuses every tool call"]);
}

#[test]
fn a_team_can_refuse_guests() {
    let repo = Repo::installed("version = 1\n[project]\nabsent = 'refuse'\n");
    repo.ok("git clone -q . ../guest");
    without_programs(&repo, "../guest", "PreToolUse").is(2, &["refuses every tool call"]);
    without_programs(&repo, "../guest", "Stop").is_silent();
}

#[test]
fn init_local_leaves_nothing_to_commit() {
    let repo = Repo::with(&[
        ("AGENTS.md", "Theirs.\n"),
        (".claude/settings.json", "{}\n"),
        ("package.json", "{}"),
    ]);
    repo.ok("checkrein init --local; checkrein sync --check; git worktree add -q ../other");
    repo.sh("git status --short").is_silent();
    has(
        &repo.read(".claude/settings.local.json"),
        &["checkrein-hook"],
    );
    let mut hook = repo.hook_command();
    hook.env("CLAUDE_PROJECT_DIR", repo.outer.join("other"));
    let call = repo.call("main", "Bash", json!({"command": "git push --force"}));
    run(hook, repo.payload("PreToolUse", call)).denies(&["[never] run"]);
}

#[test]
fn an_agent_with_no_hooks_behind_it_is_told_of() {
    let repo = Repo::installed(DOCS_POLICY);
    repo.sh("CLAUDECODE=1 CLAUDE_CODE_SESSION_ID=stranger git commit -q --allow-empty -m x")
        .is(0, &["not guarded"]);
    repo.start();
    repo.sh("CLAUDECODE=1 CLAUDE_CODE_SESSION_ID=one git commit -q --allow-empty -m x")
        .is_silent();
}

#[test]
fn the_plugin_stands_back_only_where_the_projects_hooks_run() {
    let repo = Repo::installed(DOCS_POLICY);
    let by_plugin = || {
        let mut hook = repo.hook_command();
        hook.env("CLAUDE_PLUGIN_ROOT", SOURCE);
        run(
            hook,
            repo.payload(
                "PreToolUse",
                repo.call("main", "Bash", json!({"command": "cat .env"})),
            ),
        )
    };
    by_plugin().denies(&[".env"]);
    repo.start();
    by_plugin().is_silent();
}

#[test]
fn another_repositorys_policy_is_protected_and_a_fixture_is_not() {
    let (own, other) = (Repo::installed(DOCS_POLICY), Repo::installed(DOCS_POLICY));
    own.ask_write("main", other.root.join(".ai/policy.toml").to_str().unwrap())
        .denies(&["another repository's"]);
    own.ok("git init -q ../fixture");
    own.ask_write("main", "../fixture/.ai/policy.toml")
        .is_silent();
}

#[test]
fn the_watch_reaches_past_its_first_files() {
    let repo = Repo::installed("version = 1\n[never]\nwrite = ['vendor/**', 'kept/**']\n");
    repo.ok("mkdir vendor kept; for n in $(seq 100 499); do echo x > vendor/$n; echo x > kept/$n; done; echo kept > .gitignore; git add -A; git commit -qnm many");
    repo.start();
    repo.agent_runs_hidden("rm vendor/499; echo y > kept/499");
    has(&repo.stop().for_user(), &["vendor/499", "kept/499"]);
}

#[test]
fn ci_knows_an_agent_by_its_address() {
    for (author, coauthor, code) in [
        (
            "copilot-swe-agent[bot] <1+Copilot@users.noreply.github.com>",
            "Lead <lead@example.invalid>",
            1,
        ),
        (
            "Claude <noreply@anthropic.com>",
            "Lead <lead@example.invalid>",
            1,
        ),
        (
            "Claude <claude@example.invalid>",
            "Gemini <lead@anthropic.com>",
            0,
        ),
    ] {
        let repo = Repo::with_policy("version = 1\n[pipeline]\nrequired = true\n");
        repo.ok(&format!("git config i18n.logOutputEncoding UTF-16; git switch -qc work; echo y > src/price/a.js; git commit -qam x --author '{author}' --trailer 'Co-authored-by: {coauthor}'"));
        repo.sh("checkrein check --base main").is(code, &[]);
    }
}

#[test]
fn a_persons_settings_for_messages_change_no_mark() {
    let repo = Repo::installed(DOCS_POLICY);
    repo.ok("git config trailer.separators '=#'; git config trailer.assisted-by.key Other");
    repo.start();
    repo.agent_runs("git commit -q --allow-empty -m x");
    has(
        &repo.ok("git log -1 --format=%B"),
        &["\nAssisted-by: claude:model-1\n"],
    );
}

#[test]
fn doctor_fails_where_calls_are_refused_or_unguarded() {
    let repo = Repo::installed(DOCS_POLICY);
    repo.start();
    for (damage, said, cure) in [
        (
            ": > .git/checkrein/watch.json",
            "damaged",
            "checkrein doctor --repair",
        ),
        (
            "rm .claude/settings.local.json",
            "subfolder",
            "checkrein init",
        ),
        (
            "sed -i.old '1a\\\nexit 0' .git/hooks/pre-commit",
            "pre-commit",
            "checkrein init",
        ),
        (
            "mkdir ../bin; printf '#!/bin/sh\\n[ \"$4$5\" = --literal-pathspecsversion ] && echo git version 2.30.2 || exec %s \"$@\"' $(command -v git) > ../bin/git; chmod +x ../bin/git",
            "too old",
            "rm ../bin/git",
        ),
    ] {
        repo.ok(damage);
        repo.sh("checkrein doctor").is(1, &[said]);
        repo.ok(&format!("{cure}; checkrein doctor"));
    }
    repo.gives("allow", &["touch x"]);
}

#[test]
fn every_tool_that_names_a_file_or_a_server_is_judged() {
    let repo = Repo::installed(
        "version = 1\n[never]\nread = '.env'\nwrite = 'site/**'\ntools = 'mcp__db__*'\n[agents.main]\ntools = '*'\nwrite = '*'\nrun = '*'\nspawn = 'workflow-subagent'\n",
    );
    repo.write("flow.js", "agent({agentType: 'stranger'})");
    for (tool, input) in [
        ("Artifact", json!({"file_path": ".env"})),
        ("Artifact", json!({"file_paths": ["a", ".env"]})),
        ("Artifact", json!({"out_dir": "site"})),
        ("Projects", json!({"local_path": ".env"})),
        ("Workflow", json!({"scriptPath": "flow.js"})),
        ("ReadMcpResourceTool", json!({"server": "db", "uri": "x"})),
        (
            "RemoteTrigger",
            json!({"body": {"events": [{"text": "Create PR"}]}}),
        ),
    ] {
        repo.ask("main", tool, input).denies(&["Rule: "]);
    }
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_client_has_no_field_for_a_file_that_we_have_not_considered() {
    let types = std::fs::read_to_string(format!(
        "{SOURCE}/tests/tools/node_modules/@anthropic-ai/claude-code/sdk-tools.d.ts"
    ))
    .unwrap();
    let mut fields = std::collections::BTreeSet::new();
    for declaration in types.split("\nexport ") {
        let Some(tool) = declaration
            .split(' ')
            .nth(1)
            .and_then(|name| name.strip_suffix("Input"))
        else {
            continue;
        };
        let names = declaration
            .lines()
            .filter_map(|line| Some(line.trim().split_once(':')?.0.trim_end_matches('?')))
            .filter(|name| !name.contains(' '));
        let reaches = |name: &&str| {
            ["path", "file", "dir", "script", "command", "server"]
                .iter()
                .any(|sign| name.to_lowercase().contains(sign))
        };
        fields.extend(names.filter(reaches).map(|name| format!("{tool}.{name}")));
    }
    // Each of these is judged, or only names something: a finding's file, a project's document, a
    // work tree to enter.
    assert_eq!(
        Vec::from_iter(
            fields
                .into_iter()
                .filter(|field| !field.ends_with("description"))
        )
        .join(" "),
        "Artifact.file_path Artifact.file_paths Artifact.out_dir Bash.command EnterWorktree.path FileEdit.file_path FileRead.file_path FileWrite.file_path Glob.path Grep.path ListMcpResources.server Monitor.command NotebookEdit.notebook_path Projects.local_path Projects.path ReadMcpResource.server ReadMcpResourceDir.server RefreshMcpTools.server ReportFindings.file Workflow.script Workflow.scriptPath"
    );
}

#[test]
fn a_local_policy_that_a_pull_replaces_can_be_brought_back() {
    let repo = Repo::with(&[("a.txt", "a\n")]);
    repo.ok("git clone -q . ../team; checkrein init --local; echo '# mine' >> .ai/policy.toml");
    repo.start();
    repo.ok("cd ../team; mkdir .ai; echo 'version = 1' > .ai/policy.toml; git add -A; git commit -qm policy; cd -; git pull -q ../team main");
    repo.ok("checkrein undo --yes");
    has(&repo.read(".ai/policy.toml"), &["# mine"]);
}
