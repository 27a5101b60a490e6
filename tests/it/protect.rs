//! `[protect]`: a question when something is at risk, and none when nothing is.

use serde_json::json;

use crate::support::{Repo, binary, has, run};

const POLICY: &str = "version = 1\n[never]\nread = ['.env']\n";

pub fn project(policy: &str) -> Repo {
    Repo::with(&[
        (".ai/policy.toml", policy),
        (".gitignore", ".env\n*.sqlite\nnode_modules\ndist\n*.log\n"),
        ("src/a.js", "a\n"),
        ("src/b.js", "b\n"),
    ])
}

/// A person has edited src/a.js, written notes.txt, and has a database and a .env.
pub fn with_a_persons_work(policy: &str) -> Repo {
    let repo = project(policy);
    repo.start();
    for (path, text) in [
        ("src/a.js", "an afternoon\n"),
        ("notes.txt", "a morning\n"),
        ("dev.sqlite", "rows"),
        (".env", "PORT=1\n"),
    ] {
        repo.write(path, text);
    }
    repo.types("Tidy up");
    repo
}

#[rustfmt::skip]
const DISCARDS_AN_EDIT: &[&str] = &[
    "git reset --hard", "git reset --har HEAD", "git -C src reset --hard", "git checkout -- .", "git checkout .",
    "git checkout HEAD src/a.js", "git checkout -f", "git restore src", "git restore -SW :/", "git restore '*.js'",
    "git switch --discard-changes main", "git rm -rf src", "git checkout-index -af", "git read-tree -u --reset HEAD",
    "git stash && git stash drop", "git show HEAD:src/a.js > src/a.js", "git diff --name-only | xargs git checkout --",
    "rm -rf src", "cd src && rm *.js", "find src -name '*.js' -delete", "find . -name a.js -exec rm {} +",
    "bash -c 'git reset --hard'", "sudo env A=1 /usr/bin/git reset --hard", "g=git; $g reset --hard",
    "git show HEAD:src/a.js | tee src/a.js", "git diff | git apply -R", "git diff | patch -R -p1",
    "git show HEAD:src/a.js > ../old && mv ../old src/a.js", "parallel git {1} {2} ::: status restore ::: src", "mv src/b.js src/a.js", "cp src/b.js src/a.js", "truncate -s 0 src/a.js", "shred src/a.js", ": > src/a.js",
];

#[test]
fn every_spelling_asks_over_a_persons_work_and_passes_over_the_agents() {
    let repo = with_a_persons_work(POLICY);
    repo.gives("ask", DISCARDS_AN_EDIT);
    repo.gives(
        "ask",
        &[
            "git clean -fd",
            "git clean -fdX",
            "rm notes.txt",
            "rm dev.sqlite",
            "echo A=1 > .env",
        ],
    );

    let repo = project(POLICY);
    repo.start();
    repo.gives("allow", DISCARDS_AN_EDIT);
    repo.agent_writes("src/a.js", "a try\n");
    repo.agent_runs_hidden("echo x > try.js; echo rows > try.sqlite");
    repo.gives("allow", DISCARDS_AN_EDIT);
    repo.gives("allow", &["git clean -fdx", "rm try.js try.sqlite"]);
}

#[test]
fn what_loses_nothing_of_a_persons_passes() {
    let repo = with_a_persons_work(POLICY);
    for path in [
        "node_modules/x/index.js",
        "dist/a.js",
        "debug.log",
        "../scratch/a",
    ] {
        repo.write(path, "x");
    }
    #[rustfmt::skip]
    repo.gives("allow", &[
        "git restore src/b.js", "git restore --staged .", "git reset", "git clean -nd", "git stash", "git stash -u && git reset --hard",
        "git checkout -b other", "rm src/b.js", "rm -rf node_modules dist debug.log", "rm -rf ../scratch", "rm -f missing",
        "echo more >> src/a.js", "sed -i s/a/b/ src/a.js", "mv notes.txt notes.md", "git commit -m 'Avoid git reset --hard'",
        "echo 'rm -rf src'", "grep -r 'git clean -fd' src", "d=$(mktemp -d); rm -rf \"$d\"",
    ]);
    repo.agent_writes("src/a.js", "an ordinary edit\n");
}

