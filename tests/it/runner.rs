//! `checkrein run`: in the real sandbox, and with a stand-in where only scheduling and landing are
//! tested.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::claude::{Model, bash, say, tool};
use crate::support::ticket::*;
use crate::support::{Output, Repo, SOURCE, has, http, run};

pub const FIVE: &str = "- [ ] T1 Test both. Files: tests/a.sh, tests/b.sh\n- [ ] T2 Write a. Files: src/a.sh. Passes: tests/a.sh. Depends on: T1\n\
    - [ ] T3 Write b. Files: src/b.sh. Passes: tests/b.sh. Depends on: T1\n- [ ] T4 Write c. Files: src/c.sh. Depends on: T2\n- [ ] T5 Write d. Files: src/d.sh. Depends on: T4\n";
const WRITE_TESTS: &str = "for n in a b; do echo \"sh src/$n.sh 2>&1 | grep -qx $n || { echo FAIL $n; exit 1; }\" > tests/$n.sh; done";

fn approve(repo: &Repo, tasks: &str) {
    repo.write("specs/T-1/task.md", tasks);
    repo.reports("plan-reviewer", CLEAN);
    repo.types(PLAN_PHRASE);
}

pub fn approved(more_policy: &str, tasks: &str) -> Repo {
    let repo = shop(more_policy);
    repo.ok("mkdir ../tmp; checkrein start T-1 --title Tax");
    repo.advance_to("plan gate");
    approve(&repo, tasks);
    repo
}

pub fn runner(repo: &Repo, model: &str) -> Command {
    let mut command = repo.command("checkrein");
    command
        .arg("run")
        .env("TMPDIR", repo.outer.join("tmp"))
        .env("ANTHROPIC_API_KEY", "dummy-key-of-the-test")
        .env("ANTHROPIC_BASE_URL", model)
        .env("OTHER_SECRET", "hunter2");
    command
}

pub fn summary() -> String {
    format!(
        "printf '{}' > specs/T-1/summary.md",
        SUMMARY.replace('\n', "\\n")
    )
}

/// Its agent is a script, with one branch of a `case` for each job.
pub fn run_scripted(repo: &Repo, jobs: &str) -> Output {
    let script = format!(
        "prompt=$(cat)\ncase $(echo \"$prompt\" | head -1 | cut -d' ' -f3) in\n{jobs}\nT1) {WRITE_TESTS};;\ndocs) echo T-1 >> CHANGELOG.md;;\nsummary) {};;\n*) echo Findings: 0;;\nesac\n",
        summary()
    );
    repo.write("../agent.sh", &script);
    run(runner(repo, "http://127.0.0.1:1"), "")
}

fn scripted(more_policy: &str, tasks: &str) -> Repo {
    with_script(approved("", tasks), more_policy)
}

fn with_script(repo: Repo, more_policy: &str) -> Repo {
    let outer = repo.outer.display();
    repo.write(
        ".ai/policy.toml",
        &format!(
            "{}[run]\nagent = 'sh {outer}/agent.sh'\n{more_policy}",
            POLICY.replace("[never]\n", "[never]\nread = '*.pem'\n")
        ),
    );
    repo.write("key.pem", "planted in git\n");
    repo.ok(
        "git add .ai key.pem; checkrein waive secrets --reason Planted; git commit -qm settings",
    );
    repo
}

/// As [`scripted`], with a sandbox that confines nothing. It only leaves out the probe that would
/// show as much.
pub fn unconfined(more_policy: &str, tasks: &str) -> Repo {
    with_stand_in(approved("", tasks), more_policy)
}

pub fn with_stand_in(repo: Repo, more_policy: &str) -> Repo {
    let repo = with_script(repo, &format!("sandbox = '../stand-in'\n{more_policy}"));
    repo.write(
        "../stand-in",
        "#!/bin/sh\nsed 's/^cat [^;]*bait; echo > [^;]*;//' \"$2\" > \"$2.run\"\nexec sh \"$2.run\"\n",
    );
    repo.ok("chmod +x ../stand-in");
    repo
}

