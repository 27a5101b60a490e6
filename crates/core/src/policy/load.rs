//! Turns the policy as TOML gives it into a checked [`Policy`], with errors that give the place and
//! a remedy.

use checkrein_shell as shell;
use serde::Deserialize;
use toml::Spanned;
use toml::de::DeTable;

use crate::client::Clients;
use crate::ids::AgentName;
use crate::policy::error::{Checked, explain, problem, require_version};
use crate::policy::pattern::Pattern;
use crate::policy::raw::Level;
use crate::policy::shared::Sources;
use crate::policy::source::Source;
use crate::policy::{
    Agent, BUILT_IN_RULES, Boundary, Commands, Docs, Examples, List, ListEntry, MAIN, Names,
    Package, Patterns, Pipeline, Policy, ProjectCommands, Protect, Rule, RuleKind, RunSettings,
    Switch, Tests, layers, raw,
};
use crate::text;

const MAX_POLICY_BYTES: usize = 1 << 20;
const BRANCH_WORDS: [&str; 3] = ["{ticket}", "{type}", "{slug}"];
const VERSION: u32 = 1;

impl Policy {
    pub fn of(sources: &Sources, clients: Clients) -> Checked<Self> {
        layers::lay(sources, clients)?.within_floor()
    }

    /// For a text that extends no shared policy.
    pub fn parse(text: &str, clients: Clients) -> Checked<Self> {
        let sources = Sources {
            own: text.into(),
            copies: Vec::new(),
        };
        Self::of(&sources, clients)
    }

    #[cfg(test)]
    pub fn for_test(source: &str) -> Checked<Self> {
        Self::parse(source, &[])
    }
}

pub(super) fn check_size(text: &str, start: usize) -> Checked<()> {
    if text.len() - start > MAX_POLICY_BYTES {
        return problem(
            start..start,
            "the policy is larger than 1 MiB",
            "use patterns in place of long lists of files",
        );
    }
    Ok(())
}

pub(super) fn check(table: Spanned<DeTable>, source: Source, clients: Clients) -> Checked<Policy> {
    let least = table.get_ref().get("min_version").and_then(|value| {
        Some(Spanned::new(
            value.span(),
            value.get_ref().as_str()?.to_owned(),
        ))
    });
    // The version is checked first, since a policy for a newer checkrein may have keys that this
    // one would refuse.
    least.as_ref().map_or(Ok(()), require_version)?;
    let raw = raw::Policy::deserialize(toml::de::Deserializer::from(table))
        .or_else(|error| explain(&error, &source.text))?;
    if *raw.version.get_ref() != VERSION {
        let message = format!(
            "this checkrein reads version {VERSION} of the policy, not {}",
            raw.version.get_ref()
        );
        return problem(
            raw.version.span(),
            message,
            "upgrade checkrein, or write `version = 1`",
        );
    }
    let mut rules = raw
        .rules
        .into_iter()
        .map(|(name, raw)| rule(name, raw))
        .collect::<Checked<Vec<_>>>()?;
    rules.sort_by_key(|rule| rule.span.start);
    for (name, ..) in BUILT_IN_RULES {
        if rules.iter().all(|rule| rule.name != name) {
            rules.push(rule(Spanned::new(0..0, name.into()), raw::Rule::default())?);
        }
    }
    let mut agents = raw
        .agents
        .into_iter()
        .map(|(name, raw)| agent(&name, raw))
        .collect::<Checked<Vec<_>>>()?;
    agents.sort_by_key(|agent| agent.span.start);
    let mut seen = std::collections::BTreeSet::new();
    if let Some(twin) = agents.iter().find(|agent| !seen.insert(&agent.name)) {
        let help =
            "letter case and the prefix `checkrein:` are ignored in agents' names; merge the two";
        return problem(
            twin.span.clone(),
            format!("agent `{}` has two entries", twin.name),
            help,
        );
    }
    let tests = raw.tests.into_iter().map(|tests| {
        Ok(Tests {
            files: patterns(tests.files)?,
            run: tests.run,
        })
    });
    let examples = raw.examples.into_iter().map(|examples| Examples {
        agent: examples.agent.unwrap_or_else(|| MAIN.into()),
        allow: names(examples.allow),
        ask: names(examples.ask),
        deny: names(examples.deny),
    });
    Ok(Policy {
        source,
        shared: Vec::new(),
        extends_at: raw.extends.map_or(0, |extends| extends.span().start),
        may_loosen: names(raw.may_loosen),
        clients,
        mode: raw.mode,
        base: raw.base,
        stack: names(raw.project.stack),
        guests: crate::policy::Guests {
            install: raw.project.install,
            are_refused: raw.project.absent == raw::Absent::Refuse,
        },
        commands: ProjectCommands {
            setup: names(raw.commands.setup),
            build: names(raw.commands.build),
            lint: names(raw.commands.lint),
            test: names(raw.commands.test),
        },
        packages: raw
            .packages
            .into_iter()
            .map(package)
            .collect::<Checked<_>>()?,
        never: boundary(raw.never)?,
        ask: boundary(raw.ask)?,
        protect: protect(raw.protect),
        rules,
        docs: Docs {
            living: patterns(raw.docs.living)?,
            past: patterns(raw.docs.past)?,
        },
        exempt_authors: names(raw.exempt.authors),
        exempt_branches: names(raw.exempt.branches),
        tests: tests.collect::<Checked<_>>()?,
        agents,
        pipeline: pipeline(raw.pipeline)?,
        run: run(raw.run)?,
        tracker: raw.tracker,
        knowledge: patterns(raw.knowledge.paths)?,
        wrappers: names(raw.shell.wrappers),
        examples: examples.collect(),
    })
}

