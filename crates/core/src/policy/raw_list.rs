//! The policy's values that TOML may hold in more than one shape, with the place of each entry.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, de};
use toml::Spanned;

/// A lone string is a list of one.
pub struct List<T = String> {
    pub at: usize,
    pub items: Vec<Spanned<T>>,
}

/// The entries of `[never]` or `[ask]`.
pub type Entries = List<Entry>;

/// A string, or a table that gives a message with it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, remote = "Self")]
pub struct Entry {
    #[serde(rename = "match")]
    pub text: String,
    pub message: Option<String>,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self {
            at: 0,
            items: Vec::new(),
        }
    }
}

enum OneOrMany<T> {
    One(T),
    Many(Vec<Spanned<T>>),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = OneOrMany<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string or a list of strings")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                T::deserialize(StrDeserializer::new(text)).map(OneOrMany::One)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| items.next_element().transpose())
                    .collect::<Result<_, _>>()
                    .map(OneOrMany::Many)
            }
        }
        deserializer.deserialize_any(Items(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Spanned::<OneOrMany<T>>::deserialize(deserializer)?;
        let span = value.span();
        let items = match value.into_inner() {
            OneOrMany::One(item) => vec![Spanned::new(span.clone(), item)],
            OneOrMany::Many(items) => items,
        };
        Ok(Self {
            at: span.start,
            items,
        })
    }
}

/// An address, or a table that gives a path or a version with it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, remote = "Self")]
pub struct Extends {
    pub git: String,
    pub path: Option<String>,
    #[serde(rename = "ref")]
    pub reference: Option<String>,
}

/// A table for which a string may stand.
trait OrString: Sized {
    const EXPECTED: &'static str;
    fn of_string(text: String) -> Self;
    fn of_table<'de, D: Deserializer<'de>>(table: D) -> Result<Self, D::Error>;
}

impl OrString for Entry {
    const EXPECTED: &'static str = "a string, or a table with `match` and `message`";

    fn of_string(text: String) -> Self {
        Self {
            text,
            message: None,
        }
    }

    fn of_table<'de, D: Deserializer<'de>>(table: D) -> Result<Self, D::Error> {
        Self::deserialize(table)
    }
}

impl OrString for Extends {
    const EXPECTED: &'static str = "a git address, or a table with `git`, `path` and `ref`";

    fn of_string(git: String) -> Self {
        Self {
            git,
            path: None,
            reference: None,
        }
    }

    fn of_table<'de, D: Deserializer<'de>>(table: D) -> Result<Self, D::Error> {
        Self::deserialize(table)
    }
}

struct StringOrTable<T>(PhantomData<T>);

impl<'de, T: OrString> Visitor<'de> for StringOrTable<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(T::EXPECTED)
    }

    fn visit_str<E>(self, text: &str) -> Result<T, E> {
        Ok(T::of_string(text.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<T, A::Error> {
        T::of_table(MapAccessDeserializer::new(table))
    }
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StringOrTable(PhantomData))
    }
}

impl<'de> Deserialize<'de> for Extends {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StringOrTable(PhantomData))
    }
}

impl JsonSchema for Extends {
    fn schema_name() -> Cow<'static, str> {
        "Extends".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let text = serde_json::json!({"type": "string"});
        let table = serde_json::json!({
            "type": "object",
            "properties": {"git": text, "path": text, "ref": text},
            "required": ["git"],
            "additionalProperties": false,
        });
        json_schema!({"anyOf": [text, table]})
    }
}

impl JsonSchema for List {
    fn schema_name() -> Cow<'static, str> {
        "List".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let text = serde_json::json!({"type": "string"});
        json_schema!({"anyOf": [text, {"type": "array", "items": text}]})
    }
}

impl JsonSchema for Entries {
    fn schema_name() -> Cow<'static, str> {
        "Entries".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let text = serde_json::json!({"type": "string"});
        let table = serde_json::json!({
            "type": "object",
            "properties": {"match": text, "message": text},
            "required": ["match"],
            "additionalProperties": false,
        });
        json_schema!({"anyOf": [text, {"type": "array", "items": {"anyOf": [text, table]}}]})
    }
}
