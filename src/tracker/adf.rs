//! Turns Atlassian's document format into Markdown. serde_json refuses deep nesting, which bounds
//! the recursion.

use checkrein_core::markdown::escape;
use checkrein_core::time::Timestamp;
use checkrein_shell::text::listed;
use serde_json::Value;

const INLINE_KINDS: &str =
    "text hardBreak mention emoji status date inlineCard mediaInline placeholder";

fn text_in<'a>(node: &'a Value, field: &str) -> &'a str {
    node.get(field).and_then(Value::as_str).unwrap_or_default()
}

fn items_in<'a>(node: &'a Value, field: &str) -> &'a [Value] {
    node.get(field)
        .and_then(Value::as_array)
        .map_or(&[], Vec::as_slice)
}

fn kind(node: &Value) -> &str {
    text_in(node, "type")
}

fn children(node: &Value) -> &[Value] {
    items_in(node, "content")
}

/// The first of these attributes that has a value.
fn attribute(node: &Value, names: &[&str]) -> String {
    for name in names {
        match node.pointer(&format!("/attrs/{name}")) {
            None | Some(Value::Null) => {}
            Some(Value::String(text)) if text.is_empty() => {}
            Some(Value::String(text)) => return text.clone(),
            Some(other) => return other.to_string(),
        }
    }
    String::new()
}

fn inline(node: &Value) -> String {
    children(node).iter().map(markdown).collect()
}

fn blocks(node: &Value, between: &str) -> String {
    let is_inline = |child: &Value| listed(INLINE_KINDS, kind(child));
    if children(node).iter().all(is_inline) {
        return inline(node);
    }
    children(node)
        .iter()
        .map(markdown)
        .filter(|block| !block.is_empty())
        .collect::<Vec<_>>()
        .join(between)
}

/// A piece of text with its link and its emphasis.
fn marked(node: &Value) -> String {
    let text = text_in(node, "text");
    // Emphasis must not start or end with a space, and code goes innermost.
    let mut inner = text.trim().to_owned();
    if inner.is_empty() {
        return text.into();
    }
    let mut marks = Vec::from_iter(items_in(node, "marks"));
    marks.sort_by_key(|mark| kind(mark) != "code");
    for mark in marks {
        inner = match kind(mark) {
            "link" => format!("[{inner}]({})", attribute(mark, &["href"])),
            "code" => escape::code(&inner),
            "strong" => format!("**{inner}**"),
            "em" => format!("*{inner}*"),
            "strike" => format!("~~{inner}~~"),
            _ => inner,
        };
    }
    text.replacen(text.trim(), &inner, 1)
}

fn list(node: &Value, bullet: impl Fn(usize, &Value) -> String) -> String {
    let item = |(index, item): (usize, &Value)| {
        // A task list holds its sublists beside its items.
        let (bullet, text) = if kind(item) == "taskList" {
            ("  ".into(), markdown(item))
        } else {
            (bullet(index, item), blocks(item, "\n"))
        };
        let indent = " ".repeat(if bullet.starts_with('-') {
            2
        } else {
            bullet.len()
        });
        format!("{bullet}{}", text.replace('\n', &format!("\n{indent}")))
    };
    children(node)
        .iter()
        .enumerate()
        .map(item)
        .collect::<Vec<_>>()
        .join("\n")
}

fn table(node: &Value) -> String {
    let widths = children(node).iter().map(|row| children(row).len());
    let width = widths.max().unwrap_or(0);
    let mut lines = Vec::new();
    for row in children(node) {
        let mut line = String::from("|");
        for cell in children(row) {
            let text = blocks(cell, " ").replace('|', "\\|").replace('\n', " ");
            line += &format!(" {text} |");
        }
        // The first row is the header, which must be as wide as the widest row.
        if lines.is_empty() {
            line += &" |".repeat(width - children(row).len());
            line += &format!("\n|{}", "---|".repeat(width));
        }
        lines.push(line);
    }
    lines.join("\n")
}

