//! Colours the word that starts a line. `anstream` drops it again off a terminal, or under
//! `NO_COLOR`.

use clap::builder::styling::{AnsiColor, Style};

const LABELS: [(&str, AnsiColor); 4] = [
    ("error: FAIL fail deny removed", AnsiColor::Red),
    ("warning: note: WARN warn ask updated", AnsiColor::Yellow),
    ("ok allow created Found: Guarded:", AnsiColor::Green),
    ("help: Next: Try:", AnsiColor::Cyan),
];

pub fn heading(text: &str) -> String {
    let style = Style::new().bold().underline();
    format!("{style}{text}{style:#}")
}

pub fn labels(text: &str) -> String {
    let line = |line: &str| {
        let word = line.split_whitespace().next()?;
        let (_, colour) = LABELS
            .iter()
            .find(|(words, _)| checkrein_shell::text::listed(words, word))?;
        let style = colour.on_default().bold();
        Some(line.replacen(word, &format!("{style}{word}{style:#}"), 1))
    };
    text.split_inclusive('\n')
        .map(|plain| line(plain).unwrap_or(plain.to_owned()))
        .collect()
}
