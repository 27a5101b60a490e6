//! The copies of what agents discard, and `checkrein undo`.

use serde_json::json;

use crate::protect::{project, with_a_persons_work};
use crate::support::{Repo, has};

const POLICY: &str = "version = 1\n";

fn copies(repo: &Repo) -> usize {
    repo.sh("checkrein undo --list --format json")
        .json()
        .as_array()
        .unwrap()
        .len()
}

#[test]
fn it_brings_back_edits_new_files_and_ignored_ones() {
    let repo = with_a_persons_work(POLICY);
    repo.ok("mkdir -p 'new dir/deep'; printf '\\0\\377' > 'new dir/deep/run'; chmod +x 'new dir/deep/run'; echo x > $'caf\\xe9'");
    let state = "git status --short --ignored; find . -name .git -prune -o -type f -exec cksum {} + | sort; ls -l 'new dir/deep' | cut -c1-10";
    let before = repo.ok(state);
    repo.agent_runs("git reset --hard && git clean -fdx");
    repo.sh("checkrein undo").is(
        1,
        &["src/a.js", "notes.txt", "an agent's `git reset`", "--yes"],
    );
    assert!(!repo.exists("notes.txt"));
    repo.ok("checkrein undo --yes");
    assert_eq!(repo.ok(state), before);
    repo.sh("checkrein undo --yes")
        .is(0, &["nothing to bring back"]);
}

#[test]
fn newer_content_is_kept_before_it_is_replaced() {
    let repo = with_a_persons_work(POLICY);
    repo.agent_runs("git restore src");
    repo.write("src/a.js", "an evening\n");
    repo.sh("checkrein undo --yes")
        .is(0, &["What it replaced is copy 2"]);
    assert_eq!(repo.read("src/a.js"), "an afternoon\n");
    repo.ok("checkrein undo 2 --yes");
    assert_eq!(repo.read("src/a.js"), "an evening\n");
    repo.sh("checkrein undo 9").is(2, &["no copy 9", "--list"]);
}

#[test]
fn a_staged_version_and_the_agents_own_work_are_kept_too() {
    let repo = project(POLICY);
    repo.ok("echo staged > src/a.js; git add src; echo later > src/a.js");
    repo.start();
    repo.agent_runs("git reset --hard");
    repo.agent_writes("try.js", "a try\n");
    repo.agent_runs("rm try.js");
    repo.ok("checkrein undo --yes; checkrein undo --yes");
    assert_eq!(
        repo.ok("cat try.js src/a.js src/a.js.staged"),
        "a try\nlater\nstaged\n"
    );
}

#[test]
fn a_stash_and_a_branch_come_back_after_git_has_forgotten_them() {
    let repo = project(POLICY);
    repo.ok("git switch -qc wip; echo wip > src/b.js; git commit -qam wip; git switch -q main; echo idea > src/a.js; git stash -qm idea");
    repo.agent_runs("git branch -D wip; git stash clear");
    repo.ok("git reflog expire --expire=now --all; git gc -q --prune=now; checkrein undo --yes");
    assert_eq!(
        repo.ok("git show wip:src/b.js stash:src/a.js"),
        "wip\nidea\n"
    );
}

#[test]
fn a_command_that_discarded_nothing_leaves_no_copy() {
    let repo = with_a_persons_work(POLICY);
    repo.verdict_on("git reset --hard").asks(&[]);
    repo.ask_bash("main", "rm notes.txt").asks(&[]);
    repo.stop();
    assert_eq!(copies(&repo), 0);
}

#[test]
fn past_the_size_limit_the_question_says_that_there_will_be_no_copy() {
    let repo = project(POLICY);
    repo.ok("truncate -s 300M big.sqlite");
    repo.ask_bash("main", "rm big.sqlite").asks(&[
        "big.sqlite",
        "There will be no copy",
        "256 MiB",
    ]);
    assert_eq!(copies(&repo), 0);
}

#[test]
fn a_copy_goes_after_thirty_days() {
    let repo = with_a_persons_work(POLICY);
    repo.agent_runs("rm notes.txt");
    let manifest = ".git/checkrein/undo/1/copy.json";
    for left in [1, 0] {
        let mut copy: serde_json::Value = serde_json::from_str(&repo.read(manifest)).unwrap();
        copy["at"] = json!(copy["at"].as_u64().unwrap() - 20 * 86_400_000);
        repo.write(manifest, &copy.to_string());
        repo.start();
        assert_eq!(copies(&repo), left);
    }
}

