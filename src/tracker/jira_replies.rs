//! The parts of Jira's replies that a brief is made from. A field that a site has switched off is
//! missing or null.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::tracker::masked_line;

#[derive(Deserialize)]
pub struct IssueReply {
    pub key: String,
    pub fields: Fields,
}

#[derive(Deserialize)]
pub struct Fields {
    pub summary: String,
    pub description: Option<Value>,
    issuetype: Option<Named>,
    status: Option<Named>,
    priority: Option<Named>,
    labels: Option<Vec<String>>,
    components: Option<Vec<Named>>,
    parent: Option<Related>,
    subtasks: Option<Vec<Related>>,
    issuelinks: Option<Vec<Link>>,
    attachment: Option<Vec<Attachment>>,
    /// The site's own fields, by id.
    #[serde(flatten)]
    pub custom: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Attachment {
    filename: String,
}

#[derive(Deserialize)]
struct Related {
    key: String,
    fields: Option<RelatedFields>,
}

#[derive(Deserialize)]
struct RelatedFields {
    summary: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Link {
    #[serde(rename = "type")]
    kind: LinkKind,
    outward_issue: Option<Related>,
    inward_issue: Option<Related>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LinkKind {
    outward: String,
    inward: String,
}

#[derive(Deserialize)]
pub struct CommentPage {
    pub comments: Vec<JiraComment>,
    pub total: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JiraComment {
    pub author: Option<Person>,
    pub created: Option<String>,
    pub body: Option<Value>,
    visibility: Option<Value>,
    jsd_public: Option<bool>,
    properties: Option<Vec<Property>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Person {
    pub display_name: Option<String>,
}

#[derive(Deserialize)]
struct Property {
    key: String,
    value: Value,
}

impl Related {
    fn titled(&self) -> String {
        let summary = self
            .fields
            .as_ref()
            .and_then(|fields| fields.summary.as_deref());
        let summary = masked_line(summary.unwrap_or_default(), 100);
        format!("{} {summary}", self.key).trim().to_owned()
    }
}

impl Link {
    fn described(&self) -> String {
        match (&self.outward_issue, &self.inward_issue) {
            (Some(other), _) => format!("{} {}", self.kind.outward, other.titled()),
            (_, Some(other)) => format!("{} {}", self.kind.inward, other.titled()),
            _ => String::new(),
        }
    }
}

fn joined<T>(items: &Option<Vec<T>>, word: impl Fn(&T) -> String) -> String {
    items
        .iter()
        .flatten()
        .map(word)
        .collect::<Vec<_>>()
        .join("; ")
}

impl Fields {
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let name = |named: &Named| named.name.clone();
        let file_name = |file: &Attachment| file.filename.clone();
        vec![
            ("Type", self.issuetype.iter().map(name).collect()),
            ("Status", self.status.iter().map(name).collect()),
            ("Priority", self.priority.iter().map(name).collect()),
            ("Labels", joined(&self.labels, String::clone)),
            ("Components", joined(&self.components, name)),
            ("Parent", self.parent.iter().map(Related::titled).collect()),
            ("Subtasks", joined(&self.subtasks, Related::titled)),
            ("Links", joined(&self.issuelinks, Link::described)),
            ("Attachments", joined(&self.attachment, file_name)),
        ]
    }
}

impl Property {
    /// Data Center's service desk marks an internal comment by a property, in one of two forms.
    fn marks_internal(&self) -> bool {
        let is = |field: &str, wanted: bool| {
            self.value.get(field).is_some_and(|value| {
                *value == wanted || value.as_str() == Some(&wanted.to_string())
            })
        };
        match self.key.as_str() {
            "sd.public.comment" => is("internal", true),
            "sd.allow.public.comment" => is("allow", false),
            _ => false,
        }
    }
}

impl JiraComment {
    pub fn is_restricted(&self) -> bool {
        self.visibility.is_some()
            || self.jsd_public == Some(false)
            || self
                .properties
                .iter()
                .flatten()
                .any(Property::marks_internal)
    }
}
