//! Claude Code's tools and built-in agents. The policy uses these names in every client.

pub const DEFAULT_AGENT: &str = "general-purpose";
pub const WORKFLOW_AGENT: &str = "workflow-subagent";

/// The client cannot work without these, so no allowlist has to name them.
pub const ESSENTIAL: &str =
    "ToolSearch SubagentHandback StructuredOutput ReportFindings McpTaskCheck EndConversation";

pub const WRITE_FILES: &str = "Write Edit MultiEdit NotebookEdit";
pub const RUN_COMMANDS: &str = "Bash Monitor PowerShell";
pub const SEND_PROMPTS: &str = "CronCreate ScheduleWakeup SendMessage RemoteTrigger Agent";
pub const START_AGENTS: &str = "Agent Workflow Skill";

pub const ALL: &str = "Read Write Edit NotebookEdit Glob Grep Bash Monitor PowerShell Agent Task \
                       Workflow Skill WebFetch WebSearch EnterWorktree ExitWorktree CronCreate \
                       CronList CronDelete ScheduleWakeup SendMessage ToolSearch ListAgents \
                       ReportFindings AskUserQuestion EnterPlanMode ExitPlanMode McpTaskCheck \
                       TaskCreate TaskGet TaskList TaskUpdate TaskStop TaskOutput TodoWrite \
                       SubagentHandback StructuredOutput EndConversation RemoteTrigger \
                       PushNotification Artifact LSP ListMcpResourcesTool ReadMcpResourceTool \
                       ReadMcpResourceDirTool RefreshMcpTools Projects SendUserFile ProposeGoal \
                       ProposeSkills ReadNotifications OfferChromeSetup \
                       ShowOnboardingRolePicker";

/// Names from earlier versions, and what took their place.
pub const RETIRED: &[(&str, &str)] = &[
    ("MultiEdit", "Edit"),
    ("LS", "Glob"),
    ("NotebookRead", "Read"),
    ("TodoRead", "TodoWrite"),
    ("BashOutput", "TaskOutput"),
    ("KillBash", "TaskStop"),
    ("KillShell", "TaskStop"),
    ("SlashCommand", "Skill"),
];

/// The keys that an agent's header may have.
pub const AGENT_KEYS: &str = "name description tools disallowedTools model permissionMode \
                              maxTurns skills mcpServers hooks memory background effort isolation \
                              color initialPrompt";

/// `Task` is another name for `Agent`.
pub fn usual_name(tool: &str) -> &str {
    if tool == "Task" { "Agent" } else { tool }
}
