//! A real terminal, by a tmux server of the test's own.

use std::process::Command;
use std::time::{Duration, Instant};

use checkrein_core::text::shell_quote;

use super::{Repo, run};

pub struct Terminal<'a> {
    repo: &'a Repo,
    socket: String,
}

impl<'a> Terminal<'a> {
    /// Runs `command` with only its own environment.
    pub fn open(repo: &'a Repo, command: &Command) -> Self {
        let variables = command
            .get_envs()
            .filter_map(|(name, value)| Some(format!("{}={}", name.display(), value?.display())));
        let words = variables.chain(
            [command.get_program()]
                .into_iter()
                .chain(command.get_args())
                .map(|word| word.display().to_string()),
        );
        let line = format!(
            "env -i TERM=xterm-256color {}; echo ENDED; sleep 300",
            words
                .map(|word| shell_quote(&word).into_owned())
                .collect::<Vec<_>>()
                .join(" ")
        );
        let terminal = Self {
            repo,
            socket: format!("{}/tmux{}", repo.outer.display(), fastrand::u16(..)),
        };
        terminal.tmux(&["new-session", "-d", "-x", "250", "-y", "150", &line]);
        terminal
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        let mut command = self.repo.command("tmux");
        command
            .args(["-u", "-f", "/dev/null", "-S", &self.socket])
            .args(arguments);
        run(command, "").stdout
    }

    /// Waits until the screen shows `text`, and gives the screen.
    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        let start = Instant::now();
        loop {
            let screen = self.tmux(&["capture-pane", "-p", "-J", "-S", "-500"]);
            if screen.contains(text) {
                return screen;
            }
            assert!(
                start.elapsed() < Duration::from_secs(200),
                "`{text}` is not on the screen:\n{}",
                screen.trim()
            );
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    pub fn enter(&self, text: &str) {
        self.tmux(&["send-keys", "-l", text]);
        // A client takes a return that comes with the text for part of a paste.
        std::thread::sleep(Duration::from_millis(500));
        self.tmux(&["send-keys", "Enter"]);
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

impl Repo {
    /// Runs `checkrein approve` at a terminal, and gives the screen.
    #[track_caller]
    pub fn approve_at_terminal(&self, arguments: &str, typed: &str) -> String {
        let mut command = self.command("checkrein");
        command.arg("approve").args(arguments.split(' '));
        let terminal = Terminal::open(self, &command);
        terminal.shows("To approve, type");
        terminal.enter(typed);
        terminal.shows("ENDED")
    }
}
