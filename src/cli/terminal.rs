//! Printing, and asking the person at the terminal.

use std::io::{BufRead, IsTerminal, Write};

use checkrein_shell::text::printable;

use crate::cli::{Format, colour};
use crate::sys::error::{Error, Result};

pub fn print(text: &str) -> Result<()> {
    let stdout = std::io::stdout();
    if stdout.is_terminal() {
        print_styled(&colour::labels(text))
    } else {
        write_to(stdout.lock(), text)
    }
}

/// Colour reaches only a terminal, and obeys `NO_COLOR`.
pub fn print_styled(text: &str) -> Result<()> {
    write_to(anstream::stdout().lock(), text)
}

/// Writes to standard error, so that a script which reads our output does not get it.
pub fn warn(text: &str) -> Result<()> {
    write_to(std::io::stderr().lock(), text)
}

/// A reader that has gone, as after `| head`, is no failure.
fn write_to(mut stream: impl Write, text: &str) -> Result<()> {
    match stream
        .write_all(text.as_bytes())
        .and_then(|()| stream.flush())
    {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot print: {cause}")))
        }
        _ => Ok(()),
    }
}

pub fn print_as(
    format: Format,
    json: &impl serde::Serialize,
    text: impl FnOnce() -> String,
) -> Result<()> {
    match format {
        Format::Text => print(&text()),
        Format::Json => print(&format!("{:#}\n", serde_json::json!(json))),
    }
}

/// `None` where there is no terminal to ask at.
pub fn ask(question: &str) -> Result<Option<String>> {
    if !std::io::stdin().is_terminal() {
        return Ok(None);
    }
    print(question)?;
    let mut answer = String::new();
    // An answer that cannot be read counts as an empty one, which agrees to nothing.
    drop(std::io::stdin().lock().read_line(&mut answer));
    Ok(Some(answer.trim().to_owned()))
}

/// `None` where there is no terminal to ask at.
pub fn agrees(question: &str) -> Result<Option<bool>> {
    let answer = ask(&format!("{question} [y/N] "))?;
    Ok(answer.map(|answer| answer.eq_ignore_ascii_case("y") || answer.eq_ignore_ascii_case("yes")))
}

/// What an agent wrote must not move the cursor or hide a line from the person reading it.
pub fn shown(text: &str) -> String {
    text.lines()
        .map(|line| format!("{}\n", printable(&line.replace('\t', "    "))))
        .collect()
}