#[test]
fn a_question_names_what_is_at_stake_and_nothing_else() {
    let repo = with_a_persons_work(POLICY);
    repo.agent_writes("src/b.js", "the agent's\n");
    let said = repo
        .verdict_on("git reset --hard; git clean -fd")
        .asks(&["src/a.js", "notes.txt", "checkrein undo"])
        .for_model();
    assert!(!said.contains("b.js") && !said.contains("sqlite"), "{said}");
}

#[test]
fn a_client_that_cannot_ask_is_given_a_way_that_passes() {
    let repo = with_a_persons_work(POLICY);
    let codex = |command: &str| {
        let mut hook = repo.command(binary("checkrein-hook"));
        hook.arg("codex");
        run(
            hook,
            repo.payload(
                "PreToolUse",
                repo.call("main", "Bash", json!({"command": command})),
            ),
        )
    };
    let said = codex("git reset --hard").denies(&["src/a.js"]).for_model();
    let stash = said
        .split('`')
        .find(|part| part.starts_with("git stash"))
        .unwrap();
    codex(&format!("{stash} && git reset --hard")).is_silent();
    repo.ok(stash);
    codex("git reset --hard").is_silent();
}

#[test]
fn stashes_branches_and_work_trees() {
    let repo = project(POLICY);
    let make = |name: &str| {
        format!(
            "git switch -qc {name}; echo x > {name}; git add {name}; git commit -qm x; git switch -q main
             echo {name} > src/a.js; git stash -q; git worktree add -q ../{name}-tree; echo x > ../{name}-tree/new"
        )
    };
    repo.ok(&format!(
        "{}; git branch merged; git worktree add -q ../clean",
        make("mine")
    ));
    repo.start();
    repo.verdict_on("git branch -D mine")
        .asks(&["the branch mine, with 1 unmerged commit"]);
    #[rustfmt::skip]
    repo.gives("ask", &[
        "git stash drop", "git stash clear", "git branch --delete --force mine", "git update-ref -d refs/heads/mine",
        "git checkout -B mine", "git switch -C mine main", "git branch -f mine main", "git worktree remove --force ../mine-tree", "rm ../mine-tree/new",
    ]);
    repo.gives(
        "allow",
        &[
            "git branch -D merged",
            "git branch -d mine",
            "git worktree remove ../clean",
        ],
    );
    repo.agent_runs_hidden(&make("its"));
    repo.gives(
        "allow",
        &[
            "git branch -D its",
            "git stash drop",
            "git worktree remove -f ../its-tree",
        ],
    );
    repo.gives("ask", &["git stash drop 'stash@{1}'"]);
    repo.gives("allow", &["git stash pop 'stash@{1}'"]);
}

#[test]
fn a_branch_that_was_squashed_into_the_base_is_merged() {
    let repo = project(POLICY);
    repo.ok("git switch -qc done; for n in 1 2; do echo $n >> src/a.js; git commit -qam $n; done; git switch -q main");
    repo.ok(
        "git merge -q --squash done; git commit -qm squashed; echo later > src/b.js; git commit -qam later",
    );
    repo.gives("allow", &["git branch -D done"]);
}

