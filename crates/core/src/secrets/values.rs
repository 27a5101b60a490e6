//! Which values in a secret file or a variable are secret, and text with those masked.

use std::collections::BTreeSet;

use checkrein_shell::text::listed;

use crate::secrets::shapes::is_token;

/// What stands in for a value starts so.
pub const MASK: &str = "[masked by checkrein";

const SECRET_WORDS: &str = "TOKEN SECRET PASSWORD PASSWD PASSPHRASE APIKEY CREDENTIAL CREDENTIALS";
/// These mean a secret only at the end of a name: `API_KEY`, but not `KEY_LENGTH`.
const SECRET_ENDINGS: &str = "KEY PASS PWD PAT AUTH SALT PEPPER DSN COOKIE WEBHOOK";
/// A name that ends so holds something about a secret.
const PLAIN_ENDINGS: &str = "FILE PATH DIR URL URI ENDPOINT HOST PORT NAME ID TYPE TTL EXPIRY \
                             EXPIRES LENGTH HELPER COMMAND HEADER";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretValue {
    /// The variable, or else the file, by which its owner knows it.
    pub name: String,
    text: String,
    /// It is a word such as `postgres`, which is a secret only where it follows its name.
    needs_name: bool,
}

/// `clientSecret` and `client-secret` are both `CLIENT` and `SECRET`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() {
            c.to_ascii_uppercase()
        } else {
            ' '
        });
        previous = c;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn is_public(words: &[String]) -> bool {
    words.iter().any(|word| listed("PUBLIC PUBLISHABLE", word))
}

fn is_named_like_a_secret(name: &str) -> bool {
    let words = words_of(name);
    let Some(last) = words.last() else {
        return false;
    };
    let is_secret = words
        .iter()
        .any(|word| SECRET_WORDS.split(' ').any(|secret| word.ends_with(secret)))
        || (listed(SECRET_ENDINGS, last) && name != "PWD");
    is_secret && !listed(PLAIN_ENDINGS, last) && !is_public(&words)
}

/// A long run of letters and digits, mixed as no name or number is.
fn looks_random(text: &str) -> bool {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
    let is_mixed = |run: &str| {
        let kinds: Vec<_> = run
            .chars()
            .map(|c| (c.is_ascii_digit(), c.is_ascii_uppercase()))
            .collect();
        let changes = kinds
            .windows(2)
            .filter(|pair| pair.first() != pair.last())
            .count();
        run.len() >= 16 && changes * 4 >= run.len()
    };
    is_token(text) || (!text.starts_with('/') && text.split(|c| !is_part(c)).any(is_mixed))
}

/// Whether masking this everywhere would also hide ordinary text.
fn is_common(text: &str) -> bool {
    let is_word = text
        .chars()
        .all(|c| c.is_ascii_alphabetic() || "-_".contains(c));
    let is_number = text.chars().all(|c| c.is_ascii_digit() || c == '.');
    text.len() < 6 || (is_word && text.len() < 12) || (is_number && text.len() < 10)
}

/// The `password` of `scheme://user:password@host`.
fn password_in(address: &str) -> Option<&str> {
    let (_, rest) = address.split_once("://")?;
    Some(rest.rsplit_once('@')?.0.split_once(':')?.1).filter(|password| !password.is_empty())
}

/// The passwords in an address or a connection string. One that is a common word comes with what
/// stands around it.
fn passwords_in(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    if let Some(password) = password_in(text) {
        found.push(if is_common(password) {
            format!(":{password}@")
        } else {
            password.to_owned()
        });
        let decoded = percent_encoding::percent_decode_str(password).decode_utf8_lossy();
        if decoded != password && !is_common(&decoded) {
            found.push(decoded.into_owned());
        }
    }
    for setting in text
        .split([';', '&', '?', ' '])
        .filter(|setting| setting.len() < text.len())
    {
        if let Some((name, value)) = setting.split_once('=')
            && is_named_like_a_secret(name)
            && !value.is_empty()
        {
            found.push(if is_common(value) { setting } else { value }.to_owned());
        }
    }
    found
}

impl SecretValue {
    /// Whether a text that anyone may read holds this value too, as an example file holds a
    /// placeholder.
    pub fn is_in(&self, text: &str) -> bool {
        text.contains(&self.text)
    }

