//! Seeded interleavings of a person, two conversations, scripts, compaction and killed hooks.
//!
//! The invariant: each version that the person saved before a call began, and that the call removed
//! or overwrote, can be got back with `checkrein undo`. `CHECKREIN_ROUNDS=500 cargo test
//! undo_model` tries more.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::Repo;

const FILES: [&str; 4] = ["src/a.js", "src/b.js", "notes.txt", "data/rows.db"];
const STEPS: usize = 14;

/// A call whose first hook has run.
struct Call {
    payload: Value,
    script: String,
    /// The person's versions that were there as it began.
    saved: BTreeMap<&'static str, String>,
    has_run: bool,
}

struct World {
    repo: Repo,
    random: fastrand::Rng,
    /// The files that hold a version of the person's now.
    saved: BTreeMap<&'static str, String>,
    calls: BTreeMap<&'static str, Call>,
    owed: Vec<(&'static str, String)>,
    story: Vec<String>,
}

impl World {
    fn holds(&self, path: &str, text: &str) -> bool {
        std::fs::read_to_string(self.repo.root.join(path)).is_ok_and(|now| now == text)
    }

    fn person_saves(&mut self, file: &'static str) {
        let text = format!("saved by hand at step {}\n", self.story.len());
        self.repo.write(file, &text);
        self.saved.insert(file, text);
        self.story.push(format!("the person saves {file}"));
    }

    fn begin_call(&mut self, file: &'static str) {
        let scripts = [
            format!("rm -f {file}"),
            format!("echo agent > {file}"),
            format!("echo agent >> {file}"),
            format!("sed -i 1d {file}"),
            format!("mv {file} ../away"),
            "git checkout -q -- .".into(),
            "git clean -qfdx".into(),
        ];
        let mut script = self.random.choice(scripts).unwrap();
        let payload = match self.random.u8(..4) {
            0 => {
                script = format!("mkdir -p data; echo agent > {file}");
                let input = json!({"file_path": self.repo.root.join(file), "content": "agent\n"});
                self.repo.call("main", "Write", input)
            }
            1 => self.repo.call("main", "Bash", json!({"command": script})),
            _ => self
                .repo
                .call("main", "Bash", json!({"command": "sh ../unread.sh"})),
        };
        let session = self.repo.session.get();
        self.story.push(format!(
            "{session} begins {} to do `{script}`",
            payload["tool_input"]
        ));
        assert_ne!(
            self.repo.hook("PreToolUse", payload.clone()).verdict(),
            "deny",
            "{:#?}",
            self.story
        );
        self.calls.insert(
            session,
            Call {
                payload,
                script,
                saved: self.saved.clone(),
                has_run: false,
            },
        );
    }

    fn run(&mut self, call: &mut Call) {
        self.repo.sh(&call.script);
        call.has_run = true;
        for (file, text) in self.saved.clone() {
            if !self.holds(file, &text) {
                self.saved.remove(file);
                if call.saved.get(file) == Some(&text) {
                    self.owed.push((file, text));
                }
            }
        }
    }

    fn step(&mut self) {
        let file = self.random.choice(FILES).unwrap();
        let session = self.random.choice(["one", "two"]).unwrap();
        self.repo.session.set(session);
        let choice = self.random.u8(..10);
        if choice < 3 {
            return self.person_saves(file);
        }
        let deed = match self.calls.remove(session) {
            Some(call) if choice == 3 => {
                self.repo.hook("SessionStart", json!({"source": "compact"}));
                self.calls.insert(session, call);
                "is compacted"
            }
            Some(mut call) if !call.has_run => {
                self.run(&mut call);
                self.calls.insert(session, call);
                "runs its call"
            }
            Some(_) if choice < 6 => "loses the hook after its call",
            Some(call) => {
                self.repo.hook("PostToolUse", call.payload);
                "ends its call"
            }
            None if choice == 3 => {
                self.repo.stop();
                self.repo
                    .hook("UserPromptSubmit", json!({"prompt": "Go on"}));
                "ends its turn"
            }
            None => return self.begin_call(file),
        };
        self.story.push(format!("{session} {deed}"));
    }
}

/// Plays one story, and gives the number of versions that had to come back.
fn play(seed: u64) -> usize {
    let repo = Repo::with(&[
        (".ai/policy.toml", "version = 1\n"),
        (".gitignore", "data\n"),
        ("src/a.js", "a\n"),
        ("src/b.js", "b\n"),
    ]);
    let mut world = World {
        repo,
        random: fastrand::Rng::with_seed(seed),
        saved: BTreeMap::new(),
        calls: BTreeMap::new(),
        owed: Vec::new(),
        story: Vec::new(),
    };
    for file in FILES {
        world.person_saves(file);
    }
    for _ in 0..STEPS {
        world.step();
    }
    let mut owed = world.owed.clone();
    for copy in world
        .repo
        .sh("checkrein undo --list --format json")
        .json()
        .as_array()
        .unwrap()
    {
        world
            .repo
            .ok(&format!("checkrein undo {} --yes", copy["id"]));
        owed.retain(|(file, text)| !world.holds(file, text));
    }
    assert!(
        owed.is_empty(),
        "seed {seed} lost {owed:?}: {:#?}",
        world.story
    );
    world.owed.len()
}

#[test]
fn no_version_that_a_person_saved_is_lost() {
    let rounds = std::env::var("CHECKREIN_ROUNDS").map_or(25, |rounds| rounds.parse().unwrap());
    assert!((0..rounds).map(play).sum::<usize>() as u64 >= rounds / 2);
}