#[test]
fn outside_the_project_only_temp_is_free() {
    let repo = project(POLICY);
    repo.write("../home/Documents/thesis.txt", "x");
    repo.ok("git init -q ../other; cd ../other; echo x > a; git add a; git commit -qm a");
    repo.start();
    #[rustfmt::skip]
    repo.gives("ask", &[
        "rm -rf ~/Documents", "rm \"$HOME\"/Documents/*", "echo x > ~/Documents/thesis.txt", "rm -rf ../other",
        "rsync -a --delete src/ ~/Documents/",
    ]);
    repo.ask_write("main", "../home/Documents/thesis.txt")
        .asks(&["thesis.txt"]);
    repo.agent_writes("../home/Documents/new.txt", "x");
    repo.gives(
        "allow",
        &[
            "rm ~/Documents/new.txt",
            "echo x >> ~/Documents/thesis.txt",
            "rm -rf ~/.cache/x",
        ],
    );
}

#[test]
fn remote() {
    let repo = project(POLICY);
    repo.ok("git init -q --bare ../origin; git remote add origin $T/origin; git branch merged");
    repo.ok(
        "git switch -qc open; echo x > x; git add x; git commit -qm x; git push -q origin main merged open",
    );
    #[rustfmt::skip]
    repo.gives("ask", &[
        "git push origin --delete main", "git push origin :open", "git push -d origin open", "git push --mirror",
        "gh pr merge 7 --admin --squash", "gh pr review 7 --approve", "gh -R o/r repo delete --yes", "gh release delete v1",
        "gh api -X DELETE repos/o/r",
    ]);
    #[rustfmt::skip]
    repo.gives("allow", &[
        "git push", "git push origin --delete merged", "git push --force-with-lease origin open", "gh pr merge 7 --squash",
        "gh pr review 7 --comment -b 'I would approve'", "gh repo delete --help", "gh release list",
    ]);
}

#[test]
fn data() {
    let repo = project(POLICY);
    repo.write("reset.sql", "-- Starts again.\ndrop table users;\n");
    #[rustfmt::skip]
    repo.gives("ask", &[
        "psql -c 'DROP TABLE users'", "mysql -e 'truncate orders'", "echo 'drop database shop' | psql", "psql -f reset.sql",
        "sqlite3 dev.sqlite < reset.sql", "psql <<SQL\nDELETE FROM users;\nSQL", "docker compose exec db psql -c 'DROP SCHEMA public'",
        "dropdb shop", "npx prisma migrate reset --force", "bundle exec rails db:drop", "python manage.py flush",
        "redis-cli FLUSHALL", "mongosh --eval 'db.dropDatabase()'", "terraform -chdir=infra destroy", "kubectl -n prod delete pod a",
        "docker compose down -v", "docker volume rm data", "mkfs.ext4 /dev/sdb1", "dd if=/dev/zero of=/dev/sda",
    ]);
    #[rustfmt::skip]
    repo.gives("allow", &[
        "psql -c 'SELECT 1'", "psql -c \"SELECT 'DROP TABLE users'\"", "psql -c 'DELETE FROM users WHERE id = 1'",
        "terraform plan -destroy", "kubectl get pods", "kubectl delete pod a --dry-run=client", "docker compose down",
        "git commit -m 'DROP TABLE users'", "grep -rn 'terraform destroy' src", "cat reset.sql",
    ]);
}

const ONE_OF_EACH: [(&str, &str); 4] = [
    ("work", "git reset --hard"),
    ("remote", "gh repo delete o/r"),
    ("data", "dropdb shop"),
    ("secrets", "gh auth token"),
];

#[test]
fn each_switch_turns_off_its_own_guard_alone() {
    for (off, _) in ONE_OF_EACH {
        let repo = with_a_persons_work(&format!("{POLICY}[protect]\n{off} = false\n"));
        for (key, command) in ONE_OF_EACH {
            assert_eq!(
                repo.verdict_on(command).verdict() == "allow",
                key == off,
                "{command} with {off} off"
            );
        }
    }
}

