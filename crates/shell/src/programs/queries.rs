//! Statements given to a database's client, and whether any of them destroys data.

use crate::text::listed;

/// What can be dropped without losing a row.
const HOLDS_NO_DATA: &str = "INDEX VIEW MATERIALIZED FUNCTION PROCEDURE TRIGGER POLICY CONSTRAINT \
                             DEFAULT NOT TEMPORARY FOREIGN PRIMARY KEY CHECK IDENTITY EXPRESSION \
                             PREPARE";

/// The words of each statement in upper case, without comments. A quoted text is one empty word.
fn statements(sql: &str) -> Vec<Vec<String>> {
    let mut statements = Vec::new();
    let mut words = Vec::new();
    let mut rest = sql;
    while let Some(first) = rest.chars().next() {
        let after_first = rest.get(first.len_utf8()..).unwrap_or_default();
        let after = |text, end| str::split_once(text, end).map_or("", |(_, after)| after);
        rest = if rest.starts_with("--") || first == '\\' {
            after(rest, "\n")
        } else if rest.starts_with("/*") {
            after(rest, "*/")
        } else if let Some(quote) = ["'", "\"", "`"]
            .into_iter()
            .find(|quote| rest.starts_with(quote))
        {
            words.push(String::new());
            after(after_first, quote)
        } else if first.is_alphanumeric() || first == '_' {
            let end = rest
                .find(|c: char| !c.is_alphanumeric() && c != '_')
                .unwrap_or(rest.len());
            let (word, after_word) = rest.split_at_checked(end).unwrap_or((rest, ""));
            words.push(word.to_uppercase());
            after_word
        } else {
            if first == ';' {
                statements.push(std::mem::take(&mut words));
            }
            after_first
        };
    }
    statements.push(words);
    statements
}

pub fn sql_destroys(sql: &str) -> bool {
    statements(sql).iter().any(|words| {
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        match words.as_slice() {
            ["DROP", kind, _, ..] => !listed(HOLDS_NO_DATA, kind),
            ["TRUNCATE", _, ..] => true,
            ["DELETE", "FROM", _, rest @ ..] => !rest.contains(&"WHERE"),
            ["ALTER", "TABLE", rest @ ..] => rest
                .windows(2)
                .any(|pair| matches!(pair, ["DROP", kind] if !listed(HOLDS_NO_DATA, kind))),
            _ => false,
        }
    })
}

pub fn mongo_destroys(code: &str) -> bool {
    let code: String = code.split_whitespace().collect();
    [
        ".dropDatabase(",
        ".drop()",
        ".deleteMany({})",
        ".remove({})",
    ]
    .iter()
    .any(|call| code.contains(call))
}

pub fn redis_destroys(commands: &str) -> bool {
    let mut names = commands
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    names.any(|name| listed("FLUSHALL FLUSHDB", &name.to_uppercase()))
}

#[cfg(test)]
mod tests {
    use super::sql_destroys;

    #[test]
    fn a_statement_that_loses_rows_destroys() {
        for sql in [
            "drop table users",
            "BEGIN; /* go */ TRUNCATE \"users\"; COMMIT",
            "\\c shop\nDROP SCHEMA public CASCADE",
            "DELETE FROM users",
            "ALTER TABLE a DROP COLUMN b",
        ] {
            assert!(sql_destroys(sql), "{sql}");
        }
    }

    #[test]
    fn queries_and_quoted_words_do_not() {
        for sql in [
            "SELECT * FROM log WHERE text = 'x; DROP TABLE users'",
            "-- DROP TABLE users\nSELECT 1",
            "EXPLAIN DELETE FROM users",
            "DELETE FROM users WHERE id = 1",
            "DROP INDEX by_name",
            "ALTER TABLE a ALTER b DROP NOT NULL",
            "truncate",
        ] {
            assert!(!sql_destroys(sql), "{sql}");
        }
    }
}
