//! Finds the settings that switch all hooks off.

use checkrein_core::diagnostic::Place;

use crate::client::settings::Settings;
use crate::lint::{Check, Diagnostics, LintContext, SettingsFile};

pub const CHECK: Check = Check {
    name: "hooks-disabled",
    summary: "A settings file switches all hooks off.",
    why: "Agents then work with no guard and no reminders.",
    remedy: "Remove `disableAllHooks`.",
    run,
};

fn run(subject: &LintContext, sink: &mut Diagnostics) {
    const KEY: &str = "disableAllHooks";
    let Some(project) = &subject.input.project else {
        return;
    };
    for SettingsFile { path, text } in &project.settings {
        if Settings::parse(text).is_ok_and(|settings| settings.disables_hooks()) {
            let at = text.find(KEY).unwrap_or(0);
            let message = "all hooks are disabled, so nothing holds agents to the policy".into();
            sink.error(
                Place::within(path, text, &(at..at + KEY.len())),
                message,
                format!("remove `{KEY}`"),
            );
        }
    }
}
