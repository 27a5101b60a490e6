//! The report as plain text, and as one page of HTML that needs no other file.

use checkrein_shell::text::printable;

use crate::overview::Overview;
use crate::text::count;

/// One topic: bars to compare, then lines to read.
struct Panel {
    title: &'static str,
    about: &'static str,
    bars: Vec<Bar>,
    lines: Vec<String>,
}

struct Bar {
    label: String,
    size: usize,
    figure: String,
}

fn bar(label: &str, size: usize, figure: String) -> Bar {
    Bar {
        label: label.to_owned(),
        size,
        figure,
    }
}

fn percent(part: usize, whole: usize) -> usize {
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

fn panels(overview: &Overview) -> [Panel; 6] {
    let panel = |title, about, bars: Vec<Bar>, lines: Vec<String>| Panel {
        title,
        about,
        bars,
        lines,
    };
    let share = |label: &str, commits: usize| {
        bar(
            label,
            commits,
            format!("{commits} ({}%)", percent(commits, overview.commits)),
        )
    };
    let mut authors: Vec<_> = overview
        .commits_by_model
        .iter()
        .map(|(model, commits)| share(model, *commits))
        .collect();
    authors.sort_by_key(|bar| std::cmp::Reverse(bar.size));
    authors.extend((overview.commits > 0).then(|| {
        share(
            "people and other tools",
            overview.commits.saturating_sub(overview.agent_commits),
        )
    }));

    let rules = overview.rules.iter().map(|(name, rule)| {
        bar(
            name,
            rule.fired,
            format!("fired {}, waived {}", rule.fired, rule.waivers.len()),
        )
    });
    let waivers = overview.rules.iter().flat_map(|(name, rule)| {
        rule.waivers.iter().map(move |it| {
            format!(
                "{} waived {name} in {}: {}",
                it.author, it.commit, it.reason
            )
        })
    });
    let times = overview.times.iter().map(|time| {
        bar(
            &time.stage,
            usize::try_from(time.median_seconds).unwrap_or_default(),
            format!(
                "{} ({})",
                duration(time.median_seconds),
                count(time.tickets, "ticket")
            ),
        )
    });
    let findings = overview.findings.iter().map(|(name, it)| {
        bar(
            name,
            it.fixed + it.accepted + it.open,
            format!(
                "{} fixed, {} accepted, {} open",
                it.fixed, it.accepted, it.open
            ),
        )
    });
    let retries = overview
        .retries
        .iter()
        .map(|(cause, times)| bar(cause, *times, times.to_string()));
    let changes = overview.policy_changes.iter().map(|it| {
        let looser = if it.loosenings.is_empty() {
            String::new()
        } else {
            format!(" It allows more: {}.", it.loosenings.join("; "))
        };
        format!(
            "{}, {} by {}: {}.{looser}",
            it.day,
            it.commit,
            it.author,
            it.subject.trim_end_matches('.')
        )
    });
    [
        panel(
            "Who wrote the commits",
            "Agents' commits are counted by their model.",
            authors,
            Vec::new(),
        ),
        panel(
            "Rules",
            "Today's rules, replayed on the changes as they were merged.",
            rules.collect(),
            waivers.collect(),
        ),
        panel(
            "Time on a ticket",
            "The median in each phase, and of the wait at each gate.",
            times.collect(),
            Vec::new(),
        ),
        panel(
            "Findings",
            "What each reviewer found, and what came of it.",
            findings.collect(),
            Vec::new(),
        ),
        panel(
            "Retries",
            "Why work on a ticket had to be done again.",
            retries.collect(),
            Vec::new(),
        ),
        panel(
            "Changes to the policy",
            "The newest comes first.",
            Vec::new(),
            changes.collect(),
        ),
    ]
}

fn headline(overview: &Overview) -> [(String, &'static str); 4] {
    let waivers: usize = overview.rules.values().map(|rule| rule.waivers.len()).sum();
    [
        (overview.commits.to_string(), "commits"),
        (
            format!("{}%", percent(overview.agent_commits, overview.commits)),
            "by agents",
        ),
        (
            overview.tickets.to_string(),
            if overview.tickets == 1 {
                "ticket"
            } else {
                "tickets"
            },
        ),
        (
            waivers.to_string(),
            if waivers == 1 { "waiver" } else { "waivers" },
        ),
    ]
}

const NOTHING: &str = "None in this period.";

pub fn text(overview: &Overview) -> String {
    let figures = headline(overview).map(|(figure, label)| format!("{figure} {label}"));
    let mut text = format!("Since {}: {}\n", overview.since, figures.join(", "));
    for Panel {
        title,
        about,
        bars,
        lines,
    } in panels(overview)
    {
        let width = bars
            .iter()
            .map(|bar| bar.label.chars().count())
            .max()
            .unwrap_or_default()
            .min(60);
        let mut rows: Vec<_> = bars
            .iter()
            .map(|bar| format!("{:width$}  {}", bar.label, bar.figure))
            .chain(lines)
            .collect();
        rows.extend(rows.is_empty().then(|| NOTHING.to_owned()));
        text += &format!("\n{title}. {about}\n");
        text.extend(rows.iter().map(|row| format!("  {}\n", printable(row))));
    }
    text
}

fn escaped(text: &str) -> String {
    quick_xml::escape::escape(printable(text)).into_owned()
}

pub fn html(overview: &Overview, project: &str) -> String {
    let mut body = format!(
        "<h1>Agents in {}</h1>\n<p class=\"about\">Since {}</p>\n<div class=\"tiles\">\n",
        escaped(project),
        escaped(&overview.since)
    );
    body.extend(
        headline(overview).map(|(figure, label)| format!("<div><b>{figure}</b>{label}</div>\n")),
    );
    body += "</div>\n<main>\n";
    for Panel {
        title,
        about,
        bars,
        lines,
    } in panels(overview)
    {
        body += &format!("<section>\n<h2>{title}</h2>\n<p class=\"about\">{about}</p>\n");
        if bars.is_empty() && lines.is_empty() {
            body += &format!("<p>{NOTHING}</p>\n");
        }
        let longest = bars.iter().map(|bar| bar.size).max().unwrap_or_default();
        let row = |bar: &Bar| {
            let (label, figure) = (escaped(&bar.label), escaped(&bar.figure));
            format!(
                "<tr><th>{label}</th><td><i style=\"width:{}%\"></i></td><td>{figure}</td></tr>\n",
                percent(bar.size, longest)
            )
        };
        body += &format!(
            "<table>\n{}</table>\n",
            bars.iter().map(row).collect::<String>()
        );
        body += &format!(
            "<ul>\n{}</ul>\n</section>\n",
            lines
                .iter()
                .map(|line| format!("<li>{}</li>\n", escaped(line)))
                .collect::<String>()
        );
    }
    format!("{}{body}</main>\n</html>\n", include_str!("head.html"))
}
