//! Finds tokens and private keys by their shape.
//!
//! The search is written by hand, because the scanners on crates.io compile their regular
//! expressions as they start, which takes longer than a whole hook call.

use std::ops::{Range, RangeInclusive};

use memchr::memmem;

use crate::secrets::looks;

struct Shape {
    name: &'static str,
    prefixes: &'static [&'static str],
    /// The length of what follows the prefix.
    length: RangeInclusive<usize>,
    body: Body,
}

#[derive(Clone, Copy)]
enum Body {
    Alphanumeric,
    /// Letters, digits, `-` and `_`.
    Base64Url,
    CapitalsAndDigits,
}

const fn shape(
    name: &'static str,
    prefixes: &'static [&'static str],
    length: RangeInclusive<usize>,
    body: Body,
) -> Shape {
    Shape {
        name,
        prefixes,
        length,
        body,
    }
}

#[rustfmt::skip]
const SHAPES: &[Shape] = &[
    shape("a GitHub token", &["ghp_", "gho_", "ghs_", "ghu_", "ghr_"], 30..=255, Body::Alphanumeric),
    shape("a GitHub token", &["github_pat_"], 30..=255, Body::Base64Url),
    shape("a GitLab token", &["glpat-", "gldt-", "glrt-"], 20..=300, Body::Base64Url),
    shape("an API key", &["sk-"], 20..=255, Body::Base64Url),
    shape("a Stripe key", &["sk_live_", "rk_live_", "whsec_"], 20..=255, Body::Alphanumeric),
    shape("a Slack token", &["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"], 20..=255, Body::Base64Url),
    shape("an AWS access key", &["AKIA", "ASIA"], 16..=16, Body::CapitalsAndDigits),
    shape("a Google key", &["AIza"], 35..=35, Body::Base64Url),
    shape("a Google key", &["GOCSPX-"], 28..=28, Body::Base64Url),
    shape("an Atlassian token", &["ATATT"], 20..=300, Body::Base64Url),
    shape("an npm token", &["npm_"], 30..=40, Body::Alphanumeric),
    shape("a PyPI token", &["pypi-AgE"], 50..=1000, Body::Base64Url),
    shape("a Hugging Face token", &["hf_"], 34..=40, Body::Alphanumeric),
    shape("a Docker token", &["dckr_pat_"], 27..=40, Body::Base64Url),
    shape("a DigitalOcean token", &["dop_v1_", "doo_v1_"], 64..=64, Body::Alphanumeric),
    shape("a Shopify token", &["shpat_", "shpss_"], 32..=32, Body::Alphanumeric),
    shape("an age key", &["AGE-SECRET-KEY-1"], 58..=58, Body::CapitalsAndDigits),
];

const SHORTEST_TOKEN: usize = 20;
const WEB_TOKEN: &str = "a web token";
/// How `{"` starts in base 64.
const JSON_START: &str = "eyJ";
/// The claim `"sub":"1234567890"`, from the sample that most manuals copy.
const SAMPLE_CLAIM: &str = "eyJzdWIiOiIxMjM0NTY3ODkw";

pub const KEY_START: &str = "-----BEGIN ";
pub const KEY_END: &str = "-----END";
/// A key's lines have 64 characters or more, and no identifier is this long.
const SHORTEST_KEY_LINE: usize = 48;
/// Room for a key's headers, or for the quotes, file name and number that a program puts between
/// two lines.
const LONGEST_GAP: usize = 200;

