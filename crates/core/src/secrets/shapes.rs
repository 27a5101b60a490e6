//! Keeps what is plainly a credential out of text that gets committed or published.

const PREFIXES: [&str; 16] = [
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_live_",
    "rk_live_",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "AIza",
    "ATATT",
    "npm_",
    "eyJ",
];

const MASK: &str = "(secret)";

/// The lines of a key's body are at least twice this long, and no ordinary word is.
const SHORTEST_KEY_LINE: usize = 32;

/// Only the credentials themselves go. All other text stays as it is.
pub fn masked(text: &str) -> String {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let mask = |piece: &str| {
        let word = piece
            .trim_end_matches(|c| !is_part(c))
            .trim_end_matches('.');
        if is_token(word) {
            piece.replacen(word, MASK, 1)
        } else {
            piece.to_owned()
        }
    };
    without_keys(text)
        .split_inclusive(|c| !is_part(c))
        .map(mask)
        .collect()
}

pub fn is_token(word: &str) -> bool {
    word.len() >= 20
        && PREFIXES.iter().any(|prefix| word.starts_with(prefix))
        && word.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
}

fn without_keys(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some((before, after)) = text.split_once("-----BEGIN ") {
        let label = after
            .split_once("-----")
            .filter(|(label, _)| label.len() < 40 && label.contains("PRIVATE KEY"));
        kept.push_str(before);
        kept.push_str("-----BEGIN ");
        text = after;
        if let Some((label, body)) = label {
            kept.push_str(label);
            kept.push_str("-----");
            text = mask_body(body, &mut kept);
        }
    }
    kept + text
}

/// Adds the body of a key to `kept`, less its lines of base 64, and gives what follows it.
/// The lines may be apart, quoted, or on one line with `\n` between them.
fn mask_body<'a>(mut text: &'a str, kept: &mut String) -> &'a str {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
    let mut has_masked = false;
    loop {
        let start = after_gap(text);
        let gap = text.strip_suffix(start).unwrap_or_default();
        let is_header = ["Proc-Type:", "DEK-Info:", "Version:", "Comment:"]
            .iter()
            .any(|name| start.starts_with(name));
        let end = if is_header {
            start.find(['\n', '\\'])
        } else {
            start.find(|c| !is_base64(c))
        };
        let (piece, rest) = start
            .split_at_checked(end.unwrap_or(start.len()))
            .unwrap_or((start, ""));
        // The last line is short, and so is the checksum that may follow it.
        let ends_key = || {
            let next = after_gap(rest);
            next.starts_with("-----END")
                || (next.starts_with('=') && next.len() > 5)
                || piece.ends_with('=')
        };
        if is_header && !has_masked {
            kept.push_str(gap);
            kept.push_str(piece);
        } else if piece.len() >= SHORTEST_KEY_LINE
            || (has_masked && !is_header && !piece.is_empty() && ends_key())
        {
            if !has_masked {
                kept.push_str(gap);
                kept.push_str(MASK);
            }
            has_masked = true;
        } else {
            return text;
        }
        text = rest;
    }
}

/// Passes over what may stand between two lines of a key.
fn after_gap(mut text: &str) -> &str {
    loop {
        let trimmed = text.trim_start_matches(|c: char| c.is_whitespace() || "\"'`>,".contains(c));
        let unescaped = trimmed.trim_start_matches('\\');
        let rest = match unescaped.strip_prefix(['n', 'r']) {
            Some(rest) if unescaped.len() < trimmed.len() => rest,
            _ => unescaped
                .strip_prefix("+ ")
                .or(unescaped.strip_prefix("+\n"))
                .unwrap_or(unescaped),
        };
        if rest.len() == text.len() {
            return text;
        }
        text = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::masked;

    const BEGIN: &str = "-----BEGIN RSA PRIVATE KEY-----";
    const END: &str = "-----END RSA PRIVATE KEY-----";

    #[test]
    fn a_token_goes_and_prose_stays() {
        let token = format!("ghp_{}", "a1".repeat(18));
        assert_eq!(
            masked(&format!(
                "Use TOKEN={token}. See sk-learn-is-a-long-name-here."
            )),
            "Use TOKEN=(secret). See sk-learn-is-a-long-name-here."
        );
    }

    #[test]
    fn a_key_goes_however_its_lines_are_joined() {
        let line = "QUJD".repeat(16);
        for gap in [
            "\n",
            "\r\n",
            " ",
            "\\n",
            "\\\\n",
            "\\r\\n",
            "\n> ",
            "\\n\" +\n  \"",
            "",
        ] {
            let text = format!("Before {BEGIN}{gap}{line}{gap}{line}{gap}RUZH{gap}{END} after");
            assert_eq!(
                masked(&text),
                format!("Before {BEGIN}{gap}(secret){gap}{END} after"),
                "{gap:?}"
            );
        }
    }

    #[test]
    fn a_key_with_headers_or_no_end_goes_too() {
        let line = "QUJD".repeat(16);
        let text = format!("{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n{line}\n{line}\nThen it fails.");
        assert_eq!(
            masked(&text),
            format!("{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n(secret)\nThen it fails.")
        );
    }

    #[test]
    fn a_mention_of_a_key_loses_no_text() {
        for text in [
            format!("It starts with {BEGIN} today.\n\nAccept it."),
            format!("{BEGIN} and then {END}"),
            BEGIN.into(),
        ] {
            assert_eq!(masked(&text), text);
        }
    }
}
