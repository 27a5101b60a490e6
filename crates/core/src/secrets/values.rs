//! Picks the secret values out of a file or a variable. Masking an ordinary value would garble what
//! a model reads, so the name, the value and the kind of file all count.

use checkrein_shell::text::listed;

use crate::secrets::files::{Source, is_public_pem};
use crate::secrets::looks::{self, Naming};
use crate::secrets::{shapes, syntax};
use crate::text::{extension, percent_decoded};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretValue {
    /// The variable, or else the file, by which its owner knows it.
    pub name: String,
    pub text: String,
    pub rarity: Rarity,
}

/// How unlikely a value is to turn up by chance. This decides how much of it must match, and in
/// what context.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rarity {
    /// It is random, so even a match of more than half of it must be this secret.
    Random,
    /// A person chose it.
    Chosen,
    /// It is a common word such as `postgres`, so the text to match includes what stands around it.
    CommonInContext,
    /// It is a common word, and counts only where it follows its name.
    CommonAfterName,
}

fn is_random(text: &str) -> bool {
    looks::is_random(text) || shapes::is_token(text)
}

/// The `password` of `scheme://user:password@host`.
fn password_in(address: &str) -> Option<&str> {
    let (_, rest) = address.split_once("://")?;
    let (login, _) = rest.rsplit_once('@')?;
    let (_, password) = login.split_once(':')?;
    (!password.is_empty()).then_some(password)
}

/// The passwords in an address or a connection string.
fn passwords_in(name: &str, text: &str) -> Vec<SecretValue> {
    let mut found = Vec::new();
    if let Some(password) = password_in(text) {
        found.push(SecretValue::in_context_if_common(
            name,
            password,
            &format!(":{password}@"),
        ));
        let decoded = percent_decoded(password);
        if decoded != password && !looks::is_common(&decoded) {
            found.push(SecretValue::anywhere(name, &decoded));
        }
    }
    for setting in text.split([';', '&', '?', ' ']) {
        if setting.len() < text.len()
            && let Some((key, value)) = setting.split_once('=')
            && Naming::of(key).is_like_a_secret()
            && !value.is_empty()
        {
            found.push(SecretValue::in_context_if_common(name, value, setting));
        }
    }
    found
}

impl SecretValue {
    /// A value that is secret wherever it stands.
    fn anywhere(name: &str, text: &str) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            rarity: if is_random(text) {
                Rarity::Random
            } else {
                Rarity::Chosen
            },
        }
    }

    /// The value `text`, or else, if that is a common word, the longer `context` that holds it.
    fn in_context_if_common(name: &str, text: &str, context: &str) -> Self {
        if looks::is_common(text) {
            Self {
                rarity: Rarity::CommonInContext,
                ..Self::anywhere(name, context)
            }
        } else {
            Self::anywhere(name, text)
        }
    }

    /// Whether it would be taken for a credential even with nothing known of its file.
    pub fn is_plainly_one(&self) -> bool {
        let text = &self.text;
        let is_like_a_password = text.len() >= 8
            && text.contains(|c: char| c.is_ascii_digit())
            && text.contains(char::is_alphabetic)
            && !text.contains([' ', '{', '(', '/'])
            && !text.starts_with('$');
        let is_one = match self.rarity {
            Rarity::Random => true,
            Rarity::Chosen => is_like_a_password && Naming::of(&self.name) != Naming::Key,
            Rarity::CommonInContext | Rarity::CommonAfterName => false,
        };
        is_one && !looks::is_placeholder(text)
    }

    /// Whether its name and its look leave no doubt, even in a file that is meant for a commit.
    pub fn is_surely_one(&self) -> bool {
        let has_secret_name =
            Naming::of(&self.name) == Naming::Secret || self.name.to_lowercase().contains("api");
        self.rarity == Rarity::Random && has_secret_name && self.is_plainly_one()
    }

    /// The secrets in the value of one setting.
    fn of(name: &str, text: &str, source: Source) -> Vec<Self> {
        if cannot_be_secret(text) {
            return Vec::new();
        }
        if text.starts_with('{')
            && let Ok(json) = serde_json::from_str(text)
        {
            let mut found = Vec::new();
            in_json(name, &json, source, &mut found);
            for value in &mut found {
                value.name = name.into();
            }
            return found;
        }
        let passwords = passwords_in(name, text);
        if !passwords.is_empty() {
            return passwords;
        }
        let naming = Naming::of(name);
        let is_in_secret_file = source == Source::SecretFile;
        // A key of several lines is printed line by line, whether or not its `\n` are turned into
        // line ends.
        if text.contains("\\n") || text.contains('\n') {
            if !is_in_secret_file && !naming.is_like_a_secret() {
                return Vec::new();
            }
            let lines = text.split("\\n").flat_map(str::lines).map(str::trim);
            return lines
                .filter(|line| is_line_of_a_key(line))
                .map(|line| Self::anywhere(name, line))
                .collect();
        }
        let is_path = text.starts_with('/') && !is_random(text.trim_start_matches('/'));
        let mut value = Self::anywhere(
            name,
            text.trim_start_matches("Bearer ")
                .trim_start_matches("Basic "),
        );
        if naming.is_like_a_secret() && !is_path {
            if looks::is_common(text) {
                value.rarity = Rarity::CommonAfterName;
            }
            vec![value]
        } else if is_in_secret_file && value.rarity == Rarity::Random && naming != Naming::Public {
            vec![value]
        } else {
            Vec::new()
        }
    }
}