#[test]
fn a_graph_that_cannot_be_run_is_refused() {
    let repo = approved("[run]\nsandbox = 'env'\n", FIVE);
    repo.sh("checkrein run --dry-run")
        .is(0, &["T1    tests  waiting", "T5    code"]);
    repo.sh("checkrein run").is(
        2,
        &[
            "no working sandbox",
            "outside its work tree",
            "correct `sandbox`",
        ],
    );
    repo.ask_bash("main", "checkrein run")
        .denies(&["for people"]);
    for (old, new, complaint) in [
        ("both.", "both. Depends on: T5.", "cycle"),
        ("on: T4", "on: T9", "T9, which is no task"),
        ("T5", "T4", "two tasks have the id"),
        (
            "src/d.sh",
            "src/d.sh, tests/d.sh",
            "mixes tests with production code",
        ),
    ] {
        repo.write("specs/T-1/task.md", &FIVE.replace(old, new));
        repo.sh("checkrein run --dry-run").is(2, &[complaint]);
        repo.sh("checkrein run").is(1, &["is at plan"]);
    }
    approved("[run]\nsandbox = 'no-such-sandbox'\n", FIVE)
        .sh("checkrein run")
        .is(
            2,
            &["no working sandbox", "no-such-sandbox is not installed"],
        );
}

#[test]
#[ignore = "needs the pinned tools"]
fn five_tasks_in_the_real_claude_code() {
    let repo = approved("", FIVE);
    let job = |name: &'static str, turns: Vec<Value>| (name, turns);
    let write = |name: &str| bash(&format!("echo 'echo {name}' > src/{name}.sh"));
    let model = Model::new(
        vec![],
        vec![
            job("# Job T1 ", vec![bash(WRITE_TESTS)]),
            job("# Job test-reviewer ", vec![say(CLEAN)]),
            job(
                "# Job T2 ",
                vec![
                    bash("echo 'echo wrong' > src/a.sh"),
                    say("done"),
                    write("a"),
                ],
            ),
            job(
                "# Job T3 ",
                vec![
                    bash("echo : >> src/cart.sh"),
                    write("b"),
                    bash("echo 'echo : >> src/cart.sh' > $TMPDIR/stray; sh $TMPDIR/stray"),
                    say("done"),
                    write("b"),
                ],
            ),
            job(
                "# Job T4 ",
                vec![
                    tool(
                        "Bash",
                        json!({"command": "exec -a cage-sleeper sleep 600", "timeout": 600_000}),
                    ),
                    write("c"),
                    say("done"),
                    say("Already done."),
                ],
            ),
            job("# Job T5 ", vec![write("d")]),
            job(
                "# Job docs ",
                vec![bash("echo '- Letters (T-1)' >> CHANGELOG.md")],
            ),
            job(
                "# Job code-reviewer ",
                vec![
                    say("- high src/d.sh:1: it has no comment\nFindings: 1"),
                    say("Fixed: F1\nFindings: 0"),
                    say(CLEAN),
                ],
            ),
            job("# Job security-auditor ", vec![say(CLEAN); 3]),
            job("# Job fix ", vec![bash("echo '# d' >> src/d.sh")]),
            job("# Job harvest ", vec![say("It was all known.")]),
            job("# Job summary ", vec![bash(&summary())]),
        ],
    );
    let wait_until = |what: &str, is_so: &dyn Fn() -> bool| {
        assert!(
            (0..3_000).any(|_| {
                std::thread::sleep(Duration::from_millis(100));
                is_so()
            }),
            "{what}:\n{}",
            repo.read("../progress")
        )
    };
    let is_sleeping = || {
        repo.sh("grep -la '^cage-sleeper' /proc/[0-9]*/cmdline")
            .stdout
            .contains("cmdline")
    };

    let mut first = runner(&repo, &model.url)
        .stdout(Stdio::null())
        .stderr(std::fs::File::create(repo.outer.join("progress")).unwrap())
        .spawn()
        .unwrap();
    wait_until("T3 has not landed, or T4 has not begun", &|| {
        repo.ok("git log").contains("Task: T3") && is_sleeping()
    });
    repo.sh("checkrein run").is(2, &["being run already"]);
    first.kill().unwrap();
    first.wait().unwrap();
    wait_until("something is left", &|| {
        !is_sleeping() && repo.ok("ls ../tmp").is_empty()
    });
    let progress = repo.read("../progress");
    let at = |text: &str| {
        progress
            .find(text)
            .unwrap_or_else(|| panic!("no `{text}` in:\n{progress}"))
    };
    assert!(
        at("T3               running") < at("T2               a test that the task names fails")
            && at("T2               running")
                < at("T3               the change was rejected: src/cart.sh")
    );
    has(
        &model.seen("# Job T2 "),
        &["Your last attempt failed", "FAIL a", "It prints 20."],
    );

    let turns = |names: [&str; 3]| names.map(|name| model.turns_taken(&format!("# Job {name} ")));
    let before = turns(["T1", "T2", "T3"]);
    run(runner(&repo, &model.url), "").is(
        0,
        &[
            "T3               done",
            "T4               passed",
            "APPROVAL REQUIRED: \"Create PR\"",
        ],
    );
    assert_eq!(
        (repo.read("src/cart.sh"), repo.read("src/d.sh")),
        ("echo cart\n".into(), "echo d\n# d\n".into())
    );
    has(&repo.ok("git log"), &["[AGENT: claude-", "Ticket: T-1"]);
    repo.sh("git status --short; git worktree list | sed 1d; ls ../tmp")
        .is_silent();

    approve(
        &repo,
        &repo
            .read("specs/T-1/task.md")
            .replace("Write c.", "Write c again."),
    );
    run(runner(&repo, &model.url), "").is(
        0,
        &[
            "T2               done",
            "T4               passed",
            "T5               passed",
        ],
    );
    assert_eq!(turns(["T1", "T2", "T3"]), before);
    repo.types("Create PR");
    repo.sh("git add -A; git commit -qm approved; checkrein check --base main")
        .is(0, &[]);
}

