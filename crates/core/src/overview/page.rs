//! What the report says, in sections that are printed as text here and drawn as a page by `html`.

use checkrein_shell::text::printable;

use crate::overview::Overview;
use crate::overview::catches::Catch;
use crate::text::count;

const MAX_MODELS: usize = 8;
/// The text shows this many of the latest weeks. The page shows all.
const MAX_WEEKS_IN_TEXT: usize = 13;
const FROM_LOG: &str = "this clone's log";
const FROM_GIT: &str = "git";

/// One topic: bars to compare, then lines to read.
#[derive(Default)]
pub struct Section {
    pub title: &'static str,
    pub source: String,
    pub about: &'static str,
    pub bars: Vec<Bar>,
    pub lines: Vec<String>,
    /// The bars are weeks, and stand side by side.
    pub is_over_time: bool,
}

pub struct Bar {
    pub label: String,
    pub size: usize,
    /// How much of the size is drawn strongly.
    pub part: usize,
    pub figure: String,
}

fn bar(label: &str, size: usize, figure: String) -> Bar {
    Bar {
        label: label.to_owned(),
        size,
        part: size,
        figure,
    }
}

pub fn percent(part: usize, whole: usize) -> usize {
    part.saturating_mul(100)
        .saturating_add(whole / 2)
        .checked_div(whole)
        .unwrap_or_default()
}

fn duration(seconds: i64) -> String {
    match seconds {
        ..120 => format!("{seconds} s"),
        120..7_200 => format!("{} min", seconds / 60),
        7_200..172_800 => format!("{} h", seconds / 3_600),
        _ => format!("{} days", seconds / 86_400),
    }
}

fn caught(overview: &Overview) -> Section {
    let mut bars = Vec::new();
    for (topic, catch) in overview.caught.iter().filter(|(_, catch)| catch.times > 0) {
        let mut figure = count(catch.times, "time");
        if catch.reminded > 0 {
            figure += &format!(
                "; acted on {} of {}",
                catch.acted_on,
                count(catch.reminded, "reminder")
            );
        }
        bars.push(bar(topic, catch.times, figure));
    }
    bars.sort_by_key(|bar| std::cmp::Reverse(bar.size));
    Section {
        title: "What was caught",
        source: format!(
            "{FROM_LOG}, since {}",
            overview.log_since.as_deref().unwrap_or_default()
        ),
        about: "Retries within a turn count once. A reminder was acted on if the rule was then \
                met, with no waiver.",
        bars,
        ..Section::default()
    }
}

fn noise(overview: &Overview) -> Section {
    let lines = overview
        .noise
        .iter()
        .map(|it| format!("{}: {}. To quiet it, {}.", it.rule, it.why, it.quiet_with));
    Section {
        title: "What may be noise",
        source: format!("{FROM_LOG} or {FROM_GIT}, as marked"),
        about: "Rules that are seldom met, and harmless calls that keep being stopped.",
        lines: lines.collect(),
        ..Section::default()
    }
}

fn weeks(overview: &Overview) -> [Section; 2] {
    let (mut commits, mut caught) = (Vec::new(), Vec::new());
    for (monday, week) in &overview.weeks {
        let figure = format!(
            "{}, {} by agents",
            count(week.commits, "commit"),
            week.agent_commits
        );
        commits.push(Bar {
            part: week.agent_commits,
            ..bar(monday, week.commits, figure)
        });
        let figure = format!("{} caught", week.caught);
        caught.push(bar(monday, week.caught, figure));
    }
    // The log and the history seldom cover the same weeks.
    for bars in [&mut commits, &mut caught] {
        while bars.pop_if(|bar| bar.size == 0).is_some() {}
        bars.drain(..bars.iter().take_while(|bar| bar.size == 0).count());
    }
    if caught.len() < 2 {
        caught.clear();
    }
    let section = |title, source: &str, about, bars| Section {
        title,
        source: source.into(),
        about,
        bars,
        lines: Vec::new(),
        is_over_time: true,
    };
    [
        section(
            "Catches by week",
            FROM_LOG,
            "Each week starts on a Monday.",
            caught,
        ),
        section(
            "Commits by week",
            FROM_GIT,
            "Each week starts on a Monday. Merges are left out.",
            commits,
        ),
    ]
}

