//! The names that code defines and uses, in any language.
//!
//! Languages agree closely on what a definition looks like: a keyword before the name, a `:` or `=`
//! after it, or a string that holds nothing else. That is all that is read here.

use checkrein_shell::text::{base_name, listed};

use crate::docs::pages;
use crate::docs::words::{Word, is_compound, is_upper_snake_case, may_be_name, words};
use crate::paths;
use crate::policy::Policy;
use crate::text::extension;

/// A larger file is data, or was made by a program.
pub const MAX_FILE_BYTES: usize = 1 << 20;

/// The endings of the languages whose comments start with `//`, with `#`, and with `--`.
const WITH_SLASHES: &str = "js jsx mjs cjs ts tsx mts cts vue svelte astro rs go java kt kts scala \
                            groovy gradle c h cc cpp hpp cs fs swift dart php zig proto prisma \
                            json jsonc json5 m mm css scss less";
const WITH_HASH: &str = "py pyi rb rake ex exs pl pm r jl nim cr sh bash zsh fish ps1 yml yaml \
                         toml ini cfg conf tf hcl nix graphql mk cmake properties env example \
                         sample vim erl clj el ml";
const WITH_DASHES: &str = "lua hs sql elm";

/// Folders that are not part of the product. Their code only repeats the product's names, or has
/// names of its own.
const SIDE_FOLDERS: &str = "example examples sample samples demo demos playground bench benches \
                            benchmarks completions dist .ai";
const DECLARING_WORDS: &str = "fn def defp defmacro defmodule class function func fun sub const \
                               let var val static type typedef struct enum union interface trait \
                               protocol module mod namespace record object macro_rules define \
                               message variable";

/// How a line defines a name. The later the variant, the surer it is that the name is the project's
/// own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A keyword argument, which is more often another function's name for it.
    Argument,
    /// A parameter, whose name many functions share.
    Parameter,
    /// A string that holds only this word, which may be a setting, a command or a flag.
    Text,
    /// A key or a field.
    Key,
    /// A constant or a variable of the environment, written like `SHOP_HOME`.
    Variable,
    /// A function, a type or a constant.
    Declared,
    Flag,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Definition<'a> {
    pub name: &'a str,
    pub kind: Kind,
}

fn comment_mark(path: &str) -> Option<&'static str> {
    let ending = extension(path).to_ascii_lowercase();
    // A name in capitals alone, such as LICENSE, is no script.
    let is_script = ending.is_empty() && base_name(path).contains(|c: char| c.is_ascii_lowercase());
    if listed(WITH_SLASHES, &ending) {
        Some("//")
    } else if listed(WITH_HASH, &ending) || is_script {
        Some("#")
    } else if listed(WITH_DASHES, &ending) {
        Some("--")
    } else {
        None
    }
}

/// Whether a file is an example, a fixture or another project's, and so no part of the product.
pub fn is_aside(path: &str) -> bool {
    // Many Java projects live in a package such as `com.example`.
    let above_packages = path.split("src/main/").next().unwrap_or(path);
    pages::is_foreign(path) || paths::is_in(above_packages, SIDE_FOLDERS)
}

/// Whether a file is a template that the product copies into its users' projects.
pub fn is_template(path: &str) -> bool {
    paths::is_in(path, "scaffold scaffolds template templates starters")
}

/// Whether a file holds the settings of other tools, such as CI or a packager. Its keys and flags
/// are those tools' names.
pub fn configures_tools(path: &str) -> bool {
    let top = path.split('/').next().unwrap_or_default();
    let is_at_root = top == path && listed("json toml yml yaml cfg ini", extension(path));
    let is_own_settings = [
        "config", "settings", "default", "action", "app", "openapi", "schema", "values",
    ]
    .iter()
    .any(|start| path.starts_with(start));
    let name = base_name(path);
    name.starts_with("tsconfig")
        || name.contains(".config.")
        || name == "build.rs"
        || name.starts_with('.')
        || top.starts_with('.')
        || listed(paths::DOCS_FOLDERS, top)
        || paths::is_manifest(path)
        || path == "setup.py"
        || (is_at_root && !is_own_settings)
}

/// Whether a file is the product's own code or settings. A test may go on using a name that the
/// product has dropped.
pub fn is_source(policy: &Policy, path: &str) -> bool {
    comment_mark(path).is_some()
        && !is_aside(path)
        && !paths::is_test(policy, path)
        && !paths::is_generated(path)
        && !path.contains(".min.")
        && !paths::is_named_like_test(path)
        && !paths::is_changelog(policy, path)
        && !pages::is_page(policy, path)
        && !policy.is_secret(path)
}