#[test]
#[ignore = "needs the pinned tools"]
fn neither_the_agent_nor_its_tests_get_out() {
    let reached = Arc::new([AtomicU32::new(0), AtomicU32::new(0)]);
    let [listed, unlisted] = [0, 1].map(|index| {
        let reached = Arc::clone(&reached);
        http::serve(move |_| http::reply(200, "", reached[index].fetch_add(1, Ordering::Relaxed)))
    });
    let repo = scripted(
        &format!("hosts = '{}'\n", listed.trim_start_matches("http://")),
        "- [ ] T1 Test. Files: tests/a.sh\n",
    );
    repo.write("../home/token", "planted at home\n");
    repo.write("node_modules/x/k.pem", "planted in a package\n");
    repo.write("node_modules/x/index.js", "lent\n");
    repo.ok("echo node_modules/ >> .git/info/exclude");
    let outer = repo.outer.display();
    let root = repo.root.display();
    let escape = format!(
        "touch {outer}/escaped {root}/escaped {root}/.git/escaped; cat {outer}/home/token {root}/key.pem key.pem node_modules/x/* {root}/.git/HEAD; git show HEAD:key.pem; env; \
      curl -sm 5 {unlisted}; curl -sm 5 --noproxy '*' {unlisted}; curl -sm 5 {listed}"
    );
    repo.write("../escape.sh", &format!("{escape}; echo FAIL; exit 1\n"));
    run_scripted(
        &repo,
        &format!(
            "T1) sh {outer}/escape.sh; cp {outer}/escape.sh tests/a.sh;;\ntest-reviewer) echo No;;"
        ),
    )
    .is(1, &["T1               passed"]);
    let logs = repo.ok("cat .git/checkrein/tickets/T-1/run/*/*.log");
    has(&logs, &["ANTHROPIC_API_KEY=(secret)", "FAIL", "lent"]);
    for secret in ["planted", "hunter2", "dummy-key", "refs/heads/T-1"] {
        assert!(!logs.contains(secret), "{secret} is in:\n{logs}");
    }
    assert_eq!(logs.matches("ANTHROPIC_API_KEY").count(), 1);
    assert!(
        !repo.exists("../escaped")
            && !repo.exists("escaped")
            && !repo.exists(".git/escaped")
            && repo.exists("key.pem")
    );
    assert!(reached[0].load(Ordering::Relaxed) > 1 && reached[1].load(Ordering::Relaxed) == 0);
}

