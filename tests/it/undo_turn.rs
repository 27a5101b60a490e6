//! `checkrein undo --turn`.

use serde_json::json;

use crate::support::{Repo, has};

const LINES: &str = "one\ntwo\nthree\nfour\nfive\nsix\n";
const STATE: &str =
    "find . -name .git -prune -o -printf '%p %m %l\\n' -type f -exec cksum {} + | sort";

fn project() -> Repo {
    let repo = Repo::with(&[
        (".ai/policy.toml", "version = 1\n"),
        (".gitattributes", "*.bat eol=crlf\n"),
        ("run.bat", "a\r\n"),
        ("src/a.js", LINES),
        ("src/b.js", "b\n"),
    ]);
    repo.start();
    repo
}

fn prompt(repo: &Repo, text: &str) {
    repo.hook("UserPromptSubmit", json!({"prompt": text}));
}

#[test]
fn it_takes_back_tools_and_scripts_and_can_itself_be_undone() {
    let repo = project();
    repo.write("notes.txt", "mine\n");
    prompt(&repo, "Go");
    let before = repo.ok(STATE);
    repo.agent_runs_hidden("rm run.bat; chmod +x src/a.js; mv src/b.js src/c.js; ln -s src link; echo more >> notes.txt");
    prompt(&repo, "<task-notification>done</task-notification>");
    repo.agent_writes("new/deep/d.js", "d\n");
    repo.agent_writes("e.js", "e\n");
    repo.stop();
    let after = repo.ok(STATE);
    repo.sh("checkrein undo --turn")
        .is(1, &["--- a/notes.txt", "-more", "--yes"]);
    assert_eq!(repo.ok(STATE), after);
    repo.sh("checkrein undo --turn --yes")
        .is(0, &["Took back 8 files"]);
    assert_eq!(repo.ok(STATE), before);
    repo.sh("checkrein undo --turn --yes")
        .is(0, &["nothing of this turn"]);
    repo.ok("checkrein undo --yes");
    assert_eq!(repo.ok(STATE), after);
}

#[test]
fn it_keeps_what_others_did_and_leaves_a_conflict_alone() {
    let repo = project();
    prompt(&repo, "Go");
    repo.session.set("two");
    repo.agent_writes("other.js", "another conversation's\n");
    repo.session.set("one");
    repo.agent_runs("sed -i s/one/1/ src/a.js; echo agent > src/b.js");
    repo.ok("sed -i s/six/mine/ src/a.js");
    repo.agent_runs_hidden("sed -i s/three/3/ src/a.js");
    repo.stop();
    repo.write("src/b.js", "mine\n");
    repo.sh("checkrein undo --turn --yes")
        .is(1, &["conflicts with a later one: src/b.js"]);
    assert_eq!(
        repo.ok("cat src/a.js src/b.js other.js"),
        LINES.replace("six", "mine") + "mine\nanother conversation's\n"
    );
}

#[test]
fn it_names_the_turns_commits_and_an_earlier_turn_can_be_chosen() {
    let repo = project();
    prompt(&repo, "First");
    repo.agent_runs_hidden("echo new > src/b.js; git commit -qam new");
    let head = repo.ok("git rev-parse --short=7 HEAD");
    prompt(&repo, "Second");
    repo.agent_writes("c.js", "c\n");
    prompt(&repo, "A question");
    has(
        &repo.ok("checkrein undo --turn --list"),
        &["   1  ", "c.js\n   2  ", "src/b.js (1 commit)"],
    );
    repo.sh("checkrein undo --turn 2 --yes")
        .is(0, &[head.trim(), "No branch is moved"]);
    assert_eq!(
        repo.ok("cat src/b.js c.js; git rev-parse --short=7 HEAD"),
        format!("b\nc\n{head}")
    );
    repo.sh("checkrein undo --turn 3").is(2, &["no turn 3"]);
    repo.ask_bash("main", "checkrein undo --turn --yes")
        .denies(&[]);
}

#[test]
fn work_that_git_does_not_show_or_has_dropped_comes_back() {
    for (prepare, first, second) in [
        (
            "git update-index --skip-worktree src/b.js",
            "true",
            "rm src/b.js",
        ),
        (
            "git update-index --assume-unchanged src/b.js",
            "true",
            "echo x > src/b.js",
        ),
        ("true", "git commit -qam wip", "git reset -q --hard HEAD~"),
        (
            "true",
            "true",
            "git commit -qam wip; git reset -q --hard HEAD~",
        ),
    ] {
        let repo = project();
        repo.ok(&format!("{prepare}; echo all my own words >> src/b.js"));
        prompt(&repo, "Go");
        repo.agent_runs_hidden(first);
        let (_, told) = repo.agent_runs_hidden(second);
        has(&told.stdout, &["not its own: src/b.js"]);
        repo.agent_writes("scratch.txt", "the agent's\n");
        repo.agent_runs("rm scratch.txt");
        repo.ok("checkrein undo --yes");
        assert_eq!(repo.ok("cat src/b.js"), "b\nall my own words\n", "{second}");
    }
}

#[test]
fn rewriting_a_commit_that_holds_a_persons_work_is_no_alarm() {
    for script in [
        "git reset -q --soft HEAD~",
        "echo more >> src/b.js; git commit -qa --amend -m x",
    ] {
        let repo = project();
        repo.ok("echo all my own words >> src/b.js");
        prompt(&repo, "Go");
        repo.agent_runs_hidden("git commit -qam wip");
        repo.agent_runs_hidden(script).1.is_silent();
    }
}

#[test]
fn what_is_still_staged_is_named() {
    let repo = project();
    prompt(&repo, "Go");
    repo.agent_runs_hidden("echo new > n.txt; git add -A");
    repo.sh("checkrein undo --turn --yes")
        .is(0, &["n.txt is still staged"]);
}