/// Where a comment starts in a line, outside its strings. A string is taken to end with its line.
fn comment_start(line: &str, mark: &str) -> Option<usize> {
    let mut quote = None;
    let mut previous = ' ';
    for (at, c) in line.char_indices() {
        if quote.is_some() {
            if quote == Some(c) && previous != '\\' {
                quote = None;
            }
        } else if c == '"' || c == '`' || (c == '\'' && line.get(at + 1..)?.contains('\'')) {
            quote = Some(c);
        } else if previous.is_whitespace() {
            let rest = line.get(at..)?;
            if rest.starts_with(mark) || (mark == "//" && rest.starts_with("/*")) {
                return Some(at);
            }
        }
        previous = c;
    }
    None
}

/// The text without comments, Python's docstrings and Rust's tests. Each line keeps its number.
pub fn without_comments(path: &str, text: &str) -> String {
    let mark = comment_mark(path).unwrap_or("#");
    let is_python = listed("py pyi", extension(path));
    let mut code = String::with_capacity(text.len());
    // The mark that ends the block comment or docstring that is open, if one is.
    let mut comment_end: Option<&str> = None;
    let mut is_in_string = false;
    let mut lines = text.lines().peekable();
    while let Some(mut line) = lines.next() {
        if line == "#[cfg(test)]"
            && lines
                .peek()
                .is_some_and(|next| next.starts_with("mod ") && next.ends_with('{'))
        {
            break;
        }
        let opening = line.trim_start().trim_start_matches('r');
        if is_python && comment_end.is_none() {
            comment_end = ["\"\"\"", "'''"]
                .into_iter()
                .find(|quotes| !is_in_string && opening.starts_with(quotes));
            match comment_end {
                Some(quotes) => line = opening.strip_prefix(quotes).unwrap_or_default(),
                None => is_in_string ^= line.matches("\"\"\"").count() % 2 == 1,
            }
        }
        if let Some(end) = comment_end {
            let closed = line.split_once(end);
            line = closed.map_or("", |(_, rest)| rest);
            if closed.is_some() {
                comment_end = None;
            }
        }
        let start = comment_start(line, mark).unwrap_or(line.len());
        let (kept, comment) = line.split_at_checked(start).unwrap_or((line, ""));
        code.push_str(kept.trim_end());
        if let Some(inside) = comment.strip_prefix("/*") {
            match inside.split_once("*/") {
                Some((_, rest)) => code.push_str(rest),
                None => comment_end = Some("*/"),
            }
        }
        code.push('\n');
    }
    code
}

/// Whether a keyword, or Go's receiver, declares this word.
fn is_declared(word: &Word) -> bool {
    if !word.before.ends_with([' ', '\t']) {
        return false;
    }
    let head = word.before.trim_end().trim_end_matches(['!', '*']);
    let keyword = head.rsplit([' ', '\t', '#']).next().unwrap_or_default();
    let first = head.split_whitespace().next().unwrap_or_default();
    let is_method = first == "func" && head.ends_with(')') && word.after.starts_with('(');
    // Java and C# name a member after its type.
    let is_member = listed("public protected", first)
        && word.after.starts_with('(')
        && !head.contains(['=', '(']);
    let is_type = keyword == "static" && word.after.trim_start().starts_with(char::is_alphabetic);
    // A variable declared inside a function is local, so no page would refer to it.
    let is_local = listed("const let var val", keyword)
        && word.before.starts_with([' ', '\t'])
        && first == keyword;
    (listed(DECLARING_WORDS, keyword) && !is_local && !is_type && first != "import")
        || is_method
        || is_member
}

/// Whether a word names a function that has no keyword: a method in JavaScript, or a function in a
/// shell script.
fn opens_body(word: &Word) -> bool {
    let is_first = word
        .before
        .split_whitespace()
        .all(|word| listed("async static get set override", word));
    let rest = word.after.trim();
    is_first
        && rest.starts_with('(')
        && rest.ends_with('{')
        && rest.matches('(').count() == rest.matches(')').count()
        && !listed("for while switch catch func function", word.text)
}

fn is_key(word: &Word) -> bool {
    let rest = word.after.trim_start_matches(['?', ' ']);
    let is_set = rest.starts_with([':', '='])
        && !["::", ":=", "==", "=>", "://"]
            .iter()
            .any(|sign| rest.starts_with(sign));
    let head = word.before.trim_end();
    let is_first = head.is_empty()
        || head.ends_with(['(', ',', '{', '-'])
        || listed("pub pub(crate) export readonly", head.trim_start());
    let is_own_field = word.before.ends_with("self.") || word.before.ends_with("this.");
    is_set && (is_first || is_own_field)
}

/// A flag is defined by a string that starts with it, or by an arm of a shell's `case`. Elsewhere
/// it is only passed on.
fn defines_flag(word: &Word) -> bool {
    let quoted = word.before.rsplit(['"', '\'']).next().unwrap_or_default();
    let is_in_string = quoted.len() < word.before.len() && quoted.starts_with('-');
    let is_case_arm = word.before.trim_start().starts_with('-')
        && word
            .after
            .trim_start_matches(['=', '*', ' '])
            .starts_with([')', '|']);
    is_in_string || is_case_arm
}