fn list<T>(
    raw: raw::List,
    kind: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Checked<List<T>> {
    let entry = |item: Spanned<String>| match parse(item.get_ref()) {
        Ok(value) => Ok(ListEntry {
            span: item.span(),
            text: trimmed(item),
            value,
        }),
        Err(reason) => problem(
            item.span(),
            format!("`{}` is not a valid {kind}", item.get_ref()),
            reason,
        ),
    };
    Ok(List {
        at: raw.at,
        entries: raw.items.into_iter().map(entry).collect::<Checked<_>>()?,
    })
}

fn trimmed(item: Spanned<String>) -> String {
    let text = item.into_inner();
    if text.trim().len() == text.len() {
        text
    } else {
        text.trim().to_owned()
    }
}

fn names(raw: raw::List) -> Names {
    let entries = raw.items.into_iter().map(|item| ListEntry {
        span: item.span(),
        text: trimmed(item),
        value: (),
    });
    List {
        at: raw.at,
        entries: entries.collect(),
    }
}

fn tools(raw: raw::List) -> Checked<Names> {
    list(raw, "tool name", |tool| {
        if tool.contains(['(', ',']) {
            Err(
                "name one whole tool in each string; limit commands with `run` and files with \
                 `write`"
                    .into(),
            )
        } else {
            Ok(())
        }
    })
}

fn patterns(raw: raw::List) -> Checked<Patterns> {
    list(raw, "pattern", Pattern::parse)
}

fn commands(raw: raw::List) -> Checked<Commands> {
    list(raw, "command", |command| {
        let words = shell::plain_words(command.trim()).ok_or(
            "write one program with its subcommands and flags; each part of a pipeline is judged \
             by itself",
        )?;
        match words.first().map(String::as_str) {
            Some(set) if set.starts_with('@') && !["@inspect", "@commands"].contains(&set) => {
                Err("the built-in sets are `@inspect` and `@commands`".into())
            }
            _ => Ok(words),
        }
    })
}

fn package(raw: raw::Package) -> Checked<Package> {
    let span = raw.path.span();
    let spelt = raw.path.get_ref().trim().replace('\\', "/");
    let names_in_path: Vec<_> = spelt
        .split('/')
        .filter(|name| !["", "."].contains(name))
        .collect();
    if names_in_path.is_empty() || names_in_path.contains(&"..") || spelt.contains('*') {
        return problem(
            span,
            format!("`{spelt}` is not one folder inside the project"),
            "give each package an entry of its own; the root's commands go under [commands]",
        );
    }
    Ok(Package {
        path: names_in_path.join("/"),
        span,
        lint: names(raw.lint),
        test: names(raw.test),
        needs: patterns(raw.needs)?,
    })
}

fn boundary(raw: raw::Boundary) -> Checked<Boundary> {
    if let Some(set) = raw
        .run
        .items
        .iter()
        .find(|item| item.get_ref().text.trim() == "@commands")
    {
        return problem(
            set.span(),
            "`@commands` can only be granted",
            "name the commands themselves",
        );
    }
    let mut messages = std::collections::BTreeMap::new();
    let mut texts = |entries: raw::Entries| {
        let mut items = Vec::new();
        for item in entries.items {
            let (span, entry) = (item.span(), item.into_inner());
            messages.extend(
                entry
                    .message
                    .map(|message| (span.start, text::one_line(&message))),
            );
            items.push(Spanned::new(span, entry.text));
        }
        raw::List {
            at: entries.at,
            items,
        }
    };
    Ok(Boundary {
        write: patterns(texts(raw.write))?,
        read: patterns(texts(raw.read))?,
        run: commands(texts(raw.run))?,
        tools: tools(texts(raw.tools))?,
        push: names(texts(raw.push)),
        messages,
    })
}

fn protect(raw: raw::Protect) -> Protect {
    let switch = |key, value: Option<Spanned<bool>>, action| Switch {
        key,
        action,
        at: value.as_ref().map(|value| value.span().start),
        is_on: value.is_none_or(Spanned::into_inner),
    };
    Protect {
        work: switch(
            "work",
            raw.work,
            "discard work that git cannot bring back and the conversation did not make",
        ),
        remote: switch(
            "remote",
            raw.remote,
            "delete an unmerged remote branch, a repository or a release, or bypass a review",
        ),
        data: switch(
            "data",
            raw.data,
            "destroy a database, infrastructure, a volume or a disk",
        ),
        secrets: switch(
            "secrets",
            raw.secrets,
            "read the user's credentials, or print a token",
        ),
    }
}

fn pipeline(raw: raw::Pipeline) -> Checked<Pipeline> {
    if let Some(branch) = raw
        .branch
        .as_ref()
        .filter(|branch| !branch.get_ref().contains("{ticket}"))
    {
        return problem(
            branch.span(),
            "`branch` does not hold `{ticket}`",
            "write it like \"feature/{ticket}\"",
        );
    }
    if let Some(branch) = &raw.branch {
        let rest = BRANCH_WORDS
            .iter()
            .fold(branch.get_ref().clone(), |rest, word| {
                rest.replace(word, "")
            });
        if rest.contains(['{', '}']) {
            return problem(
                branch.span(),
                "`branch` holds a word that is not known",
                format!("use {}", BRANCH_WORDS.join(", ")),
            );
        }
    }
    let folder = raw.folder.map_or(Ok("specs".into()), tickets_folder)?;
    let agents = |list: Option<raw::List>, usual: &[&str]| match list {
        Some(list) => list
            .items
            .iter()
            .map(|name| AgentName::new(name.get_ref()))
            .collect(),
        None => usual.iter().map(|name| AgentName::new(name)).collect(),
    };
    let signer = |line: &str| {
        let has_key = line
            .split_whitespace()
            .skip(1)
            .any(|word| word.starts_with("AAAA"));
        (has_key && !line.trim().contains('\n'))
            .then_some(())
            .ok_or_else(|| {
                "write a name, then the public key: \"lead@example.com ssh-ed25519 AAAA…\""
                    .to_owned()
            })
    };
    Ok(Pipeline {
        folder,
        required: raw
            .required
            .filter(|required| *required.get_ref())
            .map(|required| required.span().start),
        signers: list(raw.signers, "signer", signer)?,
        approvers: logins(raw.approvers)?,
        branch: raw.branch.map_or("{ticket}".into(), Spanned::into_inner),
        reviewers: agents(raw.reviewers, &["code-reviewer", "security-auditor"]),
        plan_reviewers: agents(raw.plan_reviewers, &["plan-reviewer"]),
        test_reviewers: agents(raw.test_reviewers, &["test-reviewer"]),
        ui: raw.ui.map(patterns).transpose()?,
        reviews: raw.reviews,
        timeout: std::time::Duration::from_secs(raw.timeout.unwrap_or(900).into()),
        plan_lines: raw.plan_lines.unwrap_or(60) as usize,
        tools: tools(raw.tools)?,
        attribution: raw.attribution,
        title: raw.title.unwrap_or_else(|| "{ticket}: {title}".into()),
        draft: raw.draft,
    })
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

fn run(raw: raw::Run) -> Checked<RunSettings> {
    let srt = |more: &[&str]| {
        ["srt", "--settings", "{settings}", "--"]
            .iter()
            .chain(more)
            .map(|word| (*word).to_owned())
            .collect()
    };
    let sandbox = match raw.sandbox {
        None => srt(&[]),
        Some(text) if text.get_ref().trim() == "microvm" => srt(&["checkrein", "microvm", "--"]),
        Some(text) => match shell::plain_words(text.get_ref().trim()) {
            Some(words) => words,
            None => {
                return problem(
                    text.span(),
                    "`sandbox` is not one plain command",
                    "write a program and its arguments, or name a script",
                );
            }
        },
    };
    Ok(RunSettings {
        agent: raw.agent,
        sandbox,
        setup: raw.setup,
        hosts: names(raw.hosts),
        env: names(raw.env),
        test_env: names(raw.test_env),
        read: names(raw.read),
        timeout: std::time::Duration::from_secs(raw.timeout.unwrap_or(1_800).into()),
    })
}

fn rule(name: Spanned<String>, raw: raw::Rule) -> Checked<Rule> {
    let span = name.span();
    let name = name.into_inner();
    if name.is_empty()
        || name.starts_with('-')
        || !name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.".contains(c))
    {
        return problem(
            span,
            format!("`{name}` cannot name a rule"),
            "use letters, digits, `-` and `_`: the name goes into commands",
        );
    }
    // A team may have had a rule of its own under a name that is now built in. With a `require`, it
    // stays the team's.
    let (kind, usual_level) = match BUILT_IN_RULES
        .iter()
        .find(|(built_in, ..)| *built_in == name)
    {
        Some((_, kind, level)) if raw.require.is_none() => (*kind, *level),
        _ => (RuleKind::Together, Level::Block),
    };
    for (key, list) in [("when", &raw.when), ("require", &raw.require)] {
        if list.is_none() && kind == RuleKind::Together {
            return problem(
                span,
                format!("the key `{key}` is missing"),
                format!("add `{key} = …` to this table"),
            );
        }
    }
    if kind == RuleKind::TestsRun && raw.level.is_some_and(|level| level != Level::Remind) {
        return problem(
            span,
            "`tests-run` can only remind, since a commit and CI see none of the agent's runs"
                .to_owned(),
            "remove `level`",
        );
    }
    if kind != RuleKind::TestsRun && raw.tell_user.is_some() {
        return problem(
            span,
            "only `tests-run` takes `tell_user`".to_owned(),
            "move it to `[rules.tests-run]`",
        );
    }
    let when = patterns(raw.when.unwrap_or_default())?;
    let with = patterns(raw.with)?;
    let require = patterns(raw.require.unwrap_or_default())?;
    for (key, list) in [("when", &when), ("require", &require)] {
        if list.included().next().is_none() && (kind == RuleKind::Together || !list.is_empty()) {
            return problem(
                list.at..list.at,
                format!("`{key}` of rule `{name}` names no file"),
                "add a pattern that does not start with `!`",
            );
        }
    }
    for entry in &require.entries {
        for capture in entry
            .value
            .globs
            .iter()
            .flat_map(|glob| glob.capture_names())
        {
            if let Some(lacking) = when
                .included()
                .find(|trigger| !trigger.value.always_binds(capture))
            {
                let help = match text::nearest(
                    capture,
                    lacking
                        .value
                        .globs
                        .iter()
                        .flat_map(|glob| glob.capture_names()),
                ) {
                    Some(near) => format!("did you mean `<{near}>`?"),
                    None => format!(
                        "put `<{capture}>` in every pattern of `when`, or split the rule in two"
                    ),
                };
                return problem(
                    entry.span.clone(),
                    format!("`<{capture}>` is not captured by `{}`", lacking.text),
                    help,
                );
            }
        }
    }
    Ok(Rule {
        name,
        kind,
        span,
        when,
        with,
        require,
        per: raw.per,
        level: raw.level.unwrap_or(usual_level),
        waive: raw.waive,
        message: raw.message,
        tells_user: raw.tell_user.unwrap_or(true),
    })
}

fn agent(name: &Spanned<String>, raw: raw::Agent) -> Checked<Agent> {
    let key = AgentName::new(name.get_ref());
    let span = name.span();
    let grant = |list: Option<raw::List>| {
        list.or_else(|| {
            (key != MAIN).then(|| raw::List {
                at: span.start,
                items: Vec::new(),
            })
        })
    };
    let mut spawn = grant(raw.spawn).map(names);
    for entry in spawn.iter_mut().flat_map(|spawn| &mut spawn.entries) {
        entry.text = AgentName::new(&entry.text).into();
    }
    Ok(Agent {
        tools: grant(raw.tools).map(tools).transpose()?,
        read: raw.read.map(patterns).transpose()?,
        write: grant(raw.write).map(patterns).transpose()?,
        run: grant(raw.run).map(commands).transpose()?,
        spawn,
        retries: raw.retries,
        name: key.clone(),
        spelling: name.get_ref().clone(),
        span: span.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_give_the_line_and_a_suggestion() {
        for (body, place, help) in [
            (
                "[never]\nwirte = 'a'",
                ":3:1: unknown key `wirte`",
                "did you mean `write`?",
            ),
            (
                "[agent.x]",
                ":2:2: unknown key `agent`",
                "did you mean `agents`?",
            ),
            (
                "[rules.a]\nwhen='a'\nrequire='b'\nlevel='Warn'",
                ":5:7: unknown value `Warn`",
                "did you mean `warn`?",
            ),
            (
                "[rules.a]\nwhen='a'",
                "the key `require` is missing",
                "add `require",
            ),
            (
                "[rules.a]\nwhen='<domain>/*'\nrequire='<domian>.md'",
                ":4:9: `<domian>` is not captured",
                "`<domain>`?",
            ),
            (
                "[never]\nwrite = ['a',\n 'b/{c']",
                ":4:2: `b/{c` is not a valid pattern",
                "never closed",
            ),
            ("[never]\nrun = 'curl | sh'", ":3:7:", "one program"),
            ("[agents.a]\nrun = '@inspct'", ":3:7:", "`@inspect`"),
            ("[agents.a]\ntools = 'Bash(git diff *)'", ":3:9:", "`run`"),
            (
                "[agents.a]\n[agents.A]",
                ":3:9: agent `a` has two entries",
                "merge",
            ),
            (
                "[never]\nwrite = 3",
                ":3:9: invalid type",
                "lists are written",
            ),
        ] {
            let error = Policy::for_test(&format!("version = 1\n{body}")).unwrap_err();
            let error = format!("{}\n  help: {}", error.located(), error.help);
            assert!(
                error.starts_with(crate::policy::PATH)
                    && error.contains(place)
                    && error.contains(help),
                "{error}"
            );
        }
    }

    #[test]
    fn a_bom_crlf_and_lone_strings_change_nothing() {
        let policy =
            Policy::for_test("\u{feff}version = 1\r\n[never]\r\nwrite = ' a.md '\r\n").unwrap();
        assert_eq!(policy.never.write.texts(), ["a.md"]);
        assert_eq!(policy.place(policy.never.write.at), ".ai/policy.toml:3");
    }

    #[test]
    fn an_omitted_key_grants_main_everything_and_others_only_reading() {
        let policy =
            Policy::for_test("version = 1\n[agents.main]\n[agents.\"checkrein:Writer\"]").unwrap();
        let main = policy.entry_for("main").unwrap();
        let writer = policy.entry_for("WRITER").unwrap();
        assert!(main.write.is_none() && writer.read.is_none());
        assert!(writer.write.as_ref().unwrap().is_empty());
        assert_eq!(policy.entry_for("other:writer").unwrap().name, "main");
    }
}