#[test]
fn in_observe_mode_they_only_log_and_still_keep_a_copy() {
    let repo = with_a_persons_work(&format!("mode = 'observe'\n{POLICY}"));
    repo.gives("allow", &ONE_OF_EACH.map(|(_, command)| command));
    has(
        &repo.ok("checkrein log"),
        &[
            "[protect] work",
            "[protect] remote",
            "[protect] data",
            "[protect] secrets",
        ],
    );
    repo.agent_runs("git reset --hard");
    repo.ok("checkrein undo --yes");
    assert_eq!(repo.read("src/a.js"), "an afternoon\n");
}

#[test]
fn explain_show_and_the_lint_know_the_switches() {
    let repo = with_a_persons_work(POLICY);
    has(
        &repo.sh("allowlist explain 'git reset --hard'").text(),
        &["[protect] work", "src/a.js"],
    );
    has(
        &repo.ok("allowlist show"),
        &["protect, for any agent", "work    asks"],
    );
    repo.write(
        ".ai/policy.toml",
        &format!("{POLICY}[protect]\ndata = false\n"),
    );
    has(
        &repo.sh("allowlist lint --base HEAD").text(),
        &["widened", "[protect] data"],
    );
}

#[test]
fn a_command_that_reads_or_names_its_writes_starts_no_git() {
    let repo = with_a_persons_work(POLICY);
    repo.write("../bin/git", "#!/bin/sh\ntouch \"$T/started\"; exit 1\n");
    repo.ok("chmod +x ../bin/git");
    repo.gives(
        "allow",
        &[
            "git status && cat src/a.js | grep -r x src",
            "echo x >> src/a.js",
            "echo x > new.txt",
        ],
    );
    assert!(!repo.exists("../started"));
    repo.verdict_on("rm notes.txt").denies(&["git"]);
}

#[test]
fn what_git_holds_is_not_at_risk() {
    let repo = project(POLICY);
    repo.ok(
        "echo x > src/a.js; git stash -q; git stash apply -q; git commit -qam x; git mv src/b.js src/c.js",
    );
    repo.gives(
        "allow",
        &["git stash drop", "git reset --hard", "rm src/c.js"],
    );
}

#[test]
fn conflict_markers_are_at_stake_only_once_a_person_has_worked_on_them() {
    let repo = project(POLICY);
    repo.ok("git branch other; echo 1 > src/a.js; git commit -qam 1; git switch -q other; echo 2 > src/a.js; git commit -qam 2");
    repo.sh("git rebase main").is(1, &["CONFLICT"]);
    repo.start();
    repo.gives(
        "allow",
        &["git rebase --abort", "git checkout --theirs src/a.js"],
    );
    repo.write("src/a.js", "resolved\n");
    assert!(
        !repo
            .verdict_on("git rebase --abort")
            .asks(&["src/a.js"])
            .for_model()
            .contains("stash")
    );
}

#[test]
fn an_ignored_scratch_folder_is_a_persons_and_a_cache_is_not() {
    let repo = project(POLICY);
    repo.ok("echo tmp > .git/info/exclude; mkdir tmp .ruff_cache; echo mine > tmp/notes.md; echo '*' > .ruff_cache/.gitignore");
    repo.gives("ask", &["rm -rf tmp", "rm tmp/notes.md"]);
    repo.gives("allow", &["rm -rf .ruff_cache"]);
}

#[test]
fn a_dry_run_that_is_turned_off_is_a_real_run() {
    let repo = Repo::with(&[(".ai/policy.toml", "version = 1\n")]);
    for (flags, verdict) in [
        ("--dry-run", "allow"),
        ("--dry-run=server", "allow"),
        ("--dry-run=false", "ask"),
        ("--dry-run=none", "ask"),
        ("--dry-run=$MODE", "ask"),
        ("--dry-run=client --dry-run=none", "ask"),
    ] {
        let explained = repo.sh(&format!(
            "allowlist explain --format json 'kubectl delete ns shop {flags}'"
        ));
        assert_eq!(explained.json()["verdict"], verdict, "{flags}");
    }
}