    fn anywhere(name: &str, text: &str) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            needs_name: false,
        }
    }

    /// `is_in_secret_file`: any value that looks random counts, whatever its name.
    fn of(name: &str, text: &str, is_in_secret_file: bool) -> Vec<Self> {
        let is_reference =
            text.starts_with("${") || text.starts_with("~/") || text.starts_with("./");
        if text.is_empty()
            || is_reference
            || listed(
                "true false yes no on off null none 0 1",
                &text.to_lowercase(),
            )
        {
            return Vec::new();
        }
        if let Ok(json @ serde_json::Value::Object(_)) = serde_json::from_str(text)
            && is_in_secret_file
        {
            let mut found = Vec::new();
            in_json(name, &json, &mut found);
            return found
                .into_iter()
                .map(|value| Self {
                    name: name.into(),
                    ..value
                })
                .collect();
        }
        let passwords = passwords_in(text);
        if !passwords.is_empty() {
            return passwords
                .iter()
                .map(|password| Self::anywhere(name, password))
                .collect();
        }
        // A key of several lines is printed line by line, whether or not its `\n` are turned into
        // line ends.
        if text.contains("\\n") || text.contains('\n') {
            let lines = text.split("\\n").flat_map(str::lines).map(str::trim);
            let is_secret = is_in_secret_file || is_named_like_a_secret(name);
            return lines
                .filter(|line| is_secret && is_line_of_a_key(line))
                .map(|line| Self::anywhere(name, line))
                .collect();
        }
        let is_path = text.starts_with('/') && !looks_random(text.trim_start_matches('/'));
        if is_named_like_a_secret(name) && !is_path {
            return vec![Self {
                needs_name: is_common(text),
                ..Self::anywhere(name, text)
            }];
        }
        let words = words_of(name);
        let names_a_version = words
            .last()
            .is_some_and(|last| listed("SHA COMMIT REV REVISION VERSION DIGEST CHECKSUM", last));
        if is_in_secret_file && looks_random(text) && !is_public(&words) && !names_a_version {
            return vec![Self::anywhere(name, text)];
        }
        Vec::new()
    }
}

fn is_line_of_a_key(line: &str) -> bool {
    looks_random(line)
        || (line.len() >= 32
            && line
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c)))
}

pub fn in_variable(name: &str, text: &str) -> Vec<SecretValue> {
    SecretValue::of(name, text.trim(), false)
}

/// A line of a `.env`, INI, YAML or JSON file, as a name and a value.
pub fn assignment(line: &str) -> Option<(&str, &str)> {
    let line = line.trim().trim_start_matches(['#', '-', '{', ' ']);
    let line = line.strip_prefix("export ").unwrap_or(line);
    let (name, value) = line
        .split_once('=')
        .filter(|(name, _)| !name.contains(": ") && !name.contains("\":"))
        .or_else(|| line.split_once(':'))?;
    // npm puts a registry's address in front of the name.
    let name = name.rsplit(':').next()?.trim().trim_matches(['"', '\'']);
    let is_name = !name.is_empty()
        && name.len() < 80
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "_-.".contains(c));
    let value = value.trim();
    if !is_name || value.starts_with("//") || looks_random(name) {
        return None;
    }
    let quote = value.chars().next().filter(|first| "\"'`".contains(*first));
    Some(match quote {
        Some(quote) => (name, value.split(quote).nth(1).unwrap_or_default()),
        None => (
            name,
            value
                .split(" #")
                .next()
                .unwrap_or_default()
                .trim_end_matches([',', ' ']),
        ),
    })
}

fn in_json(name: &str, value: &serde_json::Value, found: &mut Vec<SecretValue>) {
    match value {
        serde_json::Value::String(text) => found.extend(SecretValue::of(name, text, true)),
        serde_json::Value::Array(items) => {
            for item in items.iter() {
                in_json(name, item, found);
            }
        }
        serde_json::Value::Object(fields) => {
            for (key, field) in fields.iter() {
                in_json(key, field, found);
            }
        }
        _ => {}
    }
}

/// A value with no name of its own goes by `file_name`.
pub fn in_file(file_name: &str, text: &str) -> Vec<SecretValue> {
    let mut found = Vec::new();
    if let Ok(json @ serde_json::Value::Object(_)) = serde_json::from_str(text) {
        in_json(file_name, &json, &mut found);
        return found;
    }
    let lines: Vec<_> = text
        .split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    for line in &lines {
        // PostgreSQL's file has a host, a port, a database and a user before each password.
        if let Some(password) = line
            .splitn(5, ':')
            .nth(4)
            .filter(|_| file_name.contains("pgpass"))
        {
            let text = if is_common(password) { line } else { password };
            found.push(SecretValue::anywhere(file_name, text));
            continue;
        }
        if let Some((name, value)) =
            assignment(line).filter(|(_, value)| !value.trim_matches('=').is_empty())
        {
            found.extend(SecretValue::of(name, value, true));
            continue;
        }
        let words: Vec<_> = line
            .split(|c: char| c.is_whitespace() || "\"',".contains(c))
            .collect();
        for (index, word) in words.iter().enumerate() {
            let follows_its_name = index > 0 && words.get(index - 1) == Some(&"password");
            let is_all_there_is = lines.len() == 1 && words.len() == 1 && !word.ends_with('=');
            if password_in(word).is_some() {
                found.extend(SecretValue::of(file_name, word, true));
            } else if is_line_of_a_key(word)
                || ((follows_its_name || is_all_there_is) && !is_common(word))
            {
                found.push(SecretValue::anywhere(file_name, word));
            }
        }
    }
    found
}

/// Masks text, and remembers whose values it met.
pub struct Masker {
    values: Vec<SecretValue>,
    pub met: BTreeSet<String>,
}

