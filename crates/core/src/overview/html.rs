//! The report as one page of HTML, which loads nothing and runs nothing.

use checkrein_shell::text::printable;

use crate::overview::Overview;
use crate::overview::page::{self, Bar, Section, percent};

/// Fewer weeks than this would make very wide columns, so they are drawn as rows.
const MIN_COLUMNS: usize = 6;

fn escaped(text: &str) -> String {
    quick_xml::escape::escape(printable(text)).into_owned()
}

/// Text between backticks is set as code. It is escaped first, so it stays text.
fn with_code(text: &str) -> String {
    let text = escaped(text);
    let mut pieces = text.split('`');
    let mut html = pieces.next().unwrap_or_default().to_owned();
    while let Some(code) = pieces.next() {
        match pieces.next() {
            Some(plain) => html += &format!("<code>{code}</code>{plain}"),
            None => html += &format!("`{code}"),
        }
    }
    html
}

fn largest(bars: &[Bar]) -> usize {
    bars.iter().map(|bar| bar.size).max().unwrap_or_default()
}

fn rows(bars: &[Bar]) -> String {
    let longest = largest(bars);
    let row = |bar: &Bar| {
        format!(
            "<li><p><span>{}</span><small>{}</small></p>\
             <i style=\"width:{}%\"><b style=\"width:{}%\"></b></i></li>\n",
            with_code(&bar.label),
            escaped(&bar.figure),
            percent(bar.size, longest),
            percent(bar.part, bar.size)
        )
    };
    format!(
        "<ul class=\"bars\">\n{}</ul>\n",
        bars.iter().map(row).collect::<String>()
    )
}

fn columns(bars: &[Bar]) -> String {
    let tallest = largest(bars);
    let column = |bar: &Bar| {
        format!(
            "<i title=\"{}: {}\" style=\"height:{}%\"><b style=\"height:{}%\"></b></i>\n",
            escaped(&bar.label),
            escaped(&bar.figure),
            percent(bar.size, tallest),
            percent(bar.part, bar.size)
        )
    };
    let key = if bars.iter().any(|bar| bar.part < bar.size) {
        "<span><b></b>By agents <i></i>By others</span>"
    } else {
        ""
    };
    let ends = bars
        .first()
        .into_iter()
        .chain(bars.iter().skip(1).next_back());
    let days: String = ends
        .map(|bar| format!("<span>{}</span>", escaped(&bar.label)))
        .collect();
    format!(
        "<p class=\"axis\"><span>Most in a week: {tallest}</span>{key}</p>\n\
         <div class=\"weeks\">\n{}</div>\n\
         <p class=\"axis\">{days}</p>\n",
        bars.iter().map(column).collect::<String>()
    )
}

fn section(section: &Section) -> String {
    let has_columns = section.is_over_time && section.bars.len() >= MIN_COLUMNS;
    let class = if has_columns { " class=\"wide\"" } else { "" };
    let mut html = format!(
        "<section{class}>\n<h2>{}</h2>\n<p class=\"about\">From {}. {}</p>\n",
        section.title,
        escaped(&section.source),
        escaped(section.about)
    );
    if has_columns {
        html += &columns(&section.bars);
    } else if !section.bars.is_empty() {
        html += &rows(&section.bars);
    }
    if !section.lines.is_empty() {
        let items: String = section
            .lines
            .iter()
            .map(|line| format!("<li>{}</li>\n", with_code(line)))
            .collect();
        html += &format!("<ul>\n{items}</ul>\n");
    }
    html + "</section>\n"
}

pub fn html(overview: &Overview, project: &str) -> String {
    let mut html = include_str!("head.html").to_owned();
    html += &format!(
        "<h1>Agents in {}</h1>\n<p class=\"about\">Since {}. {}</p>\n<div class=\"tiles\">\n",
        escaped(project),
        escaped(&overview.since),
        escaped(&page::remarks(overview).join(" "))
    );
    for (figure, label) in page::headline(overview) {
        html += &format!("<div><strong>{figure}</strong>{label}</div>\n");
    }
    html += "</div>\n<main>\n";
    html.extend(page::sections(overview).iter().map(section));
    html + "</main>\n</html>\n"
}