fn is_line_of_a_key(line: &str) -> bool {
    is_random(line) || (line.len() >= 32 && line.chars().all(looks::is_base64))
}

/// Whether a value is empty, is a switch, or only points at a variable or a file.
fn cannot_be_secret(text: &str) -> bool {
    text.is_empty()
        || ["${", "$(", "~/", "./"]
            .iter()
            .any(|start| text.starts_with(start))
        || listed(
            "true false yes no on off null none 0 1",
            &text.to_lowercase(),
        )
        || listed("json pem key p8 p12 crt txt yml yaml", extension(text))
}

pub fn in_variable(name: &str, text: &str) -> Vec<SecretValue> {
    SecretValue::of(name, text.trim(), Source::Credentials)
}

fn in_json(name: &str, value: &serde_json::Value, source: Source, found: &mut Vec<SecretValue>) {
    match value {
        serde_json::Value::String(text) => found.extend(SecretValue::of(name, text, source)),
        serde_json::Value::Array(items) => {
            for item in items {
                in_json(name, item, source, found);
            }
        }
        serde_json::Value::Object(fields) => {
            for (key, field) in fields {
                in_json(key, field, source, found);
            }
        }
        _ => {}
    }
}

/// The secrets on a line that assigns nothing, such as one of a key or of `.netrc`.
fn among_words(file_name: &str, line: &str, source: Source) -> Vec<SecretValue> {
    let mut found = Vec::new();
    let mut previous = "";
    for word in line.split(|c: char| c.is_whitespace() || "\"',".contains(c)) {
        let follows_its_name = previous == "password" && source != Source::Settings;
        if password_in(word).is_some() {
            found.extend(SecretValue::of(file_name, word, source));
        } else if (follows_its_name && !looks::is_common(word))
            || (source == Source::SecretFile && is_line_of_a_key(word))
        {
            found.push(SecretValue::anywhere(file_name, word));
        }
        previous = word;
    }
    found
}

fn on_line(file_name: &str, line: &str, source: Source) -> Vec<SecretValue> {
    // PostgreSQL's file has a host, a port, a database and a user before each password.
    if file_name.contains("pgpass")
        && let Some(password) = line.splitn(5, ':').nth(4)
    {
        return vec![SecretValue::in_context_if_common(file_name, password, line)];
    }
    match syntax::assignment(line) {
        Some((name, value)) if !value.trim_matches('=').is_empty() => syntax::readings(value)
            .iter()
            .flat_map(|reading| SecretValue::of(name, reading, source))
            .collect(),
        _ => among_words(file_name, line, source),
    }
}

/// The secrets in a file's text. A value with no name of its own goes by `file_name`.
pub fn in_file(file_name: &str, text: &str, source: Source) -> Vec<SecretValue> {
    let mut found = Vec::new();
    let text = text.trim();
    let is_one_word = !text.contains(|c: char| c.is_whitespace() || "=:\"',".contains(c));
    if let Ok(json @ serde_json::Value::Object(_)) = serde_json::from_str(text) {
        in_json(file_name, &json, source, &mut found);
    } else if is_one_word {
        if source == Source::SecretFile && !looks::is_common(text) {
            found.push(SecretValue::anywhere(file_name, text));
        }
    } else if !is_public_pem(text) {
        let mut previous = "";
        for line in text.split(['\n', '\r']).filter(|line| !line.is_empty()) {
            // Kubernetes gives a variable's name and its value a line each.
            match (syntax::assignment(previous), syntax::assignment(line)) {
                (Some(("name", name)), Some(("value", value))) => {
                    found.extend(on_line(file_name, &format!("{name}={value}"), source))
                }
                _ => found.extend(on_line(file_name, line.trim(), source)),
            }
            previous = line;
        }
    }
    match source {
        Source::Settings => found.retain(SecretValue::is_plainly_one),
        Source::Unlikely => {
            found.retain(|value| value.rarity == Rarity::Random && value.is_plainly_one())
        }
        Source::SecretFile | Source::Credentials => {}
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secrets::finder::Finder;

    const KEY: &str = concat!("k9Zq7Lm2", "Xv4Tb8Rw");

    fn shown(file: &str, output: &str) -> String {
        let mut text = output.to_owned();
        Finder::new(in_file("file", file, Source::SecretFile)).mask(&mut text);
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
            "env:\n- name: DB_PASSWORD\n  value: @",
            "{\"Authorization\": \"Bearer @\"}",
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
            in_file(".pgpass", "db:5432:*:app:pgPw77xyz1", Source::SecretFile),
            [SecretValue::anywhere(".pgpass", "pgPw77xyz1")]
        );
    }

    #[test]
    fn other_settings_need_a_name_and_a_value_that_both_look_secret() {
        let count = |text: &str| in_file("a.yml", &text.replace('@', KEY), Source::Settings).len();
        for text in [
            "api_key: @",
            "db_password = \"Winter2031!\"",
            "{\"Jwt\": {\"Key\": \"@\"}}",
        ] {
            assert_eq!(count(text), 1, "{text}");
        }
        for text in [
            "password: Enter it again",
            "key: menu.item2",
            "id: @",
            "@",
            "token: your-token-1",
            "password: postgres",
        ] {
            assert_eq!(count(text), 0, "{text}");
        }
    }

    #[test]
    fn ordinary_values_stay() {
        let file = "PASSWORD_HASHER=argon2id\nAPP_CREDENTIALS=service-account.json\nPORT=3000\nNODE_ENV=development\nAPI_URL=https://api.example.invalid/v2/orders\nAUTH=true\nREGION=eu-west-1\n\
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
