//! Times whole processes, taking turns so that a busy moment slows all of them alike.

use std::fs;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

pub const SOURCE: &str = env!("CARGO_MANIFEST_DIR");

/// A scratch repository with a home folder beside it.
pub struct Scratch {
    folder: tempfile::TempDir,
    pub root: PathBuf,
}

/// One process to start.
#[derive(Clone)]
pub struct Step {
    words: Vec<String>,
    root: PathBuf,
    input: PathBuf,
    is_timed: bool,
}

fn search_path() -> String {
    format!(
        "{SOURCE}/target/release:{SOURCE}/target/peers/bin:{}",
        std::env::var("PATH").unwrap()
    )
}

impl Scratch {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let scratch = Self {
            root: folder.path().canonicalize().unwrap().join("r"),
            folder,
        };
        scratch.write("README.md", "A shop.\n");
        scratch.write(
            "../.gitconfig",
            "[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n",
        );
        scratch.sh("git init -q -b main");
        scratch
    }

    pub fn write(&self, path: &str, text: &str) {
        let file = self.root.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    pub fn sh(&self, script: &str) {
        let output = self.script(script).command().output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
    }

    pub fn step(&self, command: &str, input: &str) -> Step {
        self.step_of(&command.split(' ').collect::<Vec<_>>(), input)
    }

    pub fn script(&self, script: &str) -> Step {
        self.step_of(&["sh", "-ec", script], "")
    }

    pub fn step_of(&self, words: &[&str], input: &str) -> Step {
        let file = self
            .folder
            .path()
            .join(format!("input-{}", fastrand::u64(..)));
        fs::write(&file, input).unwrap();
        let mut words: Vec<_> = words.iter().map(|word| (*word).to_owned()).collect();
        let found = std::env::split_paths(&search_path())
            .map(|folder| folder.join(&words[0]))
            .find(|path| path.is_file());
        words[0] = found
            .unwrap_or_else(|| panic!("no {}: use benches/run", words[0]))
            .display()
            .to_string();
        Step {
            words,
            root: self.root.clone(),
            input: file,
            is_timed: true,
        }
    }
}

impl Step {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command
            .args(&self.words[1..])
            .current_dir(&self.root)
            .stdin(File::open(&self.input).unwrap());
        command
            .env_clear()
            .env("PATH", search_path())
            .env("HOME", self.root.parent().unwrap_or(Path::new("/")));
        command.env("CLAUDE_PROJECT_DIR", &self.root);
        command
    }

    /// It only prepares for another step.
    pub fn untimed(self) -> Self {
        Self {
            is_timed: false,
            ..self
        }
    }

    /// Runs it once, and makes sure that what is about to be timed does the work.
    pub fn printing(self, wanted: &str) -> Self {
        let output = self.command().output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(
            if wanted.is_empty() {
                text.is_empty()
            } else {
                text.contains(wanted)
            },
            "{:?}: {text}",
            self.words
        );
        self
    }

    /// Runs it once, and gives its standard output.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.command().output().unwrap().stdout).into_owned()
    }

    pub fn peak_mib(&self) -> f64 {
        let words = ["/usr/bin/time", "-f", "%M"]
            .map(String::from)
            .into_iter()
            .chain(self.words.clone())
            .collect();
        let output = Self {
            words,
            ..self.clone()
        }
        .command()
        .output()
        .unwrap();
        String::from_utf8_lossy(&output.stderr)
            .lines()
            .last()
            .unwrap()
            .parse::<f64>()
            .unwrap()
            / 1024.0
    }
}

/// The median milliseconds that each list of steps takes.
pub fn race<const N: usize>(rounds: usize, runners: [&[Step]; N]) -> [f64; N] {
    // A file changed this instant is read again on every call, as no settled repository's is.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    let mut times = [const { Vec::new() }; N];
    let mut order: Vec<_> = (0..N).collect();
    for _ in 0..rounds {
        fastrand::shuffle(&mut order);
        for &index in &order {
            let mut taken = 0.0;
            for step in runners[index] {
                let mut command = step.command();
                command.stdout(Stdio::null()).stderr(Stdio::null());
                let start = Instant::now();
                command.status().unwrap();
                if step.is_timed {
                    taken += start.elapsed().as_secs_f64() * 1000.0;
                }
            }
            times[index].push(taken);
        }
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    })
}
