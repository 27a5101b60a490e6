//! Checks the tables `[pipeline]` and `[run]`, and fills in their defaults.

use std::time::Duration;

use checkrein_shell as shell;
use toml::Spanned;

use crate::ids::AgentName;
use crate::policy::error::{Checked, problem};
use crate::policy::load::lists::{list, names, patterns, tools};
use crate::policy::{Names, Pipeline, RunSettings, raw};

const BRANCH_WORDS: [&str; 3] = ["{ticket}", "{type}", "{slug}"];

pub fn pipeline(raw: raw::Pipeline) -> Checked<Pipeline> {
    Ok(Pipeline {
        branch: raw.branch.map_or(Ok("{ticket}".into()), branch)?,
        folder: raw.folder.map_or(Ok("specs".into()), tickets_folder)?,
        required: raw
            .required
            .filter(|required| *required.get_ref())
            .map(|required| required.span().start),
        signers: list(raw.signers, "signer", signer)?,
        approvers: logins(raw.approvers)?,
        reviewers: reviewers(raw.reviewers, &["code-reviewer", "security-auditor"]),
        plan_reviewers: reviewers(raw.plan_reviewers, &["plan-reviewer"]),
        test_reviewers: reviewers(raw.test_reviewers, &["test-reviewer"]),
        ui: raw.ui.map(patterns).transpose()?,
        reviews: raw.reviews,
        timeout: Duration::from_secs(raw.timeout.unwrap_or(900).into()),
        plan_lines: raw.plan_lines.unwrap_or(60) as usize,
        tools: tools(raw.tools)?,
        attribution: raw.attribution,
        title: raw.title.unwrap_or_else(|| "{ticket}: {title}".into()),
        draft: raw.draft,
    })
}

fn branch(raw: Spanned<String>) -> Checked<String> {
    if !raw.get_ref().contains("{ticket}") {
        return problem(
            raw.span(),
            "`branch` does not hold `{ticket}`",
            "write it like \"feature/{ticket}\"",
        );
    }
    let mut rest = raw.get_ref().clone();
    for word in BRANCH_WORDS {
        rest = rest.replace(word, "");
    }
    if rest.contains(['{', '}']) {
        return problem(
            raw.span(),
            "`branch` holds a word that is not known",
            format!("use {}", BRANCH_WORDS.join(", ")),
        );
    }
    Ok(raw.into_inner())
}

fn reviewers(raw: Option<raw::List>, usual: &[&str]) -> Vec<AgentName> {
    let Some(list) = raw else {
        return usual.iter().map(|name| AgentName::new(name)).collect();
    };
    let names = list.items.iter();
    names.map(|name| AgentName::new(name.get_ref())).collect()
}

/// Checks a line of OpenSSH's allowed_signers. In base64, every public key starts with `AAAA`.
fn signer(line: &str) -> Result<(), String> {
    let mut after_name = line.split_whitespace().skip(1);
    if !after_name.any(|word| word.starts_with("AAAA")) || line.trim().contains('\n') {
        let help = "write a name, then the public key: \"lead@example.com ssh-ed25519 AAAA…\"";
        return Err(help.into());
    }
    Ok(())
}

/// The approvers' logins, in lower case, since GitHub ignores case.
fn logins(raw: raw::List) -> Checked<Names> {
    let mut logins = list(raw, "login", login)?;
    for entry in &mut logins.entries {
        entry.text = entry.text.trim_start_matches('@').to_lowercase();
    }
    Ok(logins)
}

/// Checks that a name is one person's login. A team is refused, since CI's token cannot read who is
/// in it.
fn login(name: &str) -> Result<(), String> {
    let name = name.trim().trim_start_matches('@');
    if name.is_empty()
        || !name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    {
        return Err("write one person's GitHub login, and no team, address or pattern".into());
    }
    Ok(())
}

fn tickets_folder(raw: Spanned<String>) -> Checked<String> {
    let names: Vec<_> = raw
        .get_ref()
        .trim()
        .split('/')
        .filter(|name| !["", "."].contains(name))
        .collect();
    let is_plain = |name: &&str| {
        !["..", ".git", ".ai"].contains(name)
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "-_.".contains(c))
    };
    if names.is_empty() || !names.iter().all(is_plain) {
        return problem(
            raw.span(),
            "`folder` is not a plain folder in which agents may write",
            "write it like \"docs/tickets\"",
        );
    }
    Ok(names.join("/"))
}

pub fn run(raw: raw::Run) -> Checked<RunSettings> {
    Ok(RunSettings {
        agent: raw.agent,
        sandbox: sandbox(raw.sandbox)?,
        setup: raw.setup,
        hosts: names(raw.hosts),
        env: names(raw.env),
        test_env: names(raw.test_env),
        read: names(raw.read),
        timeout: Duration::from_secs(raw.timeout.unwrap_or(1_800).into()),
    })
}

/// The words of the command that confines an agent.
fn sandbox(raw: Option<Spanned<String>>) -> Checked<Vec<String>> {
    let mut usual = Vec::from(["srt", "--settings", "{settings}", "--"].map(String::from));
    let Some(command) = raw else {
        return Ok(usual);
    };
    if command.get_ref().trim() == "microvm" {
        usual.extend(["checkrein", "microvm", "--"].map(String::from));
        return Ok(usual);
    }
    match shell::plain_words(command.get_ref().trim()) {
        Some(words) => Ok(words),
        None => problem(
            command.span(),
            "`sandbox` is not one plain command",
            "write a program and its arguments, or name a script",
        ),
    }
}
