//! A pull request on GitHub, as `gh` describes it.

use checkrein_shell::text::listed;
use serde::Deserialize;

use crate::tracker::github_replies::User;

pub const FIELDS: &str =
    "number,url,state,body,baseRefName,isDraft,isCrossRepository,headRepositoryOwner";

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    #[serde(default)]
    is_cross_repository: bool,
    #[serde(default)]
    head_repository_owner: Option<User>,
    pub number: u64,
    pub url: String,
    pub state: String,
    pub body: String,
    #[serde(default)]
    pub base_ref_name: String,
    #[serde(default)]
    pub is_draft: bool,
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        self.state == "OPEN"
    }

    /// Whether its branch is in this owner's fork. With no owner, whether its branch is in the
    /// repository itself.
    pub(super) fn comes_from(&self, fork_owner: Option<&str>) -> bool {
        match (fork_owner, &self.head_repository_owner) {
            (Some(owner), Some(own)) => own.login.eq_ignore_ascii_case(owner),
            (Some(_), None) => false,
            (None, _) => !self.is_cross_repository,
        }
    }
}

/// How a pull request and its checks stand.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub state: String,
    /// `APPROVED`, `CHANGES_REQUESTED`, or anything else while a review is awaited.
    #[serde(default)]
    pub review_decision: Option<String>,
    /// gh gives null for a pull request with no commit.
    #[serde(default)]
    status_check_rollup: Option<Vec<Check>>,
}

/// One check of a pull request. GitHub has two kinds, check runs and commit statuses, which name
/// their fields differently.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    #[serde(default, alias = "context")]
    pub name: String,
    #[serde(default, alias = "state")]
    conclusion: String,
    #[serde(default, alias = "targetUrl")]
    pub details_url: String,
}

impl Standing {
    pub(super) const FIELDS: &str = "state,reviewDecision,statusCheckRollup";

    pub fn failing_checks(&self) -> Vec<&Check> {
        const FAILED: &str = "FAILURE ERROR TIMED_OUT STARTUP_FAILURE ACTION_REQUIRED";
        let all = self.status_check_rollup.iter().flatten();
        all.filter(|check| listed(FAILED, &check.conclusion))
            .collect()
    }
}

/// The parts of `https://HOST/OWNER/REPOSITORY/pull/NUMBER`.
#[derive(Debug, PartialEq, Eq)]
pub struct Address<'a> {
    pub host: &'a str,
    /// The owner and the name.
    pub repository: &'a str,
    pub number: u64,
}

impl<'a> Address<'a> {
    pub fn of(url: &'a str) -> Option<Self> {
        let (_, rest) = url.split_once("://")?;
        let (host, path) = rest.split_once('/')?;
        let (repository, number) = path.rsplit_once("/pull/")?;
        Some(Self {
            host,
            repository,
            number: number.parse().ok()?,
        })
    }

    /// A path in the REST API, which lists a pull request under both `pulls` and `issues`.
    pub(super) fn api_path(&self, list: &str, below: &str) -> String {
        format!("repos/{}/{list}/{}{below}", self.repository, self.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_kinds_of_check_can_fail() {
        let reply = r#"{"state": "OPEN", "statusCheckRollup": [
            {"__typename": "CheckRun", "name": "lint", "status": "COMPLETED", "conclusion": "FAILURE", "detailsUrl": "u"},
            {"__typename": "CheckRun", "name": "slow", "status": "IN_PROGRESS", "conclusion": ""},
            {"__typename": "StatusContext", "context": "docs", "state": "ERROR", "targetUrl": "v"},
            {"__typename": "StatusContext", "context": "cla", "state": "SUCCESS"}]}"#;
        let standing: Standing = serde_json::from_str(reply).unwrap();
        let failing = standing.failing_checks();
        let names: Vec<_> = failing.iter().map(|check| &check.name).collect();
        assert_eq!(names, ["lint", "docs"]);
    }
}
