//! Verdicts on calls, with no disk and no git.

use std::path::Path;
use std::rc::Rc;

use checkrein_shell::in_memory::InMemory;

use crate::client::ClientFacts;
use crate::event::{Caller, ToolCall, Verdict};
use crate::guard::location::Machine;
use crate::guard::ruling::{Confirmation, Judgement};
use crate::guard::{GuardContext, Progress, judge};
use crate::ids::TicketId;
use crate::policy::Policy;
use crate::secrets::SecretFiles;
use crate::ticket::permissions::{Stage, WritePermissions};
use crate::work_tree::WorkTree;

const POLICY: &str = r#"
version = 1
[never]
write = ["/AGENTS.md", "*.sql"]
read = [".env"]
run = ["git push --force"]
[ask]
write = ["package.json"]
[rules.docs]
when = "src/**"
require = "docs/**"
[agents.reviewer]
tools = ["Read", "Bash"]
run = ["@inspect"]
[agents.writer]
tools = ["Write", "Bash"]
write = ["docs/**"]
run = ["rm", "cp"]
"#;

const CLIENT: ClientFacts = ClientFacts {
    name: "tool",
    hooks_file: ".tool/hooks.json",
    mark_variable: "IN_TOOL",
    credential_files: &[".tool/token"],
    ..ClientFacts::BLANK
};

const FILES: &str = "AGENTS.md .env package.json src/a.js src/target/schema.sql target/CACHEDIR.TAG target/schema.sql \
    node_modules/x/schema.sql docs/a.md specs/T-1/record/ticket.json specs/api/record/get.yaml";

fn judged(policy: &Policy, agent: &str, call: &str, is_planning: bool) -> Judgement {
    let root = Path::new("/project");
    let mut disk = InMemory::with_files(root, FILES.split(' '));
    disk.links
        .insert(root.join("docs/rules.md"), "../AGENTS.md".into());
    let machine = Machine {
        home: Some("/home/me".into()),
        ..Machine::default()
    };
    let permissions = |_: &Path| {
        let mut permissions = WritePermissions::default();
        if is_planning {
            permissions.stage = Stage::Planning;
            permissions.ticket = Some(TicketId::new("T-1"));
        }
        Rc::new(permissions)
    };
    let context = GuardContext {
        policy,
        disk: &disk,
        git: &disk,
        machine: &machine,
        tree: &WorkTree::plain(root),
        cwd: root,
        conversation: "one",
        permissions: &permissions,
        progress: &|_| Progress::default(),
        unmasked_files: &|_| SecretFiles::new(),
    };
    judge(
        &context,
        &Caller::named(agent),
        &ToolCall::spelt(call, root, machine.home.as_deref()),
    )
}

fn policy(before: &str) -> Policy {
    Policy::parse(&format!("{before}{POLICY}"), &[&CLIENT]).unwrap()
}

/// Each case is an agent, its call, the verdict, and the start of the rule that decides.
#[track_caller]
fn assert_decided(policy: &Policy, is_planning: bool, cases: &[(&str, &str, Verdict, &str)]) {
    for (agent, call, verdict, rule) in cases {
        let judgement = judged(policy, agent, call, is_planning);
        assert_eq!(judgement.verdict(policy), *verdict, "{call}");
        let mut deciding = judgement
            .rulings
            .iter()
            .filter(|ruling| ruling.verdict == *verdict);
        assert!(
            deciding.any(|ruling| ruling.rule.starts_with(rule)),
            "{call}: {:#?}",
            judgement.rulings
        );
    }
}

#[test]
#[rustfmt::skip]
fn a_boundary_binds_every_agent() {
    assert_decided(&policy(""), false, &[
        ("main", "Write(AGENTS.md)", Verdict::Deny, "[never] write"),
        ("main", "Write(agents.MD)", Verdict::Deny, "[never] write"),
        ("writer", "Write(docs/rules.md)", Verdict::Deny, "[never] write"),
        ("main", "Read(src/../.env)", Verdict::Deny, "[never] read"),
        ("main", "git push -f origin", Verdict::Deny, "[never] run"),
        ("main", "Write(package.json)", Verdict::Ask, "[ask] write"),
        ("main", "Write(src/a.js)", Verdict::Allow, "not limited"),
    ]);
}