#[test]
fn agents_neither_read_nor_remove_nor_apply_a_copy() {
    let repo = with_a_persons_work(POLICY);
    repo.agent_runs("rm notes.txt");
    #[rustfmt::skip]
    repo.gives("deny", &[
        "cat .git/checkrein/undo/1/0", "grep -r morning .git/checkrein", "cp -r .git/checkrein/undo /tmp/x",
        "rm -rf .git/checkrein/undo", "checkrein undo --yes",
    ]);
    repo.ask(
        "main",
        "Read",
        json!({"file_path": repo.root.join(".git/checkrein/undo/1/0")}),
    )
    .denies(&["copies"]);
    repo.agent_runs_hidden("checkrein undo --yes")
        .0
        .is(2, &["is for people"]);
    has(
        &repo.agent_runs("checkrein undo --list").0.stdout,
        &["notes.txt"],
    );
}

#[test]
fn a_persons_file_that_is_written_anew_or_moved_away_is_kept_unasked() {
    let repo = with_a_persons_work(POLICY);
    repo.agent_writes("src/a.js", "the agent's\n");
    repo.agent_runs("mv notes.txt ../gone.txt");
    repo.agent_runs("rm ../gone.txt");
    repo.ok("checkrein undo --yes; checkrein undo 1 --yes");
    assert_eq!(
        repo.ok("cat notes.txt src/a.js"),
        "a morning\nan afternoon\n"
    );
}

fn prompt(repo: &Repo) {
    repo.hook("UserPromptSubmit", json!({"prompt": "Go on"}));
}

#[test]
fn whatever_a_script_takes_comes_back_and_both_are_told() {
    for script in [
        "git checkout -q -- .",
        "rm src/a.js",
        ": > src/a.js",
        "echo something else > src/a.js",
        "git archive HEAD | tar x",
    ] {
        let repo = project(POLICY);
        repo.start();
        repo.write("src/a.js", "an afternoon\n");
        let told = repo.agent_runs_hidden(script).1;
        told.tells(&["src/a.js", "checkrein undo 1"]);
        has(&told.for_user(), &["src/a.js", "checkrein undo 1"]);
        repo.ok("checkrein undo --yes");
        assert_eq!(repo.read("src/a.js"), "an afternoon\n", "{script}");
    }
}

#[test]
fn a_write_that_was_cut_inside_a_character_spoils_no_later_copy() {
    let repo = project(POLICY);
    repo.start();
    repo.write("src/a.js", "an afternoon\n");
    repo.agent_runs_hidden("echo made > b.txt");
    repo.ok(r"cd .git/checkrein/undo/trees; printf '\n\303' | tee -a *.snapshot *.journal");
    repo.agent_runs_hidden("rm src/a.js")
        .1
        .tells(&["src/a.js", "checkrein undo 1"]);
    has(&repo.ok("checkrein undo --turn --list"), &["b.txt"]);
    repo.ok("checkrein undo --yes");
    assert_eq!(repo.read("src/a.js"), "an afternoon\n");
}

#[test]
fn an_edit_a_move_a_stash_and_a_commit_are_no_alarm() {
    for script in [
        "sed -i s/afternoon/evening/ src/a.js",
        "mv notes.txt n.txt",
        "git stash -qu",
        "git add -A; git commit -qm a",
    ] {
        with_a_persons_work(POLICY)
            .agent_runs_hidden(script)
            .1
            .is_silent();
    }
}

#[test]
fn a_symlink_a_mode_a_staged_version_and_a_nested_repository_survive_a_script() {
    let repo = project(POLICY);
    repo.ok("ln -s src/a.js link; printf '\\0\\r\\n' > key; chmod 600 key; echo staged > src/a.js; git add src; git show HEAD:src/a.js > src/a.js");
    repo.ok("git init -q inner; echo draft > inner/draft");
    repo.start();
    repo.verdict_on("rm link").asks(&["link"]);
    repo.verdict_on("git reset --hard").asks(&["src/a.js"]);
    repo.agent_runs_hidden("git reset -q --hard; rm link key inner/draft");
    repo.ok("checkrein undo --yes");
    let state = repo.ok("readlink link; stat -c %a key; cat key src/a.js.staged inner/draft");
    assert_eq!(state, "src/a.js\n600\n\0\r\nstaged\ndraft\n");
}

