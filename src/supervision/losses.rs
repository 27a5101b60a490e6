//! Asks before a call whose text shows that it would discard work, and reports the work that a call
//! removed unasked.

use std::path::PathBuf;

use checkrein_core::event::{Reply, ToolCall};
use checkrein_core::guard::protect::{self, Kept};
use checkrein_core::guard::ruling::Judgement;
use checkrein_core::log::LogOutcome;
use checkrein_core::loss::MAX_COPY_BYTES;
use checkrein_core::secrets::SecretFiles;
use checkrein_core::snapshot::Version;
use checkrein_core::text::some_of;
use checkrein_shell::{Discard, Effect, Reach};

use crate::git::status::GitStatus;
use crate::loss::notices::{self, Notice};
use crate::loss::{Assessor, copies};
use crate::secrets;
use crate::session::log;
use crate::snapshot::content;
use crate::supervision::context::Context;
use crate::supervision::writes;
use crate::sys::disk;
use crate::sys::error::Result;

/// What a call's text says that it does to uncommitted work.
#[derive(Default)]
pub struct ExpectedLoss {
    /// The number of the copy that was kept of what it discards.
    pub copy: Option<u64>,
    /// A person is asked, and told that there will be no copy.
    pub is_asked_without_copy: bool,
    /// The files into which it brings somebody else's stash.
    pub unstashed: Vec<PathBuf>,
}

/// Finds out what the call would lose, and adds the rulings on that. A copy is kept if the call may
/// go on to run.
pub fn ask_before(
    context: &Context,
    call: &ToolCall,
    judgement: &mut Judgement,
    status: Option<GitStatus>,
) -> Result<ExpectedLoss> {
    let Context {
        policy,
        tree,
        event,
        ..
    } = context;
    add_large_overwrites(judgement);
    if judgement.discards.is_empty() {
        return Ok(ExpectedLoss::default());
    }
    let at_risk = Assessor::new(tree, policy.base.as_deref(), &event.conversation)
        .knowing(status)
        .assess(&judgement.discards)?;
    let rulings =
        |kept: &Kept| protect::of_work_at_risk(policy, &at_risk, kept, &tree.root, &event.cwd);
    let is_refused = !context.client.facts().can_ask
        && rulings(&Kept::Yes)
            .iter()
            .any(|ruling| ruling.is_enforced(policy));
    let has_content =
        !at_risk.files.is_empty() || at_risk.refs.iter().any(|lost| !lost.commits.is_empty());
    let mut number = None;
    let kept = if !at_risk.fits_a_copy() {
        Kept::TooLarge
    } else if !context.has_git {
        Kept::Failed("this project has no git directory to keep it in".into())
    } else if is_refused || !has_content {
        Kept::Yes
    } else {
        // A failed copy is no error, since an agent must still be able to free space on a full
        // disk.
        let cause = writes::cause(context, call, &judgement.effects);
        match copies::keep_at_risk(tree, &cause, &call.attempt, &at_risk) {
            Ok(copy) => {
                go_on_masking(context, &copy)?;
                number = Some(copy.id);
                Kept::Yes
            }
            Err(error) => Kept::Failed(error.message),
        }
    };
    let rulings = rulings(&kept);
    let is_asked = rulings.iter().any(|ruling| ruling.is_enforced(policy));
    judgement.rulings.extend(rulings);
    Ok(ExpectedLoss {
        is_asked_without_copy: is_asked && number.is_none(),
        copy: number,
        unstashed: at_risk.unstashed,
    })
}

/// An edit normally needs no question, because a snapshot keeps what it replaces. A file that is
/// too large for a snapshot counts as discarded.
fn add_large_overwrites(judgement: &mut Judgement) {
    for effect in &judgement.effects {
        if let Effect::Write(file, Reach::Content) | Effect::Discards(Discard::Overwrite(file)) =
            effect
            && let Ok(metadata) = file.metadata()
            && metadata.is_file()
            && metadata.len() > MAX_COPY_BYTES
        {
            judgement.discards.push(Discard::Overwrite(file.clone()));
        }
    }
}

/// Adds the copies of secret files to the list of secrets, so that their values stay masked after
/// the files have gone.
fn go_on_masking(context: &Context, copy: &copies::KeptCopy) -> Result<()> {
    let home = disk::home();
    let mut kept = SecretFiles::new();
    for file in &copy.files {
        if let Version::File { id, .. } = &file.version
            && context
                .policy
                .is_secret_file(&context.tree.root, home.as_deref(), &file.path)
        {
            kept.insert(content::file(&context.tree, id), None);
        }
    }
    secrets::list::add(&context.tree, kept)
}

/// Tells both the model and the person of work that a call removed unasked.
pub fn report(context: &Context, reply: &mut Reply) -> Result<()> {
    let is_subagent = context.is_subagent();
    for mut notice in notices::take(&context.tree, &context.author())? {
        if !is_subagent || !notice.is_passed_up {
            report_one(&notice, reply);
        }
        if !notice.is_passed_up && !notice.kept.is_empty() {
            let what = format!("removed {}", some_of(&notice.kept, 8));
            log::note(
                &context.tree,
                LogOutcome::Kept,
                context.event.caller.name(),
                &what,
                "undo",
            );
        }
        if is_subagent {
            notice.is_passed_up = true;
            notices::leave(&context.tree, &context.author(), &notice)?;
        }
    }
    Ok(())
}

fn report_one(notice: &Notice, reply: &mut Reply) {
    let files = some_of(&[notice.kept.as_slice(), &notice.unkept].concat(), 8);
    let mut way_back = String::new();
    let mut advice = "Tell the user";
    if let Some(id) = notice.copy
        && !notice.kept.is_empty()
    {
        way_back = format!(" `checkrein undo {id}` brings it back.");
        advice = "Only the user can run that, so tell them";
    }
    if !notice.unkept.is_empty() {
        way_back = format!(
            " There is no copy of {}, which was too large.{way_back}",
            some_of(&notice.unkept, 8)
        );
    }
    let cause = &notice.cause;
    if notice.is_unsure {
        reply.for_user.push(format!(
            "checkrein: uncommitted work in {files} went while {cause} may have been \
             running.{way_back}"
        ));
        return;
    }
    reply.for_user.push(format!(
        "checkrein: {cause} removed uncommitted work that was not its own: {files}.{way_back}"
    ));
    let whose = if notice.is_passed_up {
        "a subagent's"
    } else {
        "your"
    };
    reply.for_model.push(format!(
        "checkrein: {whose} call removed uncommitted work that this conversation did not make: \
         {files}.{way_back} {advice}, and do not rewrite the work from memory."
    ));
}