fn from_git(
    title: &'static str,
    about: &'static str,
    bars: Vec<Bar>,
    lines: Vec<String>,
) -> Section {
    Section {
        title,
        source: FROM_GIT.into(),
        about,
        bars,
        lines,
        is_over_time: false,
    }
}

fn authors(overview: &Overview) -> Section {
    let share = |label: &str, commits: usize| {
        let figure = match percent(commits, overview.commits) {
            0 => format!("{commits} (<1%)"),
            share => format!("{commits} ({share}%)"),
        };
        bar(label, commits, figure)
    };
    let mut bars: Vec<_> = overview
        .commits_by_model
        .iter()
        .map(|(model, commits)| share(model, *commits))
        .collect();
    bars.sort_by_key(|bar| std::cmp::Reverse(bar.size));
    if bars.len() > MAX_MODELS {
        let rest = bars.split_off(MAX_MODELS - 1);
        bars.push(share(
            &format!("{} others", rest.len()),
            rest.iter().map(|bar| bar.size).sum(),
        ));
    }
    let others = overview.commits.saturating_sub(overview.agent_commits);
    if !bars.is_empty() && others > 0 {
        bars.push(Bar {
            part: 0,
            ..share("People and other tools", others)
        });
    }
    from_git(
        "Who wrote the commits",
        "An agent's commit is known by its trailers, and counted by its model.",
        bars,
        Vec::new(),
    )
}

fn rules(overview: &Overview) -> Section {
    let (mut bars, mut lines) = (Vec::new(), Vec::new());
    for (name, rule) in &overview.rules {
        if rule.applied > 0 {
            let figure = format!(
                "applied to {}, fired {}, waived {}",
                rule.applied,
                rule.fired,
                rule.waivers.len()
            );
            bars.push(Bar {
                part: rule.fired,
                ..bar(name, rule.applied, figure)
            });
        }
        lines.extend(rule.waivers.iter().map(|it| {
            format!(
                "{} waived {name} in {}: {}",
                it.author, it.commit, it.reason
            )
        }));
    }
    from_git(
        "Rules and waivers",
        "Your own rules as they are today, tried on the changes as they were merged.",
        bars,
        lines,
    )
}

fn tickets(overview: &Overview) -> [Section; 3] {
    let times = overview.times.iter().map(|time| {
        let figure = format!(
            "{} ({})",
            duration(time.median_seconds),
            count(time.tickets, "ticket")
        );
        bar(
            &time.stage,
            usize::try_from(time.median_seconds).unwrap_or_default(),
            figure,
        )
    });
    let findings = overview.findings.iter().map(|(name, it)| {
        let figure = format!(
            "{} fixed, {} accepted, {} open",
            it.fixed, it.accepted, it.open
        );
        bar(name, it.fixed + it.accepted + it.open, figure)
    });
    let retries = overview
        .retries
        .iter()
        .map(|(cause, times)| bar(cause, *times, count(*times, "time")));
    [
        from_git(
            "Time on a ticket",
            "The median in each phase, and of the wait at each gate.",
            times.collect(),
            Vec::new(),
        ),
        from_git(
            "Findings",
            "What each reviewer found, and what came of it.",
            findings.collect(),
            Vec::new(),
        ),
        from_git(
            "Retries",
            "Why work on a ticket had to be done again.",
            retries.collect(),
            Vec::new(),
        ),
    ]
}