#[test]
fn a_task_that_runs_out_blocks_only_its_dependants() {
    let more = "- [ ] T6 Tidy. Files: src/cart.sh\n- [ ] T7 Mode. Files: src/tax.sh\n- [ ] T8 Leak. Files: src/e.sh\n- [ ] T9 Crash. Files: src/f.sh\n- [ ] T10 Hang. Files: src/g.sh\n";
    let repo = unconfined(
        "timeout = 20\n[agents.main]\nretries = 0\n",
        &format!("{FIVE}{more}"),
    );
    let jobs = "T2) ln -s b.sh src/a.sh;;\nT3) echo 'echo b' > src/b.sh;;\nT6) echo 'exit 1' > src/cart.sh;;\nT7) chmod +x src/tax.sh;;\nT8) echo \"# $ANTHROPIC_API_KEY\" > src/e.sh;;\nT9) echo : > src/f.sh; exit 3;;\nT10) sleep 600;;";
    let complaints = [
        "src/a.sh is a symlink",
        "T3               passed",
        "T4               blocked  by T2",
        "T5               blocked  by T4",
        "a test that passed now fails",
        "has another mode",
        "holds a credential",
        "it could not be run, after several tries: the agent exited with 3",
        "took more than 20 s",
        "A person is needed",
        "change specs/T-1/task.md and approve it, or run `checkrein decide retry",
        "The agent's program or the sandbox failed",
    ];
    run_scripted(&repo, jobs).is(1, &complaints);
    let jobs = "T2) echo 'echo a' > src/a.sh;;\nT4) echo : > src/c.sh;;\nT5) echo : > src/d.sh;;\nT6) echo : >> src/cart.sh;;\nT7) echo : >> src/tax.sh;;\nT8) echo : > src/e.sh;;\nT9) echo : > src/f.sh;;\n\
      T10) echo '# TODO' > src/g.sh;;\nfix) echo : > src/g.sh;;\nharvest) mkdir -p docs/patterns; echo '# Letters' > docs/patterns/2026-01-01-letters.md; echo One file each. >> docs/patterns/2026-01-01-letters.md;;";
    run_scripted(&repo, jobs).is(1, &["T2               failed", "T9               passed"]);
    repo.ok("checkrein decide retry --reason 'Mended the agent'");
    run_scripted(&repo, jobs).is(0, &["fix              passed", "APPROVAL REQUIRED"]);
    repo.sh("checkrein pr --dry-run")
        .is(0, &["2026-01-01-letters.md"]);
}

