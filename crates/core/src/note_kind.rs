//! The kinds of note, and the folders that hold each.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoteKind {
    Decision,
    Pattern,
    AntiPattern,
    Scenario,
    Memory,
    Doc,
    Note,
}

impl NoteKind {
    pub fn of_folder(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().replace(['-', '_'], "").as_str() {
            "decisions" | "adr" | "adrs" | "decisionrecords" => Self::Decision,
            "patterns" => Self::Pattern,
            "antipatterns" | "anti" => Self::AntiPattern,
            "scenarios" | "acceptance" | "acceptancescenarios" => Self::Scenario,
            "knowledge" | ".knowledge" | "lessons" | "kb" | "knowledgebase" | "learnings" => {
                Self::Note
            }
            _ => return None,
        })
    }
}