#[test]
fn a_command_that_outlives_its_call_and_its_turn_is_still_watched() {
    let repo = Repo::with_policy(crate::support::DOCS_POLICY);
    repo.write("notes.txt", "a morning\n");
    repo.start();
    let mut call = repo.call("main", "Bash", json!({"command": "sh slow.sh"}));
    repo.hook("PreToolUse", call.clone());
    call["tool_response"] =
        json!({"stdout": "", "backgroundTaskId": "b1", "timedOutAfterMs": 120_000});
    repo.hook("PostToolUse", call);
    repo.hook(
        "Stop",
        json!({"background_tasks": [{"id": "b1", "type": "shell", "status": "running"}]}),
    );
    repo.ok("rm notes.txt; echo version = 1 > .ai/policy.toml");
    repo.ask("main", "Read", json!({"file_path": repo.root.join(".env")}))
        .denies(&[]);
    has(
        &repo.stop().for_user(),
        &["notes.txt", "checkrein undo", ".ai/policy.toml"],
    );
    repo.ok("checkrein undo --yes; test -f notes.txt");
}

#[test]
fn a_wildcard_over_a_large_folder_is_still_followed() {
    let repo = project(POLICY);
    repo.ok("mkdir photos; cd photos; seq -f %g.jpg 50100 | xargs touch");
    assert_ne!(repo.verdict_on("rm photos/123*").verdict(), "allow");
}

#[test]
fn content_is_kept_once_privately_and_swept_when_nothing_needs_it() {
    let repo = project(POLICY);
    repo.start();
    for round in 0..3 {
        repo.write("dev.sqlite", &format!("rows {round}\n"));
        repo.write("draft.txt", "the same draft\n");
        prompt(&repo);
        repo.agent_runs("sh -c true");
    }
    repo.ok("touch -d '1 hour ago' .git/checkrein/undo/content/*");
    repo.start();
    let kept = repo.ok(
        "cd .git/checkrein/undo; stat -c %a .; cat content/* | grep -E '^rows|same draft' | sort",
    );
    assert_eq!(kept, "700\nrows 2\nthe same draft\n");
}

#[test]
fn a_damaged_copy_is_reported_and_changes_nothing() {
    let repo = with_a_persons_work(POLICY);
    repo.agent_runs("rm notes.txt");
    repo.ok("grep -l 'a morning' .git/checkrein/undo/content/* | xargs sed -i s/a/A/");
    repo.sh("checkrein undo --yes")
        .is(2, &["damaged", "nothing was changed"]);
    has(&repo.sh("checkrein doctor").text(), &["copy 1 is damaged"]);
    repo.ok("truncate -s 20 .git/checkrein/undo/1/copy.json");
    repo.sh("checkrein undo --list")
        .is(0, &["copy 1 is damaged"]);
}

#[test]
fn a_killed_undo_leaves_nothing_for_git_to_add() {
    let repo = project(POLICY);
    repo.write("draft.txt", &"line\n".repeat(20_000));
    repo.agent_runs("rm draft.txt");
    // The limit on a file's size kills it in the middle of a write.
    repo.sh("ulimit -c 0 -f 20; exec checkrein undo --yes");
    assert_eq!(
        repo.ok("ls -d .checkrein-* | wc -l; git status --short -uall"),
        "1\n"
    );
}

#[test]
fn a_copy_in_version_1_of_the_format_comes_back() {
    let repo = project(POLICY);
    repo.ok("git switch -qc wip; git commit -qm wip --allow-empty; git switch -q main; mkdir -p .git/checkrein/undo/7");
    let tip = repo.ok("git rev-parse wip");
    repo.ok("cd .git/checkrein/undo/7; echo kept > 0; chmod 700 0; echo wip | git pack-objects -q --revs --stdout > 3");
    repo.ok("git branch -qD wip; git reflog expire --expire=now --all; git gc -q --prune=now; cd .git/checkrein/undo/7; echo odd > 2");
    let odd_name = [repo.root.to_str().unwrap().as_bytes(), b"/caf\xe9"].concat();
    let list = json!({
        "at": 4_000_000_000_000u64, "cause": "an agent's `rm`", "call": "c", "is_agents_own": false, "is_passed_over": false,
        "files": [
            {"path": repo.root.join("run"), "name": "0", "size": 5, "stamp": 1},
            {"path": repo.root.join("link"), "name": "1", "size": 0, "stamp": 1, "link": "run"},
            {"path": {"Unix": odd_name}, "name": "2", "size": 4, "stamp": 1},
        ],
        "refs": [{"repository": repo.root, "kind": "branch", "name": "wip", "commits": [tip.trim()], "pack": "3"}],
    });
    repo.write(".git/checkrein/undo/7/copy.json", &list.to_string());
    repo.start();
    repo.ok("checkrein undo --yes");
    assert_eq!(
        repo.ok("cat link $'caf\\xe9'; stat -c %a run; git rev-parse wip"),
        format!("kept\nodd\n700\n{tip}")
    );
    repo.agent_runs("rm run");
    has(&repo.ok("checkrein undo --list"), &["   8  ", "   7  "]);
}
