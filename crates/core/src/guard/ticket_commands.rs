//! Recognises the commands that matter on a ticket: those that open a pull request, post a comment,
//! move the base branch or only take changes back.

use checkrein_shell::text::listed;
use checkrein_shell::{Effect, Invocation, is_flag};

use crate::event::Action;

pub fn without_flags<'a>(words: &[&'a str]) -> Vec<&'a str> {
    words
        .iter()
        .copied()
        .filter(|word| !is_flag(word))
        .collect()
}

pub fn opens_pull_request(invocation: &Invocation) -> bool {
    let words = invocation.words();
    let has = |sign: &str| words.iter().any(|word| word.contains(sign));
    let has_flag = |flags: &str| {
        let starts_a_word = |flag| words.iter().any(|word| word.starts_with(flag));
        flags.split(' ').any(starts_a_word)
    };
    // Each of these programs sends a POST unasked when a flag gives it data.
    let posts_to_list = |data_flags: &str| {
        words.iter().any(|word| is_list_of_pull_requests(word))
            && (has("POST") || has_flag(data_flags))
    };
    let mut operands = Vec::new();
    let mut previous = "";
    for &word in &words {
        if !is_flag(word) && !listed("-R --repo", previous) {
            operands.push(word);
        }
        previous = word;
    }
    if words.last() == Some(&"--help") && words.len() == operands.len() + 1 {
        return false;
    }
    match (invocation.name(), operands.as_slice()) {
        ("gh" | "glab" | "tea", ["pr" | "mr", "create" | "new" | "ready", ..])
        | ("hub", ["pull-request", ..])
        | ("gt", ["submit" | "ss", ..])
        | ("az", ["repos", "pr", "create", ..]) => true,
        ("gh" | "glab" | "hub", ["api", ..]) => {
            has("createPullRequest")
                || (posts_to_list("-f -F --field --raw-field --input")
                    && !words.iter().any(|word| is_get_method(word)))
        }
        ("curl" | "wget" | "http" | "xh", _) => {
            has("createPullRequest") || posts_to_list("-d --data --json --post")
        }
        ("git", ["push", ..]) => has("merge_request.create") || has("refs/for/"),
        _ => false,
    }
}

/// Whether this is the address at which a host's API takes new pull requests.
fn is_list_of_pull_requests(address: &str) -> bool {
    let path = address.split('?').next().unwrap_or_default();
    let path = path.trim_end_matches('/');
    ["/pulls", "/merge_requests", "/pullrequests"]
        .iter()
        .any(|end| path.ends_with(end))
}

fn is_get_method(word: &str) -> bool {
    let method = word
        .trim_start_matches("-X")
        .trim_start_matches("--method=");
    method.eq_ignore_ascii_case("GET")
}

/// Whether the call only takes changes back, with `rm`, `git restore` or the like.
pub fn only_undoes(actions: &[Action], effects: &[Effect]) -> bool {
    let mut undoes = false;
    for effect in effects {
        let Effect::Run(run) = effect else { continue };
        match (run.name(), run.subcommand()) {
            ("rm", _) | ("git", Some("restore" | "checkout" | "rm")) => undoes = true,
            ("cd", _) | ("git" | "checkrein", Some("status")) => {}
            ("git" | "checkrein", _) if run.inspects => {}
            _ => return false,
        }
    }
    undoes && !actions.iter().any(may_redirect_to_file)
}

fn may_redirect_to_file(action: &Action) -> bool {
    let (Action::Bash(command) | Action::PowerShell(command)) = action else {
        return false;
    };
    command
        .replace("2>&1", "")
        .replace(">/dev/null", "")
        .replace(">$null", "")
        .contains('>')
}

/// Whether a git command puts commits on the base branch, here or on a remote.
pub fn moves_base(invocation: &Invocation, base: &str) -> bool {
    let words = invocation.words();
    let is_base = |name: &str| {
        let name = name
            .trim_start_matches('+')
            .trim_start_matches("refs/heads/")
            .trim_start_matches("refs/remotes/")
            .trim_start_matches("origin/");
        name == base
    };
    // Bringing the base up to date with `upstream/main` puts none of the ticket's work on it.
    let is_upstream = |name: &str| {
        is_base(name)
            || name
                .split_once('/')
                .is_some_and(|(_, branch)| is_base(branch))
    };
    let lands_on_base = |refspec: &&str| {
        refspec
            .split_once(':')
            .is_some_and(|(from, to)| is_base(to) && !is_upstream(from))
    };
    match without_flags(&words).as_slice() {
        ["push" | "fetch", rest @ ..] => rest.iter().any(lands_on_base),
        ["branch", name, from @ ..] if words.iter().any(|word| listed("-f --force", word)) => {
            is_base(name) && !from.first().is_some_and(|from| is_upstream(from))
        }
        ["branch", .., name] if words.contains(&"-C") => is_base(name),
        ["update-ref", name, from, ..] => is_base(name) && !is_upstream(from),
        _ => false,
    }
}

/// Whether a command can post text to GitHub.
pub fn may_post(effect: &Effect) -> bool {
    match effect {
        Effect::Run(run) => !run.inspects && listed("gh hub curl wget http xh", run.name()),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_is_seen_in_each_shell() {
        for action in [Action::Bash, Action::PowerShell] {
            assert!(may_redirect_to_file(&action("git restore f > f".into())));
            assert!(!may_redirect_to_file(&action("git restore f 2>&1".into())));
        }
    }
}