fn policy_changes(overview: &Overview) -> Section {
    let mut lines = Vec::new();
    for it in &overview.policy_changes {
        let mut line = format!(
            "{}, {} by {}: {}.",
            it.day,
            it.commit,
            it.author,
            it.subject.trim_end_matches('.')
        );
        if !it.loosenings.is_empty() {
            line += &format!(" It allows more: {}.", it.loosenings.join("; "));
        }
        lines.push(line);
    }
    from_git(
        "Changes to the policy",
        "The newest comes first.",
        Vec::new(),
        lines,
    )
}

/// The sections that have something in them, with what a team most wants to know first.
pub fn sections(overview: &Overview) -> Vec<Section> {
    let mut sections = vec![caught(overview), noise(overview)];
    sections.extend(weeks(overview));
    sections.extend([authors(overview), rules(overview)]);
    sections.extend(tickets(overview));
    sections.push(policy_changes(overview));
    sections.retain(|section| !section.bars.is_empty() || !section.lines.is_empty());
    sections
}

/// The figures at the top of the report, each with its label.
pub fn headline(overview: &Overview) -> Vec<(String, &'static str)> {
    let total = |part: fn(&Catch) -> usize| overview.caught.values().map(part).sum::<usize>();
    let (caught, reminded) = (total(|it| it.times), total(|it| it.reminded));
    let waivers: usize = overview.rules.values().map(|rule| rule.waivers.len()).sum();
    let counted =
        |number: usize, one, many| (number.to_string(), if number == 1 { one } else { many });
    let mut figures = Vec::new();
    if caught > 0 {
        figures.push(counted(caught, "catch", "catches"));
    }
    if reminded > 0 {
        figures.push((
            format!("{} of {reminded}", total(|it| it.acted_on)),
            "reminders acted on",
        ));
    }
    figures.push(counted(overview.commits, "commit", "commits"));
    if overview.commits > 0 {
        figures.push((
            format!("{}%", percent(overview.agent_commits, overview.commits)),
            "by agents",
        ));
    }
    if overview.tickets > 0 {
        figures.push(counted(overview.tickets, "ticket", "tickets"));
    }
    if waivers > 0 {
        figures.push(counted(waivers, "waiver", "waivers"));
    }
    figures
}

/// Why the report has less in it than a reader might expect.
pub fn remarks(overview: &Overview) -> Vec<String> {
    let mut remarks = Vec::new();
    if let Some(day) = &overview.last_commit_before {
        remarks.push(format!(
            "The latest commit is from {day}. To go further back, pass --since."
        ));
    }
    if overview.caught.is_empty() {
        remarks.push(
            "This clone's log has no catch in this period. It fills as agents work here.".into(),
        );
    }
    remarks
}

pub fn text(overview: &Overview) -> String {
    let figures = headline(overview)
        .into_iter()
        .map(|(figure, label)| format!("{figure} {label}"));
    let mut text = format!(
        "Since {}: {}\n",
        overview.since,
        Vec::from_iter(figures).join(", ")
    );
    text.extend(remarks(overview).iter().map(|remark| format!("{remark}\n")));
    for mut section in sections(overview) {
        if section.is_over_time {
            // Each row has its day, so a gap needs no rows to show it.
            section.bars.retain(|bar| bar.size > 0);
        }
        text += &format!(
            "\n{} (from {}). {}\n",
            section.title, section.source, section.about
        );
        let earlier = if section.is_over_time {
            section.bars.len().saturating_sub(MAX_WEEKS_IN_TEXT)
        } else {
            0
        };
        if earlier > 0 {
            text += &format!("  {}: see --format html\n", count(earlier, "earlier week"));
        }
        let widths = section.bars.iter().map(|bar| bar.label.chars().count());
        let width = widths.max().unwrap_or_default().min(60);
        let bars = section
            .bars
            .iter()
            .skip(earlier)
            .map(|bar| format!("{:width$}  {}", bar.label, bar.figure));
        text.extend(
            bars.chain(section.lines.iter().cloned())
                .map(|row| format!("  {}\n", printable(&row))),
        );
    }
    text
}