fn kind_of(word: &Word, line: &str) -> Option<Kind> {
    let is_signature = listed(
        "def function",
        line.split_whitespace().next().unwrap_or_default(),
    );
    let is_parameter = is_signature
        && word.before.trim_end().ends_with(['(', ','])
        && word.after.starts_with([',', ')']);
    if word.is_flag() {
        defines_flag(word).then_some(Kind::Flag)
    } else if is_declared(word) || opens_body(word) {
        Some(Kind::Declared)
    } else if is_upper_snake_case(word.text) {
        // A name with an underscore at either end is only a fragment, from which the code builds a
        // full name.
        (word.text.trim_matches('_') == word.text).then_some(Kind::Variable)
    } else if word.is_quoted() || is_in_struct_tag(word) {
        Some(Kind::Text)
    } else if is_key(word)
        && word.after.starts_with('=')
        && !is_signature
        && !word.before.is_empty()
    {
        Some(Kind::Argument)
    } else if is_parameter {
        Some(Kind::Parameter)
    } else if is_key(word) {
        Some(Kind::Key)
    } else {
        None
    }
}

/// Go names a setting as `yaml:"max_size,omitempty"`.
fn is_in_struct_tag(word: &Word) -> bool {
    word.before.ends_with(":\"") && word.after.starts_with(',')
}

/// A longer line is data, or was made by a program.
const MAX_LINE_BYTES: usize = 1_000;

/// The names that one line of code defines.
pub fn definitions(line: &str) -> Vec<Definition<'_>> {
    let is_import = listed(
        "import from use require using #include",
        line.split_whitespace().next().unwrap_or_default(),
    );
    if is_import || line.len() > MAX_LINE_BYTES {
        return Vec::new();
    }
    let names = words(line).filter(|word| may_be_name(word.text));
    names
        .filter_map(|word| {
            Some(Definition {
                name: word.text,
                kind: kind_of(&word, line)?,
            })
        })
        .collect()
}

pub fn defines(line: &str, name: &str) -> bool {
    definitions(line)
        .iter()
        .any(|found| found.name == name && found.kind != Kind::Argument)
}

/// The function or type that a line declares.
pub fn declaration(line: &str) -> Option<&str> {
    if line.len() > MAX_LINE_BYTES {
        return None;
    }
    let mut names = words(line)
        .take(8)
        .filter(|word| !listed(DECLARING_WORDS, word.text));
    names
        .find(|word| is_declared(word) || opens_body(word))
        .map(|word| word.text)
}

/// Whether a file holds settings, and no statements.
pub fn is_data(path: &str) -> bool {
    listed(
        "json jsonc json5 yml yaml toml ini cfg conf properties",
        extension(path),
    )
}

/// Whether a name is unlike any word of prose, so that a page which has it must mean the name.
pub fn is_distinctive(name: &str) -> bool {
    is_compound(name) || name.contains('-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_go_and_lines_stay() {
        for (path, text, code) in [
            (
                "a.js",
                "a('x // y') // b\r\n/* c\n d */ e\n",
                "a('x // y')\n\n e\n",
            ),
            (
                "a.py",
                "def f():\n    \"\"\"a\n    b\"\"\"\n    x = \"\"\"c\n\"\"\"\n    d # e\n",
                "def f():\n\n\n    x = \"\"\"c\n\"\"\"\n    d\n",
            ),
            (
                "a.rs",
                "fn f<'a>() {} // b\n#[cfg(test)]\nmod tests {\n}\n",
                "fn f<'a>() {}\n",
            ),
        ] {
            assert_eq!(without_comments(path, text), code);
        }
    }

    #[test]
    fn a_definition_is_told_from_a_use() {
        for (line, wanted) in [
            ("export async function lookupRate() {", "lookupRate"),
            ("func (c *Cart) AddItem(item Item) {", "AddItem"),
            ("def total(cart, round_up=False):", "total cart round_up"),
            ("name = role + '_CLIENT_ID'", "name"),
            (
                "  public static int lookupRate(String code) {",
                "lookupRate",
            ),
            ("program.option('-s, --skip-cache <n>')", "skip-cache"),
            ("  -s|--skip-cache) shift ;;", "skip-cache"),
            ("  MaxSize int `yaml:\"max_size,omitempty\"`", "max_size"),
            ("echo ${SHOP_HOME:-.}", "SHOP_HOME"),
            ("git push --force-with-lease", ""),
            ("  const total = cart.lookupRate()", ""),
            ("import { lookupRate } from 'tax_rates'", ""),
        ] {
            let names: Vec<_> = definitions(line).iter().map(|found| found.name).collect();
            assert_eq!(names.join(" "), wanted, "{line}");
        }
    }
}
