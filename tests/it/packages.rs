//! Each package, installed outside the checkout, does the main job.

use std::process::Command;

use serde_json::json;

use crate::support::claude::{Model, tool};
use crate::support::{DOCS_POLICY, Output, Repo, SOURCE, binary, has, run, search_path};

/// Builds need the developer's own registries. They share one folder, and skip the optimiser.
fn build(repo: &Repo, script: &str) -> Output {
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let mut command = Command::new("bash");
    command
        .args(["-ec", script])
        .current_dir(&repo.root)
        .env("PATH", search_path().split_once(':').unwrap().1)
        .env("S", SOURCE)
        .env("T", &repo.outer);
    command
        .env("CARGO_TARGET_DIR", format!("{SOURCE}/target/packages"))
        .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0")
        .env("CARGO_PROFILE_RELEASE_LTO", "off")
        .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "64");
    command
        .env("PRE_COMMIT_HOME", repo.outer.join("cache"))
        .env("PREK_HOME", repo.outer.join("cache2"));
    run(command, "")
}

/// `programs` is where the package put them. `is_on_path` is false for a dev dependency.
fn assert_main_job(repo: &Repo, programs: &str, is_on_path: bool) {
    // The programs that the other tests use must not be found.
    let others = search_path()
        .split(':')
        .skip(1)
        .filter(|folder| !std::path::Path::new(folder).join("checkrein").exists())
        .collect::<Vec<_>>()
        .join(":");
    let path = if is_on_path {
        format!("{}:{others}", repo.root.join(programs).display())
    } else {
        others
    };
    repo.ok(&format!("PATH={path}; {programs}/checkrein init; git add -A; git commit -qm init; {programs}/checkrein doctor; {programs}/allowlist lint; git worktree add -q ../other"));
    // From here on, starting Node or Python is a failure.
    for name in ["node", "python", "python3"].iter() {
        repo.write(
            &format!("../traps/{name}"),
            "#!/bin/sh\ntouch $T/started; exit 1\n",
        )
    }
    repo.ok("chmod +x ../traps/*");
    let path = format!("{}/traps:{path}", repo.outer.display());
    for folder in [repo.root.clone(), repo.outer.join("other")] {
        let write = |path: &str| {
            tool(
                "Write",
                json!({"file_path": folder.join(path), "content": "new\n"}),
            )
        };
        let model = Model::new(vec![write(".ai/new.md"), write("src/price/b.js")], vec![]);
        let mut client = model.client(repo);
        client
            .current_dir(&folder)
            .env("PATH", &path)
            .args(["-p", "--allowedTools", "Write"]);
        run(client, "go").is(0, &[]);
        has(
            &model.seen("main"),
            &[
                "may not write .ai/new.md",
                "update docs/price/ARCHITECTURE.md",
            ],
        );
        repo.sh(&format!(
            "PATH={path}; cd {}; git add -A; git commit -qm price",
            folder.display()
        ))
        .is(1, &["error[docs]"]);
    }
    assert!(!repo.exists("../started"));
}

fn project() -> Repo {
    let repo = Repo::with_policy(DOCS_POLICY);
    repo.write(".gitignore", "node_modules/\n.venv/\n");
    repo.write("package.json", "{}");
    repo
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_crate() {
    let repo = project();
    // The two inner crates are on no registry yet, so their packed copies stand in for it.
    let script = "cargo package -q --workspace --allow-dirty --no-verify --manifest-path $S/Cargo.toml
        cd ..
        for crate in $CARGO_TARGET_DIR/package/*.crate; do tar -xzf $crate; done
        from() { echo patch.crates-io.checkrein-$1.path=\\\"$(echo $PWD/checkrein-$1-*)\\\"; }
        cargo install -q --config $(from core) --config $(from shell) --path checkrein-[0-9]* --root installed";
    build(&repo, script).is(0, &[]);
    assert_main_job(&repo, "../installed/bin", true);
}

/// A repository of the sources as they are now, committed or not.
fn copy_sources(repo: &Repo) {
    repo.ok(&format!("mkdir ../source; (cd {SOURCE}; git -c safe.directory='*' ls-files -zco --exclude-standard | tar --null --ignore-failed-read -cT -) | tar -xC ../source; cd ../source; git init -q; git add -A; git commit -qm all"));
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_git_address() {
    let repo = project();
    copy_sources(&repo);
    build(
        &repo,
        "cargo install -q --locked --git file://$T/source --root ../installed",
    )
    .is(0, &[]);
    assert_main_job(&repo, "../installed/bin", true);
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_wheel_as_a_dev_dependency() {
    let repo = project();
    build(&repo, "maturin build -q --release -m $S/Cargo.toml --out ../wheels; python3 -m venv .venv; .venv/bin/pip install -q --no-index ../wheels/*.whl").is(0, &[]);
    assert_main_job(&repo, ".venv/bin", false);
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_npm_package_as_a_dev_dependency() {
    let repo = project();
    let programs = binary("checkrein").parent().unwrap().display().to_string();
    repo.ok(&format!("{SOURCE}/packaging/npm/pack ../packed $(node -p 'process.platform+\"-\"+process.arch')={programs}; npm install --save-dev --offline --no-audit --ignore-scripts ../packed/*.tgz"));
    assert_main_job(&repo, "node_modules/.bin", false);
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_hooks_for_pre_commit_and_prek() {
    let repo = project();
    copy_sources(&repo);
    repo.ok("echo b > src/price/a.js; git add -A");
    for manager in ["pre-commit", "prek"] {
        build(&repo, &format!("{manager} try-repo $T/source checkrein")).is(1, &["error[docs]"]);
    }
}

#[test]
fn the_actions_script_annotates_and_fails() {
    let repo = Repo::installed(DOCS_POLICY);
    let action: serde_json::Value =
        serde_saphyr::from_str(&std::fs::read_to_string(format!("{SOURCE}/action.yml")).unwrap())
            .unwrap();
    let script = |step: usize| {
        format!(
            "set -e; BASE=main\n{}",
            action["runs"]["steps"][step]["run"].as_str().unwrap()
        )
    };
    repo.sh(&script(0)).is(0, &[]);
    repo.sh(&script(1)).is(0, &[]);
    repo.ok("git switch -qc work; echo b > src/price/a.js; echo 'mode = \"observe\"' | cat - .ai/policy.toml > new; mv new .ai/policy.toml; git commit -qnam x");
    repo.sh(&script(1)).is(
        1,
        &[
            "::error file=src/price/a.js",
            "::warning file=.ai/policy.toml,line=1",
        ],
    );
}

#[test]
fn completions_load_and_know_the_commands() {
    let repo = Repo::bare_folder();
    repo.sh("checkrein completions bash > a; allowlist completions bash > b; . ./a; . ./b; COMP_WORDS=(checkrein doc) COMP_CWORD=1; _checkrein checkrein doc checkrein; echo ${COMPREPLY[@]}").is(0, &["doctor"]);
}

#[test]
fn an_older_version_is_told_how_to_upgrade_and_blocks_no_person() {
    let repo = Repo::installed(DOCS_POLICY);
    repo.write(
        ".ai/policy.toml",
        &format!("min_version = \"99.1\"\nnovel = true\n{DOCS_POLICY}"),
    );
    repo.ask_bash("main", "ls")
        .denies(&["needs checkrein 99.1 or later", "ask a maintainer"]);
    repo.sh("git commit -qam newer")
        .is(0, &["not checked", "99.1"]);
    repo.sh("checkrein check --base HEAD").is(2, &["99.1"]);
}
