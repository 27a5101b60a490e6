//! Atlassian's document format as Markdown. serde_json refuses deep nesting, which bounds the
//! recursion.

use checkrein_core::markdown::escape;
use checkrein_core::time::Timestamp;
use checkrein_shell::text;
use serde_json::Value;

fn children(node: &Value) -> &[Value] {
    items_at(node, "/content")
}

fn attribute(node: &Value, names: &[&str]) -> String {
    let value = |name: &&str| {
        node.pointer(&format!("/attrs/{name}"))
            .filter(|value| !value.is_null() && *value != "")
    };
    names
        .iter()
        .find_map(value)
        .map(|value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        })
        .unwrap_or_default()
}

fn inline(node: &Value) -> String {
    children(node).iter().map(markdown).collect()
}

fn blocks(node: &Value, between: &str) -> String {
    let is_inline = |child: &Value| {
        text::listed(
            "text hardBreak mention emoji status date inlineCard mediaInline placeholder",
            &text_at(child, "/type"),
        )
    };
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

fn marked(node: &Value) -> String {
    let text = text_at(node, "/text");
    let mark = |inner: String, mark: &Value| match text_at(mark, "/type").as_str() {
        "link" => format!("[{inner}]({})", attribute(mark, &["href"])),
        "code" => escape::code(&inner),
        "strong" => format!("**{inner}**"),
        "em" => format!("*{inner}*"),
        "strike" => format!("~~{inner}~~"),
        _ => inner,
    };
    // Emphasis must not start or end with a space, and code goes innermost.
    let mut marks = Vec::new();
    if !text.trim().is_empty() {
        marks.extend(items_at(node, "/marks"));
    }
    marks.sort_by_key(|mark| text_at(mark, "/type") != "code");
    text.replacen(
        text.trim(),
        &marks.into_iter().fold(text.trim().to_owned(), mark),
        1,
    )
}

fn list(node: &Value, bullet: impl Fn(usize, &Value) -> String) -> String {
    let item = |(index, item): (usize, &Value)| {
        // A task list holds its sublists beside its items.
        let (bullet, text) = if text_at(item, "/type") == "taskList" {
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
    let width = children(node)
        .iter()
        .map(|row| children(row).len())
        .max()
        .unwrap_or(0);
    let cell = |cell: &Value| {
        format!(
            " {} |",
            blocks(cell, " ").replace('|', "\\|").replace('\n', " ")
        )
    };
    let mut rows: Vec<_> = children(node)
        .iter()
        .map(|row| format!("|{}", children(row).iter().map(cell).collect::<String>()))
        .collect();
    if let Some(header) = rows.first_mut() {
        let lacking = width - children(node).first().map_or(0, |row| children(row).len());
        *header = format!(
            "{header}{}\n|{}",
            " |".repeat(lacking),
            "---|".repeat(width)
        );
    }
    rows.join("\n")
}

pub fn markdown(node: &Value) -> String {
    let quoted = |label: &str| format!("> {label}{}", blocks(node, "\n\n").replace('\n', "\n> "));
    match text_at(node, "/type").as_str() {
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
        "orderedList" => list(node, |index, _| {
            format!(
                "{}. ",
                attribute(node, &["order"])
                    .parse::<usize>()
                    .unwrap_or(1)
                    .saturating_add(index)
            )
        }),
        "taskList" => list(node, |_, item| {
            if attribute(item, &["state"]) == "DONE" {
                "- [x] "
            } else {
                "- [ ] "
            }
            .into()
        }),
        "decisionList" => list(node, |_, _| "- Decided: ".into()),
        "codeBlock" => {
            let code = inline(node);
            let fence = "`".repeat(
                code.split(|c| c != '`')
                    .map(str::len)
                    .max()
                    .unwrap_or(0)
                    .max(2)
                    + 1,
            );
            format!("{fence}{}\n{code}\n{fence}", attribute(node, &["language"]))
        }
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

pub fn text_at(value: &serde_json::Value, pointer: &str) -> String {
    value
        .pointer(pointer)
        .and_then(serde_json::Value::as_str)
        .unwrap_or_default()
        .to_owned()
}

pub fn items_at<'a>(value: &'a serde_json::Value, pointer: &str) -> &'a [serde_json::Value] {
    value
        .pointer(pointer)
        .and_then(serde_json::Value::as_array)
        .map_or(&[], Vec::as_slice)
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