#[test]
#[rustfmt::skip]
fn an_agent_gets_what_its_entry_grants() {
    assert_decided(&policy(""), false, &[
        ("reviewer", "git diff | head", Verdict::Allow, "[agents.reviewer] run"),
        ("reviewer", "npm test", Verdict::Deny, "[agents.reviewer] run"),
        ("reviewer", "sed -i s/a/b/ src/a.js", Verdict::Deny, "[agents.reviewer] write"),
        ("reviewer", "WebFetch", Verdict::Deny, "[agents.reviewer] tools"),
        ("writer", "cp src/a.js docs/a.js", Verdict::Allow, "[agents.writer] write"),
        ("writer", "rm src/a.js", Verdict::Deny, "[agents.writer] write"),
        ("stranger", "Write(src/a.js)", Verdict::Allow, "not limited"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_folder_is_skipped_only_if_a_tool_made_it() {
    assert_decided(&policy(""), false, &[
        ("main", "rm -rf src/target", Verdict::Deny, "[never] write \"*.sql\""),
        ("main", "rm -rf target node_modules", Verdict::Allow, "not limited"),
    ]);
}

#[test]
#[rustfmt::skip]
fn what_is_built_in_holds_in_observe_mode() {
    assert_decided(&policy("mode = 'observe'"), false, &[
        ("main", "Write(AGENTS.md)", Verdict::Allow, ""),
        ("main", "Write(.ai/policy.toml)", Verdict::Deny, "built in: no agent changes the policy"),
        ("main", "Write(.tool/hooks.json)", Verdict::Deny, "built in: no agent changes the files that register hooks"),
        ("main", "Write(.config/lefthook.yml)", Verdict::Deny, "built in: no agent changes the files that register hooks"),
        ("main", "Write(.lefthook-local.toml)", Verdict::Deny, "built in: no agent changes the files that register hooks"),
        ("main", "Write(specs/T-1/record/any.txt)", Verdict::Deny, "built in: no agent changes a ticket's records"),
        ("main", "Write(specs/T-2/record/0001-approval.json)", Verdict::Deny, "built in: no agent changes a ticket's records"),
        ("main", "Write(specs/api/record/get.yaml)", Verdict::Allow, "not limited"),
        ("main", "unset IN_TOOL", Verdict::Deny, "built in: no agent hides"),
        ("main", "tmux send-keys 'Spec approved' Enter", Verdict::Deny, "built in: only a person opens a gate"),
    ]);
}

#[test]
fn a_clients_own_credentials_are_secret() {
    assert_decided(
        &policy(""),
        false,
        &[(
            "main",
            "cat ~/.tool/token",
            Verdict::Deny,
            "[protect] secrets",
        )],
    );
}

#[test]
fn a_key_is_secret_even_if_its_name_starts_like_the_settings_of_ssh() {
    let is_secret = |name: &str| crate::secrets::home::is_credential(&[], &format!(".ssh/{name}"));
    assert!(
        ["config_key", "configserver", "id_rsa"]
            .into_iter()
            .all(is_secret)
    );
    assert!(
        !["config", "config.d/work", "config.bak", "known_hosts2"]
            .into_iter()
            .any(is_secret)
    );
}

#[test]
#[rustfmt::skip]
fn before_the_plan_any_write_that_is_not_known_asks() {
    assert_decided(&policy(""), true, &[
        ("main", "echo x > \"$(cat name)\"", Verdict::Ask, "ticket T-1"),
        ("main", "awk '{print > $1}' list", Verdict::Ask, "ticket T-1"),
        ("main", "git diff | git apply", Verdict::Ask, "ticket T-1"),
        ("main", "Write(src/a.js)", Verdict::Deny, "ticket T-1: its plan is not approved"),
        ("main", "Write(specs/T-1/plan.md)", Verdict::Allow, "not limited"),
    ]);
}

#[test]
fn only_a_question_confirms_anything() {
    for (call, confirmed) in [
        (
            "checkrein waive docs --reason x",
            vec![Confirmation::Waive("docs".into())],
        ),
        (
            "checkrein start T-1 --light",
            vec![Confirmation::LightTicket],
        ),
        ("checkrein waive docs --help", vec![]),
        ("checkrein recall -- --light", vec![]),
    ] {
        assert_eq!(
            judged(&policy(""), "main", call, false).confirmations(),
            confirmed,
            "{call}"
        );
    }
}

#[test]
fn a_refusal_outside_the_project_is_marked_as_such() {
    for (call, is_outside) in [("Read(/elsewhere/.env)", true), ("Read(a /.env)", false)] {
        let rulings = judged(&policy(""), "main", call, false).rulings;
        let refusal = rulings
            .iter()
            .find(|ruling| ruling.verdict == Verdict::Deny)
            .unwrap();
        assert_eq!(refusal.is_outside_project, is_outside, "{call}");
    }
}