fn code_block(node: &Value) -> String {
    let code = inline(node);
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{}\n{code}\n{fence}", attribute(node, &["language"]))
}

pub fn markdown(node: &Value) -> String {
    let quoted = |label: &str| format!("> {label}{}", blocks(node, "\n\n").replace('\n', "\n> "));
    match kind(node) {
        "text" => marked(node),
        "hardBreak" => "\n".into(),
        "rule" => "---".into(),
        "paragraph" => inline(node),
        "heading" => format!(
            "{} {}",
            "#".repeat(attribute(node, &["level"]).parse().unwrap_or(1).clamp(1, 6)),
            inline(node)
        ),
        "bulletList" => list(node, |_, _| "- ".into()),
        "orderedList" => {
            let first: usize = attribute(node, &["order"]).parse().unwrap_or(1);
            list(node, |index, _| {
                format!("{}. ", first.saturating_add(index))
            })
        }
        "taskList" => list(node, |_, item| match attribute(item, &["state"]).as_str() {
            "DONE" => "- [x] ".into(),
            _ => "- [ ] ".into(),
        }),
        "decisionList" => list(node, |_, _| "- Decided: ".into()),
        "codeBlock" => code_block(node),
        "blockquote" => quoted(""),
        "panel" => quoted(&format!("**{}:** ", attribute(node, &["panelType"]))),
        "expand" | "nestedExpand" if !attribute(node, &["title"]).is_empty() => {
            format!(
                "**{}**\n\n{}",
                attribute(node, &["title"]),
                blocks(node, "\n\n")
            )
        }
        "table" => table(node),
        "mention" | "placeholder" => attribute(node, &["text", "id"]),
        "emoji" => attribute(node, &["text", "shortName"]),
        "status" => format!("[{}]", attribute(node, &["text"])),
        "date" => attribute(node, &["timestamp"])
            .parse()
            .map(|millis| Timestamp::from_millis(millis).day())
            .unwrap_or_default(),
        "inlineCard" | "blockCard" | "embedCard" => {
            format!("<{}>", attribute(node, &["url", "data/url"]))
        }
        "media" | "mediaInline" => {
            format!("(attachment: {})", attribute(node, &["alt", "url", "id"]))
        }
        _ if children(node).is_empty() => attribute(node, &["text"]),
        _ => blocks(node, "\n\n"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn what_lies_in_attributes_marks_and_unknown_nodes_is_kept() {
        let text = |text: &str| json!({"type": "text", "text": text});
        let node = |kind: &str, content: Vec<Value>| json!({"type": kind, "content": content});
        let line = |words: &str| node("paragraph", vec![text(words)]);
        let document = node(
            "doc",
            vec![
                node(
                    "paragraph",
                    vec![
                        json!({"type": "mention", "attrs": {"id": "1", "text": "@lead"}}),
                        json!({"type": "text", "text": " old ", "marks": [{"type": "strike"}]}),
                        json!({"type": "date", "attrs": {"timestamp": "86400000"}}),
                    ],
                ),
                json!({"type": "orderedList", "attrs": {"order": 3}, "content": [node("listItem", vec![line("a"), node("bulletList", vec![node("listItem", vec![line("b")])])])]}),
                node(
                    "taskList",
                    vec![
                        json!({"type": "taskItem", "attrs": {"state": "DONE"}, "content": [text("c")]}),
                    ],
                ),
                node(
                    "table",
                    vec![node(
                        "tableRow",
                        vec![node("tableHeader", vec![line("x|y")])],
                    )],
                ),
                node("novel", vec![node("codeBlock", vec![text("```")])]),
            ],
        );
        assert_eq!(
            super::markdown(&document),
            "@lead ~~old~~ 1970-01-02\n\n3. a\n   - b\n\n- [x] c\n\n| x\\|y \
             |\n|---|\n\n````\n```\n````"
        );
    }
}