/// Where a text holds a credential, and what kind it is.
pub type Match = (Range<usize>, &'static str);

pub fn find(text: &str) -> Vec<Match> {
    let mut found = private_keys(text);
    found.extend(passwords_in_addresses(text));
    let mut from = 0;
    while let Some(word) = next_long_word(text.as_bytes(), from) {
        from = word.end;
        let start = word.start + escape_before(text, &word);
        if let Some((length, name)) = token_at(text.get(start..).unwrap_or_default()) {
            found.push((start..start + length, name));
            from = from.max(start + length);
        }
    }
    found
}

pub fn is_token(text: &str) -> bool {
    token_at(text).is_some()
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

fn word_length(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| is_in_word(**byte)).count()
}

/// The next word that is long enough to be a token. Each window is read from its end, so most of an
/// ordinary text is skipped.
fn next_long_word(bytes: &[u8], mut start: usize) -> Option<Range<usize>> {
    loop {
        let window = bytes.get(start..start + SHORTEST_TOKEN)?;
        match window.iter().rposition(|byte| !is_in_word(*byte)) {
            Some(gap) => start += gap + 1,
            None => return Some(start..start + word_length(bytes.get(start..)?)),
        }
    }
}

/// How many bytes at a word's start are the end of something before it: `\n`, `%20`, a terminal's
/// code for a colour, or the `-` of a diff.
fn escape_before(text: &str, word: &Range<usize>) -> usize {
    let spelling = text.get(word.clone()).unwrap_or_default();
    let before = text.get(..word.start).and_then(|it| it.bytes().next_back());
    let colour = spelling.trim_start_matches(|c: char| c.is_ascii_digit());
    match before {
        Some(b'\\') if spelling.starts_with(['n', 'r', 't']) => 1,
        Some(b'%') if spelling.starts_with(|c: char| c.is_ascii_digit()) => 2,
        Some(b'[' | b';') if colour.starts_with('m') => spelling.len() - colour.len() + 1,
        _ => spelling.len() - spelling.trim_start_matches(['-', '_']).len(),
    }
}

/// The length and the kind of the token that a text starts with.
fn token_at(text: &str) -> Option<(usize, &'static str)> {
    if text.starts_with(JSON_START) {
        return Some((web_token_length(text)?, WEB_TOKEN));
    }
    for shape in SHAPES {
        let Some(prefix) = shape.prefixes.iter().find(|it| text.starts_with(**it)) else {
            continue;
        };
        let rest = text.get(prefix.len()..)?;
        let length = match shape.body {
            Body::Base64Url => word_length(rest.as_bytes()),
            _ => rest.bytes().take_while(u8::is_ascii_alphanumeric).count(),
        };
        let body = rest.get(..length)?;
        let has_right_characters = match shape.body {
            Body::CapitalsAndDigits => !body.contains(char::is_lowercase),
            _ => looks::changes_of_kind(body) * 6 >= length,
        };
        if shape.length.contains(&length) && has_right_characters && !looks::is_placeholder(body) {
            return Some((prefix.len() + length, shape.name));
        }
    }
    None
}

/// The length of a JSON web token. It must have a header, claims and a signature, since without a
/// signature it grants nothing.
fn web_token_length(text: &str) -> Option<usize> {
    let header = word_length(text.as_bytes());
    let rest = text.get(header..)?.strip_prefix('.')?;
    let claims = word_length(rest.as_bytes());
    let signature = word_length(rest.get(claims..)?.strip_prefix('.')?.as_bytes());
    if rest.starts_with(JSON_START) && !rest.starts_with(SAMPLE_CLAIM) && signature >= 40 {
        Some(header + 1 + claims + 1 + signature)
    } else {
        None
    }
}

/// The password of `scheme://user:password@host`, where it looks random.
fn passwords_in_addresses(text: &str) -> impl Iterator<Item = Match> {
    const LONGEST_LOGIN: usize = 200;
    memmem::find_iter(text.as_bytes(), "://").filter_map(|at| {
        let start = at + "://".len();
        let near = nearby(text, start, LONGEST_LOGIN);
        let end = near.find(|c: char| c.is_whitespace() || "@/\"'`<{$".contains(c))?;
        let (login, rest) = near.split_at_checked(end)?;
        let (user, password) = login.split_once(':')?;
        let is_secret =
            rest.starts_with('@') && looks::is_random(password) && !looks::is_placeholder(password);
        is_secret.then_some((
            start + user.len() + 1..start + end,
            "a password in an address",
        ))
    })
}

fn private_keys(text: &str) -> Vec<Match> {
    const LONGEST_LABEL: usize = 45;
    let mut found: Vec<Match> = Vec::new();
    for start in memmem::find_iter(text.as_bytes(), KEY_START) {
        if found.last().is_some_and(|(last, _)| start < last.end) {
            continue;
        }
        let label_start = start + KEY_START.len();
        let near = nearby(text, label_start, LONGEST_LABEL);
        if let Some((label, _)) = near.split_once("-----")
            && label.contains("PRIVATE KEY")
            && let Some(body) = key_body(text, label_start + label.len() + "-----".len())
        {
            found.push((body, "a private key"));
        }
    }
    found
}

/// At most `most` bytes of the text, from `start` on.
fn nearby(text: &str, start: usize, most: usize) -> &str {
    let end = text.floor_char_boundary(start + most);
    text.get(start..end).unwrap_or_default()
}

/// The next line of a key's base 64. The result is `None` if the key ends first, or no such line is
/// near.
fn next_key_line(text: &str, from: usize) -> Option<Range<usize>> {
    let near = nearby(text, from, LONGEST_GAP + SHORTEST_KEY_LINE);
    let mut start = from;
    let up_to_end = near.split("-----").next()?;
    for piece in up_to_end.split_inclusive(|c| !looks::is_base64(c)) {
        let is_digest = piece.trim_end().bytes().all(|it| it.is_ascii_hexdigit());
        if piece.len() >= SHORTEST_KEY_LINE && !is_digest {
            let rest = text.get(start..)?;
            let length = rest.find(|c| !looks::is_base64(c)).unwrap_or(rest.len());
            let follows_escape = text.get(..start)?.ends_with('\\');
            return Some(start + usize::from(follows_escape)..start + length);
        }
        start += piece.len();
    }
    None
}

/// The range of a key's base 64 body. Its lines may be spaced out, quoted, numbered, or on one line
/// with `\n` between them.
fn key_body(text: &str, from: usize) -> Option<Range<usize>> {
    let mut body = next_key_line(text, from)?;
    while let Some(line) = next_key_line(text, body.end) {
        body.end = line.end;
    }
    let near = nearby(text, body.end, LONGEST_GAP);
    // A manual may show one line of a key and then dots. That gives nothing away.
    if near.starts_with("...") && body.len() < 2 * SHORTEST_KEY_LINE {
        return None;
    }
    // The last line is short, and so is the checksum that may follow it.
    if let Some((tail, _)) = near.split_once(KEY_END) {
        body.end += without_closing_gap(tail).len();
    }
    Some(body)
}

/// Trims the spaces, quotes and escaped line ends that stand between a key and its closing line.
fn without_closing_gap(mut text: &str) -> &str {
    loop {
        let trimmed = text.trim_end_matches(|c: char| c.is_whitespace() || "\"'`>,+\\".contains(c));
        match trimmed.strip_suffix("\\n").or(trimmed.strip_suffix("\\r")) {
            Some(rest) => text = rest,
            None => return trimmed,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::secrets::finder::Finder;

    const BEGIN: &str = concat!("-----BEGIN RSA ", "PRIVATE KEY-----");
    const END: &str = "-----END RSA PRIVATE KEY-----";
    const BODY: &str = "R8vQ2mZ7xK4bN9cT1wY6sH3jL5dF0gA2eU7i";

    fn masked(text: &str) -> String {
        Finder::default().scrubbed(text)
    }

    #[test]
    fn a_token_goes_whatever_stands_around_it() {
        let tokens = [
            format!("ghp_{BODY}"),
            format!("sk-ant-api03-{BODY}_{BODY}"),
            format!("xoxb-1984-2761-{BODY}"),
            format!("AKIA{}", "QZ3XWNTLRB7KMPVC"),
            format!("eyJ{BODY}.eyJ{BODY}.{BODY}{BODY}"),
        ];
        let around = [
            ("TOKEN=", ". Then"),
            ("\"a\\n", "\\n\""),
            ("Bearer%20", "&b"),
            ("\u{1b}[1;31m", "\u{1b}[0m"),
            ("-", ""),
            ("é", "é"),
        ];
        for token in tokens {
            for (before, after) in around {
                assert_eq!(
                    masked(&format!("{before}{token}{after}")),
                    format!("{before}(secret){after}")
                );
            }
        }
    }

    #[test]
    fn a_random_password_goes_from_an_address() {
        assert_eq!(
            masked(&format!("postgres://app:{BODY}@db/x")),
            "postgres://app:(secret)@db/x"
        );
        let plain = format!("postgres://app:postgres@db/x http://host:80/{BODY}@2x.png");
        assert_eq!(masked(&plain), plain);
    }

    #[test]
    fn names_digests_and_placeholders_stay() {
        for text in [
            "See sk-learn-is-a-long-name-here and sk-ant-api03-your-key-here-1A2b3C4d.".into(),
            "npm_package_devDependencies__types_node".into(),
            format!("ghp_{}", "x".repeat(36)),
            format!("AKIA{}", "IOSFODNN7EXAMPLE"),
            format!("sha512-{BODY}{BODY}== task-{BODY}"),
            format!("sourceMappingURL=data:application/json;base64,eyJ{BODY}{BODY}"),
        ] {
            assert_eq!(masked(&text), text);
        }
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
        for gap in ["\n-", "\n    12\t", "\nconfig/keys.yml:12:  "] {
            let shown = masked(&format!("{BEGIN}{gap}{line}{gap}{line}{gap}RUZH{gap}{END}"));
            assert!(
                !shown.contains("QUJD") && !shown.contains("RUZH"),
                "{shown}"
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
            format!("{BEGIN}\n{}...\n{END}", "QUJD".repeat(16)),
            format!("{BEGIN} came with {}", "7b6f".repeat(16)),
            BEGIN.into(),
        ] {
            assert_eq!(masked(&text), text);
        }
    }
}
