//! Adds and removes our block in a git hook that is a script.
//!
//! A shell script gets the block at its end, or at its top if the end may not be reached. Any other
//! hook is moved aside, and a new script runs it and then our check.

use checkrein_core::paths::is_huskys;
use checkrein_shell::text::{base_name, listed};

use crate::install::git_hooks::Hook;
use crate::install::{Wanted, lines_in_blocks};
use crate::sys::edits::FileEdits;
use crate::sys::error::Result;
use crate::sys::{block, files};

const SHEBANG: &str = "#!/bin/sh\n";
/// The ending added to the name of a hook that we cannot edit. Ours takes its place, and calls it.
const MOVED: &str = ".before-checkrein";

fn is_shell(text: &str) -> bool {
    let interpreter = text.strip_prefix("#!").and_then(|rest| rest.lines().next());
    interpreter.map_or(!text.contains('\0'), |line| {
        line.split_whitespace()
            .any(|word| listed("sh bash dash zsh ksh", base_name(word)))
    })
}

fn has_steps(text: &str) -> bool {
    text.lines()
        .any(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
}

/// Whether lines added at the end might never be reached.
fn may_leave_early(text: &str) -> bool {
    let code = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    code.flat_map(|line| line.split([';', '&', '|']))
        .any(|command| {
            let mut words = command
                .split_whitespace()
                .skip_while(|word| listed("then else do {", word));
            match (words.next(), words.next()) {
                (Some("exit"), status) => {
                    status.is_none_or(|status| status == "0" || status.contains('$'))
                }
                (first, _) => first == Some("exec"),
            }
        })
}

/// Whether a script gets as far as our block.
pub fn is_reached(text: &str) -> bool {
    text.split_once("# checkrein:begin")
        .is_none_or(|(before, _)| !may_leave_early(before))
}

pub fn plan(plan: &mut FileEdits, path: &str, hook: &Hook, wanted: Wanted) -> Result<()> {
    let moved_path = format!("{path}{MOVED}");
    let file = plan.root.join(path);
    let content = files::read_bytes(&file)?;
    let has_moved_hook = plan.root.join(&moved_path).symlink_metadata().is_ok();
    if has_moved_hook && file.symlink_metadata().is_err() {
        // An earlier `init` was stopped just after it moved their hook.
        return match wanted {
            Wanted::Present => plan.set_executable(path, chained(hook, SHEBANG)?),
            Wanted::Absent => plan.rename(&moved_path, path),
        };
    }
    let moved_content = files::read_bytes(&plan.root.join(&moved_path))?;
    let would_replace_moved = moved_content.is_some() && moved_content != content;
    // A symlink's target is not ours to edit, and a hook that was switched off must stay off.
    let must_not_be_edited = file.is_symlink()
        || (content.is_some() && !is_huskys(path) && !files::is_executable(&file));
    let text = String::from_utf8(content.unwrap_or_default()).ok();
    let Some(text) =
        text.filter(|text| is_shell(text) && (!must_not_be_edited || text.contains("checkrein")))
    else {
        if wanted == Wanted::Absent {
            return Ok(());
        }
        if would_replace_moved {
            plan.keep_copy_of(&moved_path);
        }
        plan.rename(path, &moved_path)?;
        return plan.set_executable(path, chained(hook, SHEBANG)?);
    };
    if has_user_lines_in_block(path, &text)? {
        plan.keep_copy_of(path);
    }
    let runs_moved_hook = has_moved_hook && text.contains(MOVED);
    if !runs_moved_hook {
        return edit(plan, path, &text, hook, wanted);
    }
    match wanted {
        Wanted::Present => plan.set_executable(path, chained(hook, &text)?),
        Wanted::Absent if block::remove(path, &text)?.trim() == SHEBANG.trim() => {
            plan.rename(&moved_path, path)
        }
        Wanted::Absent => {
            plan.notes.push(format!(
                "{path} has lines of yours, so it stays, and still runs {moved_path}."
            ));
            let script = block::replace(path, &text, &format!("{}\n", runs_moved()))?;
            plan.set_executable(path, script)
        }
    }
}

/// Puts our block into a shell script, or takes it out. `text` is empty if there is no script yet.
fn edit(plan: &mut FileEdits, path: &str, text: &str, hook: &Hook, wanted: Wanted) -> Result<()> {
    let is_at_top = text.contains("CHECKREIN_HOOK_INNER");
    let theirs = if is_at_top {
        block::remove_keeping_empty_line(path, text)?
    } else {
        block::remove(path, text)?
    };
    if wanted == Wanted::Absent {
        if theirs == text {
            return Ok(());
        }
        let has_their_lines = !theirs.is_empty() && theirs != SHEBANG;
        return plan.set(path, has_their_lines.then_some(theirs));
    }
    let script = if may_leave_early(&theirs) || (hook.opening().is_some() && has_steps(&theirs)) {
        at_top(&theirs, hook)
    } else {
        at_end(path, &theirs, hook)?
    };
    // husky 9 starts its scripts with `sh`, so they need neither a first line nor a mode.
    let husky_9_runner = plan.root.join(path).with_file_name("_").join("h");
    if is_huskys(path) && (husky_9_runner.exists() || !theirs.starts_with("#!")) {
        plan.set(path, Some(script))
    } else {
        plan.set_executable(path, script)
    }
}

fn at_end(path: &str, theirs: &str, hook: &Hook) -> Result<String> {
    let theirs = if theirs.is_empty() && !is_huskys(path) {
        SHEBANG
    } else {
        theirs
    };
    // Without `set -e`, a script's status is that of its last line. Ours must not hide a failure of
    // theirs.
    let keep_status = if theirs.is_empty() || theirs == SHEBANG {
        ""
    } else {
        "earlier=$?; [ \"$earlier\" -eq 0 ] || exit \"$earlier\"\n"
    };
    let body = format!("{keep_status}{}", hook.command("\"$1\""));
    block::put(path, theirs, &block::commented(&body, ""))
}

fn runs_moved() -> String {
    format!("[ ! -x \"$0{MOVED}\" ] || \"$0{MOVED}\" \"$@\" || exit")
}

/// `around`, with a block that runs the moved hook and then ours. Lines that follow the block run
/// only if both pass.
fn chained(hook: &Hook, around: &str) -> Result<String> {
    let opening = hook.opening().map(|line| line + "\n").unwrap_or_default();
    let body = format!(
        "{opening}{}\n{} || exit",
        runs_moved(),
        hook.command("\"$1\"")
    );
    // `uninstall` may have left the line that runs the moved hook. Remove it, since the block has
    // it too.
    let around = if block::find(hook.name, around)?.is_empty() {
        around.replace(&runs_moved(), "")
    } else {
        around.into()
    };
    block::put(hook.name, &around, &block::commented(&body, ""))
}

/// Whether someone has put lines of their own between our markers.
fn has_user_lines_in_block(path: &str, text: &str) -> Result<bool> {
    let is_ours = |line: &str| {
        line.to_lowercase().contains("checkrein")
            || line.starts_with("earlier=")
            || line.is_empty()
            || listed("exit fi", line)
    };
    let lines = lines_in_blocks(path, text)?;
    Ok(lines.iter().any(|line| !is_ours(line.trim())))
}

/// Puts our block at the top of a script. The block starts the script again to run the user's
/// lines, so that our check follows even if those end in `exit` or `exec`.
fn at_top(theirs: &str, hook: &Hook) -> String {
    let (shebang, rest) = match theirs.split_once('\n') {
        Some((first, rest)) if first.starts_with("#!") => (Some(first), rest),
        _ => (None, theirs),
    };
    let opening = hook.opening().map(|line| line + "\n  ").unwrap_or_default();
    let shell = shebang.map_or("sh -e", |line| line.trim_start_matches("#!").trim());
    let body = format!(
        "if [ -z \"${{CHECKREIN_HOOK_INNER-}}\" ]; then\n  {opening}CHECKREIN_HOOK_INNER=1 \
         {shell} \"$0\" \"$@\" || exit\n  {}\n  exit\nfi",
        hook.command("\"$1\"")
    );
    format!(
        "{}{}{rest}",
        shebang.map(|line| format!("{line}\n")).unwrap_or_default(),
        block::in_line_ends_of(theirs, &block::commented(&body, ""))
    )
}
