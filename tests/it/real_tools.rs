//! Our commands and hooks under the real test runners, hook managers and formatters.

use crate::support::{DOCS_POLICY, Repo, SOURCE};

/// Runs the printed command from another folder. Each test file leaves a mark in `$T/ran`.
#[track_caller]
fn assert_runs_only(repo: &Repo, file: &str) {
    let command = repo.ok(&format!(
        "checkrein test-command {}",
        shlex::try_quote(file).unwrap()
    ));
    repo.ok(&format!(": > $T/ran; cd /; {command}"));
    assert_eq!(repo.read("../ran"), "wanted", "{command}");
}

fn link_modules(repo: &Repo, folder: &str) {
    repo.ok(&format!(
        "ln -s '{SOURCE}/tests/tools/node_modules' '{folder}/node_modules'"
    ));
}

#[test]
#[ignore = "needs the pinned tools"]
fn javascript_commands_run_that_file_and_no_other() {
    let runners = [
        (r#""devDependencies": {"jest": "30"}"#, "", "test.js"),
        (
            r#""devDependencies": {"vitest": "4"}"#,
            "import {test} from 'vitest';",
            "test.mjs",
        ),
        (
            r#""devDependencies": {"@playwright/test": "1"}"#,
            "const {test} = require('@playwright/test');",
            "spec.js",
        ),
        (
            r#""scripts": {"test": "node --test"}"#,
            "const test = require('node:test');",
            "test.js",
        ),
    ];
    for lockfile in ["package-lock.json", "pnpm-lock.yaml", "yarn.lock"] {
        for (manifest, import, suffix) in runners {
            let repo = Repo::with(&[
                ("package.json", "{}"),
                (lockfile, ""),
                ("web app/package.json", &format!("{{{manifest}}}")),
            ]);
            repo.write(
                "../home/.config/pnpm/config.yaml",
                "verifyDepsBeforeRun: false\n",
            );
            link_modules(&repo, "web app");
            for (folder, mark) in [("[id]", "wanted"), ("i", "other")] {
                let body = format!(
                    "process.getBuiltinModule('fs').appendFileSync(process.env.T + '/ran', '{mark}')"
                );
                repo.write(
                    &format!("web app/(shop)/{folder}/it's.{suffix}"),
                    &format!("{import}\ntest('a', () => {{ {body} }});\n"),
                );
            }
            assert_runs_only(&repo, &format!("web app/(shop)/[id]/it's.{suffix}"));
        }
    }
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_pytest_command_runs_that_file_and_no_other() {
    let test = |mark: &str| {
        format!(
            "import os\ndef test_a():\n    open(os.environ['T'] + '/ran', 'a').write('{mark}')\n"
        )
    };
    let repo = Repo::with(&[
        ("api/pyproject.toml", ""),
        ("api/my tests/test_a.py", &test("wanted")),
        ("api/my tests/test_ab.py", &test("other")),
    ]);
    assert_runs_only(&repo, "api/my tests/test_a.py");
}

#[test]
#[ignore = "compiles a crate"]
fn the_cargo_command_runs_that_file_and_no_other() {
    let test = |mark: &str| {
        format!(
            "#[test]\nfn a() {{ let f = std::env::var(\"T\").unwrap() + \"/ran\"; std::fs::write(&f, std::fs::read_to_string(&f).unwrap() + \"{mark}\").unwrap() }}\n"
        )
    };
    let repo = Repo::with(&[
        (
            "Cargo.toml",
            "[workspace]\nmembers = ['core']\nresolver = '2'\n",
        ),
        (
            "core/Cargo.toml",
            "[package]\nname = 'shop'\nedition = '2021'\n",
        ),
        ("core/src/lib.rs", "mod price;\nmod cart;\n"),
        ("core/src/price.rs", &test("wanted")),
        ("core/src/cart.rs", &test("other")),
        ("core/tests/api.rs", &test("wanted")),
        ("core/tests/api_two.rs", &test("other")),
    ]);
    assert_runs_only(&repo, "core/tests/api.rs");
    assert_runs_only(&repo, "core/src/price.rs");
}

#[test]
#[ignore = "needs the pinned tools"]
fn each_hook_manager_runs_our_check_after_its_own_hooks() {
    let framework = "repos:\n  - repo: local\n    hooks:\n      - {id: theirs, name: theirs, entry: touch ../ran, language: system, pass_filenames: false}\n";
    for (path, text, install) in [
        (".husky/pre-commit", "touch ../ran\n", "husky"),
        (
            "lefthook.yml",
            "pre-commit:\n  commands:\n    format:\n      run: touch ../ran\n",
            "lefthook install",
        ),
        (
            "lefthook.yml",
            "pre-commit:\n  jobs:\n    - run: touch ../ran\n",
            "lefthook install",
        ),
        (".pre-commit-config.yaml", framework, "pre-commit install"),
        (".pre-commit-config.yaml", framework, "prek install"),
    ] {
        let repo = Repo::with_policy(DOCS_POLICY);
        repo.write(path, text);
        repo.ok(&format!(
            "{install}; checkrein init; git add -A; git commit -qm init; rm ../ran; git switch -qc work"
        ));
        repo.sh("echo x >> src/price/a.js; git commit -qam x")
            .is(1, &["error[docs]"]);
        assert!(repo.exists("../ran"), "{install}");
        repo.sh("checkrein waive docs --reason typo; git commit -qam x; git log -1")
            .is(0, &["Waived-Rule: docs: typo"]);
    }
}

#[test]
#[ignore = "needs the pinned tools"]
fn installing_husky_raises_no_alarm() {
    let repo = Repo::with_policy(DOCS_POLICY);
    repo.write(".husky/pre-commit", "true\n");
    repo.write("package.json", r#"{"scripts": {"prepare": "husky"}}"#);
    repo.ok("checkrein init; git add -A; git commit -qm init");
    repo.start();
    let (output, hook) = repo.agent_runs("pnpm install --offline");
    output.is(0, &[]);
    hook.is_silent();
    assert_eq!(repo.ok("git config core.hooksPath"), ".husky/_\n");
}

#[test]
#[ignore = "needs the pinned tools"]
fn prettier_and_sync_leave_each_other_alone() {
    let repo = Repo::with(&[
        ("package.json", "{}"),
        ("src/a/a.js", ""),
        ("docs/a/README.md", ""),
    ]);
    repo.ok("checkrein init; prettier --write .; checkrein sync --check");
}
