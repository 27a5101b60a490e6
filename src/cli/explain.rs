//! `allowlist explain`: says how the guard would judge one call, and which lines decide that.

use checkrein_core::event::{Caller, ToolCall, Verdict};
use checkrein_core::guard;
use checkrein_core::guard::protect::Kept;
use checkrein_core::guard::ruling::Ruling;
use checkrein_core::guard::{GuardContext, protect};
use checkrein_core::policy::MAIN;
use checkrein_core::text::{nearest, shell_quote};
use checkrein_shell::text;
use checkrein_shell::text::printable;
use serde_json::json;

use crate::cli::{Exit, Format, here, print_as, project_here};
use crate::client;
use crate::git::queries::RealGit;
use crate::loss::Assessor;
use crate::session::actor::actor;
use crate::sys::disk;
use crate::sys::disk::Disk;
use crate::sys::error::Result;
use crate::ticket::locate::TicketLocator;

#[derive(clap::Args)]
pub struct Args {
    /// Who makes the call
    #[arg(long, value_name = "NAME", default_value = MAIN)]
    agent: String,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// A command, in quotes if it has pipes or redirects; or a call such as 'Write(docs/a.md)'.
    /// Nothing is run
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (tree, policy) = project_here()?;
    let cwd = here()?;
    let machine = client::machine(None);
    let caller = Caller::named(&args.agent);
    let command = match args.command.as_slice() {
        [whole] => whole.clone(),
        words => words
            .iter()
            .map(|word| {
                if text::listed("| && || ; > >> <", word)
                    || word.contains('=') && !word.contains(' ')
                {
                    word.into()
                } else {
                    shell_quote(word)
                }
            })
            .collect::<Vec<_>>()
            .join(" "),
    };
    let locator = TicketLocator::new(&policy, || vec![tree.clone()]);
    let context = GuardContext {
        permissions: &|folder| locator.permissions(folder),
        progress: &|folder| locator.progress(folder),
        unmasked_files: &|_| Default::default(),
        policy: &policy,
        disk: &Disk,
        git: &RealGit::default(),
        machine: &machine,
        tree: &tree,
        cwd: &cwd,
        conversation: "",
    };
    let mut call = ToolCall::spelt(&command, &cwd, disk::home().as_deref());
    call.runs_in_zsh = crate::client::payload::is_zsh(&["SHELL"]);
    let mut judgement = guard::judge(&context, &caller, &call);
    // From a terminal there is no conversation, so no work counts as the agent's own.
    let conversation = actor(&tree)?
        .calls()
        .last()
        .map(|call| call.conversation.clone())
        .unwrap_or_default();
    let at_risk =
        Assessor::new(&tree, policy.base.as_deref(), &conversation).assess(&judgement.discards)?;
    let kept = if at_risk.fits_a_copy() {
        Kept::Yes
    } else {
        Kept::TooLarge
    };
    judgement.rulings.extend(protect::of_work_at_risk(
        &policy, &at_risk, &kept, &tree.root, &cwd,
    ));
    judgement.rulings.dedup();
    let verdict = judgement.verdict(&policy);
    let effect = |ruling: &Ruling| {
        let line = ruling.source.offset().map(|at| policy.source.line_at(at));
        let (file, line) = line.map(|line| (line.path, line.number)).unzip();
        json!({
            "effect": ruling.action,
            "verdict": ruling.verdict,
            "rule": ruling.rule,
            "file": file,
            "line": line,
        })
    };
    let effects: Vec<_> = judgement.rulings.iter().map(effect).collect();
    print_as(
        args.format,
        &json!({"agent": args.agent, "verdict": verdict, "effects": effects}),
        || {
            let width = judgement
                .rulings
                .iter()
                .map(|ruling| ruling.action.chars().count())
                .max()
                .unwrap_or(0)
                .min(48);
            let mut text: String = judgement
                .rulings
                .iter()
                .map(|ruling| {
                    format!(
                        "{:<5}  {:<width$}  {}\n",
                        ruling.verdict.word(),
                        ruling.action,
                        ruling.citation(&policy)
                    )
                })
                .collect();
            if caller != Caller::Main && policy.agent(&args.agent).is_none() {
                let near = nearest(
                    &args.agent,
                    policy.agents.iter().map(|agent| agent.name.as_str()),
                )
                .map(|near| format!(" Did you mean `{near}`?"));
                text.push_str(&format!(
                    "note: `{}` has no entry of its own.{}\n",
                    printable(&args.agent),
                    near.unwrap_or_default()
                ));
            }
            let observed = judgement
                .rulings
                .iter()
                .any(|ruling| ruling.verdict > verdict);
            text + &format!(
                "verdict: {}{}\n",
                verdict.word(),
                if observed {
                    " (the mode is `observe`, so the rest is only logged)"
                } else {
                    ""
                }
            )
        },
    )?;
    Ok(Exit::blocked_if(verdict == Verdict::Deny))
}
