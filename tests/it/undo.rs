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
    repo.weighs("git reset --hard").asks(&[]);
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
