//! What a name or a value looks like: a secret's name, a random text, a common word or a
//! placeholder.

use checkrein_shell::text::listed;

const SECRET_WORDS: &str =
    "TOKEN SECRET PASSWORD PASSWD PASSPHRASE APIKEY CREDENTIAL CREDENTIALS AUTHORIZATION";
/// These mean a secret only at the end of a name: `API_KEY`, but not `KEY_LENGTH`.
const SECRET_ENDINGS: &str = "KEY PASS PWD PAT AUTH SALT PEPPER DSN COOKIE WEBHOOK";
/// A name with one of these endings holds a fact about a secret and not the secret, as `TOKEN_FILE`
/// does.
const PLAIN_ENDINGS: &str = "FILE PATH DIR URL URI ENDPOINT HOST PORT NAME ID TYPE TTL EXPIRY \
                             EXPIRES LENGTH HELPER COMMAND HEADER HASHER ALGORITHM ALG METHOD \
                             POLICY PROVIDER STRATEGY MODE SCHEME ISSUER AUDIENCE PREFIX ROUNDS \
                             TIMEOUT LIFETIME";
/// Well-known default passwords. They count as common even with a number after them.
const STOCK_PASSWORDS: &str =
    "password passw0rd secret admin test testing root postgres mysql redis dev";
/// A name with one of these endings holds a digest or a version, which only looks random.
const VERSION_ENDINGS: &str = "SHA COMMIT REV REVISION VERSION DIGEST CHECKSUM HASH INTEGRITY";

/// Words that mark a value as a placeholder. A random key holds one by a chance of only about one
/// in a million.
const PLACEHOLDER_WORDS: &str = "example sample placeholder changeme change-me change_me redacted \
                                 dummy xxxxx 000000 your- your_ yourkey yourtoken fake- fake_ \
                                 faketoken fakekey test- test_ testtoken testkey";
/// People type these runs when they make a value up.
const SEQUENCES: &str = "123456 abcdef aaaaaa";

/// The words of a name, in capitals. `clientSecret` and `client-secret` both give `CLIENT` and
/// `SECRET`.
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

/// What a setting's name says about its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    /// Such as `DB_PASSWORD`.
    Secret,
    /// Such as `API_KEY`, but also `sortKey`.
    Key,
    /// A public key or a digest, which looks random and is no secret.
    Public,
    Other,
}

impl Naming {
    pub fn of(name: &str) -> Self {
        let words = words_of(name);
        let last = words.last().map_or("", String::as_str);
        let has_secret_word = words
            .iter()
            .any(|word| SECRET_WORDS.split(' ').any(|secret| word.ends_with(secret)));
        if words
            .iter()
            .any(|word| listed("PUBLIC PUBLISHABLE PAGE CONTINUATION", word))
        {
            Self::Public
        } else if has_secret_word && !listed(PLAIN_ENDINGS, last) {
            Self::Secret
        } else if listed(SECRET_ENDINGS, last) && name != "PWD" {
            Self::Key
        } else if listed(VERSION_ENDINGS, last) {
            Self::Public
        } else {
            Self::Other
        }
    }

    pub fn is_like_a_secret(self) -> bool {
        matches!(self, Self::Secret | Self::Key)
    }
}

pub fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=')
}

/// How often a text changes between digits, capitals and other characters.
pub fn changes_of_kind(text: &str) -> usize {
    let kind = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let pairs = text.bytes().zip(text.bytes().skip(1));
    pairs
        .filter(|(one, next)| kind(*one) != kind(*next))
        .count()
}

/// Whether a text has a long run of letters and digits that are more mixed than in any name or
/// number.
pub fn is_random(text: &str) -> bool {
    let is_mixed = |run: &str| run.len() >= 16 && changes_of_kind(run) * 4 >= run.len();
    !text.starts_with('/') && text.split(|c| !is_base64(c)).any(is_mixed)
}

/// Whether masking this everywhere would also hide ordinary text.
pub fn is_common(text: &str) -> bool {
    let is_word = text
        .chars()
        .all(|c| c.is_ascii_alphabetic() || "-_".contains(c));
    let is_number = text.chars().all(|c| c.is_ascii_digit() || c == '.');
    let stem = text
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '!')
        .to_lowercase();
    text.len() < 6
        || listed(STOCK_PASSWORDS, &stem)
        || (is_word && text.len() < 12)
        || (is_number && text.len() < 10)
}

fn has_any(text: &str, pieces: &str) -> bool {
    let text = text.to_ascii_lowercase();
    pieces.split_whitespace().any(|piece| text.contains(piece))
}

/// Whether a value says that it only stands in for a secret, as `<token>` and `changeme` do.
pub fn is_placeholder(text: &str) -> bool {
    has_any(text, PLACEHOLDER_WORDS) || (text.starts_with('<') && text.ends_with('>'))
}

/// Whether a value looks typed by a person for a test or a manual. Such a value may be committed,
/// but is still masked in output.
pub fn is_made_up(text: &str) -> bool {
    is_placeholder(text) || has_any(text, SEQUENCES)
}
