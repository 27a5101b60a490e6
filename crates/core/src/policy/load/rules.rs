//! Checks the tables under `[rules]`, and adds the built-in rules that the policy does not mention.

use std::collections::BTreeMap;
use std::ops::Range;

use toml::Spanned;

use crate::policy::error::{Checked, problem};
use crate::policy::load::lists::patterns;
use crate::policy::pattern::Pattern;
use crate::policy::{BUILT_IN_RULES, Level, ListEntry, Patterns, Rule, RuleKind, raw};
use crate::text;

/// The rules in the order of the file, and then the remaining built-in ones.
pub fn all(raw: BTreeMap<Spanned<String>, raw::Rule>) -> Checked<Vec<Rule>> {
    let mut rules = Vec::new();
    for (name, table) in raw {
        rules.push(rule(name, table)?);
    }
    rules.sort_by_key(|rule| rule.span.start);
    for (name, ..) in BUILT_IN_RULES {
        if rules.iter().all(|rule| rule.name != name) {
            rules.push(rule(Spanned::new(0..0, name.into()), raw::Rule::default())?);
        }
    }
    Ok(rules)
}

fn rule(name: Spanned<String>, raw: raw::Rule) -> Checked<Rule> {
    let span = name.span();
    let name = name.into_inner();
    let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    if name.is_empty() || name.starts_with('-') || !name.chars().all(is_plain) {
        return problem(
            span,
            format!("`{name}` cannot name a rule"),
            "use letters, digits, `-` and `_`: the name goes into commands",
        );
    }
    // A team may have had a rule of its own under a name that is now built in. With a `require`, it
    // stays the team's.
    let built_in = BUILT_IN_RULES.iter().find(|(own, ..)| *own == name);
    let (kind, usual_level) = match built_in {
        Some((_, kind, level)) if raw.require.is_none() => (*kind, *level),
        _ => (RuleKind::Together, Level::Block),
    };
    check_keys(kind, &raw, &span)?;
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
        check_captures(entry, &when)?;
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

/// Checks that a rule has the keys that its kind needs, and none that its kind cannot use.
fn check_keys(kind: RuleKind, raw: &raw::Rule, span: &Range<usize>) -> Checked<()> {
    for (key, list) in [("when", &raw.when), ("require", &raw.require)] {
        if list.is_none() && kind == RuleKind::Together {
            return problem(
                span.clone(),
                format!("the key `{key}` is missing"),
                format!("add `{key} = …` to this table"),
            );
        }
    }
    if kind == RuleKind::TestsRun && raw.level.is_some_and(|level| level != Level::Remind) {
        return problem(
            span.clone(),
            "`tests-run` can only remind, since a commit and CI see none of the agent's runs",
            "remove `level`",
        );
    }
    if kind != RuleKind::TestsRun && raw.tell_user.is_some() {
        return problem(
            span.clone(),
            "only `tests-run` takes `tell_user`",
            "move it to `[rules.tests-run]`",
        );
    }
    Ok(())
}

/// Checks that every pattern of `when` gives a value to each capture that `required` uses.
fn check_captures(required: &ListEntry<Pattern>, when: &Patterns) -> Checked<()> {
    for capture in required.value.capture_names() {
        let mut triggers = when.included();
        let Some(lacking) = triggers.find(|trigger| !trigger.value.always_binds(capture)) else {
            continue;
        };
        let help = match text::nearest(capture, lacking.value.capture_names()) {
            Some(near) => format!("did you mean `<{near}>`?"),
            None => {
                format!("put `<{capture}>` in every pattern of `when`, or split the rule in two")
            }
        };
        return problem(
            required.span.clone(),
            format!("`<{capture}>` is not captured by `{}`", lacking.text),
            help,
        );
    }
    Ok(())
}