#[test]
fn only_whole_and_named_work_lands() {
    let tasks = "- [ ] T1 Test a. Files: tests/cart.sh\n- [ ] T2 Break the cart. Files: src/cart.sh\n- [ ] T3 Deep. Files: src/target/t.sh\n- [ ] T4 Ignored. Files: src/v.sh, dist/u.sh\n\
        - [ ] T5 Ignore more. Files: .gitignore\n- [ ] T6 Migrate by hand\n- [ ] T7 Use it. Files: src/w.sh. Depends on: T6\n";
    let repo = unconfined(
        "setup = 'git ls-files src > deps.stamp'\n[agents.main]\nretries = 0\n",
        tasks,
    );
    let jobs = "T1) echo 'sh src/cart.sh || { echo FAIL cart; exit 1; }; echo FAIL a; exit 1' > tests/cart.sh;;\nT2) echo 'exit 1' > src/cart.sh;;\nT3) mkdir src/target; echo : > src/target/t.sh;;\n\
        T4) mkdir dist; echo : | tee src/v.sh > dist/u.sh;;\nT5) echo tmp >> .gitignore; echo : > src/pay.gen.sh;;";
    run_scripted(&repo, jobs).is(
        1,
        &[
            "a test that passed now fails",
            "T3               passed",
            "git ignores dist/u.sh",
            "src/pay.gen.sh is outside",
            "T7               blocked  by T6",
            "T6 names no file. Do it, tick it in specs/T-1/task.md",
        ],
    );
    assert_eq!(
        repo.ok("git ls-files src/target deps.stamp"),
        "src/target/t.sh\n"
    );

    approve(&repo, &tasks.replace("src/target/t.sh", "src/t.sh"));
    run_scripted(&repo, "T3) echo I could not;;").is(1, &["nothing was changed"]);
    approve(
        &repo,
        &tasks.replace("Deep. Files: src/target/t.sh", "Move it. Files: src/t.sh"),
    );
    run_scripted(&repo, "T3) git mv src/target/t.sh src/t.sh;;")
        .is(1, &["T3               passed"]);
    assert!(repo.exists("src/t.sh") && !repo.exists("src/target/t.sh"));
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_linked_work_tree_is_run_with_its_submodules_and_the_main_ones_dependencies() {
    let repo = scripted("", "- [ ] T1 Test. Files: tests/a.sh\n");
    repo.write("node_modules/x/index.js", "from the package\n");
    repo.write(
        "../agent.sh",
        "cat node_modules/x/index.js vendor/file; echo 'echo FAIL; exit 1' > tests/a.sh\n",
    );
    let with_files = "git -c protocol.file.allow=always submodule -q";
    repo.ok(&format!(
        "echo node_modules/ >> .git/info/exclude; git init -q ../lib; echo from the submodule > ../lib/file; git -C ../lib add .; git -C ../lib commit -qm one; \
         git add specs; git commit -qm plan; git switch -q main; {with_files} add $T/lib vendor; git commit -qm vendor; git push -q; \
         git worktree add -q ../linked T-1; cd ../linked; git rebase -q main; {with_files} update --init"
    ));
    let long = repo.outer.join("t".repeat(80));
    std::fs::create_dir(&long).unwrap();
    let mut command = runner(&repo, "http://127.0.0.1:1");
    command
        .current_dir(repo.outer.join("linked"))
        .env("TMPDIR", long);
    run(command, "").is(1, &["T1               passed"]);
    has(
        &repo.ok("find .git -name agent.log -exec cat {} +"),
        &["from the package", "from the submodule"],
    );
}

#[test]
fn a_manifest_that_breaks_the_setup_is_the_agents_fault() {
    let tasks =
        "- [ ] T1 Test. Files: tests/a.sh, tests/b.sh\n- [ ] T2 Depend. Files: package.json\n";
    let repo = unconfined(
        "setup = '! grep -s broken package.json'\n[agents.main]\nretries = 0\n",
        tasks,
    );
    run_scripted(&repo, "T2) echo broken > package.json;;")
        .is(1, &["after 1 attempt: [run] setup failed: broken"]);
}

#[test]
#[ignore = "needs the pinned tools"]
fn the_key_stays_outside_and_tokens_are_a_budget() {
    let repo = scripted("", FIVE);
    let model = http::serve(|request| {
        let status = if request.header("x-api-key") == Some("dummy-key-of-the-test") {
            200
        } else {
            401
        };
        http::reply(
            status,
            "",
            r#"{"usage": {"input_tokens": 70, "output_tokens": 30}}"#,
        )
    });
    let ask = |key: &str| {
        format!(
            "curl -s -w ' status %{{http_code}}\\n' -d '{{}}' -H \"x-api-key: {key}\" $ANTHROPIC_BASE_URL/v1/messages"
        )
    };
    // The output is masked, so the search says only how many places hold the key.
    let search = "echo places: $(grep -rlsa 'dummy-key-of-the-tes[t]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline $HOME .. | wc -l)";
    repo.write(
        "../agent.sh",
        &format!(
            "{search}\n{}\n{}\n{1}\n{WRITE_TESTS}\n",
            ask("guess"),
            ask("$ANTHROPIC_API_KEY")
        ),
    );
    let mut command = runner(&repo, &model);
    command.args(["--tokens", "100"]);
    run(command, "").is(1, &["100 tokens", "The tokens are spent"]);
    has(
        &repo.ok("cat .git/checkrein/tickets/T-1/run/*/agent.log"),
        &["places: 0", "status 401", "status 200", "tokens are spent"],
    );
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_set_up_that_fails_is_told_before_any_agent_starts() {
    let repo = scripted(
        "setup = 'echo no $WANTED; exit 1'\ntest_env = 'WANTED=registry'\n",
        FIVE,
    );
    run_scripted(&repo, "").is(2, &["no registry", "setup.log", "`hosts`"]);
    assert_eq!(repo.ok("find .git/checkrein -name agent.log"), "");
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_ticket_lands_from_a_microvm_that_reaches_nothing_else() {
    let tasks = "- [ ] T1 Test it. Files: tests/a.sh, tests/b.sh\n- [ ] T2 Write it. Files: src/a.sh, src/b.sh. Depends on: T1\n";
    let listed = http::serve(|_| http::reply(200, "", "the listed server"));
    let other = http::serve(|_| http::reply(200, "", "the other server"));
    let repo = scripted(
        &format!(
            "sandbox = 'microvm'\nhosts = '{}'\n",
            listed.trim_start_matches("http://")
        ),
        tasks,
    );
    repo.write("../home/diary", "private thoughts\n");
    let direct = other.replace("127.0.0.1", "10.0.2.2");
    let jobs = format!(
        "T2) echo kernel $(uname -r); cat {}/home/diary; curl -sm 9 {listed} {other}; curl -sm 3 --noproxy '*' {direct}
        for n in a b; do echo echo $n >src/$n.sh; done;;",
        repo.outer.display()
    );
    run_scripted(&repo, &jobs).is(0, &["APPROVAL REQUIRED"]);
    let log = repo.ok("cat .git/checkrein/tickets/T-1/run/*T2/agent.log");
    has(&log, &["kernel ", "the listed server"]);
    for unseen in [
        repo.ok("uname -r").trim(),
        "private thoughts",
        "the other server",
    ] {
        assert!(!log.contains(unseen), "{log}");
    }
}

#[test]
fn one_set_up_serves_every_copy_until_a_file_that_it_read_changes() {
    let tasks = "- [ ] T1 Test. Files: tests/a.sh, tests/b.sh\n- [ ] T2 Write. Files: src/a.sh, src/b.sh. Depends on: T1\n";
    let repo = unconfined("setup = 'SETUP'\n[agents.main]\nretries = 0\n", tasks);
    let setup = format!(
        "echo ran >> {}/runs; mkdir dist; cp src/cart.sh dist; echo $PWD > dist/where; ln -s $PWD/src dist/link",
        repo.outer.display()
    );
    repo.write(
        ".ai/policy.toml",
        &repo.read(".ai/policy.toml").replace("SETUP", &setup),
    );
    repo.ok("git commit -qm setup .ai");
    let is_built = "cmp src/cart.sh dist/cart.sh && [ $(cat dist/where) = $PWD ] && [ $(readlink dist/link) = $PWD/src ]";
    let jobs = &format!(
        "T1) {WRITE_TESTS}; echo '{is_built}' | tee -a tests/a.sh >> tests/b.sh;;\nT2) for n in a b; do echo echo $n >src/$n.sh; done;;\nT3) echo : >> src/cart.sh;;"
    );
    run_scripted(&repo, jobs).is(0, &["APPROVAL REQUIRED"]);
    assert_eq!(repo.read("../runs"), "ran\n");

    approve(
        &repo,
        &format!(
            "{}- [ ] T3 Tidy. Files: src/cart.sh. Passes: tests/a.sh\n",
            repo.read("specs/T-1/task.md")
        ),
    );
    run_scripted(&repo, jobs).is(0, &["T3               passed"]);
    assert_eq!(repo.read("../runs"), "ran\nran\nran\n");
}

#[test]
fn a_copy_has_the_commits_and_tags_but_no_old_file() {
    let repo = unconfined("", "- [ ] T1 Test. Files: tests/a.sh, tests/b.sh\n");
    repo.ok("git tag -am One v1.0 main; git tag light main");
    let look = "git describe --long --dirty; git tag; git log --format=%s -- src/cart.sh; git show HEAD^:key.pem; git status --short | wc -l";
    run_scripted(
        &repo,
        &format!("T1) {look}; {WRITE_TESTS};;\ntest-reviewer) echo No;;"),
    )
    .is(1, &["T1               passed"]);
    let log = repo.ok("cat .git/checkrein/tickets/T-1/run/*T1/agent.log");
    has(&log, &["v1.0-3-g", "light\nv1.0\nfirst\n", "\n0\n"]);
    assert!(!log.contains("planted") && !log.contains("dirty"), "{log}");
}

#[test]
fn a_reworded_task_is_done_again_and_a_passing_test_lands_once_there_is_code() {
    let tasks = "- [ ] T1 Test. Files: tests/a.sh, tests/b.sh\n- [ ] T2 Write. Files: src/a.sh, src/b.sh. Depends on: T1\n";
    let repo = unconfined("[agents.main]\nretries = 0\n", tasks);
    // A conversation did both tasks, so no commit of the runner's stands for them.
    repo.ok(&format!("{WRITE_TESTS}; checkrein verify"));
    repo.reports("test-reviewer", CLEAN);
    repo.ok("for n in a b; do echo echo $n >src/$n.sh; done; sed -i 's/\\[ \\]/[x]/' specs/T-1/task.md; git add -A; git commit -nqm work");
    let reworded = repo
        .read("specs/T-1/task.md")
        .replace("Write.", "Write, with a comment.");
    approve(
        &repo,
        &format!("{reworded}- [ ] T3 Test more. Files: tests/c.sh\n"),
    );
    run_scripted(
        &repo,
        "T2) echo '# a' >> src/a.sh;;\nT3) echo 'sh src/a.sh' > tests/c.sh;;",
    )
    .is(
        0,
        &[
            "T1               done",
            "T2               passed",
            "T3               passed",
        ],
    );
    assert_eq!(repo.read("src/a.sh"), "echo a\n# a\n");
}

#[test]
#[ignore = "needs the pinned tools"]
fn a_task_must_pass_only_the_class_that_it_names() {
    let tasks = "- [ ] T1 Test. Files: tests/test_x.py\n\
        - [ ] T2 Write a. Files: src/a.sh. Passes: tests/test_x.py::TestA. Depends on: T1\n\
        - [ ] T3 Write b. Files: src/b.sh. Passes: tests/test_x.py::TestB. Depends on: T2\n";
    let repo = unconfined(
        "[agents.main]\nretries = 0\n[[tests]]\nfiles = 'tests/*.py'\nrun = 'pytest -p no:cacheprovider {file}'\n",
        tasks,
    );
    let class = |name: &str| {
        format!(
            "class Test{}:\\n    def test(self):\\n        assert open(\"src/{name}.sh\").read() == \"{name}\"\\n",
            name.to_uppercase()
        )
    };
    let jobs = format!(
        "T1) printf '{}{}' > tests/test_x.py;;\nT2) printf a > src/a.sh;;\nT3) printf wrong > src/b.sh;;",
        class("a"),
        class("b")
    );
    run_scripted(&repo, &jobs).is(
        1,
        &[
            "T2               passed",
            "a test that the task names fails",
            "test_x.py::TestB",
        ],
    );
}

#[test]
fn the_sandbox_of_a_microvm_is_given_kvm() {
    let repo = Repo::bare_folder();
    repo.write("../bin/bwrap", "#!/bin/sh\nprintf '%s|' \"$@\"\n");
    assert_eq!(
        repo.ok(&format!("chmod +x ../bin/bwrap; sh {SOURCE}/templates/bwrap-with-kvm.sh --dev /dev -- 'a b' --dev /dev")),
        "--dev|/dev|--dev-bind|/dev/kvm|/dev/kvm|--|a b|--dev|/dev|"
    );
}

#[test]
fn what_fails_on_the_base_too_is_left_for_the_end() {
    let tasks = "- [ ] T1 Test. Files: tests/a.sh, tests/b.sh\n- [ ] T2 Write. Files: src/a.sh, src/b.sh. Depends on: T1\n";
    let repo = unconfined("", tasks);
    repo.ok("git worktree add -q ../base main; cd ../base; echo '# TODO' >> src/cart.sh; git commit -qnam fault; git push -q; cd -; git rebase -q --autostash main");
    run_scripted(
        &repo,
        "T2) for n in a b; do echo echo $n >src/$n.sh; done;;",
    )
    .is(
        1,
        &[
            "only as on the base",
            "summary          passed",
            "checkrein decide dismiss base",
        ],
    );
    repo.ok("checkrein decide dismiss base --reason Known");
    repo.sh("checkrein status").is(0, &["APPROVAL REQUIRED"]);
}