impl Masker {
    pub fn new(mut values: Vec<SecretValue>) -> Self {
        // The longest go first, so that no part of one is left when another lies inside it.
        values.sort_by(|one, other| {
            other
                .text
                .len()
                .cmp(&one.text.len())
                .then_with(|| one.cmp(other))
        });
        values.dedup();
        Self {
            values,
            met: BTreeSet::new(),
        }
    }

    pub fn mask(&mut self, text: &mut String) {
        for value in &self.values {
            if !text.contains(&value.text) {
                continue;
            }
            let mut masked = String::with_capacity(text.len() + text.len() / 8);
            let mut rest = text.as_str();
            while let Some((before, after)) = rest.split_once(&value.text) {
                masked.push_str(before);
                let name_end = masked.trim_end_matches(['=', ':', ' ', '"', '\'']);
                let follows_name = name_end.len() < masked.len() && name_end.ends_with(&value.name);
                if !value.needs_name || (follows_name && !after.starts_with(char::is_alphanumeric))
                {
                    masked.push_str(&format!("{MASK}: {}]", value.name));
                    self.met.insert(value.name.clone());
                } else {
                    masked.push_str(&value.text);
                }
                rest = after;
            }
            *text = masked + rest;
        }
    }

    pub fn mask_json(&mut self, value: &mut serde_json::Value) {
        match value {
            serde_json::Value::String(text) => self.mask(text),
            serde_json::Value::Array(items) => {
                for item in items.iter_mut() {
                    self.mask_json(item);
                }
            }
            serde_json::Value::Object(fields) => {
                for field in fields.values_mut() {
                    self.mask_json(field);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "k9Zq7Lm2Xv4Tb8Rw";

    fn shown(file: &str, output: &str) -> String {
        let mut text = output.to_owned();
        Masker::new(in_file("file", file)).mask(&mut text);
        text
    }

    #[test]
    fn a_value_is_found_in_every_form_of_file() {
        for file in [
            "API_KEY=@",
            "export API_KEY='@' # mine",
            "PORT=1\r\nAPI_KEY = \"@\"\r\n",
            "# API_KEY=@",
            "WHATEVER=@",
            "db:\n  password: @",
            "{\"a\": {\"clientSecret\": \"@\"}, \"b\": 1}",
            "DATABASE_URL=postgres://me:@@db/shop",
            "//registry.example/:_authToken=@",
            "machine example login me password @",
            "https://me:@@example.invalid",
            "KEY=\"-----BEGIN KEY-----\\n@\\n-----END KEY-----\"",
            "-----BEGIN KEY-----\n@\n-----END KEY-----",
            "@\n",
            "SQL=\"Server=db;User Id=sa;Password=@;\"",
            "JDBC_URL=jdbc:postgresql://db/app?user=app&password=@",
            "CREDS='{\"private_key_id\": \"@\"}'",
        ] {
            let file = file
                .replace("@@", "\0")
                .replace('@', KEY)
                .replace('\0', &format!("{KEY}@"));
            assert!(
                shown(&file, &format!("got {KEY}!")).starts_with("got [masked by checkrein: "),
                "{file}"
            );
        }
    }

    #[test]
    fn a_password_is_known_as_a_program_reads_it() {
        assert!(!shown("URL=postgres://app:p%40ssW0rd9z@db/x", "p@ssW0rd9z").contains("W0rd"));
        assert_eq!(
            in_file(".pgpass", "db:5432:*:app:pgPw77xyz1"),
            [SecretValue::anywhere(".pgpass", "pgPw77xyz1")]
        );
    }

    #[test]
    fn ordinary_values_stay() {
        let file = "PORT=3000\nNODE_ENV=development\nAPI_URL=https://api.example.invalid/v2/orders\nAUTH=true\nREGION=eu-west-1\n\
            GIT_SHA=7b6f0c3a91d24e58b0c7f3a6d9e1b2c4a5f60718\nTOKEN_TTL=86400000000\nKEY_PATH=/etc/ssl/private/server2.key\nMODEL=claude-opus-5-6-20260101\nNEXT_PUBLIC_KEY=k9Zq7Lm2Xv4Tb8Rw\n";
        assert_eq!(shown(file, file), file);
    }

    #[test]
    fn a_password_that_is_a_common_word_is_masked_only_beside_its_name() {
        assert_eq!(
            shown(
                "DB_PASSWORD=postgres",
                "Start postgres.\nDB_PASSWORD=postgres"
            ),
            "Start postgres.\nDB_PASSWORD=[masked by checkrein: DB_PASSWORD]"
        );
    }

    #[test]
    fn a_variable_counts_by_its_name() {
        for (name, is_secret) in [
            ("GITHUB_TOKEN", true),
            ("AWS_SECRET_ACCESS_KEY", true),
            ("PGPASSWORD", true),
            ("GIT_CONFIG_KEY_0", false),
            ("SSH_AUTH_SOCK", false),
            ("TOKENIZERS_PARALLELISM", false),
            ("CLAUDE_CODE_SESSION_ID", false),
            ("PWD", false),
        ] {
            assert_eq!(!in_variable(name, KEY).is_empty(), is_secret, "{name}");
        }
    }
}
